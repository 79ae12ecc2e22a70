"""The network as it is drawn and exported, with edges from gains or from any other score."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.io.atomic_write import write_atomically
from engine.methods.network.result import Network

NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
MAX_EXPORTED_EDGES = 50_000  # the gap rule can keep millions, which no viewer draws


@dataclass(frozen=True, eq=False)
class Ranking:
    """Feature pairs in the order in which they are added to a plot."""

    measure: str  # the name of the weight
    pairs: NDArray[np.intp]  # shape (pairs, 2): indices into `Dataset.features`, the smaller first
    weights: NDArray[np.float64]  # NaN for a confirmed pair that the measure did not rank
    passing: NDArray[np.bool_]  # whether the weight passes the measure's threshold
    confirmed: NDArray[np.bool_]

    @classmethod
    def from_pairs(
        cls,
        measure: str,
        pairs: NDArray[np.integer],
        weights: NDArray[np.float64],
        passing: NDArray[np.bool_],
        confirmed: NDArray[np.integer],
    ) -> Ranking:
        """Order the `confirmed` pairs first, ranked or not, then the other `pairs` as given. Both have two columns."""
        keys, confirmed_keys = (
            pair_array.astype(np.int64) @ np.array([1 << 32, 1]) for pair_array in (pairs, confirmed)
        )
        unranked = confirmed[~np.isin(confirmed_keys, keys, assume_unique=True)]
        ranking = cls(
            measure,
            np.concatenate([pairs, unranked]).astype(np.intp),
            np.append(weights, np.full(len(unranked), np.nan)),
            np.append(passing, np.zeros(len(unranked), bool)),
            np.append(np.isin(keys, confirmed_keys, assume_unique=True), np.ones(len(unranked), bool)),
        )
        return ranking.take(np.argsort(~ranking.confirmed, kind="stable"))

    @classmethod
    def from_network(cls, network: Network, confirmed: NDArray[np.integer]) -> Ranking:
        passing = np.arange(len(network.pairs)) < len(network.edges)
        return cls.from_pairs("gain", network.pairs, network.gains, passing, confirmed)

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_] | slice) -> Ranking:
        columns = {name: getattr(self, name)[rows] for name in ("pairs", "weights", "passing", "confirmed")}
        return replace(self, **columns)

    def __len__(self) -> int:
        return len(self.pairs)


@dataclass(frozen=True, eq=False)
class Graph:
    nodes: pd.DataFrame  # feature, block, information, module (0 if none), in_panel; indexed by position
    edges: Ranking
    ends: NDArray[np.intp]  # per edge, the rows of `nodes` that it joins

    @classmethod
    def from_ranking(
        cls, dataset: Dataset, network: Network | None, edges: Ranking, modules: NDArray[np.intp]
    ) -> Graph:
        """Nodes are the members of these modules (by number) and the ends of the edges, in order of first mention."""
        features = dataset.features
        nodes = pd.DataFrame({"feature": features.names, "block": features.blocks})
        number = np.zeros(len(nodes), np.intp)
        members: list[int] = []
        if network:
            for index, module in enumerate(network.found, 1):
                number[list(module.members)] = index
            members = [member for index in modules for member in network.found[index - 1].members]
        nodes["information"] = network.information if network else np.nan
        nodes["module"] = number
        nodes["in_panel"] = nodes["feature"].isin(network.panel if network else [])
        rows, positions = pd.factorize(np.append(edges.pairs, np.array(members, np.intp)))
        return cls(nodes.iloc[positions], edges, rows[: edges.pairs.size].reshape(-1, 2))

    def build_edge_table(self) -> pd.DataFrame:
        names = self.nodes["feature"].array
        return pd.DataFrame(
            {
                "feature_1": names[self.ends[:, 0]],
                "feature_2": names[self.ends[:, 1]],
                self.edges.measure: self.edges.weights,
                "passes_threshold": self.edges.passing,
                "confirmed": self.edges.confirmed,
            }
        )

    def write_graphml(self, path: Path) -> None:
        import networkx

        nodes = self.nodes.rename(columns={"feature": "label"})
        nodes.insert(0, "name", nodes["label"])  # Gephi shows the label, Cytoscape the name
        edges = self.build_edge_table().iloc[:, 2:]
        edges.insert(0, "weight", self.edges.weights)
        graph = networkx.Graph()
        graph.add_nodes_from((f"n{row}", values) for row, values in enumerate(_extract_attributes(nodes)))
        for (first, second), values in zip(self.ends, _extract_attributes(edges), strict=True):
            graph.add_edge(f"n{first}", f"n{second}", **values)
        with write_atomically(path) as temporary_path:
            networkx.write_graphml(graph, temporary_path, named_key_ids=True)


def write_network(network: Network, dataset: Dataset, confirmed: NDArray[np.integer], path: Path) -> None:
    """Write the edges, modules and `confirmed` pairs (two feature indices per row) to `path` as GraphML."""
    ranking = Ranking.from_network(network, confirmed)
    edges = ranking.take(ranking.passing | ranking.confirmed).take(slice(MAX_EXPORTED_EDGES))
    Graph.from_ranking(dataset, network, edges, np.arange(len(network.found)) + 1).write_graphml(path)


def _extract_attributes(table: pd.DataFrame) -> list[dict[str, object]]:
    rows = table.replace(NOT_IN_XML, " ", regex=True).to_dict("records")
    return [{name: value for name, value in row.items() if not pd.isna(value)} for row in rows]
