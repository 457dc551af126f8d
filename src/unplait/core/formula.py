"""A design's formula. The library that builds the matrix runs a formula as Python, so it sees only checked words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from unplait.errors import InputError, require
from unplait.io.sheets import sheet_column

FUNCTIONS = ("log", "log2", "log10", "exp", "poly", "bs", "cr", "center", "scale", "I")
_AS_GROUPS = r"C|factor|as\.factor"
_CALL = rf"(?:{_AS_GROUPS}|{'|'.join(FUNCTIONS)})\("
_WORD = rf"\s+|v\d+|{_CALL}|df\s*=\s*\d\d?\b|(?:\*\*|\^)\s*\d(?![\w.])|\d+\.?\d*|\*(?!\*)|[-+:/(),]"
# Past these, a formula could ask for more memory or time than there is.
_MOST_POWERS, _MOST_DEGREES = 3, 30


@dataclass(frozen=True)
class Formula:
    written: str
    text: str  # with the columns called v0, v1...
    titles: dict[str, str]  # each one's column in the sheet
    groups: set[str]  # those that C() made categorical

    @classmethod
    def parse(cls, formula: str, sheet: pd.DataFrame) -> Formula:
        titles: dict[str, str] = {}

        def rename(found: re.Match[str]) -> str:
            name = found[0] if found["quoted"] is None else re.sub(r"\\([\\`])", r"\1", found["quoted"])
            title = str(sheet_column(sheet, name, complete=False).name)
            if title not in titles.values():
                titles[f"v{len(titles)}"] = title
            return next(variable for variable, known in titles.items() if known == title)

        known = "|".join(map(re.escape, sorted(_bare_names(sheet), key=len, reverse=True))) or "(?!)"
        names = rf"`(?P<quoted>(?:\\.|[^`\\])+)`|(?<![\w.])(?!{_CALL}|df\s*=)(?:(?i:{known})(?![\w.])|[^\W\d][\w.]*)"
        before, tilde, _ = formula.partition("~")
        require(
            not (
                tilde
                and re.fullmatch(r"\s*[\w.]+\s*", before)
                and before.strip() + "~" not in known.replace("\\", "")
            ),
            f"write the design with nothing before the ~, and not as {formula!r}.",
        )
        text = re.sub(names, rename, formula.strip().removeprefix("~"), flags=re.S)
        degrees = [float(number) for number in re.findall(r"[,=]\s*(\d+\.?\d*)", text)]
        if (
            re.sub(_WORD, "", text)
            or len(re.findall(r"\*\*|\^", text)) > _MOST_POWERS
            or max(degrees, default=0) > _MOST_DEGREES
            or re.search(r",(?!\s*(df\s*=\s*)?\d+\s*[,)])", text)
        ):
            raise unreadable(formula)
        grouped = rf"(?:{_AS_GROUPS})\(\s*(v\d+)\s*\)"
        plain = re.sub(grouped, r"\1", text)
        if re.search(rf"\b(?:{_AS_GROUPS})\(", plain):
            raise unreadable(formula)
        return cls(formula, plain.replace("^", "**"), titles, set(re.findall(grouped, text)))

    def without(self, title: str) -> Formula:
        variable = next((name for name, known in self.titles.items() if known == title), None)
        titles = {name: known for name, known in self.titles.items() if name != variable}
        return Formula(self.written, re.sub(rf"\b{variable}\b", "1", self.text), titles, self.groups)


def _bare_names(sheet: pd.DataFrame) -> list[str]:
    """The columns that can be written without quotes. One called 'group + age' must not stand for that sum."""
    folded = {name.casefold() for name in sheet}

    def is_formula(name: str) -> bool:
        parts = [part.strip() for part in re.split(r"[-+*:/]", name.casefold())]
        return len(parts) > 1 and all(part in folded for part in parts)

    return [name for name in sheet if name.strip() and not name.isdecimal() and not is_formula(name)]


def unreadable(formula: str) -> InputError:
    return InputError(
        f"the design {formula!r} cannot be read. Write it like '~ group + age' or '~ group * time'. "
        f"It may use C() and {', '.join(FUNCTIONS)}; a column's name may stand between backticks."
    )


def term(name: str, as_groups: bool = False) -> str:
    """A column as a formula spells it. Whatever its name, that is read back as this one column."""
    quoted = name if re.fullmatch(r"[^\W\d]\w*", name) else "`" + re.sub(r"([\\`])", r"\\\1", name) + "`"
    return f"C({quoted})" if as_groups else quoted


def formula_of(terms: Iterable[str]) -> str:
    return "~ " + (" + ".join(terms) or "1")
