"""Files that went through a spreadsheet, or were typed by hand."""

import pandas as pd
import pytest

from unplait import InputError, read_expression, read_samples
from unplait.io.features import read_features, read_named_numbers, read_result_table
from unplait.prepare.loading import load_study

SERIES = [
    ["!Series_platform_id", "GPL1", "", ""],
    ["!Sample_geo_accession", "GSM1", "GSM2", "GSM3"],
    ["!Sample_characteristics_ch1", "state: ill, badly", "state: well", "state: well"],
    ["!series_matrix_table_begin", "", "", ""],
    ["ID_REF", "GSM1", "GSM2", "GSM3"],
    ["7157", 5.5, 6.5, 7.5],
    ["60", 8.5, 9.5, 4.5],
    ["!series_matrix_table_end", "", "", ""],
]


@pytest.mark.parametrize("label", ["±", "−1", "37°C", "µ", "TNF-α"])
def test_a_lone_sign_in_utf8(label, tmp_path):
    (tmp_path / "s.csv").write_text(f"id,group\ns1,x {label}\ns2,y\n", encoding="utf-8")
    assert read_samples(tmp_path / "s.csv")["group"].iloc[0] == f"x {label}".replace("µ", "μ")


def test_a_typographic_minus(tmp_path):
    (tmp_path / "a.rnk").write_text("TP53\t2.2\nACTB\t−1.5\nMYC\t−3\n", encoding="utf-8")
    assert read_named_numbers(tmp_path / "a.rnk").to_list() == [2.2, -1.5, -3]


@pytest.mark.parametrize(
    "options", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "quoting": 1}, None], ids=str
)
def test_a_series_matrix(options, tmp_path):
    path = tmp_path / ("a.xlsx" if options is None else "a.csv")
    table = pd.DataFrame(SERIES)
    (table.to_excel if options is None else table.to_csv)(path, header=False, index=False, **options or {})
    assert read_expression(path, keep_ids=True)["60"].to_list() == [8.5, 9.5, 4.5]
    assert read_samples(path)["state"].to_list() == ["ill, badly", "well", "well"]
    with pytest.raises(InputError, match="probe ids of platform GPL1"):
        read_expression(path)


def test_cls_with_commas(tmp_path):
    (tmp_path / "a.cls").write_text("3,2,1\n#,ill,well\n0,1,1\n")
    assert read_samples(tmp_path / "a.cls", list("abc"))["group"].to_list() == ["ill", "well", "well"]


@pytest.mark.parametrize(
    "text", ["id,B,T\ns1,12.5%,87.5%\ns2,40%,60%\n", "id;B;T\ns1;12,5 %;87,5 %\ns2;40 %;60 %\n"]
)
def test_percentages(text, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    assert read_features(tmp_path / "a.csv").to_numpy().tolist() == [[0.125, 0.875], [0.4, 0.6]]


def test_text_among_numbers_is_located(tmp_path):
    (tmp_path / "a.csv").write_text("TP53,high\nACTB,1\nMYC,2\n")
    with pytest.raises(InputError, match="on line 1"):
        read_named_numbers(tmp_path / "a.csv")
    (tmp_path / "a.csv").write_text("gate,x,y\na,1,2\na,about 3,4\na,5,6\n")
    with pytest.raises(InputError, match="line 3, column 'x' holds 'about 3'"):
        read_result_table(tmp_path / "a.csv", ["x"])


def test_notes_that_were_cut_say_so(study, caplog):
    parts = [study[0].iloc[:2, :60].add_prefix(f"{part}_", axis=0) for part in range(53)]
    assert len(load_study(parts).samples) == 106
    assert "first 50 files only" in caplog.text and "the other 3." in caplog.text
