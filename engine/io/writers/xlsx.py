"""Tables as the sheets of one Excel workbook.

XlsxWriter lays out the workbook and its headers. The rows are added here, from whole columns at a time, because
XlsxWriter keeps only 16 of a number's 17 digits and needs a minute for a million rows.
"""

import io
import re
import zipfile
from collections.abc import Mapping
from functools import partial
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name, xl_range

from engine.io.atomic_write import write_atomically
from engine.parallel import Progress, open_workers, split_range

MAX_SHEET_ROWS = 1_048_575  # Excel's limit, less the header; a longer table continues in another sheet
MAX_CELL_LENGTH = 32_767  # Excel's limit
FIRST_ROW = 2  # 1-based, below the header
ROWS_PER_CHUNK = 10_000
WIDTH_SAMPLE_ROWS = 100
MAX_COLUMN_WIDTH = 90
# Control characters, which XML cannot hold, and literal text that Excel would decode as an `_xHHHH_` escape.
ESCAPE_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write_sheets(tables: Mapping[str, pd.DataFrame], path: Path, progress: Progress | None = None) -> None:
    """A sheet for each table, without its index. Text is stored as text, so nothing in it can run as a formula."""
    sheets = {
        name if not start else f"{name} {start // MAX_SHEET_ROWS + 1}": table.iloc[start:stop]
        for name, table in tables.items()
        for start, stop in split_range(max(len(table), 1), MAX_SHEET_ROWS)
    }
    parts = {f"xl/worksheets/sheet{number}.xml": table for number, table in enumerate(sheets.values(), 1)}
    row_count, written_row_count = max(1, sum(map(len, parts.values()))), 0
    with (
        open_workers(progress=progress) as workers,
        zipfile.ZipFile(_build_template(sheets)) as template,
        write_atomically(path) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as workbook,
    ):
        for name in template.namelist():
            if name not in parts:
                workbook.writestr(name, template.read(name))
                continue
            table = parts[name]
            head, closing, tail = template.read(name).decode().partition("</sheetData>")
            cell_range = xl_range(0, 0, len(table), table.shape[1] - 1)
            with workbook.open(name, "w") as part:
                part.write(re.sub('<dimension ref="[^"]*"', f'<dimension ref="{cell_range}"', head, count=1).encode())
                sheet_workers = workers.slice_progress(
                    written_row_count / row_count, (written_row_count + len(table)) / row_count
                )
                for rows in sheet_workers.map(
                    f"Writing {path.name}", partial(_serialize_rows, table), split_range(len(table), ROWS_PER_CHUNK)
                ):
                    part.write(rows)
                written_row_count += len(table)
                part.write((closing + tail).encode())


def _build_template(sheets: Mapping[str, pd.DataFrame]) -> io.BytesIO:
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as workbook:
        header_format = workbook.add_format({"bold": True, "bottom": 1})
        for name, table in sheets.items():
            sheet = workbook.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            for column_index, (title, values) in enumerate(table.items()):
                sheet.write_string(0, column_index, str(title), header_format)
                sheet.set_column(column_index, column_index, _estimate_column_width(str(title), values))
    return file


def _estimate_column_width(title: str, values: pd.Series) -> int:
    texts = [] if pd.api.types.is_float_dtype(values) else map(str, values.iloc[:WIDTH_SAMPLE_ROWS].dropna())
    return min(MAX_COLUMN_WIDTH, 2 + max(11, len(title), *map(len, texts)))


def _serialize_rows(table: pd.DataFrame, row_range: tuple[int, int]) -> pyarrow.Buffer:
    row_numbers = pyarrow.array(np.arange(*row_range) + FIRST_ROW).cast(pyarrow.string())
    cells = [
        _concatenate(
            f'<c r="{xl_col_to_name(column_index)}', row_numbers, '"', _serialize_column(values), "</c>"
        ).fill_null("")
        for column_index, (_, values) in enumerate(table.iloc[slice(*row_range)].items())
    ]
    rows = _concatenate('<row r="', row_numbers, '">', *cells, "</row>")
    return pyarrow.compute.binary_join(pyarrow.ListArray.from_arrays([0, len(rows)], rows), "")[0].as_buffer()


def _serialize_column(values: pd.Series) -> pyarrow.Array:
    """Return the XML that follows each cell's reference attribute; null for an empty cell."""
    if values.dtype.kind in "iuf" and not np.isinf(values).any():
        return _concatenate("><v>", pyarrow.array(values, from_pandas=True).cast(pyarrow.string()), "</v>")
    if values.dtype == object:  # `factorize` would merge True and 1
        return pyarrow.array(map(_serialize_cell, values), pyarrow.string())
    codes, distinct = pd.factorize(values)
    return pyarrow.array(map(_serialize_cell, distinct), pyarrow.string()).take(pyarrow.array(codes, mask=codes < 0))


def _serialize_cell(value: object) -> str | None:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool):
        return f' t="b"><v>{value:d}</v>'
    if pd.isna(value) or value == "":
        return None
    if isinstance(value, int | float) and np.isfinite(value):
        return f"><v>{value!r}</v>"
    text = ESCAPE_PATTERN.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value)[:MAX_CELL_LENGTH])
    return f' t="inlineStr"><is><t xml:space="preserve">{escape(text)}</t></is>'


def _concatenate(*pieces: str | pyarrow.Array) -> pyarrow.Array:
    return pyarrow.compute.binary_join_element_wise(*pieces, "")
