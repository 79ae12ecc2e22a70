"""Parse cells that are not plain numbers: missing values, detection limits, units and separators."""

import re
import unicodedata
from enum import IntEnum
from math import inf, nan
from typing import NamedTuple

from engine.settings.reading import DecimalMark


class CellKind(IntEnum):
    MISSING = 0  # missing in any column
    ERROR = 1  # left by a spreadsheet formula; missing in any column
    PLACEHOLDER = 2  # missing in a numeric column, but a level in a text column: "none", "-"
    BELOW = 3
    ABOVE = 4
    NUMBER = 5
    OTHER_DECIMAL_MARK = 6  # a number with the decimal mark that the file does not use: 1,25 among points
    GROUPED = 7  # 1,250 in a decimal-point file: thousands, unless the column also has decimal commas
    TEXT = 8


class ParsedCell(NamedTuple):
    kind: CellKind
    value: float = nan  # for BELOW and ABOVE, the limit if it is stated
    unit: str = ""


MISSING_TOKENS = frozenset(
    ["", "na", "n/a", "n.a.", "n.a", "nan", "null", "<na>", "\\n", "nat", ".", "..", "?", "missing", "(missing)",
     "unknown", "not available", "not applicable", "not provided", "not collected", "not measured", "not recorded",
     "not done", "restricted access", "k.a.", "欠測", "欠損", "不明", "缺失"]
)  # fmt: skip
PLACEHOLDER_TOKENS = frozenset(
    ["none", "nil", "-", "--", "---", "–", "—", "*", "/", "nr", "nt", "qns", "tbd", "pending"]
)
ERROR = re.compile(r"#(div/0!|n/a|nv|name\?|null!|num!|ref!|value!|wert!|zahl!|spill!|calc!|error!?|#+)|err:\d+")
UNDETECTED = re.compile(
    r"n[./]? ?d\.?|b\.?d\.?l\.?|blq|bql|bloq|blod|lod|l?loq|not detect(ed|able)|undetect(ed|able)|non-?detect"
    r"|neg|negative?|traces?|tr"
    r"|(<=?|≤|below) ?(the )?(l?lod|l?loq|m?dl|lor|detection( limit)?|limit.*)|検出せず|未検出|未检出"
)
SATURATED = re.compile(r"(>=?|≥|above) ?(u?loq|ulod|limit.*)")
UNIT = r"%|‰|[$€£¥]|°[cf]|[kmμunp]?g|[mdμu]l|[cm]m|kcal|kj|mmhg|years?|yrs?|[a-zμ]{1,5}/[a-zμ]{1,3}2?"
FLAG = r"\*+|[↑↓!]+|(?<= )(?:hh?|ll?|high|low)|\([hl]\)"  # a laboratory's out-of-range flag
QUANTITY = re.compile(
    rf"(?P<limit>[<>]=?|[≤≥])? ?(?P<sign>[+-])?(?P<money>[$€£¥])? ?(?P<digits>[\d.,][\d.,' ]*?)"
    rf"(?P<exponent>e[+-]?\d+)? ?(?P<unit>{UNIT})?(?: ?(?:{FLAG}))?",
    re.ASCII,
)
INFINITE = re.compile(r"[+-]?(inf|infinity|∞)")


def parse_cell(text: str, decimal: DecimalMark = "point") -> ParsedCell:
    """Classify the cell `text` and parse its value and unit, given the file's `decimal` mark."""
    folded = unicodedata.normalize("NFKC", text).casefold().strip().replace("−", "-").replace("’", "'")
    if text == "Na":  # sodium
        return ParsedCell(CellKind.PLACEHOLDER)
    if folded in MISSING_TOKENS or folded.startswith("missing:"):  # INSDC appends a reason
        return ParsedCell(CellKind.MISSING)
    if folded in PLACEHOLDER_TOKENS:
        return ParsedCell(CellKind.PLACEHOLDER)
    if ERROR.fullmatch(folded):
        return ParsedCell(CellKind.ERROR)
    if UNDETECTED.fullmatch(folded):
        return ParsedCell(CellKind.BELOW)
    if SATURATED.fullmatch(folded):
        return ParsedCell(CellKind.ABOVE)
    if INFINITE.fullmatch(folded):
        return ParsedCell(CellKind.NUMBER, -inf if folded[0] == "-" else inf)
    folded = re.sub(r'^="(.*)"$', r"\1", folded).removeprefix("'")  # spreadsheet escapes for numbers stored as text
    match = QUANTITY.fullmatch(folded) if len(folded) < 60 else None
    if not match:
        return ParsedCell(CellKind.TEXT)
    kind, digits = _normalize_digits(match["digits"], decimal)
    if kind is CellKind.TEXT:
        return ParsedCell(kind)
    if match["limit"]:
        kind = CellKind.BELOW if match["limit"][0] in "<≤" else CellKind.ABOVE
    value = float((match["sign"] or "") + digits + (match["exponent"] or ""))
    return ParsedCell(kind, value, match["unit"] or match["money"] or "")


def convert_percent_to_fraction(text: str) -> str | None:
    """Return <0.04 for <4.0% or <4,0 %, and None if `text` is not an unambiguous percentage."""
    kind, value, unit = parse_cell(text) if "%" in text or "％" in text else ParsedCell(CellKind.TEXT)
    if unit != "%" or re.search(r"[1-9]\d*,\d{3}(?![\d.])", text):
        return None
    return {CellKind.BELOW: "<", CellKind.ABOVE: ">"}.get(kind, "") + f"{value / 100:.15g}"


def _normalize_digits(digits: str, decimal: DecimalMark) -> tuple[CellKind, str]:
    if decimal == "comma":
        digits = digits.translate(str.maketrans(",.", ".,"))
    if re.fullmatch(r"\d+\.?\d*|\.\d+", digits):
        return CellKind.NUMBER, digits
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
        return CellKind.GROUPED, digits.replace(",", "")
    if re.fullmatch(r"[1-9]\d{0,2}([,' ]\d{2})*([,' ]\d{3})+(\.\d*)?", digits):
        return CellKind.NUMBER, re.sub(r"[,' ]", "", digits)
    if re.fullmatch(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+),\d+", digits):
        return CellKind.OTHER_DECIMAL_MARK, re.sub(r"[.' ]", "", digits).replace(",", ".")
    return CellKind.TEXT, ""
