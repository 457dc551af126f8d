"""The design of a question: its groups, reference levels, subjects, batches and covariates."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.batches import batch_columns, indicators
from unplait.core.columns import is_named
from unplait.core.formula import Formula, unreadable
from unplait.core.levels import as_labels, ordered_levels
from unplait.core.origin import Origin
from unplait.core.subjects import find_subjects
from unplait.errors import InputError, listing, require
from unplait.io.sheets import sheet_column
from unplait.notes import note
from unplait.stats.linear import rank_of, with_independent

# Numbers in such a column are labels.
_LABELS = re.compile(
    r".*(group|batch|cluster|condition|class|subject|patient|donor|plate|lane|site|cent(re|er)|study|type|arm|_id)s?",
    re.I,
)
COMPARED_UP_TO = 30


@dataclass(frozen=True)
class Design:
    """In `data` and `terms` the columns are called v0, v1..., so that no name of the user's is in a formula."""

    matrix: np.ndarray  # the formula's columns, and then those that are only adjusted for
    data: pd.DataFrame  # indexed by sample
    titles: dict[str, str]  # each variable's column in the sheet
    terms: dict[tuple[str, ...], slice]  # each term's factors, and its columns of the matrix
    spec: Any
    subjects: pd.Series | None = None  # whose each sample is, if some are not independent
    batches: pd.DataFrame = field(default_factory=pd.DataFrame)  # the columns that were added, as labels

    @classmethod
    def of(
        cls,
        sheet: pd.DataFrame,
        formula: str | Formula,
        references: Mapping[str, str] | None = None,
        *,
        subject: str | None = None,
        batch: str | None = None,
        values: np.ndarray | None = None,
        origin: Origin | None = None,
        besides: Collection[str] = (),
        as_groups: bool = False,
    ) -> Design:
        """The formula, with the batches and subjects that the sheet shows, and what the values' `origin` calls for.

        `subject` and `batch` name a column, or are "none". The `values` (samples × features) can show subjects under
        any name. The columns `besides` are used for something else.
        """
        design, origin = cls.exactly(sheet, formula, references, as_groups=as_groups), origin or Origin()
        require(
            not origin.fit_lost,
            "residuals can be tested only with the fit that made them. Start from the table as 'unplait residuals' "
            "writes it now, in its folder, or as residual_profiles returns it.",
        )
        used = [*design.titles.values(), *besides]
        if subject and subject.casefold() != "none":
            used.append(title := str(sheet_column(sheet, subject).name))
            require(
                title not in design.titles.values(),
                f"{title!r} is the subject, so leave it out of the design.",
            )
        for column in batch_columns(sheet, batch, used, origin.batch):
            design = design.with_batch(column)
        if origin.covariates is not None:
            covariates = origin.covariates.reindex(sheet.index)
            require(
                covariates.notna().all(axis=None),
                f"{listing(covariates.columns)} were regressed out of these values, but not for samples with these ids: "
                f"{listing(sheet.index[covariates.isna().any(axis=1)])}. Keep the ids as they were.",
            )
            design = design.adjusted_for(covariates.to_numpy(float), listing(covariates.columns))
        subjects = find_subjects(
            sheet, subject, [*used, *design.batches], values, design.matrix, origin.subject
        )
        return replace(design, subjects=None if subjects is None or subjects.is_unique else subjects)

    @classmethod
    def exactly(
        cls,
        sheet: pd.DataFrame,
        formula: str | Formula,
        references: Mapping[str, str] | None = None,
        *,
        as_groups: bool = False,
    ) -> Design:
        """The formula, and nothing more."""
        import formulaic
        from formulaic.errors import FormulaicError

        parsed = Formula.parse(formula, sheet) if isinstance(formula, str) else formula
        text, titles = parsed.text, parsed.titles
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
                as_groups or name in parsed.groups or title in named,
                name in transformed,
                named.get(title),
            )
            for name, title in titles.items()
        }
        data = pd.DataFrame(variables, index=sheet.index)
        try:
            # Contrasts are differences of means whatever the coding, so the intercept can always be there.
            with np.errstate(all="ignore"):
                matrix = formulaic.Formula(f"{text} + 1" if text.strip() else "1").get_model_matrix(
                    data.reset_index(drop=True), na_action="ignore"
                )
        except (FormulaicError, SyntaxError, ValueError, TypeError) as error:
            raise unreadable(parsed.written) from error
        spans = matrix.model_spec.term_slices
        terms = {
            tuple(factor.expr for factor in term.factors): span
            for term, span in spans.items()
            if str(term) != "1"
        }
        design = cls(np.asarray(matrix, float), data, titles, terms, matrix.model_spec, None, sheet[[]])
        undefined = ~np.isfinite(design.matrix).all(axis=1)
        require(
            not undefined.any(),
            f"the design {parsed.written!r} has no finite value for {listing(sheet.index[undefined])}.",
        )
        _check_rank(design)
        return design

    @property
    def adjustments(self) -> np.ndarray:
        """The columns of the matrix that the formula did not ask for."""
        return self.matrix[:, len(self.spec.column_names) :]

    @property
    def subject_codes(self) -> np.ndarray:
        """A number for each sample, the same for those of one subject."""
        return np.arange(len(self.data)) if self.subjects is None else pd.factorize(self.subjects)[0]

    @property
    def batch_codes(self) -> np.ndarray:
        """A number for each sample. Only samples with the same one can change places in a permutation."""
        if self.batches.columns.empty:
            return np.zeros(len(self.data), int)
        return self.batches.groupby(list(self.batches)).ngroup().to_numpy()

    def with_batch(
        self, column: pd.Series, columns: np.ndarray | None = None, *, intercept: bool = False
    ) -> Design:
        """`columns` stand for the batch in the matrix; by default, one for each label. The `intercept` may be tested too."""
        name = f"the batch {column.name!r}"
        remedy = " If it is no batch, or its effect is known to be small, say --batch none."
        adjusted = self.adjusted_for(
            indicators(column) if columns is None else columns, name, remedy, intercept
        )
        if adjusted is self:
            return self
        note(f"Adjusted for {name}, which has {column.nunique():,} values. --batch none turns that off.")
        return replace(adjusted, batches=self.batches.assign(**{str(column.name): column}))

    def adjusted_for(
        self, columns: np.ndarray, name: str, remedy: str = "", intercept: bool = False
    ) -> Design:
        """With those of the columns that add something. A term that they decide wholly is refused.

        Where they decide only some of its contrasts, the matrix loses rank, and those contrasts get no estimate.
        """
        compared = [term for term in self.terms if not self.is_background(term)] or list(self.terms)
        total = rank_of(np.hstack([self.matrix, columns]))
        spans = {self.title(term): self.terms[term] for term in compared} | (
            {"time": slice(0, 1)} if intercept else {}
        )
        partly = []
        for title, span in spans.items():
            rest = np.hstack([np.delete(self.matrix, span, axis=1), columns])
            require(
                left := total - rank_of(rest),
                f"the design is confounded: the effects of {title} and {name} cannot be told apart, because "
                f"one decides the other.{remedy}",
            )
            partly += [title] * (left < span.stop - span.start)
        if total == self.matrix.shape[1] and not partly:
            return self
        require(
            total < len(columns),
            f"with {name}, the design has as many parameters as samples, so no variation is left to test against.{remedy}",
        )
        if partly:
            note(f"Some contrasts of {listing(partly)} cannot be told from {name}, and are left empty.")
        return replace(
            self,
            matrix=np.hstack([self.matrix, columns]) if partly else with_independent(self.matrix, columns),
        )

    def is_block(self, variable: str) -> bool:
        """Subjects or batches with many levels, which are adjusted for and not compared."""
        title = self.titles[variable]
        return len(self.levels(variable)) > 4 and (
            is_named(title, "unit", "batch") or title.lower().endswith("id")
        )

    def is_background(self, term: Sequence[str]) -> bool:
        """Whether a term is there to be adjusted for, as a block, a sex or a site is."""
        return all(
            name in self.titles
            and (self.is_block(name) or is_named(self.titles[name], "unit", "batch", "background"))
            for name in term
        )

    def levels(self, variable: str) -> list[str]:
        """Empty for a number."""
        column = self.data.get(variable)
        return list(column.cat.categories) if column is not None and column.dtype == "category" else []

    def title(self, term: Sequence[str]) -> str:
        return re.sub(r"\[[^]]*]|\bv\d+\b", lambda found: self.titles.get(found[0], found[0]), ":".join(term))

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
        rows = np.asarray(self.spec.get_model_matrix(grid), float)
        rows = np.pad(rows, ((0, 0), (0, self.matrix.shape[1] - rows.shape[1])))
        rows = rows.reshape(len(keys), -1, self.matrix.shape[1])
        return dict(zip(keys, rows.mean(axis=1), strict=True))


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
