"""A `FigureSpec` on screen, with zoom, pan, reset and hover by mouse and keyboard."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QSize, Qt, QTimer
from PySide6.QtGui import QHelpEvent, QKeyEvent, QMouseEvent, QPaintEvent, QShowEvent, QWheelEvent
from PySide6.QtWidgets import QGraphicsItem, QSizePolicy, QToolTip, QWidget

from engine.reporting.figures.layers import HOVER_RADIUS, Box, Texts
from engine.reporting.figures.spec import Element, FigureSpec, LegendRow, PlacedPanel
from featint_gui.plotting.items import ScreenMetrics, TextsItem, create_legend, get_screen_metrics, make_color
from featint_gui.plotting.panel import PanelItem
from featint_gui.theme import theme
from featint_gui.widgets.basic import create_button, format_tooltip

Key, Modifier = Qt.Key, Qt.KeyboardModifier
ARROWS: dict[int, tuple[int, int]] = {
    Key.Key_Left: (-1, 0),
    Key.Key_Right: (1, 0),
    Key.Key_Up: (0, -1),
    Key.Key_Down: (0, 1),
}
ZOOM_STEP, PAN_STEP = 1.25, 40
ZOOM_HELP = "{} or press + and − to zoom, {} to pan, double-click or press 0 to reset."


class FigureView(pg.GraphicsView):
    """`description` is the tooltip wherever the figure has none."""

    wheel_zooms = True  # else only with Ctrl, and the plain wheel scrolls
    help_text = ZOOM_HELP.format("Scroll", "drag or use the arrow keys") + " N steps through the values."

    def __init__(self, description: str = "") -> None:
        super().__init__()
        self.figure: FigureSpec | None = None
        self._panels: list[PanelItem] = []
        self._layout_timer = QTimer(self, singleShot=True, interval=1)
        self._layout_timer.timeout.connect(self._update_layout)
        self._description = description
        self._decorations: dict[LegendRow | Texts, QGraphicsItem] = {}
        self._is_stale, self._visited_index = True, -1
        self.reset_button = create_button(
            "Reset zoom", "Show the whole chart (0, or a double click).", self.reset_zoom, "link"
        )
        self.reset_button.setParent(self)
        self.reset_button.hide()
        self.setCacheMode(self.CacheModeFlag.CacheNone)  # a bar chart paints its selection into the background
        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setAcceptDrops(False)  # files dropped on a chart are for the window
        self.setAccessibleDescription(f"{description} {self.help_text}".strip())
        theme.changed.connect(self._apply_theme)
        self._apply_theme()

    @property
    def metrics(self) -> ScreenMetrics:
        return get_screen_metrics(self.font().family(), self.fontInfo().pixelSize())

    @property
    def panels(self) -> list[PanelItem]:
        self._update_layout()
        return self._panels

    @property
    def legend_text(self) -> str:
        self._update_layout()
        return "; ".join(entry.text for row in self._decorations if isinstance(row, LegendRow) for entry in row.entries)

    def show_figure(self, figure: FigureSpec | None, keep_zoom: bool = False) -> None:
        self.figure, self._visited_index = figure, -1
        for panel in self._panels:
            panel.is_zoomed &= keep_zoom
        self.setAccessibleName(figure.title if figure else "")
        self.invalidate_layout()

    def get_content(self) -> Element | None:
        """Subclasses add what is only for the screen, such as a selection."""
        return self.figure.content if self.figure else None

    def invalidate_layout(self) -> None:
        """Several changes cost one layout, and a hidden view costs none until it is shown."""
        self._is_stale = True
        if self.isVisible() and not self._layout_timer.isActive():
            self._layout_timer.start()

    def zoom(self, factor: float) -> None:
        for panel in self.panels:
            panel.zoom(factor)

    def pan(self, right: float, down: float) -> None:
        for panel in self.panels:
            panel.pan(right, down)

    def reset_zoom(self) -> None:
        if self.reset_button.hasFocus():
            self.setFocus()
        for panel in self.panels:
            panel.reset_zoom()

    def get_tooltip(self, point: QPointF) -> str:
        """Return the plain text for a pixel: that of the nearest element, or else the description."""
        description, can_zoom = self._description, not self.panels
        for panel in self.panels:
            can_zoom |= any(panel.mouseEnabled())
            if not panel.viewport.box.contains(point.x(), point.y()):
                continue
            description, hits = panel.placed.panel.tooltip or description, []
            for layer in reversed(panel.layers):
                if layer.get_tooltip:
                    distances = layer.measure_distances(panel.viewport, point.x(), point.y())
                    hits.append((distances.min(), layer.get_tooltip, int(distances.argmin())))
            if hits and (hit := min(hits, key=lambda hit: hit[0]))[0] <= HOVER_RADIUS:
                return hit[1](hit[2])
        return f"{description}\n{self.help_text if can_zoom else ''}".strip()

    def announce(self, point: QPointF, text: str) -> None:
        """Show a tooltip for the keyboard, and give it to screen readers."""
        self.setAccessibleDescription(text)
        QToolTip.showText(self.mapToGlobal(point.toPoint()), format_tooltip(text), self)

    def get_key_actions(self, step: int) -> dict[int, Callable[[], object]]:
        """`step` is -1 with Shift, else 1."""
        actions: dict[int, Callable[[], object]] = {
            key: lambda x=x, y=y: self.pan(x * PAN_STEP, y * PAN_STEP)  # type: ignore[misc]
            for key, (x, y) in ARROWS.items()
        }
        return actions | {
            **dict.fromkeys((Key.Key_Plus, Key.Key_Equal), lambda: self.zoom(ZOOM_STEP)),
            **dict.fromkeys((Key.Key_0, Key.Key_Home), self.reset_zoom),
            Key.Key_Minus: lambda: self.zoom(1 / ZOOM_STEP),
            Key.Key_N: lambda: self._visit_element(step),
        }

    def close(self) -> bool:
        return QWidget.close(self)  # pyqtgraph would destroy the scene

    def sizeHint(self) -> QSize:
        return QSize(0, 0)  # `QGraphicsView` would ask for the size that it last had

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 0)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        action = self.get_key_actions(-1 if event.modifiers() & Modifier.ShiftModifier else 1).get(event.key())
        event.setAccepted(action is not None)
        if action:
            action()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.wheel_zooms or event.modifiers() & Modifier.ControlModifier:
            super().wheelEvent(event)
        else:
            event.ignore()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.reset_zoom()

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            QToolTip.showText(event.globalPos(), format_tooltip(self.get_tooltip(QPointF(event.pos()))), self)
            return True
        return super().viewportEvent(event)

    def resizeEvent(self, event: QEvent | None) -> None:
        super().resizeEvent(event)
        if event is not None:
            self.invalidate_layout()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._layout_timer.start()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._layout_timer.isActive():  # a tab that opens is resized and painted several times in a row
            self._update_layout()
        super().paintEvent(event)

    def _apply_theme(self) -> None:
        self.setBackground(make_color("base"))
        self.reset_button.setStyleSheet(f"QPushButton {{ background: {theme.colors.base} }}")
        for panel in self._panels:
            panel.clear_layers()
        self.invalidate_layout()

    def _update_layout(self) -> None:
        if not self._is_stale:
            return
        self._is_stale, content, metrics = False, self.get_content(), self.metrics
        placed = list(content.place(metrics, Box(0, 0, self.width(), self.height()))) if content else []
        placed_panels = [part for part in placed if isinstance(part, PlacedPanel)]
        while len(self._panels) > len(placed_panels):
            panel = self._panels.pop()
            panel.clear_layers()
            self._remove_items(*panel.axes, panel)
        while len(self._panels) < len(placed_panels):
            self._panels.append(PanelItem(self.scene()))
            self._panels[-1].redrawn.connect(self._show_zoom_state)
        for panel, placed_panel in zip(self._panels, placed_panels, strict=True):
            panel.show_panel(placed_panel)

        self._remove_items(*self._decorations.values())
        self._decorations = {
            part: create_legend(part, metrics)
            if isinstance(part, LegendRow)
            else TextsItem(part, np.array(part.x), np.array(part.y), metrics)
            for part in placed
            if not isinstance(part, PlacedPanel)
        }
        for item in self._decorations.values():
            self.scene().addItem(item)
        self._show_zoom_state()

    def _remove_items(self, *items: pg.GraphicsObject) -> None:
        for item in items:
            self.scene().removeItem(item)
            item.deleteLater()

    def _show_zoom_state(self) -> None:
        zoomed = [panel.viewport.box for panel in self._panels if panel.is_zoomed]
        if zoomed:
            self.reset_button.adjustSize()
            self.reset_button.move(int(zoomed[-1].right) - self.reset_button.width(), int(zoomed[-1].top))
        self.reset_button.setVisible(bool(zoomed))

    def _visit_element(self, step: int) -> None:
        """Show the tooltip of the next visible element, from left to right."""
        elements = []
        for panel in self.panels:
            for layer in panel.layers:
                if layer.get_tooltip:
                    xs, ys = layer.get_anchors(panel.viewport)
                    rows = np.flatnonzero(panel.viewport.box.contains(xs, ys))
                    elements += [
                        (xs[row], ys[row], layer.get_tooltip, row) for row in rows[xs[rows].argsort()].tolist()
                    ]
        if elements:
            self._visited_index = (max(self._visited_index, -step) + step) % len(elements)
            x, y, get_tooltip, row = elements[self._visited_index]
            self.announce(QPointF(x, y), get_tooltip(row))


class InlineFigureView(FigureView):
    """A figure in a scrolling page. It takes its preferred height, and leaves the plain wheel to the page."""

    wheel_zooms = False
    help_text = ZOOM_HELP.format("Ctrl+scroll", "drag or use the arrow keys") + " N steps through the values."

    def __init__(self, figure: FigureSpec) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Minimum)
        self.show_figure(figure)
        self._get_height = cache(figure.content.get_height)

    def hasHeightForWidth(self) -> bool:
        return True

    def heightForWidth(self, width: int) -> int:
        return math.ceil(self._get_height(self.metrics, width))
