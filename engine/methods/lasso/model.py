"""Fitting the lasso to a subset of the samples, without leakage from the others."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.lasso.solver import Problem, solve_path
from engine.methods.lasso.grouping import Grouping
from engine.parallel import check_job_cancelled
from engine.preprocessing.terms import Floats, Positions, Scaling, Terms

TOLERANCE = 1e-6
COARSE_TOLERANCE = 1e-3  # for cross-validation and resampling fits
MAX_CONCURRENT_BYTES = 2e8  # of design matrices; two are always allowed


@dataclass(frozen=True, eq=False)
class Design:
    """The solver's problem for the training samples, with their scaling parameters."""

    problem: Problem
    outcome_scale: float  # the unit of the problem's outcome, and so of its lambdas and coefficients
    scaling: Scaling
    covariate_scaling: Scaling

    @property
    def largest_lambda(self) -> float:
        return self.problem.largest_lambda * self.outcome_scale


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted path; the array fields are as in `Lasso`."""

    scaling: Scaling
    covariate_scaling: Scaling
    active: NDArray[np.int32]
    path: Floats
    unpenalised: Floats
    converged: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Model:
    dataset: Dataset
    terms: Terms
    covariates: Terms
    grouping: Grouping
    alpha: float

    @cached_property
    def _groups(self) -> list[NDArray[np.int32]]:
        return np.split(self.grouping.slot_terms, np.flatnonzero(np.diff(self.grouping.slot_groups)) + 1)

    def build_design(self, rows: Positions) -> Design:
        count, family = len(self.terms), self.dataset.outcome.family
        values = np.empty((count + len(self.covariates), len(rows)), np.float32)
        scaling = self.terms.fit_transform(rows, values[:count])
        covariate_scaling = self.covariates.fit_transform(rows, values[count:])
        problem = Problem(
            values.T,
            family.get_lasso_target()[rows],
            self._groups,
            self.alpha,
            loss=family.lasso_loss,
            unpenalised=range(count, len(values)),
            classes=len(family.output_levels) or None,
        )
        return Design(problem, family.scale, scaling, covariate_scaling)

    def solve(self, design: Design, lambdas: Floats, tolerance: float) -> Fitted:
        path = solve_path(
            design.problem, lambdas / design.outcome_scale, tolerance=tolerance, check=check_job_cancelled
        )
        active = np.flatnonzero(path.parts.any(axis=(0, 1))).astype(np.int32)
        unpenalised = np.concatenate([path.intercepts[..., None], path.coefficients[..., len(self.terms) :]], axis=2)
        slots, unpenalised = (
            np.multiply(part.swapaxes(1, 2), design.outcome_scale, order="C")
            for part in (path.parts[..., active], unpenalised)
        )
        return Fitted(design.scaling, design.covariate_scaling, active, slots, unpenalised, path.converged)

    def predict(self, fitted: Fitted, rows: Positions) -> Floats:
        """Return the linear predictor for the samples `rows`, shape (lambdas, rows, outputs)."""
        features = self.terms.transform(fitted.scaling, self.grouping.slot_terms[fitted.active].astype(np.intp), rows)
        covariates = self.covariates.transform(fitted.covariate_scaling, np.arange(len(self.covariates)), rows)
        return features.T @ fitted.path + covariates.T @ fitted.unpenalised[:, 1:] + fitted.unpenalised[:, :1]

    @property
    def max_concurrent_jobs(self) -> int:
        """The concurrency limit that bounds memory, as each job holds a design matrix."""
        return max(2, int(MAX_CONCURRENT_BYTES / (4 * len(self.terms) * len(self.dataset.samples))))
