"""Files that scripts/fuzz.py found to crash a parser."""

import pytest

from unplait import InputError, prepare_expression, read_expression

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
