"""The stored keys of the method's output."""

import numpy as np
import pandas as pd

from engine.methods.prediction.models import Ensemble, Forest, Formula
from engine.methods.prediction.result import Prediction, Predictor, Validation
from engine.methods.prediction.terms import TERM, RankTable, Terms
from engine.storage.checks import require_consistent
from engine.storage.codecs import (
    INTEGER,
    MATRIX,
    NUMBERS,
    TEXTS,
    create_array_codec,
    create_converting_codec,
    create_mapping_codec,
    create_optional_codec,
    create_record_codec,
    create_sequence_codec,
    reference_fields,
)
from engine.storage.messages import MESSAGES
from engine.storage.tables import create_table_codec


def _read_products(table: pd.DataFrame) -> Terms:
    require_consistent(len(table) % 2 == 0, "the terms of a formula")
    return np.array(list(table[list(TERM.names or ())].itertuples(index=False, name=None)), TERM).reshape(-1, 2)


INDICES = create_array_codec(np.int64)
PRODUCTS = create_converting_codec(
    create_table_codec(integers="column kind", numbers="lower upper center scale"),
    lambda terms: pd.DataFrame(terms.ravel()),
    _read_products,
)

_formula = reference_fields(Formula)
FORMULA = create_record_codec(
    Formula,
    {
        "terms": (_formula.terms, PRODUCTS),
        "coefficients": (_formula.coefficients, MATRIX),
        "intercepts": (_formula.intercepts, NUMBERS),
    },
)

_table = reference_fields(RankTable)
RANK_TABLE = create_record_codec(
    RankTable,
    {"columns": (_table.columns, INDICES), "knots": (_table.knots, MATRIX), "scores": (_table.scores, MATRIX)},
)

_forest = reference_fields(Forest)
FOREST = create_record_codec(
    Forest,
    {
        "feature": (_forest.feature, create_array_codec(np.int32)),
        "cut": (_forest.cut, create_array_codec(np.uint8)),
        "value": (_forest.value, create_array_codec(np.float32)),
    },
)

_ensemble = reference_fields(Ensemble)
ENSEMBLE = create_record_codec(
    Ensemble,
    {
        "ranks": (_ensemble.table, RANK_TABLE),
        "rank_coefficients": (_ensemble.rank_coefficients, MATRIX),
        "interactions": (_ensemble.interactions, FORMULA),
        "forests": (_ensemble.forests, create_sequence_codec(FOREST)),
        "forest_weights": (_ensemble.forest_weights, NUMBERS),
        "bin_count": (_ensemble.bin_count, INTEGER),
    },
)

_validation = reference_fields(Validation)
VALIDATION = create_record_codec(
    Validation,
    {
        "predictors": (_validation.predictors, create_mapping_codec(MATRIX)),
        "folds": (_validation.folds, INDICES),
        "performance": (
            _validation.performance,
            create_table_codec(texts="model metric", numbers="estimate ci_lower ci_upper"),
        ),
    },
)

_predictor = reference_fields(Predictor)
PREDICTOR = create_record_codec(
    Predictor,
    {
        "full": (_predictor.full, ENSEMBLE),
        "panel": (_predictor.panel, create_optional_codec(FORMULA)),
        "covariates": (_predictor.covariates, FORMULA),
        "validation": (_predictor.validation, VALIDATION),
    },
)

_prediction = reference_fields(Prediction)
PREDICTION = create_record_codec(
    Prediction,
    {
        "predictor": (_prediction.predictor, create_optional_codec(PREDICTOR)),
        "panel_features": (_prediction.panel_features, TEXTS),
        "formula": (_prediction.formula, create_table_codec(texts="class term", numbers="coefficient")),
        "notes": (_prediction.notes, MESSAGES),
    },
)
