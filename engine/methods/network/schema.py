"""The stored keys of the method's output."""

import numpy as np

from engine.methods.network.result import Module, Network, Validation
from engine.storage.codecs import (
    INTEGER,
    INTEGERS,
    NUMBER,
    NUMBERS,
    TEXT,
    create_array_codec,
    create_optional_codec,
    create_record_codec,
    create_sequence_codec,
    reference_fields,
)
from engine.storage.messages import MESSAGE, MESSAGES
from engine.storage.tables import create_table_codec

_validation = reference_fields(Validation)
VALIDATION = create_record_codec(
    Validation,
    {
        "metrics": (_validation.metrics, create_table_codec(texts="metric", numbers="estimate low high")),
        "frequency": (_validation.frequency, create_table_codec(texts="feature", numbers="chosen")),
        "repeats": (_validation.repeats, INTEGER),
        "folds": (_validation.folds, INTEGER),
        "panel_sizes": (_validation.panel_sizes, INTEGERS),
        "baseline_accuracy": (_validation.baseline_accuracy, NUMBER),
        "case": (_validation.case, create_optional_codec(TEXT)),
    },
)


_module = reference_fields(Module)
MODULE = create_record_codec(
    Module,
    {
        "members": (_module.members, INTEGERS),
        "links": (_module.links, create_sequence_codec(INTEGERS)),
        "auc": (_module.auc, NUMBER),
    },
)

_network = reference_fields(Network)
NETWORK = create_record_codec(
    Network,
    {
        "edges": (_network.edges, create_table_codec(texts="feature_1 feature_2", numbers="gain")),
        "modules": (
            _network.modules,
            create_table_codec(integers="module", texts="feature", numbers="auc", flags="selected"),
        ),
        "found": (_network.found, create_sequence_codec(MODULE)),
        "pairs": (_network.pairs, create_array_codec(np.int64, 2)),
        "gains": (_network.gains, NUMBERS),
        "information": (_network.information, NUMBERS),
        "validation": (_network.validation, create_optional_codec(VALIDATION)),
        "why_empty": (_network.why_empty, MESSAGE),
        "notes": (_network.notes, MESSAGES),
    },
)
