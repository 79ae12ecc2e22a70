"""Finding rows that repeat another row with fewer digits, as pasting from a formatted sheet produces."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]

MAX_DECIMALS = 15
MIN_COARSE_COLUMNS, MIN_COARSE_FRACTION = 2, 0.5  # of a row's non-zero values in the columns that have decimals
SPREADSHEET_DIGITS = 15
MAX_SAMPLED_ROWS, MAX_QUERY_ROWS = 1000, 20_000
RELATIVE_TOLERANCE = 1e-6  # covers a round trip through float32


def compute_resolutions(values: Floats) -> Floats:
    """Return the unit of the last decimal of each of `values`: 0.01 for 2.57, and 1 for an integer or NaN."""
    resolutions = np.full(values.shape, 10.0**-MAX_DECIMALS)
    with np.errstate(over="ignore", invalid="ignore"):
        for decimals in range(MAX_DECIMALS - 1, -1, -1):
            resolutions[np.round(values, decimals) == values] = 10.0**-decimals
        resolutions[~(values % 1 > 0)] = 1
    return resolutions


def is_rounding_of(coarse: Floats, fine: Floats) -> NDArray[np.bool_]:
    """Return elementwise whether `coarse` is `fine`, or `fine` rounded. NaN equals NaN."""
    with np.errstate(over="ignore", invalid="ignore"):
        is_close = np.abs(coarse - fine) <= _compute_tolerances(coarse)
    return is_close | (coarse == fine) | (np.isnan(coarse) & np.isnan(fine))


def find_nearest_originals(values: Floats) -> NDArray[np.intp]:
    """Return (copy, original) row indices, shape (pair_count, 2), among `values` (rows x a few columns).

    A copy has fewer decimals than is usual in its columns, and equals its nearest neighbour after rounding.
    """
    from scipy.spatial import KDTree

    values = np.nan_to_num(values, posinf=0, neginf=0)
    is_coarse, has_decimals = _find_coarse_cells(values)
    coarse_counts = is_coarse.sum(axis=1)
    min_counts = np.maximum(MIN_COARSE_COLUMNS, MIN_COARSE_FRACTION * has_decimals.sum(axis=1))
    copies = np.flatnonzero(coarse_counts >= min_counts)[:MAX_QUERY_ROWS]
    if not len(copies):
        return np.empty((0, 2), np.intp)
    # In these units rounding moves a value by about 0.5 at most, so the search radius can be small.
    units = np.maximum(
        np.quantile(compute_resolutions(values[copies]), 0.9, axis=0), RELATIVE_TOLERANCE * np.abs(values).max(axis=0)
    )
    points = values / units
    _, neighbors = KDTree(points, 64, compact_nodes=False, balanced_tree=False).query(
        points[copies], 2, p=np.inf, distance_upper_bound=1
    )
    originals = np.where(neighbors[:, 0] == copies, neighbors[:, 1], neighbors[:, 0])
    pairs = np.column_stack([copies, originals])[originals < len(values)]
    return np.asarray(pairs[is_rounding_of(values[pairs[:, 0]], values[pairs[:, 1]]).all(axis=1)], np.intp)


def compute_match_frequencies(copies: Floats, values: Floats) -> Floats:
    """Return, for each cell of `copies`, the fraction of its column in `values` that rounds to it; 1 for NaN."""
    tolerances, frequencies = _compute_tolerances(copies), np.empty(copies.shape)
    for index, column in enumerate(np.sort(values, axis=0).T):
        centres, radii = copies[:, index], tolerances[:, index]
        counts = np.searchsorted(column, centres + radii, "right") - np.searchsorted(column, centres - radii)
        frequencies[:, index] = np.maximum(counts - 1, 1) / len(column)  # without the copy itself
    return np.where(np.isfinite(copies), frequencies, 1)


def _find_coarse_cells(values: Floats) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return masks of the cells that have fewer digits than is usual in their column, and of those that could."""

    def has_decimals_at_most(cells: Floats, decimals: Floats) -> NDArray[np.bool_]:
        factors = 10**decimals
        return np.asarray(np.rint(cells * factors) / factors == cells)

    def fits_spreadsheet(cells: Floats) -> NDArray[np.bool_]:
        return has_decimals_at_most(cells, SPREADSHEET_DIGITS - np.ceil(np.log10(np.abs(cells))))

    sample = values[:: len(values) // MAX_SAMPLED_ROWS + 1]
    usual_decimals = np.rint(-np.log10(np.quantile(compute_resolutions(sample), 0.25, axis=0, method="lower")))
    with np.errstate(all="ignore"):
        is_coarse = has_decimals_at_most(values, usual_decimals - 1)
        is_full_precision = ((sample != 0) & ~fits_spreadsheet(sample)).mean(axis=0) > 0.1
        is_coarse[:, is_full_precision] |= fits_spreadsheet(values[:, is_full_precision])
    has_decimals = (usual_decimals > 0) & (values != 0)
    return is_coarse & has_decimals, has_decimals


def _compute_tolerances(values: Floats) -> Floats:
    """The relative term is capped, so that large integers that differ do not match."""
    resolutions = compute_resolutions(values)
    return 0.5 * resolutions + np.minimum(RELATIVE_TOLERANCE * (resolutions + np.abs(np.nan_to_num(values))), 0.1)
