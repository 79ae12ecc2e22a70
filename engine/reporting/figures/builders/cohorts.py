"""The forest plot of one feature's or pair's effect across the cohorts."""

import math
from typing import Any

import pandas as pd

from engine.data.dataset import Dataset
from engine.methods.treatment.wording import format_interval, get_effect
from engine.reporting.figures.forest_plot import ForestColumn, ForestPlot, ForestRow, create_effect_axis
from engine.reporting.figures.spec import FigureSpec
from engine.reporting.formatting import format_percent


def name_part(part: pd.DataFrame) -> str:
    """Return the name of the feature or pair of `part`, an item of `CohortEffects.list_parts`."""
    return " × ".join(filter(None, part.iloc[0][["feature_1", "feature_2"]]))


def describe_contrast(part: pd.DataFrame, dataset: Dataset) -> str:
    """Return what the effects in `part` measure, such as "Odds ratio for “case” per SD of the rank"."""
    first, features = part.iloc[0], dataset.features
    response = dataset.outcome.family.create_response(first["event"] or None)
    measure = (response.interaction_name if first["feature_2"] else response.effect_name).capitalize()
    measure += f" for “{first['event']}”" if first["event"] and dataset.outcome.times is None else ""
    if first["feature_2"]:
        return f"{measure}, at the pair's cut points"
    others = "the reference" if first["feature_1"] == features.treatment else "the rest"
    return f"{measure}, “{first['level']}” against {others}" if first["level"] else f"{measure} per SD of the rank"


def format_i_squared(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:.0f}%"


def build_cohort_figure(part: pd.DataFrame, dataset: Dataset) -> FigureSpec:
    """Return the forest plot of `part`, an item of `CohortEffects.list_parts`."""
    is_ratio, largest_weight = dataset.outcome.family.create_response().is_ratio, part["weight"].iloc[:-1].max() or 1

    def build_row(row: Any) -> ForestRow:
        label = f"Pooled, I² {format_i_squared(row.i_squared)}" if row.is_pooled else row.cohort
        effect = format_interval(get_effect(row), is_ratio)
        return ForestRow(
            label,
            [f"{row.n:,}", effect, format_percent(row.weight)],
            get_effect(row),
            is_summary=row.is_pooled,
            weight=min(row.weight / largest_weight, 1),
            color="accent" if row.is_pooled else "text",
            tooltip=f"{label}\n{effect}",
        )

    columns = [ForestColumn("n", True), ForestColumn("Effect (95% CI)"), ForestColumn("Weight", is_optional=True)]
    axis = create_effect_axis(list(map(get_effect, part.itertuples())), describe_contrast(part, dataset), is_ratio)
    plot = ForestPlot("Cohort", columns, list(map(build_row, part.itertuples())), axis, part["effect"].iloc[-1])
    return FigureSpec(f"{name_part(part)}, by cohort", plot, part.reset_index(drop=True).copy)
