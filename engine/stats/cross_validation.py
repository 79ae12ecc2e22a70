"""Stratified assignment of subjects to folds. `subjects` holds each sample's subject index, without gaps."""

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]

MIN_SUBJECTS, MIN_LIMITING_SUBJECTS = 20, 5  # for a selection of features by cross-validation
MIN_SUBJECTS_TEXT = f"It takes at least {MIN_SUBJECTS}, and {MIN_LIMITING_SUBJECTS} in each class or with the event."


def count_classes(subjects: Indices, classes: Indices, class_count: int) -> Indices:
    """Return the number of samples of each subject in each class: (subjects, classes)."""
    counts = np.zeros((subjects.max() + 1, class_count), np.intp)
    np.add.at(counts, (subjects, classes), 1)
    return counts


def stratify_by_class(class_counts: Indices) -> Indices:
    """Return each subject's stratum from `count_classes`: its modal class, and whether it has several classes."""
    return 2 * class_counts.argmax(axis=1) + (np.count_nonzero(class_counts, axis=1) > 1)


def stratify_by_value(
    subjects: Indices, values: NDArray[np.float64], fold_count: int, random: np.random.Generator
) -> Indices:
    """Return each subject's stratum: a run of `fold_count` subjects with adjacent means of `values` (samples,)."""
    means = np.bincount(subjects, values) / np.bincount(subjects)
    return np.lexsort((random.permutation(len(means)), means)).argsort() // fold_count


def assign_stratified_folds(strata: Indices, sort_keys: NDArray[np.number], fold_count: int) -> Indices:
    """Return each subject's fold index in `range(fold_count)`; the random `sort_keys` order a stratum's subjects."""
    folds = np.empty(len(strata), np.intp)
    folds[np.lexsort((sort_keys, strata))] = np.arange(len(strata)) % fold_count
    return folds


def compute_clustered_mean(values: NDArray[np.float64], subjects: Indices) -> tuple[NDArray, NDArray]:
    """Return the mean of each row of `values` (rows, samples), and its standard error clustered by subject."""
    mean, subject_count = values.mean(axis=1), len(np.unique(subjects))
    sums = np.array([np.bincount(subjects, row) for row in values - mean[:, None]])
    return mean, np.sqrt((sums**2).sum(axis=1) * subject_count / max(subject_count - 1, 1)) / len(subjects)
