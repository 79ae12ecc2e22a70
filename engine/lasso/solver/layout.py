"""The solver's group layout: deduplicated, and in a canonical order that depends only on column contents."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np


@dataclass(frozen=True)
class Groups:
    """Contiguous ranges of members. A member is one occurrence of a column in a group."""

    starts: np.ndarray  # shape (groups + 1,): start offsets, then the member count
    weights: np.ndarray  # shape (groups,): square root of the full group size

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def group_indices(self) -> np.ndarray:
        """The group index of each member, shape (members,)."""
        return self.broadcast_to_members(np.arange(len(self.weights)))

    def sum_by_group(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts[:-1])

    def broadcast_to_members(self, per_group: np.ndarray) -> np.ndarray:
        return per_group.repeat(self.sizes)

    def select_members(self, members: np.ndarray) -> Groups:
        """Return the groups restricted to the sorted indices `members`, with unchanged weights."""
        sizes = np.bincount(self.group_indices[members], minlength=len(self.weights))
        kept = sizes.nonzero()[0]
        return Groups(_compute_offsets(sizes[kept]), self.weights[kept])

    def compute_max_lambda(self, negative_gradient: np.ndarray, alpha: float) -> float:
        """Return the smallest lambda at which every group is zero, given `negative_gradient` (members,).

        Newton's method converges from below, as each group's condition is convex.
        """
        sizes, weights, lam = np.abs(negative_gradient), (1 - alpha) * self.weights, 0.0
        while True:
            excess = np.maximum(sizes - alpha * lam, 0.0)
            norms = np.sqrt(self.sum_by_group(excess**2))
            is_violated = norms > weights * lam
            rates = alpha * self.sum_by_group(excess)[is_violated] / norms[is_violated] + weights[is_violated]
            step = np.max((norms[is_violated] - weights[is_violated] * lam) / rates, initial=0.0)
            if step <= 1e-15 * lam:
                return float(lam)
            lam += step


@dataclass(frozen=True)
class Layout:
    groups: Groups
    columns: np.ndarray  # of X, for each member
    sources: np.ndarray  # for each member in the caller's order, the index of its deduplicated member
    fractions: np.ndarray  # its fraction of that coefficient: groups that are equal up to sign split theirs evenly


def build_layout(X: np.ndarray, columns: np.ndarray, sizes: np.ndarray) -> Layout:
    """Return the layout for `columns` (members,), the concatenated members of groups with `sizes` (groups,)."""
    ranks, signs = rank_columns(X)
    ranks, signs = ranks[columns], signs[columns]
    starts = _compute_offsets(sizes)
    member_order = np.argsort(np.arange(len(sizes)).repeat(sizes) * X.shape[1] + ranks)
    ranks = ranks[member_order].astype(">i8")  # whose bytes sort as the numbers do, on any machine
    content, edges = ranks.tobytes(), (8 * starts).tolist()
    keys = [content[start:stop] for start, stop in pairwise(edges)]
    representatives = dict(sorted({key: group for group, key in enumerate(keys)}.items()))
    index_by_key = {key: index for index, key in enumerate(representatives)}
    kept = np.fromiter(representatives.values(), np.int64, len(representatives))
    group_indices = np.fromiter((index_by_key[key] for key in keys), np.int64, len(keys))

    groups = Groups(_compute_offsets(sizes[kept]), np.sqrt(sizes[kept]))
    solved = member_order[np.arange(groups.starts[-1]) + groups.broadcast_to_members(starts[kept] - groups.starts[:-1])]
    sources, fractions = np.empty(len(columns), np.int64), np.empty(len(columns))
    sources[member_order] = np.arange(len(columns)) + (groups.starts[group_indices] - starts[:-1]).repeat(sizes)
    fractions[member_order] = (1 / np.bincount(group_indices)[group_indices]).repeat(sizes)
    return Layout(groups, columns[solved], sources, fractions * signs * signs[solved][sources])


def rank_columns(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return content-based ranks and signs, each (columns,). Columns of equal rank, times their signs, are equal."""
    probe = np.random.default_rng(0).standard_normal(len(X)).astype(X.dtype)
    fingerprints = np.einsum("ij,i->j", X, probe)  # BLAS would round a column differently according to its position
    signs = np.where(fingerprints < 0, -1.0, 1.0)
    _, ranks, counts = np.unique(np.abs(fingerprints), return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts)[ranks]
    tied = defaultdict(list)
    for column in np.flatnonzero(np.bincount(ranks)[ranks] > 1):
        tied[ranks[column]].append(column)
    for columns in tied.values():
        contents = [(signs[column] * X[:, column] + 0.0).tobytes() for column in columns]  # adding 0 turns -0 into 0
        order = {content: index for index, content in enumerate(sorted(set(contents)))}
        ranks[columns] += [order[content] for content in contents]
    return ranks, signs


def _compute_offsets(sizes: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=starts[1:])
    return starts
