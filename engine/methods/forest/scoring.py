"""The interaction score: the excess of co-occurrences on branches over their permutation mean."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from engine.data.search_space import NO_MEMBER, SearchSpace
from engine.messages import Message
from engine.methods.forest.counting import count_pairs
from engine.methods.forest.pairs import compute_exact_pair_moments, find_observed_pairs
from engine.methods.forest.sets import MAX_SETS, extend_sets, find_unique_rows, measure_sets
from engine.methods.forest.trees import Floats, Ints, Trees
from engine.parallel import Workers, split_range
from engine.settings import Settings

SHUFFLED_TREES = 4_000  # shuffled trees behind a larger set's variance, subject to MIN_SHUFFLES
MIN_SHUFFLES = 10
MAX_NODES_PER_BATCH = 8_000_000
MAX_SHUFFLES_PER_BATCH = 100
NO_PAIRS_NOTE = Message(
    "no_feature_pairs_in_trees",
    "No two features met in any tree, so the scores say nothing. A smaller leaf size gives deeper trees.",
)


@dataclass(frozen=True, eq=False)
class Scores:
    members: Ints  # (sets, order), ascending, padded with NO_MEMBER
    score: Floats  # NaN where shuffling cannot change the count
    observed: Floats
    expected: Floats
    sd: Floats
    requested_rows: Ints  # the row of each requested set; -1 if it was past MAX_SETS
    notes: tuple[Message, ...]


def score_trees(trees: Trees, search: SearchSpace, settings: Settings, requested: Ints, workers: Workers) -> Scores:
    """Score the sets of `search` that co-occur on a branch, and all `requested` sets (sets, order).

    `trees` may hold more features than `search`; those, the covariates, get no rows.
    """
    order, feature_count = settings.order, len(search.left)
    requested_sizes = (requested != NO_MEMBER).sum(axis=1)
    requested_rows = np.full(len(requested), -1, np.int32)
    fraction = 1 / (1 + 10 * (order - 2))

    pairs = find_observed_pairs(trees, workers.slice_progress(0, 0.1 * fraction))
    notes = [] if len(pairs) else [NO_PAIRS_NOTE]
    if trees.feature_count > feature_count:
        pairs = pairs[pairs[:, 1] < feature_count]
    if search.is_narrowed:
        pairs = pairs[search.contains_sets(pairs)]
    if len(requested):
        merge = partial(_merge_pairs, pairs, requested[requested_sizes == 2, :2], feature_count)
        pairs, requested_rows[requested_sizes == 2] = workers.slice_progress(0.1 * fraction, 0.1 * fraction).call(
            "Scoring", merge
        )
    parts = [(pairs, *_compute_pair_moments(trees, pairs, settings, workers.slice_progress(0.1 * fraction, fraction)))]

    complete = len(pairs) <= MAX_SETS
    bases = pairs[np.argsort(-parts[0][1], kind="stable")[:MAX_SETS]] if order > 2 else pairs
    for size in range(3, order + 1):
        stage = workers.slice_progress(fraction * (10 * size - 29), fraction * (10 * size - 19))
        bases, all_found = extend_sets(trees, bases, feature_count, stage.slice_progress(0, 0.3))
        complete = complete and all_found
        if not complete:
            notes.append(
                Message(
                    "feature_sets_limited",
                    t"Of the sets of {size}, the forest scored the {len(bases):,} it met most often.",
                )
            )
        requested_indices = np.flatnonzero(requested_sizes == size)[:MAX_SETS]
        sets = np.concatenate([requested[requested_indices, :size].reshape(-1, size), bases])
        sets = sets[np.sort(find_unique_rows(sets))]
        requested_rows[requested_indices] = sum(len(part[0]) for part in parts) + np.arange(len(requested_indices))
        if len(sets):
            parts.append((sets, *_compute_set_moments(trees, sets, settings, stage.slice_progress(0.3, 1))))

    members = np.concatenate(
        [np.pad(part[0], ((0, 0), (0, order - part[0].shape[1])), constant_values=NO_MEMBER) for part in parts]
    )
    observed, expected, variance = (np.concatenate([part[i] for part in parts], dtype=float) for i in (1, 2, 3))
    sd = np.sqrt(variance)
    score = observed - expected
    if settings.scaled:
        score /= np.where(sd > 0, sd, np.nan)
    return Scores(members, score, observed, expected, sd, requested_rows, tuple(notes))


def _merge_pairs(pairs: Ints, extra: Ints, feature_count: int) -> tuple[Ints, Ints]:
    """Return the sorted union of `pairs` and `extra`, and the row of each of `extra` in it."""
    both = np.concatenate([extra, pairs])
    keys, rows = np.unique(both[:, 0].astype(np.int64) * feature_count + both[:, 1], return_inverse=True)
    return np.column_stack(np.divmod(keys, feature_count)).astype(np.int32), rows[: len(extra)].astype(np.int32)


def _compute_pair_moments(
    trees: Trees, pairs: Ints, settings: Settings, workers: Workers
) -> tuple[Ints, Floats, Floats]:
    if not settings.shuffles:
        return compute_exact_pair_moments(trees, pairs, workers)
    sums = np.zeros((2, len(pairs)), np.int64)
    for counts in workers.map(
        "Shuffling", partial(_count_shuffled, trees, pairs, settings.seed), range(settings.shuffles)
    ):
        sums += counts, np.square(counts, dtype=np.int64)
    return count_pairs(trees.shape, trees.labels, pairs), *_compute_sample_moments(sums, settings.shuffles)


def _count_shuffled(trees: Trees, pairs: Ints, seed: int, shuffle_index: int) -> Ints:
    shuffled = trees.shuffle_labels(seed, shuffle_index)
    return count_pairs(shuffled.shape, shuffled.labels, pairs)


def _compute_set_moments(trees: Trees, sets: Ints, settings: Settings, workers: Workers) -> tuple[Ints, Floats, Floats]:
    shuffles = settings.shuffles or max(MIN_SHUFFLES, SHUFFLED_TREES // max(1, len(trees)))
    batch_size = min(MAX_SHUFFLES_PER_BATCH, max(1, MAX_NODES_PER_BATCH // max(1, len(trees.feature))))
    sums, variance = np.zeros((2, len(sets)), np.int64), np.zeros(len(sets))
    for start, stop in split_range(shuffles, batch_size):
        shuffled = [trees.shuffle_labels(settings.seed, index) for index in range(start, stop)]
        counts, mean, estimate = measure_sets(
            trees, sets, shuffled, workers.slice_progress(start / shuffles, stop / shuffles)
        )
        sums += counts[:, 1:].sum(axis=1), np.square(counts[:, 1:], dtype=np.int64).sum(axis=1)
        variance += estimate * (stop - start) / shuffles
    return counts[:, 0], *(_compute_sample_moments(sums, shuffles) if settings.shuffles else (mean, variance))


def _compute_sample_moments(sums: np.ndarray, count: int) -> tuple[Floats, Floats]:
    mean = sums[0] / count
    return mean, np.maximum(sums[1] - sums[0] * mean, 0) / (count - 1)
