"""Detect identifier columns: the sample id, names, dates and record numbers."""

import re
from collections.abc import Container, Sequence
from itertools import pairwise

from engine.data.identifiers import COUNTER_HEADING, Identifier, are_dates, find_identifier_columns, is_personal_heading
from engine.data.name_patterns import is_id_heading, normalize_name
from engine.data.numeric_identifiers import is_sequence
from engine.io.cell_parsing import CellKind, parse_cell
from engine.io.grid import Grid
from engine.io.type_inference import TypedColumns
from engine.settings.reading import DecimalMark

MIN_INCREASING_COUNT = 30  # a first column of this many strictly increasing integers holds record numbers
CODE_NAMES = ("", "idx", "nr", "row", "obs", "unnamed 0", "code", "name", "barcode", "nummer", "key")
ADMINISTRATIVE_HEADING = re.compile(
    r"redcap .*|event name|repeat (instrument|instance)|(linker )?(barcode|primer) ?(sequence)?"
    r"|comments?|notes?|remarks?|備考|备注"
)


def find_label_columns(
    names: Sequence[str], body: Grid, has_corner: bool, decimal: DecimalMark
) -> dict[str, list[str]]:
    """Return the original cells of each column of `body` that holds sample or subject codes, by name.

    `has_corner` is False if the first header cell is empty, so that `names[0]` is a generated name.
    """
    labels: dict[str, list[str]] = {}
    for column, name in enumerate(names):
        is_first = column == 0 or (column == 1 and _is_row_counter(names[0], labels))
        if is_first or is_id_heading(name):
            cells = body.get_column(column)
            words = normalize_name(name) if column or has_corner else ""
            # After a row counter, plain numbers may as well be the first measurement.
            if column and not is_id_heading(name) and not _are_codes(cells):
                continue
            if _is_label_column(words, cells, is_first, decimal):
                labels[name] = cells
    return labels


def _is_row_counter(name: str, labels: dict[str, list[str]]) -> bool:
    """Return whether column `name` numbers the rows, as R's row names do, and so is no valid join key."""
    is_counter = name in labels and COUNTER_HEADING.fullmatch(normalize_name(name))
    return bool(is_counter) and all(map(str.isdecimal, labels[name]))


def _are_codes(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) and all(re.search(r"^[^\W\d].*\d|^0\d+$", cell) for cell in cells)


def _is_label_column(words: str, cells: list[str], is_first: bool, decimal: DecimalMark) -> bool:
    filled = [cell for cell in cells if cell]
    distinct = set(filled)
    sample = filled[:200]
    if len(distinct) <= 2 < len(filled) / 4 and distinct <= {"0", "1", "Yes", "No", "yes", "no"}:
        return False  # “ID” for iron deficiency, “PID” for pelvic inflammatory disease
    if not is_id_heading(words) and are_dates(sample):
        return False
    values = [parsed.value for cell in sample if (parsed := parse_cell(cell, decimal)).kind is not CellKind.TEXT]
    is_text = len(values) < len(sample) / 2
    is_integer = not any(value % 1 > 0 for value in values)
    is_distinct = len(distinct) >= 0.8 * len(filled) > 0
    # No measurement is written 007, or both 1.10 and 1.1.
    decimals = [float(cell) for cell in sample if re.fullmatch(r"\d+\.\d+", cell)]
    has_code_format = any(re.match(r"0\d", cell) for cell in sample) or (
        len(distinct) == len(filled) and len(set(decimals)) < len(decimals)
    )
    if is_distinct and has_code_format:
        return True
    if is_id_heading(words):
        # "Patient" may as well be a yes or no, "Sample" a tissue, and "Animal" grams of protein.
        has_id_suffix = words.endswith("id")
        are_codes = is_text and words != "sample" and any(map(str.isdigit, "".join(distinct)))
        return (
            has_id_suffix or are_codes or ((is_distinct or len(distinct) > 4) and (is_first or is_text or is_integer))
        )
    is_increasing = is_integer and len(values) >= MIN_INCREASING_COUNT and all(a < b for a, b in pairwise(values))
    has_code_heading = words in CODE_NAMES and (is_integer or words in ("", "code", "name"))
    return is_distinct and (is_text or is_increasing or has_code_heading or is_sequence(values))


def choose_id_column(labels: dict[str, list[str]], names: Sequence[str]) -> str | None:
    """Choose the id column among `labels`, from `find_label_columns`; `names` lists all columns.

    Prefer a unique column with an id heading, then the first column, whose ids may repeat.
    """
    distinct = [
        name for name, cells in labels.items() if len(set(cells) - {""}) == sum(map(bool, cells)) > len(cells) / 2
    ]
    if names[0] in labels and is_id_heading(names[0]) and len(set(labels[names[0]])) >= 0.9 * len(labels[names[0]]):
        return names[0]
    is_personal = is_personal_heading(names[0])
    if names[0] in distinct and not is_personal and not all(map(str.isdecimal, labels[names[0]])):
        return names[0]
    if distinct:
        return max(distinct, key=lambda name: (is_id_heading(name), not _is_row_counter(name, labels)))
    return names[0] if names[0] in labels else None


def find_ignored_columns(
    names: Sequence[str], typed: TypedColumns, labels: Sequence[str], taxa: Container[str]
) -> dict[str, str]:
    """Map each column that is excluded by default to the reason. `labels` are id columns; `taxa` are kept."""
    kinds = find_identifier_columns(names, typed.values, typed.levels, taxa)
    ignored: dict[str, str] = {name: kinds.get(name, Identifier.CODE) for name in labels}
    is_redcap = any(name.lower().startswith("redcap_") or "___" in name for name in names)
    for name in names:
        if name in ignored or name in taxa:
            continue
        words = normalize_name(name)
        if name in kinds:
            ignored[name] = kinds[name]
        elif (
            ADMINISTRATIVE_HEADING.fullmatch(words)
            or (is_redcap and words.endswith(" complete"))
            or name[:9] == "Complete?"
        ):
            ignored[name] = "bookkeeping"
    return ignored
