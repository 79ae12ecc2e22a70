"""Checking the confirmed interactions in a second cohort."""

import math
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from engine.data.dataset import Dataset
from engine.data.study import Study
from engine.errors import InputError
from engine.explain.explanation import assign_cells, explain, tabulate_rows
from engine.io.dataframes import create_study
from engine.messages import Message
from engine.methods.evidence import replicate_interactions
from engine.parallel import Progress, open_workers
from engine.preprocessing import prepare_second_cohort
from engine.reporting.formatting import format_estimate, format_number, format_q_statement, join_items
from engine.results.cohort_comparison import check_units, find_shared_samples, select_samples
from engine.results.power import count_equivalent_patients, estimate_follow_up_size, format_sample_size
from engine.results.result import Result
from engine.stats.intervals import Estimate
from engine.text import format_count

MIN_SAMPLES = 20

NOTHING_CONFIRMED_HINT = (
    "Analyse the files of both cohorts together: that gains power, and compares each significant feature between "
    "them. To validate the prediction model there, predict the second cohort. To test a lead, analyse the second "
    "cohort with that pair named in advance."
)


@dataclass(frozen=True, eq=False)
class Replication:
    """`table` has a row per confirmed interaction:

    feature_1..3    the members; empty past the last
    verdict         "replicated", "not replicated" or "not testable"
    explanation     the verdict in a sentence or two
    samples         of the second cohort, in which every member was measured
    p, q            one-sided, in the first cohort's direction; q is corrected for the rows checked
    first_size      the ratio of odds ratios, or the difference of differences, at the fixed cut points
    second_size     the same in the second cohort, with its 95% CI from `second_low` to `second_high`
    """

    headline: str
    table: pd.DataFrame
    warning_messages: tuple[Message, ...]
    notes: tuple[Message, ...]  # redacted

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(map(str, self.warning_messages))


def get_confirmed_rows(result: Result) -> pd.DataFrame:
    """Return the rows to test in a second cohort. Raise InputError if there is none."""
    if result.findings is None or not len(result.rows_to_check):
        raise InputError(
            "No interaction is confirmed, so there is none to check.",
            NOTHING_CONFIRMED_HINT,
        )
    return result.findings.rows.iloc[result.rows_to_check]


def check_in_second_cohort(
    result: Result, second: Study | pd.DataFrame, progress: Progress | None = None
) -> Replication:
    """Prepare `second` as the first cohort was, and test just the confirmed rows there with their cut points fixed."""
    rows, first = get_confirmed_rows(result), result.dataset
    members = list(dict.fromkeys(first.features.names[one] for row in rows.index for one in result.members_of(row)))
    with open_workers(result.settings.threads, progress) as workers:
        workers.report("Preparing the second cohort", 0.0)
        study = second if isinstance(second, Study) else create_study(second)
        cohort = prepare_second_cohort(study, first, result.settings)
        if not set(members) & set(cohort.features.names):
            raise InputError(
                f"The second cohort has no column named {join_items(members, 'or')}.",
                "Choose all its files together, and give the columns the names they have in the first cohort.",
            )
        cohort, warnings = _exclude_shared_samples(first, cohort)
        tests = replicate_interactions(first, rows, cohort, workers.slice_progress(0.1, 0.9))

        measured = cohort.features.names
        if absent := [name for name in members if name not in measured]:
            warnings.append(
                Message(
                    "features_absent", t"Not in the second cohort: {join_items(absent)}. Columns are matched by name."
                )
            )
        units = {name: check_units(first.features, cohort.features, name) for name in members if name in measured}
        warnings += filter(None, units.values())
        table = []
        for row, test in tests.iterrows():
            workers.check_cancelled()
            table.append(_build_verdict_row(result, row, cohort, test, units))

    verdicts = pd.DataFrame(table)
    return Replication(_format_headline(verdicts["verdict"], cohort), verdicts, tuple(warnings), cohort.notes)


def _exclude_shared_samples(first: Dataset, second: Dataset) -> tuple[Dataset, list[Message]]:
    shared = find_shared_samples(first, second)
    if not shared.any():
        return second, []
    count = format_count(int(shared.sum()), "sample")
    if (~shared).sum() < MIN_SAMPLES or len(set(second.outcome.values[~shared])) < 2:
        raise InputError(
            f"These are the same patients: {count} of {len(shared):,} are also in the first cohort.",
            "A finding cannot be checked on the patients it came from. Choose a table of other patients.",
        )
    return select_samples(second, ~shared), [
        Message("shared_samples", t"Left out, as also in the first cohort: {count} of {len(shared):,}.")
    ]


def _estimate_effect_sizes(result: Result, members: tuple[int, ...], cohort: Dataset | None) -> list[Estimate | None]:
    """Return the interaction estimates in the first cohort and, if `cohort` is given, in the second."""
    first = explain(result, members)
    sizes = [first.three_way if len(members) == 3 else first.layers[0].table.interaction, None]
    if cohort is not None:
        names, second_names = result.dataset.features.names, cohort.features.names
        splits = tuple(replace(split, feature=second_names.index(names[split.feature])) for split in first.splits)
        response = cohort.outcome.family.create_response(first.response.event)
        tables = tabulate_rows(cohort, response, *assign_cells(cohort, splits), len(splits))
        sizes[1] = tables.three_way if len(members) == 3 else tables.layers[0].interaction
    return sizes


def _build_verdict_row(
    result: Result, row: int, cohort: Dataset, test: pd.Series, units: dict[str, Message | None]
) -> dict[str, Any]:
    members = result.members_of(row)
    names = [result.dataset.features.names[member] for member in members]
    verdict = test["status"]
    mismatched = [name for name in names if units.get(name)]
    if mismatched and verdict != "replicated":  # a cut point in the wrong units refutes nothing
        verdict, text = "not testable", f"{join_items(mismatched)} must first be brought to the first cohort's units."
    elif verdict == "not testable":
        text = test["reason"]
    else:
        text = _describe_test(result, row, cohort, test)
    tested = verdict != "not testable"
    first_effect, second_effect = _estimate_effect_sizes(result, members, cohort if tested else None)
    if first_effect and second_effect:
        measure = cohort.outcome.family.create_response().get_interaction_name(len(members))
        text += (
            f" The {measure} is {format_estimate(second_effect)} here, against "
            f"{format_number(first_effect.value, 2)} in the first cohort."
        )
    return {
        **{f"feature_{index}": name for index, name in enumerate([*names, ""][:3], 1)},
        "verdict": verdict,
        "explanation": text,
        "samples": int(test["samples"]),
        "p": test["p"] if tested else math.nan,
        "q": test["q"] if tested else math.nan,
        "first_size": first_effect.value if first_effect else math.nan,
        "second_size": second_effect.value if second_effect else math.nan,
        "second_low": second_effect.low if second_effect else math.nan,
        "second_high": second_effect.high if second_effect else math.nan,
    }


def _describe_test(result: Result, row: int, cohort: Dataset, test: pd.Series) -> str:
    statistics = f"in {format_count(int(test['samples']), 'sample')} ({format_q_statement(test['q'])})"
    if test["status"] == "replicated":
        return f"It shows again, in the same direction, {statistics}."
    trend = "leans the same way, but within chance," if test["same_direction"] else "does not show"
    text = f"It {trend} {statistics}."
    interaction = result.interactions.iloc[row]
    required_size = estimate_follow_up_size(interaction["p"], interaction["q"], result.dataset.patient_count)
    if (
        required_size
        and not result.chosen_after_look
        and count_equivalent_patients(result.dataset, cohort) * test["samples"] / len(cohort.samples) < required_size
    ):
        text += f" That does not refute it: about {format_sample_size(result.dataset, required_size)} were needed."
    return text


def _format_headline(verdicts: pd.Series, cohort: Dataset) -> str:
    untestable = int((verdicts == "not testable").sum())
    patients = format_count(cohort.patient_count, "other patient") + cohort.outcome.family.format_event_suffix()
    if untestable == len(verdicts):
        return f"Nothing could be tested in these {patients}"
    headline = (
        f"{(verdicts == 'replicated').sum()} of {format_count(len(verdicts) - untestable, 'interaction')} replicated"
    )
    return f"{headline} in {patients}" + (f"; {untestable} more could not be tested" if untestable else "")
