"""Sets of three to five features: the most frequent ones, their counts, exact means and estimated variances."""

from functools import Placeholder, partial

import numpy as np
from numpy.typing import NDArray

from engine.methods.forest.counting import count_extensions, count_sets
from engine.methods.forest.null_distribution import compute_topmost_means
from engine.methods.forest.trees import FeatureNodeCounts, Floats, Ints, Labels, Topology, Trees
from engine.parallel import Workers, split_range

MAX_SETS = 50_000  # of each size
SETS_PER_CHUNK = 2_000
CELLS_PER_CHUNK = 4_000_000


def find_unique_rows(sets: Ints) -> NDArray[np.intp]:
    """Return the index of the first occurrence of each distinct row of `sets`, in lexicographic order."""
    order = np.lexsort(sets.T[::-1])
    is_new = np.ones(len(sets), bool)
    is_new[1:] = (sets[order[1:]] != sets[order[:-1]]).any(axis=1)
    return order[is_new]


def extend_sets(trees: Trees, bases: Ints, feature_count: int, workers: Workers) -> tuple[Ints, bool]:
    """Return the MAX_SETS most frequent extensions of `bases` by one feature, and whether those are all.

    `bases` is (sets, members); only the first `feature_count` features are added.
    """
    job = partial(_extend_bases, trees.shape, trees.labels, trees.node_counts, feature_count)
    sets, counts = np.empty((0, bases.shape[1] + 1), np.int32), np.empty(0, np.int32)
    chunks = split_range(len(bases), max(1, min(SETS_PER_CHUNK, CELLS_PER_CHUNK // trees.feature_count)))
    for new_sets, new_counts in workers.map("Scoring larger sets", job, [bases[start:stop] for start, stop in chunks]):
        sets, counts = _keep_most_frequent(np.concatenate([sets, new_sets]), np.concatenate([counts, new_counts]))
    return sets[:MAX_SETS], len(sets) <= MAX_SETS


def _extend_bases(
    shape: Topology, labels: Labels, node_counts: FeatureNodeCounts, feature_count: int, bases: Ints
) -> tuple[Ints, Ints]:
    counts = count_extensions(shape, labels, node_counts, bases)[:, :feature_count]
    counts[np.arange(len(bases))[:, None], bases] = 0
    base, added = np.nonzero(counts)
    return _keep_most_frequent(
        np.sort(np.column_stack([bases[base], added.astype(np.int32)]), axis=1), counts[base, added]
    )


def _keep_most_frequent(sets: Ints, counts: Ints) -> tuple[Ints, Ints]:
    rows = find_unique_rows(sets)
    rows = rows[np.argsort(-counts[rows], kind="stable")[: MAX_SETS + 1]]
    return sets[rows], counts[rows]


def measure_sets(trees: Trees, sets: Ints, shuffled: list[Trees], workers: Workers) -> tuple[Ints, Floats, Floats]:
    """Return the counts (sets, 1 + shuffles) in `trees` and `shuffled`, exact means and estimated variances."""
    labellings = np.stack([forest.feature for forest in (trees, *shuffled)])
    node_counts, means = trees.node_counts, compute_topmost_means(trees, sets.shape[1])
    job = partial(count_sets, trees.shape, node_counts, means, labellings, Placeholder, trees.feature_count)
    chunks = [sets[start:stop] for start, stop in split_range(len(sets), SETS_PER_CHUNK)]
    measured = workers.map("Scoring larger sets", job, chunks)
    counts, mean, variance = map(np.concatenate, zip(*measured, strict=True))
    return counts, mean, variance
