"""The output of the method."""

from dataclasses import dataclass

import pandas as pd

OVERALL = "overall"  # the subgroup of the rows whose feature is empty
EFFECT_COLUMNS = ("arm", "feature", "subgroup", "n", "effect", "ci_lower", "ci_upper", "p_interaction", "q")
CURVE_COLUMNS = ("arm", "feature", "value", "effect", "ci_lower", "ci_upper")


@dataclass(frozen=True, eq=False)
class TreatmentEffects:
    """`subgroups` starts with each arm's overall row. Each arm then has a row for each subgroup of each listed feature:

    arm, feature, subgroup      prespecified features first, the others in the order of the evidence test
    n, n_arm, n_reference       the samples in both arms together, and in each
    effect, ci_lower, ci_upper  in the measure of the outcome's `Response`, adjusted for covariates; NaN if inestimable
    p_interaction               Wald test of equal effects in the subgroups or, for a continuous feature, of no trend
    q                           from the evidence test; NaN if the feature was not searched
    is_prespecified             whether the `subgroups` setting names the feature
    average_arm, average_reference, difference, difference_lower, difference_upper
                                the unadjusted risks or means, and their difference with its 95% CI

    `curves` has CURVE_COLUMNS: the effect at a grid of values of each continuous feature, in the user's units.
    """

    subgroups: pd.DataFrame
    curves: pd.DataFrame

    @property
    def overall(self) -> pd.DataFrame:
        return self.subgroups[self.subgroups["feature"] == ""]
