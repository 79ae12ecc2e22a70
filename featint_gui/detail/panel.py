from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QComboBox, QLayout, QWidget

from engine.explain import Explanation, explain
from engine.reporting.figures.builders import interaction
from engine.reporting.figures.builders.survival import build_survival_figure
from engine.reporting.figures.spec import FigureSpec
from featint_gui.detail.page import Page
from featint_gui.detail.parts import (
    Effects,
    InlineFigure,
    Part,
    TextPart,
    build_closing_parts,
    build_layer_parts,
    build_opening_parts,
)
from featint_gui.detail.sheet import build_sheet_figure
from featint_gui.plotting.view import InlineFigureView
from featint_gui.session import Session
from featint_gui.session.tasks import Task
from featint_gui.widgets.basic import Label, Placeholder, create_column, create_row, format_tooltip

NOTHING_SELECTED = "Select an interaction to see its patients."
MAX_STACKED_LAYERS = 2  # a triple shows both; a larger set gets a selector


class DetailPanel(Page):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.explanation: Explanation | None = None
        self._session = session
        self._subject: tuple | None = None
        self._builders: list[Callable[[], FigureSpec]] = []
        self._task = Task(self)
        self._task.succeeded.connect(self._on_explained)
        self._task.failed.connect(self._on_failed)
        session.selection_changed.connect(self._refresh)
        session.result_changed.connect(self._refresh)
        self.show_parts(Placeholder(NOTHING_SELECTED))
        self._refresh()

    def get_figures(self) -> list[FigureSpec]:
        return [build() for build in self._builders] if self.explanation else []

    def _refresh(self) -> None:
        result, members = self._session.result, self._session.selection
        # Later stages of a run leave the subject unchanged, and must not reset the scroll position.
        subject = (result.dataset, members) if result and members and len(members) > 1 else None
        if subject != self._subject:
            self._subject, self.explanation = subject, None
            self._task.cancel()
            if subject is None:
                self.show_parts(Placeholder(NOTHING_SELECTED))
            self._start_explanation()

    def _start_explanation(self, event: str | None = None) -> None:
        result, members = self._session.result, self._session.selection
        if self._subject and result and members:
            self._task.start(lambda progress: explain(result, members, event))

    def _on_failed(self, error: Exception) -> None:
        self.show_parts(Placeholder("This set could not be shown."))
        self._session.failed.emit(error)

    def _on_explained(self, explanation: Explanation) -> None:
        is_same_set = self.explanation is not None
        self.explanation = explanation
        self._show_explanation(0, keep_scroll_position=is_same_set)

    def _show_explanation(self, layer_index: int, keep_scroll_position: bool = True) -> None:
        explanation = self.explanation
        if explanation is None:
            return
        opening, layers = build_opening_parts(explanation), explanation.layers
        selectors: list[QWidget | QLayout] = []
        if explanation.dataset.outcome.family.output_levels:
            selectors.append(self._create_class_selector(explanation))
        if len(layers) > MAX_STACKED_LAYERS:
            selector = _create_combo_box(
                [layer.condition for layer in layers], layer_index, "Which patients to show below."
            )
            selector.activated.connect(self._show_explanation)
            selectors.append(selector)
            layers = (layers[layer_index],)
        remaining = [
            *(part for layer in layers for part in build_layer_parts(explanation, layer)),
            *build_closing_parts(explanation),
        ]
        self.show_parts(
            *map(create_part_widget, opening),
            *selectors,
            *map(create_part_widget, remaining),
            keep_scroll_position=keep_scroll_position,
        )
        self._builders = [
            partial(interaction.build_headed_figure, build, explanation, layer)
            for layer in layers
            if layer.shown.any()
            for build in (
                *[build_survival_figure] * layer.table.has_curves,
                interaction.build_pair_figure,
                interaction.build_scatter_figure,
                interaction.build_contingency_figure,
            )
        ]
        name = " × ".join(split.name for split in explanation.splits)
        self._builders.append(partial(build_sheet_figure, name, [*opening, *remaining]))

    def _create_class_selector(self, explanation: Explanation) -> QLayout:
        levels = explanation.dataset.outcome.levels
        tip = "The class whose rate is shown. It starts at the one that the evidence test speaks of."
        selector = _create_combo_box(list(levels), levels.index(explanation.response.event), tip)
        selector.textActivated.connect(self._start_explanation)
        line = create_row(Label("Rate of"), selector)
        line.setStretch(1, 1)
        return line


def _create_combo_box(items: list[str], current_index: int, tip: str) -> QComboBox:
    combo_box = QComboBox()
    combo_box.addItems(items)
    combo_box.setCurrentIndex(current_index)
    combo_box.setToolTip(format_tooltip(tip))
    combo_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return combo_box


def create_part_widget(part: Part) -> QWidget:
    if isinstance(part, TextPart):
        return Label(part.text, part.role, wrap=True, tip=part.tip)
    if isinstance(part, InlineFigure):
        return InlineFigureView(part.spec)
    container = QWidget()
    if isinstance(part, Effects):
        container.setLayout(create_column(*map(create_part_widget, part.lines), spacing=2))
    else:
        line = create_row(Label(part.name, wrap=True), Label(part.text))
        line.setStretch(0, 1)
        line.setContentsMargins(part.indent, 0, 0, 0)
        container.setLayout(line)
        container.setToolTip(format_tooltip(part.tip))
    return container
