"""The decorator that compiles every numba kernel, and the bit operations that numba lacks.

numba's cache misses an edit to a callee in another file, so kernels that call each other share a file.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import intrinsic

CHECKSUM_MARKER = b"\nFeatInt CRC-32 "


class _VerifiedCacheFile(IndexDataCacheFile):
    """Treats an empty, truncated or corrupt file as a cache miss, so that numba recompiles and overwrites it."""

    def _dump(self, value: Any) -> bytes:
        """Append a checksum, which pickle ignores. Corrupt machine code in a valid pickle would crash the process."""
        payload = super()._dump(value)
        return payload + CHECKSUM_MARKER + zlib.crc32(payload).to_bytes(4)

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):  # unpickling corrupt bytes can raise any exception
            return super()._load_index()
        return {}

    def _load_data(self, name: str) -> Any:
        with suppress(Exception):
            payload, marker, checksum = Path(self._data_path(name)).read_bytes().rpartition(CHECKSUM_MARKER)
            if not marker or checksum == zlib.crc32(payload).to_bytes(4):
                return super()._load_data(name)
        return None

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs a later compilation, not this run
            super().save(key, data)


class _VerifiedCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source_stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _VerifiedCacheFile(self.cache_path, self._impl.filename_base, source_stamp)


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`@kernel` or `@kernel(fastmath=True)`: compiled on first call, releases the GIL, cached on disk if possible."""
    if function is None:
        return lambda function: kernel(function, **options)
    dispatcher = numba.njit(**{"nogil": True, "error_model": "numpy"} | options)(function)
    with suppress(RuntimeError):  # no writable cache directory
        dispatcher._cache = _VerifiedCache(function)
    return dispatcher


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic
def trailing_zeros(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, False))

    return word(word), generate
