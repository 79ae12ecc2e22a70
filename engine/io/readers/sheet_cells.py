"""The positions and formats of the cells in xlsx, xlsb and ods archives, which calamine does not expose."""

import io
import re
import shutil
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from html import unescape
from itertools import pairwise
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

from engine.io import limits

MIN_ROW_GAP, MIN_COLUMN_GAP = 1000, 100  # empty rows or columns between a table and a stray cell
XLSX_TOKEN = re.compile(rb"<(?:\w+:)?row\b([^>]*)>|<(?:\w+:)?c(\s[^>]*?)?(?:/>|>(.*?)</(?:\w+:)?c>)", re.S)
XLSX_REFERENCE = re.compile(rb"""\sr=["']([A-Z]*)(\d+)""")
XLSX_STYLE = re.compile(rb"""\ss=["'](\d+)""")
XLSX_COLUMN = re.compile(rb"""r=["']([A-Z]+)""")
XLSX_ROW = re.compile(rb"""row [^>]*?\br=["'](\d+)""")
XLSX_STRING = re.compile(rb"<(?:\w+:)?si\b")
XLSX_STRING_INDEX = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,9})<""")
MAX_SHORT_STRING_BYTES = 200  # a cell that refers to a shorter string takes little more memory than its XML
FORMAT_LITERAL = re.compile(r'"[^"]*"|[\\_*].')
BUILT_IN_PERCENT_FORMATS = ("9", "10")
ODS_TABLE = re.compile(rb'<table:table\s[^>]*?table:name="([^"]*)"[^>]*(?<!/)>')
ODS_TOKEN = re.compile(
    rb"<table:table-row\b([^>]*)>|<table:((?:covered-)?table-cell)\b([^>]*?)(?:/>|>.*?</table:\2>)", re.S
)
ODS_REPEAT = re.compile(rb'-repeated="(\d+)"')
ODS_LONG_REPEAT = re.compile(rb'-repeated="\d{3,}"')
XLSX_HIDDEN_ROW = re.compile(rb"""row [^>]*?\bhidden=["'](?:1|true)[^>]*(?<!/)>(?!</)""")
XLSB_ROW, XLSB_DIMENSION, XLSB_SHEET = 0, 148, 156  # record types
XLSB_VALUES = range(2, 12)


class Cell(NamedTuple):
    """A cell that holds a value. Indices start at 0; `start` and `stop` are byte offsets in the archive member."""

    row: int
    column: int
    start: int
    stop: int
    is_percent: bool = False
    row_count: int = 1  # ods stores a run of equal rows or cells once
    column_count: int = 1


@dataclass(frozen=True)
class SheetPart:
    name: str
    member: str
    content: bytes  # of the whole member, which in ods holds every sheet
    iterate_cells: Callable[[], Iterator[Cell]]
    may_be_sparse: Callable[[], bool]  # a fast test; if False, the sheet needs no cell-by-cell check


def read_member(archive: ZipFile, name: str) -> bytes:
    """Unlike `ZipFile.read`, decompress no more than the declared size."""
    buffer = io.BytesIO()
    with archive.open(name) as member:
        shutil.copyfileobj(member, buffer)
    return buffer.getvalue()


def count_shared_string_bytes(archive: ZipFile) -> int:
    """Return the size of an xlsx archive's shared strings, once copied to each cell; 0 if all are short."""
    tables = [read_member(archive, name) for name in archive.namelist() if name.lower().endswith("sharedstrings.xml")]
    sizes = [
        stop - start
        for table in tables
        for start, stop in pairwise([*(match.start() for match in XLSX_STRING.finditer(table)), len(table)])
    ]
    if max(sizes, default=0) <= MAX_SHORT_STRING_BYTES:
        return 0
    indices = (
        int(match[1]) for part in iterate_sheet_parts(archive) for match in XLSX_STRING_INDEX.finditer(part.content)
    )
    return sum(sizes[index] for index in indices if index < len(sizes))


def count_hidden_rows(archive: ZipFile, sheet_name: str) -> int:
    """Count the hidden or filtered rows that have cells in the xlsx sheet `sheet_name`."""
    parts = iterate_sheet_parts(archive, sheet_name)
    return sum(len(XLSX_HIDDEN_ROW.findall(part.content)) for part in parts if b"hidden=" in part.content)


def iterate_sheet_parts(archive: ZipFile, sheet_name: str | None = None) -> Iterator[SheetPart]:
    """Yield each sheet of the workbook in `archive`, or only the one named `sheet_name`."""
    members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
    if "content.xml" in members:
        content = read_member(archive, members["content.xml"])
        for table in ODS_TABLE.finditer(content):
            if sheet_name in (None, name := unescape(table[1].decode())):
                span = content, table.end(), content.find(b"</table:table>", table.end())
                yield SheetPart(
                    name, "content.xml", content, partial(_iterate_ods, *span), partial(_has_ods_gap, *span)
                )
        return

    def read_elements(member: str, path: str) -> list[ElementTree.Element]:
        return ElementTree.fromstring(read_member(archive, members[member])).findall(path) if member in members else []

    is_binary = "xl/workbook.bin" in members
    if is_binary:
        names = dict(_iterate_xlsb_sheets(read_member(archive, members["xl/workbook.bin"])))
    else:
        sheets = read_elements("xl/workbook.xml", "{*}sheets/*")
        names = {value: sheet.attrib["name"] for sheet in sheets for key, value in sheet.items() if key.endswith("}id")}
    codes = {
        item.get("numFmtId"): item.get("formatCode", "") for item in read_elements("xl/styles.xml", "{*}numFmts/*")
    }
    codes = dict.fromkeys(BUILT_IN_PERCENT_FORMATS, "%") | codes
    styles = read_elements("xl/styles.xml", "{*}cellXfs/*")
    percent_styles = {
        index
        for index, style in enumerate(styles)
        if "%" in FORMAT_LITERAL.sub("", codes.get(style.get("numFmtId"), ""))
    }
    for relation in read_elements(f"xl/_rels/workbook.{'bin' if is_binary else 'xml'}.rels", "*"):
        member = members.get("xl/" + relation.attrib["Target"].lower().removeprefix("/").removeprefix("xl/"))
        name = names.get(relation.attrib["Id"], "")
        if member and name and sheet_name in (None, name):
            content = read_member(archive, member)
            iterate = partial(_iterate_xlsb, content) if is_binary else partial(_iterate_xlsx, content, percent_styles)
            yield SheetPart(
                name, member, content, iterate, partial(_is_xlsb_sparse if is_binary else _has_xlsx_gap, content)
            )


def _parse_column(letters: bytes) -> int:
    return sum((code - ord("@")) * 26**power for power, code in enumerate(reversed(letters))) - 1


def _iterate_xlsx(content: bytes, percent_styles: set[int]) -> Iterator[Cell]:
    row = column = -1
    for token in XLSX_TOKEN.finditer(content):
        reference = XLSX_REFERENCE.search(token[1] or token[2] or b"")
        if token[1] is not None:
            row, column = int(reference[2]) - 1 if reference else row + 1, -1
            continue
        row, column = (int(reference[2]) - 1, _parse_column(reference[1])) if reference else (row, column + 1)
        if token[3]:
            style = XLSX_STYLE.search(token[2] or b"")
            yield Cell(row, column, *token.span(), (int(style[1]) if style else 0) in percent_styles)


def _has_xlsx_gap(content: bytes) -> bool:
    letters: set[bytes] = set()
    for start in range(0, len(content), limits.BLOCK_BYTES):
        letters.update(XLSX_COLUMN.findall(content, start, start + limits.BLOCK_BYTES + 8))
    columns, rows = sorted({0, *map(_parse_column, letters)}), sorted({0, *map(int, XLSX_ROW.findall(content))})
    range_size = rows[-1] * (columns[-1] + 1)
    return (
        any(right - left > MIN_COLUMN_GAP for left, right in pairwise(columns))
        or any(lower - upper > MIN_ROW_GAP for upper, lower in pairwise(rows))
        or range_size > limits.MAX_CELLS
        or (range_size > limits.MAX_SPARSE_CELLS and limits.is_sparse_range(range_size, content.count(b"</c>")))
    )


def _iterate_ods(content: bytes, start: int, stop: int) -> Iterator[Cell]:
    row = column = row_count = 0
    for token in ODS_TOKEN.finditer(content, start, stop):
        repeat = ODS_REPEAT.search(token[1] or token[3] or b"")
        count = int(repeat[1]) if repeat else 1
        if token[1] is not None:
            row, row_count, column = row + row_count, count, 0
            continue
        if b"office:value" in token[3] or b"table:formula" in token[3]:
            yield Cell(row, column, *token.span(), b'value-type="percentage"' in token[3], row_count, count)
        column += count


def _has_ods_gap(content: bytes, start: int, stop: int) -> bool:
    """Return whether a value follows a long run. LibreOffice ends every row and sheet with one, which is harmless."""
    for repeat in ODS_LONG_REPEAT.finditer(content, start, stop):
        tag_start = content.rfind(b"<", start, repeat.start())
        if content.startswith(b"<table:table-column", tag_start):
            continue
        is_row = content.startswith(b"<table:table-row", tag_start)
        end = stop if is_row else content.find(b"</table:table-row>", tag_start)
        if content.find(b"office:value", tag_start, end) >= 0:
            return True
    return False


def _iterate_xlsb_records(content: bytes) -> Iterator[tuple[int, int, int, int]]:
    """Yield each record's type, and the offsets of its start, its payload and its end."""
    offset = 0
    while offset < len(content):
        start, header = offset, [0, 0]  # the type and the payload size, as variable-length integers
        for field in range(2):
            for shift in range(0, 28, 7):
                header[field] |= (content[offset] & 127) << shift
                offset += 1
                if content[offset - 1] < 128:
                    break
        yield header[0], start, offset, (offset := offset + header[1])


def _iterate_xlsb_sheets(content: bytes) -> Iterator[tuple[str, str]]:
    """Yield each sheet's relationship id and name."""
    for record_type, _, payload, stop in _iterate_xlsb_records(content):
        if record_type == XLSB_SHEET:
            id_end = min(payload + 12 + 2 * struct.unpack_from("<I", content, payload + 8)[0], stop)
            yield content[payload + 12 : id_end].decode("utf-16-le"), content[id_end + 4 : stop].decode("utf-16-le")


def _iterate_xlsb(content: bytes) -> Iterator[Cell]:
    row = 0
    for record_type, start, payload, stop in _iterate_xlsb_records(content):
        if record_type == XLSB_ROW:
            (row,) = struct.unpack_from("<I", content, payload)
        elif record_type in XLSB_VALUES:
            yield Cell(row, struct.unpack_from("<I", content, payload)[0], start, stop)


def _is_xlsb_sparse(content: bytes) -> bool:
    """Return whether the declared range has more cells than the sheet has bytes."""
    for record_type, _, payload, _ in _iterate_xlsb_records(content):
        if record_type == XLSB_DIMENSION:
            _, last_row, _, last_column = struct.unpack_from("<4I", content, payload)
            return bool((last_row + 1) * (last_column + 1) > len(content))
    return True
