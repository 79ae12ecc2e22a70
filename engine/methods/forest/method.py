"""The forest score: grow trees, then count the features that share their branches."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Columns, Dataset
from engine.data.search_space import SearchSpace
from engine.messages import Message
from engine.methods.forest.boosting import MIN_DEPTH, boost_trees
from engine.methods.forest.candidate_splits import screen_splits
from engine.methods.forest.interaction_grower import DEFAULT_LEAF_SIZE, grow_interaction_forest
from engine.methods.forest.scoring import Scores, score_trees
from engine.methods.forest.sign import compute_ridge_coefficients
from engine.methods.forest.trees import Floats, Ints, Trees
from engine.parallel import Workers
from engine.settings import Settings
from engine.stats.additive.alpha_weights import AlphaWeights
from engine.stats.additive.screen import Scanner
from engine.stats.additive.selection import fit_additive_model
from engine.stats.trees.binning import bin_columns
from engine.stats.trees.grower import grow_forest

NO_SPLIT_NOTE = Message(
    "no_interaction_splits",
    "No pair of features divides the samples into four cells of at least the leaf size, so there are no scores.",
)


def compute_default_leaf_size(sample_count: int, class_count: int) -> int:
    """Return a leaf size that bounds the tree size in large cohorts. Regression leaves never become pure."""
    return max(1, sample_count // 500) if class_count else max(3, sample_count // 250)


def get_leaf_size(dataset: Dataset, settings: Settings) -> int:
    """Return `settings.leaf_size`, or the default of `settings.model`."""
    if settings.leaf_size or settings.model == "interaction":
        return settings.leaf_size or DEFAULT_LEAF_SIZE
    return compute_default_leaf_size(len(dataset.samples), dataset.outcome.family.create_tree_target().class_count)


def score_dataset(
    dataset: Dataset, search: SearchSpace, settings: Settings, requested: Ints, workers: Workers
) -> tuple[Scores, NDArray[np.int8]]:
    """Return the scores, including those of the `requested` sets (sets, order), and each feature's sign.

    Covariates are used in the model and the regression, but get no rows.
    """
    outcome = dataset.outcome
    values = _encode_nominal_levels(dataset.aligned_features, outcome.response)
    if len(dataset.covariates):
        values = np.concatenate([values.T, _encode_nominal_levels(dataset.covariates, outcome.response).T]).T
    regression = workers.executor.submit(compute_ridge_coefficients, values, outcome)

    fraction = 0.8 if settings.order == 2 or settings.model == "interaction" else 0.15
    if settings.model == "interaction":
        trees = _grow_interaction_trees(dataset, search, settings, workers.slice_progress(0, fraction))
    else:
        trees = _grow_greedy_trees(dataset, values, settings, workers.slice_progress(0, fraction))
    scores = score_trees(trees, search, settings, requested, workers.slice_progress(fraction, 1))
    if settings.model == "interaction" and not len(trees):
        scores = replace(scores, notes=(NO_SPLIT_NOTE,))

    signs = np.sign(regression.result()[: len(dataset.features)]).astype(np.int8)
    signs[[column for column, levels in dataset.features.levels.items() if len(levels) > 2]] = 0
    return scores, signs


def _grow_interaction_trees(dataset: Dataset, search: SearchSpace, settings: Settings, workers: Workers) -> Trees:
    additive, inclusion = fit_additive_model(dataset, workers.slice_progress(0, 0.1))
    factors = additive.factors
    search = search.reorder_features(factors.order)
    scanner, weights = Scanner(factors, additive.model), AlphaWeights(search, factors, inclusion, 1.0)
    feature, depth = grow_interaction_forest(
        factors,
        additive.model,
        screen_splits(scanner, search, weights, settings.order, workers.slice_progress(0.1, 0.8)),
        dataset.patients,
        tree_count=settings.trees,
        leaf_size=get_leaf_size(dataset, settings),
        seed=settings.seed,
        workers=workers.slice_progress(0.8, 1),
    )
    return Trees.from_preorder(factors.order[feature], depth, len(factors))


def _grow_greedy_trees(dataset: Dataset, values: Floats, settings: Settings, workers: Workers) -> Trees:
    """Grow a random forest or boosted trees on `values` (samples, features and covariates)."""
    target, leaf_size = dataset.outcome.family.create_tree_target(), get_leaf_size(dataset, settings)
    bins, growing = bin_columns(values, workers.slice_progress(0, 0.05)), workers.slice_progress(0.05, 1)
    if settings.model == "boosting":
        max_depth = max(MIN_DEPTH, settings.order + 1)
        nodes = boost_trees(bins, target, settings.trees, max_depth, leaf_size, settings.seed, growing)
    else:
        nodes = grow_forest(
            bins, *target, trees=settings.trees, leaf_size=leaf_size, seed=settings.seed, workers=growing
        )
    return Trees.from_preorder(nodes.feature, nodes.depth, len(bins))


def _encode_nominal_levels(columns: Columns, response: Floats) -> Floats:
    """Return the values (samples, columns), with nominal levels ranked by mean `response` so that cuts apply."""
    unordered = [column for column, levels in columns.levels.items() if len(levels) > 2]
    values = columns.values.copy(order="F") if unordered else columns.values
    for column in unordered:
        codes = values[:, column].astype(np.intp)
        means = np.bincount(codes, response) / np.bincount(codes).clip(1)
        values[:, column] = np.argsort(np.argsort(means, kind="stable"))[codes]
    return values
