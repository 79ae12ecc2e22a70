"""Selection of interactions and non-linear terms in one set of training samples."""

import numpy as np
import scipy

from engine.methods.prediction.terms import Singles, Terms, evaluate_terms
from engine.stats.glm import Floats

FAMILYWISE_ERROR_RATE = 0.05
MAX_PAIRS = 10
MIN_SHAPE_Z = 3.0  # for the other shapes of a significant pair


def select_curves(shapes: Terms, ranks: Singles, values: Floats, residuals: Floats, design_effect: float) -> Terms:
    """Return the `shapes` that add to the `ranks` (shapes, samples) of their own columns. See `select_interactions`."""
    factors, centred = (part - part.mean(axis=1, keepdims=True) for part in (evaluate_terms(shapes, values), ranks))
    factors -= centred * (np.vecdot(factors, centred) / (np.vecdot(centred, centred) + 1e-9))[:, None]
    # The sandwich variance has no power for an effect in the tails, where the residuals are then the largest too.
    variances = np.outer(np.vecdot(factors, factors) + 1e-6, residuals.var(axis=1) + 1e-12) * design_effect
    squared_z = (factors @ residuals.T) ** 2 / variances
    return shapes[squared_z.max(axis=1) > _compute_threshold(squared_z.size)]


def _compute_threshold(test_count: int) -> float:
    return float(scipy.special.ndtri(FAMILYWISE_ERROR_RATE / 2 / max(1, test_count)) ** 2)


def select_interactions(shapes: Terms, values: Floats, residuals: Floats, design_effect: float) -> Terms:
    """Return the products (products, 2) of `shapes` for the column pairs that pass a Bonferroni-corrected score test.

    `values` is (columns, samples) and `residuals` (outputs, samples), of a model without interactions. The variance is
    the sandwich estimate times `design_effect`.
    """
    factors = evaluate_terms(shapes, values).astype(np.float32)
    factors -= factors.mean(axis=1, keepdims=True)
    squared_z = np.zeros((len(shapes), len(shapes)), np.float32)
    for residual in residuals.astype(np.float32):
        scores = (factors * residual) @ factors.T
        weighted_squares = factors**2 * np.abs(residual)
        np.maximum(squared_z, scores**2 / (weighted_squares @ weighted_squares.T + np.float32(1e-6)), out=squared_z)
    columns = shapes["column"]
    # The order of `shapes`, and not of the columns in the table, decides which member comes first.
    is_tested = np.triu(columns[:, None] != columns)
    squared_z *= is_tested / np.float32(design_effect)
    threshold = _compute_threshold(int(is_tested.sum()) * len(residuals))
    products = [np.empty((0, 2), shapes.dtype)]
    while len(products) <= MAX_PAIRS and squared_z.max(initial=0) > threshold:
        is_member = np.isin(columns, columns[list(np.unravel_index(squared_z.argmax(), squared_z.shape))])
        block = np.ix_(is_member, is_member)
        products.append(shapes[is_member][np.argwhere(squared_z[block] > min(MIN_SHAPE_Z**2, threshold))])
        squared_z[block] = 0
    return np.concatenate(products)
