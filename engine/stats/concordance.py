"""Harrell's C: the fraction of comparable pairs in which the sample with the higher risk score has the earlier event.

A pair is comparable if one sample has an event while the other is still followed. A tied score counts as one half.
Pairs never span folds, because different models scored them.
"""

import numpy as np
from numpy.typing import NDArray

from engine.stats.cross_validation import Indices
from engine.stats.glm import Floats
from engine.stats.intervals import compute_score_interval


class Concordance:
    """`times`, `events` (1 for an event, 0 if censored) and `folds` are (samples,)."""

    def __init__(self, times: Floats, events: NDArray, folds: Indices | None = None) -> None:
        self._is_event = np.asarray(events) > 0
        folds = np.zeros(len(times), np.intp) if folds is None else folds
        self._order = np.lexsort((~self._is_event, times, folds))
        keys = np.array([folds, times, self._is_event])[:, self._order]
        is_change = np.diff(keys, prepend=-np.inf) != 0
        starts = np.flatnonzero(is_change.any(axis=0))
        self._layout = self._is_event[self._order], np.append(starts, len(times)), is_change[0, starts]

    def compute_index(self, scores: Floats) -> float:
        """Return C for the risk `scores` (samples,); NaN if no pair is comparable."""
        concordant, comparable = self._count_pairs(scores).sum(axis=1)
        return float(concordant / comparable) if comparable else np.nan

    def compute_variance(self, scores: Floats, subjects: Indices | None = None) -> float:
        """Return the infinitesimal jackknife variance of C, over `subjects` (samples,) if given."""
        concordant, comparable = self._count_pairs(scores)
        influence = (concordant - comparable * concordant.sum() / comparable.sum()) / (comparable.sum() / 2)
        return float(np.sum((influence if subjects is None else np.bincount(subjects[self._order], influence)) ** 2))

    def compute_interval(self, scores: Floats, subjects: Indices) -> tuple[float, float, float]:
        """Return C and Wilson's interval at the effective sample size, which is limited by the number of events.

        The jackknife alone would give a few events that all rank first an interval of width zero.
        """
        index = self.compute_index(scores)
        if np.isnan(index):
            return 0.5, 0.0, 1.0
        event_count = len(np.unique(subjects[self._is_event]))
        size = index * (1 - index) / max(self.compute_variance(scores, subjects), 1e-300)
        size = min(size, 3 * event_count) or event_count  # under the null, a rank has a third of a Bernoulli's variance
        return compute_score_interval(index, lambda truth: truth * (1 - truth) / size)

    def _count_pairs(self, scores: Floats) -> Floats:
        from engine.stats.survival_kernels import count_pairs

        return count_pairs(np.unique(scores[self._order], return_inverse=True)[1], *self._layout)
