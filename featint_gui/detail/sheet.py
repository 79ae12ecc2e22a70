"""The whole detail panel, with its text, as one exportable figure."""

from collections.abc import Sequence

import pandas as pd

from engine.reporting.figures.spec import Caption, Column, Element, FigureSpec
from engine.reporting.figures.text import TextStyle
from featint_gui.detail.parts import Effect, Effects, InlineFigure, Part, TextPart

GAP = 6


def build_sheet_figure(name: str, parts: Sequence[Part]) -> FigureSpec:
    content = Column([_build_element(part) for part in parts], GAP)
    return FigureSpec(f"Whole panel, {name}", content, lambda: _build_table(parts))


def _build_element(part: Part) -> Element:
    if isinstance(part, InlineFigure):
        return part.spec.content
    if isinstance(part, Effects):
        return Column([_build_element(line) for line in part.lines])
    if isinstance(part, Effect):
        return Caption(part.name, indent=part.indent, value=part.text)
    color = part.role if part.role in ("confirmed", "warning", "muted") else "text"
    return Caption(part.text, color, TextStyle(bold=part.role in ("heading", "section")))


def _build_table(parts: Sequence[Part]) -> pd.DataFrame:
    """Return the cells of each contingency table, followed by its effect estimates."""
    tables = []
    for part in parts:
        if isinstance(part, InlineFigure) and part.is_summary:
            tables.append(part.spec.get_table())
        heading = ""
        for line in part.lines if isinstance(part, Effects) else [part]:
            if isinstance(line, TextPart):
                heading = line.text
            elif isinstance(line, Effect) and (estimate := line.estimate):
                name = f"{heading}, {line.name}" if line.indent else line.name
                row = {"quantity": name, "observed": estimate.value, "low_95": estimate.low, "high_95": estimate.high}
                tables.append(pd.DataFrame([row]))
    return pd.concat(tables or [pd.DataFrame(columns=["quantity"])], ignore_index=True).convert_dtypes()
