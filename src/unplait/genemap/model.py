"""A finished gene map."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.columns import is_grouping
from unplait.core.features import Features
from unplait.core.levels import find_level
from unplait.core.origin import Origin
from unplait.enrichment.scores import SetMeans
from unplait.errors import InputError, listing, require
from unplait.genemap.filters import FilterStatistics
from unplait.genemap.pairing import Pairing
from unplait.genemap.profiles import coherence, profiles_of, unit_profiles
from unplait.io.gates import MOST_GATES, Gate, require_distinct
from unplait.stats.arrays import mean_about, mean_of_seen


@dataclass(frozen=True, eq=False, repr=False)
class GeneMap:
    """A point is a gene in a condition: all the genes of the first condition come first."""

    values: pd.DataFrame  # samples × mapped genes, log2; of a very large study, an even spread of the samples
    sheet: pd.DataFrame
    pairing: Pairing
    positions: np.ndarray  # points × 2
    start: np.ndarray  # genes × 2
    costs: np.ndarray  # iteration and cost
    statistics: FilterStatistics  # of every measured gene
    detected: np.ndarray  # for each of those, whether it passed the first filter
    settings: dict[str, Any]
    gates: tuple[Gate, ...] = ()
    # Where `values` lacks samples: the sheet of all of them, and their means for the present gates.
    whole: tuple[pd.DataFrame, pd.DataFrame] | None = None
    cache: dict[str, Any] = field(default_factory=dict)  # of what does not depend on the gates

    def __repr__(self) -> str:
        paired = f" in {len(self.conditions)} conditions" * bool(self.conditions)
        return f"<GeneMap of {len(self.genes):,} genes{paired}, with {len(self.gates)} gates>"

    @property
    def genes(self) -> pd.Index:
        return self.values.columns

    @property
    def conditions(self) -> list[str]:
        return self.pairing.conditions

    @property
    def groupings(self) -> list[str]:
        return [str(name) for name, column in self.sheet.items() if is_grouping(column, 30)]

    @cached_property
    def people(self) -> np.ndarray | None:
        """On a map that is not paired, a code for each sample's subject, if some have several."""
        if not (title := self.settings.get("people")):
            return None
        codes = pd.factorize(self.sheet[title])[0]
        return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)

    @cached_property
    def _order(self) -> np.ndarray:
        """t-SNE magnifies rounding, so profiles take the samples in an order that neither the file nor their names decide."""
        return np.lexsort(self.pairing.arrange(self.values.to_numpy()[:, :50])[0].T)

    @property
    def profile_people(self) -> np.ndarray | None:
        """`people`, for the columns of `profiles`."""
        return None if self.people is None else pd.factorize(self.people[self._order])[0]

    @cached_property
    def fingerprint(self) -> str:
        """Polygons mean something only on the map that they were drawn on."""
        return hashlib.sha256(self.positions.tobytes()).hexdigest()[:16]

    def profiles(self, scaling: str | None = None) -> np.ndarray:
        """Points × samples, or × subjects: as t-SNE is given them with a scaling, and otherwise as plain correlations need."""
        logs = self.pairing.arrange(self.values.to_numpy())[:, self._order]
        return (
            profiles_of(logs, scaling, self.settings["scale"] in ("log", "z"))
            if scaling
            else unit_profiles(logs)
        )

    def find_condition(self, condition: str) -> str:
        require(self.conditions, f"this map is not paired, so it has no condition {condition!r}.")
        return find_level(pd.Series(self.conditions, name=self.settings["condition"]), condition)

    def points_of(self, condition: str | None) -> slice:
        if condition is None:
            return slice(None)
        first = self.conditions.index(self.find_condition(condition)) * len(self.genes)
        return slice(first, first + len(self.genes))

    def gate(self, which: int | str) -> Gate:
        """By its name or its number."""
        for key in ("name", "number"):
            for gate in self.gates:
                if str(getattr(gate, key)) == str(which):
                    return gate
        raise InputError(
            f"the map has no gate {which!r}. Its gates are: {listing((gate.name for gate in self.gates), 30)}."
        )

    def with_gates(self, gates: Iterable[Gate]) -> GeneMap:
        gates = tuple(gates)
        require(
            len(gates) <= MOST_GATES,
            f"there are {len(gates):,} gates, and a map takes at most {MOST_GATES:,}.",
        )
        require_distinct(gates)
        return replace(self, gates=gates, whole=None)

    def members(self, gate: Gate) -> np.ndarray:
        """Which points are in a gate."""
        if gate.by_condition and self.conditions:
            return np.concatenate(
                [self.genes.isin(gate.by_condition.get(name, ())) for name in self.conditions]
            )
        return np.tile(self.genes.isin(gate.genes), self.pairing.shape[0])

    @cached_property
    def labels(self) -> np.ndarray:
        """Each point's gate, or 0. Where gates overlap, the later one wins."""
        labels = np.zeros(len(self.positions), int)
        for gate in self.gates:
            labels[self.members(gate)] = gate.number
        return labels

    def table(self) -> pd.DataFrame:
        """A row for each point: gene, x, y, gate, and condition when paired."""
        x, y = self.positions.T
        table = pd.DataFrame(
            {"gene": np.tile(self.genes, self.pairing.shape[0]), "x": x, "y": y, "gate": self.labels}
        )
        return (
            table.assign(condition=np.repeat(self.conditions, len(self.genes))) if self.conditions else table
        )

    def gene_sets(self) -> dict[str, list[str]]:
        """Each gate's genes. For a gate drawn on all conditions, those that are inside it in any."""
        return {gate.name: list(gate.genes) for gate in self.gates if gate.genes}

    @property
    def origin(self) -> Origin:
        """Of the gates' means."""
        return Origin.from_record(self.settings.get("origin", {"kind": "gate means"}))

    def features(self) -> Features:
        """The gates' means, for any verb that takes features."""
        names = pd.DataFrame({"name": {gate.name: gate.annotation for gate in self.gates}})
        genes = self.gene_sets()
        means = self._gate_means()
        return Features(means, self.sheet, self.origin, names, genes, featurizer=SetMeans(genes, "gates"))

    def gate_means(self) -> pd.DataFrame:
        """Samples × gates."""
        return self.features().frame()

    def _gate_means(self) -> pd.DataFrame:
        """Samples × gates: the mean log2 expression of each gate's genes."""
        if self.whole:
            return self.whole[1].copy()
        return self.means_of(self.values.to_numpy(), self.values.index)

    def means_of(self, values: np.ndarray, samples: pd.Index) -> pd.DataFrame:
        """Genes are centred first, so that a missing value of a high or low gene does not move the mean."""
        if "levels" not in self.cache:
            self.cache["levels"] = np.nan_to_num(mean_of_seen(self.values.to_numpy(), axis=0))
        levels, means = self.cache["levels"], {}
        for gate in self.gates:
            if len(own := np.flatnonzero(self.genes.isin(gate.genes))):
                means[gate.name] = mean_about(values[:, own], levels[own])
        return pd.DataFrame(means, samples, dtype=np.float32)

    def gate_table(self) -> pd.DataFrame:
        """A row for each gate. Coherence is the mean correlation between its genes, and top genes follow its mean best."""
        profiles, names, rows = self.profiles(), np.tile(self.genes, self.pairing.shape[0]), []
        for gate in self.gates:
            points = np.arange(len(profiles))[self.points_of(gate.condition)]
            points = points[self.members(gate)[points]]
            fits = profiles[points] @ profiles[points].sum(axis=0)
            leading = pd.unique(names[points[np.argsort(-fits, kind="stable")]])
            rows.append(
                (
                    gate.number,
                    gate.name,
                    gate.annotation,
                    len(leading),
                    coherence(profiles[points]),
                    ", ".join(leading[:10]),
                    gate.colour,
                )
            )
        columns = ["gate", "name", "annotation", "genes", "coherence", "top_genes", "colour"]
        return pd.DataFrame(rows, columns=columns)
