"""Finding rows that are identical where chance cannot explain it."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.study import Study
from engine.preprocessing.columns import get_non_feature_roles
from engine.preprocessing.feature_matrix import MAX_LEVELS
from engine.preprocessing.rounded_copies import compute_match_frequencies, find_nearest_originals, is_rounding_of
from engine.settings.data import DataSettings

type Indices = NDArray[np.intp]

FALSE_DISCOVERY_RATE = 1e-3
BLOCK_FALSE_DISCOVERY_RATE, MIN_BLOCK_SIZE = 0.05, 20  # for many groups at once, as pasting makes them
MAX_CONFLICT_FRACTION = 0.25  # of the groups; above it, equal features with several outcomes are the study's design
MAX_EVIDENCE_COLUMNS, MAX_ROUNDED_COLUMNS = 128, 16
MAX_PROFILE_ROWS = 1_000  # used to rank the columns and to estimate their dependence
MAX_CHUNK_CELLS = 1 << 22
MAX_COMPARED_CELLS = 1 << 27


@dataclass(frozen=True, eq=False)
class Duplicates:
    """Both arrays have one entry per row of the study."""

    is_copy: NDArray[np.bool_]  # equal to an earlier row, the outcome included
    clusters: Indices  # the first of the equal rows that are kept as one patient; else the row's own index


# The window asks again after each change of a setting.
_cache: WeakKeyDictionary[Study, tuple[object, Duplicates]] = WeakKeyDictionary()


def find_duplicates(study: Study, settings: DataSettings, rows: Indices) -> Duplicates:
    """Compare the study's `rows` (ascending) in every column but ids, dates, free text and the subject."""
    roles = get_non_feature_roles(study, settings)
    measured, analysed = [], []
    for index, name in enumerate(study.names):
        role = roles.get(name)
        if role in ("outcome", "subject") or len(study.levels.get(name, ())) > MAX_LEVELS:
            continue
        if role != "ignore":
            analysed.append(index)
        if role != "ignore" or name not in study.ignored:
            measured.append(index)
    outcome = [study.get_column_index(name) for name in (settings.outcome, settings.time) if name is not None]
    key = measured, analysed, outcome, rows.tobytes()
    if (cached := _cache.get(study)) and cached[0] == key:
        return cached[1]

    is_copy, clusters = np.zeros(len(study.ids), bool), np.arange(len(study.ids))
    # A column that the user ignores may be the proof of a copy, or a counter that hides it.
    for columns in (measured, analysed) if measured != analysed else (measured,):
        remaining = rows[~is_copy[rows]]
        copies, firsts = _classify_rows(study.values, remaining, np.array(columns, np.intp), np.array(outcome, np.intp))
        is_copy[remaining[copies]] = True
        clusters[remaining] = np.minimum(clusters[remaining], remaining[firsts])
    pairs = _find_rounded_copies(study.values, rows[~is_copy[rows]], np.array(analysed, np.intp))
    has_same_outcome = is_rounding_of(*(study.values[np.ix_(side, outcome)] for side in pairs.T)).all(axis=1)
    is_copy[pairs[has_same_outcome].max(axis=1)] = True
    for pair in pairs[~has_same_outcome]:
        clusters[pair] = clusters[pair].min()
    _cache[study] = key, (duplicates := Duplicates(is_copy, clusters))
    return duplicates


def merge_subjects(subjects: Indices, clusters: Indices) -> Indices:
    """Return a label per row, shared by rows that are connected through a subject or a cluster."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = int(subjects.max()) + 1
    node_count = offset + int(clusters.max()) + 1
    graph = coo_array((np.ones(len(subjects)), (subjects, offset + clusters)), (node_count, node_count))
    return np.asarray(connected_components(graph, directed=False)[1][subjects], np.intp)


def _find_rounded_copies(values: NDArray[np.float64], rows: Indices, columns: Indices) -> Indices:
    """Return the (copy, original) pairs among `rows`, shape (pair_count, 2), whose match chance does not explain."""
    if len(columns) < 2 or len(rows) < 2 * MAX_ROUNDED_COLUMNS:
        return np.empty((0, 2), np.intp)
    profile, selected = _select_fine_columns(values, rows, columns[:MAX_PROFILE_ROWS], MAX_ROUNDED_COLUMNS)
    cells = values[np.ix_(rows, selected)]
    if not len(pairs := find_nearest_originals(cells)):
        return pairs
    log_frequencies = np.log(compute_match_frequencies(cells[pairs[:, 0]], cells))
    expected_counts = len(rows) ** 2 * np.exp(log_frequencies @ _estimate_column_weights(profile))
    is_block = expected_counts <= BLOCK_FALSE_DISCOVERY_RATE * MIN_BLOCK_SIZE
    pairs = rows[pairs[is_block if is_block.sum() >= MIN_BLOCK_SIZE else expected_counts <= FALSE_DISCOVERY_RATE]]
    is_match = [is_rounding_of(values[copy, columns], values[original, columns]).all() for copy, original in pairs]
    return pairs[np.array(is_match, bool)]


def _select_fine_columns(
    values: NDArray[np.float64], rows: Indices, columns: Indices, column_count: int
) -> tuple[NDArray[np.float64], Indices]:
    """Return a sample of `rows` in the `columns` that have the most distinct values, and those columns."""
    profile = values[np.ix_(np.sort(np.random.default_rng(0).permutation(rows)[:MAX_PROFILE_ROWS]), columns)]
    value_counts = (np.diff(np.sort(profile, axis=0), axis=0) > 0).sum(axis=0)
    # Coarse columns lead, since fine ones, such as BMI, are often derived from them.
    selected = np.argsort(value_counts, kind="stable")[-min(column_count, len(profile) // 2) :]
    return profile[:, selected], columns[selected]


def _classify_rows(
    values: NDArray[np.float64], rows: Indices, columns: Indices, outcome: Indices
) -> tuple[NDArray[np.bool_], Indices]:
    """Return the fields of `Duplicates`, indexed like `rows`."""
    row_indices = np.arange(len(rows))
    same_features = _find_first_equal_rows(values, rows, columns, np.zeros(len(rows), np.intp))
    if not len(columns) or (same_features == row_indices).all():
        return np.zeros(len(rows), bool), row_indices
    same_rows = _find_first_equal_rows(values, rows, outcome, same_features)
    is_linked = np.zeros(len(rows), bool)
    if (is_conflict := same_rows != same_features).any():
        is_linked, _ = _reject_chance(values, rows, columns, same_features)
        conflicts = np.unique(same_features[is_conflict & is_linked])
        if len(conflicts) <= MAX_CONFLICT_FRACTION * len(np.unique(same_features[is_linked])):
            is_linked = np.isin(same_features, conflicts)
    is_certain, is_doubtful = _reject_chance(values, rows, np.append(columns, outcome), same_rows)
    clusters = np.select([is_linked, is_doubtful], [same_features, same_rows], row_indices)
    return is_certain & (same_rows != row_indices) & ~is_linked, clusters


def _find_first_equal_rows(values: NDArray[np.float64], rows: Indices, columns: Indices, groups: Indices) -> Indices:
    """Return, for each of `rows`, the index of the first one in its group that equals it in `columns`. NaN equals NaN.

    A row leaves the comparison once its hash is unique, so a table without copies is read only in its first columns.
    """
    candidates, hashes = np.arange(len(rows)), pd.util.hash_array(groups)
    multipliers = np.random.default_rng(0).integers(0, 1 << 63, len(columns), np.uint64) * np.uint64(2) + np.uint64(1)
    start = 0
    while start < len(columns) and len(candidates):
        stop = start + max(1, min(2 * start, MAX_CHUNK_CELLS // len(candidates)))
        chunk = values.T[np.ix_(columns[start:stop], rows[candidates])] + 0.0  # -0.0 becomes 0.0
        chunk[np.isnan(chunk)] = np.nan  # one bit pattern
        hashes += multipliers[start:stop] @ pd.util.hash_array(chunk.ravel()).reshape(chunk.shape)
        is_repeated = pd.Index(hashes).duplicated(keep=False)
        candidates, hashes, start = candidates[is_repeated], hashes[is_repeated], stop
    firsts = np.arange(len(rows))
    _, first_indices, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    firsts[candidates] = candidates[first_indices][inverse]
    return firsts


def _reject_chance(
    values: NDArray[np.float64], rows: Indices, columns: Indices, firsts: Indices
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return which `rows` are in a group of equal rows (`firsts`) that chance does not explain, and which are in doubt.

    A row's p-value is the expected number of equal rows. Benjamini-Hochberg runs over all distinct rows, so one copy
    needs far more evidence than a pasted block. Beside such a block, any other group with p < 1 is in doubt.
    """
    from scipy.stats import false_discovery_control

    distinct, inverse, counts = np.unique(firsts, return_inverse=True, return_counts=True)
    repeated = np.flatnonzero(counts > 1)
    if not len(repeated) or len(distinct) < 4:
        return np.zeros(len(rows), bool), np.zeros(len(rows), bool)
    p_values = np.ones(len(distinct))
    p_values[repeated] = len(rows) * _estimate_match_probabilities(values, rows[distinct], columns, repeated)
    q_values = false_discovery_control(np.minimum(p_values, 1))
    has_block = (q_values <= BLOCK_FALSE_DISCOVERY_RATE).sum() >= MIN_BLOCK_SIZE
    is_certain = q_values <= (BLOCK_FALSE_DISCOVERY_RATE if has_block else FALSE_DISCOVERY_RATE)
    return is_certain[inverse], (has_block & ~is_certain & (p_values < 1))[inverse]


def _estimate_match_probabilities(
    values: NDArray[np.float64], rows: Indices, columns: Indices, targets: Indices
) -> NDArray[np.float64]:
    """Return the probability that another patient equals each of `rows[targets]`. `rows` are all distinct.

    One of the reference rows is the target's nearest neighbour, so what the two share (zeros, a subject's baseline,
    a haplotype) is as probable as 1 / reference count. Each other value multiplies that by its frequency in its
    column, raised to the column's weight.
    """
    column_count = min(MAX_EVIDENCE_COLUMNS, max(16, MAX_CHUNK_CELLS // len(rows)))
    profile, selected = _select_fine_columns(values, rows, columns, column_count)
    weights = _estimate_column_weights(profile)

    codes = np.empty((len(selected), len(rows)), np.int32)
    surprisals = np.empty((len(selected), len(targets)), np.float32)
    for index, column in enumerate(selected):
        codes[index] = pd.factorize(values[rows, column])[0]  # -1 for NaN, which is no evidence
        frequencies = np.bincount(codes[index] + 1) / len(rows)
        frequencies[0] = 1
        surprisals[index] = -weights[index] * np.log(frequencies[codes[index, targets] + 1])
    target_codes = codes[:, targets]
    references = np.random.default_rng(1).permutation(len(rows))[
        : np.clip(MAX_COMPARED_CELLS // target_codes.size, 8, 20_000)
    ]
    distances = np.full(len(targets), np.inf)
    for reference in references:
        distance = np.einsum("ij,ij->j", surprisals, target_codes != codes[:, reference, None])
        np.minimum(distances, distance, out=distances, where=targets != reference)
    return np.exp(-distances) / len(references)


def _estimate_column_weights(profile: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return how much each column of `profile` (rows x columns) adds to the earlier ones, from 0 (derived) to 1.

    It is the residual SD of its ranks, times one minus its largest kappa for ties given a tie in an earlier column.
    """
    ranks = pd.DataFrame(profile).rank(na_option="top").to_numpy()
    centred = ranks - ranks.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    residual_sds = np.abs(np.diag(np.linalg.qr(centred / np.where(norms > 0, norms, 1), mode="r")))
    tie_rates = (ranks[1:] == ranks[:-1]).mean(axis=0)
    kappas = np.zeros(ranks.shape[1])
    for index in range(ranks.shape[1] - 1):
        ordered = ranks[np.argsort(ranks[:, index], kind="stable"), index:]
        ties = ordered[1:] == ordered[:-1]
        ties, later_rates = ties[ties[:, 0], 1:], tie_rates[index + 1 :]
        excess = (ties.sum(axis=0) / (len(ties) + 1) - later_rates) / np.maximum(1 - later_rates, 1e-9)
        kappas[index + 1 :] = np.maximum(kappas[index + 1 :], excess)
    return np.asarray(residual_sds * (1 - kappas))
