"""The group tests: a heat map of all pairs of groups, and the members of one pair."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.explain.group_interactions import GroupExplanation, format_verdict
from engine.methods.evidence.groups.result import GroupFindings
from engine.reporting.figures.bar_chart import Bar, BarChart
from engine.reporting.figures.layers import Axis, Bars, Box, Label, Layer, Lines, Marker, Points, Stroke, Texts
from engine.reporting.figures.spec import Caption, Column, Element, FigureSpec, Legend, LegendEntry, Panel, Placed
from engine.reporting.figures.text import BOLD, TextMetrics
from engine.reporting.formatting import format_number, format_q_statement

MAX_GROUPS = 16  # on each axis
MAX_MEMBERS = 8  # of each group
LABEL_GAP = 5
P_BOUNDS = (0.05, 0.01, 0.001, 0.0001)
OPACITIES = (0.07, 0.28, 0.5, 0.75, 1.0)  # for p above the first bound, then at most each bound
VERDICT_MARKERS = {
    "confirmed": Marker("circle", 4.5, "text", "base"),
    "post hoc": Marker("square", 4, "base", "text"),
    "suggestive": Marker("circle", 4, "base", "text"),
    "look-alike": Marker("diamond", 4, "base", "text"),
}


@dataclass(frozen=True, eq=False)
class HeatMap(Element):
    """Cell (x, y) spans x to x + 1 and y to y + 1, with y downwards."""

    column_names: list[str]
    row_names: list[str]
    cells: NDArray[np.intp]  # (cells, 3): x, y, and the index into `GroupFindings.rows`
    layers: list[Layer]
    selected_row: int | None = None
    zoomed_axes: tuple[Axis, Axis] | None = None  # the visible x and y ranges, which the labels follow

    def get_height(self, metrics: TextMetrics, width: float) -> float:
        return self._measure_labels(metrics, width)[1] + 1.7 * metrics.line_height * len(self.row_names)

    def get_min_height(self, metrics: TextMetrics, width: float) -> float:
        return 3 * metrics.line_height + 0.8 * metrics.line_height * len(self.row_names)

    def find_row(self, x: float, y: float) -> int | None:
        """Return the index into `GroupFindings.rows` of the cell at a point in data coordinates."""
        rows = self.cells[(self.cells[:, :2] == np.floor([x, y])).all(axis=1), 2]
        return int(rows[0]) if len(rows) else None

    def place(self, metrics: TextMetrics, box: Box) -> Iterator[Placed]:
        line, column_count, row_count = metrics.line_height, len(self.column_names), len(self.row_names)
        left, top, is_vertical = self._measure_labels(metrics, box.width)
        top = min(top, max(box.height - line * row_count, 3 * line))
        cell_width = min((box.width - left) / column_count, 10 * line)
        cell_height = min((box.height - top) / row_count, 2.6 * line)
        grid = Box(box.left + left, box.top + top, max(cell_width * column_count, 4), max(cell_height * row_count, 4))
        outlines = [
            Lines(x + np.array([0, 1, 1, 0, 0]), y + np.array([0, 0, 1, 1, 0]), Stroke("text", 2))
            for x, y, _ in self.cells[self.cells[:, 2] == self.selected_row]
        ]
        x_axis, y_axis = (Axis(*bounds, ticks=[], has_line=False) for bounds in ((0, column_count), (row_count, 0)))
        yield from Panel(x_axis, y_axis, [*self.layers, *outlines]).place(metrics, grid)
        visible_x, visible_y = self.zoomed_axes or (x_axis, y_axis)
        row_labels = [
            (
                grid.left - LABEL_GAP,
                grid.bottom - fraction * grid.height,
                Label([metrics.elide(name, left - LABEL_GAP)], align="right"),
            )
            for fraction, name in _locate_names(visible_y, self.row_names)
        ]
        column_labels = [
            (
                grid.left + fraction * grid.width,
                grid.top - (LABEL_GAP if is_vertical else top / 2),
                Label([metrics.elide(name, top - LABEL_GAP)], is_vertical=True)
                if is_vertical
                else Label([name], align="center"),
            )
            for fraction, name in _locate_names(visible_x, self.column_names)
        ]
        yield Texts.from_labels([*row_labels, *column_labels])

    def _measure_labels(self, metrics: TextMetrics, width: float) -> tuple[float, float, bool]:
        """Return the width of the row labels, the height of the column labels, and whether those are vertical."""
        left = min(max(map(metrics.measure, self.row_names)) + LABEL_GAP + 2, 0.35 * width)
        longest = max(map(metrics.measure, self.column_names)) + LABEL_GAP + 2
        is_vertical = longest > min((width - left) / len(self.column_names), 10 * metrics.line_height)
        return left, min(longest, 8 * metrics.line_height) if is_vertical else 1.3 * metrics.line_height, is_vertical


def _locate_names(axis: Axis, names: list[str]) -> list[tuple[float, str]]:
    """Return the fraction of `axis` at the centre of each cell that is in view, with its name."""
    fractions = axis.to_fraction(np.arange(len(names)) + 0.5).tolist()
    return [(fraction, name) for fraction, name in zip(fractions, names, strict=True) if 0 <= fraction <= 1]


def build_heat_map_figure(findings: GroupFindings, selected_row: int | None = None) -> FigureSpec:
    """The groups of the best pairs, at most MAX_GROUPS on each axis. Those that lie on both axes give a triangle."""
    rows, table, names = findings.rows, findings.build_table(), findings.groups["name"]
    first, second = rows["first"].to_numpy(), rows["second"].to_numpy()
    is_crossed = np.intersect1d(first, second).size > 0
    if is_crossed:
        shown = np.sort(pd.unique(np.column_stack([first, second]).ravel())[: MAX_GROUPS + 1])
        across, down = shown[np.isin(shown, first)], shown[np.isin(shown, second)]
    else:
        across, down = (np.sort(pd.unique(side)[:MAX_GROUPS]) for side in (first, second))
        if len(across) > len(down):  # names are easier to read in rows
            across, down, first, second = down, across, second, first
    indices = np.flatnonzero(np.isin(first, across) & np.isin(second, down))
    cells = np.column_stack([across.searchsorted(first[indices]), down.searchsorted(second[indices]), indices])
    shades = (rows["p"].to_numpy()[indices, None] <= P_BOUNDS).sum(axis=1)

    def format_tooltip(row: int) -> str:
        group_1, group_2, p, q, evidence = table.iloc[row]
        return f"{group_1} × {group_2}\np = {format_number(p, 2)}, {format_q_statement(q)}: {format_verdict(evidence)}"

    layers: list[Layer] = []
    entries = []
    for shade, opacity in enumerate(OPACITIES):
        x, y, shaded_rows = cells[shades == shade].T
        layers.append(
            Bars(
                x[:, None] + [0, 1],
                y[:, None] + [0, 1],
                ["accent"] * len(x),
                "base",
                opacity,
                get_tooltip=lambda index, shaded_rows=shaded_rows: format_tooltip(shaded_rows[index]),  # type: ignore[misc]
            )
        )
        text = f"≤ {P_BOUNDS[shade - 1]:g}" if shade else f"p > {P_BOUNDS[0]:g}"
        entries.append(LegendEntry(text, Marker("square", 5, "accent", "border", opacity)))
    for evidence, marker in VERDICT_MARKERS.items():
        if len(marked := cells[table["evidence"].to_numpy()[indices] == evidence]):
            layers.append(Points(marked[:, 0] + 0.5, marked[:, 1] + 0.5, [marker]))
            entries.append(LegendEntry(format_verdict(evidence), marker))
    heat_map = HeatMap(names[across].tolist(), names[down].tolist(), cells, layers, selected_row)
    children: list[Element] = [Legend(entries), heat_map]
    if len(indices) < findings.pairs_tested:
        children.append(
            Caption(f"The groups of the best pairs: {len(indices):,} of {findings.pairs_tested:,} pairs.", "muted")
        )
    return FigureSpec("Group interactions", Column(children, gap=4), lambda: table.iloc[indices])


def build_member_figure(explained: GroupExplanation) -> FigureSpec | None:
    """The members with the largest deviates in each group. None if both groups are single features."""
    members, splits = explained.members, explained.explanation.splits
    if members.empty:
        return None
    axis = Axis(min(members["z"].min(), 0), max(members["z"].max(), 1), "z of member × other score")
    children: list[Element] = []
    for group, listed in members.groupby("group", sort=False):
        bars = [
            Bar(
                [member],
                z,
                "high" if z > 0 else "low",
                format_number(z, 2),
                tooltip=f"{member}: z = {format_number(z, 2)}",
            )
            for member, z in listed[["member", "z"]].head(MAX_MEMBERS).itertuples(index=False)
        ]
        caption = f"{group}, the {len(bars)} clearest members" if len(bars) < len(listed) else str(group)
        children += [
            Caption(f"{caption} (descriptive)", style=BOLD, max_lines=2),
            BarChart(len(bars), bars.__getitem__, axis),
        ]
    return FigureSpec(
        f"Members, {' × '.join(split.name for split in splits)}", Column(children, gap=4), lambda: members
    )
