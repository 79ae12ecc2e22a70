"""Tail probabilities of standardised scores, and the combination of dependent p-values."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from engine.kernels import kernel
from engine.stats.glm import Floats, minimize_newton

REFIT_RIDGE = 1e-3  # keeps a fit finite if terms are collinear or a group has no events
REFIT_TOLERANCE = 0.05  # on the Newton decrement, before a last step


@kernel(fastmath=True)
def compute_saddlepoint_deviates(
    contrasts: NDArray[np.float64],
    totals: NDArray[np.float64],
    probabilities: NDArray[np.float64],
    scores: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Return Barndorff-Nielsen's r* (tests,) for each positive total of contrast[i] * scores[i, outcome of i].

    `contrasts` is (tests, samples); `probabilities` and `scores` are (samples, levels). A sample's scores are monotone
    in the level and have mean zero, and each of `totals` has variance one.
    """
    deviates = np.empty(len(totals))
    last = probabilities.shape[1] - 1
    for row in range(len(totals)):
        total = totals[row]
        tilt, low, high = total, 0.0, 1e4
        cumulant = mean = variance = 0.0
        for _ in range(40):
            cumulant = mean = variance = 0.0
            product = 1.0
            for sample in range(contrasts.shape[1]):
                contrast = contrasts[row, sample]
                maximum = max(contrast * scores[sample, 0], contrast * scores[sample, last])
                mass = first = second = 0.0
                for level in range(last + 1):
                    value = contrast * scores[sample, level]
                    tilted = probabilities[sample, level] * (
                        math.exp(tilt * (value - maximum)) if value < maximum else 1.0
                    )
                    mass += tilted
                    first += tilted * value
                    second += tilted * value * value
                first /= mass
                mean += first
                variance += second / mass - first * first
                cumulant += tilt * maximum
                product *= mass
                if product < 1e-200:  # one logarithm serves many samples
                    cumulant += math.log(product)
                    product = 1.0
            cumulant += math.log(product)
            variance = max(variance, 1e-12)
            if (total - mean) ** 2 < 1e-3 * variance:
                break
            if mean < total:
                low = tilt
            else:
                high = tilt
            newton = tilt + (total - mean) / variance
            tilt = newton if low < newton < min(high, 4 * tilt) else min((low + high) / 2, 4 * tilt)
        root = math.sqrt(max(2 * (tilt * total - cumulant), 1e-6))
        # r* fails at the boundary of the support, where Chernoff's bound is used.
        ratio = max(tilt * math.sqrt(variance) / root, 1 / (2.5 * max(root, 1.0)))
        deviates[row] = max(root + math.log(ratio) / root, 0.0)
    return deviates


def compute_likelihood_deviate(contrast: Floats, nuisance: Floats, events: Floats, expected: Floats) -> float:
    """Return r* for a rise of the hazard along `contrast` (episodes,), with `nuisance` (terms, episodes) refitted.

    The likelihood is Poisson with the offset log(`expected`), and all terms have about unit information. The correction
    is the smaller of those for a fixed exposure and for a fixed number of events, as without censoring.
    """
    terms, totals = np.vstack([nuisance, contrast]), np.append(nuisance @ events, contrast @ events)

    def evaluate_loss(coefficients: Floats) -> tuple[float, Floats, Floats]:
        rows, observed = terms[: len(coefficients)], totals[: len(coefficients)]
        means = expected * np.exp(np.minimum(coefficients @ rows, 50))
        return float(means.sum() - observed @ coefficients), observed - rows @ means, (rows * means) @ rows.T

    null = np.append(minimize_newton(evaluate_loss, np.zeros(len(nuisance)), REFIT_RIDGE, REFIT_TOLERANCE), 0)
    null_loss, scores, information = evaluate_loss(null)
    ridge = REFIT_RIDGE * np.eye(len(null))
    first_step = np.linalg.solve(information + ridge, scores)
    start = null + first_step / max(1.0, np.abs(first_step @ terms).max() / 2)
    fitted = minimize_newton(evaluate_loss, start, REFIT_RIDGE, REFIT_TOLERANCE)
    loss, _, information = evaluate_loss(fitted)
    if fitted[-1] <= 0 or loss >= null_loss:
        return 0.0
    root, error = math.sqrt(2 * (null_loss - loss)), math.sqrt(np.linalg.inv(information + ridge)[-1, -1])
    ratio = max(min(fitted[-1] / error, scores[-1] * error) / root, 1 / (2.5 * max(root, 1.0)))
    return max(root + math.log(ratio) / max(root, 1.0), 0.0)


def studentize_scores(z: NDArray[np.float64], degrees_of_freedom: float) -> NDArray[np.float64]:
    """Return the normal deviate for a score `z` whose variance was estimated under the null hypothesis."""
    explained = np.minimum(z**2 / degrees_of_freedom, 0.999)
    return np.sign(z) * np.sqrt(-max(degrees_of_freedom - 1.5, 0.0) * np.log1p(-explained))


def compute_two_sided_log_p(z: NDArray[np.float64]) -> NDArray[np.float64]:
    return log_ndtr(-np.abs(z)) + math.log(2)


def compute_chi_square_bound(
    excess: NDArray[np.float32], degrees_of_freedom: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Return Chernoff's bound on the probability that a weighted sum of chi-squares exceeds its mean by `excess`.

    No weight may exceed one, and `degrees_of_freedom` is the sum of their squares.
    """
    excess = np.maximum(excess, 0)
    return np.exp((degrees_of_freedom * np.log1p(excess / degrees_of_freedom) - excess) / 2)


def combine_p_values(log_p: NDArray[np.float64], prior: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the log harmonic mean p (sets,) of `log_p` (sets, tests); rows of the weights `prior` sum to at most 1.

    In the far tail it is valid under any dependence. Near 0.05 it is anticonservative, so it is multiplied by a
    factor that tends to one.
    """
    min_log_p = np.where(prior > 0, log_p, 0.0).min(axis=1)
    total = (prior * np.exp(np.minimum(min_log_p[:, None] - log_p, 0.0))).sum(axis=1)
    log_mean = min_log_p - np.log(np.maximum(total, 1e-12))
    dispersion = 1 - prior.max(axis=1)
    return np.minimum(log_mean + np.log1p(3 * dispersion * np.exp(log_mean / 2)), 0.0)
