"""The table of all feature combinations, with their evidence and forest scores."""

from featint_gui.tabs.interactions.tab import InteractionsTab

__all__ = ["InteractionsTab"]
