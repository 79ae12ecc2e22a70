"""Detection of target leakage, such as birth weight as a feature for low birth weight."""

import numpy as np
from numpy.typing import NDArray

from engine.data.study import Study
from engine.errors import InputError
from engine.parallel import split_range
from engine.preprocessing.columns import get_non_feature_roles, get_typed_column
from engine.preprocessing.follow_up import resolve_follow_up
from engine.preprocessing.outcome import build_outcome, find_excluded_classes, get_outcome_column
from engine.settings.data import DataSettings
from engine.stats.ranks import compute_mid_ranks
from engine.stats.scaling import rescale_values

MIN_AGREEMENT = 0.98  # tolerates a few data entry errors
MIN_SAMPLES = 10


def find_leaking_columns(study: Study, settings: DataSettings) -> tuple[str, ...]:
    """Return the features and covariates that determine the outcome, or are determined by it."""
    try:
        study, settings = resolve_follow_up(study, settings)
        column = get_outcome_column(study, settings)
        rows = np.flatnonzero(~np.isnan(column.values) & ~find_excluded_classes(column, settings))
        rows = (
            rows
            if settings.time is None
            else rows[~np.isnan(get_typed_column(study, settings, settings.time).values[rows])]
        )
        outcome = build_outcome(study, settings, column, rows)
        roles = get_non_feature_roles(study, settings)
    except InputError:
        return ()
    if not np.ptp(outcome.values):  # survival times without censoring
        return ()
    order = np.argsort(outcome.values, kind="stable")
    rows, y = rows[order], rescale_values(outcome.values[order])
    alpha = 1e-3 / len(study.names)  # Bonferroni: with few samples, some columns separate the classes by chance
    is_candidate = np.zeros(len(study.names), bool)
    for start, stop in split_range(len(study.names), 512):
        is_candidate[start:stop] = _screen_by_correlation(
            study.values.T[start:stop].take(rows, axis=1), y, not outcome.family.has_ordered_groups
        )
    is_candidate[[study.column_indices[name] for name in study.levels]] = True
    copies = {f"{settings.outcome} ({block})" for block in study.block_names}  # from another file, perhaps with errors
    is_candidate[[study.column_indices[name] for name in copies & study.column_indices.keys()]] = True
    return tuple(
        name
        for name in (study.names[index] for index in np.flatnonzero(is_candidate))
        if roles.get(name, "covariate") == "covariate"
        and (
            name in copies
            or _is_leaking(study.get_column(name)[rows], name in study.levels, y, not outcome.levels, alpha)
        )
    )


def _screen_by_correlation(
    columns: NDArray[np.float64], y: NDArray[np.float64], are_classes: bool
) -> NDArray[np.bool_]:
    """Screen `columns` (column_count, sample_count; modified) by correlation with `y`. Every leak passes."""
    columns[~np.isfinite(columns)] = np.nan
    missing = np.isnan(columns)
    columns[missing] = 0
    columns = rescale_values(columns, axis=1)
    columns -= (columns.sum(axis=1) / np.maximum(1, (~missing).sum(axis=1)))[:, None]
    columns[missing] = 0
    targets = (y[:, None] == np.unique(y)).astype(float) if are_classes else y[:, None]
    targets = (targets - targets.mean(axis=0)) / targets.std(axis=0)
    norms = np.sqrt(np.einsum("ij,ij->i", columns, columns) * (~missing).sum(axis=1))
    return np.asarray(np.abs(columns @ targets).max(axis=1) > np.clip(3.2 / np.sqrt(len(y)), 0.2, 0.5) * norms)


def _is_leaking(x: NDArray[np.float64], is_text: bool, y: NDArray[np.float64], is_numeric: bool, alpha: float) -> bool:
    is_observed = np.isfinite(x)
    x, y = x[is_observed], y[is_observed]
    x_values, x_codes = np.unique(x, return_inverse=True)
    y_values, y_codes = np.unique(y, return_inverse=True)
    if len(x) < MIN_SAMPLES or len(x_values) < 2 or len(y_values) < 2:
        return False
    if not is_numeric and (is_text or len(x_values) <= 10):
        return len(x_values) <= len(x) / 3 and _is_determined_by_levels(x_codes, y_codes, alpha)
    if len(x_values) <= 10 and is_numeric:
        return _is_determined_by_intervals(x_codes, y, alpha)
    if is_text:
        return False
    if is_numeric:
        return bool(abs(np.corrcoef(compute_mid_ranks(x), compute_mid_ranks(y))[0, 1]) >= 0.99)
    return _is_determined_by_intervals(y_codes, x, alpha)


def _is_determined_by_levels(x: NDArray[np.intp], classes: NDArray[np.intp], alpha: float) -> bool:
    table = np.zeros((x.max() + 1, classes.max() + 1))
    np.add.at(table, (x, classes), 1)
    return _is_near_perfect_fit(len(x) - table.max(axis=1).sum(), classes, len(table), alpha)


def _is_determined_by_intervals(classes: NDArray[np.intp], x: NDArray[np.float64], alpha: float) -> bool:
    """Return whether cutting `x` into one interval per class reproduces `classes`."""
    counts = np.bincount(classes)
    by_level = np.argsort([np.median(x[classes == code]) for code in range(len(counts))])
    # Ties are sorted against the interval order, so a cut among equal values counts as an error.
    in_order = classes[np.lexsort((-np.argsort(by_level)[classes], x))]
    error_count = (in_order != np.repeat(by_level, counts[by_level])).sum() / 2
    return _is_near_perfect_fit(error_count, classes, len(counts), alpha)


def _is_near_perfect_fit(error_count: float, classes: NDArray[np.intp], rule_count: int, alpha: float) -> bool:
    counts = np.bincount(classes)
    log_null_probability = (counts * np.log(counts / len(classes))).sum() + rule_count * np.log(len(counts))
    return bool(
        error_count <= (1 - MIN_AGREEMENT) * (len(classes) - counts.max()) and log_null_probability < np.log(alpha)
    )
