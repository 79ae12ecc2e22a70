"""Simulated cohorts with eight groups of five features, for the calibration of the group tests."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from benchmarks import evidence_cohorts as base
from benchmarks.evidence_cohorts import Array, Cohort, standardize_values

GROUPS = {f"f{index}": f"g{index // 5}" for index in range(base.FEATURES)}
FIRST, SECOND = slice(5, 10), slice(10, 15)  # the members of the planted groups, g1 and g2
WEIGHTS = {"All members": [1, 1, 1, 1, 1], "Two of five": [1, 0, 1, 0, 0], "Mixed signs": [1, -1, 1, -1, -1]}


def simulate_planted(rng: Generator, kind: str, members: str, samples: int = 150, strength: float = 0.8) -> Cohort:
    """Two groups interact through weighted sums of their members' latent quantiles."""
    z = base.simulate_latent(rng, samples)
    first, second = (standardize_values(np.array(WEIGHTS[members]) @ ndtr(z[group])) for group in (FIRST, SECOND))
    effect = 0.6 * base.compute_main_effects(z) + strength * standardize_values(first * second)
    return Cohort(base.to_table(z, base.simulate_outcome(rng, effect, kind)), planted=frozenset({"g1", "g2"}))


def simulate_correlated(rng: Generator, kind: str, compute_effect: Callable[[Generator, Array], Array]) -> Cohort:
    """All groups correlate at 0.35, so that a curve of one resembles its product with another."""
    z = 0.8 * base.simulate_latent(rng, 300) + 0.6 * rng.standard_normal(300)
    return Cohort(
        base.to_table(z, base.simulate_outcome(rng, 1.5 * standardize_values(compute_effect(rng, z)) - 0.7, kind))
    )


ADDITIVE_EFFECTS: dict[str, Callable[[Generator, Array], Array]] = {
    "Correlated groups, two act through their means": lambda rng, z: z[5:15].sum(axis=0),
    "Correlated groups, 40 small effects of either sign": lambda rng, z: rng.standard_normal(len(z)) @ z,
    "Correlated groups, ten members with a U": lambda rng, z: (z[5:15] ** 2).sum(axis=0),
    "Correlated groups, ten members with a step": lambda rng, z: (z[5:15] > 0.6).sum(axis=0),
    "Correlated groups, a U in one group's mean": lambda rng, z: z[FIRST].mean(axis=0) ** 2 + z[SECOND].mean(axis=0),
}
