"""The area under the ROC curve. The module search needs thousands, for which `roc_auc_score` is too slow."""

import numpy as np
from numpy.typing import NDArray

from engine.kernels import kernel


def compute_auc(scores: NDArray[np.float64], signs: NDArray[np.int8]) -> float:
    """Return the AUC over the case-control pairs within each fold, or NaN if there is no such pair.

    Both arrays are (folds, samples). `signs` is 1 for a case, -1 for a control and 0 for a sample to ignore.
    Pairs never span folds, because different models scored them.
    """
    scores = np.require(scores, np.float64, ["C", "W"])
    return _compute_concordance(scores, scores.argsort(axis=1), np.require(signs, np.int8, ["C", "W"]))


@kernel
def _compute_concordance(scores: NDArray[np.float64], order: NDArray[np.intp], signs: NDArray[np.int8]) -> float:
    concordant_count, pair_count = 0.0, 0.0
    for fold in range(len(scores)):
        cases, controls, tied_cases, tied_controls = 0, 0, 0, 0
        for rank in range(order.shape[1]):
            sample = order[fold, rank]
            if rank and scores[fold, sample] > scores[fold, order[fold, rank - 1]]:
                tied_cases, tied_controls = 0, 0
            if signs[fold, sample] > 0:
                concordant_count += controls - tied_controls / 2
                cases, tied_cases = cases + 1, tied_cases + 1
            elif signs[fold, sample] < 0:
                concordant_count += tied_cases / 2
                controls, tied_controls = controls + 1, tied_controls + 1
        pair_count += cases * controls
    return concordant_count / pair_count if pair_count else np.nan
