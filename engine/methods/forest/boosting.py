"""Stochastic gradient boosting on binned features, with one Newton step in each leaf."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from engine.kernels import kernel
from engine.methods.forest.trees import Ints
from engine.outcomes.family import TreeTarget
from engine.parallel import Workers
from engine.stats.trees.grower import LEAF, BinnedFeatures, Bins, Nodes, TreeParameters, grow_trees

MIN_DEPTH = 4
SUBSAMPLE_FRACTION = 0.7
MAX_LEARNING_RATE = 0.1
MAX_TOTAL_RATE = 20.0  # stages x learning rate: more trees take smaller steps rather than overfit
MIN_HESSIAN = 1e-12
STAGES_PER_REPORT = 10


def count_trees_per_stage(target: TreeTarget) -> int:
    """Return how many trees gradient boosting adds in one stage."""
    return target.class_count if target.class_count > 2 else 1


def boost_trees(
    bins: Bins, target: TreeTarget, tree_count: int, max_depth: int, leaf_size: int, seed: int, workers: Workers
) -> Nodes:
    """Boost on `bins` (features, samples), with log loss for classes and squared error for numbers.

    The leaves' values add up to the linear predictor, less its initial constant.
    """
    output_count = count_trees_per_stage(target)
    stage_count = max(1, tree_count // output_count)
    learning_rate = min(MAX_LEARNING_RATE, MAX_TOTAL_RATE / stage_count)
    response = target.values[None] if output_count == 1 else target.values == np.arange(output_count)[:, None]
    initial = response.mean(axis=1, keepdims=True)
    if target.class_count:
        initial = np.log(initial.clip(MIN_HESSIAN) / (1 - initial if output_count == 1 else 1))
    predictor = np.repeat(initial, bins.shape[1], axis=1)
    if output_count > 1:
        learning_rate *= 1 - 1 / output_count  # the softmax has one redundant output
    seeds = np.random.SeedSequence(seed).generate_state(stage_count * output_count, np.uint64)
    features, parameters = BinnedFeatures.from_bins(bins), TreeParameters(0, leaf_size, max_depth, SUBSAMPLE_FRACTION)

    trees = []
    for stage, stage_seeds in enumerate(seeds.reshape(stage_count, output_count, 1)):
        if stage % STAGES_PER_REPORT == 0:
            workers.report("Boosting trees", stage / stage_count)
        fitted, hessian = predictor, np.ones(predictor.shape)
        if target.class_count:
            fitted = expit(predictor) if output_count == 1 else softmax(predictor, axis=0)
            hessian = fitted * (1 - fitted)
        for output, residuals in enumerate(response - fitted):
            tree = grow_trees(features, residuals, parameters, stage_seeds[output])
            leaves = _find_leaves(bins, tree.feature, tree.cut)
            gradients, hessians = (np.bincount(leaves, part, len(tree.cut)) for part in (residuals, hessian[output]))
            trees.append(tree._replace(value=learning_rate * gradients / np.maximum(hessians, MIN_HESSIAN)))
            predictor[output] += trees[-1].value[leaves]
    return Nodes(*map(np.concatenate, zip(*trees, strict=True)))


@kernel
def _find_leaves(bins: Bins, feature: Ints, cut: Bins) -> NDArray[np.int64]:
    """Return each sample's leaf, as an index into the preorder nodes `feature` and `cut` of one tree."""
    end = np.empty(len(feature), np.int64)  # of each node's subtree
    for node in range(len(feature) - 1, -1, -1):
        end[node] = node + 1 if feature[node] == LEAF else end[end[node + 1]]
    leaves = np.empty(bins.shape[1], np.int64)
    for sample in range(len(leaves)):
        node = 0
        while feature[node] != LEAF:
            node += 1 + (bins[feature[node], sample] > cut[node]) * (end[node + 1] - node - 1)
        leaves[sample] = node
    return leaves
