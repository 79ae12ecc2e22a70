from typing import Literal

from engine.settings_section import Section, define_setting


class ModuleSettings(Section):
    heading = "Network and modules"

    min_auc: float = define_setting(
        0.7,
        "Module AUC",
        "Only modules with an AUC above this are kept: alone or, if none is, together.",
        advanced=True,
        ge=0.5,
        le=1.0,
    )
    validation_repeats: int = define_setting(
        0,
        "Validation repeats",
        "How often to repeat a 10-fold cross-validation of the whole module search, which tells how well its selection "
        "does on new patients. 0 leaves it out.",
        advanced=True,
        effect="check",
        ge=0,
        le=100,
    )
    panel_size: int = define_setting(
        20,
        "Largest selection",
        "The most features in the selected modules together, and so in any one module.",
        advanced=True,
        ge=2,
        le=100,
    )
    bins: int = define_setting(
        5, "Bins", "Into how many ranges a feature is cut to measure its information.", advanced=True, ge=2, le=20
    )
    binning: Literal["frequency", "width"] = define_setting(
        "frequency",
        "Bins of equal",
        "Frequency puts equally many samples in each bin. Width, as in the MSIG paper, cuts the range evenly, which "
        "leaves most samples of a skewed feature in one bin.",
        advanced=True,
    )
    edge_rule: Literal["shuffles", "gap"] = define_setting(
        "shuffles",
        "Link rule",
        "Shuffles keeps only the links and modules that beat shuffled outcomes. Gap, as in the MSIG paper, cuts at "
        "the first wide gap between gains and makes no check against chance.",
        advanced=True,
    )
    adjust_network: bool = define_setting(
        True,
        "Adjust the network",
        "Judge links and modules among samples that are alike in their covariates and cohort.",
        advanced=True,
    )
    panel_rule: Literal["error", "accuracy"] = define_setting(
        "error",
        "Select modules by",
        "What a module must improve to be selected: the squared error of the predictions, or, as in the MSIG "
        "paper, the share of patients classed correctly, which is noisier.",
        advanced=True,
    )
