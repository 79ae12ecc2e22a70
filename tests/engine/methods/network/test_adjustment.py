"""The network's adjustment for covariates and cohorts, on simulated data."""

import numpy as np
import pandas as pd
import pytest

import engine
from engine.methods.network.training_data import draw_permutation
from tests.engine.test_cohorts import simulate_cohorts


@pytest.mark.parametrize("repeat_count", [1, 3])
def test_permutation_stays_within_strata(repeat_count):
    random = np.random.default_rng(0)
    subjects = np.tile(random.permutation(40), repeat_count)
    rows = draw_permutation(subjects, random, subjects % 3)
    assert sorted(rows) == list(range(len(rows))) and np.array_equal(subjects[rows] % 3, subjects % 3)
    assert (subjects[rows] != subjects).mean() > 0.5


def test_proxies_of_a_covariate_form_no_module():
    random = np.random.default_rng(0)
    age = random.normal(size=400)
    table = pd.DataFrame(age[:, None] + 0.7 * random.normal(size=(400, 6)), columns=list("abcdef"))
    table = table.assign(age=age, outcome=2 * age > random.logistic(size=400))
    adjusted, unadjusted = (
        engine.analyze(table, "outcome", methods=["modules"], covariates=["age"], adjust_network=flag).network
        for flag in (True, False)
    )
    assert unadjusted.found and not adjusted.found and adjusted.edges.empty
    assert adjusted.build_summary()["covariates_taken_into_account"]


def test_cohort_differences_form_no_module():
    network = engine.analyze(simulate_cohorts(), "outcome", methods=["modules"]).network
    assert not network.found and network.edges.empty


def test_shared_synergy_validates_in_held_out_cohorts():
    network = engine.analyze(simulate_cohorts(effect=2), "outcome", methods=["modules"], validation_repeats=1).network
    assert {"a", "b"} <= set(network.panel) and network.validation.folds == 4
    assert network.validation.metrics.set_index("metric").low["auc"] > 0.6
