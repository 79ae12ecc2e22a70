"""Decision trees on binned features: Gini impurity for classes, squared error for numbers.

With two classes both criteria choose the same split, so the faster one for numbers is used.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.kernels import kernel, trailing_zeros
from engine.parallel import Workers, split_range
from engine.stats.glm import Floats
from engine.stats.trees.binning import BINS

Bins = NDArray[np.uint8]

MAX_DEPTH = 300  # the forest score's variance counts labellings of two paths, and 3 ** 650 overflows a float
LEAF = -1
BOOTSTRAP = 0.0  # as `subsample_fraction`
BIN_MASK = np.uint64(BINS - 1)
VISITS_PER_CHUNK = 400_000  # samples x tried features x trees; some tens of milliseconds at most
MAX_SPARSE_DENSITY = 0.25


class Nodes(NamedTuple):
    """All nodes of all trees, in preorder."""

    feature: NDArray[np.int32]  # LEAF for a leaf
    depth: NDArray[np.int32]
    cut: Bins  # bins up to this one go left
    value: Floats  # of a leaf: its mean, or with more than two classes its mode


class TreeParameters(NamedTuple):
    class_count: int  # 0 for numbers and for two classes
    leaf_size: int  # counted in draws
    max_depth: int = MAX_DEPTH
    subsample_fraction: float = BOOTSTRAP  # else each sample's probability of being drawn, once


class BinnedFeatures(NamedTuple):
    """The bins, and for each feature that is mostly in its lowest bin, the samples that are not."""

    bins: Bins  # (features, samples)
    sparse_starts: NDArray[np.int64]  # each feature's offset into `sparse_samples`; a dense feature has none there
    sparse_samples: NDArray[np.uint32]

    @classmethod
    def from_bins(cls, bins: Bins) -> BinnedFeatures:
        counts = np.count_nonzero(bins, axis=1)
        counts[counts > MAX_SPARSE_DENSITY * bins.shape[1]] = 0
        return cls(bins, np.append(0, counts.cumsum()), np.nonzero(bins[counts > 0])[1].astype(np.uint32))


def grow_forest(
    bins: Bins, target: Floats, class_count: int, *, trees: int, leaf_size: int, seed: int, workers: Workers
) -> Nodes:
    """Grow a random forest on `bins` (features, samples).

    `target` (samples,) holds class indices, or numbers if `class_count` is 0.
    """
    parameters = TreeParameters(class_count if class_count > 2 else 0, leaf_size)
    job = partial(grow_trees, BinnedFeatures.from_bins(bins), target, parameters)
    seeds = np.random.SeedSequence(seed).generate_state(trees, np.uint64)
    chunk_size = max(1, VISITS_PER_CHUNK // (bins.shape[1] * int(len(bins) ** 0.5)))
    chunks = [seeds[start:stop] for start, stop in split_range(trees, chunk_size)]
    return Nodes(*map(np.concatenate, zip(*workers.map("Growing trees", job, chunks), strict=True)))


def grow_trees(
    features: BinnedFeatures, target: Floats, parameters: TreeParameters, seeds: NDArray[np.uint64]
) -> Nodes:
    """Grow a tree for each of `seeds`, trying the square root of the number of features at each node."""
    # A sample's weight is packed above bit `shift` and its weighted integer target below, so one addition sums both.
    shift = 63 - len(target).bit_length()
    low, step = 0.0, 1.0
    if not parameters.class_count:
        low = target.min()
        step = (target.max() - low) / 2 ** min(40, shift - len(target).bit_length()) or 1.0
    integers = np.rint((target - low) / step).astype(np.int64)
    feature, depth, cut, value = _grow_trees(*features, integers, *parameters, shift, seeds)
    return Nodes(feature.copy(), depth.copy(), cut.copy(), low + step * value)  # releases the oversized buffers


@kernel
def _draw_integer(state: np.uint64, stop: int) -> tuple[np.uint64, int]:
    """Return the next SplitMix64 state and an integer in range(stop)."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, np.int64(((bits >> np.uint64(32)) * np.uint64(stop)) >> np.uint64(32))  # type: ignore[return-value]


@kernel
def _grow_trees(
    bins: Bins,
    sparse_starts: NDArray[np.int64],
    sparse_samples: NDArray[np.uint32],
    target: NDArray[np.int64],
    class_count: int,
    leaf_size: int,
    max_depth: int,
    subsample_fraction: float,
    shift: int,
    seeds: NDArray[np.uint64],
) -> tuple[NDArray[np.int32], NDArray[np.int32], Bins, Floats]:
    """Indices are unsigned in the hot loops, so that numba omits its test for negative ones."""
    feature_count, sample_count = bins.shape
    max_features, sum_mask = int(feature_count**0.5), (1 << shift) - 1
    capacity = len(seeds) * 2 * (sample_count // leaf_size + 1)
    node_feature, node_depth = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    node_cut, node_value = np.zeros(capacity, np.uint8), np.zeros(capacity, np.float64)
    node = 0

    permutation = np.empty(feature_count, np.uint32)
    for x in range(feature_count):
        permutation[x] = x
    # A node is a range of `rows` and `packed`. By sample, `node_start` identifies its node, and is -1 out of bag.
    rows, packed = np.empty(sample_count, np.uint32), np.empty(sample_count, np.int64)
    node_start, packed_by_sample = np.empty(sample_count, np.int64), np.empty(sample_count, np.int64)
    stack = np.zeros((max_depth + 2, 3), np.int64)
    histogram = np.zeros(BINS * max(class_count, 1), np.int64)
    class_total, class_left = np.zeros(class_count, np.int64), np.zeros(class_count, np.int64)

    for state in seeds:
        for sample in range(sample_count):
            packed_by_sample[sample] = 0
        for sample in range(sample_count):
            state, drawn = _draw_integer(state, sample_count)
            if subsample_fraction == BOOTSTRAP:
                packed_by_sample[drawn] += (1 << shift) + target[drawn]
            elif drawn < subsample_fraction * sample_count or sample == 0:  # a tree needs a sample
                packed_by_sample[sample] = (1 << shift) + target[sample]
        in_bag_count = 0
        for sample in range(sample_count):
            rows[in_bag_count], packed[in_bag_count] = sample, packed_by_sample[sample]
            in_bag_count += packed_by_sample[sample] > 0
            node_start[sample] = (packed_by_sample[sample] > 0) - 1

        stack[0, 0], stack[0, 1], stack[0, 2] = 0, in_bag_count, 0
        stack_size = 1
        while stack_size:
            stack_size -= 1
            start, stop = np.uint64(stack[stack_size, 0]), np.uint64(stack[stack_size, 1])
            depth = stack[stack_size, 2]

            # Targets are taken relative to one of them, which limits cancellation in the sum of squares.
            base = target[rows[start]]
            total, squares = 0, 0.0
            for index in range(start, stop):
                total += packed[index]
                squares += (packed[index] >> shift) * float(target[rows[index]] - base) ** 2
            weight, target_sum = total >> shift, total & sum_mask
            value = target_sum / weight
            max_gain = weight * squares - float(target_sum - base * weight) ** 2
            if class_count:
                for level in range(class_count):
                    class_total[level] = 0
                for index in range(start, stop):
                    class_total[target[rows[index]]] += packed[index] >> shift
                max_gain, mode = float(weight * weight), 0
                for level in range(class_count):
                    max_gain -= class_total[level] ** 2
                    if class_total[level] > class_total[mode]:
                        mode = level
                value = mode

            best_gain, best_feature, best_cut = -1.0, np.int64(LEAF), np.int64(0)
            is_splittable = squares > 0 and weight >= 2 * leaf_size and depth < max_depth
            for tried in range(feature_count if is_splittable else 0):
                # Drawing continues past `max_features` until some feature can split, and stops at a perfect split.
                if best_gain >= (0.0 if tried >= max_features else max_gain * (1 - 1e-12)):
                    break
                state, offset = _draw_integer(state, feature_count - tried)
                x = permutation[tried + offset]
                permutation[tried + offset], permutation[tried] = permutation[tried], x

                occupied = np.uint64(0)
                first, last = np.uint64(sparse_starts[x]), np.uint64(sparse_starts[x + 1])
                for level in range(class_count):
                    class_left[level] = 0
                if first < last and last - first < stop - start:
                    # The lowest bin holds whatever the listed samples leave of the node's total.
                    remainder = total
                    for level in range(class_count):
                        histogram[level] = class_total[level]
                    for index in range(first, last):
                        row = sparse_samples[index]
                        is_in_node = node_start[row] == np.int64(start)
                        bin_index, amount = np.uint64(bins[x, row]), packed_by_sample[row] * is_in_node
                        occupied |= np.uint64(is_in_node) << bin_index
                        remainder -= amount
                        if class_count:
                            histogram[bin_index * np.uint64(class_count) + np.uint64(target[row])] += amount >> shift
                            histogram[target[row]] -= amount >> shift
                        else:
                            histogram[bin_index] += amount
                    occupied |= np.uint64(remainder > 0)
                    if not class_count:
                        histogram[0] = remainder
                elif class_count:
                    for index in range(start, stop):
                        bin_index = np.uint64(bins[x, rows[index]])
                        slot = bin_index * np.uint64(class_count) + np.uint64(target[rows[index]])
                        histogram[slot] += packed[index] >> shift
                        occupied |= np.uint64(1) << bin_index
                else:
                    for index in range(start, stop):
                        bin_index = np.uint64(bins[x, rows[index]])
                        histogram[bin_index] += packed[index]
                        occupied |= np.uint64(1) << bin_index

                left, left_weight, best_key = 0, 0, np.uint64(0)
                while occupied:
                    bin_index = trailing_zeros(occupied)
                    occupied &= occupied - np.uint64(1)
                    if class_count:
                        contrast, slot = 0.0, bin_index * np.uint64(class_count)
                        for level in range(np.uint64(class_count)):
                            class_left[level] += histogram[slot + level]
                            left_weight += histogram[slot + level]
                            histogram[slot + level] = 0
                        for level in range(np.uint64(class_count)):
                            contrast += float(class_left[level] * weight - class_total[level] * left_weight) ** 2
                    else:
                        left += histogram[bin_index]
                        histogram[bin_index] = 0
                        left_weight = left >> shift
                        contrast = float((left & sum_mask) * weight - target_sum * left_weight) ** 2
                    # Positive floats sort as their bits do. With the bin in the lowest ones, a plain maximum finds the
                    # best cut, and there is no branch to mispredict.
                    gain = np.float64(contrast / (left_weight * (weight - left_weight))).view(np.uint64)
                    is_allowed = np.uint64(np.uint64(left_weight - leaf_size) <= np.uint64(weight - 2 * leaf_size))
                    best_key = max(best_key, ((gain | BIN_MASK) - bin_index) * is_allowed)
                if best_key and np.uint64(best_key | BIN_MASK).view(np.float64) > best_gain:
                    best_gain = np.uint64(best_key | BIN_MASK).view(np.float64)
                    best_feature, best_cut = np.int64(x), np.int64(~best_key & BIN_MASK)

            node_feature[node], node_depth[node], node_value[node] = best_feature, depth, value
            if best_feature != LEAF:
                middle, lowest_right_bin = start, np.int64(BINS)
                for index in range(start, stop):
                    row, amount = rows[index], packed[index]
                    row_bin = np.int64(bins[np.uint64(best_feature), row])
                    rows[index], packed[index] = rows[middle], packed[middle]
                    rows[middle], packed[middle] = row, amount
                    middle += np.uint64(row_bin <= best_cut)
                    lowest_right_bin = min(lowest_right_bin, row_bin if row_bin > best_cut else lowest_right_bin)
                for index in range(middle, stop if len(sparse_samples) else middle):
                    node_start[rows[index]] = middle
                node_cut[node] = (best_cut + lowest_right_bin - 1) // 2
                stack[stack_size, 0], stack[stack_size, 1], stack[stack_size, 2] = middle, stop, depth + 1
                stack[stack_size + 1, 0], stack[stack_size + 1, 1], stack[stack_size + 1, 2] = start, middle, depth + 1
                stack_size += 2
            node += 1
    return node_feature[:node], node_depth[:node], node_cut[:node], node_value[:node]
