"""The outcome of a data set, and the interface through which all other code uses it.

In the methods below, `subjects` holds each sample's subject index and `folds` its fold index.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from engine.messages import Message
from engine.outcomes.response import Response
from engine.stats.cross_validation import Indices
from engine.stats.glm import Floats, Loss
from engine.stats.null_models import NullModel, Scores
from engine.text import format_count

UNPENALISED_SCALE = 1e3  # columns this large have coefficients so small that a null model's ridge is negligible
FAMILIES: dict[str, type[OutcomeFamily]] = {}  # by the value of the `outcome_type` setting


@dataclass(frozen=True, eq=False)
class Outcome:
    name: str
    kind: str  # a key of FAMILIES
    values: Floats  # indices into `levels` if there are any; else the numbers
    levels: tuple[str, ...]  # binary and survival: (other, event); ordinal: lowest first; numeric: empty
    event: str | None  # binary, classes and survival: the level that directions refer to
    times: Floats | None = None  # survival: the time of each sample's event or censoring
    time_name: str | None = None
    cohorts: Indices | None = None  # each sample's level of the covariate `cohort_name`, within which it is compared
    cohort_name: str | None = None

    @property
    def family(self) -> OutcomeFamily:
        return FAMILIES[self.kind](self)

    @property
    def response(self) -> Floats:
        """The value per sample that "higher" refers to."""
        return self.family.get_direction_values()

    def select_rows(self, rows: Indices | NDArray[np.bool_]) -> Outcome:
        times = None if self.times is None else self.times[rows]
        cohorts = None if self.cohorts is None else self.cohorts[rows]
        return replace(self, values=self.values[rows], times=times, cohorts=cohorts)

    def split_folds(self, folds: Indices) -> Indices:
        """Return an index (samples,) for each combination of `folds` (samples,) and cohort."""
        if self.cohorts is None:
            return folds
        return np.unique(folds * (self.cohorts.max() + 1) + self.cohorts, return_inverse=True)[1]

    def list_held_out_cohorts(self, folds: Indices) -> list[Indices]:
        """Return the rows of each cohort that lies in a single one of `folds`, so that no model knows its intercept."""
        if self.cohorts is None:
            return []
        members = (np.flatnonzero(self.cohorts == cohort) for cohort in np.unique(self.cohorts))
        return [rows for rows in members if not np.ptp(folds[rows])]


class TreeTarget(NamedTuple):
    values: Floats  # (samples,): class indices, or numbers of moderate magnitude
    class_count: int  # 0 for regression trees


class ClassLabels(NamedTuple):
    """The outcome as a few classes, for the network's information measures and its classifier."""

    values: Floats  # (samples,): ranked if `is_ordered`
    labels: Indices  # (samples,): indices into `names`
    names: tuple[str, ...]
    is_ordered: bool


class Metric(NamedTuple):
    name: str
    value: float
    low: float  # the 95% CI
    high: float
    baseline: float  # the value for the model without features


class MissingLevelError(LookupError):
    """A second cohort lacks the class `args[0]`."""


@dataclass(frozen=True, eq=False)
class OutcomeFamily(ABC):
    """The statistics and the wording of one type of outcome, bound to `outcome`."""

    outcome: Outcome

    title: ClassVar[str]  # in the list of outcome types
    setting_names: ClassVar[frozenset[str]]  # which of `event`, `time`, `outcome_order` and `log_outcome` apply
    has_levels: ClassVar[bool]
    has_ordered_groups: ClassVar[bool] = True  # whether the groups of `group_samples` run from low to high
    null_model_name: ClassVar[str]
    tail_method_name: ClassVar[str]  # how a score becomes a p-value
    lasso_loss: ClassVar[Any]  # one of `engine.lasso.solver.Loss`, which is slow to import
    lasso_loss_name: ClassVar[str]
    error_name: ClassVar[str]  # of `compute_errors`

    @property
    def output_levels(self) -> tuple[str, ...]:
        """The levels that are each modelled against the rest; empty if a model has one output."""
        return ()

    def get_direction_values(self) -> Floats:
        """Return the value (samples,) that "higher" refers to."""
        return self.outcome.values

    @abstractmethod
    def get_cohort_settings(self) -> dict[str, Any]:
        """Return the settings under which a second cohort's outcome is read as this one was."""

    # The evidence test

    @abstractmethod
    def create_null_models(self) -> tuple[NullModel, ...]:
        """Return a picklable null model for each scale on which an interaction must be significant."""

    def get_gaussian_values(self) -> Floats | None:
        """Return the values (samples,) for an F test; None if a linear model with normal errors cannot be right."""
        return None

    @property
    def score_levels(self) -> tuple[int, ...]:
        """The level index of each `Scores` of a null fit; (-1,) if there is only one."""
        return (-1,)

    @property
    def information_fraction(self) -> float:
        """The approximate information in a sample, relative to a continuous outcome."""
        if not self.has_levels:
            return 1.0
        return min(1.0, 3 * (1 - np.bincount(self.outcome.values.astype(np.intp)).max() / len(self.outcome.values)))

    def apply_link(self, mean_residuals: Floats, scores: Scores) -> Floats:
        """Return groups' `mean_residuals` under `scores` on the scale on which effects add."""
        return mean_residuals

    def match_scores(self, second: Outcome, level: int) -> tuple[int, int]:
        """Return the index and sign of the `Scores` of `second` that correspond to `level` of `score_levels`.

        Raises MissingLevelError if `second` has no such class.
        """
        return 0, 1

    # The forest and the network

    @abstractmethod
    def create_tree_target(self) -> TreeTarget: ...

    @abstractmethod
    def create_ridge_target(self) -> tuple[Loss, Floats]:
        """Return the loss and the response (samples,) of the ridge regression that gives each feature's sign."""

    @abstractmethod
    def create_class_labels(self) -> ClassLabels: ...

    # The lasso and its cross-validation

    @property
    def scale(self) -> float:
        """The power of two that brings predictions to a moderate magnitude."""
        return 1.0

    def get_lasso_target(self) -> Floats:
        """Return the solver's `y`, samples first, in units of `scale`."""
        return self.outcome.values / self.scale

    @abstractmethod
    def stratify_subjects(self, subjects: Indices, fold_count: int, random: np.random.Generator) -> Indices:
        """Return each subject's stratum for `assign_stratified_folds`."""

    @abstractmethod
    def count_limiting_subjects(self, subjects: Indices) -> int:
        """Return the number of subjects that limits the evidence, such as those of the rarest class."""

    @abstractmethod
    def compute_errors(self, predictions: Floats, folds: Indices) -> Floats:
        """Return the loss (models, samples), in units of `scale**2`, of `predictions` (models, samples, outputs)."""

    @abstractmethod
    def compute_metric(self, predictions: Floats, baseline: Floats, folds: Indices, subjects: Indices) -> Metric | None:
        """Evaluate out-of-fold `predictions` and those of the `baseline` without features, both (samples, outputs)."""

    # Explanations

    def compare_nested_models(self, reduced: Floats, full: Floats) -> float | None:
        """Return the classical p-value of the design `full` against `reduced`; None if it cannot be computed.

        Both are (columns, samples), of full rank, and start with the intercept.
        """
        statistic = 2 * (self._maximize_log_likelihood(full) - self._maximize_log_likelihood(reduced))
        degrees = (len(full) - len(reduced)) * max(len(self.score_levels) - 1, 1)
        return None if np.isnan(statistic) else float(scipy.special.chdtrc(degrees, max(statistic, 0)))

    def _maximize_log_likelihood(self, design: Floats) -> float:
        scaled = np.vstack([design[:1], design[1:] * UNPENALISED_SCALE])
        return self.create_null_models()[0](scaled, np.empty(0)).log_likelihood

    @abstractmethod
    def create_response(self, event: str | None = None) -> Response:
        """Return the effect measure. `event` chooses among `output_levels`."""

    @abstractmethod
    def group_samples(self) -> tuple[Indices, tuple[str, ...]]:
        """Return each sample's group in charts and in the cohort table, and the groups' names."""

    # Wording

    @abstractmethod
    def describe_outcome(self) -> str:
        """Return the phrase that follows "The outcome was"."""

    @abstractmethod
    def describe_comparison(self) -> str:
        """Return a short caption, such as "diagnosis: case against control"."""

    @abstractmethod
    def describe_linear_predictor(self) -> str:
        """Return what a lasso coefficient is a change in."""

    def describe_direction(self) -> str:
        """Return the quantity that rises or falls with a feature."""
        return self.create_response().quantity

    @property
    def event_count(self) -> int | None:
        """The number of events, if that and not the number of patients determines the power."""
        return None

    def format_event_suffix(self, fraction: float = 1.0) -> str:
        """Return " (338 events)" for a cohort `fraction` times as large as this one; empty without `event_count`."""
        if self.event_count is None:
            return ""
        count = self.event_count if fraction == 1 else int(float(f"{self.event_count * fraction:.2g}"))
        return f" ({format_count(count, 'event')})"

    def describe_follow_up(self) -> str:
        """Return a sentence on the events and the length of follow-up; empty if the outcome has no times."""
        return ""

    def list_limitations(self) -> list[str]:
        """Return the report's sentences on what the outcome's model assumes."""
        return []

    def describe_extra_null_models(self) -> str:
        """Return the report's sentence on the null models beyond `null_model_name`; empty if there are none."""
        return ""

    def create_evidence_notes(self) -> list[Message]:
        """Return the result's notes on the null models."""
        return []

    def create_module_notes(self) -> list[Message]:
        """Return the result's notes on which samples a module's AUC compares, if that is not obvious."""
        return []
