"""The loss as a quadratic in the working set's coefficients, and its penalised minimum."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import cycle, islice

import numpy as np

from engine.lasso.solver import descent, newton
from engine.lasso.solver.layout import Groups
from engine.parallel import split_range

EPOCHS_PER_SLOPE = 2000
NEWTON_DELAY_EPOCHS = 30  # epochs before a Newton step is taken, in addition to its cost
BLAS_ADVANTAGE = 12  # how many times faster a product of matrices multiplies than descent does
MAX_COUPLING_CELLS = 4_000_000  # cells


@dataclass
class SolverState:
    """Solver options and work counters for one path."""

    tolerance: float
    skip: bool
    accelerate: bool
    check_cancelled: Callable[[], None]
    epochs: int = 0
    blocks_compared: int = 0  # block count of the working set when `is_correlated` was last estimated
    is_correlated: bool = False
    # Visits to zero groups; visits skipped by the bound; columns checked whose group stayed zero.
    counts: np.ndarray = field(default_factory=lambda: np.zeros(3, np.int64))


def allocate_aligned(shape: tuple[int, ...], dtype: type = float) -> np.ndarray:
    """Return an uninitialised, cache-line-aligned array. Vector loads that straddle two lines take twice as long."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % 64)


class QuadraticModel:
    """The columns are kept as float32, which halves the memory that each epoch reads.

    That rounds the curvature only. The slope is exact, so repeating from a fresh slope reaches full precision.
    """

    def __init__(
        self, store: np.ndarray, slots: np.ndarray, groups: Groups, weights: np.ndarray, basis: np.ndarray
    ) -> None:
        self.groups = groups
        sqrt_weights = np.sqrt(weights)
        weighted = basis * sqrt_weights
        # The unpenalised coefficients are solved for in closed form, and so drop out of the descent.
        self.whitening = np.linalg.inv(np.asarray(np.linalg.qr(weighted.T, "r")).T) if len(basis) else np.eye(0)
        padded = -(-len(sqrt_weights) // 16) * 16  # whole cache lines
        self.design = allocate_aligned((len(slots), padded), np.float32)
        self.loadings = np.empty((len(slots), len(basis)))
        self.blocks = allocate_aligned((len(slots), descent.BLOCK_SIZE))
        self.blocks.fill(0.0)
        members, column = np.arange(len(slots)), allocate_aligned((padded,))
        column.fill(0.0)
        offsets = (members - groups.broadcast_to_members(groups.starts[:-1])) % descent.BLOCK_SIZE
        basis = self.whitening @ weighted
        descent.build_weighted_design(
            store, slots, offsets, sqrt_weights, basis, column, self.design, self.loadings, self.blocks
        )
        squares, self._block_starts = self.blocks[members, offsets], (offsets == 0).nonzero()[0]
        self.scales, self.norms = np.sqrt(squares), np.sqrt(groups.sum_by_group(squares))
        self.coupling = np.empty((0, len(self.norms)))
        self.rows = np.full(len(self.norms), -1)
        self._wasted_checks = 0

    def minimise(
        self,
        origin: np.ndarray,
        guess: np.ndarray,
        negative_gradient: np.ndarray,
        unpenalised_descent: np.ndarray,
        floors: np.ndarray,
        l1: float,
        l2: np.ndarray,
        target: float,
        state: SolverState,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the steps of the penalised and unpenalised coefficients after which no violation exceeds `target`.

        `origin`, `guess`, `negative_gradient` and `floors` have shape (members,); `l2` has shape (groups,).
        """
        unpenalised_descent = self.whitening @ unpenalised_descent
        slope = negative_gradient - self.loadings @ unpenalised_descent
        values, (members, length), memory = guess.copy(), self.design.shape, descent.ANDERSON_DEPTH
        vectors, local = allocate_aligned((2 + memory, length)), allocate_aligned((2, descent.BLOCK_SIZE))
        shift, image, shifts = vectors[0], vectors[1], vectors[2:]
        shift[:] = (origin - guess).astype(np.float32) @ self.design if (origin != guess).any() else 0.0
        local.fill(0.0)
        bounds = np.full(len(l2) + 1, np.inf)
        bounds[-1] = 0.0
        self._update_couplings(values)
        scratch = np.empty((3, members))
        scratch[2] = values
        shared = (self.design, slope, shift, values, self.groups.starts, l1, l2, bounds, scratch, image)
        skipping = (state.skip, self.coupling, self.rows, self.norms, state.counts)
        for_sweep = (*shared, self.blocks, floors, local, *skipping)
        history = (self.scales, np.empty((2, memory, members)), shifts, np.empty((3, memory, memory)))
        orders = self._choose_group_orders(state)
        initial_wasted_checks, since_newton, cost = state.counts[2], 0, NEWTON_DELAY_EPOCHS + 0.0
        for order in islice(cycle(orders), EPOCHS_PER_SLOPE):
            state.check_cancelled()
            state.epochs += 1
            if descent.run_epoch(*for_sweep, order, order is not orders[0]) <= target:
                break
            if state.accelerate and order is orders[-1]:
                descent.extrapolate_anderson(*shared, *history, since_newton // len(orders))
                since_newton += len(orders)
                if since_newton >= cost and since_newton >= (cost := self._estimate_newton_epochs(values, l2)):
                    self._take_newton_step(slope, shift, values, l1, l2, state)
                    since_newton, bounds[:-1], scratch[2] = 0, np.inf, values
        if state.skip:
            self._wasted_checks += state.counts[2] - initial_wasted_checks
        step = values - origin
        return step, (unpenalised_descent - step @ self.loadings) @ self.whitening

    def _choose_group_orders(self, state: SolverState) -> list[np.ndarray]:
        """Return the group orders. A fixed order is slow for correlated blocks, so a permuted one is added."""
        forward, blocks = np.arange(len(self.norms)), len(self._block_starts)
        if state.accelerate and blocks >= max(8, 1.5 * state.blocks_compared):
            sample = self._block_starts[:: 1 + blocks // 24]
            units = self.design[sample] / np.maximum(self.scales[sample, None], 1e-300)
            mean_squared_cosine = (np.square(units @ units.T).sum() - len(sample)) / (len(sample) * (len(sample) - 1))
            state.blocks_compared, state.is_correlated = blocks, mean_squared_cosine > 0.01 + 1.5 / self.design.shape[1]
        return [forward, np.argsort(np.sin(forward**2.0))] if state.is_correlated else [forward]

    def _estimate_newton_epochs(self, values: np.ndarray, l2: np.ndarray) -> float:
        """Return a Newton step's cost in epochs. Waiting that long at most doubles the optimal time."""
        operation_count = newton.estimate_cost(
            int(np.count_nonzero(values)), self.design.shape[1], len(l2), bool(l2.all())
        )
        return NEWTON_DELAY_EPOCHS + operation_count / (BLAS_ADVANTAGE * 2 * self.design.size)

    def _take_newton_step(
        self, slope: np.ndarray, shift: np.ndarray, values: np.ndarray, l1: float, l2: np.ndarray, state: SolverState
    ) -> None:
        support = values.nonzero()[0]
        if not len(support):
            return
        groups, l2, start = (
            self.groups.select_members(support),
            l2[self.groups.sum_by_group(values != 0) > 0],
            values[support],
        )
        # einsum sums in float64 without making a float64 copy.
        negative_gradient, full_step = (
            (slope + np.einsum("ji,i->j", self.design, shift))[support],
            np.zeros(len(values)),
        )
        full_step[support] = step = newton.Support(
            self.design, support, start, groups, l1, l2, state.check_cancelled
        ).compute_step(negative_gradient)
        image, current = (
            np.einsum("j,ji->i", full_step, self.design),
            descent.compute_penalty(start, groups.starts, l1, l2),
        )
        for step_size in 0.5 ** np.arange(20):
            change = step_size * (0.5 * step_size * (image @ image) - negative_gradient @ step)
            if (
                change + descent.compute_penalty(start + step_size * step, groups.starts, l1, l2) - current
                <= 1e-15 * current
            ):
                values[support] += step_size * step
                shift -= step_size * image
                return

    def _update_couplings(self, values: np.ndarray) -> None:
        """Compute |K_gl|_F for the active groups l, once wasted checks have cost as much."""
        groups, members = self.groups, len(values)
        if self._wasted_checks * BLAS_ADVANTAGE < members:
            return
        new = np.flatnonzero((groups.sum_by_group(values != 0) > 0) & (self.rows < 0))
        cost = groups.sizes[new].sum() * members / BLAS_ADVANTAGE
        if self._wasted_checks < cost or (len(self.coupling) + len(new)) * len(self.rows) > MAX_COUPLING_CELLS:
            return
        self._wasted_checks -= cost
        squares = np.zeros((len(new), len(self.rows)))
        new_members = np.isin(groups.group_indices, new).nonzero()[0]
        for start, stop in split_range(len(new_members), 1 + MAX_COUPLING_CELLS // (4 * members)):
            chunk = new_members[start:stop]
            products = np.square(self.design[chunk] @ self.design.T, dtype=float)
            by_group = np.add.reduceat(products, groups.starts[:-1], axis=1)
            np.add.at(squares, new.searchsorted(groups.group_indices[chunk]), by_group)
        rounding = 1e-5 * np.outer(self.norms[new], self.norms)
        self.rows[new] = len(self.coupling) + np.arange(len(new))
        self.coupling = np.vstack([self.coupling, np.sqrt(squares) + rounding])
