import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from engine import InputError, analyze
from engine.cli import run_command
from engine.io.dataframes import create_study
from engine.methods.prediction import training
from engine.methods.prediction.application import PredictionWarning
from engine.methods.prediction.consistency import check_predictor
from engine.parallel import open_workers
from engine.project import Project, open_project, save_project
from engine.storage.archive import CorruptProjectError
from tests.engine.methods.prediction.simulated import KINDS, get_settings, simulate_table
from tests.engine.test_pure_jobs import PicklingExecutor


@cache
def fit_result(kind="binary"):
    return analyze(simulate_table(kind), **get_settings(kind))


def get_estimates(result):
    return result.prediction_performance.set_index("model")["estimate"]


@pytest.mark.prediction
def test_prediction_runs_by_default():
    result = analyze(simulate_table(sample_count=120), "y", trees=20)
    assert result.summary()["prediction"]["performance"]["full model"]["metric"] == "AUC"


@pytest.mark.parametrize("kind", KINDS)
def test_cross_validation_agrees_with_a_new_cohort(kind):
    result = fit_result(kind)
    external = result.predict(simulate_table(kind, 2000, seed=1)).attrs["validation"]
    for model in ("full model", "panel"):
        assert external[model]["estimate"] > {"ordinal": 0.4, "numeric": 0.5}.get(kind, 0.75)
        assert get_estimates(result)[model] == pytest.approx(external[model]["estimate"], abs=0.08)
    assert {"a", "b", "c", "d"} <= set(result.prediction.panel_features)
    assert get_estimates(result)["panel"] > get_estimates(result)["SVM-RFE"]  # which has no interaction


@pytest.mark.parametrize("kind", KINDS)
def test_predictions_are_calibrated_in_the_outcomes_units(kind):
    result, table = fit_result(kind), simulate_table(kind, 3000, seed=1)
    predictions = result.predict(table)
    if kind == "survival":
        horizon = result.dataset.outcome.family.horizon
        observed = 1 - replace(
            result.dataset.outcome, values=table["y"].to_numpy(), times=table["time"].to_numpy()
        ).family.curve.evaluate(horizon)
        assert predictions[f"risk_by_{horizon:g}"].mean() == pytest.approx(observed, abs=0.05)
        return
    observed = (table["y"] == result.dataset.outcome.event) * 1.0 if kind == "classes" else table["y"]
    for column in ("prediction", "panel_prediction"):
        assert np.polyfit(predictions[column], observed, 1)[0] == pytest.approx(1, abs=0.2)
        assert predictions[column].mean() == pytest.approx(observed.mean(), abs=0.15 * observed.std())


def test_external_auc_matches_scikit_learn():
    table = simulate_table(seed=1)
    predictions = fit_result().predict(table)
    expected = roc_auc_score(table["y"], predictions["prediction"])
    assert predictions.attrs["validation"]["full model"]["estimate"] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:1 column absent or empty")
@pytest.mark.parametrize("kind", KINDS)
def test_one_patient_alone_equals_the_same_patient_in_a_batch(kind):
    table = simulate_table(kind, 20, seed=1).set_axis(range(100, 80, -1))
    table.iloc[1, 5] = np.nan
    batch = fit_result(kind).predict(table)
    assert batch.index.equals(table.index)
    for row in range(3):
        alone = fit_result(kind).predict(table.iloc[[row], ::-1].drop(columns="y"))
        np.testing.assert_allclose(alone.to_numpy(), batch.iloc[[row]].to_numpy(), rtol=1e-12)


@pytest.mark.parametrize("kind", ["binary", "ordinal", "numeric", "survival"])
def test_the_printed_formula_reproduces_the_panel(kind):
    result, table = fit_result(kind), simulate_table(kind, 50, seed=1)

    def evaluate_factor(text):
        if match := re.fullmatch(r"(ln )?clip\((\w+), (.+), (.+)\)", text):
            clipped = table[match[2]].clip(float(match[3]), float(match[4]))
            return np.log(clipped) if match[1] else clipped
        if match := re.fullmatch(r"\[(\w+) = (\w+)\]", text):
            return table[match[1]] == match[2]
        return 1.0 if text == "(intercept)" else table.eval(text[1:-1].replace("≤", "<="))

    score = sum(
        coefficient
        * pd.DataFrame(dict(enumerate(map(evaluate_factor, term.split(" × ")))), table.index).astype(float).prod(axis=1)
        for _, term, coefficient in result.panel_formula.itertuples(index=False)
    )
    np.testing.assert_allclose(expit(score) if kind == "binary" else score, result.predict(table)["panel_prediction"])


def test_noise_gives_chance_performance_and_no_panel():
    tables = (simulate_table(sample_count=60, seed=seed, effect=0, noise_count=150) for seed in range(6))
    results = [analyze(table, **get_settings("binary")) for table in tables]
    assert np.mean([get_estimates(result) for result in results], axis=0) == pytest.approx(0.5, abs=0.1)
    assert not any(result.prediction.panel_features or len(result.panel_formula) for result in results)
    with pytest.warns(PredictionWarning, match="did not clearly beat chance"):
        assert "panel_prediction" not in results[0].predict(simulate_table(seed=9, noise_count=150))


@pytest.mark.parametrize("fold_count", [2, 4])
def test_a_folds_outcomes_do_not_affect_its_predictions(monkeypatch, fold_count):
    table = simulate_table()
    folds = np.arange(len(table)) % fold_count
    monkeypatch.setattr(training, "assign_folds", lambda dataset, seed: folds)
    monkeypatch.setattr(training, "assign_random_folds", lambda dataset, seed: np.arange(len(table)) % 3)
    flipped = table.assign(y=np.where(folds == 0, 1 - table["y"], table["y"]))
    first, second = (analyze(one, **get_settings("binary")).prediction.predictor.validation for one in (table, flipped))
    for model, predictor in first.predictors.items():
        np.testing.assert_array_equal(predictor[folds == 0], second.predictors[model][folds == 0])
        assert not np.allclose(predictor[folds == 1], second.predictors[model][folds == 1])


def test_folds_keep_subjects_whole_and_few_subjects_give_no_model():
    people = simulate_table(sample_count=50, effect=0).assign(person=[f"P{index}" for index in range(50)])
    table = pd.concat([people] * 4, ignore_index=True)
    table["noise_0"] = np.random.default_rng(0).normal(size=len(table))
    result = analyze(table, subject="person", **get_settings("binary"))
    assert (
        table.assign(fold=result.prediction.predictor.validation.folds).groupby("person")["fold"].nunique() == 1
    ).all()
    assert get_estimates(result)["full model"] < 0.7
    few = analyze(table[table["person"].isin(people["person"][:12])], subject="person", **get_settings("binary"))
    assert few.prediction.panel_features == ()
    with pytest.raises(InputError, match="too few patients"):
        few.predict(table)


def test_features_that_add_nothing_to_the_covariates_give_no_panel():
    table = simulate_table().drop(columns=["c", "d", "region"])
    result = analyze(table, covariates=["a", "b"], **get_settings("binary"))
    assert get_estimates(result)["covariates alone"] > 0.7
    assert [note.code for note in result.prediction.notes] == ["prediction_uninformative"]


def test_threads_and_column_order_change_nothing():
    other = analyze(simulate_table().iloc[:, ::-1], threads=1, **get_settings("binary"))
    table = simulate_table(seed=1)
    pd.testing.assert_frame_equal(other.predict(table), fit_result().predict(table), check_exact=True)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda table: table.drop(columns="noise_1"), "absent or empty.*“noise_1”"),
        (lambda table: table.assign(b=table["b"] / 18), "units of “b”"),
        (lambda table: table.assign(b=table["b"] / 18).head(1), "units of “b”"),
        (lambda table: table.assign(region=table["region"].replace("z", "w")), "“region” has levels.*“w”"),
    ],
)
def test_mismatched_columns_are_named(change, expected):
    with pytest.warns(PredictionWarning, match=expected):
        predictions = fit_result().predict(change(simulate_table(seed=1)))
    assert predictions["prediction"].between(0, 1).all()


def test_too_many_mismatches_are_refused():
    table = simulate_table(seed=1)
    with pytest.raises(InputError, match=r"Absent or empty: .*“a”"):
        fit_result().predict(table.drop(columns=["a", "b", "c", "d"]))
    with pytest.raises(InputError, match=r"other units.*“b”"):
        fit_result().predict(table.assign(**{name: 1000 + table[name] for name in "abcd"}))


def test_a_mostly_empty_row_gets_no_prediction():
    table = simulate_table(seed=1)
    table.iloc[2, :4] = np.nan
    with pytest.warns(PredictionWarning, match="No prediction for 1 sample.*S1x2"):
        predictions = fit_result().predict(table)
    assert np.flatnonzero(predictions["prediction"].isna()).tolist() == [2]


def test_a_logged_outcome_is_predicted_in_its_own_units():
    table = simulate_table("numeric").eval("y = exp(y / 25)")
    predictions = analyze(table, log_outcome=True, **get_settings("numeric")).predict(table)
    assert predictions["prediction"].median() == pytest.approx(table["y"].median(), rel=0.2)


@pytest.mark.parametrize("kind", ["binary", "classes", "survival"])
def test_the_command_applies_the_stored_model(tmp_path, capsys, kind):
    result, table = fit_result(kind), simulate_table(kind, 80, seed=1)
    project, source, output = tmp_path / "a.featint", tmp_path / "new.csv", tmp_path / "predictions.csv"
    save_project(Project(create_study(simulate_table(kind)), result.settings, result), project)
    pd.testing.assert_frame_equal(open_project(project).result.predict(table), result.predict(table), check_exact=True)
    table.to_csv(source, index_label="sample", sep=";", decimal=",")
    assert run_command(["predict", str(project), str(source), "--out", str(output)], None) == 0
    assert "External validation in 80 patients" in capsys.readouterr().out
    pd.testing.assert_frame_equal(pd.read_csv(output, index_col=0), result.predict(table).rename_axis("sample"))

    output.write_text("my notes")
    for path in (output, source):
        content = path.read_bytes()
        assert run_command(["predict", str(project), str(source), "--out", str(path)], None) == 2
        assert path.read_bytes() == content


def test_a_result_without_the_method_cannot_predict():
    with pytest.raises(InputError, match="no prediction model"):
        analyze(simulate_table(), "y", methods=["evidence"]).predict(simulate_table())


@pytest.mark.parametrize("index", [0, -1])
def test_a_corrupt_tree_is_rejected(index):
    result = fit_result()
    predictor = result.prediction.predictor
    (forest,) = predictor.full.forests
    feature = forest.feature.copy()
    feature[index] = 0 if index else 10_000
    corrupt = replace(predictor, full=replace(predictor.full, forests=(replace(forest, feature=feature),)))
    with pytest.raises(CorruptProjectError):
        check_predictor(corrupt, result.dataset)


def test_pickled_jobs_give_identical_results():
    expected = fit_result("survival")
    with PicklingExecutor() as executor, open_workers(2, executor=executor) as workers:
        actual = training.train_models(expected.dataset, expected.settings.seed, workers)
    pd.testing.assert_frame_equal(actual.performance, expected.prediction_performance, check_exact=True)


@pytest.mark.parametrize("formula", ["a", "(b - 100) ** 2 / 100"])
def test_effects_that_ranks_miss_enter_the_panel(formula):
    table = simulate_table("numeric").eval(f"y = {formula} + noise_0 / 5").drop(columns="noise_0")
    assert get_estimates(analyze(table, **get_settings("numeric")))["panel"] > (0.85 if formula == "a" else 0.25)
