"""Formatting of numbers and lists for clinicians."""

import math
from collections.abc import Sequence

import numpy as np

from engine.stats.intervals import Estimate


def format_number(value: float, digits: int = 3) -> str:
    """Format `value` to `digits` significant figures, in scientific notation outside [1e-4, 1e9)."""
    if not math.isfinite(value):
        return "–"
    if value != 0 and not 1e-4 <= abs(value) < 1e9:
        text = np.format_float_scientific(value, digits - 1, trim="-", exp_digits=1).replace(".e", "e")
    elif abs(value) >= 10**digits:
        text = f"{value:,.0f}"
    else:
        text = np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")
    return text.replace("-", "−")


def format_estimate(estimate: Estimate) -> str:
    bounds = estimate.low, estimate.high
    interval = " to ".join(map(_format_two_figures, bounds)) if all(map(math.isfinite, bounds)) else "no interval"
    return f"{_format_two_figures(estimate.value)} ({interval})"


def _format_two_figures(value: float) -> str:
    """Format `value` to two significant figures, keeping a trailing zero so that 2.0 does not look like a count."""
    return f"{value:#.2g}".replace("-", "−") if 1e-4 <= abs(value) < 9.95 else format_number(value, 2)


def format_approximate(value: float) -> str:
    """Return "about" and `value` to two significant figures, at any magnitude."""
    return f"about {format_number(float(f'{value:.2g}'), 2)}"


def format_q_value(q: float) -> str:
    return "< 0.001" if q < 0.001 else format_number(q, 3 if 0.0495 <= q < 0.0505 else 2)


def format_q_statement(q: float) -> str:
    return f"q {'' if q < 0.001 else '= '}{format_q_value(q)}"


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage, never rounding an interior value to 0% or 100%."""
    if 1e-6 < fraction < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= fraction < 1 - 1e-6 else f"{fraction:.0%}"


def shorten_names(names: Sequence[str], max_length: int = 40) -> Sequence[str]:
    """Elide the middle of names longer than `max_length`, unless that creates duplicates."""
    short = [
        name if len(name) <= max_length else f"{name[: max_length // 3]}…{name[max_length // 3 + 1 - max_length :]}"
        for name in names
    ]
    return short if len(set(short)) == len(short) else names


def join_items(items: Sequence[str], conjunction: str = "and", max_items: int = 6) -> str:
    if len(items) > max_items:
        items = [*items[: max_items - 1], f"{len(items) - max_items + 1} others"]
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)
