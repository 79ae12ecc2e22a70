"""With the paper's settings, the search against a plain, slow reading of its two algorithms."""

from itertools import combinations, pairwise
from statistics import mean

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import mutual_info_score, roc_auc_score

from engine.errors import InputError
from engine.methods.network import edges
from engine.methods.network.classifier import PENALTY, InnerFolds, build_design_matrix
from engine.methods.network.result import Module
from engine.methods.network.selection import bin_features
from engine.methods.network.training_data import Cohort

PAPER = {"binning": "width", "edge_rule": "gap", "panel_rule": "accuracy"}


def build_reference_network(table):
    y = table["outcome"]
    codes = table.drop(columns="outcome").apply(pd.cut, bins=5, labels=False).to_numpy()
    univariable = [mutual_info_score(column, y) / np.log(2) for column in codes.T]
    gains = {
        (i, j): mutual_info_score(5 * codes[:, i] + codes[:, j], y) / np.log(2) - univariable[i] - univariable[j]
        for i, j in combinations(range(len(univariable)), 2)
    }
    positive = sorted(gain for gain in gains.values() if gain > 0)
    first_bar = (positive[-1] - positive[0]) / (len(positive) - 1)
    second_bar = mean(high - low for low, high in pairwise(positive) if high - low >= first_bar)
    threshold = next(high for low, high in pairwise(positive) if high - low >= second_bar)
    graph = nx.empty_graph(len(univariable))
    graph.add_weighted_edges_from((*pair, gain) for pair, gain in gains.items() if gain >= threshold)
    return graph, univariable


def grow_reference_modules(graph, univariable, auc):
    centrality = {}
    for nodes in nx.connected_components(graph):
        vector = np.linalg.eigh(nx.to_numpy_array(graph, list(nodes), weight=None))[1][:, -1]
        centrality |= dict(zip(nodes, np.abs(vector).round(8), strict=True))
    graph, modules = graph.copy(), []

    def score_node(node, members):
        return univariable[node] + sum(
            graph[node][member]["weight"]
            * (len(set(graph[node]) & set(graph[member]) & set(members)) + 1)
            / len(members)
            for member in members
            if member in graph[node]
        )

    while graph:
        module = Module((max(graph, key=lambda node: (centrality[node], univariable[node])),))
        while neighbours := nx.node_boundary(graph, module.members):
            best = max(neighbours, key=lambda node: score_node(node, module.members))
            anchor = max(set(graph[best]) & set(module.members), key=lambda node: graph[best][node]["weight"])
            larger = Module((*module.members, best), (*module.links, (anchor, best)))
            if auc(larger) <= auc(module):
                break
            module = larger
        modules.append(module)
        graph.remove_nodes_from(module.members)
    return modules


@pytest.mark.parametrize("seed", range(4))
def test_edges_modules_and_panel_follow_the_paper(run_network, simulate_synergy, seed):
    table = simulate_synergy(samples=120, features=9, seed=seed)
    table.iloc[:, 3:6] += 0.8 * table[["outcome"]].to_numpy()
    result = run_network(table, min_auc=0.55, **PAPER)

    graph, univariable = build_reference_network(table)
    expected = {tuple(table.columns[sorted(pair)]): graph.edges[pair]["weight"] for pair in graph.edges}
    assert result.edges.set_index(["feature_1", "feature_2"])["gain"].to_dict() == pytest.approx(expected)

    cohort = Cohort.from_dataset(result.dataset, np.arange(9))
    folds = InnerFolds(cohort, bin_features(cohort, result.settings), 0)
    modules = [
        module
        for module in grow_reference_modules(graph, univariable, folds.compute_module_auc)
        if folds.compute_module_auc(module) > 0.55
    ]
    modules.sort(key=folds.compute_module_auc, reverse=True)
    assert [module.members for module in result.network.found] == [module.members for module in modules]
    assert len(modules) > 1

    def compute_objective(panel):
        return folds.compute_objective(np.hstack([folds.build_terms(module) for module in panel]), by_accuracy=True)

    panel = modules[:1]
    for module in modules[1:]:
        if compute_objective([*panel, module]) > compute_objective(panel):
            panel.append(module)
    assert result.network.panel == [table.columns[member] for module in panel for member in module.members]
    assert any("no check against chance" in note for note in result.notes)


def test_inner_metrics_match_sklearn_refitted_per_fold(run_network, simulate_synergy):
    table = simulate_synergy(samples=103)
    table["f03"] = table["f02"].clip(lower=0.5)  # ties
    result = run_network(table)
    cohort, y = Cohort.from_dataset(result.dataset, np.arange(12)), table["outcome"].to_numpy()
    bins = bin_features(cohort, result.settings)
    folds = InnerFolds(cohort, bins, 0)
    assert len(folds.rows) == 25
    for module in (Module((0, 1), ((0, 1),)), Module((3,))):
        terms = build_design_matrix(cohort, bins, module, cohort.values)
        aucs, pairs, right = [], [], 0
        for rows in (rows[rows >= 0] for rows in folds.rows):
            scores = Ridge(PENALTY).fit(np.delete(terms, rows, 0), np.delete(y, rows)).predict(terms[rows]).round(9)
            aucs.append(roc_auc_score(y[rows], scores))
            pairs.append(y[rows].sum() * (1 - y[rows]).sum())
            right += ((scores > 0.5) == y[rows]).sum()
        assert folds.compute_module_auc(module) == pytest.approx(np.average(aucs, weights=pairs))
        assert folds.compute_objective(terms, by_accuracy=True)[0] == pytest.approx(right / (5 * len(y)))


@pytest.mark.parametrize(
    ("gains", "threshold"), [([-1, 0], np.inf), ([-1, 0.3], 0.3), ([0.1, 0.2, 0.3], None), ([1, 2, 5, 6, 12, 13], 12)]
)
def test_gap_rule_handles_few_gains(gains, threshold):
    assert edges.compute_gap_threshold(np.array(gains, float)) in ((threshold,) if threshold else (0.2, 0.3))


def test_the_gap_rule_refuses_too_many_pairs(run_network, simulate_synergy, monkeypatch):
    monkeypatch.setattr(edges, "MAX_GAP_PAIRS", 10)
    with pytest.raises(InputError, match="narrow the search"):
        run_network(simulate_synergy(), **PAPER)
