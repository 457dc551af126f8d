"""The samples of a comparison of genes, which its folder keeps so that gene sets can be tested on them."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.comparison.question import Question
from unplait.comparison.tables import Comparison
from unplait.core.features import Features
from unplait.core.origin import EXPRESSION, RESIDUALS, Origin
from unplait.errors import concerning, parsing, require
from unplait.io.features import read_result_table, result_file
from unplait.io.results import is_as_written, read_record
from unplait.io.sheets import read_samples

TABLE, VALUES = "comparison.tsv", "values.parquet"
NOT_OF_GENES = "this comparison is not of genes, so it has no gene sets to test."
NEEDS_SAMPLES = (
    "Genes rise and fall together, so a test of gene sets needs the samples. Run 'unplait compare' on the expression "
    "again, or give the expression to 'unplait gsea' with --samples and --by."
)


def is_of_genes(data: Features) -> bool:
    return data.origin.kind in (EXPRESSION, RESIDUALS)


def save_samples(result: Comparison, folder: Path) -> dict[str, Any]:
    """Returns what belongs in run.json."""
    data = result.given
    values = pd.DataFrame(
        data.values.to_numpy(np.float32).T, data.values.columns.rename("gene"), data.values.index
    )
    values.to_parquet(folder / VALUES, use_dictionary=False, compression=None, write_statistics=False)
    return {"question": asdict(result.question), "species": data.species, "keep_ids": data.keep_ids}


def comparison_folder(source: object) -> Path | None:
    """The folder, if this is what compare wrote, or its table."""
    if not isinstance(source, str | Path):
        return None
    path = Path(source)
    if path.name == TABLE and path.is_file():
        return path.parent
    return path if (read_record(path) or {}).get("command") == "compare" else None


def load_samples(folder: Path) -> tuple[pd.DataFrame, Features, Question]:
    """The table, and the values and the question that gave it."""
    record, sheet = read_record(folder) or {}, result_file(folder, "samples")
    with concerning(folder):
        require("origin" not in record or "question" in record, NOT_OF_GENES)
        require(
            "question" in record and sheet and (folder / VALUES).is_file(),
            f"does not hold the samples of a comparison of genes. {NEEDS_SAMPLES}",
        )
        assert sheet
        require(
            is_as_written(sheet),
            f"its {sheet.name} was changed after the comparison. Run 'unplait compare' again.",
        )
        with parsing("Parquet"):
            values = pd.read_parquet(folder / VALUES).T
        origin = Origin.of_run(record)
        samples = origin.restore(read_samples(sheet, values.index))
        table = read_result_table(folder / TABLE, ["effect", "t", "p", "fdr"])
    data = Features(values, samples, origin, species=record["species"], keep_ids=record["keep_ids"])
    return table, data, Question(**record["question"])
