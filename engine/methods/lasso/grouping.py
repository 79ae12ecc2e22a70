"""Assignment of terms to penalty groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.data.lineages import RANKS
from engine.errors import InputError
from engine.methods.lasso.result import GroupSource
from engine.methods.lasso.settings import LassoSettings
from engine.parallel import Workers
from engine.preprocessing.clusters import find_correlation_clusters
from engine.preprocessing.terms import Terms
from engine.text import deduplicate_names

FeatureSets = Mapping[str, Sequence[int]]  # group name -> indices into the data set's features


@dataclass(frozen=True, eq=False)
class Grouping:
    names: tuple[str, ...]
    slot_terms: NDArray[np.int32]
    slot_groups: NDArray[np.int32]


def resolve_group_source(dataset: Dataset, settings: LassoSettings) -> GroupSource:
    if settings.group_by == "taxonomy" and not _group_by_taxonomy(dataset):
        raise InputError(
            "The features have no taxonomy to be grouped by.", "Add the taxonomy file, or set “Group by” otherwise."
        )
    return settings.group_by or ("given" if dataset.groups else "correlation")


def group_terms(
    dataset: Dataset,
    terms: Terms,
    source: GroupSource,
    derived_groups: FeatureSets,
    workers: Workers,
    log_skewed: bool = True,
) -> Grouping:
    """Group `terms` according to `source`. An ungrouped feature becomes a singleton group.

    `derived_groups` holds the modules or pairs, if those are the source.
    """
    names = dataset.features.names
    sets = derived_groups
    if source == "given":
        sets = dataset.group_members
    elif source == "taxonomy":
        sets = _group_by_taxonomy(dataset)
    elif source == "blocks":
        sets = _invert_memberships([(block,) for block in dataset.features.blocks])
    elif source == "correlation":
        sets = find_correlation_clusters(dataset.features, workers, log_skewed)

    groups = [(name, [term for member in sets[name] for term in terms.by_feature[member]]) for name in sorted(sets)]
    for _, term_indices in groups if len(terms.products) else ():
        term_indices += (
            len(terms.sources) + np.flatnonzero(np.isin(terms.products, term_indices).all(axis=1))
        ).tolist()
    grouped = {member for members in sets.values() for member in members}
    groups += [
        (names[feature], term_indices) for feature, term_indices in terms.by_feature.items() if feature not in grouped
    ]
    return Grouping(
        deduplicate_names(name for name, _ in groups),
        np.array([term for _, term_indices in groups for term in sorted(term_indices)], np.int32),
        np.repeat(np.arange(len(groups), dtype=np.int32), [len(term_indices) for _, term_indices in groups]),
    )


def _invert_memberships(memberships: Sequence[Sequence[str]]) -> dict[str, list[int]]:
    sets: dict[str, list[int]] = {}
    for feature, groups in enumerate(memberships):
        for group in groups:
            sets.setdefault(group, []).append(feature)
    return sets


def _group_by_taxonomy(dataset: Dataset) -> FeatureSets:
    """Group by family or, for families and above, by the parent rank."""
    lineages = [dataset.lineages.get(name, ()) for name in dataset.features.names]
    parent_lineages = [lineage[: min(RANKS.index("family") + 1, len(lineage) - 1)] for lineage in lineages]
    return _invert_memberships([lineage[-1:] if lineage and lineage[-1] else () for lineage in parent_lineages])
