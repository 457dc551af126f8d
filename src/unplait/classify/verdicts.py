"""What the held-out studies showed of a disease's classifier."""

import pandas as pd

TESTED = "tested on held-out studies"
CONTROLS_ONLY = "tested against controls; not shown to tell other diseases apart"
UNTESTED = "not independently tested"
FAILED = "failed: not above chance in held-out studies"
WHY_FAILED = (
    "in held-out studies, the 95% interval of the AUC against controls does not lie above 0.5. "
    "Check the labels, or train on more studies."
)


def verdict(low_controls: float, low_others: float) -> str:
    """From the lower 95% bounds of its AUCs against controls and other diseases, NaN where there was no test."""
    if pd.isna(low_controls):
        return UNTESTED
    if low_controls <= 0.5:
        return FAILED
    return CONTROLS_ONLY if low_others <= 0.5 else TESTED
