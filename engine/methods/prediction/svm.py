"""SVM-RFE (Guyon and others, 2002), a rival of the panel. scikit-learn is slow to import, and is the test oracle."""

import numpy as np

from engine.methods.prediction.learners import TrainingData, screen_rows
from engine.parallel import check_job_cancelled
from engine.stats.cross_validation import Indices
from engine.stats.glm import Floats, Loss, SquaredLoss, fit_glm

PENALTY = 5.0  # scikit-learn's C = 0.1
KEPT_FRACTION = 0.6  # of the features in each round
MAX_SAMPLES = 5000
TOLERANCE = 1e-3


class SquaredHingeLoss:
    """For a response of −1 or 1."""

    has_dispersion = False

    def evaluate(self, predictor: Floats, response: Floats) -> tuple[float, Floats, Floats]:
        is_support = response * predictor < 1
        mean = np.where(is_support, predictor, response)
        return np.square(response - mean).sum() / 2, mean, is_support.astype(float)


def fit_svm(loss: Loss, design: Floats, response: Floats) -> Floats:
    """Return the intercept and the coefficients for `design` (columns, samples)."""
    design = np.vstack([np.ones(len(response)), design]).T
    penalty = np.append(1e-6, np.full(design.shape[1] - 1, PENALTY))
    return fit_glm(loss, design, response, penalty=penalty, tolerance=TOLERANCE).coefficients


def predict_svm_rfe(data: TrainingData, task: tuple[Indices, Indices, int]) -> Floats:
    """Return the scores (test samples, outputs) for a `task` of training samples, test samples and a feature count.

    Outcomes other than classes get a least-squares SVM. Covariates are never eliminated.
    """
    training, test, size = task
    training = np.random.default_rng(data.seed).permutation(training)[:MAX_SAMPLES]
    link = data.link.select_rows(training)
    loss, targets = (
        (SquaredHingeLoss(), 2 * link.targets - 1) if link.has_complete_labels else (SquaredLoss(), link.targets)
    )
    rows, final_count = screen_rows(data, training, targets), size + int(data.is_covariate.sum())
    while True:
        check_job_cancelled()
        ranks = data.encoding.ranks[rows].astype(float)
        fits = np.column_stack([fit_svm(loss, ranks[:, training], target) for target in targets])
        if len(rows) <= final_count:
            return ranks[:, test].T @ fits[1:] + fits[0]
        weights = np.where(data.is_covariate[rows], np.inf, np.square(fits[1:]).sum(axis=1))
        rows = rows[np.argsort(-weights, kind="stable")[: max(final_count, int(KEPT_FRACTION * len(rows)))]]
