"""What goes into the report on all three lenses."""

from typing import Any

from unplait import plot
from unplait.comparison.tables import FINDING_FDR
from unplait.overview.analysis import TITLES, Analysis
from unplait.prepare.annotations import telling_views

SIGNALS_DRAWN = 4
ROWS_SHOWN = 300


def overview_content(result: Analysis) -> dict[str, Any]:
    signals, values, names = result.signal_table(), result.features(), result.names()
    views = telling_views(values, result.sheet) if len(values.columns) else []

    def by_group(features: list[str]) -> Any:
        """By the column of these features' strongest contrast. A time course shows the groups too, and more."""
        tested = result.comparison
        contrasts = tested.loc[tested["feature"].isin(features), "contrast"] if result.design else []
        wanted = (set(result.variables[contrast]) for contrast in contrasts)
        fitting = (view for columns in wanted for view in views if {view.column, view.lines} & columns)
        view = next(fitting, next(iter(views), None))
        if view is None or not features:
            return None
        return plot.activities(
            values, result.sheet, view.column, features, lines=view.lines, names=names, label="value"
        )

    members = result.signals.groupby("signal")["feature"].agg(list)
    tests = result.comparison
    found = tests[tests["fdr"] < FINDING_FDR] if result.design else tests
    # Those of the signals above are drawn already.
    drawn = result.signals.loc[result.signals["signal"] <= SIGNALS_DRAWN, "feature"]
    leading = [feature for feature in found.get("feature", drawn).unique() if feature not in set(drawn)][:4]
    shown = ["lens", "feature", "name", "contrast", "effect", "ci_low", "ci_high", "p", "fdr"]
    return {
        "result": result,
        "titles": TITLES,
        "signals": signals,
        "drawn": [(row, by_group(members[row.signal])) for row in signals.head(SIGNALS_DRAWN).itertuples()],
        "agreement": plot.overview.agreement(result) if len(signals) else None,
        "tests": tests.head(ROWS_SHOWN).filter(shown),
        "leading": by_group(leading),
        "lvs": result.model.table().loc[result.model.best_first].drop(columns=["auc", "p", "gene_sets"])
        if result.model
        else None,
        "fractions": plot.cells.fractions(result.cells.table) if result.cells else None,
        "map": plot.genemap.scatter(result.gated.map) if result.gated else None,
    }
