"""Deterministic force-directed graph layout."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from engine.kernels import kernel
from engine.parallel import Workers

PIVOTS = 16
MAX_STEPS = 200
REPULSION_BUDGET = 1e9  # node pairs over all steps, so a large component gets fewer steps
MIN_STEPS = 20
FULL_STIFFNESS_DEGREE = 2
MARGIN = np.array([1.15, 0.5])  # around a component, in edge lengths; labels are wide
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def compute_layout(node_count: int, ends: NDArray[np.intp], aspect: float, workers: Workers) -> NDArray[np.float64]:
    """Return coordinates (node_count, 2) in edge lengths, y downwards, for the edges `ends` (edges, 2).

    They fill a box whose width is `aspect` times its height. Components are packed in the order of their first nodes,
    so that adding edges moves the rest little.
    """
    points = np.zeros((node_count, 2))
    if not node_count:
        return points
    adjacency = sparse.csr_array((np.ones(len(ends)), (ends[:, 0], ends[:, 1])), shape=(node_count, node_count))
    labels = connected_components(adjacency, directed=False)[1]
    components = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    components.sort(key=lambda nodes: nodes[0])
    for nodes in components:
        if len(nodes) == 2:
            points[nodes[1], 0] = MARGIN[0]
        elif len(nodes) > 2:
            points[nodes] = _lay_out_component(adjacency[nodes][:, nodes], workers)
    sizes = np.array([points[nodes].max(axis=0) + MARGIN for nodes in components])
    widths = np.maximum(np.sqrt(sizes.prod(axis=1).sum() * aspect) * np.linspace(0.7, 1.6, 10), sizes[:, 0].max())
    corners = min(
        (_pack_boxes(sizes, width) for width in widths),
        key=lambda corners: ((corners + sizes).max(axis=0) / (aspect, 1)).max(),
    )
    for nodes, corner in zip(components, corners, strict=True):
        points[nodes] += corner
    return points


def _pack_boxes(sizes: NDArray[np.float64], width: float) -> NDArray[np.float64]:
    """Return the corner of each box of `sizes` (boxes, 2) by skyline packing: topmost, then leftmost."""
    cell = max(MARGIN[0] / 4, width / 200)
    skyline = np.zeros(int(np.ceil(width / cell)))
    corners = np.empty_like(sizes)
    for corner, (box_width, box_height) in zip(corners, sizes, strict=True):
        cells = min(int(np.ceil(box_width / cell - 1e-9)), len(skyline))
        heights = skyline[np.arange(len(skyline) - cells + 1)[:, None] + np.arange(cells)].max(axis=1)
        left = heights.argmin()
        corner[:] = left * cell, heights[left]
        skyline[left : left + cells] = heights[left] + box_height
    return corners


def _lay_out_component(adjacency: sparse.csr_array, workers: Workers) -> NDArray[np.float64]:
    """Lay out one component by pivot MDS, followed by force-directed refinement."""
    count = adjacency.shape[0]
    distances = [dijkstra(adjacency, directed=False, indices=0, unweighted=True)]
    while len(distances) < min(PIVOTS, count):
        farthest = np.min(distances, axis=0).argmax()
        distances.append(dijkstra(adjacency, directed=False, indices=farthest, unweighted=True))
    squares = np.array(distances).T ** 2
    points = _project_on_principal_axes(squares - squares.mean(axis=1, keepdims=True))
    angles = GOLDEN_ANGLE * np.arange(count)  # separates nodes that are equidistant from every pivot
    points = points * np.sqrt(count) / np.abs(points).max() + 0.2 * np.column_stack([np.cos(angles), np.sin(angles)])

    x, y = points.T.astype(np.float32, order="C")
    first, second = (np.array(side, np.intp) for side in adjacency.nonzero())
    # Springs between high-degree nodes are weakened, or a dense core would collapse.
    degrees = np.bincount(np.append(first, second))
    stiffness = np.minimum(1, FULL_STIFFNESS_DEGREE / np.minimum(degrees[first], degrees[second]))
    steps = int(np.clip(REPULSION_BUDGET / count**2, MIN_STEPS, MAX_STEPS))
    for step in range(steps):
        workers.check_cancelled()
        _apply_forces(x, y, first, second, stiffness, 0.1 * np.sqrt(count) * (1 - step / steps) ** 2)

    points = _project_on_principal_axes(np.column_stack([x, y]).astype(np.float64))
    points -= points.min(axis=0)
    # Scale to a minimum edge length, and a minimum label area per node.
    edge_length = np.median(np.linalg.norm(points[first] - points[second], axis=1))
    min_scale = np.sqrt(count * MARGIN.prod() / np.maximum(points.max(axis=0), edge_length).prod())
    return points * max(0.9 / edge_length, min_scale)


def _project_on_principal_axes(points: NDArray[np.float64]) -> NDArray[np.float64]:
    centred = points - points.mean(axis=0)
    projected = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    return projected * np.where(projected[0] > 0, -1, 1)


@kernel(fastmath=True)
def _apply_forces(
    x: NDArray[np.float32],
    y: NDArray[np.float32],
    first: NDArray[np.intp],
    second: NDArray[np.intp],
    stiffness: NDArray[np.float64],
    limit: float,
) -> None:
    """Apply one Fruchterman-Reingold step of at most `limit`, with gravity to keep leaf nodes close."""
    force_x, force_y = np.empty(len(x)), np.empty(len(x))
    for node in range(len(x)):
        repulsion_x, repulsion_y = np.float32(0), np.float32(0)
        for other in range(len(x)):
            dx, dy = x[node] - x[other], y[node] - y[other]
            strength = np.float32(1) / (dx * dx + dy * dy + np.float32(1e-4))
            repulsion_x += dx * strength
            repulsion_y += dy * strength
        force_x[node], force_y[node] = repulsion_x - 0.3 * x[node], repulsion_y - 0.5 * y[node]
    for edge in range(len(first)):
        dx, dy = x[first[edge]] - x[second[edge]], y[first[edge]] - y[second[edge]]
        attraction = stiffness[edge] * np.sqrt(dx * dx + dy * dy)
        force_x[first[edge]] -= dx * attraction
        force_y[first[edge]] -= dy * attraction
        force_x[second[edge]] += dx * attraction
        force_y[second[edge]] += dy * attraction
    for node in range(len(x)):
        step_size = min(0.2, limit / (np.sqrt(force_x[node] ** 2 + force_y[node] ** 2) + 1e-9))
        x[node] += force_x[node] * step_size
        y[node] += force_y[node] * step_size
