"""All that a fit needs of a compendium. Summaries merge exactly, so old samples need never be read again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from unplait.core.levels import as_labels
from unplait.core.moments import Moments
from unplait.core.normalisation import DESCRIPTIONS, Normalisation
from unplait.core.study import Study
from unplait.errors import InputError, concerning, count, listing, require
from unplait.io.lazy import take_columns
from unplait.io.saved import plain_index, reading_saved, saved_kind, write_saved
from unplait.io.workspace import Workspace, key_of
from unplait.latent.algebra import add_lower_product, mirror_lower
from unplait.latent.scatter import sample_digests, scatter_of
from unplait.notes import note

SUMMARY_VERSION = 2


@dataclass(frozen=True)
class Summary:
    genes: pd.Index  # in order of name
    moments: Moments
    scatter: np.ndarray  # genes × genes, about the means; with batches, of the z-scores within each
    samples: pd.DataFrame  # indexed by id: batch ('' for none) and digest (0 for unknown)
    normalisation: Normalisation
    species: str
    keep_ids: bool

    @property
    def batches(self) -> set[str]:
        return set(self.samples["batch"]) - {""}

    def on(self, genes: pd.Index) -> Summary:
        if genes.equals(self.genes):
            return self
        kept = self.genes.get_indexer(genes)
        return replace(
            self, genes=genes, moments=self.moments[kept], scatter=self.scatter[np.ix_(kept, kept)]
        )

    def save(self, path: str | Path) -> None:
        about = {
            "species": self.species,
            "keep_ids": self.keep_ids,
            "normalisation": self.normalisation.fields(),
        }
        samples = {
            "id": self.samples.index.to_numpy(object),
            "batch": self.samples["batch"].to_numpy(object),
            "digest": self.samples["digest"].to_numpy(),
        }
        genes = pd.DataFrame(vars(self.moments), plain_index(self.genes))
        write_saved(
            path,
            "summary",
            SUMMARY_VERSION,
            compress=False,
            X=self.scatter,
            obs=genes[[]],
            var=genes,
            uns=about | {"samples": samples, "check": key_of(self.scatter)},
        )

    @classmethod
    def load(cls, path: str | Path) -> Summary:
        with reading_saved(path, "summary", SUMMARY_VERSION) as data:
            uns = data.uns
            require(key_of(data.X) == uns["check"], "is damaged: its matrix does not match its checksum.")
            return cls(
                plain_index(data.var_names, "gene"),
                Moments(*(data.var[name].to_numpy() for name in ("counts", "means", "squares"))),
                data.X,
                pd.DataFrame(
                    {name: uns["samples"][name] for name in ("batch", "digest")},
                    plain_index(uns["samples"]["id"], "sample"),
                ),
                Normalisation.from_fields(uns["normalisation"]),
                str(uns["species"]),
                bool(uns["keep_ids"]),
            )


def is_summary(source: object) -> bool:
    if not isinstance(source, str | Path):
        return isinstance(source, Summary)
    path = Path(source) / "summary.h5ad" if Path(source).is_dir() else Path(source)
    with concerning(source):
        return path.suffix == ".h5ad" and path.is_file() and saved_kind(path) == "summary"


def summarise_study(
    study: Study,
    normalisation: Normalisation,
    genes: pd.Index,
    batches: pd.Series | None,
    workspace: Workspace,
    *,
    mark: bool,
    later_memory: float,
) -> Summary:
    """`genes` are among those that the normalisation keeps, in order of name."""
    size = 4 * len(genes) ** 2
    remedy = "Keep fewer genes, with a smaller prior; or 'unplait summarise' first, fit the summary, and project the samples in parts."
    workspace.require_memory(
        size * (3 if workspace.client else 1) + max(6e8, later_memory),
        f"working on {len(genes):,} genes",
        remedy,
    )
    workspace.require_disk(2 * size)
    prepared = study.normalised(normalisation)
    key = key_of(genes, *normalisation.fields().values())
    moments, scatter = scatter_of(
        take_columns(prepared.values, prepared.genes.get_indexer(genes)), batches, workspace, key
    )
    samples = pd.DataFrame(
        {"batch": "" if batches is None else as_labels(batches), "digest": 0}, study.samples
    )
    if mark:
        samples["digest"] = sample_digests(take_columns(study.values, study.genes.argsort()), workspace)
        _check_distinct(samples)
    return Summary(genes, moments, scatter, samples, normalisation, study.species, study.keep_ids)


def _check_distinct(samples: pd.DataFrame) -> None:
    repeated = samples.index[samples.index.duplicated()]
    require(
        repeated.empty,
        f"{count(len(repeated), 'sample')} would count twice: {listing(repeated)}. Leave them out of one part, or if they differ, rename them.",
    )
    copies = samples[(samples["digest"] != 0) & samples["digest"].duplicated(keep=False)]
    if len(copies):
        pairs = (" = ".join(group.index) for _, group in copies.groupby("digest", sort=False))
        raise InputError(
            f"samples with the same values under different ids would count twice: {listing(pairs)}. Keep one of each."
        )


def merge_summaries(summaries: Sequence[Summary]) -> Summary:
    """The summary of all their samples, on the genes that they share."""
    first = summaries[0]
    if len(summaries) == 1:
        return first
    for other in summaries[1:]:
        _check_mergeable(first, other)
    samples = pd.concat([summary.samples for summary in summaries])
    _check_distinct(samples)
    names = pd.Index([name for summary in summaries for name in summary.batches])
    require(
        names.is_unique,
        f"a batch is in more than one summary, and cannot be standardised as one: {listing(names[names.duplicated()])}. Summarise each batch whole, under its own name.",
    )
    genes = reduce(pd.Index.intersection, (summary.genes for summary in summaries)).sort_values()
    if not first.batches:
        # A gap was filled with its own summary's mean, and what the pooled mean would have given cannot be recovered.
        for summary in summaries:
            genes = genes.difference(summary.genes[summary.moments.counts < summary.moments.counts.max()])
    everything = reduce(pd.Index.union, (summary.genes for summary in summaries))
    require(
        len(genes) >= max(2, min(len(summary.genes) for summary in summaries) // 10),
        f"the summaries share only {len(genes):,} complete genes of {len(everything):,}. Their ids look like: {listing(summary.genes[0] for summary in summaries)}.",
    )
    note(
        f"Merged {len(summaries):,} summaries, of {len(samples):,} samples, on the {len(genes):,} genes that all have in full, of {len(everything):,}."
    )
    moments = reduce(
        Moments.__add__, (summary.moments[summary.genes.get_indexer(genes)] for summary in summaries)
    )
    scatter = np.zeros((len(genes), len(genes)), np.float32)
    for summary in summaries:
        part = summary.on(genes)
        scatter += part.scatter
        offset = ((part.moments.means - moments.means) * np.sqrt(part.moments.counts)).astype(np.float32)[
            None
        ]
        add_lower_product(scatter, offset, offset)
    return replace(first, genes=genes, moments=moments, scatter=mirror_lower(scatter), samples=samples)


def _check_mergeable(first: Summary, other: Summary) -> None:
    def described(summary: Summary) -> dict[str, str]:
        how = summary.normalisation
        facts = {
            "species": summary.species,
            "ids": "as written" if summary.keep_ids else "current symbols",
            "standardisation": "within batches" if summary.batches else "over all samples",
            "scale": "linear" if how.result == "linear" else "log" if summary.batches else how.result,
        }
        # Within batches, each has its own means and SDs, so each may have its own normalisation too.
        return (
            facts
            if summary.batches
            else facts | {"input": DESCRIPTIONS[how.scale], "normalisation": key_of(*how.fields().values())}
        )

    mine, theirs = described(first), described(other)
    for name, value in mine.items():
        if theirs[name] != value:
            difference = "" if name == "normalisation" else f" ({value}; {theirs[name]})"
            raise InputError(
                f"the summaries differ in their {name}{difference}, so they cannot be merged exactly. Extend one with the "
                "other's expression files instead, or summarise both with --batch."
            )
