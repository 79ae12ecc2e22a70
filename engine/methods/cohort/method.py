"""One regression in each cohort for each significant feature and pair, pooled by random effects."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.methods.cohort.result import POOLED, CohortEffects
from engine.methods.evidence.result import CONFIRMED_Q
from engine.outcomes import Response
from engine.parallel import Workers
from engine.results import Result
from engine.results.contingency import MAX_LOG_RATIO_ERROR
from engine.results.effects import create_covariate_terms
from engine.stats.glm import Floats, drop_dependent_columns
from engine.stats.intervals import NORMAL_QUANTILE, ContrastEstimator, Estimate
from engine.stats.meta_analysis import pool_effects
from engine.stats.ranks import compute_mid_ranks

STAGE = "Estimating the effects in each cohort"
MIN_PATIENTS, SAMPLES_PER_TERM = 8, 2
COLUMN_TYPES = dict.fromkeys(("feature_1", "feature_2", "cohort"), "str") | {
    **dict.fromkeys(("effect", "ci_lower", "ci_upper", "i_squared", "weight"), "float64"),
    **{"n": "int64", "level": "str", "event": "str", "is_pooled": "bool"},
}


class _Contrast(NamedTuple):
    names: tuple[str, str]
    terms: Floats  # (samples, terms); the effect is the coefficient of the first
    is_measured: NDArray[np.bool_]
    level: str = ""
    event: str | None = None  # one of `OutcomeFamily.output_levels`; by default the outcome's event


def estimate_cohort_effects(result: Result, workers: Workers) -> CohortEffects:
    dataset, rows = result.dataset, []
    covariates = create_covariate_terms(dataset.covariates)
    for contrast in _build_contrasts(result):
        workers.report(STAGE, 0.0)
        workers.check_cancelled()
        rows += _build_rows(dataset, contrast, covariates)
    return CohortEffects(pd.DataFrame(rows, columns=list(COLUMN_TYPES)).astype(COLUMN_TYPES))


def _build_contrasts(result: Result) -> Iterator[_Contrast]:
    dataset, findings = result.dataset, result.findings
    assert findings is not None
    features = dataset.aligned_features
    for row in result.rows_to_check.tolist():
        if len(members := result.members_of(row)) != 2:
            continue
        found, sides, is_measured = findings.rows.iloc[row], [], np.ones(len(dataset.samples), bool)
        for slot, member in enumerate(members, 1):
            values, cut, upper = features.values[:, member], found[f"cut_{slot}"], found[f"upper_{slot}"]
            sides.append((values > (np.median(values) if np.isnan(cut) else cut)) & (values <= upper))
            is_measured &= features.find_compared_samples(member, upper)
        event = dataset.outcome.levels[found["level"]] if found["level"] >= 0 else None
        names = features.names[members[0]], features.names[members[1]]
        yield _Contrast(names, 1.0 * np.column_stack([sides[0] & sides[1], *sides]), is_measured, event=event)
    for name in findings.main_effects["feature"][findings.main_effects["q"] <= CONFIRMED_Q]:
        yield _build_feature_contrast(dataset, features.names.index(name))


def _build_feature_contrast(dataset: Dataset, index: int) -> _Contrast:
    """Contrast the second of two values, the most telling of more levels, or one SD of the within-cohort rank."""
    features, cohorts = dataset.features, dataset.outcome.cohorts
    assert cohorts is not None
    values, is_measured, level = features.values[:, index], ~features.missing[:, index], ""
    distinct = np.unique(values[is_measured])
    if index in features.levels or len(distinct) == 2:
        code = distinct[-1]
        if len(distinct) > 2:
            response = dataset.outcome.response / np.abs(dataset.outcome.response).max()
            residuals = response - (np.bincount(cohorts, response) / np.bincount(cohorts))[cohorts]
            indicators = (values == distinct[1 if index == features.treatment_index else 0 :, None]) & is_measured
            sizes = indicators.sum(axis=1)
            strengths = (indicators @ residuals) ** 2 / (sizes * (is_measured.sum() - sizes))
            code = values[indicators[strengths.argmax()]][0]
        level = features.levels[index][int(code)] if index in features.levels else f"{code:g}"
        term, is_measured = 1.0 * (values == code), features.find_compared_samples(index, code)
    else:
        term = np.zeros(len(values))
        for cohort in np.unique(cohorts[is_measured]):
            ranks = compute_mid_ranks(values[rows := is_measured & (cohorts == cohort)])
            term[rows] = (ranks - 0.5) / (ranks.std() or 1)
    return _Contrast((features.names[index], ""), term[:, None], is_measured, level)


def _build_rows(dataset: Dataset, contrast: _Contrast, covariates: Floats) -> list[dict[str, Any]]:
    response, names = dataset.outcome.family.create_response(contrast.event), dataset.cohort_names
    members = [np.flatnonzero(contrast.is_measured & (dataset.outcome.cohorts == code)) for code in range(len(names))]
    fits = np.array([_fit_effect(dataset, response, contrast.terms, covariates, rows) for rows in members])
    is_estimated, weights, pooled_fit, i_squared = np.isfinite(fits).all(axis=1), np.zeros(len(names)), fits[0], np.nan
    if is_estimated.any():
        pooled = pool_effects(*fits[is_estimated].T)
        weights[is_estimated], pooled_fit, i_squared = pooled.weights, np.array(pooled[:2]), pooled.i_squared
    shared = dict(zip(("feature_1", "feature_2"), contrast.names, strict=True))
    shared |= {"level": contrast.level, "event": response.event or ""}

    def build_row(cohort: str, fit: Floats, count: int, weight: float, is_pooled: bool) -> dict[str, Any]:
        value, margin = fit[0], NORMAL_QUANTILE * fit[1]
        effect = response.convert_contrast(Estimate(value, value - margin, value + margin))
        numbers = {"effect": effect.value, "ci_lower": effect.low, "ci_upper": effect.high, "weight": weight}
        labels = {"cohort": cohort, "n": count, "is_pooled": is_pooled}
        return shared | numbers | labels | {"i_squared": i_squared if is_pooled else np.nan}

    sizes = np.array(list(map(len, members)))
    rows = [build_row(*row, False) for row in zip(names, fits, sizes, weights, strict=True)]
    return [*rows, build_row(POOLED, pooled_fit, sizes[is_estimated].sum(), weights.sum(), True)]


def _fit_effect(
    dataset: Dataset, response: Response, terms: Floats, covariates: Floats, rows: NDArray[np.intp]
) -> tuple[float, float]:
    """Return the coefficient of the first of `terms` in the samples `rows`, and its standard error; NaN if none."""
    if len(np.unique(dataset.patients[rows])) < MIN_PATIENTS:
        return np.nan, np.nan
    response, required = response.select_rows(rows), np.column_stack([np.ones(len(rows)), terms[rows]])
    design, event_count = drop_dependent_columns(np.hstack([required, covariates[rows]])), response.count_events()
    is_constant = event_count == 0 or (dataset.outcome.times is None and not np.ptp(response.values))
    is_identified = np.array_equal(design[:, : required.shape[1]], required)
    if is_constant or not is_identified or len(rows) < SAMPLES_PER_TERM * design.shape[1]:
        return np.nan, np.nan
    fit = response.fit_model(design)
    if response.is_ratio and abs(fit.inverse_information[1, 1]) > MAX_LOG_RATIO_ERROR**2:
        fit = response.fit_model(design, penalized=True)
    estimator = ContrastEstimator(fit, None if dataset.subjects is None else dataset.subjects[rows])
    standard_error = estimator.compute_standard_error(np.eye(design.shape[1])[1])
    return (float(fit.coefficients[1]), standard_error) if 0 < standard_error < np.inf else (np.nan, np.nan)
