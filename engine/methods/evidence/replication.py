"""Replication in a second cohort, with members, cut points and direction fixed by the first."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from engine.data.dataset import Columns, Dataset
from engine.data.search_space import NO_MEMBER
from engine.methods.evidence.full_test import compute_split_deviates
from engine.methods.evidence.result import CONFIRMED_Q
from engine.outcomes.family import MissingLevelError
from engine.parallel import Workers
from engine.stats.additive.basis import Factors, argsort_by_name, build_factors, standardize_rows
from engine.stats.additive.model import Model
from engine.stats.additive.selection import AdditiveModel
from engine.stats.multiple_testing import adjust_holm

STATUSES = ("replicated", "not replicated", "not testable")


class _UntestableError(Exception):
    """Why a row cannot be tested in the second cohort."""


def replicate_interactions(dataset: Dataset, rows: pd.DataFrame, second: Dataset, workers: Workers) -> pd.DataFrame:
    """Test `rows`, a slice of `Findings.rows` for `dataset`, in `second`. The result has the same index, and:

    status          one of STATUSES; "replicated" if q <= 0.05
    reason          for "not testable", why, as a sentence (such as a feature that is absent); else empty
    samples         how many samples of `second` had every member measured
    z               the normal deviate, positive if the interaction runs the same way as in the first cohort
    same_direction  z > 0
    p               one-sided, in the first cohort's direction, at its cut points, adjusted for the members' own
                    effects, the other features' and the covariates of `second`; NaN if not testable
    q               p after Holm's correction for the rows that could be tested
    """
    order = argsort_by_name(second.features)
    factors = build_factors(second.aligned_features, order, second.patient_count, workers.slice_progress(0, 0.3))
    additive = AdditiveModel(second, factors, workers.slice_progress(0.3, 0.3))
    additive.add_features()
    job = partial(_test_row, dataset, second, factors, additive.model)
    results = list(workers.slice_progress(0.3, 1).map("Testing in the second cohort", job, rows.to_dict("records")))
    z = np.array([result[0] for result in results], float)
    p = ndtr(-z)
    q = adjust_holm(p)
    return pd.DataFrame(
        {
            "status": np.select([q <= CONFIRMED_Q, q > CONFIRMED_Q], STATUSES[:2], STATUSES[2]),
            "reason": [result[2] for result in results],
            "samples": [result[1] for result in results],
            "z": z,
            "same_direction": z > 0,
            "p": p,
            "q": q,
        },
        index=rows.index,
    )


def _test_row(
    first: Dataset, second: Dataset, factors: Factors, model: Model, row: dict[Any, Any]
) -> tuple[float, int, str]:
    """Return the deviate, the number of samples tested and, if `row` is not testable, the reason."""
    indices = {second.features.names[column]: index for index, column in enumerate(factors.order)}
    try:
        class_index, sign = first.outcome.family.match_scores(second.outcome, row["level"])
        members, high, compared = [], [], []
        for slot in (1, 2, 3):
            if (member := row[f"member_{slot}"]) == NO_MEMBER:
                continue
            name = first.features.names[member]
            if name not in indices:
                raise _UntestableError(f"“{name}” is absent from the second cohort, or does not vary there.")
            members.append(indices[name])
            bounds = row[f"cut_{slot}"], row[f"upper_{slot}"]
            high.append(
                _compute_high_mask(first.features, member, second.features, factors.order[indices[name]], *bounds)
            )
            compared.append(second.features.find_compared_samples(factors.order[indices[name]], bounds[1]))
    except MissingLevelError as error:
        return np.nan, 0, f"The second cohort has no class “{error.args[0]}”."
    except _UntestableError as error:
        return np.nan, 0, str(error)
    measured = np.all(compared, axis=0)
    cells = np.unique(np.array(high)[:, measured], axis=1).shape[1]
    sides = [standardize_rows(side[None], measured) for side in high]
    z = compute_split_deviates(factors, model, np.array(members, np.int32), sides)[class_index, 0]
    if cells < 2 ** len(members) or z == 0:
        reason = "Too few patients fall on some side of the cut points. Check that the units are the same."
        return np.nan, int(measured.sum()), reason
    return z * sign * row["direction"], int(measured.sum()), ""


def _compute_high_mask(
    first: Columns, member: int, second: Columns, column: int, cut: float, upper: float
) -> NDArray[np.bool_]:
    name, values = first.names[member], second.values[:, column]
    if np.isnan(cut):
        raise _UntestableError("No cut points were chosen for this row.")
    if (member in first.levels) != (column in second.levels):
        raise _UntestableError(f"“{name}” holds categories in one cohort and numbers in the other.")
    if member not in first.levels:
        return (cut < values) & (values <= upper)
    level = first.levels[member][int(upper)]
    if level not in second.levels[column]:
        raise _UntestableError(f"“{name}” is never “{level}” in the second cohort.")
    return values == second.levels[column].index(level)
