"""The fitted transform of a block of taxa: aggregation to one rank, abundance, and the prevalence filter."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import compress

import numpy as np

from engine.data.lineages import RANKS, is_organelle
from engine.data.study import Lineage
from engine.data.transforms import Floats, Transform, apply_log, compute_log_floor
from engine.errors import InputError
from engine.messages import Message
from engine.preprocessing.feature_matrix import FeatureMatrix
from engine.preprocessing.taxon_table import ROUNDING_FACTOR, SCALE_TOTALS, SPECIES, Scale, Taxon, TaxonTable
from engine.settings.data import Abundance, Rank
from engine.text import format_count

DEFAULT_PREVALENCE = 0.1
GENUS, FAMILY = (RANKS.index(rank) + 1 for rank in ("genus", "family"))  # as lineage lengths
SCALE_NOTES = {"counts": "counts turned into relative abundance", "percent": "percentages turned into fractions"}


@dataclass(frozen=True)
class TaxonOptions:
    rank: Rank | None
    abundance: Abundance
    prevalence: float
    required: frozenset[str] = frozenset()  # taxa that a setting names, which the prevalence filter keeps


@dataclass(frozen=True, eq=False)
class TaxonTransform:
    block: str
    sources: Mapping[str, Lineage]  # the training study's columns in the block
    ignored: frozenset[str]  # the sources that count towards the total only
    depth: int | None  # the lineage length that columns are summed to; None if they are kept apart
    scale: Scale | None  # of the training study; None if the values stay as read
    clr_floor: float | None  # None without a centred log-ratio
    taxa: Mapping[str, Lineage]  # by short name: those that passed the filter, over which a log-ratio is centred
    feature_names: tuple[str, ...] = ()  # of `taxa`, made unique among all features

    @classmethod
    def fit_transform(
        cls, source: FeatureMatrix, ignored: Collection[str], organelles: Collection[str], options: TaxonOptions
    ) -> tuple[TaxonTransform, FeatureMatrix]:
        """`source` holds every taxon column of one block, including the `ignored` ones and the `organelles`."""
        block = source.blocks[0]
        sources = {name: source.lineages.get(name, ()) for name in source.names}
        table = TaxonTable(source.names, list(sources.values()), source.values, organelles)
        depth = _resolve_depth(table, options, block)
        taxa = table.group_columns(depth, ignored)
        scale = None if options.abundance == "as-read" or table.is_transformed else table.detect_scale()
        matrix = FeatureMatrix(
            list(taxa),
            table.sum_columns(taxa.values(), scale),
            [block] * len(taxa),
            [source.files[taxon.indices[0]] for taxon in taxa.values()],
            [Transform.RELATIVE if scale else Transform.NONE] * len(taxa),
            lineages={name: taxon.lineage for name, taxon in taxa.items()},
            origins={name: [source.names[index] for index in taxon.indices] for name, taxon in taxa.items()},
            unusable_samples=table.get_unusable_samples(),
        )
        steps = []
        if depth is not None and taxa:
            matrix.ranks[block], matrix.merged_taxa = RANKS[depth - 1], len(sources.keys() - ignored) - len(taxa)
            summed = f"{len(taxa) + matrix.merged_taxa:,} features summed"
            method = "only one of its stacked ranks is used" if table.is_stacked else summed
            steps.append(f"{method}, giving {format_count(len(taxa), 'taxon', 'taxa')} at {RANKS[depth - 1]} level")
        steps += [SCALE_NOTES[scale]] if scale in SCALE_NOTES else []
        steps += ["rescaled to the total without organelle reads"] if scale and table.organelle_totals.any() else []
        if table.is_transformed:
            steps.append("has negative values, so it is taken as already transformed")
        elif options.prevalence:
            prevalence = (matrix.values > 0).sum(axis=1) / max(1, int(table.is_usable.sum()))
            is_rare = (prevalence < options.prevalence) & ~np.isin(matrix.names, list(options.required))
            matrix.drop_features({f"found in under {options.prevalence:.0%} of samples": is_rare})
        clr_floor = None
        if options.abundance == "clr" and (matrix.values > 0).any():
            clr_floor = float(compute_log_floor(matrix.values))
            matrix.values, matrix.transforms = _apply_clr(matrix.values, clr_floor), [Transform.CLR] * len(matrix.names)
            steps.append("centred log-ratios taken, with zeros as half the smallest share")
        if steps:
            matrix.notes.append(Message("taxa_prepared", t"{block}: {'; '.join(steps)}."))
        kept = {name: taxa[name].lineage for name in matrix.names}
        return cls(block, sources, frozenset(sources).intersection(ignored), depth, scale, clr_floor, kept), matrix

    def match_taxa(self, source: FeatureMatrix) -> tuple[TaxonTable, list[Taxon]]:
        """Return the table of another study's taxon columns, and the columns that make up each of `taxa`.

        Taxa match by lineage, else by name, at the rank that gives the most matches.
        """
        lineages = [source.lineages.get(name) or self.sources.get(name, ()) for name in source.names]
        organelles = {
            name
            for name, lineage in zip(source.names, lineages, strict=True)
            if (name in self.ignored or name not in self.sources) and is_organelle(name, lineage)
        }
        table = TaxonTable(source.names, lineages, source.values, organelles)

        def match_at_depth(depth: int | None) -> list[Taxon]:
            groups = table.group_columns(depth, self.ignored | organelles)
            by_lineage = {taxon.lineage: taxon for taxon in groups.values()} if depth and self.depth else {}
            by_name = {name.replace("_", " "): taxon for name, taxon in groups.items()} | groups
            return [
                by_lineage.get(lineage) or by_name.get(name) or by_name.get(name.replace("_", " "), Taxon(lineage, []))
                for name, lineage in self.taxa.items()
            ]

        depths = dict.fromkeys([self.depth, None, *range(min(table.depths.max(), SPECIES), 1, -1)])
        return table, max(map(match_at_depth, depths), key=count_matches)

    def transform(self, table: TaxonTable, taxa: list[Taxon]) -> FeatureMatrix:
        """Return the features for the result of `match_taxa`. A taxon that `table` does not list has abundance 0."""
        if self.scale and table.is_transformed:
            raise InputError(f"The taxa of “{self.block}” have negative values.", "Give counts or relative abundances.")
        values = table.sum_columns(taxa, self._resolve_scale(table))
        is_absent = [not taxon.indices for taxon in taxa]
        transform = Transform.RELATIVE if self.scale else Transform.NONE
        if self.clr_floor is not None:
            values, transform = _apply_clr(values, self.clr_floor), Transform.CLR
        if table.is_transformed:
            values[is_absent] = np.nan
        blocks = [self.block] * len(taxa)
        matrix = FeatureMatrix(list(self.feature_names), values, blocks, blocks.copy(), [transform] * len(taxa))
        matrix.unusable_samples = table.get_unusable_samples()
        matrix.absent = set(compress(self.feature_names, is_absent))
        return matrix

    def _resolve_scale(self, table: TaxonTable) -> Scale | None:
        """Another study may give counts for percentages. A few rows may be integers, or under 1%, by chance."""
        detected, largest_total = table.detect_scale(), table.totals.max()
        if self.scale in SCALE_TOTALS and largest_total <= ROUNDING_FACTOR * SCALE_TOTALS[self.scale]:
            return "fraction" if detected == "fraction" and largest_total > 0.5 else self.scale
        return self.scale and detected


def count_matches(taxa: list[Taxon]) -> int:
    return sum(bool(taxon.indices) for taxon in taxa)


def get_family(lineage: Lineage) -> str | None:
    return (lineage[FAMILY - 1] or None) if len(lineage) >= FAMILY else None


def _apply_clr(values: Floats, floor: float) -> Floats:
    logs = apply_log(values, floor)
    return np.asarray(logs - np.nansum(logs, axis=0) / np.maximum(1, np.isfinite(logs).sum(axis=0)))


def _resolve_depth(table: TaxonTable, options: TaxonOptions, block: str) -> int | None:
    deepest = min(int(table.depths.max()), SPECIES)
    if table.is_transformed and (options.abundance == "clr" or options.rank not in (None, "as-read")):
        raise InputError(
            f"“{block}” has negative values, so it is transformed already and cannot be summed or log-ratioed.",
            "Use it as read, or open the table of counts.",
        )
    if options.rank is None:
        return (
            None if deepest < 2 or table.is_transformed else deepest if table.has_lineage_names else min(deepest, GENUS)
        )
    if options.rank == "as-read":
        if table.is_stacked:
            raise InputError(
                f"“{block}” stacks several ranks, which count the same bacteria twice.", "Choose one rank."
            )
        return None
    depth = RANKS.index(options.rank) + 1
    if depth > deepest or (table.is_stacked and depth not in table.depths):
        raise InputError(
            f"“{block}” has no taxonomy at {options.rank} level.", "Add its taxonomy file, or choose another rank."
        )
    return depth
