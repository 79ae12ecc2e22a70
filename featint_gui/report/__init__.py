"""The report as a PDF, from `engine.reporting.sections` and `engine.reporting.figures`."""

from featint_gui.report.actions import export_report, run_report_command
from featint_gui.report.pdf import write_report

__all__ = ["export_report", "run_report_command", "write_report"]
