"""Recognise project files by suffix, without importing heavy libraries, for use during GUI startup."""

from pathlib import Path

SUFFIX = ".featint"


def is_project_path(path: Path) -> bool:
    return path.suffix.casefold() == SUFFIX
