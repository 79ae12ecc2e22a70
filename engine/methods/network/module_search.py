"""Greedy module search along the edges of the network."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from engine.methods.network.edges import Links
from engine.methods.network.result import Module

MAX_POWER_STEPS = 2000


def compute_centrality(adjacency: sparse.csr_array) -> NDArray[np.float64]:
    """Unweighted eigenvector centrality within each component, where its best node gets 1.

    Components need no common scale: a module never leaves its own, so their order changes nothing.
    networkx's sparse solver refuses a disconnected graph, and its power iteration is pure Python.
    """
    count, component = connected_components(adjacency, directed=False)
    linked = adjacency.astype(bool).astype(np.float64)
    vector = np.ones(len(component))
    for _ in range(MAX_POWER_STEPS):
        step = linked @ vector + vector  # the added vector keeps a bipartite component from oscillating
        largest = np.zeros(count)
        np.maximum.at(largest, component, step)
        previous, vector = vector, step / largest[component]
        if np.abs(vector - previous).max() < 1e-12:
            break
    return vector


def grow_modules(
    links: Links, allows_singleton: NDArray[np.bool_], compute_auc: Callable[[Module], float], max_size: int
) -> Iterator[tuple[Module, float]]:
    """Yield each module, of at most `max_size` members, with the fraction of nodes assigned so far.

    `allows_singleton` (features,) marks the features that may form a module of one.
    """
    information, count = links.information, len(links.information)
    pairs, gains = links.pairs[: links.edge_count], links.gains[: links.edge_count]
    adjacency = sparse.csr_array((gains, (pairs[:, 0], pairs[:, 1])), shape=(count, count))
    adjacency = adjacency + adjacency.T
    is_unassigned = allows_singleton | (np.diff(adjacency.indptr) > 0)
    node_count = is_unassigned.sum()

    def get_edge_weights(node: int) -> NDArray[np.float64]:
        row, entries = np.zeros(count), slice(*adjacency.indptr[node : node + 2])
        row[adjacency.indices[entries]] = adjacency.data[entries]
        return row

    for seed in np.lexsort((-information.round(12), -compute_centrality(adjacency).round(8))).tolist():
        if not is_unassigned[seed]:
            continue
        is_unassigned[seed] = False
        module = Module((seed,))
        module = replace(module, auc=compute_auc(module))
        weights = get_edge_weights(seed)[None, :]
        while len(module.members) < max_size:
            neighbours = np.flatnonzero(is_unassigned & weights.any(axis=0))
            if not len(neighbours):
                break
            to_neighbours = weights[:, neighbours]
            shared = (weights[:, module.members] > 0).astype(np.float64) @ (to_neighbours > 0)
            scores = information[neighbours] + (to_neighbours * (shared + 1)).sum(axis=0) / len(module.members)
            best = int(neighbours[scores.round(12).argmax()])
            link = (module.members[weights[:, best].argmax()], best)
            extended = Module((*module.members, best), (*module.links, link))
            auc = compute_auc(extended)
            if auc <= module.auc:
                break
            module, is_unassigned[best] = replace(extended, auc=auc), False
            weights = np.vstack([weights, get_edge_weights(best)])
        if module.links or allows_singleton[seed]:
            yield module, 1 - is_unassigned.sum() / node_count
