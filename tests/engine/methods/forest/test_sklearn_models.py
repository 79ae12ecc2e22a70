from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, tree

import engine


@pytest.fixture(scope="module")
def xor():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((600, 6)), columns=list("abcdef"))
    table["e"] = (table["e"] > 0).astype(int)
    return table, ((table["b"] > 0.3) ^ (table["e"] > 0)).astype(int)


def count_branches(fitted, remaining, node=0):
    if fitted.children_left[node] < 0:
        return 0
    remaining = remaining - {fitted.feature[node]}
    children = fitted.children_left[node], fitted.children_right[node]
    return sum(count_branches(fitted, remaining, child) for child in children) if remaining else 1


@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeClassifier(random_state=0),
        tree.DecisionTreeRegressor(max_leaf_nodes=9, random_state=0),
        ensemble.RandomForestClassifier(8, random_state=0),
        ensemble.ExtraTreesRegressor(8, random_state=0),
        ensemble.GradientBoostingClassifier(n_estimators=8, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_pair_counts_match_recursive_traversal(model, xor):
    table, outcome = xor
    scores = engine.score_forest(model.fit(table, outcome))
    fitted = [member.tree_ for member in np.ravel(getattr(model, "estimators_", [model]))]
    assert {(row.feature_1, row.feature_2): row.observed for row in scores.itertuples()} == {
        (table.columns[i], table.columns[j]): sum(count_branches(one, {i, j}) for one in fitted)
        for i, j in combinations(range(6), 2)
    }
    assert scores["score"].dropna().is_monotonic_decreasing
    assert scores["score"].isna().equals(scores["sd"] == 0)


@pytest.mark.parametrize(
    "model",
    [
        ensemble.HistGradientBoostingClassifier(max_iter=20, max_depth=3, categorical_features=["e"]),
        ensemble.BaggingClassifier(tree.DecisionTreeClassifier(max_depth=4), 60, max_features=3, random_state=0),
        ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=3), n_estimators=5, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_feature_names_survive_column_reordering(model, xor):
    table, outcome = xor
    observed = engine.score_forest(model.fit(table.assign(a=0, c=0, d=0, f=0), outcome)).query("observed > 0")
    assert observed[["feature_1", "feature_2"]].to_numpy().tolist() == [["b", "e"]]


def test_a_tree_without_a_split_scores_nothing():
    scores = engine.score_forest(tree.DecisionTreeRegressor().fit(np.eye(3), [1, 1, 1]), order=3)
    assert list(scores["feature_1"]) == ["x0", "x0", "x1"]
    assert scores["score"].isna().all()


def test_a_model_without_trees_is_refused(xor):
    with pytest.raises(engine.InputError, match="not a fitted model"):
        engine.score_forest(ensemble.RandomForestClassifier())
    with pytest.raises(engine.InputError, match="no trees"):
        engine.score_forest(linear_model.Ridge().fit(*xor))
