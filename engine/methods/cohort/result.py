"""The output of the method, and its stored keys."""

from dataclasses import dataclass

import pandas as pd

from engine.storage.codecs import create_record_codec, reference_fields
from engine.storage.tables import create_table_codec

POOLED = "pooled"
HIGH_I_SQUARED = 50
EFFECT_COLUMNS = ("feature_1", "feature_2", "cohort", "effect", "ci_lower", "ci_upper", "i_squared")


@dataclass(frozen=True, eq=False)
class CohortEffects:
    """`table` has, for each pair and then each feature, a row for each cohort followed by the pooled row:

    feature_1, feature_2        feature_2 is "" for one feature
    cohort, is_pooled           POOLED and True in the last row
    effect, ci_lower, ci_upper  in the measure of the outcome's `Response`; NaN if the cohort allows no estimate
    i_squared                   in percent, in the pooled row
    n, weight                   the samples used, and the cohort's fraction of the random-effects weight
    level                       for one categorical feature, the level that is compared with the others; else ""
    event                       the outcome's level that the effect refers to; "" for a number or a grade
    """

    table: pd.DataFrame

    def list_parts(self) -> list[pd.DataFrame]:
        """Return the rows of each feature or pair."""
        return [part for _, part in self.table.groupby(["feature_1", "feature_2"], sort=False)]

    def describe_consistency(self) -> str:
        """Return a sentence on how many of the findings hold across the cohorts."""
        pooled = self.table[self.table["is_pooled"]]
        if pooled.empty:
            return "No feature or pair is significant, so there is no effect to compare between the cohorts."
        count = int((pooled["i_squared"] > HIGH_I_SQUARED).sum())
        return (
            f"Between the cohorts, the effect differs substantially (I² above {HIGH_I_SQUARED}%) for {count:,} of the "
            f"{len(pooled):,} significant features and pairs."
        )


COHORT_EFFECTS = create_record_codec(
    CohortEffects,
    {
        "table": (
            reference_fields(CohortEffects).table,
            create_table_codec(
                texts="feature_1 feature_2 cohort level event",
                integers="n",
                numbers="effect ci_lower ci_upper i_squared weight",
                flags="is_pooled",
            ),
        )
    },
)
