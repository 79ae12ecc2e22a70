"""The effect measure of an outcome: what a subgroup's average is, and how two subgroups are compared."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from engine.stats.glm import Floats, GlmFit
from engine.stats.intervals import Estimate
from engine.stats.kaplan_meier import SurvivalCurve


class Crossover(NamedTuple):
    """An interaction between two evenly split features that have no marginal effects."""

    size: float  # in the interaction measure, among patients who are otherwise alike
    lower: float  # an average patient's risk or mean in two diagonal cells
    higher: float  # and in the other two


class PowerTarget(NamedTuple):
    """What a score test must reach. All but `effective_size` are normal deviates."""

    effective_size: float  # in independent samples
    critical_value: float
    sandwich_critical_value: float  # higher, for a variance that is estimated from residuals that hold the effect
    power_quantile: float
    subject_count: int
    is_clustered: bool


@dataclass(frozen=True, eq=False)
class Response(ABC):
    values: Floats  # (samples,)
    event: str | None  # the level whose proportion is taken, if any
    quantity: str  # "rate of diagnosis “CRC”", "mean BMI"
    note: str = ""

    is_ratio: ClassVar[bool]  # whether effects are ratios, with 1 for none and a RERI, or differences
    effect_name: ClassVar[str]  # "odds ratio"
    interaction_name: ClassVar[str]  # "ratio of odds ratios"
    average_bounds: ClassVar[tuple[float, float] | None] = None  # the range of an average, if it has one
    reri_caveat: ClassVar[str] = ""  # a clause that ends the definition of the RERI

    def get_interaction_name(self, member_count: int = 2) -> str:
        """Return the name of the size of an interaction among `member_count` features."""
        if member_count == 3:
            return "three-way ratio" if self.is_ratio else "three-way difference"
        return self.interaction_name

    def select_rows(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Self:
        return replace(self, values=self.values[rows])

    def count_events(self) -> int | None:
        """Return the number of samples with the event; None if the outcome has no events."""
        return None

    def count_non_events(self) -> int | None:
        """Return the number of samples that are known not to count towards the average; None without events."""
        return None if (event_count := self.count_events()) is None else len(self.values) - event_count

    def format_counts(self, sample_count: int, event_count: int | None) -> str:
        """Return the size of a subgroup as text."""
        return f"n = {sample_count:,}" if event_count is None else f"{event_count:,} of {sample_count:,}"

    def estimate_curve(self, subjects: NDArray[np.intp] | None) -> SurvivalCurve | None:
        """Return the survival curve of at least one sample; None if the outcome has no times."""
        return None

    @abstractmethod
    def format_average(self, value: float) -> str:
        """Return an average as text."""

    @abstractmethod
    def estimate_average(self, subjects: NDArray[np.intp] | None) -> Estimate:
        """Return the unadjusted average of at least one sample, clustered by `subjects` (samples,) if given."""

    @abstractmethod
    def fit_model(self, design: Floats, *, penalized: bool = False) -> GlmFit:
        """Regress on the full-rank `design` (samples, columns). `penalized` asks for finite coefficients."""

    @abstractmethod
    def convert_contrast(self, contrast: Estimate) -> Estimate:
        """Return a `contrast` of the coefficients of `fit_model` as an effect."""

    def predict_average(self, fit: GlmFit, rows: NDArray[np.bool_]) -> float:
        """Return the average that `fit` predicts for the samples `rows`."""
        return float(fit.fitted[rows].mean())

    def is_nearly_separated(self, fit: GlmFit) -> bool:
        """Return whether `fit` predicts the outcome so well that few samples can show an interaction."""
        return False

    @abstractmethod
    def find_detectable_crossover(self, fit: GlmFit, target: PowerTarget) -> Crossover | None:
        """Return the smallest crossover beyond the additive `fit` that reaches `target`; None if none does."""

    @abstractmethod
    def compute_moderate_effect(self, fit: GlmFit) -> tuple[float, float]:
        """Return the size of a moderate interaction beyond `fit`, and its expected normal deviate in one sample."""

    @abstractmethod
    def describe_estimation(self, cite: Callable[[str], str], adjustment: str, is_clustered: bool) -> Iterator[str]:
        """Yield the report's sentences on averages and effects; `adjustment` is a clause about covariates, or empty."""
