"""From a formula and a sample sheet to a design matrix."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula
from formulaic.errors import FormulaicError

from unplait.core.levels import as_labels, ordered_levels
from unplait.errors import InputError, listing, require
from unplait.io.sheets import sheet_column
from unplait.notes import note

# Numbers in such a column are labels.
_LABELS = re.compile(
    r".*(group|batch|cluster|condition|class|subject|patient|donor|plate|lane|site|cent(re|er)|study|type|arm|_id)s?",
    re.I,
)
_FUNCTIONS = ("log", "log2", "log10", "exp", "poly", "bs", "cr", "center", "scale", "I")
COMPARED_UP_TO = 30


@dataclass(frozen=True)
class Design:
    """In `data` and `terms` the columns are called v0, v1..., which any formula can hold."""

    matrix: np.ndarray
    data: pd.DataFrame
    titles: dict[str, str]  # each variable's column in the sheet
    terms: dict[tuple[str, ...], slice]  # each term's factors, and its columns of the matrix
    spec: Any

    def levels(self, variable: str) -> list[str]:
        """Empty for a number."""
        column = self.data.get(variable)
        return list(column.cat.categories) if column is not None and column.dtype == "category" else []

    def title(self, term: Sequence[str]) -> str:
        return re.sub(r"\bv\d+\b", lambda found: self.titles[found[0]], ":".join(term))

    def means(self, variables: Sequence[str]) -> dict[tuple[str, ...], np.ndarray]:
        """The mean row of the matrix for each combination of these variables; a number has the levels '0' and '1'.

        Variables that interact with them are averaged over, levels equally. The rest cancel in any contrast.
        """
        partners = {
            name for term in self.terms if set(term) & set(variables) for name in term if name in self.data
        }
        axes: dict[str, Sequence[object]] = {name: self.levels(name) or [0.0, 1.0] for name in variables}
        axes |= {
            name: self.levels(name) or [self.data[name].mean()] for name in sorted(partners - set(variables))
        }
        cells = list(product(*axes.values()))
        grid = self.data.iloc[[0] * len(cells)].reset_index(drop=True)
        for name, values in zip(axes, zip(*cells, strict=True), strict=True):
            grid[name] = pd.Series(values, dtype=self.data[name].dtype)
        keys = list(product(*(self.levels(name) or ["0", "1"] for name in variables)))
        rows = np.asarray(self.spec.get_model_matrix(grid), float).reshape(
            len(keys), -1, self.matrix.shape[1]
        )
        return dict(zip(keys, rows.mean(axis=1), strict=True))


def parse_formula(formula: str, sheet: pd.DataFrame) -> tuple[str, dict[str, str], set[str]]:
    """The formula in safe names, the column for each, and those that C() made categorical."""
    require(
        not formula.rpartition("~")[0].strip(),
        f"write the design with nothing before the ~, and not as {formula!r}.",
    )
    titles: dict[str, str] = {}

    def rename(found: re.Match[str]) -> str:
        title = str(sheet_column(sheet, found[0].strip("`"), complete=False).name)
        if title not in titles.values():
            titles[f"v{len(titles)}"] = title
        return next(name for name, known in titles.items() if known == title)

    known = "|".join(
        map(
            re.escape, sorted((name for name in sheet.columns if not name.isdecimal()), key=len, reverse=True)
        )
    )
    calls = "|".join(["C", "factor", r"as\.factor", *_FUNCTIONS])
    text = re.sub(
        rf"`[^`]+`|(?<![\w.])(?!(?:{calls})\(|df\s*=)(?:(?i:{known})(?![\w.])|[^\W\d][\w.]*)",
        rename,
        formula.rpartition("~")[2],
    )
    categorical = r"(?:C|factor|as\.factor)\(\s*(v\d+)\s*\)"
    return re.sub(categorical, r"\1", text), titles, set(re.findall(categorical, text))


def build_design(
    formula: str, sheet: pd.DataFrame, references: Mapping[str, str] | None = None, *, as_groups: bool = False
) -> Design:
    text, titles, categorical = parse_formula(formula, sheet)
    named = {
        str(sheet_column(sheet, column, complete=False).name): level
        for column, level in (references or {}).items()
    }
    require(
        set(named) <= set(titles.values()),
        f"a reference level was given for {listing(set(named) - set(titles.values()))}, which is not in the design.",
    )
    transformed = set(re.findall(r"\w\([^)]*?(v\d+)", text))
    variables = {
        name: _variable(
            sheet_column(sheet, title),
            as_groups or name in categorical or title in named,
            name in transformed,
            named.get(title),
        )
        for name, title in titles.items()
    }
    data = pd.DataFrame(variables, index=sheet.index).reset_index(drop=True)
    try:
        # Contrasts are differences of means whatever the coding, so the intercept can always be there.
        with np.errstate(all="ignore"):
            matrix = Formula(f"{text} + 1" if text.strip() else "1").get_model_matrix(
                data, na_action="ignore"
            )
    except (FormulaicError, SyntaxError, ValueError, TypeError) as error:
        raise InputError(
            f"the design {formula!r} cannot be read. Write it like '~ group + age' or '~ group * time'."
        ) from error
    spans = matrix.model_spec.term_slices
    terms = {
        tuple(factor.expr for factor in term.factors): span
        for term, span in spans.items()
        if str(term) != "1"
    }
    design = Design(np.asarray(matrix, float), data, titles, terms, matrix.model_spec)
    undefined = ~np.isfinite(design.matrix).all(axis=1)
    require(
        not undefined.any(),
        f"the design {formula!r} has no finite value for {listing(sheet.index[undefined])}.",
    )
    _check_rank(design)
    return design


def _variable(column: pd.Series, categorical: bool, transformed: bool, reference: str | None) -> pd.Series:
    require(
        column.nunique() > 1,
        f"column {column.name!r} has one value only ({listing(column.unique())}), so there is nothing to compare.",
    )
    if pd.api.types.is_numeric_dtype(column):
        if transformed or not (categorical or column.nunique() == 2 or _LABELS.fullmatch(str(column.name))):
            note(
                f"Column {column.name!r} is used as a number. Write C({column.name}) in the design to make it groups."
            )
            return column
    elif not categorical and column.nunique() > 5:
        words = column[pd.to_numeric(column, errors="coerce").isna()]
        if 0 < words.nunique() < column.nunique() / 2:
            raise InputError(
                f"column {column.name!r} is mostly numbers, but holds {listing(words.unique())} for {listing(words.index)}. "
                f"Correct those, or write C({column.name}) to use it as groups."
            )
    levels = ordered_levels(column, reference)
    if len(levels) <= COMPARED_UP_TO:
        note(f"The reference level of {column.name!r} is {levels[0]}.")
    return as_labels(column).astype(pd.CategoricalDtype(levels))


def _check_rank(design: Design) -> None:
    samples, columns = design.matrix.shape
    sizes = {design.title(term): span.stop - span.start for term, span in design.terms.items()}
    require(
        columns < samples,
        f"the design has {columns} parameters ({listing(f'{size} for {title}' for title, size in sizes.items())}) but only "
        f"{samples} samples, so no variation is left to test against. Use fewer terms, or groups with replicates.",
    )
    norms = np.linalg.norm(design.matrix, axis=0)
    _, values, vectors = np.linalg.svd(design.matrix / np.where(norms > 0, norms, 1), full_matrices=False)
    tangled = np.abs(vectors[values < 1e-8 * values[0]]).sum(axis=0) > 1e-6
    if tangled.any():
        names = [design.title(term) for term, span in design.terms.items() if tangled[span].any()]
        raise InputError(
            f"the design is confounded: the effects of {' and '.join(names)} cannot be told apart, because one decides "
            "another or a combination has no samples. Leave one out. For people sampled repeatedly, use --subject."
        )
