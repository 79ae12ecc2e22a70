"""Supplementary result tables."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from engine.explain.explanation import Explanation, Layer, explain
from engine.methods import load_methods
from engine.parallel import Progress, open_workers
from engine.results import Result, format_member_names

DETAIL_TABLE_NAMES = (
    "cells",
    "effects",
    "survival_curves",
    *(name for method in load_methods() for name in method.detail_table_names),
)


def build_detail_tables(result: Result, progress: Progress | None = None) -> dict[str, pd.DataFrame]:
    """Return the tables of `DETAIL_TABLE_NAMES` that `result` has, by name."""
    tables = {}
    if sets := [result.members_of(row) for row in result.rows_to_check]:
        with open_workers(1, progress) as workers:
            explained = list(workers.map("Tabulating the interactions", lambda members: explain(result, members), sets))
        for name, build_rows in (("cells", _build_cell_rows), ("effects", _build_effect_rows)):
            tables[name] = pd.DataFrame(
                {"interaction": format_member_names(result.dataset, members)} | row
                for members, explanation in zip(sets, explained, strict=True)
                for row in build_rows(explanation)
            )
        if curves := [
            build_curve_table(explanation, layer).assign(interaction=format_member_names(result.dataset, members))
            for members, explanation in zip(sets, explained, strict=True)
            for layer in explanation.layers
            if layer.table.has_curves
        ]:
            tables["survival_curves"] = pd.concat(curves).set_index("interaction").reset_index()
    for method, output in result.iterate_outputs():
        tables |= method.build_detail_tables(output)
    return tables


def build_layer_rows(explanation: Explanation, layer: Layer) -> Iterator[dict[str, Any]]:
    """Yield a row for each cell of the 2 x 2 table of `layer`."""
    for index, cell in enumerate(layer.table.cells):
        row, observed = _label_cell(explanation, layer, index), cell.observed
        row |= {"samples": cell.samples, "patients": cell.patients}
        row |= {
            "events": cell.events,
            "quantity": explanation.response.quantity,
            "observed": observed and observed.value,
        }
        row |= {"low_95": observed and observed.low, "high_95": observed and observed.high}
        yield row | {"without_interaction": cell.expected, "thin": cell.is_thin}


def build_curve_table(explanation: Explanation, layer: Layer) -> pd.DataFrame:
    """Return a row for each distinct time of each cell's Kaplan-Meier curve. Requires `layer.table.has_curves`."""
    return pd.concat(
        [
            pd.DataFrame(
                _label_cell(explanation, layer, index)
                | {"time": curve.times, "at_risk": curve.at_risk, "events": curve.event_counts}
                | {"censored": curve.censored_counts, "survival": curve.survival}
                | {"low_95": curve.low, "high_95": curve.high}
            )
            for index, cell in enumerate(layer.table.cells)
            if (curve := cell.curve) is not None
        ],
        ignore_index=True,
    )


def _label_cell(explanation: Explanation, layer: Layer, index: int) -> dict[str, Any]:
    labels = {}
    for number, (split, side) in enumerate(zip(explanation.splits, divmod(index, 2), strict=False), 1):
        labels[f"feature_{number}"] = explanation.dataset.features.names[split.feature]
        labels[f"side_{number}"] = f"{split.sides[side]} {split.ranges[side]}".strip()
    return labels | {"where": layer.condition}


def _build_cell_rows(explanation: Explanation) -> Iterator[dict[str, Any]]:
    for layer in explanation.layers:
        yield from build_layer_rows(explanation, layer)


def _build_effect_rows(explanation: Explanation) -> Iterator[dict[str, Any]]:
    (first, second), response = explanation.splits[:2], explanation.response
    effect, rows = response.effect_name, []
    for layer in explanation.layers:
        table = layer.table
        for split, other, effects in ((first, second, table.first_effects), (second, first, table.second_effects)):
            for side, estimate in enumerate(effects):
                where = " and ".join(filter(None, [other.format_condition(side), layer.condition]))
                rows.append((effect, f"{split.name}: {split.sides[1]} against {split.sides[0]}", where, estimate))
        rows.append((response.get_interaction_name(), "", layer.condition, table.interaction))
        reference = f"{first.format_condition(table.reference // 2)} and {second.format_condition(table.reference % 2)}"
        rows.append(("RERI", f"counted from where {reference}", layer.condition, table.reri))
    rows.append((response.get_interaction_name(3), "", "", explanation.three_way))
    for measure, contrast, where, estimate in rows:
        if estimate:
            labels = {"quantity": response.quantity, "measure": measure, "contrast": contrast, "where": where}
            yield labels | {"estimate": estimate.value, "low_95": estimate.low, "high_95": estimate.high}
