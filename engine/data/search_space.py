"""The feature combinations that a run searches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Columns
from engine.errors import InputError, create_unknown_name_error
from engine.settings import Settings

MAX_ROWS = 1_000_000  # the best-ranked interactions that a result retains
NO_MEMBER = -1  # pads the members of a set that is smaller than its array is wide


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """Pairs with one member in `left` and the other in `right`; if `named` is given, only those."""

    left: NDArray[np.bool_]  # shape (feature_count,), as is `right`
    right: NDArray[np.bool_]
    named: NDArray[np.int32] | None = None  # shape (pair_count, 2); distinct rows, the smaller index first

    @classmethod
    def from_feature_count(cls, feature_count: int) -> SearchSpace:
        return cls(np.ones(feature_count, bool), np.ones(feature_count, bool))

    @property
    def is_narrowed(self) -> bool:
        return self.named is not None or not (self.left.all() and self.right.all())

    @property
    def pair_count(self) -> int:
        if self.named is not None:
            return len(self.named)
        overlap_count = int((self.left & self.right).sum())
        return int(self.left.sum()) * int(self.right.sum()) - overlap_count * (overlap_count + 1) // 2

    def reorder_features(self, order: NDArray[np.intp]) -> SearchSpace:
        """Return the same search, with feature `order[i]` at index i."""
        named = self.named
        if named is not None:
            named = np.unique(np.sort(np.argsort(order)[named], axis=1), axis=0).astype(np.int32)
        return SearchSpace(self.left[order], self.right[order], named)

    def contains_pairs(self, first: NDArray[np.integer], second: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Return whether each pair (`first`, `second`) of feature indices is searched; the arrays broadcast."""
        if self.named is not None:
            width = np.int64(len(self.left))
            keys = np.minimum(first, second) * width + np.maximum(first, second)
            return np.isin(keys, self.named[:, 0] * width + self.named[:, 1])
        return (first != second) & (self.left[first] & self.right[second] | self.right[first] & self.left[second])

    def contains_sets(self, sets: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Return a mask, shape (set_count,), of the `sets`, shape (set_count, order), that contain a searched pair."""
        pairs = combinations(sets.T, 2)
        return np.logical_or.reduce([self.contains_pairs(first, second) for first, second in pairs])


def build_search_space(
    features: Columns, settings: Settings, groups: Mapping[str, Sequence[int]] | None = None
) -> SearchSpace:
    """Resolve the `pairs`, `involving`, `between` and `against` settings to indices into `features`.

    Except in `pairs`, a name may also be a block, or a key of `groups`, which holds feature indices. With a
    treatment, only the pairs that include it remain.
    """
    groups = groups or {}
    indices = {name: index for index, name in enumerate(features.names)}

    def create_name_error(name: str, noun: str, known: list[str]) -> InputError:
        if name in settings.covariates:
            return InputError(f"“{name}” is adjusted for, so it is in no pair.", "Take it out of the covariates.")
        return create_unknown_name_error(noun, name, known)

    def get_feature_index(name: str) -> int:
        if name not in indices:
            raise create_name_error(name, "analysed feature", [*indices])
        return indices[name]

    def select_features(names: tuple[str, ...]) -> NDArray[np.bool_]:
        selected = np.zeros(len(features), bool)
        for name in names:
            if name in indices:
                selected[indices[name]] = True
            elif (is_in_block := features.select_block(name)).any():
                selected |= is_in_block
            elif name in groups:
                selected[groups[name]] = True
            else:
                raise create_name_error(
                    name, "analysed feature, group or block", [*indices, *groups, *features.blocks, *features.files]
                )
        return selected

    if sum(map(bool, (settings.pairs, settings.involving, settings.between))) > 1:
        raise InputError("The search is narrowed in more than one way.", "Keep one of between, involving and pairs.")
    if bool(settings.between) != bool(settings.against):
        raise InputError("Only one side of the search is given.", "Give both between and against.")

    search = SearchSpace.from_feature_count(len(features))
    if settings.pairs:
        for first, second in settings.pairs:
            if first == second:
                raise InputError(f"A named pair has “{first}” twice.", "Name two different features.")
        named = np.unique(np.array([sorted(map(get_feature_index, pair)) for pair in settings.pairs], np.int32), axis=0)
        members = np.isin(np.arange(len(features)), named)
        search = SearchSpace(members, members, named)
    elif settings.involving:
        search = SearchSpace(select_features((settings.involving,)), search.right)
    elif settings.between:
        search = SearchSpace(select_features(settings.between), select_features(settings.against))
    if (treatment := features.treatment_index) is not None:
        for name in set(settings.subgroups).difference(settings.covariates):
            get_feature_index(name)
        search = _restrict_to_treatment(search, treatment, features.names[treatment])
    if search.pair_count == 0:
        raise InputError("The search holds no pair of features.", "Include at least two different features.")
    return search


def _restrict_to_treatment(search: SearchSpace, treatment: int, name: str) -> SearchSpace:
    """Return the pairs of `search` that include the feature at index `treatment`, which is called `name`."""
    indices = np.arange(len(search.left))
    partners = search.contains_pairs(np.full_like(indices, treatment), indices)
    if not partners.any() or (search.named is not None and partners.sum() < search.pair_count):
        raise InputError(
            f"The search is narrowed to pairs without the treatment “{name}”.",
            "Include the treatment in the narrowed search, or do not narrow it.",
        )
    return search if search.named is not None else SearchSpace(indices == treatment, partners)
