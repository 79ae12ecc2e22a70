"""Training samples for the module search, with fold assignment and permutation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.methods.network.adjustment import Adjustment
from engine.methods.network.binning import bin_columns, rank_levels_by_frequency
from engine.outcomes import Outcome
from engine.stats.cross_validation import assign_stratified_folds, count_classes, stratify_by_class
from engine.stats.ranks import compute_mid_ranks

MAX_GRADES = 5  # an ordered outcome with more values is cut into thirds to measure information


@dataclass(frozen=True)
class Contrast:
    """A binary split of the samples, for an ROC curve. `response` is the score column that discriminates it."""

    name: str
    labels: tuple[int, ...]
    response: int

    def is_positive(self, labels: NDArray[np.intp]) -> NDArray[np.bool_]:
        return (labels[..., None] == np.array(self.labels)).any(axis=-1)


@dataclass(frozen=True, eq=False)
class Target:
    """The outcome's `ClassLabels`, in the forms that the search needs."""

    values: NDArray[np.float64]
    labels: NDArray[np.intp]  # what accuracy is about: the class, the grade, or whether a number is in the upper half
    names: tuple[str, ...]  # of the labels
    ordered: bool
    survival: Outcome | None = None  # the outcome, if it has censored times

    @classmethod
    def from_outcome(cls, outcome: Outcome) -> Target:
        return cls(*outcome.family.create_class_labels(), None if outcome.times is None else outcome)

    def take(self, rows: NDArray[np.intp]) -> Target:
        if self.survival:  # a censored sample's label depends on the other samples' times
            return Target.from_outcome(self.survival.select_rows(rows))
        return replace(self, values=self.values[rows], labels=self.labels[rows])

    @cached_property
    def classes(self) -> NDArray[np.intp]:
        """The class codes for mutual information, numbered consecutively."""
        levels, classes = np.unique(self.values, return_inverse=True)
        if self.ordered and len(levels) > MAX_GRADES:
            return bin_columns(self.values[:, None], 3).codes[:, 0].astype(np.intp)
        return classes

    @cached_property
    def responses(self) -> NDArray[np.float64]:
        """What the classifier is fitted to: the rank of an ordered outcome, else a column of 0 and 1 per class."""
        if self.survival:
            return self.survival.response[:, None]
        if self.ordered:
            return compute_mid_ranks(self.values)[:, None]
        return np.eye(len(self.names))[self.labels]

    @property
    def contrasts(self) -> tuple[Contrast, ...]:
        count = len(self.names)
        if count == 2:
            return (Contrast(self.names[1], (1,), 0 if self.ordered else 1),)
        if self.ordered:
            return tuple(Contrast(f"{self.names[k]} or more", tuple(range(k, count)), 0) for k in range(1, count))
        return tuple(Contrast(name, (k,), k) for k, name in enumerate(self.names))


@dataclass(frozen=True, eq=False)
class Cohort:
    values: NDArray[np.float64]  # shape (samples, features), column-major; categorical levels by descending frequency
    categorical: frozenset[int]
    target: Target
    subjects: NDArray[np.intp]  # numbered consecutively; a sample is its own subject if rows are independent
    adjustment: Adjustment | None = None

    @classmethod
    def from_dataset(cls, dataset: Dataset, positions: NDArray[np.intp], is_adjusted: bool = True) -> Cohort:
        """Select all samples of `dataset`, and the features at the indices `positions`."""
        subjects = dataset.patients
        categorical = frozenset(np.flatnonzero(np.isin(positions, list(dataset.features.levels))).tolist())
        values = (dataset.aligned_features if is_adjusted else dataset.features).values.T[positions].T
        _renumber_levels(values, categorical, np.arange(len(values)))
        adjustment = Adjustment.from_dataset(dataset) if is_adjusted else None
        return cls(values, categorical, Target.from_outcome(dataset.outcome), subjects, adjustment)

    @cached_property
    def responses(self) -> NDArray[np.float64]:
        """`target.responses` less the effects of the covariates, which are fitted to these samples alone."""
        responses = self.target.responses
        return responses if self.adjustment is None else responses - self.adjustment.compute_effects(responses)

    @cached_property
    def strata(self) -> NDArray[np.intp] | None:
        """Each sample's group of like covariates, within which outcomes are shuffled and compared."""
        if self.adjustment is None:
            return None
        return self.adjustment.assign_strata(self.target.responses - self.responses)

    def split(self, held_out: NDArray[np.bool_], missing: NDArray[np.bool_]) -> tuple[Cohort, NDArray[np.float64]]:
        """Return the training cohort and the values of the samples `held_out` (samples,).

        In both, the cells `missing` (samples, features) are imputed from the training samples only.
        """
        training_rows = np.flatnonzero(~held_out)
        values = self.values.copy(order="F")
        for column in np.flatnonzero(missing.any(axis=0)):
            observed = values[~held_out & ~missing[:, column], column]
            if not len(observed):
                values[:, column] = 0.0
            elif column in self.categorical:
                values[missing[:, column], column] = np.bincount(observed.astype(np.intp)).argmax()
            else:
                values[missing[:, column], column] = np.quantile(observed, 0.5, method="lower")
        _renumber_levels(values, self.categorical, training_rows)
        subjects = np.unique(self.subjects[training_rows], return_inverse=True)[1]
        training = Cohort(
            np.asfortranarray(values[training_rows]),
            self.categorical,
            self.target.take(training_rows),
            subjects,
            self.adjustment.select_rows(training_rows) if self.adjustment else None,
        )
        return training, values[held_out]

    def assign_folds(self, max_fold_count: int, repeats: int, random: np.random.Generator) -> NDArray[np.intp]:
        """Return fold indices (repeats, samples), stratified by label and grouped by subject."""
        class_counts = count_classes(self.subjects, self.target.labels, len(self.target.names))
        # No more folds than can hold two labels each, or some would have no AUC.
        count = int(np.clip(np.sort((class_counts > 0).sum(axis=0))[-2], 2, max_fold_count))
        strata = stratify_by_class(class_counts)
        subject_folds = np.array(
            [assign_stratified_folds(strata, random.random(len(class_counts)), count) for _ in range(repeats)]
        )
        return subject_folds[:, self.subjects]


def draw_permutation(
    subjects: NDArray[np.intp], random: np.random.Generator, strata: NDArray[np.intp] | None = None
) -> NDArray[np.intp]:
    """For each sample, the sample whose outcome it gets in one shuffle.

    A subject gets the outcomes of one other subject, in random order, so that an outcome that is the same within
    subjects stays so, and one that is balanced within them stays balanced. With `strata` (samples,), that other
    subject is from the same stratum.
    """
    sizes = np.bincount(subjects)
    donors = random.permutation(len(sizes))
    if strata is not None:
        subject_strata = strata[np.unique(subjects, return_index=True)[1]]
        donors[np.argsort(subject_strata, kind="stable")] = np.lexsort((donors, subject_strata))
    if len(sizes) == len(subjects):
        return donors if strata is None else subjects.argsort()[donors[subjects]]
    starts = np.cumsum(sizes) - sizes
    target_rows = np.argsort(subjects, kind="stable")
    source_rows = np.lexsort((random.random(len(target_rows)), subjects))
    subject = subjects[target_rows]
    offsets = (np.arange(len(target_rows)) - starts[subject]) % sizes[donors[subject]]
    rows = np.empty_like(target_rows)
    rows[target_rows] = source_rows[starts[donors[subject]] + offsets]
    return rows


def _renumber_levels(
    values: NDArray[np.float64], categorical: frozenset[int], reference_rows: NDArray[np.intp]
) -> None:
    for column in categorical:
        levels = values[:, column].astype(np.intp)
        values[:, column] = rank_levels_by_frequency(levels, levels[reference_rows])
