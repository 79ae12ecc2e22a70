"""The solution depends neither on the column order nor on the column means."""

import numpy as np
import pytest

from engine.errors import InputError
from engine.lasso.solver import Problem, lasso_path, solve_path
from engine.methods.lasso.estimators import SparseGroupLasso, SparseGroupLassoClassifier


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("alpha", [0.5, 1])
def test_wide_fit_is_bitwise_invariant_to_column_order_and_memory_layout(simulate_data, seed, alpha):
    X, y, _ = simulate_data(25, 60, seed=seed)
    labels, order = np.arange(60) // 5, np.random.default_rng(seed).permutation(60)
    expected = lasso_path(X, y, labels, alpha, [0.5, 0.1, 0.01])[:, order]
    for permuted in np.ascontiguousarray(X[:, order]), np.asfortranarray(X[:, order]):
        np.testing.assert_array_equal(lasso_path(permuted, y, labels[order], alpha, [0.5, 0.1, 0.01]), expected)


@pytest.mark.parametrize("loss", ["squared", "logistic", "one-against-rest"])
@pytest.mark.parametrize("sample_count", [30, 200])
@pytest.mark.parametrize("unpenalised", [[], [0, 1]])
@pytest.mark.parametrize("mean", [1e6, 1e9, 1e11])
def test_column_means_change_only_the_intercept(simulate_data, loss, sample_count, unpenalised, mean):
    X, y, _ = simulate_data(sample_count, 20, loss)
    X = X + mean - mean
    groups = [[column, column + 1] for column in range(len(unpenalised), 20, 2)]
    centred, shifted = (Problem(X + offset, y, groups, 0.5, loss, unpenalised) for offset in (0, mean))
    lambdas, tolerance = centred.largest_lambda * np.array([0.9, 0.5, 0.1]), 1e-5 + 1e-14 * mean
    expected, actual = solve_path(centred, lambdas), solve_path(shifted, lambdas)
    assert actual.converged.all()
    assert shifted.largest_lambda == pytest.approx(centred.largest_lambda, rel=tolerance)
    np.testing.assert_allclose(actual.coefficients, expected.coefficients, atol=tolerance)
    np.testing.assert_allclose(actual.predict(X + mean), expected.predict(X), atol=10 * tolerance)


@pytest.mark.parametrize("estimator", [SparseGroupLasso, SparseGroupLassoClassifier])
def test_estimators_match_the_fit_on_centred_columns(simulate_data, estimator):
    X, y, _ = simulate_data(200, 6, "logistic")
    expected = estimator(lam=0.02).fit(X, y).coef_
    assert expected.any()
    np.testing.assert_allclose(estimator(lam=0.02).fit(X + 1e9, y).coef_, expected, atol=1e-5)


def test_unpenalised_constant_column_is_equivalent_to_the_intercept(simulate_data):
    X, y, _ = simulate_data(200, 6)
    expected = SparseGroupLasso(unpenalised=[0]).fit(X, y).coef_
    model = SparseGroupLasso(unpenalised=[0, 6], fit_intercept=False).fit(
        np.c_[X + 1e9 * (np.arange(6) == 0), np.ones(200)], y
    )
    np.testing.assert_allclose(model.coef_[:6], expected, atol=1e-5)


def test_without_an_intercept_one_large_mean_acts_as_one_and_two_are_refused(simulate_data):
    X, y, _ = simulate_data(200, 6)
    X[:, 0] += 1e9
    expected = SparseGroupLasso(alpha=1, lam=0.1).fit(X[:, 1:], y).coef_
    np.testing.assert_allclose(lasso_path(X, y, None, 1, [0.1])[0, 1:], expected, atol=1e-5)
    X[:, 3] -= 1e9
    with pytest.raises(InputError, match="Columns 0 and 3 of X have means"):
        lasso_path(X, y, None, 1, [0.1])
