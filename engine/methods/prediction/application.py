"""Prediction for new samples with the stored preprocessor and models. Nothing is refitted."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.dataset import Columns, Dataset
from engine.data.study import Study
from engine.errors import InputError
from engine.io.dataframes import create_study
from engine.messages import Message, quote_ids
from engine.methods.prediction.compatibility import MAX_UNUSABLE_IMPORTANCE, check_columns
from engine.methods.prediction.links import Link, create_link
from engine.methods.prediction.result import COVARIATES, FULL, PANEL, Prediction, Validation
from engine.methods.prediction.terms import stack_columns
from engine.preprocessing import prepare_second_cohort
from engine.settings import Settings
from engine.stats.cross_validation import Indices
from engine.stats.glm import Floats
from engine.stats.intervals import renumber_subjects
from engine.text import format_count

MIN_VALIDATION_SUBJECTS = 2  # limiting subjects
ROUTINE_CODES = {"missing_values_imputed", "not_validated"}  # of notes that emit no warning


class PredictionWarning(UserWarning):
    """The new table differs from the training table, or the model did not validate."""


@dataclass(frozen=True, eq=False)
class ExternalValidation:
    validation: Validation
    link: Link  # bound to the new samples that have an outcome
    subjects: Indices

    @property
    def heading(self) -> str:
        return f"External validation in {format_count(int(self.subjects.max()) + 1, 'patient')}"


@dataclass(frozen=True, eq=False)
class NewPredictions:
    table: pd.DataFrame  # indexed by sample id; the panel's columns have the prefix "panel_"
    notes: tuple[Message, ...]  # unredacted
    external: ExternalValidation | None  # if the study has the outcome

    def to_export_table(self) -> pd.DataFrame:
        return self.table.reset_index(allow_duplicates=True)


def predict_table(
    table: pd.DataFrame | Study, prediction: Prediction | None, dataset: Dataset, settings: Settings
) -> pd.DataFrame:
    """See `Result.predict`."""
    study = table if isinstance(table, Study) else create_study(table)
    predictions = predict_study(study, prediction, dataset, settings)
    notes = study.redact_messages(predictions.notes) if study.has_personal_ids else predictions.notes
    for note in notes:
        if note.code not in ROUTINE_CODES:
            warnings.warn(str(note), PredictionWarning, stacklevel=3)
    frame = predictions.table if isinstance(table, Study) else predictions.table.set_axis(table.index)
    frame.attrs["notes"] = list(map(str, notes))
    frame.attrs["validation"] = predictions.external.validation.build_summary() if predictions.external else None
    return frame


def predict_study(study: Study, prediction: Prediction | None, dataset: Dataset, settings: Settings) -> NewPredictions:
    """Apply the `prediction` that was trained on `dataset` with `settings` to every sample of `study`."""
    if prediction is None or dataset.preprocessor is None:
        raise InputError("This result has no prediction model.", "Run the analysis with the method “prediction”.")
    if (predictor := prediction.predictor) is None:
        raise InputError(prediction.notes[0], "Analyse more patients.")
    if not study.ids:
        raise InputError("The table has no rows.", "Give a row for each patient.")
    preprocessor, link = dataset.preprocessor, create_link(dataset.outcome)
    matrix = preprocessor.compute_matrix(study, np.arange(len(study.ids)))
    features, covariates = matrix.encode(preprocessor.features), matrix.encode(preprocessor.covariates)
    values, missing = stack_columns(features, covariates), np.hstack([features.missing, covariates.missing])
    importance = predictor.full.compute_importance(len(values))
    cohort_notes = _exempt_cohort(dataset, covariates, importance, missing)
    notes, is_absent = check_columns(dataset, matrix, importance)
    notes += cohort_notes
    if count := int(missing[:, (importance > 0) & ~is_absent].sum()):
        text = t"{format_count(count, 'missing value')} imputed with the training median or mode."
        notes.append(Message("missing_values_imputed", text))

    predictors = {FULL: predictor.full.predict(values, link)}
    predictors[FULL][is_unscored := missing @ importance > MAX_UNUSABLE_IMPORTANCE] = np.nan
    if is_unscored.any():
        count, ids = int(is_unscored.sum()), quote_ids([study.ids[row] for row in np.flatnonzero(is_unscored)])
        text = t"No prediction for {format_count(count, 'sample')} with too many missing values: {ids}."
        notes.append(Message("samples_not_predicted", text))
    columns = link.build_columns(predictors[FULL])
    if panel := predictor.panel:
        predictors[PANEL] = panel.predict(values)
        is_incomplete = is_unscored | (missing[:, panel.columns].mean(axis=1) > MAX_UNUSABLE_IMPORTANCE)
        by_panel = link.build_columns(np.where(is_incomplete[:, None], np.nan, predictors[PANEL]))
        columns |= {f"panel_{name}": column for name, column in by_panel.items()}
    if len(covariates):
        predictors[COVARIATES] = predictor.covariates.predict(values)
    table = pd.DataFrame(columns, pd.Index(study.ids, name=study.id_name))

    external = None
    if settings.outcome in study.column_indices and not np.isnan(study.get_column(settings.outcome)).all():
        try:
            external = _validate_externally(study, dataset, settings, predictors, is_unscored)
        except InputError as error:
            notes.append(Message("not_validated", t"No external validation: {error.cause}"))
    notes += [note for note in prediction.notes if note.code == "prediction_uninformative"]
    return NewPredictions(np.exp(table) if settings.log_outcome else table, (*study.notes, *notes), external)


def describe_columns(dataset: Dataset, settings: Settings) -> str:
    """Return what the columns of `NewPredictions.table` hold."""
    meaning = create_link(dataset.outcome).describe_prediction()
    if settings.log_outcome:
        meaning = f"geometric mean of {settings.outcome}"
    elif dataset.outcome.times is not None:
        meaning = f"risk score (the log cumulative hazard), and the next column the {meaning}"
    return f"“prediction” is the {meaning}, from the full model. Any columns that begin with “panel” are the panel's."


def _exempt_cohort(
    dataset: Dataset, covariates: Columns, importance: Floats, missing: NDArray[np.bool_]
) -> list[Message]:
    """Clear the cohort's entries of `importance` and `missing` in place, since new patients need no known cohort."""
    if (name := dataset.outcome.cohort_name) is None:
        return []
    index = covariates.names.index(name)
    column, is_unknown = len(dataset.features) + index, covariates.missing[:, index].copy()
    importance[column], missing[:, column] = 0, False
    importance /= importance.sum() or 1
    if not is_unknown.any():
        return []
    text = (
        t"{format_count(int(is_unknown.sum()), 'sample')} from no known “{name}” got the baseline of the largest "
        t"training cohort. Their order holds, but the level of the predictions may not."
    )
    return [Message("unknown_cohort", text)]


def _validate_externally(
    study: Study, dataset: Dataset, settings: Settings, predictors: dict[str, Floats], is_unscored: NDArray[np.bool_]
) -> ExternalValidation:
    cohort = prepare_second_cohort(study, dataset, settings)
    rows = pd.Index(study.ids).get_indexer(cohort.samples)
    scored = np.flatnonzero(~is_unscored[rows])
    link = create_link(dataset.outcome, cohort.outcome.select_rows(scored))
    subjects = renumber_subjects(cohort.patients[scored])
    if len(np.unique(link.outcome.values)) + (link.outcome.times is not None) < 2 or (
        link.outcome.family.count_limiting_subjects(subjects) < MIN_VALIDATION_SUBJECTS
    ):
        raise InputError("Too few patients have each outcome.", "")
    selected = {model: predictor[rows[scored]] for model, predictor in predictors.items()}
    return ExternalValidation(
        Validation.from_predictors(selected, link, link.create_external_folds(), subjects), link, subjects
    )
