import threading
import time

import numpy as np
import pandas as pd
import pytest

import engine
from benchmarks.timing import simulate_table
from engine.analysis import run_stages
from engine.examples import EXAMPLES
from engine.examples.tables import PLANTED_PAIR
from engine.io.dataframes import create_study

COLUMNS = "feature_1 feature_2 feature_3 score observed expected sd sign p q evidence pattern"


@pytest.fixture(scope="module")
def table():
    return simulate_table(300, 20)


def get_pairs(rows):
    return [frozenset(pair) for pair in zip(rows["feature_1"], rows["feature_2"], strict=True)]


def test_interactions_list_each_pair_once_by_evidence_with_forest_scores(table):
    merged = engine.analyze(table, "outcome", trees=30, methods=["forest", "evidence"]).interactions
    tested = engine.analyze(table, "outcome", methods=["evidence"]).interactions
    scored = engine.analyze(table, "outcome", trees=30, methods=["forest"]).interactions
    assert list(merged.columns) == list(tested.columns) == list(scored.columns) == COLUMNS.split()
    assert get_pairs(merged) == get_pairs(tested)
    assert len(set(get_pairs(merged))) == len(merged) == 190
    assert scored["score"].is_monotonic_decreasing
    assert set(scored["evidence"]) == {"candidate"}
    both = scored.merge(merged, on=["feature_1", "feature_2"])
    assert len(both) == len(scored)
    assert both["score_x"].equals(both["score_y"])


@pytest.mark.parametrize("outcome", ["binary", "numeric"])
def test_result_depends_only_on_seed(outcome):
    table = simulate_table(200, 24, outcome)
    one, three, reseeded = (
        engine.analyze(table, "outcome", trees=900, order=3, threads=threads, seed=seed)
        for threads, seed in [(1, 5), (3, 5), (3, 6)]
    )
    for name in ("interactions", "edges", "modules"):
        pd.testing.assert_frame_equal(getattr(one, name), getattr(three, name), check_exact=True)
    assert one.interactions["observed"].sum() != reseeded.interactions["observed"].sum()


@pytest.mark.parametrize("model", ["forest", "boosting"])
def test_either_model_finds_a_strong_pair_and_signs_follow_the_event(model):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((600, 8)), columns=list("abcdefgh"))
    table["y"] = np.where((table["a"] > -0.5) & (table["b"] > -0.5) & (table["c"] < 1), "ill", "healthy")

    def compute_signs(**settings):
        rows = engine.analyze(table, "y", methods=["forest"], trees=200, model=model, **settings).interactions
        assert get_pairs(rows)[0] <= set("abc")
        return [rows["sign"][get_pairs(rows).index(frozenset(pair))] for pair in ("ab", "ac")]

    assert compute_signs() == ["+", "0"]
    assert compute_signs(event="healthy") == ["-", "0"]


@pytest.mark.parametrize(
    ("restriction", "expected"),
    [
        ({"involving": "f3"}, [("f3", f"f{other}") for other in range(20) if other != 3]),
        ({"between": ["f1", "f2"], "against": ["f2", "f9"]}, [("f1", "f2"), ("f1", "f9"), ("f2", "f9")]),
        ({"pairs": [("f14", "f3"), ("f3", "f14"), ("f0", "f1")]}, [("f3", "f14"), ("f0", "f1")]),
    ],
)
def test_restricted_search_lists_only_its_pairs(table, restriction, expected):
    result = engine.analyze(table, "outcome", trees=50, **restriction)
    assert sorted(map(sorted, get_pairs(result.interactions))) == sorted(map(sorted, expected))
    assert set(get_pairs(result.edges)) <= set(map(frozenset, expected))
    assert f"among {len(expected)} pairs in 300 patients" in result.headline


def test_covariates_get_no_rows(table):
    rows = engine.analyze(
        table, "outcome", model="forest", trees=50, covariates=["f0"], methods=["forest"], order=3
    ).interactions
    assert len(rows) > 100
    assert not (rows[["feature_1", "feature_2", "feature_3"]] == "f0").any(axis=None)


def test_sets_above_order_three_are_scored_and_marked_untested(table):
    rows = engine.analyze(
        table, "outcome", model="forest", trees=20, order=5, methods=["forest", "evidence"]
    ).interactions
    large = rows[rows["feature_4"].notna()]
    assert large["feature_5"].notna().any()
    assert large["score"].notna().all()
    assert large["p"].isna().all()
    assert set(large["pattern"]) == {"untested"}
    assert not rows.filter(like="feature").duplicated().any()


def test_row_limit_keeps_top_rows_by_evidence_and_score(table, monkeypatch):
    unlimited = engine.analyze(table, "outcome", trees=50, methods=["forest", "evidence"]).interactions
    monkeypatch.setattr("engine.results.interactions.MAX_ROWS", 40)
    monkeypatch.setattr("engine.results.interactions.RESERVED_FOREST_ROWS", 10)
    result = engine.analyze(table, "outcome", trees=50, methods=["forest", "evidence"])
    assert len(result.interactions) == 40
    assert get_pairs(result.interactions)[:30] == get_pairs(unlimited)[:30]
    assert set(get_pairs(unlimited.nlargest(10, "score"))) <= set(get_pairs(result.interactions))
    assert len(result.get_visible_mask(10)) == 40


def test_threshold_keeps_top_evidence_rows_and_is_never_empty(table):
    tested = engine.analyze(table, "outcome", trees=50, methods=["forest", "evidence"])
    assert tested.get_visible_mask(1e5)[:20].all()
    assert tested.get_visible_mask(1e5).sum() < 40
    assert tested.interactions["score"].isna().any()
    assert tested.get_visible_mask(0).all()
    scored = engine.analyze(table, "outcome", model="forest", trees=50, methods=["forest"])
    assert list(np.flatnonzero(scored.get_visible_mask(1e5))) == list(range(10))
    assert scored.get_visible_mask(0.5).sum() == (scored.interactions["score"] >= 0.5).sum()


@pytest.mark.parametrize("outcome", ["Hay fever", "Severity"])
def test_hay_fever_example_confirms_only_planted_pair(outcome):
    result = engine.analyze(EXAMPLES["hay-fever"].load(), outcome, methods=["evidence"])
    assert get_pairs(result.interactions.query("evidence == 'confirmed'")) == [frozenset(PLANTED_PAIR)]
    assert result.headline == "1 interaction confirmed among 1,770 pairs in 480 patients"


def test_the_breast_cancer_example_takes_malignant_as_the_event():
    example = EXAMPLES["breast-cancer"]
    outcome = engine.analyze(example.load(), example.outcome, methods=["forest"], trees=10).dataset.outcome
    assert (outcome.event, outcome.response.sum()) == ("malignant", 212)


def test_setting_of_disabled_method_adds_note(table):
    notes = engine.analyze(table, "outcome", methods=["forest"], trees=5, min_auc=0.9).notes
    assert notes == ("“Module AUC” had no effect, as the modules method did not run.",)


class RecordingProgress:
    def __init__(self, cancel_at=2.0):
        self.fractions, self.cancel_at = [], cancel_at

    def report(self, stage, fraction):
        self.fractions.append(fraction)

    def cancelled(self):
        return bool(self.fractions) and self.fractions[-1] >= self.cancel_at


@pytest.mark.prediction
def test_stages_yield_cumulative_results_with_monotonic_progress(table):
    progress = RecordingProgress()
    results = list(run_stages(create_study(table), engine.Settings(outcome="outcome", trees=50), progress))
    assert [(r.findings is not None, r.scored, r.network is not None, r.lasso is not None) for r in results] == [
        (True, False, False, False),
        (True, True, False, False),
        (True, True, True, False),
        (True, True, True, True),
        (True, True, True, True),
    ]
    assert [r.prediction is not None for r in results] == [False] * 4 + [True]
    assert np.diff(progress.fractions).min() > -1e-9
    assert progress.fractions[-1] == pytest.approx(1)


@pytest.mark.parametrize("model", ["interaction", "forest", "boosting"])
def test_cancel_stops_run_and_threads(table, model):
    before, progress = set(threading.enumerate()), RecordingProgress(cancel_at=0.06)
    with pytest.raises(engine.Cancelled):
        engine.analyze(table, "outcome", methods=["forest"], trees=20_000, model=model, progress=progress)
    assert progress.fractions[-1] < 0.2
    deadline = time.monotonic() + 30
    while set(threading.enumerate()) - before:
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tress": 5}, "Did you mean “trees”"),
        ({"trees": 0}, "“trees” cannot be 0"),
        ({"shuffles": 1}, "One shuffle has no spread"),
        ({"involving": "F3"}, "Did you mean “f3”"),
        ({"involving": "f3", "covariates": ["f3"]}, "is adjusted for"),
        ({"trees": "many"}, "Give a whole number"),
        ({"between": ["f1"]}, "Only one side"),
        ({"between": ["f1"], "against": ["f1"]}, "no pair"),
        ({"involving": "f1", "pairs": [("f1", "f2")]}, "more than one way"),
    ],
)
def test_invalid_setting_error_names_setting(table, settings, message):
    with pytest.raises(engine.InputError, match=message):
        engine.analyze(table, "outcome", **settings)
