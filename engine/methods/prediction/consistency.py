"""Checks of a stored predictor. The forest's kernel has no bounds checks, so a corrupt tree must not reach it."""

import numpy as np

from engine.data.dataset import Dataset
from engine.methods.prediction.formula import locate_column
from engine.methods.prediction.models import Forest, Formula
from engine.methods.prediction.result import FULL, Predictor
from engine.methods.prediction.terms import Kind
from engine.storage.checks import are_in_range, require_consistent


def check_predictor(predictor: Predictor, dataset: Dataset) -> None:
    """Raise CorruptProjectError unless the shapes and indices in `predictor` are consistent with `dataset`."""
    full, validation, outputs = predictor.full, predictor.validation, len(dataset.outcome.family.output_levels) or 1
    table, row_count, sample_count = full.table, len(full.table.columns), len(dataset.samples)
    require_consistent(
        are_in_range(table.columns, len(dataset.features) + len(dataset.covariates))
        and table.knots.shape == table.scores.shape
        and len(table.knots) == row_count
        and table.knots.size > 0
        and full.rank_coefficients.shape == (row_count, outputs),
        "the prediction model and the features",
    )
    require_consistent(
        len(full.forests) == len(full.forest_weights) == outputs
        and 0 < full.bin_count <= 256
        and all(_is_valid_forest(forest, row_count) for forest in full.forests),
        "the trees of the prediction model",
    )
    formulas = filter(None, (full.interactions, predictor.panel, predictor.covariates))
    require_consistent(all(_is_valid_formula(formula, dataset, outputs) for formula in formulas), "the formulas")
    require_consistent(
        FULL in validation.predictors
        and len(validation.folds) == sample_count
        and all(values.shape == (sample_count, outputs) for values in validation.predictors.values()),
        "the predictions and the samples",
    )


def _is_valid_forest(forest: Forest, row_count: int) -> bool:
    """In preorder, a tree ends when its leaves outnumber its branches, so the last node must be such a point."""
    balance = np.cumsum(np.where(forest.feature < 0, -1, 1))
    return bool(
        0 < len(balance) == len(forest.cut) == len(forest.value)
        and forest.feature.max() < row_count
        and balance[-1] < balance[:-1].min(initial=0)
    )


def _is_valid_formula(formula: Formula, dataset: Dataset, outputs: int) -> bool:
    terms = formula.terms.ravel()
    if not are_in_range(terms["column"], len(dataset.features) + len(dataset.covariates)):
        return False
    for term in terms[terms["kind"] != Kind.CONSTANT]:
        columns, index = locate_column(dataset, int(term["column"]))
        if index in columns.levels and not 0 <= term["upper"] < len(columns.levels[index]):
            return False
    return formula.coefficients.shape == (len(formula.terms), outputs) and len(formula.intercepts) == outputs
