"""An interaction forest: each tree is the best split of a subsample on a set of features together.

For a pair, the root splits on one member and both children on the other; a larger set adds a level for each member. A
tree ends there, because the score would credit an unrelated pair below it with the features above.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.methods.forest.candidate_splits import CELLS_PER_CHUNK, Splits
from engine.methods.forest.trees import Floats, Ints
from engine.parallel import Workers, split_range
from engine.stats.additive.basis import Factors, compute_products, standardize_rows
from engine.stats.additive.model import Model, Residuals

type Singles = NDArray[np.float32]

STAGE = "Growing trees"
NO_SPLIT = -1
DEFAULT_LEAF_SIZE = 2
SUBSAMPLE_FRACTION = 0.632  # the expected fraction of distinct samples in a bootstrap
MAX_BLOCK_COUNT = 128  # subsamples consist of whole blocks of subjects, so a tree's cost is independent of the cohort
TREES_PER_SUBSAMPLE = 4  # they partition the candidates, so that the strongest set cannot take every tree
MIN_LOG_ODDS = 2.0  # that a split needs
# These subsamples have no MIN_LOG_ODDS, so that weak sets get low scores, not none. Their count is capped, so that
# they alone cannot raise a pair's score above 6.4 in a forest of any size.
UNBOUNDED_SUBSAMPLES = range(0, 500, 25)
VARIANCE_FLOOR = 0.05  # of a typical contrast's variance; penalises a split that depends on a few samples
PROXY_EXPLAINED_FRACTION = 0.5  # of a set's squared score, above which it is a proxy of a stronger set
MAX_CORRELATION_SAMPLES = 4096
TREES_PER_CHUNK = 500  # a multiple of TREES_PER_SUBSAMPLE


class BlockSums(NamedTuple):
    """The score statistic of each split and its variance, by block: both are (scales, classes, splits, blocks)."""

    scores: Singles
    variances: Singles


def grow_interaction_forest(
    factors: Factors,
    model: Model,
    candidates: list[Splits],
    subjects: NDArray[np.intp],
    *,
    tree_count: int,
    leaf_size: int,
    seed: int,
    workers: Workers,
) -> tuple[Ints, Ints]:
    """Return the feature and the depth of each branch node, in preorder, of the trees that found a split.

    `model` is the additive model, and `subjects` (samples,) holds each sample's subject index.
    """
    block_seed, order_seed, *chunk_seeds = np.random.SeedSequence(seed).spawn(2 - (-tree_count // TREES_PER_CHUNK))
    blocks = (np.random.default_rng(block_seed).permutation(subjects.max() + 1) % MAX_BLOCK_COUNT)[subjects]
    chunks = [
        splits.select_rows(slice(*span))
        for splits in candidates
        for span in split_range(
            len(splits.members), max(1, CELLS_PER_CHUNK // (len(blocks) << splits.members.shape[1]))
        )
    ]
    if not chunks:
        return np.empty(0, np.int32), np.empty(0, np.int32)
    job = partial(sum_contrasts, factors, model, blocks, leaf_size)
    parts = zip(*workers.slice_progress(0, 0.6).map(STAGE, job, chunks), strict=True)
    sums = BlockSums(*(np.concatenate(part, axis=2) for part in parts))
    log_prior = np.concatenate([splits.log_prior for splits in candidates])
    log_prior[~sums.scores.any(axis=(0, 1, 3))] = -np.inf
    groups = _group_proxies(factors, candidates, sums, log_prior)

    jobs = list(zip(split_range(tree_count, TREES_PER_CHUNK), chunk_seeds, strict=True))
    chosen = np.concatenate(
        list(workers.slice_progress(0.6, 1).map(STAGE, partial(_grow_chunk, sums, log_prior, groups), jobs))
    )
    return _build_nodes(candidates, chosen, np.random.default_rng(order_seed))


def sum_contrasts(
    factors: Factors, model: Model, blocks: NDArray[np.intp], leaf_size: int, splits: Splits
) -> BlockSums:
    """Return the sums of each split's contrast over `blocks` (samples,), which holds each sample's block index.

    The contrast is the product of the members' factors, less its projection on all products of fewer of them. For two
    cuts, its score is the standardised difference of differences. It is zero if a leaf is smaller than `leaf_size`.
    """
    order = np.argsort(blocks, kind="stable")
    starts = np.searchsorted(blocks[order], np.arange(blocks.max() + 1))
    values, is_measured = splits.evaluate_factors(factors), factors.find_complete_cases(splits.members)
    in_leaf = compute_products([np.stack([value <= 0, value > 0], axis=1) for value in values]) & is_measured[:, None]
    is_used = is_measured & (np.count_nonzero(in_leaf, axis=2).min(axis=1, keepdims=True) >= leaf_size)
    terms = compute_products([np.stack([is_used, value], axis=1) for value in values]) * is_used[:, None]
    by_sample = [[_score_contrasts(residuals, terms) for residuals in scale] for scale in model.scales]
    return BlockSums(*np.moveaxis(np.add.reduceat(np.array(by_sample).take(order, axis=-1), starts, axis=-1), 2, 0))


def _score_contrasts(residuals: Residuals, terms: Singles) -> tuple[Singles, Singles]:
    """Return each sample's part of the score and of its variance, both (splits, samples).

    `terms` is (splits, terms, samples); the last term is tested, given the others.
    """
    weighted = terms * residuals.sd.astype(np.float32)
    gram = (weighted @ weighted.mT).astype(float)
    ridge = (1e-6 * gram[:, :1, :1] + 1e-12) * np.eye(terms.shape[1] - 1)
    coefficients = np.linalg.solve(gram[:, :-1, :-1] + ridge, gram[:, :-1, -1:]).astype(np.float32)
    contrasts = weighted[:, -1] - (coefficients.mT @ weighted[:, :-1])[:, 0]
    scores, variances = contrasts * residuals.pearson, np.square(contrasts)
    # The larger of the model-based and the sandwich variance allows for unequal spread and for repeated samples.
    sandwich = residuals.subjects.sum_cluster_squares(scores) if residuals.subjects else np.vecdot(scores, scores)
    inflation = np.maximum(sandwich / (variances.sum(axis=1) + 1e-12), 1) * residuals.inflation
    variances *= inflation[:, None]
    variances += (VARIANCE_FLOOR * residuals.scores.variance).astype(np.float32)
    return scores, variances


def compute_log_odds(sums: BlockSums, log_prior: Floats, subsamples: NDArray[np.bool_]) -> Singles:
    """Return the split criterion, (subsamples, splits): half the squared score, plus `log_prior` (splits,).

    `subsamples` (subsamples, blocks) marks the blocks that each includes. The squared score is scaled to the whole
    cohort, and is that of the strongest class on the weakest scale.
    """
    weights = subsamples.astype(np.float32)
    squared_z = np.square(weights @ sums.scores.mT) / (weights @ sums.variances.mT)
    squared_z = squared_z.min(axis=0).max(axis=0) / weights.mean(axis=1, keepdims=True)
    return squared_z / 2 + (log_prior - np.log(sums.scores.shape[1])).astype(np.float32)


def choose_splits(log_odds: Singles, assigned_trees: NDArray[np.integer], min_log_odds: Floats) -> NDArray[np.intp]:
    """Return each tree's best split, or NO_SPLIT, as (subsamples, TREES_PER_SUBSAMPLE).

    `assigned_trees` says which tree of a subsample may use a split. It and `log_odds` are (subsamples, splits).
    A split must exceed `min_log_odds` (subsamples,).
    """
    offered = np.where(assigned_trees[:, None] == np.arange(TREES_PER_SUBSAMPLE)[:, None], log_odds[:, None], -np.inf)
    return np.where(offered.max(axis=2) > min_log_odds[:, None], offered.argmax(axis=2), NO_SPLIT)


def _grow_chunk(
    sums: BlockSums, log_prior: Floats, groups: NDArray[np.intp], job: tuple[tuple[int, int], np.random.SeedSequence]
) -> NDArray[np.intp]:
    """Return the split of each tree of `job` (tree range, seed). The splits of one of `groups` go to the same tree."""
    (start, stop), seed = job
    tree_count, random = stop - start, np.random.default_rng(seed)
    subsample_count, block_count = -(-tree_count // TREES_PER_SUBSAMPLE), sums.scores.shape[-1]
    ranks = random.permuted(np.tile(np.arange(block_count), (subsample_count, 1)), axis=1)
    log_odds = compute_log_odds(sums, log_prior, ranks < SUBSAMPLE_FRACTION * block_count)
    assigned_trees = random.integers(TREES_PER_SUBSAMPLE, size=(subsample_count, len(groups)), dtype=np.int8)
    is_unbounded = np.isin(start // TREES_PER_SUBSAMPLE + np.arange(subsample_count), UNBOUNDED_SUBSAMPLES)
    min_log_odds = np.where(is_unbounded, -np.inf, MIN_LOG_ODDS)
    return choose_splits(log_odds, assigned_trees[:, groups], min_log_odds).ravel()[:tree_count]


def _group_proxies(factors: Factors, candidates: list[Splits], sums: BlockSums, log_prior: Floats) -> NDArray[np.intp]:
    """Return a group index for each split: sets share one if the strongest of them explains the others' scores.

    A group competes within one tree, so a pair of features that merely correlate with an interacting pair rarely wins.
    """
    log_odds = compute_log_odds(sums, log_prior, np.ones((1, sums.scores.shape[-1]), bool))[0]
    sets = [tuple(members) for splits in candidates for members in splits.members.tolist()]
    best_splits: dict[tuple[int, ...], int] = {}
    for index in np.argsort(-log_odds, kind="stable").tolist():
        best_splits.setdefault(sets[index], index)
    best = np.array([*best_splits.values()])
    samples = slice(None, None, -(-factors.bins.shape[1] // MAX_CORRELATION_SAMPLES))
    terms = np.concatenate([splits.evaluate_factors(factors, samples).prod(axis=0) for splits in candidates])
    terms = standardize_rows(terms[best])
    correlations = terms @ terms.T / terms.shape[1]
    z = sums.scores[0][:, best].sum(axis=2) / np.sqrt(sums.variances[0][:, best].sum(axis=2))
    proxy_bound = (1 - PROXY_EXPLAINED_FRACTION) * np.square(z).max(axis=0)
    leader = np.full(len(best), -1)
    for index, correlation in enumerate(correlations):
        if leader[index] < 0:
            is_proxy = np.square(z - correlation * z[:, index, None]).max(axis=0) < proxy_bound * (1 - correlation**2)
            leader[is_proxy & (leader < 0)] = leader[index] = index
    group_of_set = dict(zip(best_splits, leader.tolist(), strict=True))
    return np.array([group_of_set[members] for members in sets])


def _build_nodes(candidates: list[Splits], chosen: NDArray[np.intp], random: np.random.Generator) -> tuple[Ints, Ints]:
    """Return the feature and depth of the branch nodes of the `chosen` splits, with the members in random order."""
    features, depths, start = [], [], 0
    for splits in candidates:
        rows = chosen[(chosen >= start) & (chosen < start + len(splits.members))] - start
        start += len(splits.members)
        depth = np.zeros(1, np.int32)
        for _ in range(splits.members.shape[1] - 1):
            depth = np.concatenate([[0], depth + 1, depth + 1], dtype=np.int32)
        features.append(random.permuted(splits.members[rows], axis=1)[:, depth].ravel())
        depths.append(np.tile(depth, len(rows)))
    return np.concatenate(features), np.concatenate(depths)
