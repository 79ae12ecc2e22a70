"""The treatment column of a trial: its arms, its reference arm, and its recognition."""

import re
from collections.abc import Iterator

import numpy as np

from engine.data.dataset import Columns
from engine.data.study import Study
from engine.errors import InputError
from engine.io.levels import normalize_level
from engine.messages import Message
from engine.preprocessing.columns import Column, find_matching_levels, get_typed_column, recode_levels
from engine.preprocessing.feature_matrix import FeatureMatrix
from engine.settings.data import DataSettings
from engine.text import format_count, format_list

MAX_ARMS = 12
MIN_ARM_SIZE = 3
CONTROL_ARM = re.compile(
    r"(placebo|pbo|controls?|ctrl|obs|observation|sham|vehicle|untreated|no treatment|soc"
    r"|(usual|standard( of)?|best supportive) care|プラセボ|対照|安慰剂|对照)[ _-]?(arm|group|群|组)?"
)
ABSENT_TREATMENT = re.compile(r"0( ?[mµμ]?g)?|no|none|false")
TREATMENT_HEADING = re.compile(
    r"((study|trial|randomi[sz]ed|assigned|allocated)[ _.-]?)?"
    r"(rx|tx|trt|trt01[pa]|treat|treatment|arm|allocation|intervention)([ _.-]?(arm|group))?"
)


def guess_reference(arms: tuple[str, ...]) -> str | None:
    """Return the only one of `arms` that is named as a control, or as the absence of treatment; else None."""
    keys = {arm: normalize_level(arm) for arm in arms}
    matches = [arm for arm, key in keys.items() if CONTROL_ARM.fullmatch(key) or ABSENT_TREATMENT.fullmatch(key)]
    return matches[0] if len(matches) == 1 else None


def list_arms(study: Study, settings: DataSettings) -> tuple[str, ...]:
    """Return the levels of the treatment column; none if there is no such column, or it has more than MAX_ARMS."""
    if settings.treatment is None or settings.treatment not in study.column_indices:
        return ()
    arms = get_typed_column(study, settings, settings.treatment).levels or ()
    return arms if len(arms) <= MAX_ARMS else ()


def suggest_treatment(study: Study, settings: DataSettings) -> str | None:
    """Return an unassigned column with a few levels that is headed as a treatment, or that has a placebo arm."""
    assigned = {settings.outcome, settings.time, settings.subject, *settings.covariates, *settings.ignore}
    headed = [name for name in study.names if len(name) < 32 and TREATMENT_HEADING.fullmatch(name.casefold())]
    with_placebo = [name for name, levels in study.levels.items() if "placebo" in map(str.casefold, levels[:MAX_ARMS])]
    for name in (*headed, *with_placebo):
        if name not in assigned and len(Column(study.get_column(name), None).to_categorical().levels or ()) in range(
            2, 7
        ):
            return name
    return None


def describe_pooled_arms(study: Study, settings: DataSettings, features: Columns) -> Iterator[Message]:
    """Yield a note if one of `features` looks like a trial's arms with a control, and `settings.treatment` is unset."""
    if settings.treatment is None and (name := suggest_treatment(study, settings)) in features.names:
        arms = features.levels.get(features.names.index(name), ())
        if len(arms) > 2 and (reference := guess_reference(arms)):
            text = (
                t"“{name}” was analysed as an ordinary feature, each level against all others together. If this is a "
                t"trial, set “Treatment” to compare each arm with “{reference}” alone."
            )
            yield Message("treatment_suggested", text)


def _pad_numbers(arm: str) -> str:
    """Return a sort key under which "5 mg" precedes "10 mg"."""
    return re.sub(r"(?<![.\d])\d+", lambda match: match[0].zfill(12), arm)


def check_arms(matrix: FeatureMatrix, settings: DataSettings) -> None:
    """Raise InputError unless the treatment column of `matrix`, if there is one, has usable arms."""
    if (name := settings.treatment) is None:
        return
    arms = matrix.levels.get(name, ())
    if not 2 <= len(arms) <= MAX_ARMS:
        raise InputError(
            f"The treatment “{name}” has {format_count(len(arms), 'distinct value')} among the analysed samples.",
            f"Choose a column that names each patient's arm, with 2 to {MAX_ARMS} arms.",
        )
    sizes = np.bincount(matrix.values[matrix.names.index(name)].astype(np.intp))
    if small := [arm for arm, size in zip(arms, sizes, strict=True) if size < MIN_ARM_SIZE]:
        raise InputError(
            f"In the treatment “{name}”, fewer than {MIN_ARM_SIZE} samples have {format_list(small)}.",
            "Correct the spelling, or declare the value a missing code of that column to set its samples aside.",
        )


def move_reference_first(matrix: FeatureMatrix, settings: DataSettings) -> None:
    """Recode the treatment column of `matrix` in place, so that the reference arm is level 0."""
    if (name := settings.treatment) is None:
        if settings.reference is not None or settings.subgroups:
            raise InputError("A reference arm or subgroups are given, but no treatment.", "Name the treatment column.")
        return
    arms = matrix.levels[name]
    if (spelling := settings.reference or guess_reference(arms)) is None:
        raise InputError(
            f"It is not clear which arm of “{name}” the others are to be compared with.",
            f"Set the reference arm to one of {format_list(arms, MAX_ARMS)}.",
        )
    if not (matches := find_matching_levels(spelling, arms)):
        raise InputError(
            f"No analysed sample is in the arm “{spelling}” of “{name}”.",
            f"Set the reference arm to one of {format_list(arms, MAX_ARMS)}.",
        )
    reference = arms[matches[0]]
    matrix.levels[name] = (reference, *sorted(set(arms) - {reference}, key=_pad_numbers))
    values = matrix.values[matrix.names.index(name)]
    values[:] = recode_levels(values, arms, matrix.levels[name])
    if settings.reference is None:
        text = t"“{reference}” was taken as the reference arm of “{name}”. If it is not, set “Reference arm”."
        matrix.notes.append(Message("reference_guessed", text))
