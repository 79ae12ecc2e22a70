"""The tree representation for scoring: internal nodes only, in preorder, each labelled with a feature."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.kernels import kernel

Ints = NDArray[np.int32]
Offsets = NDArray[np.int64]
Floats = NDArray[np.float64]


class Topology(NamedTuple):
    """The topology of the trees, which is invariant under shuffling."""

    starts: Offsets  # tree t has the nodes starts[t] .. starts[t + 1] - 1
    depth: Ints  # the number of ancestors
    parent: Ints  # -1 for a root
    end: Ints  # the descendants of v are v + 1 .. end[v] - 1


class Labels(NamedTuple):
    """The feature of each node, and the index from features to nodes."""

    feature: Ints
    topmost: NDArray[np.bool_]  # no ancestor has the same feature
    node_starts: Offsets  # feature x has the topmost nodes `nodes[node_starts[x] : node_starts[x + 1]]`
    nodes: Ints


class FeatureNodeCounts(NamedTuple):
    """An entry for each feature of each tree, in ascending order, with the number of nodes it labels there."""

    starts: Offsets
    feature: Ints
    counts: Ints


@dataclass(frozen=True, eq=False)
class Trees:
    shape: Topology
    feature: Ints
    feature_count: int

    @classmethod
    def from_preorder(cls, feature: NDArray[np.integer], depth: NDArray[np.integer], feature_count: int) -> Trees:
        """Build from the concatenated `feature` and `depth` (nodes,) of all trees. Leaves have a negative feature."""
        is_branch = feature >= 0
        branch_depth = depth[is_branch].astype(np.int32)
        starts = np.append(np.flatnonzero(branch_depth == 0), len(branch_depth)).astype(np.int64)
        shape = Topology(starts, branch_depth, *_link_nodes(branch_depth))
        return cls(shape, feature[is_branch].astype(np.int32), feature_count)

    def __len__(self) -> int:
        return len(self.shape.starts) - 1

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.feature, *_find_topmost_nodes(self.shape.end, self.feature, self.feature_count))

    @cached_property
    def node_counts(self) -> FeatureNodeCounts:
        starts, feature, counts = _count_feature_nodes(self.shape.starts, self.feature, self.feature_count)
        order = np.argsort(np.repeat(np.arange(len(self)) * self.feature_count, np.diff(starts)) + feature)
        return FeatureNodeCounts(starts, feature[order], counts[order])

    def shuffle_labels(self, seed: int, shuffle_index: int) -> Trees:
        """Return the same topology with each tree's features permuted, determined by `seed` and `shuffle_index`."""
        draws = np.random.default_rng([seed, shuffle_index]).random(len(self.feature))
        return Trees(self.shape, _shuffle_features(self.shape.starts, self.feature.copy(), draws), self.feature_count)


@kernel
def _link_nodes(depth: Ints) -> tuple[Ints, Ints]:
    parent = np.empty(len(depth), np.int32)
    end = np.empty(len(depth), np.int32)
    ancestor = -1
    for node in range(len(depth) + 1):
        while ancestor >= 0 and (node == len(depth) or depth[ancestor] >= depth[node]):
            end[ancestor] = node
            ancestor = parent[ancestor]
        if node < len(depth):
            parent[node] = ancestor
            ancestor = node
    return parent, end


@kernel
def _find_topmost_nodes(end: Ints, feature: Ints, feature_count: int) -> tuple[NDArray[np.bool_], Offsets, Ints]:
    topmost = np.zeros(len(feature), np.bool_)
    covered_until = np.zeros(feature_count, np.int64)
    starts = np.zeros(feature_count + 2, np.int64)
    for node in range(len(feature)):
        if node >= covered_until[feature[node]]:
            topmost[node] = True
            covered_until[feature[node]] = end[node]
            starts[feature[node] + 2] += 1
    for x in range(feature_count):
        starts[x + 2] += starts[x + 1]
    nodes = np.empty(starts[-1], np.int32)
    for node in range(len(feature)):
        if topmost[node]:
            nodes[starts[feature[node] + 1]] = node
            starts[feature[node] + 1] += 1
    return topmost, starts[:-1], nodes


@kernel
def _count_feature_nodes(starts: Offsets, feature: Ints, feature_count: int) -> tuple[Offsets, Ints, Ints]:
    entry_starts = np.zeros(len(starts), np.int64)
    entry_feature = np.empty(len(feature), np.int32)
    entry_count = np.zeros(len(feature), np.int32)
    entry_after = np.zeros(feature_count, np.int64)
    entries = 0
    for tree in range(len(starts) - 1):
        for node in range(starts[tree], starts[tree + 1]):
            x = feature[node]
            if entry_after[x] <= entry_starts[tree]:
                entry_feature[entries] = x
                entries += 1
                entry_after[x] = entries
            entry_count[entry_after[x] - 1] += 1
        entry_starts[tree + 1] = entries
    return entry_starts, entry_feature[:entries], entry_count[:entries]


@kernel
def _shuffle_features(starts: Offsets, feature: Ints, draws: Floats) -> Ints:
    for tree in range(len(starts) - 1):
        for node in range(starts[tree], starts[tree + 1]):
            other = node + int(draws[node] * (starts[tree + 1] - node))
            feature[node], feature[other] = feature[other], feature[node]
    return feature
