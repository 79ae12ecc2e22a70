"""Formatting of a result for the terminal."""

from typing import Any

from engine.explain import format_overview_lines
from engine.results import Result


def format_result_lines(result: Result, overview: dict[str, Any]) -> list[str]:
    lines = format_overview_lines(overview)
    for method, output in result.iterate_outputs():
        if method_lines := method.format_terminal_lines(output, result):
            lines += ["", *method_lines]
    return lines
