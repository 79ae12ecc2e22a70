"""Unsupervised clustering of correlated features, without a full correlation matrix.

Edges to each feature's nearest neighbors are processed by descending correlation. An edge merges two clusters if
the mean correlation between their members reaches a threshold, as in average linkage.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Columns
from engine.kernels import kernel
from engine.parallel import Workers, split_range
from engine.preprocessing.terms import NO_LEVEL, Terms

Float32Array = NDArray[np.float32]

MIN_CORRELATION = 0.4
MAX_CLUSTER_SIZE = 50
NEIGHBOR_COUNT = 8
TILE = 512
EXACT_PRODUCTS = 2e10  # above this multiplication count, neighbors are searched in a random projection
MIN_SKETCH_WIDTH = 128
STAGE = "Clustering correlated features"

type Clusters = Mapping[str, Sequence[int]]  # name -> feature indices

_cached_clusters: WeakKeyDictionary[Columns, dict[bool, Clusters]] = WeakKeyDictionary()


def find_correlation_clusters(features: Columns, workers: Workers, log_skewed: bool = True) -> Clusters:
    """Return the clusters of two or more `features`. The methods of a run share one computation."""
    cached = _cached_clusters.setdefault(features, {})
    if log_skewed not in cached:
        cached[log_skewed] = _cluster_terms(features, Terms.from_features(features, log_skewed), workers)
    return cached[log_skewed]


def _cluster_terms(features: Columns, terms: Terms, workers: Workers) -> Clusters:
    """A feature with three or more levels is not clustered."""
    values = np.empty((len(terms), len(features.values)), np.float32)
    workers.slice_progress(0, 0).call(STAGE, partial(terms.fit_transform, np.arange(len(features.values)), values))
    values[(terms.levels != NO_LEVEL) & (np.bincount(terms.sources)[terms.sources] > 1)] = 0
    roots = cluster_by_correlation(values, workers)
    sets: dict[str, list[int]] = {}
    for term in np.flatnonzero(np.bincount(roots)[roots] > 1).tolist():
        name = f"{features.names[terms.sources[roots[term]]]} cluster"
        sets.setdefault(name, []).append(int(terms.sources[term]))
    return sets


def cluster_by_correlation(values: Float32Array, workers: Workers) -> NDArray[np.intp]:
    """Return the root row of each row's cluster, shape (terms,).

    `values` is standardised, has shape (terms, samples) and is overwritten.
    """
    count, samples = values.shape
    values /= np.float32(np.sqrt(samples))
    null_maximum = np.tanh(
        np.sqrt(2 * np.log(10 * count) / max(samples - 3, 1))
    )  # the maximum of `count` null features
    threshold = max(MIN_CORRELATION, float(null_maximum))
    width = max(MIN_SKETCH_WIDTH, int(2 * EXACT_PRODUCTS / count**2))
    sketch = values if samples <= width else _project_randomly(values, width)
    sketch_error = 0.0 if sketch is values else 2 / np.sqrt(width)
    found = list(
        workers.map(STAGE, partial(_find_neighbors, sketch, threshold - sketch_error), split_range(count, TILE))
    )
    neighbors, correlations = (np.concatenate(parts).ravel() for parts in zip(*found, strict=True))
    links = np.flatnonzero(neighbors >= 0)
    links = links[np.argsort(-correlations[links], kind="stable")]
    return workers.slice_progress(1, 1).call(
        STAGE, lambda: _merge_clusters(values, links // NEIGHBOR_COUNT, neighbors[links], threshold)
    )


def _project_randomly(values: Float32Array, width: int) -> Float32Array:
    """A random projection, which keeps correlations to within about 1 / sqrt(width)."""
    directions = np.linalg.qr(np.random.default_rng(0).standard_normal((values.shape[1], width)))[0]
    sketch = values @ directions.astype(np.float32)
    sketch /= np.maximum(np.sqrt(np.einsum("ij,ij->i", sketch, sketch)), np.float32(1e-9))[:, None]
    return sketch


def _find_neighbors(
    sketch: Float32Array, threshold: float, span: tuple[int, int]
) -> tuple[NDArray[np.intp], Float32Array]:
    """Return the neighbors of the rows in `span` and their correlations. Only later rows are searched."""
    start, stop = span
    neighbors = np.full((stop - start, NEIGHBOR_COUNT), -1, np.intp)
    correlations = np.full(neighbors.shape, threshold, np.float32)
    for first in range(start, len(sketch), TILE):
        _update_neighbors(
            sketch[start:stop] @ sketch[first : first + TILE].T, first, first == start, neighbors, correlations
        )
    return neighbors, correlations


@kernel
def _update_neighbors(
    tile: Float32Array, first: int, is_diagonal: bool, neighbors: NDArray[np.intp], correlations: Float32Array
) -> None:
    for row in range(len(tile)):
        closest, line = correlations[row], tile[row]  # ascending by correlation
        for column in range(row + 1 if is_diagonal else 0, len(line)):
            correlation = abs(line[column])
            if correlation > closest[0]:
                index = 0
                while index + 1 < len(closest) and closest[index + 1] < correlation:
                    closest[index], neighbors[row, index] = closest[index + 1], neighbors[row, index + 1]
                    index += 1
                closest[index], neighbors[row, index] = correlation, first + column


@kernel(fastmath=True)
def _merge_clusters(
    sums: Float32Array, firsts: NDArray[np.intp], seconds: NDArray[np.intp], threshold: float
) -> NDArray[np.intp]:
    """Merge clusters by union-find and return the roots. A root's row of `sums` is its members' sign-aligned sum."""
    roots, sizes = np.arange(len(sums)), np.ones(len(sums), np.intp)
    for link in range(len(firsts)):
        one, other = firsts[link], seconds[link]
        while roots[one] != one:
            one = roots[one]
        while roots[other] != other:
            other = roots[other]
        if one == other or sizes[one] + sizes[other] > MAX_CLUSTER_SIZE:
            continue
        total = np.float32(0)
        for sample in range(sums.shape[1]):
            total += sums[one, sample] * sums[other, sample]
        if abs(total) >= threshold * sizes[one] * sizes[other]:
            if sizes[other] > sizes[one]:
                one, other = other, one
            sign = np.float32(1 if total > 0 else -1)
            for sample in range(sums.shape[1]):
                sums[one, sample] += sign * sums[other, sample]
            roots[other] = one
            sizes[one] += sizes[other]
    for row in range(len(roots)):
        while roots[roots[row]] != roots[row]:
            roots[row] = roots[roots[row]]
    return roots
