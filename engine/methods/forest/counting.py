"""Kernels that count the branches on which the features of a set co-occur.

Pairs are counted by traversal from the nodes of one member. For larger sets, each feature of a tree gets two bit sets
over its nodes: those at or below the feature, and its topmost ones.
"""

import numpy as np
from numpy.typing import NDArray

from engine.kernels import kernel, popcount, trailing_zeros
from engine.methods.forest.trees import FeatureNodeCounts, Floats, Ints, Labels, Topology

Words = NDArray[np.uint64]

COVERED, TOPMOST = 0, 1
ABSENT = -1


@kernel(inline="always")
def _add_partners(shape: Topology, labels: Labels, node: int, counts: Ints) -> None:
    """Add to `counts` (features,) each topmost ancestor and descendant of `node`, which completes a set."""
    ancestor = shape.parent[node]
    while ancestor >= 0:
        counts[np.uint32(labels.feature[ancestor])] += labels.topmost[ancestor]
        ancestor = shape.parent[ancestor]
    for descendant in range(np.uint64(node + 1), np.uint64(shape.end[node])):
        counts[np.uint32(labels.feature[descendant])] += labels.topmost[descendant]


@kernel
def _count_partners(shape: Topology, labels: Labels, x: int, counts: Ints) -> None:
    for y in range(len(counts)):
        counts[y] = 0
    for index in range(labels.node_starts[x], labels.node_starts[x + 1]):
        _add_partners(shape, labels, np.int64(labels.nodes[index]), counts)


@kernel
def list_pairs(shape: Topology, labels: Labels, first: int, last: int) -> Ints:
    """Return the co-occurring pairs (pairs, 2) whose smaller member is in `range(first, last)`."""
    counts = np.empty(len(labels.node_starts) - 1, np.int32)
    pairs = np.empty(((last - first) * len(counts), 2), np.int32)
    found_count = 0
    for x in range(first, last):
        _count_partners(shape, labels, x, counts)
        for y in range(x + 1, len(counts)):
            pairs[found_count, 0], pairs[found_count, 1] = x, y
            found_count += counts[y] > 0
    return pairs[:found_count]


@kernel
def count_pairs(shape: Topology, labels: Labels, pairs: Ints) -> Ints:
    """Return the count (pairs,) of each of `pairs` (pairs, 2); fast if they are sorted by first member."""
    counts = np.empty(len(labels.node_starts) - 1, np.int32)
    observed = np.empty(len(pairs), np.int32)
    for index in range(len(pairs)):
        if index == 0 or pairs[index, 0] != pairs[index - 1, 0]:
            _count_partners(shape, labels, np.int64(pairs[index, 0]), counts)
        observed[index] = counts[pairs[index, 1]]
    return observed


@kernel
def _find_present_sets(
    node_counts: FeatureNodeCounts, tree: int, sets: Ints, slot_of: Ints, rows: Ints, slots: Ints
) -> int:
    """Index the features of `tree` in `slot_of`; fill `rows` and `slots` for the sets in it; return their count."""
    if tree > 0:
        for entry in range(node_counts.starts[tree - 1], node_counts.starts[tree]):
            slot_of[node_counts.feature[entry]] = ABSENT
    else:
        for x in range(len(slot_of)):
            slot_of[x] = ABSENT
    for entry in range(node_counts.starts[tree], node_counts.starts[tree + 1]):
        slot_of[node_counts.feature[entry]] = entry - node_counts.starts[tree]
    found_count = 0
    for row in range(len(sets)):
        any_absent = 0
        for member in range(sets.shape[1]):
            slots[found_count, member] = slot_of[np.uint32(sets[row, member])]
            any_absent |= slots[found_count, member]
        rows[found_count] = row
        found_count += any_absent >= 0
    return found_count


@kernel
def _mark_nodes(shape: Topology, node_counts: FeatureNodeCounts, tree: int, feature: Ints, slot_of: Ints) -> Words:
    start, stop = shape.starts[tree], shape.starts[tree + 1]
    marks = np.zeros((node_counts.starts[tree + 1] - node_counts.starts[tree], (stop - start + 63) // 64, 2), np.uint64)
    all_bits = ~np.uint64(0)
    for node in range(stop - start):
        slot, bit = slot_of[feature[start + node]], np.uint64(1) << np.uint64(node & 63)
        if not marks[slot, node >> 6, COVERED] & bit:
            marks[slot, node >> 6, TOPMOST] |= bit
            last = shape.end[start + node] - start - 1
            for word in range(node >> 6, (last >> 6) + 1):
                from_node = all_bits << np.uint64(max(0, node - 64 * word))
                marks[slot, word, COVERED] |= from_node & all_bits >> np.uint64(max(0, 64 * word + 63 - last))
    return marks


@kernel(inline="always")
def _find_completing_nodes(marks: Words, slots: Ints, row: int, word: int) -> np.uint64:
    """Return the bit set of the nodes at which the last member of set `row` appears."""
    covered, topmost = ~np.uint64(0), np.uint64(0)
    for member in range(slots.shape[1]):
        covered &= marks[np.uint32(slots[row, member]), word, COVERED]
        topmost |= marks[np.uint32(slots[row, member]), word, TOPMOST]
    return covered & topmost


@kernel
def count_extensions(shape: Topology, labels: Labels, node_counts: FeatureNodeCounts, bases: Ints) -> Ints:
    """Return the count (bases, features) of each of `bases` (bases, members) extended by each feature."""
    counts = np.zeros((len(bases), len(labels.node_starts) - 1), np.int32)
    slot_of = np.empty(counts.shape[1], np.int32)
    rows, slots = np.empty(len(bases), np.int32), np.empty(bases.shape, np.int32)
    for tree in range(len(shape.starts) - 1):
        found_count = _find_present_sets(node_counts, tree, bases, slot_of, rows, slots)
        marks = _mark_nodes(shape, node_counts, tree, labels.feature, slot_of)
        for index in range(found_count):
            for word in range(marks.shape[1]):
                completing = _find_completing_nodes(marks, slots, index, word)
                while completing:
                    node = shape.starts[tree] + 64 * word + np.int64(trailing_zeros(completing))
                    completing &= completing - np.uint64(1)
                    _add_partners(shape, labels, node, counts[rows[index]])
    return counts


@kernel
def count_sets(
    shape: Topology, node_counts: FeatureNodeCounts, means: Floats, labellings: Ints, sets: Ints, feature_count: int
) -> tuple[Ints, Floats, Floats]:
    """Return the counts (sets, labellings), means and variances of `sets`; `labellings[0]` is the observed one.

    The variance in a tree is r(1 - r) + E[(M - j)(M - j - 1)], where the exact mean is j + r with integer j.
    Only the second term needs shuffles, and it is zero wherever a set can count at most once.
    """
    counts = np.zeros((len(sets), len(labellings)), np.int32)
    mean, variance = np.zeros(len(sets)), np.zeros(len(sets))
    slot_of = np.empty(feature_count, np.int32)
    rows, slots = np.empty(len(sets), np.int32), np.empty(sets.shape, np.int32)
    floor_mean = np.zeros(len(sets), np.int32)
    size = sets.shape[1]
    subset_nodes, subset_sign = np.zeros(1 << size, np.int64), np.zeros(1 << size)
    for subset in range(1 << size):
        subset_sign[subset] = 2.0 * (popcount(subset) & 1) - 1

    for tree in range(len(shape.starts) - 1):
        found_count = _find_present_sets(node_counts, tree, sets, slot_of, rows, slots)
        for index in range(found_count):
            expected = 0.0
            for member in range(size):
                nodes = node_counts.counts[node_counts.starts[tree] + slots[index, member]]
                for subset in range(1 << member, 2 << member):
                    subset_nodes[subset] = subset_nodes[subset - (1 << member)] + nodes
                    expected += subset_sign[subset] * means[shape.starts[tree] + subset_nodes[subset] - 1]
            if abs(expected - np.rint(expected)) < 1e-12:
                expected = np.rint(expected)
            floor_mean[index] = int(expected)
            mean[rows[index]] += expected
            variance[rows[index]] += (expected - floor_mean[index]) * (1 - expected + floor_mean[index])
        for labelling in range(len(labellings) if found_count else 0):
            marks = _mark_nodes(shape, node_counts, tree, labellings[labelling], slot_of)
            weight = 1 / (len(labellings) - 1) if labelling else 0.0
            for index in range(found_count):
                count = np.int64(0)
                for word in range(marks.shape[1]):
                    count += np.int64(popcount(_find_completing_nodes(marks, slots, index, word)))
                counts[rows[index], labelling] += count
                variance[rows[index]] += weight * (count - floor_mean[index]) * (count - floor_mean[index] - 1)
    return counts, mean, variance
