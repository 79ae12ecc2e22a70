import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from sklearn.linear_model import Lasso, LogisticRegression

from engine.lasso.solver import Problem, lasso_path, solve_path

LOSSES = ["squared", "logistic", "one-against-rest"]
LAMBDA_FRACTIONS = np.geomspace(1, 0.01, 8)


def fit_path(*arguments, fractions=LAMBDA_FRACTIONS, **options):
    problem = Problem(*arguments)
    return solve_path(problem, problem.largest_lambda * np.asarray(fractions), **options)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("alpha", [0, 0.4, 1])
@pytest.mark.parametrize("shape", [(40, 120), (150, 30)])
def test_optimality_with_covariates(simulate_data, assert_optimal, loss, alpha, shape):
    X, y, groups = simulate_data(*shape, loss)
    case = (X + 3, y, groups[1:], alpha, loss, [0, 1, 2])
    path = fit_path(*case)
    assert_optimal(path, *case)
    assert not path.coefficients[:, :, 3:5].any()  # in no group
    assert not path.parts[0].any()
    assert fit_path(*case, fractions=[0.999]).parts.any()


@settings(max_examples=120)
@given(
    st.integers(0, 10_000),
    st.sampled_from([3, 12, 70]),
    st.sampled_from([2, 9, 60]),
    st.sampled_from([0, 0.05, 0.5, 0.95, 1]),
    st.sampled_from(LOSSES[:2]),
    st.sets(st.sampled_from(["scaled", "sparse", "duplicates", "constant", "overlap", "float32", "intercept"])),
)
def test_optimality_on_degenerate_designs(simulate_data, assert_optimal, seed, samples, features, alpha, loss, traits):
    rng = np.random.default_rng(seed)
    X, y, _ = simulate_data(samples, features, loss, seed, common=rng.choice([0, 1, 20]))
    labels = rng.integers(rng.integers(1, features + 1), size=features)
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    if "sparse" in traits:
        X = X**2 * (rng.random(X.shape) < 0.3)
    if "scaled" in traits:
        X *= 10 ** rng.uniform(-6, 6, features)
    if "duplicates" in traits:
        X[:, rng.integers(features, size=3)] = X[:, :1]
    if "constant" in traits:
        X[:, -1] = 0.1
    if "overlap" in traits:
        groups += [rng.choice(features, 2, replace=False) for _ in range(4)]
    case = (X.astype(np.float32) if "float32" in traits else X, y, groups, alpha, loss, (), "intercept" in traits)
    assert_optimal(fit_path(*case, fractions=[0.02, 0.7, 0, 0.2, 1e-4]), *case)


@pytest.mark.parametrize("loss", LOSSES[:2])
def test_optimality_with_multi_block_groups_and_working_set_growth(simulate_data, assert_optimal, loss):
    X, y, _ = simulate_data(50, 600, loss, common=2)
    groups = [np.arange(200), np.arange(200, 240), *np.arange(240, 600).reshape(-1, 2)]
    for alpha in (0, 0.5):
        assert_optimal(fit_path(X, y, groups, alpha, loss), X, y, groups, alpha, loss)


def test_duality_gap_is_small(simulate_data):
    X, y, groups = simulate_data(40, 100)
    lam, alpha, count = 0.02, 0.3, len(y)
    (b,) = lasso_path(X, y, np.arange(100) // 5, alpha, [lam])
    residual = y - X @ b
    penalty = alpha * np.abs(b).sum() + (1 - alpha) * 5**0.5 * sum(np.linalg.norm(b[group]) for group in groups)
    primal = residual @ residual / (2 * count) + lam * penalty
    gradients = np.abs(X.T @ residual / count).reshape(-1, 5)

    def compute_excess(level):
        return np.linalg.norm(np.maximum(gradients - alpha * level, 0), axis=1).max() - (1 - alpha) * level * 5**0.5

    feasible = residual * min(1, lam / brentq(compute_excess, 0, 10, xtol=1e-15))
    assert -1e-12 < primal - (y @ y - np.sum((y - feasible) ** 2)) / (2 * count) < 2e-6 * primal


@pytest.mark.parametrize("shape", [(40, 100), (200, 20)])
def test_agrees_with_sklearn_lasso(simulate_data, shape):
    X, y, _ = simulate_data(*shape)
    lambdas = [0.5, 0.1, 0.02]
    expected = [Lasso(lam, fit_intercept=False, tol=1e-13, max_iter=100_000).fit(X, y).coef_ for lam in lambdas]
    np.testing.assert_allclose(lasso_path(X, y, np.arange(shape[1]) % 7, 1, lambdas), expected, atol=2e-6)


def test_agrees_with_sklearn_logistic_regression(simulate_data):
    X, y, groups = simulate_data(120, 10, "logistic")
    reference = LogisticRegression(C=1 / (120 * 0.02), l1_ratio=1, solver="saga", tol=1e-11, max_iter=10_000).fit(X, y)
    path = solve_path(Problem(X, y, groups, 1, "logistic"), [0.02])
    np.testing.assert_allclose(path.coefficients[0], reference.coef_, atol=1e-5)
    np.testing.assert_allclose(path.intercepts[0], reference.intercept_, atol=1e-5)


@pytest.mark.parametrize("loss", LOSSES[:2])
@pytest.mark.parametrize("accelerate", [False, True])
def test_skip_does_not_change_solution(simulate_data, loss, accelerate):
    X, y, groups = simulate_data(60, 300, loss, common=0)
    case = (X, y, groups, 0.5, loss)
    fractions = np.geomspace(1, 0.05, 15)
    skipping, checking = (
        fit_path(*case, fractions=fractions, skip=skip, accelerate=accelerate) for skip in (True, False)
    )
    np.testing.assert_array_equal(skipping.coefficients, checking.coefficients)
    assert (skipping.epochs, skipping.checks, checking.skipped) == (checking.epochs, checking.checks, 0)
    assert skipping.skipped > (0 if accelerate else skipping.checks / 2)
    np.testing.assert_allclose(skipping.coefficients, fit_path(*case, fractions=fractions).coefficients, atol=1e-4)
