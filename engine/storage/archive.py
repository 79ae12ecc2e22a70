"""The zip archive of JSON and .npy members, and its limits. Members are read in memory, and never unpacked to disk."""

import json
import math
import zipfile
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from engine.parallel import Progress, raise_if_cancelled, split_range

MAX_BYTES = 6_000_000_000  # in memory; the largest table that can be read, with its results, stays under this
MAX_JSON_BYTES = 100_000_000
MAX_JSON_ITEMS = 10_000_000
MAX_COMPRESSION_RATIO = 100  # arrays are saved uncompressed, but a mail program may recompress them
RATIO_EXEMPT_BYTES = 1_000_000_000  # up to this size any ratio is accepted, for sparse counts
CHUNK_BYTES = 1 << 20


class CorruptProjectError(Exception):
    """The file is malformed. The message is a clause that completes a sentence."""


class ProjectTooLargeError(Exception):
    """The project exceeds a size limit, which the message names."""


class MemoryBudget:
    """Tracks the memory of an opened project. Saving tracks it too, so that every saved file can be opened."""

    def __init__(self) -> None:
        self._reserved_bytes = 0

    def reserve_bytes(self, size: int) -> None:
        self._reserved_bytes += size
        if self._reserved_bytes > MAX_BYTES:
            raise ProjectTooLargeError(f"{MAX_BYTES / 1e9:g} GB when unpacked")


class Writer(MemoryBudget):
    """Buffers the archive members and writes them in one pass."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress
        self._arrays: dict[str, NDArray[Any]] = {}

    def add_array(self, name: str, array: NDArray[Any]) -> str:
        raise_if_cancelled(self._progress)
        self.reserve_bytes(array.nbytes)
        self._arrays[f"{name}.npy"] = array
        return f"{name}.npy"

    def write(self, file: BinaryIO, documents: dict[str, Any]) -> None:
        advance_progress = _create_progress_callback(
            self._progress, "Saving the project", sum(array.nbytes for array in self._arrays.values())
        )
        with zipfile.ZipFile(file, "w") as archive:
            for name, document in documents.items():
                text = json.dumps(document, ensure_ascii=False, allow_nan=False).encode(errors="backslashreplace")
                _check_json(text)
                archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED, 1)
            for name, array in self._arrays.items():
                header = npy.header_data_from_array_1_0(array)
                data = _view_as_bytes(array, header["fortran_order"])
                entry = zipfile.ZipInfo(name)
                entry.file_size = len(data)  # so that a large member gets a 64-bit size
                with archive.open(entry, "w") as member:
                    npy.write_array_header_1_0(member, header)
                    for start, stop in split_range(len(data), CHUNK_BYTES):
                        member.write(data[start:stop].data)
                        advance_progress(stop - start)


class Reader(MemoryBudget):
    def __init__(self, archive: zipfile.ZipFile, progress: Progress) -> None:
        super().__init__()
        self._archive = archive
        self._size = sum(entry.file_size for entry in archive.infolist())
        self._advance_progress = _create_progress_callback(progress, "Opening the project", self._size)

    def check_size(self, compressed_size: int) -> None:
        """Raise if the declared uncompressed size, which bounds every read, exceeds the limits."""
        MemoryBudget().reserve_bytes(self._size)
        if self._size > max(RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * compressed_size):
            raise ProjectTooLargeError(f"{MAX_COMPRESSION_RATIO} times its size when unpacked")

    def read_document(self, name: str) -> Any:
        entry = self._get_entry(name)
        if entry.file_size > MAX_JSON_BYTES:
            raise _create_json_size_error()
        with self._archive.open(entry) as member:
            text = member.read(entry.file_size + 1)
        _check_json(text)
        return json.loads(text)

    def read_array(self, name: str) -> NDArray[Any]:
        entry = self._get_entry(name)
        with self._archive.open(entry) as member:
            if npy.read_magic(member) != (1, 0):
                raise CorruptProjectError(f"{name} is not an array")
            shape, is_fortran, dtype = npy.read_array_header_1_0(member)
            if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize != entry.file_size - member.tell():
                raise CorruptProjectError(f"{name} does not hold the numbers that it should")
            self.reserve_bytes(max(entry.file_size, *shape, 0))
            values = np.empty(shape, dtype, order="F" if is_fortran else "C")
            data = _view_as_bytes(values, is_fortran)
            for start, stop in split_range(len(data), CHUNK_BYTES):
                data[start:stop] = np.frombuffer(member.read(stop - start), np.uint8).reshape(stop - start)
                self._advance_progress(stop - start)
        return values

    def _get_entry(self, name: str) -> zipfile.ZipInfo:
        try:
            entry = self._archive.getinfo(name)
        except KeyError:
            raise CorruptProjectError(f"its part {name[:80]} is missing") from None
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others unpack without a bound
            raise CorruptProjectError(f"its part {name[:80]} is packed in an unknown way")
        if entry.header_offset < 0:
            raise CorruptProjectError(f"its part {name[:80]} is not where it should be")
        return entry


def _view_as_bytes(array: NDArray[Any], is_fortran: bool) -> NDArray[np.uint8]:
    return array.ravel("F" if is_fortran else "C").view(np.uint8)


def _check_json(text: bytes) -> None:
    """Limit the size and item count of `text`: a parsed item takes far more memory than its JSON."""
    if len(text) > MAX_JSON_BYTES or sum(map(text.count, (b",", b"[", b"{"))) > MAX_JSON_ITEMS:
        raise _create_json_size_error()


def _create_json_size_error() -> ProjectTooLargeError:
    return ProjectTooLargeError(f"{MAX_JSON_BYTES / 1e6:g} MB or {MAX_JSON_ITEMS:,} items of names and text")


def _create_progress_callback(progress: Progress, stage: str, total: int) -> Callable[[int], None]:
    done = 0

    def advance_progress(size: int) -> None:
        nonlocal done
        done += size
        raise_if_cancelled(progress)
        progress.report(stage, min(1.0, done / total))

    return advance_progress
