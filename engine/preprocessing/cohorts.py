"""The cohort column: its recognition, and its confounding with the outcome."""

import re
from dataclasses import replace
from itertools import chain

import numpy as np

from engine.data.cohorts import rank_cohort_heading
from engine.data.dataset import Columns
from engine.data.study import Study
from engine.errors import InputError
from engine.messages import Message
from engine.outcomes import Outcome
from engine.preprocessing.columns import get_typed_column
from engine.settings.data import DataSettings
from engine.text import format_count, format_list

UNKNOWN_COHORT = "not recorded"
MIN_MEAN_COHORT_SIZE = 4  # of a detected column; one with more levels may number the patients
MAX_EXPLAINED_VARIANCE = 0.25  # of the outcome by the cohort, above which a note is made
ANATOMICAL_SITE = re.compile(
    r"\b(gut|stool|f[ae]+c\w+|oral|saliva|tongue|palm|skin|nasal|vagina\w*|blood|colon|rect\w+|c[ae]+cum|ileum|sigmoid"
    r"|lung|liver|breast|bone|brain|stomach|left|right|proximal|distal|head|neck|trunk|limbs?|extremity|arm|leg"
    r"|anterior|inferior|pharynx|larynx|tumou?r|primary|metasta\w+)\b(?!.*\b(hospital|clinic|cent(er|re)|institute))",
    re.I,
)


def find_cohort_columns(study: Study, settings: DataSettings) -> list[str]:
    """Return the columns without another role that name a study, a site or a batch, in that order."""
    searched = [*chain(*getattr(settings, "pairs", ())), getattr(settings, "involving", None)]
    searched += [*getattr(settings, "between", ()), *getattr(settings, "against", ())]
    assigned = {settings.outcome, settings.time, settings.subject, settings.treatment, study.repeated_id}
    assigned |= {*searched, *settings.ignore, *settings.include, *study.withheld}
    ranks = {name: rank for name in study.names if (rank := rank_cohort_heading(name)) is not None}
    found = []
    for name in sorted(ranks.keys() - assigned, key=lambda name: (ranks[name], study.column_indices[name])):
        if settings.types.get(name) == "number" or study.blocks[name] in settings.ignore:
            continue
        values, levels = get_typed_column(study, settings, name)
        distinct = np.unique(values[~np.isnan(values)])
        if levels is None:  # "hospital" as 0 or 1 says whether a patient was admitted
            is_plausible = not (distinct % 1).any() and not (name.casefold() == "hospital" and distinct.sum() == 1)
        else:
            is_anatomical = "site" in name.casefold() and any(map(ANATOMICAL_SITE.search, levels))
            is_plausible = not is_anatomical and set(map(str.casefold, levels)) != {"yes", "no"}
        if is_plausible and 2 <= len(distinct) <= len(values) / MIN_MEAN_COHORT_SIZE:
            found.append(name)
    return found


def resolve_cohort[Section: DataSettings](study: Study, settings: Section) -> Section:
    """Return `settings` with the given or detected cohort, and any other detected column, as categorical covariates."""
    if settings.cohort is not None:
        study.get_column_index(settings.cohort)
        if settings.cohort in (settings.outcome, settings.time, settings.subject, settings.treatment):
            raise InputError(
                f"“{settings.cohort}” is the cohort, and also the outcome, its time, the subject or the treatment.",
                "Give each column one role.",
            )
    detected = find_cohort_columns(study, settings) if settings.detect_cohort else []
    if not (names := [*filter(None, [settings.cohort]), *detected]):
        return settings
    return settings.model_copy(
        update={
            "cohort": names[0],
            "covariates": tuple(dict.fromkeys([*settings.covariates, *names])),
            "types": settings.types | dict.fromkeys(names, "category"),
        }
    )


def fill_unknown_cohorts(study: Study, settings: DataSettings, resolved: DataSettings) -> Study:
    """Return `study` with UNKNOWN_COHORT in the empty cells of the covariates that `resolve_cohort` added."""
    columns = {name: get_typed_column(study, resolved, name) for name in _list_added_covariates(settings, resolved)}
    if not (columns := {name: column for name, column in columns.items() if np.isnan(column.values).any()}):
        return study
    values, levels = study.values.copy(order="F"), dict(study.levels)
    for name, (codes, names) in columns.items():
        values[:, study.column_indices[name]] = np.nan_to_num(codes, nan=len(names or ()))
        levels[name] = (*(names or ()), UNKNOWN_COHORT)
    return replace(study, values=values, levels=levels)


def _list_added_covariates(settings: DataSettings, resolved: DataSettings) -> list[str]:
    return [name for name in resolved.covariates if name not in settings.covariates]


def attach_cohorts(outcome: Outcome, covariates: Columns, name: str | None) -> Outcome:
    """Return `outcome` with the cohorts in the covariate `name`; without any if that is absent or constant."""
    if name not in covariates.names:
        return replace(outcome, cohorts=None, cohort_name=None)
    return replace(
        outcome, cohorts=covariates.values[:, covariates.names.index(name)].astype(np.intp), cohort_name=name
    )


def describe_cohorts(outcome: Outcome, settings: DataSettings, resolved: DataSettings) -> list[Message]:
    """Return the notes on detection and confounding. Raise InputError if the cohort determines the outcome."""
    notes, name = [], outcome.cohort_name
    if (cohorts := outcome.cohorts) is None:
        return []
    if settings.cohort is None:
        count = format_count(int(cohorts.max()) + 1, "cohort")
        text = (
            t"“{name}” was taken as the cohort, giving {count}: samples are compared within each, and it is no "
            t"feature. To turn this off, set “Cohort” to none (--no-detect-cohort)."
        )
        notes.append(Message("cohort_detected", text))
    if others := [other for other in _list_added_covariates(settings, resolved) if other != name]:
        text = t"Also adjusted for, as a study, site or batch: {format_list(others)}. “Include” makes one a feature."
        notes.append(Message("batch_detected", text))
    sizes = np.bincount(cohorts)
    values = outcome.values if outcome.times is None else outcome.response
    is_uniform = np.array([np.ptp(values[cohorts == cohort]) == 0 for cohort in range(len(sizes))])
    if is_uniform.all():
        raise InputError(
            f"The outcome never varies within a level of “{name}”, so it cannot be told apart from differences "
            "between the cohorts.",
            "Add a cohort that has several outcomes. If the column is no study, site or batch, set “Cohort” to none "
            "(--no-detect-cohort) and ignore the column.",
        )
    response = outcome.response / np.abs(outcome.response).max()
    within = ((response - (np.bincount(cohorts, response) / sizes)[cohorts]) ** 2).sum() / (len(cohorts) - len(sizes))
    if within < (1 - MAX_EXPLAINED_VARIANCE) * response.var(ddof=1) or is_uniform[sizes >= 10].any():
        text = (
            t"The outcome is confounded with “{name}”: it differs much between the cohorts, and "
            t"{format_count(int(sizes[is_uniform].sum()), 'sample')} belong to a cohort in which it never varies. "
            t"Only differences within a cohort count as evidence, which lowers the power."
        )
        notes.append(Message("cohort_confounded", text))
    return notes
