"""The standalone program's numba cache locator: a directory per build in the user's cache.

numba's default depends on the working directory or the program's location, and it hashes the executable.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import platformdirs
from numba.core.caching import _CacheLocator

BUILD_ID = (Path(sys._MEIPASS) / "build-id.txt").read_text(encoding="ascii")
CACHE_DIRECTORY = Path(os.environ.get("FEATINT_HOME") or platformdirs.user_cache_dir("FeatInt", appauthor=False))


class BuildLocator(_CacheLocator):
    def __init__(self, function: Callable[..., Any], file: str) -> None:
        self._function = function
        self._py_file = file  # numba's warnings read this

    def get_cache_path(self) -> str:
        return str(CACHE_DIRECTORY / "kernels" / BUILD_ID / self._function.__module__)

    def get_source_stamp(self) -> str:
        return BUILD_ID

    def get_disambiguator(self) -> str:
        return str(self._function.__code__.co_firstlineno)

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Self | None:
        locator = cls(function, file)
        try:
            locator.ensure_cache_path()
        except OSError:
            return None
        return locator
