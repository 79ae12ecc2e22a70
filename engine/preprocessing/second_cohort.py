"""The dataset of a second cohort, prepared with the first cohort's preprocessor."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from engine.data.dataset import Dataset
from engine.data.study import Study
from engine.errors import InputError
from engine.outcomes import Outcome
from engine.preprocessing.cohorts import attach_cohorts
from engine.preprocessing.columns import find_matching_levels, recode_levels
from engine.preprocessing.feature_matrix import describe_imputation
from engine.preprocessing.follow_up import resolve_follow_up
from engine.preprocessing.outcome import build_outcome, get_outcome_column
from engine.preprocessing.pipeline import check_covariates, encode_subjects
from engine.preprocessing.samples import select_samples
from engine.preprocessing.settings_reconciliation import reconcile_settings
from engine.preprocessing.subjects import resolve_subject
from engine.settings.data import DataSettings
from engine.text import format_list


def prepare_second_cohort(study: Study, first: Dataset, settings: DataSettings) -> Dataset:
    """Return the features of `first` that `study` has, of which some may be constant. `settings` produced `first`."""
    study.raise_if_invalid()
    if (preprocessor := first.preprocessor) is None:
        raise InputError("The preprocessing of this result cannot be reproduced.", "Run the analysis again.")
    if first.outcome.times is not None:  # without a column of this name, the cohort's own follow-up is detected
        time = settings.time or (first.outcome.time_name if first.outcome.time_name in study.column_indices else None)
        settings = settings.model_copy(update={"outcome": first.outcome.name, "time": time})
    required = settings.outcome, settings.time, settings.start, settings.last_contact
    _require_columns([name for name in required if name is not None], study.column_indices)
    required_covariates = set(settings.covariates) - {first.outcome.cohort_name}  # not those that were detected
    study, settings = resolve_follow_up(study, _adapt_settings(study, first.outcome, settings))
    files = {study.blocks[name] for name in first.features.names if name in study.column_indices}
    samples = select_samples(study, settings, files)
    if not samples.kept.any():
        raise InputError(
            " ".join(["No sample is left.", *samples.describe_selection()]), "Check the outcome and the ids."
        )
    matrix = preprocessor.compute_matrix(study, samples.rows)
    matrix.drop_samples(samples, matrix.unusable_samples)
    is_measured = ~np.isnan(matrix.values).all(axis=1)
    measured = {name for name, flag in zip(matrix.names, is_measured, strict=True) if flag} - matrix.absent
    cohort = first.outcome.cohort_name
    covariate_names = [name for name in first.covariates.names if name in measured]
    _require_columns([name for name in first.covariates.names if name in required_covariates], measured)
    features = matrix.encode(preprocessor.features.select_columns(measured))
    # The test fits its own covariate effects, so they keep this cohort's levels, such as its own sites.
    covariates = check_covariates(matrix.select_features(covariate_names), cohort)
    outcome = _match_outcome(
        build_outcome(study, settings, get_outcome_column(study, settings), samples.rows), first.outcome
    )
    notes = [
        *study.notes,
        *samples.describe_selection(),
        *describe_imputation(features.missing),
        *covariates.describe_exclusions(),
    ]
    covariate_columns = covariates.impute()[0]
    return Dataset(
        tuple(study.ids[row] for row in samples.rows.tolist()),
        features,
        covariate_columns,
        attach_cohorts(outcome, covariate_columns, cohort),
        encode_subjects(study, settings, samples),
        notes=study.redact_messages(notes),
    )


def _require_columns(names: Sequence[str], available: Collection[str]) -> None:
    if absent := [name for name in names if name not in available]:
        raise InputError(
            f"The second cohort has no column {format_list(absent)}.",
            "It needs the same outcome and the same columns to adjust for, under the same names.",
        )


def _adapt_settings(study: Study, outcome: Outcome, settings: DataSettings) -> DataSettings:
    changes = reconcile_settings(study, settings) | {
        "leave_out_samples": (),  # the same id in another cohort is another patient
        **outcome.family.get_cohort_settings(),
    }
    return resolve_subject(study, settings.model_copy(update=changes))


def _match_outcome(outcome: Outcome, first: Outcome) -> Outcome:
    if not first.levels or first.times is not None:
        return outcome
    if unknown := [level for level in outcome.levels if not find_matching_levels(level, first.levels)]:
        raise InputError(
            f"In the second cohort, “{first.name}” has levels that the first lacks: {format_list(unknown)}.",
            f"Use the first cohort's levels ({format_list(first.levels)}), or remove those rows.",
        )
    return replace(first, values=recode_levels(outcome.values, outcome.levels, first.levels))
