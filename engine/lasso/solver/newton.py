"""A Newton step on the non-zero coefficients, for columns that are too collinear for coordinate descent."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from engine.lasso.solver.layout import Groups
from engine.parallel import split_range

MAX_MATRIX_SIZE = 2000  # of a matrix to factor; a larger one would delay cancellation
CHUNK_CELLS = 500_000
DAMPING = 1e-11  # makes a singular Hessian solvable; its step then runs along the null space until a sign changes
MAX_PINNED = 60

Solver = Callable[[np.ndarray], np.ndarray]


def estimate_cost(support_size: int, sample_count: int, group_count: int, has_ridge: bool) -> float:
    """Return the multiplication count of one step; infinite if the matrix exceeds MAX_MATRIX_SIZE."""
    if _is_wide(support_size, sample_count, group_count, has_ridge):
        return 2.0 * (sample_count + group_count) ** 2 * support_size
    return support_size**2 * (sample_count + support_size) if support_size <= MAX_MATRIX_SIZE else np.inf


def _is_wide(support_size: int, sample_count: int, group_count: int, has_ridge: bool) -> bool:
    return (
        has_ridge and 2 * (sample_count + group_count) < support_size and sample_count + group_count <= MAX_MATRIX_SIZE
    )


@dataclass(frozen=True)
class Support:
    """The objective while no sign changes. The norm of a group adds ridge (I - direction direction') to its Hessian."""

    design: np.ndarray  # of the whole working set
    members: np.ndarray  # the rows of `design` that take part
    values: np.ndarray
    groups: Groups
    l1: float
    l2: np.ndarray
    check_cancelled: Callable[[], None]

    def compute_step(self, negative_gradient: np.ndarray) -> np.ndarray:
        """Return the step for `values`, shape (members,). A coefficient that would change sign stops at zero."""
        groups, values = self.groups, self.values
        norms = np.sqrt(groups.sum_by_group(values**2))
        ridges, directions = groups.broadcast_to_members(self.l2 / norms), values / groups.broadcast_to_members(norms)
        descent = negative_gradient - self.l1 * np.sign(values) - ridges * values
        is_nonsmooth = (self.l1 > 0) | groups.broadcast_to_members((groups.sizes == 1) & (self.l2 > 0))
        try:
            if _is_wide(len(values), self.design.shape[1], len(norms), bool(self.l2.all())):
                return self._compute_wide_step(ridges, directions, descent, is_nonsmooth)
            solve = self._factor_hessian(ridges, directions)
        except np.linalg.LinAlgError:
            return np.zeros(len(values))
        return _pin_sequentially(solve, values, solve(descent), is_nonsmooth) - values

    def _factor_hessian(self, ridges: np.ndarray, directions: np.ndarray) -> Solver:
        hessian = np.zeros((len(ridges), len(ridges)))
        for start, stop in split_range(self.design.shape[1], 1024):
            self.check_cancelled()
            part = self.design[self.members, start:stop].astype(float)
            hessian += part @ part.T
        rows, columns = np.nonzero(self.groups.group_indices[:, None] == self.groups.group_indices)
        hessian[rows, columns] += ridges[rows] * ((rows == columns) - directions[rows] * directions[columns])
        return _factor_cholesky(hessian)

    def _compute_wide_step(
        self, ridges: np.ndarray, directions: np.ndarray, descent: np.ndarray, is_nonsmooth: np.ndarray
    ) -> np.ndarray:
        """Solve by Woodbury's identity, for far more coefficients than samples. Sign changes are pinned in batches.

        In units of 1 / root(ridge), the Hessian is  A A' + I - D D',  where D has a column for each group.
        """
        groups, roots, sample_count = self.groups, np.sqrt(ridges), self.design.shape[1]
        descent, values, pinned = descent / roots, self.values * roots, np.zeros(len(roots), bool)
        all_indices = np.arange(len(roots))

        def iterate_chunks(indices: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            """Yield the rows `indices` of A in chunks, as A may be as large as X."""
            for start, stop in split_range(len(indices), CHUNK_CELLS // sample_count):
                self.check_cancelled()
                chunk = indices[start:stop]
                yield chunk, self.design[self.members[chunk]] / roots[chunk, None]

        def combine_rows(coefficients: np.ndarray, indices: np.ndarray) -> np.ndarray:
            return sum((coefficients[chunk] @ rows for chunk, rows in iterate_chunks(indices)), np.zeros(sample_count))

        def multiply_design(vector: np.ndarray) -> np.ndarray:
            return np.einsum("ji,i->j", self.design, vector)[self.members] / roots

        inner = sum((rows.T @ rows for _, rows in iterate_chunks(all_indices)), np.eye(sample_count))
        for _ in range(6):
            free, fixed = all_indices[~pinned], np.where(pinned, -values, 0.0)
            residual = descent + directions * groups.broadcast_to_members(groups.sum_by_group(directions * fixed))
            residual = np.where(pinned, 0.0, residual - multiply_design(combine_rows(fixed, all_indices[pinned])))
            radial = np.array(
                [combine_rows(directions, group) for group in np.split(free, free.searchsorted(groups.starts[1:-1]))]
            )
            solve = _factor_cholesky(inner.copy())
            solved, solved_radial = solve(combine_rows(residual, free)), solve(radial.T)
            schur = radial @ solved_radial + np.diag(groups.sum_by_group(pinned * directions**2))
            radial_step = _factor_cholesky(schur)(groups.sum_by_group(directions * residual) - radial @ solved)
            step = (
                residual
                - multiply_design(solved + solved_radial @ radial_step)
                + directions * groups.broadcast_to_members(radial_step)
            )
            crossing = is_nonsmooth & ~pinned & ((values + step) * values < 0)
            if not crossing.any():
                break
            pinned |= crossing
            for _, rows in iterate_chunks(all_indices[crossing]):
                inner -= rows.T @ rows
        return np.where(pinned, -self.values, step / roots)


def _factor_cholesky(matrix: np.ndarray) -> Solver:
    matrix.flat[:: len(matrix) + 1] *= 1 + DAMPING
    upper = np.linalg.cholesky(matrix).T  # NumPy's, unlike SciPy's, releases the GIL

    def solve(right: np.ndarray) -> np.ndarray:
        return solve_triangular(upper, solve_triangular(upper, right, "T", check_finite=False), check_finite=False)

    return solve


def _pin_sequentially(solve: Solver, values: np.ndarray, step: np.ndarray, is_nonsmooth: np.ndarray) -> np.ndarray:
    """Follow `step` until a coefficient reaches zero, pin it, and re-solve. Return the end point."""
    point = values.copy()
    pinned, updates = np.zeros(len(values), bool), np.zeros((0, len(values)))
    for _ in range(MAX_PINNED):
        crossing = np.flatnonzero(is_nonsmooth & ~pinned & ((point + step) * values < 0))
        if not len(crossing):
            point += step
            break
        fractions = -point[crossing] / step[crossing]
        member = crossing[fractions.argmin()]
        point += fractions.min() * step
        step *= 1 - fractions.min()
        pinned[member] = True
        # Holding one more coefficient at zero takes a rank-one term off the inverse Hessian.
        response = solve(np.eye(1, len(values), member)[0]) - updates[:, member] @ updates
        if response[member] <= 0:
            break
        step -= response * (step[member] / response[member])
        updates = np.vstack([updates, response / np.sqrt(response[member])])
    return np.where(pinned, 0.0, point)
