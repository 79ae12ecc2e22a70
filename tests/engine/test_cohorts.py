"""Several cohorts in one analysis, on simulated data."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

import engine
from engine.data.cohort_folds import assign_cohort_folds
from engine.data.cohorts import align_quantiles
from engine.errors import InputError
from engine.io.dataframes import create_study
from engine.preprocessing import prepare
from engine.settings import Settings


def simulate_cohorts(effect=0.0, size=100, seed=0):
    """Four cohorts with batch shifts in every feature and case rates of 15 to 85%."""
    random, cohorts = np.random.default_rng(seed), np.repeat(np.arange(4), size)
    values = random.normal(size=(len(cohorts), 8))
    log_odds = np.array([-1.7, -0.6, 0.6, 1.7])[cohorts] + effect * values[:, 0] * (1 + values[:, 1])
    table = pd.DataFrame(values + 2 * random.normal(size=(4, 8))[cohorts], columns=list("abcdefgh"))
    is_case = random.logistic(size=len(cohorts)) < log_odds
    return table.assign(study=np.array(list("PQRS"))[cohorts], outcome=np.where(is_case, "case", "control"))


def prepare_table(table, **settings):
    return prepare(create_study(table), Settings().replace_values(**{"outcome": "outcome"} | settings))


def get_codes(dataset):
    return {note.code for note in dataset.notes}


@pytest.mark.parametrize("name", ["study", "Study_ID", "SITE", "centre", "sequencing batch", "study_name", "Batch"])
def test_cohort_column_is_detected(name):
    dataset = prepare_table(simulate_cohorts().rename(columns={"study": name}))
    assert dataset.outcome.cohort_name == name and name not in dataset.features.names
    assert "cohort_detected" in get_codes(dataset)


@pytest.mark.parametrize("name", ["body-site", "tumour site", "study_condition", "site of infection"])
def test_other_columns_stay_features(name):
    assert name in prepare_table(simulate_cohorts().rename(columns={"study": name})).features.names


@pytest.mark.parametrize(
    "settings",
    [{"detect_cohort": False}, {"include": ["study"]}, {"outcome": "study"}, {"treatment": "study", "reference": "P"}],
)
def test_assigned_column_is_no_cohort(settings):
    assert prepare_table(simulate_cohorts(), **settings).outcome.cohorts is None


def test_anatomical_site_is_no_cohort():
    table = simulate_cohorts().drop(columns="study").assign(site=["colon", "rectum"] * 200)
    assert prepare_table(table).outcome.cohorts is None


def test_empty_cohort_cells_keep_their_samples():
    dataset = prepare_table(simulate_cohorts().assign(study=np.repeat([1, 2, 3, np.nan], 100)))
    assert len(dataset.samples) == 400 and dataset.cohort_names == ("1", "2", "3", "not recorded")


def test_confounded_cohort_is_reported():
    table = simulate_cohorts()
    table.loc[table.study == "P", "outcome"] = "control"
    assert "cohort_confounded" in get_codes(prepare_table(table))
    with pytest.raises(InputError, match="never varies within a level of “study”"):
        prepare_table(table.assign(outcome=np.where(table.study < "R", "case", "control")))


def test_aligned_ranks_ignore_cohort_units():
    random = np.random.default_rng(1)
    values, cohorts = random.lognormal(size=90) * (random.random(90) < 0.7), random.integers(3, size=90)
    plain, scaled = (align_quantiles(one, np.zeros(90, bool), cohorts) for one in (values, values * 18.0**cohorts))
    assert np.array_equal(rankdata(plain), rankdata(scaled)) and np.array_equal(plain == 0, values == 0)


def test_auc_compares_within_cohorts():
    table = simulate_cohorts()
    dataset, scores = prepare_table(table), table[["a"]].to_numpy()
    metric = dataset.outcome.family.compute_metric(scores, scores, np.zeros(400, np.intp), dataset.patients)
    parts = [(part.outcome == "case", part.a) for _, part in table.groupby("study")]
    weights = [cases.sum() * (~cases).sum() for cases, _ in parts]
    assert metric.value == pytest.approx(np.average([roc_auc_score(*part) for part in parts], weights=weights))


def test_folds_keep_cohorts_whole():
    table = simulate_cohorts().assign(study=np.arange(400) % 20)
    folds = assign_cohort_folds(prepare_table(table), nesting=2)
    assert folds.max() == 4 and pd.Series(folds).groupby(table.study).nunique().eq(1).all()
    assert assign_cohort_folds(prepare_table(table.assign(study=["P"] * 390 + ["Q"] * 10))) is None


@pytest.mark.parametrize("kind", ["binary", "numeric", "survival"])
def test_cohort_differences_give_no_findings(kind):
    table, random, settings = simulate_cohorts(), np.random.default_rng(2), {}
    shifts = np.repeat([0.0, 1, 2, 3], 100)
    if kind == "numeric":
        table["outcome"] = shifts + random.normal(size=400)
    elif kind == "survival":
        table["days"], table["outcome"] = random.weibull(1 + shifts) * 100 * (1 + shifts), random.random(400) < 0.7
        settings = {"time": "days"}
    result = engine.analyze(table, "outcome", trees=20, **settings)
    assert result.features.q.min() > 0.05 and not len(result.rows_to_check)
    assert result.outputs["lasso"].chosen == 0 and not result.outputs["prediction"].panel_features


def test_shared_interaction_is_found_and_predicts_a_new_cohort():
    table = simulate_cohorts(effect=1.5)
    result = engine.analyze(table, "outcome", methods=["evidence", "prediction"])
    assert [sorted(result.members_of(row)) for row in result.rows_to_check] == [[0, 1]]
    assert np.array_equal(result.outputs["prediction"].predictor.validation.folds, np.repeat(np.arange(4), 100))
    for new in (table.drop(columns="study"), table.assign(study="T")):
        with pytest.warns(UserWarning, match="no known “study”"):
            assert result.predict(new).prediction.notna().all()
