"""The check of proportional hazards, for the covariates and the features of the final null model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from engine.data.dataset import Columns, Dataset
from engine.messages import Message
from engine.stats.cox import check_proportional_hazards, fit_cox
from engine.stats.glm import Floats
from engine.stats.multiple_testing import adjust_benjamini_hochberg
from engine.stats.ranks import compute_mid_ranks
from engine.stats.risk_sets import RiskSets
from engine.text import format_list

MAX_Q = 0.05
MIN_EVENTS_PER_COLUMN = 3
RIDGE = 1e-3  # keeps the fit finite if a level has no events


def check_hazards(dataset: Dataset, features: Sequence[int]) -> pd.DataFrame | None:
    """Return `Findings.proportional_hazards` for the covariates and the feature indices `features`, in one Cox model.

    A subject's samples count as copies of one another. None if the outcome has no times.
    """
    outcome = dataset.outcome
    if outcome.times is None:
        return None
    variables = [(dataset.covariates, index) for index in range(len(dataset.covariates))]
    variables += [(dataset.features, index) for index in features]
    blocks = [_encode_variable(*variable) for variable in variables]
    stops = np.cumsum([block.shape[1] for block in blocks], dtype=np.intp)
    count = int(stops.searchsorted(outcome.values.sum() / MIN_EVENTS_PER_COLUMN, "right"))
    terms = np.split(np.arange(stops[count - 1]), stops[: count - 1]) if count else []
    statistics, scores = np.empty(0), np.empty(0)
    if terms:
        fit = fit_cox(RiskSets(outcome.times, outcome.values), np.hstack(blocks[:count]), penalty=RIDGE)
        statistics, scores = check_proportional_hazards(fit, terms)
        sizes = np.bincount(dataset.patients)
        statistics *= sizes.sum() / (sizes @ sizes)
    degrees_of_freedom = np.array([len(term) for term in terms], np.int64)
    p = chdtrc(degrees_of_freedom, statistics)
    trends = ["" if len(term) > 1 else "rises" if scores[term[0]] > 0 else "falls" for term in terms]
    table = {
        "feature": pd.array([columns.names[index] for columns, index in variables[:count]], "str"),
        "chi_square": statistics,
        "df": degrees_of_freedom,
        "p": p,
        "q": adjust_benjamini_hochberg(p),
        "trend": pd.array(trends, "str"),
    }
    return pd.DataFrame(table).sort_values("p", kind="stable", ignore_index=True)


def create_hazard_notes(table: pd.DataFrame | None) -> list[Message]:
    """Return the note on the `table` of `check_hazards`."""
    if table is None or table.empty:
        return []
    if not (varying := list(table["feature"][table["q"] <= MAX_Q])):
        text = t"No departure from proportional hazards was detected for {format_list(list(table['feature']))}."
        return [Message("proportional_hazards", text)]
    text = (
        t"Hazards are not proportional for {format_list(varying)}: a hazard ratio shown is an average over follow-up. "
        t"The interaction tests allow for such changes with time."
    )
    return [Message("non_proportional_hazards", text)]


def _encode_variable(columns: Columns, index: int) -> Floats:
    """Return (samples, terms): an indicator for each level but the first, or the ranks, which resist outliers."""
    values = columns.values[:, index]
    if index in columns.levels:
        return (values[:, None] == np.unique(values)[1:]).astype(float)
    return compute_mid_ranks(values)[:, None]
