"""The controls at the left of the window."""

from featint_gui.sidebar.panel import Sidebar

__all__ = ["Sidebar"]
