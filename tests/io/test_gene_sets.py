"""Gene sets and lists, in the forms that people keep them."""

import json

import pandas as pd
import pytest
from helpers import human_genes

from unplait import InputError, read_gene_sets, write_gmt

UP, DOWN = ["IFIT1", "MX1", "OAS1", "ISG15", "RSAD2"], ["CD3D", "CD19", "NKG7", "LYZ"]
GENES, SETS = UP + DOWN, {"up": UP, "down": DOWN}
ENTREZ = ["3434", "4599", "4938", "9636", "91543", "915", "930", "4818", "4069"]


def rows(pattern, genes=GENES):
    return "".join(
        pattern.format(gene=gene, n=n, set="up" if n < 5 else "down", half=n // 5) + "\n"
        for n, gene in enumerate(genes)
    )


def side_by_side(filler):
    return "".join(
        f"{up}{down}\n" for up, down in zip(UP, [*(f"\t{gene}" for gene in DOWN), filler], strict=True)
    )


def read(text, folder, name="mine.txt"):
    (folder / name).write_text(text)
    return read_gene_sets(folder / name)


@pytest.mark.parametrize(
    "text",
    [
        "gene\tlogFC\n" + rows("{gene}\t-{n}.5"),
        "gene\tlogFC\n" + rows("{gene}\t{half}.5"),
        "gene;logFC\n" + rows("{gene};{half},5"),
        "gene\tscore\n" + rows("{gene}\t{half}2"),
        "rank,symbol\n" + rows("{n},{gene}"),
        rows("{gene}\t{n}.25"),
        rows("{n}\t{gene}"),
        rows("{gene}\tthe protein number {n}"),
        "symbol,name,logFC\n" + rows("{gene},protein {n},{n}.1"),
        '"","baseMean","log2FoldChange","lfcSE","padj"\n' + rows('"{gene}",{n}0.5,1.{n},0.2,NA'),
        "logFC\tAveExpr\tt\tP.Value\n" + rows("{gene}\t1.{n}\t5.{n}\t3\t1e-{n}"),
        ", ".join(GENES),
        "\t".join(GENES),
        ", ".join(UP) + ",\n" + ", ".join(DOWN),
        "# from the screen\n" + rows("{gene}"),
    ],
    ids=lambda text: text[:24],
)
def test_one_list(text, tmp_path):
    assert read(text, tmp_path) == {"mine": GENES}


def test_entrez_ids_beside_fold_changes(tmp_path):
    assert read(rows("{gene}\t{half}.5", ENTREZ), tmp_path) == {"mine": ENTREZ}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tsv", rows("{set}\t{gene}")),
        ("a.tsv", rows("{gene}\t{set}")),
        ("a.csv", "gene,direction\n" + rows("{gene},{set}")),
        ("a.csv", "gs_cat,gs_name,gene_symbol,entrez_gene\n" + rows("H,{set},{gene},{n}7")),
        (
            "a.csv",
            ",p_val,avg_log2FC,pct.1,pct.2,cluster,gene\n" + rows("{gene}.1,0,1.{n},0.5,0.1,{set},{gene}"),
        ),
        ("a.tsv", f"Term\tP-value\tGenes\nup\t0.1\t{';'.join(UP)}\ndown\t0.2\t{';'.join(DOWN)}\n"),
        ("a.tsv", f"up\t{', '.join(UP)}\ndown\t{', '.join(DOWN)}\n"),
        ("a.tsv", "up\tdown\n" + side_by_side("\t")),
        ("a.tsv", "up\tdown\n" + side_by_side("\tNA")),
        ("a.tsv", "up\tdown\n" + side_by_side("")),
        ("a.gmx", "up\tdown\nna\tabout\n" + side_by_side("")),
        ("a.txt", "\t".join(["up", "na", *UP]) + "\n" + "\t".join(["down", "na", *DOWN])),
        (
            "a.csv",
            "gene,up,down\n" + "".join(f"{gene},{'yes,no' if gene in UP else 'no,yes'}\n" for gene in GENES),
        ),
        ("a.json", json.dumps(SETS)),
        ("a.json", json.dumps({name: {"pmid": "1", "geneSymbols": genes} for name, genes in SETS.items()})),
    ],
    ids=lambda text: text[:24],
)
def test_several_sets(name, text, tmp_path):
    assert read(text, tmp_path, name) == SETS


@pytest.mark.parametrize(
    ("text", "sets"),
    [
        (
            "tf,regulated\n" + rows("STAT{half}{half},{gene}").replace("00", "1").replace("11", "3"),
            {"STAT1": UP, "STAT3": DOWN},
        ),
        ("gene,cluster\n" + rows("{gene},{half}"), {"cluster0": UP, "cluster1": DOWN}),
        (rows("{gene},{half}2"), {"02": UP, "12": DOWN}),
        (
            "T cells,CD3D\nB cells,CD19\nNK cells,NKG7\n",
            {"T cells": ["CD3D"], "B cells": ["CD19"], "NK cells": ["NKG7"]},
        ),
    ],
    ids=["regulators", "clusters", "numbers", "one marker each"],
)
def test_sets_that_look_like_something_else(text, sets, tmp_path):
    assert read(text, tmp_path) == sets


def test_tables_in_python():
    assert read_gene_sets(pd.DataFrame({"gene": GENES, "logFC": [1.5] * 5 + [-2] * 4})) == {"list": GENES}
    assert read_gene_sets(pd.DataFrame({name: pd.Series(genes) for name, genes in SETS.items()})) == SETS


@pytest.mark.parametrize("header", ["gene,a,b,c", "gene,cell a,cell b,cell c"])
def test_expression_is_refused(header, tmp_path):
    with pytest.raises(InputError, match="Is this an expression table"):
        read(f"{header}\n" + rows("{gene},{n}.5,3.{n},7"), tmp_path)


def test_a_matrix_with_a_stray_cell_is_never_one_list(tmp_path):
    matrix = "gene,down,all\n" + rows("{gene},{half},1")
    for stray in ("Total,4,9\n", "ACTB,NaN,0\n", "ACTB,0e+00,0\n"):
        assert read(matrix + stray, tmp_path) == {"down": DOWN, "all": GENES}
    with pytest.raises(InputError, match="holds 'maybe'"):
        read(matrix + "ACTB,maybe,0\n", tmp_path)


def test_remarks_beside_the_columns(tmp_path):
    table = pd.DataFrame(
        {name: pd.Series(cells) for name, cells in {**SETS, "notes": ["checked"] * 5}.items()}
    )
    assert read(table.to_csv(index=False), tmp_path) == SETS


@pytest.mark.parametrize("name", ["gates", "top_genes", "prior", "markers", "genes"])
def test_a_folder_of_results(name, tmp_path):
    with pytest.raises(InputError, match="holds none of"):
        read_gene_sets(tmp_path)
    write_gmt(SETS, tmp_path / f"{name}.gmt")
    assert read_gene_sets(tmp_path) == SETS


def test_a_fitted_model(fitted):
    assert read_gene_sets(fitted) == fitted.gene_sets()


def test_a_table_of_markers_gives_only_the_significant_and_higher(tmp_path):
    table = pd.DataFrame({"gene": GENES, "cluster": ["up"] * 5 + ["down"] * 4})
    table = table.assign(avg_log2FC=[1, 2, -1, 1, 1, 1, 1, 1, -2], p_val_adj=[0, 0.01, 0, 1, 0, 0, 0.3, 0, 0])
    table.to_csv(tmp_path / "markers.csv", index=False)
    assert read_gene_sets(tmp_path / "markers.csv") == {
        "up": ["IFIT1", "MX1", "RSAD2"],
        "down": ["CD3D", "NKG7"],
    }


def test_a_table_of_tests_as_a_paper_prints_it(tmp_path):
    others = "".join(f"{gene},0.{number + 10}\n" for number, gene in enumerate(human_genes(60)))
    (tmp_path / "tests.csv").write_text("gene,FDR\n,(adjusted)\n" + rows("{gene},<0.001", UP) + others)
    assert read_gene_sets(tmp_path / "tests.csv") == {"tests": UP}
