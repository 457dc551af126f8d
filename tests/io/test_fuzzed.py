"""Files that scripts/fuzz.py found to crash a parser."""

import json
from pathlib import Path

import pytest

from unplait import InputError, prepare_expression, read_expression
from unplait.cells.storage import load_deconvolver
from unplait.prepare.studies import read_studies

SAMPLE = "^SAMPLE = {}\n!sample_table_begin\nID_REF\tVALUE\nTP53\t1.5\nACTB\t2.5\n{}!sample_table_end\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Geneid\tChr\tLength\ta.bam\tb.bam\nTP53\t1\t85\t0\t\n", "every count is zero"),
        (
            "!Sample_geo_accession\ta\ta\n!series_matrix_table_begin\nID_REF\ta\tb\nTP53\t1\t2\n!series_matrix_table_end\n",
            "names a sample twice",
        ),
        (SAMPLE.format("a", "") * 2, "two samples called a"),
    ],
)
def test_refusals(text, message, tmp_path):
    (tmp_path / "file.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        prepare_expression(tmp_path / "file.txt")


def test_a_probe_that_one_sample_repeats(tmp_path):
    (tmp_path / "family.soft").write_text(SAMPLE.format("a", "TP53\t2.5\n") + SAMPLE.format("b", ""))
    assert read_expression(tmp_path / "family.soft")["TP53"].to_list() == [2.0, 1.5]


def test_a_table_of_studies_with_a_column_twice(tmp_path):
    (tmp_path / "studies.csv").write_text("study,expression,Expression\na,one.tsv,two.tsv\n")
    with pytest.raises(InputError, match="more than one column called expression"):
        read_studies(tmp_path / "studies.csv")


def test_a_table_of_studies_from_windows(files, tmp_path):
    (tmp_path / "studies.tsv").write_text(
        "study\texpression\tsamples\tscale\na\t.\\study.tsv\tsamples.csv\tLog\n"
    )
    assert len(read_studies(tmp_path / "studies.tsv")[0].labels) == 40


@pytest.mark.parametrize("column", ["weight", "offset"])
def test_a_cell_reference_with_a_number_that_overflows(column, tmp_path):
    content = json.loads((Path(__file__).parents[1] / "saved/cell_reference_1.json").read_text())
    content["markers"][column][0] = 1e308
    (tmp_path / "cell_reference.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="is damaged"):
        load_deconvolver(tmp_path)
