import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.multitest import multipletests

from engine.stats.glm import LogisticLoss, PoissonLoss, SquaredLoss, fit_glm
from engine.stats.metrics import compute_auc
from engine.stats.multiple_testing import adjust_benjamini_hochberg, adjust_holm
from engine.stats.ranks import compute_mid_ranks

TIED_VALUES = st.lists(st.integers(0, 6), min_size=2, max_size=30).map(np.array)


@pytest.mark.parametrize(
    ("loss", "family"),
    [(SquaredLoss, sm.families.Gaussian), (LogisticLoss, sm.families.Binomial), (PoissonLoss, sm.families.Poisson)],
)
def test_glm_matches_statsmodels(loss, family):
    random = np.random.default_rng(0)
    design = sm.add_constant(random.standard_normal((200, 3)))
    response = (design[:, 1] + random.logistic(size=200) > 0).astype(float)
    fit, expected = fit_glm(loss(), design, response), sm.GLM(response, design, family()).fit(tol=1e-13)
    np.testing.assert_allclose(fit.coefficients, expected.params, atol=1e-8)
    np.testing.assert_allclose(fit.inverse_information, expected.normalized_cov_params, atol=1e-7)


def test_firth_adds_one_half_to_each_cell_of_a_separated_table():
    design, events = np.repeat(np.eye(2), [7, 12], axis=0), np.repeat([0.0, 1.0, 0.0], [7, 9, 3])
    fit = fit_glm(LogisticLoss(), design, events, firth=True)
    np.testing.assert_allclose(fit.coefficients, np.log([0.5 / 7.5, 9.5 / 3.5]), atol=1e-7)


@given(TIED_VALUES)
def test_mid_ranks_match_scipy(values):
    np.testing.assert_allclose(compute_mid_ranks(values), (stats.rankdata(values) - 0.5) / len(values))
    queries = np.arange(8, -2, -1)
    expected = stats.percentileofscore(values, queries, "mean") / 100
    np.testing.assert_allclose(compute_mid_ranks(queries, np.sort(values)), expected)


@given(TIED_VALUES)
def test_auc_matches_scikit_learn(scores):
    is_case = np.arange(len(scores)) % 3 == 0
    assert compute_auc(scores[None], np.where(is_case, 1, -1)[None]) == pytest.approx(roc_auc_score(is_case, scores))


def test_adjusted_p_values_match_scipy_and_statsmodels():
    p_values = (np.random.default_rng(0).random(50) ** 4).round(3)
    np.testing.assert_allclose(adjust_benjamini_hochberg(p_values), stats.false_discovery_control(p_values))
    np.testing.assert_allclose(adjust_holm(p_values), multipletests(p_values, method="holm")[1])
