import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from benchmarks.survival_cohorts import Scenario, simulate_cohort
from engine.errors import InputError
from engine.lasso.solver import Problem, solve_path
from engine.lasso.solver.cox_loss import CoxLoss
from engine.stats.cox import fit_cox
from engine.stats.risk_sets import PartialLikelihood, RiskSets
from tests.r_oracle import run_r


def simulate_problem(seed, feature_count=12, **scenario):
    table = simulate_cohort(Scenario(sample_count=120, **scenario), feature_count, seed)
    table.iloc[:, :-2] = np.log(table.iloc[:, :-2])
    return table, table.iloc[:, :-2].to_numpy(), table.iloc[:, -2:].to_numpy(float)


@pytest.mark.parametrize(("feature_count", "distinct_times"), [(12, 0), (150, 6)])
def test_path_at_alpha_1_matches_glmnet(feature_count, distinct_times):
    table, X, y = simulate_problem(0, feature_count, distinct_times=distinct_times)
    (expected,) = run_r(
        table,
        """emit(glmnet::glmnet(as.matrix(d[head(names(d), -2)]), Surv(d$time, d$event), "cox",
        lambda = c(0.2, 0.1, 0.05), standardize = FALSE, thresh = 1e-14)$beta)""",
    )
    path = solve_path(Problem(X, y, np.arange(feature_count)[:, None], 1, "cox"), [0.2, 0.1, 0.05])
    assert path.converged.all() and expected.any()
    assert_allclose(path.coefficients.ravel(), expected, atol=2e-5)


def test_lambda_0_gives_the_stratified_cox_fit():
    _, X, y = simulate_problem(1, distinct_times=8)
    y = np.column_stack([y, np.arange(len(y)) % 3])
    path = solve_path(Problem(X, y, [[1, 2, 3], range(4, 12)], 0.5, "cox", unpenalised=[0]), [0.0])
    assert_allclose(path.coefficients[0, 0], fit_cox(RiskSets(*y.T, efron=False), X).coefficients, atol=1e-5)


@given(st.integers(0, 1000), st.sampled_from([0.0, 0.5, 0.9]), st.booleans())
def test_solution_meets_the_optimality_conditions(seed, alpha, is_separated):
    _, X, y = simulate_problem(seed, 13, distinct_times=seed % 2 * 5)
    X = np.column_stack([X[:, :12], (y[:, 1] == 0) & (X[:, 12] > 0) if is_separated else X[:, 12]])
    groups = np.arange(12).reshape(4, 3)
    problem = Problem(X, y, groups, alpha, "cox", unpenalised=[12])
    lam = 0.2 * problem.largest_lambda
    path = solve_path(problem, [lam])
    coefficients, group_weight = path.coefficients[0, 0], (1 - alpha) * lam * np.sqrt(3)
    scores = PartialLikelihood(RiskSets(*y.T, efron=False), X @ coefficients).residuals @ X / len(X)
    assert path.converged.all() and abs(scores[12]) < 1e-6
    for values, group_scores in zip(coefficients[groups], scores[groups], strict=True):
        excess = np.sign(group_scores) * np.maximum(np.abs(group_scores) - alpha * lam, 0)
        if values.any():
            assert_allclose(excess, group_weight * values / np.linalg.norm(values), atol=1e-6)
        else:
            assert np.linalg.norm(excess) <= group_weight + 1e-6


def test_factored_hessian_is_the_information_matrix():
    _, X, y = simulate_problem(2, distinct_times=5)
    y = np.column_stack([y, np.arange(len(y)) % 2])
    loss, predictor = CoxLoss(y), X[:, 0] - X[:, 1]
    columns, _, weights, _ = loss.factor_hessian(predictor, X.T.copy(), np.arange(12), np.empty((0, len(X))))
    expected = PartialLikelihood(loss.risk_sets, predictor).compute_information(X) / len(X)
    assert_allclose((columns * weights)[:, 1:] @ columns[:, 1:].T, expected, atol=1e-8)  # row 0 is the intercept's


def test_y_without_events_is_rejected():
    _, X, y = simulate_problem(0)
    with pytest.raises(InputError, match="survival times"):
        Problem(X, y[:, 0], [[0]], 1, "cox")
