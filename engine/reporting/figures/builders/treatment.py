"""A trial's subgroup forest plot, and its effect along a continuous feature."""

from typing import Any

import pandas as pd

from engine.methods.treatment.wording import (
    TreatmentWording,
    format_interval,
    format_probability,
    format_risk_difference,
    get_effect,
)
from engine.reporting.figures.forest_plot import ForestColumn, ForestPlot, ForestRow, create_effect_axis
from engine.reporting.figures.layers import DASHED, Axis, Band, Lines, Rule, Stroke
from engine.reporting.figures.spec import FigureSpec, Panel
from engine.reporting.formatting import format_number
from engine.results.splits import invert_transform

MIN_LOG_AXIS_RATIO = 50  # of a feature's highest to its lowest drawn value


def build_subgroup_figures(wording: TreatmentWording, arm: str, max_rows: int | None = None) -> list[FigureSpec]:
    """Return the forest plot of `arm`: one figure or, if `max_rows` is given, as many as that limit requires."""
    is_ratio, measure = wording.response.is_ratio, wording.response.effect_name.capitalize()
    overall_table = wording.effects.overall[wording.effects.overall["arm"] == arm]
    overall: Any = next(overall_table.itertuples())
    columns = [
        ForestColumn("n", is_leading=True),
        ForestColumn(f"{measure}\n(95% CI)"),
        *[ForestColumn("Absolute difference,\npoints (95% CI)", is_optional=True)] * is_ratio,
        ForestColumn("p for\ninteraction", is_optional=True),
        ForestColumn("q"),
    ]

    def build_row(row: Any, label: str, color: str) -> ForestRow:
        effect = format_interval(get_effect(row), is_ratio)
        cells = [f"{row.n:,}", effect, *[format_risk_difference(row)] * is_ratio, "", ""]
        tooltip = f"{row.feature} {row.subgroup}".strip() + (
            f"\n{measure} {effect}\n{row.n_arm:,} in {arm}, {row.n_reference:,} in {wording.reference}"
        )
        weight, is_overall = row.n / overall.n, not row.feature
        return ForestRow(label, cells, get_effect(row), False, not is_overall, is_overall, weight, color, tooltip)

    table, modifiers = wording.select_drawn_rows(arm), wording.list_modifiers(arm)
    first_row = build_row(overall, "Overall", "accent")
    pages: list[tuple[list[ForestRow], list[pd.DataFrame]]] = [([first_row], [overall_table])]
    for feature, subgroups in table.groupby("feature", sort=False):
        first, color = subgroups.iloc[0], "confirmed" if feature in modifiers else "text"
        cells = [""] * (len(columns) - 2) + [format_probability(first[name]) for name in ("p_interaction", "q")]
        rows = [ForestRow(f"{feature}{' *' * int(first['is_prespecified'])}", cells, is_heading=True, color=color)]
        rows += [build_row(row, str(row.subgroup), color) for row in subgroups.itertuples()]
        if max_rows and len(pages[-1][0]) + len(rows) > max_rows:
            pages.append(([first_row], [overall_table]))
        pages[-1][0].extend(rows)
        pages[-1][1].append(subgroups)

    comparison = wording.name_comparison(arm)
    axis = create_effect_axis(
        list(map(get_effect, [overall, *table.itertuples()])), f"{measure}, {comparison}", is_ratio
    )
    return [
        FigureSpec(
            f"{comparison}, by subgroup" + ", continued" * (index > 0),
            ForestPlot("Subgroup", columns, rows, axis, overall.effect),
            pd.concat(parts, ignore_index=True).copy,
        )
        for index, (rows, parts) in enumerate(pages)
    ]


def build_curve_figure(wording: TreatmentWording, arm: str, feature: str) -> FigureSpec | None:
    """Return the effect of `arm` along `feature` with its pointwise 95% CI; None if that is not continuous."""
    curves, overall = wording.effects.curves, wording.effects.overall
    table = curves[(curves["arm"] == arm) & (curves["feature"] == feature)].reset_index(drop=True)
    if table.empty:
        return None
    is_ratio, measure = wording.response.is_ratio, wording.response.effect_name.capitalize()
    values, effects = table["value"].to_numpy(), list(map(get_effect, table.itertuples()))
    dataset = wording.result.dataset
    columns = dataset.features if feature in dataset.features.names else dataset.covariates
    unit = invert_transform(values[:0], columns.transforms[columns.names.index(feature)])[1].strip()

    def get_tooltip(index: int) -> str:
        return f"{feature} {format_number(values[index])}\n{measure} {format_interval(effects[index], is_ratio)}"

    comparison, is_log = wording.name_comparison(arm), bool(0 < MIN_LOG_AXIS_RATIO * values[0] < values[-1])
    overall_effect = overall["effect"][overall["arm"] == arm].iloc[0]
    panel = Panel(
        Axis.from_values(values, f"{feature} ({unit})" if unit else feature, is_log, margin=0),
        create_effect_axis(effects, f"{measure}, {comparison}", is_ratio),
        [
            Band(values, table[["ci_lower", "ci_upper"]].to_numpy().T, "accent"),
            Rule(float(is_ratio), Stroke("muted"), is_vertical=False),
            Rule(overall_effect, Stroke("muted", dashes=DASHED), is_vertical=False),
            Lines(values, table["effect"].to_numpy(), Stroke("accent", 2), get_tooltip=get_tooltip),
        ],
        get_plot_height=lambda metrics, width: min(0.6 * width, 13 * metrics.line_height),
    )
    return FigureSpec(f"{comparison}, along {feature}", panel, lambda: table)
