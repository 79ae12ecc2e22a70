"""Classification of columns, by name and values, as the time or the status of a survival endpoint."""

import re
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from engine.data.identifiers import Identifier
from engine.data.name_patterns import normalize_name
from engine.data.study import Study
from engine.preprocessing.event_levels import has_survival_levels

MAX_STATUS_LEVELS = 5
MIN_GENERIC_TIME_VALUES = 6  # fewer distinct values under a name such as “time” are visits
MAX_EARLIEST_FRACTION = 0.15  # of the longest time: some follow-up ends early, whereas no adult's age is near 0

DEATH, RECURRENCE, GENERIC = "death", "recurrence", ""
# In descending priority, as “progression-free survival” is no time to death.
ENDPOINT_PATTERNS = {
    "pfs": r"pfs|pfi|ttp|progress(ion|ed)?|progression free",
    "dfs": r"dfs|dfi|disease free",
    "rfs": r"rfs|rfi|(recurrence|relapse) free",
    "efs": r"efs|event free",
    "dmfs": r"dmfs|mfs|(distant )?metastasis free",
    "dss": r"dss|css|bcss|(disease|cancer) specific",
    RECURRENCE: r"recur(rence|red)?|relapsed?|rezidiv|ttr|再発|复发",
    DEATH: r"os|overall|death|dead|died|deceased|mortality|vital|alive|living|survived|tod|verstorben|死亡|生死",
}
ENDPOINTS = {key: re.compile(rf"\b({pattern})\b") for key, pattern in ENDPOINT_PATTERNS.items()}
RECURRENCE_ENDPOINTS = frozenset({"pfs", "dfs", "rfs", "efs", RECURRENCE})
ABBREVIATIONS = {"rtime": "recurrence time", "dtime": "death time", "d time": "death time", "stime": "survival time"}
ABBREVIATIONS |= {"lenfol": "fu time", "fstat": "fu status", "tte": "time to event", "生存期間": "survival time"}
ABBREVIATIONS |= {"überlebenszeit": "survival time", "beobachtungszeit": "fu time"}
JOINED_SUFFIX = re.compile(r"(?<=[a-z])(time|status|stat|event|days|months|years|date)\b")
UNITS = frozenset(["time", "days", "weeks", "months", "years", "yrs", "mos", "tage", "monate", "jahre"])
WEAK_UNITS = frozenset(["day", "week", "month", "year", "yr", "mo", "d", "m", "y", "t", "duration", "length", "period"])
FOLLOW_UP_WORDS = frozenset(["fu", "fup", "follow", "followup", "survival", "surv", "observation", "überleben"])
LAST_CONTACT_WORDS = frozenset(["last", "contact", "seen", "visit", "known", "end", "exit", "stop"])
CENSORING_WORDS = frozenset(["censored", "censor", "censoring", "cens", "cnsr"])
STATUS_WORDS = frozenset(["status", "stat", "event", "events", "indicator", "ind", "flag", "outcome"]) | CENSORING_WORDS
FILLER_WORDS = frozenset(["to", "of", "in", "is", "or", "at", "up", "until", "date", "dt", "datum", "all", "cause"])
FILLER_WORDS |= {"total", "under"}
_UNIT = "|".join(sorted(UNITS))
# Other words for follow-up: “time on study”, “days from randomisation”, “person-years”.
FOLLOW_UP_PHRASE = re.compile(
    rf"\b(({_UNIT}) ((on|in) (study|trial)|at risk|observed|(from|since) (rand\w*|enrol\w*|entry|inclusion))"
    rf"|(person|patient|observed|at risk) ({_UNIT}))\b"
)
# The origin of a time whose end is named: “survival from diagnosis”. Alone it may be a disease's duration at entry.
ORIGIN_PHRASE = re.compile(r"\b(from|since|after) (diag\w*|dx|surg\w*|operation|transplant\w*|baseline|treatment)\b")
TIME_TO_PREFIX = re.compile(r"^(t|time|days) ?2 ?(?=[a-z])")
CLOCK_PHRASE = re.compile(r"\b(time|day|week|month) of (the )?(day|week|month|year)\b")
# A cause or a site makes an endpoint of its own: “CV death”, “local recurrence”.
DISEASE_STEM = re.compile(r"disease|tumou?r|cancer")
QUALIFIER_STEM = re.compile(
    r"(non ?)?(cvd?|cardi\w+|vascular|coronary|chd|sudden|other|\w+ related|local|distant|(loco ?)?regional"
    r"|biochemical|((breast|prostate|lung|colorectal|heart) )?(cancer|disease|tumou?r))( related| specific)?"
)
KNOWN_WORDS = UNITS | WEAK_UNITS | FOLLOW_UP_WORDS | LAST_CONTACT_WORDS | STATUS_WORDS | FILLER_WORDS
# Known only after the event, or at a fixed time: “age at death”, “dead180”, “in-hospital mortality”.
DERIVED_STEM = re.compile(r"\d+ ?(d|m|y|yr|days?|months?|years?)?|age|place|hosp(ital)?|icu")
CANDIDATE_NAME = re.compile(
    "|".join([*ENDPOINT_PATTERNS.values(), *UNITS, *FOLLOW_UP_WORDS, *STATUS_WORDS, *ABBREVIATIONS]).replace(" ", ".?")
)


class EndpointColumn(NamedTuple):
    name: str
    role: Literal["time", "status", "derived"]
    endpoint: str  # a key of ENDPOINTS, GENERIC, or other words of the name, such as “stroke” or “cv death”
    is_definite: bool  # False if the name needs a matching column to mean an endpoint: “days”, “status”, “stroke”
    is_date: bool = False


_cache: WeakKeyDictionary[Study, dict[str, EndpointColumn]] = WeakKeyDictionary()


def classify_endpoint_columns(study: Study) -> dict[str, EndpointColumn]:
    """Return the columns of `study` that may belong to an endpoint, by name."""
    if study not in _cache:
        names = [name for name in study.names if CANDIDATE_NAME.search(name.casefold()) or is_date_column(study, name)]
        columns = {name: column for name in names if (column := _classify_column(study, name))}
        stems = {column.endpoint for column in columns.values() if column.role == "time"} - {GENERIC, *ENDPOINTS}
        for name in study.names if stems else ():
            if name not in columns and normalize_name(name) in stems and _is_status(study, name):
                columns[name] = EndpointColumn(name, "status", normalize_name(name), False)
        _cache[study] = columns
    return _cache[study]


def is_date_column(study: Study, name: str) -> bool:
    return study.ignored.get(name) == Identifier.DATE


def _parse_name(name: str) -> tuple[str | None, str, frozenset[str]]:
    """Return the key of ENDPOINTS in `name`, after any cause or site; its unknown words; and its KNOWN_WORDS."""
    text = normalize_name(name).replace("known alive", "contact")
    text = FOLLOW_UP_PHRASE.sub("fu time", TIME_TO_PREFIX.sub("time to ", CLOCK_PHRASE.sub("clock", text)))
    text = re.sub(r"(?<=[a-z])(?=\d)", " ", JOINED_SUFFIX.sub(r" \1", ABBREVIATIONS.get(text, text)))
    endpoint = next((key for key, pattern in ENDPOINTS.items() if pattern.search(text)), None)
    for pattern in ENDPOINTS.values():
        text = pattern.sub("", text)
    if endpoint or FOLLOW_UP_WORDS.intersection(text.split()):
        text = ORIGIN_PHRASE.sub("", text)
    words = text.split()
    stem = " ".join(word for word in words if word not in KNOWN_WORDS)
    if endpoint in RECURRENCE_ENDPOINTS and DISEASE_STEM.fullmatch(stem):
        stem = ""
    elif endpoint and QUALIFIER_STEM.fullmatch(stem):
        endpoint, stem = f"{stem} {endpoint}", ""
    return endpoint, stem, KNOWN_WORDS.intersection(words)


def _classify_column(study: Study, name: str) -> EndpointColumn | None:
    endpoint, stem, words = _parse_name(name)
    values = study.get_column(name)
    distinct = np.unique(values[np.isfinite(values)])
    is_follow_up = bool(words & FOLLOW_UP_WORDS)
    if is_date_column(study, name):
        is_end = endpoint or is_follow_up or words & (LAST_CONTACT_WORDS - {"visit"} | STATUS_WORDS)
        return EndpointColumn(name, "time", stem or endpoint or GENERIC, False, True) if is_end or stem else None
    if not len(distinct) or name in study.taxa:
        return None
    is_status = _is_status(study, name)
    if stem and (endpoint or is_follow_up):
        is_derived = DERIVED_STEM.fullmatch(stem) and (is_status or stem == "age")
        return EndpointColumn(name, "derived", endpoint or DEATH, True) if is_derived else None
    if endpoint == DEATH and "cause" in words and "all" not in words:
        return EndpointColumn(name, "derived", DEATH, True)
    if is_status and not words & UNITS and not (words & WEAK_UNITS and len(distinct) > 2):
        if stem:
            return EndpointColumn(name, "status", stem, False) if words & STATUS_WORDS else None
        if endpoint or words & STATUS_WORDS or words & {"survival", "surv"}:
            is_definite = bool(endpoint or words - {"status", "stat", "outcome"} or name in study.levels)
            return EndpointColumn(name, "status", endpoint or GENERIC, is_definite)
    if (
        name in study.levels
        or len(distinct) <= 2
        or np.median(distinct) <= 0
        or 1900 <= distinct[0] < distinct[-1] < 2100
    ):
        return None
    has_unit = bool(words & (UNITS | WEAK_UNITS))
    if not stem and has_unit and (endpoint or is_follow_up or words & (STATUS_WORDS | {"last"})):
        return EndpointColumn(name, "time", endpoint or GENERIC, True)
    if len(distinct) < MIN_GENERIC_TIME_VALUES or distinct[0] > MAX_EARLIEST_FRACTION * distinct[-1]:
        return None
    if words & UNITS or (not stem and (endpoint or is_follow_up)):
        return EndpointColumn(name, "time", stem or endpoint or GENERIC, is_follow_up)
    return None


def _is_status(study: Study, name: str) -> bool:
    if name in study.levels:
        return len(study.levels[name]) <= MAX_STATUS_LEVELS and has_survival_levels(study.levels[name], name)
    values = study.get_column(name)
    distinct = np.unique(values[~np.isnan(values)])
    return 0 < len(distinct) <= MAX_STATUS_LEVELS and distinct[0] in (0, 1) and not (distinct % 1).any()
