"""Consistency checks on a project's shapes and indices, so that no view indexes out of range."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Columns, Dataset
from engine.data.study import Study
from engine.methods.evidence.result import VERDICTS
from engine.project.model import Project
from engine.results.result import POST_HOC
from engine.storage.checks import are_all_known, are_in_range, require_consistent


def _are_codes(values: NDArray[np.float64], levels: Sequence[str]) -> bool:
    known = values[~np.isnan(values)]
    return are_in_range(known, len(levels)) and not (known % 1).any()


def _are_distinct(names: Sequence[str]) -> bool:
    return len(set(names)) == len(names)


def check_studies(project: Project) -> None:
    for study in filter(None, (project.study, project.earlier_study)):
        _check_study(study)


def _check_study(study: Study) -> None:
    require_consistent(study.values.shape == (len(study.ids), len(study.names)), "the table, its ids and its headings")
    require_consistent(_are_distinct(study.ids) and _are_distinct(study.names), "the table's ids and headings")
    column_keys = (
        study.levels,
        study.ordered,
        study.ignored,
        study.taxa,
        study.withheld,
        filter(None, [study.repeated_id]),
    )
    require_consistent(
        are_all_known(column_keys, study.column_indices) and study.blocks.keys() == study.column_indices.keys(),
        "the columns",
    )
    require_consistent(
        all(_are_codes(study.get_column(name), levels) for name, levels in study.levels.items()), "cells and levels"
    )
    require_consistent(
        all(len(absent) == len(study.ids) for absent in study.absent.values()), "the files and the samples"
    )
    require_consistent(
        all(len(source.shape) == 2 and source.format for source in study.sources), "the files and their sizes"
    )


def _check_columns(columns: Columns, sample_count: int) -> None:
    count = len(columns)
    require_consistent(
        columns.values.shape == columns.missing.shape == (sample_count, count), "the prepared table and its names"
    )
    require_consistent(
        len(columns.blocks) == len(columns.transforms) == count and _are_distinct(columns.names), "the features' names"
    )
    require_consistent(len(columns.files) in (0, count), "the features' files")
    require_consistent(are_in_range(list(columns.levels), count), "the features and their levels")
    require_consistent(
        all(_are_codes(columns.values[:, index], levels) for index, levels in columns.levels.items()),
        "values and levels",
    )


def _check_dataset(dataset: Dataset) -> None:
    sample_count, outcome = len(dataset.samples), dataset.outcome
    _check_columns(dataset.features, sample_count)
    _check_columns(dataset.covariates, sample_count)
    if preprocessor := dataset.preprocessor:
        _check_columns(preprocessor.features, 1)
        _check_columns(preprocessor.covariates, 1)
        require_consistent(preprocessor.features.names == dataset.features.names, "the preprocessor and the features")
        require_consistent(
            all(len(step.taxa) == len(step.feature_names) for step in preprocessor.taxon_transforms), "the taxa"
        )
        require_consistent(
            all(step.slopes.keys() == step.means.keys() for step in preprocessor.energy_adjustments), "the regressions"
        )
    require_consistent(
        len(outcome.values) == sample_count > 0 and np.isfinite(outcome.values).all(), "the outcome and the samples"
    )
    require_consistent(
        not outcome.family.has_levels or _are_codes(outcome.values, outcome.levels), "the outcome and its levels"
    )
    require_consistent(outcome.event in (None, *outcome.levels), "the outcome and its event")
    times = outcome.times
    require_consistent(
        (times is None) != ("time" in outcome.family.setting_names)
        and (times is None or (times.shape == outcome.values.shape and np.isfinite(times).all())),
        "the outcome and its times",
    )
    if outcome.cohorts is not None or outcome.cohort_name is not None:
        covariates = dataset.covariates
        columns = {covariates.names[index]: covariates.values[:, index] for index in covariates.levels}
        require_consistent(
            outcome.cohort_name in columns and np.array_equal(outcome.cohorts, columns[outcome.cohort_name]),  # type: ignore[arg-type]
            "the cohorts and the covariates",
        )
    if dataset.subjects is not None:
        require_consistent(
            len(dataset.subjects) == sample_count and are_in_range(dataset.subjects, sample_count),
            "subjects and samples",
        )


def check_result(project: Project) -> None:
    if (result := project.result) is None:
        require_consistent(project.replication is None and project.earlier_study is None, "the results")
        return
    require_consistent(result.settings.outcome in project.analysed_study.column_indices, "the table and the outcome")
    _check_dataset(result.dataset)
    features = result.dataset.features
    require_consistent(
        features.treatment in (None, *(features.names[index] for index in features.levels)),
        "the treatment and its arms",
    )
    count, search = len(result.dataset.features), result.search
    require_consistent(len(search.left) == len(search.right) == count, "the search and the features")
    require_consistent(
        search.named is None or (search.named.shape[1] == 2 and are_in_range(search.named, count)), "the named pairs"
    )
    require_consistent(
        {*result.interactions["evidence"].unique()} <= {*VERDICTS, POST_HOC}, "the interactions and their verdicts"
    )
    for method, output in result.iterate_outputs():
        method.check_output(output, result)
