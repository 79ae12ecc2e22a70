"""Lazily cached columns of X, projected off the intercept and the covariates."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import lapack, solve_triangular

from engine.lasso.solver import descent
from engine.parallel import split_range

DEPENDENCE_TOLERANCE = 1e-12  # a column whose projection keeps at most this fraction of its norm is rounding error
CHUNK_CELLS = 500_000


class UnpenalisedBasis:
    """An orthonormal basis, shape (rank, samples), of the intercept and `covariates` (samples, covariates)."""

    def __init__(self, covariates: np.ndarray, intercept: bool) -> None:
        sample_count, column_count = covariates.shape
        # The rounding error of float32 must not count as one more covariate.
        rank_tolerance = 1e-7 if covariates.dtype == np.float32 else DEPENDENCE_TOLERANCE
        covariates = covariates.astype(float)
        means = covariates.mean(axis=0) if intercept else np.zeros(column_count)
        centred = covariates - means
        column_norms = np.linalg.norm(centred, axis=0)
        column_norms[column_norms <= DEPENDENCE_TOLERANCE * np.linalg.norm(covariates, axis=0)] = np.inf
        left, singular, right = np.linalg.svd(centred / column_norms, full_matrices=False)
        kept = singular > rank_tolerance
        self.basis = np.ascontiguousarray(left.T[kept])
        self.to_coefficients = right[kept] / singular[kept, None] / column_norms
        self.to_intercept = -self.to_coefficients @ means
        if intercept:
            self.basis = np.vstack(
                [np.full(sample_count, sample_count**-0.5), self.basis - self.basis.mean(axis=1, keepdims=True)]
            )
            self.to_coefficients = np.vstack([np.zeros(column_count), self.to_coefficients])
            self.to_intercept = np.append(sample_count**-0.5, self.to_intercept)


def project_out(rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return `rows` (..., samples) minus their projection on the orthonormal `basis` (rank, samples)."""
    return rows - (rows @ basis.T) @ basis if len(basis) else rows


def project_columns(
    X: np.ndarray, columns: np.ndarray, basis: np.ndarray, column_norms: np.ndarray
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Yield chunks of (slice of `columns`, those columns projected off `basis` as float64 rows, their norms).

    The rows are contiguous, so their rounding depends neither on the column indices nor on the memory layout of X.
    A column whose norm falls to the rounding error of its original norm in `column_norms` becomes zero.
    """
    for start, stop in split_range(len(columns), 1 + CHUNK_CELLS // len(X)):
        rows = project_out(np.ascontiguousarray(X.T[columns[start:stop]], float), basis)
        norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
        is_dependent = norms <= DEPENDENCE_TOLERANCE * column_norms[columns[start:stop]]
        rows[is_dependent] = norms[is_dependent] = 0.0
        yield slice(start, stop), rows, norms


class ColumnCache:
    """Cache of each column that has been in a working set, as a contiguous float64 row of `store`."""

    def __init__(self, X: np.ndarray, basis: np.ndarray, column_norms: np.ndarray, scan_count: int = 0) -> None:
        self.X, self.basis, self.column_norms = X, basis, column_norms
        self.store = np.empty((0, len(X)))
        self._slots = np.full(X.shape[1], -1)
        self._used_count = 0
        self.stored_norms = np.zeros(X.shape[1])  # far below `column_norms` if the mean is large
        # Scanning all columns is memory-bound, so a float32 copy is amortised after a few scans.
        self._scanned = X.astype(np.float32) if X.dtype == float and scan_count >= 10 else X

    def fetch_slots(self, columns: np.ndarray) -> np.ndarray:
        """Cache `columns` (k,) and return their row indices (k,) in `store`."""
        new = np.array(list(dict.fromkeys(columns[self._slots[columns] < 0].tolist())), np.int64)
        if self._used_count + len(new) > len(self.store):
            capacity = min(2 * (self._used_count + len(new)) + 256, self.X.shape[1])
            if capacity > self.X.shape[1] // 2:
                self._scanned = self.X  # frees the float32 copy
            self.store.resize((capacity, len(self.X)), refcheck=False)  # in place, so never held twice
        for chunk, rows, norms in project_columns(self.X, new, self.basis, self.column_norms):
            self.stored_norms[new[chunk]] = norms
            self.store[self._used_count :][chunk] = rows
        self._slots[new] = np.arange(self._used_count, self._used_count + len(new))
        self._used_count += len(new)
        return self._slots[columns]

    def combine_columns(self, slots: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        out = np.zeros(len(self.X))
        descent.combine_columns(self.store, slots, coefficients, out)
        return out

    def correlate_columns(self, slots: np.ndarray, vector: np.ndarray) -> np.ndarray:
        out = np.empty(len(slots))
        descent.correlate_columns(self.store, slots, vector, out)
        return out

    def scan_columns(self, vector: np.ndarray) -> np.ndarray:
        """Return X' `vector`, shape (columns,), rounded away from zero so that no column is wrongly screened out."""
        vector = project_out(vector, self.basis)
        norm, dtype = math.sqrt(vector @ vector) or 1.0, self._scanned.dtype
        products = ((vector / norm).astype(dtype, copy=False) @ self._scanned).astype(float, copy=False)
        return norm * (products + np.copysign(4 * np.finfo(dtype).eps * self.column_norms, products))


def compress_rows(
    X: np.ndarray, y: np.ndarray, basis: np.ndarray, column_norms: np.ndarray, check_cancelled: Callable[[], None]
) -> tuple[np.ndarray, np.ndarray] | None:
    """Reduce a tall X to (rank, columns) and y to (rank,), preserving the squared loss up to a constant.

    Return None if X is too ill-conditioned for its Gram matrix, which squares the condition number.
    """
    column_count = X.shape[1]
    gram, moments = np.zeros((column_count, column_count)), np.zeros(column_count)
    loadings = np.zeros((len(basis), column_count))
    chunks = split_range(len(X), max(1024, CHUNK_CELLS // column_count))
    for start, stop in chunks if len(basis) else ():
        loadings += basis[:, start:stop] @ X[start:stop]
    for start, stop in chunks:
        check_cancelled()
        rows = X[start:stop] - basis[:, start:stop].T @ loadings if len(basis) else np.asarray(X[start:stop], float)
        gram += rows.T @ rows
        moments += y[start:stop] @ rows
    scales = np.sqrt(np.diag(gram))
    is_independent = scales > DEPENDENCE_TOLERANCE * column_norms
    inverses = np.divide(1, scales, out=np.zeros(column_count), where=is_independent)
    gram *= inverses
    gram *= inverses[:, None]
    factor, pivots, rank, _ = lapack.dpstrf(gram.T, tol=1e-14, overwrite_a=True)
    if not rank or factor[rank - 1, rank - 1] < 1e-4:
        return None
    factor, order = np.triu(factor[:rank]), pivots - 1
    square = np.empty((rank, column_count), order="F")
    square[:, order] = factor * (scales * is_independent)[order]
    return square, solve_triangular(factor[:, :rank], (moments * inverses)[order[:rank]], trans="T")
