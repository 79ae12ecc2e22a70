"""Conversion of date columns to day numbers."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date

import numpy as np
from numpy.typing import NDArray

from engine.data.study import Study
from engine.errors import InputError

MONTH_PREFIXES = ("jan|jän", "feb|fév", "mar|mär|mrz", "apr|avr", "may|mai", "jun|juin", "jul|juil", "aug|aoû", "sep",
                  "oct|okt", "nov", "dec|dez|déc")  # fmt: skip
TIME_OF_DAY = re.compile(r"[ t]\d\d?:\d\d.*")
SPREADSHEET_EPOCH = date(1899, 12, 30).toordinal()
MIN_PACKED_DATE = 1_000_000  # 1012020 is 01012020 without its leading zero; smaller numbers count days
FIRST_TWO_DIGIT_YEAR = 1950
MIN_YEAR, MAX_YEAR = 1850, 2200


def convert_to_days(study: Study, columns: dict[str, NDArray[np.float64]]) -> dict[str, NDArray[np.float64]]:
    """Return each of `columns` (name -> values, as in `study`) as days since one origin; NaN if missing.

    All columns share one order of day and month. Raises InputError if a cell is no date, or if both orders fit.
    """
    readings = [
        {name: _convert_column(values, study.levels.get(name), is_day_first) for name, values in columns.items()}
        for is_day_first in (True, False)
    ]
    failures = [
        [
            (name, row)
            for name, days in reading.items()
            for row in np.flatnonzero(np.isnan(days) > np.isnan(columns[name]))
        ]
        for reading in readings
    ]
    if all(failures):
        name, row = (fewest := min(failures, key=len))[0]
        raise InputError(
            f"The value in row “{study.ids[row]}”, column “{name}” is not a date in the order of the others."
            + f" It is one of {len(fewest):,}." * (len(fewest) > 1),
            "Correct or empty the cell, or declare it a missing code.",
        )
    for name in () if any(failures) else columns:
        if not np.array_equal(readings[0][name], readings[1][name], equal_nan=True):
            raise InputError(
                f"The dates in “{name}” could be day/month or month/day, as no number in them is above 12.",
                "Write the dates as year-month-day, such as 2021-03-04.",
            )
    return readings[bool(failures[0])]


def _convert_column(
    values: NDArray[np.float64], levels: Sequence[str] | None, is_day_first: bool
) -> NDArray[np.float64]:
    if levels is None:
        if not (values >= MIN_PACKED_DATE).any():
            return values
        distinct, codes = np.unique(values, return_inverse=True)
        return np.array([_parse_date(f"{value:08.0f}", is_day_first) for value in distinct])[codes]
    days = np.array([*(_parse_date(level, is_day_first) for level in levels), np.nan])
    return days[np.nan_to_num(values, nan=-1).astype(np.intp)]


def _parse_date(text: str, is_day_first: bool) -> float:
    """Return the spreadsheet serial number of the date `text`, or NaN. The time of day is dropped."""
    text = TIME_OF_DAY.sub("", unicodedata.normalize("NFKC", text).casefold().strip())
    if re.fullmatch(r"\d{5}(\.\d+)?", text):
        return float(text) // 1
    numbers = re.findall(r"\d+", text)
    months = [number for number, prefix in enumerate(MONTH_PREFIXES, 1) if re.search(rf"(?<![^\W\d])({prefix})", text)]
    if re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])\d\d", text):
        numbers = [text[:4], text[4:6], text[6:]]
    elif re.fullmatch(r"\d{8}", text):
        numbers = [text[:2], text[2:4], text[4:]]
    if len(months) == 1 and len(numbers) == 2:
        numbers.insert(1, str(months[0]))
        is_day_first = True
    if len(numbers) != 3:
        return np.nan
    first, second, third = map(int, numbers)
    if len(numbers[0]) == 4:
        year, month, day = first, second, third
    else:
        year = third if len(numbers[2]) > 2 else FIRST_TWO_DIGIT_YEAR + (third - FIRST_TWO_DIGIT_YEAR) % 100
        day, month = (first, second) if is_day_first else (second, first)
    try:
        return date(year, month, day).toordinal() - SPREADSHEET_EPOCH if MIN_YEAR < year < MAX_YEAR else np.nan
    except ValueError, OverflowError:
        return np.nan
