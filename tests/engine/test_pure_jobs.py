"""Jobs run on copies of their arguments, as they would in another process."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pandas as pd
import pytest

import engine
import engine.analysis
from engine.explain import check_in_second_cohort, replication
from engine.parallel import open_workers


class PicklingExecutor(ThreadPoolExecutor):
    def __init__(self):
        super().__init__(2)
        self.job_names = set()

    def submit(self, job, *arguments):
        self.job_names.add(getattr(job, "func", job).__name__)
        return super().submit(run_pickled_job, pickle.dumps((job, arguments)))


def run_pickled_job(payload):
    job, arguments = pickle.loads(payload)
    return pickle.loads(pickle.dumps(job(*arguments)))


@pytest.mark.parametrize(
    ("kind", "settings", "expected_job"),
    [
        ("binary", {"order": 3, "resamples": 4}, "_screen_triples"),
        ("numeric", {"shuffles": 3, "edge_rule": "gap"}, "_count_shuffled"),
        ("classes", {"covariates": ["age"]}, "_score_permutation"),
    ],
)
def test_pickled_jobs_give_identical_results(kind, settings, expected_job, simulate_cohort, monkeypatch):
    def run_analysis():
        result = engine.analyze(simulate_cohort(kind), "y", trees=40, **settings)
        tables = [result.interactions, result.features, result.edges, result.modules, result.coefficients]
        return [*tables, result.groups, check_in_second_cohort(result, simulate_cohort(kind, seed=1)).table]

    expected = run_analysis()
    with PicklingExecutor() as executor:
        for module in (engine.analysis, replication):
            monkeypatch.setattr(module, "open_workers", partial(open_workers, executor=executor))
        actual = run_analysis()
    assert {expected_job, "_predict_held_out", "_test_row"} <= executor.job_names
    for actual_table, expected_table in zip(actual, expected, strict=True):
        pd.testing.assert_frame_equal(actual_table, expected_table, check_exact=True)
