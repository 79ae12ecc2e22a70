"""Pin the Python names, keywords and table columns that docs/command-line.md has shown since 0.2.0."""

import json
import subprocess
import sys
from inspect import signature

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

import engine
from engine.lasso.solver import Problem, solve_path
from engine.project import Project, open_project, save_project

COLUMNS = {
    "interactions": "feature_1 feature_2 feature_3 score observed expected sd sign p q evidence pattern",
    "features": "feature direction p q block group lineage unit filled_in",
    "edges": "feature_1 feature_2 gain",
    "modules": "module feature auc selected",
    "coefficients": "feature group coefficient unit level class total sd",
    "groups": "group norm selected features frequency",
}


def test_result_attributes_and_functions(simulate_cohort, tmp_path):
    simulate_cohort("binary").to_csv(tmp_path / "cohort.csv", index_label="id")
    study = engine.read_study([tmp_path / "cohort.csv"])
    result = engine.analyze(
        study, outcome="y", covariates=["age"], seed=0, trees=30, validation_repeats=1, resamples=10
    )
    for name, columns in COLUMNS.items():
        assert set(columns.split()) <= set(getattr(result, name)), name
    assert len(result.interactions.query("evidence == 'confirmed'")) and result.headline and result.lasso
    assert len(result.network.validation.metrics) and len(result.network.validation.frequency)
    assert json.dumps(engine.explain.overview(result))
    assert engine.explain.explain(result, result.members_of(0)).sentence
    replication = engine.explain.check_in_second_cohort(result, simulate_cohort("binary", 1).rename(index="B{}".format))
    assert replication.headline and len(replication.table) and not replication.warnings
    engine.export.write_results(result, folder=tmp_path / "results")
    engine.export.write_workbook(result, path=tmp_path / "results.xlsx")
    save_project(Project(study, result.settings, result), path=tmp_path / "study.featint")
    assert open_project(path=tmp_path / "study.featint").result.headline == result.headline
    with pytest.raises(engine.InputError) as caught:
        engine.analyze(study, outcome="absent")
    assert isinstance(caught.value, ValueError)


def test_submodules_need_no_import_of_their_own():
    code = "import engine; engine.export.write_results, engine.project.Project, engine.explain.overview"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_array_functions():
    X, groups = np.random.default_rng(0).standard_normal((60, 3)), [0, 0, 1]
    y = X[:, 0] * X[:, 1]
    model = RandomForestRegressor(5, random_state=0).fit(X, y)
    assert len(engine.score_forest(model=model, shuffles=0, order=2, scaled=True)) == 3
    assert engine.interaction_gain(X=X, y=y, bins=5).shape == (3, 3)
    assert engine.lasso_path(X=X, y=y, groups=groups, alpha=0.5, lambdas=[0.1, 0.01]).shape == (2, 3)
    for estimator, target in ((engine.SparseGroupLasso, y), (engine.SparseGroupLassoClassifier, y > 0)):
        assert estimator(groups, alpha=0.5, lam=0.01, unpenalised=[0]).fit(X, target).predict(X).shape == (60,)
    assert Problem and "skip" in signature(solve_path).parameters
