"""Take the two screenshots of the app, on the demo. Usage: ./run python scripts/app_screenshots.py [DEMO_FOLDER]"""

import io
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import sync_playwright
from scipy.spatial import ConvexHull

from unplait.cli import main

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from serving import Server, launch, settle  # noqa: E402


def save(page, address, name):
    page.goto(address)
    page.reload()
    settle(page)
    page.wait_for_timeout(500)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.save(ROOT / "docs/images" / name, optimize=True)


def outline_interferon(server, folder):
    """Put a drawn outline in place of the automatic gate that holds IFIT1."""
    points = pd.read_csv(folder / "map/map.tsv", sep="\t", index_col=0)
    number = int(points.loc["IFIT1", "gate"])
    own = points.loc[points["gate"] == number, ["x", "y"]].to_numpy()
    centre = np.median(own, axis=0)
    distances = np.linalg.norm(own - centre, axis=1)
    own = own[distances < np.quantile(distances, 0.93)]
    corners = centre + 1.2 * (own[ConvexHull(own).vertices[::2]] - centre)
    saved = server.get("results/demo~map/map/gates")
    drawn = {"number": number, "name": "Interferon", "colour": "#D55E00", "polygon": corners.tolist()}
    gates = [drawn if gate["number"] == number else gate for gate in saved["list"]]
    server.call("PUT", "results/demo~map/map/gates", {"revision": saved["revision"], "gates": gates})
    return number


with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
    demo = Path(scratch, "demo")
    if sys.argv[1:]:
        shutil.copytree(sys.argv[1], demo)
    else:
        main(["demo", "-o", str(demo)])
    with Server(demo, cwd=scratch) as server:
        page = launch(playwright).new_page(viewport={"width": 1366, "height": 800})
        page.goto(server.address)
        settle(page)
        lv = server.get("results/demo~latent/gene/lvs", gene="IFIT1")["rows"][0][0]
        save(page, f"{server.base}#/results/demo~latent/lvs/{lv}", "app-lv.png")
        save(page, f"{server.base}#/results/demo~map?gate={outline_interferon(server, demo)}", "app-map.png")
