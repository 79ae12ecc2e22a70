"""Nested cross-validation, and the final fit."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from engine.data.cohort_folds import assign_cohort_folds
from engine.data.dataset import Dataset
from engine.messages import Message
from engine.methods.prediction.formula import build_formula_table
from engine.methods.prediction.learners import (
    LASSO_RANKING,
    PANEL_DESIGNS,
    Candidates,
    Learners,
    TrainingData,
    fit_learners,
)
from engine.methods.prediction.links import create_link
from engine.methods.prediction.result import (
    COVARIATES,
    FOREST,
    FULL,
    LASSO,
    PANEL,
    SVM_RFE,
    Prediction,
    Predictor,
    Validation,
)
from engine.methods.prediction.svm import predict_svm_rfe
from engine.methods.prediction.terms import fit_encoding, stack_columns
from engine.methods.prediction.tuning import Tuning, tune_learners
from engine.parallel import Workers
from engine.stats.additive.basis import argsort_by_name
from engine.stats.cross_validation import (
    MIN_LIMITING_SUBJECTS,
    MIN_SUBJECTS,
    MIN_SUBJECTS_TEXT,
    Indices,
    assign_stratified_folds,
    compute_clustered_mean,
)
from engine.stats.glm import Floats
from engine.stats.intervals import NORMAL_QUANTILE

FOLD_COUNT, MIN_FOLD_COUNT = 5, 3
LARGE_COHORT = 5000  # limiting subjects, from which MIN_FOLD_COUNT folds suffice
SUBJECTS_PER_PANEL_FEATURE = 2  # limiting subjects
MAX_CONCURRENT_BYTES = 2e8  # each fit copies the values of its samples; two fits are always allowed
INNER_TREE_FRACTION = 0.25  # of the forests that serve only for tuning
# Required leads over the covariates, in half-widths of a 95% CI. Folds share training samples, so a null metric varies
# about 1.5 times as much as its CI allows. Once the full model has shown a signal, a one-sided test suffices.
REQUIRED_MARGINS = {FULL: 1.6, PANEL: 0.84}

type Mask = NDArray[np.bool_]


def assign_folds(dataset: Dataset, seed: int) -> Indices:
    """Return each sample's fold of the outer cross-validation. Any numbering from 0 with two or more folds is valid."""
    folds = assign_cohort_folds(dataset, nesting=2 if len(dataset.cohort_names) >= MIN_FOLD_COUNT else 1)
    return assign_random_folds(dataset, seed) if folds is None else folds


def assign_random_folds(dataset: Dataset, seed: int) -> Indices:
    """Return each sample's fold index, stratified by outcome and grouped by subject."""
    family, subjects, random = dataset.outcome.family, dataset.patients, np.random.default_rng(seed)
    fold_count = FOLD_COUNT if family.count_limiting_subjects(subjects) < LARGE_COHORT else MIN_FOLD_COUNT
    strata = family.stratify_subjects(subjects, fold_count, random)
    return assign_stratified_folds(strata, random.random(len(strata)), fold_count)[subjects]


def train_models(dataset: Dataset, seed: int, workers: Workers) -> Prediction:
    limiting_count = dataset.outcome.family.count_limiting_subjects(dataset.patients)
    if limiting_count < MIN_LIMITING_SUBJECTS or dataset.patient_count < MIN_SUBJECTS:
        text = t"There are too few patients for a prediction model or a panel. {MIN_SUBJECTS_TEXT}"
        return Prediction(None, notes=(Message("too_few_for_prediction", text),))
    data = _encode_dataset(dataset, limiting_count, seed, workers.slice_progress(0, 0.1))
    folds = assign_folds(dataset, seed)
    inner_folds = folds if folds.max() + 1 >= MIN_FOLD_COUNT else assign_random_folds(dataset, seed)
    learners, tuning, predictors = _cross_validate(data, folds, inner_folds, workers.slice_progress(0.1, 1))

    panel = tuning.build_panel(learners)
    features = tuple(dataset.features.names[column] for column in panel.columns if column < data.feature_count)
    validation = Validation.from_predictors(predictors, data.link, folds, data.subjects)
    is_useful = {model: _beats_covariates(data, validation, model) for model in (FULL, PANEL)}
    baseline = "the covariates alone" if len(dataset.covariates) else "chance"
    notes = []
    if not is_useful[FULL]:
        text = t"The prediction model did not clearly beat {baseline} in cross-validation, so no panel is offered."
        notes.append(Message("prediction_uninformative", text))
    elif not (is_useful[PANEL] and features):
        notes.append(Message("no_panel", t"No small panel clearly beat {baseline} in cross-validation."))
    if not len(dataset.covariates):
        del predictors[COVARIATES]
        validation = Validation.from_predictors(predictors, data.link, folds, data.subjects)
    predictor = Predictor(
        tuning.build_ensemble(data, learners), None if notes else panel, learners.covariates, validation
    )
    if notes:
        return Prediction(predictor, notes=tuple(notes))
    return Prediction(predictor, features, build_formula_table(panel, dataset))


def _encode_dataset(dataset: Dataset, limiting_count: int, seed: int, workers: Workers) -> TrainingData:
    features, covariates = dataset.features, dataset.covariates
    values = stack_columns(features, covariates)
    is_categorical = np.isin(
        np.arange(len(values)), [*features.levels, *(len(features) + index for index in covariates.levels)]
    )
    order = np.append(argsort_by_name(features), len(features) + argsort_by_name(covariates))
    encoding = fit_encoding(values, is_categorical, order, workers)
    designs = tuple(
        (ranking, size)
        for ranking, size in PANEL_DESIGNS
        if size * SUBJECTS_PER_PANEL_FEATURE <= limiting_count
        and (ranking == LASSO_RANKING or limiting_count < len(features))  # where the lasso's choice is unstable
    )
    return TrainingData(values, len(features), encoding, create_link(dataset.outcome), dataset.patients, designs, seed)


def _cross_validate(
    data: TrainingData, folds: Indices, inner_folds: Indices, workers: Workers
) -> tuple[Learners, Tuning, dict[str, Floats]]:
    """Return the fit to all samples, its tuning, and each model's out-of-fold predictor (samples, outputs).

    If `inner_folds` equals `folds`, the fit without folds i and j serves to tune both, so 5 folds take 16 fits, not 36.
    """
    outer_masks = [folds != fold for fold in range(folds.max() + 1)] + [np.ones(len(folds), bool)]
    inner_masks = [[mask & (inner_folds != fold) for fold in np.unique(inner_folds[mask])] for mask in outer_masks]
    tasks = {mask.tobytes(): (mask, INNER_TREE_FRACTION) for masks in inner_masks for mask in masks}
    tasks |= {mask.tobytes(): (mask, 1.0) for mask in outer_masks}
    results = workers.slice_progress(0, 0.85).map(
        "Cross-validating the prediction",
        partial(_fit_and_predict, data),
        list(tasks.values()),
        max(2, int(MAX_CONCURRENT_BYTES / data.values.nbytes)),
    )
    fits = dict(zip(tasks, results, strict=True))

    def collect_candidates(outer: Mask, masks: list[Mask]) -> tuple[Indices, Candidates]:
        parts = [[part[:, outer[~mask]] for part in fits[mask.tobytes()][1]] for mask in masks]
        samples = np.concatenate([np.flatnonzero(outer & ~mask) for mask in masks])
        return samples, Candidates(*(np.concatenate(part, axis=1) for part in zip(*parts, strict=True)))

    chunks = list(map(collect_candidates, outer_masks, inner_masks, strict=True))
    *tunings, final_tuning = workers.slice_progress(0.85, 0.9).map(
        "Tuning the prediction", partial(_tune, data), chunks
    )
    svm_tasks = [
        (np.flatnonzero(mask), np.flatnonzero(~mask), data.panel_sizes[tuning.panel.candidate])
        for mask, tuning in zip(outer_masks[:-1], tunings, strict=True)
    ]
    svm_scores = workers.slice_progress(0.9, 1).map("Comparing with SVM-RFE", partial(predict_svm_rfe, data), svm_tasks)
    predictors: dict[str, Floats] = {}
    for mask, tuning, svm_score in zip(outer_masks[:-1], tunings, svm_scores, strict=True):
        candidates = fits[mask.tobytes()][1]
        for model, predictor in {
            FULL: tuning.predict_full(candidates),
            PANEL: tuning.panel.apply(candidates.panel),
            COVARIATES: candidates.covariates[0],
            LASSO: tuning.lasso.apply(candidates.lasso),
            FOREST: tuning.forest.apply(candidates.forest),
            SVM_RFE: svm_score,
        }.items():
            predictors.setdefault(model, np.empty((len(folds), data.link.output_count)))[~mask] = predictor
    learners = fits[outer_masks[-1].tobytes()][0]
    assert learners is not None
    return learners, final_tuning, predictors


def _fit_and_predict(data: TrainingData, task: tuple[Mask, float]) -> tuple[Learners | None, Candidates]:
    """Return the learners if the task's mask holds all samples, and the predictors for the samples outside it."""
    is_training, tree_fraction = task
    learners = fit_learners(data, np.flatnonzero(is_training), tree_fraction)
    return learners if is_training.all() else None, learners.predict(data, np.flatnonzero(~is_training))


def _tune(data: TrainingData, chunk: tuple[Indices, Candidates]) -> Tuning:
    return tune_learners(data.link.select_rows(chunk[0]), chunk[1], data.panel_sizes)


def _beats_covariates(data: TrainingData, validation: Validation, model: str) -> bool:
    """Return whether the metric of `model`, or its paired loss, is clearly better than that of the covariates alone."""
    performance = validation.performance.set_index("model")
    if model in performance.index:
        estimate, lower_limit = performance["estimate"][model], performance["ci_lower"][model]
        if estimate - REQUIRED_MARGINS[model] * (estimate - lower_limit) > performance["estimate"][COVARIATES]:
            return True
    predictors = data.link.unscale_predictor(np.array([validation.predictors[name] for name in (COVARIATES, model)]))
    errors = data.link.outcome.family.compute_errors(predictors, validation.folds)
    (gain,), (standard_error,) = compute_clustered_mean(errors[:1] - errors[1:], data.subjects)
    return bool(gain > NORMAL_QUANTILE * standard_error)
