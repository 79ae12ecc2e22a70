"""Warm-started continuation of one response's solution over decreasing lambdas."""

from dataclasses import dataclass

import numpy as np

from engine.lasso.solver import descent
from engine.lasso.solver.columns import ColumnCache
from engine.lasso.solver.cox_loss import CoxLoss
from engine.lasso.solver.layout import Layout
from engine.lasso.solver.losses import LogisticLoss, SquaredLoss
from engine.lasso.solver.quadratic import QuadraticModel, SolverState

MAX_ROUNDS = 100  # quadratic models minimised for one working set
MAX_EPOCHS = 10_000  # for one working set
GROUP_MARGIN = 0.985  # a group joins the working set when it is expected to enter by this fraction of lambda
MEMBER_MARGIN = 0.94  # likewise for a member of such a group
SMALL_CELLS = 20_000
MIN_ADDED_GROUPS = 50  # groups; beyond that a working set at most doubles at a time


@dataclass(frozen=True)
class NullFit:
    """The best fit in which every penalised coefficient is zero."""

    loss: SquaredLoss | LogisticLoss | CoxLoss
    unpenalised: np.ndarray  # coordinates in the basis of the unpenalised columns
    negative_gradient: np.ndarray  # shape (members,)
    largest_lambda: float


@dataclass(frozen=True)
class PathPoint:
    lam: float
    values: np.ndarray  # shape (members,)
    unpenalised: np.ndarray
    negative_gradient: np.ndarray
    converged: bool = True


class WorkingSet:
    """The members that may be non-zero, with their slice of each array."""

    def __init__(self, selected: np.ndarray, layout: Layout, columns: ColumnCache, alpha: float) -> None:
        self.selected, self.members = selected, selected.nonzero()[0]
        self.groups, indices = layout.groups.select_members(self.members), layout.columns[self.members]
        self.slots, self.column_norms = columns.fetch_slots(indices), columns.stored_norms[indices]
        self.group_weights = (1 - alpha) * self.groups.weights
        self.model: QuadraticModel | None = None


class PathSolver:
    def __init__(self, columns: ColumnCache, layout: Layout, alpha: float, start: NullFit, state: SolverState) -> None:
        self.columns, self.layout, self.alpha, self.loss, self.state = columns, layout, alpha, start.loss, state
        self.basis = columns.basis[: 0 if self.loss.is_quadratic else None]
        self.group_weights = (1 - alpha) * layout.groups.weights
        self.column_norms = np.zeros(len(layout.columns))  # known once a member has been in a working set
        self.values, self.unpenalised = np.zeros(len(layout.columns)), start.unpenalised[: len(self.basis)]
        self.predictor = self.unpenalised @ self.basis
        self.noise = self.loss.noise  # rounding error of the gradient for a unit-norm column
        self.last = self.before_last = PathPoint(
            start.largest_lambda, self.values.copy(), self.unpenalised, start.negative_gradient
        )
        self.working_set = WorkingSet(np.full(len(self.values), not state.accelerate), layout, columns, alpha)

    def solve_for_lambda(self, lam: float) -> PathPoint:
        """Solve for `lam`, which must not exceed the last one, via intermediate lambdas if it is far below."""
        for _ in range(40 if lam else 10):
            if lam >= 0.4 * self.last.lam:
                break
            self._solve_point(0.5 * self.last.lam, 1e-2)
        if lam < self.last.lam:
            self._solve_point(lam, None)
        return self.last

    def _solve_point(self, lam: float, loose_tolerance: float | None) -> None:
        last = self.last
        if self.state.accelerate:
            self._extrapolate_path(lam, loose_tolerance)
        while True:
            tolerance = loose_tolerance or self._get_tolerance()
            converged, working_gradient = self._solve_working_set(lam, tolerance)
            if len(working_gradient) == len(self.values):
                negative_gradient = working_gradient
                break
            negative_gradient = self.columns.scan_columns(self.loss.compute_residual(self.predictor))[
                self.layout.columns
            ]
            negative_gradient[self.working_set.members] = working_gradient
            if not converged or self._compute_violations(negative_gradient, lam)[0] <= tolerance * lam:
                break
            if not self._set_working_set(self._expand_working_set(self.working_set.selected, negative_gradient, lam)):
                converged = False
                break
        self.before_last, self.last = (
            last,
            PathPoint(lam, self.values.copy(), self.unpenalised, negative_gradient, converged),
        )

    def _get_tolerance(self) -> float:
        """Return the tolerance, tightened for a small working set, where precision is cheap."""
        is_small = len(self.working_set.members) * len(self.predictor) < SMALL_CELLS
        return self.state.tolerance * (1e-2 if is_small else 1.0)

    def _extrapolate_path(self, lam: float, loose_tolerance: float | None) -> None:
        """Extrapolate the path linearly to `lam`, to select the working set and a warm start."""
        last, before = self.last, self.before_last
        step_ratio = min((last.lam - lam) / (before.lam - last.lam), 2.0) if before.lam > last.lam else 0.0
        self._set_working_set(
            self._expand_working_set(
                self.values != 0,
                last.negative_gradient + step_ratio * (last.negative_gradient - before.negative_gradient),
                lam,
            )
        )
        members = self.working_set.members
        current = last.values[members]
        guess = current + step_ratio * (current - before.values[members])
        guess[guess * current <= 0] = 0.0
        if not self.loss.is_quadratic:
            self._search_line(
                guess - current, step_ratio * (last.unpenalised - before.unpenalised), lam, max_attempts=1
            )
        elif step_ratio and lam:  # the model is exact and its gradient is known, so descent can start at the guess
            # The last gradient comes from a scan, whose rounding varies with column order. With more members than
            # samples the Hessian is singular, and a Newton step would amplify that difference up to the tolerance.
            negative_gradient = self.columns.correlate_columns(
                self.working_set.slots, self.loss.compute_residual(self.predictor)
            )
            self._take_model_step(
                guess, negative_gradient, last.unpenalised, 0.0, lam, 0.8 * (loose_tolerance or self._get_tolerance())
            )

    def _compute_violations(self, negative_gradient: np.ndarray, lam: float) -> tuple[float, np.ndarray]:
        violations, starts = np.empty(len(self.group_weights)), self.layout.groups.starts
        arguments = (self.noise, self.column_norms, starts, self.alpha, self.group_weights, lam, violations)
        return descent.compute_violations(negative_gradient, self.values, *arguments), violations

    def _expand_working_set(self, current: np.ndarray, negative_gradient: np.ndarray, lam: float) -> np.ndarray:
        """Return the mask `current` plus the members that `negative_gradient` activates, or nearly, at `lam`."""
        group_indices, excess = (
            self.layout.groups.group_indices,
            self._compute_violations(negative_gradient, GROUP_MARGIN * lam)[1],
        )
        is_active = np.zeros(len(excess), bool)
        is_active[group_indices[current]] = True
        excess[is_active] = 0.0
        entering, max_added = excess > 0, max(MIN_ADDED_GROUPS, int(is_active.sum()))
        if np.count_nonzero(entering) > max_added:
            entering = excess >= np.partition(excess, -max_added)[-max_added]
        return current | (
            (is_active | entering)[group_indices] & (np.abs(negative_gradient) >= MEMBER_MARGIN * self.alpha * lam)
        )

    def _set_working_set(self, selected: np.ndarray) -> bool:
        changed = bool((selected != self.working_set.selected).any())
        if changed:
            self.working_set.model = None  # frees its memory first
            self.working_set = WorkingSet(selected, self.layout, self.columns, self.alpha)
            self.column_norms[self.working_set.members] = self.working_set.column_norms
        return changed

    def _solve_working_set(self, lam: float, tolerance: float) -> tuple[bool, np.ndarray]:
        """Take proximal Newton steps up to `tolerance`. Return (converged, negative gradient)."""
        working_set, last_epoch = self.working_set, self.state.epochs + MAX_EPOCHS
        violations, previous, target = np.empty(len(working_set.group_weights)), 0.0, 0.8 * tolerance
        for rounds_left in range(MAX_ROUNDS, -1, -1):
            self.state.check_cancelled()
            residual, values = self.loss.compute_residual(self.predictor), self.values[working_set.members]
            negative_gradient, unpenalised_descent = (
                self.columns.correlate_columns(working_set.slots, residual),
                self.basis @ residual,
            )
            self.noise = (
                self.loss.noise + 1e-15 * float(np.abs(values) @ working_set.column_norms) / self.loss.sample_count
            )
            penalties = (working_set.groups.starts, self.alpha, working_set.group_weights, lam)
            max_violation = descent.compute_violations(
                negative_gradient, values, self.noise, working_set.column_norms, *penalties, violations
            )
            if len(unpenalised_descent) and len(values):  # scaled to the norm of the penalised columns
                max_violation = max(
                    max_violation, (np.abs(unpenalised_descent).max() - self.noise) * working_set.column_norms.max()
                )
            if max_violation <= tolerance * lam or not rounds_left or self.state.epochs > last_epoch:
                break
            if not self.loss.is_quadratic and max_violation > 0.05 * previous:  # its weights are out of date
                working_set.model = None
            # Solve the model only to this fraction of the current violations.
            forcing_term, norms = 1e-5 if self.loss.is_quadratic else 1e-2, self._get_model().norms
            unit_violations = violations * (self.alpha + working_set.group_weights) / np.where(norms > 0, norms, np.inf)
            self._take_model_step(
                values,
                negative_gradient,
                unpenalised_descent,
                forcing_term * max(unit_violations.max(), 0.0),
                lam,
                target,
            )
            if forcing_term * max_violation < target * lam:  # if this round fails, the inner tolerance was too loose
                target *= 0.3
            previous = max_violation
        return max_violation <= tolerance * lam, negative_gradient

    def _get_model(self) -> QuadraticModel:
        working_set = self.working_set
        if working_set.model is None:
            store, slots, weights, basis = self.loss.factor_hessian(
                self.predictor, self.columns.store, working_set.slots, self.basis
            )
            working_set.model = QuadraticModel(store, slots, working_set.groups, weights, basis)
        return working_set.model

    def _take_model_step(
        self,
        guess: np.ndarray,
        negative_gradient: np.ndarray,
        unpenalised_descent: np.ndarray,
        slack: float,
        lam: float,
        target: float,
    ) -> None:
        """Minimise the model from `guess` and move there, ignoring violations below `slack` per unit column norm."""
        working_set, model = self.working_set, self._get_model()
        floors = 0.1 * self.noise * working_set.column_norms + slack * model.scales
        penalties = (self.alpha * lam, lam * working_set.group_weights)
        steps = model.minimise(
            self.values[working_set.members],
            guess,
            negative_gradient,
            unpenalised_descent,
            floors,
            *penalties,
            target,
            self.state,
        )
        self._search_line(*steps, lam, max_attempts=40)

    def _search_line(self, step: np.ndarray, unpenalised_step: np.ndarray, lam: float, max_attempts: int) -> None:
        """Take `step`, halving it until the objective decreases, with at most `max_attempts` attempts."""
        working_set = self.working_set
        values = self.values[working_set.members]
        penalties = (working_set.groups.starts, self.alpha * lam, lam * working_set.group_weights)
        predictor_step = self.columns.combine_columns(working_set.slots, step) + unpenalised_step @ self.basis
        current = descent.compute_penalty(values, *penalties)
        for _ in range(max_attempts):
            moved = values + step
            if self.loss.compute_change(self.predictor, predictor_step) + descent.compute_penalty(
                moved, *penalties
            ) <= current * (1 + 1e-14):
                self.values[working_set.members] = moved
                self.unpenalised, self.predictor = self.unpenalised + unpenalised_step, self.predictor + predictor_step
                return
            step, unpenalised_step, predictor_step = step / 2, unpenalised_step / 2, predictor_step / 2
