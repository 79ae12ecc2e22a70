"""The stored keys of the method's output."""

import numpy as np

from engine.methods.lasso.result import Curve, Lasso, Performance, Stability
from engine.outcomes import FAMILIES
from engine.storage.codecs import (
    FLAGS,
    INTEGER,
    NUMBER,
    NUMBERS,
    TEXT,
    TEXTS,
    create_array_codec,
    create_enum_codec,
    create_optional_codec,
    create_record_codec,
    reference_fields,
)
from engine.storage.messages import MESSAGES
from engine.storage.tables import create_table_codec

TERMS = create_table_codec(texts="feature level scale", numbers="floor mean sd")
_curve = reference_fields(Curve)
CURVE = create_record_codec(
    Curve,
    {
        "measure": (_curve.measure, TEXT),
        "folds": (_curve.folds, INTEGER),
        "error": (_curve.error, NUMBERS),
        "standard_error": (_curve.standard_error, NUMBERS),
        "best": (_curve.best, INTEGER),
        "one_se": (_curve.one_se, INTEGER),
    },
)

_performance = reference_fields(Performance)
PERFORMANCE = create_record_codec(
    Performance,
    {
        "measure": (_performance.measure, TEXT),
        "value": (_performance.value, NUMBER),
        "low": (_performance.low, NUMBER),
        "high": (_performance.high, NUMBER),
        "baseline": (_performance.baseline, NUMBER),
    },
)

_stability = reference_fields(Stability)
STABILITY = create_record_codec(
    Stability,
    {"resamples": (_stability.resamples, INTEGER), "counts": (_stability.counts, create_array_codec(np.int32, 2))},
)

_lasso = reference_fields(Lasso)
LASSO = create_record_codec(
    Lasso,
    {
        "alpha": (_lasso.alpha, NUMBER),
        "loss": (_lasso.loss, create_enum_codec(*dict.fromkeys(family.lasso_loss for family in FAMILIES.values()))),
        "response": (_lasso.response, TEXT),
        "classes": (_lasso.classes, TEXTS),
        "terms": (_lasso.terms, TERMS),
        "group_source": (
            _lasso.group_source,
            create_enum_codec("given", "taxonomy", "blocks", "correlation", "none", "modules", "pairs"),
        ),
        "group_names": (_lasso.group_names, TEXTS),
        "slot_terms": (_lasso.slot_terms, create_array_codec(np.int32)),
        "slot_groups": (_lasso.slot_groups, create_array_codec(np.int32)),
        "lambdas": (_lasso.lambdas, NUMBERS),
        "active": (_lasso.active, create_array_codec(np.int32)),
        "path": (_lasso.path, create_array_codec(np.float64, 3)),
        "unpenalised_terms": (_lasso.unpenalised_terms, TERMS),
        "unpenalised": (_lasso.unpenalised, create_array_codec(np.float64, 3)),
        "converged": (_lasso.converged, FLAGS),
        "chosen": (_lasso.chosen, INTEGER),
        "rule": (_lasso.rule, create_enum_codec("given", "one-se", "best")),
        "curve": (_lasso.curve, create_optional_codec(CURVE)),
        "performance": (_lasso.performance, create_optional_codec(PERFORMANCE)),
        "stability": (_lasso.stability, create_optional_codec(STABILITY)),
        "notes": (_lasso.notes, MESSAGES),
    },
)
