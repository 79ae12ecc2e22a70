"""Detection of subjects with repeated samples."""

import re

import numpy as np
from numpy.typing import NDArray

from engine.data.identifiers import (
    BIRTH_HEADING,
    CODE,
    NAME_PART_HEADING,
    STAFF_HEADING,
    Identifier,
    is_personal_heading,
)
from engine.data.name_patterns import is_subject_heading, normalize_name
from engine.data.study import Study
from engine.errors import InputError
from engine.io.levels import encode_levels
from engine.preprocessing.columns import Column, get_typed_column
from engine.settings.data import DataSettings

MAX_SAMPLES_PER_PATIENT = 25  # under a heading that does not say whose names they are
MIN_SUBJECT_COVERAGE = 0.8
ID_STEM = "start of the id"  # a subject that is no column: P07 in the ids P07_1, P07_2
VISIT_SUFFIX = re.compile(r"(.*\d.*?)(?:[_.\- /]([^\W_]{1,10})|(?<=\d)([A-Za-z]{1,5}\d{0,2}))")
DEFINITE_SUBJECT_HEADING = re.compile(r"id\b|subj|patient|participant|者", re.I)
PATIENT_HEADING = re.compile(r"pa[tcz]i[eë]nt|subj|participant|proband|mrn|患者", re.I)
NON_SUBJECT_HEADING = re.compile(r"batch|plate|run|well|site|cent(er|re)|visit|week|day|time|type|strain|icd", re.I)
SUBJECT_HINT = re.compile(r"id|subj|pat|pt|part|pers|indiv|don|host|mouse|anim|volu|child|infant|mrn|seqn|者", re.I)


def find_subject_columns(study: Study, settings: DataSettings) -> tuple[str, ...]:
    """Return candidate subject columns or ID_STEM; none if `subject` or `independent` is set."""
    if settings.subject is not None or settings.independent:
        return ()
    candidates = []
    for name in study.names:
        is_named = bool(SUBJECT_HINT.search(name)) and is_subject_heading(name)
        is_personal = _is_patient_identifier(study, name)
        if name in (settings.outcome, settings.time, *settings.covariates) or not (
            is_named or is_personal or name in study.levels
        ):
            continue
        values = study.get_column(name)
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        if len(counts) < 2 or counts.max() < 2 or (distinct != np.round(distinct)).any():
            continue
        levels = study.levels.get(name, ())
        are_codes = bool(levels) and all(map(CODE.fullmatch, levels))
        are_many = len(counts) >= max(8, len(values) / 12)
        has_definite_heading = bool(DEFINITE_SUBJECT_HEADING.search(name)) and len(counts) > 2
        are_small = len(counts) >= max(10, len(values) / 6) and not NON_SUBJECT_HEADING.search(name)
        if (
            (is_personal and name not in settings.include and _has_repeated_patients(study, name))
            or (is_named and (are_codes or are_many or has_definite_heading))
            or (are_codes and are_small)
        ):
            candidates.append(name)
    if study.repeated_id not in (None, *candidates):
        candidates.append(str(study.repeated_id))
    # Sort by subject-like name, then by fewest distinct values, which is the conservative grouping.
    # Codes precede names, which two patients may share.
    candidates.sort(
        key=lambda name: (
            not is_subject_heading(name),
            study.ignored.get(name) in (Identifier.NAME, Identifier.POSSIBLE_NAME),
            not is_personal_heading(name),
            len(np.unique(study.get_column(name))),
        )
    )
    return tuple(candidates) if candidates or not _has_subject_stems(study.ids) else (ID_STEM,)


def resolve_subject(study: Study, settings: DataSettings) -> DataSettings:
    """Return `settings` with the detected subject, unless `subject` or `independent` is set."""
    if settings.subject is not None and settings.independent:
        raise InputError(
            f"The rows cannot both be independent and share the subject “{settings.subject}”.", "Remove one of the two."
        )
    candidates = find_subject_columns(study, settings)
    return settings.model_copy(update={"subject": candidates[0]}) if candidates else settings


def get_subject_column(study: Study, settings: DataSettings) -> Column | None:
    name = settings.subject
    if name == ID_STEM and name not in study.column_indices:
        stems = [match[1] if (match := VISIT_SUFFIX.fullmatch(sample)) else sample for sample in study.ids]
        return Column(*encode_levels(stems, exact=True)[:2])
    if name is None or (name == study.id_name and name not in study.column_indices):
        return None
    column = get_typed_column(study, settings, name)
    if len(key := list_subject_key_columns(study, name)) > 1:
        return Column(np.where(np.isnan(column.values), np.nan, _combine_columns(study, key)), None)
    return column


def list_subject_key_columns(study: Study, subject: str) -> list[str]:
    """Return the columns that together give the subject: a given name and a family name are one key."""
    parts = [
        name for name in study.ignored if name in study.levels and NAME_PART_HEADING.fullmatch(normalize_name(name))
    ]
    return parts if subject in parts else [subject]


def _combine_columns(study: Study, names: list[str]) -> NDArray[np.intp]:
    """Return for each sample the index of its combination of values in the columns `names`."""
    values = np.nan_to_num(np.column_stack([study.get_column(name) for name in names]), nan=-1)
    return np.unique(values, axis=0, return_inverse=True)[1]


def _is_patient_identifier(study: Study, name: str) -> bool:
    is_personal = study.ignored.get(name) in (Identifier.NAME, Identifier.POSSIBLE_NAME, Identifier.RECORD_NUMBER)
    return is_personal and not STAFF_HEADING.fullmatch(normalize_name(name)) and not NON_SUBJECT_HEADING.search(name)


def _has_repeated_patients(study: Study, name: str) -> bool:
    """Whether equal names or record numbers in the column `name` are one patient, not namesakes or staff."""
    key = list_subject_key_columns(study, name)
    is_known = ~np.isnan(study.get_column(name))
    counts = np.unique(_combine_columns(study, key)[is_known], return_counts=True)[1]
    births = [other for other in study.ignored if BIRTH_HEADING.fullmatch(normalize_name(other))]
    distinct_count = len(np.unique(_combine_columns(study, key + births)[is_known]))
    are_namesakes = distinct_count - len(counts) > (counts.sum() - len(counts)) / 2
    are_many = bool(PATIENT_HEADING.search(name)) or len(counts) >= max(8, counts.sum() / MAX_SAMPLES_PER_PATIENT)
    # Samples without a subject are set aside, so a sparse column must not become the subject.
    return bool(counts.max() > 1 and are_many and not are_namesakes and is_known.mean() >= MIN_SUBJECT_COVERAGE)


def _has_subject_stems(ids: tuple[str, ...]) -> bool:
    """Return whether `ids` have many stems, each on a few rows, with recurring visit suffixes."""
    parts = [match for match in map(VISIT_SUFFIX.fullmatch, ids) if match]
    stems = {match[1] for match in parts}
    suffixes = {match[2] or match[3] for match in parts}
    return (
        len(parts) >= 0.8 * len(ids)
        and max(5, len(parts) / 12) <= len(stems) <= len(parts) / 1.2
        and len(suffixes) <= min(24, len(parts) / 3)
    )
