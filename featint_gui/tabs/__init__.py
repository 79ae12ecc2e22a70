"""One package for each tab. The menus list the tabs before those packages, and pandas with them, are imported."""

from typing import NamedTuple


class TabEntry(NamedTuple):
    title: str
    widget_class: str  # "module:Class" in this package; its constructor takes the session
    tooltip: str
    shows_selection: bool = True  # whether the panel of the selected set opens beside it
    required_setting: str | None = None  # the tab is hidden without this setting, or the output of this name


TABS = (
    TabEntry("Data", "data:DataTab", "Your tables as they were read, and every guess that was made.", False),
    TabEntry("Summary", "summary:SummaryTab", "What was found, in words."),
    TabEntry("Scores", "scores.tab:ScoresTab", "The forest score of each candidate, as a chart."),
    TabEntry("Interactions", "interactions:InteractionsTab", "Every combination with its evidence, as a list."),
    TabEntry("Network", "network:NetworkTab", "Features that carry information together, and the modules they form."),
    TabEntry(
        "Groups",
        "groups:GroupsTab",
        "The groups of features that the Sparse Group Lasso keeps to predict the outcome.",
        False,
    ),
    TabEntry(
        "Group interactions",
        "group_interactions:GroupInteractionsTab",
        "Whole groups of features tested against each other, as a heat map.",
        False,
    ),
    TabEntry(
        "Prediction",
        "prediction:PredictionTab",
        "How well the outcome is predicted, the panel, and new patients.",
        False,
    ),
    TabEntry(
        "Treatment", "treatment:TreatmentTab", "The effect of each arm, overall and by subgroup.", False, "treatment"
    ),
    TabEntry("Cohorts", "cohorts:CohortsTab", "Each finding's effect in each cohort, and pooled.", False, "cohort"),
)
