"""The means and SDs that new samples are measured against. docs/formats.md describes their file."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.batches import batch_rows
from unplait.core.blocks import batch_moments, split
from unplait.core.levels import select_samples
from unplait.core.normalisation import COUNTED, DESCRIPTIONS, Normalisation
from unplait.core.study import Study
from unplait.errors import count, require
from unplait.genes import OTHER
from unplait.io.saved import plain_index, reading_saved, write_saved
from unplait.io.workspace import Workspace
from unplait.notes import note
from unplait.stats.sketch import Sketch

VERSION = 2
MIN_REFERENCE_SAMPLES = 3
# In SDs, for the typical gene. Samples like the reference's own have 0.7.
FOREIGN_DISTANCE = 2.0
SAME_PLATFORM_CORRELATION = 0.88


@dataclass(frozen=True)
class Reference:
    """Each gene's mean and SD in some samples, and how those samples were normalised."""

    means: pd.Series
    sds: pd.Series
    normalisation: Normalisation
    n_samples: int
    species: str
    sketches: tuple[Sketch, ...] = ()  # by which its own samples are recognised, the best first
    # Where the means are the controls' and the SDs those of their whole study. A classifier needs the controls' own.
    control_sds: pd.Series | None = None

    @classmethod
    def fit(
        cls,
        study: Study,
        normalisation: Normalisation,
        controls: np.ndarray | None = None,
        workspace: Workspace | None = None,
    ) -> Reference:
        """Of a study that has had this normalisation. Given a mask of `controls`, the means are theirs."""
        moments = batch_moments(split(study.values, None, controls), {0}, workspace or Workspace())[0]
        size = len(study.samples) if controls is None else int(controls.sum())
        own = None if controls is None else pd.Series(moments.controls.sds, study.genes)
        return replace(cls.of(moments, study.genes, normalisation, size, study.species), control_sds=own)

    @classmethod
    def of(
        cls, moments: Any, genes: pd.Index, normalisation: Normalisation, size: int, species: str
    ) -> Reference:
        """From moments that are at hand."""
        return cls(
            pd.Series(moments.means, genes), pd.Series(moments.sds, genes), normalisation, size, species
        )

    def on(self, genes: pd.Index) -> Reference:
        """With NaN for the genes that it lacks."""
        own = None if self.control_sds is None else self.control_sds.reindex(genes)
        return replace(self, means=self.means.reindex(genes), sds=self.sds.reindex(genes), control_sds=own)

    def standardise(self, study: Study) -> np.ndarray:
        """Z-scores of samples × this reference's genes, from a study as it was read. NaN where there is none."""
        values = study.normalised(self.normalisation).align(self.means.index, self.species)
        return (values - self.means.to_numpy()) / self.sds.to_numpy()

    def other_kind(self, study: Study) -> str | None:
        """Why these means can say nothing of a study, if its values or its species are others."""
        kinds = {study.scale, self.normalisation.scale}
        # A few z-scored samples cannot be told from logs; the distance from the means shows a real mismatch.
        if len(kinds) > 1 and kinds not in ({"log", "z"}, set(COUNTED)):
            return f"it holds {DESCRIPTIONS[study.scale]}, but the reference was made from {DESCRIPTIONS[self.normalisation.scale]}"
        if (
            not study.keep_ids
            and study.species != self.species
            and OTHER not in (study.species, self.species)
        ):
            return f"it has {study.species} genes, but the reference is {self.species}"
        return None

    def other_platform(self, study: Study) -> str | None:
        """A complaint if the samples are so far from the means that the platform must differ."""
        self.require_same_kind(study)
        study = study.probed()
        scores = self.standardise(study.of_samples(slice(None, None, max(1, len(study.samples) // 50))))
        if np.isfinite(scores).sum() < 3 or (typical := np.nanmedian(np.abs(scores))) < FOREIGN_DISTANCE:
            return None
        # Severe illness also moves most genes, but it keeps their overall level and their order.
        levels = pd.DataFrame(scores, columns=self.means.index).median() * self.sds + self.means
        if (
            levels.corr(self.means) > SAME_PLATFORM_CORRELATION
            and abs(np.nanmedian(scores)) < FOREIGN_DISTANCE
        ):
            return None
        return (
            f"the typical gene lies {typical:.1f} SDs from the reference, so these samples come from another platform or "
            "normalisation, and their activities would show mostly that. Use the study's own means and SDs, or its controls."
        )

    def recognise(self, logs: Study, as_written: bool = False) -> np.ndarray:
        """For each sample of a normalised study, whether it gave these means: yes, no, or unknown."""
        found, otherwise = np.zeros(len(logs.samples), bool), "unknown"
        for sketch in self.sketches:
            values = logs.align(self.means.index[sketch.columns], self.species, as_written).astype(float)
            found |= sketch.recognise(values)
            if sketch.can_tell(values):
                otherwise = "no"
                break
        return np.where(found, "yes", otherwise)

    def require_same_kind(self, study: Study) -> None:
        require(
            not (why := self.other_kind(study)),
            f"{why}. Give the same kind of values (--scale says what they are), or use the study's own means and SDs.",
        )

    def parts(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """For an h5ad file: the columns of var, and the entries of uns."""
        described: dict[str, Any] = {
            "n_samples": self.n_samples,
            "species": self.species,
            **self.normalisation.fields(),
        }
        if self.sketches:
            described["sketches"] = {
                str(number): each.to_arrays() for number, each in enumerate(self.sketches)
            }
        columns = {"mean": self.means, "sd": self.sds, "control_sd": self.control_sds}
        return {name: each.to_numpy() for name, each in columns.items() if each is not None}, {
            "reference": described
        }

    @classmethod
    def from_saved(cls, data: Any) -> Reference:
        """From AnnData."""
        return cls.from_parts(data.var_names, data.var, data.uns)

    @classmethod
    def from_parts(cls, genes: Any, columns: Any, uns: Any) -> Reference:
        fields = uns["reference"]
        means, sds, control_sds = (
            pd.Series(np.asarray(columns[name]), plain_index(genes, "gene")) if name in columns else None
            for name in ("mean", "sd", "control_sd")
        )
        sketches = tuple(
            Sketch.from_arrays(arrays) for _, arrays in sorted(fields.get("sketches", {}).items())
        )
        size, species = int(fields["n_samples"]), str(fields["species"])
        return cls(means, sds, Normalisation.from_fields(fields), size, species, sketches, control_sds)

    def save(self, path: str | Path, uns: dict[str, Any] | None = None, **more: Any) -> None:
        """`uns` and `more` are further parts of the file."""
        columns, own = self.parts()
        var = pd.DataFrame(columns, plain_index(self.means.index))
        write_saved(path, "reference", VERSION, var=var, uns=own | (uns or {}), **more)

    @classmethod
    def load(cls, path: str | Path) -> Reference:
        with reading_saved(path, "reference", VERSION) as data:
            return cls.from_saved(data)


def choose_reference[Saved](
    given: str | Path | None,
    sheet: pd.DataFrame,
    training: Callable[[], Saved] | None = None,
    load: Callable[[Path], Saved] | None = None,
) -> Saved | np.ndarray | None:
    """What every --reference means: None for the whole study, a mask of its controls, or one that was saved.

    A verb offers "training" and files by saying how to get them.
    """
    if given is None or given == "study":
        return None
    if given == "training" and training:
        return training()
    if load and Path(given).exists():
        return load(Path(given))
    forms = ["COLUMN=VALUE", *["'training'"] * bool(training), *["a saved reference.h5ad"] * bool(load)]
    require("=" in str(given), f"the reference {str(given)!r} is not {', or '.join(forms)}.")
    controls = select_samples(sheet, str(given))
    note(f"Took the {count(int(controls.sum()), 'sample')} with {given} as the reference.")
    return controls


def check_references(samples: int, chosen: np.ndarray | None, batches: pd.Series | None) -> None:
    """That there are enough samples to give means and SDs, in each batch."""
    fewest = 2 if batches is not None and chosen is None else MIN_REFERENCE_SAMPLES
    for name, rows in batch_rows(batches, samples).items():
        size = int(np.sum((np.ones(samples, bool) if chosen is None else chosen)[rows]))
        require(
            size >= fewest,
            f"{f'batch {name} ' if name else ''}has {count(size, 'sample' if chosen is None else 'reference sample')}, and means and SDs need at least {fewest}. "
            "Use a saved reference from the same platform: --reference training, or the reference.h5ad of an earlier projection.",
        )
        if size < 10 and batches is None and chosen is None:
            note(
                f"Means and SDs from {size} samples are rough: with 3, a fifth of the activities have the wrong sign. A saved reference is better."
            )
