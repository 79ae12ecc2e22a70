"""The validated optimisation problem."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from engine.errors import InputError
from engine.lasso.solver.columns import DEPENDENCE_TOLERANCE, UnpenalisedBasis, project_columns, project_out
from engine.lasso.solver.continuation import NullFit
from engine.lasso.solver.cox_loss import CoxLoss
from engine.lasso.solver.layout import Layout, build_layout, rank_columns
from engine.lasso.solver.losses import LogisticLoss, SquaredLoss

Loss = Literal["squared", "logistic", "one-against-rest", "cox"]
MAX_COLUMN_NORM = 1e30  # the descent stores columns as float32
MAX_MEAN_TO_SD = 1_000_000  # in a model without an intercept


class Problem:
    """X may be float32 or float64, in any layout, and is neither copied nor changed.

    `groups` lists the column positions of each group. They may overlap: a column then has a part in each of its groups,
    each penalised there, and its coefficient is their sum. A column that is neither in a group nor `unpenalised` is
    left out. `y` holds numbers, 0 and 1, or codes from 0 to `classes` - 1, according to the loss. For "cox" its
    columns are the time, the event indicator and, optionally, an integer stratum; the intercept then has no meaning.
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: Sequence[Sequence[int] | np.ndarray],
        alpha: float,
        loss: Loss = "squared",
        unpenalised: Sequence[int] | np.ndarray = (),
        intercept: bool = True,
        classes: int | None = None,
    ) -> None:
        if not isinstance(alpha, int | float | np.number) or not 0 <= alpha <= 1:
            raise InputError(f"alpha is {alpha!r}.", "Give a number from 0 to 1.")
        self.X, self.alpha, self.loss = to_float_array(X, "X"), float(alpha), loss
        self.column_norms = _compute_column_norms(self.X)
        self.responses = _encode_responses(to_float_array(y, "y").astype(float), len(self.X), loss, classes)
        self.members = _validate_indices(
            np.concatenate([*filter(len, groups), np.zeros(0, int)]), self.X.shape[1], "A group"
        )
        self.sizes = np.array([len(group) for group in groups if len(group)], np.int64)
        covariates = np.unique(_validate_indices(np.asarray(unpenalised), self.X.shape[1], "`unpenalised`"))
        self.covariates = covariates[np.argsort(rank_columns(self.X[:, covariates])[0])]
        self.unpenalised = UnpenalisedBasis(self.X[:, self.covariates], intercept)
        if not intercept:
            self._check_column_means()

    def _check_column_means(self) -> None:
        """Without an intercept, columns whose means dwarf their SDs are parallel in the descent's float32."""
        sums = np.abs(self.X.sum(axis=0, dtype=float))
        columns = np.intersect1d(np.flatnonzero(sums > 0.999 * np.sqrt(len(self.X)) * self.column_norms), self.members)
        ratios = np.empty(len(columns))
        for chunk, rows, norms in project_columns(self.X, columns, self.unpenalised.basis, self.column_norms):
            ratios[chunk] = np.where(norms > 0, rows.std(axis=1), 1) / np.where(
                norms > 0, norms / len(self.X) ** 0.5, 1
            )
        is_parallel = ratios < 1 / MAX_MEAN_TO_SD
        if is_parallel.sum() > 1 and ratios[is_parallel].max() > DEPENDENCE_TOLERANCE:
            first, second = columns[is_parallel][:2]
            raise InputError(
                f"Columns {first} and {second} of X have means over {MAX_MEAN_TO_SD:,} times their SD, and the model "
                "has no intercept.",
                "Centre the columns and y, or fit an intercept.",
            )

    @property
    def largest_lambda(self) -> float:
        """The smallest lambda at which every penalised coefficient is zero; 0 if the residual is zero."""
        return max(start.largest_lambda for start in self.null_fits)

    @cached_property
    def layout(self) -> Layout:
        return build_layout(self.X, self.members, np.ones_like(self.members) if self.alpha == 1 else self.sizes)

    @cached_property
    def null_fits(self) -> list[NullFit]:
        return [self._fit_null_model(y) for y in self.responses]

    def _fit_null_model(self, y: np.ndarray) -> NullFit:
        basis, sample_count = self.unpenalised.basis, len(y)
        loss: SquaredLoss | LogisticLoss | CoxLoss
        if self.loss == "squared":
            loss, free = SquaredLoss(project_out(project_out(y, basis), basis), sample_count), basis @ y
            residual = loss.y / sample_count
            is_explained = np.linalg.norm(loss.y) <= DEPENDENCE_TOLERANCE * np.linalg.norm(y)
        else:
            loss = CoxLoss(y) if self.loss == "cox" else LogisticLoss(y)
            free = _fit_unpenalised(loss, basis)
            residual = project_out(loss.compute_residual(free @ basis), basis)
            is_explained = loss.is_separated(free @ basis)
        groups, columns = self.layout.groups, self.layout.columns
        if is_explained:
            return NullFit(loss, free, np.zeros(len(columns)), 0.0)
        negative_gradient = (residual @ self.X if self.X.dtype == float else np.einsum("i,ij->j", residual, self.X))[
            columns
        ]
        # The error of that product grows with a column's mean and varies with its index. Recompute it where it may be
        # only noise, and in the groups that determine the largest lambda.
        is_uncertain = np.abs(negative_gradient) <= loss.noise * self.column_norms[columns]
        negative_gradient[is_uncertain] = self._compute_exact_negative_gradient(
            columns[is_uncertain], residual, loss.noise
        )
        if self.X.dtype == np.float32:  # einsum rounds every column alike, and float64 sums absorb any float32 mean
            return NullFit(loss, free, negative_gradient, groups.compute_max_lambda(negative_gradient, self.alpha))
        lam = 0.99 * groups.compute_max_lambda(negative_gradient, self.alpha)
        norms = np.sqrt(groups.sum_by_group(np.maximum(np.abs(negative_gradient) - self.alpha * lam, 0.0) ** 2))
        is_leading = groups.broadcast_to_members(norms > (1 - self.alpha) * lam * groups.weights)
        negative_gradient[is_leading] = self._compute_exact_negative_gradient(columns[is_leading], residual, loss.noise)
        return NullFit(
            loss, free, negative_gradient, groups.compute_max_lambda(negative_gradient * is_leading, self.alpha)
        )

    def _compute_exact_negative_gradient(self, columns: np.ndarray, residual: np.ndarray, noise: float) -> np.ndarray:
        """Return the negative gradient of the projected `columns`; 0 where it is below `noise` times their norm."""
        negative_gradient = np.empty(len(columns))
        for chunk, rows, norms in project_columns(self.X, columns, self.unpenalised.basis, self.column_norms):
            products = rows @ residual
            negative_gradient[chunk] = np.where(np.abs(products) > noise * norms, products, 0.0)
        return negative_gradient


def _fit_unpenalised(loss: LogisticLoss | CoxLoss, basis: np.ndarray) -> np.ndarray:
    """Unlike `minimize_newton`, test steps by `loss.change`, which resolves them down to the solver's noise level."""
    free = np.zeros(len(basis))
    for _ in range(200):
        predictor = free @ basis
        pull = basis @ loss.compute_residual(predictor)
        if np.linalg.norm(pull) <= 1e-4 * loss.noise or not len(basis):
            break
        *_, weights, rows = loss.factor_hessian(predictor, basis, np.arange(0), basis)
        step = np.linalg.solve((rows * weights) @ rows.T, pull)
        share = next(
            (share for share in 0.5 ** np.arange(40) if loss.compute_change(predictor, share * step @ basis) < 0), 0
        )
        if not share:
            break
        free = free + share * step
    return free


def to_float_array(values: ArrayLike, name: str) -> np.ndarray:
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError
        return array if array.dtype == np.float32 else array.astype(float, copy=False)
    except TypeError, ValueError:
        raise InputError(f"{name} is not a dense array of real numbers.", "Convert it to one.") from None


def _compute_column_norms(X: np.ndarray) -> np.ndarray:
    if X.ndim != 2 or not X.size:
        raise InputError(f"X has the shape {X.shape}.", "Give a row for each sample and a column for each feature.")
    column_norms = np.sqrt(np.einsum("ij,ij->j", X, X), dtype=float)
    for column in np.flatnonzero(~(column_norms < MAX_COLUMN_NORM))[:1]:
        if np.isfinite(X[:, column]).all():
            raise InputError(f"Column {column} of X holds numbers too large to work with.", "Rescale it.")
        raise InputError(f"Column {column} of X has missing or infinite values.", "Fill them in, or drop those rows.")
    return column_norms


def _encode_responses(y: np.ndarray, sample_count: int, loss: Loss, classes: int | None) -> list[np.ndarray]:
    if loss not in get_args(Loss):
        raise InputError(f"There is no loss named {loss!r}.", f"Choose from {', '.join(get_args(Loss))}.")
    if loss == "cox":
        if y.shape not in ((sample_count, 2), (sample_count, 3)) or not np.isfinite(y).all() or {*y[:, 1]} - {0, 1}:
            raise InputError("y does not hold survival times.", "Give a time and a 0 or 1 event for each row of X.")
        return [y]
    if y.shape not in ((sample_count,), (sample_count, 1)):
        raise InputError(f"y has the shape {y.shape}, and X has {sample_count} rows.", "Give one value for each row.")
    y = y.ravel()
    if not (np.abs(y) < MAX_COLUMN_NORM).all():
        raise InputError("y has missing, infinite or enormous values.", "Drop those rows.")
    if loss == "squared":
        return [y]
    classes = 2 if loss == "logistic" else classes or min(int(y.max()) + 1, sample_count)
    if not np.isin(y, np.arange(classes)).all():
        raise InputError(f"y holds values other than the codes 0 to {classes - 1}.", "Number the classes from 0.")
    return [y] if loss == "logistic" else [(y == code).astype(float) for code in range(classes)]


def _validate_indices(indices: np.ndarray, column_count: int, name: str) -> np.ndarray:
    if indices.size and (indices.dtype.kind not in "iu" or indices.min() < 0 or indices.max() >= column_count):
        raise InputError(
            f"{name} names a column that X does not have.", f"Give positions from 0 to {column_count - 1}."
        )
    return indices.astype(np.int64)
