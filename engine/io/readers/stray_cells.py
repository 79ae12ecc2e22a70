"""Removing cells far from a sheet's table before calamine allocates the whole rectangle that they span."""

import io
import re
import struct
from collections import defaultdict
from dataclasses import dataclass, field
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray
from xlsxwriter.utility import xl_rowcol_to_cell

from engine.errors import InputError
from engine.io import limits
from engine.io.readers.sheet_cells import (
    MIN_COLUMN_GAP,
    MIN_ROW_GAP,
    Cell,
    count_shared_string_bytes,
    iterate_sheet_parts,
    read_member,
)
from engine.parallel import Progress, raise_if_cancelled

MAX_STRAY_CELLS = 20
XLS_DIMENSIONS = re.compile(rb"\x00\x02\x0e\x00..\0\0(..[\0\x01]\0.\0.[\0\x01])\0\0", re.S)


@dataclass
class TrimmedWorkbook:
    """The dictionaries are keyed by sheet name. A sheet in `errors` is empty in `stream`."""

    stream: IO[bytes]
    stray_cells: dict[str, list[str]] = field(default_factory=dict)  # references, such as XFD5000
    errors: dict[str, InputError] = field(default_factory=dict)
    cell_counts: dict[str, int] = field(default_factory=dict)  # of the sheets in `errors`


def trim_workbook(stream: IO[bytes], progress: Progress) -> TrimmedWorkbook:
    """Return the xlsx, xlsb or ods archive in `stream` without its stray cells and oversized sheets."""
    workbook = TrimmedWorkbook(stream)
    deletions: dict[str, list[list[int]]] = defaultdict(list)  # member -> ascending byte ranges
    with ZipFile(stream) as archive:
        limits.check_bytes(count_shared_string_bytes(archive), stream.seek(0, io.SEEK_END))
        for part in iterate_sheet_parts(archive):
            raise_if_cancelled(progress)
            if not part.may_be_sparse():
                continue
            cells: NDArray[np.int64] = np.fromiter(part.iterate_cells(), f"({len(Cell._fields)},)i8")
            if not len(cells):
                continue
            rows, columns, starts, stops, _, row_counts, column_counts = cells.T
            rows, columns = rows + row_counts - 1, columns + column_counts - 1
            is_stray = _find_outliers(columns, MIN_COLUMN_GAP, 2)
            is_kept = ~is_stray
            is_stray[is_kept] = _find_outliers(rows[is_kept], MIN_ROW_GAP, 1)
            is_stray &= row_counts * column_counts == 1
            rows_kept, columns_kept = rows[~is_stray], columns[~is_stray]
            range_size = (int(rows_kept.max()) + 1) * (int(columns_kept.max()) + 1)
            if range_size > limits.MAX_CELLS or limits.is_sparse_range(range_size, len(rows_kept)):
                corners = [(rows_kept[index], columns_kept[index]) for index in (-1, columns_kept.argmax())]
                workbook.errors[part.name] = _create_range_error(f"The sheet “{part.name}”", corners)
                workbook.cell_counts[part.name], is_stray[:] = len(rows_kept), True
            elif is_stray.any():
                workbook.stray_cells[part.name] = list(
                    map(xl_rowcol_to_cell, rows[is_stray], columns[is_stray], strict=True)
                )
            deletions[part.member] += np.column_stack([starts, stops])[is_stray].tolist()
        if any(deletions.values()):
            workbook.stream = _copy_without_ranges(archive, deletions)
    workbook.stream.seek(0)
    return workbook


def _find_outliers(indices: NDArray[np.int64], min_gap: int, max_per_index: int) -> NDArray[np.bool_]:
    """Mask the few cells whose row or column `indices` lie beyond `min_gap` empty ones.

    More than `max_per_index` cells in one row or column may be a sample or a feature, so they are kept.
    """
    distinct, counts = np.unique(indices, return_counts=True)
    for first in np.flatnonzero(np.diff(distinct) > min_gap) + 1:
        if counts[first:].max() <= max_per_index and counts[first:].sum() <= min(
            MAX_STRAY_CELLS, int(counts[:first].sum())
        ):
            return np.asarray(indices >= distinct[first])
    return np.zeros(len(indices), bool)


def _copy_without_ranges(archive: ZipFile, deletions: dict[str, list[list[int]]]) -> IO[bytes]:
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            content, offset = memoryview(read_member(archive, name)), 0
            with copy.open(name, "w") as member:
                for start, stop in deletions.get(name, ()):
                    member.write(content[offset:start])
                    offset = stop
                member.write(content[offset:])
    return buffer


def check_xls_ranges(content: bytes) -> None:
    """Raise `InputError` for a sparse, oversized xls file. Calamine allocates all its sheets when it opens one."""
    shapes = [struct.unpack("<I2xH", record) for record in XLS_DIMENSIONS.findall(content)]
    if sum(rows * columns for rows, columns in shapes) > max(limits.MAX_SPARSE_CELLS, 10 * len(content)):
        row_count, column_count = max(shapes, key=lambda shape: shape[0] * shape[1])
        raise _create_range_error("A sheet", [(row_count - 1, column_count - 1)])


def _create_range_error(subject: str, corners: list[tuple[int, int]]) -> InputError:
    references = " and ".join(dict.fromkeys(xl_rowcol_to_cell(row, column) for row, column in corners))
    return InputError(
        f"{subject} is too large: its cells extend to {references}.",
        "Delete any stray cells far from the table, or copy the table to a new workbook.",
    )
