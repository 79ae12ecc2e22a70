"""Report sections on significant interactions (sentence, figure and table) and their replication."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from engine.explain import Explanation, Replication
from engine.explain.evidence_status import Q_MEANING
from engine.explain.explanation import Layer
from engine.reporting.blocks import Block, Heading, Picture, Row, Table, Text, capitalise_first
from engine.reporting.formatting import format_estimate, format_q_value
from engine.reporting.sections.masking import MaskedResult
from engine.results import format_member_names
from engine.results.contingency import Cell
from engine.results.splits import Split
from engine.stats.intervals import Estimate
from engine.text import format_count

EMPTY = "–"


def build_summary_table(
    masked_result: MaskedResult, explanations: Sequence[Explanation], replication: Replication | None
) -> Table:
    result = masked_result.result
    response = explanations[0].response
    has_triples = any(len(explanation.splits) > 2 for explanation in explanations)
    verdicts = (
        {} if replication is None else {names: row["verdict"] for names, row in _iterate_replication_rows(replication)}
    )
    rows = []
    for row, explanation in zip(result.rows_to_check, explanations, strict=True):
        names = _get_feature_names(explanation)
        size = explanation.three_way if len(names) > 2 else explanation.layers[0].table.interaction
        cells = [
            " × ".join(names),
            masked_result.redact_phrase(explanation.standing.pattern, names),
            _format_optional_estimate(size),
        ]
        cells += [] if result.chosen_after_look else [format_q_value(result.interactions["q"].iloc[row])]
        rows.append(Row((*cells, *([verdicts.get(names, EMPTY)] if verdicts else []))))
    header = ["Features", "Pattern", f"{capitalise_first(response.get_interaction_name())}\n(95% interval)"]
    header += ["q"] * (not result.chosen_after_look) + ["Second cohort"] * bool(verdicts)
    note = f"A size of {int(response.is_ratio)} means no interaction. Selection probably makes these sizes too large."
    if has_triples:
        note += f" For a triple the size is the {response.get_interaction_name(3)}."
    if not result.chosen_after_look:
        note += f" {Q_MEANING}"
    return Table(f"{_get_title(masked_result)}.", tuple(header), "llccc"[: len(header)], tuple(rows), note)


def build_interaction_section(masked_result: MaskedResult, explanations: Sequence[Explanation]) -> Iterator[Block]:
    shared = [note for note in explanations[0].notes if all(note in other.notes for other in explanations)]
    yield Heading(_get_title(masked_result))
    for row, explanation in zip(masked_result.result.rows_to_check, explanations, strict=True):
        standing, names = explanation.standing, _get_feature_names(explanation)
        yield Heading(format_member_names(masked_result.result.dataset, masked_result.result.members_of(row)), 2)
        pattern = f"Pattern: {masked_result.redact_phrase(standing.pattern, names)}. " if standing.pattern else ""
        yield Text(pattern + explanation.sentence, lead=f"{standing.title}.", keep_with_next=True)
        if explanation.three_way:
            last, measure = explanation.splits[2], explanation.response.get_interaction_name(3)
            yield Text(
                f"The {measure} is {format_estimate(explanation.three_way)}: the pair's interaction where "
                f"{last.format_condition(1)}, against that where {last.format_condition(0)}."
            )
        for layer in explanation.layers:
            if layer.condition:
                yield Text(layer.sentence, lead=f"Where {layer.condition}.", keep_with_next=True)
            if layer.shown.any():
                yield _build_picture(explanation, layer)
                yield _build_contingency_table(explanation, layer)
        if specific_notes := [note for note in explanation.notes if note not in shared]:
            yield Text(" ".join(specific_notes), "note")
        if explanation is explanations[0]:
            yield _build_legend(explanation, shared)


def _build_legend(explanation: Explanation, notes: list[str]) -> Text:
    legend = "“No interaction” is what the two features' separate effects would give if they did not interact."
    if explanation.response.is_ratio:
        legend += (
            " RERI, the relative excess risk due to interaction, is how far the joint effect exceeds the sum of the "
            f"separate ones (0 means none){explanation.response.reri_caveat}."
        )
    return Text(" ".join([legend, *notes]), "note", lead="How to read the table of each interaction.")


def build_replication_section(masked_result: MaskedResult, replication: Replication) -> Iterator[Block]:
    yield Heading("Check in a second cohort")
    yield Text(
        "The cut points and directions were fixed by the first cohort.",
        lead=f"{replication.headline}.",
        keep_with_next=True,
    )
    yield from (Text(warning, "caution") for warning in replication.warnings)
    rows = (
        Row((" × ".join(names), capitalise_first(row["verdict"]), _format_detail(masked_result, names, row)))
        for names, row in _iterate_replication_rows(replication)
    )
    yield Table("Each interaction in the second cohort.", ("Features", "Verdict", "Detail"), "lll", tuple(rows))


def _format_detail(masked_result: MaskedResult, names: Sequence[str], row: Any) -> str:
    """Only the reason for "not testable" may name a level."""
    return masked_result.redact_phrase(row["explanation"], names if row["verdict"] == "not testable" else ())


def _get_title(masked_result: MaskedResult) -> str:
    return "Unproven leads, chosen after a look" if masked_result.result.chosen_after_look else "Confirmed interactions"


def _iterate_replication_rows(replication: Replication) -> Iterator[tuple[tuple[str, ...], dict]]:
    for row in replication.table.to_dict("records"):
        yield tuple(filter(None, (row[f"feature_{number}"] for number in (1, 2, 3)))), row


def _get_feature_names(explanation: Explanation) -> tuple[str, ...]:
    return tuple(explanation.dataset.features.names[split.feature] for split in explanation.splits)


def _format_strata(explanation: Explanation, layer: Layer) -> str:
    first, second = explanation.splits[:2]
    return f"by {first.name} and {second.name}" + (f", where {layer.condition}" if layer.condition else "")


def _build_picture(explanation: Explanation, layer: Layer) -> Picture:
    samples = format_count(int(layer.shown.sum()), "patient" if explanation.dataset.subjects is None else "sample")
    if layer.table.has_curves:
        caption = f"Kaplan–Meier curves of {samples} {_format_strata(explanation, layer)}, unadjusted."
        return Picture("curves", caption, (explanation, layer))
    caption = f"{samples} {_format_strata(explanation, layer)}. Dashed lines are the cut points."
    if any(axis.zero_lane for axis in explanation.axes):
        caption += " Zeros are scattered over the shaded lane."
    return Picture("patients", caption, (explanation, layer))


def _build_contingency_table(explanation: Explanation, layer: Layer) -> Table:
    """Return the 2 x 2 table, with each feature's stratum-specific effects in the margins."""
    (first, second), table, response = explanation.splits[:2], layer.table, explanation.response
    effect = capitalise_first(response.effect_name)

    def format_side(split: Split, index: int) -> str:
        return split.format_condition(index, ":")

    def format_contrast(split: Split) -> str:
        return f"{effect} for {split.name}: {split.sides[1]} against {split.sides[0]}"

    rows = []
    for y_side in (1, 0):  # as in the figure: the first feature runs across, the second upward
        cells = (_format_cell(explanation, table.cells[2 * x_side + y_side]) for x_side in (0, 1))
        rows.append(Row((format_side(second, y_side), *cells, _format_optional_estimate(table.first_effects[y_side]))))
    corner = f"{_format_optional_estimate(table.interaction)}\n{response.get_interaction_name()}"
    rows.append(Row((format_contrast(second), *map(_format_optional_estimate, table.second_effects), corner)))
    note = "In brackets, 95% intervals computed after selection."
    if table.reri:
        reference = (
            f"{first.name} {first.sides[table.reference // 2]}, {second.name} {second.sides[table.reference % 2]}"
        )
        note += f" RERI {format_estimate(table.reri)}, counted from {reference}."
        if table.reference in (1, 2):
            note += " The ratio counts from another cell, so the two may point opposite ways."
    return Table(
        f"{capitalise_first(response.quantity)} {_format_strata(explanation, layer)}.",
        ("", format_side(first, 0), format_side(first, 1), format_contrast(first)),
        "lccc",
        tuple(rows),
        note,
    )


def _format_cell(explanation: Explanation, cell: Cell) -> str:
    format_value, observed = explanation.response.format_average, cell.observed
    if observed is None:
        return "no samples"
    interval = (
        f"{format_value(observed.low)} to {format_value(observed.high)}"
        if math.isfinite(observed.low)
        else "no interval"
    )
    counts = [explanation.response.format_counts(cell.samples, cell.events)]
    counts += [format_count(cell.patients, "patient")] * (explanation.dataset.subjects is not None) + [
        "thin"
    ] * cell.is_thin
    expected = [] if cell.expected is None else [f"no interaction: {format_value(cell.expected)}"]
    return "\n".join([f"{format_value(observed.value)} ({interval})", ", ".join(counts), *expected])


def _format_optional_estimate(estimate: Estimate | None) -> str:
    return format_estimate(estimate) if estimate else EMPTY
