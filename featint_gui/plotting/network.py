"""The network on screen: its nodes can be dragged, and nodes and edges hovered and clicked, by mouse or keyboard."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QFocusEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import QApplication, QToolTip

from engine.reporting.figures.builders.network import NetworkDrawing
from engine.reporting.figures.builders.network_links import describe_edge, describe_node
from engine.reporting.figures.graph_chart import GraphChart, fit_viewport
from engine.reporting.figures.layers import Floats, Stroke
from engine.reporting.figures.spec import Column, Element, FigureSpec, Legend, LegendEntry
from featint_gui.plotting.items import make_color, make_pen
from featint_gui.plotting.view import ARROWS, FigureView, Key

KEY_HELP = "F: next feature · L: next link · Shift: back · Enter: select"
NUDGE_PIXELS = 10

type Target = tuple[int | None, int | None]  # a node and an edge, of which at most one is given
NO_TARGET: Target = None, None


class NetworkView(FigureView):
    edge_clicked = Signal(int)  # a row of the graph's edges
    node_clicked = Signal(int)  # a row of its nodes
    background_clicked = Signal()
    help_text = (
        "Scroll or press + and − to zoom. Drag a feature to move it, or press F and then Shift with an arrow key. "
        f"Drag the picture or use the arrow keys to pan. Double-click or press Home to see everything.\n{KEY_HELP}"
    )

    def __init__(self) -> None:
        self.drawing: NetworkDrawing | None = None  # its points move with the nodes
        self.chart: GraphChart | None = None
        self._message = ""
        self._selected_edge: int | None = None
        self._hovered = self._focused = NO_TARGET
        self._focused_node: int | None = None  # whose edges L steps through
        self._uses_keyboard = False
        self._press: tuple[QPointF, int | None] | None = None  # where, and on which node
        self._is_dragging = False
        super().__init__()
        self.setMinimumSize(200, 120)

    def show_drawing(self, drawing: NetworkDrawing | None) -> None:
        """Call `set_appearance` next."""
        self.drawing, self.chart = replace(drawing, points=drawing.points.copy()) if drawing else None, None
        self._hovered = self._focused = NO_TARGET
        self._selected_edge = self._focused_node = self._press = None
        self.show_figure(None)

    def set_appearance(
        self, blocks: tuple[str, ...], highlighted: NDArray[np.bool_] | None, selected_edge: int | None, message: str
    ) -> None:
        """Colour by `blocks` if any, dim the nodes that are not `highlighted`, and show `message` as the legend."""
        if self.drawing:
            self.drawing = replace(self.drawing, blocks=blocks)
            self.chart, self._selected_edge, self._message = (
                self.drawing.build_chart(highlighted),
                selected_edge,
                message,
            )
            self.show_figure(self.drawing.build_figure(), keep_zoom=True)

    def build_arranged_figure(self) -> FigureSpec | None:
        """With the nodes where the user has dragged them, and unaffected by later drags."""
        return replace(self.drawing, points=self.drawing.points.copy()).build_figure() if self.drawing else None

    def get_content(self) -> Element | None:
        if self.drawing is None or self.chart is None:
            return None
        return Column(
            [self.chart, Legend([LegendEntry(self._message)]) if self._message else self.drawing.build_legend()]
        )

    def get_node_pixels(self) -> Floats:
        return self.chart.get_pixels(self.panels[0].viewport) if self.chart and self.panels else np.empty((0, 2))

    def zoom_to_nodes(self, is_included: NDArray[np.bool_]) -> None:
        if self.chart and self.panels:
            viewport = fit_viewport(self.chart.points[is_included], self.panels[0].viewport.box, self.metrics)
            self.panels[0].setRange(xRange=viewport.x.linear_range, yRange=viewport.y.linear_range)
            self.panels[0].hold_range()

    def get_tooltip(self, point: QPointF) -> str:
        return self._describe_item(self._find_target(point))

    def get_key_actions(self, step: int) -> dict[int, Callable[[], object]]:
        actions = super().get_key_actions(step)
        actions |= dict.fromkeys((Key.Key_F, Key.Key_N), partial(self._focus_next_node, step))
        actions |= dict.fromkeys(
            (Key.Key_Return, Key.Key_Enter, Key.Key_Space), partial(self._activate_item, self._focused)
        )
        actions[Key.Key_L] = partial(self._focus_next_edge, step)
        if step < 0 and (node := self._focused[0]) is not None:
            actions |= {key: partial(self._move_node, node, QPointF(*to) * NUDGE_PIXELS) for key, to in ARROWS.items()}
        return actions

    def drawForeground(self, painter: QPainter, area: QRectF) -> None:
        if self.chart is None or self._is_stale:
            return
        (node, edge), viewport = self._focused if self._uses_keyboard else self._hovered, self.panels[0].viewport
        pixels, ends = self.get_node_pixels(), self.chart.graph.ends
        painter.setClipRect(QRectF(*viewport.box))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for rows, stroke in (
            ([self._selected_edge], Stroke("accent", 12, opacity=0.35)),
            ([edge], Stroke("accent", 12, opacity=0.2)),
            ([] if node is None else self._list_edges(node), Stroke("accent")),
        ):
            painter.setPen(make_pen(stroke))
            painter.drawLines([QLineF(*pixels[ends[row]].ravel()) for row in rows if row is not None])
        if node is not None:
            radius = float(self.chart.get_radii(viewport)[node]) + 3
            painter.setPen(make_pen(Stroke("accent", 2)))
            painter.drawEllipse(QPointF(*pixels[node]), radius, radius)
        if self._uses_keyboard and self.hasFocus():
            height = self.metrics.line_height + 2
            banner = QRectF(0, viewport.box.bottom - height, self.width(), height)
            painter.fillRect(banner, make_color("selection"))
            painter.setPen(make_color("text"))
            painter.drawText(banner, Qt.AlignmentFlag.AlignCenter, self.metrics.elide(KEY_HELP, self.width() - 8))

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._uses_keyboard = event.reason() in (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason)
        super().focusInEvent(event)
        self.viewport().update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        node = self._find_target(event.position())[0] if event.button() == Qt.MouseButton.LeftButton else None
        self._press, self._is_dragging, self._uses_keyboard = (event.position(), node), False, False
        if node is None:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press is None:
            self._set_hovered(self._find_target(event.position()))
            return
        start, node = self._press
        self._is_dragging |= (event.position() - start).manhattanLength() >= QApplication.startDragDistance()
        if node is None:
            super().mouseMoveEvent(event)
        elif self._is_dragging:
            self._press = event.position(), node
            self._move_node(node, event.position() - start)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        press, self._press = self._press, None
        if press and press[1] is None:
            super().mouseReleaseEvent(event)
        if press and not self._is_dragging and event.button() == Qt.MouseButton.LeftButton:
            self._activate_item(self._find_target(event.position()))

    def leaveEvent(self, event: QEvent) -> None:
        self._set_hovered(NO_TARGET)

    def _find_target(self, point: QPointF) -> Target:
        if self.chart is None or not self.panels or not self.panels[0].viewport.box.contains(point.x(), point.y()):
            return NO_TARGET
        viewport, pixel = self.panels[0].viewport, np.array([point.x(), point.y()])
        node = self.chart.find_node(viewport, pixel)
        return node, self.chart.find_edge(viewport, pixel) if node is None else None

    def _describe_item(self, target: Target) -> str:
        node, edge = target
        if self.drawing and node is not None:
            return describe_node(self.drawing.graph, node)
        if self.drawing and edge is not None:
            return describe_edge(self.drawing.graph, edge, self.drawing.line_meanings)
        return self.help_text

    def _activate_item(self, target: Target) -> None:
        node, edge = target
        if node is not None:
            self.node_clicked.emit(node)
        elif edge is not None:
            self.edge_clicked.emit(edge)
        else:
            self.background_clicked.emit()

    def _move_node(self, node: int, shift: QPointF) -> None:
        if self.chart and self.panels:
            self.chart.points[node] = self.panels[0].viewport.to_data(
                *self.get_node_pixels()[node] + [shift.x(), shift.y()]
            )
            self.panels[0].hold_range()

    def _set_hovered(self, target: Target) -> None:
        if target != self._hovered:
            self._hovered = target
            self._uses_keyboard &= target == NO_TARGET
            self.viewport().setCursor(
                Qt.CursorShape.ArrowCursor if target == NO_TARGET else Qt.CursorShape.PointingHandCursor
            )
            QToolTip.hideText()
            self.viewport().update()

    def _list_edges(self, node: int | None) -> list[int]:
        """Return the edges of `node`, or all edges for None."""
        ends = self.chart.graph.ends if self.chart else np.empty((0, 2))
        return np.flatnonzero((ends == node).any(axis=1) | (node is None)).tolist()

    def _focus_next_node(self, step: int) -> None:
        """Among the nodes that a search or a module highlights, if any."""
        nodes = np.flatnonzero(self.chart.get_bright_nodes()).tolist() if self.chart else []
        if (node := _get_next(nodes, self._focused_node, step)) is not None:
            self._focused_node = node
            self._focus_item((node, None), [node])

    def _focus_next_edge(self, step: int) -> None:
        edge = _get_next(self._list_edges(self._focused_node) or self._list_edges(None), self._focused[1], step)
        if self.chart and edge is not None:
            self._focus_item((None, edge), self.chart.graph.ends[edge].tolist())

    def _focus_item(self, target: Target, nodes: list[int]) -> None:
        box, (x, y) = self.panels[0].viewport.box, self.get_node_pixels()[nodes].mean(axis=0)
        if not box.contains(x, y):
            self.pan(x - box.width / 2, y - box.height / 2)
        self._focused, self._uses_keyboard = target, True
        self.announce(QPointF(*self.get_node_pixels()[nodes].mean(axis=0)), self._describe_item(target))
        self.viewport().update()


def _get_next(rows: Sequence[int], current: int | None, step: int) -> int | None:
    if current in rows:
        return rows[(rows.index(current) + step) % len(rows)]
    return rows[min(step, 0)] if rows else None
