from typing import Literal

from engine.settings_section import Section, define_setting

GroupBy = Literal["taxonomy", "blocks", "correlation", "none", "modules", "pairs"]
LambdaRule = Literal["one-se", "best"]


class LassoSettings(Section):
    heading = "Group lasso"

    alpha: float = define_setting(
        0.5,
        "Alpha",
        "At 0 the lasso keeps or drops whole groups. At 1 it picks single features and ignores their groups.",
        ge=0,
        le=1,
    )
    lam: float | None = define_setting(
        None,
        "Lambda",
        "How strict the lasso is: a larger lambda keeps fewer groups. If not given, cross-validation chooses it.",
        gt=0,
        le=1e15,
    )
    group_by: GroupBy | None = define_setting(
        None,
        "Group by",
        "If not given: your own groups and the families of taxa or, if there are none, clusters of correlated "
        "features. Modules and confirmed pairs have seen the outcome, so they give no error estimate.",
        advanced=True,
    )
    lambda_rule: LambdaRule = define_setting(
        "one-se",
        "Choose lambda by",
        "One standard error (one-se) takes the smallest model that is about as good as the best, and seldom keeps "
        "noise. The lowest cross-validated error (best) keeps more groups, some by chance.",
        advanced=True,
    )
    folds: int = define_setting(
        5, "Folds", "Into how many parts the patients are split to cross-validate lambda.", advanced=True, ge=3, le=10
    )
    log_skewed: bool = define_setting(
        True,
        "Log skewed features",
        "Give the lasso the logarithm of each skewed feature, such as an abundance, so that a few extreme patients "
        "do not decide the fit.",
        advanced=True,
    )
    resamples: int = define_setting(
        0,
        "Resamples",
        "How often to refit the lasso on a random half of the patients, which tells how steadily each group is "
        "selected. 0 leaves it out.",
        advanced=True,
        effect="check",
        ge=0,
        le=1000,
    )
