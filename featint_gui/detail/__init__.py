"""The detail panel of the selected feature set."""

from featint_gui.detail.panel import DetailPanel

__all__ = ["DetailPanel"]
