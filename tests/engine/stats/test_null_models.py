import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.miscmodels.ordinal_model import OrderedModel

from engine.stats.null_models import (
    fit_logistic,
    fit_multinomial,
    fit_proportional_odds,
    fit_quasi_poisson,
    fit_robust_linear,
)

NO_START = np.empty(0)


@pytest.fixture
def design():
    return np.vstack([np.ones(2000), np.random.default_rng(100).standard_normal((3, 2000))])


@pytest.mark.parametrize("classes", [2, 4])
def test_class_probabilities_match_statsmodels(design, classes):
    rng = np.random.default_rng(101)
    codes = (0.6 * rng.standard_normal((classes, 4)) @ design + rng.gumbel(size=(classes, 2000))).argmax(axis=0)
    expected = sm.MNLogit(codes, design.T).fit(disp=0).predict()
    scores = (fit_logistic if classes == 2 else fit_multinomial)(codes, design, NO_START).scores
    actual = np.column_stack([part.probabilities[:, 1] for part in scores])
    np.testing.assert_allclose(actual, expected[:, -len(scores) :], atol=2e-3)


def test_grade_probabilities_match_statsmodels(design):
    codes = np.digitize(design[1] - 0.5 * design[2] + np.random.default_rng(102).logistic(size=2000), [-1, 0.5, 2])
    expected = OrderedModel(codes, design[1:].T, distr="logit").fit(method="bfgs", disp=0).predict()
    (scores,) = fit_proportional_odds(codes, design, NO_START).scores
    np.testing.assert_allclose(scores.probabilities, expected, atol=2e-3)
    np.testing.assert_allclose((scores.probabilities * scores.by_level).sum(axis=1), 0, atol=1e-9)


def test_a_fit_to_counts_matches_statsmodels(design):
    counts = np.random.default_rng(104).poisson(np.exp(1 + 0.8 * design[1])).astype(float)
    expected = sm.Poisson(counts, design.T).fit(disp=0).params
    np.testing.assert_allclose(fit_quasi_poisson(counts, design, NO_START).coefficients, expected, atol=1e-3)


def test_linear_fit_is_robust_to_outliers(design):
    values = 2 * design[1] + np.random.default_rng(103).standard_normal(2000)
    values[:20] = 1e9
    fit = fit_robust_linear(values, design, NO_START)
    np.testing.assert_allclose(fit.coefficients[1:], [2, 0, 0], atol=0.1)
    assert fit.scores[0].residual.std() > 0.3


def test_separable_classes_give_a_finite_fit(design):
    fit = fit_logistic((design[1] > 0).astype(float), design, NO_START)
    assert np.isfinite(fit.coefficients).all()
    assert (fit.scores[0].variance > 0).all()
