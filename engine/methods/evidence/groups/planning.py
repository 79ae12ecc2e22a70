"""Which groups a run tests, and against which others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.data.search_space import SearchSpace
from engine.preprocessing.clusters import Clusters
from engine.text import deduplicate_names

MIN_CLUSTER_SIZE = 3  # two correlated features add little to the pair test


class Group(NamedTuple):
    name: str
    kind: str  # one of `result.GROUP_KINDS`
    members: tuple[int, ...]  # ascending indices into `Dataset.features`


@dataclass(frozen=True, eq=False)
class GroupSearch:
    """The pairs of `groups` with one on either side. A whole block is paired with single features only."""

    groups: tuple[Group, ...]
    sides: SearchSpace

    @cached_property
    def _is_feature(self) -> NDArray[np.bool_]:
        return np.array([group.kind == "feature" for group in self.groups], bool)

    @cached_property
    def _is_block(self) -> NDArray[np.bool_]:
        return np.array([group.kind == "block" for group in self.groups], bool)

    @property
    def is_empty(self) -> bool:
        indices = np.arange(len(self.groups))
        return not any(self.contains_pairs(index, indices).any() for index in np.argwhere(self.sides.left))

    def contains_set(self, features: Sequence[int]) -> bool:
        """Return whether two of `features` lie in the two groups of some tested pair."""
        owners = [np.flatnonzero([feature in group.members for group in self.groups]) for feature in features]
        return any(self.contains_pairs(first[:, None], second).any() for first, second in combinations(owners, 2))

    def contains_pairs(self, first: NDArray[np.intp], second: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Return whether each pair is tested; the index arrays broadcast."""
        has_one_feature = self._is_feature[first] != self._is_feature[second]
        is_plain = ~(self._is_feature | self._is_block)
        return self.sides.contains_pairs(first, second) & (has_one_feature | is_plain[first] & is_plain[second])


def plan_group_search(
    dataset: Dataset,
    search: SearchSpace,
    entries: tuple[Sequence[str], Sequence[str]],
    find_clusters: Callable[[], Clusters],
) -> GroupSearch:
    """Return the groups on both sides of `search`, for which the settings gave the names `entries`.

    A side without entries is the whole table. `find_clusters` is called if some features of the search have no group.
    """
    groups = [Group(name, "group", tuple(members)) for name, members in sorted(dataset.group_members.items())]
    is_ungrouped = np.array([not dataset.groups.get(name) for name in dataset.features.names])
    if np.count_nonzero(is_ungrouped & (search.left | search.right)) >= MIN_CLUSTER_SIZE:
        for name, members in sorted(find_clusters().items()):
            if len(ungrouped := sorted(member for member in members if is_ungrouped[member])) >= MIN_CLUSTER_SIZE:
                groups.append(Group(name, "cluster", tuple(ungrouped)))
    sides = [
        _list_side(dataset, groups, mask, names)
        for mask, names in zip((search.left, search.right), entries, strict=True)
    ]
    for side, other in (sides, sides[::-1]):
        if not any(group.kind == "feature" for group in other.values()):
            for members in [members for members, group in side.items() if group.kind == "block"]:
                del side[members]
    distinct = {members: group for side in reversed(sides) for members, group in side.items()}
    ordered = sorted(distinct.values(), key=lambda group: (group.members not in sides[0], group.name))
    names = deduplicate_names(group.name for group in ordered)
    left, right = (np.array([group.members in side for group in ordered], bool) for side in sides)
    renamed = (group._replace(name=name) for group, name in zip(ordered, names, strict=True))
    return GroupSearch(tuple(renamed), SearchSpace(left, right))


def _list_side(
    dataset: Dataset, groups: Sequence[Group], mask: NDArray[np.bool_], entries: Sequence[str]
) -> dict[tuple[int, ...], Group]:
    """Return the groups of one side by their members, so that groups with the same members are tested once."""
    features, names = dataset.features, set(entries)
    is_named = np.array([name in names for name in features.names]) & mask
    blocks = {name: features.select_block(name) for name in sorted(set(features.blocks))}
    # Naming a pathway does not select the other pathways that overlap it.
    is_open = is_named.copy() if names else mask
    for name in names.intersection([*features.blocks, *features.files]):
        is_open |= features.select_block(name) & mask
    side: dict[tuple[int, ...], Group] = {}
    for group in groups:
        members = tuple(member for member in group.members if is_open[member])
        if group.name in names and mask[list(group.members)].all() and len(group.members) > 1:
            side[group.members] = group
        elif len(members) > 1 and 2 * len(members) >= len(group.members):
            side.setdefault(members, group._replace(members=members))
    covered = {member for members in side for member in members}
    for name, is_member in blocks.items():
        members = tuple(np.flatnonzero(is_member & is_open).tolist())
        if len(members) > 1 and (name in names or not is_named[list(members)].all()):
            # A named block without groups of its own stands in for them.
            side.setdefault(
                members, Group(name, "group" if names and covered.isdisjoint(members) else "block", members)
            )
    is_single = is_named if np.count_nonzero(mask) > 1 else mask
    for member in set(np.flatnonzero(is_single).tolist()) - covered:
        side[member,] = Group(features.names[member], "feature", (member,))
    return side


def separate_members(first: Sequence[int], second: Sequence[int]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return both groups' members, with the shared ones removed from the larger group, or from `second` on a tie."""
    if len(first) > len(second):
        return separate_members(second, first)[::-1]
    shared = set(first)
    return tuple(first), tuple(member for member in second if member not in shared)
