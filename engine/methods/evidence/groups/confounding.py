"""The main effects that a product of two scores could be mistaken for."""

import numpy as np
from numpy.typing import NDArray

from engine.kernels import kernel
from engine.methods.evidence.groups.scores import Matrix, compute_deviations
from engine.stats.additive.model import Model

MAX_CONFOUNDERS = 6
MIN_CONFOUNDER_Z = 3.0
MIN_CORRELATION_Z = 2.0


def compute_curves(values: Matrix) -> Matrix:
    """Return each of `values` (terms, samples) and its square, then the sums of both, all standardised."""
    squares = values * values
    curves = np.vstack([values, squares, values.sum(axis=0), squares.sum(axis=0)])
    curves -= curves.mean(axis=1, keepdims=True)
    return curves / compute_deviations(curves, np.ones(1, np.float32))[:, None]


def compute_product_deviates(model: Model, products: Matrix, main_effects: Matrix) -> NDArray[np.float64]:
    """Return the deviates (shapes, classes) of `products` (shapes, samples).

    They are adjusted for `model` and `main_effects` (shapes, terms, samples), whose first two terms are the factors.
    """
    measured, factors = np.ones(products.shape, bool), (main_effects[:, :1], main_effects[:, 1:2])
    return model.test_shapes(products[:, None], main_effects, measured, None, factors, refit_sandwich=True)[:, :, 0]


@kernel(fastmath=True)
def select_main_effects(first: Matrix, second: Matrix, curves: Matrix) -> Matrix:
    """Select both scores, their squares if they correlate, and the `curves` that explain their product beyond chance.

    The outcome has no part in the choice. Any other curve would remove signal and no bias. Unused rows are zero.
    """
    sample_count = first.shape[1]
    selected = np.zeros((len(first), 4 + MAX_CONFOUNDERS, sample_count), np.float32)
    basis = np.zeros((4 + MAX_CONFOUNDERS, sample_count), np.float32)
    for shape in range(len(first)):
        main_effects, remainder = selected[shape], first[shape] * second[shape]
        main_effects[0], main_effects[1] = first[shape], second[shape]
        count = 2
        if abs(remainder.sum()) > MIN_CORRELATION_Z * np.sqrt(sample_count):
            main_effects[2], main_effects[3] = (
                main_effects[0] * main_effects[0] - 1,
                main_effects[1] * main_effects[1] - 1,
            )
            count = 4
        remainder -= remainder.mean()
        for index in range(len(main_effects)):
            if index >= count:
                covariances = np.abs(curves @ remainder)
                if covariances.max() <= MIN_CONFOUNDER_Z * np.sqrt(remainder @ remainder):
                    break
                main_effects[index] = curves[covariances.argmax()]
            basis[index] = main_effects[index]
            for earlier in range(index):
                basis[index] -= (basis[earlier] @ basis[index]) * basis[earlier]
            basis[index] /= np.sqrt(basis[index] @ basis[index]) + np.float32(1e-3)
            remainder -= (basis[index] @ remainder) * basis[index]
    return selected
