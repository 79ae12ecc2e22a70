"""Match the rows of several tables by sample id."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.data.name_patterns import is_id_heading, normalize_name
from engine.errors import InputError
from engine.io.join_checks import detect_id_conflict
from engine.io.tables import Table
from engine.messages import Message, quote_ids
from engine.settings.reading import ROW_NUMBERS
from engine.text import format_count

NO_ROW = -1
UNMATCHED_IDS = "unmatched_ids"  # a message code


class JoinKey(NamedTuple):
    name: str
    cells: list[str]
    is_id: bool


JoinCandidate = tuple[
    JoinKey, JoinKey, int
]  # a key of the joined tables, a key of a pending table, and that table's index


@dataclass
class Matching:
    id_name: str
    ids: list[str]
    rows: dict[int, NDArray[np.intp]]  # table index -> row index per sample, or NO_ROW; shape (len(ids),)
    repairs: dict[int, dict[str, str]] = field(default_factory=dict)
    notes: list[Message] = field(default_factory=list)
    problem: InputError | None = None


@lru_cache(maxsize=1 << 16)
def normalize_id(sample: str) -> str:
    """Remove differences in case, whitespace, leading or trailing zeros, and the X and dots that R adds."""
    text = re.sub(r"^x(?=\d)", "", "".join(unicodedata.normalize("NFKC", sample).casefold().split()))
    text = re.sub(r"_(taxonomic_)?profile$|_metaphlan.*", "", text)  # MetaPhlAn names a sample after its file
    if re.fullmatch(r"\d+\.\d*", text):
        text = text.rstrip("0").rstrip(".")
    return re.sub(r"(?<![\d.])0+(?=\d)", "", text.replace("-", "."))


def count_shared_ids(left_ids: Iterable[str], right_ids: Iterable[str]) -> int:
    """Count the distinct non-empty ids in both sequences, after `normalize_id`."""
    return len((set(map(normalize_id, left_ids)) & set(map(normalize_id, right_ids))) - {""})


def find_join_keys(table: Table, id_names: Iterable[str] = ()) -> list[JoinKey]:
    """Return the candidate join keys of `table`: its ids, id-like columns, and columns named in `id_names`."""
    has_ids = table.id_name is not None or table.source.chosen.id_column == ROW_NUMBERS
    keys = [JoinKey(table.id_name or ROW_NUMBERS, table.ids, True)] if has_ids else []
    folded_id_names = {name.casefold() for name in id_names}
    for name in table.names:
        levels = table.typed.levels.get(name)
        could_be_ids = levels and (is_id_heading(name) or len(levels) >= max(5, len(table.ids) / 10))
        if could_be_ids or name.casefold() in folded_id_names:
            keys.append(JoinKey(name, table.get_cells(name), False))
    return keys


def match_tables(tables: Sequence[Table]) -> Matching:
    """Greedily outer-join `tables`: start from the first, and repeatedly add the best-matching one."""
    first = tables[0]
    matching = Matching(
        first.id_name or ("row" if "sample" in first.names else "sample"),
        list(first.ids),
        {0: np.arange(len(first.ids))},
    )
    if len(tables) == 1:
        return matching
    keys = [find_join_keys(table, [other.id_name for other in tables if other.id_name]) for table in tables]
    while pending := [table_index for table_index in range(len(tables)) if table_index not in matching.rows]:
        has_ids = len(matching.rows) > 1 or any(key.is_id for key in keys[0])
        left_keys = [JoinKey(matching.id_name, matching.ids, True)] if has_ids else []
        for table_index, rows in matching.rows.items():
            padded = [(key, [*key.cells, ""]) for key in keys[table_index] if not key.is_id or table_index]
            left_keys += [JoinKey(key.name, [cells[row] for row in rows], False) for key, cells in padded]
        candidates = [
            (_score_key_pair(left, right), left, right, n)
            for n in pending
            for left, right in product(left_keys, keys[n])
        ]
        best = max(candidates, key=lambda candidate: candidate[0], default=None)
        if best is None or not best[0]:
            _append_unmatched(matching, tables, pending[0], _create_no_shared_ids_error(first, tables[pending[0]]))
        elif ambiguity := _find_ambiguity(
            tables, best[1:], [candidate[1:] for candidate in candidates if candidate[0]]
        ):
            _append_unmatched(matching, tables, best[3], ambiguity)
        else:
            _join_table(matching, tables, *best[1:])
    matching.problem = matching.problem or detect_id_conflict(tables, matching.rows)
    return matching


def _find_ambiguity(tables: Sequence[Table], best: JoinCandidate, candidates: list[JoinCandidate]) -> InputError | None:
    """Return an error if a numeric key matches two different columns, such as samples 1-80 and patients 1-40."""
    left, right, table_index = best
    is_unambiguous = normalize_name(left.name) == normalize_name(right.name) or set(left.cells) == set(right.cells)
    if is_unambiguous or any(table.source.chosen.id_column for table in tables) or not "".join(right.cells).isdecimal():
        return None
    for other_left, other_right, _ in (candidate for candidate in candidates if candidate[2] == table_index):
        for key, alternative, matched_key in (left, other_left, right), (right, other_right, left):
            differs = any(a and b and a != b for a, b in zip(key.cells, alternative.cells, strict=True))
            if differs and (matched_key is other_left or matched_key is other_right):
                return InputError(
                    Message(
                        "ambiguous_id_column",
                        t"The numbers in “{matched_key.name}” match both “{key.name}” and "
                        t"“{alternative.name}” of another file.",
                    ),
                    "Choose the id column to join on, or give it the same name in both files.",
                )
    return None


def _score_key_pair(left: JoinKey, right: JoinKey) -> float:
    has_same_name = normalize_name(left.name) == normalize_name(right.name)
    if not (left.is_id or right.is_id or (has_same_name and is_id_heading(left.name))):
        return 0
    shared = count_shared_ids(left.cells, right.cells)
    if not (left.is_id and right.is_id) and shared < min(len(set(left.cells)), len(set(right.cells))) / 2:
        return 0
    # Plain numbers match by coincidence, so the column name decides between numeric keys.
    is_exact = set(left.cells) == set(right.cells)
    return shared * (1 + (left.is_id and right.is_id) / 2) * (1 + 3 * has_same_name) * (1 + is_exact)


def _join_table(matching: Matching, tables: Sequence[Table], left: JoinKey, right: JoinKey, table_index: int) -> None:
    table = tables[table_index]
    file = table.source.path.name
    left_ids, right_ids = left.cells, right.cells
    if repairs := _find_id_repairs(left_ids, right_ids):
        matching.repairs[table_index] = repairs
        count = format_count(len(repairs), "id")
        right_id, left_id = (quote_ids([sample]) for sample in next(iter(repairs.items())))
        difference = Message(
            "id_spelling",
            t"{count} in “{file}” and the other files differ only in spelling, as {right_id} and {left_id}",
        )
        if table.source.chosen.repair_ids:
            right_ids = [repairs.get(sample, sample) for sample in right_ids]
            matching.notes.append(Message("ids_repaired", t"{difference}; they were matched."))
        else:
            hint = "Accept the repair in the Data tab, or with --repair-ids."
            matching.notes.append(Message("ids_not_repaired", t"{difference}; they were not matched. {hint}"))
            if not set(left_ids) & set(right_ids) - {""}:
                return _append_unmatched(
                    matching, tables, table_index, InputError(Message("id_spelling", t"{difference}."), hint)
                )
    elif not set(left_ids) & set(right_ids) - {""}:
        return _append_unmatched(matching, tables, table_index, _create_no_shared_ids_error(tables[0], table))

    left_counts, right_counts = Counter(filter(None, left_ids)), Counter(filter(None, right_ids))
    ids = right_ids if right.is_id else table.ids
    if duplicates := [sample for sample, count in left_counts.items() if count > 1 and right_counts[sample] > 1]:
        if not (composite_keys := _build_composite_keys(matching, tables, table, left_ids, right_ids)):
            problem = InputError(
                Message(
                    "ids_repeated_in_both_files",
                    t"The ids {quote_ids(duplicates)} are on several rows both in “{file}” and in another file.",
                ),
                "Give each sample an id of its own, or give both files a visit column of the same name.",
            )
            return _append_unmatched(matching, tables, table_index, problem)
        left_ids, right_ids = composite_keys
    elif not (left.is_id and right.is_id):
        matching.notes.append(
            Message("joined_by_column", t"“{file}” is joined by its “{right.name}” to “{left.name}”.")
        )

    rows_by_id: dict[str, list[int]] = {}
    for row, sample in enumerate(right_ids):
        rows_by_id.setdefault(sample, []).append(row)
    rows_by_id.pop("", None)
    pairs = [(row, other) for row, sample in enumerate(left_ids) for other in rows_by_id.get(sample, [NO_ROW])]
    matched = {other for _, other in pairs}
    pairs += [(NO_ROW, other) for other in range(len(right_ids)) if other not in matched]
    is_one_to_many = not right.is_id and table.id_name is not None and max(right_counts.values()) > 1 and not duplicates
    added_ids = table.ids if is_one_to_many or not left.is_id else right_ids if not duplicates else ids
    if is_one_to_many:
        matching.id_name = str(table.id_name)
    matching.ids = [
        added_ids[other] if row == NO_ROW or (is_one_to_many and other != NO_ROW) else matching.ids[row]
        for row, other in pairs
    ]
    return _apply_row_pairs(matching, table_index, pairs)


def _build_composite_keys(
    matching: Matching, tables: Sequence[Table], table: Table, left_ids: list[str], right_ids: list[str]
) -> tuple[list[str], list[str]] | None:
    """Return unique composite keys of the id and a column that both sides share, such as the visit, or None."""

    for table_index, rows in matching.rows.items():
        shared = set(tables[table_index].names[:50]) - table.taxa.keys()
        for name in (name for name in table.names[:50] if name in shared):
            visits = [*tables[table_index].get_cells(name), ""]
            left = [sample and f"{sample}\n{visits[row]}" for sample, row in zip(left_ids, rows, strict=True)]
            right = [
                sample and f"{sample}\n{visit}" for sample, visit in zip(right_ids, table.get_cells(name), strict=True)
            ]
            are_distinct = all(len(set(keys) - {""}) == sum(map(bool, keys)) for keys in (left, right))
            if are_distinct and len(set(left) & set(right)) >= min(len(left), len(right)) / 2:
                matching.notes.append(
                    Message("joined_by_visit", t"“{table.source.path.name}” is joined by the id and “{name}” together.")
                )
                return left, right
    return None


def _find_id_repairs(left_ids: list[str], right_ids: list[str]) -> dict[str, str]:
    """Map right ids to left ids that have no exact match and are one-to-one after `normalize_id`."""
    left_set, right_set = set(left_ids) - {""}, set(right_ids) - {""}
    left_counts, right_counts = Counter(map(normalize_id, left_set)), Counter(map(normalize_id, right_set))
    unmatched = {normalize_id(sample): sample for sample in left_set - right_set}
    return {
        sample: unmatched[key]
        for sample in dict.fromkeys(right_ids)
        if (key := normalize_id(sample)) in unmatched and left_counts[key] == right_counts[key] == 1
    }


def _append_unmatched(matching: Matching, tables: Sequence[Table], table_index: int, problem: InputError) -> None:
    """Append the table's rows unjoined, so that the Data tab can show both files while the user corrects the ids."""
    ids = tables[table_index].ids
    pairs = [(row, NO_ROW) for row in range(len(matching.ids))] + [(NO_ROW, row) for row in range(len(ids))]
    matching.ids = matching.ids + ids
    matching.problem = matching.problem or problem
    _apply_row_pairs(matching, table_index, pairs)


def _apply_row_pairs(matching: Matching, table_index: int, pairs: list[tuple[int, int]]) -> None:
    left_rows, right_rows = np.array(pairs, np.intp).T
    matching.rows = {table: np.append(rows, NO_ROW)[left_rows] for table, rows in matching.rows.items()} | {
        table_index: right_rows
    }


def _create_no_shared_ids_error(first: Table, other: Table) -> InputError:
    def describe_ids(table: Table) -> Message:
        file, ids = table.source.path.name, quote_ids(table.ids[:2])
        return Message(
            "id_examples", t"“{file}” has ids such as {ids}" if table.id_name else t"“{file}” has no column of ids"
        )

    return InputError(
        Message("no_shared_ids", t"The files share no sample ids: {describe_ids(first)}, and {describe_ids(other)}."),
        "Check each file's id column and whether its samples are in rows or columns.",
    )
