"""The sparse group lasso as scikit-learn estimators. The window and the command line never import this module."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, softmax
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from engine.errors import InputError
from engine.lasso import solver

FLOATS = [np.float64, np.float32]


class ConvergenceWarning(solver.ConvergenceWarning, exceptions.ConvergenceWarning):
    """A filter for either the solver's warning or scikit-learn's catches this one."""


def _is_index_list(group: Any) -> bool:
    if isinstance(group, tuple):  # which might be a label, such as a lineage
        return all(isinstance(item, int | np.integer) for item in group)
    return isinstance(group, list | range | np.ndarray)


class _Estimator(BaseEstimator):
    def __init__(
        self,
        groups: Iterable[Any] | None = None,
        alpha: float = 0.5,
        lam: float = 0.01,
        *,
        unpenalised: Sequence[int] = (),
        fit_intercept: bool = True,
        tol: float = 1e-6,
    ) -> None:
        self.groups = groups
        self.alpha = alpha
        self.lam = lam
        self.unpenalised = unpenalised
        self.fit_intercept = fit_intercept
        self.tol = tol

    def _solve_problem(self, X: np.ndarray, y: np.ndarray, loss: solver.Loss) -> tuple[np.ndarray, np.ndarray]:
        if np.ndim(self.lam):
            raise InputError("lam is not a single number.", "For several lambdas, use lasso_path.")
        problem = solver.Problem(
            X, y, self._resolve_groups(X.shape[1]), self.alpha, loss, self.unpenalised, self.fit_intercept
        )
        path = solver.solve_path(problem, self.lam, tolerance=self.tol)
        path.warn_unless_converged(ConvergenceWarning)
        self.converged_, self.n_iter_ = bool(path.converged[0]), path.epochs
        return path.coefficients[0], path.intercepts[0]

    def _resolve_groups(self, width: int) -> list[list[int]]:
        given = self.groups
        if isinstance(given, list | tuple) and all(map(_is_index_list, given)):
            groups = [list(group) for group in given]
            groups += [[column] for column in sorted(set(range(width)).difference(*groups))]
        else:
            groups = solver.group_columns_by_label(given, width, getattr(self, "feature_names_in_", None))
        unpenalised_columns = set(self.unpenalised)
        return [[column for column in group if column not in unpenalised_columns] for group in groups]

    def _compute_linear_predictor(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=FLOATS, reset=False) @ self.coef_.T + self.intercept_


class SparseGroupLasso(RegressorMixin, _Estimator):
    """Minimises  |y - Xb|^2 / (2n) + alpha lam |b|_1 + (1 - alpha) lam sum over groups of sqrt(size) |b_g|_2.

    X is used as given, so standardise it first unless its columns share a unit.

    Parameters
    ----------
    groups : a label for each column; a mapping from column names to labels; or lists of column indices, which may
        overlap. A column in no group is its own.
    alpha : from 0, the group lasso, to 1, the lasso. It is not scikit-learn's `alpha`, whose part `lam` plays.
    lam : the strength of the penalty.
    unpenalised : indices of columns that are always in the model.
    fit_intercept : whether to fit an unpenalised intercept.
    tol : the maximum violation of a group's optimality condition, as a fraction of its penalty weight.

    Attributes
    ----------
    coef_, intercept_, converged_, n_iter_ (epochs of descent)
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, outcome = validate_data(self, X, y, dtype=FLOATS, y_numeric=True)
        coefficients, intercepts = self._solve_problem(table, outcome, "squared")
        self.coef_, self.intercept_ = coefficients[0], float(intercepts[0])
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._compute_linear_predictor(X)


class SparseGroupLassoClassifier(ClassifierMixin, _Estimator):
    """`SparseGroupLasso` with the mean log-loss. More than two classes are fitted each against the rest.

    `coef_` has a row for each class, or with two classes one row, for the second of `classes_`.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, labels = validate_data(self, X, y, dtype=FLOATS)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has only one class.", "Give samples of at least two.")
        loss: solver.Loss = "logistic" if len(self.classes_) == 2 else "one-against-rest"
        self.coef_, self.intercept_ = self._solve_problem(table, codes, loss)
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        scores = self._compute_linear_predictor(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        scores = self._compute_linear_predictor(X)
        return expit(scores * [-1, 1]) if scores.shape[1] == 1 else softmax(log_expit(scores), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]
