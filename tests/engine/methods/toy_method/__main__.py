"""Apply the three edits that add a method, in memory, and exercise it. Modules read the registry on import."""

import json
import sys
from pathlib import Path

import pandas as pd

from engine.methods import REGISTRY, RegistryEntry

from .settings import VarianceSettings


def register_method():
    REGISTRY["variance"] = RegistryEntry(__package__, "The variance of each feature.")
    from engine import settings

    class Settings(VarianceSettings, settings.Settings):
        pass

    settings.Settings, settings.SECTIONS = Settings, (*settings.SECTIONS, VarianceSettings)
    from engine.project import migrations

    migrations.SETTINGS_ADDED_IN_VERSION_2["ddof"] = 1


def exercise_method(table_path, output_directory, old_project_path):
    from engine.cli import run_command
    from engine.parallel import open_workers
    from engine.project import open_project
    from engine.reporting.sections import build_report

    flags = ["--outcome", "outcome", "--methods", "variance", "--ddof", "0", "--workbook"]
    assert run_command(["run", table_path, *flags, "--out", output_directory], None) == 0
    project_path = Path(output_directory, "analysis.featint")
    assert run_command(["run", str(project_path), "--out", f"{output_directory}-repeated"], None) == 0
    project, old_result = open_project(project_path), open_project(old_project_path).result
    with open_workers(1) as workers:
        blocks = build_report(project, workers).blocks
    return {
        "reopened": project.result.variances["variance"].to_list(),
        "report": [getattr(block, "text", "") for block in blocks],
        "sheets": list(pd.read_excel(Path(output_directory, "results.xlsx"), sheet_name=None)),
        "old_project": [list(old_result.variances), len(old_result.variances), old_result.summary()["variance"]],
    }


register_method()
print(json.dumps(exercise_method(*sys.argv[1:])))
