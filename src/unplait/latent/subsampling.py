"""The MultiPLIER paper's experiment: what a model gains from more samples, and from which."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.levels import as_labels, ordered_levels
from unplait.core.study import Data
from unplait.errors import count, listing, require
from unplait.io.gene_sets import SetSources, ids_in_sets
from unplait.io.sheets import Sheet, sheet_column
from unplait.latent.assessment import coverage, held_out_sets, separation
from unplait.latent.fit import MIN_SAMPLES, NothingFound, Request, fit_study
from unplait.latent.model import NAMING_FDR
from unplait.latent.settings import Settings
from unplait.notes import note, prefixed
from unplait.prepare.harmonise import rescale_within
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Reading
from unplait.progress import track


def subsample(
    data: Data,
    samples: Sheet | None = None,
    *,
    prior: SetSources = "default",
    sizes: Sequence[int] | None = None,
    context: str | None = None,
    batch: str | None = None,
    repeats: int = 5,
    held_out: SetSources | None = None,
    separate: Sequence[tuple[str, str]] = (),
    **settings: Any,
) -> pd.DataFrame:
    """Fit models to random subsets of each size, and to the samples of each value of column `context`.

    Returns one row for each fit, with the measures of `assess`. `settings` are those of `unplait fit`.
    """
    reading, settings = Reading.among(settings)
    study = load_study(data, samples, reading, lambda: ids_in_sets(prior))
    sheet, base, total = study.sheet, Settings(**settings), len(study.samples)
    require(
        not base.resolved().stability,
        "stability and consensus belong to one model. Use 'unplait fit' for them.",
    )
    batches = sheet_column(sheet, batch) if batch else None
    sizes = sizes or sorted(
        {size for share in (16, 8, 4, 2, 1) if (size := total // share) >= 2 * MIN_SAMPLES} | {total}
    )
    require(
        all(MIN_SAMPLES <= size <= total for size in sizes),
        f"sizes must be from {MIN_SAMPLES} to {total:,}, the number of samples.",
    )
    require(repeats >= 1, "repeats must be 1 or more.")
    # Samples are standardised before they are drawn, since a draw leaves some batches with one sample.
    study = study.in_batches(batches)
    study = study.normalised(study.normalisation(base.unlogged))
    if batches is not None:
        study = replace(study, values=rescale_within(study.values, batches, "z"), scale="z")
    random, ordered = np.random.default_rng(base.seed), study.samples.argsort()
    plan = [
        ("size", str(size), repeat, random.choice(ordered, size, replace=False))
        for size in sizes
        for repeat in range(repeats)
    ]
    if context:
        column = sheet_column(sheet, context, complete=False)
        groups = {level: np.flatnonzero(as_labels(column) == level) for level in ordered_levels(column)}
        if small := [level for level, rows in groups.items() if len(rows) < 2 * MIN_SAMPLES]:
            note(
                f"Passed over {count(len(small), 'context')} with under {2 * MIN_SAMPLES} samples: {listing(small)}."
            )
        plan += [
            ("context", level, repeat, rows)
            for level, rows in groups.items()
            if level not in small
            for repeat in range(repeats)
        ]
    results = []
    for kind, title, repeat, rows in track(plan, "Fitting subsets", len(plan)):
        row: dict[str, Any] = {
            "training_set": title,
            "kind": kind,
            "samples": len(rows),
            "repeat": repeat + 1,
        }
        with prefixed(None):
            try:
                model = fit_study(
                    study.of_samples(rows), Request(prior, None, replace(base, seed=base.seed + repeat))
                )
            except NothingFound:
                row |= {"latent_variables": 0, "pathway_coverage": 0.0}
                row |= {} if held_out is None else {"held_out_coverage": 0.0}
                results.append(
                    row | {f"separates {first} from {second}": False for first, second in separate}
                )
                continue
            row |= coverage(model)
            if held_out is not None:
                row["held_out_coverage"] = np.mean(held_out_sets(model, held_out)["fdr"] < NAMING_FDR)
        results.append(
            row
            | {
                f"separates {first} from {second}": separation(model, first, second)["separated"]
                for first, second in separate
            }
        )
    return pd.DataFrame(results)
