"""The preprocessing pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.data.blocks import resolve_blocks
from engine.data.dataset import Columns, Dataset, FileFlow, Flow
from engine.data.identifiers import PERSONAL_IDENTIFIERS
from engine.data.study import Study
from engine.errors import InputError, create_unknown_name_error
from engine.messages import Message
from engine.outcomes import Outcome
from engine.parallel import NullProgress, Progress, raise_if_cancelled
from engine.preprocessing.cohorts import attach_cohorts, describe_cohorts, fill_unknown_cohorts, resolve_cohort
from engine.preprocessing.columns import drop_derived_taxa, find_derived_taxa, get_non_feature_roles, is_ordinal_text
from engine.preprocessing.duplicate_rows import merge_subjects
from engine.preprocessing.feature_matrix import MAX_LEVELS, FeatureMatrix, describe_imputation
from engine.preprocessing.features import describe_split, fit_energy_adjustments, fit_logarithms, fit_taxa
from engine.preprocessing.follow_up import describe_follow_up, resolve_follow_up
from engine.preprocessing.groups import resolve_groups
from engine.preprocessing.microbiome import TaxonTransform
from engine.preprocessing.outcome import QUALITY_CONTROL, build_outcome, describe_default_event, get_outcome_column
from engine.preprocessing.preprocessor import Preprocessor
from engine.preprocessing.samples import Samples, select_samples
from engine.preprocessing.subjects import get_subject_column, resolve_subject
from engine.preprocessing.target_leakage import find_leaking_columns
from engine.preprocessing.transforms import EnergyAdjustment, apply_log_floors, fit_log_floors
from engine.preprocessing.treatment import check_arms, describe_pooled_arms, move_reference_first
from engine.settings.data import DataSettings
from engine.text import format_count, format_list

ENDPOINT_REASON = "the time or status of an endpoint"
CONSTANT_COVARIATE_REASON = "constant, so there is nothing to adjust for"


@dataclass(frozen=True)
class PreprocessingSummary:
    """Counts of the analysed and the excluded samples and columns."""

    sample_count: int
    feature_count: int
    missing_count: int
    other_roles: tuple[str, ...]  # one for each column that is the outcome, its time, the subject or a covariate
    excluded_samples: Mapping[str, tuple[str, ...]]  # reason -> ids
    excluded_columns: Mapping[str, list[str]]  # reason -> names
    notes: tuple[Message, ...]


class _FittedSteps(NamedTuple):
    taxon_transforms: tuple[TaxonTransform, ...]
    log_floors: dict[str, float]
    energy_adjustments: tuple[EnergyAdjustment, ...]


def fit_preprocessor(study: Study, settings: DataSettings) -> Preprocessor:
    """Return the preprocessor that `settings` give on the training `study`."""
    preprocessor = prepare(study, settings).preprocessor
    assert preprocessor is not None
    return preprocessor


def prepare(study: Study, settings: DataSettings, progress: Progress | None = None) -> Dataset:
    """Fit the preprocessor on `study`, and return the transformed samples with it."""
    study.raise_if_invalid()
    original_settings = settings
    study, settings = resolve_follow_up(study, settings)
    column = get_outcome_column(study, settings)
    study, settings = _resolve_roles(study, settings)
    samples, matrix, covariate_taxa, steps = _fit_features(study, settings, progress or NullProgress())
    rows = samples.rows
    outcome = build_outcome(study, settings, column, rows)
    if len(matrix.names) < 2:
        raise InputError(
            " ".join(
                [
                    f"An interaction needs two features, and the table has {len(matrix.names)}.",
                    *matrix.describe_exclusions(),
                ]
            ),
            "Add a table of features, or use more of the columns.",
        )
    move_reference_first(matrix, settings)
    features, feature_template = matrix.impute(settings.treatment)
    raise_if_cancelled(progress)
    covariate_matrix, covariate_floors = _fit_covariates(study, settings, rows, covariate_taxa)
    covariates, covariate_template = covariate_matrix.impute()
    outcome = attach_cohorts(outcome, covariates, settings.cohort)
    used = {*features.names, *covariates.names}
    numeric_columns = [name for name, column_type in settings.types.items() if column_type == "number" and name in used]
    preprocessor = Preprocessor(
        feature_template,
        covariate_template,
        settings.column_missing,
        {name: study.levels[name] for name in numeric_columns if is_ordinal_text(study, name)},
        frozenset(study.column_kinds).difference(*(transform.sources for transform in steps.taxon_transforms)),
        steps.taxon_transforms,
        steps.log_floors | covariate_floors,
        steps.energy_adjustments,
    )
    groups, group_notes = resolve_groups(study, settings, matrix)
    notes = [*study.notes, *samples.describe_selection(), *matrix.describe_exclusions(), *matrix.notes]
    notes += [*describe_imputation(features.missing), *covariate_matrix.describe_exclusions(), *covariate_matrix.notes]
    notes += [*describe_imputation(covariates.missing), *group_notes]
    subjects = encode_subjects(study, settings, samples)
    if subjects is not None and settings.subject != original_settings.subject:
        notes.append(
            Message(
                "subject_detected",
                t"Rows with the same “{settings.subject}” are treated as one patient, giving "
                t"{format_count(int(subjects.max()) + 1, 'patient')}. If they are not, set “Rows are independent”.",
            )
        )
    notes += describe_cohorts(outcome, original_settings, settings)
    notes += describe_follow_up(study, original_settings, settings, outcome)
    notes += describe_default_event(outcome, settings)
    notes += describe_pooled_arms(study, settings, features)
    if controls := list(filter(QUALITY_CONTROL.fullmatch, outcome.levels)):
        notes.append(
            Message(
                "quality_control_class",
                t"The class {format_list(controls)} looks like quality controls. If so, set “Leave out classes”.",
            )
        )
    if leaking_columns := find_leaking_columns(study, settings):
        notes.append(
            Message(
                "target_leakage",
                t"The outcome can be read off {format_list(leaking_columns)}. Ignore any column that only restates it.",
            )
        )
    return Dataset(
        tuple(study.ids[row] for row in rows.tolist()),
        features,
        _pseudonymize_levels(study, covariates),
        outcome,
        subjects,
        groups,
        study.redact_messages(notes),
        {name: lineage for name in matrix.names if (lineage := matrix.lineages.get(name))},
        _build_flow(study, settings, samples, matrix, covariates, leaking_columns),
        has_personal_ids=study.has_personal_ids,
        preprocessor=preprocessor,
    )


def _resolve_roles(study: Study, settings: DataSettings) -> tuple[Study, DataSettings]:
    """Return the study and the settings with the cohort and the subject detected."""
    resolved = resolve_cohort(study, settings)
    return fill_unknown_cohorts(study, settings, resolved), resolve_subject(study, resolved)


def _pseudonymize_levels(study: Study, covariates: Columns) -> Columns:
    """Number the levels of identifying covariates: the adjustment needs their grouping, and no output their text."""
    levels = {
        index: tuple(f"level {code + 1}" for code in range(len(names)))
        for index, names in covariates.levels.items()
        if study.ignored.get(covariates.names[index]) in PERSONAL_IDENTIFIERS
    }
    return replace(covariates, levels={**covariates.levels, **levels})


def _build_flow(
    study: Study,
    settings: DataSettings,
    samples: Samples,
    matrix: FeatureMatrix,
    covariates: Columns,
    leaking_columns: tuple[str, ...],
) -> Flow:
    files = tuple(
        FileFlow(
            source.path.name if source.cohort else source.block,
            *source.shape,
            len(source.unmatched),
            len(source.duplicates),
        )
        for source in study.sources
        if source.block
    )
    columns = {reason: len(names) for reason, names in matrix.excluded.items()}
    if time_columns := {settings.time, settings.start, settings.last_contact} - {None}:
        columns = {"the follow-up time": len(time_columns)} | columns
    if constant := len(set(settings.covariates)) - len(covariates):
        columns[CONSTANT_COVARIATE_REASON] = constant
    rows = {reason: len(ids) for reason, ids in samples.excluded.items()}
    sizes = len(study.ids), len(study.names)
    return Flow(files, *sizes, rows, columns, settings.subject, matrix.ranks, matrix.merged_taxa, leaking_columns)


def read_outcome(study: Study, settings: DataSettings) -> Outcome:
    """Return the outcome of the selected samples, before exclusions that depend on the features."""
    study, settings = resolve_follow_up(study, settings)
    column = get_outcome_column(study, settings)
    rows = select_samples(
        study, settings, () if study.problem else _find_incomplete_feature_blocks(study, settings)
    ).rows
    return build_outcome(study, settings, column, rows)


def _find_incomplete_feature_blocks(study: Study, settings: DataSettings) -> set[str]:
    """Return the blocks that lack a sample and contribute a feature."""
    roles = get_non_feature_roles(study, settings) if study.absent else {}
    return {block for name, block in study.blocks.items() if block in study.absent and name not in roles}


def summarize_preprocessing(
    study: Study, settings: DataSettings, progress: Progress | None = None
) -> PreprocessingSummary:
    """Count what `prepare` would exclude and impute. No outcome is required."""
    study.raise_if_invalid()
    study, settings = resolve_follow_up(study, settings)
    study, settings = _resolve_roles(study, settings)
    samples, matrix, covariate_taxa, _ = _fit_features(study, settings, progress or NullProgress())
    roles = get_non_feature_roles(study, settings)
    others: tuple[str, ...] = tuple(
        role for name, role in roles.items() if role not in ("ignore", "endpoint") and name in study.column_indices
    )
    others += ("covariate",) * len(covariate_taxa.names)
    missing = np.isnan(matrix.values).T
    notes = (*samples.describe_selection(), *matrix.describe_exclusions(), *matrix.notes, *describe_imputation(missing))
    return PreprocessingSummary(
        len(samples.rows), len(matrix.names), int(missing.sum()), others, samples.excluded, matrix.excluded, notes
    )


def _fit_features(
    study: Study, settings: DataSettings, progress: Progress
) -> tuple[Samples, FeatureMatrix, FeatureMatrix, _FittedSteps]:
    """Return the samples, the features, the prepared taxa that are covariates, and the fitted transforms."""
    _check_roles(study, settings)
    roles = get_non_feature_roles(study, settings)
    samples = select_samples(study, settings, _find_incomplete_feature_blocks(study, settings))
    if not samples.kept.any():
        raise InputError(
            " ".join(["No sample is left.", *samples.describe_selection()]), "Check the outcome and the ids."
        )
    matrix, taxon_transforms = fit_taxa(study, settings, samples.rows, roles)
    raise_if_cancelled(progress)
    log_floors = fit_logarithms(matrix, study, settings)
    steps = _FittedSteps(taxon_transforms, log_floors, fit_energy_adjustments(matrix, study, settings, samples.rows))
    is_free_text = matrix.find_free_text()
    missing = np.isnan(matrix.values)
    unusable = {**matrix.unusable_samples, "with no feature measured": missing.all(axis=0) & (len(missing) > 1)}
    matrix.drop_samples(samples, unusable)
    check_arms(matrix, settings)
    matrix.pool_rare_levels(skip=is_free_text | np.array([name == settings.treatment for name in matrix.names], bool))
    _check_derived_taxa(study, settings, matrix)
    adjusted_for, ignored = (
        set(find_derived_taxa(study, settings, names)) for names in (settings.covariates, settings.ignore)
    )
    covariate_taxa = matrix.select_features([name for name in matrix.names if name in adjusted_for])
    matrix.drop_features(
        {
            "adjusted for": np.array([name in adjusted_for for name in matrix.names], bool),
            "ignored by you": np.array([name in ignored for name in matrix.names], bool),
            "free text or codes": is_free_text,
            f"over {settings.max_missing:.0%} empty": np.isnan(matrix.values).sum(axis=1)
            > settings.max_missing * len(samples.rows),
            "constant": matrix.find_constant(),
        }
    )
    matrix.excluded.pop("adjusted for", None)
    matrix.notes[:0] = describe_split(study, settings)
    if endpoint_columns := [name for name, role in roles.items() if role == "endpoint"]:
        matrix.excluded[ENDPOINT_REASON] = endpoint_columns
    user_ignored = set(settings.ignore)
    for name in study.names if "ignore" in roles.values() else ():
        if roles.get(name) == "ignore":
            reason = "ignored by you" if name in user_ignored else study.ignored.get(name, "ignored by you")
            matrix.excluded.setdefault(reason, []).append(name)
    return samples, matrix, covariate_taxa, steps


def _check_derived_taxa(study: Study, settings: DataSettings, matrix: FeatureMatrix) -> None:
    filtered = {name for names in matrix.excluded.values() for name in names}
    for name in find_derived_taxa(study, settings, (*settings.ignore, *settings.covariates)):
        if name not in matrix.names and name not in filtered:
            raise create_unknown_name_error(
                "column, block or taxon", name, (*matrix.names, *study.names, *study.block_names)
            )


def _check_roles(study: Study, settings: DataSettings) -> None:
    for name in (*drop_derived_taxa(study, settings).covariates, *settings.types, *settings.column_missing):
        study.get_column_index(name)
    columns = settings.outcome, settings.time, settings.subject, settings.treatment, *set(settings.covariates)
    assigned = [name for name in columns if name is not None]
    if duplicates := [name for name in assigned if assigned.count(name) > 1]:
        raise InputError(
            f"“{duplicates[0]}” has two roles among outcome, subject, treatment and “adjust for”.",
            "Give each column one role.",
        )


def _fit_covariates(
    study: Study, settings: DataSettings, rows: NDArray[np.intp], taxa: FeatureMatrix
) -> tuple[FeatureMatrix, dict[str, float]]:
    """Return the covariates, including the prepared `taxa`, and the floor of each logged column."""
    matrix = FeatureMatrix.from_study(
        study, settings, list(dict.fromkeys(drop_derived_taxa(study, settings).covariates)), rows
    )
    floors = fit_log_floors(matrix, set(settings.log))
    apply_log_floors(matrix, floors)
    matrix.extend([taxa] if taxa.names else [], resolve_blocks(study, settings.blocks).names)
    return check_covariates(matrix, settings.cohort), floors


def check_covariates(matrix: FeatureMatrix, cohort: str | None) -> FeatureMatrix:
    """Return `matrix` without its constant columns. Raise InputError for free text, except in `cohort`."""
    for name in compress(matrix.names, matrix.find_free_text()):
        if name == cohort and len(matrix.levels[name]) <= matrix.values.shape[1] / 2:
            continue
        raise InputError(
            f"“{name}” has {len(matrix.levels[name]):,} different levels, too many to adjust for.",
            f"If it names the patient, make it the subject. Otherwise group it into {MAX_LEVELS} levels or so.",
        )
    matrix.drop_features({CONSTANT_COVARIATE_REASON: matrix.find_constant()})
    return matrix


def encode_subjects(study: Study, settings: DataSettings, samples: Samples) -> NDArray[np.intp] | None:
    """Return the subject index of each selected sample, or None if no subject repeats."""
    subject, rows = get_subject_column(study, settings), samples.rows
    distinct, subjects = np.unique(rows if subject is None else subject.values[rows], return_inverse=True)
    if samples.clusters is not None:
        distinct, subjects = np.unique(merge_subjects(subjects, samples.clusters[rows]), return_inverse=True)
    return subjects if len(distinct) < len(rows) else None
