"""What the name of a sample sheet's column says that it holds."""

import re
from functools import lru_cache

import pandas as pd

_BATCHES = (
    r".*batch(es)?( ?\d+)?|plate|lane|flow ?cell|chip|slide|run|study|data ?set|"
    r"(scan|run|processing|extraction|sequencing|hybridi[sz]ation) ?date"
)
_PEOPLE = r"u?subj(ect)?|patient|pt|donor|participant|individual|volunteer|person|animal|mouse|rat"
# Each is matched to a name's last words, so `donor age` is an age, and `source patient` a patient.
_ROLES = {
    "batch": _BATCHES,
    "person": _PEOPLE,
    "unit": rf"{_PEOPLE}|(matched ?)?pair(ing)?|cell ?line|litter|twin|library|specimen|biosample",
    "outcome": r"group|condition|treatment|disease.*|diagnosis|status|outcome|genotype|phenotype|class",
    "time": r".*(time|hour|day|week|month|visit).*",
    "biology": (
        r"(sub)?type|tissue|organ|site|region|location|compartment|fraction|lineage|cluster|state|stage|grade|histology|"
        r"strain|diet|dose|drug|compound|agent|stimul\w+|infection|response|arm|target|construct|sirna|shrna"
    ),
    "background": r"sex|gender|age|race|ethnicity|ancestry|site|cent(re|er)|lab|platform|instrument|rep(licate)?|channel",
    "event": r"event|dead|death|deceased|died|censor\w*|vital status|(os|pfs|rfs|dfs|dss|efs|survival)( status)?",
}


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    """'patient id:ch1', 'PatientID' and 'characteristics[patient]' are all 'patient'."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"[:._]ch[12]$", "", name))
    words = " ".join(re.findall(r"[^\W_]+", spaced)).casefold()
    return re.sub(r"(?<=\w\w) ?(id|identifier|number|num)$| (no|nr|name|code|barcode)$", "", words)


def is_named(name: object, *roles: str) -> bool:
    """Whether the name fits one of the roles: batch, person, unit, outcome, time, biology, background or event."""
    words = _words(str(name))
    # "Age of patient" and "days since visit" are about their first word.
    words = re.split(r" (?:of|per|by|in|on|at|from|for|since|after) ", words)[0]
    return any(re.fullmatch(rf"(.* )?({_ROLES[role]})", words) for role in roles)


def is_grouping(column: pd.Series, most: int = 12) -> bool:
    """Whether a column reads best as a few groups. Numbers do only when there are two of them."""
    levels = column.nunique()
    return 2 <= levels <= min(column.count() / 2, 2 if pd.api.types.is_numeric_dtype(column) else most)


def determines(first: pd.Series, second: pd.Series) -> bool:
    """Whether samples with the same label in the first column always have the same in the second."""
    codes = pd.DataFrame({0: pd.factorize(first)[0], 1: pd.factorize(second)[0]})
    return bool(codes.drop_duplicates()[0].is_unique)
