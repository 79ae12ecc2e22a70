"""The group tests: a heat map and a list of the pairs of groups, and the selected pair in detail."""

from featint_gui.tabs.group_interactions.tab import GroupInteractionsTab

__all__ = ["GroupInteractionsTab"]
