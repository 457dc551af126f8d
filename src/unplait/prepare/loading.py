"""The one way in: from files, a DataFrame or AnnData to a study."""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.normalisation import COUNTED, DESCRIPTIONS
from unplait.core.origin import Origin, recall
from unplait.core.selection import choose_samples
from unplait.core.study import Data, Study, check_sample_ids
from unplait.errors import concerning, count, require
from unplait.genes import OTHER
from unplait.io import counters
from unplait.io.annotated import CONTAINERS, is_anndata, table_from_anndata
from unplait.io.conversion import estimated_values, open_table
from unplait.io.expression import expression_files, read_probe_map, read_table
from unplait.io.lazy import Rows, mapped, probe_rows, take_rows
from unplait.io.sheets import Sheet
from unplait.io.table import Table, table_from_frame
from unplait.io.workspace import Workspace, key_of
from unplait.notes import note, prefixed
from unplait.prepare.joining import join_studies, stack_samples, study_names
from unplait.prepare.naming import KnownIds, Merging, name_genes, samples_in_rows
from unplait.prepare.reading import Reading
from unplait.prepare.residuals import from_one_fit
from unplait.prepare.scale import CT, UNCLEAR, Scale, check_one_scale, detect_scale, examined, settle_scale
from unplait.progress import track

STREAM_ABOVE_VALUES = 50_000_000
_FILES_WITH_NOTES = 50
_LAST_CYCLE = 40


def load_study(
    data: Data,
    samples: Sheet | None = None,
    reading: Reading | None = None,
    known: KnownIds = tuple,
    workspace: Workspace | None = None,
) -> Study:
    """Read, orient, choose the samples, and name the genes.

    Files of one sample each are one study; other files are joined on their common genes. Given a workspace, large
    files stay on disk, and every later step is applied as their rows are read.
    """
    reading = reading or Reading()
    if isinstance(data, Study):
        return data.chosen(samples, reading.where or (), reading.exclude or ())
    given = [
        source.filename if getattr(source, "isbacked", False) is True and not source.is_view else source
        for source in (data if isinstance(data, list | tuple) else [data])
    ]
    sources = [
        each
        for source in given
        for each in (expression_files(source) if isinstance(source, str | Path) else [source])
    ]
    require(sources, "no expression data was given.")
    names = [str(source) if isinstance(source, Path) else "" for source in sources]
    streaming = (
        workspace
        if workspace and workspace.folder and all(names) and _streams(sources, reading, workspace)
        else None
    )
    tables: list[Table] = []
    for source, name in track(zip(sources, names, strict=True), "Reading", len(sources)):
        with concerning(name):
            table = open_table(source, reading.layer, streaming) if streaming else as_table(source, reading)
        # Thousands of files with the same genes share one copy of their ids.
        same = {
            axis: getattr(tables[-1], axis)
            for axis in ("rows", "columns")
            if tables and getattr(table, axis).equals(getattr(tables[-1], axis))
        }
        tables.append(replace(table, **same))
    tables = counters.choose_strand(tables)
    for position, name in enumerate(names):
        with concerning(name):
            tables[position] = samples_in_rows(tables[position], reading.genes_in, known)
    if len(tables) > 1 and all(len(table.rows) == 1 and "study" not in table.rows for table in tables):
        tables, names = (
            [stack_samples(tables, names)],
            [f"{names[0]} and {count(len(names) - 1, 'other file')}"],
        )
    tables, names, sheet = _chosen(tables, names, samples, reading)
    reader, studies = _Reader(reading, read_probe_map(reading.id_map) if reading.id_map else {}), []
    for position, (table, name) in enumerate(zip(tables, names, strict=True)):
        with (
            concerning(name),
            prefixed(
                None if position >= _FILES_WITH_NOTES else f"{name}: " if name and len(tables) > 1 else ""
            ),
        ):
            studies.append(reader.study(table, name))
    if len(studies) > _FILES_WITH_NOTES:
        note(
            f"Listed what was mapped, merged and dropped for the first {_FILES_WITH_NOTES} files only. "
            f"The same rules were applied to the other {len(studies) - _FILES_WITH_NOTES:,}."
        )
    study = studies[0] if len(studies) == 1 else join_studies(studies, reading.no_normalise)
    return replace(study, sheet=sheet)


def _chosen(
    tables: list[Table], names: list[str], samples: Sheet | None, reading: Reading
) -> tuple[list[Table], list[str], pd.DataFrame]:
    """The samples are chosen first, so that one which is left out has no say even in the scale."""
    parts = []
    for table, name, title in zip(tables, names, study_names(names), strict=True):
        with concerning(name):
            require(table.values.size, "has no values.")
            check_sample_ids(table.rows.index)
        own = origin_of(table)[1]
        parts.append(own if len(tables) == 1 or "study" in own else own.assign(study=title))
    annotations = (parts[0] if len(parts) == 1 else pd.concat(parts)).rename_axis("sample")
    check_sample_ids(annotations.index)
    sheet, rows = choose_samples(
        annotations, samples, reading.where or (), still_to_exclude(reading, tables[0].record)
    )
    if len(rows) == len(annotations):
        return tables, names, sheet
    starts = np.cumsum([0, *map(len, parts)])
    kept = [
        (replace(table, values=take_rows(table.values, own - start), rows=table.rows.iloc[own - start]), name)
        for table, name, start, own in zip(
            tables, names, starts, np.split(rows, rows.searchsorted(starts[1:-1])), strict=False
        )
        if len(own)
    ]
    return [table for table, _ in kept], [name for _, name in kept], sheet


def still_to_exclude(reading: Reading, record: dict[str, Any]) -> list[str]:
    """One list serves a chain of verbs, in which an earlier one has already left those samples out."""
    done = record.get("options", {}).get("exclude") or ()
    return [name for name in reading.exclude or () if name not in done]


def origin_of(table: Table) -> tuple[Origin, pd.DataFrame]:
    """How unplait made a table, if it did, and the annotations of its samples, which are its rows."""
    if table.record:
        origin = Origin.of_run(table.record)
        return origin, origin.restore(table.rows)
    if "origin" not in table.earlier:
        return Origin(), table.rows
    origin, annotations = recall(table.earlier, table.rows)
    # Arithmetic on the frame may have brought depth back.
    same = origin.normalised and table.earlier.get("total") == float(np.nansum(table.values, dtype=float))
    return replace(origin, normalised=same), annotations


def _streams(paths: list[Path], reading: Reading, workspace: Workspace) -> bool:
    sizes = {}
    for path in paths:
        with concerning(path):
            sizes[path] = estimated_values(path)
    if not workspace.always_stream and sum(sizes.values()) <= STREAM_ABOVE_VALUES:
        return False
    if not any(workspace.folder.glob("converted-*")):  # type: ignore[union-attr]
        workspace.require_disk(4 * sum(size for path, size in sizes.items() if path.suffix not in CONTAINERS))
    workspace.inputs = key_of(
        reading,
        *((str(path.resolve()), workspace.watch(path)) for path in [*paths, *filter(None, [reading.id_map])]),
    )
    return True


def as_table(source: object, reading: Reading) -> Table:
    if isinstance(source, Table):
        return source
    if isinstance(source, str | Path):
        return from_one_fit(read_table(source, reading.layer), Path(source))
    if isinstance(source, pd.Series):
        source = source.to_frame().T
    if isinstance(source, pd.DataFrame):
        return from_one_fit(table_from_frame(source, "columns"), None)
    require(
        is_anndata(source),
        f"expression must be a DataFrame with gene ids as columns, AnnData or a path, not {type(source).__name__}.",
    )
    return table_from_anndata(source, reading.layer)


@dataclass
class _Reader:
    """Turns oriented tables into studies. One with the ids of the table before it reuses their mapping."""

    reading: Reading
    id_map: dict[str, str]
    _named: tuple[pd.DataFrame, np.ndarray, str, bool] | None = None
    _context: tuple[object, ...] = ()
    _mergings: dict[str, Merging] = field(default_factory=dict)

    def study(self, table: Table, source: str) -> Study:
        earlier, reading, lazy = table.earlier, self.reading, isinstance(table.values, Rows)
        samples = table.rows.index.rename("sample")
        values = (
            table.values
            if lazy or table.values.dtype in (np.float32, np.float64)
            else table.values.astype(float)
        )
        keep_ids = reading.keep_ids or earlier.get("keep_ids", False)
        # The same ids can be other genes on another platform, or in another species.
        context = table.platform, table.probe_map, table.species, earlier.get("species"), keep_ids
        if not self._named or self._named[0] is not table.columns or context != self._context:
            with prefixed(None) if earlier else nullcontext():
                self._named = (
                    table.columns,
                    *name_genes(table, reading.species or earlier.get("species"), keep_ids, self.id_map),
                )
            self._context, self._mergings = context, {}
        _, names, species, transcripts = self._named
        for text in earlier.get("notes", ()):
            note(text, repeat=True)
        scale, base, zeros_are_missing = self._scale(table.with_values(values), samples)
        if zeros_are_missing:
            note("Took zeros to mean not measured. If they are real values, say --zeros real.")
            values = mapped(values, lambda rows: np.where(rows == 0, np.nan, rows), values.shape[1])
        if reading.no_normalise and scale in COUNTED:
            note(
                "Counts are always scaled by their depth. To leave these as they are, say --scale linear too."
            )
        if scale == CT:
            note(f"Read Ct values, and took {_LAST_CYCLE} − Ct as log2 expression, so that higher is more.")
            values, scale = mapped(values, lambda rows: _LAST_CYCLE - rows, values.shape[1]), "log"
        rule = (
            "sum"
            if scale in ("counts", "coverage") or (transcripts and scale == "linear")
            else reading.collapse
        )
        merging = self._mergings[rule] = self._mergings.get(rule) or Merging.plan(names, rule)
        values = mapped(
            values,
            lambda rows: _without_infinities(merging.apply(rows), counted=not lazy),
            len(merging.genes),
        )
        kind = "features" if species == OTHER else f"{species} genes"
        note(
            f"Read {count(len(samples), 'sample')} and {len(merging.genes):,} {kind}, as {DESCRIPTIONS[scale]}{', in blocks' * lazy}.",
            repeat=bool(earlier),
        )
        lengths = None
        if column := next((name for name in table.columns if str(name).lower() == "length"), None):
            lengths = pd.to_numeric(table.columns[column], errors="coerce").groupby(names).max()
        sheet, origin = pd.DataFrame(index=samples), origin_of(table)[0]
        origin = replace(origin, normalised=origin.normalised or reading.no_normalise)
        return Study(values, merging.genes, sheet, scale, species, keep_ids, source, lengths, base, origin)

    def _scale(self, table: Table, samples: pd.Index) -> Scale:
        stated, zeros, earlier = self.reading.scale or table.scale, self.reading.zeros, table.earlier
        genes = table.columns.index if self._named is None else pd.Index(self._named[1]).fillna("")
        rows = slice(16) if stated in COUNTED and isinstance(table.values, Rows) else probe_rows(table.values)
        values = table.values[rows]
        if table.record and not self.reading.scale and "base" in table.record:
            return Scale(table.record["scale"], table.record["base"], zeros == "missing")
        if stated:
            return settle_scale(values, genes, stated, zeros)
        some = examined(values, table.columns.index)
        # pandas carries attrs through arithmetic, so a scale holds only while the values look as they did.
        if "looked_like" in earlier and earlier["looked_like"] == detect_scale(some):
            if earlier["total"] == float(np.nansum(values, dtype=float)):
                return Scale(earlier["scale"], earlier["base"], zeros == "missing")
            return settle_scale(values, genes, earlier["scale"], zeros)
        scale = settle_scale(values, genes, None, zeros)
        require(scale.kind not in UNCLEAR, UNCLEAR.get(scale.kind, ""))
        check_one_scale(some, samples[rows])
        return scale


def _without_infinities(values: np.ndarray, counted: bool) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        if np.isfinite(values @ np.ones(values.shape[1], values.dtype)).all():
            return values
    if counted:
        note(
            f"Treated {count(int(np.sum(~np.isfinite(values))), 'missing or infinite value')} as not measured."
        )
    return np.where(np.isinf(values), np.nan, values)
