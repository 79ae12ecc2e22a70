"""Low/high 2 x 2 tables of two features, stratified by any further members."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.outcomes import Response
from engine.stats.glm import Floats, drop_dependent_columns
from engine.stats.intervals import CONFIDENCE, ContrastEstimator, Estimate
from engine.stats.kaplan_meier import SurvivalCurve

MIN_CELL_PATIENTS = 10
MIN_CELL_EVENTS = 5  # the minimum sample count with, and without, the event
MAX_LOG_RATIO_ERROR = 10.0  # a larger standard error means that the estimate diverges
INTERACTION_CONTRAST = np.array([1.0, -1.0, -1.0, 1.0])  # the interaction contrast over cells 2 * first + second


@dataclass(frozen=True)
class Cell:
    samples: int
    patients: int
    events: int | None  # None for a numeric or ordinal outcome
    observed: Estimate | None  # the rate or mean, unadjusted; None if the cell is empty
    expected: float | None  # the same under the additive model; None if not estimable
    non_events: int | None = None  # for survival times, the samples that are followed to the horizon without an event
    curve: SurvivalCurve | None = None  # for survival times, unless the cell is empty

    @property
    def is_thin(self) -> bool:
        few_events = self.events is not None and min(self.events, self.non_events or 0) < MIN_CELL_EVENTS
        return self.patients < MIN_CELL_PATIENTS or few_events


@dataclass(frozen=True)
class ContingencyTable:
    """Effects are in the effect measure of the `Response`. One that needs an empty cell is None."""

    cells: tuple[Cell, ...]  # at 2 * (side of the first feature) + (side of the second)
    first_effects: tuple[Estimate | None, ...]  # of the first feature, on each side of the second
    second_effects: tuple[Estimate | None, ...]
    interaction: Estimate | None  # the ratio of odds ratios, or the difference of differences
    reri: Estimate | None
    reference: int  # RERI's reference cell: the one with the lowest odds

    @property
    def has_curves(self) -> bool:
        return any(cell.curve is not None for cell in self.cells)


@dataclass(frozen=True)
class StratifiedTables:
    layers: tuple[ContingencyTable, ...]
    three_way: Estimate | None  # with two layers: the second one's interaction against the first one's
    penalised: bool
    adjusted: bool  # False if covariates were given but the samples are too few to adjust for them


def build_contingency_tables(
    cells: NDArray[np.intp],
    layer_count: int,
    response: Response,
    covariates: Floats,
    subjects: NDArray[np.intp] | None,
) -> StratifiedTables:
    """Return a table for each of `layer_count` strata, with effects adjusted for `covariates` (samples, terms).

    `cells` (samples,) is 4 * layer + 2 * first + second. `subjects` (samples,) gives the clusters, if any.
    """
    model = _CellModel(cells, 4 * layer_count, response, covariates, subjects)
    layers = []
    for start in range(0, 4 * layer_count, 4):
        reri, reference = model.estimate_reri(start)
        layers.append(
            ContingencyTable(
                tuple(model.summarize_cell(start + cell) for cell in range(4)),
                tuple(model.estimate_contrast([start + side, start + side + 2], [-1, 1]) for side in (0, 1)),
                tuple(model.estimate_contrast([start + side, start + side + 1], [-1, 1]) for side in (0, 2)),
                model.estimate_contrast(list(range(start, start + 4)), list(INTERACTION_CONTRAST)),
                reri,
                reference,
            )
        )
    three_way = (
        model.estimate_contrast(list(range(8)), [*-INTERACTION_CONTRAST, *INTERACTION_CONTRAST])
        if layer_count == 2
        else None
    )
    return StratifiedTables(tuple(layers), three_way, model.penalised, model.adjusted)


class _CellModel:
    """A regression with a coefficient for each occupied cell, and the covariates."""

    def __init__(
        self,
        cells: NDArray[np.intp],
        cell_count: int,
        response: Response,
        covariates: Floats,
        subjects: NDArray[np.intp] | None,
    ) -> None:
        self._cells, self._response, self._subjects = cells, response, subjects
        self._sizes = np.bincount(cells, minlength=cell_count)
        occupied = np.flatnonzero(self._sizes)
        self._column = np.cumsum(self._sizes > 0) - 1
        self.adjusted = 2 * (len(occupied) + covariates.shape[1]) <= len(cells) or not covariates.shape[1]
        self.penalised = False
        if not len(cells):
            return
        covariates = covariates if self.adjusted else covariates[:, :0]
        design = drop_dependent_columns(np.column_stack([cells[:, None] == occupied, covariates]).astype(np.float64))
        fit = response.fit_model(design)
        if (
            response.is_ratio
            and (np.abs(np.diag(fit.inverse_information)[: len(occupied)]) > MAX_LOG_RATIO_ERROR**2).any()
        ):
            fit = response.fit_model(design, penalized=True)
        self._coefficients, self.penalised = fit.coefficients, fit.is_penalized
        self._intervals = ContrastEstimator(fit, subjects)

        layers = (cells[:, None] // 4 == np.arange(cell_count // 4)).astype(np.float64)
        additive = [layers, layers * (cells[:, None] // 2 % 2), layers * (cells[:, None] % 2), covariates]
        self._additive = response.fit_model(drop_dependent_columns(np.column_stack(additive)))

    def _count_patients(self, cell: int) -> int:
        return int(self._sizes[cell]) if self._subjects is None else len(np.unique(self._subjects[self._cells == cell]))

    def summarize_cell(self, cell: int) -> Cell:
        rows = self._cells == cell
        response = self._response.select_rows(rows)
        if not rows.any():
            return Cell(0, 0, response.count_events(), None, None)
        subjects = None if self._subjects is None else self._subjects[rows]
        # An additive model is saturated on three cells, so its fit would be uninformative.
        is_complete = self._sizes.reshape(-1, 4)[cell // 4].all()
        expected = self._response.predict_average(self._additive, rows) if is_complete else None
        return Cell(
            int(rows.sum()),
            self._count_patients(cell),
            response.count_events(),
            response.estimate_average(subjects),
            expected,
            response.count_non_events(),
            response.estimate_curve(subjects),
        )

    def _create_gradient(self, cells: list[int], weights: list[float]) -> Floats:
        gradient = np.zeros(len(self._coefficients))
        gradient[self._column[cells]] = weights
        return gradient

    def _mask_unreliable_interval(self, estimate: Estimate, cells: list[int]) -> Estimate:
        """Drop the interval if a cell has one patient, for whom the sandwich variance is spuriously zero."""
        if not self._intervals.is_model_based and min(map(self._count_patients, cells)) < 2:
            return Estimate(estimate.value, np.nan, np.nan)
        return estimate

    def estimate_contrast(self, cells: list[int], weights: list[float]) -> Estimate | None:
        if not self._sizes[cells].all():
            return None
        estimate = self._mask_unreliable_interval(
            self._intervals.estimate_contrast(self._create_gradient(cells, weights)), cells
        )
        return self._response.convert_contrast(estimate)

    def estimate_reri(self, start: int) -> tuple[Estimate | None, int]:
        """Counted from the cell of lowest odds, so that neither feature is protective (Knol's recoding).

        RERI is too skewed for the delta method, so its interval comes from draws of the three log odds ratios.
        """
        if not self._response.is_ratio or not self._sizes[start : start + 4].all():
            return None, 0
        reference = int(self._coefficients[self._column[start : start + 4]].argmin())
        others = [start + (reference ^ flip) for flip in (3, 2, 1)]
        gradients = np.array([self._create_gradient([start + reference, cell], [-1, 1]) for cell in others])
        signs = np.array([1.0, -1.0, -1.0])
        drawn = np.exp(np.minimum(self._intervals.draw_contrasts(gradients), 700)) @ signs + 1
        low, high = np.quantile(drawn, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
        value = np.exp(np.minimum(gradients @ self._coefficients, 700)) @ signs + 1
        return self._mask_unreliable_interval(
            Estimate(float(value), float(low), float(high)), [start + reference, *others]
        ), reference
