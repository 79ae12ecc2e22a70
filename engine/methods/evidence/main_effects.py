"""Univariable associations, adjusted for the covariates."""

import numpy as np
import pandas as pd

from engine.methods.evidence.full_test import compute_log_p_values, find_best_shapes
from engine.methods.evidence.patterns import PatternDescriber
from engine.parallel import Workers
from engine.stats.additive.basis import QUADRATIC
from engine.stats.additive.screen import Scanner
from engine.stats.multiple_testing import adjust_benjamini_hochberg


def compute_main_effects(baseline: Scanner, describer: PatternDescriber, workers: Workers) -> pd.DataFrame:
    factors, singles = baseline.factors, baseline.singles
    prior = factors.compute_shape_prior(singles)
    log_p, z = compute_log_p_values(baseline, singles, prior, "Testing each feature alone", workers)
    class_indices, slot = find_best_shapes(z, prior)
    is_positive = z[singles[:, 0], class_indices, slot] > 0
    directions = []
    for feature, (class_index, factor, is_higher) in enumerate(
        zip(class_indices.tolist(), slot.tolist(), is_positive, strict=True)
    ):
        word = "higher" if is_higher else "lower"
        if not z[feature].any():
            directions.append("cannot be tested")
        elif factors.categorical[feature] or feature in describer.two_valued:
            other, state = describer.get_side_labels(feature, factors.upper[feature, factor])
            state += f" than when it is {other}" * (feature == describer.treatment)
            directions.append(f"{describer.prefixes[class_index]}{word} when it is {state}")
        else:
            directions.append(
                f"{describer.prefixes[class_index]}{word} when it is {'mid-range' if factor == QUADRATIC else 'high'}"
            )
    order = np.argsort(log_p, kind="stable")
    p = np.exp(log_p[order])
    return pd.DataFrame(
        {
            "feature": [describer.names[feature] for feature in order],
            "direction": [directions[feature] for feature in order],
            "p": p,
            "q": adjust_benjamini_hochberg(p),
        }
    )
