"""The `lasso` method on a whole data set."""

from dataclasses import replace

import numpy as np
import pandas as pd

from engine.data.cohort_folds import assign_cohort_folds
from engine.data.dataset import Dataset
from engine.errors import InputError
from engine.messages import UNUSED_SETTING, Message
from engine.methods.lasso.grouping import FeatureSets, Grouping, group_terms, resolve_group_source
from engine.methods.lasso.model import TOLERANCE, Fitted, Model
from engine.methods.lasso.result import SUPERVISED_SOURCES, Curve, GroupSource, Lasso
from engine.methods.lasso.stability import count_selections
from engine.methods.lasso.validation import Folds, assign_folds, choose_step
from engine.parallel import Workers
from engine.preprocessing.terms import Floats, Terms
from engine.settings import Settings
from engine.text import format_count

STEPS_PER_DECADE = 20
MAX_STEPS = 61
EXTENSION_STEPS = 10  # the path is extended by this many lambdas until the error stops decreasing
EARLY_STOPPING_STEPS = 4  # lambdas
MIN_IMPROVEMENT = 0.05  # in standard errors, over EARLY_STOPPING_STEPS
SMALL_TABLE_CELLS = 200_000  # a smaller table gets a longer initial path, which is cheap
MIN_PATIENTS = 6
STAGE = "Fitting the lasso"


def fit_lasso(dataset: Dataset, settings: Settings, derived_groups: FeatureSets, workers: Workers) -> Lasso:
    """Fit the regularisation path, choose lambda and estimate performance.

    `derived_groups` holds the modules or confirmed pairs if `settings.group_by` names them.
    """
    source = resolve_group_source(dataset, settings)
    pairs = list(derived_groups.values()) if source == "pairs" else []
    terms = Terms.from_features(dataset.features, settings.log_skewed, pairs)
    grouping = group_terms(dataset, terms, source, derived_groups, workers.slice_progress(0, 0.15), settings.log_skewed)
    model = _create_model(dataset, terms, grouping, settings)
    all_rows, setup_workers = np.arange(len(dataset.samples)), workers.slice_progress(0.15, 0.15)
    max_lambda = setup_workers.call(STAGE, lambda: model.build_design(all_rows).largest_lambda)
    lambdas, given_step = _create_lambda_grid(max_lambda, settings.lam)
    has_seen_outcome = source in SUPERVISED_SOURCES
    resamples = 0 if has_seen_outcome or dataset.patient_count < MIN_PATIENTS else settings.resamples
    fitting = workers.slice_progress(0.15, 0.15 + 0.85 * 20 / (20 + resamples))

    notes = _create_setting_notes(dataset, settings, source)
    length = min(
        len(lambdas),
        max(given_step + 1, (2 if dataset.features.values.size < SMALL_TABLE_CELLS else 1) * EXTENSION_STEPS + 1),
    )
    curve, performance, chosen = None, None, given_step
    if not max_lambda:
        notes.append(
            Message(
                "nothing_to_select",
                "The lasso has nothing to select: the covariates leave nothing of the outcome to explain.",
            )
        )
    elif dataset.patient_count < MIN_PATIENTS:
        notes.append(
            Message(
                "too_few_patients_to_resample",
                t"Cross-validating or resampling the lasso takes at least {MIN_PATIENTS} patients.",
            )
        )
    elif not (has_seen_outcome and settings.lam):
        count = min(settings.folds, dataset.patient_count // 2)
        if (sample_folds := assign_cohort_folds(dataset, nesting=2)) is None:
            sample_folds = assign_folds(dataset, count, np.random.default_rng([settings.seed, 2]))
        folds = Folds(model, sample_folds)
        curve, predicted, converged = _cross_validate(folds, lambdas, length, fitting.slice_progress(0, 0.4))
        length = len(curve.error)
        if settings.lam is None:
            chosen = choose_step(curve, settings.lambda_rule)
            notes += _create_curve_notes(curve, chosen, converged)
            if chosen and not has_seen_outcome:
                performance = folds.estimate_performance(
                    lambdas[:length], predicted, settings.lambda_rule, fitting.slice_progress(0.4, 0.9)
                )
    lambdas = lambdas[:length]

    def fit_path() -> Fitted:
        return model.solve(model.build_design(all_rows), lambdas, TOLERANCE)

    fitted = fitting.slice_progress(0.9, 1).call(STAGE, fit_path)
    resampling = replace(workers, start=fitting.stop)
    family = dataset.outcome.family
    return Lasso(
        alpha=settings.alpha,
        loss=family.lasso_loss,
        response=family.describe_linear_predictor(),
        classes=family.output_levels,
        terms=terms.to_table(fitted.scaling),
        group_source=source,
        group_names=model.grouping.names,
        slot_terms=model.grouping.slot_terms,
        slot_groups=model.grouping.slot_groups,
        lambdas=lambdas,
        active=fitted.active,
        path=fitted.path,
        unpenalised_terms=_prepend_intercept(model.covariates.to_table(fitted.covariate_scaling)),
        unpenalised=fitted.unpenalised,
        converged=fitted.converged,
        chosen=chosen,
        rule="given" if settings.lam else settings.lambda_rule,
        curve=None if has_seen_outcome else curve,
        performance=performance,
        stability=count_selections(model, lambdas, resamples, settings.seed, resampling) if resamples else None,
        notes=tuple(notes),
    )


def add_selection_frequencies(dataset: Dataset, lasso: Lasso, settings: Settings, workers: Workers) -> Lasso:
    """Return `lasso` with selection frequencies from `settings.resamples` half-samples."""
    if lasso.has_seen_outcome:
        raise InputError(
            "These groups were made from the outcome, so resampling would be optimistic.", "Use other groups."
        )
    if dataset.patient_count < MIN_PATIENTS:
        raise InputError(f"Resampling takes at least {MIN_PATIENTS} patients.", "Use a larger table.")
    grouping = Grouping(lasso.group_names, lasso.slot_terms, lasso.slot_groups)
    model = _create_model(dataset, Terms.from_features(dataset.features, settings.log_skewed), grouping, settings)
    return replace(lasso, stability=count_selections(model, lasso.lambdas, settings.resamples, settings.seed, workers))


def _create_model(dataset: Dataset, terms: Terms, grouping: Grouping, settings: Settings) -> Model:
    return Model(
        dataset, terms, Terms.from_covariates(dataset.covariates, settings.log_skewed), grouping, settings.alpha
    )


def _create_lambda_grid(max_lambda: float, given_lambda: float | None) -> tuple[Floats, int]:
    """Return lambdas descending from `max_lambda`, and the index of `given_lambda` among them."""
    if not max_lambda:
        return np.array([given_lambda or 1.0]), 0
    # Rounded, so that a displayed lambda can be re-entered exactly; raised slightly, so the first model is empty.
    lambdas = np.array(
        [float(f"{lam:.3g}") for lam in 1.006 * max_lambda * 10 ** -(np.arange(MAX_STEPS) / STEPS_PER_DECADE)]
    )
    if given_lambda is None:
        return lambdas, 0
    lambdas = np.unique(np.append(lambdas, given_lambda))[::-1].copy()
    return lambdas, int(np.argmax(lambdas == given_lambda))


def _cross_validate(folds: Folds, lambdas: Floats, length: int, workers: Workers) -> tuple[Curve, Floats, bool]:
    """Return the error curve, the out-of-fold predictions, and whether the fits up to the minimum converged.

    Start with the first `length` lambdas. Smaller ones are expensive, and are added only while the error decreases.
    """
    predicted, converged = folds.predict_out_of_fold(lambdas[:length], True, workers.slice_progress(0, 0.5))
    workers = workers.slice_progress(0.5, 1)
    while _is_decreasing(curve := folds.compute_curve(predicted)) and len(predicted) < len(lambdas):
        new_predictions, have_converged = folds.predict_out_of_fold(
            lambdas[len(predicted) :][:EXTENSION_STEPS], False, workers.slice_progress(0, 0.5)
        )
        predicted, converged = np.concatenate([predicted, new_predictions]), np.concatenate([converged, have_converged])
        workers = workers.slice_progress(0.5, 1)
    return curve, predicted, bool(converged[: curve.best + 1].all())


def _is_decreasing(curve: Curve) -> bool:
    gain = curve.error[:-EARLY_STOPPING_STEPS].min() - curve.error[curve.best]
    return bool(gain > MIN_IMPROVEMENT * curve.standard_error[curve.best])


def _create_curve_notes(curve: Curve, chosen: int, converged: bool) -> list[Message]:
    notes = []
    if not converged:
        notes.append(
            Message(
                "folds_not_converged",
                "Some of the lasso's cross-validation fits did not converge, so its lambda may not be the best.",
            )
        )
    if chosen == len(curve.error) - 1 and _is_decreasing(curve):
        notes.append(
            Message("error_still_falling", "The lasso's error was still falling at the smallest lambda tried.")
        )
    return notes


def _create_setting_notes(dataset: Dataset, settings: Settings, source: GroupSource) -> list[Message]:
    notes = []
    if settings.group_by and dataset.groups and (settings.groups or source != "taxonomy"):
        notes.append(
            Message(
                "groups_not_used",
                t"The groups given for {format_count(len(dataset.groups), 'feature')} were not used, "
                t"as “Group by” is {source}.",
            )
        )
    if source in SUPERVISED_SOURCES and settings.resamples:
        notes.append(
            Message(
                UNUSED_SETTING,
                "“Resamples” had no effect: it would be optimistic for groups that were made from the outcome.",
            )
        )
    if settings.lam and settings.lambda_rule != Settings.model_fields["lambda_rule"].default:
        notes.append(Message(UNUSED_SETTING, "“Choose lambda by” had no effect, as lambda was given."))
    if settings.between or settings.against or settings.involving or settings.pairs:
        notes.append(
            Message("lasso_not_narrowed", "The lasso looks at every feature: narrowing the search concerns pairs only.")
        )
    return notes


def _prepend_intercept(covariates: pd.DataFrame) -> pd.DataFrame:
    intercept = {"feature": "intercept", "level": "", "scale": "intercept", "floor": np.nan, "mean": 0.0, "sd": 1.0}
    return pd.concat([pd.DataFrame([intercept]), covariates], ignore_index=True)
