"""A new outcome type needs no change to the methods, the explanation or the report."""

import re
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import engine
import engine.analysis
from engine.explain import explain, overview
from engine.io.dataframes import create_study
from engine.methods.forest.method import score_dataset
from engine.outcomes import FAMILIES, Response
from engine.outcomes.family import ClassLabels
from engine.outcomes.quantitative import QuantitativeFamily
from engine.outcomes.response import Crossover
from engine.parallel import open_workers
from engine.preprocessing import prepare
from engine.project import Project
from engine.reporting.sections import build_report
from engine.stats.glm import PoissonLoss, fit_glm
from engine.stats.intervals import estimate_mean
from engine.stats.null_models import fit_quasi_poisson


class RateResponse(Response):
    is_ratio = True
    effect_name = "rate ratio"
    interaction_name = "ratio of rate ratios"

    def format_average(self, value):
        return f"{value:.1f} a year"

    def estimate_average(self, subjects):
        return estimate_mean(self.values, subjects)

    def fit_model(self, design, *, penalized=False):
        return fit_glm(PoissonLoss(), design, self.values)

    def convert_contrast(self, contrast):
        return contrast.exponentiate()

    def find_detectable_crossover(self, fit, target):
        rate = self.values.mean()
        shift = (target.critical_value + target.power_quantile) / np.sqrt(target.effective_size * rate)
        return Crossover(np.exp(4 * shift), rate * np.exp(-shift), rate * np.exp(shift))

    def compute_moderate_effect(self, fit):
        return 2.0, np.log(2) / 4 * np.sqrt(self.values.mean())

    def describe_estimation(self, cite, adjustment, is_clustered):
        yield f"Rate ratios come from Poisson regression{adjustment}."


class RateFamily(QuantitativeFamily):
    title = "Events a year"
    setting_names = frozenset()
    has_levels = False
    null_model_name = "log-linear rate model"
    tail_method_name = "sandwich variances"
    lasso_loss_name = "squared loss on the rates"

    def get_cohort_settings(self):
        return {"outcome_type": "rate"}

    def create_null_models(self):
        return (partial(fit_quasi_poisson, self.outcome.values),)

    def create_class_labels(self):
        values = self.outcome.values
        return ClassLabels(values, (values > 3).astype(np.intp), ("rare", "frequent"), is_ordered=True)

    def create_response(self, event=None):
        return RateResponse(self.outcome.values, None, f"yearly rate of {self.outcome.name}")

    def describe_outcome(self):
        return "a yearly rate"

    describe_comparison = describe_linear_predictor = describe_outcome

    def _format_value(self, value):
        return f"{value:g}"


@pytest.fixture
def rate_project(simulate_cohort, monkeypatch):
    def prepare_as_rate(*arguments):
        dataset = prepare(*arguments)
        return replace(dataset, outcome=replace(dataset.outcome, kind="rate"))

    monkeypatch.setitem(FAMILIES, "rate", RateFamily)
    table = simulate_cohort("numeric")
    table["y"] = np.random.default_rng(0).poisson(np.exp(1.2 + 0.6 * np.sign(table.a * table.b) + 0.4 * table.c))
    study = create_study(table)
    with monkeypatch.context() as patch:
        patch.setattr(engine.analysis, "prepare", prepare_as_rate)
        result = engine.analyze(study, "y", trees=100)
    return Project(study, result.settings, result)


def test_a_registered_family_runs_every_method_the_explanation_and_the_report(rate_project):
    result = rate_project.result
    best = result.interactions.iloc[0]
    assert (best.feature_1, best.feature_2, best.evidence) == ("a", "b", "confirmed")
    assert best.score == result.interactions["score"].max()
    settings = result.settings.replace_values(model="forest")
    with open_workers(1) as workers:
        scores, _ = score_dataset(result.dataset, result.search, settings, result.members, workers)
    as_number = engine.analyze(rate_project.study, "y", trees=100, methods=["forest"], model="forest")
    assert sorted(scores.score) == sorted(as_number.interactions["score"])  # the same tree target
    assert set(result.edges.iloc[0][["feature_1", "feature_2"]]) == {"a", "b"}
    assert "c" in result.lasso.selected_features()

    table = explain(result, result.members_of(0)).layers[0].table
    low_low, low_high, high_low, high_high = (cell.observed.value for cell in table.cells)
    assert table.interaction.value == pytest.approx(low_low * high_high / (low_high * high_low))
    assert overview(result)["detectable"]["measure"] == "ratio of rate ratios"

    with open_workers(1) as workers:
        report = repr(build_report(rate_project, workers))
    for phrase in ("a yearly rate", "log-linear rate model", "squared loss on the rates", "Rate ratios come from"):
        assert phrase in report
    assert not re.search("odds ratio|logistic|linear regression|difference of differences", report)


def test_only_the_families_and_the_type_inference_branch_on_the_outcome_type():
    root = Path(engine.__file__).parent.parent
    branch = re.compile(
        r'\.kind [=!]= "(binary|classes|ordinal|numeric)|'
        r"outcome\.kind (not )?in |\[[\w.]*outcome\.kind\]|outcome\.event is |outcome\.is_categorical\b"
    )
    offenders = [
        path.relative_to(root).as_posix()
        for package in ("engine", "featint_gui")
        for path in (root / package).rglob("*.py")
        if path.parent.name != "outcomes" and branch.search(path.read_text("utf-8"))
    ]
    assert set(offenders) <= {"engine/preprocessing/outcome.py"}


def test_the_families_load_neither_numba_nor_a_scipy_subpackage():
    code = "import sys, engine.outcomes; print(*{'numba', 'scipy.special', 'scipy.stats'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
