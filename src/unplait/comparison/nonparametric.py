"""Rank tests and correlations, for a design of one column."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr

from unplait.comparison.contrasts import Contrast, standard_contrasts
from unplait.comparison.linear import fit_design
from unplait.comparison.question import Question
from unplait.comparison.tables import Tables, assemble
from unplait.core.design import Design
from unplait.core.features import Features
from unplait.errors import listing, require
from unplait.notes import note
from unplait.stats import ranks
from unplait.stats.linear import JointTest, Tests, rank_of


def rank_tests(data: Features, question: Question, design: Design) -> Tables:
    values, subjects = data.values.to_numpy(float), None if design.subjects is None else design.subject_codes
    if question.baseline and not design.terms and question.test == "wilcoxon":
        require(
            not design.adjustments.size,
            "a signed-rank test cannot allow for the batches. Use the moderated test, or say --batch none.",
        )
        changes = values if subjects is None else data.values.groupby(subjects).mean().to_numpy()
        return assemble(
            data,
            [Contrast("change", np.empty(0), "")],
            ranks.signed_rank(changes),
            {},
            "H",
            "Wilcoxon signed-rank tests",
        )
    require(
        list(design.terms) == [("v0",)],
        f"the {question.test} test takes a design of one column. For covariates use the moderated test, or --strata.",
    )
    title, levels, column = design.titles["v0"], design.levels("v0"), design.data["v0"]
    correlating = question.test != "wilcoxon"
    require(
        not correlating or pd.api.types.is_numeric_dtype(data.sheet[title]),
        f"a correlation needs numbers, and column {title!r} holds groups.",
    )
    trait = data.sheet[title].to_numpy() if correlating else column.cat.codes.to_numpy(int)
    pairs = list(combinations(range(len(levels)), 2))
    names = [title] if correlating else [f"{levels[high]} - {levels[low]}" for low, high in pairs]
    contrasts = [Contrast(name, np.empty(0), "", (title,)) for name in names]
    covariates = design.adjustments
    if covariates.shape[1] and not correlating:
        return _adjusted(data, design)
    if subjects is not None:
        means = data.values.groupby([trait, subjects]).mean()
        if len(means) > len(set(subjects)):
            require(
                not correlating,
                f"{title!r} varies within subjects, which a correlation cannot allow for. Use the moderated test.",
            )
            differences = [
                (means.loc[high] - means.loc[low]).dropna(how="all").to_numpy() for low, high in pairs
            ]
            note(
                f"Paired the samples by subject, leaving out those that lack a level. Pairs: {listing(f'{len(each)} for {name}' for name, each in zip(names, differences, strict=True))}."
            )
            tests = Tests(*np.concatenate([ranks.signed_rank(each) for each in differences], axis=1))
            return assemble(data, contrasts, tests, {}, "H", "Wilcoxon signed-rank tests")
        note("Averaged each subject's samples.")
        covariates = pd.DataFrame(covariates).groupby([trait, subjects]).mean().to_numpy()
        values, trait = means.to_numpy(), means.index.get_level_values(0).to_numpy()
    if correlating:
        result = assemble(
            data,
            contrasts,
            ranks.correlation(values, trait, covariates, ranked=question.test == "spearman"),
            {},
            "F",
            f"{question.test.title()} {'partial ' * bool(covariates.size)}correlations",
        )
        return result._replace(table=result.table.assign(r2=result.table["effect"] ** 2))
    tests, overall = ranks.rank_sums(values, trait, pairs)
    return assemble(
        data,
        contrasts,
        tests,
        {title: overall},
        "H",
        "Wilcoxon rank-sum tests" if len(levels) == 2 else "Kruskal-Wallis and Dunn's tests",
    )


def _adjusted(data: Features, design: Design) -> Tables:
    """Score tests in the linear model on ranks, which without covariates come to Dunn's and Kruskal and Wallis's.

    The model's own t would have too long a tail, since ranks that the groups sort perfectly leave almost no variance.
    """
    contrasts = standard_contrasts(design)
    tests, joint = fit_design(data.values.rank().to_numpy(), design, contrasts, moderated=False)
    means = fit_design(data.values.to_numpy(), design, contrasts, moderated=False)[0]
    steps, people = len(design.levels("v0")) - 1, design.subject_codes.max() + 1
    df = max(people - rank_of(design.matrix), 1)
    z = tests.statistic * np.sqrt((df + 1) / (df + tests.statistic**2))
    sums = {term: (df + steps) * steps * f / (df + steps * f) for term, (f, _) in joint.items()}
    return assemble(
        data,
        contrasts,
        means._replace(statistic=z, p=2 * ndtr(-np.abs(z))),
        {term: JointTest(h, chdtrc(steps, h)) for term, h in sums.items()},
        "H",
        "score tests in a linear model of the ranks, with differences of means as the effects",
    )
