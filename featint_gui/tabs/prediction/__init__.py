"""The Prediction tab."""

from featint_gui.tabs.prediction.tab import PredictionTab

__all__ = ["PredictionTab"]
