"""The Treatment tab: a trial's overall effect, its subgroups, and its effect along a continuous feature."""

from featint_gui.tabs.treatment.tab import TreatmentTab

__all__ = ["TreatmentTab"]
