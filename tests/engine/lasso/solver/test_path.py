import tracemalloc

import numpy as np
import pandas as pd
import pytest

from engine.errors import Cancelled, InputError
from engine.lasso.solver import ConvergenceWarning, Problem, continuation, lasso_path, solve_path

LAMBDAS = [0.5, 0.1, 0.01]


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
@pytest.mark.parametrize("samples", [25, 200])
def test_solution_is_invariant_to_column_permutation_with_duplicates(simulate_data, alpha, samples):
    X, y, _ = simulate_data(samples, 40)
    X[:, 35:] = X[:, :5]  # a whole group twice
    X[:, 30], X[:, 31] = X[:, 5], -X[:, 5]
    labels = np.array([f"g{column // 5}" for column in range(40)])
    order = np.random.default_rng(1).permutation(40)
    path = lasso_path(X, y, labels, alpha, LAMBDAS)
    np.testing.assert_allclose(lasso_path(X[:, order], y, labels[order], alpha, LAMBDAS), path[:, order], atol=1e-9)
    np.testing.assert_array_equal(path[:, 35:], path[:, :5])
    assert path[:, :5].any()


def test_lambda_order_is_irrelevant(simulate_data):
    X, y, _ = simulate_data()
    labels = np.arange(40) % 6
    path = lasso_path(X, y, labels, 0.5, LAMBDAS)
    np.testing.assert_array_equal(lasso_path(X, y, labels, 0.5, [0.01, 0.5, 0.01, 0.1]), path[[2, 0, 2, 1]])
    np.testing.assert_allclose(lasso_path(X, y, labels, 0.5, 0.01), path[2:], atol=1e-5)
    assert lasso_path(X, y, labels, 0.5, []).shape == (0, 40)


@pytest.mark.parametrize("samples", [50, 300])
def test_lambda_zero_is_least_squares_at_any_scale(simulate_data, samples):
    X, y, _ = simulate_data(samples, 40)
    scales = np.geomspace(1e-8, 1e8, 40)
    (actual,) = lasso_path(X * scales, y, np.arange(40) // 4, 0.5, [0])
    np.testing.assert_allclose(actual * scales, np.linalg.lstsq(X, y)[0], atol=1e-8)


def test_nearly_dependent_columns_converge():
    X = np.vander(np.linspace(1, 2, 200), 6)
    y = np.sin(4 * X[:, -2])
    np.testing.assert_allclose(lasso_path(X, y, None, 0.5, [0])[0], np.linalg.lstsq(X, y)[0], rtol=1e-3)


def test_accepts_pandas_input_and_missing_labels(simulate_data):
    X, y, _ = simulate_data(30, 6)
    expected = lasso_path(X, y, [0, 0, 1, 2, 3, 4], 0.2, LAMBDAS)
    for labels in (["a", "a", None, None, np.nan, np.nan], pd.array([1, 1, None, None, None, 2], "Int64")):
        np.testing.assert_allclose(lasso_path(pd.DataFrame(X), pd.Series(y), labels, 0.2, LAMBDAS), expected, atol=1e-9)


def test_overlap_equals_copying_the_shared_columns(simulate_data):
    X, y, _ = simulate_data(40, 9)
    groups = [[0, 1, 2, 3], [5, 3, 2, 4], [8, 0, 6, 7]]
    path = solve_path(Problem(X, y, groups, 0.3, intercept=False), LAMBDAS)
    copied = lasso_path(X[:, np.ravel(groups)], y, np.arange(12) // 4, 0.3, LAMBDAS)
    np.testing.assert_allclose(path.parts[:, 0], copied, atol=1e-6)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("samples", [30, 200])
def test_constant_and_covariate_duplicate_columns_get_zero_coefficients(simulate_data, assert_optimal, loss, samples):
    X, y, _ = simulate_data(samples, 10, loss)
    X[:, 6], X[:, 7], X[:, 8], X[:, 9] = 0, 1e6 / 3, 2 * X[:, 0] + 1, 5
    case = (X, y, [[1, 2, 6], [3, 4, 5, 7], [8]], 0.5, loss, [0, 9])
    path = solve_path(Problem(*case), [0.1, 0])
    assert_optimal(path, *case)
    assert not path.coefficients[:, :, 6:].any()
    assert Problem(X, y, [[6, 7]], 0.5, loss).largest_lambda == 0


def test_separation_by_a_feature_gives_finite_coefficients(simulate_data, assert_optimal):
    X, _, groups = simulate_data()
    case = (X, X[:, 0] > 0, groups, 0.5, "logistic")
    path = solve_path(Problem(*case), [1e-2, 1e-6, 0])
    assert_optimal(path, *case)
    assert ((path.predict(X)[:, :, 0] > 0) == case[1]).all()


@pytest.mark.parametrize("outcome", ["separated", "one class", "constant"])
def test_zero_residual_selects_no_features(simulate_data, outcome):
    X, _, groups = simulate_data()
    y = {"separated": X[:, 0] > 0, "one class": np.zeros(60), "constant": np.full(60, 0.1)}[outcome]
    problem = Problem(X, y, groups[1:], 0.5, "squared" if outcome == "constant" else "logistic", [0])
    path = solve_path(problem, [0.1, 0])
    assert problem.largest_lambda == 0
    assert path.converged.all() and not path.parts.any()
    np.testing.assert_allclose(path.predict(X)[0, :, 0] if outcome == "constant" else path.predict(X)[0, :, 0] > 0, y)


def test_partial_separation_by_a_covariate(simulate_data, assert_optimal):
    X, y, groups = simulate_data(80, 20, "logistic")
    X[:, 19] = y * (np.arange(80) < 30)
    case = (X, y, groups[:3], 0.5, "logistic", [19])
    assert_optimal(solve_path(Problem(*case), LAMBDAS), *case)


def test_absent_class_and_empty_groups_are_accepted(simulate_data):
    X, y, groups = simulate_data(loss="logistic")
    path = solve_path(Problem(X, y, groups, 0.5, "one-against-rest", classes=3), LAMBDAS)
    assert path.predict(X).shape == (3, 60, 3)
    assert not path.coefficients[:, 2].any()
    np.testing.assert_allclose(solve_path(Problem(X, y, [], 0.5), LAMBDAS).intercepts, y.mean())


def test_non_convergence_is_reported(simulate_data, monkeypatch):
    monkeypatch.setattr(continuation, "MAX_ROUNDS", 0)
    X, y, groups = simulate_data()
    assert solve_path(Problem(X, y, groups, 0.5), [100, 0.1]).converged.tolist() == [True, False]
    with pytest.warns(ConvergenceWarning, match=r"lambda = 0\.1\."):
        lasso_path(X, y, None, 0.5, [100, 0.1])


def test_cancellation_is_checked_every_epoch(simulate_data):
    X, y, groups = simulate_data()
    calls = []
    assert solve_path(Problem(X, y, groups, 0.5), LAMBDAS, check=lambda: calls.append(1)).epochs <= len(calls)

    def cancel():
        raise Cancelled

    with pytest.raises(Cancelled):
        solve_path(Problem(X, y, groups, 0.5), LAMBDAS, check=cancel)


@pytest.mark.parametrize(("alpha", "size"), [(0.5, 10), (0, 1000)])
def test_peak_memory_is_bounded_and_x_is_not_mutated(simulate_data, alpha, size):
    X, y, _ = simulate_data(300, 5000, common=0)
    X.flags.writeable = False
    lasso_path(X[:, :9], y, None, 0.5, LAMBDAS)  # compiles
    tracemalloc.start()
    lasso_path(X, y, np.arange(5000) // size, alpha, np.geomspace(1, 0.01, 12))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[1, np.nan], [2, 3], [1, 1]]}, "Column 1 of X has missing"),
        ({"X": [[1, 1e200], [2, 3], [1, 1]]}, "too large"),
        ({"X": [["a", "b"]] * 3}, "real numbers"),
        ({"X": [1, 2, 3]}, "shape"),
        ({"X": np.zeros((0, 2)), "y": []}, "shape"),
        ({"y": [1, 2]}, "3 rows"),
        ({"y": [1, 2, np.inf]}, "infinite"),
        ({"groups": [0]}, "1 labels"),
        ({"groups": [[0], [1]]}, "flat list"),
        ({"alpha": 1.5}, "alpha"),
        ({"alpha": np.nan}, "alpha"),
        ({"lambdas": [-1]}, "negative"),
        ({"lambdas": None}, "missing"),
    ],
)
def test_invalid_input_raises_specific_error(change, message):
    valid_arguments = {"X": [[1, 0], [2, 3], [1, 1]], "y": [1, 2, 3], "groups": [0, 1], "alpha": 0.5, "lambdas": [0.1]}
    with pytest.raises(InputError, match=message):
        lasso_path(**valid_arguments | change)


@pytest.mark.parametrize(
    ("y", "groups", "loss", "message"),
    [([0, 2], [[0]], "logistic", "codes"), ([0, 1], [[2]], "squared", "positions"), ([0, 1], [[0]], "hinge", "loss")],
)
def test_invalid_problem_raises_specific_error(y, groups, loss, message):
    with pytest.raises(InputError, match=message):
        Problem(np.eye(2), y, groups, 0.5, loss)
