import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import rankdata, zscore
from sklearn.decomposition import PCA

from engine.methods.network.diagnostics import assign_plot_groups, compute_principal_components, compute_roc_curves
from engine.methods.network.graph import write_network
from engine.methods.network.layout import compute_layout


@pytest.mark.parametrize("members", [(0, 1), (0, 1, 2, 3, 4), range(30)])
def test_components_match_sklearn(run_network, simulate_synergy, workers, members):
    table = simulate_synergy(samples=80, features=30)
    table.iloc[:, 1:12] += table[["f00"]].to_numpy()
    table.iloc[:, 3:9] += table[["f20"]].to_numpy()
    ours = compute_principal_components(run_network(table).dataset, members, workers)
    pca = PCA(2)
    theirs = pca.fit_transform(zscore(rankdata(table.iloc[:, list(members)], axis=0)))
    assert ours.explained_variance_ratio == pytest.approx(pca.explained_variance_ratio_, abs=1e-4)
    assert np.abs(ours.points) == pytest.approx(np.abs(theirs), abs=0.02)


def test_one_feature_has_one_component(run_network, simulate_synergy, workers):
    assert compute_principal_components(
        run_network(simulate_synergy()).dataset, [2], workers
    ).explained_variance_ratio == pytest.approx([1, 0], abs=1e-5)


@pytest.mark.parametrize(("kind", "count"), [("binary", 1), ("classes", 3), ("ordinal", 2), ("numeric", 1)])
def test_the_area_under_the_curves_is_the_auc(run_network, simulate_synergy, kind, count):
    result = run_network(simulate_synergy(kind), outcome_type=kind, min_auc=0.6)
    for module in result.network.found:
        curves = compute_roc_curves(result.dataset, module, result.settings).values()
        assert len(curves) == count
        assert np.mean([np.trapezoid(y, x) for x, y in map(np.transpose, curves)]) == pytest.approx(
            module.auc, abs=0.02
        )


def test_layout_is_deterministic_separates_nodes_and_keeps_neighbours_close(workers):
    parts = [nx.star_graph(9), nx.path_graph(7), nx.complete_graph(4), nx.path_graph(2), nx.empty_graph(5)]
    graph = nx.disjoint_union_all(parts)
    ends = np.array(graph.edges)
    points = compute_layout(len(graph), ends, 1.5, workers)
    assert np.array_equal(points, compute_layout(len(graph), ends, 1.5, workers))
    assert pdist(points).min() > 0.3
    assert np.linalg.norm(points[ends[:, 0]] - points[ends[:, 1]], axis=1).max() < 2
    assert compute_layout(0, ends[:0], 1.5, workers).shape == (0, 2)


def test_graphml_is_read_back_by_networkx(run_network, simulate_synergy, tmp_path):
    odd = '<b>鉄 & "Zn"</b>'
    result = run_network(
        simulate_synergy().rename(columns={"f00": odd}), min_auc=0.6, pairs=[(odd, "f01"), ("f02", "f03")]
    )
    write_network(result.network, result.dataset, np.array([[4, 5]]), tmp_path / "network.graphml")
    graph = nx.read_graphml(tmp_path / "network.graphml")
    graph = nx.relabel_nodes(graph, dict(graph.nodes(data="label")))
    assert set(graph) == {odd, "f01", "f02", "f04", "f05"}
    gain = result.edges["gain"][0]
    assert graph.edges[odd, "f01"] == {"weight": gain, "gain": gain, "passes_threshold": True, "confirmed": False}
    assert graph.edges["f04", "f05"] == {"passes_threshold": False, "confirmed": True}
    assert graph.nodes[odd]["module"] == 1 and graph.nodes[odd]["in_panel"] is True


def test_pendant_path_does_not_compress_a_dense_core(workers):
    graph = nx.lollipop_graph(60, 1)
    points = compute_layout(len(graph), np.array(graph.edges), 1.5, workers)
    assert np.ptp(points[:60, 0]) > 0.6 * np.ptp(points[:, 0])


def test_many_ordinal_levels_are_drawn_as_tertiles(run_network, simulate_synergy):
    outcome = run_network(
        simulate_synergy(samples=90).assign(outcome=np.arange(90) % 9), outcome_type="ordinal"
    ).dataset.outcome
    labels, names = assign_plot_groups(outcome)
    assert names == ("0 to 2", "3 to 5", "6 to 8") and (labels == outcome.values // 3).all()
