"""One feature against a large group, whose possible scores are too many to sample: a variance-component test."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from engine.kernels import kernel
from engine.methods.evidence.groups.confounding import compute_curves, compute_product_deviates, select_main_effects
from engine.methods.evidence.groups.scores import GroupTerms, Matrix
from engine.stats.additive.model import Model

MAX_PRODUCTS = 64
SAMPLES_PER_PRODUCT = 3


@dataclass(frozen=True, eq=False)
class ComponentTest:
    log_p: float
    weights: tuple[Matrix, Matrix]  # of the feature's factors and of the group's terms
    class_index: int


def run_component_test(model: Model, feature: GroupTerms, group: GroupTerms) -> ComponentTest:
    """Test the sum of squared deviates of `feature` times each leading principal component of `group`."""
    factor_count = len(feature.values) if feature.is_categorical else 1
    count = max(2, min(MAX_PRODUCTS, int(model.target.information) // SAMPLES_PER_PRODUCT) // factor_count)
    axes, variances = (part[:count] for part in group.principal_axes)
    components = group.compute_scores(axes)
    first = np.repeat(feature.values[:factor_count], len(axes), axis=0)
    second = np.tile(components, (factor_count, 1))
    curves = np.vstack([compute_curves(feature.values), compute_curves(components)])
    products, main_effects = first * second, select_main_effects(first, second, curves)
    z = compute_product_deviates(model, products, main_effects).T
    weights = np.tile(np.sqrt(variances), factor_count)
    statistics = (z * z) @ weights
    class_index = int(statistics.argmax())

    contrasts = products - products.mean(axis=1, keepdims=True)
    contrasts *= np.sqrt(model.residuals[class_index].summands[:, 1])
    contrasts *= np.sqrt(weights / (np.vecdot(contrasts, contrasts) + 1e-9))[:, None]
    eigenvalues = np.maximum(np.linalg.eigvalsh((contrasts @ contrasts.T).astype(float)), 1e-12)
    log_p = log_ndtr(-compute_chi_square_mixture_deviate(eigenvalues, statistics[class_index])) + np.log(len(z))

    by_factor = (z[class_index] * weights).reshape(factor_count, -1)
    factor = int(np.vecdot(by_factor, by_factor).argmax())
    best = np.eye(len(feature.values), dtype=np.float32)[factor], (by_factor[factor] / np.sqrt(variances)) @ axes
    return ComponentTest(min(float(log_p), 0.0), (best[0], best[1].astype(np.float32)), class_index)


@kernel
def compute_chi_square_mixture_deviate(weights: NDArray[np.float64], statistic: float) -> float:
    """Return the normal deviate with the upper tail of a sum of squared normals times the positive `weights`.

    This is Kuonen's saddlepoint approximation. A `statistic` that hardly exceeds the mean gives minus infinity.
    """
    if statistic <= 1.01 * weights.sum():
        return -np.inf
    low, high, tilt = 0.0, 0.5 / weights.max(), 0.0
    for _ in range(50):
        tilt = (low + high) / 2
        if (weights / (1 - 2 * tilt * weights)).sum() < statistic:
            low = tilt
        else:
            high = tilt
    root = np.sqrt(2 * tilt * statistic + np.log1p(-2 * tilt * weights).sum())
    return root + np.log(tilt * np.sqrt(2 * ((weights / (1 - 2 * tilt * weights)) ** 2).sum()) / root) / root
