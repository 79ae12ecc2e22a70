import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from patsy import dmatrix
from scipy.optimize import minimize

from engine.stats.concordance import Concordance
from engine.stats.cox import check_proportional_hazards, fit_cox
from engine.stats.kaplan_meier import estimate_survival
from engine.stats.risk_sets import PartialLikelihood, RiskSets
from tests.r_oracle import run_r


def simulate_table(seed=0, row_count=150):
    """Return tied, censored times in three strata, with repeated subjects."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.standard_normal((row_count, 3)).round(1), columns=["a", "b", "c"])
    table["time"] = np.ceil(8 * random.exponential(np.exp(-0.6 * table.a + 0.3 * table.b)))
    table["event"] = (random.random(row_count) < 0.7).astype(int)
    return table.assign(site=random.integers(0, 3, row_count), id=random.permutation(row_count) // 3)


@pytest.mark.parametrize("index", range(12))
def test_coefficients_and_errors_match_the_published_fits(shared, index):
    expected = json.loads((shared / "data/survival/reference.json").read_text())[index]
    table = pd.read_csv(shared / "data/survival" / expected["file"])
    table = table.query(expected["subset"]) if expected["subset"] else table
    design = dmatrix(expected["formula"], table, return_type="dataframe").drop(columns="Intercept")
    strata = None
    if expected["strata"]:
        strata = pd.qcut(table[re.sub("fifths of ", "", expected["strata"])], 5, labels=False, duplicates="drop")
    fit = fit_cox(RiskSets(table[expected["time"]], table[expected["event"]], strata), design.to_numpy())
    column = design.columns.get_loc(expected["term"])
    assert fit.coefficients[column] == pytest.approx(expected["coef"], abs=1e-8)
    assert fit.compute_covariance()[column, column] ** 0.5 == pytest.approx(expected["se"], abs=1e-8)


def test_stratified_fit_robust_variance_and_hazards_check_match_r():
    table = simulate_table()
    coefficients, covariance, robust, residuals, statistics, breslow, risks = run_r(
        table,
        """fit <- coxph(Surv(time, event) ~ a + poly(b, 2, raw = TRUE) + strata(site), d)
        emit(coef(fit)); emit(vcov(fit)); emit(vcov(update(fit, cluster = id))); emit(resid(fit))
        emit(cox.zph(fit)$table[1:2, 1]); emit(coef(update(fit, ties = "breslow")))
        emit(1 - exp(-predict(fit, transform(d, time = 5), type = "expected")))""",
    )
    design = np.column_stack([table.a, table.b, table.b**2])
    fit = fit_cox(RiskSets(table.time, table.event, table.site), design)
    assert_allclose(fit.coefficients, coefficients, atol=1e-7)
    assert_allclose(fit.compute_covariance().ravel(), covariance, atol=1e-8)
    assert_allclose(fit.compute_covariance(table.id.to_numpy()).ravel(), robust, atol=1e-8)
    assert_allclose(fit.likelihood.residuals, residuals, atol=1e-6)
    assert_allclose(check_proportional_hazards(fit, [[0], [1, 2]])[0], statistics, rtol=1e-5)
    assert_allclose(fit.predict_risks(5), risks, atol=1e-6)
    fit = fit_cox(RiskSets(table.time, table.event, table.site, efron=False), design)
    assert_allclose(fit.coefficients, breslow, atol=1e-7)


def test_firth_fit_is_finite_and_minimises_the_penalised_likelihood():
    table = simulate_table(row_count=40)
    design = np.column_stack([table.a, (table.event == 0) & (table.b > 0)])  # no events where the second column is 1
    risk_sets = RiskSets(table.time, table.event)

    def compute_loss(coefficients):
        likelihood = PartialLikelihood(risk_sets, design @ coefficients)
        return likelihood.event_losses.sum() - np.linalg.slogdet(likelihood.compute_information(design))[1] / 2

    assert fit_cox(risk_sets, design).coefficients[1] < -10
    expected = minimize(compute_loss, np.zeros(2), tol=1e-10).x
    assert_allclose(fit_cox(risk_sets, design, firth=True).coefficients, expected, atol=1e-4)


def test_kaplan_meier_curves_match_r():
    table = simulate_table()
    script = "emit(fit$n.risk); emit(fit$surv); emit(fit$lower); emit(fit$upper)\n"
    expected = run_r(
        table,
        f"""fit <- survfit(Surv(time, event) ~ 1, d, conf.type = "log-log"); {script}
        fit <- survfit(Surv(time, event) ~ 1, d, conf.type = "log-log", cluster = id); {script}""",
    )
    for subjects, columns in (None, expected[:4]), (table.id.to_numpy(), expected[4:]):
        curve = estimate_survival(table.time.to_numpy(), table.event.to_numpy(), subjects)
        assert_allclose([curve.at_risk, curve.survival, curve.low, curve.high], columns, atol=1e-10)


def test_curve_is_right_continuous():
    curve = estimate_survival(np.array([1.0, 2, 2, 4]), np.array([1, 1, 0, 0]))
    assert_allclose(curve.evaluate([0.5, 1, 2, 9]), [1, 0.75, 0.5, 0.5])
    assert curve.count_at_risk([0, 1, 2, 3, 5]).tolist() == [4, 4, 3, 1, 0]


def test_concordance_and_its_variance_match_r():
    table = simulate_table()
    plain, stratified, clustered = run_r(
        table,
        """show <- function(...) with(concordance(..., data = d, reverse = TRUE), emit(c(concordance, var)))
        show(Surv(time, event) ~ a); show(Surv(time, event) ~ a + strata(site))
        emit(concordance(Surv(time, event) ~ a, d, cluster = id, reverse = TRUE)$var)""",
    )
    times, events, scores, sites, subjects = (table[name].to_numpy() for name in ("time", "event", "a", "site", "id"))
    for folds, expected in (None, plain), (sites, stratified):
        concordance = Concordance(times, events, folds)
        assert_allclose([concordance.compute_index(scores), concordance.compute_variance(scores)], expected)
    assert_allclose(Concordance(times, events).compute_variance(scores, subjects), clustered)


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans(), st.integers(0, 3), st.integers(0, 1)), min_size=1))
def test_concordance_matches_a_count_of_all_pairs(rows):
    times, events, scores, folds = np.array(rows).T
    is_earlier = (times[:, None] < times) | (times[:, None] == times) & (events == 0)
    is_comparable = is_earlier & (events[:, None] == 1) & (folds[:, None] == folds)
    credits = (np.sign(scores[:, None] - scores)[is_comparable] + 1) / 2
    assert_allclose(Concordance(times, events, folds).compute_index(scores), credits.mean() if len(credits) else np.nan)


def test_interval_of_a_perfect_concordance_has_positive_width():
    times = np.arange(8.0)
    index, low, high = Concordance(times, times < 3).compute_interval(-times, np.arange(8))
    assert index == high == 1
    assert low == pytest.approx(3 / (3 + 1.96**2), abs=1e-3)  # Wilson's bound for three events
