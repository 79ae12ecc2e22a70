"""Simulated cohorts with known effects, for calibrating the evidence test."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import ndtr

Array = NDArray[np.float64]
FEATURES = 40
A, B, C = 5, 10, 15  # the members of a planted set; the features with effects of their own are in other families
CATEGORIES = ((1, 2), (2, 3), (6, 4), (7, 6), (21, 10))  # the feature that each follows, and its number of levels

SHAPES: dict[str, Callable[[Array, Array], Array]] = {
    "product": lambda a, b: (a - 0.5) * (b - 0.5),
    "both high": lambda a, b: (a > 0.5) & (b > 0.5),
    "exactly one high": lambda a, b: (a > 0.5) ^ (b > 0.5),
    "top quarter and bottom 60%": lambda a, b: (a > 0.75) & (b < 0.6),
    "either in its top fifth": lambda a, b: (a > 0.8) | (b > 0.8),
    "one gates the other": lambda a, b: (a > 0.6) * (b - 0.5),
    "U-shape times slope": lambda a, b: ((a - 0.5) ** 2 - 1 / 12) * (b - 0.5),
    "both mid-range": lambda a, b: (np.abs(a - 0.5) < 0.25) & (np.abs(b - 0.5) < 0.25),
    "ratio in balance": lambda a, b: -np.abs(a - b),
}


@dataclass(frozen=True)
class Cohort:
    table: pd.DataFrame
    settings: dict[str, Any] = field(default_factory=dict)
    planted: frozenset[str] = frozenset()


def standardize_values(values: NDArray) -> Array:
    return (values - values.mean()) / values.std()


def simulate_latent(rng: Generator, samples: int) -> Array:
    """Standard normal, in families of five that correlate at 0.5."""
    shared = np.repeat(rng.standard_normal((FEATURES // 5, samples)), 5, axis=0)
    return (shared + rng.standard_normal((FEATURES, samples))) / np.sqrt(2)


def compute_main_effects(z: Array) -> Array:
    """Return the sum of a linear, a log-linear, a step and a U-shaped effect; its SD is about 1.3."""
    u = ndtr(z)
    return (
        0.8 * standardize_values(u[0])
        - 0.6 * z[20]
        + 0.7 * standardize_values(u[25] > 0.7)
        + 0.5 * standardize_values((u[30] - 0.5) ** 2)
    )


def to_table(z: Array, outcome: NDArray, **columns: NDArray) -> pd.DataFrame:
    """Skewed abundances; the last two of each family are zero in 40% and 75% of the samples."""
    detected = z > np.resize([-np.inf, -np.inf, -np.inf, -0.25, 0.67], len(z))[:, None]
    return pd.DataFrame({f"f{i}": row for i, row in enumerate(np.exp(z) * detected)} | columns | {"outcome": outcome})


def simulate_outcome(rng: Generator, effect: Array, kind: str) -> NDArray:
    count = len(effect)
    if kind == "binary":
        return (effect + rng.logistic(size=count) > 0.5).astype(int)
    return effect + 1.8 * rng.standard_normal(count)


def simulate_additive(rng: Generator, kind: str, samples: int = 300, strength: float = 1.0) -> Cohort:
    z = simulate_latent(rng, samples)
    return Cohort(to_table(z, simulate_outcome(rng, strength * compute_main_effects(z), kind)))


def simulate_pair(rng: Generator, kind: str, samples: int, shape: str) -> Cohort:
    z = simulate_latent(rng, samples)
    effect = compute_main_effects(z) + standardize_values(SHAPES[shape](ndtr(z[A]), ndtr(z[B])))
    return Cohort(to_table(z, simulate_outcome(rng, effect, kind)), planted=frozenset({f"f{A}", f"f{B}"}))


def simulate_triple(rng: Generator, samples: int = 1600) -> Cohort:
    """Simulate 20 SNPs. The parity of three sets the risk to 35% or 65%, with no lower-order effect."""
    snps = rng.binomial(2, 0.5, (20, samples))
    outcome = rng.random(samples) < 0.35 + 0.3 * (snps[[A, B, C]].sum(axis=0) % 2)
    table = pd.DataFrame({f"f{i}": row for i, row in enumerate(snps)} | {"outcome": outcome.astype(int)})
    return Cohort(table, {"order": 3}, frozenset(f"f{i}" for i in (A, B, C)))


def simulate_confounded(rng: Generator, kind: str) -> Cohort:
    """Age drives half of the features and, through a curve and a step, the outcome."""
    z, age = simulate_latent(rng, 300), rng.standard_normal(300)
    z[::2] = 0.7 * z[::2] + 0.7 * age
    effect = compute_main_effects(z) + standardize_values(age**2) + 0.7 * standardize_values(age > 0.3)
    return Cohort(to_table(z, simulate_outcome(rng, effect, kind), age=50 + 10 * age), {"covariates": ["age"]})


def simulate_many_sites(rng: Generator, kind: str) -> Cohort:
    site = rng.integers(0, 20, 300)
    z = simulate_latent(rng, 300) + 0.5 * simulate_latent(rng, 20)[:, site]
    effect = compute_main_effects(z) + rng.standard_normal(20)[site]
    table = to_table(z, simulate_outcome(rng, effect, kind), site=np.char.add("site ", site.astype(str)))
    return Cohort(table, {"covariates": ["site"], "independent": True})


def simulate_repeated_measures(
    rng: Generator, kind: str, subjects: int, visits: int, constant: bool, cases: float = 0.5
) -> Cohort:
    subject_indices = np.repeat(np.arange(subjects), visits)
    subject_effects = simulate_latent(rng, subjects)
    z = 0.85 * subject_effects[:, subject_indices] + 0.53 * simulate_latent(rng, len(subject_indices))
    if constant:
        risk = compute_main_effects(subject_effects) + rng.logistic(size=subjects)
        outcome = (
            (risk > np.quantile(risk, 1 - cases)).astype(int)[subject_indices]
            if kind == "binary"
            else risk[subject_indices]
        )
    else:
        outcome = simulate_outcome(
            rng, compute_main_effects(z) + 1.5 * rng.standard_normal(subjects)[subject_indices], kind
        )
    return Cohort(to_table(z, outcome, patient=np.char.add("p", subject_indices.astype(str))), {"subject": "patient"})


def simulate_custom_outcome(
    rng: Generator, make: Callable[[Generator, Array, Array], NDArray], **settings: Any
) -> Cohort:
    """`make` turns the additive effect and the latent features into an outcome."""
    z = simulate_latent(rng, 300)
    return Cohort(to_table(z, make(rng, compute_main_effects(z), z)), settings)


def simulate_three_classes(rng: Generator, effect: Array, z: Array) -> NDArray:
    logits = np.array([0 * effect, effect, z[1] - z[20] - 0.5]) + rng.gumbel(size=(3, len(effect)))
    return np.array(["a", "b", "c"])[logits.argmax(axis=0)]


def simulate_missing_values(rng: Generator, kind: str, below_detection: bool) -> Cohort:
    z = simulate_latent(rng, 300)
    table = to_table(z, simulate_outcome(rng, 1.5 * compute_main_effects(z), kind))
    missing = ndtr(z) < 0.2 if below_detection else rng.random(z.shape) < 0.2
    table.iloc[:, :FEATURES] = table.iloc[:, :FEATURES].mask(missing.T)
    return Cohort(table)


def simulate_collinear(rng: Generator, kind: str, samples: int = 500) -> Cohort:
    """Each family correlates at 0.8 to 0.99, and the effects are twice as strong, with steps anywhere."""
    correlation = np.repeat(rng.uniform(0.8, 0.99, FEATURES // 5), 5)[:, None]
    shared = np.repeat(rng.standard_normal((FEATURES // 5, samples)), 5, axis=0)
    z = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * rng.standard_normal((FEATURES, samples))
    steps = sum(standardize_values(ndtr(z[i]) > rng.uniform(0.15, 0.85)) for i in (0, 10))
    effect = (
        1.4 * steps
        + standardize_values(z[20] ** 2)
        + standardize_values(np.sin(2.5 * z[30]))
        + 0.7 * standardize_values(np.exp(z[35]))
    )
    return Cohort(to_table(z, simulate_outcome(rng, effect, kind)))


def simulate_categorical(rng: Generator, kind: str) -> Cohort:
    z = simulate_latent(rng, 300)
    codes = {f"c{levels}": np.minimum((ndtr(z[i]) ** 2 * levels).astype(int), levels - 1) for i, levels in CATEGORIES}
    effect = compute_main_effects(z) + sum(0.7 * rng.standard_normal(12)[code] for code in codes.values())
    named = {name: np.char.add("level ", code.astype(str)) for name, code in codes.items()}
    return Cohort(to_table(z, simulate_outcome(rng, effect, kind), **named))


def override_settings(cohort: Cohort, **settings: Any) -> Cohort:
    return Cohort(cohort.table, cohort.settings | settings, cohort.planted)


def simulate_pairs_without_triple(rng: Generator, kind: str) -> Cohort:
    cohort = simulate_pair(rng, kind, 300, "top quarter and bottom 60%")
    return override_settings(Cohort(cohort.table.iloc[:, [*range(12), 20, 25, 30, -1]], {}, cohort.planted), order=3)


def create_ordinal_simulator(cuts: list[float], noise: str) -> Callable[[Generator, Array, Array], NDArray]:
    return lambda rng, effect, z: np.digitize(1.5 * effect + getattr(rng, noise)(size=len(effect)), cuts)


BOTH = ("binary", "numeric")
# name -> the kinds of outcome it is run with, and its maker
WITHOUT_INTERACTION: dict[str, tuple[tuple[str, ...], Callable[[Generator, str], Cohort]]] = {
    "Pure noise": (BOTH, lambda rng, kind: simulate_additive(rng, kind, strength=0)),
    "Additive effects": (BOTH, simulate_additive),
    "Effects four times as strong (nearly separable)": (
        BOTH,
        lambda rng, kind: simulate_additive(rng, kind, strength=4),
    ),
    "60 patients": (BOTH, lambda rng, kind: simulate_additive(rng, kind, 60)),
    "A curved confounder given as a covariate": (BOTH, simulate_confounded),
    "Twenty sites given as a covariate": (("binary",), simulate_many_sites),
    "100 subjects x 3, outcome constant within each": (
        BOTH,
        lambda rng, kind: simulate_repeated_measures(rng, kind, 100, 3, True),
    ),
    "100 subjects x 3, outcome varies": (BOTH, lambda rng, kind: simulate_repeated_measures(rng, kind, 100, 3, False)),
    "100 subjects x 3, 10% cases": (
        ("binary",),
        lambda rng, kind: simulate_repeated_measures(rng, kind, 100, 3, True, 0.1),
    ),
    "25 subjects x 8": (BOTH, lambda rng, kind: simulate_repeated_measures(rng, kind, 25, 8, kind == "binary")),
    "10% cases": (
        ("binary",),
        lambda rng, _: simulate_custom_outcome(
            rng, lambda rng, e, z: (e + rng.logistic(size=len(e)) > 2.8).astype(int)
        ),
    ),
    "Skewed noise": (
        ("numeric",),
        lambda rng, _: simulate_custom_outcome(rng, lambda rng, e, z: e + rng.lognormal(size=len(e))),
    ),
    "Skewed outcome, causes multiply": (
        ("numeric",),
        lambda rng, _: simulate_custom_outcome(rng, lambda rng, e, z: np.exp(0.7 * (e + rng.standard_normal(len(e))))),
    ),
    "Counts, causes multiply": (
        ("numeric",),
        lambda rng, _: simulate_custom_outcome(
            rng, lambda rng, e, z: rng.poisson(np.exp(1 + 0.7 * e)), outcome_type="numeric"
        ),
    ),
    "Half of the outcomes at a floor of zero": (
        ("numeric",),
        lambda rng, _: simulate_custom_outcome(rng, lambda rng, e, z: np.maximum(e + rng.standard_normal(len(e)), 0)),
    ),
    "Heavy tails": (
        ("numeric",),
        lambda rng, _: simulate_custom_outcome(rng, lambda rng, e, z: e + rng.standard_t(2, len(e))),
    ),
    "Unequal variance": (
        ("numeric",),
        lambda rng, _: simulate_custom_outcome(rng, lambda rng, e, z: e + rng.normal(0, np.exp(0.5 * (z[0] + z[A])))),
    ),
    "20% of cells missing at random": (BOTH, lambda rng, kind: simulate_missing_values(rng, kind, False)),
    "The lowest 20% of cells missing": (BOTH, lambda rng, kind: simulate_missing_values(rng, kind, True)),
    "Three classes": (("classes",), lambda rng, _: simulate_custom_outcome(rng, simulate_three_classes)),
    "Five grades": (
        ("ordinal",),
        lambda rng, _: simulate_custom_outcome(
            rng, create_ordinal_simulator([-2, -0.5, 0.5, 2], "logistic"), outcome_type="ordinal"
        ),
    ),
    "Four grades, 60% at the floor, normal noise": (
        ("ordinal",),
        lambda rng, _: simulate_custom_outcome(
            rng, create_ordinal_simulator([0.6, 1.5, 2.5], "normal"), outcome_type="ordinal"
        ),
    ),
    "Near-duplicate features with steps and curves": (BOTH, simulate_collinear),
    "Categorical features of 2 to 10 levels": (BOTH, simulate_categorical),
    "One pair named in advance": (
        BOTH,
        lambda rng, kind: override_settings(simulate_additive(rng, kind), pairs=[("f0", "f25")]),
    ),
    "Pairs involving one feature": (
        BOTH,
        lambda rng, kind: override_settings(simulate_additive(rng, kind), involving="f0"),
    ),
    "Triples searched beside one real pair": (BOTH, simulate_pairs_without_triple),
}
