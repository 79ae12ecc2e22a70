"""Choice of lambda by cross-validation, and performance estimation by nested cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

from engine.data.dataset import Dataset
from engine.methods.lasso.model import COARSE_TOLERANCE, Model
from engine.methods.lasso.result import MIN_GAIN_Z, Curve, Performance
from engine.methods.lasso.settings import LambdaRule
from engine.parallel import Workers
from engine.preprocessing.terms import Floats, Positions
from engine.stats.cross_validation import assign_stratified_folds, compute_clustered_mean

MAX_SQUARABLE = 1e140  # the square of an outcome beyond this, or below its inverse, may not be a float


def assign_folds(dataset: Dataset, fold_count: int, random: np.random.Generator) -> Positions:
    """Return each sample's fold index in `range(fold_count)`, stratified by outcome and grouped by subject."""
    sort_keys = random.permutation(dataset.patient_count)
    strata = dataset.outcome.family.stratify_subjects(dataset.patients, fold_count, random)
    return assign_stratified_folds(strata, sort_keys, fold_count)[dataset.patients]


@dataclass(frozen=True, eq=False)
class Folds:
    model: Model
    sample_folds: Positions

    @property
    def count(self) -> int:
        return int(self.sample_folds.max()) + 1

    def predict_out_of_fold(
        self, lambdas: Floats, starts_empty: bool, workers: Workers
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Return out-of-fold predictions (lambdas, samples, outputs) and convergence flags (lambdas,).

        With `starts_empty`, each fold's first lambda is raised as needed to give the null model.
        """
        left_out = [(fold,) for fold in range(self.count)]
        (predicted,), converged = self._predict_excluding_folds(
            left_out, lambdas, starts_empty, "Choosing lambda", workers
        )
        return predicted, converged

    def compute_curve(self, predicted: Floats, rows: NDArray[np.bool_] | slice = slice(None)) -> Curve:
        family, patients = self.model.dataset.outcome.family, self.model.dataset.patients[rows]
        errors = family.compute_errors(predicted, self.sample_folds)[:, rows]
        error, standard_error = compute_clustered_mean(errors, patients)
        best = int(error.argmin())
        gain, gain_standard_error = compute_clustered_mean(errors[0] - errors, patients)  # over the null model
        is_significant = gain > self._critical_value * gain_standard_error
        one_se = (
            int(np.argmax(is_significant & (error <= error[best] + standard_error[best])))
            if is_significant[best]
            else 0
        )
        if not 1 / MAX_SQUARABLE < family.scale < MAX_SQUARABLE:
            return Curve(f"rescaled {family.error_name}", self.count, error, standard_error, best, one_se)
        unit = family.scale**2
        return Curve(family.error_name, self.count, error * unit, standard_error * unit, best, one_se)

    def estimate_performance(
        self, lambdas: Floats, predicted: Floats, rule: LambdaRule, workers: Workers
    ) -> Performance | None:
        """Evaluate each outer fold at the lambda that `rule` chooses by cross-validation of the other folds.

        `predicted` is from `predict_out_of_fold`. The estimate is for a nonempty model, so a fold whose rule gives
        the null model uses the minimum error. The fit without folds j and k serves both, which halves the fit count.
        """
        pairs = list(combinations(range(self.count), 2))
        inner, _ = self._predict_excluding_folds(pairs, lambdas, True, "Judging the lasso on unseen patients", workers)
        outer_predictions = np.empty_like(predicted[0])
        for fold, others in enumerate(inner):
            is_held_out = self.sample_folds == fold
            curve = self.compute_curve(others, ~is_held_out)
            outer_predictions[is_held_out] = predicted[choose_step(curve, rule) or curve.best, is_held_out]
        dataset = self.model.dataset
        metric = dataset.outcome.family.compute_metric(
            outer_predictions, predicted[0], self.sample_folds, dataset.patients
        )
        return None if metric is None else Performance(*metric)

    @cached_property
    def _critical_value(self) -> float:
        """Student's t critical value, with degrees of freedom limited by the rarest class."""
        dataset = self.model.dataset
        count = dataset.outcome.family.count_limiting_subjects(dataset.patients)
        return float(stdtrit(max(count - 1, 2), ndtr(MIN_GAIN_Z)))

    def _predict_excluding_folds(
        self, left_out: Sequence[tuple[int, ...]], lambdas: Floats, starts_empty: bool, stage: str, workers: Workers
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Predict each tuple of `left_out` folds. For pairs, entry k comes from the fits that exclude fold k."""
        model = self.model
        shape = len(lambdas), len(self.sample_folds), len(model.dataset.outcome.family.output_levels) or 1
        predicted = np.zeros((self.count if len(left_out[0]) == 2 else 1, *shape))
        converged = np.ones(len(lambdas), bool)
        job = partial(_predict_held_out, model, self.sample_folds, lambdas, starts_empty)
        results = workers.map(stage, job, left_out, model.max_concurrent_jobs)
        for folds, (rows, values, has_converged) in zip(left_out, results, strict=True):
            other = sum(folds) - self.sample_folds[rows]
            predicted[other, :, rows] = values.swapaxes(0, 1)
            converged &= has_converged
        return predicted, converged


def choose_step(curve: Curve, rule: LambdaRule) -> int:
    return curve.best if rule == "best" else curve.one_se


def _predict_held_out(
    model: Model, folds: Positions, lambdas: Floats, starts_empty: bool, held_out_folds: tuple[int, ...]
) -> tuple[Positions, Floats, NDArray[np.bool_]]:
    """Return the samples of `held_out_folds`, their predictions by a fit to the rest, and which fits converged."""
    is_held_out = np.isin(folds, held_out_folds)
    design, lambdas = model.build_design(np.flatnonzero(~is_held_out)), lambdas.copy()
    if starts_empty:
        lambdas[0] = max(lambdas[0], design.largest_lambda)
    fitted, rows = model.solve(design, lambdas, COARSE_TOLERANCE), np.flatnonzero(is_held_out)
    return rows, model.predict(fitted, rows), fitted.converged
