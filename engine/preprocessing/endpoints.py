"""The columns that make up a survival outcome, as given or detected, and those of other endpoints."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.data.name_patterns import normalize_name
from engine.data.study import Study
from engine.errors import InputError
from engine.preprocessing.endpoint_columns import (
    DEATH,
    ENDPOINTS,
    GENERIC,
    RECURRENCE,
    RECURRENCE_ENDPOINTS,
    EndpointColumn,
    classify_endpoint_columns,
    is_date_column,
)
from engine.settings.data import DataSettings
from engine.stats.ranks import compute_mid_ranks
from engine.text import format_list

MIN_TIMED_FRACTION = 0.2  # a status level with fewer times has none: `days_to_death` of the living
MIN_UNTIMED_SAMPLES = 3  # fewer are missing values
MIN_EQUIVALENT_CORRELATION = 0.98  # of the same time in two units
# In descending priority.
START_NAMES = (
    re.compile(r"\b(start(date)?|entry|rando?(mi[sz]\w+)?|enrol\w*|index|baseline|inclusion|registration|origin)\b"),
    re.compile(r"\b(diag\w*|dx|surg\w*|op|operation|resection|transplant\w*|admi\w+|treatment|onset)\b|診断|手術|诊断"),
)


class FollowUp(NamedTuple):
    """Column names, under the names of their settings."""

    outcome: str
    time: str
    start: str | None = None
    last_contact: str | None = None

    @property
    def time_columns(self) -> tuple[str, ...]:
        return tuple(name for name in self[1:] if name is not None)


class Endpoints(NamedTuple):
    follow_up: FollowUp | None = None  # None if the outcome is not analysed as survival
    related: tuple[str, ...] = ()  # the times and statuses of all endpoints, which are no features
    problem: InputError | None = None  # an ambiguity that prevents a survival analysis


def find_endpoints(study: Study, settings: DataSettings) -> Endpoints:
    """Return the follow-up of `settings.outcome`. Detection skips columns to which `settings` give a role."""
    outcome = settings.outcome
    if outcome is None or outcome not in study.column_indices:
        return Endpoints()
    assigned = {*settings.ignore, *settings.include, *settings.covariates, settings.subject, settings.treatment}
    assigned -= {outcome, settings.time}
    classified = classify_endpoint_columns(study)
    columns = {name: column for name, column in classified.items() if name not in assigned}
    is_requested = settings.time is not None or settings.outcome_type == "survival"
    if outcome not in columns and not is_requested:
        return Endpoints()
    is_declined = settings.outcome_type not in (None, "survival") or settings.outcome_order or settings.log_outcome
    follow_up, problem = None, None
    try:
        follow_up = _find_follow_up(study, settings, columns, assigned)
    except InputError as error:
        problem = error
    # A project stores neither ignored columns nor unused dates, so their values must not decide anything.
    related = _find_related_columns(
        study, {name: classified[name] for name in classified if name not in settings.ignore}
    )
    is_survival = settings.time is not None or not is_declined
    has_times = any(
        column.role == "time" and (name in related or (column.is_date and column.endpoint in ENDPOINTS))
        for name, column in classified.items()
    )
    if follow_up and (is_survival or follow_up.start is None):
        related += [follow_up.outcome, *follow_up.time_columns]
    elif outcome in columns and columns[outcome].role == "derived":
        generic_times = [name for name, column in columns.items() if column[1:] == ("time", GENERIC, False, False)]
        related = related + generic_times if has_times or generic_times else []
    elif not (outcome in related and has_times):
        related = []
    names = tuple(name for name in dict.fromkeys(related) if name not in assigned)
    return Endpoints(follow_up, names, problem) if is_survival else Endpoints(None, names)


def find_untimed_samples(times: NDArray[np.float64], statuses: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return the mask (sample_count,) of the samples whose status level has almost no `times`."""
    _, codes, counts = np.unique(statuses, return_inverse=True, return_counts=True)
    return np.asarray((np.bincount(codes, ~np.isnan(times)) < MIN_TIMED_FRACTION * counts)[codes] & ~np.isnan(statuses))


def _find_follow_up(
    study: Study, settings: DataSettings, columns: Mapping[str, EndpointColumn], assigned: set[str | None]
) -> FollowUp | None:
    outcome, time = str(settings.outcome), settings.time
    if time is not None and time not in study.column_indices:
        return FollowUp(outcome, time, settings.start, settings.last_contact)
    starts = [settings.start] if settings.start else _find_start_dates(study, assigned | {outcome, time})
    usable = [
        column
        for name, column in columns.items()
        if name not in starts and (starts or not column.is_date) and not np.isnan(study.get_column(name)).all()
    ]
    chosen = columns.get(outcome, EndpointColumn(outcome, "status", GENERIC, True))
    if time is None:
        if chosen.role == "derived" and settings.outcome_type != "survival":
            return None
        partners = _find_partners(study, chosen, usable) if chosen in usable or chosen.role != "time" else []
        if not partners:
            return None
        if chosen.role == "time":
            outcome, time = _choose_column(study, partners, "event"), outcome
            by_status = _find_partners(study, columns[outcome], usable)[0]
            if lacks_times(study, by_status, outcome) and _find_last_contact(study, by_status, usable) == time:
                time = by_status
        else:
            time = _choose_column(study, partners, "follow-up time")
    last_contact = settings.last_contact
    if last_contact is None and lacks_times(study, time, outcome):
        last_contact = _find_last_contact(study, time, usable)
    if settings.start is not None or not is_date_column(study, time):
        return FollowUp(outcome, time, settings.start, last_contact)
    if len(starts) != 1:
        raise InputError(
            f"“{time}” is a date, and "
            + (f"follow-up could start at {format_list(starts)}." if starts else "has no start."),
            "Set “Start date” to the column with the date of entry, such as the diagnosis or the randomisation.",
        )
    return FollowUp(outcome, time, starts[0], last_contact)


def _find_start_dates(study: Study, excluded: set[str | None]) -> list[str]:
    dates = [name for name in study.ignored if is_date_column(study, name) and name not in excluded]
    dates = [name for name in dates if not np.isnan(study.get_column(name)).all()]
    matches = ([name for name in dates if pattern.search(normalize_name(name))] for pattern in START_NAMES)
    return next(filter(None, matches), [])


def lacks_times(study: Study, time: str, status: str) -> bool:
    """Return whether the column `time` is empty for a whole level of the column `status`."""
    return bool(find_untimed_samples(study.get_column(time), study.get_column(status)).sum() >= MIN_UNTIMED_SAMPLES)


def _find_last_contact(study: Study, time: str, columns: Sequence[EndpointColumn]) -> str | None:
    """Return the generic time column that fills most of the empty cells of `time`."""
    is_empty = np.isnan(study.get_column(time))
    counts = {
        column.name: np.count_nonzero(~np.isnan(study.get_column(column.name)[is_empty]))
        for column in columns
        if column[1:3] == ("time", GENERIC)
        and column.is_date == is_date_column(study, time)
        and (column.is_date or column.is_definite)
    }
    return max((name for name in counts if counts[name]), key=counts.__getitem__, default=None)


def _find_partners(study: Study, chosen: EndpointColumn, columns: Sequence[EndpointColumn]) -> list[str]:
    """Return the times that best match the status `chosen`, or the statuses that best match the time `chosen`."""
    ranks = {}
    for other in columns:
        time, status = (chosen, other) if chosen.role == "time" else (other, chosen)
        if time.role == "time" and other.role != "derived" and status.role != "time":
            rank = _rank_pair(study, time, status, columns)
            ranks[other.name] = rank and (not time.is_date, rank, other.is_definite)
    best = max(filter(None, ranks.values()), default=None)
    return [name for name, rank in ranks.items() if rank == best]


def _rank_pair(study: Study, time: EndpointColumn, status: EndpointColumn, columns: Sequence[EndpointColumn]) -> int:
    """Return 0 if `time` is not the time of `status`, else a number that is higher for a closer match."""
    keys = {time.endpoint, status.endpoint}
    if lacks_times(study, time.name, status.name) and not _find_last_contact(study, time.name, columns):
        return 0
    if keys - {GENERIC, *ENDPOINTS}:
        if len(keys) > 1:  # a death from one cause ends follow-up as any death does
            return 2 * (status.endpoint.endswith(f" {DEATH}") and time.endpoint in (GENERIC, DEATH))
        is_match = lacks_times if time.is_date else _is_time_to_event
        return 4 * ((time.is_definite and status.is_definite) or is_match(study, time.name, status.name))
    if keys == {GENERIC}:
        return 3 * (time.is_definite or status.is_definite or normalize_name(status.name) != "outcome")
    if len(keys) == 1:
        return 4
    if keys <= RECURRENCE_ENDPOINTS and RECURRENCE in keys:
        return 3
    if time.endpoint == GENERIC:
        # Follow-up ends at death. If deaths are recorded, it goes on after any other event.
        has_death = any(
            other[1:3] in (("status", DEATH), ("status", GENERIC)) and other.is_definite for other in columns
        )
        return 3 if status.endpoint == DEATH else int(not has_death)
    has_own_status = any(other[1:3] == ("status", time.endpoint) for other in columns)
    return 2 * (
        status.endpoint == GENERIC
        and not has_own_status
        and (time.is_definite or time.endpoint == DEATH or time.is_date)
    )


def _is_time_to_event(study: Study, time: str, status: str) -> bool:
    """Tell `stroke_time` from `diabetes_years`: a duration is 0 or empty in the patients without the condition."""
    is_named = re.search(r"time|\bto\b", normalize_name(time)) or re.search(r"stat|event|cens", normalize_name(status))
    times, statuses = study.get_column(time), study.get_column(status)
    levels = np.unique(statuses[~np.isnan(statuses)])
    return bool(is_named) and all((times[statuses == level] > 0).mean() > 0.8 for level in levels)


def _choose_column(study: Study, names: Sequence[str], noun: str) -> str:
    """Return the most detailed of `names` if they rank the samples alike, such as days and months."""
    if len(names) == 1:
        return names[0]
    values = np.array([study.get_column(name) for name in names])
    complete = values[:, ~np.isnan(values).any(axis=0)]
    if not any(is_date_column(study, name) for name in names) and complete.size and np.ptp(complete, axis=1).all():
        correlations = np.corrcoef([compute_mid_ranks(column) for column in complete])
        if np.abs(correlations).min() >= MIN_EQUIVALENT_CORRELATION:
            return names[int(np.argmax([len(np.unique(column)) for column in values]))]
    raise InputError(
        f"The outcome looks like survival, and its {noun} could be in {format_list(names)}.",
        "Choose the event as the outcome and set “Follow-up time”, or choose another outcome type.",
    )


def _find_related_columns(study: Study, columns: Mapping[str, EndpointColumn]) -> list[str]:
    """Return the definite endpoint columns, and those with a definite partner or one of the same stem. No dates."""
    undated = [column for column in columns.values() if not column.is_date]
    related = {column.name for column in undated if column.is_definite}
    for column in undated:
        if column.role == "status" and (column.is_definite or column.endpoint != GENERIC):
            partners = _find_partners(study, column, undated)
            related.update([column.name, *partners] if partners else [])
    return [name for name in columns if name in related]
