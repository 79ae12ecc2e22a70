"""The words and tables of the report. `featint_gui.report` lays them out, and draws the charts."""

from engine.reporting.blocks import Report
from engine.reporting.sections.builder import build_report

__all__ = ["Report", "build_report"]
