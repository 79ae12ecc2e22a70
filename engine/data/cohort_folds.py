"""Folds that leave out whole cohorts."""

from itertools import combinations

import numpy as np

from engine.data.dataset import Dataset
from engine.stats.cross_validation import Indices

MAX_COHORT_FOLDS, GROUPED_FOLDS = 10, 5  # more than MAX_COHORT_FOLDS cohorts are grouped into GROUPED_FOLDS folds
MIN_TRAINING_SUBJECTS = 10  # limiting subjects
MIN_TRAINING_FRACTION = 0.2


def assign_cohort_folds(dataset: Dataset, nesting: int = 1) -> Indices | None:
    """Return each sample's fold index (samples,), with each cohort in one fold.

    Returns None if there is one cohort, if a subject is in several, or if leaving out `nesting` folds at once would
    leave too little to fit a model to.
    """
    outcome, subjects = dataset.outcome, dataset.patients
    if outcome.cohorts is None:
        return None
    _, folds, sizes = np.unique(outcome.cohorts, return_inverse=True, return_counts=True)
    if len(np.unique(subjects * len(sizes) + folds)) > dataset.patient_count:
        return None
    if len(sizes) > MAX_COHORT_FOLDS:
        totals, assigned = np.zeros(GROUPED_FOLDS), np.empty(len(sizes), np.intp)
        for cohort in np.argsort(-sizes, kind="stable"):
            assigned[cohort] = totals.argmin()
            totals[assigned[cohort]] += sizes[cohort]
        folds = assigned[folds]
    for left_out in combinations(range(folds.max() + 1), nesting):
        is_training = ~np.isin(folds, left_out)
        if is_training.mean() < MIN_TRAINING_FRACTION / nesting:
            return None
        training = outcome.select_rows(is_training)
        lacks_level = bool(outcome.levels) and len(np.unique(training.values)) < len(np.unique(outcome.values))
        training_subjects = np.unique(subjects[is_training], return_inverse=True)[1]
        if lacks_level or training.family.count_limiting_subjects(training_subjects) < MIN_TRAINING_SUBJECTS:
            return None
    return folds


def describe_cohort_folds(dataset: Dataset, folds: Indices | None) -> list[str]:
    """Return the report's sentence on `folds`, which are from `assign_cohort_folds`; none if there is one cohort."""
    if dataset.outcome.cohorts is None:
        return []
    if folds is None:
        return ["The folds mixed the cohorts, which were too few or too small to be left out, or shared patients."]
    is_grouped = folds.max() + 1 < len(dataset.cohort_names)
    return [f"Each fold left out {'a group of whole cohorts' if is_grouped else 'one whole cohort'}."]
