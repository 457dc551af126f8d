"""Tables and sheets in the layouts of other tools and portals."""

import pandas as pd
import pytest

from unplait import InputError, read_expression, read_samples

ENSEMBL = {
    "TP53": "ENSG00000141510",
    "ACTB": "ENSG00000075624",
    "MYC": "ENSG00000136997",
    "CD4": "ENSG00000010610",
}
SAMPLES = ["s1", "s2", "s3", "s4"]
TABLE = pd.DataFrame(
    [[5.5 + row + column / 4 for column in range(4)] for row in range(4)], list(ENSEMBL), SAMPLES
)
PLAIN = TABLE.to_csv(sep="\t", index_label="gene")
LONG = TABLE.rename_axis("gene").reset_index().melt("gene", var_name="sample", value_name="level")


def assert_reads(path):
    pd.testing.assert_frame_equal(
        read_expression(path).T,
        TABLE,
        check_names=False,
        check_like=True,
        check_index_type=False,
        check_column_type=False,
    )


@pytest.mark.parametrize(
    "form", ["{0}|7", "{0} (7)", "gene-{0}", "gene:{1}", "{0}_{1}.3", "{1}|{0}", "'{0}", '="{0}"']
)
def test_ids_with_something_around_them(form, tmp_path):
    TABLE.rename(lambda gene: form.format(gene, ENSEMBL[gene])).T.to_csv(tmp_path / "a.csv")
    assert_reads(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("vendor.xls", PLAIN),
        (
            "firehose.txt",
            PLAIN.replace("gene", "Hybridization REF").replace("\n", "\ngene_id" + "\tlevel" * 4 + "\n", 1),
        ),
        ("annotated.csv", TABLE.assign(gene_chr=1, gene_strand=-1).to_csv()),
        ("long.csv", LONG.to_csv(index=False)),
        ("samples_first.csv", LONG[["sample", "gene", "level"]].assign(batch="b").to_csv(index=False)),
        ("two_spots.csv", pd.concat([TABLE.assign(spot="a"), TABLE.assign(spot="b")]).to_csv()),
    ],
    ids=lambda text: text[:20],
)
def test_layouts(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    assert_reads(tmp_path / name)


def test_a_new_workbook_under_the_old_ending(tmp_path):
    TABLE.to_excel(tmp_path / "a.xlsx")
    assert_reads((tmp_path / "a.xlsx").rename(tmp_path / "a.xls"))


@pytest.mark.parametrize(
    ("table", "message"),
    [(LONG.assign(tpm=1.5), "several columns of numbers"), (pd.concat([LONG, LONG]), "several for some")],
)
def test_a_long_table_that_is_ambiguous(table, message, tmp_path):
    table.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match=message):
        read_expression(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "text",
    [
        "sample,s1,s2,s3,s4\ngroup,a,a,b,b\nage,1,2,3,4\n",
        "s1,a\ns2,a\ns3,b\ns4,b\n",
        "#Patient,Group,Age\n#STRING,STRING,NUMBER\n#1,1,1\nPATIENT_ID,group,age\ns1,a,1\ns2,a,2\ns3,b,3\ns4,b,4\n",
        "id,group,Protocol REF,Protocol REF\ns1,a,p,q\ns2,a,p,q\ns3,b,p,q\ns4,b,p,q\n",
        "Run,Bases,Sample Name,group\nr1,5,s1,a\nr2,6,s1,a\nr3,7,s2,a\nr4,8,s3,b\nr5,9,s4,b\n",
    ],
    ids=["on its side", "no header", "cBioPortal", "SDRF", "SRA"],
)
def test_sheets(text, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    assert read_samples(tmp_path / "a.csv", SAMPLES)["group"].to_list() == list("aabb")
