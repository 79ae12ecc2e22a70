"""Rows that describe the features, under the header or at the foot: Biocrates, Olink wide and Nightingale."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from engine.data.name_patterns import is_id_heading, normalize_name
from engine.io.grid import EMPTY, NUMBER, Grid
from engine.io.layout import LOOKAHEAD, Layout, find_layout
from engine.io.raw_table import RawTable
from engine.messages import Message, quote_cells
from engine.text import deduplicate_names, format_count

LIMIT_LABELS = {
    "lod": re.compile(r"(max |plate )?l?lod( .*)?|limit of detection|detection limit"),
    "lloq": re.compile(r"l?loq( .*)?"),
    "uloq": re.compile(r"uloq( .*)?"),
}
# One of these must be present, since “Class” or “Group” alone may be the outcome of a transposed table.
DISTINCTIVE_LABEL = re.compile(
    "|".join([*(pattern.pattern for pattern in LIMIT_LABELS.values()), "success|olink ?id|missing data freq.*"])
)
OTHER_LABEL = re.compile(r"units?|class|(sub)?group|panel|uni ?prot( id)?|normali[sz]ation|assay warning|lql|gene id")
CLASS_LABELS = ("class", "group")
RUN_DETAIL = re.compile(
    r".*bar ?code|plate .*|well( .*)?|qc .*|(run|injection) number|measurement time|op|org info|submission name"
    r"|sample (type|volume|description)|material|species|collection date|cell (number|extraction volume.*)|project code"
    r"|tissue factor.*|calibration|lod algorithm|sample identification"
)
BIOCRATES_IDS = ("sample identification", "sample bar code")
MAX_LABEL_COLUMN = 40
MAX_TITLE_ROWS = 5


class AnnotationRows(NamedTuple):
    header_row: int | None  # counted from 1; None if the rows are only at the foot
    label_column: int
    rows: list[int]


def extract_annotation_rows(raw: RawTable, header_row: int | None) -> Layout | None:
    """Return the layout of `raw` without its annotation rows, or None if it has none.

    The rows are blanked in `raw.grid`, and their limits and classes go to `raw`. `header_row` is the user's choice.
    """
    grid = raw.grid
    found = _find_biocrates_rows(grid) or _find_labelled_rows(grid)
    if not found or (found.header_row and header_row not in (None, found.header_row)):
        return None
    header_row, column, rows = found.header_row or header_row, found.label_column, found.rows
    labels = grid.take(rows).get_column(column)
    texts, numbers = grid.take(rows).get_text(), grid.take(rows).get_numbers()
    grid.all_token_ids[rows], grid.all_numbers[rows] = EMPTY, np.nan

    layout = find_layout(raw, header_row)
    columns = layout.body.columns
    if layout.names and normalize_name(layout.names[0]) == "assay":  # Olink labels the row, and not the ids
        layout.names[0] = "Sample ID"
    names = deduplicate_names(name or f"column {index + 1}" for index, name in enumerate(layout.names))
    _store_limits(raw, names, labels, numbers[:, columns])
    is_feature = (columns > column) & (texts[:, columns] != "").any(axis=0)
    for label, classes in zip(labels, texts[:, columns], strict=True):
        if normalize_name(label) in CLASS_LABELS:
            raw.memberships += _assign_classes(np.array(names)[is_feature].tolist(), classes[is_feature])
    raw.orientation = "rows"
    raw.id_column = _choose_id_column(names, layout.body)
    raw.ignored |= {
        name: "bookkeeping"
        for name, heading, index in zip(names, layout.names, columns, strict=True)
        if RUN_DETAIL.fullmatch(normalize_name(name)) or (not heading and index != column)
    }
    labels = [label for label in labels if label]
    count = format_count(len(labels), "row")
    layout.notes.append(
        Message("annotation_rows", t"{count} read as describing the features, not as samples: {quote_cells(labels)}.")
    )
    return layout


def _find_biocrates_rows(grid: Grid) -> AnnotationRows | None:
    """Find the rows between Biocrates' header and the first sample bar code. They may also hold a colour legend."""
    for header, cells in enumerate(grid.take(slice(MAX_TITLE_ROWS), slice(MAX_LABEL_COLUMN)).get_text()):
        words = list(map(normalize_name, cells))
        if "sample bar code" in words and "measurement time" in words:
            has_bar_code = grid.all_token_ids[header + 1 :, words.index("sample bar code")] != EMPTY
            rows = list(range(header + 1, header + 1 + int(has_bar_code.argmax()))) if has_bar_code.any() else []
            return AnnotationRows(header + 1, words.index("measurement time"), rows) if rows else None
    return None


def _find_labelled_rows(grid: Grid) -> AnnotationRows | None:
    """Find the runs of rows with known labels that adjoin the header or end the table."""
    row_count = grid.shape[0]
    edge_rows = sorted({*range(row_count)[:LOOKAHEAD], *range(row_count)[-LOOKAHEAD:]})
    cells = dict(zip(edge_rows, grid.take(edge_rows, slice(MAX_LABEL_COLUMN)).get_text(), strict=True))
    if (anchor := _find_anchor(grid, cells)) is None:
        return None
    anchor_row, column = anchor

    def is_annotation(row: int) -> bool:
        if row not in cells:
            return False
        words = normalize_name(cells[row][column])
        is_known = DISTINCTIVE_LABEL.fullmatch(words) or OTHER_LABEL.fullmatch(words)
        return bool(is_known or (grid.all_token_ids[row] == EMPTY).all())

    foot = list(takewhile(is_annotation, range(row_count - 1, -1, -1)))
    if anchor_row in foot:
        return AnnotationRows(None, column, foot[::-1])
    above = takewhile(
        lambda row: row in cells and (is_annotation(row) or not cells[row][column]), range(anchor_row, -1, -1)
    )
    header = min(above) - 1
    # Among the samples, such a label is the name of a quality control.
    if header not in cells or (grid.all_token_ids[header] == NUMBER).mean() > 0.25:
        return None
    below = takewhile(is_annotation, range(anchor_row, row_count))
    return AnnotationRows(header + 1, column, sorted({*range(header + 1, anchor_row), *below, *foot}))


def _choose_id_column(names: Sequence[str], body: Grid) -> str | None:
    """Return the first of Biocrates' id columns that is filled in, or None."""
    columns = {normalize_name(name): column for column, name in enumerate(names)}
    filled = (columns[word] for word in BIOCRATES_IDS if word in columns and all(body.get_column(columns[word])))
    return next((names[column] for column in filled), None)


def _find_anchor(grid: Grid, cells: dict[int, np.ndarray]) -> tuple[int, int] | None:
    """Return the row and column of the first distinctive label that starts one of the rows in `cells`."""
    for row, row_cells in cells.items():
        column = next((index for index, cell in enumerate(row_cells) if cell), 0)
        label = row_cells[column]
        if row and label[:1].isalpha() and DISTINCTIVE_LABEL.fullmatch(normalize_name(label)):
            others = [other[column] for other in cells.values() if other[column]]
            # “LOD” may also be a value in a column of measurements, and “Success” a level.
            is_label = others.count(label) == 1 and (label.casefold() != "success")
            has_numbers = (grid.take(list(cells), [column]).get_token_ids() == NUMBER).any()
            if is_label and (not has_numbers or any(is_id_heading(cell) or cell == "Assay" for cell in others)):
                return row, column
    return None


def _store_limits(raw: RawTable, names: Iterable[str], labels: list[str], numbers: np.ndarray) -> None:
    """Store each column's limits, the median over plates. `numbers` has shape (len(labels), column_count)."""
    for key, pattern in LIMIT_LABELS.items():
        limits = numbers[[bool(pattern.fullmatch(normalize_name(label))) for label in labels]]
        for name, plate_limits in zip(names, limits.T, strict=True):
            if len(stated := plate_limits[plate_limits > 0]):
                raw.detection_limits.setdefault(name, {})[key] = float(np.median(stated))


def _assign_classes(names: list[str], classes: Iterable[str]) -> list[tuple[str, str]]:
    """Pair `names` with `classes`, in which a blank continues the class on its left, as under a merged cell."""
    pairs, current = [], ""
    for name, cell in zip(names, classes, strict=True):
        if current := cell or current:
            pairs.append((name, current))
    return pairs
