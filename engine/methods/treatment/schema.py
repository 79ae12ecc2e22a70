"""The stored keys of the method's output."""

from engine.methods.treatment.result import TreatmentEffects
from engine.storage.codecs import create_record_codec, reference_fields
from engine.storage.tables import create_table_codec

_effects = reference_fields(TreatmentEffects)
TREATMENT_EFFECTS = create_record_codec(
    TreatmentEffects,
    {
        "subgroups": (
            _effects.subgroups,
            create_table_codec(
                texts="arm feature subgroup",
                integers="n n_arm n_reference",
                numbers="effect ci_lower ci_upper p_interaction q average_arm average_reference "
                "difference difference_lower difference_upper",
                flags="is_prespecified",
            ),
        ),
        "curves": (_effects.curves, create_table_codec(texts="arm feature", numbers="value effect ci_lower ci_upper")),
    },
)
