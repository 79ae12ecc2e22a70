"""The prepared table that every method reads."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from engine.data.cohorts import align_quantiles
from engine.data.transforms import Transform, compute_fill_values
from engine.messages import Message
from engine.outcomes import Outcome
from engine.parallel import split_range

if TYPE_CHECKING:
    from engine.preprocessing.preprocessor import Preprocessor


@dataclass(frozen=True, eq=False)
class Columns:
    """Features or covariates. None is constant, and names are unique."""

    names: tuple[str, ...]
    values: NDArray[np.float64]  # (samples, columns), column-major, finite: imputed without using the outcome
    missing: NDArray[np.bool_]  # same shape; True where the value was imputed
    levels: Mapping[int, tuple[str, ...]]  # per categorical column, whose values are indices into its levels
    blocks: tuple[str, ...]  # per column: its block
    transforms: tuple[Transform, ...]  # per column
    files: tuple[str, ...] = ()  # per column: the block name of its file; empty if these equal `blocks`
    treatment: str | None = None  # the categorical column of a trial's arms; level 0 is the reference arm

    def __len__(self) -> int:
        return len(self.names)

    @property
    def treatment_index(self) -> int | None:
        return None if self.treatment is None else self.names.index(self.treatment)

    def find_compared_samples(self, index: int, upper: float) -> NDArray[np.bool_]:
        """Return the mask (samples,) of the samples on either side of a split of column `index` that ends at `upper`.

        These are the observed ones or, for the treatment, the arm `upper` and the reference: arms are never pooled.
        """
        if self.names[index] == self.treatment and np.isfinite(upper):
            return ~self.missing[:, index] & np.isin(self.values[:, index], (0, int(upper)))
        return ~self.missing[:, index]

    def fit_imputation(self) -> Columns:
        """Return these columns with a single sample, which holds each column's imputation value."""
        values, is_categorical = np.empty(len(self)), np.isin(np.arange(len(self)), list(self.levels))
        for start, stop in split_range(len(self), 256):
            chunk = slice(start, stop)
            values[chunk] = compute_fill_values(self.values.T[chunk], self.missing.T[chunk], is_categorical[chunk])
        return replace(self, values=values[None], missing=np.ones((1, len(self)), bool))

    def select_columns(self, names: Collection[str]) -> Columns:
        """Return the columns that are among `names`, in their present order."""
        indices = [index for index, name in enumerate(self.names) if name in names]
        return Columns(
            tuple(self.names[index] for index in indices),
            self.values[:, indices],
            self.missing[:, indices],
            {new: self.levels[old] for new, old in enumerate(indices) if old in self.levels},
            tuple(self.blocks[index] for index in indices),
            tuple(self.transforms[index] for index in indices),
            tuple(self.files[index] for index in indices if self.files),
            self.treatment if self.treatment in names else None,
        )

    def select_block(self, name: str) -> NDArray[np.bool_]:
        """Return the mask of the columns in the block or file `name`."""
        return np.array([name in pair for pair in zip(self.blocks, self.files or self.blocks, strict=True)], bool)


@dataclass(frozen=True)
class FileFlow:
    block: str
    rows: int
    columns: int
    unmatched: int  # ids that some other file lacks
    repeated: int


@dataclass(frozen=True)
class Flow:
    """Counts of the samples and columns that were read, excluded and analysed."""

    files: tuple[FileFlow, ...] = ()
    samples: int = 0
    columns: int = 0
    samples_set_aside: Mapping[str, int] = field(default_factory=dict)  # reason -> excluded count, in order
    columns_set_aside: Mapping[str, int] = field(default_factory=dict)
    subject: str | None = None  # the one used, also if it was detected
    ranks: Mapping[str, str] = field(default_factory=dict)  # block of taxa -> the rank it was summed or cut to
    merged_taxa: int = 0  # columns lost by that
    restating: tuple[str, ...] = ()  # the columns that leak the outcome


@dataclass(frozen=True, eq=False)
class Dataset:
    samples: tuple[str, ...]
    features: Columns
    covariates: Columns
    outcome: Outcome
    subjects: NDArray[np.intp] | None = None  # per sample, 0 .. subjects - 1; None if rows are independent
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # feature -> its groups, if it has any
    notes: tuple[Message, ...] = ()  # exclusions and imputations, redacted by `Study.redact_messages`
    lineages: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # taxon -> its lineage, kingdom first
    flow: Flow = field(default_factory=Flow)
    has_personal_ids: bool = False  # whether exports must redact the sample ids
    preprocessor: Preprocessor | None = None  # fitted on these samples; None for a second cohort

    @cached_property
    def group_members(self) -> dict[str, list[int]]:
        """The ascending feature indices of each group."""
        members: dict[str, list[int]] = {}
        for index, name in enumerate(self.features.names):
            for group in self.groups.get(name, ()):
                members.setdefault(group, []).append(index)
        return members

    @cached_property
    def aligned_features(self) -> Columns:
        """The features ranked within each cohort, by `align_quantiles`; `features` itself if there is one cohort."""
        features, cohorts = self.features, self.outcome.cohorts
        if cohorts is None:
            return features
        values = features.values.copy(order="F")
        for index in range(len(features)):
            if index not in features.levels:
                values[:, index] = align_quantiles(values[:, index], features.missing[:, index], cohorts)
        return replace(features, values=values)

    @property
    def cohort_names(self) -> tuple[str, ...]:
        """The name of each level of `outcome.cohorts`; empty if there is one cohort."""
        name = self.outcome.cohort_name
        return () if name is None else self.covariates.levels[self.covariates.names.index(name)]

    @property
    def patients(self) -> NDArray[np.intp]:
        """The subject index of each sample (samples,); the row index if rows are independent."""
        return np.arange(len(self.samples)) if self.subjects is None else self.subjects

    @property
    def patient_count(self) -> int:
        return len(self.samples) if self.subjects is None else int(self.subjects.max()) + 1
