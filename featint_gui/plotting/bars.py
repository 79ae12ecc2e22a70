"""A bar chart that scrolls, and whose rows can be selected."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QWheelEvent
from PySide6.QtWidgets import QApplication, QScrollBar

from engine.reporting.figures.bar_chart import BarChart
from engine.reporting.figures.spec import FigureSpec
from featint_gui.plotting.items import make_color
from featint_gui.plotting.view import ZOOM_HELP, FigureView, Key, Modifier


class BarView(FigureView):
    """Shows figures whose content is a `BarChart`. Place `scroll_bar` beside it."""

    row_activated = Signal(int)
    help_text = ZOOM_HELP.format("Ctrl+scroll", "drag or use Left and Right")

    def __init__(self) -> None:
        self.selected_row: int | None = None
        super().__init__("Click a bar, or use Up and Down, to select it.")
        self.scroll_bar = QScrollBar(Qt.Orientation.Vertical)
        self.scroll_bar.valueChanged.connect(self._scroll_to)

    @property
    def chart(self) -> BarChart | None:
        return self.figure.content if self.figure and isinstance(self.figure.content, BarChart) else None

    def show_figure(self, figure: FigureSpec | None, keep_zoom: bool = False) -> None:
        self.figure = None
        self.scroll_bar.setValue(0)
        super().show_figure(figure, keep_zoom)
        self._update_scroll_range()

    def get_content(self) -> BarChart | None:
        return replace(self.chart, selected_row=self.selected_row) if self.chart else None

    def select_row(self, row: int | None) -> None:
        """Highlight `row`, and scroll it into view."""
        self.selected_row, first_row = row, self.scroll_bar.value()
        if row is not None:
            self._update_scroll_range()
            self.scroll_bar.setValue(min(row, max(first_row, row - self.scroll_bar.pageStep() + 1)))
        self.invalidate_layout()

    def zoom(self, factor: float) -> None:
        """About the baseline while that is in view, so that the short bars stay visible."""
        for panel in self.panels:
            panel.zoom(factor, QPointF() if panel.viewport.x.start <= 0 <= panel.viewport.x.end else None)

    def get_row_rect(self, row: int) -> QRectF:
        top, bottom = self.panels[0].viewport.to_pixels(0, [row, row + 1])[1]
        return QRectF(0, top, self.width(), bottom - top)

    def get_tooltip(self, point: QPointF) -> str:
        row = self._find_row(point)
        return self.chart.get_bar(row).tooltip if self.chart and row is not None else super().get_tooltip(point)

    def get_key_actions(self, step: int) -> dict[int, Callable[[], object]]:
        page, count = self.scroll_bar.pageStep(), self.chart.row_count if self.chart else 0
        offsets = {Key.Key_Up: -1, Key.Key_PageUp: -page, Key.Key_Home: -count}
        offsets |= {Key.Key_Down: 1, Key.Key_PageDown: page, Key.Key_End: count, Key.Key_N: step}
        return super().get_key_actions(step) | {key: partial(self._move_selection, by) for key, by in offsets.items()}

    def drawBackground(self, painter: QPainter, area: QRectF) -> None:
        super().drawBackground(painter, area)
        if not self._is_stale and self.selected_row is not None and self.selected_row in self._get_visible_rows():
            painter.fillRect(self.get_row_rect(self.selected_row), make_color("selection"))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        if event.button() == Qt.MouseButton.LeftButton and (row := self._find_row(event.position())) is not None:
            self.row_activated.emit(row)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Modifier.ControlModifier:
            super().wheelEvent(event)
        else:
            QApplication.sendEvent(self.scroll_bar, event)

    def resizeEvent(self, event: QEvent | None) -> None:
        super().resizeEvent(event)
        if event is not None:
            self._update_scroll_range()

    def _get_visible_rows(self) -> range:
        first_row = self.scroll_bar.value()
        return range(first_row, min(first_row + self.scroll_bar.pageStep(), self.chart.row_count if self.chart else 0))

    def _find_row(self, point: QPointF) -> int | None:
        row = math.floor(self.panels[0].viewport.to_data(0, point.y())[1]) if self.panels else -1
        return row if row in self._get_visible_rows() else None

    def _move_selection(self, offset: int) -> None:
        if chart := self.chart:
            row = self.scroll_bar.value() if self.selected_row is None else self.selected_row + offset
            row = min(max(row, 0), chart.row_count - 1)
            self.setAccessibleDescription(chart.get_bar(row).tooltip)
            self.row_activated.emit(row)

    def _update_scroll_range(self) -> None:
        chart = self.chart
        page = chart.count_fitting_rows(self.metrics, self.width(), self.height()) if chart else 1
        self.scroll_bar.setPageStep(page)
        self.scroll_bar.setMaximum(max(0, chart.row_count - page) if chart else 0)
        self.scroll_bar.setEnabled(self.scroll_bar.maximum() > 0)

    def _scroll_to(self, first_row: int) -> None:
        """An exported figure starts at the top row in view too."""
        if self.figure and self.chart:
            self.figure = replace(self.figure, content=replace(self.chart, first_row=first_row))
            self.invalidate_layout()
