"""One selected set: its samples as a scatter, and the outcome in each cell of its 2 x 2.

Each figure shows one `Stratum`: the first two members, among the samples on one side of each further member.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.explain.explanation import Explanation
from engine.explain.explanation import Layer as Stratum
from engine.reporting.detail_tables import build_layer_rows
from engine.reporting.figures.layers import (
    DASHED,
    SHAPES,
    Axis,
    Bars,
    Box,
    DynamicLayer,
    Label,
    Layer,
    Lines,
    Marker,
    Points,
    Rule,
    Stroke,
    Texts,
    Viewport,
)
from engine.reporting.figures.spec import Caption, Column, Element, FigureSpec, Legend, LegendEntry, Panel, Row
from engine.reporting.figures.text import BOLD, TextMetrics, TextStyle
from engine.reporting.formatting import format_number
from engine.results.contingency import Cell
from engine.results.splits import format_value, invert_transform
from engine.text import format_count

SCATTER_TOOLTIP = (
    "Each mark is a sample; point at one for its values. Dashed lines are the cut points. Zeros have a "
    "shaded lane beside a log scale, and equal values are scattered a little so that all can be seen."
)
CELL_TOOLTIP = (
    "What was observed in this cell, with its 95% interval (dot and line), beside what the two features' separate "
    "effects would give if they did not interact (upright stroke)."
)
LARGE, SMALL = TextStyle(1.25, bold=True), TextStyle(0.92)
CELL_GAP, CELL_PADDING, INTERVAL_HEIGHT = 3, 3, 11
OBSERVED_MARKER, OBSERVED_STROKE = Marker("circle", 3, "accent"), Stroke("accent", 2)


def get_point_radius(point_count: int) -> float:
    return 3.0 if point_count <= 250 else 2.4 if point_count <= 2500 else 1.6


def build_headed_figure(
    build: Callable[[Explanation, Stratum], FigureSpec], explanation: Explanation, stratum: Stratum
) -> FigureSpec:
    """Put the stratum's condition, if it has one, above the figure of `build`."""
    spec = build(explanation, stratum)
    heading = Caption(f"Where {stratum.condition}", style=BOLD, max_lines=4)
    return replace(spec, content=Column([heading, spec.content])) if stratum.condition else spec


def build_pair_figure(explanation: Explanation, stratum: Stratum) -> FigureSpec:
    """The scatter and the 2 x 2 together. The table has the four cells and, beyond an empty column, the samples."""
    scatter, cells = build_scatter_figure(explanation, stratum), build_contingency_figure(explanation, stratum)

    def get_table() -> pd.DataFrame:
        parts = [cells.get_table().convert_dtypes(), pd.Series(name="", dtype=float), scatter.get_table()]
        return pd.concat(parts, axis="columns")

    children = [scatter.content, cells.content]
    title = build_title("Patients and 2 × 2 table", explanation, stratum)
    return FigureSpec(title, Row(children, fallback=Column(children, gap=14)), get_table)


def build_scatter_figure(explanation: Explanation, stratum: Stratum) -> FigureSpec:
    """Every sample of the stratum. The table has no ids, as journals publish the numbers behind a figure."""
    dataset, (x_scale, y_scale), outcome = explanation.dataset, explanation.axes, explanation.dataset.outcome
    order = np.random.default_rng(0).permutation(np.flatnonzero(stratum.shown))  # so that no class lies on top
    markers, cut_stroke = _build_markers(explanation, get_point_radius(len(order))), Stroke("text", dashes=DASHED)

    def get_tooltip(index: int) -> str:
        row = explanation.rows[order[index]]
        lines = [f"{split.name}: {format_value(dataset.features, split.feature, row)}" for split in explanation.splits]
        value = outcome.levels[int(outcome.values[row])] if outcome.levels else format_number(outcome.values[row], 4)
        return "\n".join([dataset.samples[row], *lines, f"{outcome.name}: {value}"])

    def get_table() -> pd.DataFrame:
        rows = explanation.rows[stratum.shown]
        values = outcome.values[rows]
        values = np.array(outcome.levels)[values.astype(np.intp)] if outcome.levels else values
        columns = [_get_measurements(dataset, split.feature, rows) for split in explanation.splits]
        return pd.concat([*columns, pd.Series(values, name=outcome.name)], axis="columns")

    x, y = x_scale.positions[order], y_scale.positions[order]
    layers: list[Layer | DynamicLayer] = [
        Bars([[0, x_scale.zero_lane], [0, 1]], [[0, 1], [0, y_scale.zero_lane]], ["grid", "grid"]),
        Points(x, y, markers, explanation.groups[order], get_tooltip=get_tooltip),
        *(Rule(cut, cut_stroke) for cut in x_scale.cuts),
        *(Rule(cut, cut_stroke, is_vertical=False) for cut in y_scale.cuts),
    ]
    entries = [LegendEntry(f"{outcome.name}:")]
    entries += [
        LegendEntry(name, replace(marker, radius=3))
        for name, marker in zip(explanation.group_names, markers, strict=True)
    ]
    if x_scale.cuts or y_scale.cuts:
        entries.append(LegendEntry("cut point", stroke=cut_stroke, color="muted"))
    x_axis, y_axis = (Axis(0, 1, scale.title, ticks=scale.locate_ticks or scale.ticks) for scale in explanation.axes)
    content = Column([Legend(entries), Panel(x_axis, y_axis, layers, SCATTER_TOOLTIP)])
    return FigureSpec(build_title("Patients", explanation, stratum), content, get_table)


def build_contingency_figure(explanation: Explanation, stratum: Stratum) -> FigureSpec:
    """The 2 x 2, arranged as the scatter is: the first feature runs across, the second upward."""
    (first, second), cells, quantity = explanation.splits[:2], stratum.table.cells, explanation.response.quantity

    def get_plot_height(metrics: TextMetrics, width: float) -> float:
        line_count = max(len(_format_details(explanation, cell, metrics, width / 2 - CELL_GAP)) for cell in cells)
        return 2 * ((line_count + 2.1) * metrics.line_height + INTERVAL_HEIGHT + 2 * CELL_PADDING + CELL_GAP)

    def build_cells(viewport: Viewport) -> Iterator[Layer]:
        left, top, width, height = viewport.box
        for index, cell in enumerate(cells):
            column, row = divmod(index, 2)
            box = Box(
                left + column * width / 2 + 1.5, top + (1 - row) * height / 2 + 1.5, width / 2 - 3, height / 2 - 3
            )
            tooltip = f"{first.format_condition(column)}, and {second.format_condition(row)}.\n{CELL_TOOLTIP}"
            for layer in _build_cell(explanation, cell, viewport.metrics, box, tooltip):
                x, y = viewport.to_data(layer.x, layer.y)
                yield replace(layer, x=x, y=y)

    axes = []
    for split, separator in ((first, " "), (second, "\n")):
        ticks = [(side + 0.5, f"{split.sides[side]}{separator}{split.ranges[side]}".strip()) for side in (0, 1)]
        axes.append(Axis(0, 2, split.name, ticks=ticks, has_line=False, is_zoomable=False))
    children: list[Element] = [
        Caption(f"{quantity[0].upper()}{quantity[1:]}", style=BOLD, max_lines=2),
        Legend([LegendEntry("95% interval, after selection", OBSERVED_MARKER, OBSERVED_STROKE)], is_on_screen=False),
        Panel(axes[0], axes[1], [build_cells], get_plot_height=get_plot_height, is_rigid=True),
    ]
    title = build_title("2 × 2 table", explanation, stratum)
    return FigureSpec(title, Column(children), lambda: pd.DataFrame(build_layer_rows(explanation, stratum)))


def build_title(subject: str, explanation: Explanation, stratum: Stratum) -> str:
    pair = " × ".join(split.name for split in explanation.splits[:2])
    return f"{subject}, {pair}" + (f" where {stratum.condition}" if stratum.condition else "")


def _build_markers(explanation: Explanation, radius: float) -> list[Marker]:
    """Shape and fill tell the groups apart without colour."""
    markers, count = [], len(explanation.group_names)
    for group in range(count):
        if not explanation.dataset.outcome.family.has_ordered_groups:
            color, shape, is_filled = f"series:{group}", SHAPES[group % len(SHAPES)], group % 2 == 1
        elif group in (0, count - 1):
            color, shape, is_filled = ("high", "up", True) if group else ("low", "circle", False)
        else:
            color = "muted" if count == 3 else ("series:2", "series:3", "muted")[group - 1]
            shape, is_filled = SHAPES[1 + group], 2 * group >= count
        markers.append(Marker(shape, radius, color if is_filled else None, color, 0.85))
    return markers


def _get_measurements(dataset: Dataset, feature: int, rows: NDArray[np.intp]) -> pd.Series:
    features = dataset.features
    values, name = features.values[rows, feature], features.names[feature]
    if levels := features.levels.get(feature):
        return pd.Series(np.array(levels)[values.astype(np.intp)], name=name)
    values, unit = invert_transform(values, features.transforms[feature])
    return pd.Series(values, name=f"{name} ({unit.strip()})" if unit else name)


def _get_interval_axis(explanation: Explanation) -> Axis:
    """Shared by the cells of all strata, so that they can be compared."""
    if bounds := explanation.response.average_bounds:
        return Axis(*bounds)
    values = []
    for cell in (cell for stratum in explanation.layers for cell in stratum.table.cells):
        if cell.observed:
            limits = () if cell.is_thin else (cell.observed.low, cell.observed.high)
            values += [cell.observed.value, math.nan if cell.expected is None else cell.expected, *limits]
    return Axis.from_values(values, margin=0)


def _format_details(explanation: Explanation, cell: Cell, metrics: TextMetrics, width: float) -> list[str]:
    """Return the lines between a cell's estimate and its interval."""
    if (observed := cell.observed) is None:
        return []
    format_value, width = explanation.response.format_average, width - 2 * CELL_PADDING
    parts = [explanation.response.format_counts(cell.samples, cell.events)]
    if explanation.dataset.subjects is not None:
        parts.append(format_count(cell.patients, "patient"))
    has_interval = math.isfinite(observed.low)
    parts.append(f"{format_value(observed.low)} to {format_value(observed.high)}" if has_interval else "no interval")
    line = " · ".join(parts)
    return [line] if metrics.measure(line, SMALL) <= width else [metrics.elide(part, width, SMALL) for part in parts]


def _build_cell(explanation: Explanation, cell: Cell, metrics: TextMetrics, box: Box, tooltip: str) -> Iterator[Layer]:
    """Yield the layers of one cell, in layout units."""
    line, center, middle = metrics.line_height, box.left + box.width / 2, box.top + box.height / 2
    fill = "warning_fill" if cell.is_thin else None
    yield Bars([[box.left, box.right]], [[box.top, box.bottom]], [fill], "border", get_tooltip=lambda index: tooltip)
    if (observed := cell.observed) is None:
        yield Texts([center], [middle], [Label(["no samples"], "muted", "center")])
        return
    format_value, details = explanation.response.format_average, _format_details(explanation, cell, metrics, box.width)
    top, estimate = middle - ((len(details) + 2.1) * line + INTERVAL_HEIGHT) / 2, format_value(observed.value)
    y = top + (1.1 + len(details)) * line + INTERVAL_HEIGHT / 2
    values = [observed.low, observed.high, observed.value, math.nan if cell.expected is None else cell.expected]
    low, high, x, expected = (
        box.left + 8 + (box.width - 16) * _get_interval_axis(explanation).to_fraction(values).clip(0, 1)
    )
    yield Lines([box.left + 8, box.right - 8], [y, y], Stroke("border"))
    yield Lines([low, high], [y, y], OBSERVED_STROKE)
    yield Points([x], [y], [OBSERVED_MARKER])
    yield Lines([expected] * 2, [y - 5, y + 5], Stroke("muted", 2))
    note = "" if cell.expected is None else f"no interaction: {format_value(cell.expected)}"
    thin_label = Label(
        ["thin"] * cell.is_thin, "warning", style=SMALL, offset=(metrics.measure(estimate, LARGE) / 2 + 5, 1)
    )
    labels = [
        Label([estimate], align="center", style=LARGE),
        thin_label,
        Label(details, align="center", style=SMALL),
        Label([metrics.elide(note, box.width - 2, SMALL)], "muted", "center", SMALL),
    ]
    ys = [top + 0.6 * line] * 2 + [top + (1.1 + len(details) / 2) * line, y + (INTERVAL_HEIGHT + line) / 2]
    yield Texts([center] * 4, ys, labels)
