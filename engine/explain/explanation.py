"""Everything that is shown about one selected set of features."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.explain.evidence_status import EvidenceStatus, find_tested_row, get_evidence_status
from engine.explain.product_term import describe_product_term
from engine.outcomes import Response
from engine.reporting.axis_scales import Axis, compute_axis
from engine.reporting.formatting import format_number, join_items, shorten_names
from engine.results.contingency import (
    MIN_CELL_EVENTS,
    MIN_CELL_PATIENTS,
    ContingencyTable,
    StratifiedTables,
    build_contingency_tables,
)
from engine.results.effects import create_covariate_terms
from engine.results.result import Result
from engine.results.splits import Split, split_feature
from engine.stats.intervals import Estimate
from engine.text import format_count


@dataclass(frozen=True, eq=False)
class Layer:
    """The first two members, among the samples on one side of each further member."""

    condition: str  # empty for a pair
    shown: NDArray[np.bool_]  # which of `Explanation.rows` belong here
    table: ContingencyTable
    sentence: str


@dataclass(frozen=True, eq=False)
class Explanation:
    dataset: Dataset
    standing: EvidenceStatus
    sentence: str
    splits: tuple[Split, ...]
    response: Response
    rows: NDArray[np.intp]  # the samples in which every member was measured; no other is drawn or counted
    axes: tuple[Axis, ...]  # of the first two members, over `rows`
    groups: NDArray[np.intp]  # per row, an index into `group_names`
    group_names: tuple[str, ...]
    layers: tuple[Layer, ...]
    three_way: Estimate | None
    notes: tuple[str, ...]


def explain(result: Result, members: tuple[int, ...], event: str | None = None) -> Explanation:
    """Explain `members`, two to five indices into `result.dataset.features`. The set need not be listed.

    For a multiclass outcome, `event` is compared with the rest; the default is the class of the evidence test's row.
    """
    dataset, members = result.dataset, tuple(sorted(members))
    splits, cuts_chosen = create_splits(result, members)
    row = find_tested_row(result, members)
    if event is None and row is not None and row["level"] >= 0:
        event = dataset.outcome.levels[int(row["level"])]
    explanation = build_explanation(dataset, splits, get_evidence_status(result, members), event, cuts_chosen)
    if (
        row is not None
        and len(members) == 2
        and (note := describe_product_term(dataset, members, explanation.rows, row["p"]))
    ):
        return replace(explanation, notes=(*explanation.notes, note))
    return explanation


def build_explanation(
    dataset: Dataset, splits: tuple[Split, ...], standing: EvidenceStatus, event: str | None, cuts_chosen: bool = False
) -> Explanation:
    """Tabulate the outcome by `splits`. `cuts_chosen` says whether their cut points were selected on the outcome."""
    rows, cells = assign_cells(dataset, splits)
    response = dataset.outcome.family.create_response(event)
    tables = tabulate_rows(dataset, response, rows, cells, len(splits))

    layers = []
    for position, table in enumerate(tables.layers):
        condition = join_items([split.format_condition(position >> bit & 1) for bit, split in enumerate(splits[2:])])
        layers.append(Layer(condition, cells // 4 == position, table, _describe_pair(table, splits, response)))
    sentence = layers[0].sentence if len(layers) == 1 else _describe_layers(layers, splits, response)
    is_estimable = sum(bool(table.interaction) for table in tables.layers) >= min(2, len(layers))
    if is_estimable and standing.evidence != "confirmed":
        sentence = f"Seen here, but unproven: {sentence[0].lower()}{sentence[1:]}"
    groups, group_names = dataset.outcome.family.group_samples()
    return Explanation(
        dataset,
        standing,
        sentence,
        splits,
        response,
        rows,
        tuple(compute_axis(dataset.features, split, rows) for split in splits[:2]),
        groups[rows],
        group_names,
        tuple(layers),
        tables.three_way,
        _create_notes(dataset, response, tables, splits, len(rows), cuts_chosen),
    )


def create_splits(result: Result, members: tuple[int, ...]) -> tuple[tuple[Split, ...], bool]:
    """Return the splits of `members`, at the evidence test's cut points if it chose any, and whether it did."""
    row = find_tested_row(result, members)
    bounds = [
        (math.nan, math.inf) if row is None else (row[f"cut_{index}"], row[f"upper_{index}"])
        for index in range(1, len(members) + 1)
    ]
    features = result.dataset.features
    names = shorten_names([features.names[member] for member in members])
    splits = (
        replace(split_feature(features, member, *bound), name=name)
        for member, bound, name in zip(members, bounds, names, strict=True)
    )
    return tuple(splits), not all(math.isnan(cut) for cut, _ in bounds)


def assign_cells(dataset: Dataset, splits: tuple[Split, ...]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the indices of the samples that `splits` compare, and the cell index of each."""
    features = dataset.features
    rows = np.flatnonzero(np.all([features.find_compared_samples(split.feature, split.upper) for split in splits], 0))
    bit_values = (2, 1, 4, 8, 16)
    sides = [
        bit_values[index] * split.is_second_side(features.values[rows, split.feature])
        for index, split in enumerate(splits)
    ]
    return rows, np.sum(sides, axis=0)


def tabulate_rows(
    dataset: Dataset, response: Response, rows: NDArray[np.intp], cells: NDArray[np.intp], member_count: int
) -> StratifiedTables:
    subjects = None if dataset.subjects is None else dataset.subjects[rows]
    layer_count = 2 ** (member_count - 2)
    covariates = create_covariate_terms(dataset.covariates)[rows]
    return build_contingency_tables(cells, layer_count, response.select_rows(rows), covariates, subjects)


def _describe_pair(table: ContingencyTable, splits: tuple[Split, ...], response: Response) -> str:
    first, second = splits[:2]
    if not any(cell.samples for cell in table.cells):
        return "No sample was measured here."
    averages = []
    for position, cell in enumerate(table.cells):
        if cell.observed is None:
            where = f"{first.format_condition(position // 2, '')} and {second.format_condition(position % 2, '')}"
            return f"No sample has {where}, so this table cannot show whether the two interact."
        averages.append(cell.observed.value)
    side = int(abs(averages[3] - averages[1]) >= abs(averages[2] - averages[0]))
    text = [response.format_average(average) for average in averages]
    return (
        f"Where {second.format_condition(side)}, the {response.quantity} is {text[2 + side]} if "
        f"{first.format_condition(1)}, "
        f"against {text[side]} if it is {first.sides[0]}; where {second.name} is {second.sides[1 - side]}, "
        f"{text[3 - side]} against {text[1 - side]}."
    )


def _describe_layers(layers: list[Layer], splits: tuple[Split, ...], response: Response) -> str:
    pair = f"{splits[0].name} × {splits[1].name}"
    sizes = [(layer.table.interaction.value, layer.condition) for layer in layers if layer.table.interaction]
    if len(sizes) < 2:
        further = join_items([split.name for split in splits[2:]])
        return f"Too many cells are empty to show whether {pair} changes with {further}."
    measure = response.get_interaction_name()
    highest, lowest = (f"{format_number(size, 2)} where {condition}" for size, condition in (max(sizes), min(sizes)))
    if len(layers) == 2:
        return f"The {measure} of {pair} is {highest}, against {lowest}."
    return f"The {measure} of {pair} ranges from {lowest}, to {highest}."


def _create_notes(
    dataset: Dataset,
    response: Response,
    tables: StratifiedTables,
    splits: tuple[Split, ...],
    row_count: int,
    cuts_chosen: bool,
) -> tuple[str, ...]:
    notes = [
        "Intervals are 95% and computed after selection: this set"
        + (" and its cut points were" if cuts_chosen else " was")
        + " picked on these same patients, so effects look larger and surer than a new cohort would show. "
        "They show association, not cause."
    ]
    if not cuts_chosen:
        notes.append("Each feature is cut into its most even halves, without regard to the outcome.")
    if any(cell.is_thin for table in tables.layers for cell in table.cells if cell.samples):
        events = (
            f", or fewer than {MIN_CELL_EVENTS} with or without the event"
            if response.count_events() is not None
            else ""
        )
        notes.append(f"A thin cell has fewer than {MIN_CELL_PATIENTS} patients{events}. Read little into it.")
    left_out = int(dataset.features.missing[:, [split.feature for split in splits]].any(axis=1).sum())
    if in_other_arms := len(dataset.samples) - left_out - row_count:
        notes.append(f"Not drawn or counted: {format_count(in_other_arms, 'sample')} in other arms of the treatment.")
    if left_out:
        notes.append(
            f"Not drawn or counted: {format_count(left_out, 'sample')} in which one of these was not measured."
        )
    if any(table.has_curves for table in tables.layers):
        notes.append(
            "Events are counted over all of follow-up, and a hazard ratio is an average over it. If curves cross, or "
            "end at very different times, the ratio of hazard ratios can mislead."
        )
    if tables.penalised:
        notes.append(
            f"At least one {response.effect_name} would be zero or infinite, so all are Firth's penalised estimates."
        )
    if dataset.subjects is not None:
        notes.append("Counts are of samples. Intervals allow for several samples from one patient.")
    notes += [_describe_adjustment(dataset, tables), response.note]
    return tuple(filter(None, notes))


def _describe_adjustment(dataset: Dataset, tables: StratifiedTables) -> str:
    others = "Unlike the evidence test, nothing here is adjusted for other features."
    covariates = dataset.covariates
    if not len(covariates):
        return others
    names = join_items(covariates.names)
    if not tables.adjusted:
        return f"These samples are too few to adjust for {names}. {others}"
    return (
        f"The effects and the figures for no interaction are adjusted for {names}; "
        f"the observed figures and the sentence are not. {others}"
    )
