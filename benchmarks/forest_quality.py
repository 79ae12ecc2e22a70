"""Comparison with scikit-learn's forest: held-out accuracy, tree size and feature usage. Also used by tests."""

from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import accuracy_score, r2_score

from engine.methods.forest.trees import Floats
from engine.parallel import open_workers
from engine.stats.trees.binning import bin_columns
from engine.stats.trees.grower import LEAF, Nodes, grow_forest


class Quality(NamedTuple):
    accuracy: float  # R² for numbers
    branches: float  # per tree
    usage: Floats  # each feature's share of the branches


def create_sklearn_forest(
    classes: int, trees: int, leaf_size: int, samples: int, threads: int = -1
) -> RandomForestClassifier | RandomForestRegressor:
    """Leaf size as a weight, so that it counts bootstrap draws as ours does."""
    leaf = {"min_weight_fraction_leaf": (leaf_size - 0.5) / samples} if leaf_size > 1 else {}
    model = RandomForestClassifier if classes else RandomForestRegressor
    return model(trees, max_features="sqrt", n_jobs=threads, random_state=0, **leaf)


def predict_leaf_values(nodes: Nodes, bins: np.ndarray) -> Floats:
    """Return the leaf values, of shape (tree_count, sample_count), by preorder traversal."""
    reached = []
    for feature, depth, cut, value in zip(*nodes, strict=True):
        if depth == 0:
            reached.append(np.empty(bins.shape[1]))
            stack = [np.arange(bins.shape[1])]
        rows = stack.pop()
        if feature == LEAF:
            reached[-1][rows] = value
        else:
            goes_left = bins[feature, rows] <= cut
            stack += [rows[~goes_left], rows[goes_left]]
    return np.array(reached)


def compare_forests(
    values: Floats, target: Floats, classes: int, train: int, trees: int, leaf_size: int
) -> list[Quality]:
    """Return the held-out quality of FeatInt's and scikit-learn's forest, fitted to the first `train` samples."""
    with open_workers() as workers:
        bins = bin_columns(values, workers)
        nodes = grow_forest(
            bins[:, :train].copy(), target[:train], classes, trees=trees, leaf_size=leaf_size, seed=0, workers=workers
        )
    votes = predict_leaf_values(nodes, bins[:, train:])
    if classes > 2:
        ours = np.argmax([(votes == level).sum(axis=0) for level in range(classes)], axis=0)
    else:
        ours = votes.mean(axis=0).round() if classes else votes.mean(axis=0)
    peer = create_sklearn_forest(classes, trees, leaf_size, train).fit(values[:train], target[:train])
    peer_features = np.concatenate([tree.tree_.feature for tree in peer.estimators_])

    def compute_quality(predicted: Floats, features: np.ndarray) -> Quality:
        used = np.bincount(features[features >= 0], minlength=values.shape[1])
        accuracy = (accuracy_score if classes else r2_score)(target[train:], predicted)
        return Quality(accuracy, used.sum() / trees, used / used.sum())

    return [compute_quality(ours, nodes.feature), compute_quality(peer.predict(values[train:]), peer_features)]
