"""The network of features."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.methods.network.graph import Graph, Ranking
from engine.methods.network.layout import compute_layout
from engine.parallel import Workers
from engine.reporting.figures.builders import network_links
from engine.reporting.figures.colors import LIGHT
from engine.reporting.figures.graph_chart import CONFIRMED_MARKER, GraphChart
from engine.reporting.figures.layers import DASHED, SHAPES, Floats, Marker, Stroke
from engine.reporting.figures.spec import Column, FigureSpec, Legend, LegendEntry
from engine.reporting.figures.text import BOLD
from engine.results import Result

DRAWN_MEMBER_COUNT = 12  # of the best modules, linked or not, besides those of the panel and the selected module
ASPECT_RATIO = 1.5
LEGEND_RADIUS = 5


def get_module_color(module_number: int) -> str:
    """The last colour of the series, a grey, is shared by all later modules; their numbers tell them apart."""
    return f"series:{min(module_number, len(LIGHT.series)) - 1}" if module_number else "base"


def build_network_figure(result: Result, workers: Workers) -> FigureSpec | None:
    """The network as its tab first shows it, or None if it has no node."""
    threshold = result.settings.threshold
    for measure in network_links.list_measures(result):
        ranking = network_links.rank_links(result, measure, threshold)
        edges = ranking.take(slice(network_links.count_initial_links(ranking)))
        network = NetworkDrawing.from_edges(result, edges, threshold, workers)
        if len(network.points):
            return network.build_figure()
    return None


@dataclass(frozen=True, eq=False)
class NetworkDrawing:
    """A graph with a position for each node."""

    graph: Graph
    points: Floats  # (node_count, 2), in edge lengths
    line_meanings: tuple[str, str]  # of a solid line and of a dashed one
    blocks: tuple[str, ...] = ()  # to colour by; without them, nodes are coloured by module

    @classmethod
    def from_edges(
        cls, result: Result, edges: Ranking, threshold: float, workers: Workers, module_number: int = 0
    ) -> NetworkDrawing:
        """Lay out `edges`, the best modules, and the module `module_number`."""
        numbers = result.modules["module"]
        is_drawn = numbers.isin([*numbers.head(DRAWN_MEMBER_COUNT), module_number]) | result.modules["selected"]
        graph = Graph.from_ranking(result.dataset, result.network, edges, numbers[is_drawn].unique())
        points = compute_layout(len(graph.nodes), graph.ends, ASPECT_RATIO, workers)
        return cls(graph, points, network_links.describe_line_styles(result, edges.measure, threshold))

    def build_figure(self) -> FigureSpec:
        return FigureSpec("Network", Column([self.build_chart(), self.build_legend()]), self._build_table)

    def build_chart(self, highlighted: NDArray[np.bool_] | None = None) -> GraphChart:
        indices, values = pd.factorize(self.graph.nodes["block" if self.blocks else "module"])
        markers = list(map(self._build_block_marker if self.blocks else _build_module_marker, values.tolist()))
        return GraphChart(self.graph, self.points, markers, indices, highlighted)

    def build_legend(self) -> Legend:
        """Explain only what is drawn."""
        edges, nodes, (solid, dashed) = self.graph.edges, self.graph.nodes, self.line_meanings
        entries: list[tuple[object, LegendEntry]] = [
            (edges.confirmed.any(), LegendEntry("confirmed", CONFIRMED_MARKER, Stroke("confirmed", 3))),
            ((~edges.confirmed & edges.passing).any(), LegendEntry(solid, stroke=Stroke("muted", 2))),
            ((~edges.confirmed & ~edges.passing).any(), LegendEntry(dashed, stroke=Stroke("candidate", 1.5, DASHED))),
        ]
        if self.blocks:
            drawn = set(nodes["block"])
            entries += [(block in drawn, LegendEntry(block, self._build_block_marker(block))) for block in self.blocks]
        else:
            has_modules = nodes["module"][nodes["module"] > 0].duplicated().any()
            numbered, unnumbered = ("module", "in no module") if has_modules else ("single feature, by rank", "other")
            entries += [
                ((nodes["module"] > 0).any(), LegendEntry(numbered, replace(_build_module_marker(1), radius=7))),
                ((nodes["module"] == 0).any(), LegendEntry(unnumbered, _build_module_marker(0))),
            ]
        entries += [
            (nodes["in_panel"].any(), LegendEntry("bold: selected", style=BOLD)),
            (len(edges) > 1, LegendEntry(f"thicker: higher {edges.measure}")),
            (nodes["information"].notna().any(), LegendEntry("larger: tells more alone")),
        ]
        return Legend([replace(entry, color="muted") for is_drawn, entry in entries if is_drawn])

    def _build_block_marker(self, block: str) -> Marker:
        index = self.blocks.index(block)
        return Marker(SHAPES[index % len(SHAPES)], LEGEND_RADIUS, f"series:{index}", "muted")

    def _build_table(self) -> pd.DataFrame:
        """A row for each link, with the attributes of its two features; then a row for each feature without one."""
        graph = self.graph
        nodes = graph.nodes.reset_index(drop=True)
        isolated = nodes.drop(np.unique(graph.ends)).add_suffix("_1")
        ends = [nodes.take(rows).drop(columns="feature").reset_index(drop=True) for rows in graph.ends.T]
        linked = pd.concat(
            [graph.build_edge_table(), ends[0].add_suffix("_1"), ends[1].add_suffix("_2")], axis="columns"
        )
        return pd.concat([linked, isolated], ignore_index=True).convert_dtypes()


def _build_module_marker(module_number: int) -> Marker:
    return Marker("circle", LEGEND_RADIUS, get_module_color(module_number), "muted", text=str(module_number or ""))
