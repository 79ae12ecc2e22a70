import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import engine
from engine.io.dataframes import create_study
from engine.methods.evidence import replicate_interactions
from engine.preprocessing import prepare
from engine.settings import Settings


def simulate_cohort(seed, size):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.random((600, 5)), columns=list("ABCDE"))
    risk = 2 * table.A + size * ((table.A > 0.5) & (table.B > 0.5)) + rng.logistic(size=600)
    return table.assign(B=np.where(table.B > 0.5, "wet", "dry"), outcome=np.where(risk > 1.5, "yes", "no"))


@pytest.fixture(scope="module")
def first():
    return engine.analyze(simulate_cohort(100, 3), "outcome", methods=["evidence"])


def run_replication(first, table, workers, rows=slice(0, 1), **settings):
    second = prepare(create_study(table), Settings().replace_values(outcome="outcome", **settings))
    return replicate_interactions(first.dataset, first.findings.rows.iloc[rows], second, workers)


def test_a_real_interaction_replicates_whatever_the_column_order_and_event(first, workers):
    table = simulate_cohort(101, 3)
    result = run_replication(first, table, workers).iloc[0]
    assert (result.status, result.samples, result.same_direction) == ("replicated", 600, True)
    assert run_replication(first, table.iloc[:, ::-1], workers, event="no").z[0] == pytest.approx(result.z, rel=1e-3)


def test_opposite_interaction_does_not_replicate(first, workers):
    result = run_replication(first, simulate_cohort(101, -3), workers).iloc[0]
    assert (result.status, result.same_direction) == ("not replicated", False)
    assert result.p > 0.99


def test_main_effects_alone_give_uniform_p(first, workers):
    p = np.array([run_replication(first, simulate_cohort(seed, 0), workers).p[0] for seed in range(200, 260)])
    assert (p < 0.05).sum() <= 7
    assert 0.38 < p.mean() < 0.62


def test_only_testable_rows_are_corrected_for(first, workers):
    result = run_replication(first, simulate_cohort(101, 3).drop(columns="E"), workers, slice(None))
    absent = first.findings.rows.member_2 == 4
    assert (result.status[absent] == "not testable").all()
    assert result.reason[absent].str.contains("“E” is absent").all()
    tested = result[result.p.notna()]
    np.testing.assert_allclose(tested.q, multipletests(tested.p, method="holm")[1])


def test_cut_points_that_miss_the_second_cohort_are_reported(first, workers):
    result = run_replication(first, simulate_cohort(101, 3).assign(A=lambda t: t.A + 10), workers).iloc[0]
    assert result.status == "not testable"
    assert "units" in result.reason


def test_no_rows_give_an_empty_result(first, workers):
    assert run_replication(first, simulate_cohort(101, 3), workers, slice(0, 0)).empty
