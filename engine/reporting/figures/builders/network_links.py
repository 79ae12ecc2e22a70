"""The links that a result offers to draw, and the words for them."""

import numpy as np

from engine.data.search_space import NO_MEMBER
from engine.methods.network.graph import Graph, Ranking
from engine.results import Result
from engine.text import format_count

GAIN, SCORE = "gain", "score"
MAX_LINKS = 5000
MIN_INITIAL_LINKS, MAX_INITIAL_LINKS = 10, 40


def list_measures(result: Result) -> list[str]:
    return [measure for measure, ready in ((GAIN, result.network), (SCORE, result.scored)) if ready]


def rank_links(result: Result, measure: str, threshold: float) -> Ranking:
    confirmed = result.confirmed_pairs
    if measure == GAIN:
        assert result.network is not None
        return Ranking.from_network(result.network, confirmed).take(slice(MAX_LINKS))
    scores = result.interactions["score"].to_numpy(np.float64)
    rows = np.flatnonzero((result.members[:, 2] == NO_MEMBER) & np.isfinite(scores))
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    ranking = Ranking.from_pairs(SCORE, result.members[rows, :2], scores[rows], scores[rows] >= threshold, confirmed)
    return ranking.take(slice(MAX_LINKS))


def count_initial_links(ranking: Ranking) -> int:
    """Those that pass, while they fit a page. If none does, the best few by forest score, which only ranks."""
    passing = int((ranking.passing | ranking.confirmed).sum())
    fallback = min(MIN_INITIAL_LINKS, len(ranking)) if ranking.measure == SCORE else 0
    return max(min(passing, MAX_INITIAL_LINKS), int(ranking.confirmed.sum())) or fallback


def describe_line_styles(result: Result, measure: str, threshold: float) -> tuple[str, str]:
    """What a solid line and a dashed one stand for."""
    if measure == SCORE:
        return f"candidate, score {threshold:g} or more", "lower score"
    if result.settings.edge_rule == "gap":
        return "candidate by the gap rule", "below the gap"
    return "candidate", "no stronger than chance"


def describe_network(result: Result, measure: str) -> str:
    network, settings = result.network, result.settings
    ticked = len(result.confirmed_pairs) > 0
    if measure == SCORE or network is None:
        sentences = ["Links are the pairs that the forest ranks highest; a high score alone is no evidence."]
    elif settings.edge_rule == "gap":
        sentences = [f"The gap rule keeps {format_count(len(network.edges), 'link')}, unchecked against chance."]
    elif len(network.edges):
        sentences = [f"The gain beats shuffled outcomes for {format_count(len(network.edges), 'pair')}."]
        sentences.append("A link without a tick is only a candidate: two separate causes have a gain too.")
    else:
        sentences = ["No pair's gain beats shuffled outcomes" + ("." if ticked else ", so the network has no links.")]
        if network.found:
            sentences.append("The numbered features predict the outcome on their own.")
    if measure == GAIN and ticked and network and not len(network.edges):
        sentences.append("The ticked links were confirmed by the evidence test, which is often more sensitive.")
    if result.chosen_after_look:
        sentences.append("The search was narrowed after a look, so any link or module may still be chance.")
    covariates = ", ".join(result.dataset.covariates.names)
    if covariates and result.settings.adjust_network and network:
        sentences.append(f"Links and modules are adjusted for {covariates}; the gains shown are not.")
    elif covariates:
        exception = "; only the ticks for confirmed pairs are" if ticked else ""
        sentences.append(f"Gains and modules are not adjusted for {covariates}{exception}.")
    else:
        sentences.append("No covariates were taken into account.")
    return " ".join(sentences)


def describe_node(graph: Graph, row: int) -> str:
    node = graph.nodes.iloc[row]
    lines = [node["feature"], f"From {node['block']}"]
    if np.isfinite(node["information"]):
        lines.append(f"Alone it holds {node['information']:.3f} bits about the outcome")
    if node["module"]:
        noun = "Module" if (graph.nodes["module"] == node["module"]).sum() > 1 else "Single feature"
        lines.append(f"{noun} {node['module']}" + (", selected" if node["in_panel"] else ""))
    return "\n".join(lines)


def describe_edge(graph: Graph, row: int, meanings: tuple[str, str]) -> str:
    edges, weight = graph.edges, graph.edges.weights[row]
    lines = [" × ".join(graph.nodes["feature"].iloc[graph.ends[row]])]
    if np.isnan(weight):
        lines.append(f"Its {edges.measure} is not among the highest")
    else:
        lines.append(f"Gain {weight:.3f} bits" if edges.measure == GAIN else f"Forest score {weight:.1f}")
    status = "confirmed by the evidence test" if edges.confirmed[row] else meanings[not edges.passing[row]]
    return "\n".join([*lines, status.capitalize(), "Click to see the patients"])
