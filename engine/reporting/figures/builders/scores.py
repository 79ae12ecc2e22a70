"""The forest score of each candidate."""

import math

import numpy as np
from numpy.typing import NDArray

from engine.reporting.figures.bar_chart import Bar, BarChart
from engine.reporting.figures.colors import get_verdict_role
from engine.reporting.figures.layers import Axis
from engine.reporting.figures.spec import FigureSpec
from engine.reporting.figures.text import TextStyle
from engine.results import Result
from engine.results.result import POST_HOC

MAX_THRESHOLD_RATIO = 20  # to the best score; beyond, the bars would vanish
VERDICT_SYMBOLS = {"confirmed": "✓", "suggestive": "△", "look-alike": "≈", POST_HOC: "?"}


def format_verdict(evidence: str) -> str:
    return f"{VERDICT_SYMBOLS.get(evidence, '')} {evidence}".strip()


def build_score_figure(result: Result, rows: NDArray[np.intp], threshold: float) -> FigureSpec:
    """`rows` are positions in `result.interactions`, from the top bar down."""
    table = result.interactions
    scores, verdicts = table["score"].to_numpy(np.float64)[rows], table["evidence"].array
    best = np.fmax.reduce(scores, initial=1e-9)
    high = max(best, min(threshold, MAX_THRESHOLD_RATIO * best))
    low = np.fmin.reduce(scores, initial=min(0.0, max(threshold, -high)))

    def get_bar(index: int) -> Bar:
        names = [result.dataset.features.names[member] for member in result.members_of(rows[index])]
        score, verdict = float(scores[index]), verdicts[rows[index]]
        text, color = "no score" if math.isnan(score) else f"{score:,.1f}".replace("-", "−"), get_verdict_role(verdict)
        return Bar(
            names,
            score,
            color,
            text if verdict == "candidate" else f"{text} {format_verdict(verdict)}",
            "muted" if color == "candidate" else color,
            TextStyle(bold=verdict == "confirmed"),
            f"{' × '.join(names)}\nForest score: {text}\nClick to see the patients.",
            starts_section=verdict != "confirmed" and verdicts[rows[max(index - 1, 0)]] == "confirmed",
        )

    axis = Axis(float(low), float(high), "Forest score")
    chart = BarChart(len(rows), get_bar, axis, (threshold, f"threshold {threshold:g}"))
    return FigureSpec("Forest scores", chart, lambda: table.take(rows))
