"""The outcome: its type, its levels and the level that counts as a case."""

import re

import numpy as np
from numpy.typing import NDArray

from engine.data.name_patterns import is_id_heading, normalize_name
from engine.data.study import Study
from engine.data.transforms import apply_log, compute_log_floor
from engine.errors import InputError
from engine.io.levels import infer_ordinal_order
from engine.messages import Message
from engine.outcomes import Outcome
from engine.preprocessing.columns import Column, check_finite, find_matching_levels, get_typed_column, to_numeric
from engine.preprocessing.endpoint_columns import classify_endpoint_columns
from engine.preprocessing.endpoints import find_endpoints
from engine.preprocessing.event_levels import is_event_assumed
from engine.preprocessing.follow_up import build_survival_outcome
from engine.settings.data import DataSettings, OutcomeKind
from engine.text import format_count, format_list

MAX_ORDINAL_LEVELS = 10  # whole numbers with more distinct values than this are a numeric outcome
MAX_CLASSES = 20
CONTROL = re.compile(
    r"0|-1?|n|no|false|falsch|faux|neg|negati[vf]e?|absent|none|never|alive|survived|survivor|well|nein|gesund|sain"
    r"|(ctrl?|ctl|con|control)\d*|hc|he|nc|ngt|wt|wild|sham|lean|kontrolle"
    r"|(.* )?(healthy|controls?|normal|benign|unaffected|placebo|wild ?type)( .*)?"
    r"|.* free|なし|無|无|否|陰性|阴性|健常.*|健康.*|正常|対照.*|对照.*|良性"
)
# A control only if no other level is one: non-Hodgkin lymphoma is a disease.
NEGATED = re.compile(r"(non|not|no|without) .*|non\w{3,}")
CASE = re.compile(
    r"\+|y|yes|ja|oui|true|pos|positive|present|cases?|patients?|diseased?|sick|ill|affected|dead|died|deceased|death"
    r"|event|malignant|cancer|tumou?r|abnormal|relapsed?|responder|poor .*|あり|有|是|陽性|阳性|患者|悪性|恶性"
)
# Labels that identify the event only as a pair: “M” is malignant with “B”, but not with “F”.
EVENT_OF_PAIR = {frozenset(pair): pair[1] for pair in [("b", "m"), ("f", "t"), ("h", "d"), ("low", "high")]}
QUALITY_CONTROL = re.compile(r"(pooled[ _-]?)?qcs?|quality control|pool|blanks?|ntc|mock", re.I)
# Often benign, but BN is also bulimia nervosa: it is never the default event, and is no evidence for another level.
POSSIBLE_CONTROL = re.compile(r"bn|ben")
HEALTH_STATE = re.compile(r"(.* )?(healthy|controls?|ctrl|benign)( .*)?|hc|alive|健常.*|対照.*|对照.*")
# In descending priority: the name pattern, and the maximum number of distinct values.
OUTCOME_NAMES = (
    (re.compile(r"outcome|アウトカム|転帰|结局"), np.inf),
    (re.compile(r"target|endpoint|y|response"), np.inf),
    (
        re.compile(
            r"diagnosis|dx|class|label|disease( stat(e|us))?|phenotype|case( control)?|(vital )?status|condition|event"
            r"|(death|dead|died|deceased|mortality|survived)( ?\d+ ?[a-z]*)?|診断|诊断|死亡"
        ),
        MAX_CLASSES,
    ),
    (re.compile(r"(.* )?(outcome|diagnosis|severity|mortality|death)( .*)?|relapse|recurrence"), MAX_ORDINAL_LEVELS),
)


def count_outcome_levels(study: Study, settings: DataSettings) -> dict[str, int]:
    """Return the count of each level, excluded ones too. Empty without an outcome or above MAX_CLASSES."""
    if settings.outcome not in study.column_indices:
        return {}
    follow_up = find_endpoints(study, settings).follow_up
    values, levels = get_typed_column(
        study, settings, follow_up.outcome if follow_up else settings.outcome
    ).to_categorical()
    if not levels or len(levels) > MAX_CLASSES:
        return {}
    return dict(zip(levels, np.bincount(values[~np.isnan(values)].astype(np.intp)).tolist(), strict=True))


def suggest_outcome(study: Study) -> str | None:
    """Return the one column named like an outcome, else the one with a healthy or control level. None if in doubt."""
    words = {name: normalize_name(name) for name in study.names if name not in study.ignored and name not in study.taxa}
    for pattern, max_value_count in OUTCOME_NAMES:
        candidates = [
            name
            for name in words
            if pattern.fullmatch(words[name])
            and len(study.levels.get(name, ())) <= MAX_CLASSES
            and 2 <= len(np.unique((values := study.get_column(name))[~np.isnan(values)])) <= max_value_count
        ]
        if candidates:
            return candidates[0] if len(candidates) == 1 else None
    statuses = [name for name, column in classify_endpoint_columns(study).items() if column.role == "status"]
    if len(paired := [name for name in statuses if find_endpoints(study, DataSettings(outcome=name)).follow_up]) == 1:
        return paired[0]
    candidates = [
        name
        for name, levels in study.levels.items()
        if name in words
        and 2 <= len(levels) <= MAX_ORDINAL_LEVELS
        and any(HEALTH_STATE.fullmatch(normalize_name(level)) for level in levels)
    ]
    return candidates[0] if len(candidates) == 1 else None


def is_event_ambiguous(outcome: Outcome, settings: DataSettings) -> bool:
    """Return whether `outcome.event` is a mere default: it was not given, and the levels' names do not identify it."""
    if outcome.times is not None:
        return settings.event is None and is_event_assumed(outcome.levels, outcome.name)
    return settings.event is None and outcome.event is not None and len(_find_event_candidates(outcome.levels)) > 1


def describe_default_event(outcome: Outcome, settings: DataSettings) -> list[Message]:
    """Return a note that names the event if it is ambiguous, for callers that cannot be asked."""
    if not is_event_ambiguous(outcome, settings):
        return []
    name, event = outcome.name, outcome.event
    text = t"Directions refer to “{event}”, a default: no level of “{name}” is clearly the case. Set “Event” to choose."
    return [Message("default_event", text)]


def get_outcome_column(study: Study, settings: DataSettings) -> Column:
    name = settings.outcome
    if name is None:
        raise InputError("No outcome is chosen.", "Choose the column to explain, such as a diagnosis.")
    if name == study.repeated_id or (name == study.id_name and name not in study.column_indices):
        raise _create_id_outcome_error(name)
    if study.sources and name not in study.column_indices and name in study.ids:
        raise InputError(
            f"“{name}” is a row, not a column: the table was read with a sample a row.",
            "If each column is a sample, say so in the Data tab or with --orientation columns.",
        )
    return get_typed_column(study, settings, name)


def find_excluded_samples(study: Study, settings: DataSettings) -> NDArray[np.bool_]:
    excluded = set(settings.leave_out_samples)
    if unknown := sorted(excluded.difference(study.ids)):
        raise InputError(f"There is no sample {format_list(unknown)} to leave out.", "Check the spelling of the id.")
    return np.array([sample in excluded for sample in study.ids], bool)


def find_excluded_classes(column: Column, settings: DataSettings) -> NDArray[np.bool_]:
    excluded = np.zeros(len(column.values), bool)
    for level in settings.leave_out_classes:
        if not (matches := column.match_value(level)).any():
            raise _create_unknown_level_error(settings, level, column.to_categorical().levels or ())
        excluded |= matches
    return excluded


def build_outcome(study: Study, settings: DataSettings, column: Column, rows: NDArray[np.intp]) -> Outcome:
    """Validate and encode the outcome `column` for the sample indices `rows`."""
    name = str(settings.outcome)
    column = Column(column.values[rows], column.levels)
    check_finite(column.values[:, None], [name], (study.ids[row] for row in rows))
    distinct = np.unique(column.values)
    if not len(distinct):
        raise InputError(f"No sample has a value for the outcome “{name}”.", "Choose another outcome.")
    if settings.time is not None or settings.outcome_type == "survival":
        return build_survival_outcome(study, settings, column, rows)
    if len(distinct) == 1:
        raise InputError(
            f"The outcome “{name}” has only one class: every sample is "
            f"{format_list(column.to_categorical().levels or ())}.",
            "Choose an outcome that differs between patients, or add the samples of the other class.",
        )
    if len(distinct) == len(rows) > 2 and (
        column.levels is not None or (is_id_heading(name) and (distinct % 1 == 0).all())
    ):
        raise _create_id_outcome_error(name)

    kind = settings.outcome_type or _detect_kind(study, settings, column, distinct)
    if settings.event is not None and kind in ("ordinal", "numeric"):
        raise InputError(
            f"The outcome “{name}” is {kind}, so it has no event level.",
            "Remove the event, or set the outcome type to classes.",
        )
    if settings.outcome_order and kind != "ordinal":
        raise InputError("Only an ordinal outcome has an order.", "Remove the order, or set the type to ordinal.")
    if kind == "numeric":
        return _build_numeric_outcome(name, to_numeric(column, name, name in study.ordered), settings.log_outcome)
    if settings.log_outcome:
        raise InputError(f"The outcome “{name}” is not numeric, so it has no logarithm.", "Switch the logarithm off.")

    values, levels = column.to_categorical()
    assert levels is not None
    codes = values.astype(np.intp)
    if kind == "ordinal":
        order = _resolve_level_order(settings, levels, is_ordered=column.levels is None or name in study.ordered)
        return Outcome(name, kind, np.argsort(order)[codes].astype(float), tuple(levels[i] for i in order), None)
    _check_classes(name, kind, levels, np.bincount(codes))
    event = _resolve_event(settings, levels, codes)
    if len(levels) == 2:
        return Outcome(
            name, "binary", (codes == event).astype(float), (levels[1 - event], levels[event]), levels[event]
        )
    return Outcome(name, kind, values, levels, levels[event])


def _detect_kind(study: Study, settings: DataSettings, column: Column, distinct: NDArray[np.float64]) -> OutcomeKind:
    if settings.outcome_order:
        return "ordinal"
    if settings.log_outcome and column.levels is None:
        return "numeric"
    if len(distinct) == 2:
        return "binary"
    if column.levels is not None:
        is_ordinal = settings.outcome in study.ordered or infer_ordinal_order(column.to_categorical().levels or ())
        return "ordinal" if is_ordinal and settings.event is None else "classes"
    if len(distinct) <= min(MAX_ORDINAL_LEVELS, len(column.values) / 2) and (distinct % 1 == 0).all():
        return "ordinal" if settings.event is None else "classes"
    return "numeric"


def _build_numeric_outcome(name: str, column: Column, log: bool) -> Outcome:
    values = column.values
    if np.isnan(values).any():
        raise InputError(
            f"The outcome “{name}” is not a number in {format_count(int(np.isnan(values).sum()), 'sample')}.",
            "Set the column's type to number, which turns words into missing values.",
        )
    if log and values.min() < 0:
        raise InputError(
            f"The outcome “{name}” has negative values, which have no logarithm.", "Switch the logarithm off."
        )
    if log:
        return Outcome(f"log {name}", "numeric", apply_log(values, compute_log_floor(values)), (), None)
    return Outcome(name, "numeric", values, (), None)


def _resolve_level_order(settings: DataSettings, levels: tuple[str, ...], is_ordered: bool) -> list[int]:
    if settings.outcome_order:
        order = [code for level in settings.outcome_order for code in find_matching_levels(level, levels)]
        if sorted(order) != list(range(len(levels))):
            raise InputError(
                f"The order must name each level of “{settings.outcome}” once.",
                f"Its levels are {format_list(levels, MAX_CLASSES)}.",
            )
        return order
    if ordered_levels := levels if is_ordered or len(levels) == 2 else infer_ordinal_order(levels):
        return [levels.index(level) for level in ordered_levels]
    raise InputError(
        f"The levels of “{settings.outcome}” ({format_list(levels)}) have no order that FeatInt knows.",
        "Give the order of the grades, lowest first.",
    )


def _check_classes(name: str, kind: OutcomeKind, levels: tuple[str, ...], counts: NDArray[np.intp]) -> None:
    if len(levels) > MAX_CLASSES:
        raise InputError(
            f"The outcome “{name}” has {len(levels):,} different values "
            f"({format_list(levels, 3)}), too many for classes.",
            f"Choose a column with at most {MAX_CLASSES} classes, or treat this one as a number.",
        )
    if kind == "binary" and len(levels) > 2:
        raise InputError(
            f"The outcome “{name}” has {len(levels)} classes, not two: {format_list(levels)}.",
            "Leave out the other classes, or change the outcome type.",
        )
    if singletons := [level for level, count in zip(levels, counts, strict=True) if count == 1]:
        raise InputError(
            f"In the outcome “{name}”, only one patient is in class {format_list(singletons)}.",
            "Correct it if it is a typing slip, or leave that class out.",
        )


def _resolve_event(settings: DataSettings, levels: tuple[str, ...], codes: NDArray[np.intp]) -> int:
    if settings.event is not None:
        if not (matches := find_matching_levels(settings.event, levels)):
            raise _create_unknown_level_error(settings, settings.event, levels)
        return matches[0]
    candidates = _find_event_candidates(levels)
    candidates = [
        code for code in candidates if not POSSIBLE_CONTROL.fullmatch(normalize_name(levels[code]))
    ] or candidates
    return min(candidates, key=lambda code: ((codes == code).sum(), -np.argmax(codes == code)))


def _find_event_candidates(levels: tuple[str, ...]) -> list[int]:
    """Return the indices of the `levels` whose names leave them as possible events."""
    words = [level if level in ("+", "-", "-1") else normalize_name(level) for level in levels]
    if event := EVENT_OF_PAIR.get(frozenset(words)):
        return [words.index(event)]
    patients = [code for code, word in enumerate(words) if not QUALITY_CONTROL.fullmatch(word)] or [0, 1]
    controls = [code for code in patients if CONTROL.fullmatch(words[code])]
    controls = controls or [code for code in patients if NEGATED.fullmatch(words[code])]
    others = [code for code in patients if code not in controls] or patients
    return [code for code in others if CASE.fullmatch(words[code])] or others


def _create_unknown_level_error(settings: DataSettings, level: str, levels: tuple[str, ...]) -> InputError:
    return InputError(
        f"The outcome “{settings.outcome}” has no level “{level}”.",
        f"Its levels are {format_list(levels, MAX_CLASSES)}.",
    )


def _create_id_outcome_error(name: str) -> InputError:
    return InputError(
        f"“{name}” is an id: it names the samples, so it cannot be the outcome.",
        "Choose the column to explain, such as a diagnosis or a severity score.",
    )
