"""Detect files that must not be joined as they are."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from engine.errors import InputError
from engine.io.tables import Table
from engine.messages import Message

LEADING_COLUMNS = 20  # the columns searched for a second id


def detect_id_conflict(tables: Sequence[Table], rows: Mapping[int, NDArray[np.intp]]) -> InputError | None:
    """Return an error if two `tables` share a column of unique values that contradicts the join.

    `rows` is `Matching.rows`: for each table index, its row index per sample, of shape (sample_count,).
    """
    for (left_index, left), (right_index, right) in combinations(enumerate(tables), 2):
        is_matched = (rows[left_index] >= 0) & (rows[right_index] >= 0)
        for name in (name for name in left.names[:LEADING_COLUMNS] if name in right.names[:LEADING_COLUMNS]):
            left_cells, right_cells = np.array(left.get_cells(name)), np.array(right.get_cells(name))
            are_ids = len(set(left_cells)) == len(left_cells) >= 5 and len(set(right_cells)) == len(right_cells) >= 5
            are_shared = len(set(left_cells) & set(right_cells)) >= 0.9 * min(len(left_cells), len(right_cells))
            is_chosen = left.source.chosen.id_column and right.source.chosen.id_column
            agreement_count = (
                left_cells[rows[left_index][is_matched]] == right_cells[rows[right_index][is_matched]]
            ).sum()
            is_counter = name in left.ignored and left_cells.tolist() == [
                str(row + 1) for row in range(len(left_cells))
            ]
            if are_ids and are_shared and not is_chosen and not is_counter and agreement_count < 0.9 * is_matched.sum():
                return InputError(
                    Message(
                        "ids_disagree",
                        t"{_format_file_names(left, right)} have the same values of “{name}”, but not for the "
                        t"same “{left.id_name}”.",
                    ),
                    f"Choose “{name}” as the id column if it names the samples, or else choose “{left.id_name}”.",
                )
    return None


def _format_file_names(left: Table, right: Table) -> str:
    return f"“{left.source.path.name}” and “{right.source.path.name}”"
