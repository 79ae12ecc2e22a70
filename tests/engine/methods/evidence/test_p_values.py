import numpy as np
import pytest
from scipy import stats

from engine.stats.additive.p_values import (
    combine_p_values,
    compute_chi_square_bound,
    compute_saddlepoint_deviates,
    compute_two_sided_log_p,
    studentize_scores,
)


@pytest.mark.parametrize("cases", [6, 9, 14, 20])
def test_saddlepoint_matches_the_binomial_tail(cases):
    count, probability = 40, 0.05
    sd = np.sqrt(count * probability * (1 - probability))
    total = np.array([(cases - count * probability) / sd])
    probabilities, scores = (
        np.tile([1 - probability, probability], (count, 1)),
        np.tile([-probability, 1 - probability], (count, 1)),
    )
    actual = stats.norm.sf(compute_saddlepoint_deviates(np.full((1, count), 1 / sd), total, probabilities, scores)[0])
    assert stats.binom.sf(cases, count, probability) < actual < stats.binom.sf(cases - 1, count, probability)
    assert stats.norm.sf(total[0]) < actual / 2


def test_saddlepoint_at_the_support_boundary_is_at_least_mid_p():
    probabilities, scores = np.full((8, 2), 0.5), np.tile([-0.5, 0.5], (8, 1))
    deviate = compute_saddlepoint_deviates(np.full((1, 8), 2**-0.5), np.array([8**0.5]), probabilities, scores)[0]
    assert 0.5**9 <= stats.norm.sf(deviate) < 0.5**6


@pytest.mark.parametrize("degrees_of_freedom", [20, 60, 400])
def test_studentized_matches_the_t_distribution(degrees_of_freedom):
    z = np.array([1.0, 2.0, 3.5])
    t = z * np.sqrt((degrees_of_freedom - 1) / (degrees_of_freedom - z**2))
    np.testing.assert_allclose(
        stats.norm.sf(studentize_scores(z, degrees_of_freedom)), stats.t.sf(t, degrees_of_freedom - 1), rtol=0.04
    )


@pytest.mark.parametrize("correlation", [0.0, 0.5, 0.9, 1.0])
@pytest.mark.parametrize("level", [0.05, 0.005])
def test_combined_p_holds_its_level_at_any_correlation(correlation, level):
    rng = np.random.default_rng(100)
    z = np.sqrt(correlation) * rng.standard_normal((100_000, 1))
    z = z + np.sqrt(1 - correlation) * rng.standard_normal((100_000, 12))
    rate = np.mean(combine_p_values(compute_two_sided_log_p(z), np.full(z.shape, 1 / 12)) <= np.log(level))
    assert 0.45 * level < rate < 1.1 * level


@pytest.mark.parametrize("weights", [[1], [1, 0.5, 0.3, 0.1], [1] * 16])
def test_the_chi_square_bound_lies_above_the_simulated_tail(weights):
    weights, tails = np.array(weights), np.array([0.9, 0.5, 0.05, 0.001])
    excess = (np.random.default_rng(300).standard_normal((100_000, len(weights))) ** 2 - 1) @ weights
    bound = compute_chi_square_bound(np.quantile(excess, 1 - tails), weights @ weights)
    assert ((tails <= bound) & (bound <= 40 * tails)).all()
