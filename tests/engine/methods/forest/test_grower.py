import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.forest_quality import compare_forests, predict_leaf_values
from engine.methods.forest.boosting import boost_trees
from engine.outcomes.family import TreeTarget
from engine.parallel import open_workers
from engine.stats.trees import grower
from engine.stats.trees.binning import BINS, bin_columns
from engine.stats.trees.grower import LEAF, grow_forest


def simulate_cohort(samples, classes, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((samples, 16))
    values[:, 10:13] = np.maximum(values[:, 10:13] - 0.8, 0)
    values[:, 13:] = values[:, 13:] > 0
    signal = 2 * values[:, 0] + values[:, 1] * values[:, 2] + 2 * values[:, 10] + rng.standard_normal(samples)
    if classes:
        signal = np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))
    return values, signal.astype(float)


@pytest.mark.parametrize(("classes", "leaf_size"), [(2, 1), (4, 1), (3, 5), (0, 1), (0, 8)])
def test_the_forest_matches_scikit_learns_in_accuracy_size_and_feature_usage(classes, leaf_size):
    actual, reference = compare_forests(
        *simulate_cohort(2400, classes), classes, train=400, trees=150, leaf_size=leaf_size
    )
    assert actual.accuracy == pytest.approx(reference.accuracy, abs=0.02)
    assert actual.branches == pytest.approx(reference.branches, rel=0.1)  # a cut between bins can miss a sample or two
    assert np.abs(actual.usage - reference.usage).sum() < 0.12


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_modal_root_cut_is_optimal(classes, workers):
    rng = np.random.default_rng(classes)
    x = rng.integers(0, 8, (3000, 1)).astype(float)
    y = np.where(rng.random(3000) < 0.7, x[:, 0] > 4, rng.integers(0, classes or 5, 3000)).astype(float)
    nodes = grow_forest(bin_columns(x, workers), y, classes, trees=20, leaf_size=1, seed=0, workers=workers)
    stump = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(max_depth=1).fit(x, y)
    assert np.bincount(nodes.cut[nodes.depth == 0]).argmax() == int(stump.tree_.threshold[0])


@given(st.lists(st.integers(0, 400).map(lambda value: max(value, 150)), min_size=1, max_size=500))
def test_bins_preserve_order_and_ties_and_are_contiguous(values):
    values = np.array(values, float)
    with open_workers(1) as workers:
        (bins,) = bin_columns(values[:, None], workers)
    assert (np.diff(bins[np.argsort(values)].astype(int)) >= 0).all()
    assert len(set(zip(values, bins, strict=True))) == len(set(values))
    assert set(bins) == set(range(min(BINS, len(set(values)))))


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e15, 0), (1, 1e6)])
def test_forest_is_invariant_to_outcome_units(scale, offset, workers):
    values, target = simulate_cohort(200, 0)
    bins = bin_columns(values, workers)

    def predict_target(target):
        nodes = grow_forest(bins, target, 0, trees=40, leaf_size=10, seed=0, workers=workers)
        return predict_leaf_values(nodes, bins).mean(axis=0)

    assert (predict_target(target * scale + offset) - offset) / scale == pytest.approx(predict_target(target), abs=0.3)


def test_identical_samples_form_one_leaf(workers):
    bins = np.zeros((3, 10), np.uint8)
    nodes = grow_forest(bins, np.arange(10.0), 0, trees=4, leaf_size=1, seed=0, workers=workers)
    assert list(nodes.feature) == [LEAF] * 4


@pytest.mark.parametrize("class_count", [0, 2, 4])
def test_sparse_histograms_give_the_same_trees_as_dense_ones(class_count, workers, monkeypatch):
    values, target = simulate_cohort(400, class_count)
    bins = bin_columns(np.maximum(values - np.linspace(-1, 2, 16), 0), workers)
    assert len(grower.BinnedFeatures.from_bins(bins).sparse_samples) > 100
    actual = grow_forest(bins, target, class_count, trees=20, leaf_size=2, seed=0, workers=workers)
    monkeypatch.setattr(grower, "MAX_SPARSE_DENSITY", 0.0)
    np.testing.assert_equal(
        actual, grow_forest(bins, target, class_count, trees=20, leaf_size=2, seed=0, workers=workers)
    )


@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_boosting_matches_scikit_learn_in_held_out_loss(class_count, workers):
    values, target = simulate_cohort(2000, class_count)
    bins, output_count = bin_columns(values, workers), 3 if class_count == 3 else 1
    training = TreeTarget(target[:600], class_count)
    nodes = boost_trees(bins[:, :600].copy(), training, 60 * output_count, 4, 5, 0, workers)
    assert nodes.depth.max() == 4
    predictor = predict_leaf_values(nodes, bins[:, 600:]).reshape(60, output_count, -1).sum(axis=0).T
    peer = (GradientBoostingClassifier if class_count else GradientBoostingRegressor)(
        n_estimators=60, max_depth=4, max_features="sqrt", subsample=0.7, min_samples_leaf=5, random_state=0
    ).fit(values[:600], training.values)
    if class_count:  # the classes are balanced, so the initial constant is near zero
        actual = log_loss(target[600:], expit(predictor) if class_count == 2 else softmax(predictor, axis=1))
        expected = log_loss(target[600:], peer.predict_proba(values[600:]))
    else:
        actual = mean_squared_error(target[600:], predictor + training.values.mean())
        expected = mean_squared_error(target[600:], peer.predict(values[600:]))
    assert actual == pytest.approx(expected, rel=0.1)
