"""Exact moments of the counts under permutation of a tree's labels. docs/methods.md derives the formulas."""

from functools import partial
from typing import NamedTuple

import numpy as np

from engine.kernels import kernel
from engine.methods.forest.trees import FeatureNodeCounts, Floats, Ints, Offsets, Topology, Trees
from engine.parallel import Workers, split_range

NODES_PER_CHUNK = 20_000
VARIANCE_TOLERANCE = 1e-11  # a variance below this fraction of the second moment is zero


class PairMomentTables(NamedTuple):
    """A lookup table per tree: a pair's moments depend only on how many nodes its members label."""

    cell: Offsets  # per `FeatureNodeCounts` entry: where its row of the tree's table starts in `moments`
    kind: Ints  # per entry: its column in that table
    moments: Floats  # (cells, 2): mean and variance


def compute_topmost_means(trees: Trees, order: int) -> Floats:
    """Return at [starts[t] + c - 1] the mean number of topmost nodes in tree t of a label on c nodes.

    Filled for each c that `order` features can reach together. Every set's mean follows by inclusion-exclusion.
    """
    return _compute_topmost_means(trees.shape, trees.node_counts, order)


def compute_moment_tables(trees: Trees, workers: Workers) -> PairMomentTables:
    node_counts, means = trees.node_counts, compute_topmost_means(trees, 2)
    cell, kind, cells = _lay_out_tables(node_counts, len(trees.feature))
    offsets = np.append(cell[node_counts.starts[:-1]], cells)  # where each tree's table starts
    chunks = split_range(len(trees), max(1, NODES_PER_CHUNK * len(trees) // max(1, len(trees.feature))))
    job, moments = partial(_compute_tables, trees.shape, node_counts, means, kind, offsets), np.empty((cells, 2))
    for (first, last), tables in zip(chunks, workers.map("Scoring", job, chunks), strict=True):
        moments[offsets[first] : offsets[last]] = tables
    return PairMomentTables(cell, kind, moments)


@kernel
def _find_maximum(values: Ints, start: int, stop: int) -> int:
    largest = 0
    for index in range(start, stop):
        largest = max(largest, values[index])
    return largest


@kernel
def _compute_topmost_means(shape: Topology, node_counts: FeatureNodeCounts, order: int) -> Floats:
    means = np.zeros(len(shape.depth))
    for tree in range(len(shape.starts) - 1):
        start, stop = shape.starts[tree], shape.starts[tree + 1]
        nodes = stop - start
        at_depth = np.zeros(_find_maximum(shape.depth, start, stop) + 1)
        for node in range(start, stop):
            at_depth[shape.depth[node]] += 1
        max_count = min(
            nodes, order * _find_maximum(node_counts.counts, node_counts.starts[tree], node_counts.starts[tree + 1])
        )
        for count in range(1, max_count + 1):
            absent_above = 1.0
            for depth in range(len(at_depth)):
                probability = absent_above * min(1.0, count / (nodes - depth))
                means[start + count - 1] += at_depth[depth] * probability
                absent_above -= probability
    return means


@kernel
def _lay_out_tables(node_counts: FeatureNodeCounts, max_nodes: int) -> tuple[Offsets, Ints, int]:
    cell, kind = np.zeros(len(node_counts.counts), np.int64), np.empty(len(node_counts.counts), np.int32)
    kind_after = np.zeros(max_nodes + 1, np.int32)
    cells = 0
    for tree in range(len(node_counts.starts) - 1):
        entries = range(node_counts.starts[tree], node_counts.starts[tree + 1])
        kinds = 0
        for entry in entries:
            if kind_after[node_counts.counts[entry]] == 0:
                kinds += 1
                kind_after[node_counts.counts[entry]] = kinds
            kind[entry] = kind_after[node_counts.counts[entry]] - 1
        for entry in entries:
            cell[entry] = cells + kind[entry] * kinds
            kind_after[node_counts.counts[entry]] = 0
        cells += kinds * kinds
    return cell, kind, cells


@kernel
def _count_unrelated_nodes(shape: Topology, start: int, stop: int) -> tuple[Floats, int]:
    """Count the node pairs of which neither is the other's ancestor, by [all ancestors, exclusive ones of each].

    Also return the maximum number of ancestors of such a pair.
    """
    levels = _find_maximum(shape.depth, start, stop) + 1
    profile = np.zeros((2, levels))
    height = np.zeros(stop - start, np.int32)
    short_height, max_ancestors = 0, 0
    for node in range(stop - 1, start, -1):
        parent = shape.parent[node]
        height[parent - start] = max(height[parent - start], height[node - start] + 1)
        if node == parent + 1 and shape.end[node] < shape.end[parent]:
            one, other = height[node - start], height[shape.end[node] - start]
            short_height, max_ancestors = (
                max(short_height, min(one, other)),
                max(max_ancestors, shape.depth[node] + one + other),
            )

    histogram = np.zeros((max_ancestors + 1, short_height + 1, levels))
    for fork in range(start, stop - 1):
        left = fork + 1
        right = shape.end[left]
        if left == shape.end[fork] or right == shape.end[fork]:
            continue
        shared = shape.depth[left]
        for node in range(left, shape.end[fork]):
            profile[int(node >= right), shape.depth[node] - shared] += 1
        short = int(height[right - start] < height[left - start])
        tall_height = max(height[left - start], height[right - start])
        for b in range(min(height[left - start], height[right - start]) + 1):
            for c in range(tall_height + 1):
                histogram[shared + b + c, b, c] += profile[short, b] * profile[1 - short, c]
        for level in range(tall_height + 1):
            profile[0, level] = profile[1, level] = 0
    return histogram, max_ancestors


@kernel
def _count_joint_labellings(histogram: Floats, max_ancestors: int, largest_count: int) -> Floats:
    """Return [k, l]: over those pairs, the labellings of `max_ancestors + 2` nodes by k x's, l y's where both count.

    The transpose is the other half. As a polynomial in x and y, an unconstrained node is a factor (1 + x + y),
    and Horner's rule pads each pair with such nodes to the common number.
    """
    size = max(2, min(largest_count, max_ancestors + 2)) + 1
    binomial = np.zeros((max(max_ancestors + 1, histogram.shape[2]), size))
    for n in range(len(binomial)):
        binomial[n, 0] = 1
        for k in range(1, min(n + 1, size)):
            binomial[n, k] = binomial[n - 1, k - 1] + binomial[n - 1, k]

    ways, exclusive = np.zeros((size, size)), np.zeros(size)
    for ancestors in range(max_ancestors + 1):
        for k in range(size - 1, 0, -1):
            for m in range(size - 1, 0, -1):
                ways[k, m] += ways[k - 1, m] + ways[k, m - 1]
        for b in range(min(histogram.shape[1], ancestors + 1)):
            pairs = 0.0
            for c in range(min(histogram.shape[2], ancestors - b + 1)):
                count = histogram[ancestors, b, c]
                if count:
                    pairs += count
                    for k in range(1, min(c + 1, size)):
                        exclusive[k] += count * binomial[c, k]
            if pairs:
                for k in range(1, size):
                    # Both nodes are x: no ancestor is, and each has a y above it.
                    ways[2, k] += pairs * (binomial[ancestors, k] - binomial[b, k]) - exclusive[k]
                    # One is x and one is y: each has the other's label among its private ancestors only.
                    for m in range(1, min(b + 1, size - 1) if k + 1 < size else 0):
                        ways[k + 1, m + 1] += exclusive[k] * binomial[b, m]
                    exclusive[k] = 0
    return ways


@kernel
def _fill_falling_factorials(count: int, unit: float, out: Floats) -> None:
    out[0] = 1.0
    for k in range(1, len(out)):
        out[k] = out[k - 1] * (max(0, count - k + 1) / unit)


@kernel
def _compute_tables(
    shape: Topology,
    node_counts: FeatureNodeCounts,
    means: Floats,
    entry_kinds: Ints,
    offsets: Offsets,
    span: tuple[int, int],
) -> Floats:
    """Return the rows of `PairChance.moments` for the trees in `span`."""
    first, last = span
    moments = np.zeros((offsets[last] - offsets[first], 2))
    for tree in range(first, last):
        start, stop = shape.starts[tree], shape.starts[tree + 1]
        nodes = stop - start
        first_entry, last_entry = node_counts.starts[tree], node_counts.starts[tree + 1]
        kinds = _find_maximum(entry_kinds, first_entry, last_entry) + 1
        counts, features = np.zeros(kinds, np.int32), np.zeros(kinds, np.int32)
        for entry in range(first_entry, last_entry):
            counts[entry_kinds[entry]] = node_counts.counts[entry]
            features[entry_kinds[entry]] += 1

        largest_count = _find_maximum(node_counts.counts, first_entry, last_entry)
        ways, drawn = np.zeros((1, 1)), 1
        if largest_count > 1:  # else no pair can count twice
            histogram, max_ancestors = _count_unrelated_nodes(shape, start, stop)
            ways, drawn = (
                _count_joint_labellings(histogram, max_ancestors, largest_count),
                min(nodes, max_ancestors + 2),
            )
        # In units of this size the falling factorial of `nodes` is 1, and none of the others overflows.
        unit = 1.0
        for k in range(drawn):
            unit *= (nodes - k) ** (1 / drawn)
        falling, rest = np.zeros((kinds, len(ways))), np.zeros(drawn + 1)
        for kind in range(kinds):
            _fill_falling_factorials(counts[kind], unit, falling[kind])

        for one in range(kinds):
            for other in range(one + 1 if features[one] > 1 else one):
                x, y = counts[one], counts[other]
                mean = means[start + x - 1] + means[start + y - 1] - means[start + x + y - 1]
                _fill_falling_factorials(nodes - x - y, unit, rest)
                both = 0.0
                for k in range(1, min(x + 1, len(ways))):
                    for m in range(1, min(y + 1, len(ways), drawn - k + 1)):
                        both += (ways[k, m] + ways[m, k]) * rest[drawn - k - m] * falling[one, k] * falling[other, m]
                square = mean + 2 * both
                variance = square - mean * mean
                for cell in (one * kinds + other, other * kinds + one):
                    moments[offsets[tree] - offsets[first] + cell, 0] = mean
                    moments[offsets[tree] - offsets[first] + cell, 1] = variance * (
                        variance > VARIANCE_TOLERANCE * square
                    )
    return moments
