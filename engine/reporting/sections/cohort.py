"""The table of the cohort by outcome."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.dataset import Columns, Dataset
from engine.data.study import Study
from engine.data.transforms import Transform
from engine.parallel import split_range
from engine.reporting.blocks import Row, Table
from engine.reporting.formatting import format_number, format_percent
from engine.results.effects import Floats
from engine.results.splits import MAX_LISTED_VALUES, invert_transform

MAX_GROUPS_PER_TABLE = 4  # further groups continue in another table
MAX_ROW_WIDTH = 72  # characters; in a wider row the IQR wraps below the median
RESCALE_THRESHOLD = 0.01  # a row with a column below this is rescaled to a smaller unit
FRACTIONS = ("thousand", "million", "billion", "trillion")
MIN_PATIENTS = 3  # per column; statistics of fewer would disclose individual values
MAX_LEVELS = 10
MAX_FEATURES = 24  # except under the first heading, where all are listed

SampleMask = NDArray[np.bool_]  # the samples of one column of the table


def build_cohort_tables(study: Study, dataset: Dataset, features: Mapping[str, Sequence[str]]) -> list[Table]:
    """Return the cohort tables. `features` maps headings to names; a name is listed under its first heading."""
    outcome = dataset.outcome
    groups, names = outcome.family.group_samples()
    suffix = "" if outcome.times is None or "censored" in names else " (censored)"
    titles = ["All", *(name + (" (event)" if name == outcome.event else suffix) for name in names)]
    members = [np.ones(len(groups), bool), *(groups == group for group in range(len(names)))]
    sizes = [len(np.unique(dataset.patients[mask])) for mask in members]
    rows = [Row(("Patients", *(f"{size:,}" for size in sizes)), strong=True)]
    if dataset.subjects is not None:
        rows.append(Row(("Samples", *(f"{mask.sum():,}" for mask in members)), strong=True))
    if not outcome.levels:
        rows.append(
            _build_numeric_row(
                outcome.name, "", [_aggregate_by_patient(dataset, outcome.values, mask) for mask in members]
            )
        )
    if outcome.times is not None:
        times = [_aggregate_by_patient(dataset, outcome.times, mask) for mask in members]
        rows.append(_build_numeric_row("Time to event or censoring", str(outcome.time_name), times))
    for heading, columns, listed in _iterate_sections(dataset, features):
        rows.append(Row((heading,)))
        for name in listed:
            rows += _build_variable_rows(study, dataset, columns, columns.names.index(name), members)

    is_binned = names != outcome.levels
    caption = f"The cohort by {outcome.name}" + (", cut into thirds as far as ties allow" if is_binned else "")
    note = (
        "Median (lower to upper quartile), or count (share), of the measured values. A feature is listed under the "
        "first heading that fits it."
    )
    if follow_up := outcome.family.describe_follow_up():
        note += f" {follow_up} A median follow-up is by the reverse Kaplan–Meier method."
    if dataset.subjects is not None:
        note += (
            " A patient counts once in a column, by the median or the commonest level of their samples there. One "
            "whose outcome varies is in more than one column."
        )
    if max(sizes) < MIN_PATIENTS:
        rows, note = [row for row in rows if row.strong], ""
    if min(sizes) < MIN_PATIENTS:
        rows = [row if row.strong else _suppress_small_cells(row, sizes) for row in rows]
        note = f"{note} Fewer than {MIN_PATIENTS} patients are not described, as the figures would be their own."
        note = note.strip()
    parts = split_range(len(names), MAX_GROUPS_PER_TABLE)
    tables = []
    for start, stop in parts:
        kept = [0, *([] if start else [1]), *range(start + 2, stop + 2)]
        tables.append(
            Table(
                caption + (f" (part {start // MAX_GROUPS_PER_TABLE + 1} of {len(parts)})." if len(parts) > 1 else "."),
                tuple(("", *titles)[index] for index in kept),
                "l" + "c" * (len(kept) - 1),
                _select_columns(rows, kept),
                note,
            )
        )
    return tables


def _suppress_small_cells(row: Row, sizes: list[int]) -> Row:
    label, *cells = row.cells
    shown = ("–" if cell and size < MIN_PATIENTS else cell for cell, size in zip(cells, sizes, strict=False))
    return replace(row, cells=(label, *shown))


def _select_columns(rows: list[Row], kept: list[int]) -> tuple[Row, ...]:
    width = sum(max(len(row.cells[index]) for row in rows if len(row.cells) > 1) for index in kept[1:])

    def select_cells(row: Row) -> Row:
        label, *cells = (row.cells[index] for index in kept)
        if width > MAX_ROW_WIDTH:
            cells = [cell.replace(" (", "\n(") if " to " in cell else cell for cell in cells]
        return replace(row, cells=(label, *cells))

    return tuple(select_cells(row) if len(row.cells) > 1 else row for row in rows)


def _iterate_sections(
    dataset: Dataset, features: Mapping[str, Sequence[str]]
) -> Iterator[tuple[str, Columns, Sequence[str]]]:
    if len(dataset.covariates):
        yield "Adjusted for", dataset.covariates, dataset.covariates.names
    seen: set[str] = set()
    for index, (heading, names) in enumerate(features.items()):
        unlisted = [name for name in dict.fromkeys(names) if name not in seen]
        shown = unlisted[: max(0, MAX_FEATURES - len(seen))] if index else unlisted
        if shown:
            yield heading + " (in part)" * (len(shown) < len(unlisted)), dataset.features, shown
        seen.update(shown)


def _build_variable_rows(
    study: Study, dataset: Dataset, columns: Columns, index: int, members: list[SampleMask]
) -> list[Row]:
    name, is_missing = columns.names[index], columns.missing[:, index]
    values: Floats = columns.values[:, index]
    levels, transform = columns.levels.get(index), columns.transforms[index]
    if transform in (Transform.LOG, Transform.LOG | Transform.RELATIVE):
        values, transform = _invert_logarithm(study, name, values, is_missing), transform ^ Transform.LOG
    distinct = np.unique(values[~is_missing])

    def build_count_rows(labels: list[str], codes: NDArray[np.intp]) -> list[Row]:
        counts = [_count_levels(dataset, codes, mask & ~is_missing, len(labels)) for mask in members]
        return _build_level_rows(name, labels, np.column_stack(counts))

    is_number = levels is None and bool(transform or len(distinct) > MAX_LISTED_VALUES)
    if (
        is_number
        and distinct[0] == 0
        and transform in (Transform.NONE, Transform.RELATIVE)
        and np.median(values[~is_missing]) == 0
    ):
        # Its quartiles would be mostly zero.
        rows = build_count_rows(["", "present" if transform else "above zero"], (values > 0).astype(np.intp))
    elif is_number:
        as_measured, suffix = invert_transform(values, transform)
        rows = [
            _build_numeric_row(
                name,
                suffix.strip(),
                [_aggregate_by_patient(dataset, as_measured, mask & ~is_missing) for mask in members],
            )
        ]
    else:
        labels = [levels[int(value)] if levels else format_number(value, 6) for value in distinct]
        rows = build_count_rows(labels, np.searchsorted(distinct, values))
    if is_missing.any():
        patients = dataset.patients
        missing_counts = [len(np.setdiff1d(patients[mask], patients[mask & ~is_missing])) for mask in members]
        rows += (
            [Row(("not measured", *(f"{count:,}" for count in missing_counts)), indented=True)]
            if any(missing_counts)
            else []
        )
    return rows


def _invert_logarithm(study: Study, name: str, logs: Floats, is_missing: SampleMask) -> Floats:
    """Invert the log transform, restoring the zeros that were replaced by half the smallest value."""
    values: Floats = np.exp(logs)
    lowest, second_lowest = np.unique(values[~is_missing])[:2]
    may_have_zeros = (
        name not in study.column_indices or (study.get_column(name) == 0).any()
    )  # a summed taxon is no column
    return (
        np.where(values == lowest, 0, values) if may_have_zeros and math.isclose(2 * lowest, second_lowest) else values
    )


def _build_level_rows(name: str, labels: list[str], counts: NDArray[np.intp]) -> list[Row]:
    """Return the rows of a categorical variable. `counts` has shape (levels, table columns)."""
    totals = counts.sum(axis=0)

    def format_cells(level_counts: NDArray[np.intp]) -> Iterator[str]:
        return (
            f"{n:,} ({format_percent(n / total)})" if total else "–"
            for n, total in zip(level_counts, totals, strict=True)
        )

    if len(labels) == 2:
        return [Row((f"{name}: {labels[1]}", *format_cells(counts[1])))]
    if len(labels) > MAX_LEVELS:
        common, rare = np.split(np.argsort(-counts[:, 0], kind="stable"), [MAX_LEVELS - 1])
        labels = [*(labels[level] for level in common), f"{len(rare)} other levels"]
        counts = np.vstack([counts[common], counts[rare].sum(axis=0)])
    levels = (
        Row((label, *format_cells(level_counts)), indented=True)
        for label, level_counts in zip(labels, counts, strict=True)
    )
    return [Row((name, *[""] * len(totals))), *levels]


def _aggregate_by_patient(dataset: Dataset, values: Floats, kept: SampleMask) -> Floats:
    if dataset.subjects is None:
        return values[kept]
    return pd.Series(values[kept]).groupby(dataset.subjects[kept]).median().to_numpy()


def _count_levels(dataset: Dataset, codes: NDArray[np.intp], kept: SampleMask, level_count: int) -> NDArray[np.intp]:
    patients, patient_indices = np.unique(dataset.patients[kept], return_inverse=True)
    votes = np.bincount(patient_indices * level_count + codes[kept], minlength=len(patients) * level_count)
    return np.bincount(votes.reshape(-1, level_count).argmax(axis=1), minlength=level_count)


def _build_numeric_row(name: str, unit: str, columns: list[Floats]) -> Row:
    """Return a row of medians and IQRs, rescaled to one unit that avoids leading zeros in every column."""
    quartiles = np.array(
        [np.quantile(values, [0.25, 0.5, 0.75]) if len(values) else [np.nan] * 3 for values in columns]
    )
    sizes = np.abs(quartiles).max(axis=1)
    if (smallest := sizes[sizes > 0].min(initial=1)) < RESCALE_THRESHOLD:
        quartiles, smallest = (part / (100 if unit == "%" else 1) for part in (quartiles, smallest))
        steps = min(math.ceil(math.log10(0.1 / smallest) / 3), len(FRACTIONS))
        quartiles, fraction = quartiles * 1000**steps, FRACTIONS[steps - 1]
        unit = f"per {fraction}" if unit == "%" else f"{unit} in {fraction}ths".strip()
    return Row((f"{name}, {unit}" if unit else name, *(_format_median_iqr(*values) for values in quartiles.tolist())))


def _format_median_iqr(lower: float, median: float, upper: float) -> str:
    if math.isnan(median):
        return "–"
    if lower < 0 < upper:  # round a near-zero median to the precision of its quartiles
        median = round(median, 2 - math.floor(math.log10(max(-lower, upper))))
    return f"{format_number(median)} ({format_number(lower)} to {format_number(upper)})"
