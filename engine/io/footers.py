"""Remove summary and note rows, which would otherwise be read as samples."""

import re
from collections import Counter
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from engine.data.name_patterns import mask_digits
from engine.io.grid import Grid
from engine.messages import Message, quote_cells
from engine.text import format_count

SUMMARY = re.compile(
    r"((grand |sub|group |overall )?(totals?|mean|average|median)|sum|summe|gesamt|mittelwert|moyenne|合計|平均値?|合计"
    r"|总计)( ?(\(.*\)|±.*|\+/-.*))?:?",
    re.I,
)
# These could be a patient's name or initials, so they count only next to a SUMMARY row.
STATISTIC = re.compile(
    r"(s\.?[de]\.?(m\.?)?|st\.?d?\.? ?(dev\.?)?|standard (deviation|error)|n|count|min(imum)?|max(imum)?|range|iqr"
    r"|%? ?cv ?%?|p([- ]value)?|t[- ]?test|標準偏差|标准差):?",
    re.I,
)
PROSE = re.compile(r"\w\W* \W*\w|:|^\W+$")


def remove_footer_rows(
    grid: Grid,
    rows: NDArray[np.intp],
    filled_counts: NDArray[np.intp],
    number_counts: NDArray[np.intp],
    first_cells: list[str],
    notes: list[Message],
) -> NDArray[np.intp]:
    """Return the indices in `rows` that are not summaries or notes. A row with only an id is still a sample.

    Args:
        rows: Ascending row indices of `grid`, shape (candidate_count,).
        filled_counts: Non-empty cells in each row of `grid`, shape (row_count,).
        number_counts: Numeric cells in each row of `grid`, shape (row_count,).
        first_cells: The first cell of each row of `grid`.
        notes: Receives a note on the removed rows.
    """
    has_numbers = number_counts[rows].any()
    data_rows = rows[(filled_counts[rows] > 1) & ((number_counts[rows] > 0) | ~has_numbers)]
    if not len(data_rows):
        return rows
    id_patterns = {mask_digits(first_cells[row]) for row in data_rows.tolist()}
    is_sparse = (filled_counts[rows] == 1) | (
        (rows > data_rows[-1]) & (filled_counts[rows] < filled_counts[data_rows].min())
    )
    prose = [
        row
        for row in rows[is_sparse].tolist()
        if mask_digits(first_cells[row]) not in id_patterns and PROSE.search(first_cells[row])
    ]
    kept = np.setdiff1d(rows, prose)
    kept = np.setdiff1d(kept, _find_summary_rows(kept.tolist(), filled_counts, first_cells))
    if len(kept) > 3 and not first_cells[kept[-1]] and (end := _find_unlabelled_total(grid, kept, first_cells)):
        kept = kept[:end]
    if len(dropped := np.setdiff1d(rows, kept)):
        skipped = quote_cells([first_cells[row] or f"row {row + 1:,}" for row in dropped.tolist()])
        notes.append(
            Message("footer_rows", t"{format_count(len(dropped), 'row')} of totals or notes skipped: {skipped}.")
        )
    return kept


def _find_summary_rows(rows: list[int], filled_counts: NDArray[np.intp], first_cells: list[str]) -> list[int]:
    """Return the summary rows at the end of the table, and those inside it that have fewer cells than usual."""
    label_counts = Counter(first_cells[row] for row in rows)
    summary_labels = {cell for cell in label_counts if SUMMARY.fullmatch(cell) or STATISTIC.fullmatch(cell)}
    sample_rows = [row for row in rows if first_cells[row] not in summary_labels]
    if not sample_rows or not summary_labels:
        return []
    are_ids = len(label_counts) - len(summary_labels) > len(sample_rows) / 2
    median_filled_count = np.median(filled_counts[sample_rows])
    summary_rows = []
    for is_summary, group in groupby(rows, lambda row: first_cells[row] in summary_labels):
        run = list(group)
        confirmed_rows = [row for row in run if is_summary and SUMMARY.fullmatch(first_cells[row])]
        if run[-1] != rows[-1] or not all(
            are_ids or label_counts[first_cells[row]] == 1 for row in confirmed_rows
        ):  # a “Total” gastrectomy
            confirmed_rows = [row for row in confirmed_rows if are_ids and filled_counts[row] < median_filled_count]
        summary_rows += [
            row for row in run if confirmed_rows and filled_counts[row] <= filled_counts[confirmed_rows].max()
        ]
    return summary_rows


def _find_unlabelled_total(grid: Grid, rows: NDArray[np.intp], first_cells: list[str]) -> int | None:
    """Return the index in `rows` of the first trailing row without an id that holds column sums or means."""
    end = max((index + 1 for index, row in enumerate(rows.tolist()) if first_cells[row]), default=0)
    if end < 3 or len(rows) - end > 5:
        return None
    values = grid.take(rows, slice(200)).get_numbers()
    counts = np.maximum(1, np.isfinite(values[:end]).sum(axis=0))
    totals = np.nansum(values[:end], axis=0)
    for index in range(end, len(rows)):
        is_observed = ~np.isnan(values[index])
        for summary in totals, totals / counts:
            if is_observed.sum() > 1 and np.allclose(
                values[index, is_observed], summary[is_observed], rtol=0.002, atol=0.005
            ):
                return index
    return None
