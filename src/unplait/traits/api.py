"""LVs as traits, and as nuisance, as functions."""

from __future__ import annotations  # help() must not look for names that only type checkers import

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from unplait.core.study import Data
from unplait.errors import concerning
from unplait.io.sheets import Sheet
from unplait.prepare.reading import Reading
from unplait.traits.options import Scan

if TYPE_CHECKING:
    from unplait.traits.association import Associations


def _listed(given: Any) -> list[Any]:
    return [] if given is None else [given] if pd.api.types.is_scalar(given) else list(given)


def associate_genotypes(
    traits: Data,
    genotypes: Any,
    samples: Sheet | None = None,
    *,
    covariates: str | Sequence[str] | None = None,
    **options: Any,
) -> Associations:
    """Test each column of a samples × features table against each variant.

    `genotypes` is the path of a VCF, a PLINK set or a dosage table, or a DataFrame of dosages. `options` are those
    of `unplait qtl`: subject, transform, field, positions, min_maf, min_mac, min_call_rate, keep_filtered, top,
    structure and structure_from.
    """
    from unplait.traits.association import associate

    reading, options = Reading.among(options)
    return associate(traits, genotypes, samples, Scan(_listed(covariates), **options), reading)


def remove_lvs(
    model: Any,
    data: Data,
    lvs: str | int | Sequence[str | int],
    samples: Sheet | None = None,
    *,
    keep: str | int | Sequence[str | int] | None = None,
    protect: str | Sequence[str] | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Log expression, samples × genes, with some LVs regressed out. The options are those of `unplait remove`."""
    from unplait.latent.exchange import open_model
    from unplait.latent.transfer import load_for
    from unplait.notes import recording
    from unplait.prepare.api import remembering
    from unplait.traits.removal import remove_from

    model = open_model(model)
    with recording() as notes:
        study = load_for(model, data, samples, Reading(**reading))
        with concerning(study.source):
            removal = remove_from(model, study, _listed(lvs), _listed(keep), _listed(protect))
    return remembering(removal.study, notes)
