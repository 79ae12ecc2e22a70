import json
import threading
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.data.search_space import SearchSpace
from engine.errors import Cancelled
from engine.methods.network import edges
from engine.methods.network.classifier import InnerFolds
from engine.methods.network.edges import SearchedPairs
from engine.methods.network.permutation_test import compute_histogram, estimate_null_counts


def get_edge_pairs(result):
    return {frozenset(pair) for pair in zip(result.edges["feature_1"], result.edges["feature_2"], strict=True)}


@pytest.mark.parametrize("kind", ["binary", "classes", "ordinal", "numeric"])
def test_pure_synergy_is_the_best_module_for_any_outcome(run_network, simulate_synergy, kind):
    result = run_network(simulate_synergy(kind), outcome_type=kind, min_auc=0.6, validation_repeats=1)
    assert get_edge_pairs(result) == {frozenset({"f00", "f01"})}
    assert set(result.modules.query("module == 1")["feature"]) == {"f00", "f01"}
    assert sorted(result.network.panel) == ["f00", "f01", "f02"]
    validation = json.loads(json.dumps(result.network.build_summary(), allow_nan=False))["validation"]
    assert validation["auc"]["low"] > 0.75
    assert validation["accuracy"]["low"] > validation["baseline_accuracy"] + 0.1


def test_gametes_pair_is_recovered(run_network, shared):
    result = run_network(pd.read_csv(shared / "data/tables/gametes_2way.csv", index_col=0))
    assert set(result.modules.query("module == 1")["feature"]) == {"P1", "P2"}
    assert result.edges["gain"][0] == pytest.approx(0.384, abs=0.002)


def test_categorical_and_u_shaped_effects_are_detected(run_network):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"diet": random.choice(list("abcdefg"), 300), "iron": random.normal(size=300)})
    table["noise"] = random.normal(size=300)
    table["outcome"] = (table["diet"].isin(["b", "f"]) | (table["iron"].abs() > 1.2)).astype(int)
    assert sorted(run_network(table, min_auc=0.6).network.panel) == ["diet", "iron"]


def test_noise_yields_few_findings_despite_chance_aucs(run_network):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.lognormal(size=(50, 600)) * (random.random((50, 600)) < 0.7)).add_prefix("f")
    networks = [run_network(table.assign(outcome=random.permutation(50) % 2), seed=seed).network for seed in range(12)]
    assert sum(len(network.edges) for network in networks) <= 3
    assert sum(len(network.found) for network in networks) <= 3
    assert all("No module" in network.why_empty for network in networks if not network.found)


def test_repeated_samples_cause_no_false_positives(run_network):
    random = np.random.default_rng(0)
    person = np.repeat(np.arange(24), random.integers(4, 9, 24))
    found = 0
    for _ in range(8):
        table = pd.DataFrame(random.normal(size=(24, 40))[person] + 0.1 * random.normal(size=(len(person), 40)))
        table = table.add_prefix("f").assign(outcome=person % 2)
        by_person = table.assign(person=[f"p{number}" for number in person])
        network = run_network(by_person, subject="person").network
        found += len(network.edges) + len(network.found)
    assert found <= 2
    assert len(run_network(table).edges) > 20
    validation = run_network(by_person, subject="person", validation_repeats=1).network.build_summary()["validation"]
    assert validation["auc"]["low"] < 0.5 < validation["auc"]["high"]


def test_null_tail_extrapolation_is_conservative():
    from scipy.stats import chi2

    for degrees in (1, 4, 16):
        shuffled = compute_histogram(np.sqrt(np.random.default_rng(0).chisquare(degrees, 500_000)) - np.sqrt(degrees))
        score = np.sqrt(chi2.isf([0.05 / 1_000_000], degrees)) - np.sqrt(degrees)
        assert 0.03 < estimate_null_counts(score, shuffled, search_count=0.5)[0] < 0.3


@pytest.mark.parametrize("rule", ["shuffles", "gap"])
def test_result_is_invariant_to_column_order_and_thread_count(run_network, simulate_synergy, rule):
    table = simulate_synergy(samples=250, features=7).assign(twin=lambda table: table["f00"])
    settings = {"edge_rule": rule, "validation_repeats": 1, "min_auc": 0.6}
    one, other = run_network(table, **settings), run_network(table.iloc[:, ::-1], threads=3, **settings)
    assert get_edge_pairs(one) == get_edge_pairs(other) != set()
    pd.testing.assert_frame_equal(one.modules, other.modules, check_exact=True)
    assert one.network.build_summary() == other.network.build_summary()


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=2, max_size=9))
def test_runs_hold_each_pair_of_a_search_once(sides):
    search = SearchSpace(*np.array(sides).T)
    searched = SearchedPairs.from_search(search, tuple(str(-k) for k in range(len(sides))))
    pairs = [searched.positions[[row, partner]] for row, start, stop in searched.runs for partner in range(start, stop)]
    assert len({frozenset(pair) for pair in pairs}) == len(pairs) == search.pair_count
    assert all(search.contains_pairs(*pair) for pair in pairs)


@pytest.mark.parametrize(
    ("narrowing", "has_edge"),
    [
        ({"involving": "f01"}, True),
        ({"involving": "f05"}, False),
        ({"between": ["f01", "f04"], "against": ["f00"]}, True),
        ({"pairs": [("f01", "f00"), ("f03", "f07")]}, True),
        ({"pairs": [("f01", "f02"), ("f00", "f02")]}, False),
    ],
)
def test_a_narrowed_search_is_respected(run_network, simulate_synergy, narrowing, has_edge):
    result = run_network(simulate_synergy(), **narrowing)
    assert (frozenset({"f00", "f01"}) in get_edge_pairs(result)) == has_edge
    assert result.search.contains_sets(result.network.pairs).all()


def test_settings_take_effect_or_add_a_note(run_network, simulate_synergy):
    table = simulate_synergy()
    assert "the best reaches 0.8" in run_network(table, min_auc=0.99).network.why_empty
    assert len(run_network(table, min_auc=0.6, panel_size=2).network.panel) == 2
    assert run_network(table, bins=2).edges["gain"][0] != run_network(table).edges["gain"][0]
    assert any("are adjusted for f05" in note for note in run_network(table, covariates=["f05"]).network.notes)


@pytest.mark.parametrize("rule", ["shuffles", "gap"])
@pytest.mark.parametrize("outcome", [[0] * 17 + [1] * 3, list("aaaaaaaaabbbbbbbbccc"), [0.0] * 13 + [*range(1, 8)]])
def test_handles_tiny_and_imbalanced_cohorts(run_network, outcome, rule):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.normal(size=20), "b": random.choice(["x", "y", "z"], 20), "outcome": outcome})
    table["rare"] = np.arange(20) < 3
    kind = {"outcome_type": "numeric"} if isinstance(outcome[0], float) else {}
    metrics = run_network(table, edge_rule=rule, validation_repeats=1, **kind).network.validation.metrics
    assert (metrics["high"] - metrics["low"]).between(0.1, 1).all()


def test_progress_is_monotonic_and_cancel_stops_the_run(run_network, simulate_synergy):
    class Watcher:
        def __init__(self, limit):
            self.fractions, self.limit = [0.0], limit

        def report(self, stage, fraction):
            self.fractions.append(fraction)

        def cancelled(self):
            return self.fractions[-1] > self.limit

    run_network(simulate_synergy(), validation_repeats=1, progress=(watcher := Watcher(2)))
    assert np.diff(watcher.fractions).min() > -1e-9 and 0.95 < watcher.fractions[-1] <= 1 + 1e-9
    with pytest.raises(Cancelled):
        run_network(simulate_synergy(), validation_repeats=1, progress=Watcher(0.5))


def test_cancel_does_not_wait_for_a_fit_to_a_large_cohort(run_network, simulate_synergy, monkeypatch):
    fitting, released, finished = (threading.Event() for _ in range(3))

    def block_fit(folds, module):
        fitting.set()
        released.wait(30)
        finished.set()
        return 0.5

    monkeypatch.setattr(InnerFolds, "compute_module_auc", block_fit)
    watcher = SimpleNamespace(report=lambda stage, fraction: None, cancelled=fitting.is_set)
    with pytest.raises(Cancelled):
        run_network(simulate_synergy(samples=12_000, features=3), progress=watcher)
    assert not finished.is_set()
    released.set()


def test_top_pairs_are_invariant_to_chunking(run_network, simulate_synergy, monkeypatch):
    table = simulate_synergy(features=30).assign(twin=lambda table: table["f07"])
    whole = run_network(table).network.pairs
    monkeypatch.setattr(edges, "CHUNK_PAIRS", 30)
    monkeypatch.setattr(edges, "MAX_EDGES", 25)
    for threads in (1, 3):
        assert np.array_equal(run_network(table, threads=threads).network.pairs, whole[:25])


def simulate_weak_features(sample_count):
    random = np.random.default_rng(0)
    outcome = np.arange(sample_count) % 2
    return (
        pd.DataFrame(random.normal(0.5 * outcome[:, None], size=(sample_count, 6)))
        .add_prefix("f")
        .assign(outcome=outcome)
    )


def test_weak_modules_pass_the_filter_together(run_network):
    network = run_network(simulate_weak_features(400), validation_repeats=1).network
    assert network.modules["auc"].max() < 0.7 and len(network.panel) >= 5
    assert network.validation.metrics.set_index("metric")["estimate"]["auc"] > 0.75  # the true model has 0.81
    assert network.describe_found().endswith("single features")


def test_a_handful_of_subjects_gives_no_modules(run_network):
    table = simulate_weak_features(60).eval("f0 = f0 + 5 * outcome").assign(person=[f"P{row % 2}" for row in range(60)])
    network = run_network(table, subject="person", edge_rule="gap").network
    assert not network.found and not network.panel and "too few patients" in network.why_empty
