"""Detection of post hoc searches: those narrowed after results had been seen."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from engine.data.blocks import Blocks, keep_valid_assignments, resolve_blocks
from engine.data.search_space import SearchSpace
from engine.data.study import Study
from engine.preprocessing.feature_matrix import MAX_LEVELS
from engine.results.cohort_comparison import MIN_CORRELATION_SAMPLES, are_same_samples
from engine.results.result import Result
from engine.settings import Settings

type Narrowing = tuple[frozenset[str], frozenset[str], str | None, frozenset[frozenset[str]]]

EXCERPT_SAMPLES = 64  # stored per cohort, to identify it
COMPARED_FEATURES = 15
WORD = re.compile(r"[^\W_]+")
POST_HOC_WARNING = (
    "Features or pairs were picked after results were seen. This run will be post hoc: its q-values will not hold."
)


@dataclass(frozen=True, eq=False)
class SearchRecord:
    """A search whose results were seen."""

    outcome: str
    samples: frozenset[str]  # none if it comes from a project whose ids were names
    features: frozenset[str]
    between: frozenset[str]
    against: frozenset[str]
    involving: str | None
    pairs: frozenset[frozenset[str]]
    pair_count: int
    excerpt: pd.DataFrame
    groups: str | None = None  # a digest of the `groups` setting; None if unknown

    @classmethod
    def from_result(cls, result: Result) -> SearchRecord:
        settings, dataset = result.settings, result.dataset
        rows = np.argsort(dataset.samples)[:EXCERPT_SAMPLES]
        return cls(
            str(settings.outcome),
            frozenset(dataset.samples),
            frozenset(dataset.features.names),
            *_get_narrowing(settings),
            result.search.pair_count,
            pd.DataFrame(dataset.features.values[rows], [dataset.samples[row] for row in rows], dataset.features.names),
            _digest_groups(settings),
        )

    @property
    def narrowing(self) -> Narrowing:
        return self.between, self.against, self.involving, self.pairs


class SearchHistory:
    """The prespecified searches on each cohort and outcome."""

    def __init__(self, earlier: Iterable[SearchRecord] = ()) -> None:
        self._prespecified = list(earlier)
        self.study_records = tuple(self._prespecified)  # those that belong in its project file

    def switch_study(self, earlier: Iterable[SearchRecord] = ()) -> None:
        """Switch to a study whose project file holds the searches `earlier`. Those of other studies still count."""
        self.study_records = tuple(earlier)
        self._prespecified += self.study_records

    def record_search(self, result: Result, study: Study) -> Result:
        """Remember `result`, an analysis of `study`. Return it, marked if its search is post hoc."""
        search, selection = SearchRecord.from_result(result), _Selection(study, result.settings)
        earlier = [first for first in self._find_comparable(selection) if self._is_same_cohort(first, search)]
        is_post_hoc = selection.is_post_hoc(earlier)
        # Another preparation gives other features, and those can be picked from in turn.
        if not is_post_hoc and all(first.features != search.features for first in earlier):
            self._prespecified.append(search)
            earlier.append(search)
        self.study_records = tuple(dict.fromkeys([*self.study_records, *earlier]))
        if is_post_hoc:
            return result.mark_post_hoc()
        # Groups that were edited by hand may have been drawn around the pairs that an earlier search showed.
        is_regrouped = result.settings.groups and earlier and earlier[0].groups not in (None, search.groups)
        return result.mark_groups_post_hoc() if is_regrouped else result

    def is_post_hoc(self, study: Study, settings: Settings) -> bool:
        """Return whether a run with `settings` would be post hoc, without preparing the table."""
        selection = _Selection(study, settings)
        earlier = self._find_comparable(selection)
        return selection.is_post_hoc(
            [search for search in earlier if search in self.study_records or _matches_study(search, study)]
        )

    def _find_comparable(self, selection: _Selection) -> list[SearchRecord]:
        outcome = selection.settings.outcome
        return [
            search for search in self._prespecified if search.outcome == outcome and selection.find_retained(search)
        ]

    def _is_same_cohort(self, first: SearchRecord, second: SearchRecord) -> bool:
        if not first.samples:
            return first in self.study_records
        return _has_same_samples(first, second.samples, second.excerpt)


@dataclass(frozen=True)
class _Selection:
    """The features that the user offers for analysis, before any filter that is blind to the outcome."""

    study: Study
    settings: Settings

    def is_post_hoc(self, earlier: Sequence[SearchRecord]) -> bool:
        """Return whether the search is narrowed anew, or hand-picked down to half the pairs of an `earlier` one."""
        narrowing = _get_narrowing(self.settings)
        if earlier and any(narrowing) and narrowing != earlier[0].narrowing and not self._covers_all_pairs():
            return True
        for search in earlier:
            retained = self.find_retained(search)
            if len(retained) < len(search.features):
                if 2 * self._count_pairs(retained | self._find_added(search, retained)) <= search.pair_count:
                    return True
            elif not self._find_added(search, retained):
                break  # this selection predates the later searches
        return False

    def find_retained(self, search: SearchRecord) -> dict[str, str]:
        """Return the block of each of `search`'s features that is neither ignored, adjusted for nor deleted."""
        blocks = {name: self._find_block(name) for name in search.features - self._excluded}
        return {name: block for name, block in blocks.items() if block is not None}

    @cached_property
    def _excluded(self) -> set[str]:
        return {*self.settings.ignore, *self.settings.covariates}

    @cached_property
    def _columns(self) -> dict[str, str]:
        excluded = self._blocks.get_columns(filter(self._blocks.__contains__, self._excluded))
        return {name: block for name, block in self._blocks.by_column.items() if name not in excluded}

    @cached_property
    def _blocks(self) -> Blocks:
        return resolve_blocks(self.study, keep_valid_assignments(self.study, self.settings.blocks))

    def _expand_files(self, names: Sequence[str]) -> set[str]:
        """Return `names` with the blocks of each file among them."""
        blocks = self._blocks
        return {*names, *(blocks.by_column[column] for name in names for column in blocks.members.get(name, ()))}

    @cached_property
    def _taxon_words(self) -> dict[str, str]:
        """The block of each word that preparation can put in a taxon's name, at any rank."""
        parts = {
            (part, self._columns[name])
            for name, lineage in self._blocks.taxa.items()
            if name in self._columns
            for part in (*lineage, name, self._columns[name], "unclassified")
        }
        return {word: block for part, block in sorted(parts) for word in WORD.findall(part)}

    def _find_block(self, feature: str) -> str | None:
        if feature in self.study.column_indices:
            return self._columns.get(feature)
        return self._taxon_words.get((WORD.findall(feature) or [feature])[-1])

    def _find_added(self, search: SearchRecord, retained: dict[str, str]) -> dict[str, str]:
        """Return the block of each usable column that `search` lacked, not counting taxa that its filters removed."""
        study, settings, taxa = self.study, self.settings, self._blocks.taxa
        filtered = {*settings.rank, *settings.abundance, *settings.prevalence}.intersection(retained.values())
        seen_taxa = {block for name, block in retained.items() if name in taxa or name not in study.column_indices}
        known = search.features | study.ignored.keys() | {settings.outcome, settings.time, settings.subject}
        names = [
            name
            for name, block in self._columns.items()
            if not (name in known or block in filtered or (name in taxa and block in seen_taxa))
            and len(study.levels.get(name, ())) <= MAX_LEVELS
        ]
        values = study.values[:: 1 + len(study.ids) // EXCERPT_SAMPLES][
            :, [study.column_indices[name] for name in names]
        ]
        is_usable = np.isnan(values).mean(axis=0) <= settings.max_missing
        is_usable &= np.fmin.reduce(values) < np.fmax.reduce(values)
        return {name: self._columns[name] for name in compress(names, is_usable)}

    def _covers_all_pairs(self) -> bool:
        sides = self._expand_files(self.settings.between) & self._expand_files(self.settings.against)
        return self.settings.treatment is None and sides.issuperset(self._blocks.names)

    def _count_pairs(self, blocks: dict[str, str]) -> int:
        settings = self.settings
        if settings.pairs:
            return len(_get_narrowing(settings)[-1])
        if settings.involving or settings.treatment:
            return len(blocks) - 1
        left, right = (
            np.array([not side or name in side or block in side for name, block in blocks.items()], bool)
            for side in map(self._expand_files, (settings.between, settings.against))
        )
        return SearchSpace(left, right).pair_count


def _digest_groups(settings: Settings) -> str:
    """Return a digest of the member sets, which is the same for other group names and another order."""
    members: dict[str, list[str]] = {}
    for feature, groups in sorted(settings.groups.items()):
        for group in (groups,) if isinstance(groups, str) else groups:
            members.setdefault(group, []).append(feature)
    return hashlib.sha256(json.dumps(sorted(members.values())).encode()).hexdigest()


def _get_narrowing(settings: Settings) -> Narrowing:
    pairs = frozenset(map(frozenset, settings.pairs))
    return frozenset(settings.between), frozenset(settings.against), settings.involving or settings.treatment, pairs


def _matches_study(search: SearchRecord, study: Study) -> bool:
    names = sorted(search.features & study.column_indices.keys())[:COMPARED_FEATURES]
    excerpt = pd.DataFrame(study.values[:, [study.column_indices[name] for name in names]], study.ids, names)
    # Rows of the study may be set aside, so only the smaller cohort has to overlap by half.
    samples = frozenset(study.ids)
    return _has_same_samples(search, search.samples if search.samples <= samples else samples, excerpt)


def _has_same_samples(first: SearchRecord, samples: frozenset[str], excerpt: pd.DataFrame) -> bool:
    names = sorted(set(first.excerpt.columns) & set(excerpt.columns))[:COMPARED_FEATURES]
    if 2 * len(first.samples & samples) <= len(samples):
        return False
    # A follow-up study often has the same columns and numbers its patients from 1 again.
    ids = first.excerpt.index.intersection(excerpt.index)
    first_values, second_values = (table.loc[ids, names].to_numpy() for table in (first.excerpt, excerpt))
    return not names or len(ids) < MIN_CORRELATION_SAMPLES or are_same_samples(first_values, second_values)
