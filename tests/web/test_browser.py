"""What a user does, in Chromium. Every test also fails on an error in the console, or a request to anywhere else."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from helpers import planted, run, shared, tsv
from matplotlib.path import Path as Outline
from PIL import Image
from playwright.sync_api import expect
from serving import MARKUP, on_screen, settle

expect.set_options(timeout=60_000)


def download(page, control):
    with page.expect_download() as started:
        control.click()
    return Path(started.value.path())


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def exported_gates(page):
    page.get_by_text("Export", exact=True).click()
    lines = download(page, page.get_by_text("Gates as gene sets")).read_text().splitlines()
    return {name: set(genes) for name, _, *genes in (line.split("\t") for line in lines)}


def saving(page):
    return page.expect_response(lambda response: response.request.method == "PUT")


def drag(page, start, *path):
    page.mouse.move(*start)
    page.mouse.down()
    for place in path:
        page.mouse.move(*place, steps=3)
    page.mouse.up()


def draw_gate(page, corners):
    button(page, "Draw a gate").click()
    with saving(page):
        for corner in [*corners, corners[0]]:
            page.mouse.click(*corner)
    expect(button(page, "Draw a gate")).to_have_attribute("aria-pressed", "false")
    settle(page)


def open_map(visit, server, name, **options):
    """The page, and where in the window each point is."""
    page = visit(server, f"#/results/{name}", **options)
    page.wait_for_function("() => document.querySelector('.plot')?.plot.width")
    points = tsv(server.folder / name / "map.tsv")
    origin, unit = np.array(on_screen(page, (0, 0))), np.array(on_screen(page, (1, 1)))
    return page, points.assign(
        **dict(zip("xy", (origin + points[["x", "y"]].to_numpy() * (unit - origin)).T, strict=True))
    )


def inside(points, corners):
    return set(points.index[Outline(corners).contains_points(points[["x", "y"]])])


def kite(points):
    x, y = points[["x", "y"]].median().round()
    return np.array([(x - 110, y), (x, y - 120), (x + 130, y + 10), (x + 10, y + 25), (x, y + 110)])


def test_a_real_study_goes_from_a_workbook_to_a_downloaded_comparison(visit, server, tmp_path):
    study = shared("data/studies/sle_mini_1")
    with pd.ExcelWriter(tmp_path / "lupus.xlsx") as workbook:
        tsv(study / "expression.tsv.gz").to_excel(workbook, sheet_name="values")
        tsv(study / "samples.tsv").to_excel(workbook, sheet_name="samples")
    page = visit(server, "#/data")
    page.set_input_files("input[type=file]", tmp_path / "lupus.xlsx")
    expect(page.get_by_label("Main comparison")).to_have_value("group")
    expect(page.get_by_label("Reference group")).to_have_value("control")
    expect(page.get_by_label("What was understood")).to_contain_text(
        re.compile(r"Samples30.*Human \(detected\).*Log values \(detected\)")
    )
    page.get_by_role("link", name="Other analyses").click()
    page.get_by_role("link", name="Find latent variables").click()
    button(page, "Run").click()
    page.get_by_text("Next step").click()
    expect(page.get_by_role("table", name="latent variables")).to_contain_text(
        re.compile("interferon|IFN", re.I)
    )
    page.get_by_role("link", name="Compare groups").click()
    button(page, "Run").click()
    figure = page.locator(".report figure").first
    assert download(page, figure.get_by_text("SVG")).read_text().count("<svg") == 1
    assert Image.open(download(page, figure.get_by_text("PNG"))).width > 1000
    page.get_by_role("link", name="Tables").click()
    table = download(page, page.get_by_label("Download comparison.tsv"))
    assert run("fit", study / "expression.tsv.gz", "--no-report", "-o", tmp_path / "fit") is None
    assert (
        run(
            "compare",
            tmp_path / "fit",
            "--samples",
            study / "samples.tsv",
            "--design",
            "~ group",
            "--no-report",
            "-o",
            tmp_path / "compare",
        )
        is None
    )
    pd.testing.assert_frame_equal(tsv(table), tsv(tmp_path / "compare/comparison.tsv"), rtol=1e-6)
    assert tsv(table)["fdr"].min() < 0.05


def test_an_lv_is_found_from_a_gene_and_its_views_have_addresses(visit, server, written):
    gene = planted()[1]["planted 0"][0]
    lv = tsv(written / "model/loadings.tsv.gz").loc[gene].idxmax()
    page = visit(server, "#/results/model")
    page.get_by_role("searchbox").fill(gene.lower())
    page.get_by_role("link", name=gene, exact=True).click()
    page.get_by_role("table", name="LVs of the gene").get_by_role("link").first.click()
    page.reload()
    expect(page.get_by_role("heading", name=f"{lv} planted 0")).to_be_visible()
    expect(page.get_by_role("table", name="gene sets")).to_contain_text("planted 0")
    assert gene in set(tsv(download(page, page.get_by_label("Download gene weights")))["gene"])
    network = page.get_by_label("Network of its top genes")
    assert Image.open(download(page, network.get_by_text("PNG"))).width > 1000
    assert (
        tsv(written / "model/loadings.tsv.gz")[lv].idxmax()
        in download(page, network.get_by_text("SVG")).read_text()
    )
    page.get_by_role("table", name="ranked studies").get_by_role("link", name="B").click()
    expect(page.get_by_label("Show")).to_have_value(lv)
    page.get_by_label("By", exact=True).select_option("day")
    page.reload()
    expect(page.get_by_label("By", exact=True)).to_have_value("day")
    settle(page)
    samples = tsv(download(page, page.get_by_label("Download samples")))
    pd.testing.assert_series_equal(samples[lv], tsv(written / "model/activities.tsv")[lv][12:24])


def test_names_from_files_stay_text_on_every_page(visit, server):
    page = visit(server)
    for address in ("lvs", "report", "tables", "samples?study=A", "details"):
        page.goto(f"{server.base}#/results/model/{address}")
        expect(page.locator("nav.tabs [aria-current]")).to_have_attribute(
            "href", re.compile(address.split("?")[0])
        )
        settle(page)
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("img[src=x]").count() == 0


def test_a_drawn_gate_outlives_a_reload_and_exports_exactly_the_genes_inside(visit, server, own_map):
    page, points = open_map(visit, server, own_map)
    corners = kite(points)
    draw_gate(page, corners)
    with saving(page):
        page.get_by_label("Name of the gate").fill(MARKUP[:10])
        page.keyboard.press("Enter")
    for part in ("Genes", "Enrichment", "Means by group"):
        expect(page.get_by_role("region", name=part)).to_be_in_viewport()
    page.get_by_text(f"All {len(inside(points, corners))} genes").click()
    assert set(tsv(download(page, page.get_by_label("Download genes of the gate"))).index) == inside(
        points, corners
    )
    settle(page)
    page.reload()
    assert 20 < len(inside(points, corners)) < 580
    assert exported_gates(page)[MARKUP[:10]] == inside(points, corners)
    for label in ("Figure (SVG)", "Legend (PNG)", "Table of genes", "Workbook"):
        page.get_by_text("Export", exact=True).click()
        assert download(page, page.get_by_text(label)).stat().st_size > 2000


def test_gates_are_reshaped_moved_recoloured_deleted_and_undone(visit, server, own_map):
    page, points = open_map(visit, server, own_map)
    corners = kite(points)
    draw_gate(page, corners)

    def newest():
        expect(page.get_by_text("Gates saved")).to_be_visible()
        settle(page)
        return server.get(f"results/{own_map}/map/gates")["list"][-1]

    with saving(page):
        drag(page, corners[1], corners[1] + (60, -30))
    corners[1] += (60, -30)
    assert set(newest()["genes"]) == inside(points, corners)
    with saving(page):
        drag(page, corners[0] + (60, 0), corners[0] + (20, 30))
    assert set(newest()["genes"]) == inside(points, corners + np.array([-40, 30]))
    with saving(page):
        page.get_by_label("Colour of the gate").fill("#123456")
    number = newest()["number"]
    with saving(page):
        button(page, "Delete the gate").click()
    assert newest()["number"] != number
    with saving(page):
        page.keyboard.press("Control+z")
    assert newest()["colour"] == "#123456"
    for _ in range(2):
        with saving(page):
            button(page, "Undo").click()
    assert set(newest()["genes"]) == inside(points, corners)
    page.get_by_text("Find gates").click()
    button(page, "With DBSCAN…").click()
    with saving(page):
        page.get_by_role("dialog").get_by_role("button", name="Find gates").click()
    assert newest()["number"] == number and len(exported_gates(page)) > 1
    page.locator("summary", has_text="Find gates").click()
    with saving(page):
        button(page, "Automatically").click()
    *automatic, drawn = exported_gates(page).values()
    assert drawn == inside(points, corners)
    assert automatic == [set(own.index) for gate, own in points.groupby("gate") if gate]


def test_a_gate_can_be_drawn_with_the_keyboard_alone(visit, server, own_map):
    page, _ = open_map(visit, server, own_map)
    before = len(server.get(f"results/{own_map}/map/gates")["list"])
    with saving(page):
        for key in ["d", "Space", *["ArrowRight"] * 5, "Space", *["ArrowUp"] * 5, "Space", "Enter"]:
            page.keyboard.press(key)
    settle(page)
    gates = server.get(f"results/{own_map}/map/gates")["list"]
    page.keyboard.press("Tab")
    expect(button(page, "Zoom in")).to_be_focused()
    assert len(gates) == before + 1 and len(gates[-1]["polygon"]) == 3


def test_two_tabs_do_not_overwrite_each_others_gates(visit, server, own_map):
    (first, points), (second, _) = (open_map(visit, server, own_map, expected="409") for _ in range(2))
    before = len(exported_gates(first))
    draw_gate(first, kite(points))
    draw_gate(second, kite(points) + 30)
    expect(second.get_by_role("alert")).to_contain_text("Another tab")
    assert list(exported_gates(second).values())[before:] == [inside(points, kite(points))]
    with saving(second):
        button(second, "Make it again").click()
    assert list(exported_gates(first).values())[before:] == [
        inside(points, kite(points)),
        inside(points, kite(points) + 30),
    ]


def test_a_paired_map_is_gated_on_one_condition_beside_another(visit, server):
    page, points = open_map(visit, server, "paired")
    page.get_by_label("Gate on").select_option("day 7")
    page.get_by_label("beside").select_option("day 0")
    expect(page.locator(".caption")).to_have_text(["day: day 7", "day: day 0"])
    later = points[points["condition"] == "day 7"]
    corners = later[["x", "y"]].median().round().to_numpy() + np.array([(-60, -60), (60, -60), (0, 70)])
    draw_gate(page, corners)
    assert list(exported_gates(page).values())[-1] == inside(later, corners) != set()
    button(page, "Play").click()
    expect(page.locator(".caption").first).to_contain_text("day 0 → day 7")


def test_published_pages_work_without_the_samples(visit, published):
    page = visit(published, "#/results/map?kind=rank&gate=1")
    settle(page)
    assert page.get_by_label("Colour by").locator("option").count() == 5
    page.get_by_label("Colour by").select_option("expression")
    expect(page.locator(".key")).to_contain_text("log2 expression")
    page.goto(published.address + "#/results/model/lvs/LV1")
    expect(page.get_by_text("Gene weights", exact=True)).to_be_visible()
    settle(page)
    expect(page.locator("nav.tabs a")).to_have_text(["Latent variables", "Tables", "Files"])


def test_a_map_published_whole_shows_every_display_and_offers_no_edits(visit, published_whole, written):
    page = visit(published_whole, "#/results/map")
    gene = tsv(written / "map/map.tsv").iloc[0]
    page.get_by_label("Find genes").fill(gene.name)
    pictures = set()
    for kind in ("plain", "expression", "relative", "rank", "ratio", "density", "highlight", "gate"):
        page.get_by_label("Colour by").select_option(kind)
        settle(page)
        pictures.add(
            page.evaluate(
                "new Promise(requestAnimationFrame).then(() => document.querySelector('canvas').toDataURL())"
            )
        )
    assert len(pictures) == 8
    page.mouse.move(*on_screen(page, gene[["x", "y"]]))
    page.mouse.wheel(0, -1500)
    page.wait_for_function("() => document.querySelector('.plot').plot.viewport.zoom > 5")
    page.mouse.move(*on_screen(page, gene[["x", "y"]]))
    expect(page.locator(".tip").first).to_contain_text(gene.name)
    for name in ("Draw a gate", "Add data", "Next step", "Filters…"):
        assert page.get_by_text(name).count() == 0


def test_a_bad_file_gives_the_command_lines_message_and_the_app_carries_on(visit, server, inputs, tmp_path):
    lines = (inputs / "study.tsv").read_text().splitlines()
    (tmp_path / "broken.tsv").write_text("\n".join([*lines[:9], lines[9] + "oops", *lines[10:]]))
    page = visit(server, "#/data")
    page.set_input_files("input[type=file]", tmp_path / "broken.tsv")
    alert = page.get_by_role("alert").locator("p")
    expect(alert).to_contain_text("oops")
    assert f"Error: {alert.text_content()}" == run(
        "fit", server.folder / "uploads/broken/broken.tsv", "-o", tmp_path / "out"
    )
    page.set_input_files(
        "input[type=file]",
        {"name": "broken.tsv", "mimeType": "text/plain", "buffer": "\n".join(lines).encode()},
    )
    button(page, "Type the groups in").click()
    page.get_by_label("s000, column 1").evaluate(
        """box => {
            const clipboardData = new DataTransfer();
            clipboardData.setData("text", "treated\\ncontrol\\n".repeat(24));
            box.dispatchEvent(new ClipboardEvent("paste", {clipboardData}));
        }"""
    )
    button(page, "Save").click()
    expect(page.get_by_label("Groups")).to_contain_text("control (24)treated (24)")
    page.goto(f"{server.base}#/run/fit?source=data:broken")
    page.get_by_label("Number of LVs").fill("500")
    button(page, "Run").click()
    expect(alert).to_contain_text("500")
    message = run("fit", server.folder / "uploads/broken/broken.tsv", "-k", 500, "-o", tmp_path / "out")
    assert f"Error: {alert.text_content()}".lower() == message.lower()
    button(page, "Change the settings").click()
    expect(page.get_by_label("Number of LVs")).to_have_value("500")


def test_filters_change_the_count_and_the_embedding_is_seen_to_form(visit, server, inputs):
    key = server.add_study("filtered", inputs / "study.tsv")["id"]
    page = visit(server, f"#/run/map?source=data:{key}")
    expect(page.locator(".hint")).to_contain_text("600 genes will be mapped")
    page.get_by_label("Least variation, as a slider").fill("1")
    # A multiple of 1 keeps those at or above their decile's median: about half.
    expect(page.locator(".hint")).to_contain_text(re.compile(r"^30\d genes will be mapped"))
    kept = int(page.locator(".hint").text_content()[:3])
    with page.expect_response("**/snapshot") as frame:
        button(page, "Run").click()
    assert frame.value.headers["content-length"] == str(kept * 2 * 4)
    expect(page.locator(".stage")).to_contain_text(f"{kept} genes")
