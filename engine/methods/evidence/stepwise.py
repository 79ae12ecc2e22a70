"""Forward selection of leads. Each enters the model before the next is tested, which removes its proxies' signal."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from engine.methods.evidence.candidates import CandidatePool
from engine.methods.evidence.full_test import Splits, compute_log_p_values, find_best_splits
from engine.methods.evidence.leads import add_lead, select_lead
from engine.methods.evidence.result import CONFIRMED_Q, SUGGESTIVE_Q
from engine.parallel import Workers, split_range
from engine.stats.additive.basis import Factors
from engine.stats.additive.screen import Scanner, Sets, compute_strength
from engine.stats.additive.selection import AdditiveModel

STAGE = "Testing the best combinations"
MAX_UNSCREENED_SETS = 500  # a search of up to this many sets skips the screen
MIN_FULL_TESTS = 40
MAX_LEADS = 60
PATIENTS_PER_LEAD_TERM = 3
MIN_PROXY_CORRELATION = 0.25
MAX_RETAINED_LOG_P = 0.75  # a look-alike keeps less than this fraction of its log p, given its lead


def count_full_tests(searched: int) -> int:
    return searched if searched <= MAX_UNSCREENED_SETS else max(MIN_FULL_TESTS, int(np.sqrt(searched) / 8))


def compute_level_multiplier(earlier_leads: NDArray[np.intp] | int) -> NDArray[np.intp]:
    """Return the multiple of its weighted significance level that a set may use after `earlier_leads`.

    One less than in Benjamini-Hochberg: a true finding must not double the probability of a false one.
    """
    return np.maximum(earlier_leads, 1)


def find_leads(additive: AdditiveModel, pools: list[CandidatePool], workers: Workers) -> bool:
    """Store the test results in `pools`. Return False if selection stopped at its limit."""
    factors = additive.factors
    max_terms = additive.model.target.information / PATIENTS_PER_LEAD_TERM + len(additive.baseline.design)
    q, lead = 0.0, np.empty(0, np.int32)
    for step in range(MAX_LEADS + 1):
        scanner = Scanner(factors, additive.model)
        edges = 1 - 0.5 ** np.linspace(step, step + 1, len(pools) + 1)
        deviates = [
            _test_top_sets(scanner, pool, step, lead, workers.slice_progress(*edges[index : index + 2]))
            for index, pool in enumerate(pools)
        ]
        pool_index = int(np.argmin([pool.log_weighted_p.min() for pool in pools]))
        pool = pools[pool_index]
        row = int(pool.log_weighted_p.argmin())
        if not (min_q := _compute_q(pool, row, step, q)) <= SUGGESTIVE_Q:
            _adjust_unselected(pools, step)
            return True
        if step == MAX_LEADS or (step and len(additive.model.design) > max_terms):
            break
        level = CONFIRMED_Q if min_q <= CONFIRMED_Q else SUGGESTIVE_Q
        best_row = select_lead(
            additive, pool, deviates[pool_index], float(np.log(level * compute_level_multiplier(step)))
        )
        row = best_row if _compute_q(pool, best_row, step, q) <= level else row
        q = pool.q[row] = _compute_q(pool, row, step, q)
        pool.step[row], pool.is_lead[row] = step, True
        lead = pool.sets[row]
        add_lead(additive, pool, row, deviates[pool_index][row])
        if step == 0 and q <= CONFIRMED_Q:  # later leads cannot change the probability of reporting any interaction
            for other in pools:
                other.log_weight -= np.log1p(-other.reserved_fraction)
    return False


def _compute_q(pool: CandidatePool, row: int, step: int, previous_q: float) -> float:
    return max(previous_q, np.exp(pool.log_weighted_p[row]) / compute_level_multiplier(step), np.exp(pool.log_p[row]))


def _test_top_sets(
    scanner: Scanner, pool: CandidatePool, step: int, lead: Sets, workers: Workers
) -> dict[int, NDArray[np.float64]]:
    """Test the top unselected sets, and those significant before the last `lead`. Return deviates by row."""
    factors = scanner.factors
    was_significant = pool.log_weighted_p <= np.log(SUGGESTIVE_Q * compute_level_multiplier(step - 1))
    unselected = np.flatnonzero(pool.step < 0)
    if not len(unselected):
        return {}
    if step:  # a lead changes the other scores too little to promote a low-ranked set
        unselected = _select_strongest(
            pool, unselected, max(MAX_UNSCREENED_SETS, pool.full_test_count, len(unselected) // 4)
        )

    size = max(1, min(60_000 // factors.width ** pool.sets.shape[1], 20_000_000 // factors.bins.shape[1]))
    chunks = [unselected[start:stop] for start, stop in split_range(len(unselected), size)]
    job = partial(_scan_sets, scanner, pool.compute_shape_prior, step == 0)
    scans = workers.slice_progress(0, 0.3).map(STAGE, job, [pool.sets[rows] for rows in chunks])
    for rows, (strength, splits) in zip(chunks, scans, strict=True):
        pool.strength[rows] = strength + 2 * pool.log_weight[rows]
        if splits is not None:
            pool.store_splits(rows, splits)
    rows = np.union1d(_select_strongest(pool, unselected, pool.full_test_count), np.flatnonzero(was_significant))
    prior = pool.compute_shape_prior(pool.sets[rows])
    log_p, z = compute_log_p_values(scanner, pool.sets[rows], prior, STAGE, workers.slice_progress(0.3, 1))
    if tests := pool.classical_tests:
        log_p = tests.combine(factors, scanner.model, pool.sets[rows], log_p, STAGE, workers.slice_progress(1, 1))

    is_proxy = was_significant[rows] & (log_p > MAX_RETAINED_LOG_P * pool.log_p[rows])
    is_proxy &= log_p - pool.log_weight[rows] > np.log(SUGGESTIVE_Q * compute_level_multiplier(step))
    is_proxy[is_proxy] = _is_correlated_with_lead(factors, pool.sets[rows[is_proxy]], lead)
    pool.step[rows[is_proxy]] = step - 1
    pool.q[rows[is_proxy]] = np.exp(
        np.minimum(log_p - pool.log_weight[rows] - np.log(compute_level_multiplier(step)), 0.0)
    )[is_proxy]
    pool.log_p[pool.step < 0] = np.nan
    pool.log_p[rows[~is_proxy]] = log_p[~is_proxy]
    splits = find_best_splits(factors, pool.sets[rows], z, prior * z.any(axis=1))
    pool.store_splits(rows, splits, ~is_proxy & (splits.direction != 0))
    return dict(zip(rows.tolist(), z, strict=True))


def _scan_sets(
    scanner: Scanner, compute_prior: Callable[[Sets], NDArray[np.float32]], with_splits: bool, sets: Sets
) -> tuple[NDArray[np.float64], Splits | None]:
    z, prior = scanner.scan_sets(sets), compute_prior(sets)
    return compute_strength(z, prior), find_best_splits(scanner.factors, sets, z, prior) if with_splits else None


def _select_strongest(pool: CandidatePool, rows: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    return rows[np.argsort(-pool.strength[rows], kind="stable")[:count]]


def _is_correlated_with_lead(factors: Factors, sets: Sets, lead: Sets) -> NDArray[np.bool_]:
    """Return whether each of `sets` has a member that is in `lead`, or correlated with one that is."""
    members, indices = np.unique(sets, return_inverse=True)
    samples = factors.bins.shape[1]
    correlation = (
        np.abs(factors.evaluate_features(members)[:, 0] @ factors.evaluate_features(lead)[:, 0].T).max(
            axis=1, initial=0
        )
        / samples
    )
    return (np.isin(members, lead) | (correlation > MIN_PROXY_CORRELATION))[indices].any(axis=1)


def _adjust_unselected(pools: list[CandidatePool], lead_count: int) -> None:
    """Assign q-values to the unselected sets by the same rule, without refitting the model."""
    log_weighted_p = np.concatenate([pool.log_weighted_p for pool in pools])
    log_p = np.concatenate([pool.log_p for pool in pools])
    order = np.argsort(log_weighted_p, kind="stable")
    log_q = np.fmax(
        log_weighted_p[order] - np.log(compute_level_multiplier(lead_count + np.arange(len(log_weighted_p)))),
        log_p[order],
    )
    q = np.empty(len(log_weighted_p))
    q[order] = np.exp(np.minimum(np.maximum.accumulate(log_q), 0.0))
    for pool, part in zip(pools, np.split(q, np.cumsum([len(pool.sets) for pool in pools])[:-1]), strict=True):
        pool.q[pool.step < 0] = part[pool.step < 0]
