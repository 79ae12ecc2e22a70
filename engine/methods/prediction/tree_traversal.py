"""The prediction kernel of a forest."""

import numpy as np
from numpy.typing import NDArray

from engine.kernels import kernel


@kernel
def average_trees(
    bins: NDArray[np.uint8], feature: NDArray[np.int32], cut: NDArray[np.uint8], value: NDArray[np.float32]
) -> NDArray[np.float64]:
    """Return the mean leaf value (samples,) for `bins` (samples, features); the other arrays are those of `Forest`."""
    end = np.empty(len(feature), np.int64)  # of each node's subtree
    for node in range(len(feature) - 1, -1, -1):
        end[node] = node + 1 if feature[node] < 0 else end[end[node + 1]]
    totals, root, tree_count = np.zeros(len(bins)), 0, 0
    while root < len(feature):
        for sample in range(len(bins)):
            node = root
            while feature[node] >= 0:
                node += 1 + (bins[sample, feature[node]] > cut[node]) * (end[node + 1] - node - 1)
            totals[sample] += value[node]
        root, tree_count = end[root], tree_count + 1
    return totals / tree_count
