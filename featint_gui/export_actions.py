"""The window's export actions, which write in a background thread."""

from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PySide6.QtWidgets import QWidget

from engine.errors import InputError, translate_write_errors
from engine.export import ResultWriter, write_results
from engine.io.output_directory import is_input
from engine.io.writers.csv import write_csv
from engine.parallel import Progress
from engine.results import Result
from featint_gui.dialogs import standard as dialogs
from featint_gui.session import Session

EXPORT_NAME = "FeatInt results"
FILE_TYPE_LABELS = {
    ".csv": "CSV table",
    ".xlsx": "Excel workbook",
    ".pdf": "PDF document",
    ".graphml": "GraphML, for Cytoscape or Gephi",
}
STALE_RESULT_NOTICE = ". It describes the last run, not the changes made since."


def check_not_source(path: Path, sources: Iterable[Path]) -> None:
    """Raise `InputError` if `path` is one of `sources`. A source from a project is known only by its file name."""
    for source in sources:
        if is_input(path, [source]) if source.is_absolute() else path.name == source.name and path.exists():
            raise InputError(
                f"{path.name} is a source of the open study, so it was not replaced.", "Choose another name."
            )


def save_as(
    parent: QWidget, session: Session, description: str, name: str, write: Callable[[Path, Progress], object]
) -> None:
    """Ask for a path with `name` as the default, then call `write(path, progress)` as a background job."""
    suffix, notice, sources = Path(name).suffix, STALE_RESULT_NOTICE * session.is_stale, session.paths
    path = dialogs.ask_save_path(parent, f"Save {description}", name, f"{FILE_TYPE_LABELS[suffix]} (*{suffix})")
    if path is None:
        return

    def save(progress: Progress) -> str:
        check_not_source(path, sources)
        with translate_write_errors(path):
            write(path, progress)
        return f"Saved {description} in {path}{notice}"

    session.run_save_job(save)


def export_results(parent: QWidget, session: Session) -> None:
    """Write all results to a new subdirectory of the chosen directory, so that nothing is overwritten."""
    result, replication, notice = session.result, session.replication, STALE_RESULT_NOTICE * session.is_stale
    if result is None or (location := dialogs.ask_directory(parent, "Choose where to put a folder of results")) is None:
        return

    def write(progress: Progress) -> str:
        names = (EXPORT_NAME if number == 1 else f"{EXPORT_NAME} {number}" for number in count(1))
        output_directory = location / next(name for name in names if not (location / name).exists())
        write_results(result, output_directory, progress, replication)
        return f"Saved the results in {output_directory}{notice}"

    session.run_save_job(write)


def export_workbook(parent: QWidget, session: Session) -> None:
    if (result := session.result) is None:
        return
    replication = session.replication

    def write(path: Path, progress: Progress) -> None:
        ResultWriter(result, replication, progress).write_workbook(path)

    save_as(parent, session, "all results", f"{EXPORT_NAME}.xlsx", write)


def export_rows(parent: QWidget, session: Session, result: Result, row_indices: NDArray[np.intp]) -> None:
    def write(path: Path, progress: Progress) -> None:
        write_csv(result.interactions.take(row_indices), path, progress)

    save_as(parent, session, f"{len(row_indices):,} of {len(result.interactions):,} rows", "interactions.csv", write)
