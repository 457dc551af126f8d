"""The analysis across diseases, as a function."""

from typing import Any

from unplait.diseases.analysis import AcrossDiseases, survey
from unplait.diseases.options import Survey
from unplait.prepare.reading import Reading
from unplait.prepare.studies import Studies


def across_diseases(
    studies: Studies,
    **options: Any,
) -> AcrossDiseases:
    """Which diseases look alike, which genes they share, and how much of that is a change of cells.

    `studies` is a table of studies, its path, or a dictionary from name to (expression, sample sheet). `options` are
    those of `unplait diseases`; where that takes a file, a DataFrame, gene sets or a list of genes serve too.
    """
    reading, options = Reading.among(options)
    for name in ("control", "covariates", "cluster", "method"):
        if isinstance(options.get(name), str | int):
            options[name] = [str(options[name])]
    return survey(studies, Survey(**options), reading)
