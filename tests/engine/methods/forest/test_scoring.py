"""Counts and moments against brute force. A tree is (label, left, right), or None for a leaf."""

from collections import Counter
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine.data.search_space import NO_MEMBER, SearchSpace
from engine.methods.forest.scoring import score_trees
from engine.methods.forest.trees import Trees
from engine.parallel import open_workers
from engine.settings import Settings


def traverse_preorder(tree, depth=0):
    if tree is None:
        return [(-1, depth)]
    return [(tree[0], depth), *traverse_preorder(tree[1], depth + 1), *traverse_preorder(tree[2], depth + 1)]


def list_labels(tree):
    return [label for label, _ in traverse_preorder(tree) if label >= 0]


def relabel_tree(tree, new_labels):
    return tree and (next(new_labels), relabel_tree(tree[1], new_labels), relabel_tree(tree[2], new_labels))


def count_branches(tree, remaining):
    if tree is None:
        return 0
    remaining = set(remaining) - {tree[0]}
    return count_branches(tree[1], remaining) + count_branches(tree[2], remaining) if remaining else 1


def count_all_permutations(tree, members):
    masked = [label if label in members else -2 for label in list_labels(tree)]
    return [count_branches(relabel_tree(tree, iter(order)), members) for order in set(permutations(masked))]


def generate_tree(rng, nodes, features):
    if nodes == 0:
        return None
    left = rng.integers(nodes)
    return (
        int(rng.integers(features)),
        generate_tree(rng, left, features),
        generate_tree(rng, nodes - 1 - left, features),
    )


def compute_scores(forest, features, search=None, requested=(), **settings):
    settings = Settings(**settings)
    feature, depth = np.array([node for tree in forest for node in traverse_preorder(tree)]).T
    padded = [(*members, *[NO_MEMBER] * 5)[:5] for members in requested]
    with open_workers() as workers:
        scores = score_trees(
            Trees.from_preorder(feature, depth, features),
            search or SearchSpace.from_feature_count(features),
            settings,
            np.array(padded, np.int32).reshape(-1, 5),
            workers,
        )
    keys = [tuple(int(member) for member in row if member != NO_MEMBER) for row in scores.members]
    assert len(set(keys)) == len(keys)
    assert [keys[row] for row in scores.requested_rows] == list(requested)
    return dict(zip(keys, zip(scores.observed, scores.expected, scores.sd, scores.score, strict=True), strict=True))


@st.composite
def draw_small_forests(draw, features=4, max_nodes=7):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    sizes = draw(st.lists(st.integers(0, max_nodes), min_size=1, max_size=3))
    return [generate_tree(rng, size, draw(st.integers(2, features))) for size in sizes]


def test_a_second_label_below_the_first_adds_nothing_but_one_in_another_subtree_does():
    def create_stump(label):
        return label, None, None

    assert compute_scores([(0, (1, create_stump(1), None), None)], 2)[0, 1][0] == 1
    assert compute_scores([(1, create_stump(0), create_stump(0))], 2)[0, 1][0] == 2


@given(draw_small_forests())
def test_pair_counts_and_moments_equal_those_over_every_shuffle(forest):
    pairs = list(combinations(range(4), 2))
    found = compute_scores(forest, 4, requested=pairs)
    for pair in pairs:
        shuffles = [count_all_permutations(tree, pair) for tree in forest]
        observed = sum(count_branches(tree, pair) for tree in forest)
        mean, sd = sum(map(np.mean, shuffles)), sum(map(np.var, shuffles)) ** 0.5
        score = (observed - mean) / sd if sd else np.nan
        assert found[pair] == pytest.approx((observed, mean, sd, score), abs=1e-9, nan_ok=True)


@given(draw_small_forests(features=5))
def test_larger_sets_have_exact_counts_and_means_and_approximate_sd(forest):
    found = compute_scores(forest, 5, order=5)
    sets = [members for size in range(2, 6) for members in combinations(range(5), size)]
    assert set(found) == {members for members in sets if any(count_branches(tree, members) for tree in forest)}
    for members, (observed, mean, sd, _) in found.items():
        shuffles = [count_all_permutations(tree, members) for tree in forest]
        assert observed == sum(count_branches(tree, members) for tree in forest)
        assert mean == pytest.approx(sum(map(np.mean, shuffles)))
        assert sd == pytest.approx(sum(map(np.var, shuffles)) ** 0.5, rel=0.15)


@pytest.mark.parametrize(("nodes", "features"), [(150, 7), (900, 3), (70, 30)])
def test_exact_moments_of_large_trees_agree_with_many_shuffles(nodes, features):
    forest = [generate_tree(np.random.default_rng(seed), nodes, features) for seed in range(3)]
    exact, shuffled = (
        compute_scores(forest, features, order=3),
        compute_scores(forest, features, order=3, shuffles=2000),
    )
    for members in list(exact)[:: max(1, len(exact) // 40)]:
        observed, mean, sd, _ = exact[members]
        assert observed == shuffled[members][0] == sum(count_branches(tree, members) for tree in forest)
        assert shuffled[members][1] == pytest.approx(mean, abs=4.5 * sd / 2000**0.5)
        assert shuffled[members][2] == pytest.approx(sd, rel=0.25 if mean < 0.5 else 0.1)


def test_two_long_chains_do_not_overflow():
    rng = np.random.default_rng(0)
    chains = [None, None]
    for side in (0, 1):
        for _ in range(295):
            chains[side] = (int(rng.choice(3, p=[0.01, 0.01, 0.98])), chains[side], None)
    forest = [(2, *chains)]
    exact, shuffled = (
        compute_scores(forest, 3, requested=[(0, 1)]),
        compute_scores(forest, 3, requested=[(0, 1)], shuffles=3000),
    )
    assert exact[0, 1][1:3] == pytest.approx(shuffled[0, 1][1:3], rel=0.06)


def test_the_unscaled_score_is_the_plain_excess():
    forest = [generate_tree(np.random.default_rng(1), 20, 5)]
    for observed, mean, _, score in compute_scores(forest, 5, scaled=False).values():
        assert score == observed - mean


def test_a_narrowed_search_keeps_the_scores_and_drops_other_sets_and_covariates():
    forest = [generate_tree(np.random.default_rng(seed), 25, 7) for seed in range(4)]
    everything = compute_scores(forest, 7, order=3)
    left = np.arange(6) < 2
    narrowed = compute_scores(forest, 7, SearchSpace(left, ~left), order=3)
    assert narrowed == {key: value for key, value in everything.items() if key[0] < 2 <= key[-1] < 6}


def test_set_limit_keeps_the_most_frequent(monkeypatch):
    forest = [generate_tree(np.random.default_rng(seed), 30, 8) for seed in range(5)]
    triples = Counter({key: value[0] for key, value in compute_scores(forest, 8, order=3).items() if len(key) == 3})
    monkeypatch.setattr("engine.methods.forest.sets.MAX_SETS", 10)
    kept = [value[0] for key, value in compute_scores(forest, 8, order=3).items() if len(key) == 3]
    assert sorted(kept, reverse=True) == [times for _, times in triples.most_common(10)]


def test_trees_too_shallow_to_score_are_explained():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 4)), columns=list("abcy"))
    result = engine.analyze(table, "y", methods=["forest"], model="forest", trees=3, leaf_size=100, threads=1)
    assert "smaller leaf size" in result.notes[-1]
