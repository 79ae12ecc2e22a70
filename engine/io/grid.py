"""The cells of a file, before header, id and type detection."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from engine.parallel import Progress, raise_if_cancelled, split_range
from engine.settings.reading import DecimalMark
from engine.text import format_number_exactly

SEPARATOR = "\x1f"  # the ASCII unit separator, between the cells of a line
NUMBER, EMPTY = -1, 0  # reserved token ids
CHUNK_CELLS = 250_000
PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"

Indices = Sequence[int] | NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Grid:
    """A view of some rows and columns. Selecting and transposing copy no cells."""

    all_numbers: NDArray[np.float64]  # shape (row_count, column_count); NaN unless the cell is a plain number
    all_token_ids: NDArray[np.int32]  # same shape; NUMBER, or an index into `vocabulary`
    vocabulary: Sequence[str]  # starts with ""
    lines: Sequence[str] | None  # the original row text, which distinguishes the id 1.10 from 1.1
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    transposed: bool = False

    @classmethod
    def from_arrays(
        cls,
        numbers: NDArray[np.float64],
        token_ids: NDArray[np.int32],
        vocabulary: list[str],
        lines: list[str] | None,
    ) -> Grid:
        """Create a view of all cells. `numbers` and `token_ids` have shape (row_count, column_count)."""
        return cls(numbers, token_ids, vocabulary, lines, np.arange(numbers.shape[0]), np.arange(numbers.shape[1]))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def transpose(self) -> Grid:
        return Grid(
            self.all_numbers.T, self.all_token_ids.T, self.vocabulary, self.lines, self.columns, self.rows,
            not self.transposed,
        )  # fmt: skip

    def take(self, rows: Indices | slice = slice(None), columns: Indices | slice = slice(None)) -> Grid:
        return replace(self, rows=self.rows[rows], columns=self.columns[columns])

    def gather_cells(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Grid:
        """Copy the cells at the indices `rows` and `columns`, which broadcast to 2-D. Row -1 gives an empty cell."""
        index, is_absent = (self.rows[rows], self.columns[columns]), rows < 0
        numbers, token_ids = self.all_numbers[index], self.all_token_ids[index]
        numbers[is_absent], token_ids[is_absent] = np.nan, EMPTY
        return Grid.from_arrays(numbers, token_ids, list(self.vocabulary), None)

    def get_numbers(self) -> NDArray[np.float64]:
        """Return a copy of the numeric values, of shape `self.shape`; NaN for other cells."""
        return self._copy_selection(self.all_numbers)

    def get_token_ids(self) -> NDArray[np.int32]:
        """Return a copy of the token ids, of shape `self.shape`."""
        return self._copy_selection(self.all_token_ids)

    def _copy_selection(self, cells: np.ndarray) -> np.ndarray:
        """Copy the selected `cells` in column-major order, in chunks that fit in the CPU cache."""
        copy = np.empty(self.shape, cells.dtype, order="F")
        for start, stop in split_range(len(self.columns), 256):
            columns = self.columns[start:stop]
            if (np.diff(columns) == 1).all():
                copy[:, start:stop] = cells[self.rows, columns[0] : columns[-1] + 1]
            else:
                copy[:, start:stop] = cells[np.ix_(self.rows, columns)]
        return copy

    def get_text(self) -> NDArray[np.object_]:
        """Return each cell's original text without surrounding whitespace, of shape `self.shape`."""
        token_ids = self.get_token_ids()
        text = np.empty(self.shape, object)
        is_number = token_ids == NUMBER
        text[~is_number] = [self.vocabulary[token] for token in token_ids[~is_number].tolist()]
        if self.lines is None:
            text[is_number] = [format_number_exactly(number) for number in self.get_numbers()[is_number].tolist()]
            return text
        file_order_text, rows, columns = (
            (text.T, self.columns, self.rows) if self.transposed else (text, self.rows, self.columns)
        )
        is_number = is_number.T if self.transposed else is_number
        for row in np.flatnonzero(is_number.any(axis=1)).tolist():
            number_columns = columns[is_number[row]].tolist()
            cells = self.lines[rows[row]].split(SEPARATOR, max(number_columns) + 1)
            file_order_text[row, is_number[row]] = [cells[column].strip() for column in number_columns]
        return text

    def get_row(self, index: int) -> list[str]:
        return list(self.take(rows=[index]).get_text()[0])

    def get_column(self, index: int) -> list[str]:
        return list(self.take(columns=[index]).get_text()[:, 0])


def build_grid(text_columns: Sequence[Sequence[str]], values: Grid) -> Grid:
    """Return `text_columns`, each with a cell for every row of `values`, followed by the columns of `values`."""
    vocabulary = {token: token_id for token_id, token in enumerate(values.vocabulary)}
    text_ids = [[vocabulary.setdefault(cell, len(vocabulary)) for cell in cells] for cells in text_columns]
    token_ids = np.hstack([np.array(text_ids, np.int32).T, values.get_token_ids()])
    numbers = np.hstack([np.full((values.shape[0], len(text_ids)), np.nan), values.get_numbers()])
    return Grid.from_arrays(numbers, token_ids, list(vocabulary), None)


def parse_grid(lines: list[str], width: int, decimal: DecimalMark, progress: Progress) -> Grid:
    """Parse `lines`, each of which holds `width` cells joined by SEPARATOR."""
    numbers = np.empty((len(lines), width))
    token_ids = np.full((len(lines), width), NUMBER, np.int32)
    vocabulary = {"": EMPTY}
    for start, stop in split_range(len(lines), max(1, CHUNK_CELLS // width)):
        raise_if_cancelled(progress)
        progress.report("Reading the numbers", 0.3 + 0.6 * start / len(lines))
        cells = pc.split_pattern(pa.array(lines[start:stop], pa.string()), SEPARATOR).flatten()
        numbers[start:stop] = _parse_plain_numbers(cells, decimal).reshape(-1, width)
        text_indices = np.flatnonzero(np.isnan(numbers[start:stop]))
        encoded = pc.utf8_trim_whitespace(cells.take(text_indices)).dictionary_encode()
        distinct_token_ids = [
            vocabulary.setdefault(normalize("NFC", token), len(vocabulary)) for token in encoded.dictionary.to_pylist()
        ]
        token_ids[start:stop].reshape(-1)[text_indices] = np.array(distinct_token_ids, np.int32)[
            encoded.indices.to_numpy()
        ]
    return Grid.from_arrays(numbers, token_ids, list(vocabulary), lines)


def _parse_plain_numbers(cells: pa.Array, decimal: DecimalMark) -> NDArray[np.float64]:
    """Parse `cells` to shape (len(cells),); NaN for anything but digits, a sign, a decimal mark and an exponent."""
    _, offset_buffer, byte_buffer = cells.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(cells) + 1)
    if offsets[-1] == 0:
        return np.full(len(cells), np.nan)
    codes = np.frombuffer(byte_buffer, np.uint8, offsets[-1])
    if decimal == "comma":
        codes = codes ^ (((codes == ord(",")) | (codes == ord("."))) * np.uint8(ord(",") ^ ord(".")))
    # A byte-level filter rejects most text at a tenth of the cost of a regular expression.
    is_invalid_byte = (codes - np.uint8(ord("0")) > 9) & (codes != ord(".")) & (codes != ord("-")) & (codes != ord("+"))
    is_invalid_byte &= (codes | 32 != ord("e")) & (codes != ord(" "))
    is_candidate = np.diff(offsets) > 0
    is_candidate[np.searchsorted(offsets, np.flatnonzero(is_invalid_byte).astype(np.int32), "right") - 1] = False
    valid = pa.py_buffer(np.packbits(is_candidate, bitorder="little"))
    digits = pa.Array.from_buffers(pa.string(), len(cells), [valid, offset_buffer, pa.py_buffer(codes)])
    try:
        numbers = pc.cast(digits, pa.float64())
    except pa.ArrowInvalid:  # a date, a dash or a padded number is among them
        digits = pc.ascii_trim_whitespace(digits)
        numbers = pc.cast(pc.if_else(pc.match_substring_regex(digits, PLAIN_NUMBER), digits, None), pa.float64())
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def format_cell(value: object) -> str:
    """Convert a value from a workbook, database or DataFrame to text."""
    if isinstance(value, float):
        return format_number_exactly(value)
    if isinstance(value, timedelta):
        return format_number_exactly(value / timedelta(hours=1))
    if isinstance(value, bytes):
        return f"({len(value)} bytes)"
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)
