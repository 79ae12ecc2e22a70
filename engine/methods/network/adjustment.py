"""Adjustment of the module search for covariates and cohorts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.stats.cross_validation import Indices
from engine.stats.glm import Floats
from engine.stats.ranks import compute_mid_ranks
from engine.stats.scaling import standardize_values

SAMPLES_PER_STRATUM, MAX_STRATA_PER_COHORT = 20, 20


@dataclass(frozen=True, eq=False)
class Adjustment:
    terms: Floats  # (samples, terms): of all covariates, the cohort included
    cohorts: Indices  # (samples,)

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Adjustment | None:
        """Return None if there is no covariate. A number enters as it is, and as a quadratic in its rank."""
        covariates, cohorts, blocks = dataset.covariates, dataset.outcome.cohorts, list[NDArray]()
        for index, values in enumerate(covariates.values.T):
            if index in covariates.levels:
                blocks.append(values[:, None] == np.unique(values))
            else:
                ranks = compute_mid_ranks(values) - 0.5
                blocks.append(np.column_stack([standardize_values(values), ranks, ranks**2]))
        if not blocks:
            return None
        return cls(np.hstack(blocks, dtype=float), np.zeros(len(blocks[0]), np.intp) if cohorts is None else cohorts)

    def select_rows(self, rows: Indices) -> Adjustment:
        return Adjustment(self.terms[rows], self.cohorts[rows])

    def compute_effects(self, responses: Floats) -> Floats:
        """Return the centred least-squares fit of `responses` (samples, responses) by the covariates."""
        centred = self.terms - self.terms.mean(axis=0)
        return centred @ np.linalg.lstsq(centred, responses, rcond=1e-9)[0]

    def assign_strata(self, effects: Floats) -> Indices:
        """Return each sample's stratum: its cohort, cut at quantiles of the main direction of `effects`."""
        strata = np.zeros(len(effects), np.intp)
        for cohort in np.unique(self.cohorts):
            part = effects[rows := self.cohorts == cohort]
            part = part - part.mean(axis=0)
            scores = (part @ np.linalg.eigh(part.T @ part)[1][:, -1]).round(9)
            count = int(np.clip(len(part) // SAMPLES_PER_STRATUM, 2, MAX_STRATA_PER_COHORT))
            strata[rows] = cohort * MAX_STRATA_PER_COHORT + (compute_mid_ranks(scores) * count).astype(np.intp)
        return np.unique(strata, return_inverse=True)[1]
