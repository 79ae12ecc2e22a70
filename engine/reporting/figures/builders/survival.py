"""The Kaplan-Meier curves of the four cells of a selected set, with the numbers at risk."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from engine.explain.explanation import Explanation
from engine.explain.explanation import Layer as Stratum
from engine.reporting.axis_scales import Ticks, format_ticks
from engine.reporting.detail_tables import build_curve_table
from engine.reporting.figures.builders.interaction import SMALL, build_title
from engine.reporting.figures.layers import DASHED, SOLID, Axis, Label, Layer, Lines, Rule, Stroke, Texts, Viewport
from engine.reporting.figures.spec import Column, FigureSpec, Legend, LegendEntry, Panel
from engine.reporting.formatting import format_number, format_percent
from engine.stats.kaplan_meier import SurvivalCurve

TOOLTIP = "Kaplan–Meier curves, unadjusted. Below them is the number at risk on each curve at each time."
STROKES = [Stroke(color, 1.6, dashes) for dashes in (DASHED, SOLID) for color in ("low", "high")]  # by cell index
PLOT_LINES = 16  # the height of the panel, in line heights
TABLE_HEIGHT = 0.56  # the numbers at risk lie below 0 on the survival axis, so that they share the time axis
ROW_POSITIONS = -TABLE_HEIGHT * np.arange(0.8, 5) / 5.5  # the heading, then a row for each cell
KEY_WIDTH = 0.17  # left of time 0, as a fraction of the longest follow-up
TICK_SPAN = (0.13, 0.96)  # fractions of the view, which leave room for the keys and the last number at risk
KEY_SPAN = (0.011, 0.075)  # fractions of the view
MAX_TICK_COUNT = 5
MAX_CENSORING_MARKS = 300
CENSORING_MARK_HEIGHT = 0.015

type Series = tuple[str, SurvivalCurve, Stroke]


def build_survival_figure(explanation: Explanation, stratum: Stratum) -> FigureSpec:
    """Requires `stratum.table.has_curves`. All strata share the time axis."""
    first, second = explanation.splits[:2]
    series = [
        (f"{first.format_condition(index // 2, '')}, {second.format_condition(index % 2, '')}", cell.curve, stroke)
        for index, (cell, stroke) in enumerate(zip(stratum.table.cells, STROKES, strict=True))
        if cell.curve is not None
    ]
    time_name = str(explanation.dataset.outcome.time_name)
    end = max(cell.curve.times[-1] for layer in explanation.layers for cell in layer.table.cells if cell.curve) or 1.0
    has_marks = sum(int(curve.censored_counts.sum()) for _, curve, _ in series) <= MAX_CENSORING_MARKS
    curves = [layer for entry in series for layer in _build_curve(entry, time_name, has_marks)]
    x_axis = Axis(-KEY_WIDTH * end, 1.07 * end, time_name, ticks=partial(_locate_time_ticks, end))
    y_ticks = [(value, f"{100 * value:.0f}") for value in (0, 0.25, 0.5, 0.75, 1)]
    y_axis = Axis(-TABLE_HEIGHT, 1.03, "Event-free, %", ticks=y_ticks, is_zoomable=False)
    panel = Panel(
        x_axis,
        y_axis,
        [Rule(0, Stroke("border"), is_vertical=False), *curves, partial(_build_risk_table, series)],
        TOOLTIP + " Vertical marks are censored samples." * has_marks,
        lambda metrics, width: PLOT_LINES * metrics.line_height,
        is_rigid=True,
    )
    legend = Legend([LegendEntry(name, stroke=stroke) for name, _, stroke in series])
    title = build_title("Kaplan–Meier curves", explanation, stratum)
    return FigureSpec(title, Column([legend, panel]), lambda: build_curve_table(explanation, stratum))


def _locate_time_ticks(end: float, low: float, high: float, max_count: int) -> Ticks:
    """Ignore `max_count`, so that the numbers at risk stand above the ticks at any size."""
    first, last = Axis(low, high).from_fraction(TICK_SPAN).clip(0, end).tolist()
    return list(zip(*format_ticks(first, last, MAX_TICK_COUNT, is_log=False), strict=True)) if first < last else []


def _build_curve(series: Series, time_name: str, has_marks: bool) -> Iterator[Layer]:
    name, curve, stroke = series
    is_step = curve.event_counts > 0
    times = np.concatenate([[0], curve.times[is_step], curve.times[-1:]])
    survival = np.concatenate([[1], curve.survival[is_step], curve.survival[-1:]])

    def get_tooltip(index: int) -> str:
        return (
            f"{name}\n{time_name} = {format_number(times[index], 4)}: {format_percent(survival[index])} event-free, "
            f"{curve.count_at_risk(times[index]):,} at risk"
        )

    yield Lines.from_steps(times, survival, stroke, get_tooltip)
    if has_marks:
        is_censored = curve.censored_counts > 0
        heights = curve.survival[is_censored, None] + [-CENSORING_MARK_HEIGHT, CENSORING_MARK_HEIGHT]
        yield Lines.from_segments(curve.times[is_censored].repeat(2), heights, Stroke(stroke.color))


def _build_risk_table(series: list[Series], viewport: Viewport) -> Iterator[Layer]:
    times = [time for time, _ in viewport.x.locate_ticks(MAX_TICK_COUNT)]
    key_start, key_end = viewport.x.from_fraction(KEY_SPAN).tolist()
    yield Texts([key_start], ROW_POSITIONS[:1], [Label(["Number at risk"], "muted", style=SMALL)])
    for y, (_, curve, stroke) in zip(ROW_POSITIONS[1:], series, strict=False):
        yield Lines([key_start, key_end], [y, y], stroke)
        labels = [Label([f"{count:,}"], align="center", style=SMALL) for count in curve.count_at_risk(times)]
        yield Texts(times, [y] * len(times), labels)
