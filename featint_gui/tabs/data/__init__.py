"""The Data tab: the loaded tables, with controls to override each detected option."""

from featint_gui.tabs.data.tab import DataTab

__all__ = ["DataTab"]
