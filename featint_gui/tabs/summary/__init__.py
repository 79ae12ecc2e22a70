"""The Summary tab, which is shown after a run."""

from featint_gui.tabs.summary.tab import SummaryTab

__all__ = ["SummaryTab"]
