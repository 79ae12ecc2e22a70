"""Read delimited text line by line, so that reading is cancellable and does not block the GUI thread."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

import chardet
import numpy as np

from engine.errors import InputError
from engine.io.cell_parsing import CellKind, parse_cell
from engine.io.grid import SEPARATOR, parse_grid
from engine.io.limits import check_cells, check_padding, check_text_size
from engine.io.raw_table import RawTable, create_corrupt_file_error, create_empty_file_error
from engine.messages import Message, quote_cells
from engine.parallel import Progress, raise_if_cancelled
from engine.settings.reading import DecimalMark, FileChoices

ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp932", "gb18030")
ENCODING_SAMPLE_BYTES = 2_000_000
DELIMITERS = "\t;,|"  # in order of preference
DECISIVE_VOTE_MARGIN = 300  # counting stops when one decimal mark leads by this many numbers
NON_ASCII = re.compile(rb"(?:[\x80-\xff]|\x00(?=.\x00))[^,;\t\n]*")  # alternating NULs are UTF-16; a lone one is not
QUOTED = re.compile(r'"[^"]*"')
csv.field_size_limit(10_000_000)


def _extract_non_ascii_cells(sample: bytes) -> bytes:
    """Extract the cells with non-ASCII bytes, as a table's digits would dominate encoding detection."""
    words = []
    for match in islice(NON_ASCII.finditer(sample), 5000):
        start = re.split(rb"[,;\t\n]", sample[max(0, match.start() - 40) : match.start()])[-1]
        words.append(start + match[0])
    return b" ".join(words)


def read_lines(stream: IO[bytes], choices: FileChoices, progress: Progress) -> tuple[list[str], str, str, bool]:
    """Return the records (cells joined by SEPARATOR), delimiter, encoding, and whether a newline ends `stream`."""
    encoding = choices.encoding or chardet.detect(
        _extract_non_ascii_cells(stream.read(ENCODING_SAMPLE_BYTES)), include_encodings=ENCODINGS, compat_names=False
    )["encoding"]  # fmt: skip
    if encoding is None:
        raise InputError("The file is not a table in a format that FeatInt reads.", "Save it as CSV or xlsx.")
    encoding = "utf-8" if encoding == "ascii" else encoding
    stream.seek(0)
    check_text_size(stream, progress)
    try:
        encoding = codecs.lookup(encoding).name
        text = io.TextIOWrapper(stream, encoding, errors="replace")
    except LookupError:
        raise InputError(f"There is no encoding named “{encoding}”.", "Try utf-8, cp1252, shift_jis or gbk.") from None
    head: list[str] = []
    while len(head) < 50 or (len(head) < 10_000 and head[-25].startswith("#")):
        if not (chunk := list(islice(text, 10))):
            break
        head += chunk
    if not head:
        raise create_empty_file_error()
    head[0] = head[0].lstrip("\ufeff")
    if declared := re.fullmatch(r'"?sep=(.)"?\n', head[0], re.I):
        delimiter, head[0] = declared[1], "\n"
    else:
        delimiter = _find_delimiter(head)

    lines: list[str] = []
    line = record = ""
    physical_lines = chain(head, text)
    for line in physical_lines:
        raise_if_cancelled(progress)
        parsed = _parse_record(line, physical_lines, delimiter, len(lines) + 1)
        lines.append(record := record if parsed == record else parsed)  # a run of empty rows shares one string
    text.close()  # frees a decompressed copy before the grid is allocated
    return lines, delimiter, encoding, line.endswith("\n")


def _parse_record(line: str, rest: Iterator[str], delimiter: str, line_number: int) -> str:
    if "\0" in line and line.count("\0") > max(2, len(line) / 4):
        raise create_corrupt_file_error(f"line {line_number:,} is not text")
    line = line.replace(SEPARATOR, " ").replace("\x1a", "").replace("\0", "")
    if delimiter == " ":
        line = line.strip() + "\n"
    elif '"' not in line:
        return line.rstrip("\n").replace(delimiter, SEPARATOR)
    unclosed_quote_error = InputError(
        f"A quotation mark on line {line_number:,} is never closed, or the file is truncated there.",
        "Remove the stray mark, or export the file again.",
    )

    def iterate_continuation_lines() -> Iterator[str]:
        if not line.startswith("#"):
            yield from rest
            raise unclosed_quote_error

    try:
        cells = next(
            csv.reader(chain([line], iterate_continuation_lines()), delimiter=delimiter, skipinitialspace=True)
        )
    except csv.Error:
        raise unclosed_quote_error from None
    record = SEPARATOR.join(cells)
    # Two stray quotation marks would silently merge the rows between them into one cell.
    if "\n" in record and any("\n" in cell and cell.count(delimiter) >= max(4, len(cells) - 1) for cell in cells):
        raise unclosed_quote_error
    return record


def _find_delimiter(head: list[str]) -> str:
    """Return the delimiter that occurs on most lines of `head`; ties go to the most consistent cell count."""
    lines = [line for line in QUOTED.sub("x", "".join(line[:20_000] for line in head)).split("\n") if line.strip()]
    lines = [line for line in lines if not line.startswith("#") or "\t" in line] or lines

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        counts = Counter(count for line in lines if (count := line.count(delimiter)))
        return counts.total(), max(counts.values(), default=0)

    best = max(DELIMITERS, key=score_delimiter)
    if score_delimiter(best)[0] > len(lines) / 2 and score_delimiter("\t")[0] >= 0.8 * score_delimiter(best)[0]:
        return "\t"
    if score_delimiter(best)[0] <= len(lines) / 2 and score_delimiter(" ")[0] >= 0.9 * len(lines) > 0:
        return " " if len({len(line.split()) for line in lines[len(lines) // 2 :]}) == 1 else best
    return best


def parse_lines(
    format: str, lines: list[str], delimiter: str, choices: FileChoices, progress: Progress, has_points: bool = False
) -> RawTable:
    """Parse `lines` (cells joined by SEPARATOR), which are trimmed and padded in place.

    `delimiter` is the file's original one, which informs decimal mark detection. `has_points` means that the source
    stores numeric cells, which were formatted with decimal points.
    """
    blank_count = next((count for count, line in enumerate(reversed(lines)) if line.strip(SEPARATOR + " \t")), None)
    if blank_count is None:
        raise create_empty_file_error()
    del lines[len(lines) - blank_count + 1 :]  # one trailing blank line is kept, to show that the last row is complete
    lengths = np.fromiter((line.count(SEPARATOR) + 1 for line in lines), np.intp, len(lines))
    width = int(lengths.max())
    check_padding(lengths, sum(SEPARATOR not in line.strip(SEPARATOR) for line in lines))
    check_cells(len(lines), width)
    decimal, ambiguous_cell = (choices.decimal, "") if choices.decimal else _find_decimal_mark(lines, delimiter)
    if has_points:
        decimal, ambiguous_cell = "point", ""
    for row in np.flatnonzero(lengths < width).tolist():
        lines[row] += SEPARATOR * int(width - lengths[row])
    raw = RawTable(format, parse_grid(lines, width, decimal, progress), decimal=decimal, row_lengths=lengths)
    if ambiguous_cell:
        raw.problem = InputError(
            Message(
                "ambiguous_decimal_mark",
                t"Nothing in the file tells whether {quote_cells([ambiguous_cell])} is a decimal or has a "
                t"thousands separator.",
            ),
            "Choose the decimal mark in the Data tab, or with --decimal comma or --decimal point.",
        )
    return raw


def _find_decimal_mark(lines: list[str], delimiter: str) -> tuple[DecimalMark, str]:
    """Return the mark of most unambiguous numbers, and an example cell if the result is ambiguous, else ""."""
    with_commas = [line for line in lines if "," in line]
    votes: Counter[str] = Counter()
    ambiguous_cells: dict[int, str] = {}  # column -> a cell such as 1,250 or 1.250
    three_digit_columns: set[int] = set()  # columns with a cell such as 980, which suggests a thousands separator
    for line in with_commas[:: max(1, len(with_commas) // 100)] + lines[:: max(1, len(lines) // 100)]:
        if abs(votes["comma"] - votes["point"]) > DECISIVE_VOTE_MARGIN:
            break
        cells = line[:20_000].split(SEPARATOR)
        for column in range(1, len(cells), max(1, len(cells) // 40)):
            cell = cells[column].strip()
            if "," in cell or "." in cell:
                kinds = parse_cell(cell, "point").kind, parse_cell(cell, "comma").kind
                if CellKind.GROUPED in kinds:
                    ambiguous_cells[column] = cell
                elif CellKind.NUMBER in kinds:
                    votes["point" if kinds[0] is CellKind.NUMBER else "comma"] += 1
            elif len(cell) == 3 and cell.isdecimal():
                three_digit_columns.add(column)
    if votes or not ambiguous_cells or delimiter == ",":
        return "comma" if votes["comma"] > votes["point"] else "point", ""
    ambiguous_cell = next((cell for column, cell in ambiguous_cells.items() if column in three_digit_columns), "")
    if with_comma := next((cell for cell in ambiguous_cells.values() if "," in cell), ""):
        return ("comma", ambiguous_cell) if delimiter == ";" else ("point", with_comma)
    return "point", ambiguous_cell


def find_decoding_error(lines: list[str], encoding: str) -> InputError | None:
    """Return an error for the first of `lines` that has a Unicode replacement character, or None."""
    for line_number, line in enumerate(lines, 1):
        if "\ufffd" in line:
            return InputError(
                Message("undecodable_text", t"Line {line_number:,} has characters that cannot be read as {encoding}."),
                "Choose the encoding in the Data tab or with --encoding, or save the file as UTF-8.",
            )
    return None
