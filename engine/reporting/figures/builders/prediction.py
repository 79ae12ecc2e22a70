"""ROC, calibration and decision curves of held-out predictions; for a number, the errors and the calibration."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from engine.methods.prediction.curves import (
    compute_calibration_curve,
    compute_decision_curve,
    compute_error_curve,
    compute_roc_curve,
)
from engine.methods.prediction.links import Link, create_link
from engine.methods.prediction.result import COVARIATES, FULL, PANEL, Validation
from engine.reporting.figures.layers import DASHES, Axis, Band, Layer, Lines, Marker, Points, Stroke
from engine.reporting.figures.spec import Caption, Column, FigureSpec, Legend, LegendEntry, Panel, Row
from engine.reporting.figures.text import BOLD, TextMetrics
from engine.results import Result
from engine.stats.cross_validation import Indices

TREAT_ALL = "treat all"
STROKES = {
    FULL: Stroke("high", 2),
    PANEL: Stroke("low", 2, DASHES[1]),
    COVARIATES: Stroke("text", 1.5, DASHES[2]),
    TREAT_ALL: Stroke("muted"),
}
REFERENCE = Stroke("border")
UNIT_AXIS = partial(Axis, -0.03, 1.03)
TOOLTIPS = {
    "ROC curve": "The proportion of cases that each cut-off detects, against that of the others whom it flags.",
    "Calibration": "Patients are grouped by their prediction. A calibrated model lies on the diagonal.",
    "Decision curve": "True positives per patient, less false positives weighted by the odds of the threshold. A "
    "model is of use where it lies above both treating all and treating none (zero). It assumes this study's "
    "proportion of cases.",
    "Prediction error": "The proportion of samples whose prediction lies within a given distance of their value.",
}

type Curves = Mapping[str, pd.DataFrame]


def build_result_figures(result: Result) -> list[FigureSpec]:
    """Return the figures of `build_validation_figures` for the cross-validation; none if there is no model."""
    if not (result.prediction and (predictor := result.prediction.predictor)):
        return []
    return build_validation_figures(predictor.validation, create_link(result.dataset.outcome), result.dataset.patients)


def build_validation_figures(validation: Validation, link: Link, subjects: Indices) -> list[FigureSpec]:
    """Return all plots side by side, then each alone. `link` and `subjects` are of the validated samples."""
    predictions = {
        model: link.compute_expectation(predictor)[:, link.event_output]
        for model, predictor in validation.predictors.items()
    }

    def compute_curves(compute: Callable[..., pd.DataFrame]) -> dict[str, pd.DataFrame]:
        return {model: compute(link, values, subjects) for model, values in predictions.items()}

    plots = [_build_calibration_plot(compute_curves(compute_calibration_curve), link.predicts_risk)]
    if link.predicts_risk:
        axes = UNIT_AXIS("1 − specificity"), UNIT_AXIS("Sensitivity")
        plots.insert(
            0, _build_plot("ROC curve", *axes, compute_curves(compute_roc_curve), Lines([0, 1], [0, 1], REFERENCE))
        )
        curves = compute_curves(compute_decision_curve)
        curves[TREAT_ALL] = compute_decision_curve(link, np.ones(len(subjects)), subjects)
        top = max(0.01, *(curve["ci_upper"].max() for curve in curves.values()))
        axes = UNIT_AXIS("Threshold probability"), Axis(-0.2 * top, 1.05 * top, "Net benefit")
        plots.append(_build_plot("Decision curve", *axes, curves, Lines([0, 1], [0, 0], REFERENCE)))
    else:
        observed = link.compute_expectation(link.targets[0])
        errors = {model: np.abs(values - observed) for model, values in predictions.items()}
        limit = float(np.quantile(list(errors.values()), 0.99))
        curves = {model: compute_error_curve(values, limit, subjects) for model, values in errors.items()}
        plots.append(
            _build_plot(
                "Prediction error",
                Axis.from_values([0, limit], "Absolute error"),
                UNIT_AXIS("Proportion within"),
                curves,
            )
        )

    def get_table() -> pd.DataFrame:
        return pd.concat({plot.title: plot.get_table() for plot in plots}, names=["plot"]).reset_index("plot")

    def add_legend(spec: FigureSpec) -> FigureSpec:
        entries = [LegendEntry(model, stroke=STROKES[model]) for model in spec.get_table()["model"].unique()]
        subject = LegendEntry(f"Predicted: {link.describe_prediction()}", color="muted")
        return replace(spec, content=Column([spec.content, Legend([*entries, subject])]))

    first, *others = (plot.content for plot in plots)
    content = Row([first, *others], fallback=Column([first, Row(others)], gap=12))
    return list(map(add_legend, [FigureSpec("Prediction curves", content, get_table), *plots]))


def _get_plot_height(metrics: TextMetrics, width: float) -> float:
    return min(width, 16 * metrics.line_height)


def _format_tooltip(model: str, curve: pd.DataFrame, axes: Sequence[Axis], index: int) -> str:
    x, y, low, high = curve.iloc[index]
    return f"{model}\n{axes[0].title} {x:.3g}\n{axes[1].title} {y:.3g} (95% CI {low:.3g} to {high:.3g})"


def _build_plot(title: str, x_axis: Axis, y_axis: Axis, curves: Curves, *references: Layer) -> FigureSpec:
    bands, lines = [], []
    for model, curve in reversed(list(curves.items())):
        x, y, *limits = curve.to_numpy().T
        if model != TREAT_ALL and np.isfinite(limits).all():
            bands.append(Band(x, np.array(limits), STROKES[model].color, 0.13))
        lines.append(Lines(x, y, STROKES[model], get_tooltip=partial(_format_tooltip, model, curve, (x_axis, y_axis))))
    return _create_figure(title, x_axis, y_axis, curves, [*references, *bands, *lines])


def _build_calibration_plot(curves: Curves, is_risk: bool) -> FigureSpec:
    axis = UNIT_AXIS() if is_risk else Axis.from_values(pd.concat(curves).to_numpy().ravel())
    axes = replace(axis, title="Predicted"), replace(axis, title="Observed")
    layers: list[Layer] = [Lines([axis.start, axis.end], [axis.start, axis.end], REFERENCE)]
    for model, curve in reversed(list(curves.items())):
        (x, y, *limits), stroke = curve.to_numpy().T, STROKES[model]
        layers += [
            Lines.from_segments(np.column_stack([x, x]), np.column_stack(limits), Stroke(stroke.color, opacity=0.5)),
            Lines(x, y, replace(stroke, width=1.2)),
            Points(
                x, y, [Marker("circle", 2.5, stroke.color)], get_tooltip=partial(_format_tooltip, model, curve, axes)
            ),
        ]
    return _create_figure("Calibration", *axes, curves, layers)


def _create_figure(title: str, x_axis: Axis, y_axis: Axis, curves: Curves, layers: Sequence[Layer]) -> FigureSpec:
    panel = Panel(x_axis, y_axis, layers, TOOLTIPS[title], _get_plot_height, is_square=True)
    return FigureSpec(
        title,
        Column([Caption(title, style=BOLD), panel]),
        lambda: pd.concat(curves, names=["model"]).reset_index("model").reset_index(drop=True),
    )
