"""Reading a command's input tables."""

from argparse import Namespace
from pathlib import Path

from engine.cli.flags import parse_flag_values
from engine.cli.terminal import open_progress_bar
from engine.data.study import Study
from engine.errors import InputError
from engine.io.sources import read_study
from engine.project_paths import is_project_path
from engine.settings.reading import FileChoices


def read_tables(files: list[Path], arguments: Namespace) -> Study:
    for path in filter(is_project_path, files):
        raise InputError(
            f"{path.name} is a project, and not a table.", "Give it alone to “featint run”, or name tables here."
        )
    choices = FileChoices().replace_values(**parse_flag_values(arguments, FileChoices))
    with open_progress_bar() as progress:
        return read_study(files, choices, progress)
