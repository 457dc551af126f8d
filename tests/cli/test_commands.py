import base64
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, run, save, shared, tsv

import unplait
from unplait.cli import app
from unplait.data import FOLDER
from unplait.latent import storage


def fit(files, out, *more):
    return run("fit", files[0], "--prior", files[1], "-k", 6, "-o", out, *more)


def test_fit_writes_what_python_gives(files, study, fitted, tmp_path, capsys):
    assert fit(files, tmp_path / "out", "--samples", files[2]) is None
    np.testing.assert_allclose(tsv(tmp_path / "out/activities.tsv"), fitted.transform(study[0]), atol=1e-6)
    starts = {
        "activities.tsv": ["sample", "LV1"],
        "loadings.tsv.gz": ["gene", "LV1"],
        "associations.tsv": ["lv", "gene_set", "weight", "auc", "p", "fdr"],
        "latent_variables.tsv": ["lv", "name"],
    }
    for name, columns in starts.items():
        assert list(tsv(tmp_path / "out" / name, index_col=None))[: len(columns)] == columns
    record, page = (
        json.loads((tmp_path / "out/run.json").read_text()),
        (tmp_path / "out/report.html").read_text(),
    )
    assert record["seed"] == 0 and record["inputs"][str(files[0])].startswith("sha256:")
    assert record["notes"][0] in page and "By group" in page and not re.search(r'(src|href)="http', page)
    assert "planted 0" in capsys.readouterr().out


def test_set_weights_file(files, study, tmp_path):
    (tmp_path / "weights.csv").write_text("planted 0;50,5\n")
    assert fit(files, tmp_path / "out", "--set-weights", tmp_path / "weights.csv", "--no-report") is None
    expected = unplait.PLIER(study[1], 6, set_weights={"planted 0": 50.5}).fit_transform(study[0])
    np.testing.assert_allclose(tsv(tmp_path / "out/activities.tsv"), expected, atol=1e-6)


@pytest.mark.parametrize("name", [path.name for path in sorted(SHARED.glob("data/studies/*"))] or ["absent"])
def test_every_study_fits(name, tmp_path):
    folder = shared(f"data/studies/{name}")
    assert (
        run(
            "fit",
            folder / "expression.tsv.gz",
            "--samples",
            folder / "samples.tsv",
            "--no-report",
            "-o",
            tmp_path,
        )
        is None
    )
    activities = tsv(tmp_path / "activities.tsv")
    assert np.isfinite(activities).all(axis=None)
    if len(activities) <= 10 and len(tsv(tmp_path / "loadings.tsv.gz")) < 1500:
        # With so few samples and genes, whether a name passes its FDR turns on the seed and the processor.
        assert tsv(tmp_path / "associations.tsv")["p"].min() < 0.05
    else:
        assert tsv(tmp_path / "latent_variables.tsv")["name"].notna().any()


def test_every_verb_and_its_report(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expression, sets, sheet = files
    commands = {
        "model": f"fit {expression} --no-prior -k 3",
        "named": f"fit {expression} --prior {sets} --prior hallmark --samples {sheet} --batch group",
        "prepared": f"prepare {expression} --samples {sheet} --quantile",
        "projected": f"project named prepared/expression.tsv.gz --samples {sheet} --reference group=control",
        "again": f"project named {expression} --reference projected/reference.h5ad",
        "scores": f"score {expression} --sets {sets} --samples {sheet}",
        "a": f"compare projected --samples {sheet} --design group",
        "b": f"compare named/activities.tsv --samples {sheet} --design group --test wilcoxon",
        "c": f"compare scores --samples {sheet} --design group",
        "genes": f"compare {expression} --samples {sheet} --design group --trend",
        "meta": "meta a b",
        "assessed": f"assess named --against model --separate 0 1 --expression {expression} --samples {sheet} --by group",
        "subsets": f"subsample {expression} --prior {sets} --samples {sheet} --context group --repeats 1",
    }
    for out, command in commands.items():
        assert run(*command.split(), "-o", out) is None, command
        assert "<img" in (tmp_path / out / "report.html").read_text(), command
    assert tsv("a/comparison.tsv").iloc[0][["contrast", "name"]].to_list() == ["case - control", "planted 0"]
    assert tsv("c/comparison.tsv").index[0] == "planted 0"
    assert (
        run(*f"plot named --lv 1 --by group --expression {expression} --format png -o figures".split())
        is None
    )
    assert len(list((tmp_path / "figures").glob("*.png"))) == 7


def test_names_stay_text(study, tmp_path):
    expression, sets, _ = study
    nasty = ['=HYPERLINK("x")', "<script>alert(1)</script>", "$\\frac$", "@a", "+b", "-c"]
    renamed = expression.set_axis([*nasty, *expression.index[6:]])
    unplait.write_gmt(
        {f"{nasty[n % 2]}{n}": genes for n, genes in enumerate(sets.values())}, tmp_path / "sets.gmt"
    )
    pd.DataFrame({"<b>": nasty[:2] * 20, "g": nasty[1:3] * 20}, renamed.index).to_csv(tmp_path / "sheet.csv")
    assert (
        fit(
            [save(renamed, tmp_path / "a.tsv"), tmp_path / "sets.gmt"],
            tmp_path / "fit",
            "--samples",
            tmp_path / "sheet.csv",
        )
        is None
    )
    assert (
        run(
            "compare",
            tmp_path / "fit",
            "--samples",
            tmp_path / "fit/samples.tsv",
            "--design",
            "<b>",
            "-o",
            tmp_path / "compare",
        )
        is None
    )
    assert list(unplait.read_samples(tmp_path / "fit/samples.tsv").index) == list(renamed.index)
    for path in tmp_path.glob("*/*.[tg][sm][vt]"):
        assert not re.search(r'(^|\t)"?(=|@|\+b|-c)', path.read_text(), re.M), path
    for path in tmp_path.glob("*/report.html"):
        assert "<script>alert" not in path.read_text()
        for image in re.findall(r'base64,([^"]+)', path.read_text()):
            assert not ElementTree.fromstring(base64.b64decode(image)).findall(".//{*}script")


def test_bad_input_gives_one_message_and_no_output(tmp_path):
    (tmp_path / "bad.tsv").write_text("gene\ta\tb\nTP53\t1\tx\nACTB\t2\t3\nGAPDH\t4\t5\n")
    done = subprocess.run(
        [sys.executable, "-m", "unplait", "fit", "bad.tsv", "-o", "deep/out"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and done.stdout == ""
    assert (
        done.stderr
        == "Error: bad.tsv: line 2 (TP53), column 'b' holds 'x', which is not a number. Correct it, or leave it empty.\n"
    )
    assert [path.name for path in tmp_path.iterdir()] == ["bad.tsv"]


def test_only_our_own_files_are_replaced(files, tmp_path, monkeypatch):
    out = tmp_path / "out"
    out.mkdir()
    (out / "notes.txt").write_text("mine")
    assert fit(files, out) is None and fit(files, out, "--no-report") is None
    assert (out / "notes.txt").read_text() == "mine" and not (out / "report.html").exists()
    assert "results of 'unplait fit'" in run("project", out, files[0], "-o", out)
    (out / "activities.tsv").write_text("edited")
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    assert "activities.tsv, which unplait did not write" in fit(files, out, "--no-report", "--seed", 1)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(storage, "save_model", full_disk)
    assert "No space left" in fit(files, out)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


def test_help_loads_no_heavy_library():
    code = "import sys; from unplait.cli import main; main(['fit', '--help']); print('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.endswith(
        "False\n"
    )


def test_messages_mention_only_real_verbs():
    text = "".join(
        path.read_text() for pattern in ("*.py", "*.html") for path in FOLDER.parent.rglob(pattern)
    )
    assert set(re.findall(r"(?:['`]|<code>)unplait ([a-z-]+)", text)) <= set(app)


def test_built_in_data_is_small_and_credited():
    data = [path for path in FOLDER.iterdir() if path.suffix in (".gz", ".parquet", ".tsv")]
    assert sum(path.stat().st_size for path in data) <= 8_000_000
    assert [path.name for path in data if path.name not in (FOLDER / "NOTICE").read_text()] == []
