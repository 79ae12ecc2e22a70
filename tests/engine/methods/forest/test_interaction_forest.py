from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import engine
from engine.examples import EXAMPLES
from engine.examples.tables import PLANTED_PAIR
from engine.methods.forest import interaction_grower as grower
from engine.methods.forest.candidate_splits import Splits
from engine.parallel import open_workers
from engine.stats.additive.selection import AdditiveModel, fit_additive_model


def create_table(values, outcome, **columns):
    return pd.DataFrame(values).add_prefix("f").assign(**columns, y=outcome)


def get_scores(table, **options):
    """Return the score of each set that has one, best first."""
    rows = engine.analyze(table, "y", **{"methods": ["forest"]} | options).interactions.dropna(subset="score")
    sets = [tuple(sorted(names.dropna())) for _, names in rows.filter(like="feature_").iterrows()]
    return dict(sorted(zip(sets, rows["score"], strict=True), key=lambda item: -item[1]))


def get_passing_sets(table, **options):
    return [members for members, score in get_scores(table, **options).items() if score > 10]


def simulate_pair(seed, sample_count=400, feature_count=12):
    """Return features, and a linear predictor with two strong main effects and the interaction f0 x f1."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((sample_count, feature_count))
    return x, x[:, 0] * x[:, 1] + 1.5 * x[:, 2] + np.abs(x[:, 3]) + random.standard_normal(sample_count)


def test_split_criterion_is_the_standardised_difference_of_differences(monkeypatch):
    monkeypatch.setattr(grower, "VARIANCE_FLOOR", 0.0)
    random = np.random.default_rng(0)
    x = (random.standard_normal((300, 4)) + random.standard_normal((300, 1)) > [0, 0.5, -0.5, 0]).astype(int)
    y = random.random(300) < expit(1.5 * (x[:, 0] ^ x[:, 1]) - 1)
    dataset = engine.analyze(create_table(x, y), "y", methods=["evidence"]).dataset
    with open_workers(1) as workers:
        additive, _ = fit_additive_model(dataset, workers)
    pairs = np.array([*combinations(range(4), 2)], np.int32)
    splits = Splits(pairs, np.zeros_like(pairs), -random.random(6))
    blocks = random.permutation(300) % 50
    sums = grower.sum_contrasts(additive.factors, additive.baseline, blocks, 1, splits)
    subsamples = np.vstack([np.ones(50, bool), random.random((5, 50)) < 0.6])
    actual = grower.compute_log_odds(sums, splits.log_prior, subsamples)

    residuals, variance = y - y.mean(), y.mean() * (1 - y.mean())
    for index, (first, second) in enumerate(pairs):
        cells = 2 * x[:, first] + x[:, second]
        weights = (np.array([1, -1, -1, 1]) / np.bincount(cells))[cells]
        sandwich_ratio = max(1, np.sum((weights * residuals) ** 2) / np.sum(weights**2 * variance))
        for subsample, log_odds in zip(subsamples, actual[:, index], strict=True):
            rows = subsample[blocks]
            difference_variance = np.sum(weights[rows] ** 2) * variance * sandwich_ratio * 300 / 299
            squared_z = (weights[rows] @ residuals[rows]) ** 2 / difference_variance
            assert log_odds == pytest.approx(squared_z / subsample.mean() / 2 + splits.log_prior[index], abs=0.01)


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(1, 12))
def test_each_tree_chooses_its_best_split_above_the_minimum(seed, split_count):
    random = np.random.default_rng(seed)
    log_odds = random.normal(grower.MIN_LOG_ODDS, 2, (5, split_count))
    assigned_trees = random.integers(grower.TREES_PER_SUBSAMPLE, size=log_odds.shape)
    min_log_odds = np.array([-np.inf, *[grower.MIN_LOG_ODDS] * 4])
    for (subsample, tree), chosen in np.ndenumerate(grower.choose_splits(log_odds, assigned_trees, min_log_odds)):
        offers = [(log_odds[subsample, split], split) for split in np.flatnonzero(assigned_trees[subsample] == tree)]
        assert chosen == max([*offers, (min_log_odds[subsample], grower.NO_SPLIT)])[1]


@pytest.mark.parametrize("outcome_type", ["numeric", "binary", "ordinal", "classes"])
def test_interacting_pair_ranks_first_and_main_effects_do_not_pass(outcome_type):
    x, effect = simulate_pair(1, 800)
    noise = np.random.default_rng(0).gumbel(size=(3, 800))
    y = {
        "numeric": effect,
        "binary": effect + noise[0] > noise[1],
        "ordinal": np.digitize(effect + noise[0] - noise[1], [-1, 1, 3]),
        "classes": (noise + np.outer([0, 0, 1], effect)).argmax(axis=0),
    }[outcome_type]
    passing = get_passing_sets(create_table(x, y), outcome_type=outcome_type)
    assert passing[0] == ("f0", "f1")
    assert ("f2", "f3") not in passing


def test_interacting_pair_ranks_first_for_survival_times():
    x, effect = simulate_pair(11)
    times, censoring = np.random.default_rng(0).exponential(size=(2, len(x))) * [np.exp(-effect / 2), np.ones(len(x))]
    table = create_table(x, (times < censoring).astype(int), days=np.minimum(times, censoring))
    assert get_passing_sets(table, time="days")[0] == ("f0", "f1")


def test_additive_model_is_fitted_once_in_a_run(monkeypatch):
    calls, add_features = [], AdditiveModel.add_features
    monkeypatch.setattr(AdditiveModel, "add_features", lambda model: calls.append(add_features(model)))
    get_scores(create_table(*simulate_pair(12)), methods=["evidence", "forest"])
    assert len(calls) == 1


def test_example_pair_has_the_highest_score():
    example = EXAMPLES["hay-fever"]
    rows = engine.analyze(example.load(), example.outcome, methods=["forest"]).interactions
    assert {rows["feature_1"][0], rows["feature_2"][0]} == {*PLANTED_PAIR}
    assert rows["score"][0] > 2 * rows["score"][1]


@pytest.mark.parametrize("tree_count", [4, 2000, 20_000])
def test_strong_additive_signal_gives_low_scores(tree_count):
    x = np.random.default_rng(13).standard_normal((200, 5))
    scores = get_scores(create_table(x, x[:, 0] + x[:, 1]), trees=tree_count)
    assert len(scores) >= 3
    assert 0 < max(scores.values()) < 6.4


def test_breast_cancer_example_has_scores_below_the_threshold():
    example = EXAMPLES["breast-cancer"]
    scores = engine.analyze(example.load(), example.outcome, methods=["forest"]).interactions["score"]
    assert scores.count() >= 10
    assert scores.max() < 10


@pytest.mark.parametrize("feature_count", [5, 60])
@pytest.mark.parametrize("repeats", [1, 5])
def test_few_pairs_pass_without_an_interaction(feature_count, repeats):
    counts = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        subjects = np.repeat(np.arange(120), repeats)
        x = random.standard_normal((120, feature_count))[subjects]
        y = x[:, :4] @ [1, -1, 0.7, 0.5] + x[:, 4] ** 2 + random.standard_normal(120)[subjects]
        table = create_table(x + 0.1 * random.standard_normal(x.shape), y, subject=subjects)
        counts.append(len(get_passing_sets(table, subject="subject")))
    assert np.mean(counts) <= 1


def test_several_pairs_rank_by_strength_without_their_cross_pairs():
    random = np.random.default_rng(2)
    x = random.standard_normal((2000, 12))
    y = (x[:, 0:6:2] * x[:, 1:6:2]) @ [1, 0.7, 0.4] + random.standard_normal(2000)
    scores = get_scores(create_table(x, y))
    assert [*scores][:3] == [("f0", "f1"), ("f2", "f3"), ("f4", "f5")]
    assert scores["f4", "f5"] > 20 > [*scores.values(), 0][3]


def test_correlated_proxy_of_a_member_does_not_pass():
    x, y = simulate_pair(3, 2000)
    x[:, 4] = 0.7 * x[:, 0] + 0.7 * x[:, 4]
    passing = get_passing_sets(create_table(x, y))
    assert passing[0] == ("f0", "f1")
    assert ("f1", "f4") not in passing


def test_curve_of_a_covariate_is_no_interaction_of_its_correlates():
    random = np.random.default_rng(4)
    age = random.standard_normal(1000)
    x = age[:, None] + random.standard_normal((1000, 2))
    table = create_table(x, age**2 + random.standard_normal(1000), age=age)
    assert get_passing_sets(table.drop(columns="age")) == [("f0", "f1")]
    assert get_passing_sets(table, covariates=["age"]) == []


def test_slope_that_depends_on_unordered_levels_ranks_first():
    random = np.random.default_rng(5)
    x, levels = random.standard_normal((400, 10)), random.integers(5, size=400)
    y = x[:, 0] * np.array([-1, 1, 0, 1, -1])[levels] + random.standard_normal(400)
    assert get_passing_sets(create_table(x, y, region=np.array([*"abcde"])[levels]))[0] == ("f0", "region")


@pytest.mark.parametrize(
    "search",
    [{"involving": "f4"}, {"between": ["f4", "f0"], "against": ["f5", "f6"]}, {"pairs": [("f5", "f4"), ("f2", "f3")]}],
)
def test_narrowed_search_spends_its_trees_on_its_own_pairs(search):
    x, y = simulate_pair(6, 800)
    scores = get_scores(create_table(x, y + 0.4 * x[:, 4] * x[:, 5]), **search)
    assert next(iter(scores)) == ("f4", "f5")
    assert scores["f4", "f5"] > 25
    assert ("f0", "f1") not in scores


def test_pure_triple_among_snps_ranks_first():
    random = np.random.default_rng(7)
    x = random.binomial(2, 0.5, (1000, 20))
    y = random.random(1000) < np.where(x[:, :3].sum(axis=1) % 2, 0.7, 0.3)
    assert get_passing_sets(create_table(x, y), order=3)[0] == ("f0", "f1", "f2")


@pytest.mark.parametrize("size", [4, 5])
def test_parity_of_a_larger_set_ranks_first(size):
    random = np.random.default_rng(8)
    x = random.integers(2, size=(600, 8))
    y = x[:, :size].sum(axis=1) % 2 + random.standard_normal(600)
    assert get_passing_sets(create_table(x, y), order=5)[0] == ("f0", "f1", "f2", "f3", "f4")[:size]


def test_scores_do_not_depend_on_threads_column_order_or_the_evidence_test():
    table = create_table(*simulate_pair(9))
    expected = get_scores(table, threads=1)
    assert get_scores(table, threads=3) == expected
    assert get_scores(table.iloc[:, ::-1]) == pytest.approx(expected)
    assert get_scores(table, methods=["evidence", "forest"]) == expected
    assert get_scores(table, seed=1) != expected


def test_leaf_size_above_the_smallest_cell_prevents_a_split():
    result = engine.analyze(create_table(*simulate_pair(10)), "y", methods=["forest"], leaf_size=101)
    assert result.interactions.empty
    assert any("the leaf size" in str(note) for note in result.notes)
