"""A fitted null model, and the score test of further columns against it."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.stats.additive.p_values import compute_likelihood_deviate, compute_saddlepoint_deviates, studentize_scores
from engine.stats.episodes import EpisodeScores
from engine.stats.glm import Floats
from engine.stats.null_models import NullFit, NullModel, Scores

MIN_RESIDUAL_FRACTION = 0.1  # a shape nearly collinear with the additive terms is confounded with their misfit
# The ignorable fraction of a shape that a set's main effects explain: relative to its null expectation, and absolute.
MAX_IGNORED_RATIO, MAX_IGNORED_FRACTION = 2.5, 0.2
MAX_IGNORED_EPISODE_FRACTION = 0.3  # expected event counts are uneven weights, under which chance explains more
MIN_DEGREES_OF_FREEDOM = 3
MAX_SADDLEPOINT_SHAPES = 3  # per set; the other shapes get the strongest shrinkage among these
MIN_SADDLEPOINT_Z = 1.8
TREND_PENALTY = 2.0  # on the squared score of a term that enters only for its change with time


@dataclass(frozen=True, eq=False)
class Subjects:
    order: NDArray[np.intp]
    starts: NDArray[np.intp]
    sizes: NDArray[np.intp]

    @classmethod
    def from_indices(cls, subjects: NDArray[np.intp]) -> Subjects:
        order = np.argsort(subjects, kind="stable")
        _, starts, sizes = np.unique(subjects[order], return_index=True, return_counts=True)
        return cls(order, starts, sizes)

    def sum_cluster_squares(self, rows: NDArray) -> NDArray:
        """Return the sum of squares of the within-subject sums of `rows` (..., samples)."""
        return _sum_squares(np.add.reduceat(rows[..., self.order], self.starts, axis=-1))

    def estimate_correlation(self, residual: Floats) -> float:
        """Return the intraclass correlation of `residual` (samples,)."""
        total = residual @ residual
        expected = total * (self.sizes @ (self.sizes - 1)) / len(residual)
        return float(np.clip((self.sum_cluster_squares(residual) - total) / max(expected, 1e-12), 0, 1))


@dataclass(frozen=True, eq=False)
class Target:
    """What a model is fitted to."""

    null_models: tuple[NullModel, ...]  # one for each scale on which an interaction must be significant
    subjects: Subjects | None
    information: float  # roughly, the equivalent number of patients with a continuous outcome

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Target:
        family, subjects = (
            dataset.outcome.family,
            None if dataset.subjects is None else Subjects.from_indices(dataset.subjects),
        )
        return cls(family.create_null_models(), subjects, dataset.patient_count * family.information_fraction)


class Residuals:
    """One set of scores, and the projection needed to test columns against its `design` (columns, samples)."""

    def __init__(self, scores: Scores, design: Floats, subjects: Subjects | None) -> None:
        self.scores, self.subjects = scores, subjects
        self.sd = np.sqrt(scores.variance)
        self.has_exact_tails = scores.probabilities is not None
        self.effective_row_count, self.max_ignored_fraction = float(len(self.sd)), MAX_IGNORED_FRACTION
        weighted = design * self.sd
        eigenvalues, eigenvectors = np.linalg.eigh(weighted @ weighted.T)
        kept = eigenvalues > 1e-9 * eigenvalues[-1]
        self.basis = ((eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])).T @ weighted).astype(np.float32)
        self.pearson = (scores.residual / self.sd).astype(np.float32)
        self.correlation = subjects.estimate_correlation(scores.residual) if subjects else 0.0
        samples = len(self.sd)
        repeats = subjects.sizes @ subjects.sizes / samples if subjects else 1.0
        effective_size = samples / (1 + (repeats - 1) * self.correlation)
        self.degrees_of_freedom = effective_size - len(self.basis)
        self.inflation = effective_size / max(self.degrees_of_freedom, 1e-6)  # corrects the downward bias of residuals

    @cached_property
    def summands(self) -> NDArray[np.float32]:
        """The residual and the variance: (samples, 2)."""
        return np.column_stack([self.scores.residual, self.scores.variance]).astype(np.float32)

    def approximate_scores(self, columns: NDArray[np.float32]) -> Floats:
        """Return approximate squared scores (columns,) of `columns` (columns, samples), for term selection."""
        weighted = columns * self.sd.astype(np.float32)
        size, cross = _sum_squares(weighted), weighted @ self.basis.T
        variance = size - _sum_squares(cross)
        total = weighted @ self.pearson - cross @ (self.basis @ self.pearson)
        is_independent = variance > 1e-3 * size + 1e-9
        if self.subjects:
            variance = self._adjust_for_clustering(weighted - cross @ self.basis, variance)
        return np.where(is_independent, total**2 / np.maximum(variance * self.inflation, 1e-12), 0.0)

    def test_shapes(
        self,
        shapes: NDArray[np.float32],
        lower_terms: NDArray[np.float32],
        measured: NDArray[np.bool_],
        parents: NDArray[np.intp] | None = None,
        refit_sandwich: bool = False,
    ) -> Floats:
        """Return a signed normal deviate (sets, shapes) for each of `shapes` (sets, shapes, samples).

        It is adjusted for the design and `lower_terms` (sets, terms, samples), in the `measured` (sets, samples) only.
        `parents` (sets, shapes, 2) indexes each shape's two factors in `lower_terms`. With `refit_sandwich`, the
        sandwich variance of independent samples uses the residuals after fitting the shape, so that a real effect of a
        heavy-tailed shape does not inflate it.
        """
        if self.degrees_of_freedom < MIN_DEGREES_OF_FREEDOM:
            return np.zeros(shapes.shape[:2])
        sd = (self.sd * measured).astype(np.float32)[:, None, :]
        regressors = np.concatenate(
            [self.basis * measured[:, None, :], lower_terms * (sd / np.float32(np.linalg.norm(self.sd)))], 1
        )
        contrasts = shapes * sd
        size = _sum_squares(contrasts)
        weights = _fit_projection(
            regressors, contrasts, size, len(self.basis), parents, self.effective_row_count, self.max_ignored_fraction
        )
        contrasts -= weights.mT @ regressors
        length = _sum_squares(contrasts).astype(float)
        testable = length > MIN_RESIDUAL_FRACTION * size + 1e-9
        length = np.where(testable, length, 1.0)
        total = (contrasts @ self.pearson) * testable

        model_variance = self._adjust_for_clustering(contrasts, length) if self.subjects else length
        z = total / np.sqrt(model_variance * self.inflation + 1e-12)
        if self.has_exact_tails:
            z = self._apply_saddlepoint(z, contrasts, length, regressors, weights)
        if not self.has_exact_tails or self.subjects:
            # The sandwich variance is robust to heteroscedasticity and within-subject correlation.
            if refit_sandwich and not self.subjects:
                errors = self.pearson - contrasts * (total / length)[..., None]
                leverage = np.minimum(contrasts**2 / length[..., None], 0.9)
                # The second term turns a Wald statistic into the score form that `studentize_scores` expects.
                sandwich = _sum_squares(contrasts * errors / np.sqrt(1 - leverage)) + total**2 / len(self.sd)
            else:
                contrasts *= self.pearson
                sandwich = self.subjects.sum_cluster_squares(contrasts) if self.subjects else _sum_squares(contrasts)
            z = np.sign(z) * np.minimum(np.abs(z), np.abs(total) / np.sqrt(sandwich * self.inflation + 1e-12))
        return z if self.has_exact_tails else studentize_scores(z, self.degrees_of_freedom)

    def _adjust_for_clustering(self, contrasts: NDArray[np.float32], length: NDArray) -> NDArray:
        assert self.subjects is not None
        return (1 - self.correlation) * length + self.correlation * self.subjects.sum_cluster_squares(contrasts)

    def _apply_saddlepoint(
        self, z: Floats, contrasts: NDArray[np.float32], length: Floats, regressors: NDArray, weights: NDArray
    ) -> Floats:
        size = np.abs(z)
        best = np.argsort(-size, axis=1, kind="stable")[:, : self._count_tail_shapes(regressors)]
        rows, indices = np.nonzero(np.take_along_axis(size, best, 1) > MIN_SADDLEPOINT_Z)
        chosen = rows, best[rows, indices]
        unit = contrasts[chosen] / self.sd * (np.sign(z[chosen]) / np.sqrt(length[chosen]))[:, None]
        nuisance = (regressors[row, weights[row, :, index] != 0] / self.sd for row, index in zip(*chosen, strict=True))
        ratio = self._compute_tail_ratios(unit, size[chosen], nuisance)
        min_ratio = np.ones(len(z))
        np.minimum.at(min_ratio, rows, ratio)
        exact = z * min_ratio[:, None]
        exact[chosen] = z[chosen] * ratio
        return exact

    def _count_tail_shapes(self, regressors: NDArray) -> int:
        return MAX_SADDLEPOINT_SHAPES

    def _compute_tail_ratios(self, contrasts: Floats, z: Floats, nuisance: Iterable[Floats]) -> Floats:
        """Return the tail correction of each positive `z`. `nuisance` yields the terms projected off each contrast."""
        return compute_saddlepoint_deviates(contrasts, z, self.scores.probabilities, self.scores.by_level) / z


class EpisodeResiduals(Residuals):
    """The `by_sample` residuals of survival times, with a row for each episode, so that terms can change with time."""

    def __init__(self, by_sample: Residuals) -> None:
        scores, subjects = by_sample.scores, by_sample.subjects
        assert isinstance(scores, EpisodeScores)
        super().__init__(scores.by_episode, scores.design, None)
        self.episodes, self.by_sample, self.has_exact_tails = scores.episodes, by_sample, True
        self.degrees_of_freedom, self.inflation = by_sample.degrees_of_freedom, by_sample.inflation
        self.effective_row_count = float(scores.variance.sum() ** 2 / (scores.variance @ scores.variance))
        self.max_ignored_fraction = MAX_IGNORED_EPISODE_FRACTION
        if subjects:
            indices = np.repeat(np.arange(len(subjects.sizes)), subjects.sizes)[np.argsort(subjects.order)]
            self.subjects = Subjects.from_indices(indices[self.episodes.samples])

    def test_with_trends(
        self,
        shapes: NDArray[np.float32],
        lower_terms: NDArray[np.float32],
        measured: NDArray[np.bool_],
        parents: NDArray[np.intp] | None,
        trend_terms: NDArray[np.float32],
    ) -> Floats:
        """As `test_shapes`, also adjusted for a linear change with time in `trend_terms` (sets, terms, samples)."""
        samples, term_count = self.episodes.samples, lower_terms.shape[1]
        trends = [trend_terms.take(samples, 2) * trend.astype(np.float32) for trend in self.episodes.contrasts[:1]]
        lower_terms = np.concatenate([lower_terms.take(samples, 2), *trends], axis=1)
        if parents is not None:
            indices = np.tile(np.arange(term_count, lower_terms.shape[1]), (*parents.shape[:2], 1))
            parents = np.concatenate([parents, indices], axis=2)
        return self.test_shapes(shapes.take(samples, 2), lower_terms, measured.take(samples, 1), parents)

    def _adjust_for_clustering(self, contrasts: NDArray[np.float32], length: NDArray) -> NDArray:
        """A sample's own episodes are uncorrelated, so only the covariance between samples is added."""
        sums = self.episodes.sum_by_sample(contrasts * self.sd)
        sums /= self.by_sample.sd
        covariance = self.by_sample._adjust_for_clustering(sums, _sum_squares(sums)) - _sum_squares(sums)
        return length + np.maximum(covariance, -self.by_sample.correlation * length)

    def _count_tail_shapes(self, regressors: NDArray) -> int:
        """Single features are many and have no lower terms, so only the best shape of each is refitted."""
        return MAX_SADDLEPOINT_SHAPES if regressors.shape[1] > len(self.basis) else 1

    def _compute_tail_ratios(self, contrasts: Floats, z: Floats, nuisance: Iterable[Floats]) -> Floats:
        """Refit the `nuisance` terms. Projection is not enough: exp(a + b) holds the product of two main effects."""
        expected = self.scores.variance
        events = self.scores.residual + expected
        deviates = []
        for contrast, terms in zip(contrasts, nuisance, strict=True):
            # Bartlett's correction for the fitted terms; `z` already allows for those of the null model.
            inflation = 1 + (len(terms) - len(self.basis)) / self.effective_row_count
            deviates.append(compute_likelihood_deviate(contrast, terms, events, expected) / np.sqrt(inflation))
        return np.array(deviates) / (contrasts @ self.scores.residual)


class Model:
    """The outcome regressed on `design` (columns x samples, the intercept first)."""

    def __init__(self, target: Target, design: Floats, nested: Model | None = None) -> None:
        self.target, self.design = target, design
        starts = [fit.coefficients for fit in nested.fits] if nested else [np.empty(0)] * len(target.null_models)
        self.fits: list[NullFit] = [fit(design, start) for fit, start in zip(target.null_models, starts, strict=True)]
        self.scales = [[Residuals(scores, design, target.subjects) for scores in fit.scores] for fit in self.fits]

    @property
    def residuals(self) -> list[Residuals]:
        """On the first scale: one for each of `OutcomeFamily.score_levels`."""
        return self.scales[0]

    @cached_property
    def trend_model(self) -> Model | None:
        """For survival times, this model with the scores of a coefficient's change with time; for screening only."""
        if not (trends := self.fits[0].trends):
            return None
        model = copy(self)
        model.scales = [[Residuals(scores, self.design, self.target.subjects) for scores in trends]]
        model.trend_model = None
        return model

    @cached_property
    def _episode_residuals(self) -> EpisodeResiduals | None:
        return EpisodeResiduals(self.residuals[0]) if isinstance(self.residuals[0].scores, EpisodeScores) else None

    def add_columns(self, columns: NDArray) -> Model:
        """Return the model refitted with `columns` (terms, samples) appended."""
        return Model(self.target, np.vstack([self.design, columns]), self)

    def approximate_scores(self, columns: NDArray[np.float32]) -> Floats:
        best = np.max([residuals.approximate_scores(columns) for scale in self.scales for residuals in scale], axis=0)
        if self.trend_model:
            best = np.maximum(best, self.trend_model.approximate_scores(columns) - TREND_PENALTY)
        return best - 2 * np.log(len(self.residuals))

    def test_shapes(
        self,
        shapes: NDArray[np.float32],
        lower_terms: NDArray[np.float32],
        measured: NDArray[np.bool_],
        parents: NDArray[np.intp] | None = None,
        member_factors: Sequence[NDArray[np.float32]] = (),
        refit_sandwich: bool = False,
    ) -> Floats:
        """Return the `Residuals.test_shapes` deviate (sets, classes, shapes) on the scale where it is weakest.

        For survival times, the first of each member's `member_factors` (sets, factors, samples) gets a time trend.
        """
        if episodes := self._episode_residuals:
            trend_terms = np.concatenate([shapes[:, :0], *(factors[:, :1] for factors in member_factors)], axis=1)
            return episodes.test_with_trends(shapes, lower_terms, measured, parents, trend_terms)[:, None]
        z, *others = (
            np.stack([part.test_shapes(shapes, lower_terms, measured, parents, refit_sandwich) for part in scale], 1)
            for scale in self.scales
        )
        for other in others:
            z = np.where(z * other > 0, np.sign(z) * np.minimum(np.abs(z), np.abs(other)), 0.0)
        return z


def _fit_projection(
    regressors: NDArray[np.float32],
    shapes: NDArray[np.float32],
    size: NDArray,
    fixed_count: int,
    parents: NDArray[np.intp] | None,
    effective_row_count: float,
    max_ignored_fraction: float,
) -> NDArray[np.float32]:
    """Return least-squares coefficients (sets, regressors, shapes); the first `fixed_count` are always used.

    Where the other regressors explain no more of a shape than expected for independent features, only its `parents`
    are used: the rest would remove signal and no bias. This choice does not depend on the outcome.
    """
    gram, cross = (regressors @ regressors.mT).astype(float), (regressors @ shapes.mT).astype(float)
    diagonal = np.einsum("sii->si", gram)
    diagonal += 1e-5 * diagonal + 1e-9
    solution = np.linalg.solve(
        gram[:, :fixed_count, :fixed_count],
        np.concatenate([gram[:, :fixed_count, fixed_count:], cross[:, :fixed_count]], 2),
    )
    lower_solution, shape_solution = np.split(solution, [regressors.shape[1] - fixed_count], axis=2)
    lower_gram = gram[:, fixed_count:, fixed_count:] - gram[:, fixed_count:, :fixed_count] @ lower_solution
    lower_cross = cross[:, fixed_count:] - gram[:, fixed_count:, :fixed_count] @ shape_solution
    weights = np.linalg.solve(lower_gram, lower_cross)
    if parents is not None:
        sets, indices = np.arange(len(regressors))[:, None, None], np.arange(shapes.shape[1])[:, None]
        pair_gram = lower_gram[sets[..., None], parents[..., :, None], parents[..., None, :]]
        reduced = np.zeros_like(weights)
        reduced[sets, parents, indices] = np.linalg.solve(pair_gram, lower_cross[sets, parents, indices, None])[..., 0]
        null_fraction = np.count_nonzero(diagonal[:, fixed_count:] > 1e-8, axis=1)[:, None] / effective_row_count
        unrelated = ((weights - reduced) * lower_cross).sum(axis=1) < np.minimum(
            MAX_IGNORED_RATIO * null_fraction, max_ignored_fraction
        ) * size
        weights = np.where(unrelated[:, None, :], reduced, weights)
    return np.concatenate([shape_solution - lower_solution @ weights, weights], axis=1).astype(np.float32)


def _sum_squares(rows: NDArray) -> NDArray:
    return np.vecdot(rows, rows)
