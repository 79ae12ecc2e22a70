"""scikit-learn's tree models, read as `Trees`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.kernels import kernel
from engine.methods.forest.trees import Ints, Offsets, Trees
from engine.stats.trees.grower import MAX_DEPTH


def read_model(model: Any) -> tuple[Trees, tuple[str, ...]]:
    """Return the trees of a fitted `model`, and the names of its features."""
    if not hasattr(model, "n_features_in_"):
        raise InputError(f"This {type(model).__name__} is not a fitted model.", "Call its fit method first.")
    count = model.n_features_in_
    nodes = [
        _traverse_preorder(*(np.array(part, np.int64) for part in tree))
        for tree in _iterate_trees(model, np.arange(count))
    ]
    feature, depth = map(np.concatenate, zip(*nodes, strict=True))
    if depth.max() > MAX_DEPTH:
        raise InputError(f"A tree has {depth.max()} levels.", f"Fit the model with max_depth={MAX_DEPTH} or less.")
    names = getattr(model, "feature_names_in_", [f"x{index}" for index in range(count)])
    return Trees.from_preorder(feature, depth, count), tuple(map(str, names))


def _iterate_trees(model: Any, columns: Offsets) -> Iterator[tuple[Any, Any, Any]]:
    """Yield each tree's left children, right children and features; `columns` maps the model's input indices."""
    if hasattr(model, "tree_"):
        tree = model.tree_
        yield tree.children_left, tree.children_right, np.where(tree.feature < 0, -1, columns[tree.feature.clip(0)])
    elif hasattr(model, "_predictors"):  # histogram boosting, which moves categorical features to the front
        if model.is_categorical_ is not None:
            columns = columns[np.argsort(~model.is_categorical_, kind="stable")]
        for stage in model._predictors:
            for nodes in (predictor.nodes for predictor in stage):
                yield nodes["left"], nodes["right"], np.where(nodes["is_leaf"], -1, columns[nodes["feature_idx"]])
    elif hasattr(model, "estimators_"):
        subsets = getattr(model, "estimators_features_", None)
        members = model.estimators_.ravel() if isinstance(model.estimators_, np.ndarray) else model.estimators_
        for index, member in enumerate(members):
            yield from _iterate_trees(member, columns if subsets is None else columns[subsets[index]])
    else:
        raise InputError(
            f"A {type(model).__name__} has no trees to score.",
            "Pass a scikit-learn decision tree, forest or gradient-boosting model.",
        )


@kernel
def _traverse_preorder(left: Offsets, right: Offsets, feature: Offsets) -> tuple[Ints, Ints]:
    ordered, depth = np.empty(len(left), np.int32), np.empty(len(left), np.int32)
    stack = [(0, 0)]
    count = 0
    while stack:
        node, level = stack.pop()
        ordered[count], depth[count] = feature[node], level
        count += 1
        if feature[node] >= 0:
            stack.append((right[node], level + 1))
            stack.append((left[node], level + 1))
    return ordered[:count], depth[:count]
