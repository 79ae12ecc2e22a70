"""The sweep over triples."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from engine.data.search_space import MAX_ROWS, SearchSpace
from engine.parallel import PruningThreshold, Workers, split_range
from engine.stats.additive.screen import (
    BLOCK_WORK,
    LOG_WEIGHT_COEFFICIENT,
    Ranking,
    Scanner,
    Sets,
    Sweep,
    merge_top_sets,
)

TRIPLE_ALPHA_FRACTION = 0.3  # the pairs get the remainder
MAX_TRIPLE_WORK = 2e10  # triples x samples


def select_triple_members(search: SearchSpace, inclusion: NDArray[np.float64], sample_count: int) -> NDArray[np.intp]:
    """Return all features if within `MAX_TRIPLE_WORK`, else those with the highest `inclusion` (features,).

    A triple's test is orthogonal to main effects, so the correction covers only the triples among these features.
    """
    max_members = max(10, int((6 * MAX_TRIPLE_WORK / sample_count) ** (1 / 3)))
    order = np.argsort(-inclusion, kind="stable")
    sides = [order[side[order]][: max_members // 3] for side in (search.left, search.right)]
    candidates = np.concatenate([*sides, order])
    return np.sort(candidates[np.sort(np.unique(candidates, return_index=True)[1])[:max_members]])


def rank_triples(
    scanner: Scanner, search: SearchSpace, members: NDArray[np.intp], workers: Workers, limit: int = MAX_ROWS
) -> Ranking:
    count, sample_count = len(members), scanner.factors.bins.shape[1]
    component_count = 3 if count**3 / 6 * sample_count < MAX_TRIPLE_WORK / 8 else 2
    sweep = Sweep(scanner, members, component_count, workers.slice_progress(0, 0.03))
    allowed = search.contains_pairs(members[:, None], members)
    threshold = PruningThreshold()
    height = int(np.clip(BLOCK_WORK / sample_count / count / component_count, 1, 64))
    chunks = [
        (first, first + 1 + start, first + 1 + stop)
        for first in range(count - 2)
        for start, stop in split_range(count - first - 2, height)
    ]
    job = partial(_screen_triples, sweep, members, allowed, threshold)
    ranking = merge_top_sets(workers.slice_progress(0.03, 1).map("Screening triples", job, chunks), threshold, limit)
    log_weight = np.float32(np.log(TRIPLE_ALPHA_FRACTION / max(ranking.searched, 1)))
    p = sweep.compute_p_bound(ranking.sets, ranking.strength)
    return Ranking(ranking.sets, ranking.strength + LOG_WEIGHT_COEFFICIENT * log_weight, ranking.searched, p)


def _screen_triples(
    sweep: Sweep,
    members: NDArray[np.intp],
    allowed: NDArray[np.bool_],
    threshold: PruningThreshold,
    chunk: tuple[int, int, int],
) -> tuple[Sets, NDArray[np.float32], int]:
    """Return the triples that reach `threshold`, their strengths, and the count screened.

    `chunk` is the first member, and the start and stop of the second, as indices into `members`.
    """
    first, start, stop = chunk
    rows, columns = np.arange(start, stop), np.arange(start + 1, len(members))
    is_searched = allowed[first, rows, None] | allowed[first, columns] | allowed[np.ix_(rows, columns)]
    is_searched &= rows[:, None] < columns
    strength = sweep.score_block(rows, columns, first) if is_searched.any() else np.zeros(is_searched.shape, np.float32)
    second, third = np.nonzero(is_searched & (strength >= threshold.value))
    triples = members[np.column_stack([np.full(len(second), first), rows[second], columns[third]])]
    return triples.astype(np.int32), strength[second, third], int(is_searched.sum())
