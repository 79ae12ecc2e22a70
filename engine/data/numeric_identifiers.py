"""Tests on a column of finite integers, shape (samples,), for values that no measurement produces."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

MAX_CHANCE_PROBABILITY = 1e-6  # that a measurement has no ties
MIN_SEQUENCE_LENGTH = 10
MIN_UNIFORM_COUNT = 20
MIN_LOG_LIKELIHOOD_RATIO = 1
MIN_DATE_FRACTION = 0.95  # the rest may be typing errors or codes for an unknown date


def is_sequence(values: Sequence[float] | np.ndarray) -> bool:
    """Whether `values` are 0, 1, 2, … or 1, 2, 3, …"""
    return len(values) > 2 and values[0] in (0, 1) and np.array_equal(values, values[0] + np.arange(len(values)))


def is_row_counter(numbers: NDArray[np.float64], has_counter_heading: bool, has_measurement_heading: bool) -> bool:
    """Whether `numbers` are row numbers, in any order and with any rows filtered out."""
    if is_sequence(numbers) and (has_counter_heading or len(numbers) >= MIN_SEQUENCE_LENGTH):
        return True
    if has_measurement_heading or numbers.min() < 0 or len(np.unique(numbers)) < len(numbers):
        return False
    steps = np.diff(numbers)
    if has_counter_heading and len(numbers) >= MIN_SEQUENCE_LENGTH and ((steps > 0).all() or (steps < 0).all()):
        return True
    # The birthday problem: on a given range, uniform draws maximise the probability of no ties.
    log_probability = np.log1p(-np.arange(len(numbers)) / (np.ptp(numbers) + 1)).sum()
    return bool(log_probability < np.log(MAX_CHANCE_PROBABILITY))


def are_packed_dates(numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether `numbers`, or each column of samples x columns, are dates as yyyymmdd, ddmmyyyy or mmddyyyy."""
    count = np.isfinite(numbers).sum(axis=0)
    numbers = np.where(np.abs(numbers) < 1e8, numbers, 0).astype(np.int32)
    first, second, year = numbers // 1_000_000, numbers // 10_000 % 100, numbers % 10_000
    orders = [(numbers // 10_000, numbers // 100 % 100, numbers % 100), (year, second, first), (year, first, second)]
    return np.asarray(np.logical_or.reduce([_are_valid_dates(*order, count) for order in orders]))


def has_record_number_distribution(distinct: NDArray[np.float64]) -> bool:
    """Whether sorted distinct values have 8 or more digits and are issued serially, at random or from a birth date.

    Read counts and peak areas are bell-shaped or skewed, and are often rounded.
    """
    if len(distinct) < MIN_SEQUENCE_LENGTH or (distinct % 1).any() or (distinct % 10 == 0).mean() > 0.5:
        return False
    if np.quantile(distinct, 0.2) < 1e7 or distinct[0] <= 0 or distinct[-1] >= 1e13:
        return False
    if np.median(np.diff(distinct)) * len(distinct) < 0.02 * np.median(distinct):
        return True
    prefix = distinct // 10_000  # Nordic personal numbers: yymmdd or ddmmyy, and four more digits
    if any(_are_valid_dates(2000, prefix // 100 % 100, day, len(prefix)) for day in (prefix % 100, prefix // 10_000)):
        return True
    # Mean negative log-likelihoods of the uniform, normal and log-normal fits.
    logs, gaussian_entropy = np.log(distinct), np.log(2 * np.pi * np.e) / 2
    uniform = np.log(np.ptp(distinct) * (len(distinct) + 1) / (len(distinct) - 1))
    gaussian = gaussian_entropy + min(np.log(distinct.std()), np.log(logs.std()) + logs.mean())
    return len(distinct) >= MIN_UNIFORM_COUNT and bool(len(distinct) * (gaussian - uniform) > MIN_LOG_LIKELIHOOD_RATIO)


def _are_valid_dates(year: np.ndarray | int, month: np.ndarray, day: np.ndarray, count: np.ndarray | int) -> np.ndarray:
    """Whether nearly all of the `count` known values along axis 0 are valid."""
    is_valid = (year >= 1900) & (year < 2100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    return np.asarray(is_valid.sum(axis=0) >= MIN_DATE_FRACTION * count)
