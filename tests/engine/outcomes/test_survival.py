from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import engine
from benchmarks.survival_cohorts import SCENARIOS, Scenario, simulate_cohort
from engine.errors import InputError
from engine.explain import explain
from engine.io.dataframes import create_study
from engine.outcomes import Outcome
from engine.parallel import open_workers
from engine.project import Project, open_project, save_project
from engine.reporting.sections import build_report
from engine.stats.additive.p_values import compute_likelihood_deviate
from engine.stats.cox import fit_cox
from engine.stats.risk_sets import PartialLikelihood, RiskSets

SURVIVAL = {"outcome": "event", "time": "time"}


def run_evidence(table, **settings):
    return engine.analyze(table, methods=["evidence"], **SURVIVAL | settings)


def get_confirmed(result):
    rows = result.interactions.query("evidence == 'confirmed'")
    return [set(row.dropna()) for _, row in rows.filter(like="feature_").iterrows()]


def create_family(table):
    return Outcome("e", "survival", table.event.to_numpy(float), ("0", "1"), "1", table.time.to_numpy(), "t").family


@pytest.fixture(scope="module")
def table():
    return simulate_cohort(Scenario(), 9, seed=1, interaction=0.8)


@pytest.fixture(scope="module")
def project(table):
    study = create_study(table)
    result = engine.analyze(study, **SURVIVAL, trees=200, validation_repeats=1, min_auc=0.55, threads=2)
    return Project(study, result.settings, result)


def test_every_method_finds_the_planted_effects(project):
    result = project.result
    assert "time" not in result.dataset.features.names
    assert get_confirmed(result) == [{"f2", "f7"}]
    assert {"f2", "f7"} in [set(pair) for pair in result.interactions.nlargest(3, "score").iloc[:, :2].to_numpy()]
    assert set(result.edges.iloc[0][["feature_1", "feature_2"]]) == {"f2", "f7"}
    assert {"f0", "f1"} <= set(result.lasso.selected_features())  # the two linear effects
    assert result.lasso.performance.measure == "Harrell's C" and result.lasso.performance.low > 0.55
    (metric,) = result.network.validation.metrics.itertuples()
    assert metric.metric == "c_index" and 0.55 < metric.low < metric.estimate < metric.high < 0.85


def test_result_is_stored_and_repeats_on_one_thread(project, tmp_path):
    save_project(project, tmp_path / "a.featint")
    stored = open_project(tmp_path / "a.featint").result
    repeated = engine.analyze(project.study, **project.settings.model_dump() | {"threads": 1})
    for result in stored, repeated:
        assert (result.dataset.outcome.times == project.result.dataset.outcome.times).all()
        pd.testing.assert_frame_equal(result.interactions, project.result.interactions)
        pd.testing.assert_frame_equal(
            result.findings.proportional_hazards, project.result.findings.proportional_hazards
        )
        assert result.lasso.performance == project.result.lasso.performance


def test_report_names_the_cox_model(project):
    with open_workers(1) as workers:
        report = repr(build_report(project, workers))
    assert "Cox regression" in report and "Harrell's C" in report and "odds ratio" not in report


def test_ratio_of_hazard_ratios_is_that_of_a_cox_model(project, table):
    result, row = project.result, project.result.findings.rows.iloc[0]
    first, second = table.f2 > row.cut_1, table.f7 > row.cut_2
    fit = fit_cox(RiskSets(table.time, table.event), np.column_stack([first, second, first & second]))
    estimate = explain(result, (2, 7)).layers[0].table.interaction
    margin = 1.959964 * fit.compute_covariance()[2, 2] ** 0.5
    assert_allclose(np.log([estimate.value, estimate.low]), fit.coefficients[2] - [0, margin], atol=1e-5)


def test_only_the_order_of_the_times_matters(table):
    transformed = table.assign(time=np.sqrt(table.time) * 365)
    assert_allclose(run_evidence(transformed).interactions.p, run_evidence(table).interactions.p)


def test_boosting_and_covariates(table):
    result = engine.analyze(
        table, **SURVIVAL, covariates=["f0", "f4"], model="boosting", trees=100, methods=["forest", "evidence", "lasso"]
    )
    assert get_confirmed(result) == [{"f2", "f7"}]
    assert {"f2", "f7"} in [set(pair) for pair in result.interactions.nlargest(3, "score").iloc[:, :2].to_numpy()]
    assert result.lasso.performance.value > result.lasso.performance.baseline > 0.52


def test_triple_is_confirmed_with_tied_times():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.standard_normal((500, 6)), columns=list("abcdef"))
    times = np.ceil(4 * random.exponential(np.exp(-0.6 * np.sign(table.a * table.b * table.c))))
    result = run_evidence(table.assign(time=np.minimum(times, 6), event=(times <= 6).astype(int)), order=3)
    assert get_confirmed(result) == [{"a", "b", "c"}]


def test_repeated_samples_add_no_evidence(table):
    repeated = pd.concat([table.assign(subject=table.index)] * 3, ignore_index=True)
    repeated["f8"] += np.random.default_rng(0).normal(0, 1e-3, len(repeated))
    single, clustered = run_evidence(table), run_evidence(repeated, subject="subject")
    assert get_confirmed(clustered) == [{"f2", "f7"}]
    assert 0.5 < np.log(clustered.interactions.p[0]) / np.log(single.interactions.p[0]) < 1.1


@pytest.mark.parametrize("seed", range(3))
def test_crossing_hazards_are_reported_and_are_no_interaction(seed):
    table = simulate_cohort(replace(SCENARIOS["crossing hazards, dependent censoring"], sample_count=1200), 8, seed)
    first, second = np.log(table.f4), np.log(table.f6)
    plain = fit_cox(RiskSets(table.time, table.event), np.column_stack([first, second, first * second]))
    assert abs(plain.coefficients[2]) > 3 * plain.compute_covariance()[2, 2] ** 0.5
    result = run_evidence(table)
    assert not get_confirmed(result)
    assert {"f0", "f4", "f6"} <= set(
        result.findings.proportional_hazards.query("q < 0.01 and trend == 'rises'").feature
    )
    assert any("Hazards are not proportional" in note for note in result.notes)


def test_year_by_er_is_not_confirmed_in_rotterdam(shared):
    result = run_evidence(pd.read_csv(shared / "data/survival/rotterdam.csv"), outcome="death", time="days")
    assert {"year", "er"} not in get_confirmed(result)
    assert result.findings.proportional_hazards.iloc[0][["feature", "trend"]].tolist() == ["er", "rises"]


@pytest.mark.parametrize("count", [5, 8, 12])
def test_tail_for_a_rare_group_is_close_to_the_binomial(count):
    contrast = np.array([0.98, -0.02]) / np.sqrt(50 * 0.02 * 0.98)  # 50 events, 2% of them expected in the group
    deviate = compute_likelihood_deviate(
        contrast, np.ones((1, 2)) / 7, np.array([count, 50 - count]), np.array([1, 49])
    )
    assert deviate == pytest.approx(stats.norm.isf(stats.binom.sf(count - 1, 50, 0.02)), abs=0.06)


def test_errors_sum_to_the_partial_likelihood_within_folds(table):
    folds, predictor = np.arange(len(table)) % 4, np.log(table.f0.to_numpy()) / 2
    predictors = np.array([0 * predictor, predictor, predictor + folds])
    errors = create_family(table).compute_errors(predictors[..., None], folds)
    risk_sets = RiskSets(table.time, table.event, folds, efron=False)
    losses = np.array([PartialLikelihood(risk_sets, row).event_losses.sum() for row in predictors])
    assert_allclose(errors.sum(axis=1) - errors[0].sum(), 2 * (losses - losses[0]))
    assert_allclose(errors[1], errors[2])


def test_network_labels_do_not_depend_on_the_length_of_follow_up():
    random = np.random.default_rng(0)
    times, is_late = random.exponential(size=8000), np.arange(8000) % 2 == 0
    follow_up = random.uniform(0, np.where(is_late, 0.5, 3))
    table = pd.DataFrame({"time": np.minimum(times, follow_up), "event": times <= follow_up})
    labels = create_family(table).create_class_labels().labels
    assert labels[is_late].mean() == pytest.approx(labels[~is_late].mean(), abs=0.04)


@pytest.mark.parametrize("event_count", [1, 3, 400])
def test_handles_very_few_events_and_no_censoring(table, event_count):
    table = table.assign(event=(table.index < event_count).astype(int), time=np.random.default_rng(0).random(400))
    result = engine.analyze(table, **SURVIVAL, trees=20, validation_repeats=1)
    assert result.dataset.outcome.values.sum() == event_count
    assert not get_confirmed(result) and result.interactions.p.between(0, 1).all()


@pytest.mark.parametrize(("changes", "cause"), [({"event": 0}, "[Nn]o events"), ({"time": -1.0}, "negative")])
def test_unusable_outcome_names_the_cause(table, changes, cause):
    with pytest.raises(InputError, match=cause):
        run_evidence(table.assign(**changes))
