"""Which level of a survival status is the event, and which mean censoring."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.data.name_patterns import normalize_name
from engine.errors import InputError
from engine.stats.ranks import compute_mid_ranks
from engine.text import format_list

NO = re.compile(r"0|no?|f|false|nein|non|none|absent|なし|無|无|否")
YES = re.compile(r"1|y|yes|t|true|ja|oui|present|あり|有|是")
CENSORED_LEVEL = re.compile(
    r"(\d )?((.* )?(alive|living|censored|surviv(ed|or|ing)|lost|withdrawn|ongoing)( .*)?|.* ?free|(no|not|non) .*"
    r"|ned|awd|ltfu|lebt|lebend|生存|存活)"
)
EVENT_LEVEL = re.compile(
    r"(\d )?((.* )?(dead|died|deceased|death|expired|event|relapsed?|recurred|recurrence|progress(ed|ion))( .*)?"
    r"|dod|doc|tot|verstorben|死亡)"
)
INVERTED_NAME = re.compile(r"(.* )?(censored|cnsr|alive|living|survived)( .*)?")  # yes means no event
AMBIGUOUS_NAME = re.compile(r"(.* )?cens(or|oring)?( .*)?|surv(ival)?|.* free")  # published tables use both codings
MAX_CONTRADICTING_Z = 2.0  # of the rank sum of the times of level 2, in a status coded 1/2


def has_survival_levels(levels: Sequence[str], name: str) -> bool:
    """Return whether the text `levels` of the column `name` read as a status, such as Dead/Alive or Yes/No."""
    words = [normalize_name(level) for level in levels]
    if all(NO.fullmatch(word) or YES.fullmatch(word) for word in words):
        return normalize_name(name) not in ("status", "outcome")
    has_event = any(EVENT_LEVEL.fullmatch(word) for word in words)
    return has_event or any(re.search(r"\b(alive|living|censored)\b", word) for word in words)


def find_censored_levels(levels: Sequence[str], name: str) -> list[int]:
    """Return the indices of the `levels` of the status column `name` that mean that no event occurred."""
    pattern = YES if INVERTED_NAME.fullmatch(normalize_name(name)) else NO
    words = [normalize_name(level) for level in levels]
    return [code for code, word in enumerate(words) if pattern.fullmatch(word) or CENSORED_LEVEL.fullmatch(word)]


def is_event_assumed(levels: Sequence[str], name: str) -> bool:
    """Return whether only R's convention, 1 for censored and 2 for the event, identifies the event."""
    return sorted(levels) == ["1", "2"] and not find_censored_levels(levels, name)


def infer_event_level(name: str, levels: tuple[str, ...], codes: NDArray[np.intp], times: NDArray[np.float64]) -> int:
    """Return the index of the event among `levels`. `codes` and `times` have shape (sample_count,).

    Raises InputError if there is no event, or if more than one level could be it.
    """
    words = [normalize_name(level) for level in levels]
    hint = "Set “Event” to the level that means that the event occurred."
    is_coded = all(word.isdecimal() or NO.fullmatch(word) or YES.fullmatch(word) for word in words)
    if is_coded and AMBIGUOUS_NAME.fullmatch(normalize_name(name)):
        raise InputError(f"In a column named “{name}”, “{levels[-1]}” can mean the event or censoring.", hint)
    censored = find_censored_levels(levels, name)
    candidates = [code for code in range(len(levels)) if code not in censored]
    if not candidates:
        raise InputError(
            f"There are no events: “{name}” is {format_list(levels)} in every sample.", "Choose another outcome."
        )
    if len(candidates) == 1:
        return candidates[0]
    if is_event_assumed(levels, name):
        is_second = codes == levels.index("2")
        if np.corrcoef(is_second, compute_mid_ranks(times))[0, 1] * np.sqrt(len(times)) > MAX_CONTRADICTING_Z:
            raise InputError(
                f"“{name}” is coded 1/2. Usually 2 is the event, but here those patients are followed for longer.", hint
            )
        return levels.index("2")
    events = [code for code in candidates if EVENT_LEVEL.fullmatch(words[code])]
    if len(levels) == 2 and len(events) == 1:
        return events[0]
    if len(levels) == 2:
        raise InputError(f"It is unclear which level of “{name}” is the event: {format_list(levels)}.", hint)
    raise InputError(
        f"“{name}” has {len(levels):,} levels ({format_list(levels)}), which may be competing causes.",
        "Set “Event” to one of them; the others then count as censored. For any cause, recode the column as 0/1.",
    )
