"""A saved reference for classifiers. It is `project`'s, and also holds the reference samples' own values.

Means and SDs are enough for expression. Residuals and fractions are fitted to the samples themselves.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from unplait.core.reference import VERSION, Reference
from unplait.core.study import Study
from unplait.io.saved import plain_index, reading_saved


@dataclass(frozen=True)
class Controls:
    reference: Reference
    values: (
        np.ndarray | None
    )  # samples × the reference's genes, as they were read; None in one from `project`
    fractions: pd.DataFrame | None = None  # if they were measured

    @classmethod
    def of(cls, study: Study, mask: np.ndarray, fractions: pd.DataFrame | None = None) -> Controls:
        normalisation = study.normalisation()
        fitted = Reference.fit(study.normalised(normalisation), normalisation, mask)
        # Every gene is listed, since the values are kept as they were read.
        return cls(
            fitted.on(study.genes), study.values[:][mask], None if fractions is None else fractions[mask]
        )

    def after(self, study: Study) -> tuple[Study, np.ndarray]:
        """The study's samples and then these, on the genes that both have; and a mask of these."""
        assert self.values is not None
        genes = self.reference.means.index
        columns = study.columns(genes)
        values = np.concatenate([study.values[:][:, columns[columns >= 0]], self.values[:, columns >= 0]])
        samples = pd.DataFrame(index=pd.Index([*study.samples, *self._names()], name="sample"))
        joined = replace(
            study,
            values=values,
            genes=genes[columns >= 0],
            sheet=samples,
            scale=self.reference.normalisation.scale,
        )
        return joined, np.arange(len(values)) >= len(study.samples)

    def save(self, path: str | Path) -> None:
        measured = self.fractions
        self.reference.save(
            path,
            {} if measured is None else {"cell_types": measured.columns.to_numpy(object)},
            X=self.values,
            obs=pd.DataFrame(index=plain_index(self._names())),
            obsm={} if measured is None else {"fractions": measured.to_numpy(float)},
        )

    @classmethod
    def load(cls, path: str | Path) -> Controls:
        with reading_saved(path, "reference", VERSION) as data:
            fractions = (
                pd.DataFrame(data.obsm["fractions"], columns=data.uns["cell_types"])
                if "fractions" in data.obsm
                else None
            )
            return cls(Reference.from_saved(data), data.X if data.n_obs else None, fractions)

    def _names(self) -> list[str]:
        return [f"saved reference {number + 1}" for number in range(self.reference.n_samples)]
