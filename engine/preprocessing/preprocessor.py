"""The fitted preprocessor, which prepares any study as the training study was prepared."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.data.blocks import resolve_blocks
from engine.data.dataset import Columns
from engine.data.lineages import parse_name_lineage
from engine.data.study import Study
from engine.errors import InputError
from engine.preprocessing.columns import is_ordinal_text, recode_levels
from engine.preprocessing.feature_matrix import FeatureMatrix
from engine.preprocessing.features import read_energy
from engine.preprocessing.microbiome import TaxonTransform, count_matches
from engine.preprocessing.transforms import EnergyAdjustment, apply_log_floors
from engine.settings.data import ColumnType, DataSettings


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """Everything that `prepare` learnt from a training study; it is the `preprocessor` of the returned dataset."""

    features: Columns  # names, levels and transforms, with a single sample: the imputation values
    covariates: Columns  # likewise
    missing_codes: Mapping[str, str]  # the `column_missing` setting
    ordinal_levels: Mapping[str, tuple[str, ...]]  # text column that was typed as a number -> its levels from 0 up
    excluded_taxa: frozenset[str]  # columns that are detected as taxa but were in no block of taxa, such as the outcome
    taxon_transforms: tuple[TaxonTransform, ...]
    log_floors: Mapping[str, float]  # logged feature or covariate -> the value that replaces 0
    energy_adjustments: tuple[EnergyAdjustment, ...]

    def transform(self, study: Study, rows: NDArray[np.intp] | None = None) -> tuple[Columns, Columns]:
        """Return the features and the covariates of `study`, in the training study's columns. Nothing is refitted.

        `rows` are sample indices, by default all; one is enough, and no outcome is needed. Missing cells, absent
        columns and unknown levels get the training study's imputation values, and are marked in `Columns.missing`.
        """
        matrix = self.compute_matrix(study, np.arange(len(study.ids)) if rows is None else rows)
        return matrix.encode(self.features), matrix.encode(self.covariates)

    def compute_matrix(self, study: Study, rows: NDArray[np.intp]) -> FeatureMatrix:
        """Return the transformed columns that `study` has, before levels are matched and missing values imputed."""
        study.raise_if_invalid()
        taxa = {name for transform in self.taxon_transforms for name in transform.feature_names}
        types: dict[str, ColumnType] = {
            name: "category" if index in columns.levels else "number"
            for columns in (self.features, self.covariates)
            for index, name in enumerate(columns.names)
            if name in study.column_indices and name not in taxa
        }
        overrides = {name: kind for name, kind in types.items() if (kind == "category") != (name in study.levels)}
        overrides |= {name: "category" for name in self.ordinal_levels if name in study.levels}
        for name, kind in overrides.items():
            if kind == "number" and len(study.levels[name]) == 1 and is_ordinal_text(study, name):
                raise InputError(f"“{name}” holds text, but held numbers in the training table.", "Give its number.")
        settings = DataSettings(types=overrides, column_missing=dict(self.missing_codes))
        matrix = FeatureMatrix.from_study(study, settings, list(types), rows)
        for name in self.ordinal_levels.keys() & matrix.levels.keys():
            values = matrix.values[matrix.names.index(name)]
            values[:] = recode_levels(values, matrix.levels.pop(name), self.ordinal_levels[name])
        matrix.extend(self._transform_taxa(study, settings, rows, types))
        apply_log_floors(matrix, self.log_floors)
        for adjustment in self.energy_adjustments:
            if not adjustment.slopes.keys().isdisjoint(matrix.names):
                if adjustment.column not in study.column_indices:
                    raise InputError(f"The table has no column “{adjustment.column}”.", "Add the energy intake.")
                adjustment.apply(matrix, read_energy(study, settings, adjustment.column)[rows])
        return matrix

    def _transform_taxa(
        self, study: Study, settings: DataSettings, rows: NDArray[np.intp], plain_names: Collection[str]
    ) -> list[FeatureMatrix]:
        """Match each fitted block of taxa to the block of `study` that shares most taxa, whatever it is called."""
        blocks = resolve_blocks(study, {})
        detected = defaultdict(list)
        for name in study.names:
            if blocks.kinds.get(name) == "taxa":
                detected[blocks.by_column[name]].append(name)
        matrices, used = [], set[str]()
        for transform in self.taxon_transforms:
            foreign = {*plain_names, *self.excluded_taxa}
            if len(detected) == 1:  # the user split it
                foreign.update(*(other.sources for other in self.taxon_transforms))
            foreign -= transform.sources.keys()
            # Detection misses taxa in a table of few rows, and those that the user declared; they match by name.
            undetected = [n for n in transform.sources if n in study.column_indices and blocks.kinds.get(n) != "taxa"]
            candidates = {"": undetected} | {
                block: [name for name in names if name not in foreign]
                + [name for name in undetected if study.blocks[name] == study.blocks[names[0]]]
                for block, names in detected.items()
            }
            matches = {}
            for block, names in candidates.items():
                if names:
                    numeric = settings.replace_values(types={name: "number" for name in names if name in study.levels})
                    source = FeatureMatrix.from_study(study, numeric, names, rows)
                    source.lineages = {name: study.taxa.get(name) or parse_name_lineage(name) for name in names}
                    matches[block] = transform.match_taxa(source)
            priorities = {
                block: (block == transform.block, len(detected) == 1 or block not in used, count)
                for block, (_, taxa) in matches.items()
                if (count := count_matches(taxa))
            }
            if priorities:
                best = max(priorities, key=priorities.__getitem__)
                matrices.append(transform.transform(*matches[best]))
                used.add(best)
        return matrices
