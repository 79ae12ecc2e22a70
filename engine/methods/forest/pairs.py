"""Counts and exact moments of pairs, one first member at a time, so that no p x p matrix is needed."""

from functools import partial

import numpy as np

from engine.kernels import kernel
from engine.methods.forest.counting import count_pairs, list_pairs
from engine.methods.forest.null_distribution import PairMomentTables, compute_moment_tables
from engine.methods.forest.trees import FeatureNodeCounts, Floats, Ints, Labels, Topology, Trees
from engine.parallel import Workers, split_range

MIN_CHUNKS = 8
MAX_FEATURES_PER_CHUNK = 250


def find_observed_pairs(trees: Trees, workers: Workers) -> Ints:
    """Return the sorted pairs (pairs, 2) that co-occur on a branch, the smaller member first."""
    job = partial(_list_pairs_in_span, trees.shape, trees.labels)
    return np.concatenate(list(workers.map("Scoring", job, _split_features(trees))))


def _list_pairs_in_span(shape: Topology, labels: Labels, span: tuple[int, int]) -> Ints:
    return list_pairs(shape, labels, *span).copy()


def compute_exact_pair_moments(trees: Trees, pairs: Ints, workers: Workers) -> tuple[Ints, Floats, Floats]:
    """Return the count, mean and variance of `pairs` (pairs, 2), which are sorted, the smaller member first."""
    tables, node_counts, labels = (
        compute_moment_tables(trees, workers.slice_progress(0, 0.6)),
        trees.node_counts,
        trees.labels,
    )
    tree_of = np.repeat(np.arange(len(trees), dtype=np.int32), np.diff(trees.shape.starts))
    job = partial(_measure_pairs, trees.shape, labels, tree_of, node_counts, tables)
    bounds = np.searchsorted(pairs[:, 0], np.array(_split_features(trees), np.int32))
    measured = workers.slice_progress(0.6, 1).map("Scoring", job, [pairs[start:stop] for start, stop in bounds])
    counts, moments = map(np.concatenate, zip(*measured, strict=True))
    return counts, moments[:, 0], moments[:, 1]


def _measure_pairs(
    shape: Topology,
    labels: Labels,
    tree_of: Ints,
    node_counts: FeatureNodeCounts,
    tables: PairMomentTables,
    pairs: Ints,
) -> tuple[Ints, Floats]:
    return count_pairs(shape, labels, pairs), _sum_moments(labels, tree_of, node_counts, tables, pairs)


def _split_features(trees: Trees) -> list[tuple[int, int]]:
    return split_range(trees.feature_count, min(MAX_FEATURES_PER_CHUNK, -(-trees.feature_count // MIN_CHUNKS)))


@kernel
def _sum_moments(
    labels: Labels, tree_of: Ints, node_counts: FeatureNodeCounts, tables: PairMomentTables, pairs: Ints
) -> Floats:
    sums = np.zeros((len(labels.node_starts) - 1, 2))
    moments = np.zeros((len(pairs), 2))
    for index in range(len(pairs)):
        x = pairs[index, 0]
        if index == 0 or x != pairs[index - 1, 0]:
            for y in range(len(sums)):
                sums[y, 0] = sums[y, 1] = 0
            tree = -1
            for node in labels.nodes[labels.node_starts[x] : labels.node_starts[x + 1]]:
                if tree_of[node] == tree:
                    continue
                tree = tree_of[node]
                stop = node_counts.starts[tree + 1]
                own_entry = stop - 1
                while node_counts.feature[own_entry] != x:
                    own_entry -= 1
                table_row = tables.cell[own_entry]
                for entry in range(np.uint64(own_entry + 1), np.uint64(stop)):
                    other, cell = np.uint64(node_counts.feature[entry]), np.uint64(table_row + tables.kind[entry])
                    sums[other, 0] += tables.moments[cell, 0]
                    sums[other, 1] += tables.moments[cell, 1]
        moments[index, 0], moments[index, 1] = sums[pairs[index, 1], 0], sums[pairs[index, 1], 1]
    return moments
