"""The loops behind `risk_sets` and `concordance`, which import them on first use because numba is slow to load."""

import numpy as np
from numpy.typing import NDArray

from engine.kernels import kernel
from engine.stats.cross_validation import Indices
from engine.stats.glm import Floats


@kernel
def sum_samples(
    values: Floats, order: Indices, bounds: Indices, event_bounds: Indices, is_new_stratum: NDArray, efron: bool
) -> Floats:
    """Tie group g is `order[bounds[g] : bounds[g + 1]]`, events first; `event_bounds` numbers those events."""
    width = values.shape[1]
    sums, later, tied = np.empty((event_bounds[-1], width)), np.zeros(width), np.zeros(width)
    for group in range(len(bounds) - 2, -1, -1):
        start, event_count = bounds[group], event_bounds[group + 1] - event_bounds[group]
        for index in range(start + event_count, bounds[group + 1]):
            for column in range(width):
                later[column] += values[order[index], column]
        for index in range(start, start + event_count):
            for column in range(width):
                tied[column] += values[order[index], column]
        for rank in range(event_count):
            weight = 1 - efron * rank / event_count
            for column in range(width):
                sums[event_bounds[group] + rank, column] = later[column] + weight * tied[column]
        for column in range(width):
            later[column] = 0.0 if is_new_stratum[group] else later[column] + tied[column]
            tied[column] = 0.0
    return sums


@kernel
def sum_events(
    values: Floats, order: Indices, bounds: Indices, event_bounds: Indices, is_new_stratum: NDArray, efron: bool
) -> Floats:
    width = values.shape[1]
    sums, earlier, tied = np.empty((len(order), width)), np.zeros(width), np.zeros(width)
    for group in range(len(bounds) - 1):
        start, event_count = bounds[group], event_bounds[group + 1] - event_bounds[group]
        for column in range(width):
            earlier[column] = tied[column] = 0.0 if is_new_stratum[group] else earlier[column]
        for rank in range(event_count):
            weight = 1 - efron * rank / event_count
            for column in range(width):
                earlier[column] += values[event_bounds[group] + rank, column]
                tied[column] += weight * values[event_bounds[group] + rank, column]
        for index in range(start, bounds[group + 1]):
            for column in range(width):
                sums[order[index], column] = tied[column] if index < start + event_count else earlier[column]
    return sums


@kernel
def count_pairs(ranks: Indices, is_event: NDArray[np.bool_], bounds: Indices, is_new_fold: NDArray) -> Floats:
    """Return (2, samples): each sample's concordant and comparable pairs, by a Fenwick tree over the score `ranks`.

    The samples `bounds[g] : bounds[g + 1]` share a fold, a time and a status. The forward pass compares each sample
    with earlier events, and the backward pass each event with later samples.
    """
    counts, group_count = np.zeros((2, len(ranks))), len(is_new_fold)
    tree, tied = np.zeros(len(ranks) + 1, np.int64), np.zeros(len(ranks), np.int64)
    for is_forward in (True, False):
        total = 0
        for step in range(group_count):
            group = step if is_forward else group_count - 1 - step
            if step == 0 or is_new_fold[group if is_forward else group + 1]:
                tree[:], tied[:], total = 0, 0, 0
            samples, has_events = range(bounds[group], bounds[group + 1]), is_event[bounds[group]]
            for sample in samples if is_forward or has_events else range(0):
                node, lower = ranks[sample], tied[ranks[sample]] / 2
                while node:
                    lower += tree[node]
                    node &= node - 1
                counts[0, sample] += total - lower if is_forward else lower
                counts[1, sample] += total
            for sample in samples if has_events or not is_forward else range(0):
                node, total = ranks[sample] + 1, total + 1
                tied[ranks[sample]] += 1
                while node < len(tree):
                    tree[node] += 1
                    node += node & -node
    return counts
