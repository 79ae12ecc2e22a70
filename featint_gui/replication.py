"""The dialog that tests the confirmed rows for replication in a second cohort."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFrame, QProgressBar, QWidget

from engine.errors import InputError
from engine.explain import Replication, check_in_second_cohort
from engine.explain.replication import get_confirmed_rows
from engine.io.legends import find_unused_legends
from engine.io.sources import read_study
from engine.io.writers.csv import write_csv
from engine.results.result import format_member_names
from engine.settings.reading import FileChoices
from featint_gui.detail.page import Page
from featint_gui.dialogs import standard as dialogs
from featint_gui.export_actions import check_not_source
from featint_gui.session import Session
from featint_gui.session.tasks import JobThread, Task
from featint_gui.widgets.basic import Label, create_button, create_column, create_row, resize_within_screen

INTRODUCTION = (
    "Choose the file or files of other patients, with the same column names and units. They are prepared as the "
    "first cohort was. Only these interactions are tested, with their cut points and directions fixed."
)


class ReplicationDialog(QDialog):
    def __init__(self, session: Session, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Check in a second cohort")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        resize_within_screen(self, 620, 400)
        self.replication: Replication | None = None
        self._result = session.result
        self._session = session
        self._cohort_paths: list[Path] = []

        self.page = Page()
        self._progress_bar = QProgressBar(textVisible=False, maximum=0)
        self.choose_button = create_button(
            "Choose files…", "The second cohort's tables.", self._choose_files, "primary"
        )
        self.save_button = create_button(
            "Save as CSV…", "Save these verdicts and figures as a table.", self._save_table
        )
        close = create_button("Close", "Close this window, stopping the check if it is under way.", self.reject)
        buttons = create_row(self.choose_button, self._progress_bar, None, self.save_button, close, margin=12)
        self.setLayout(create_column(self.page, buttons, spacing=0))

        self._task = Task(self)
        self._task.succeeded.connect(self._store_replication)
        self._task.failed.connect(self._show_error)
        self._task.running_changed.connect(self._update_controls)
        self.finished.connect(self._task.cancel)
        self._update_controls()
        try:
            if self._result is None:
                raise InputError("There is no result to check.", "Press Run first.")
            rows = get_confirmed_rows(self._result).index
            names = [
                format_member_names(self._result.dataset, self._result.members_of(row_index)) for row_index in rows
            ]
            self.page.show_parts(Label(INTRODUCTION, wrap=True), *(Label(name, "heading", wrap=True) for name in names))
            if session.replication:
                self._show_replication(session.replication)
        except InputError as error:
            self._show_error(error)
            self.choose_button.setEnabled(False)

    def start_replication(self, paths: Sequence[Path]) -> None:
        result = self._result
        assert result is not None
        self._cohort_paths += [Path(path).absolute() for path in paths]

        def run_replication(progress: JobThread) -> Replication:
            study = read_study(paths, None, progress)
            legends = {
                str(source.path): FileChoices(more_sheets=(sheet,)) for source, sheet, _ in find_unused_legends(study)
            }
            features = result.dataset.features.names
            if legends and len(study.column_indices.keys() & features) < len(features) / 2:  # as in the first cohort
                study = read_study(paths, legends, progress)
            return check_in_second_cohort(result, study, progress)

        self.replication = None
        self.page.show_parts(Label(f"Checking {', '.join(path.name for path in paths)}…", "muted", wrap=True))
        self._task.start(run_replication)

    def _choose_files(self) -> None:
        if paths := dialogs.ask_open_paths(self, "Choose the second cohort's files"):
            self.start_replication(paths)

    def _update_controls(self) -> None:
        self._progress_bar.setVisible(self._task.is_running)
        self.save_button.setEnabled(self.replication is not None)

    def _store_replication(self, replication: Replication) -> None:
        assert self._result is not None
        self._session.set_replication(self._result, replication)
        self._show_replication(replication)

    def _show_replication(self, replication: Replication) -> None:
        self.replication = replication
        self._update_controls()
        self.page.show_parts(
            Label(replication.headline, "headline", wrap=True),
            *(Label(warning, "warning", wrap=True) for warning in replication.warnings),
            *map(_create_verdict_card, replication.table.to_dict("records")),
            *(Label(note, "muted", wrap=True) for note in replication.notes),
        )

    def _show_error(self, error: Exception) -> None:
        if isinstance(error, InputError):
            self.page.show_parts(Label(error.cause, "warning", wrap=True), Label(error.hint, wrap=True))
        else:
            self.page.show_parts(Label("The check could not be finished.", "warning", wrap=True))
            self._session.failed.emit(error)

    def _save_table(self) -> None:
        if (replication := self.replication) is None:
            return

        def write_table(path: Path) -> None:
            check_not_source(path, [*self._session.paths, *self._cohort_paths])
            write_csv(replication.table, path)

        dialogs.save_file(self, "Save the check", "second-cohort.csv", "CSV (*.csv)", write_table)


def _create_verdict_card(entry: dict[str, Any]) -> QFrame:
    replicated = entry["verdict"] == "replicated"
    names = filter(None, (entry[f"feature_{number}"] for number in (1, 2, 3)))
    verdict = Label(
        ("✓ " if replicated else "") + entry["verdict"].capitalize(), "confirmed" if replicated else "warning"
    )
    top = create_row(Label(" × ".join(names), "heading", wrap=True), verdict)
    top.setStretch(0, 1)
    card = QFrame()
    card.setProperty("role", "card")
    card.setLayout(create_column(top, Label(entry["explanation"], wrap=True), spacing=4, margin=10))
    return card
