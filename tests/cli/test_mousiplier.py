"""The steps of the MousiPLIER paper."""

import gzip
import shlex
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import ORTHOLOGS, documented, planted, run, shared, tsv
from scipy import sparse
from sklearn.metrics import silhouette_score

import unplait
from unplait.data import FOLDER
from unplait.genes.catalogue import gene_lengths
from unplait.io import recount3

ENSEMBL = (
    pd.read_parquet(FOLDER / "mouse_identifiers.parquet")
    .query("kind == 1")
    .drop_duplicates("symbol")
    .set_index("symbol")["key"]
)
TO_MOUSE = ORTHOLOGS.set_index("human")["mouse"]
LOGS, SETS, TRUTH = planted(samples=48)
COUNTS = (2**LOGS).round().astype(int).rename(columns=TO_MOUSE)
STUDIES = ["SRP000001", "SRP000012", "ERP000123"]


def recount3_files():
    """Three mouse studies as recount3 lays them out. Run s000 is marked as a single cell, and s001 is mostly zeros."""
    counts = COUNTS.copy()
    counts.iloc[1, 100:] = 0
    files = {
        "metadata/sra.recount_project.MD.gz": "rail_id\texternal_id\tstudy\n"
        + "".join(f"1\t{name}r\t{name}\n" for name in STUDIES)
    }
    for number, study in enumerate(STUDIES):
        part, folder = counts[16 * number : 16 * number + 16], f"{study[-2:]}/{study}"
        sums = (
            (100 * part)
            .rename(columns=lambda gene: ENSEMBL.get(gene, gene) + ".1")
            .T.to_csv(sep="\t", index_label="gene_id")
        )
        files[f"gene_sums/{folder}/sra.gene_sums.{study}.M023.gz"] = (
            "##annotation=M023\n##date.generated=2020\n" + sums
        )
        about = pd.DataFrame({"rail_id": 1, "external_id": part.index, "study": study})
        attributes = [f'strain;;"B6|state;;{value > 0}' for value in TRUTH.loc[part.index, "planted 0"]]
        files[f"metadata/{folder}/sra.sra.{study}.MD.gz"] = about.assign(sample_attributes=attributes).to_csv(
            sep="\t", index=False, quoting=3
        )
        predicted = about.assign(
            **{"pattern.predict.type": np.where(part.index == "s000", "scrna-seq", "rna-seq")}
        )
        files[f"metadata/{folder}/sra.recount_pred.{study}.MD.gz"] = predicted.to_csv(sep="\t", index=False)
    return {
        f"/mouse/data_sources/sra/{name}": gzip.compress(text.encode(), 0, mtime=0)
        for name, text in files.items()
    }


@pytest.fixture
def host(monkeypatch):
    files = recount3_files()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            server.asked.append((self.path, start))
            fault = server.faults.pop(0) if server.faults and "gene_sums" in self.path else None
            body = files.get(self.path, b"")[start:]
            self.send_response(
                404 if self.path not in files else 503 if fault == "busy" else 206 if start else 200
            )
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(
                {"cut": body[: len(body) // 2], "damaged": body[:-30] + bytes(30)}.get(fault, body)
            )

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.faults, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(recount3, "FIRST_WAIT_SECONDS", 0)
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_fetch_retries_and_resumes(host, tmp_path):
    command = ["fetch", *STUDIES[:2], "--species", "mouse", "--host", host.url, "-o", tmp_path]
    host.faults = ["damaged", "busy", "cut", "busy", "busy"]
    assert "1 of the studies could not be fetched: SRP000001" in run(*command)
    assert [path.name for path in tmp_path.glob("sra.gene_sums*")] == ["sra.gene_sums.SRP000012.M023.gz"]
    host.asked.clear()
    assert run(*command) is None
    ((path, start),) = host.asked
    assert start > 0 and (tmp_path / path.split("/")[-1]).read_bytes() == recount3_files()[path]
    assert "recount3 has no" in run("fetch", "SRP999999", *command[3:])
    assert "not the accession" in run("fetch", "../x", *command[3:])


def write_databases(folder):
    pathways = {f"R-MMU-{number}": TO_MOUSE[genes] for number, genes in enumerate(SETS.values())}
    pathways |= {"R-MMU-900": TO_MOUSE[LOGS.columns], "R-MMU-901": TO_MOUSE[LOGS.columns[:4]]}
    lines = [
        f"{ENSEMBL.get(gene)}\t{key}\turl\tname\tIEA\tMus musculus\n"
        for key, genes in pathways.items()
        for gene in genes
    ]
    lines += [
        "ENSG00000141510\tR-HSA-1\turl\tname\tTAS\tHomo sapiens\n",
        "ENSMUSP00000000001\tR-MMU-901\turl\tname\tIEA\tMus musculus\n",
    ]
    (folder / "Ensembl2Reactome_All_Levels.txt").write_text("".join(lines))
    names = zip(pathways, [*SETS, "parent", "tiny"], strict=True)
    (folder / "ReactomePathways.txt").write_text(
        "".join(f"{key}\t{name} \tMus musculus\n" for key, name in names) + "R-HSA-1\thuman\tHomo sapiens\n"
    )
    (folder / "ReactomePathwaysRelation.txt").write_text("R-MMU-900\tR-MMU-0\nR-MMU-900\tR-MMU-901\n")
    (folder / "cells.txt").write_text(
        "speciesType\ttissueType\tcellName\tgeneSymbol\nMouse\tBrain\tMicroglial cell\tCx3cr1, [P2ry12, Hexb], NA\n"
        "Mouse\tRetina\tMicroglial cell\tTmem119, Aif1\nHuman\tBlood\tB cell\tCD19, MS4A1, CD79A, CD79B, CD22\n"
    )


def test_prior_from_databases(tmp_path):
    write_databases(tmp_path)
    sets = unplait.build_prior(
        "mouse", reactome=tmp_path, cellmarker=tmp_path / "cells.txt", markers="brain_cells"
    )
    assert set(sets) == {*SETS, "Microglial cell", *unplait.read_gene_sets("brain_cells")}
    assert sets["Microglial cell"] == ["Aif1", "Cx3cr1", "Hexb", "P2ry12", "Tmem119"]
    assert sets["planted 0"] == sorted(TO_MOUSE[SETS["planted 0"]])
    second = pd.DataFrame(
        {"species": "Mouse", "cell_name": "Microglial cell", "marker": "x", "Symbol": sets["Microglial cell"]}
    )
    second.to_excel(tmp_path / "cells.xlsx", index=False)
    assert unplait.build_prior("mouse", cellmarker=tmp_path / "cells.xlsx") == {
        "Microglial cell": sets["Microglial cell"]
    }


def single_cells(layout=sparse.csr_matrix):
    """In microglia of the wild type, the first planted programme rises with age."""
    random = np.random.default_rng(0)
    obs = pd.DataFrame(
        [
            (f"m{mouse}", 2 + mouse // 2 * 3, ["wt", "ad"][mouse % 2], kind)
            for mouse in range(12)
            for kind in ("microglia", "astrocyte")
            for _ in range(15)
        ],
        columns=["mouse", "age", "genotype", "kind"],
    )
    rise = np.outer(
        (obs["kind"] == "microglia") * (obs["genotype"] == "wt") * obs["age"] / 8, np.arange(600) < 60
    )
    counts = random.poisson(2 ** (LOGS.mean().to_numpy() - 6 + rise)).astype(np.float32)
    return anndata.AnnData(
        layout(counts),
        obs.assign(depth=counts.sum(axis=1)).rename(index=str),
        pd.DataFrame(index=COUNTS.columns),
    )


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_pseudobulk(layout, tmp_path):
    cells = single_cells(layout)[:-8].copy()
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_h5ad(tmp_path / "cells.h5ad")
    for source in (cells, tmp_path / "cells.h5ad"):
        counts, sheet = unplait.pseudobulk(source, "mouse", "kind")
        np.testing.assert_array_equal(counts.loc["m3:microglia"], cells.to_df()[90:105].sum())
        assert len(counts) == 23 and sheet.loc["m3:microglia"].to_dict() == {
            "mouse": "m3",
            "age": 5,
            "genotype": "ad",
            "kind": "microglia",
            "cells": 15,
        }
    cells.X = cells.X * 0.123
    with pytest.raises(unplait.InputError, match="not raw counts"):
        unplait.pseudobulk(cells, "mouse", "kind")


def test_the_documented_pipeline(host, tmp_path, monkeypatch):
    """The commands of docs/compendia.md, as they stand there."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "reactome").mkdir()
    write_databases(tmp_path / "reactome")
    (tmp_path / "reactome/cells.txt").rename("Mouse_cell_markers.txt")
    with anndata.settings.override(allow_write_nullable_strings=True):
        single_cells().write_h5ad("cells.h5ad")
    for command in documented("compendia.md", "sh")[0].replace("\\\n", "").splitlines():
        words = shlex.split(command.replace("-k 196", "-k 6").replace("--lv 41", "--lv 1"), comments=True)[1:]
        assert not words or run(*words, *["--host", host.url] * (words[0] == "fetch")) is None, command
    assert list(tsv("model/activities.tsv").index) == sorted(
        LOGS.index[2:], key=lambda run: (run < "s032", run)
    )
    found = tsv("ageing/comparison.tsv").query("fdr < 0.001 and effect > 0")
    assert found[["name", "stratum"]].iloc[0].to_list() == ["planted 0", "microglia, wt"] and set(
        found["stratum"]
    ) == {"microglia, wt"}
    lv = found.index[0]
    assert set(unplait.rank_studies("model", None, features=[lv])["annotation"]) == {"state"}


@pytest.mark.parametrize("stream", [[], ["--stream"]])
def test_real_recount3_sample(stream, tmp_path):
    assert run("prepare", shared("data/raw"), "--to", "tpm", *stream, "-o", tmp_path) is None
    sums = unplait.read_expression(shared("data/raw/sra.gene_sums.DRP004088.G026.gz")).T
    rates = sums.div(gene_lengths(sums.index, "human"), axis=0).dropna()
    np.testing.assert_allclose(tsv(tmp_path / "expression.tsv.gz"), 1e6 * rates / rates.sum(), rtol=1e-5)
    assert set(tsv(tmp_path / "samples.tsv")["study"]) == {"DRP004088"}


def test_a_real_split_ranks_above_an_outlier_and_skewed_noise():
    random, half = np.random.default_rng(0), np.repeat([0, 1], 20)
    noise = random.normal(size=(4, 40, 100))
    studies = {
        "outlier": noise[0] + 10 * (np.arange(40) == 0)[:, None],
        "real": noise[1] + 4 * half[:, None],
        "skewed": np.exp(noise[2]),
        "tiny": noise[3, :4],
    }
    table = pd.DataFrame(np.vstack(list(studies.values()))).add_prefix("x_").rename(index="s{}".format)
    sheet = pd.DataFrame(
        {
            "study": np.repeat(list(studies), [40, 40, 40, 4]),
            "arm": np.tile(half, 4)[:124],
            "sex": np.arange(124) % 2,
        },
        table.index,
    )
    ranking = unplait.rank_studies(table, sheet).set_index(["study", "feature"]).sort_index()
    print(ranking.groupby("study")[["score", "silhouette", "rank"]].agg(["mean", "max"]))
    assert (
        ranking.loc["outlier", "silhouette"].mean()
        > ranking.loc["real", "silhouette"].mean()
        < ranking.loc["skewed", "silhouette"].mean()
    )
    assert (ranking.loc["real", "rank"] == 1).mean() >= 0.95 and (
        ranking.loc["real", "annotation"] == "arm"
    ).all()
    for name, values in studies.items():
        row, values = ranking.loc[name, "x_0"], values[:, :1]
        assert row["silhouette"] == pytest.approx(
            silhouette_score(values, values[:, 0] > row["threshold"]), abs=1e-6
        )
        ordered = np.sort(values[:, 0])
        assert row["low"] == min(
            range(1, len(values)),
            key=lambda cut: ordered[:cut].var() * cut + ordered[cut:].var() * (len(values) - cut),
        )
