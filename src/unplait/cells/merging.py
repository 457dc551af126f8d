"""Fewer cell types, where there are too few samples to fit them all."""

import numpy as np
import pandas as pd

from unplait.cells import blood
from unplait.errors import count, listing, require
from unplait.notes import note

SAMPLES_A_TYPE = 3
FEWEST_SAMPLES = 5
# In order: the first of each pair is lost in the second, and both then take the third name.
_LINEAGES = (
    (blood.DENDRITIC, blood.MONOCYTES, blood.MONOCYTES),
    (blood.PLASMA, blood.B, blood.B),
    (blood.EOSINOPHILS, blood.NEUTROPHILS, blood.NEUTROPHILS),
    (blood.CD8, blood.CD4, "T cells"),
    (blood.NK, "T cells", "T and NK cells"),
    (blood.PLATELETS, blood.ERYTHROID, "Platelets and erythroid cells"),
    (blood.B, "T and NK cells", "Lymphocytes"),
    (blood.MONOCYTES, blood.NEUTROPHILS, "Myeloid cells"),
    ("Platelets and erythroid cells", "Myeloid cells", "Myeloid cells"),
)


def plan_merging(fractions: pd.DataFrame, samples: int, what: str = "controls") -> dict[str, list[str]]:
    """The members of each cell type that is left, so that there are three samples to a type.

    The built-in types merge by lineage. Of any others, the rarest joins the one that it follows most closely.
    """
    require(
        samples >= FEWEST_SAMPLES,
        f"there are {samples} {what}, and at least {FEWEST_SAMPLES} are needed to fit even two cell types.",
    )
    most, plan = max(2, samples // SAMPLES_A_TYPE), {str(name): [str(name)] for name in fractions}
    for first, second, name in _LINEAGES:
        if len(plan) > most and first in plan and second in plan and (name == second or name not in plan):
            members = plan.pop(first)
            plan = {(name if key == second else key): value for key, value in plan.items()}
            plan[name] += members
    while len(plan) > most:
        merged = merge_types(fractions, plan)
        rarest = str(merged.mean().idxmin())
        with np.errstate(invalid="ignore", divide="ignore"):
            closest = str(merged.drop(columns=rarest).corrwith(merged[rarest]).fillna(-1).idxmax())
        plan[f"{closest} + {rarest}"] = plan.pop(closest) + plan.pop(rarest)
    if joined := [f"{name} ({listing(members, 11)})" for name, members in plan.items() if len(members) > 1]:
        note(
            f"With {samples} {what}, merged {count(fractions.shape[1], 'cell type')} into {len(plan)}: {'; '.join(joined)}."
        )
    return plan


def merge_types(fractions: pd.DataFrame, plan: dict[str, list[str]]) -> pd.DataFrame:
    """A member that was not measured counts as zero."""
    return pd.DataFrame({name: fractions.reindex(columns=plan[name]).sum(axis=1) for name in plan})
