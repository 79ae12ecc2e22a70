"""Power analysis: the minimum detectable effect, and sample sizes for a follow-up."""

import math

import numpy as np
from scipy import special

from engine.data.dataset import Dataset
from engine.methods.evidence.result import CONFIRMED_Q, Findings
from engine.outcomes.response import Crossover, PowerTarget, Response
from engine.results.effects import create_covariate_terms, create_terms
from engine.stats.glm import Floats, GlmFit, drop_dependent_columns
from engine.stats.ranks import compute_mid_ranks
from engine.text import format_count

POWER = 0.8
FOLLOW_UP_P = 0.05  # two-sided, for one pair named in advance
NULL_MEDIAN_Q = 0.5  # the approximate median of the smallest q under the global null
CROSSOVER_ALPHA_WEIGHT = 0.2  # the approximate fraction of a pair's alpha spent on a crossover at the medians
DICHOTOMY_EFFICIENCY = 0.75  # effect retained after dichotomising both members; re-estimating the cuts costs as much
MAX_ADJUSTED_FEATURES = 10
EXTRA_PATIENTS = 40  # allowance for main-effect terms and sparse cells in a small follow-up


def find_detectable_crossover(
    dataset: Dataset, response: Response, fit: GlmFit, p_threshold: float
) -> Crossover | None:
    """Return the smallest crossover that reaches `p_threshold` with probability POWER, or None if none does.

    `fit` is from `fit_additive_model`.
    """
    samples, columns = fit.design.shape
    # The test cuts each feature at the sample's median, which misses the true one by about a standard error.
    attenuation = (1 - 1 / math.sqrt(dataset.patient_count)) ** 2
    effective_size = attenuation**2 * (samples - columns) / _estimate_design_effect(dataset, fit)
    critical_z = -special.ndtri(CROSSOVER_ALPHA_WEIGHT * p_threshold / 2)
    power_z = special.ndtri(POWER)
    # A score statistic's null variance includes the interaction, so it is bounded by sqrt(patients).
    patients = min(dataset.patient_count, samples - columns)
    if critical_z**2 >= patients:
        return None
    adjusted_critical_z = critical_z / math.sqrt(1 - critical_z**2 / patients)
    target = PowerTarget(
        effective_size, critical_z, adjusted_critical_z, power_z, patients, is_clustered=dataset.subjects is not None
    )
    return response.find_detectable_crossover(fit, target)


def fit_additive_model(dataset: Dataset, findings: Findings, response: Response) -> GlmFit:
    """Fit the covariates and significant main effects, whose explained variance is not noise for an interaction."""
    samples = len(dataset.samples)
    effects = findings.main_effects
    strong = effects["feature"][effects["q"] <= CONFIRMED_Q].head(min(MAX_ADJUSTED_FEATURES, samples // 40))
    blocks = [create_covariate_terms(dataset.covariates)]
    blocks += [create_terms(dataset.features, dataset.features.names.index(name), degree=2) for name in strong]
    design = drop_dependent_columns(np.column_stack([np.ones(samples), *blocks])[:, : max(samples // 3, 1)])
    return response.fit_model(design, penalized=True)


def _estimate_design_effect(dataset: Dataset, fit: GlmFit) -> float:
    """Estimate the design effect of clustering by subject, over random pairs."""
    if dataset.subjects is None:
        return 1.0
    residuals = fit.residuals
    rng = np.random.default_rng(0)
    by_patient = by_sample = 1e-300
    for _ in range(100):
        first, second = dataset.features.values[:, rng.choice(len(dataset.features), 2, replace=False)].T
        scores = (compute_mid_ranks(first) - 0.5) * (compute_mid_ranks(second) - 0.5) * residuals
        by_patient += float((np.bincount(dataset.subjects, scores) ** 2).sum())
        by_sample += float((scores**2).sum())
    return by_patient / by_sample


def estimate_follow_up_size(p: float, q: float, patients: int) -> int | None:
    """Return the sample size to replicate an interaction found in `patients` patients; None if `q` is too high.

    To correct the winner's curse, the noncentrality is the mean of its likelihood conditional on selection (the
    second estimator of Ghosh, Zou and Wright).
    """
    if not q < NULL_MEDIAN_Q:
        return None
    p = max(p, 1e-300)
    observed_z = -special.ndtri(p / 2)
    critical_z = -special.ndtri(min(p * NULL_MEDIAN_Q / max(q, p), NULL_MEDIAN_Q) / 2)
    noncentralities: Floats = np.linspace(0, observed_z + 6, 400)
    likelihood = np.logaddexp(-((observed_z - noncentralities) ** 2) / 2, -((observed_z + noncentralities) ** 2) / 2)
    likelihood -= np.logaddexp(
        special.log_ndtr(noncentralities - critical_z), special.log_ndtr(-noncentralities - critical_z)
    )
    noncentrality = float(special.softmax(likelihood) @ noncentralities)
    return _compute_sample_size(noncentrality / math.sqrt(patients))


def plan_moderate_effect_study(dataset: Dataset, response: Response, fit: GlmFit) -> tuple[float, int]:
    """Return a moderate effect size, and the sample size to detect it in one prespecified pair."""
    samples = len(fit.response)
    size, noncentrality = response.compute_moderate_effect(fit)
    effective_size = samples / dataset.patient_count / _estimate_design_effect(dataset, fit)
    return size, _compute_sample_size(noncentrality * math.sqrt(effective_size))


def format_sample_size(dataset: Dataset, patient_count: int) -> str:
    """Return `patient_count` as text, with the events that so many would have in `dataset` if those set the power."""
    suffix = dataset.outcome.family.format_event_suffix(patient_count / dataset.patient_count)
    return format_count(patient_count, "patient") + suffix


def count_equivalent_patients(first: Dataset, second: Dataset) -> float:
    """Return how many patients like those of `first` give the power of `second`."""
    first_count, second_count = first.outcome.family.event_count, second.outcome.family.event_count
    return first.patient_count * second_count / first_count if first_count and second_count else second.patient_count


def _compute_sample_size(noncentrality: float) -> int:
    """Return the rounded sample size. `noncentrality` is the expected z divided by sqrt(patients)."""
    sample_size = (
        (special.ndtri(POWER) - special.ndtri(FOLLOW_UP_P / 2)) / (DICHOTOMY_EFFICIENCY * noncentrality)
    ) ** 2 + EXTRA_PATIENTS
    step = 10 ** max(1, int(math.log10(sample_size)) - 1)
    return math.ceil(sample_size / step) * step
