"""The classifier behind every AUC and accuracy: a ridge regression with interaction terms.

A feature contributes its rank and a down-weighted squared rank. An edge of a module adds the product of its two
ranks and an indicator per cell of its binned features, so the model can represent whatever the gain measures.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.methods.network.binning import Bins
from engine.methods.network.result import Module
from engine.methods.network.training_data import Cohort, Contrast
from engine.stats.metrics import compute_auc
from engine.stats.ranks import compute_mid_ranks

PENALTY = 20.0  # on terms of unit variance; equivalent to this many null pseudo-observations
QUADRATIC_SCALE = 0.3
LEVEL_SCALE = 2.0  # gives the term of an even two-way split unit variance
MAX_LEVELS = 20
FOLDS, REPEATS = 5, 5
MAX_SAMPLES_TO_REPEAT = 2000  # with more samples, a single repeat has low enough variance
ROC_POINTS = 300


def build_design_matrix(cohort: Cohort, bins: Bins, module: Module, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the design matrix (samples, terms) of `module` for `values` (samples, features).

    Ranks, scales and bins come from the training `cohort`.
    """
    columns, trends = [], {}
    for member in module.members:
        training_values = np.sort(cohort.values[:, member])
        if member in cohort.categorical:
            columns.append(LEVEL_SCALE * (values[:, [member]] == np.arange(min(training_values[-1] + 1, MAX_LEVELS))))
            continue
        rank_sd = compute_mid_ranks(training_values).std()
        trend = trends[member] = (compute_mid_ranks(values[:, member], training_values)[:, None] - 0.5) / (
            rank_sd or 1.0
        )
        columns += [trend, QUADRATIC_SCALE * trend**2]
    for first, second in module.links:
        if first in trends and second in trends:
            columns.append(trends[first] * trends[second])
        rows, column_bins = ((values[:, [member]] > bins.cuts[member]).sum(axis=1) for member in (first, second))
        height, width = bins.counts[[first, second]]
        columns.append((rows * width + column_bins)[:, None] == np.arange(height * width))
    return np.hstack(columns, dtype=np.float64)


def _prepend_intercept(terms: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.column_stack([np.ones(len(terms)), terms])


def _create_penalty_matrix(terms: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.diag([1e-9] + [PENALTY] * (terms.shape[1] - 1))


@dataclass(frozen=True, eq=False)
class Prediction:
    scores: NDArray[np.float64]  # samples x responses
    labels: NDArray[np.intp]
    flagged: NDArray[np.bool_]  # shape (samples, contrasts): positive at the balanced threshold


def predict_with_panel(cohort: Cohort, bins: Bins, panel: Sequence[Module], values: NDArray[np.float64]) -> Prediction:
    """Fit `panel` to `cohort` and predict `values` (samples, features). An empty panel predicts the majority class."""
    target = cohort.target
    sizes = np.bincount(target.labels, minlength=len(target.names))
    if not panel:
        labels = np.full(len(values), sizes.argmax())
        flagged = np.column_stack([contrast.is_positive(labels) for contrast in target.contrasts])
        return Prediction(np.zeros((len(values), target.responses.shape[1])), labels, flagged)
    training_design, test_design = (
        _prepend_intercept(np.hstack([build_design_matrix(cohort, bins, module, table) for module in panel]))
        for table in (cohort.values, values)
    )
    weights = np.linalg.solve(
        training_design.T @ training_design + _create_penalty_matrix(training_design),
        training_design.T @ cohort.responses,
    )
    fitted, scores = (training_design @ weights).round(9), (test_design @ weights).round(9)
    flagged = np.column_stack(
        [
            scores[:, contrast.response]
            > _compute_balanced_threshold(fitted[:, contrast.response], contrast.is_positive(target.labels))
            for contrast in target.contrasts
        ]
    )
    if not target.ordered:
        return Prediction(scores, scores.argmax(axis=1), flagged)
    # Cut the score so that each grade is predicted as often as it occurs.
    cuts = np.quantile(fitted, np.cumsum(sizes)[:-1] / sizes.sum())
    return Prediction(scores, (scores > cuts).sum(axis=1), flagged)


def _compute_balanced_threshold(scores: NDArray[np.float64], is_case: NDArray[np.bool_]) -> float:
    """Return the midpoint between the mean scores of cases and non-cases."""
    if is_case.all() or not is_case.any():
        return -np.inf if is_case.any() else np.inf
    return float(scores[is_case].mean() + scores[~is_case].mean()) / 2


def _pad_groups(groups: Sequence[NDArray[np.intp]]) -> NDArray[np.intp]:
    """Return `groups` as the rows of a matrix, padded with -1."""
    matrix = np.full((len(groups), max(map(len, groups))), -1)
    for row, group in zip(matrix, groups, strict=True):
        row[: len(group)] = group
    return matrix


class HeldOutFolds:
    """The sample indices of all folds, padded to shape (folds, max fold size).

    An AUC compares samples only within a fold. Across folds, small differences between the models would break ties
    with a negative bias. With `strata` (samples,), it compares them only within a stratum too.
    """

    def __init__(
        self, labels: NDArray[np.intp], folds: NDArray[np.intp], strata: NDArray[np.intp] | None = None
    ) -> None:
        groups = [np.flatnonzero(repeat == fold) for repeat in folds for fold in range(folds.max() + 1)]
        self.rows = _pad_groups(groups)
        self.present = self.rows >= 0
        self.labels = labels[self.rows]
        self._cells = None  # indices into the flattened `rows`, a row for each fold and stratum
        if strata is not None:
            width = self.rows.shape[1]
            self._cells = _pad_groups(
                [
                    fold * width + np.flatnonzero(strata[group] == stratum)
                    for fold, group in enumerate(groups)
                    for stratum in np.unique(strata[group])
                ]
            )

    def encode_contrast(self, contrast: Contrast) -> NDArray[np.int8]:
        """Return 1 for a case, -1 for a non-case and 0 for padding, in the shape of `rows`."""
        return (self.present * (2 * contrast.is_positive(self.labels) - 1)).astype(np.int8)

    def compute_aucs(self, scores: NDArray[np.float64], contrasts: Sequence[Contrast]) -> list[float]:
        """Return each contrast's AUC for `scores` (folds, max fold size, responses); NaN if undefined."""
        pairs = [(scores[..., contrast.response], self.encode_contrast(contrast)) for contrast in contrasts]
        if (cells := self._cells) is not None:
            pairs = [(values.ravel()[cells], signs.ravel()[cells] * (cells >= 0)) for values, signs in pairs]
        return [compute_auc(*pair) for pair in pairs]

    def compute_mean_auc(self, scores: NDArray[np.float64], contrasts: Sequence[Contrast]) -> float:
        defined_aucs = [auc for auc in self.compute_aucs(scores, contrasts) if not np.isnan(auc)]
        return sum(defined_aucs) / len(defined_aucs) if defined_aucs else 0.5

    def compute_roc_curve(self, scores: NDArray[np.float64], contrast: Contrast) -> NDArray[np.float64]:
        """Return rows of (false positive rate, sensitivity), pooled over folds, as one fold is too small."""
        signs = self.encode_contrast(contrast)[self.present]
        level = np.unique(-scores[..., contrast.response][self.present], return_inverse=True)[1]
        counts = np.column_stack([np.r_[0, np.cumsum(np.bincount(level, signs == side))] for side in (-1, 1)])
        curve = counts / np.maximum(counts[-1], 1)
        return curve[np.unique(np.linspace(0, len(curve) - 1, ROC_POINTS).round().astype(np.intp))]


class InnerFolds(HeldOutFolds):
    """The inner cross-validation. Its estimates are optimistic, as the search uses every fold."""

    def __init__(self, cohort: Cohort, bins: Bins, seed: int) -> None:
        repeats = REPEATS if len(cohort.values) <= MAX_SAMPLES_TO_REPEAT else 1
        super().__init__(
            cohort.target.labels, cohort.assign_folds(FOLDS, repeats, np.random.default_rng(seed)), cohort.strata
        )
        self._cohort, self._bins, self._repeats = cohort, bins, repeats
        self._responses = cohort.responses[self.rows]

    def build_terms(self, module: Module) -> NDArray[np.float64]:
        return build_design_matrix(self._cohort, self._bins, module, self._cohort.values)

    def predict_scores(self, terms: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return out-of-fold scores (folds, max fold size, responses) for `terms` (samples, terms).

        Each fit downdates the full Gram matrix by the held-out fold's contribution.
        """
        terms = _prepend_intercept(terms)
        held_out_terms = terms[self.rows]
        held_out_terms[~self.present] = 0.0
        fold_grams = held_out_terms.mT @ held_out_terms
        gram = fold_grams.sum(axis=0) / self._repeats + _create_penalty_matrix(terms) - fold_grams
        moments = terms.T @ self._cohort.responses - held_out_terms.mT @ self._responses
        return (held_out_terms @ np.linalg.solve(gram, moments)).round(9)  # so that equal samples tie

    def compute_module_auc(self, module: Module) -> float:
        return self.compute_panel_auc([module])

    def compute_panel_auc(self, modules: list[Module]) -> float:
        terms = np.hstack([self.build_terms(module) for module in modules])
        return self.compute_mean_auc(self.predict_scores(terms), self._cohort.target.contrasts)

    def compute_objective(self, terms: NDArray[np.float64], by_accuracy: bool) -> tuple[float, float]:
        """Return (accuracy, negative MSE), to maximise. Accuracy is 0 unless `by_accuracy` and classes are nominal."""
        scores = self.predict_scores(terms)
        negative_mse = -float(((scores - self._responses)[self.present] ** 2).mean())
        if not by_accuracy or self._cohort.target.ordered:
            return 0.0, negative_mse
        return float((scores.argmax(axis=2) == self.labels)[self.present].mean()), negative_mse
