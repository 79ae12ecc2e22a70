"""Preprocessing: convert a `Study` and its `DataSettings` to a `Dataset`."""

from engine.preprocessing.outcome import count_outcome_levels, suggest_outcome
from engine.preprocessing.pipeline import (
    PreprocessingSummary,
    fit_preprocessor,
    prepare,
    read_outcome,
    summarize_preprocessing,
)
from engine.preprocessing.second_cohort import prepare_second_cohort
from engine.preprocessing.settings_reconciliation import get_outcome_reset, reconcile_settings
from engine.preprocessing.subjects import ID_STEM, find_subject_columns
from engine.preprocessing.target_leakage import find_leaking_columns

__all__ = [
    "ID_STEM",
    "PreprocessingSummary",
    "count_outcome_levels",
    "find_leaking_columns",
    "find_subject_columns",
    "fit_preprocessor",
    "get_outcome_reset",
    "prepare",
    "prepare_second_cohort",
    "read_outcome",
    "reconcile_settings",
    "suggest_outcome",
    "summarize_preprocessing",
]
