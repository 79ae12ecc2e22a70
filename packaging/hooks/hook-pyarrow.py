"""Replaces the stock hook, which takes all of pyarrow: Flight, the cloud file systems, headers and test data."""

import sys

from PyInstaller.utils.hooks import collect_delvewheel_libs_directory

# Imported by pyarrow's extension modules, which PyInstaller cannot analyse.
hiddenimports = [
    "pyarrow._compute_docstrings",
    "pyarrow.compute",
    "pyarrow.fs",
    "pyarrow.pandas_compat",
    "pyarrow.util",
    "pyarrow.vendored.docscrape",
    "pyarrow.vendored.version",
    "queue",
    "ssl",
    "uuid",
]
if sys.platform == "win32":
    datas, binaries = collect_delvewheel_libs_directory("pyarrow")
