"""Size limits on input files, checked before the memory for a table is allocated."""

from typing import IO

import numpy as np

from engine.errors import InputError
from engine.parallel import Progress, raise_if_cancelled

MAX_BYTES = 2_000_000_000  # uncompressed
MAX_CELLS = 110_000_000  # 500,000 x 200 with a header, ids and outcomes
MAX_ROWS = 10_000_000
MAX_COLUMNS = 1_000_000
MAX_LINE_BYTES = 32_000_000
MAX_MEAN_CELL_BYTES = 1000  # in a text file larger than MAX_LINE_BYTES
MAX_PADDING_CELLS = 20_000_000  # added to lines that are much shorter than the longest
MAX_EMPTY_ROWS = 1_100_000  # if they are also most of the rows; above the height of an Excel sheet
MAX_BUFFER_BYTES = 250_000_000  # larger content is decompressed twice instead of being held in memory
RATIO_EXEMPT_BYTES = 16_000_000  # up to this uncompressed size, any compression ratio is accepted
MAX_COMPRESSION_RATIO = 200
MAX_SPARSE_CELLS = 5_000_000  # in the used range of a sheet that is less than MIN_DENSITY filled
MIN_DENSITY = 0.01
BLOCK_BYTES = 1 << 20
EXPORT_HINT = "Export only the samples and features that you need."


def check_cells(row_count: int, column_count: int) -> None:
    """Raise `InputError` if a table of this shape exceeds a limit."""
    for count, limit, unit in (
        (row_count, MAX_ROWS, "rows"),
        (column_count, MAX_COLUMNS, "columns"),
        (row_count * column_count, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise create_size_error(limit, unit)


def create_size_error(limit: int, unit: str) -> InputError:
    return InputError(
        f"The table is too large: it spans over {limit:,} {unit}.",
        "Remove the rarest features, empty rows, or any stray cells far from the table.",
    )


def check_bytes(size: int, compressed_size: int | None = None) -> None:
    """Raise `InputError` if `size` uncompressed bytes are too many, in total or for a file of `compressed_size`."""
    if size > MAX_BYTES:
        raise InputError(f"The file is too large: it holds over {MAX_BYTES / 1e9:g} GB.", EXPORT_HINT)
    if compressed_size is not None and size > max(RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * compressed_size):
        raise InputError(
            f"The file is too large: it decompresses to over {RATIO_EXEMPT_BYTES / 1e6:g} MB and over "
            f"{MAX_COMPRESSION_RATIO} times its size.",
            "Check the export for repeated or empty rows. If it is correct, decompress it or save it as CSV.",
        )


def is_sparse_range(range_size: int, cell_count: int) -> bool:
    """Return whether a used range of `range_size` cells is too large to allocate for `cell_count` values."""
    return range_size > max(MAX_SPARSE_CELLS, cell_count / MIN_DENSITY)


def check_text_size(stream: IO[bytes], progress: Progress) -> None:
    """Count the lines, line lengths and delimiters of `stream` in constant memory, then rewind it."""
    line_ends, delimiters = np.zeros(2, np.int64), np.zeros(4, np.int64)
    open_line_bytes = space_count = 0
    while block := stream.read(BLOCK_BYTES):
        raise_if_cancelled(progress)
        codes = np.frombuffer(block, np.uint8)
        is_line_feed, is_return = codes == ord("\n"), codes == ord("\r")
        ends = np.flatnonzero(is_line_feed | is_return)
        lengths = np.diff(ends, prepend=-1 - open_line_bytes, append=len(block)) - 1
        if lengths.max() > MAX_LINE_BYTES:
            raise InputError(
                f"The file is too large: a line is longer than {MAX_LINE_BYTES / 1e6:g} MB.",
                "Check that the export has a line break after each row.",
            )
        open_line_bytes = int(lengths[-1])
        line_ends += np.count_nonzero(is_line_feed), np.count_nonzero(is_return)
        delimiters += [np.count_nonzero(codes == code) for code in b"\t;,|"]
        space_count += int(np.count_nonzero(codes == ord(" ")))
        check_cells(int(line_ends.max()), 0)
        if delimiters.max() > MAX_CELLS:
            raise create_size_error(MAX_CELLS, "cells")
    cell_count = int(line_ends.max() + delimiters.max()) + space_count
    if stream.tell() > max(MAX_LINE_BYTES, MAX_MEAN_CELL_BYTES * cell_count):
        raise InputError(
            f"The file is too large: its cells hold over {MAX_MEAN_CELL_BYTES:,} bytes on average.",
            "Remove the columns of long text.",
        )
    stream.seek(0)


def check_padding(lengths: np.ndarray, empty_count: int) -> None:
    """Raise `InputError` if padding lines of these `lengths` (in cells) to the longest would be mostly padding.

    `empty_count` of the lines hold at most one value.
    """
    if empty_count > max(MAX_EMPTY_ROWS, 2 * len(lengths) / 3):
        raise InputError(
            f"The table is too large: {empty_count:,} of its {len(lengths):,} lines are empty or hold one value.",
            "Remove the empty lines, and check that the cells are separated by commas, semicolons or tabs.",
        )
    width, cell_count = int(lengths.max()), int(lengths.sum())
    if len(lengths) * width - cell_count > max(MAX_PADDING_CELLS, 2 * cell_count):
        raise InputError(
            f"The table is too large: line {lengths.argmax() + 1:,} has {width:,} cells, but most of the "
            f"{len(lengths):,} lines are empty or much shorter.",
            "Remove the empty lines, or the stray cells on that line.",
        )
