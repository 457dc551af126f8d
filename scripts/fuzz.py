"""Feed damaged files to the parsers. Anything but a result or an InputError is a fault, and its file is kept.

Usage: ./run python scripts/fuzz.py FOLDER [RUNS_EACH] [SEED] [NAME...]
"""

import logging
import random
import re
import sys
import traceback
import warnings
from collections import Counter
from pathlib import Path

import unplait
from unplait.io.expression import read_probe_map
from unplait.io.features import read_named_numbers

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
    unplait.prepare_expression(path)


def sheet(path):
    unplait.read_samples(path, SAMPLES)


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
}


def damaged(text, choose):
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
