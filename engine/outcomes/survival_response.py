"""The effect measure of survival times: the risk by a horizon, and hazard ratios."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from engine.outcomes.response import Crossover, PowerTarget, Response
from engine.reporting.formatting import format_percent
from engine.stats.cox import CoxFit, fit_cox
from engine.stats.cross_validation import Indices
from engine.stats.glm import Floats, GlmFit
from engine.stats.intervals import Estimate
from engine.stats.kaplan_meier import SurvivalCurve, estimate_survival
from engine.stats.risk_sets import RiskSets
from engine.text import format_count

MAX_RATIO = 1e4  # of hazard ratios
MODERATE_RATIO = 2.0


@dataclass(frozen=True, eq=False)
class HazardFit(GlmFit):
    """A Cox fit with the interface of its Poisson equivalent: `fitted` and `weights` are the expected event counts.

    A design that spans a constant is not identified, so one column, outside `columns`, has the coefficient 0.
    """

    cox: CoxFit
    columns: Indices  # of `design`, those that `cox` holds

    @cached_property
    def inverse_information(self) -> Floats:
        covariance = np.zeros((len(self.coefficients),) * 2)
        covariance[np.ix_(self.columns, self.columns)] = self.cox.inverse_information
        return covariance

    @property
    def scores(self) -> Floats:
        scores = np.zeros(self.design.shape)
        scores[:, self.columns] = self.cox.score_residuals
        return scores


@dataclass(frozen=True, eq=False, kw_only=True)
class HazardResponse(Response):
    """`values` is 1 for an event and 0 if censored. An average is the Kaplan-Meier risk by `horizon`."""

    times: Floats
    horizon: float

    is_ratio = True
    effect_name = "hazard ratio"
    interaction_name = "ratio of hazard ratios"
    average_bounds = (0, 1)

    def select_rows(self, rows: Indices | NDArray[np.bool_]) -> Self:
        return replace(self, values=self.values[rows], times=self.times[rows])

    def count_events(self) -> int:
        return int(self.values.sum())

    def count_non_events(self) -> int:
        return int(((self.times > self.horizon) | ((self.times == self.horizon) & (self.values == 0))).sum())

    def format_counts(self, sample_count: int, event_count: int | None) -> str:
        return f"n = {sample_count:,}, {format_count(event_count or 0, 'event')}"

    def estimate_curve(self, subjects: Indices | None) -> SurvivalCurve:
        return estimate_survival(self.times, self.values, subjects)

    def format_average(self, value: float) -> str:
        return format_percent(value)

    def estimate_average(self, subjects: Indices | None) -> Estimate:
        survival = self.estimate_curve(subjects).estimate_at(self.horizon)
        return Estimate(1 - survival.value, 1 - survival.high, 1 - survival.low)

    def fit_model(self, design: Floats, *, penalized: bool = False) -> HazardFit:
        columns, constant = np.arange(design.shape[1]), np.linalg.lstsq(design, np.ones(len(design)))[0]
        if np.allclose(design @ constant, 1):
            columns = np.delete(columns, np.argmax(np.abs(constant) > 0.5 * np.abs(constant).max()))
        cox = fit_cox(RiskSets(self.times, self.values), design[:, columns], firth=penalized)
        coefficients, expected = np.zeros(design.shape[1]), cox.likelihood.expected
        coefficients[columns] = cox.coefficients
        centred = design - expected @ design / max(expected.sum(), 1e-300)
        return HazardFit(centred, self.values, coefficients, expected, expected, False, penalized, cox, columns)

    def convert_contrast(self, contrast: Estimate) -> Estimate:
        return contrast.exponentiate()

    def predict_average(self, fit: GlmFit, rows: NDArray[np.bool_]) -> float:
        assert isinstance(fit, HazardFit)
        return float(fit.cox.predict_risks(self.horizon)[rows].mean())

    def find_detectable_crossover(self, fit: GlmFit, target: PowerTarget) -> Crossover | None:
        """Each event falls in the two cells of higher hazard with probability (1 + shift) / 2."""
        threshold = target.sandwich_critical_value if target.is_clustered else target.critical_value
        shift = (threshold + target.power_quantile) / math.sqrt(max(target.effective_size * self.values.mean(), 1e-9))
        if shift >= math.tanh(math.log(MAX_RATIO) / 4):
            return None
        survival, log_ratio = 1 - self.estimate_average(None).value, math.atanh(shift)
        return Crossover(math.exp(4 * log_ratio), *(1 - survival ** math.exp(sign * log_ratio) for sign in (-1, 1)))

    def compute_moderate_effect(self, fit: GlmFit) -> tuple[float, float]:
        return MODERATE_RATIO, math.log(MODERATE_RATIO) / 4 * math.sqrt(self.values.mean())

    def describe_estimation(self, cite: Callable[[str], str], adjustment: str, is_clustered: bool) -> Iterator[str]:
        yield (
            "Risks are Kaplan–Meier estimates with log-log intervals. Hazard ratios come from Cox regression"
            f"{adjustment}, with Firth's penalty {cite('firth')} where one would otherwise be zero or infinite. "
            "The interval of the RERI is from normal draws of the log hazard ratios."
        )
