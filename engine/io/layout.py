"""Locate the header and the data rows in a grid."""

import re
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from engine.data.name_patterns import is_feature_id_heading, is_id_heading, mask_digits
from engine.data.numeric_identifiers import is_sequence
from engine.errors import InputError
from engine.io.cell_parsing import UNIT, CellKind, parse_cell
from engine.io.footers import PROSE, remove_footer_rows
from engine.io.grid import EMPTY, NUMBER, Grid
from engine.io.raw_table import RawTable, create_corrupt_file_error
from engine.messages import Message, quote_cells
from engine.parallel import split_range
from engine.text import format_count

UNIT_CELL = re.compile(rf"[(\[].*[)\]]|{UNIT}|\S+/\S+|units?|a\.?u\.?|[mμnp]m(ol)?|m|h|min|days?|bpm|ppm|score|counts?")
QIIME_ID_HEADING = re.compile(r"(?i:id|sample[- ]?id)|#Sample ?ID|sample_name")
NO_UNIT = ("", "-", "–")
LOOKAHEAD = 40
MAX_UNIT_ROWS = 3


@dataclass
class Layout:
    header_row: int  # counted from 1; 0 if there is none
    names: list[str]
    body: Grid
    categories: set[str] = field(default_factory=set)
    notes: list[Message] = field(default_factory=list)


def find_layout(raw: RawTable, header_row: int | None) -> Layout:
    """Separate the header and body of `raw`. `header_row` is 1-based; 0 means no header, and None detects it."""
    grid = raw.grid
    if raw.has_fixed_header:
        return Layout(1, grid.get_row(0), grid.take(rows=slice(1, None)))
    filled_counts, number_counts = np.zeros((2, grid.shape[0]), np.intp)
    for start, stop in split_range(grid.shape[0], 256):
        filled_counts[start:stop] = (grid.all_token_ids[start:stop] != EMPTY).sum(axis=1)
        number_counts[start:stop] = (grid.all_token_ids[start:stop] == NUMBER).sum(axis=1)
    first_cells = grid.get_column(int(np.argmax((grid.all_token_ids[:1000] != EMPTY).any(axis=0))))
    has_hash_prefix = np.array([cell.startswith("#") for cell in first_cells])
    if header_row is None:
        header_row = _find_header(grid, filled_counts, number_counts, has_hash_prefix, first_cells)
    elif header_row > grid.shape[0] or (header_row and not filled_counts[header_row - 1]):
        raise InputError(f"Row {header_row:,} is empty, so it cannot be the header.", "Choose the row with the names.")
    layout = Layout(header_row, grid.get_row(header_row - 1) if header_row else [""] * grid.shape[1], grid)
    rows = header_row + np.flatnonzero(filled_counts[header_row:])
    width = max(sum(map(bool, layout.names)), 1) if header_row else int(filled_counts.max())

    skipped = []
    # In QIIME 2 metadata, any # starts a comment.
    is_qiime = "#q2:types" in map(str.lower, first_cells[: header_row + 5]) or (
        raw.format.startswith("tab-")
        and QIIME_ID_HEADING.fullmatch(layout.names[0])
        and has_hash_prefix[rows].sum() < len(rows) / 2
    )
    for row in rows[has_hash_prefix[rows]].tolist():
        if first_cells[row].lower() == "#q2:types":
            kinds = zip(layout.names, grid.get_row(row), strict=True)
            layout.categories = {name for name, kind in kinds if kind.lower() == "categorical"}
        is_sample = number_counts[row] or re.match(r"#( ?\d|\S*\d|N/A)", first_cells[row])
        if is_qiime or filled_counts[row] < max(2, width / 2) or not is_sample:
            skipped.append(row)
    rows = np.setdiff1d(rows, skipped)
    if comments := [first_cells[row] for row in skipped if not first_cells[row].lower().startswith("#q2:")]:
        layout.notes.append(
            Message(
                "comment_rows",
                t"{format_count(len(comments), 'comment')} among the rows skipped: {quote_cells(comments)}.",
            )
        )
    if header_row:
        header = grid.all_token_ids[header_row - 1]
        candidates = rows[number_counts[rows] == number_counts[header_row - 1]]
        repeats = [
            row for row in candidates if (grid.all_token_ids[row] == header).all() and grid.get_row(row) == layout.names
        ]
        rows = np.setdiff1d(rows, repeats)
    for _ in range(MAX_UNIT_ROWS):
        if len(rows) < 2 or number_counts[rows[0]] or not _is_units_row(grid, rows):
            break
        cells = grid.get_row(rows[0])
        if header_row and _is_header_continuation(layout.names, cells):
            layout.names = [lower or upper for upper, lower in zip(layout.names, cells, strict=True)]
            layout.notes.append(
                Message("second_header_row", t"Row {rows[0] + 1:,} is read as the second row of the header.")
            )
        else:
            layout.notes.append(
                Message("units_row", t"Row {rows[0] + 1:,} holds units or descriptions, and is not a sample.")
            )
        rows = rows[1:]
    if raw.row_lengths is not None and header_row and len(rows):
        _check_truncation(raw, rows, header_row - 1, first_cells)
    rows = remove_footer_rows(grid, rows, filled_counts, number_counts, first_cells, layout.notes)
    if not len(rows):
        raise InputError("The file has no rows of data below its header.", "Export it again, or choose another sheet.")
    if raw.row_lengths is not None and header_row:
        _check_row_lengths(raw.row_lengths, grid, rows, layout)

    is_used = np.array([bool(name) for name in layout.names])
    unnamed = np.flatnonzero(~is_used)
    is_used[unnamed] = (grid.take(rows, unnamed).get_token_ids() != EMPTY).any(axis=0)
    layout.names = [name for name, used in zip(layout.names, is_used, strict=True) if used]
    layout.body = grid.take(rows, np.flatnonzero(is_used))
    return layout


def _find_header(
    grid: Grid,
    filled_counts: NDArray[np.intp],
    number_counts: NDArray[np.intp],
    has_hash_prefix: NDArray[np.bool_],
    first_cells: list[str],
) -> int:
    content_rows = np.flatnonzero(~has_hash_prefix & (filled_counts > 0))
    if not len(content_rows):
        return int(np.argmax(filled_counts)) + 1
    # The header cell of the id column is often empty.
    widths = filled_counts + np.array([not cell for cell in first_cells]) * (filled_counts > 0)
    row = int(content_rows[np.argmax(widths[content_rows] >= 0.6 * widths[content_rows].max())])
    for later in content_rows[content_rows > row][:LOOKAHEAD].tolist():
        is_wider = widths[later] > widths[row:later].max() and number_counts[row:later].max() < widths[later] / 2
        follows_blank_row = (
            widths[later] == widths[row]
            and not filled_counts[later - 1]
            and not number_counts[later]
            and later - row < 8
        )
        follows_title = (
            later == row + 1
            and PROSE.search(first_cells[row])
            and is_id_heading(first_cells[later])
            and not _is_index_heading(first_cells[row])
        )
        if (is_wider or follows_blank_row or follows_title) and _is_header_row(
            grid, later, content_rows[content_rows > later][:LOOKAHEAD]
        ):
            row = later
    below = content_rows[content_rows > row][:LOOKAHEAD]
    is_data = _is_data_row(grid, row, below)
    hash_rows = np.flatnonzero(has_hash_prefix[:row] & (filled_counts[:row] >= max(2, filled_counts[row] * 0.6)))[
        ::-1
    ].tolist()
    for above in hash_rows:
        if _is_index_heading(first_cells[above]):
            return above + 1
    for above in hash_rows:
        if (
            filled_counts[above] >= filled_counts[row]
            and (is_data or number_counts[row] > number_counts[above])
            and first_cells[above][:4] != "#q2:"
        ):
            return above + 1
    if (
        is_data
        and row
        and filled_counts[row - 1] >= max(2, filled_counts[row] / 3)
        and not number_counts[row - 1]
        and not has_hash_prefix[row - 1]
    ):
        return row
    return 0 if is_data and not filled_counts[:row].any() else row + 1


def _is_index_heading(cell: str) -> bool:
    return is_id_heading(cell) or is_feature_id_heading(cell)


def _is_header_continuation(upper: list[str], lower: list[str]) -> bool:
    """Return whether `lower` holds column names under a spanning heading in `upper`: “Na, K, Cl” under “Labs”."""
    subheadings = [cell for name, cell in zip(upper[1:], lower[1:], strict=True) if cell and not name]
    return bool(subheadings) and not any(UNIT_CELL.fullmatch(cell.casefold()) for cell in subheadings)


def _is_header_row(grid: Grid, row: int, below: NDArray[np.intp]) -> bool:
    """Return whether `row` holds text above the numeric columns of the rows `below`."""
    cells = grid.get_row(row)
    is_numeric = (grid.take(rows=below).get_token_ids() == NUMBER).any(axis=0)
    numeric_headings = [cell for cell, numeric in zip(cells, is_numeric, strict=True) if numeric and cell][:LOOKAHEAD]
    text_headings = [
        cell
        for cell in numeric_headings
        if (cell == "Na" or parse_cell(cell).kind is CellKind.TEXT) and not UNIT_CELL.fullmatch(cell.lower())
    ]
    return len(set(text_headings)) > len(numeric_headings) / 2 or (not numeric_headings and is_id_heading(cells[0]))


def _is_data_row(grid: Grid, row: int, below: NDArray[np.intp]) -> bool:
    """Return whether `row` holds numbers, and text with the same patterns as in the rows `below`."""
    cells = grid.get_row(row)
    is_number = grid.all_token_ids[row] == NUMBER
    if (
        not len(below)
        or not cells[0]
        or not (is_number.any() or re.search(r"\d", cells[0]))
        or _is_index_heading(cells[0])
    ):
        return False
    if is_sequence(grid.all_numbers[row, is_number]):
        return False
    text_columns = np.flatnonzero(grid.all_token_ids[row] > EMPTY)[:LOOKAHEAD]
    return all(
        mask_digits(cells[column]) in map(mask_digits, cells_below)
        or parse_cell(cells[column]).kind is not CellKind.TEXT
        for column, cells_below in zip(text_columns, grid.take(below, text_columns).get_text().T, strict=True)
    )


def _is_units_row(grid: Grid, rows: NDArray[np.intp]) -> bool:
    """Return whether `rows[0]` holds units or descriptions above numeric columns.

    In contrast, the class row of a transposed table has a name and few distinct values.
    """
    cells = grid.get_row(rows[0])
    is_numeric = (grid.take(rows=rows[1:LOOKAHEAD]).get_token_ids() == NUMBER).any(axis=0)
    numeric_headings = [cell for cell, numeric in zip(cells, is_numeric, strict=True) if numeric and cell][:500]
    words = [cell.casefold() for cell in numeric_headings if parse_cell(cell.strip("()")).kind is CellKind.TEXT]
    if cells[0] in NO_UNIT and all(UNIT_CELL.fullmatch(cell.casefold()) for cell in cells if cell not in NO_UNIT):
        return True
    if not words or len(words) < len(numeric_headings) / 2:
        return False
    units = sum(bool(UNIT_CELL.fullmatch(word)) for word in words if word != "m")
    is_labelled = re.fullmatch(r"|[-–]|[(\[]?(units?|einheit(en)?|単位|单位)[)\]]?:?", cells[0], re.I)
    if is_labelled or units >= len(words) / 2:
        return True
    is_like_ids = mask_digits(cells[0]) in map(mask_digits, grid.take(rows[1:LOOKAHEAD], [0]).get_column(0))
    # A patient whose tests all failed still has a sex or a diagnosis that others have too.
    head = grid.take(rows[:LOOKAHEAD], np.flatnonzero(~is_numeric)).get_token_ids()
    has_shared_level = ((head[0] > EMPTY) & (head[1:] == head[0]).any(axis=0)).any()
    return len(set(words)) == len(words) > 1 and not is_like_ids and not has_shared_level


def _check_truncation(raw: RawTable, rows: NDArray[np.intp], header: int, first_cells: list[str]) -> None:
    assert raw.row_lengths is not None
    lengths, last = raw.row_lengths, rows[-1]
    is_short = lengths[last] < lengths[header] and (lengths[rows[:-1]] >= lengths[header]).all()
    is_data = lengths[last] > 1 or re.fullmatch(r"\w\S*", first_cells[last])
    if raw.ends_mid_line and last == len(lengths) - 1 and is_short and is_data:
        raise create_corrupt_file_error(f"line {last + 1:,} stops after {lengths[last]:,} of {lengths[header]:,} cells")


def _check_row_lengths(lengths: NDArray[np.intp], grid: Grid, rows: NDArray[np.intp], layout: Layout) -> None:
    header_length = int(lengths[layout.header_row - 1])
    overflows = (grid.take(rows, slice(header_length, None)).get_token_ids() != EMPTY).any(axis=1)
    if overflows.any() and (lengths[rows] == header_length + 1).all():  # R omits the header cell of its row names
        layout.names = ["", *layout.names[:-1]]
    elif overflows.any():
        row = rows[overflows][0]
        raise InputError(
            f"Line {row + 1:,} has {lengths[row]:,} cells, but the header on line {layout.header_row:,} "
            f"has {header_length:,}.",
            "Put quotation marks around any value that holds the separator, or choose another header row.",
        )
    elif len(short := rows[lengths[rows] < len(np.trim_zeros(np.array(list(map(len, layout.names))), "b"))]):
        layout.notes.append(
            Message(
                "short_lines",
                t"{format_count(len(short), 'line')} shorter than the header (first: line "
                t"{short[0] + 1:,}); the last cells "
                t"are counted as missing.",
            )
        )
