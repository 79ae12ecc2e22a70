"""The entry points of the report: the window's action and the command."""

import sys
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QApplication, QWidget

from engine.io.output_directory import replace_output_file
from engine.parallel import Progress
from engine.project import open_project
from featint_gui.export_actions import save_as
from featint_gui.report.pdf import write_report
from featint_gui.session import Session


def export_report(parent: QWidget, session: Session) -> None:
    if session.result is not None:
        save_as(parent, session, "the report", "FeatInt report.pdf", partial(write_report, session.create_snapshot()))


def run_report_command(project_path: Path, out: Path, progress: Progress | None = None) -> None:
    """Run `featint report`, which needs no display."""
    project = open_project(project_path, progress)
    with replace_output_file(out, "report", [project_path]) as staging_path:
        if QApplication.instance() is None:
            # Windows always has a display, and its offscreen platform finds no fonts.
            QApplication(["featint"] if sys.platform == "win32" else ["featint", "-platform", "offscreen"])
        write_report(project, staging_path, progress)
