"""Feed damaged files to the parsers. Anything but a result or an InputError is a fault, and its file is kept.

Usage: ./run python scripts/fuzz.py FOLDER [RUNS_EACH] [SEED] [NAME...]
"""

import json
import logging
import random
import re
import sys
import traceback
import warnings
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import unplait
from unplait.cells.composition import with_fractions
from unplait.cells.references import match_signature
from unplait.genemap.gate_files import read_gates
from unplait.io.expression import read_probe_map
from unplait.io.features import read_named_numbers
from unplait.prepare.loading import load_study
from unplait.prepare.studies import read_studies
from unplait.traits.genotypes import genotypes_of, open_genotypes
from unplait.traits.variants import describe, read_positions

GENES = "TP53 ACTB GAPDH EGFR MYC CD4 CD8A IL6 STAT1 IFIT1 MX1 OAS1".split()  # noqa: SIM905
SAMPLES = [f"s{number}" for number in range(1, 7)]
ODD = [
    *"\t,;\"'\n\r #!^=-.|/:\0é",
    *(
        "",
        "NA",
        "inf",
        "1e999",
        "-0",
        "1,5",
        "1.234,5",
        "2-Sep",
        "\t\t",
        "\n\n",
        "0",
        "9" * 30,
        "TRUE",
        "\ufeff",
    ),
]


def lines(*rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def values(extra=()):
    return [
        [gene, *extra, *(5 + (row * column * 37 % 91) / 20 for column in range(1, 7))]
        for row, gene in enumerate(GENES, 1)
    ]


def expression(path):
    return unplait.prepare_expression(path)


def sheet(path):
    return unplait.read_samples(path, SAMPLES)


@cache
def study():
    return load_study(pd.DataFrame([row[1:] for row in values()], GENES, SAMPLES).T)


@cache
def gene_map():
    levels = np.random.default_rng(0).normal(8, 1, (12, 80))
    names = [*GENES, *map("g{}".format, range(68))]
    return unplait.gene_map(
        pd.DataFrame(levels, columns=names).rename("s{}".format), keep_ids=True, genes={"all": names}
    )


def signature(path):
    return match_signature(path, study(), None)


def fractions(path):
    return with_fractions(study(), path)[1]


def studies(path):
    path.with_name("one.tsv").write_text(TARGETS["table.tsv"][1])
    path.with_name("its sheet.tsv").write_text(TARGETS["sheet.tsv"][1])
    return [(each.name, each.labels.to_list(), each.controls.tolist()) for each in read_studies(path)]


def genotypes(path):
    found = genotypes_of(open_genotypes(path), pd.Index(SAMPLES), None, False)
    return [
        describe(block.labels, found.label_names, None).join(
            pd.DataFrame(block.dosages, columns=found.samples)
        )
        for block in map(found.read, found.pieces)
    ]


def gates(path):
    return read_gates(path, gene_map())


def cell_reference(path):
    return unplait.deconvolve(study(), reference=path).fractions


def dosages(*codes):
    return [[codes[(row + column * column) % len(codes)] for column in range(6)] for row in range(6)]


TARGETS = {
    "table.tsv": (expression, lines(["gene", *SAMPLES], ["group", *"aaabbb"], *values())),
    "table.csv": (expression, lines(["", *SAMPLES], *values()).replace("\t", ";").replace(".", ",")),
    "table.gct": (expression, lines(["#1.2"], [12, 6], ["Name", "Description", *SAMPLES], *values(["na"]))),
    "counts.txt": (
        expression,
        lines(
            ["# Program:featureCounts"],
            ["Geneid", "Chr", "Start", "End", "Strand", "Length", "a.bam", "b.bam"],
            *([gene, 1, 5, 90, "+", 85, 40 * row, 700 - row] for row, gene in enumerate(GENES)),
        ),
    ),
    "ReadsPerGene.out.tab": (
        expression,
        lines(["N_unmapped", 9, 9, 9], *([gene, 50 * row, 1, 49 * row] for row, gene in enumerate(GENES, 1))),
    ),
    "series_matrix.txt": (
        expression,
        lines(
            ["!Series_platform_id", "GPL1"],
            ["!Sample_geo_accession", *SAMPLES],
            ["!Sample_characteristics_ch1", *(f"state: {level}" for level in "aaabbb")],
            ["!series_matrix_table_begin"],
            ["ID_REF", *SAMPLES],
            *values(),
            ["!series_matrix_table_end"],
        ),
    ),
    "family.soft": (
        expression,
        "^SERIES = GSE1\n^PLATFORM = GPL1\n!platform_table_begin\n"
        + lines(["ID", "Gene Symbol"], *enumerate(GENES), ["!platform_table_end"])
        + "".join(
            f"^SAMPLE = {sample}\n!Sample_title = a\n!sample_table_begin\n"
            + lines(["ID_REF", "VALUE"], *([row, row + 0.5] for row in range(12)), ["!sample_table_end"])
            for sample in SAMPLES[:2]
        ),
    ),
    "sheet.tsv": (sheet, lines(["id", "group", "age"], *zip(SAMPLES, "aaabbb", range(30, 36), strict=True))),
    "labels.cls": (sheet, "6 2 1\n# a b\n0 0 0 1 1 1\n"),
    "sets.gmt": (unplait.read_gene_sets, lines(["one", "about", *GENES[:7]], ["two", "", *GENES[5:]])),
    "pairs.tsv": (unplait.read_gene_sets, lines(["set", "gene"], *zip("ab" * 6, GENES, strict=True))),
    "members.tsv": (
        unplait.read_gene_sets,
        lines(["gene", "a", "b"], *([gene, row % 2, 1] for row, gene in enumerate(GENES))),
    ),
    "probes.tsv": (
        read_probe_map,
        lines(["probe", "gene"], *((f"p{row}", gene) for row, gene in enumerate(GENES))),
    ),
    "genes.gtf": (
        read_probe_map,
        lines(
            *(
                [1, "x", "exon", 1, 9, ".", "+", ".", f'transcript_id "t{gene}"; gene_id "{gene}";']
                for gene in GENES
            )
        ),
    ),
    "numbers.tsv": (read_named_numbers, lines(["gene", "length"], *((gene, 1500) for gene in GENES))),
    "ranks.rnk": (
        read_named_numbers,
        lines(*([row[0], row[2] - 6.5] for row in values())),
    ),
    "list.txt": (unplait.read_gene_sets, lines(["gene"], *zip(GENES))),
    "results.csv": (
        unplait.read_gene_sets,
        lines(["gene", "logFC", "padj"], *(row[:3] for row in values())).replace("\t", ","),
    ),
    "columns.tsv": (
        unplait.read_gene_sets,
        lines(["up", "down"], *zip(GENES[:7], [*GENES[7:], "", ""], strict=True)),
    ),
    "sets.gmx": (
        unplait.read_gene_sets,
        lines(["up", "down"], ["na", "na"], *zip(GENES[:6], GENES[6:], strict=True)),
    ),
    "sets.json": (unplait.read_gene_sets, json.dumps({"one": GENES[:5], "two": {"geneSymbols": GENES[5:]}})),
    "signature.tsv": (
        signature,
        lines(
            ["gene", "B cells", "T cells", "NK cells"],
            *([row[0], *(round(2**cell, 2) for cell in row[1:4])] for row in values()),
        ),
    ),
    "fractions.csv": (
        fractions,
        lines(
            ["sample", "B cells", "T cells", "NK cells"],
            *([sample, row / 20, (15 - row) / 20, 0.25] for row, sample in enumerate(SAMPLES)),
        ).replace("\t", ","),
    ),
    "studies.tsv": (
        studies,
        lines(
            ["study", "expression", "samples", "control", "subset", "scale"],
            ["first", "one.tsv", "its sheet.tsv", "a", "", "log"],
            ["second", "one.tsv", "", "b", "group=b", ""],
            ["third", "one.tsv", "", "b", "", ""],
        ),
    ),
    "dosages.tsv": (
        genotypes,
        lines(
            ["snp", "chr", "pos", *SAMPLES],
            *([f"rs{row}", 1, 12000 + row, *cells] for row, cells in enumerate(dosages(0, 1, 2, 0.25, "NA"))),
        ),
    ),
    "plink.raw": (
        genotypes,
        lines(
            ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE", *(f"rs{row}_A" for row in range(6))],
            *(
                [0, sample, 0, 0, 1, -9, *cells]
                for sample, cells in zip(SAMPLES, dosages(0, 1, 2), strict=True)
            ),
        ).replace("\t", " "),
    ),
    "calls.vcf": (
        genotypes,
        lines(
            ["##fileformat=VCFv4.2"],
            ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *SAMPLES],
            *(
                [1, 500 + row, f"rs{row}", "A", "G", ".", "PASS", ".", "GT:DS", *cells]
                for row, cells in enumerate(dosages("0/0:0.01", "0|1:0.98", "1/1:2", "./.:."))
            ),
            [2, 70, ".", "A", "G,T", ".", ".", ".", "GT", *dosages("0/2", "1|1", "0", "2/1", ".")[0]],
        ),
    ),
    "positions.tsv": (
        read_positions,
        lines(["snp", "chr", "pos"], *([f"rs{row}", 1, 12000 + row] for row in range(6))),
    ),
    "polygons.csv": (
        gates,
        lines(
            ["gate", "x", "y"],
            *(
                [name, x * side, y]
                for name, side in (("left", -1), ("right", 1))
                for x, y in ((0.25, -90.5), (90.5, 0), (0.25, 90.5))
            ),
        ).replace("\t", ","),
    ),
    "gates.json": (
        gates,
        json.dumps(
            {
                "format": "unplait gates",
                "format_version": 1,
                "gates": [
                    {
                        "number": 1,
                        "name": "mine",
                        "colour": "#0072B2",
                        "genes": GENES[:4],
                        "by_condition": None,
                    },
                    {"number": 2, "polygon": [[0, -90], [90, 0], [0, 90]]},
                ],
            }
        ),
    ),
    "cell_reference.json": (
        cell_reference,
        json.dumps(
            {
                "format": "unplait cell reference",
                "format_version": 1,
                "method": "weighted",
                "rmse": 5.0,
                "markers": {
                    "markers": [*"aaabbb"],
                    "gene": GENES[:6],
                    "weight": [0.3] * 6,
                    "offset": [0.5] * 6,
                    "gain": [200] * 6,
                },
            }
        ),
    ),
}


def replaced(content, choose):
    """JSON with one part of another kind. Damage to its text would seldom get past the syntax."""
    if not (isinstance(content, dict | list) and content) or choose.random() < 0.1:
        return choose.choice(
            (None, True, 0, -1, 1e308, 10**400, float("nan"), "", "x", [], {}, [[]], [content])
        )
    key = choose.choice(list(content) if isinstance(content, dict) else range(len(content)))
    content[key] = replaced(content[key], choose)
    return content


def damaged(text, choose):
    if text.startswith("{") and choose.random() < 0.7:
        return json.dumps(replaced(json.loads(text), choose))
    for _ in range(choose.choice((1, 1, 2, 4))):
        pieces = choose.choice((list(text), re.split(r"([\t;\n])", text), text.splitlines(True))) or [""]
        start = choose.randrange(len(pieces))
        stop = start + choose.choice((0, 1, 1, 1, 3, len(pieces)))
        pieces[start:stop] = choose.choice(
            ([], [choose.choice(ODD)], [choose.choice(pieces)], pieces[start:stop] * 2)
        )
        text = "".join(pieces)
    return text


def fuzz(folder, runs=500, seed=0, *names):
    Path(folder).mkdir(parents=True, exist_ok=True)
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    places, outcomes = set(), Counter()
    for name in names or TARGETS:
        (read, text), choose, path = TARGETS[name], random.Random(f"{seed}{name}"), Path(folder, name)
        for run in range(int(runs)):
            path.write_text(damaged(text, choose) if run else text, encoding="utf-8", newline="")
            try:
                read(path)
                outcomes["read"] += 1
            except unplait.InputError:
                if not run:
                    raise
                outcomes["refused"] += 1
            except Exception as error:
                outcomes["faults"] += 1
                ours = [
                    frame
                    for frame in traceback.extract_tb(error.__traceback__)
                    if "unplait" in frame.filename
                ]
                if (place := f"{Path(ours[-1].filename).name}:{ours[-1].lineno}") not in places:
                    places.add(place)
                    print(path.rename(path.with_name(f"{run}-{name}")), place, repr(error)[:150], flush=True)
    print(dict(outcomes))
    return bool(places)


if __name__ == "__main__":
    sys.exit(fuzz(*sys.argv[1:]))
