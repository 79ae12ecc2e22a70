import weakref
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score

from engine.errors import InputError
from engine.methods.network.binning import bin_columns
from engine.methods.network.gain import EntropyTables, GainCalculator, interaction_gain


def compute_reference_gain(first, second, y):
    joint = 100 * first + second
    return (mutual_info_score(joint, y) - mutual_info_score(first, y) - mutual_info_score(second, y)) / np.log(2)


def assert_gains(matrix, codes, y):
    assert np.array_equal(matrix, matrix.T) and not matrix.diagonal().any()
    for i, j in combinations(range(codes.shape[1]), 2):
        assert matrix[i, j] == pytest.approx(compute_reference_gain(codes[:, i], codes[:, j], y), abs=1e-9)


@given(st.sampled_from([2, 7, 64, 65, 129, 300, 1600]), st.integers(1, 4), st.integers(0, 1000))
def test_discrete_columns_agree_with_scikit_learn(samples, classes, seed):
    random = np.random.default_rng(seed)
    codes = random.binomial(random.integers(0, 5, 3), random.random(3), (samples, 3))
    y = random.binomial(classes - 1, random.random(), samples)
    assert_gains(interaction_gain(codes**3 - 2.5, y), codes, y)


@pytest.mark.parametrize(("samples", "bins"), [(200, 5), (203, 5), (97, 3), (150, 8)])
def test_binning_matches_pandas(samples, bins):
    random = np.random.default_rng(samples)
    table, y = pd.DataFrame(random.lognormal(size=(samples, 4))), random.choice(["ill", "well"], samples)
    by_frequency = table.apply(pd.qcut, q=bins, labels=False).to_numpy()
    by_width = table.apply(pd.cut, bins=bins, labels=False).to_numpy()
    assert_gains(interaction_gain(table, y, bins), by_frequency, y)
    assert_gains(interaction_gain(table, y, bins, binning="width"), by_width, y)


@pytest.mark.parametrize("classes", [2, 3])
def test_wide_table_gains_are_correct_for_any_thread_count(classes):
    random = np.random.default_rng(0)
    codes, y = random.integers(0, 4, (90, 1100)), random.integers(0, classes, 90)
    matrix = interaction_gain(codes, y, threads=1)
    assert np.array_equal(matrix, interaction_gain(codes, y, threads=3))
    some = [0, 31, 32, 513, 1025, 1099]
    assert_gains(matrix[np.ix_(some, some)], codes[:, some], y)


def test_categorical_xor_has_one_bit_and_input_is_unmodified():
    table = pd.DataFrame({"a": ["m", "m", "f", "f"] * 5, "b": [True, False] * 10})
    before = table.copy()
    assert interaction_gain(table, [0, 1, 1, 0] * 5)[0, 1] == pytest.approx(1)
    pd.testing.assert_frame_equal(table, before)


def test_continuous_outcome_is_binned():
    random = np.random.default_rng(0)
    codes, y = random.integers(0, 3, (100, 3)), random.normal(size=100)
    assert_gains(interaction_gain(codes, y), codes, pd.qcut(y, 5, labels=False))


@given(st.floats(0.3, 0.93), st.sampled_from([1, -1]))
def test_ties_share_a_bin_that_holds_few_others(zeros, sign):
    values = sign * np.maximum(np.arange(100.0) - round(100 * zeros), 0)[:, None]
    bins = bin_columns(values, 5)
    (tied,) = np.unique(bins.codes[values == 0])
    assert (bins.codes[values != 0] == tied).sum() <= 10
    assert bins.counts[0] >= 2
    assert np.array_equal(bins.codes[:, 0], (values > bins.cuts[0]).sum(axis=1))


@pytest.mark.parametrize("samples", [40, 900])
def test_the_unbiased_gain_averages_zero_over_shuffles(samples):
    random = np.random.default_rng(0)
    bins = bin_columns(random.normal(size=(samples, 2)).clip(0), 5)
    y = (np.arange(samples) % 4 == 0).astype(np.intp)
    terms = EntropyTables.from_bins(bins, y, unbiased=True)
    gains = [
        GainCalculator(bins, random.permutation(y), terms).compute_pair_gains(np.array([[0, 1]]))[0]
        for _ in range(1000)
    ]
    assert abs(np.mean(gains)) < 0.1 * np.std(gains)


@pytest.mark.parametrize(
    ("X", "y", "bins", "cause"),
    [
        ([1, 2], [0, 1], 5, "not a table"),
        ([[1, 2], [3, 4]], [0], 5, "2 rows"),
        (pd.DataFrame({"a": [1, 2], "iron": [np.nan, 1]}), [0, 1], 5, "iron"),
        (pd.DataFrame({"a": [1, 2], "sex": ["m", None]}), [0, 1], 5, "sex"),
        ([[1, 2], [3, 4]], [0, None], 5, "y has missing"),
        ([[1, 2], [3, 4]], [0, 1], 1, "bins"),
        (np.zeros((2, 30_001)), [0, 1], 5, "too many"),
    ],
)
def test_invalid_input_error_names_the_cause(X, y, bins, cause):
    with pytest.raises(InputError, match=cause):
        interaction_gain(X, y, bins)


@pytest.mark.parametrize("classes", [2, 3])
def test_kernels_release_the_gain_array(classes):
    y = np.arange(30) % classes
    bins = bin_columns(np.random.default_rng(0).normal(size=(30, 4)), 5)
    gains = weakref.ref(
        GainCalculator(bins, y, EntropyTables.from_bins(bins, y)).compute_run_gains(np.array([[0, 1, 4]]))
    )
    assert gains() is None
