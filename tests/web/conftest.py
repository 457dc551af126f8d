import os
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import planted, run, save
from serving import CHROMIUM, MARKUP, Server, launch

import unplait


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    """A planted study of 24 people on two days, in four studies. A group and a gene set are named in markup."""
    folder = tmp_path_factory.mktemp("inputs")
    expression, sets, activities = planted(samples=48)
    sets[f"=1+1 {MARKUP}"] = sets.pop("planted 1")
    random = np.random.default_rng(0)
    sheet = pd.DataFrame(
        {
            "group": np.where(activities["planted 0"] > 0, MARKUP, "control"),
            "study": np.repeat(["A", "B", "C", "D"], 12),
            "who": np.repeat([f"p{number}" for number in range(24)], 2),
            "day": ["day 0", "day 7"] * 24,
            "months": random.exponential(20 * np.exp(-activities["planted 2"])).round(1) + 0.1,
            "status": random.choice(["Dead", "Dead", "Alive"], 48),
        },
        expression.index.rename("sample"),
    )
    save(expression, folder / "study.tsv")
    sheet.to_csv(folder / "samples.csv")
    unplait.write_gmt(sets, folder / "sets.gmt")
    return folder


@pytest.fixture(scope="session")
def written(inputs, tmp_path_factory):
    """Results from the command line. Tests that change them take a copy."""
    folder, study = (
        tmp_path_factory.mktemp("written"),
        [inputs / "study.tsv", "--samples", inputs / "samples.csv"],
    )
    assert run("fit", *study, "--prior", inputs / "sets.gmt", "-k", 4, "-o", folder / "model") is None
    assert run("map", *study, "--no-report", "-o", folder / "map") is None
    assert (
        run("map", *study, "--subject", "who", "--condition", "day", "--no-report", "-o", folder / "paired")
        is None
    )
    return folder


@pytest.fixture(scope="session")
def server(written, tmp_path_factory):
    folder = tmp_path_factory.mktemp("app") / "served"
    shutil.copytree(written, folder)
    with Server(folder, cwd=folder.parent) as running:
        running.folder = folder
        yield running


@pytest.fixture(scope="session")
def published(written):
    with Server(written / "model", written / "map", "--publish", cwd=written) as running:
        yield running


@pytest.fixture(scope="session")
def published_whole(written):
    with Server(written / "map", "--publish", "--share", "map.h5ad", cwd=written) as running:
        yield running


@pytest.fixture
def own_map(server, written, request):
    """The name of a map that the server has, and no other test touches."""
    name = request.node.name[-40:]
    shutil.copytree(written / "map", server.folder / name)
    return name


@pytest.fixture(scope="session")
def browser():
    if not CHROMIUM:
        (pytest.fail if os.environ.get("UNPLAIT_REQUIRE_SHARED") else pytest.skip)("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def visit(browser):
    """Opens a server's page. At the end, the console must be free of errors, and no request may have left the server."""
    contexts, errors, strays = [], [], []

    def open_page(server, address="", expected=None):
        contexts.append(browser.new_context(viewport={"width": 1366, "height": 768}))
        page = contexts[-1].new_page()
        page.set_default_timeout(130_000)
        own = (server.base, "data:", f"blob:{server.base}")
        contexts[-1].on("request", lambda request: request.url.startswith(own) or strays.append(request.url))
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on(
            "console",
            lambda said: (
                said.type != "error"
                or (expected and expected in said.text)
                or errors.append(f"{said.text} {said.location}")
            ),
        )
        page.goto(server.address + address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []
    assert strays == []
