"""Sample selection, with the ids excluded for each reason."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from engine.data.study import Study
from engine.messages import Message, quote_ids
from engine.preprocessing.columns import drop_derived_taxa, get_typed_column
from engine.preprocessing.duplicate_rows import find_duplicates
from engine.preprocessing.outcome import find_excluded_classes, find_excluded_samples, get_outcome_column
from engine.preprocessing.subjects import get_subject_column
from engine.settings.data import DataSettings
from engine.text import format_count

DUPLICATE_REASON = "duplicating an earlier row"


@dataclass
class Samples:
    ids: tuple[str, ...]
    kept: NDArray[np.bool_]
    excluded: dict[str, tuple[str, ...]] = field(default_factory=dict)  # reason -> ids, in the order applied
    clusters: NDArray[np.intp] | None = None  # as in `Duplicates`; None if each row is its own

    @property
    def rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.kept)

    def drop(self, mask: NDArray[np.bool_], reason: str) -> None:
        if len(rows := np.flatnonzero(mask & self.kept)):
            self.excluded[reason] = tuple(self.ids[row] for row in rows)
            self.kept[rows] = False

    def describe_selection(self) -> list[Message]:
        notes = [
            Message("samples_set_aside", t"{format_count(len(ids), 'sample')} set aside, {reason}: {quote_ids(ids)}.")
            for reason, ids in self.excluded.items()
        ]
        if self.clusters is not None:
            is_linked = np.bincount(self.clusters)[self.clusters] > 1
            ids = [self.ids[row] for row in np.flatnonzero(is_linked)]
            count = format_count(len(ids), "sample")
            text = (
                t"{count} with identical features, but different outcomes or possibly by chance: {quote_ids(ids)}. "
                t"They are kept, and identical ones count as one patient. Check them for copying errors."
            )
            notes.append(Message("conflicting_duplicates", text))
        return notes


def select_samples(study: Study, settings: DataSettings, feature_blocks: Collection[str]) -> Samples:
    """Apply the exclusion rules in order. A sample absent from any of `feature_blocks` is excluded."""
    samples = Samples(study.ids, np.ones(len(study.ids), bool))
    samples.drop(find_excluded_samples(study, settings), "left out by you")
    for block, absent in study.absent.items():
        if block in feature_blocks:
            samples.drop(absent, f"not in “{block}”")
    if settings.outcome is not None:
        outcome = get_outcome_column(study, settings)
        samples.drop(np.isnan(outcome.values), "without an outcome")
        samples.drop(find_excluded_classes(outcome, settings), "in a class you left out")
    if settings.time is not None:
        samples.drop(np.isnan(get_typed_column(study, settings, settings.time).values), "without a follow-up time")
    if settings.treatment is not None:
        samples.drop(np.isnan(get_typed_column(study, settings, settings.treatment).values), "without a treatment arm")
    # An imputed confounder is only partly adjusted for, and residual confounding can mimic an interaction.
    for name in drop_derived_taxa(study, settings).covariates:
        samples.drop(np.isnan(get_typed_column(study, settings, name).values), f"without “{name}” to adjust for")
    if subject := get_subject_column(study, settings):
        samples.drop(np.isnan(subject.values), "without a subject")
    duplicates = find_duplicates(study, settings, samples.rows)
    samples.drop(duplicates.is_copy, DUPLICATE_REASON)
    if (duplicates.clusters != np.arange(len(study.ids))).any():
        samples.clusters = duplicates.clusters
    return samples
