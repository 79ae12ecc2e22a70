"""The Cohorts tab: the effect of each significant feature and pair in each cohort."""

from featint_gui.tabs.cohorts.tab import CohortsTab

__all__ = ["CohortsTab"]
