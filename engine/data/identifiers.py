"""Classify the columns that identify a person or a row, by heading and by values."""

import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from engine.data.name_patterns import is_id_heading, mask_digits, normalize_name
from engine.data.numeric_identifiers import are_packed_dates, has_record_number_distribution, is_row_counter
from engine.data.person_names import are_person_names, may_be_repeated_names


class Identifier(StrEnum):
    """The values are the reasons in `Study.ignored`."""

    NAME = "a person's name"
    POSSIBLE_NAME = "many words, each on a few rows, as patients' names are"
    CONTACT = "a name or contact detail"
    DATE = "a date"
    RECORD_NUMBER = "a personal record number"
    CODE = "an id or record number"


PERSONAL_IDENTIFIERS = (Identifier.NAME, Identifier.POSSIBLE_NAME, Identifier.CONTACT, Identifier.RECORD_NUMBER)
SCREENED_ROWS = 100  # the rows in which wide tables are screened for candidate columns
MAX_UNLABELLED_RECORD_COLUMNS, MAX_LARGE_NEIGHBOURS = 4, 2
MIN_DISTINCT_ID_WORDS, MAX_VISITS = 10, 20

# Patterns named *_HEADING match the output of `normalize_name`.
_NAME = "name|naam|namn|navn|nom|nombre|nome|nimi|имя|фио|姓名|氏名|名前|이름|성명"
_PERSON = r"(pat|pt|(pa[tcz]i[eë]nt|participant|subject|proband|person|client|donor|child|пациент)\w*|患者|환자)"
_PART = "first|last|given|family|middle|maiden|sur|fore|vor|nach|familien|voor|achter|för|efter"
NAME_PART_HEADING = re.compile(
    rf"({_PERSON} (s )?)?(({_PART}) ?({_NAME})|nom|pr[eé]nom|nom de famille|nombre|apellidos?|nome|cognome|sobrenome"
    r"|imię|nazwisko|фамилия|имя|姓|名)"
)
NAME_HEADING = re.compile(
    rf"((full|nick|{_PERSON}) ?(s )?(full )?)?({_NAME}|initials)( (of|de[ls]?|d[ou]|the))*( {_PERSON})?"
    r"|カナ氏名|患者名|フリガナ|ふりがな|カナ"
)
STAFF_HEADING = re.compile(
    r".*(doctor|physician|surgeon|clinician|consultant|nurse|operat|technician|rater|reader|examiner|interviewer"
    r"|provider|investigator|[oa]logist|therapist|arzt|m[eé]decin|m[eé]dico|医|\bby\b|\bgp\b).*"
)
CATEGORY_HEADING = re.compile(
    r".*(diagnos|disease|drug|medica|treatment|therap|procedure|species|strain|breed|genus|organism|site|cent(er|re)"
    r"|hospital|clinic|city|town|county|country|state|region|district|location|occupation|job|food|product|brand|type"
    r"|category|tissue|race|ethnic|department|cohort|study|compound|chemical|metabolite|pathway).*"
)
CODED_CATEGORY_HEADING = re.compile(r".*(diagnos|snomed|drug|medication|procedure|\bndc\b|\bsite\b|cent(er|re)).*")
CONTACT_HEADING = re.compile(
    r"(.* )?(e ?mail|telephone|phone|address|post ?code|zip ?code|contact name)( \d| number)?"
    r"|(mobile|tel|cell|fax) ?(no|nr|phone)|(mobile|tel|fax) number"
    r"|(携帯|電話|携帯電話)(番号)?|連絡先|郵便番号|住所|电话|地址"
)
PHONE_HEADING = re.compile(r"mobile|tel|cell|fax")  # each may as well be a measurement
RECORD_HEADING = re.compile(
    r"(.* )?(ssn|mrn|nhs|bsn|cpr|cpf|dni|pesel|social security|medical record|passport|personnummer|f[øö]dselsnummer"
    r"|(chart|hospital|insurance|national) (no|nr|num|number)|(chart|insurance|national) id)"
    r"( (no|nr|num|number|id))?"
    r"|カルテ番号|(住院|门诊|病案|身份证)号"
)
NUMBER_HEADING = re.compile(r"(.* )?(id|no|nr|num|number|code|chart|record|account)|.*(nummer|番号|号)|n[uú]m[eé]ro .*")
MEASUREMENT_HEADING = re.compile(
    r".*(\b(reads?|counts?|area|peak|total|size|load|cells?|cfu|age|day|dose|rank|score|time|year)s?\b|depth|intensit"
    r"|abundance|cop(y|ies)|volume|platelet|cost|charge|income|price|population|librar|sequences|weight|height).*"
)
DATE_HEADING = re.compile(r"(.* )?(date|datum|fecha|dt|timestamp|datetime)( .*)?|.*(年月日|日付|日期)")
BIRTH_HEADING = re.compile(
    r"(.* )?(d ?o ?b|ddn|born|geb|geboren|birth|b(irth)? ?(date|day|dt)|brthdtc?|naissance|nacimiento|nascita"
    r"|nascimento|рождения|(geburts|geboorte|f[øö]delse?|f[øö]dsels) ?(datum|dato|tag))"
    r"|.*(生年月日|出生日期|生日|생년월일)"
)
COUNTER_HEADING = re.compile(r"|idx|index|no|nr|n|row ?(names?)?|obs|x|unnamed 0|column \d+|number")
ID_NAME_HEADING = re.compile(r"(?!.*(sample|file|specimen|row)).*(name|initials|\bnom|氏名|名前|姓名).*")

CODE = re.compile(r"[^\W\d]{0,12}[_.\- ]?\d+")
SHORT_CODE = re.compile(r"[^\W\d]{0,3}[_.\- ]?\d[\w.\-]*( \(\d+\))?")
RECORD_NUMBER = re.compile(r"(\d{8,}|\d{6,8}[-+]\d{4}|\d{3}[- ]\d{2,3}[- ]\d{4})( \(\d+\))?")
FOUR_DIGITS = re.compile(r"(\D*\d){4}.*")
EMAIL_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
PHONE_NUMBER = re.compile(r"[+(0][\d ()./-]{8,}|\d{2,4}([ .-]\d{2,4}){2,}")
MONTH = r"(jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){{1,2}}|\d\d?\.?[- ]?{MONTH}[- ]?(\d\d){{1,2}}"
    rf"|{MONTH} \d\d?,? \d{{4}}|\d{{4}}年\d\d?月\d\d?日)([ t]\d\d?:\d\d.*)?",
    re.I,
)
# Two adjacent words, an e-mail address, or no digit at all.
NAME_IN_ID = re.compile(r".*([^\W\d_]{2}[,.]? +[^\W\d_]{2}|@).*|\D+( \(\d+\))?", re.S)
# Codes share a few words, as in Case_1 and Control_1. Names with a visit or a birth date, as in Quill_v1, do not.
WORD_IN_ID = re.compile(r"[A-Z][a-z]{2,}|[A-Z]{5,}|[\u3040-\u9fff\uac00-\ud7a3]{2,}")


def find_identifier_columns(
    names: Sequence[str],
    values: NDArray[np.float64],
    levels: Mapping[str, Sequence[str]],
    taxa: Container[str] = (),
) -> dict[str, Identifier]:
    """Return the kind of each identifying column, in column order.

    `values` is samples x columns; `levels` has the distinct values of the text columns; `taxa` are never identifiers.
    """
    # Vectorised screens on the first rows, so that few columns of a wide table are examined singly.
    head = np.sort(values[:SCREENED_ROWS], axis=0)
    minima, maxima = np.fmin.reduce(head, axis=0, initial=np.inf), np.fmax.reduce(head, axis=0, initial=0)
    is_integer = ((head == np.round(head)) | np.isnan(head)).all(axis=0)
    is_large = maxima >= 1e6
    is_candidate = ~(head[1:] == head[:-1]).any(axis=0) & (maxima < minima + len(values) ** 2)
    is_candidate[is_integer & is_large] |= are_packed_dates(head[:, is_integer & is_large])

    kinds: dict[str, Identifier | None] = {}
    for index, name in enumerate(names):
        if name in levels:
            kinds[name] = classify_text(name, levels[name])
            is_unexplained = kinds[name] is None and not CATEGORY_HEADING.fullmatch(normalize_name(name))
            if is_unexplained and may_be_repeated_names(levels[name], values[:, index]):
                kinds[name] = Identifier.POSSIBLE_NAME
        elif name not in taxa:
            column = values[:, index]
            kinds[name] = _classify_by_heading(name, column)
            if kinds[name] is None and is_integer[index] and (is_candidate[index] or _is_number_heading(name)):
                kinds[name] = _classify_integers(name, column[np.isfinite(column)])
    large_columns = {
        names[index]: values[:, index] for index in np.flatnonzero(is_large).tolist() if not kinds.get(names[index])
    }
    kinds |= dict.fromkeys(_find_unlabelled_record_numbers(large_columns, taxa), Identifier.RECORD_NUMBER)
    return {name: kind for name, kind in kinds.items() if kind}


def classify_text(heading: str, levels: Sequence[str]) -> Identifier | None:
    """Classify a text column by its heading and its distinct values."""
    words = normalize_name(heading)
    if are_dates(levels):
        return Identifier.DATE
    if len(levels) <= 2:
        return None
    if is_name_heading(heading):
        return Identifier.NAME
    if (
        CONTACT_HEADING.fullmatch(words)
        or _compute_match_fraction(EMAIL_ADDRESS, levels) > 0.5
        or (PHONE_HEADING.fullmatch(words) and _compute_match_fraction(PHONE_NUMBER, levels) > 0.5)
    ):
        return Identifier.CONTACT
    if (_is_record_heading(heading) and _compute_match_fraction(FOUR_DIGITS, levels) > 0.8) or (
        _compute_match_fraction(RECORD_NUMBER, levels) > 0.8 and not _is_feature_heading(words)
    ):
        return Identifier.RECORD_NUMBER
    return Identifier.NAME if are_person_names(levels, bool(CATEGORY_HEADING.fullmatch(words))) else None


def are_personal_ids(ids: Sequence[str], heading: str = "") -> bool:
    """Whether sample `ids` identify people. Stricter than `classify_text`, as a false positive drops no feature."""
    if max(_compute_match_fraction(pattern, ids) for pattern in (NAME_IN_ID, RECORD_NUMBER, DATE)) > 0.25:
        return True
    if len({tuple(WORD_IN_ID.findall(sample)) for sample in ids}) >= max(MIN_DISTINCT_ID_WORDS, len(ids) / MAX_VISITS):
        return True
    if ID_NAME_HEADING.fullmatch(normalize_name(heading)):
        return not all(map(SHORT_CODE.fullmatch, ids))
    return is_personal_heading(heading)


def is_name_heading(heading: str) -> bool:
    words = normalize_name(heading)
    return bool(NAME_HEADING.fullmatch(words) or NAME_PART_HEADING.fullmatch(words))


def is_personal_heading(heading: str) -> bool:
    words = normalize_name(heading)
    is_contact_or_birth = CONTACT_HEADING.fullmatch(words) or BIRTH_HEADING.fullmatch(words)
    return is_name_heading(heading) or _is_record_heading(heading) or bool(is_contact_or_birth)


def are_dates(cells: Sequence[str]) -> bool:
    return _compute_match_fraction(DATE, cells) > 0.5


def _is_record_heading(heading: str) -> bool:
    return bool(RECORD_HEADING.fullmatch(normalize_name(heading.replace("#", " number "))))


def _is_feature_heading(words: str) -> bool:
    """Whether the heading says that long numbers are measurements, or codes for categories such as diagnoses."""
    return bool(MEASUREMENT_HEADING.fullmatch(words) or CODED_CATEGORY_HEADING.fullmatch(words))


def _compute_match_fraction(pattern: re.Pattern[str], texts: Sequence[str]) -> float:
    sample = texts[:: len(texts) // 500 + 1]
    return sum(bool(pattern.fullmatch(text)) for text in sample) / max(1, len(sample))


def _classify_by_heading(heading: str, column: NDArray[np.float64]) -> Identifier | None:
    """Classify a numeric column whose heading suggests an identifier, if its values agree."""
    words = normalize_name(heading)
    is_birth, is_date = BIRTH_HEADING.fullmatch(words), DATE_HEADING.fullmatch(words)
    is_contact, is_phone = CONTACT_HEADING.fullmatch(words), PHONE_HEADING.fullmatch(words)
    is_record = _is_record_heading(heading)
    if not (is_birth or is_date or is_contact or is_phone or is_record or NAME_HEADING.fullmatch(words)):
        return None
    distinct = np.unique(column[np.isfinite(column)])
    if is_birth or is_date:
        # Day serials exceed every year and every birth weight in grams; those of SAS and Stata may be negative.
        is_serial = is_birth and np.abs(distinct).max(initial=0) > 7000 and not MEASUREMENT_HEADING.fullmatch(words)
        return Identifier.DATE if is_serial or not (distinct < 10_000).any() else None
    if len(distinct) <= 2 or (distinct % 1).any() or (is_phone and distinct[0] < 1e8):
        return None
    if is_record:
        return Identifier.RECORD_NUMBER if distinct[-1] >= 1000 else None
    return Identifier.CONTACT if is_contact or is_phone else Identifier.CODE


def _classify_integers(heading: str, numbers: NDArray[np.float64]) -> Identifier | None:
    words = normalize_name(heading.replace("#", " number "))
    if len(numbers) < 3 or (numbers % 1).any():
        return None
    if are_packed_dates(numbers):
        return Identifier.DATE
    is_measurement = _is_feature_heading(words)
    if (is_id_heading(heading) or NUMBER_HEADING.fullmatch(words)) and not is_measurement and np.median(numbers) >= 1e6:
        return Identifier.RECORD_NUMBER
    is_counter = is_row_counter(numbers, bool(COUNTER_HEADING.fullmatch(words)), is_measurement)
    return (Identifier.CODE if numbers[0] < 1e7 else Identifier.RECORD_NUMBER) if is_counter else None


def _is_number_heading(heading: str) -> bool:
    words = normalize_name(heading.replace("#", " number "))
    return bool(NUMBER_HEADING.fullmatch(words) or COUNTER_HEADING.fullmatch(words)) or is_id_heading(heading)


def _find_unlabelled_record_numbers(columns: Mapping[str, NDArray[np.float64]], taxa: Container[str]) -> list[str]:
    """Find record numbers among `columns` of large values. Many such columns, or a series, are measurements."""
    if len(columns) > MAX_UNLABELLED_RECORD_COLUMNS + MAX_LARGE_NEIGHBOURS:
        return []
    series_sizes = Counter(map(mask_digits, columns))
    matches = [
        name
        for name, column in columns.items()
        if name not in taxa
        and series_sizes[mask_digits(name)] == 1
        and not _is_feature_heading(normalize_name(name))
        and has_record_number_distribution(np.unique(column[np.isfinite(column)]))
    ]
    return (
        matches
        if len(matches) <= MAX_UNLABELLED_RECORD_COLUMNS and len(columns) - len(matches) <= MAX_LARGE_NEIGHBOURS
        else []
    )
