import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from engine.methods.evidence.groups.planning import separate_members
from engine.methods.evidence.groups.scores import compute_principal_axes
from engine.methods.evidence.groups.variance_component import compute_chi_square_mixture_deviate


@pytest.mark.parametrize("statistic", [20.0, 40.0, 70.0])
def test_mixture_tail_matches_the_convolution(statistic):
    def compute_density(x):
        return stats.chi2.pdf(x, 2, scale=3) * stats.chi2.sf(statistic - x, 6)

    expected = integrate.quad(compute_density, 0, statistic)[0] + stats.chi2.sf(statistic, 2, scale=3)
    deviate = compute_chi_square_mixture_deviate(np.array([3.0] * 2 + [1.0] * 6), statistic)
    assert stats.norm.sf(deviate) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("term_count", [6, 400])
def test_principal_axes_match_the_singular_vectors(term_count):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((term_count, 2)) * [3, 1.5] @ rng.standard_normal((2, 300))
    values += rng.standard_normal(values.shape)
    axes, variances = compute_principal_axes(values.astype(np.float32), 2)
    vectors, singular_values, _ = np.linalg.svd(values, full_matrices=False)
    assert np.abs(axes @ vectors[:, :2]) == pytest.approx(np.eye(2), abs=0.01)
    assert variances == pytest.approx(singular_values[:2] ** 2 / 300, rel=0.01)


@given(st.sets(st.integers(0, 8), min_size=1), st.sets(st.integers(0, 8), min_size=1))
def test_separated_groups_partition_their_union(first, second):
    one, other = separate_members(sorted(first), sorted(second))
    assert sorted(one + other) == sorted(first | second)
    assert set(one) <= first and set(other) <= second
    assert (one and other) or first == second
