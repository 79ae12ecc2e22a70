"""The Network tab: links between features, modules and the panel."""

from featint_gui.tabs.network.tab import NetworkTab

__all__ = ["NetworkTab"]
