"""The mutable feature matrix used during preprocessing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from engine.data.blocks import resolve_blocks
from engine.data.dataset import Columns
from engine.data.study import Lineage, Study
from engine.data.transforms import Transform
from engine.messages import Message
from engine.parallel import split_range
from engine.preprocessing.columns import POOLED, Column, check_finite, get_typed_column, recode_levels
from engine.settings.data import DataSettings
from engine.text import format_count, format_list

if TYPE_CHECKING:
    from engine.preprocessing.samples import Samples

MAX_LEVELS = 20


@dataclass
class FeatureMatrix:
    names: list[str]
    values: NDArray[np.float64]  # features x samples, so that each feature is contiguous; NaN if missing
    blocks: list[str]
    files: list[str]
    transforms: list[Transform]
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    lineages: dict[str, Lineage] = field(default_factory=dict)
    unusable_samples: dict[str, NDArray[np.bool_]] = field(default_factory=dict)  # reason -> mask
    excluded: dict[str, list[str]] = field(default_factory=dict)  # reason -> names
    notes: list[Message] = field(default_factory=list)
    ranks: dict[str, str] = field(default_factory=dict)  # block of taxa -> the rank it was summed or cut to
    merged_taxa: int = 0  # columns removed by that aggregation
    origins: dict[str, list[str]] = field(default_factory=dict)  # taxon -> the columns it was made from
    absent: set[str] = field(default_factory=set)  # fitted taxa that the transformed study does not list

    @classmethod
    def from_study(
        cls, study: Study, settings: DataSettings, names: Sequence[str], rows: NDArray[np.intp]
    ) -> FeatureMatrix:
        indices = np.array([study.get_column_index(name) for name in names], np.intp)
        has_all_rows = len(rows) == len(study.ids)
        values = study.values.T[indices] if has_all_rows else study.values.T[np.ix_(indices, rows)]
        resolved = resolve_blocks(study, settings.blocks)
        lineages = {name: resolved.taxa[name] for name in names if name in resolved.taxa}
        blocks, files = [resolved.by_column[name] for name in names], [study.blocks[name] for name in names]
        matrix = cls(list(names), values, blocks, files, [Transform.NONE] * len(names), {}, lineages)
        typed_names = (
            study.levels.keys() | settings.types.keys() | settings.column_missing.keys() | {settings.treatment}
        )
        for index, name in enumerate(names):
            if name in typed_names:
                column = get_typed_column(study, settings, name)
                column = Column(column.values[rows], column.levels)
                values[index], levels = column if column.levels is None else column.to_categorical()
                if levels is not None:
                    matrix.levels[name] = levels
        check_finite(values.T, names, (study.ids[row] for row in rows))
        return matrix

    def extend(self, others: Sequence[FeatureMatrix], block_order: Sequence[str] = ()) -> None:
        """Append the numeric features of `others`, then sort all by `block_order` if it is given."""
        if not others:
            return
        for other in others:
            self.names += other.names
            self.blocks += other.blocks
            self.files += other.files
            self.transforms += other.transforms
            self.lineages |= other.lineages
            self.origins |= other.origins
            self.absent |= other.absent
            self.notes += other.notes
            self.ranks |= other.ranks
            self.merged_taxa += other.merged_taxa
            for reason, mask in other.unusable_samples.items():
                self.unusable_samples[reason] = mask | self.unusable_samples.get(reason, False)
            for reason, names in other.excluded.items():
                self.excluded.setdefault(reason, []).extend(names)
        self.values = np.concatenate([self.values, *(other.values for other in others)])
        if block_order:
            order = np.argsort([block_order.index(block) for block in self.blocks], kind="stable")
            self.values = self.values[order]
            self._select_labels(order)

    def rename_taxa(self, new_names: Sequence[str]) -> None:
        """Replace `names`, which must all be taxa, with `new_names`."""
        self.lineages = {new: self.lineages[old] for old, new in zip(self.names, new_names, strict=True)}
        self.origins = {new: self.origins[old] for old, new in zip(self.names, new_names, strict=True)}
        self.names = list(new_names)

    def select_features(self, names: Sequence[str]) -> FeatureMatrix:
        """Return a copy of the features `names`, in that order and without notes."""
        indices = np.array(list(map(self.names.index, names)), np.intp)
        selection = FeatureMatrix(self.names, self.values[indices], self.blocks, self.files, self.transforms)
        selection.levels = dict(self.levels)
        selection._select_labels(indices)
        return selection

    def get_source(self, name: str) -> str:
        """Return the study column that the feature `name` was made from; the first, if it is a sum."""
        return self.origins.get(name, [name])[0]

    def keep_features(self, kept: NDArray[np.bool_]) -> None:
        """Keep only the features in the mask `kept`, of shape (feature_count,)."""
        if kept.all():
            return
        indices = np.flatnonzero(kept)
        for start, stop in split_range(len(indices), 256):  # in place, to avoid copying the matrix
            self.values[start:stop] = self.values[indices[start:stop]]
        self.values = self.values[: len(indices)]
        self._select_labels(indices)

    def _select_labels(self, indices: NDArray[np.intp]) -> None:
        self.names, self.blocks, self.files, self.transforms = (
            [entries[index] for index in indices.tolist()]
            for entries in (self.names, self.blocks, self.files, self.transforms)
        )

    def drop_samples(self, samples: Samples, reasons: Mapping[str, NDArray[np.bool_]]) -> None:
        """Remove the samples in any mask of `reasons`, here and in `samples`, unless none would remain."""
        kept, rows = ~np.logical_or.reduce([*reasons.values(), np.zeros(self.values.shape[1], bool)]), samples.rows
        if kept.all() or not kept.any():
            return
        for reason, mask in reasons.items():
            samples.drop(np.isin(np.arange(len(samples.ids)), rows[mask]), reason)
        self.values = self.values.compress(kept, axis=1)
        for index, name in enumerate(self.names):
            if name in self.levels:
                self.values[index], levels = Column(self.values[index], self.levels[name]).to_categorical()
                self.levels[name] = levels or ()

    def describe_exclusions(self) -> list[Message]:
        return [
            Message(
                "columns_set_aside", t"{format_count(len(names), 'column')} set aside, {reason}: {format_list(names)}."
            )
            for reason, names in self.excluded.items()
        ]

    def drop_features(self, reasons: dict[str, NDArray[np.bool_]]) -> None:
        """Remove the features in any mask (feature_count,) of `reasons`, recording the first reason."""
        kept = np.ones(len(self.names), bool)
        for reason, mask in reasons.items():
            if len(indices := np.flatnonzero(mask & kept)):
                self.excluded.setdefault(reason, []).extend(self.names[index] for index in indices)
                kept[indices] = False
        self.keep_features(kept)

    def find_constant(self) -> NDArray[np.bool_]:
        return np.asarray(~(np.fmin.reduce(self.values, axis=1) < np.fmax.reduce(self.values, axis=1)))

    def find_free_text(self) -> NDArray[np.bool_]:
        sample_count = self.values.shape[1]
        max_level_count = min(max(MAX_LEVELS, sample_count / 3), max(4, 0.8 * sample_count))
        free_text_names = {name for name, levels in self.levels.items() if len(levels) > max_level_count}
        return np.array([name in free_text_names for name in self.names], bool)

    def pool_rare_levels(self, skip: NDArray[np.bool_]) -> None:
        """Merge rare levels, which invite overfitting, into POOLED; `skip` masks features."""
        min_count = 5 if self.values.shape[1] >= 100 else 3
        pooled = []
        for index, name in enumerate(self.names):
            if len(levels := self.levels.get(name, ())) <= 2 or skip[index]:
                continue
            values = self.values[index]
            is_observed = ~np.isnan(values)
            codes = values[is_observed].astype(np.intp)
            counts = np.bincount(codes, minlength=len(levels))
            rare = counts < min_count
            rare[np.argsort(-counts, kind="stable")[MAX_LEVELS - 1 :]] = True
            if rare.sum() > 1:
                values[is_observed] = np.where(rare, (~rare).sum(), np.cumsum(~rare) - 1)[codes]
                self.levels[name] = (*(levels[code] for code in np.flatnonzero(~rare)), POOLED)
                pooled.append(name)
        if pooled:
            self.notes.append(
                Message("rare_levels_pooled", t"Rare levels were pooled as “{POOLED}” in {format_list(pooled)}.")
            )

    def impute(self, treatment: str | None = None) -> tuple[Columns, Columns]:
        """Fill missing values in place. Return the columns, and their `Columns.fit_imputation`."""
        levels = {index: self.levels[name] for index, name in enumerate(self.names) if name in self.levels}
        labels = tuple(self.blocks), tuple(self.transforms), tuple(self.files) if self.files != self.blocks else ()
        columns = Columns(tuple(self.names), self.values.T, np.isnan(self.values).T, levels, *labels, treatment)
        template = columns.fit_imputation()
        np.copyto(columns.values, template.values, where=columns.missing)
        return columns, template

    def encode(self, template: Columns) -> Columns:
        """Return the values in the columns and levels of `template`, imputed with its single sample."""
        values = np.full((len(template), self.values.shape[1]), np.nan)
        rows = dict(zip(self.names, self.values, strict=True))
        for index, name in enumerate(template.names):
            if name in rows and index in template.levels:
                values[index] = recode_levels(rows[name], self.levels[name], template.levels[index])
            elif name in rows:
                values[index] = rows[name]
        missing = np.isnan(values.T)
        np.copyto(values.T, template.values, where=missing)
        return replace(template, values=values.T, missing=missing)


def describe_imputation(missing: NDArray[np.bool_]) -> list[Message]:
    """Return the note on the imputed cells; `missing` is samples x columns."""
    cells, features = (
        format_count(int(missing.sum()), "missing value"),
        format_count(int(missing.any(axis=0).sum()), "feature"),
    )
    text = t"{cells} in {features} imputed with the feature's median or most frequent level, blind to the outcome."
    return [Message("missing_values_imputed", text)] if missing.any() else []
