"""Collision-free positions for the names of graph nodes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.reporting.figures.layers import Box
from engine.reporting.figures.text import TextMetrics, TextStyle

CELL_SIZE = 2  # pixels, of the occupancy grid
OBSTACLE_RADIUS = 6
LABEL_SIZES = ((6, 1), (8, 1), (12, 1), (6.2, 2), (8, 2), (20, 1), (13, 2))  # width in line heights, line count
SCREEN_SIZE_COUNT = 3  # each size takes time, and on screen the user can zoom in
MAX_MISSES = 12  # consecutive, after which the screen counts as full
CLEARANCE = 12  # pixels free of nodes beyond a label that is not below its node, so that its owner is clear


class LabelRequest(NamedTuple):
    node: int
    name: str
    x: float
    y: float
    radius: int
    is_bold: bool
    prefers_above: bool
    has_priority: bool  # may cover nodes that have none


class NodeLabel(NamedTuple):
    node: int
    lines: list[str]
    style: TextStyle
    box: Box

    @property
    def is_complete(self) -> bool:
        return "…" not in self.lines[-1]


def place_labels(
    requests: Sequence[LabelRequest], metrics: TextMetrics, area: Box, obstacles: ArrayLike = ()
) -> list[NodeLabel]:
    """Give each request a short label, then a longer one where that fits, so that long names displace no others.

    `obstacles` holds further pixels to keep free, with shape (count, 2).
    """
    line_height = round(0.92 * metrics.line_height) - 1
    grid_shape = int(area.right) // CELL_SIZE + 1, int(area.bottom) // CELL_SIZE + 1
    nodes, priority_nodes, occupied = np.zeros((3, *grid_shape), bool)
    for x, y in np.reshape(obstacles, (-1, 2)).tolist():
        nodes[_get_square_cells(x, y, OBSTACLE_RADIUS)] = True
    for request in requests:
        cells = _get_square_cells(request.x, request.y, request.radius - 1)
        nodes[cells] = True
        priority_nodes[cells] |= request.has_priority

    def find_box(request: LabelRequest, width: int, height: int, blocked: NDArray[np.bool_]) -> Box | None:
        count = np.count_nonzero  # faster than `any` on small arrays
        for left, top, clearance in _list_positions(request, width, height, area):
            if area.left <= left <= area.right - width and area.top <= top <= area.bottom - height:
                cells = _get_cells(left, top, width, height)
                if not (count(occupied[cells]) or count(blocked[cells]) or count(blocked[_get_cells(*clearance)])):
                    return Box(left, top, width, height)
        return None

    labels: dict[int, NodeLabel] = {}
    for attempt, (max_width, max_lines) in enumerate(LABEL_SIZES[: SCREEN_SIZE_COUNT if metrics.on_screen else None]):
        miss_count = 0
        for request in requests:
            previous, style = labels.get(request.node), TextStyle(0.92, request.is_bold)
            is_full = metrics.on_screen and miss_count > MAX_MISSES and not request.has_priority
            if is_full or (attempt and (previous is None or previous.is_complete)):
                continue
            lines = metrics.wrap(" ".join(request.name.split()), max_width * metrics.font_size, max_lines, style) or [
                ""
            ]
            width, height = int(metrics.measure("\n".join(lines), style)) + 6, len(lines) * line_height
            if previous:
                occupied[_get_cells(*previous.box)] = False
            box = find_box(request, width, height, nodes)
            box = box or (find_box(request, width, height, priority_nodes) if request.has_priority else None)
            miss_count = 0 if box else miss_count + 1
            if box:
                labels[request.node] = NodeLabel(request.node, lines, style, box)
            if request.node in labels:
                occupied[_get_cells(*labels[request.node].box)] = True
    return list(labels.values())


def _list_positions(request: LabelRequest, width: int, height: int, area: Box) -> Iterator[tuple[float, float, tuple]]:
    """Yield a label's possible top left corners, best first, each with the box that must hold no other node."""
    x, y, gap = request.x, request.y, request.radius + 2
    centered, level = min(max(x - width / 2, area.left), area.right - width), y - height / 2
    below = centered, y + gap, (x, y + gap, 1, 1)
    above = centered, y - gap - height, (centered, y - gap - height - CLEARANCE, width, CLEARANCE)
    yield from (above, below) if request.prefers_above else (below, above)
    yield x + gap, level, (x + gap + width, level, CLEARANCE, height)
    yield x - gap - width, level, (x - gap - width - CLEARANCE, level, CLEARANCE, height)


def _get_square_cells(x: float, y: float, radius: float) -> tuple[slice, slice]:
    return _get_cells(x - radius, y - radius, 2 * radius, 2 * radius)


def _get_cells(left: float, top: float, width: float, height: float) -> tuple[slice, slice]:
    return (
        slice(max(int(left) // CELL_SIZE, 0), max(int(left + width) // CELL_SIZE + 1, 0)),
        slice(max(int(top) // CELL_SIZE, 0), max(int(top + height) // CELL_SIZE + 1, 0)),
    )
