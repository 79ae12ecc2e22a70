"""Infer column types and convert every cell to a number or a level code."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from engine.errors import InputError
from engine.io.cell_parsing import CellKind, parse_cell
from engine.io.grid import EMPTY, NUMBER, Grid
from engine.io.levels import encode_levels, infer_ordinal_order, normalize_level
from engine.messages import Message, quote_cells
from engine.settings.reading import DecimalMark
from engine.text import format_count, format_list

MAX_TEXT_FRACTION = 0.2  # the fraction of text cells allowed in a column of measurements
MAX_TEXT_FRACTION_IN_CODES = 0.05  # the same for a score or a code, in which frequent text is a level
MAX_CODE_COUNT = 10  # up to this many distinct numbers, text such as 4a may be another code
MAX_SCALE_RATIO = 2  # between the median percentage and the range of the numbers that it is compared with

BELOW = Message("below_limit", "below a detection limit, counted as low")
ABOVE = Message("above_limit", "above a limit, counted as high")
ERRORS = Message("spreadsheet_error", "with a spreadsheet error, counted as missing")
UNREADABLE = Message("unreadable_number", "with words in place of a number, counted as missing")
MISSING_CODE = Message("missing_code", "with a missing code, counted as missing")
RESCALED = Message("rescaled_percentage", "in percent among fractions, divided by 100")
SPELLING_VARIANT = Message("respelled_level", "differing only in spelling from a level, counted as that level")
PARENTHESISED = Message("accounting_negative", "in parentheses, read as negative")

BOOLEAN_CODES = {"true": "1", "false": "0"}
REGION_CODES = frozenset(["EU", "AS", "AF", "SA", "OC", "AN", "LA", "ME", "AP", "EMEA", "APAC", "LATAM"])


@dataclass
class TypedColumns:
    values: NDArray[np.float64]  # shape (sample_count, column_count)
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    ordered: set[str] = field(default_factory=set)
    anomalies: dict[Message, Counter[str]] = field(default_factory=dict)  # anomaly -> column -> cell count
    # numeric column -> the rows and token ids of its missing cells that hold text, such as n/a
    missing_tokens: dict[str, tuple[NDArray[np.intp], NDArray[np.int32]]] = field(default_factory=dict)
    descriptions: Mapping[str, str] = field(default_factory=dict)  # column -> variable label

    def record_anomaly(self, anomaly: Message, column: str, cell_count: int) -> None:
        if cell_count:
            self.anomalies.setdefault(anomaly, Counter())[column] += int(cell_count)

    def build_remarks(self) -> dict[str, tuple[Message, ...]]:
        remarks: dict[str, tuple[Message, ...]] = {
            column: (Message("variable_label", t"{label}"),) for column, label in self.descriptions.items()
        }
        for anomaly, columns in self.anomalies.items():
            for column, cell_count in columns.items():
                remarks[column] = (
                    *remarks.get(column, ()),
                    Message(anomaly.code, t"{format_count(cell_count, 'cell')} {anomaly}"),
                )
        return remarks

    def build_notes(self) -> list[Message]:
        return [
            Message(
                anomaly.code, t"{format_count(columns.total(), 'cell')} {anomaly}, in {format_list(list(columns))}."
            )
            for anomaly, columns in self.anomalies.items()
        ]


class TokenCache:
    """A lazy cache of `parse_cell` results by token id. The last entry represents a plain number."""

    def __init__(self, vocabulary: Sequence[str], decimal: DecimalMark, missing: Collection[str]) -> None:
        self.vocabulary = vocabulary
        self.decimal = decimal
        self.missing = {normalize_level(code) for code in missing}
        self.kinds = np.full(len(vocabulary) + 1, -1, np.int8)
        self.kinds[[EMPTY, NUMBER]] = CellKind.MISSING, CellKind.NUMBER
        self.values = np.full(len(vocabulary) + 1, np.nan)
        self.units: dict[int, str] = {}

    def get_kinds(self, token_ids: NDArray[np.int32]) -> NDArray[np.int8]:
        """Return the `CellKind` of each of `token_ids`, in the same shape."""
        kinds = self.kinds[token_ids]
        if (kinds >= 0).all():
            return kinds
        for token_id in np.unique(token_ids[kinds < 0]).tolist():
            kind, self.values[token_id], unit = parse_cell(self.vocabulary[token_id], self.decimal)
            is_code = self.missing and normalize_level(self.vocabulary[token_id]) in self.missing
            self.kinds[token_id] = CellKind.MISSING if is_code else kind
            if unit:
                self.units[token_id] = unit
        return self.kinds[token_ids]


def infer_column_types(
    body: Grid,
    names: Sequence[str],
    decimal: DecimalMark = "point",
    missing: Collection[str] = (),
    labels: Collection[str] = (),
    categories: Collection[str] = (),
    detection_limits: Mapping[str, Mapping[str, float]] | None = None,
) -> TypedColumns:
    """Infer the type and values of each column of `body`.

    Args:
        names: The name of each column.
        missing: Additional missing-value codes.
        labels: Id columns, whose text is kept exactly.
        categories: Columns that are categorical even if they hold numbers.
        detection_limits: The lod, lloq and uloq that the file states, by column.
    """
    typed = TypedColumns(body.get_numbers())
    token_ids = body.get_token_ids()
    cache = TokenCache(body.vocabulary, decimal, missing)
    for code in missing:
        if (parsed := parse_cell(code, decimal)).kind in (CellKind.NUMBER, CellKind.OTHER_DECIMAL_MARK):
            is_missing = typed.values == parsed.value
            typed.values[is_missing], token_ids[is_missing] = np.nan, EMPTY
            for column in np.flatnonzero(is_missing.any(axis=0)).tolist():
                typed.record_anomaly(MISSING_CODE, names[column], is_missing[:, column].sum())

    text_columns = [column for column, name in enumerate(names) if name in labels or name in categories]
    forced = set(text_columns)
    for column in np.flatnonzero(token_ids.max(axis=0, initial=EMPTY) > EMPTY).tolist():
        if column not in forced and not _parse_numeric_column(
            typed, column, names[column], token_ids[:, column], cache, (detection_limits or {}).get(names[column], {})
        ):
            text_columns.append(column)
        elif len(rows := np.flatnonzero(np.isnan(typed.values[:, column]) & (token_ids[:, column] > EMPTY))):
            typed.missing_tokens[names[column]] = rows, token_ids[rows, column]

    text_columns.sort()
    for column, cells in zip(text_columns, body.take(columns=text_columns).get_text().T, strict=True):
        name = names[column]
        kinds = cache.get_kinds(token_ids[:, column])
        is_missing = kinds <= CellKind.ERROR
        if is_missing.any() and "na" not in cache.missing and _are_region_codes(set(cells[~is_missing])):
            is_missing &= cells != "NA"  # North America
        cells[is_missing] = ""
        if (kinds == CellKind.PLACEHOLDER).any() and not any("+" in cell for cell in cells):
            cells[np.isin(cells, ["-", "--", "–", "—"])] = ""
        typed.values[:, column], levels, variant_count = encode_levels(cells.tolist(), exact=name in labels)
        typed.levels[name] = levels
        if 2 < len(levels) <= 12 and name not in labels and infer_ordinal_order(levels):
            typed.ordered.add(name)
        typed.record_anomaly(ERRORS, name, (kinds == CellKind.ERROR).sum())
        typed.record_anomaly(SPELLING_VARIANT, name, variant_count)
    return typed


def _are_region_codes(levels: set[str]) -> bool:
    return len(levels) > 1 and levels <= REGION_CODES


def _parse_booleans(texts: list[str], numbers: NDArray[np.float64]) -> list[float] | None:
    """Return `texts` as 1 and 0 if they are TRUE and FALSE, and the column's other `numbers` are 1 and 0."""
    if not np.isin(numbers, (0, 1)).all() or not all(text.casefold() in BOOLEAN_CODES for text in texts):
        return None
    return [float(BOOLEAN_CODES[text.casefold()]) for text in texts]


def _parse_accounting_negatives(
    texts: list[str], numbers: NDArray[np.float64], decimal: DecimalMark
) -> list[float] | None:
    """Return `texts` negated if all are like (1.25), too many to be stray, and the other `numbers` have no sign."""
    if len(texts) <= MAX_TEXT_FRACTION * (len(texts) + len(numbers)) or (numbers < 0).any():
        return None
    if not all(text.startswith("(") and text.endswith(")") for text in texts):
        return None
    parsed = [parse_cell(text[1:-1], decimal) for text in texts]
    are_magnitudes = all(cell.kind in (CellKind.NUMBER, CellKind.GROUPED) and cell.value >= 0 for cell in parsed)
    return [-cell.value for cell in parsed] if are_magnitudes else None


def _get_stated_limit(text: str, kind: int, stated_limits: Mapping[str, float]) -> float:
    """Return the one of `stated_limits` that a cell such as <LOD or >ULOQ refers to, or NaN."""
    key = "uloq" if kind == CellKind.ABOVE else "lloq" if "q" in text.casefold() else "lod"
    return stated_limits.get(key, np.nan)


def _parse_numeric_column(
    typed: TypedColumns,
    column: int,
    name: str,
    token_ids: NDArray[np.int32],
    cache: TokenCache,
    stated_limits: Mapping[str, float],
) -> bool:
    """Fill in the cells of `column` that are not plain numbers. Return False if the column is text."""
    values = typed.values[:, column]
    rows = np.flatnonzero(token_ids > EMPTY)
    text_ids = token_ids[rows]
    kinds = cache.get_kinds(text_ids)
    if not kinds.any():
        return True
    kind_counts = np.bincount(kinds, minlength=len(CellKind))
    is_number = (kinds >= CellKind.NUMBER) & (kinds <= CellKind.GROUPED)
    values[rows[is_number]] = cache.values[text_ids[is_number]]
    measured = values[~np.isnan(values)]
    if not len(measured):
        return not kind_counts[CellKind.PLACEHOLDER :].any()
    if kind_counts[CellKind.TEXT]:
        is_text = kinds == CellKind.TEXT
        texts = [cache.vocabulary[token_id] for token_id in text_ids[is_text].tolist()]
        negatives = _parse_accounting_negatives(texts, measured, cache.decimal)
        if numbers := negatives or _parse_booleans(texts, measured):
            typed.record_anomaly(PARENTHESISED if negatives else SPELLING_VARIANT, name, len(texts))
            values[rows[is_text]], kind_counts[CellKind.TEXT] = numbers, 0
    if text_count := kind_counts[CellKind.TEXT]:
        are_measurements = len(np.unique(measured)) > MAX_CODE_COUNT or (measured != np.round(measured)).any()
        cell_count = len(measured) + kind_counts[CellKind.BELOW] + text_count
        if are_measurements:
            max_text_count = MAX_TEXT_FRACTION * cell_count
        elif any(
            re.search(r"\d", cache.vocabulary[token_id]) for token_id in set(text_ids[kinds == CellKind.TEXT].tolist())
        ):
            max_text_count = 0
        else:
            max_text_count = max(MAX_TEXT_FRACTION_IN_CODES * cell_count, len(measured) >= 4)
        if text_count > max_text_count:
            return False
    if (
        kind_counts[CellKind.PLACEHOLDER]
        and len(np.unique(measured)) < 3
        and kind_counts[CellKind.PLACEHOLDER] > len(measured)
    ):
        return False
    if len(units := {cache.units[token_id] for token_id in text_ids.tolist() if token_id in cache.units}) > 1:
        typed.record_anomaly(
            Message("mixed_units", t"in mixed units ({quote_cells(sorted(units))}), kept as text"), name, len(text_ids)
        )
        return False
    if kind_counts[CellKind.GROUPED] and kind_counts[CellKind.OTHER_DECIMAL_MARK]:
        _read_grouped_as_decimals(values, rows[kinds == CellKind.GROUPED], name, token_ids, cache)
        measured = values[~np.isnan(values)]

    limits = cache.values[text_ids]
    if stated_limits:
        for index in np.flatnonzero(np.isin(kinds, (CellKind.BELOW, CellKind.ABOVE)) & np.isnan(limits)).tolist():
            limits[index] = _get_stated_limit(cache.vocabulary[text_ids[index]], kinds[index], stated_limits)
    if units == {"%"}:
        is_percent = np.array([token_id in cache.units for token_id in text_ids.tolist()], bool)
        percentages = np.where(is_number, values[rows], limits)[is_percent]
        unmarked = np.delete(values, rows[is_percent])
        if (are_fractions := _are_fractions(unmarked, percentages, kinds[is_percent])) is None:
            raise InputError(
                f"The column “{name}” mixes percentages such as “{cache.vocabulary[text_ids[is_percent][0]]}” with "
                f"numbers such as {np.nanmax(unmarked):g}, which could be fractions or percent.",
                "Write the % sign in every cell of the column, or in none.",
            )
        if are_fractions:
            values[rows[is_percent]] /= 100
            limits[is_percent] /= 100
            measured = values[~np.isnan(values)]
            typed.record_anomaly(RESCALED, name, is_percent.sum())
    if kind_counts[CellKind.BELOW]:
        below = np.where(np.isnan(limits), measured.min(), limits)[kinds == CellKind.BELOW]
        values[rows[kinds == CellKind.BELOW]] = below - np.abs(below) / 2
    if kind_counts[CellKind.ABOVE]:
        above = np.where(np.isnan(limits), measured.max(), limits)[kinds == CellKind.ABOVE]
        values[rows[kinds == CellKind.ABOVE]] = above + np.isin(above, measured) * np.maximum(np.abs(above), 1) / 100
    typed.record_anomaly(BELOW, name, kind_counts[CellKind.BELOW])
    typed.record_anomaly(ABOVE, name, kind_counts[CellKind.ABOVE])
    typed.record_anomaly(ERRORS, name, kind_counts[CellKind.ERROR])
    typed.record_anomaly(UNREADABLE, name, kind_counts[CellKind.TEXT] + kind_counts[CellKind.PLACEHOLDER])
    return True


def _are_fractions(
    unmarked: NDArray[np.float64], percentages: NDArray[np.float64], kinds: NDArray[np.int8]
) -> bool | None:
    """Return whether the numbers without a % sign are fractions (0.05 beside 4%) or percent (5); None if ambiguous.

    `kinds` holds the `Kind` of each of the `percentages`.
    """
    unmarked, percentages = (np.abs(part[np.isfinite(part) & (part != 0)]) for part in (unmarked, percentages))
    if not len(unmarked) or not len(percentages):
        return False
    low, high = np.quantile(unmarked, [0.1, 0.9])
    candidates = np.median(percentages) / np.array([1, 100])
    excess, shortfall = candidates / high, low / candidates
    # A lower limit may lie far below the measured values, and an upper limit far above them.
    is_too_high = (excess > MAX_SCALE_RATIO) & (kinds != CellKind.ABOVE).any()
    is_too_low = (shortfall > MAX_SCALE_RATIO) & (kinds != CellKind.BELOW).any()
    fits_percent, fits_fraction = ~(is_too_high | is_too_low)
    if high > 1:  # fractions above 1 are rare, so they need positive evidence
        return bool(excess[0] > 10 * MAX_SCALE_RATIO and max(excess[1], shortfall[1]) <= MAX_SCALE_RATIO)
    if fits_percent != fits_fraction:
        return bool(fits_fraction)
    if shortfall[1] <= 1 < excess[0] / MAX_SCALE_RATIO:  # at least as large as the numbers even when divided by 100
        return True
    return None


def _read_grouped_as_decimals(
    values: NDArray[np.float64], rows: NDArray[np.intp], name: str, token_ids: NDArray[np.int32], cache: TokenCache
) -> None:
    """Read 1,250 as a decimal in a column that has 1,25. Raise `InputError` if it also has 1.25."""
    plain = values[token_ids == NUMBER]
    if (plain != np.round(plain)).any():
        raise InputError(
            f"The column “{name}” mixes decimal points and commas, so “{cache.vocabulary[token_ids[rows[0]]]}” "
            "could be a decimal or thousands.",
            "Use one decimal mark throughout the column.",
        )
    values[rows] /= 1000
