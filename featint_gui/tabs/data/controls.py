"""Controls that call back on user input only, so that displaying a value never changes a setting."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QComboBox, QFrame, QGridLayout, QLayout, QLineEdit, QScrollArea, QTableView, QWidget

from engine.settings_section import Section
from featint_gui.widgets.basic import ElidedLabel, Label, clear_layout, create_column, format_tooltip

FIELDS_PER_ROW = 4


class ChoiceComboBox(QComboBox):
    def __init__(self, options: Mapping[Any, str], on_choice: Callable[[Any], object], current: Any = None) -> None:
        super().__init__()
        self._values = list(options)
        self.addItems(list(options.values()))
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(7)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.show_value(current)
        self.activated.connect(lambda index: on_choice(self._values[index]))

    def show_value(self, value: Any) -> None:
        self.setCurrentIndex(self._values.index(value) if value in self._values else -1)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling past a control must not change the analysis


class CommitLineEdit(QLineEdit):
    def __init__(self, on_edit: Callable[[str], object], text: str = "", placeholder: str = "") -> None:
        super().__init__(text, placeholderText=placeholder)
        self._on_edit = on_edit
        self.editingFinished.connect(self._on_editing_finished)

    def _on_editing_finished(self) -> None:
        if self.isModified():
            self.setModified(False)
            self._on_edit(self.text().strip())


def describe_control(control: QWidget, model: type[Section], name: str) -> QWidget:
    """Set the name and tooltip of `control` from the field `name` of `model`, and return `control`."""
    field = model.model_fields[name]
    control.setObjectName(name)
    control.setAccessibleName(field.title or name)
    control.setToolTip(format_tooltip(field.description or ""))
    return control


def create_field_grid(controls: list[QWidget]) -> QGridLayout:
    grid = QGridLayout()
    grid.setHorizontalSpacing(12)
    for index, control in enumerate(controls):
        titled = create_column(ElidedLabel(control.accessibleName(), "muted"), control, spacing=2)
        grid.addLayout(titled, *divmod(index, FIELDS_PER_ROW))
    for index in range(FIELDS_PER_ROW):
        grid.setColumnStretch(index, 1)
    return grid


def create_card(title: str, subtitle: str, *contents: QWidget | QLayout) -> QFrame:
    frame = QFrame()
    frame.setProperty("role", "card")
    heading = create_column(ElidedLabel(title, "heading"), Label(subtitle, "muted", wrap=True), spacing=1)
    frame.setLayout(create_column(heading, *contents, margin=12))
    return frame


class CardPage(QScrollArea):
    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._cards = create_column(spacing=10)
        self._cards.setContentsMargins(0, 8, 0, 0)
        page = QFrame()
        page.setProperty("role", "page")
        page.setLayout(self._cards)
        self.setWidget(page)

    def show_cards(self, cards: list[QWidget]) -> None:
        clear_layout(self._cards)
        for widget in cards:
            self._cards.addWidget(widget)
        self._cards.addStretch(1)


def get_selected_rows(view: QTableView) -> list[int]:
    """Return the sorted row indices from the selection ranges; per-cell queries are slow in a wide table."""
    selection = view.selectionModel().selection()
    ranges = (selection.at(index) for index in range(selection.count()))
    return sorted(
        {row for selection_range in ranges for row in range(selection_range.top(), selection_range.bottom() + 1)}
    )
