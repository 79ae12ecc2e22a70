from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import skew, zscore
from sklearn.linear_model import Lasso as PlainLasso
from sklearn.metrics import r2_score, roc_auc_score

from benchmarks.group_selection import simulate_grouped_table
from engine.io.dataframes import create_study
from engine.methods.lasso.grouping import group_terms
from engine.methods.lasso.model import Model
from engine.methods.lasso.validation import Folds, assign_folds
from engine.preprocessing import prepare
from engine.preprocessing.terms import Terms
from engine.settings import Settings


def prepare_dataset(table, **settings):
    return prepare(create_study(table), Settings().replace_values(outcome="outcome", **settings))


def build_folds(dataset, workers):
    terms = Terms.from_features(dataset.features, log_skewed=True)
    covariates = Terms.from_covariates(dataset.covariates, log_skewed=True)
    model = Model(dataset, terms, covariates, group_terms(dataset, terms, "none", {}, workers), alpha=1)
    return Folds(model, assign_folds(dataset, 4, np.random.default_rng(0)))


def predict_with_sklearn(table, training, lam):
    """Fill, log, scale and fit on the training rows, and predict every row."""
    X = table.drop(columns="outcome")
    X = X.fillna(X[training].quantile(0.5, interpolation="lower"))
    X["f000"] = np.log(X["f000"].clip(lower=X["f000"][training].min() / 2))
    X = X.clip(X[training].min(), X[training].max(), axis=1)
    X = (X - X[training].mean()) / X[training].std(ddof=0)
    return PlainLasso(lam, tol=1e-10).fit(X[training], table["outcome"][training]).predict(X)


def test_nested_cross_validation_matches_sklearn(workers):
    table = simulate_grouped_table(120, 0.5, "numeric", 0).iloc[:, [*range(14), -1]].copy()
    table["f000"] = np.exp(2 * table["f000"])
    table.iloc[::4, :2] = np.nan
    folds, lambdas = build_folds(prepare_dataset(table), workers), np.array([9, 0.5, 0.2, 0.1, 0.03, 0.003])
    fold, y = folds.sample_folds, table["outcome"].to_numpy()

    def predict_held_out(rows):
        predicted = np.zeros((len(lambdas), len(y)))
        for k in np.unique(fold[rows]):
            predicted[:, fold == k] = [
                predict_with_sklearn(table, rows & (fold != k), lam)[fold == k] for lam in lambdas
            ]
        return predicted

    predicted, _ = folds.predict_out_of_fold(lambdas, True, workers)
    expected = predict_held_out(fold >= 0)
    np.testing.assert_allclose(predicted[..., 0], expected, atol=5e-3)
    curve, errors = folds.compute_curve(predicted), (expected - y) ** 2
    np.testing.assert_allclose(curve.standard_error, errors.std(axis=1, ddof=1) / np.sqrt(len(y)), rtol=5e-3)

    judged = np.zeros(len(y))
    for k in range(4):
        best = ((predict_held_out(fold != k) - y)[:, fold != k] ** 2).mean(axis=1).argmin()
        judged[fold == k] = expected[best, fold == k]
    explained = 1 - (1 - r2_score(y, judged)) / (1 - r2_score(y, expected[0]))
    assert folds.estimate_performance(lambdas, predicted, "best", workers).value == pytest.approx(explained, abs=2e-3)


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_logs_and_scales_follow_scipys_skewness_in_any_unit(unit):
    rng = np.random.default_rng(3)
    values = np.exp(rng.standard_normal((80, 30)) * np.linspace(0.1, 2, 30)) * (rng.random((80, 30)) > 0.1)
    table = pd.DataFrame(values * unit).rename(columns="f{:02}".format).assign(outcome=rng.random(80))
    terms, found = Terms.from_features(prepare_dataset(table).features, log_skewed=True), np.empty((30, 80), np.float32)
    terms.fit_transform(np.arange(80), found)
    logs = np.log(np.maximum(values, np.where(values > 0, values, np.inf).min(axis=0) / 2))
    is_logged = (skew(values) > 1) & (np.abs(skew(logs)) < skew(values))
    assert 5 < is_logged.sum() < 25
    np.testing.assert_allclose(found.T, zscore(np.where(is_logged, logs, values)), atol=1e-5)


def test_within_fold_auc_matches_sklearn(workers):
    folds = build_folds(
        prepare_dataset(simulate_grouped_table(160, 1.5, "binary", 1).iloc[:, [*range(14), -1]]), workers
    )
    lambdas, y = np.array([9, 0.1]), folds.model.dataset.outcome.values
    predicted, _ = folds.predict_out_of_fold(lambdas, True, workers)
    parts = [folds.sample_folds == k for k in range(4)]
    aucs = [roc_auc_score(y[part], predicted[1, part, 0]) for part in parts]
    expected = np.average(aucs, weights=[y[part].sum() * (1 - y[part]).sum() for part in parts])
    found = folds.estimate_performance(lambdas, predicted, "best", workers)
    assert (found.value, found.baseline) == (pytest.approx(expected), 0.5)


def test_folds_are_stratified_and_grouped_by_subject():
    table = simulate_grouped_table(120, 0, "numeric", 2).iloc[:, :3]
    table["patient"] = np.arange(120) // 2
    table["outcome"] = np.where(table["patient"] < 10, "rare", "common")
    dataset = prepare_dataset(table, subject="patient")
    table["fold"] = assign_folds(dataset, 5, np.random.default_rng(0))
    assert (table.groupby("patient")["fold"].nunique() == 1).all()
    assert pd.crosstab(table["fold"], table["outcome"]).to_numpy().tolist() == [[20, 4]] * 5
    numeric = replace(
        dataset, outcome=replace(dataset.outcome, kind="numeric", values=table["patient"].to_numpy(float))
    )
    assert np.ptp(table.groupby(assign_folds(numeric, 5, np.random.default_rng(0)))["patient"].mean()) < 2
