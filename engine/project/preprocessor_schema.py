"""The stored form of a fitted preprocessor, and its reconstruction for results that were stored without one."""

from dataclasses import replace

from engine.data.dataset import Columns
from engine.data.study import Study
from engine.data.transforms import Transform
from engine.errors import InputError
from engine.preprocessing import fit_preprocessor
from engine.preprocessing.microbiome import TaxonTransform
from engine.preprocessing.preprocessor import Preprocessor
from engine.preprocessing.transforms import EnergyAdjustment
from engine.results import Result
from engine.storage.codecs import (
    INTEGER,
    MATRIX,
    NUMBER,
    TEXT,
    TEXT_SET,
    TEXTS,
    create_array_codec,
    create_converting_codec,
    create_enum_codec,
    create_mapping_codec,
    create_optional_codec,
    create_record_codec,
    create_sequence_codec,
    reference_fields,
)

_columns = reference_fields(Columns)
COLUMNS = create_record_codec(
    Columns,
    {
        "names": (_columns.names, TEXTS),
        "values": (_columns.values, MATRIX),
        "missing": (_columns.missing, create_array_codec(bool, 2)),
        "levels": (_columns.levels, create_mapping_codec(TEXTS, key=int)),
        "blocks": (_columns.blocks, TEXTS),
        "transforms": (_columns.transforms, create_sequence_codec(create_converting_codec(INTEGER, int, Transform))),
        "files": (_columns.files, TEXTS),
        "treatment": (_columns.treatment, create_optional_codec(TEXT)),
    },
)

_taxa = reference_fields(TaxonTransform)
TAXON_TRANSFORM = create_record_codec(
    TaxonTransform,
    {
        "block": (_taxa.block, TEXT),
        "sources": (_taxa.sources, create_mapping_codec(TEXTS)),
        "ignored": (_taxa.ignored, TEXT_SET),
        "depth": (_taxa.depth, create_optional_codec(INTEGER)),
        "scale": (_taxa.scale, create_optional_codec(create_enum_codec("counts", "percent", "fraction"))),
        "clr_floor": (_taxa.clr_floor, create_optional_codec(NUMBER)),
        "taxa": (_taxa.taxa, create_mapping_codec(TEXTS)),
        "feature_names": (_taxa.feature_names, TEXTS),
    },
)

_energy = reference_fields(EnergyAdjustment)
ENERGY_ADJUSTMENT = create_record_codec(
    EnergyAdjustment,
    {
        "column": (_energy.column, TEXT),
        "log_floor": (_energy.log_floor, NUMBER),
        "slopes": (_energy.slopes, create_mapping_codec(NUMBER)),
        "means": (_energy.means, create_mapping_codec(NUMBER)),
    },
)

_preprocessor = reference_fields(Preprocessor)
PREPROCESSOR = create_record_codec(
    Preprocessor,
    {
        "features": (_preprocessor.features, COLUMNS),
        "covariates": (_preprocessor.covariates, COLUMNS),
        "missing_codes": (_preprocessor.missing_codes, create_mapping_codec(TEXT)),
        "ordinal_levels": (_preprocessor.ordinal_levels, create_mapping_codec(TEXTS)),
        "excluded_taxa": (_preprocessor.excluded_taxa, TEXT_SET),
        "taxon_transforms": (_preprocessor.taxon_transforms, create_sequence_codec(TAXON_TRANSFORM)),
        "log_floors": (_preprocessor.log_floors, create_mapping_codec(NUMBER)),
        "energy_adjustments": (_preprocessor.energy_adjustments, create_sequence_codec(ENERGY_ADJUSTMENT)),
    },
)


def restore_preprocessor(result: Result, study: Study) -> Result:
    """Return `result` with a preprocessor refitted on `study`, if that reproduces the stored columns' transforms."""
    stored = result.dataset
    try:
        preprocessor = fit_preprocessor(study, result.settings)
    except InputError:
        return result
    transforms = dict(zip(preprocessor.features.names, preprocessor.features.transforms, strict=True))
    pairs = zip(stored.features.names, stored.features.transforms, strict=True)
    if any(transforms.get(name, transform) != transform for name, transform in pairs):
        return result
    features, covariates = stored.features.fit_imputation(), stored.covariates.fit_imputation()
    preprocessor = replace(preprocessor, features=features, covariates=covariates)
    return replace(result, dataset=replace(stored, preprocessor=preprocessor))
