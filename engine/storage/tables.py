"""The DataFrame codec: one array per column, with text dictionary-encoded."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute
from numpy.typing import NDArray

from engine.storage.archive import CorruptProjectError, MemoryBudget, ProjectTooLargeError, Reader, Writer
from engine.storage.codecs import TEXTS, Codec, require_key, require_type

MAX_ROWS = 10_000_000
TEXT_OVERHEAD_BYTES = 8  # per text cell, besides its characters


def create_table_codec(*, texts: str = "", numbers: str = "", integers: str = "", flags: str = "") -> Codec:
    """Return a DataFrame codec. Each argument lists required columns, separated by spaces; others are kept too."""
    required = {"O": texts, "f": numbers, "i": integers, "b": flags}

    def validate_columns(frame: pd.DataFrame, key_path: str) -> pd.DataFrame:
        for kind, names in required.items():
            for name in names.split():
                if name not in frame or (len(frame) and frame[name].dtype.kind != kind):
                    raise CorruptProjectError(f"{key_path} lacks its column {name}")
        return frame

    def encode_table(frame: pd.DataFrame, writer: Writer, key_path: str) -> dict[str, Any]:
        row_count, named = _validate_row_count(len(frame)), enumerate(validate_columns(frame, key_path).items())
        columns = {name: _encode_column(column, writer, f"{key_path}/{index}") for index, (name, column) in named}
        return {"rows": row_count, "columns": columns}

    def decode_table(stored: Any, reader: Reader, key_path: str) -> pd.DataFrame:
        row_count = _validate_row_count(require_type(require_key(stored, "rows", key_path), int, key_path))
        columns = require_type(require_key(stored, "columns", key_path), dict, key_path)
        loaded = {name: _decode_column(column, row_count, reader, key_path) for name, column in columns.items()}
        return validate_columns(pd.DataFrame(loaded, copy=False), key_path)

    return Codec(encode_table, decode_table, tuple(f"/columns/{name}" for name in " ".join(required.values()).split()))


def _validate_row_count(row_count: int) -> int:
    if row_count > MAX_ROWS:
        raise ProjectTooLargeError(f"{MAX_ROWS:,} rows in one table")
    return row_count


def _encode_column(column: pd.Series, writer: Writer, key_path: str) -> dict[str, Any]:
    """Encode `column`, storing its trailing constant run once: most rows of a long table are untested."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy()
        writer.reserve_bytes(len(values) * values.itemsize)
        bits = values.view(f"u{values.itemsize}")
        return {"values": writer.add_array(key_path, values[: _find_trailing_run(bits != bits[-1:]) + 1])}
    texts = pyarrow.array(column.astype("str"), pyarrow.large_string())
    if isinstance(texts, pyarrow.ChunkedArray):
        texts = texts.combine_chunks()
    if len(texts):
        last = texts[-1]
        differs = pyarrow.compute.not_equal(texts, last).fill_null(True) if last.is_valid else texts.is_valid()
        texts = texts[: _find_trailing_run(differs.to_numpy(zero_copy_only=False)) + 1]
    coded = texts.dictionary_encode()
    levels = coded.dictionary.to_pylist()
    codes = coded.indices.fill_null(-1).to_numpy().astype(np.min_scalar_type(-1 - len(levels)))
    _reserve_text_bytes(writer, coded.dictionary, codes, len(column))
    return {"values": writer.add_array(key_path, codes), "levels": levels}


def _find_trailing_run(differs_from_last: NDArray[np.bool_]) -> int:
    return differs_from_last.tobytes().rfind(1) + 1


def _decode_column(stored: Any, row_count: int, reader: Reader, key_path: str) -> Any:
    head = reader.read_array(require_type(require_key(stored, "values", key_path), str, key_path))
    if head.ndim != 1 or not min(row_count, 1) <= len(head) <= row_count:
        raise CorruptProjectError(f"the columns of {key_path} differ in length")
    if "levels" not in stored:
        reader.reserve_bytes(row_count * head.itemsize)
        return _pad_with_last(head, row_count)
    levels = TEXTS.decode(stored["levels"], reader, key_path)
    if head.dtype.kind != "i" or head.min(initial=-1) < -1 or head.max(initial=-1) >= len(levels):
        raise CorruptProjectError(f"{key_path} refers to text that it does not hold")
    return decode_text_column(levels, head, row_count, reader)


def decode_text_column(levels: Sequence[str], head: NDArray[Any], row_count: int, budget: MemoryBudget) -> Any:
    """Decode `head`, indices into `levels` (-1 is missing), repeating its last element up to `row_count`."""
    distinct = pyarrow.array(levels, pyarrow.large_string())
    _reserve_text_bytes(budget, distinct, head, row_count)
    codes = np.ascontiguousarray(_pad_with_last(head, row_count))
    if codes.max(initial=-1) < 0:
        return pd.array(pyarrow.nulls(row_count, distinct.type), dtype="str")
    return pd.array(distinct.take(pyarrow.array(codes, mask=codes < 0)), dtype="str")


def _pad_with_last(head: NDArray[Any], row_count: int) -> NDArray[Any]:
    """Pad `head` to `row_count` with its last element. Broadcast a constant column, as allocation is slow."""
    if len(head) == 1:
        return np.broadcast_to(head, row_count)
    return head if len(head) == row_count else np.pad(head, (0, row_count - len(head)), constant_values=head[-1])


def _reserve_text_bytes(budget: MemoryBudget, levels: pyarrow.Array, head: NDArray[Any], row_count: int) -> None:
    if row_count:
        sizes = np.append(pyarrow.compute.binary_length(levels), 0) + TEXT_OVERHEAD_BYTES
        budget.reserve_bytes(int(sizes[head].sum()) + (row_count - len(head)) * int(sizes[head[-1]]))
