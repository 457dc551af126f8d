"""Small files that stand for huge ones are refused before they are loaded."""

import gzip
import shutil
from pathlib import Path

import h5py
import pytest
import xlsxwriter

import unplait
from unplait import InputError
from unplait.io.expression import read_probe_map
from unplait.prepare.studies import read_studies


@pytest.mark.parametrize(
    ("read", "name", "unit", "megabytes", "message"),
    [
        (unplait.read_expression, "a.txt", b"1 ", 500, "200,000,000 cells"),
        (unplait.read_samples, "a.csv", b"a,", 110, "50,000,000 cells"),
        (unplait.read_gene_sets, "a.gmt", b"a\t", 50, "20,000,000 cells"),
        (unplait.read_gene_sets, "a.json", b"0,", 50, "20,000,000 cells"),
        (read_studies, "a.tsv", b"a\n", 3, "1,000,000 cells"),
        (read_probe_map, "a.gtf", b"aa", 2, "1 MB"),
    ],
)
def test_packed_text(read, name, unit, megabytes, message, tmp_path):
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(unit * 500_000) * megabytes)
    with pytest.raises(InputError, match=f"limit of .*{message}"):
        read(tmp_path / f"{name}.gz")


@pytest.mark.parametrize("stray", ["x", ""])
def test_a_far_cell_counts_only_if_it_holds_something(stray, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column(0, 0, ["gene", "TP53", "MYC"])
        sheet.write(20_000, 16_383, stray, workbook.add_format({"bold": True}))
    if stray:
        with pytest.raises(InputError, match="reaches row 20,001 and column 16,384"):
            unplait.read_gene_sets(tmp_path / "a.xlsx")
    else:
        assert unplait.read_gene_sets(tmp_path / "a.xlsx") == {"a": ["TP53", "MYC"]}


def test_a_model_that_declares_more_than_it_holds(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "saved/model_2.h5ad", tmp_path)
    with h5py.File(path, "a") as file:
        file["uns"].create_dataset("more", (10**6, 10**5), "f4", chunks=(100, 100))
    with pytest.raises(InputError, match="which it cannot hold"):
        unplait.PLIER.load(path)
