"""A module's ROC curve, and its PCA beside that of all features."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from engine.data.dataset import Dataset
from engine.methods.network.diagnostics import (
    Components,
    assign_plot_groups,
    compute_principal_components,
    compute_roc_curves,
)
from engine.methods.network.result import AUC_CAVEAT
from engine.parallel import Workers
from engine.reporting.figures.builders.interaction import get_point_radius
from engine.reporting.figures.layers import DASHES, SHAPES, Axis, Floats, Lines, Marker, Points, Stroke
from engine.reporting.figures.spec import Caption, Column, FigureSpec, Legend, LegendEntry, Panel, Row
from engine.reporting.figures.text import BOLD, TextMetrics
from engine.results import Result

CAVEAT = LegendEntry("These patients were used for selection.", color="muted")
PCA_TOOLTIP = (
    "Each mark is a sample, placed along the two directions in which the ranks of the features vary most. "
    "Features that were picked for telling the groups apart will part them somewhat even by chance."
)


class ModuleFigures(NamedTuple):
    combined: FigureSpec
    roc: FigureSpec
    overall_pca: FigureSpec
    module_pca: FigureSpec | None = None  # a single feature has none


def build_module_figures(result: Result, module_number: int, overall: Components, workers: Workers) -> ModuleFigures:
    """`module_number` counts from 1; `overall` holds the principal components of all features."""
    assert result.network is not None
    dataset, module = result.dataset, result.network.found[module_number - 1]
    names, curves = assign_plot_groups(dataset.outcome)[1], compute_roc_curves(dataset, module, result.settings)
    colors = ["low", "high"] if len(names) == 2 else [f"series:{group}" for group in range(len(names))]
    markers = [Marker(SHAPES[group % len(SHAPES)], 3.5, color, opacity=0.7) for group, color in enumerate(colors)]
    strokes, are_distinct = {}, len(curves) <= len(DASHES) or curves.keys() <= set(names)
    for index, name in enumerate(curves):
        dashes = DASHES[index % len(DASHES)]
        stroke = Stroke(colors[names.index(name)], 2, dashes) if name in names else Stroke("muted", 1.5, dashes)
        strokes[name] = stroke if are_distinct else Stroke("muted")

    subject = f"module {module_number}" if module.links else dataset.features.names[module.members[0]]
    plots = [
        _build_roc_plot(f"ROC curve of {subject}", module.auc, curves, strokes),
        _build_pca_plot("PCA of all features", dataset, overall, markers),
    ]
    if module.links:
        components = compute_principal_components(dataset, module.members, workers)
        plots.append(_build_pca_plot(f"PCA of {subject}", dataset, components, markers))

    def get_table() -> pd.DataFrame:
        table = pd.concat([plot.get_table().assign(plot=plot.title) for plot in plots], ignore_index=True)
        return table[["plot", *table.columns.drop("plot")]]

    def add_legend(spec: FigureSpec, entries: Sequence[LegendEntry]) -> FigureSpec:
        return replace(spec, content=Column([spec.content, Legend([*entries, CAVEAT])]))

    named_strokes = strokes if are_distinct else {"a curve per cut": Stroke("muted")}
    curve_entries = [LegendEntry(name, stroke=stroke) for name, stroke in named_strokes.items()]
    group_entries = list(map(LegendEntry, names, markers, strict=True))
    entries = group_entries
    if len(curves) > 1:
        entries = [replace(entry, stroke=named_strokes.get(entry.text)) for entry in group_entries]
        entries += [entry for entry in curve_entries if entry.text not in names]
    roc, *pcas = (plot.content for plot in plots)
    content = Row([roc, *pcas], fallback=Column([roc, Row(pcas)], gap=12))
    combined = FigureSpec(f"ROC curve and PCA, {subject}", content, get_table)
    return ModuleFigures(
        *map(add_legend, [combined, *plots], [entries, curve_entries, *[group_entries] * len(pcas)], strict=True)
    )


def _get_plot_height(metrics: TextMetrics, width: float) -> float:
    return min(width, 25 * metrics.line_height)


def _build_roc_plot(title: str, auc: float, curves: dict[str, Floats], strokes: dict[str, Stroke]) -> FigureSpec:
    def get_tooltip(name: str, index: int) -> str:
        false_positive_rate, sensitivity = curves[name][index]
        return f"{name}\nSensitivity {sensitivity:.0%}, specificity {1 - false_positive_rate:.0%}"

    layers = [Lines([0, 1], [0, 1], Stroke("border"))]
    for name, curve in curves.items():
        layers.append(Lines(curve[:, 0], curve[:, 1], strokes[name], get_tooltip=partial(get_tooltip, name)))
    x_axis, y_axis = Axis(-0.03, 1.03, "1 − specificity"), Axis(-0.03, 1.03, "Sensitivity")
    panel = Panel(x_axis, y_axis, layers, AUC_CAVEAT, _get_plot_height, is_square=True)
    rows = [(name, *point) for name, curve in curves.items() for point in curve.tolist()]
    content = Column([Caption(f"ROC, AUC {auc:.2f} (optimistic)", style=BOLD, max_lines=2), panel])
    return FigureSpec(
        title, content, lambda: pd.DataFrame(rows, columns=["outcome", "false_positive_rate", "sensitivity"])
    )


def _build_pca_plot(title: str, dataset: Dataset, components: Components, markers: Sequence[Marker]) -> FigureSpec:
    (groups, names), random, shares = (
        assign_plot_groups(dataset.outcome),
        np.random.default_rng(0),
        components.explained_variance_ratio,
    )
    rows = random.permutation(len(groups))
    points, x_title, y_title = components.points[rows], f"PC1 ({shares[0]:.0%})", f"PC2 ({shares[1]:.0%})"
    has_ties = len(np.unique(points.round(3), axis=0)) < len(points) / 2
    if not shares[1]:  # spread at random: by outcome it would look like a perfect separation
        points[:, 1], y_title = random.random(len(rows)), "Random spread"
    if has_ties:
        points += random.normal(0, 0.03, points.shape) * np.ptp(points, axis=0)
        x_title += ", ties spread"
    layer = Points(
        points[:, 0],
        points[:, 1],
        [replace(marker, radius=get_point_radius(len(rows))) for marker in markers],
        groups[rows],
        get_tooltip=lambda index: (
            f"{dataset.samples[rows[index]]}\n{dataset.outcome.name}: {names[groups[rows[index]]]}"
        ),
    )
    x_axis, y_axis = (replace(Axis.from_values(*axis), ticks=()) for axis in ((layer.x, x_title), (layer.y, y_title)))
    panel = Panel(x_axis, y_axis, [layer], PCA_TOOLTIP, _get_plot_height)
    columns = {"outcome": np.array(names)[groups], "pc1": components.points[:, 0], "pc2": components.points[:, 1]}
    return FigureSpec(title, Column([Caption(title, style=BOLD, max_lines=2), panel]), lambda: pd.DataFrame(columns))
