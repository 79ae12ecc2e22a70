"""The cross-validated performance, the panel's formula, and the entry point for new patients."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLayout, QStackedLayout, QWidget

from engine.io.writers.csv import write_csv
from engine.methods.prediction.formula import describe_formula
from engine.methods.prediction.result import Prediction, describe_validation
from engine.reporting.figures.builders.prediction import build_result_figures
from engine.reporting.figures.spec import FigureSpec
from engine.results import Result
from engine.text import format_count
from featint_gui.detail.page import Page
from featint_gui.dialogs import standard as dialogs
from featint_gui.export_actions import save_as
from featint_gui.listing import format_placeholder_text
from featint_gui.plotting.figure_button import FigureButton
from featint_gui.plotting.view import InlineFigureView
from featint_gui.session import Session
from featint_gui.session.tasks import Task
from featint_gui.tabs.prediction.dialog import PredictionDialog
from featint_gui.tabs.prediction.parts import create_performance_grid, create_table_view
from featint_gui.widgets.basic import (
    ElidedLabel,
    Label,
    Placeholder,
    create_button,
    create_column,
    create_row,
    wrap_layout,
)

MAX_FORMULA_ROWS = 40


class PredictionTab(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._shown: Prediction | None = None
        self.figures: list[FigureSpec] = []
        self.task = Task(self)
        self.task.succeeded.connect(self._show_page)
        self.task.failed.connect(session.failed)

        self.predict_button = create_button(
            "Predict new patients…",
            "Apply the model to files with the same columns. If they have the outcome, the model is validated on them.",
            self._choose_files,
            "primary",
        )
        self.figure = FigureButton(lambda: self.figures)
        buttons = create_row(self.predict_button, ElidedLabel("or drop their files here", "muted"), self.figure)
        buttons.setStretch(1, 1)
        buttons.setContentsMargins(12, 12, 12, 0)
        self.page, self.placeholder = Page(), Placeholder()
        self._content = wrap_layout(create_column(buttons, self.page, spacing=0))
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self.placeholder)
        self._pages.addWidget(self._content)

        session.result_changed.connect(self._show_result)
        session.busy_changed.connect(self._show_result)
        self._show_result()

    @property
    def has_model(self) -> bool:
        result = self._session.result
        return bool(result and result.prediction and result.prediction.predictor)

    def predict_files(self, paths: Sequence[Path]) -> PredictionDialog:
        assert self._session.result is not None
        dialog = PredictionDialog(self._session, self._session.result, paths, self)
        dialog.open()
        return dialog

    def showEvent(self, event: QShowEvent) -> None:
        self._show_result()

    def _choose_files(self) -> None:
        if paths := dialogs.ask_open_paths(self, "Choose the new patients' files"):
            self.predict_files(paths)

    def _show_result(self) -> None:
        result = self._session.result
        prediction = result.prediction if result else None
        self._pages.setCurrentWidget(self._content if self.has_model else self.placeholder)
        if prediction:
            self.placeholder.setText(" ".join(prediction.notes))
        elif result is None or self._session.is_running:
            self.placeholder.setText(format_placeholder_text(self._session, "The prediction model"))
        else:
            self.placeholder.setText("This run fitted no model. Include prediction among the methods, and run again.")
        if prediction is self._shown:
            return
        self._shown, self.figures = None, []
        self.task.cancel()
        if result and self.has_model and self.isVisible():  # the bootstrap waits until the tab is opened
            self._shown = prediction
            self.page.show_parts(Label("Drawing…", "muted"))
            self.task.start(lambda progress: (result, build_result_figures(result)))

    def _show_page(self, built: tuple[Result, list[FigureSpec]]) -> None:
        result, self.figures = built
        self.page.show_parts(*self._create_parts(result))

    def _create_parts(self, result: Result) -> Iterator[QWidget | QLayout]:
        prediction = result.prediction
        assert prediction is not None and prediction.predictor is not None
        yield from (Label(note, "warning", wrap=True) for note in prediction.notes)
        yield Label("Performance on held-out patients", "heading")
        yield create_performance_grid(prediction.predictor.validation)
        yield Label(describe_validation(prediction.predictor), "muted", wrap=True)
        yield InlineFigureView(self.figures[0])
        if not prediction.panel_features:
            return

        def save_formula() -> None:
            save_as(
                self,
                self._session,
                "the formula",
                "panel_formula.csv",
                lambda path, _: write_csv(prediction.formula, path),
            )

        yield create_row(
            Label(f"The panel of {format_count(len(prediction.panel_features), 'feature')}", "heading"),
            None,
            create_button("Save as CSV…", "Save the formula at full precision.", save_formula),
        )
        yield Label(describe_formula(result.dataset), "muted", wrap=True)
        columns = ["class"] * bool(result.dataset.outcome.family.output_levels) + ["coefficient", "term"]
        table = prediction.formula[columns].rename(columns=str.capitalize)
        yield create_table_view(table, "The panel's formula", 5, MAX_FORMULA_ROWS)
