"""The features of the chosen samples, prepared block by block."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.data.blocks import Blocks, resolve_blocks
from engine.data.lineages import ORGANELLE_REASON
from engine.data.study import Study
from engine.errors import InputError
from engine.messages import Message
from engine.preprocessing.columns import get_typed_column
from engine.preprocessing.feature_matrix import FeatureMatrix
from engine.preprocessing.microbiome import DEFAULT_PREVALENCE, TaxonOptions, TaxonTransform
from engine.preprocessing.transforms import EnergyAdjustment, apply_log_floors, fit_log_floors
from engine.settings.data import DataSettings
from engine.settings.run import SearchSettings
from engine.text import format_count


def resolve_taxon_options(study: Study, settings: DataSettings) -> dict[str, TaxonOptions]:
    """Return the options of each block that is detected or configured as a microbiome."""
    blocks = resolve_blocks(study, settings.blocks)
    ranks, abundances = (key_by_taxon_block(blocks, setting) for setting in (settings.rank, settings.abundance))
    prevalences = key_by_taxon_block(blocks, settings.prevalence)
    detected = {blocks.by_column[name] for name in blocks.taxa}
    return {
        block: TaxonOptions(
            ranks.get(block),
            abundances.get(block, "relative" if block in detected else "as-read"),
            prevalences.get(block, DEFAULT_PREVALENCE),
            frozenset(name.removesuffix(f" ({block})") for name in _list_named_features(settings)),
        )
        for block in blocks.names
        if block in {*detected, *ranks, *abundances, *prevalences}
    }


def _list_named_features(settings: DataSettings) -> list[str]:
    names = list(settings.covariates)
    if isinstance(settings, SearchSettings):
        names += [*settings.between, *settings.against, *chain(*settings.pairs), settings.involving or ""]
    return names


def key_by_taxon_block(blocks: Blocks, setting: Mapping[str, Any]) -> dict[str, Any]:
    """Return `setting` with each file replaced by its blocks of taxa. A block's own entry overrides its file's."""
    by_block: dict[str, Any] = {}
    for name in sorted(setting, key=blocks.names.__contains__):
        if not (columns := blocks.select_kind(name, "taxa")):
            raise InputError(f"“{name}” holds nutrients, not taxa.", "Name the block of the microbiome.")
        by_block |= {blocks.by_column[column]: setting[name] for column in columns}
    return by_block


def list_taxon_columns(study: Study, settings: DataSettings, block: str, excluded: Collection[str]) -> list[str]:
    """Return the taxon columns of `block`: without a detected kind, every numeric one not in `excluded`."""
    blocks = resolve_blocks(study, settings.blocks)
    return [
        name
        for name in blocks.select_kind(block, "taxa")
        if blocks.by_column[name] == block
        and name not in study.levels
        and name not in (settings.outcome, settings.time, settings.treatment)
        and settings.types.get(name) != "category"
        and (name in blocks.kinds or name not in excluded)
    ]


def describe_split(study: Study, settings: DataSettings) -> list[Message]:
    """Return a note for each file whose columns are in several blocks."""
    blocks = resolve_blocks(study, settings.blocks)
    notes = []
    for file in study.block_names:
        sizes = Counter(blocks.by_column[column] for column in blocks.members[file] if study.blocks[column] == file)
        if len(sizes) > 1:
            parts = ", ".join(f"“{block}” ({format_count(size, 'column')})" for block, size in sizes.items())
            notes.append(
                Message("blocks_split", t"{file}: split into the blocks {parts}. To change that, set “Blocks”.")
            )
    return notes


def fit_taxa(
    study: Study, settings: DataSettings, rows: NDArray[np.intp], excluded: Collection[str]
) -> tuple[FeatureMatrix, tuple[TaxonTransform, ...]]:
    """Return every column but those `excluded`, with each block of taxa transformed, and the fitted transforms."""
    fitted, consumed = [], set(excluded)
    organelles = {name for name in excluded if study.ignored.get(name) == ORGANELLE_REASON}
    for block, options in resolve_taxon_options(study, settings).items():
        columns = list_taxon_columns(study, settings, block, excluded)
        if any(name not in excluded for name in columns):
            source = FeatureMatrix.from_study(study, settings, columns, rows)
            fitted.append(TaxonTransform.fit_transform(source, excluded, organelles, options))
            consumed.update(columns)
    matrix = FeatureMatrix.from_study(study, settings, [name for name in study.names if name not in consumed], rows)
    name_counts = Counter([*excluded, *matrix.names, *(name for _, taxa in fitted for name in taxa.names)])
    for transform, taxa in fitted:
        taxa.rename_taxa([f"{name} ({transform.block})" if name_counts[name] > 1 else name for name in taxa.names])
    matrix.extend([taxa for _, taxa in fitted], resolve_blocks(study, settings.blocks).names)
    return matrix, tuple(replace(transform, feature_names=tuple(taxa.names)) for transform, taxa in fitted)


def fit_logarithms(matrix: FeatureMatrix, study: Study, settings: DataSettings) -> dict[str, float]:
    """Apply the `log` setting to `matrix` in place, and return the floor of each logged feature."""
    blocks = resolve_blocks(study, settings.blocks)
    columns = blocks.get_columns(set(settings.log).difference(matrix.names, study.column_indices))
    if settings.outcome in settings.log:
        raise InputError(f"“{settings.outcome}” is the outcome.", "Use “Log the outcome” to take its logarithm.")
    floors = fit_log_floors(matrix, set(settings.log), {n for n in matrix.names if matrix.get_source(n) in columns})
    apply_log_floors(matrix, floors)
    return floors


def fit_energy_adjustments(
    matrix: FeatureMatrix, study: Study, settings: DataSettings, rows: NDArray[np.intp]
) -> tuple[EnergyAdjustment, ...]:
    """Apply the `energy` setting to `matrix` in place, and return the fitted adjustments."""
    blocks, adjustments = resolve_blocks(study, settings.blocks), []
    for block, column in settings.energy.items():
        # A block that the user calls a microbiome has no detected kind; its features have `origins`.
        nutrients = set(blocks.select_kind(block, "nutrients")).difference(matrix.origins)
        energy = read_energy(study, settings, column)[rows]
        adjustments.append(EnergyAdjustment.fit(matrix, nutrients, column, energy))
        adjustments[-1].apply(matrix, energy)
        if others := set(blocks.members[block]).intersection(map(matrix.get_source, matrix.names)) - nutrients:
            text = (
                t"{block}: {format_count(len(others), 'feature')} not adjusted for energy, "
                t"since they are not nutrients."
            )
            matrix.notes.append(Message("not_energy_adjusted", text))
    return tuple(adjustments)


def read_energy(study: Study, settings: DataSettings, name: str) -> NDArray[np.float64]:
    values, levels = get_typed_column(study, settings, name)
    if levels is not None or name in (settings.outcome, settings.time) or np.isinf(values).any():
        raise InputError(f"“{name}” cannot be the energy intake.", "Choose a column of numbers other than the outcome.")
    return values
