"""The controls of the previewed lambda, which may differ from the exported one."""

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QSlider, QWidget

from engine.explain.lasso import describe_lambda
from engine.methods.lasso.result import Lasso
from engine.reporting.formatting import format_number
from featint_gui.plotting.view import ARROWS, ZOOM_HELP, FigureView, Key, Modifier
from featint_gui.widgets.basic import (
    ElidedLabel,
    Label,
    create_button,
    create_row,
    format_tooltip,
    set_style_properties,
)

MARKER_HELP = "Drag the marker, or use the arrow keys, to see the model at another lambda."
SLIDER_KEYS = (*ARROWS, Key.Key_PageUp, Key.Key_PageDown, Key.Key_Home, Key.Key_End)


class LambdaBar(QWidget):
    moved = Signal()
    use_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._lasso: Lasso | None = None
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setPageStep(5)
        self.slider.setFixedWidth(130)
        self.slider.setAccessibleName("Lambda")
        self.slider.setToolTip(format_tooltip(MARKER_HELP))
        self.slider.valueChanged.connect(self._show_state)
        self.slider.valueChanged.connect(self.moved)
        self.state = ElidedLabel()
        self.use_button = create_button(
            "Use this lambda",
            "Make it the lambda of the result, of exports and of the report. One chosen by eye has no error estimate.",
            self.use_requested.emit,
        )
        self.back_button = create_button(
            "Back", "Put the marker back at the lambda that exports use.", self._reset_lambda
        )
        layout = create_row(Label("LAMBDA", "section"), self.slider, self.state, self.use_button, self.back_button)
        layout.setStretch(2, 1)
        self.setLayout(layout)
        self.setFixedHeight(self.sizeHint().height() + 4)  # avoids a layout shift when the buttons appear

    @property
    def step(self) -> int:
        return self.slider.value()

    def show_lasso(self, lasso: Lasso, keep_position: bool) -> None:
        self._lasso = lasso
        self.slider.blockSignals(True)
        self.slider.setRange(0, len(lasso.lambdas) - 1)
        self.slider.setValue(self.step if keep_position else lasso.chosen)
        self.slider.blockSignals(False)
        self._show_state()

    def move_to(self, lam: float) -> None:
        if self._lasso:
            self.slider.setValue(int(np.abs(np.log(self._lasso.lambdas / lam)).argmin()))

    def _reset_lambda(self) -> None:
        if self._lasso:
            self.slider.setFocus()
            self.slider.setValue(self._lasso.chosen)

    def _show_state(self) -> None:
        if (lasso := self._lasso) is None:
            return
        is_preview = self.step != lasso.chosen
        shown, used = format_number(lasso.lambdas[self.step], 6), format_number(lasso.lam, 6)
        self.state.setText(
            f"Previewing {shown}. Exports and the report still use {used}."
            if is_preview
            else f"Exports and the report use this one. {describe_lambda(lasso)}"
        )
        if self.state.property("role") != (role := "warning" if is_preview else "muted"):
            set_style_properties(self.state, role=role)
            self.state.setContentsMargins(8, 0, 8, 0)  # restyling leaves the old role's padding
        self.use_button.setVisible(is_preview)
        self.back_button.setVisible(is_preview)


class MarkedView(FigureView):
    """A chart with a lambda axis. The mouse and the arrow keys move the marker; with Shift they pan."""

    help_text = f"{MARKER_HELP} " + ZOOM_HELP.format("Scroll", "hold Shift")

    def __init__(self, bar: LambdaBar, description: str) -> None:
        super().__init__(description)
        self._bar, self._is_dragging = bar, False
        self.viewport().setCursor(Qt.CursorShape.SizeHorCursor)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in SLIDER_KEYS and not event.modifiers() & Modifier.ShiftModifier:
            QApplication.sendEvent(self._bar.slider, event)
        else:
            super().keyPressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._is_dragging = event.button() == Qt.MouseButton.LeftButton and event.modifiers() != Modifier.ShiftModifier
        if self._is_dragging:
            self.mouseMoveEvent(event)
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._is_dragging and event.buttons() and self.panels:
            viewport = self.panels[0].viewport
            x = np.clip(event.position().x(), viewport.box.left, viewport.box.right)
            self._bar.move_to(float(viewport.to_data(x, 0)[0]))
        else:
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self._is_dragging:
            super().mouseReleaseEvent(event)
        self._is_dragging = False
