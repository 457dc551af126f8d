"""A saved reference for classifiers. It is `project`'s, and also holds the reference samples' own values.

Means and SDs are enough for expression. Residuals and fractions are fitted to the samples themselves.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from unplait.core.moments import Moments
from unplait.core.normalisation import Normalisation
from unplait.core.reference import Reference
from unplait.core.study import Study
from unplait.genes.identifiers import locate
from unplait.io.saved import reading_saved, write_saved
from unplait.latent.storage import REFERENCE_VERSION, plain_index, reference_from, reference_parts


@dataclass(frozen=True)
class Controls:
    reference: Reference
    values: (
        np.ndarray | None
    )  # samples × the reference's genes, as they were read; None in one from `project`
    fractions: pd.DataFrame | None = None  # if they were measured

    @classmethod
    def of(cls, study: Study, normalisation: Normalisation, fractions: pd.DataFrame | None) -> "Controls":
        logs = study.normalised(normalisation)
        moments = Moments.of(logs.values[:])
        means, sds = (
            pd.Series(part, logs.genes).reindex(study.genes) for part in (moments.means, moments.sds)
        )
        return cls(
            Reference(means, sds, normalisation, len(study.samples), study.species),
            study.values[:],
            fractions,
        )

    def after(self, study: Study) -> tuple[Study, np.ndarray]:
        """The study's samples and then these, on the genes that both have; and a mask of these."""
        assert self.values is not None
        genes = self.reference.means.index
        columns = locate(genes, study.genes, exact=study.keep_ids)
        values = np.concatenate([study.values[:][:, columns[columns >= 0]], self.values[:, columns >= 0]])
        samples = pd.DataFrame(index=pd.Index([*study.samples, *self._names()], name="sample"))
        joined = replace(
            study,
            values=values,
            genes=genes[columns >= 0],
            annotations=samples,
            scale=self.reference.normalisation.scale,
        )
        return joined, np.arange(len(values)) >= len(study.samples)

    def save(self, path: str | Path) -> None:
        columns, uns = reference_parts(self.reference)
        names = plain_index(self._names())
        write_saved(
            path,
            "reference",
            REFERENCE_VERSION,
            X=self.values,
            obs=pd.DataFrame(index=names),
            var=pd.DataFrame(columns, plain_index(self.reference.means.index)),
            uns=uns
            | ({} if self.fractions is None else {"cell_types": self.fractions.columns.to_numpy(object)}),
            obsm={} if self.fractions is None else {"fractions": self.fractions.to_numpy(float)},
        )

    @classmethod
    def load(cls, path: str | Path) -> "Controls":
        with reading_saved(path, "reference", REFERENCE_VERSION) as data:
            fractions = (
                pd.DataFrame(data.obsm["fractions"], columns=data.uns["cell_types"])
                if "fractions" in data.obsm
                else None
            )
            return cls(reference_from(data), data.X if data.n_obs else None, fractions)

    def _names(self) -> list[str]:
        return [f"saved reference {number + 1}" for number in range(self.reference.n_samples)]
