"""The contrasts of a design."""

import re
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from formulaic.errors import FormulaicError
from formulaic.utils.constraints import LinearConstraints

from unplait.core.design import COMPARED_UP_TO, Design
from unplait.errors import InputError, listing, require

ALL_PAIRS_UP_TO = 12


@dataclass(frozen=True)
class Contrast:
    name: str
    weights: np.ndarray  # over the design's columns
    term: str  # the term whose F test it is part of, or ''
    variables: tuple[str, ...] = ()  # the sheet's columns that it is about
    reported: bool = True


def _steps(design: Design, variable: str) -> list[tuple[str, str, str]]:
    """The differences within one variable: name, from, to. Those from the reference come first."""
    levels, title = design.levels(variable), design.titles[variable]
    if not levels:
        return [(title, "0", "1")]
    shared = any(
        len(set(levels) & set(design.levels(other))) > 1 for other in design.data if other != variable
    )
    pairs = (
        combinations(levels, 2)
        if len(levels) <= ALL_PAIRS_UP_TO
        else ((levels[0], level) for level in levels[1:])
    )
    return [(f"{title}: " * shared + f"{high} - {low}", low, high) for low, high in pairs]


def standard_contrasts(design: Design) -> list[Contrast]:
    """Differences between levels, slopes, and for an interaction of two, each within the other and their differences."""
    contrasts = []
    for term, span in design.terms.items():
        title = design.title(term)
        plain = all(
            name in design.data
            and not any(f"({name}" in factor for other in design.terms for factor in other)
            for name in term
        )
        columns = tuple(
            design.titles[name] for name in dict.fromkeys(re.findall(r"\bv\d+\b", " ".join(term)))
        )
        if not plain or len(term) > 2:
            for column in range(span.start, span.stop):
                name = design.title([design.spec.column_names[column].replace("[T.", "[")])
                contrasts.append(Contrast(name, np.eye(design.matrix.shape[1])[column], title, columns))
            continue
        means = design.means(term)
        first = {name: (design.levels(name) or ["0"])[0] for name in term}
        shown = all(
            len(design.levels(name)) <= COMPARED_UP_TO
            and not (len(design.terms) > 1 and design.is_block(name))
            for name in term
        )
        if len(term) == 1:
            for name, low, high in _steps(design, term[0]):
                contrasts.append(
                    Contrast(
                        name, means[high,] - means[low,], title * (low == first[term[0]]), columns, shown
                    )
                )
            continue
        steps = [_steps(design, name) for name in term]
        for (one, a, b), (other, c, d) in product(*steps):
            weights = means[b, d] - means[a, d] - means[b, c] + means[a, c]
            in_f = (a, c) == tuple(first.values())
            contrasts.append(
                Contrast(
                    f"({one}) x ({other})",
                    weights,
                    title * in_f,
                    columns,
                    shown and (in_f or len(steps[0]) * len(steps[1]) < 20),
                )
            )
        for side, order in ((0, 1), (1, -1)):
            for level, (name, low, high) in product(design.levels(term[1 - side]), steps[side]):
                weights = means[(high, level)[::order]] - means[(low, level)[::order]]
                wanted = shown and (low == first[term[side]] or len(steps[side]) <= 6)
                contrasts.append(
                    Contrast(f"{name} | {columns[1 - side]}={level}", weights, "", columns[::order], wanted)
                )
    return [contrast for contrast in contrasts if contrast.reported or contrast.term]


def level_means(design: Design) -> list[Contrast]:
    """For changes from baseline: whether the change is zero, overall and in each group."""
    # What is adjusted for is a change too, and is taken at zero.
    matrix = np.hstack([design.matrix[:, : len(design.spec.column_names)], np.zeros_like(design.adjustments)])
    contrasts = [Contrast("change", matrix.mean(axis=0), "")]
    for term in design.terms:
        if all(0 < len(design.levels(name)) <= COMPARED_UP_TO for name in term):
            columns = tuple(design.titles[name] for name in term)
            for cell, rows in design.data.groupby(list(term), observed=True).indices.items():
                where = ", ".join(
                    f"{title}={level}" for title, level in zip(columns, np.atleast_1d(cell), strict=True)
                )
                contrasts.append(Contrast(f"change | {where}", matrix[rows].mean(axis=0), "", columns))
    return contrasts


def own_contrast(design: Design, text: str) -> Contrast:
    """Such as 'tb - (control + latent) / 2', or for the cells of an interaction, 'tb:late - tb:early'."""
    for standard in standard_contrasts(design):
        if standard.name.casefold() == text.strip().casefold():
            return Contrast(standard.name, standard.weights, "", standard.variables)
    factors = [name for name in design.data if design.levels(name)]
    for variables in [*combinations(factors, 1), *combinations(factors, 2)]:
        means = design.means(variables)
        cells = {
            ":".join(key[::order]).casefold(): position
            for position, key in enumerate(means)
            for order in (-1, 1)
        }
        # A level that is a number is a coefficient where it multiplies or divides.
        options = (
            rf"(?<!/)(?<!/ ){re.escape(cell)}(?!\s*\*)" if cell[0].isdecimal() else re.escape(cell)
            for cell in sorted(cells, key=len, reverse=True)
        )
        pattern = rf"(?<![\w.])({'|'.join(options)})(?![\w.:])"
        expression = re.sub(pattern, lambda found, cells=cells: f"c{cells[found[0]]}", text.casefold())  # type: ignore[misc]
        try:
            constraint = LinearConstraints.from_spec(
                expression, [f"c{position}" for position in range(len(means))]
            )
        except FormulaicError, KeyError, RuntimeError, ValueError, ZeroDivisionError:
            continue
        weights = constraint.constraint_matrix[0]
        if weights.any() and not constraint.constraint_values.any():
            require(
                abs(weights.sum()) < 1e-9,
                f"the weights of contrast {text!r} do not add up to zero, so it is not a difference.",
            )
            return Contrast(
                text.strip(),
                weights @ np.array(list(means.values())),
                "",
                tuple(design.titles[name] for name in variables),
            )
    levels = "; ".join(f"{design.titles[name]} has {listing(design.levels(name), 12)}" for name in factors)
    raise InputError(
        f"the contrast {text!r} cannot be read. Write it from the levels of one column, like 'a - (b + c) / 2': {levels}."
    )
