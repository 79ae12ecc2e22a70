from itertools import combinations

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from engine.data.search_space import SearchSpace
from engine.io.dataframes import create_study
from engine.parallel import open_workers
from engine.preprocessing import prepare
from engine.settings import Settings
from engine.stats.additive.alpha_weights import AlphaWeights
from engine.stats.additive.basis import RANK, build_factors
from engine.stats.additive.screen import merge_top_sets


def simulate_factors(seed, samples=240):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.lognormal(size=(samples, 8)) * (rng.random((samples, 8)) < rng.uniform(0.3, 1.2, 8)))
    table = table.add_prefix("x").mask(rng.random(table.shape) < 0.05)
    table = table.assign(x6=rng.integers(0, 2, samples), x7=rng.choice(list("abcd"), samples))
    features = prepare(create_study(table.assign(y=rng.random(samples))), Settings(outcome="y")).features
    with open_workers(1) as workers:
        return build_factors(features, np.arange(8), samples, workers)


@given(st.integers(100, 10_000))
def test_factors_are_standardised_and_high_within_their_cut_points(seed):
    factors = simulate_factors(seed)
    for feature, (values, factor_values) in enumerate(
        zip(factors.get_values(np.arange(8)), factors.evaluate_features(np.arange(8)), strict=True)
    ):
        measured = ~np.isnan(values)
        assert not factor_values[:, ~measured].any()
        if not factors.categorical[feature]:
            np.testing.assert_allclose(
                factor_values[RANK, measured], stats.zscore(stats.rankdata(values[measured])), atol=1e-5
            )
        for slot in np.flatnonzero(factors.prior[feature]):
            factor, cut, upper = (
                factor_values[slot, measured],
                factors.lower[feature, slot],
                factors.upper[feature, slot],
            )
            np.testing.assert_allclose([factor.mean(), factor.std()], [0, 1], atol=1e-4)
            if not np.isnan(cut):
                assert ((factor > 0) == ((cut < values) & (values <= upper))[measured]).all()


@given(st.integers(100, 10_000))
def test_alpha_weights_sum_to_the_total(seed):
    rng, factors = np.random.default_rng(seed), simulate_factors(100)
    left, right = rng.random((2, 8)) < 0.6
    left[0] = right[1] = True
    search = SearchSpace(left, right)
    pairs = np.array(list(combinations(range(8), 2)))
    pairs = pairs[search.contains_sets(pairs)]
    weights = AlphaWeights(search, factors, factors.prior * rng.random(factors.prior.shape) ** 4, 0.7)
    np.testing.assert_allclose(weights.compute_weights(*pairs.T).sum(), 0.7, rtol=1e-5)
    np.testing.assert_allclose(weights.compute_shape_prior(pairs).sum(axis=1), 1, rtol=1e-4)


def test_only_the_best_sets_are_kept():
    strength = np.random.default_rng(100).random(1000).astype(np.float32)
    sets = np.arange(1000, dtype=np.int32)[:, None]
    ranking = merge_top_sets(
        ((sets[start : start + 40], strength[start : start + 40], 40) for start in range(0, 1000, 40)), limit=50
    )
    assert ranking.searched == 1000
    assert (ranking.sets[:, 0] == np.argsort(-strength)[:50]).all()
