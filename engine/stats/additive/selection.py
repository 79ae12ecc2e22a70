"""The additive null model of covariates and main effects, built by forward selection."""

from copy import copy
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, ndtri

from engine.data.dataset import Dataset
from engine.parallel import Workers
from engine.stats.additive.basis import RANK, Factors, argsort_by_name, build_factors, standardize_rows
from engine.stats.additive.model import Model, Target
from engine.stats.additive.screen import Scanner

STAGE = "Fitting the features' own effects"
# Entry is strict: a false positive term absorbs part of any real interaction with it.
EXPECTED_FALSE_ENTRIES = 0.04  # expected number of features that enter by their rank under the global null
SHORTLIST_SIZE = 40
# Minimum squared scores to enter. Steps need more than smooth curves, because there are more of them.
SMOOTH_THRESHOLD, STEP_THRESHOLD, NONLINEAR_PENALTY = 6.5, 10.5, 3.0
COVARIATE_THRESHOLD_FACTOR = 0.6  # scales those thresholds: residual confounding biases every test
PATIENTS_PER_TERM = 8
NO_FEATURE = -1
EXPECTED_MAIN_EFFECTS = 3
MAX_LEAVE_OUT_FITS = 12


class AdditiveModel:
    """Forward selection state. `model` is the current fit; `baseline` holds only the covariates."""

    def __init__(self, dataset: Dataset, factors: Factors, workers: Workers) -> None:
        self.factors, self.workers = factors, workers
        self.entered: list[int] = []
        self._candidate_features = np.empty(
            0, np.intp
        )  # per candidate term, its feature; NO_FEATURE for a covariate or an interaction
        self._terms: dict[int, list[int]] = {}  # per feature, its columns of the design
        self._candidate_terms = np.empty((0, len(dataset.samples)), np.float32)
        self._thresholds = np.empty(0)
        target = Target.from_dataset(dataset)
        covariates = build_factors(
            dataset.covariates, argsort_by_name(dataset.covariates), dataset.patient_count, workers
        )
        design = [np.ones((1, len(dataset.samples)))]
        for covariate in range(len(covariates)):
            smooth, steps = covariates.build_curves(covariate)
            forced_terms = smooth[:4] if target.information >= 40 * len(covariates) else smooth[3:4]
            design += [steps if covariates.categorical[covariate] else forced_terms, steps[-1:]]
            self._add_candidate_curves(smooth, steps, NO_FEATURE)
        self.model = Model(target, _drop_dependent_terms(np.vstack(design)))
        self._max_terms = len(self.model.design) + max(2, int(target.information / PATIENTS_PER_TERM))
        self._select_terms(np.empty(0, np.intp))
        self.baseline = self.model
        for treatment in np.flatnonzero(factors.order == factors.columns.treatment_index).tolist():
            self._force_levels(treatment)

    def copy(self) -> AdditiveModel:
        """Return a model that can grow independently of this one."""
        other = copy(self)
        other.entered = self.entered.copy()
        other._terms = {feature: terms.copy() for feature, terms in self._terms.items()}
        return other

    def add_features(self) -> None:
        """Add every feature with a main effect, recomputing a shortlist until none enters."""
        while True:
            strength = Scanner(self.factors, self.model).compute_marginal_strength()
            if trend_model := self.model.trend_model:  # crossing hazards may cancel in the mean effect
                strength = np.maximum(strength, Scanner(self.factors, trend_model).compute_marginal_strength())
            strength[self.entered] = -np.inf
            previous_count = len(self.entered)
            shortlist = np.argsort(-strength, kind="stable")[: min(SHORTLIST_SIZE, len(strength) - previous_count)]
            self._select_terms(shortlist)
            if len(self.entered) == previous_count:
                return

    def estimate_inclusion_probabilities(self, workers: Workers) -> NDArray[np.float64]:
        """Return the approximate posterior probability (features, factors) of a main effect through each factor.

        Each selected feature is removed in turn, and shares its probability with the features that could replace it.
        """
        odds = _compute_log_odds(self.factors, self.model)
        inclusion = np.exp(odds - np.logaddexp(0, logsumexp(odds, axis=1, keepdims=True)))
        job = partial(_compute_replacement_probabilities, self.factors, self.model.target, self.model.design)
        for probabilities in workers.map(
            STAGE, job, [self._terms[feature] for feature in self.entered[:MAX_LEAVE_OUT_FITS]]
        ):
            np.maximum(inclusion, probabilities, out=inclusion)
        others = self.entered[MAX_LEAVE_OUT_FITS:]
        inclusion[others] = np.maximum(inclusion[others], self.factors.prior[others])
        return inclusion

    def add_interaction(self, members: NDArray[np.integer], terms: NDArray, alternatives: NDArray) -> None:
        """Add `terms`, then select among `alternatives` and the curves of `members`. Both are (terms, samples)."""
        for member in members:
            self._register_feature(int(member))
        self._add_candidates(standardize_rows(alternatives), SMOOTH_THRESHOLD, NO_FEATURE)
        self._max_terms += len(terms) + 2
        self.model = self.fit_with_columns(terms)
        self._select_terms(np.empty(0, np.intp))

    def fit_with_columns(self, columns: NDArray) -> Model:
        """Return `model` refitted with the linearly independent ones of `columns` (terms, samples)."""
        return add_independent_columns(self.model, columns)

    def _select_terms(self, shortlist: NDArray[np.intp]) -> None:
        count = self.factors.count
        new_terms = self.factors.evaluate_features(shortlist).reshape(-1, self._candidate_terms.shape[1])
        entry_threshold = max(ndtri(EXPECTED_FALSE_ENTRIES / 2 / len(self.factors)) ** 2, SMOOTH_THRESHOLD)
        thresholds = np.tile(entry_threshold + NONLINEAR_PENALTY * (np.arange(count) != RANK), len(shortlist))
        while len(self.model.design) < self._max_terms and len(thresholds) + len(self._thresholds):
            self.workers.check_cancelled()
            columns = np.vstack([self._candidate_terms, new_terms])
            gain = self.model.approximate_scores(columns) - np.concatenate([self._thresholds, thresholds])
            best = int(gain.argmax())
            if not gain[best] > 0:
                return
            term_features = np.concatenate([self._candidate_features, np.repeat(shortlist, count)])
            if (feature := int(term_features[best])) != NO_FEATURE:
                self._register_feature(feature)
                self._terms.setdefault(feature, []).append(len(self.model.design))
            self.model = self.model.add_columns(columns[best])

    def _force_levels(self, feature: int) -> None:
        """Add a term for each level of the categorical `feature`, whatever its effect."""
        start = len(self.model.design)
        self.model = self.fit_with_columns(self.factors.build_curves(feature)[1])
        self._register_feature(feature)
        self._terms[feature] = list(range(start, len(self.model.design)))
        self._max_terms += len(self._terms[feature])

    def _register_feature(self, feature: int) -> None:
        if feature not in self.entered:
            self.entered.append(feature)
            self._add_candidate_curves(*self.factors.build_curves(feature), feature)

    def _add_candidate_curves(self, smooth: NDArray, steps: NDArray, feature: int) -> None:
        multiplier = COVARIATE_THRESHOLD_FACTOR if feature == NO_FEATURE else 1.0
        self._add_candidates(smooth, SMOOTH_THRESHOLD * multiplier, feature)
        self._add_candidates(steps, STEP_THRESHOLD * multiplier, feature)

    def _add_candidates(self, columns: NDArray, threshold: float, feature: int) -> None:
        self._candidate_terms = np.vstack([self._candidate_terms, columns.astype(np.float32)])
        self._thresholds = np.append(self._thresholds, np.full(len(columns), threshold))
        self._candidate_features = np.append(self._candidate_features, np.full(len(columns), feature))


def fit_additive_model(dataset: Dataset, workers: Workers) -> tuple[AdditiveModel, NDArray[np.float64]]:
    """Return the model with all main effects, and its inclusion probabilities (features, factors).

    It is fitted once in a run, and each caller gets a copy. The features are in the order of their names.
    """
    if (key := (fit_additive_model, dataset)) not in workers.cache:
        order = argsort_by_name(dataset.features)
        factors = build_factors(dataset.aligned_features, order, dataset.patient_count, workers.slice_progress(0, 0.6))
        additive = AdditiveModel(dataset, factors, workers.slice_progress(0.6, 0.6))
        additive.add_features()
        workers.cache[key] = additive, additive.estimate_inclusion_probabilities(workers.slice_progress(0.6, 1))
    additive, inclusion = workers.cache[key]
    return additive.copy(), inclusion


def add_independent_columns(model: Model, columns: NDArray) -> Model:
    """Return `model` refitted with those of `columns` (terms, samples) that lie outside the span of its design."""
    term_count = len(model.design)
    design = _drop_dependent_terms(np.vstack([model.design, standardize_rows(columns)]), term_count)
    return model.add_columns(design[term_count:])


def _compute_log_odds(factors: Factors, model: Model) -> NDArray[np.float64]:
    """Return the posterior log-odds (features, factors) of a main effect beyond `model`."""
    scanner, prior = Scanner(factors, model), min(EXPECTED_MAIN_EFFECTS / len(factors), 0.5)
    squares = (scanner.scan_sets(scanner.singles).astype(float) ** 2).max(axis=1)
    return squares / 2 + np.log(factors.prior * prior / 3 + 1e-30) - np.log(len(model.residuals))


def _compute_replacement_probabilities(
    factors: Factors, target: Target, design: NDArray[np.float64], removed_terms: list[int]
) -> NDArray[np.float64]:
    """Return the probability (features, factors) that each factor is the one behind the `removed_terms` of `design`."""
    odds = _compute_log_odds(factors, Model(target, np.delete(design, removed_terms, axis=0)))
    return np.exp(odds - np.logaddexp(0, logsumexp(odds)))


def _drop_dependent_terms(columns: NDArray[np.float64], fixed_count: int = 1) -> NDArray[np.float64]:
    """Return the first `fixed_count` of `columns` (terms, samples), and each later one outside their span."""
    basis = np.linalg.qr(columns[:fixed_count].T)[0].T
    kept = list(range(fixed_count))
    for index in range(fixed_count, len(columns)):
        residual = columns[index] - (basis @ columns[index]) @ basis
        if residual @ residual > 1e-6 * len(residual):
            basis = np.vstack([basis, residual / np.linalg.norm(residual)])
            kept.append(index)
    return columns[kept]
