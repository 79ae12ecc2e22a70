"""Several cohorts in one table: the names of their column, and features ranked within each."""

import re

import numpy as np
from numpy.typing import NDArray

from engine.stats.ranks import compute_mid_ranks

MIN_RANKED_SAMPLES = 10  # the ranks within a smaller cohort would add more noise than they remove
MAX_DISCRETE_VALUES = 5  # a feature with no more values is a code or a grade, which means the same in every cohort
# In descending priority. "Site" takes only qualifiers that make it a location of recruitment.
COHORT_HEADINGS = tuple(
    re.compile(rf"({stem}) ?(id|name|no|nr|number|code|accession)?")
    for stem in (
        r"(source )?(study|cohort|data ?set)|(bio ?)?project"
        r"|studie|kohorte|[ée]tude|cohorte|estudio|研究|コホート|队列",
        r"((study|trial|clinical|recruit\w*|enrol\w*|investigat\w*|hospital) ?)?(site|cent(er|re))"
        r"|hospital|institution|inst|zentrum|centro|施設|中心",
        r"((seq\w*|extraction|assay|analy\w*|processing|lab|ms|run) ?)?(batch|plate)|seq\w* ?run|バッチ|批次",
    )
)


def rank_cohort_heading(name: str) -> int | None:
    """Return 0 if the column `name` is that of a study, 1 of a site, 2 of a batch, and otherwise None."""
    if len(name) > 40:
        return None
    words = " ".join(re.findall(r"[^\W_]+", name.casefold()))
    return next((rank for rank, pattern in enumerate(COHORT_HEADINGS) if pattern.fullmatch(words)), None)


def align_quantiles(
    values: NDArray[np.float64], missing: NDArray[np.bool_], cohorts: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Replace each of `values` by the pooled quantile at its mid-rank within its cohort. All arrays are (samples,).

    The result has the within-cohort ranks and the feature's units. Zeros, which mean absence in every cohort, and
    `missing` values are kept, unless the feature has negative values.
    """
    observed = values[~missing]
    if len(np.unique(observed)) <= MAX_DISCRETE_VALUES:
        return values
    is_ranked = ~missing & ((values != 0) | (observed.min() < 0))
    pooled, aligned = np.sort(values[is_ranked]), values.copy()
    for cohort in np.flatnonzero(np.bincount(cohorts[~missing]) >= MIN_RANKED_SAMPLES):
        if len(rows := np.flatnonzero(is_ranked & (cohorts == cohort))):
            positions = compute_mid_ranks(values[rows]) * len(pooled)
            aligned[rows] = pooled[positions.astype(np.intp)]
    return aligned
