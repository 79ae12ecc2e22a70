"""The follow-up time of a survival outcome, from one column or from dates, and the outcome that it gives."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from engine.data.study import Study
from engine.errors import InputError
from engine.messages import Message
from engine.outcomes import Outcome
from engine.preprocessing.columns import Column, check_finite, find_matching_levels, get_typed_column
from engine.preprocessing.dates import convert_to_days
from engine.preprocessing.endpoint_columns import is_date_column
from engine.preprocessing.endpoints import MIN_UNTIMED_SAMPLES, FollowUp, find_endpoints, find_untimed_samples
from engine.preprocessing.event_levels import find_censored_levels, infer_event_level
from engine.settings.data import DataSettings
from engine.text import format_count, format_list


def resolve_follow_up[S: DataSettings](study: Study, settings: S) -> tuple[Study, S]:
    """Return `settings` with the detected survival columns, and `study` with each follow-up time in `settings.time`."""
    endpoints = find_endpoints(study, settings)
    if endpoints.problem is not None:
        raise endpoints.problem
    if (follow_up := endpoints.follow_up) is None:
        return study, settings
    if len(set(follow_up.time_columns) | {follow_up.outcome}) <= len(follow_up.time_columns):
        raise InputError("The event, the follow-up time and its start need a column each.", "Choose other columns.")
    if follow_up.start is not None or follow_up.last_contact is not None:
        study = _merge_time_columns(study, settings, follow_up)
        missing_codes = {name: codes for name, codes in settings.column_missing.items() if name not in follow_up[1:]}
        settings = settings.model_copy(update={"column_missing": missing_codes})
    return study, settings.model_copy(update=follow_up._asdict())


def read_time_columns(study: Study, settings: DataSettings, follow_up: FollowUp) -> dict[str, NDArray[np.float64]]:
    """Return the values (sample_count,) of each time column of `follow_up`, with dates as day numbers."""
    if follow_up.start is None:
        return {name: _read_numbers(study, settings, name) for name in follow_up.time_columns}
    untyped = settings.model_copy(update={"types": {}})
    return convert_to_days(
        study, {name: get_typed_column(study, untyped, name).values for name in follow_up.time_columns}
    )


def replace_columns(study: Study, columns: Mapping[str, NDArray[np.float64]]) -> Study:
    """Return `study` with numbers (sample_count,) in place of the values of `columns`."""
    values = study.values.copy(order="F")
    for name, column in columns.items():
        values[:, study.column_indices[name]] = column
    levels = {name: levels for name, levels in study.levels.items() if name not in columns}
    return replace(study, values=values, levels=levels, ordered=study.ordered.difference(columns))


def _merge_time_columns(study: Study, settings: DataSettings, follow_up: FollowUp) -> Study:
    columns = read_time_columns(study, settings, follow_up)
    times = columns[follow_up.time]
    if follow_up.last_contact is not None:  # an event without a date did not occur at the last contact
        is_untimed = find_untimed_samples(times, get_typed_column(study, settings, follow_up.outcome).values)
        times = np.where(is_untimed & np.isnan(times), columns[follow_up.last_contact], times)
    if follow_up.start is None:
        return replace_columns(study, dict.fromkeys(columns, times))
    times = times - columns[follow_up.start]
    return replace_columns(study, dict.fromkeys(columns, times) | {follow_up.start: np.zeros(len(times))})


def _read_numbers(study: Study, settings: DataSettings, name: str) -> NDArray[np.float64]:
    column = get_typed_column(study, settings, name)
    if column.levels is not None:
        raise InputError(
            f"The follow-up time “{name}” holds text or mixed units, not numbers.",
            "Use numbers in one unit. If it holds dates, set “Start date”.",
        )
    return column.values


def build_survival_outcome(study: Study, settings: DataSettings, column: Column, rows: NDArray[np.intp]) -> Outcome:
    """`column` holds the status of the samples `rows`. `study` and `settings` are from `resolve_follow_up`."""
    name, time_name = str(settings.outcome), settings.time
    if time_name is None:
        raise InputError(
            "A survival outcome needs a follow-up time.",
            "Set “Follow-up time” to the column with the time, or the date, of the event or the last contact.",
        )
    if settings.outcome_type not in (None, "survival") or settings.outcome_order or settings.log_outcome:
        raise InputError(
            f"With the follow-up time “{time_name}”, “{name}” is a survival outcome.",
            "Remove the time, or the outcome's type, order and logarithm.",
        )
    all_times = _read_numbers(study, settings, time_name)
    times = all_times[rows]
    _check_times(study, settings, all_times, rows)
    values, levels = column.to_categorical()
    assert levels is not None
    if len(levels) > 2 and len(np.unique(times)) <= 2:
        raise InputError(
            f"“{time_name}” has two values and “{name}” has {len(levels):,}, so they seem to be swapped.",
            "Choose the event as the outcome, and the time as “Follow-up time”.",
        )
    if settings.event is None:
        event = infer_event_level(name, levels, values.astype(np.intp), times)
    elif matches := find_matching_levels(settings.event, levels):
        event = matches[0]
    else:
        raise InputError(
            f"There are no events: “{name}” has no level “{settings.event}”.", f"Its levels are {format_list(levels)}."
        )
    is_event = values == event
    if times[is_event].min() == times.max() and is_event[times == times.max()].all():
        raise InputError(f"No sample is followed beyond an event of “{name}”.", f"Check the column “{time_name}”.")
    censored = levels[1 - event] if len(levels) == 2 else "censored"
    if settings.start is not None:
        time_name = f"{'days' if is_date_column(study, time_name) else time_name} since {settings.start}"
    return Outcome(name, "survival", is_event.astype(float), (censored, levels[event]), levels[event], times, time_name)


def _check_times(study: Study, settings: DataSettings, times: NDArray[np.float64], rows: NDArray[np.intp]) -> None:
    name = str(settings.time)
    check_finite(times[rows, None], [name], (study.ids[row] for row in rows))
    if len(negative := rows[times[rows] < 0]):
        cause = (
            f"“{name}” is before “{settings.start}”" if settings.start else f"The follow-up time “{name}” is negative"
        )
        raise InputError(
            f"{cause} in {format_count(len(negative), 'sample')}: {format_list([study.ids[row] for row in negative])}.",
            "Correct or empty those cells, or leave out the samples.",
        )
    statuses = get_typed_column(study, settings, str(settings.outcome))
    is_untimed = find_untimed_samples(times, statuses.values)
    for level in settings.leave_out_classes:
        is_untimed &= ~statuses.match_value(level)
    if is_untimed.sum() >= MIN_UNTIMED_SAMPLES:
        levels = Column(statuses.values[is_untimed], statuses.levels).to_categorical().levels or ()
        raise InputError(
            f"“{name}” is empty where “{settings.outcome}” is {format_list(levels)}, so those patients would be lost.",
            "Set “Last contact” to the column that ends their follow-up, or leave out that class.",
        )


def describe_follow_up(
    study: Study, given: DataSettings, resolved: DataSettings, outcome: Outcome
) -> Iterable[Message]:
    """Yield notes on how a survival `outcome` was read. `resolved` is what `resolve_follow_up` made of `given`."""
    if resolved.time is None:
        return
    name, event = outcome.name, outcome.event
    if any(getattr(given, field) != getattr(resolved, field) for field in FollowUp._fields):
        time = f"“{resolved.time}”" + (f", or else “{resolved.last_contact}”" if resolved.last_contact else "")
        time = f"from “{resolved.start}” to {time}" if resolved.start else time
        text = (
            t"Analysed as survival: the event is {name} “{event}”, and follow-up is {time}. "
            t"Set “Outcome type” to analyse “{given.outcome}” alone."
        )
        yield Message("survival_detected", text)
    levels = get_typed_column(study, resolved, name).to_categorical().levels or ()
    not_competing = {event, *resolved.leave_out_classes, *(levels[i] for i in find_censored_levels(levels, name))}
    if len(levels) > 2 and (competing := [level for level in levels if level not in not_competing]):
        text = (
            t"{name} {format_list(competing)} counts as censored. If it is a competing event, hazard ratios are "
            t"cause-specific, and Kaplan–Meier risks overstate the cumulative incidence."
        )
        yield Message("competing_events", text)
