"""A parsed file that is not yet classified as samples, taxonomy or groups."""

from dataclasses import dataclass
from pathlib import Path

from engine.io.layout import Layout
from engine.io.raw_table import RawTable
from engine.settings.reading import FileChoices


@dataclass
class OpenedFile:
    path: Path
    choices: FileChoices
    raw: RawTable
    layout: Layout
    block: str | None = None  # if it is not named after the file
