"""BIOM tables: version 1 is JSON and version 2 is HDF5."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.errors import InputError
from engine.io.limits import check_bytes, check_cells
from engine.io.raw_table import RawTable, create_corrupt_file_error, create_raw_table

ID_NAME = "sample-id"


def read_biom_json(stream: IO[bytes]) -> RawTable:
    try:
        table = json.load(stream)
        if not {"rows", "columns", "data"} <= table.keys():
            raise _create_not_biom_error("JSON")
        features, samples = table["rows"], table["columns"]
        check_cells(len(samples), len(features))
        if table["matrix_type"] == "dense":
            counts = np.array(table["data"], float).reshape(len(features), len(samples))
        else:
            counts = np.zeros((len(features), len(samples)))
            feature, sample, count = np.array(table["data"], float).reshape(-1, 3).T
            counts[feature.astype(np.intp), sample.astype(np.intp)] = count
        return _build_raw_table(
            "BIOM 1",
            counts,
            [str(row["id"]) for row in features],
            [str(column["id"]) for column in samples],
            [_get_lineage(row.get("metadata")) for row in features],
            pd.DataFrame([_parse_metadata(column.get("metadata")) for column in samples]),
        )
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise create_corrupt_file_error(error) from None


def read_biom_hdf5(stream: IO[bytes], file_size: int) -> RawTable:
    import h5py

    def read_dataset(dataset: Any) -> list[Any]:
        return list((dataset.asstr() if h5py.check_string_dtype(dataset.dtype) else dataset)[()].tolist())

    def read_metadata(file: Any, axis: str, count: int) -> list[Any]:
        """Return the metadata of each id. BIOM 2.1 has a dataset for each key, and BIOM 2.0 one JSON list."""
        node = file.get(f"{axis}/metadata", {})
        if isinstance(node, h5py.Dataset):
            return json.loads(np.ravel(node[()])[0]) or [None] * count
        columns = {key: read_dataset(value) for key, value in node.items() if isinstance(value, h5py.Dataset)}
        return [{key: values[index] for key, values in columns.items()} for index in range(count)]

    try:
        with h5py.File(stream, "r") as file:
            if "observation/matrix" not in file:
                raise _create_not_biom_error("HDF5")
            check_cells(len(file["sample/ids"]), len(file["observation/ids"]))
            sizes: list[int] = []
            file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
            check_bytes(sum(sizes), file_size)
            features, samples = read_dataset(file["observation/ids"]), read_dataset(file["sample/ids"])
            matrix = file["observation/matrix"]
            counts = np.zeros((len(features), len(samples)))
            row_lengths = np.diff(matrix["indptr"][()])
            if row_lengths.sum() != len(matrix["data"]):
                raise create_corrupt_file_error("indptr does not match the number of values")
            rows = np.repeat(np.arange(len(features)), row_lengths)
            counts[rows, matrix["indices"][()]] = matrix["data"][()]
            lineages = list(map(_get_lineage, read_metadata(file, "observation", len(features))))
            sample_metadata = list(map(_parse_metadata, read_metadata(file, "sample", len(samples))))
            return _build_raw_table("BIOM 2", counts, features, samples, lineages, pd.DataFrame(sample_metadata))
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise create_corrupt_file_error(error) from None


def _decode_json(value: Any) -> Any:
    """Decode `value` if it is a list or an object that was stored as JSON text."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(json.JSONDecodeError):
            return json.loads(value)
    return value


def _parse_metadata(metadata: Any) -> dict[str, Any]:
    """Return one id's `metadata` (an object, a list or JSON text) as scalars by key. A list value is joined by ;."""
    metadata = _decode_json(metadata) or {}
    if not isinstance(metadata, dict):
        items = metadata if isinstance(metadata, list) else [metadata]
        metadata = {
            key: value
            for number, item in enumerate(items, 1)
            for key, value in (item if isinstance(item, dict) else {f"metadata {number}": item}).items()
        }
    values = {key: _decode_json(value) for key, value in metadata.items()}
    return {
        key: ";".join(str(item or "") for item in value) if isinstance(value, list) else value
        for key, value in values.items()
    }


def _get_lineage(metadata: Any) -> str:
    """Return the lineage in one feature's `metadata`: its taxonomy, or a bare list of ranks."""
    fields = {key.lower(): str(value or "") for key, value in _parse_metadata(metadata).items()}
    return fields.get("taxonomy") or ";".join(value for key, value in fields.items() if key.startswith("metadata "))


def _build_raw_table(
    format: str,
    counts: NDArray[np.float64],
    features: list[str],
    samples: list[str],
    lineages: Sequence[str],
    sample_metadata: pd.DataFrame,
) -> RawTable:
    parts = [pd.DataFrame({ID_NAME: samples}), sample_metadata, pd.DataFrame(counts.T, columns=features, copy=False)]
    raw = create_raw_table(format, pd.concat(parts, axis=1))
    raw.orientation, raw.id_column = "rows", ID_NAME
    raw.lineages = dict(zip(map(str.strip, features), lineages, strict=True))
    return raw


def _create_not_biom_error(container: str) -> InputError:
    return InputError(f"The file is {container}, but not a BIOM table.", "Export the table as CSV.")
