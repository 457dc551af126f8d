"""How quickly the app answers, with a model the size of MousiPLIER and a map of 20,000 genes.

Usage: ./run python benchmarks/app.py [FOLDER]. The inputs are made in FOLDER and kept there; by default they are temporary.
The model is simulated at full size and not fitted, since only its size matters here.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import HERE
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(HERE.parent / "tests"))
from serving import Server, launch, settle

LVS, SAMPLES, STUDIES, GENES, SETS, MAPPED = 196, 190_111, 5000, 10_000, 1003, 20_000
# From the click until every table and figure of the view is there, and a frame has been drawn.
OPEN = """async address => {
    const started = performance.now(), frame = () => new Promise(requestAnimationFrame);
    await new Promise(resolve => { addEventListener("hashchange", resolve, {once: true}); location.hash = address; });
    while (document.querySelector(".loading, [aria-busy=true]")) await new Promise(resolve => setTimeout(resolve, 2));
    await frame();
    if (document.querySelector(".notice")) throw new Error(document.querySelector(".notice").textContent);
    return performance.now() - started;
}"""
WATCH_RELEASE = """() => {
    window.released = new Promise(resolve => addEventListener("pointerup", async () => {
        const started = performance.now();
        do await new Promise(resolve => setTimeout(resolve, 2));
        while (document.querySelector(".loading, [aria-busy=true]") || !document.querySelector(".stage").textContent.includes("Gates saved"));
        await new Promise(requestAnimationFrame);
        resolve(performance.now() - started);
    }, {once: true}));
}"""
# One move of the hand in each frame, each of which makes the page draw again.
DRAG = """async ([x, y, reach]) => {
    const element = document.querySelector(".plot"), times = [];
    for (let step = 0; step <= 150; step++) {
        const turn = step / 24;
        element.dispatchEvent(new PointerEvent("pointermove", {clientX: x + reach * Math.sin(turn), clientY: y + reach * (1 - Math.cos(turn))}));
        times.push(await new Promise(requestAnimationFrame));
    }
    const gaps = times.slice(1).map((time, at) => time - times[at]).sort((a, b) => a - b);
    return [1000 * gaps.length / (times.at(-1) - times[0]), gaps[Math.floor(0.95 * gaps.length)]];
}"""


def make_model(folder):
    from scipy import sparse

    from unplait.cli.common import running
    from unplait.cli.latent import write_model
    from unplait.data import FOLDER
    from unplait.genes.sets import Membership
    from unplait.latent.model import Model, lv_keys

    random, lvs = np.random.default_rng(0), lv_keys(LVS)
    genes = pd.Index(
        pd.read_parquet(FOLDER / "orthologs.parquet")["mouse"].unique()[:GENES], object, name="gene"
    )
    sets = pd.Index([f"pathway {number}" for number in range(SETS)], object, name="gene_set")
    weights = pd.DataFrame(random.random((SETS, LVS)) * (random.random((SETS, LVS)) < 0.004), sets, lvs)
    pairs = weights.rename_axis(columns="lv").stack().rename("weight").reset_index().query("weight > 0")
    pairs = pairs.assign(auc=random.uniform(0.5, 1, len(pairs)), p=1e-4, fdr=1e-3, genes_tested=20)
    loadings = pd.DataFrame(
        random.exponential(size=(GENES, LVS)) * (random.random((GENES, LVS)) < 0.35), genes, lvs
    )
    prior = Membership(genes, sets, sparse.csc_array(random.random((GENES, SETS)) < 0.005))
    model = Model(loadings, weights, prior, np.zeros(GENES, bool), pairs, 1, 1, 1, "mouse", False, "log", None, random.dirichlet(np.ones(LVS)), np.ones(LVS), np.ones(9), {"n_samples": SAMPLES})  # fmt: skip
    samples = pd.Index([f"SRR{number:07}" for number in range(SAMPLES)], object, name="sample")
    shares = random.lognormal(size=STUDIES)
    studies = np.sort(
        np.r_[
            np.tile(np.arange(STUDIES), 4),
            random.choice(STUDIES, SAMPLES - 4 * STUDIES, p=shares / shares.sum()),
        ]
    )
    tissue, genotype = (
        random.choice(["cortex", "striatum", "liver"], SAMPLES),
        random.choice(["WT", "KO"], SAMPLES),
    )
    sheet = pd.DataFrame(
        {
            "study": [f"SRP{study:06}" for study in studies],
            "study_title": [f"A simulated study of the mouse brain, number {study}" for study in studies],
            "sample_attributes": [
                f"tissue;;{one}|genotype;;{other}" for one, other in zip(tissue, genotype, strict=True)
            ],
            "reads": random.uniform(1e6, 5e7, SAMPLES).round(),
        },
        samples,
    )
    values = (
        random.normal(size=(SAMPLES, LVS))
        + 4 * random.random((STUDIES, LVS))[studies] ** 8 * (genotype == "KO")[:, None]
    )
    with running("fit", {"out": folder}) as run:
        write_model(run, model)
        run.by_sample("activities", pd.DataFrame(values, samples, lvs))
        run.by_sample("samples", sheet)


def make_map(folder):
    from unplait.cli import main
    from unplait.genes.catalogue import symbols_of

    random, islands = np.random.default_rng(0), 30
    genes = pd.Index(np.sort(symbols_of("human"))[:MAPPED], name="gene")
    values = (
        8
        + random.normal(size=(islands, 60))[random.integers(islands, size=MAPPED)]
        + random.normal(size=(MAPPED, 60))
    )
    table, sheet = folder.with_name("map.tsv"), folder.with_name("sheet.tsv")
    pd.DataFrame(values, genes).add_prefix("s").round(2).to_csv(table, sep="\t")
    pd.DataFrame({"group": ["control", "case"] * 30}).rename(index="s{}".format).rename_axis("sample").to_csv(
        sheet, sep="\t"
    )
    main(
        [
            "map",
            str(table),
            "--samples",
            str(sheet),
            "--min-cv",
            "0",
            "--max-iter",
            "400",
            "--no-report",
            "-o",
            str(folder),
        ]
    )


def time_model(browser, folder):
    firsts = []
    for repeat in range(3):
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        started = time.perf_counter()
        with Server(folder, cwd=folder.parent) as server:
            page.goto(server.address, wait_until="commit")
            page.wait_for_selector("table")
            firsts.append(time.perf_counter() - started)
            if repeat == 0:
                at_once = page.evaluate(OPEN, "#/results/model/lvs/LV41")
                print(f"An LV's page, opened the instant that the list appears: {at_once:.0f} ms")
            if repeat == 2:
                time.sleep(3)  # a glance at the list
                time_views(page, server)
        page.close()
    print(
        f"First page, with the list of LVs: {', '.join(f'{seconds:.2f}' for seconds in firsts)} s after the command"
    )


def time_views(page, server):
    """Each address is opened for the first time, so nothing of it is kept from before."""
    genes = [row[1] for row in server.get("results/model/lvs/LV1/genes")["rows"]]
    largest = [row[0] for row in server.get("results/model/studies", sort="samples", descending=True)["rows"]]
    views = {
        "An LV, with its ranked studies and two figures": [
            f"lvs/LV{number}" for number in range(10, 190, 18)
        ],
        "Search of the LVs": [f"lvs?q={gene}" for gene in genes[:10]],
        "A gene": [f"gene?gene={gene}" for gene in genes[10:20]],
        "The list of studies": [f"samples?q={number}" for number in range(10)],
        "A study, with its figure": [
            f"samples?study=SRP{number:06}&feature=LV7" for number in range(100, 5000, 490)
        ],
        "The five largest studies": [f"samples?study={study}" for study in largest[:5]],
    }
    for name, addresses in views.items():
        times = [page.evaluate(OPEN, f"#/results/model/{address}") for address in addresses]
        print(f"{name}: median {np.median(times):.0f} ms, slowest {max(times):.0f} ms")


def time_map(browser, folder):
    with Server(folder, cwd=folder.parent) as server:
        for ratio in (1, 2):
            (folder / "drawn-gates.json").unlink(missing_ok=True)
            page = browser.new_page(viewport={"width": 1366, "height": 768}, device_scale_factor=ratio)
            page.goto(server.address)
            settle(page)
            time.sleep(2)
            opened = page.evaluate(OPEN, "#/results/map/map")
            print(
                f"A map of {len(server.get('results/map/map')['genes']):,} genes, at {ratio}× pixel density, opens in {opened:.0f} ms"
            )
            for name, start, reach in (
                ("panning", (600, 300), 60),
                ("drawing a gate", (600, 300), 120),
                ("moving it", (600, 420), 60),
            ):
                if name == "drawing a gate":
                    page.get_by_role("button", name="Draw a gate").click()
                page.mouse.move(*start)
                page.mouse.down()
                rate, slow = page.evaluate(DRAG, [*start, reach])
                print(f"  {name}: {rate:.0f} frames a second; 95% of frames within {slow:.0f} ms")
                page.evaluate(WATCH_RELEASE)
                page.mouse.up()
                if name != "panning":
                    print(
                        f"  then saved, with its genes, enrichment and means shown, in {page.evaluate('released'):.0f} ms"
                    )
                    assert page.get_by_label("Name of the gate").count() == 1
            page.close()


def measure(folder):
    for name, make in (("model", make_model), ("map", make_map)):
        if not (folder / name).exists():
            make(folder / name)
    with sync_playwright() as playwright:
        browser = launch(playwright)
        time_model(browser, folder / "model")
        time_map(browser, folder / "map")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve())
