"""Excel and OpenDocument workbooks."""

import re
import struct
from contextlib import suppress
from datetime import timedelta
from operator import attrgetter
from typing import IO
from xml.etree.ElementTree import ParseError
from zipfile import ZipFile

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from engine.errors import InputError
from engine.io import limits
from engine.io.cell_parsing import convert_percent_to_fraction
from engine.io.grid import SEPARATOR, format_cell
from engine.io.legends import MAX_LEGEND_COLUMNS, MAX_LEGEND_ROWS, find_label_indices
from engine.io.raw_table import RawTable, choose_sheet, create_corrupt_file_error, create_encrypted_file_error
from engine.io.readers.delimited import parse_lines
from engine.io.readers.sheet_cells import count_hidden_rows, iterate_sheet_parts
from engine.io.readers.stray_cells import TrimmedWorkbook, check_xls_ranges, trim_workbook
from engine.messages import Message
from engine.parallel import Progress, raise_if_cancelled
from engine.settings.reading import FileChoices
from engine.text import format_count, format_list

ANNOTATION_SHEET = re.compile(r"annotations?$|explanation|^data (key|dictionary)|^sample meta data$", re.I)


def read_workbook(stream: IO[bytes], choices: FileChoices, progress: Progress) -> RawTable:
    is_archive = stream.read(2) == b"PK"
    trimmed = _trim_stray_cells(stream, is_archive, progress)
    try:
        book = CalamineWorkbook.from_filelike(trimmed.stream)
        metadata = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        sheets = {sheet.name: _load_sheet(book, sheet.name) for sheet in metadata}
    except PasswordError:
        raise create_encrypted_file_error() from None
    except CalamineError as error:
        if "Cell limit" in str(error):
            raise limits.create_size_error(limits.MAX_CELLS, "cells") from None
        stream.seek(0)
        is_encrypted = "EncryptedPackage".encode("utf-16-le") in stream.read()
        raise create_encrypted_file_error() if is_encrypted else create_corrupt_file_error(error) from None
    sizes = {
        sheet.name: (sheet.visible == SheetVisibleEnum.Visible)
        and (trimmed.cell_counts.get(sheet.name) or _estimate_table_size(sheets[sheet.name]))
        for sheet in metadata
    }
    if any(size for name, size in sizes.items() if not ANNOTATION_SHEET.search(name)):
        sizes = {name: 0 if ANNOTATION_SHEET.search(name) else size for name, size in sizes.items()}
    name = choose_sheet(sizes, choices.sheet, "sheet")
    if name in trimmed.errors:
        raise trimmed.errors[name]
    limits.check_cells(sheets[name].total_height, sheets[name].total_width)
    lines = []
    has_points = has_durations = False
    for row in sheets[name].iter_rows(preserve_errors=True) if sheets[name].height else ():
        raise_if_cancelled(progress)
        has_points = has_points or any(isinstance(cell, float) and cell % 1 for cell in row)
        has_durations = has_durations or timedelta in map(type, row)
        # Floats are the bulk of a table, so they are formatted inline.
        cells = [repr(cell).removesuffix(".0") if type(cell) is float else _format_sheet_cell(cell) for cell in row]
        lines.append(SEPARATOR.join(cells))
    with suppress(MergedCellsNotSupported):
        _fill_merged_cells(lines, sheets[name])
    if is_archive:
        has_points |= _convert_percent_text(lines, trimmed.stream, sheets[name])
    raw = parse_lines("workbook", lines, "", choices, progress, has_points or has_durations)
    raw.sheet, raw.sheets, raw.row_lengths = name, tuple(sheets), None
    raw.legends = {
        other: rows for other, sheet in sheets.items() if other != name and (rows := _read_legend_rows(sheet))
    }
    if has_durations:
        raw.notes.append(Message("durations_in_hours", "Durations are read as hours."))
    if is_archive:
        with ZipFile(trimmed.stream) as archive:
            if hidden_count := count_hidden_rows(archive, name):
                template = t"{format_count(hidden_count, 'hidden or filtered row')} read like the others."
                raw.notes.append(Message("hidden_rows", template))
    if references := trimmed.stray_cells.get(name):
        raw.notes.append(
            Message(
                "stray_cells",
                t"{format_count(len(references), 'stray cell')} far from the table skipped: {format_list(references)}.",
            )
        )
    return raw


def _trim_stray_cells(stream: IO[bytes], is_archive: bool, progress: Progress) -> TrimmedWorkbook:
    stream.seek(0)
    if not is_archive:
        check_xls_ranges(stream.read())
        stream.seek(0)
        return TrimmedWorkbook(stream)
    try:
        return trim_workbook(stream, progress)
    except InputError:
        raise
    except (ParseError, LookupError, ValueError, OverflowError, struct.error) as error:
        raise create_corrupt_file_error(error) from None


def _format_sheet_cell(cell: object) -> str:
    return "#N/A" if isinstance(cell, CellError) else format_cell(cell).replace(SEPARATOR, " ")


def _estimate_table_size(sheet: CalamineSheet) -> int:
    """Return the size of the used range or, for a small sheet, of its non-empty rows at the width of the fullest."""
    range_size = sheet.height * sheet.width
    if not 0 < range_size <= limits.MAX_SPARSE_CELLS:
        return range_size
    counts = [count for row in sheet.iter_rows() if (count := len(row) - row.count(""))]
    return len(counts) * max(counts, default=1) or 1


def _convert_percent_text(lines: list[str], stream: IO[bytes], sheet: CalamineSheet) -> bool:
    """Rewrite text such as <4.0% as <0.04 in columns of percent-formatted numbers, which are stored as fractions.

    Return whether any cell was rewritten.
    """
    fractions = {
        (row, column): fraction
        for row, line in enumerate(lines)
        if "%" in line or "％" in line
        for column, cell in enumerate(line.split(SEPARATOR))
        if (fraction := convert_percent_to_fraction(cell))
    }
    if not fractions:
        return False
    first_column = (sheet.start or (0, 0))[1]
    is_percent = np.zeros((len(lines), sheet.width), bool)
    with ZipFile(stream) as archive:
        for part in iterate_sheet_parts(archive, sheet.name):
            for cell in filter(attrgetter("is_percent"), part.iterate_cells()):
                column = cell.column - first_column
                is_percent[cell.row : cell.row + cell.row_count, column : column + cell.column_count] = True
    is_number = np.array([[type(value) in (int, float) for value in row] for row in sheet.iter_rows()])
    is_percent &= is_number
    # A feature is a column or, in a transposed sheet, a row; so either may establish the format.
    is_percent_column, is_percent_row = (
        is_percent.any(axis) & (is_percent.sum(axis) >= 0.8 * is_number.sum(axis)) for axis in (0, 1)
    )
    is_percent_row &= (is_percent & ~is_percent_column).any(axis=1)
    header_row = next(row for row, line in enumerate(lines) if line.strip(SEPARATOR))  # may hold a name such as 5%
    targets = [
        (row, column)
        for row, column in fractions
        if row > header_row and (is_percent_column[column] or is_percent_row[row])
    ]
    for row, column in targets:
        cells = lines[row].split(SEPARATOR)
        cells[column] = fractions[row, column]
        lines[row] = SEPARATOR.join(cells)
    return bool(targets)


def _read_legend_rows(sheet: CalamineSheet) -> list[list[str]]:
    if not (2 <= sheet.width <= MAX_LEGEND_COLUMNS and 2 < sheet.height <= MAX_LEGEND_ROWS):
        return []
    if not find_label_indices([format_cell(cell) for cell in sheet.to_python(nrows=1)[0]]):
        return []
    return [[format_cell(cell).strip() for cell in row] for row in sheet.to_python()]


def _load_sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _fill_merged_cells(lines: list[str], sheet: CalamineSheet) -> None:
    """Copy the value of each vertically merged cell, such as a patient's id, to all of its rows in `lines`."""
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        column = left - (sheet.start or (0, 0))[1]
        if top < min(bottom, len(lines)) and 0 <= column < sheet.width:
            value = lines[top].split(SEPARATOR)[column]
            for row in range(top + 1, min(bottom + 1, len(lines))):
                cells = lines[row].split(SEPARATOR)
                cells[column] = value
                lines[row] = SEPARATOR.join(cells)
