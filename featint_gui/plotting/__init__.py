"""The pyqtgraph renderer of `engine.reporting.figures`."""
