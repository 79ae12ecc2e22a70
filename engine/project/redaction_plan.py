"""The selection of values to redact from a project file, and the privacy notice that describes it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.data.identifiers import are_personal_ids
from engine.data.study import Study
from engine.errors import InputError
from engine.io.cell_parsing import CellKind, parse_cell
from engine.preprocessing import find_subject_columns
from engine.preprocessing.cohorts import resolve_cohort
from engine.preprocessing.columns import get_non_feature_roles
from engine.preprocessing.endpoint_columns import is_date_column
from engine.preprocessing.endpoints import find_endpoints
from engine.preprocessing.feature_matrix import FeatureMatrix
from engine.preprocessing.features import list_taxon_columns, resolve_taxon_options
from engine.preprocessing.follow_up import read_time_columns
from engine.preprocessing.settings_reconciliation import reconcile_settings
from engine.preprocessing.subjects import list_subject_key_columns
from engine.project.model import Project
from engine.results import Result
from engine.settings import Settings
from engine.text import format_count, format_list

MAX_SAMPLED_LEVELS = 200  # levels of a text column
SUBJECT_PREFIX, TEXT_PREFIX = "person ", "(withheld) "  # only the first is detected as a subject code


@dataclass(frozen=True)
class RedactionPlan:
    settings: tuple[Settings, ...]  # under which the redacted study must give the same results
    emptied: frozenset[str]
    masked: Mapping[str, str]  # column -> prefix of its pseudonyms
    day_counts: Mapping[str, NDArray[np.float64]]  # follow-up date column -> days since the row's earliest such date
    masks_ids: bool
    required: tuple[str, ...]  # ignored, but stored, as the features are computed from them
    in_result: tuple[str, ...]  # ignored now, but stored, as the result used them


def plan_redaction(project: Project) -> tuple[RedactionPlan, RedactionPlan | None]:
    """Return the plans for `project.study` and for `project.earlier_study` (None if there is none)."""
    current, result = project.settings, project.result
    if result and project.earlier_study:
        return _plan_study(project.study, (current,), current, None), _plan_study(
            project.earlier_study, (result.settings,), current, result
        )
    return _plan_study(project.study, (current, result.settings) if result else (current,), current, result), None


def format_privacy_notice(project: Project) -> str:
    """Return the notice that states which patient data the saved `project` contains."""
    plans = [plan for plan in plan_redaction(project) if plan]
    withheld = project.study.withheld.union(*(plan.emptied | plan.masked.keys() for plan in plans))
    sentences = ["It holds patient data, so keep and share it as you would the tables."]
    if dates := list(plans[0].day_counts):
        sentences.append(f"Of the dates in {format_list(dates)}, only the days between them are kept.")
    if names := [name for name in project.study.names if name in withheld and name not in dates]:
        sentences.append(f"The cells of {format_list(names)} are left out.")
    if any(plan.masks_ids for plan in plans) or project.study.has_masked_ids:
        sentences.append("The sample ids look like names or other personal details, so they are replaced by numbers.")
    else:
        sentences.append(f"The sample ids ({format_list([project.study.id_name])}) are in it.")
    if required := plans[0].required:
        sentences.append(f"Ignored but kept, as totals or adjustments are computed from them: {format_list(required)}.")
    if used := plans[-1].in_result:
        sentences.append(f"Ignored but kept until you run again, as these results used them: {format_list(used)}.")
    return " ".join(sentences)


def check_no_redacted_columns(study: Study, settings: Settings) -> None:
    """Raise InputError if `settings` use a redacted column. A pseudonymised one may still be the subject."""
    if not study.withheld:
        return
    roles, required = _resolve_roles(study, settings)
    unavailable = [
        name
        for name in study.names
        if name in study.withheld
        and (name in required or roles.get(name) != "ignore")
        and not (roles.get(name) == "time" and not np.isnan(study.get_column(name)).all())
        and not (name in study.levels and roles.get(name) in (None, "subject") and name not in required)
    ]
    if unavailable:
        raise InputError(
            f"{format_count(len(unavailable), 'column')} cannot be used, as the project was saved without the cells: "
            f"{format_list(unavailable)}.",
            "To get the cells back, replace the file that they came from: in the Data tab, under Files.",
        )


def _plan_study(
    study: Study, active_settings: tuple[Settings, ...], current: Settings, result: Result | None
) -> RedactionPlan:
    roles, dependencies = zip(
        *(_resolve_roles(study, settings.model_copy(update={"subject": None})) for settings in active_settings),
        strict=True,
    )
    ignored = [{name for name, role in role_map.items() if role == "ignore"} for role_map in roles]
    used = {name for role_map in roles for name, role in role_map.items() if role != "ignore"}.union(*dependencies)
    used.update(result.dataset.features.names if result else ())
    likely_subjects = {name for settings in active_settings for name in _find_subject_columns(study, settings)}
    subjects = likely_subjects | {settings.subject for settings in active_settings if settings.subject}
    subjects = {name for subject in subjects for name in list_subject_key_columns(study, subject)}
    masks_ids = not study.has_masked_ids and study.has_personal_ids

    day_counts = _count_follow_up_days(study, active_settings)
    unreadable_dates = {
        name for role_map in roles for name, role in role_map.items() if role == "time" and is_date_column(study, name)
    } - day_counts.keys()
    emptied = (set.intersection(*ignored) - used - subjects) | unreadable_dates
    texts = [name for name in study.levels if name not in used and name not in emptied]
    # Free text is excluded automatically, and may contain names under an unrecognised column name.
    masked = _find_free_text_columns(study, texts) | ((subjects & ignored[0]) - used)
    masked |= {name for name in subjects.intersection(texts) if are_personal_ids(study.levels[name], name)}
    if study.repeated_id:  # a copy of the sample ids
        masked = masked | {study.repeated_id} if masks_ids else masked - {study.repeated_id}
    current_roles = roles[0] if active_settings[0] is current else _resolve_roles(study, current)[0]
    kept = [
        name
        for name in study.names
        if current_roles.get(name) == "ignore" and name not in emptied and name not in masked
    ]
    return RedactionPlan(
        active_settings,
        frozenset(emptied),
        {name: SUBJECT_PREFIX if name in likely_subjects else TEXT_PREFIX for name in masked},
        day_counts,
        masks_ids,
        tuple(name for name in kept if name in dependencies[0]),
        tuple(name for name in kept if name not in dependencies[0] and name != study.repeated_id),
    )


def _count_follow_up_days(study: Study, active_settings: tuple[Settings, ...]) -> dict[str, NDArray[np.float64]]:
    """Return the follow-up dates as days since each row's earliest one, which keeps only their differences."""
    days: dict[str, NDArray[np.float64]] = {}
    for settings in active_settings:
        follow_up = find_endpoints(study, settings).follow_up
        if follow_up and follow_up.start and (follow_up.time in study.levels or is_date_column(study, follow_up.time)):
            with suppress(InputError):  # such dates give no result either
                days |= read_time_columns(study, settings, follow_up)
    return {name: column - np.fmin.reduce(list(days.values())) for name, column in days.items()}


def _resolve_roles(study: Study, settings: Settings) -> tuple[Mapping[str, str], set[str]]:
    """Return the roles of non-feature columns, and the columns that features are computed from in any role."""
    settings = settings.model_copy(update=reconcile_settings(study, settings))
    with suppress(InputError):  # invalid settings are saved too
        settings = resolve_cohort(study, settings)
    roles = get_non_feature_roles(study, settings)
    required = set(settings.energy.values())
    for block in resolve_taxon_options(study, settings):
        taxa = list_taxon_columns(study, settings, block, roles)
        if any(name not in roles for name in taxa):  # then every one counts towards a sample's total
            required.update(taxa)
    return roles, required


def _find_subject_columns(study: Study, settings: Settings) -> tuple[str, ...]:
    """Return likely subject columns, even if `settings.independent` is set, as the user may unset it."""
    return find_subject_columns(study, settings.model_copy(update={"subject": None, "independent": False}))


def _find_free_text_columns(study: Study, names: list[str]) -> set[str]:
    """Return the free-text columns in `names`, except numeric ones with a few unparsable cells."""
    matrix = FeatureMatrix.from_study(study, Settings(), names, np.arange(len(study.ids)))
    # A comment column is mostly empty, so it has few levels, but nearly all of them are unique.
    value_counts, level_counts = (
        (~np.isnan(matrix.values)).sum(axis=1),
        np.array([len(study.levels[name]) for name in names]),
    )
    is_free = matrix.find_free_text() | ((2 * value_counts < len(study.ids)) & (level_counts > value_counts / 2))
    candidates = {names[index]: study.levels[names[index]][:MAX_SAMPLED_LEVELS] for index in np.flatnonzero(is_free)}
    return {
        name
        for name, levels in candidates.items()
        if sum(parse_cell(level).kind is CellKind.TEXT for level in levels) > len(levels) / 2
    }
