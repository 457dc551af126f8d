import os
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import unplait
from unplait.cli import main
from unplait.data import FOLDER

SHARED = Path(__file__).parents[2] / "shared"
ORTHOLOGS = pd.read_parquet(FOLDER / "orthologs.parquet")


def shared(path):
    if not SHARED.is_dir():
        if os.environ.get("UNPLAIT_REQUIRE_SHARED"):
            pytest.fail("../shared is required here")
        pytest.skip("needs the public data in ../shared")
    return SHARED / path


def tsv(path, **options):
    return pd.read_csv(
        path, sep="\t", **({"index_col": 0, "keep_default_na": False, "na_values": ["NA", ""]} | options)
    )


def from_r(name):
    return tsv(Path(__file__).parent / "reference" / f"{name}.tsv.gz")


def gene_set_files(*names):
    return [
        shared(f"data/gene_sets/{name}.gmt.gz") for name in names or ("iris_dmap", "svm_markers", "canonical")
    ]


def human_genes(number):
    return list(ORTHOLOGS["human"].sample(number, random_state=0))


def planted(samples=40, genes=600, lvs=4, seed=0):
    """Log expression, gene sets of which the first `lvs` drive it, and the true activities."""
    random, names = np.random.default_rng(seed), np.array(human_genes(genes))
    sets = {f"planted {lv}": list(names[lv * 60 : lv * 60 + 60]) for lv in range(lvs)}
    sets |= {f"decoy {number}": list(random.choice(names, 60, replace=False)) for number in range(30)}
    activities = pd.DataFrame(
        random.normal(size=(samples, lvs)), [f"s{number:03}" for number in range(samples)], list(sets)[:lvs]
    )
    values = random.uniform(5, 11, genes) + 0.4 * random.normal(size=(samples, genes))
    values[:, : 60 * lvs] += 0.6 * np.repeat(activities.to_numpy(), 60, axis=1)
    return pd.DataFrame(values.round(3), activities.index, names), sets, activities


def save(expression, path, **options):
    expression.T.rename_axis("gene").to_csv(path, **({"sep": "\t"} | options))
    return path


def run(*arguments):
    """Run the command line. Returns its error message, or None."""
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as stop:
        return str(stop.code) if stop.code else None
    return None


def relative_error(ours, truth):
    return np.linalg.norm(np.asarray(ours) - np.asarray(truth)) / np.linalg.norm(truth)


def documented(page, language):
    """The examples on a page of the manual."""
    return re.findall(
        rf"```{language}\n(.*?)```",
        (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8"),
        re.S,
    )


def follow(page, adapt=lambda words: words):
    """Run a page's `sh` examples and then its `python` ones, in the current folder. Returns the names that those set.

    `adapt` may change each command's arguments, or return None to skip it.
    """
    for line in "".join(documented(page, "sh")).replace("\\\n", "").splitlines():
        if (words := shlex.split(line, comments=True)) and (arguments := adapt(words[1:])) is not None:
            assert words[0] == "unplait", line
            message = run(*arguments)
            assert message is None, f"{line}\n{message}"
    names = {"unplait": unplait}
    exec("".join(documented(page, "python")), names)
    return names
