"""Stability selection: group selection frequencies over random half-samples."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from engine.methods.lasso.model import COARSE_TOLERANCE, Model
from engine.methods.lasso.result import Stability
from engine.methods.lasso.validation import assign_folds
from engine.parallel import Workers
from engine.preprocessing.terms import Floats, Positions


def count_selections(model: Model, lambdas: Floats, resamples: int, seed: int, workers: Workers) -> Stability:
    """Count each group's selections at each of `lambdas`, over `resamples` half-samples.

    Both halves of each split are used, so that every patient has equal weight.
    """
    random = np.random.default_rng([seed, 3])
    splits = [assign_folds(model.dataset, 2, random) for _ in range((resamples + 1) // 2)]
    halves = [np.flatnonzero(split == half) for split in splits for half in (0, 1)][:resamples]

    counts = np.zeros((len(lambdas), len(model.grouping.names)), np.int32)
    job = partial(_find_selected_groups, model, lambdas)
    for is_selected in workers.map("Resampling the lasso", job, halves, model.max_concurrent_jobs):
        counts += is_selected
    return Stability(resamples, counts)


def _find_selected_groups(model: Model, lambdas: Floats, rows: Positions) -> NDArray[np.bool_]:
    """Return which groups (lambdas, groups) a fit to the samples `rows` selects."""
    fitted = model.solve(model.build_design(rows), lambdas, COARSE_TOLERANCE)
    steps, slots = np.nonzero(fitted.path.any(axis=2))
    is_selected = np.zeros((len(lambdas), len(model.grouping.names)), bool)
    is_selected[steps, model.grouping.slot_groups[fitted.active[slots]]] = True
    return is_selected
