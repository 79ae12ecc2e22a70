"""Convert one file to a typed table with one sample per row."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engine.data.lineages import find_taxa, parse_lineage, parse_name_lineage
from engine.data.name_patterns import is_id_heading, normalize_name
from engine.data.study import Lineage, Source
from engine.errors import InputError, create_unknown_name_error
from engine.io.column_kinds import find_taxon_columns
from engine.io.dataframes import order_levels
from engine.io.layout import Layout
from engine.io.orientation import find_orientation, transpose_layout
from engine.io.raw_table import RawTable
from engine.io.roles import choose_id_column, find_ignored_columns, find_label_columns
from engine.io.type_inference import MISSING_CODE, TypedColumns, infer_column_types
from engine.messages import Message, quote_ids
from engine.settings.reading import ROW_NUMBERS, FileChoices, Orientation
from engine.text import deduplicate_names, format_count, format_list, format_number_exactly

MICROBIOME_INDEX_HEADINGS = ("otu id", "otu", "asv", "asv id", "clade name", "taxon", "taxa", "taxonomy", "genus")
SENTINELS = (-99, -999, -9999)
MAX_ID_CANDIDATES = 200


@dataclass
class Table:
    source: Source
    id_name: str | None  # None if the rows are only numbered
    ids: list[str]  # the original text; may be duplicated or empty
    names: tuple[str, ...]
    typed: TypedColumns
    ignored: dict[str, str]
    taxa: dict[str, Lineage]
    notes: list[Message]

    def get_cells(self, name: str) -> list[str]:
        if name not in self.typed.levels:
            return list(map(format_number_exactly, self.typed.values[:, self.names.index(name)].tolist()))
        levels = (*self.typed.levels[name], "")
        codes = np.nan_to_num(self.typed.values[:, self.names.index(name)], nan=-1).astype(np.intp)
        return [levels[code] for code in codes.tolist()]


def build_table(
    path: Path, raw: RawTable, layout: Layout, choices: FileChoices, hint: Orientation | None = None
) -> Table:
    """Orient and type the cells in `layout`. `hint` is the orientation whose ids match the other files."""
    orientation = raw.orientation or choices.orientation or hint or find_orientation(layout)
    corner = layout.names[0]
    ids, lineages = None, dict(raw.lineages)
    if orientation == "columns":
        ids, layout, lineage_texts = transpose_layout(layout, has_only_samples=raw.orientation is not None)
    id_name: str | None = corner if is_id_heading(corner) and normalize_name(corner) != "id ref" else "sample"
    header_names = [name or f"column {column + 1}" for column, name in enumerate(layout.names)]
    names = deduplicate_names(header_names)
    notes = list(layout.notes)
    if not layout.header_row:
        notes.append(Message("no_header", "The first row reads as data, so the columns were numbered."))
    if duplicate_names := [name for name, count in Counter(header_names).items() if count > 1]:
        notes.append(
            Message(
                "duplicate_column_names",
                t"Columns that share a name are all kept, and numbered: {format_list(duplicate_names)}.",
            )
        )
    if ids is not None and lineage_texts:
        lineages = dict(zip(names, lineage_texts, strict=True))

    body = layout.body
    decimal = raw.decimal or "point"
    labels = find_label_columns(names, body, bool(corner) or not layout.header_row, decimal) if ids is None else {}
    candidates = (*([str(id_name)] if ids is not None else []), *labels, *names[:MAX_ID_CANDIDATES])
    requested_id = choices.id_column or raw.id_column
    if requested_id == ROW_NUMBERS:
        ids, id_name = None, None
    elif ids is None or requested_id not in (None, id_name):
        id_name = requested_id or choose_id_column(labels, names)
        if id_name is not None:
            if id_name not in names:
                raise create_unknown_name_error("column", id_name, names)
            id_index = names.index(id_name)
            ids = body.get_column(id_index)
            body = body.take(columns=np.delete(np.arange(len(names)), id_index))
            names = names[:id_index] + names[id_index + 1 :]
            labels.pop(id_name, None)
    if not names or not body.shape[0]:
        raise InputError(
            "The file holds a single column, or no samples.",
            "Check that its cells are separated by commas, semicolons or tabs.",
        )

    categories = layout.categories | raw.categories.keys()
    typed = infer_column_types(body, names, decimal, choices.missing, labels, categories, raw.detection_limits)
    typed.descriptions = {name: raw.descriptions[name] for name in names if name in raw.descriptions}
    for name, (order, is_ordinal) in raw.categories.items():
        if name in typed.levels:
            order_levels(typed, name, names.index(name), order, is_ordinal)
    _mask_sentinels(typed, names)
    is_microbiome = raw.is_microbiome or (
        orientation == "columns" and normalize_name(corner) in MICROBIOME_INDEX_HEADINGS
    )
    numeric = [name for name in names if name not in typed.levels]
    taxa = (
        {name: parse_name_lineage(name) for name in numeric}
        if is_microbiome and not typed.levels
        else find_taxa(numeric)
    )
    taxa |= {name: parse_lineage(lineages[name]) or parse_name_lineage(name) for name in numeric if name in lineages}
    if not taxa and (detected := find_taxon_columns(names, typed.values, typed.levels)).are_abundances:
        taxa = dict.fromkeys(detected.names, ())

    ids = ids or [str(row + 1) for row in range(body.shape[0])]
    duplicates = tuple(sample for sample, count in Counter(ids).items() if count > 1 and sample)
    if duplicates:
        notes.append(
            Message(
                "duplicate_ids", t"{format_count(len(duplicates), 'id')} on more than one row: {quote_ids(duplicates)}."
            )
        )
    if blank_count := ids.count(""):
        notes.append(
            Message("missing_ids", t"{format_count(blank_count, 'row')} without an id, kept and named by position.")
        )
    used = FileChoices(
        sheet=raw.sheet,
        header_row=None if raw.has_fixed_header else layout.header_row,
        orientation=None if raw.orientation else orientation,
        id_column=id_name or ROW_NUMBERS,
        encoding=raw.encoding,
        decimal=raw.decimal,
        missing=choices.missing,
        repair_ids=choices.repair_ids,
    )
    source = Source(
        path,
        raw.format,
        choices,
        used,
        sheets=raw.sheets,
        id_candidates=tuple(dict.fromkeys([*candidates, ROW_NUMBERS])),
        shape=body.shape,
        duplicates=duplicates,
    )
    ignored = find_ignored_columns(names, typed, list(labels), taxa)
    ignored |= {name: raw.ignored[name] for name in names if name in raw.ignored}
    if id_name == "column 1" and "sample" not in names:
        id_name = "sample"
    return Table(source, id_name, ids, names, typed, ignored, taxa, notes + typed.build_notes())


def _mask_sentinels(typed: TypedColumns, names: tuple[str, ...]) -> None:
    """Replace SENTINELS with NaN in place, in columns that are otherwise non-negative."""
    minima = np.fmin.reduce(typed.values, axis=0)
    for column in np.flatnonzero(np.isin(minima, SENTINELS)).tolist():
        values = typed.values[:, column]
        is_sentinel = np.isin(values, SENTINELS)
        if not (values[~is_sentinel] < 0).any():
            values[is_sentinel] = np.nan
            typed.record_anomaly(MISSING_CODE, names[column], int(is_sentinel.sum()))
