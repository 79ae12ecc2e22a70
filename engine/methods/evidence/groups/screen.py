"""A screen of all pairs of groups by matrix products of their mean scores and leading principal components."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from engine.methods.evidence.groups.planning import GroupSearch
from engine.methods.evidence.groups.scores import GroupTerms, Matrix
from engine.parallel import Workers, split_range
from engine.stats.additive.model import Model
from engine.stats.additive.p_values import compute_two_sided_log_p

STAGE = "Testing groups of features"
COMPONENT_BUDGET = 6000  # over all groups; each keeps at least two
MAX_COMPONENTS = 6
TILE_GROUPS = 256
MAX_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Components:
    """Each group's mean score, followed by its principal components."""

    scores: Matrix  # (components, samples), standardised
    weights: Matrix  # (components,): those of a group sum to one
    bounds: NDArray[np.intp]  # (groups + 1,)

    @classmethod
    def build(cls, groups: Sequence[GroupTerms]) -> Components:
        count = int(np.clip(COMPONENT_BUDGET // len(groups), 2, MAX_COMPONENTS))
        scores, weights = [], []
        for terms in groups:
            axes, variances = (part[:count] for part in terms.principal_axes)
            scores.append(terms.compute_scores(np.vstack([terms.signs, axes])))
            weights.append(np.append(np.float32(0), np.sqrt(variances) / np.sqrt(variances).sum()))
        return cls(np.vstack(scores), np.concatenate(weights), np.cumsum([0, *map(len, weights)]))

    def select(self, groups: NDArray[np.intp]) -> Components:
        sizes = np.diff(self.bounds)[groups]
        bounds = np.append(0, np.cumsum(sizes))
        rows = np.arange(bounds[-1]) + np.repeat(self.bounds[groups] - bounds[:-1], sizes)
        return Components(self.scores[rows], self.weights[rows], bounds)

    def sum_by_group(self, values: Matrix) -> Matrix:
        """Return `values` (components, ...) summed over each group: (groups, ...)."""
        return np.add.reduceat(values, self.bounds[:-1])


@dataclass(frozen=True, eq=False)
class Screening:
    """The best pairs of groups, best first."""

    pairs: NDArray[np.intp]  # (pairs, 2), the smaller index first
    log_p: NDArray[np.float64]  # approximate: it ignores subjects, unequal variance and shared members
    class_indices: NDArray[np.intp]  # into `OutcomeFamily.score_levels`
    pair_count: int  # of all that were screened


def screen_group_pairs(
    model: Model, components: Components, search: GroupSearch, groups: NDArray[np.intp], workers: Workers
) -> Screening:
    """Screen the pairs of `search` among `groups`, which are ascending indices."""
    rows = groups[search.sides.left[groups]]  # the groups of the left side come first
    chunks = [rows[start:stop] for start, stop in split_range(len(rows), TILE_GROUPS)]
    job = partial(_screen_rows, model, components, search, groups)
    return _merge_screenings(list(workers.map(STAGE, job, chunks)))


def _screen_rows(
    model: Model, components: Components, search: GroupSearch, groups: NDArray[np.intp], rows: NDArray[np.intp]
) -> Screening:
    first, later = components.select(rows), groups[groups >= rows[0]]
    tiles = []
    for start, stop in split_range(len(later), TILE_GROUPS):
        columns = later[start:stop]
        row, column = np.nonzero(search.contains_pairs(rows[:, None], columns) & (rows[:, None] < columns))
        log_p, class_indices = _screen_tile(model, first, components.select(columns), row, column)
        pairs = np.column_stack([rows[row], columns[column]])
        tiles.append(Screening(pairs, log_p, class_indices, len(row)))
    return _merge_screenings(tiles)


def _screen_tile(
    model: Model, first: Components, second: Components, rows: NDArray[np.intp], columns: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Return log p and the best class for the pairs of the groups `rows` and `columns`; all are (pairs,)."""
    mean_deviates, quadratic_forms = [], []
    for part in model.residuals:
        residual, variance = part.summands.T
        z = (first.scores * residual) @ second.scores.T
        z /= np.sqrt((first.scores**2 * variance) @ (second.scores**2).T * np.float32(part.inflation) + 1e-9)
        mean_deviates.append(z[first.bounds[rows], second.bounds[columns]])
        weighted = first.sum_by_group(z * z * first.weights[:, None]) * second.weights
        quadratic_forms.append(second.sum_by_group(weighted.T)[columns, rows])
    # The quadratic form is taken for a chi-square with its variance, and that for normal by Wilson and Hilferty.
    spread = 2 / 9 * first.sum_by_group(first.weights**2)[rows] * second.sum_by_group(second.weights**2)[columns]
    quadratic_z = (np.cbrt(np.max(quadratic_forms, axis=0)) - 1 + spread) / np.sqrt(spread)
    log_p = np.minimum(compute_two_sided_log_p(np.abs(mean_deviates).max(axis=0).astype(float)), log_ndtr(-quadratic_z))
    return np.minimum(log_p + np.log(2 * len(model.residuals)), 0.0), np.abs(mean_deviates).argmax(axis=0)


def _merge_screenings(parts: Sequence[Screening]) -> Screening:
    log_p = np.concatenate([part.log_p for part in parts])
    best = (
        np.flatnonzero(log_p <= np.partition(log_p, MAX_ROWS)[MAX_ROWS])
        if len(log_p) > MAX_ROWS
        else np.arange(len(log_p))
    )
    best = best[np.argsort(log_p[best], kind="stable")][:MAX_ROWS]
    return Screening(
        np.vstack([part.pairs for part in parts])[best],
        log_p[best],
        np.concatenate([part.class_indices for part in parts])[best],
        sum(part.pair_count for part in parts),
    )
