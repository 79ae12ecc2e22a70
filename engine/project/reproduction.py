"""Reproduction of a project's analysis, and comparison with the stored result."""

from typing import Any

import numpy as np
import pandas as pd

from engine.data.blocks import resolve_blocks
from engine.preprocessing import get_outcome_reset
from engine.project.model import Project, get_installed_versions
from engine.project.redaction_plan import check_no_redacted_columns
from engine.results import Result
from engine.settings import Settings

RELATIVE_TOLERANCE = 1e-9


def build_reproduction_settings(project: Project, **changes: Any) -> Settings:
    """Return the result's settings (else the project's) with `changes`. The machine-specific `threads` is reset."""
    stored, study = project.result.settings if project.result else project.settings, project.analysed_study
    if changes.get("outcome", stored.outcome) != stored.outcome:
        changes = get_outcome_reset() | changes
    if "ignore" in changes:
        blocks = resolve_blocks(study, stored.blocks)
        withheld = [name for name in stored.ignore if name in blocks and blocks.get_columns([name]) & study.withheld]
        changes["ignore"] = tuple(dict.fromkeys([*withheld, *changes["ignore"]]))
    settings = stored.replace_values(**{"threads": None} | changes)
    check_no_redacted_columns(study, settings)
    return settings


def compare_results(project: Project, repeated: Result) -> tuple[bool, str]:
    """Return whether `repeated` equals the stored result exactly, and a message for the user."""
    assert project.result is not None
    before, after = _collect_tables(project.result), _collect_tables(repeated)
    names = list(before | after)
    if all(_are_tables_equal(before.get(name), after.get(name), 0) for name in names):
        return True, "The numbers match those stored in the project exactly."
    if different := find_differing_tables(project, repeated):
        verdict = f"The numbers DIFFER from those stored in the project, in: {', '.join(different)}."
    else:
        verdict = "The numbers match those stored in the project, but for rounding in the last digits."
    installed = get_installed_versions()
    changed = [
        f"{name} {stored} then, {installed[name]} now"
        for name, stored in project.versions.items()
        if installed.get(name, stored) != stored
    ]
    return False, f"{verdict} Versions: {'; '.join(changed)}." if changed else verdict


def find_differing_tables(project: Project, repeated: Result) -> list[str]:
    """Return the names of the tables of `repeated` that differ from the stored ones by more than rounding."""
    assert project.result is not None
    before, after = _collect_tables(project.result), _collect_tables(repeated)
    return [
        name for name in before | after if not _are_tables_equal(before.get(name), after.get(name), RELATIVE_TOLERANCE)
    ]


def _collect_tables(result: Result) -> dict[str, pd.DataFrame]:
    tables = result.build_tables()
    for method, output in result.iterate_outputs():
        tables |= method.build_comparison_tables(output)
    return tables


def _are_tables_equal(expected: pd.DataFrame | None, actual: pd.DataFrame | None, tolerance: float) -> bool:
    if expected is None or actual is None or expected.shape != actual.shape or list(expected) != list(actual):
        return False
    return expected.empty or all(
        np.allclose(column, actual[name], rtol=tolerance, atol=0, equal_nan=True)
        if column.dtype.kind == actual[name].dtype.kind == "f"
        else column.array.equals(actual[name].array)
        for name, column in expected.items()
    )
