import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC

from engine import analyze
from engine.methods.prediction import curves, svm
from engine.methods.prediction.links import create_link
from engine.methods.prediction.models import Forest
from engine.methods.prediction.terms import evaluate_terms, fit_encoding
from engine.outcomes import Outcome
from engine.parallel import open_workers
from tests.engine.methods.prediction.simulated import get_settings, simulate_table


def simulate_risks(sample_count):
    random = np.random.default_rng(0)
    risks = random.random(sample_count)
    events = (random.random(sample_count) < risks) * 1.0
    return risks, events, create_link(Outcome("y", "binary", events, ("0", "1"), "1"))


def test_the_svm_matches_scikit_learn():
    random = np.random.default_rng(0)
    design = random.normal(size=(8, 200))
    labels = np.sign(design[0] - design[1] + random.normal(size=200))
    expected = LinearSVC(C=0.5 / svm.PENALTY, intercept_scaling=100, tol=1e-10).fit(design.T, labels)
    actual = svm.fit_svm(svm.SquaredHingeLoss(), design, labels)
    np.testing.assert_allclose(actual, np.append(expected.intercept_, expected.coef_), atol=1e-3)


def test_a_forest_averages_its_trees():
    # The trees are x0 <= 2 ? 1 : (x1 <= 5 ? 2 : 4), and the constant 10.
    feature, cut = np.array([0, -1, 1, -1, -1, -1], np.int32), np.array([2, 0, 5, 0, 0, 0], np.uint8)
    forest = Forest(feature, cut, np.array([0, 1, 0, 2, 4, 10], np.float32))
    assert forest.predict(np.array([[2, 3, 3], [9, 5, 6]], np.uint8)).tolist() == [5.5, 6, 7]


def test_binary_curves_match_their_definitions():
    risks, events, link = simulate_risks(1000)
    subjects = np.arange(1000)
    roc = curves.compute_roc_curve(link, risks, subjects)
    assert np.trapezoid(roc["y"], roc["x"]) == pytest.approx(roc_auc_score(events, risks), abs=0.003)
    decision = curves.compute_decision_curve(link, risks, subjects).set_index("x").loc[0.2]
    benefits = (risks >= 0.2) * np.where(events, 1, -0.25)
    assert decision["y"] == pytest.approx(benefits.mean())
    assert decision["ci_upper"] - decision["ci_lower"] == pytest.approx(3.92 * benefits.std() / 1000**0.5, rel=0.2)
    calibration = curves.compute_calibration_curve(link, risks, subjects)
    assert calibration["y"].tolist() == pytest.approx(pd.Series(events).groupby(pd.qcut(risks, 10)).mean().tolist())


def test_repeated_samples_do_not_narrow_a_band():
    risks, _, link = simulate_risks(100)
    rows = np.repeat(np.arange(100), 5)
    expected = curves.compute_roc_curve(link, risks, np.arange(100))
    pd.testing.assert_frame_equal(curves.compute_roc_curve(link.select_rows(rows), risks[rows], rows), expected)


def test_censoring_weights_reproduce_kaplan_meier_with_ties():
    random = np.random.default_rng(0)
    times, events = random.integers(1, 12, 200) * 1.0, random.integers(0, 2, 200) * 1.0
    outcome = Outcome("y", "survival", events, ("0", "1"), "1", times, "time")
    cases, controls = create_link(outcome).compute_case_weights()
    survival = outcome.family.curve.evaluate(outcome.family.horizon)
    assert (cases.mean(), controls.mean()) == pytest.approx((1 - survival, survival))


@given(st.integers(0, 1000), st.floats(0, 0.95), st.integers(-200, 200), st.booleans())
def test_encodings_are_standardised_and_monotone(seed, zero_fraction, exponent, is_signed):
    random = np.random.default_rng(seed)
    column = np.sort(random.lognormal(0, 2, 80) * (np.arange(80) >= 80 * zero_fraction) - is_signed) * 10.0**exponent
    with open_workers(1) as workers:
        encoding = fit_encoding(column[None], np.array([False]), np.array([0]), workers)
    for values in (encoding.ranks[0], evaluate_terms(encoding.terms, column[None])[0]):
        assert (values.mean(), values.std()) == pytest.approx((0, 1), abs=1e-4)
        assert (np.diff(values) >= -1e-6).all()


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_the_outcomes_magnitude_changes_nothing(factor):
    table = simulate_table("numeric", 100)
    expected, actual = (analyze(table.assign(y=table["y"] * one), **get_settings("numeric")) for one in (1, factor))
    pd.testing.assert_frame_equal(actual.prediction_performance, expected.prediction_performance, atol=1e-3)
    table = table.drop(columns="y")
    np.testing.assert_allclose(actual.predict(table) / factor, expected.predict(table), rtol=1e-2)
