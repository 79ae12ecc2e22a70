"""The raw values of one block of taxa: its totals, and its columns grouped at a taxonomic rank."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.data.lineages import RANKS, is_unclassified, parse_name_lineage
from engine.data.study import Lineage
from engine.data.transforms import Floats
from engine.text import deduplicate_names

SPECIES = RANKS.index("species") + 1  # as a lineage length
Scale = Literal["counts", "percent", "fraction"]
SCALE_TOTALS: dict[Scale, float] = {"fraction": 1, "percent": 100}
ROUNDING_FACTOR = 1.01


class Taxon(NamedTuple):
    lineage: Lineage
    indices: list[int]  # of the columns that are summed


class TaxonTable:
    """`values` is len(names) x samples, and is modified. The `organelles` do not count towards a sample's total."""

    def __init__(
        self, names: Sequence[str], lineages: Sequence[Lineage], values: Floats, organelles: Collection[str]
    ) -> None:
        self.names, self.lineages, self.values = names, lineages, values
        self.depths = depths = np.array(list(map(len, lineages)))
        self.has_lineage_names = any(map(parse_name_lineage, names[:20]))
        self.is_stacked = self.has_lineage_names and _is_stacked(values, depths)
        self.is_transformed = bool((values < 0).any())
        self._are_integers = not (values % 1 > 0).any()
        is_top_rank = depths <= depths[depths > 0].min() if self.is_stacked else np.ones(len(names), bool)
        self.totals = np.nansum(values[is_top_rank] if self.is_stacked else values, axis=0)

        is_organelle = np.array([name in organelles for name in names])
        if self.is_stacked:
            self._subtract_from_ancestors(is_organelle)
        self.organelle_totals = np.nansum(values[is_organelle], axis=0)
        is_unplaced = np.array(list(map(is_unclassified, names, lineages, strict=True))) & is_top_rank
        is_classified = self.totals * (1 - 1e-9) > np.nansum(values[is_organelle | is_unplaced], axis=0)
        self.is_usable = is_classified | self.is_transformed

    def detect_scale(self) -> Scale:
        fitting = [scale for scale, total in SCALE_TOTALS.items() if self.totals.max() <= ROUNDING_FACTOR * total]
        return "counts" if self._are_integers or not fitting else fitting[0]

    def group_columns(self, depth: int | None, ignored: Collection[str]) -> dict[str, Taxon]:
        """Return the taxa by short name, with lineages cut to `depth`; None keeps each column apart."""
        indices = [
            index
            for index, name in enumerate(self.names)
            if name not in ignored and (not self.is_stacked or self.depths[index] == depth)
        ]
        if depth is None:
            names = deduplicate_names(_format_column_name(self.names[index], self.lineages[index]) for index in indices)
            return {name: Taxon(self.lineages[index], [index]) for name, index in zip(names, indices, strict=True)}
        members = defaultdict(list)
        for index in indices:
            members[(*self.lineages[index], *[""] * depth)[:depth]].append(index)
        return dict(zip(_format_unique_names(list(members)), map(Taxon._make, members.items()), strict=True))

    def sum_columns(self, taxa: Collection[Taxon], scale: Scale | None) -> Floats:
        """Return len(taxa) x samples: fractions of the sample, or the sums if `scale` is None. NaN if not usable."""
        values = np.empty((len(taxa), len(self.totals)))
        for row, taxon in enumerate(taxa):
            values[row] = self.values[taxon.indices].sum(axis=0)
        values[:, ~self.is_usable] = np.nan
        if scale:  # fractions stay fractions of the whole sample, even if the table lists only some of its taxa
            denominators = SCALE_TOTALS.get(scale, self.totals) - self.organelle_totals
            values /= np.where(denominators > 0, denominators, np.nan)
        return values

    def get_unusable_samples(self) -> dict[str, NDArray[np.bool_]]:
        return {"with no reads": ~self.is_usable & (self.totals == 0), "with no classified reads": ~self.is_usable}

    def _subtract_from_ancestors(self, is_organelle: NDArray[np.bool_]) -> None:
        """Remove organelle reads from the stacked ranks above them, and clear `is_organelle` at the ranks below."""
        organelles = {self.lineages[index] for index in np.flatnonzero(is_organelle).tolist()}
        for index in np.flatnonzero(is_organelle).tolist():
            ancestors = {self.lineages[index][:depth] for depth in range(1, self.depths[index])}
            is_organelle[index] = organelles.isdisjoint(ancestors)
            if is_organelle[index]:
                rows = [lineage in ancestors for lineage in self.lineages]
                self.values[rows] = np.maximum(self.values[rows] - self.values[index], 0)


def _is_stacked(values: Floats, depths: NDArray[np.intp]) -> bool:
    """Return whether each depth counts the same reads again: the sums are similar and non-increasing."""
    sums = [np.nansum(values[depths == depth], axis=0) for depth in np.unique(depths[depths > 0])]
    if len(sums) < 2:
        return False
    return bool((np.diff(sums, axis=0) <= 0.01 * sums[0]).all() and sums[1].sum() > sums[0].sum() / 2)


def _format_short_name(lineage: Lineage) -> str:
    named = [name for name in lineage if name]
    if not named or not lineage[-1]:
        return f"unclassified {named[-1]}" if named else "unclassified"
    name = lineage[-1]
    if len(lineage) == SPECIES:
        return f"{lineage[-2]} {name}" if name[0].islower() and lineage[-2] else name.replace("_", " ")
    return name


def _format_unique_names(lineages: Sequence[Lineage]) -> tuple[str, ...]:
    """Homonyms, such as the Clostridium of two families, get their parent's name."""
    names = list(map(_format_short_name, lineages))
    counts = Counter(names)
    parents = (([name for name in lineage if name][-2:] or ["no kingdom"])[0] for lineage in lineages)
    return deduplicate_names(
        f"{n} ({parent})" if counts[n] > 1 else n for n, parent in zip(names, parents, strict=True)
    )


def _format_column_name(name: str, lineage: Lineage) -> str:
    """Such as “Otu0001 Phocaeicola”."""
    if not lineage:
        return name
    short_name = _format_short_name(lineage)
    return short_name if parse_name_lineage(name) else f"{name[:8] if len(name) >= 32 else name} {short_name}"
