"""Solutions along a list of lambdas."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from engine.errors import InputError, create_unknown_name_error
from engine.lasso.solver.columns import ColumnCache, compress_rows
from engine.lasso.solver.continuation import NullFit, PathSolver
from engine.lasso.solver.losses import SquaredLoss
from engine.lasso.solver.problem import Problem, to_float_array
from engine.lasso.solver.quadratic import SolverState

LARGE_CELLS = 200_000
MAX_GRAM_COLUMNS = 1500  # columns; factoring more would hold the GIL for too long


class ConvergenceWarning(UserWarning):
    """A fit stopped short of the accuracy that was asked for."""


@dataclass(frozen=True)
class Path:
    """The first axis follows the lambdas as they were given. The second is the class, or has length 1."""

    lambdas: np.ndarray
    coefficients: np.ndarray  # lambdas x classes x columns
    intercepts: np.ndarray  # lambdas x classes
    parts: np.ndarray  # lambdas x classes x the members of all groups, as listed; without overlap, the coefficients
    converged: np.ndarray  # for each lambda
    epochs: int
    checks: int  # visits to a group that was zero
    skipped: int  # checks that the upper bound made unnecessary

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the linear predictors, shape (lambdas, rows, classes), for `X` (rows, columns)."""
        used = np.flatnonzero(self.coefficients.any(axis=(0, 1)))
        return X[:, used].astype(float) @ self.coefficients[:, :, used].transpose(0, 2, 1) + self.intercepts[:, None]

    def warn_unless_converged(self, category: type[Warning] = ConvergenceWarning) -> None:
        if not self.converged.all():
            failed = ", ".join(f"{lam:.3g}" for lam in self.lambdas[~self.converged])
            message = f"The fit did not converge at lambda = {failed}. Standardise the columns, or raise lambda."
            warnings.warn(message, category, stacklevel=3)


def solve_path(
    problem: Problem,
    lambdas: ArrayLike,
    *,
    tolerance: float | None = None,
    skip: bool = True,
    accelerate: bool = True,
    check: Callable[[], None] = lambda: None,
) -> Path:
    """Solve for each lambda, in any order. `check` is called at every epoch, and may raise to cancel.

    A fit has converged when no group's gradient misses its optimality condition by more than `tolerance` times the
    group's penalty weight, rounding aside. The duality gap is then at most about 2 * tolerance * the objective.
    By default it is 1e-6, or 3e-5 for a large table; the objective's own error is nearer the square of that.
    `skip` turns the upper-bound skip on. Without `accelerate`, this is plain descent over all groups from warm starts.
    """
    lambdas = np.atleast_1d(to_float_array(lambdas, "lambdas")).astype(float)
    if lambdas.ndim != 1 or not (np.isfinite(lambdas) & (lambdas >= 0)).all():
        raise InputError("A lambda is negative, missing or infinite.", "Give a flat list of numbers from 0 upwards.")
    if tolerance is None:
        tolerance = 3e-5 if problem.X.size > LARGE_CELLS else 1e-6
    if not 0 < tolerance < 1:
        raise InputError(f"The tolerance is {tolerance}.", "Give a number between 0 and 1, such as 1e-6.")
    state, layout, unpenalised = SolverState(tolerance, skip, accelerate, check), problem.layout, problem.unpenalised
    columns, null_fits = _prepare_columns(problem, state, len(lambdas))
    shape, column_count = (len(lambdas), len(null_fits)), problem.X.shape[1]
    coefficients, parts = np.zeros((*shape, column_count)), np.zeros((*shape, len(problem.members)))
    free, converged = np.zeros((*shape, len(unpenalised.basis))), np.ones(len(lambdas), bool)
    for response, null_fit in enumerate(null_fits):
        solver = PathSolver(columns, layout, problem.alpha, null_fit, state)
        for index in np.argsort(-lambdas):
            point = solver.solve_for_lambda(float(lambdas[index]))
            parts[index, response] = point.values[layout.sources] * layout.fractions
            coefficients[index, response] = np.bincount(problem.members, parts[index, response], column_count)
            free[index, response] = null_fit.unpenalised if null_fit.loss.is_quadratic else point.unpenalised
            converged[index] &= point.converged
    if len(unpenalised.basis):  # the penalised columns were fitted with the unpenalised ones projected out
        free -= coefficients @ np.einsum("ki,ij->jk", unpenalised.basis, problem.X)
    coefficients[:, :, problem.covariates] += free @ unpenalised.to_coefficients
    checks, skipped, _ = state.counts.tolist()
    return Path(lambdas, coefficients, free @ unpenalised.to_intercept, parts, converged, state.epochs, checks, skipped)


def _prepare_columns(problem: Problem, state: SolverState, fit_count: int) -> tuple[ColumnCache, list[NullFit]]:
    X, basis, null_fit = problem.X, problem.unpenalised.basis, problem.null_fits[0]
    is_tall = len(X) >= 2 * X.shape[1] and X.shape[1] <= min(MAX_GRAM_COLUMNS, 300 * fit_count)
    if state.accelerate and is_tall and isinstance(null_fit.loss, SquaredLoss):
        compressed = compress_rows(X, null_fit.loss.y, basis, problem.column_norms, state.check_cancelled)
        if compressed is not None:
            square, y = compressed
            loss = SquaredLoss(y, len(X))
            return ColumnCache(square, np.zeros((0, len(y))), problem.column_norms), [replace(null_fit, loss=loss)]
    return ColumnCache(X, basis, problem.column_norms, fit_count * len(problem.null_fits)), problem.null_fits


def group_columns_by_label(
    labels: Iterable[Any] | None, column_count: int, names: Iterable[Any] | None = None
) -> list[list[int]]:
    """Return the column indices of each group, given a label per column. A missing label makes a singleton group.

    A mapping, or a Series that is indexed by the columns' `names`, is matched by name.
    """
    if labels is None:
        return [[column] for column in range(column_count)]
    labels = _align_labels(labels, list(range(column_count) if names is None else names))
    groups: dict[Any, list[int]] = defaultdict(list)
    try:
        if isinstance(labels, str | set):
            raise TypeError
        for column, label in enumerate(labels.tolist() if isinstance(labels, np.ndarray) else labels):
            groups[object() if _is_missing(label) else label].append(column)
    except TypeError:
        raise InputError("groups is not a flat list of labels.", "Give one label for each column of X.") from None
    if (count := sum(map(len, groups.values()))) != column_count:
        raise InputError(
            f"groups has {count} labels, and X has {column_count} columns.", "Give one label for each column."
        )
    return list(groups.values())


def _align_labels(labels: Any, names: list[Any]) -> Any:
    if not hasattr(labels, "keys"):
        return labels
    keys, known = list(labels.keys()), set(names)
    both_named = all(isinstance(name, str) for name in (*keys, *names))
    if not (isinstance(labels, Mapping) or both_named or set(keys) == known) or len(set(keys)) < len(keys):
        return labels
    for key in keys:
        if key not in known:
            raise create_unknown_name_error("column", str(key), map(str, names))
    return [labels.get(name) for name in names]


def _is_missing(label: Any) -> bool:
    """Return whether `label` is None, NaN or pandas' NA, whose self-comparison is not a bool."""
    return label is None or not isinstance(same := label == label, bool | np.bool_) or not same


def lasso_path(
    X: ArrayLike, y: ArrayLike, groups: Iterable[Any] | None, alpha: float, lambdas: ArrayLike
) -> np.ndarray:
    """Return the coefficients, shape (lambdas, columns): squared loss, X and y as given, no intercept.

    `groups` holds a label for each column, or maps names to labels. Non-convergence emits a `ConvergenceWarning`.
    """
    names, X = getattr(X, "columns", None), to_float_array(X, "X")
    members = group_columns_by_label(groups, X.shape[1], names) if X.ndim == 2 else []
    path = solve_path(Problem(X, y, members, alpha, intercept=False), lambdas)
    path.warn_unless_converged()
    return path.coefficients[:, 0]
