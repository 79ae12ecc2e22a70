"""Regressions that compare one arm with the reference arm, in the samples of those two arms alone."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.outcomes import Response
from engine.results.contingency import MAX_LOG_RATIO_ERROR
from engine.results.effects import create_covariate_terms
from engine.stats.glm import Floats, drop_dependent_columns
from engine.stats.intervals import ContrastEstimator, Estimate
from engine.stats.scaling import standardize_values

NOT_ESTIMABLE = Estimate(math.nan, math.nan, math.nan)
MIN_ARM_PATIENTS = 2  # in a subgroup; with one, the sandwich variance is spuriously zero
SAMPLES_PER_TERM = 2
KNOT_QUANTILES = (0.1, 0.5, 0.9)  # Harrell's, for three knots
CURVE_QUANTILES = (0.025, 0.975)
CURVE_POINTS = 41


@dataclass(frozen=True, eq=False)
class ArmComparison:
    """Each array has a row for each sample of the arm or the reference."""

    rows: NDArray[np.intp]  # indices into the dataset
    is_treated: NDArray[np.bool_]
    response: Response
    covariates: Floats  # (samples, terms)
    subjects: NDArray[np.intp] | None

    @classmethod
    def from_dataset(cls, dataset: Dataset, arm: int) -> Self:
        """Compare the level at index `arm` of the treatment with its level 0."""
        features = dataset.features
        treatment = features.treatment_index
        assert treatment is not None
        response, covariates = dataset.outcome.family.create_response(), create_covariate_terms(dataset.covariates)
        everyone = cls(
            np.arange(len(dataset.samples)),
            features.values[:, treatment] == arm,
            response,
            covariates,
            dataset.subjects,
        )
        return everyone.select_samples(features.find_compared_samples(treatment, arm))

    def select_samples(self, mask: NDArray[np.bool_]) -> Self:
        subjects = None if self.subjects is None else self.subjects[mask]
        response = self.response.select_rows(mask)
        return type(self)(self.rows[mask], self.is_treated[mask], response, self.covariates[mask], subjects)

    @property
    def is_estimable(self) -> bool:
        patients = self.rows if self.subjects is None else self.subjects
        counts = (len(np.unique(patients[self.is_treated == side])) for side in (False, True))
        return min(counts) >= MIN_ARM_PATIENTS and self.response.count_events() != 0

    def estimate_averages(self) -> tuple[Estimate, Estimate]:
        """Return the unadjusted risk or mean in the arm, and in the reference."""
        arm, reference = (
            part.response.estimate_average(part.subjects) if len(part.rows) else NOT_ESTIMABLE
            for part in map(self.select_samples, (self.is_treated, ~self.is_treated))
        )
        return arm, reference

    def estimate_by_level(self, levels: NDArray[np.intp], level_count: int) -> tuple[list[Estimate], float]:
        """Return the effect at each of `level_count` values of `levels` (samples,), and p for their being equal."""
        effects = [NOT_ESTIMABLE] * level_count
        usable = [level for level in range(level_count) if self.select_samples(levels == level).is_estimable]
        kept, contrasts = np.isin(levels, usable), np.eye(len(usable))
        if not usable or not (model := self.select_samples(kept)._fit_effect(1.0 * (levels[kept, None] == usable))):
            return effects, math.nan
        for level, contrast in zip(usable, contrasts, strict=True):
            effects[level] = model.estimate_effect(contrast)
        return effects, model.compute_p_value(contrasts[1:] - contrasts[0]) if len(usable) > 1 else math.nan

    def compute_trend_p_value(self, values: Floats) -> float:
        """Return p for a linear change of the effect with `values` (samples,)."""
        model = self._fit_effect(np.column_stack([np.ones(len(values)), standardize_values(values)]))
        return model.compute_p_value(np.array([[0.0, 1.0]])) if model else math.nan

    def estimate_curve(self, values: Floats) -> dict[float, Estimate]:
        """Return the effect on a grid over the central `values` (samples,), by a restricted cubic spline."""
        low, high = np.quantile(values, CURVE_QUANTILES)
        grid = np.linspace(low, high, CURVE_POINTS)
        if grid[0] == grid[-1]:
            return {}
        scaled = (np.concatenate([values, grid]) - grid[0]) / (grid[-1] - grid[0])
        basis = _build_spline_basis(scaled, np.unique(np.quantile(scaled[: len(values)], KNOT_QUANTILES)))
        if not (model := self._fit_effect(basis[: len(values)])):
            return {}
        return dict(zip(grid.tolist(), map(model.estimate_effect, basis[len(values) :]), strict=True))

    def _fit_effect(self, basis: Floats) -> _EffectModel | None:
        """Regress on treatment x `basis` (samples, terms), `basis` and the covariates. None if not identified."""
        terms = np.hstack([basis * self.is_treated[:, None], basis])
        design = drop_dependent_columns(np.hstack([terms, self.covariates]))
        is_identified = np.array_equal(design[:, : terms.shape[1]], terms)
        if not is_identified or len(design) < SAMPLES_PER_TERM * design.shape[1] or not self.is_estimable:
            return None
        response = self.response
        fit = response.fit_model(design)
        if (
            response.is_ratio
            and (np.abs(np.diag(fit.inverse_information)[: basis.shape[1]]) > MAX_LOG_RATIO_ERROR**2).any()
        ):
            fit = response.fit_model(design, penalized=True)
        return _EffectModel(response, ContrastEstimator(fit, self.subjects), design.shape[1] - basis.shape[1])


@dataclass(frozen=True, eq=False)
class _EffectModel:
    """A contrast has an entry for each term of the treatment's effect, which are the first of the design."""

    response: Response
    estimator: ContrastEstimator
    other_term_count: int

    def estimate_effect(self, contrast: Floats) -> Estimate:
        return self.response.convert_contrast(
            self.estimator.estimate_contrast(np.pad(contrast, (0, self.other_term_count)))
        )

    def compute_p_value(self, contrasts: Floats) -> float:
        return self.estimator.compute_wald_p_value(np.pad(contrasts, ((0, 0), (0, self.other_term_count))))


def _build_spline_basis(values: Floats, knots: Floats) -> Floats:
    """Return the natural cubic spline basis (values, terms) with an intercept; linear if `knots` are fewer than 3."""
    columns = [np.ones(len(values)), values]
    if len(knots) == 3:
        first, second, last = np.maximum(values - knots[:, None], 0) ** 3
        curvature = (first - last) / (knots[2] - knots[0]) - (second - last) / (knots[2] - knots[1])
        columns.append(curvature / (knots[2] - knots[0]))
    return np.column_stack(columns)


def subtract_estimates(first: Estimate, second: Estimate) -> Estimate:
    """Return the difference of two independent estimates, with the interval of Newcombe's square-and-add method."""
    value = first.value - second.value
    below = math.hypot(first.value - first.low, second.high - second.value)
    above = math.hypot(first.high - first.value, second.value - second.low)
    return Estimate(value, value - below, value + above)
