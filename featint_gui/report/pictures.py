"""The report's figures, from the same builders as the window's."""

from dataclasses import replace

from engine.parallel import Workers
from engine.reporting.blocks import Picture
from engine.reporting.figures.builders.group_interactions import build_heat_map_figure
from engine.reporting.figures.builders.interaction import build_scatter_figure
from engine.reporting.figures.builders.lasso import build_group_figure
from engine.reporting.figures.builders.network import build_network_figure
from engine.reporting.figures.builders.prediction import build_result_figures
from engine.reporting.figures.builders.scores import build_score_figure
from engine.reporting.figures.builders.survival import build_survival_figure
from engine.reporting.figures.export import fit_page
from engine.reporting.figures.page import MM_PER_INCH, POINTS_PER_INCH
from engine.reporting.figures.spec import FigureSpec
from engine.results import Result
from engine.results.result import FALLBACK_ROW_COUNT
from featint_gui.report.pages import HEIGHT, WIDTH, Strip, keep_together
from featint_gui.report.prose import CAPTION, build_line_strips

TEXT_POINTS = 7.5
MAX_HEIGHT = 0.65 * HEIGHT
MM_PER_POINT = MM_PER_INCH / POINTS_PER_INCH
SCATTER_WIDTH = 0.62 * WIDTH


def build_figure(picture: Picture, result: Result, workers: Workers) -> FigureSpec | None:
    if picture.figure is not None:
        return picture.figure
    if picture.layer is not None:
        return (build_survival_figure if picture.subject == "curves" else build_scatter_figure)(*picture.layer)
    if picture.subject == "scores":
        rows = result.interactions["score"][~result.is_confirmed].dropna().nlargest(FALLBACK_ROW_COUNT).index.to_numpy()
        return build_score_figure(result, rows, result.settings.threshold) if len(rows) else None
    if picture.subject == "group_interactions":
        return build_heat_map_figure(result.group_findings) if result.group_findings else None
    if picture.subject == "prediction":
        return build_result_figures(result)[0]
    if picture.subject == "network":
        return build_network_figure(result, workers)
    return build_group_figure(result.lasso, result.lasso.chosen) if result.lasso else None


def build_figure_strips(picture: Picture, spec: FigureSpec, number: int) -> list[Strip]:
    width = SCATTER_WIDTH if picture.layer is not None else WIDTH
    size = fit_page(spec, width * MM_PER_POINT, text_points=TEXT_POINTS)
    size = replace(size, height=min(size.height, MAX_HEIGHT * MM_PER_POINT))
    strip = Strip(size.height / MM_PER_POINT, lambda painter: None, 10, figure=(spec, size))
    return keep_together([strip, *build_line_strips(picture.caption, CAPTION, 5, lead=f"Figure {number}.")])
