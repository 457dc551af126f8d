"""A file as people save it gives the clean result, or a message that names the cause."""

import gzip
import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
import rdata
from helpers import planted, save
from scipy import sparse

from unplait import InputError, read_expression, read_samples
from unplait.io import grid, text

CLEAN = planted(samples=6, genes=240)[0]
TABLE = CLEAN.T.rename_axis("gene")
TSV = TABLE.to_csv(sep="\t")
HEADER, BODY = TSV.split("\n", 1)
COUNTS = (2**TABLE * 20).round().astype(int)


def same(path, expected=CLEAN, **options):
    pd.testing.assert_frame_equal(
        read_expression(path, **options),
        expected,
        check_names=False,
        check_dtype=False,
        check_index_type=False,
        check_column_type=False,
    )


TEXTS = {
    "csv": TABLE.to_csv(),
    "semicolons and decimal commas": TABLE.to_csv(sep=";", decimal=","),
    "three fixed decimals after commas": TABLE.to_csv(sep=";", decimal=",", float_format="%.3f"),
    "decimal commas in quotes": TABLE.to_csv(decimal=","),
    "spaces": TABLE.to_string(index_names=False),
    "crlf": TSV.replace("\n", "\r\n"),
    "cr": TSV.replace("\n", "\r"),
    "quotes": TABLE.to_csv(quoting=1),
    "blank rows": "\n\n" + TSV.replace("\n", "\n\n", 5) + "\t" * 6 + "\n\n",
    "title": "Table S1. Expression, normalised\n\n" + TSV,
    "padded title": "Table S1,,,,,,\n,,,,,,\n" + TABLE.to_csv(),
    "comments": "# made by\tsomeone\n# today\n" + TSV,
    "hash header": "#" + TSV,
    "closing remark": TSV + "Source: our own data\n",
    "annotation rows": HEADER + "\ngroup\ta\ta\ta\tb\tb\tb\nage\t30\t41\t52\t63\t24\t35\n" + BODY,
    "groups over the header": "\ta\ta\ta\tb\tb\tb\n" + TSV,
    "short header of R": TSV.removeprefix("gene\t"),
    "trailing tabs": HEADER + "\n" + BODY.replace("\n", "\t\n"),
    "annotation columns": TABLE.assign(Description="a gene", Length=1000, Chr=7).to_csv(),
    "row numbers": TABLE.reset_index().to_csv(),
    "ids last": TABLE.assign(gene=TABLE.index).to_csv(index=False),
    "samples in rows": CLEAN.to_csv(),
    "padded cells": TSV.replace("\t", " \t "),
    "gct": "#1.2\n240\t6\n" + TABLE.assign(Description="na")[["Description", *TABLE]].to_csv(sep="\t"),
    "gct 1.3": "#1.3\n240\t6\t0\t1\n" + HEADER + "\nweight\t1\t2\t3\t4\t5\t6\n" + BODY,
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_layouts(name, tmp_path):
    (tmp_path / "a.txt").write_bytes(TEXTS[name].encode())
    same(tmp_path / "a.txt")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_gzip(encoding, tmp_path):
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(TSV.replace("s000", "Müller").encode(encoding)))
    same(tmp_path / "a.tsv.gz", CLEAN.rename(index={"s000": "Müller"}))


@pytest.mark.parametrize("mark", [",", ".", " ", "'"])
def test_thousands_separators(mark, tmp_path):
    COUNTS.map(lambda count: f"{count:,}".replace(",", mark)).to_csv(tmp_path / "a.csv", sep=";")
    same(tmp_path / "a.csv", COUNTS.T)


def test_ambiguous_comma(tmp_path):
    (tmp_path / "a.csv").write_text("gene;a;b\nTP53;1,234;7\nACTB;12;80\n")
    with pytest.raises(InputError, match="whether 1,234 is a decimal"):
        read_expression(tmp_path / "a.csv")


def test_binary_formats(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        pd.DataFrame(["About this file"]).to_excel(workbook, sheet_name="cover")
        TABLE.to_excel(workbook, sheet_name="data", startrow=2, startcol=1)
    TABLE.to_parquet(tmp_path / "a.parquet")
    TABLE.reset_index().to_parquet(tmp_path / "b.parquet")
    rdata.write_rds(tmp_path / "a.rds", TABLE.set_axis(TABLE.index.astype(object)))
    data = anndata.AnnData(
        CLEAN.to_numpy(),
        pd.DataFrame(index=CLEAN.index.astype(object)),
        pd.DataFrame(index=CLEAN.columns.astype(object)),
    )
    with (
        anndata.settings.override(allow_write_nullable_strings=True),
        warnings.catch_warnings(action="ignore"),
    ):
        data.write_zarr(tmp_path / "a.zarr")
        data.X = sparse.csr_matrix(data.X)
        data.write_h5ad(tmp_path / "a.h5ad")
    for path in tmp_path.iterdir():
        same(path)


def test_a_gene_called_gc(tmp_path):
    renamed = CLEAN.rename(columns={CLEAN.columns[3]: "GC"})
    renamed.to_csv(tmp_path / "a.csv")
    same(tmp_path / "a.csv", renamed)


def test_sample_ids_stay_as_typed(tmp_path):
    renamed = CLEAN.set_axis(["001", "002", "1e3", "NA", "10", "1.50"])
    same(save(renamed, tmp_path / "a.tsv"), renamed)


def test_annotation_rows_are_a_sample_sheet(tmp_path):
    from unplait.prepare.loading import load_study

    (tmp_path / "a.tsv").write_text(TEXTS["annotation rows"])
    assert load_study(tmp_path / "a.tsv").sheet.loc["s003"].to_list() == ["b", 63]


def test_missing_and_infinite_cells(tmp_path, caplog):
    cells = TABLE.astype(object)
    cells.iloc[:5, 0] = ["", "NA", "#N/A", "Inf", "-inf"]
    cells.to_csv(tmp_path / "a.csv")
    assert read_expression(tmp_path / "a.csv").isna().sum(axis=1).to_list() == [5, 0, 0, 0, 0, 0]
    assert "5 missing or infinite values" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TSV.replace(f"\t{TABLE.iloc[9, 2]}\t", "\tlow\t", 1), "holds 'low'"),
        (TSV.replace("s001", "s000"), "repeated: s000"),
        (TSV[:-20], "line 241 has"),
        (BODY, "no header"),
        (HEADER, "no rows"),
        (TABLE.to_csv(index=False), "no column of ids"),
        ("", "is empty"),
        ("just some words\nand some more\nend\n", "one column|no column of numbers"),
        ("#1.2\n500\t6\n" + TEXTS["gct"].split("\n", 2)[2], "declares 500 rows"),
        ("\0\1\2binary", "not text"),
        (
            pd.DataFrame(
                CLEAN.to_numpy(), [f"x{n}" for n in range(6)], [f"y{n}" for n in range(240)]
            ).to_csv(),
            "--genes-in",
        ),
    ],
    ids=lambda value: value[:20].replace("\0", ""),
)
def test_bad_files(content, message, tmp_path):
    (tmp_path / "bad.tsv").write_text(content)
    with pytest.raises(InputError, match=f"bad.tsv: .*({message})"):
        read_expression(tmp_path / "bad.tsv")


def test_text_in_a_cell_is_located(tmp_path):
    cells = TABLE.astype(object)
    cells.iloc[9, 2] = "low"
    cells.to_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match=rf"line 11 \({TABLE.index[9]}\), column 's002'"):
        read_expression(tmp_path / "a.csv")
    with pytest.raises(InputError, match=f"row 's002', column '{TABLE.index[9]}'"):
        read_expression(cells.T)


@pytest.mark.parametrize("ending", ["tsv.gz", "xlsx", "h5ad", "parquet", "rds"])
def test_damaged_files(ending, tmp_path):
    (tmp_path / f"a.{ending}").write_bytes(gzip.compress(TSV.encode())[:900])
    with pytest.raises(InputError, match="cannot be read"):
        read_expression(tmp_path / f"a.{ending}")


@pytest.mark.parametrize(
    ("module", "limit"), [(text, "MAX_TEXT_BYTES"), (text, "MAX_CELLS"), (grid, "MAX_COLUMNS")]
)
def test_limits(module, limit, tmp_path, monkeypatch):
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(InputError, match="limit"):
        read_expression(save(CLEAN, tmp_path / "a.tsv.gz"))


def test_labels_are_unified_but_genotypes_are_not():
    sheet = read_samples(
        pd.DataFrame({"group": ["Group 3", "group3", "Group 3"], "genotype": ["AA", "Aa", "aa"]}, list("abc"))
    )
    assert sheet.nunique().to_list() == [1, 3]


def test_sheet_under_a_banner(tmp_path):
    (tmp_path / "s.csv").write_text("About,,Clinical,\nid,group,age,sex\na,x,1,f\nb,y,2,m\n")
    assert list(read_samples(tmp_path / "s.csv", ["b", "a"])["age"]) == [2, 1]


def test_sheet_is_matched_by_id(tmp_path, caplog):
    (tmp_path / "s.csv").write_text(
        "group;id;age;note\nGroup 3;003;41,5;\n control;001;30;\nextra;009;1;\nControl ;002;NA;x\ncontrol;005;2;\n"
    )
    sheet = read_samples(tmp_path / "s.csv", ["001", "002", "003", "004", "005"])
    assert sheet["group"].fillna("?").to_list() == ["control", "control", "Group 3", "?", "control"]
    np.testing.assert_array_equal(sheet["age"], [30, np.nan, 41.5, np.nan, 2])
    assert "lacks 1 sample: 004" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,group\nx,a\ny,b\n", "no column .* holds the sample ids"),
        ("id,group\ns1,a\ns1,b\ns2,b\n", "different rows for the same sample: s1"),
    ],
)
def test_bad_sheets(content, message, tmp_path):
    (tmp_path / "s.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_samples(tmp_path / "s.csv", ["s1", "s2"])


@pytest.mark.parametrize("top", [",group\n", "My samples,\nid,group\n", "My samples,\n,group\n"])
def test_a_sheet_of_two_columns(top, tmp_path):
    (tmp_path / "sheet.csv").write_text(top + "s1,control\ns2,case\ns3,case\n")
    assert read_samples(tmp_path / "sheet.csv", ["s2", "s1"])["group"].to_list() == ["case", "control"]


def test_unknown_among_numbers_is_blank():
    ages, stages = (
        ["31", "45", "Unknown", "52", "60", "n.d.", "28"],
        ["1", "2", "unknown", "1", "2", "3", "1"],
    )
    sheet = read_samples(pd.DataFrame({"age": ages, "stage": stages}, list("abcdefg")))
    np.testing.assert_array_equal(sheet["age"], [31, 45, np.nan, 52, 60, np.nan, 28])
    assert sheet["stage"].to_list() == stages
