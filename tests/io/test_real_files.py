"""Files as tools and archives write them."""

import gzip

import numpy as np
import pandas as pd
import pytest
from helpers import human_genes, shared, tsv

from unplait import InputError, read_expression, read_gene_sets, read_samples
from unplait.prepare.loading import load_study


def raw(name):
    return shared(f"data/raw/{name}")


def test_soft_dataset():
    study = load_study(raw("GDS507.soft.gz"))
    assert (len(study.samples), study.scale) == (17, "linear")
    assert study.frame().loc["GSM11815", "PRPF8"] == 4254
    assert study.sheet["disease state"].value_counts().to_dict() == {"RCC": 9, "normal": 8}


def test_series_matrix():
    study = load_study(raw("GSE19161_series_matrix.txt.gz"))
    assert study.frame().loc["GSM475065", "PAX8"] == pytest.approx(10.03559303)
    assert study.sheet.loc["GSM475065", "survival in months"] == 66


def test_empty_series_matrix():
    with pytest.raises(InputError, match="supplementary files"):
        read_expression(raw("GSE99709_series_matrix.txt.gz"))
    assert len(read_samples(raw("GSE99709_series_matrix.txt.gz"))) == 12


def test_gct_with_cls():
    study = load_study(raw("Leukemia_hgu95av2.trim.gct"))
    groups = study.chosen(raw("Leukemia.cls")).sheet["group"]
    assert (groups == groups.index.str[:3]).all()
    assert study.scale == "linear" and np.isfinite(study.log().values).all()


def test_star(caplog):
    files = [raw(f"SRR724073{n}_1_trimmed_ReadsPerGene.out.tab.gz") for n in (5, 6)]
    study = load_study(files)
    assert (list(study.samples), study.species) == (["SRR7240735_1_trimmed", "SRR7240736_1_trimmed"], "mouse")
    assert study.values[0].sum() == tsv(files[0], header=None).iloc[4:, 1].sum()
    assert "forward counts" in caplog.text


def test_rsem():
    counts = read_expression(raw("ERR188021.genes.results.gz"))
    assert counts.loc["ERR188021"].sum() == pytest.approx(
        tsv(raw("ERR188021.genes.results.gz"))["expected_count"].sum()
    )


def test_salmon_needs_a_map(tmp_path):
    with pytest.raises(InputError, match=r"transcript ids.*GTF"):
        read_expression(raw("ERR188021.quant.sf.gz"))
    genes = tsv(raw("ERR188021.genes.results.gz"))["transcript_id(s)"].str.split(",").explode()
    lines = (
        f'chr1\tx\ttranscript\t1\t2\t.\t+\t.\tgene_id "{gene}"; transcript_id "{name}";\n'
        for gene, name in genes.items()
    )
    (tmp_path / "a.gtf.gz").write_bytes(gzip.compress("".join(lines).encode(), 1))
    counts = read_expression(raw("ERR188021.quant.sf.gz"), id_map=tmp_path / "a.gtf.gz")
    reads = tsv(raw("ERR188021.quant.sf.gz"))["NumReads"]
    assert counts["ACTB"].item() == pytest.approx(
        reads[genes[genes.index.str.startswith("ENSG00000075624")]].sum()
    )


def test_featurecounts():
    counts = read_expression(raw("featureCountsExample.txt"), keep_ids=True)
    assert counts.shape == (1, 62) and counts.loc["example", "CLDN17"] == 155
    with pytest.raises(InputError, match="summary"):
        read_expression(raw("featureCountsExample.txt.summary"))


def test_recount3():
    study = load_study(raw("sra.gene_sums.DRP004088.G026.gz"))
    assert study.scale == "coverage" and "GAPDH" in study.genes
    assert set(study.chosen(raw("sra.sra.DRP004088.MD.gz")).sheet["study"]) == {"DRP004088"}


def test_gmt():
    sets = read_gene_sets(raw("h.all.v7.5.1.symbols.gmt"))
    assert len(sets) == 50 and len(sets["HALLMARK_HYPOXIA"]) == 200


def test_numeric_geo_ids_are_probes(tmp_path):
    probes = [7157, 60, 2597, 1956, 672, 4609]  # also the Entrez ids of well-known genes
    rows = "".join(f"{probe}\t5.{probe}\t6.{probe}\n" for probe in probes)
    (tmp_path / "m.txt").write_text(
        f'!Series_platform_id\t"GPL6244"\n!Sample_geo_accession\t"GSM1"\t"GSM2"\n'
        f'!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\n{rows}!series_matrix_table_end\n'
    )
    with pytest.raises(InputError, match="probe ids of platform GPL6244"):
        read_expression(tmp_path / "m.txt")
    genes = human_genes(6)
    platform = pd.DataFrame(
        {"ID": probes, "chr": "1", "gene_assignment": [f"NM_1 // {gene} // a gene" for gene in genes]}
    )
    (tmp_path / "GPL.txt").write_text("#ID = probe\n" + platform.to_csv(sep="\t", index=False))
    assert list(read_expression(tmp_path / "m.txt", id_map=tmp_path / "GPL.txt")) == genes


def test_soft_family(tmp_path):
    genes = human_genes(3)
    text = "^SERIES = GSE1\n^PLATFORM = GPL1\n!platform_table_begin\nID\tORF\tGene Symbol\n"
    text += "".join(f"{n}\t\t{gene}\n" for n, gene in enumerate(genes, 1)) + "!platform_table_end\n"
    for sample in (1, 2):
        text += f"^SAMPLE = GSM{sample}\n!Sample_characteristics_ch1 = state: s{sample}\n!sample_table_begin\nID_REF\tVALUE\tDETECTION\n"
        text += "".join(f"{n}\t{sample}.{n}\t0.01\n" for n in (1, 2, 3)) + "!sample_table_end\n"
    (tmp_path / "f.soft").write_text(text)
    study = load_study(tmp_path / "f.soft")
    assert study.frame().loc["GSM2", genes].to_list() == [2.1, 2.2, 2.3]
    assert study.sheet["state"].to_list() == ["s1", "s2"]


def test_platforms_that_share_probe_numbers(tmp_path):
    genes = human_genes(3)
    for sample, order in enumerate((genes, genes[::-1])):
        text = (
            f"^SERIES = GSE{sample}\n^PLATFORM = GPL{sample}\n!platform_table_begin\nID\tORF\tGene Symbol\n"
        )
        text += "".join(f"{n}\t\t{gene}\n" for n, gene in enumerate(order, 1)) + "!platform_table_end\n"
        for copy in "12":
            text += f"^SAMPLE = GSM{sample}{copy}\n!Sample_title = a\n!sample_table_begin\nID_REF\tVALUE\n"
            text += "1\t1.5\n2\t2.5\n3\t3.5\n!sample_table_end\n"
        (tmp_path / f"{sample}.soft").write_text(text)
    joined = read_expression(tmp_path / "0.soft", tmp_path / "1.soft")
    assert joined[genes[0]].to_list() == [1.5, 1.5, 3.5, 3.5]
