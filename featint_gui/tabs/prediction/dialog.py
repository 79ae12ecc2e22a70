"""The dialog that applies the model to the files of new patients."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLayout, QWidget

from engine.errors import InputError
from engine.io.sources import read_study
from engine.io.writers.csv import write_csv
from engine.methods.prediction.application import NewPredictions, describe_columns
from engine.reporting.figures.builders.prediction import build_validation_figures
from engine.reporting.figures.spec import FigureSpec
from engine.results import Result
from engine.text import format_count
from featint_gui.detail.page import Page
from featint_gui.dialogs import standard as dialogs
from featint_gui.export_actions import check_not_source
from featint_gui.plotting.figure_button import FigureButton
from featint_gui.plotting.view import InlineFigureView
from featint_gui.session import Session
from featint_gui.session.tasks import JobThread, Task
from featint_gui.tabs.prediction.parts import create_performance_grid, create_table_view
from featint_gui.widgets.basic import Label, create_button, create_column, create_row, resize_within_screen

VISIBLE_ROWS = 10
STALE_WARNING = "This is the model of the last run, not of the changes made since."


class PredictionDialog(QDialog):
    def __init__(self, session: Session, result: Result, paths: Sequence[Path], parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Predict new patients")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        resize_within_screen(self, 860, 720)
        self._session, self._result, self._paths = session, result, [path.absolute() for path in paths]
        self.predictions: NewPredictions | None = None
        self._figures: list[FigureSpec] = []

        self.page = Page()
        self.page.show_parts(Label(f"Reading {', '.join(path.name for path in paths)}…", "muted", wrap=True))
        self.save_button = create_button("Save as CSV…", "Save a row for each sample.", self._save_table, "primary")
        self.save_button.setEnabled(False)
        self.figure = FigureButton(lambda: self._figures)
        close_button = create_button("Close", "Close this window.", self.reject)
        buttons = create_row(self.save_button, self.figure, None, close_button, margin=12)
        self.setLayout(create_column(self.page, buttons, spacing=0))
        self.figure.hide()

        def compute_predictions(progress: JobThread) -> tuple[NewPredictions, list[FigureSpec]]:
            predictions = result.predict_study(read_study(paths, None, progress))
            if (external := predictions.external) is None:
                return predictions, []
            return predictions, build_validation_figures(external.validation, external.link, external.subjects)

        self.task = Task(self)
        self.task.succeeded.connect(self._show_predictions)
        self.task.failed.connect(self._show_error)
        self.finished.connect(self.task.cancel)
        self.task.start(compute_predictions)

    def _show_predictions(self, built: tuple[NewPredictions, list[FigureSpec]]) -> None:
        predictions, self._figures = built
        self.predictions = predictions
        notes = [*[STALE_WARNING] * self._session.is_stale, *predictions.notes]
        parts: list[QWidget | QLayout] = [
            Label(f"Predictions for {format_count(predictions.table['prediction'].count(), 'sample')}", "headline"),
            *(Label(note, "warning", wrap=True) for note in notes),
            Label(describe_columns(self._result.dataset, self._result.settings), "muted", wrap=True),
            create_table_view(predictions.to_export_table(), "Predictions", 3, VISIBLE_ROWS),
        ]
        if external := predictions.external:
            parts += [Label(external.heading, "heading"), create_performance_grid(external.validation)]
            parts.append(InlineFigureView(self._figures[0]))
        self.page.show_parts(*parts)
        self.save_button.setEnabled(True)
        self.figure.setVisible(bool(self._figures))

    def _show_error(self, error: Exception) -> None:
        if isinstance(error, InputError):
            self.page.show_parts(Label(error.cause, "warning", wrap=True), Label(error.hint, wrap=True))
        else:
            self.page.show_parts(Label("The predictions could not be made.", "warning", wrap=True))
            self._session.failed.emit(error)

    def _save_table(self) -> None:
        def write_table(path: Path) -> None:
            assert self.predictions is not None
            check_not_source(path, [*self._session.paths, *self._paths])
            write_csv(self.predictions.to_export_table(), path)

        dialogs.save_file(self, "Save the predictions", "predictions.csv", "CSV (*.csv)", write_table)
