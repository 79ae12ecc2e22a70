"""Tuning, weighting and calibration of the learners, from their out-of-fold predictors."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from engine.methods.prediction.learners import BINS, Candidates, Learners, TrainingData
from engine.methods.prediction.links import Link
from engine.methods.prediction.models import Ensemble, Formula
from engine.stats.glm import Floats

MIN_SLOPE = 0.02  # of a calibration; a learner that failed out of fold is flattened, never reversed
SLOPE_PENALTY = 0.1
WEIGHT_PENALTY = 20.0  # shrinks the learners' weights towards equal ones
FEATURE_COST = 0.03  # in log-likelihood, for each feature of the panel


class Choice(NamedTuple):
    """A candidate, and the linear map that calibrates its predictor; the arrays are (outputs,)."""

    candidate: int
    slopes: Floats
    intercepts: Floats

    def apply(self, predictors: Floats) -> Floats:
        """Return the calibrated predictor (samples, outputs), given those of all candidates."""
        return predictors[self.candidate] * self.slopes + self.intercepts


@dataclass(frozen=True, eq=False)
class Tuning:
    lasso: Choice
    ridge: Choice
    forest: Choice
    panel: Choice
    weights: Floats  # (4, outputs): the full model's intercept, then its weights on the lasso, the ridge and the forest

    def predict_full(self, candidates: Candidates) -> Floats:
        members = _calibrate_members((self.lasso, self.ridge, self.forest), candidates)
        return self.weights[0] + (self.weights[1:, None] * members).sum(axis=0)

    def build_ensemble(self, data: TrainingData, learners: Learners) -> Ensemble:
        """Return the model that computes `predict_full` for new samples."""
        slopes = self.weights[1:] * [self.lasso.slopes, self.ridge.slopes, self.forest.slopes]
        intercepts = self.weights[1:] * [self.lasso.intercepts, self.ridge.intercepts, self.forest.intercepts]
        linear = slopes[0] * learners.lasso[self.lasso.candidate] + slopes[1] * learners.ridge[self.ridge.candidate]
        (intercept,), by_rank, by_product = np.split(linear, [1, 1 + len(learners.rows)])
        interactions = Formula(learners.products, by_product, intercept + intercepts.sum(axis=0) + self.weights[0])
        table = data.encoding.table.select_rows(learners.rows)
        return Ensemble(table, by_rank, interactions, learners.forests, slopes[2], BINS)

    def build_panel(self, learners: Learners) -> Formula:
        return learners.panels[self.panel.candidate].rescale(self.panel.slopes, self.panel.intercepts)


def tune_learners(link: Link, candidates: Candidates, panel_sizes: list[int]) -> Tuning:
    """`candidates` holds out-of-fold predictors for the samples of `link`."""
    choices = tuple(_choose_candidate(link, part) for part in (candidates.lasso, candidates.ridge, candidates.forest))
    members = _calibrate_members(choices, candidates)
    weights = [_fit_weights(link, members[..., output], output) for output in range(link.output_count)]
    panel = _choose_candidate(link, candidates.panel, FEATURE_COST * np.array(panel_sizes))
    slopes, intercepts = link.calibrate_jointly(panel.apply(candidates.panel))
    panel = Choice(panel.candidate, slopes * panel.slopes, slopes * panel.intercepts + intercepts)
    tuning = Tuning(choices[0], choices[1], choices[2], panel, np.column_stack(weights))
    slopes, intercepts = link.calibrate_jointly(tuning.predict_full(candidates))
    return replace(tuning, weights=slopes * tuning.weights + intercepts * np.eye(len(tuning.weights), 1))


def _calibrate_members(choices: tuple[Choice, ...], candidates: Candidates) -> Floats:
    return np.array([choice.apply(part) for choice, part in zip(choices, candidates[:3], strict=True)])


def _fit_calibration(link: Link, predictor: Floats, output: int) -> tuple[float, float]:
    """Return the intercept and the slope, which is at least MIN_SLOPE."""
    intercept, slope = link.fit_regression(predictor[None], output, SLOPE_PENALTY)
    if slope < MIN_SLOPE:
        (intercept,) = link.fit_regression(np.empty((0, len(predictor))), output, 0.0)
        return intercept - MIN_SLOPE * predictor.mean(), MIN_SLOPE
    return intercept, slope


def _choose_candidate(link: Link, predictors: Floats, costs: Floats | float = 0.0) -> Choice:
    """Return the candidate of `predictors` (candidates, samples, outputs) with the least calibrated loss plus cost."""
    choices, losses = [], []
    for index, predictor in enumerate(predictors):
        fits = np.array([_fit_calibration(link, column, output) for output, column in enumerate(predictor.T)])
        choices.append(Choice(index, fits[:, 1], fits[:, 0]))
        calibrated = choices[-1].apply(predictors).T
        losses.append(sum(link.evaluate_loss(column, output)[0] for output, column in enumerate(calibrated)))
    return choices[int(np.argmin(np.array(losses) + costs))]


def _fit_weights(link: Link, members: Floats, output: int) -> Floats:
    """Return the intercept and the non-negative weights of `members` (learners, samples)."""
    mean = members.mean(axis=0)
    penalty = np.append(SLOPE_PENALTY, np.full(len(members), WEIGHT_PENALTY))
    _, slope, *deviations = link.fit_regression(np.vstack([mean, members - mean]), output, penalty)
    weights = np.maximum(max(slope, MIN_SLOPE) / len(members) + np.array(deviations) - np.mean(deviations), 0)
    weights /= weights.sum()
    intercept, slope = _fit_calibration(link, weights @ members, output)
    return np.append(intercept, slope * weights)
