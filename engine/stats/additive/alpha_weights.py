"""Alpha weights: the allocation of the error rate to pairs and their shapes.

Most interactions induce marginal effects at the same cut points, so pairs and shapes that match marginal effects get
more weight. This is valid because each test is orthogonal to its members' main effects: under the null hypothesis,
weights are independent of p-values.
"""

import numpy as np
from numpy.typing import NDArray

from engine.data.search_space import SearchSpace
from engine.stats.additive.basis import Factors, compute_products

UNIFORM_FRACTION, WEAK_HEREDITY_FRACTION, STRONG_HEREDITY_FRACTION = 0.5, 0.1, 0.4
PSEUDOCOUNT = 0.3  # pseudocount of features with a main effect, so that one or two do not get all weight
OTHER_FACTOR_PROBABILITY = 0.15  # the probability that a feature interacts through another factor than its main effect


class AlphaWeights:
    """Weights of all pairs in `search`, which sum to `total`. They are equal for named pairs, or if `is_planned`.

    `inclusion` (features, factors) is the probability that the feature has a main effect through that factor.
    """

    def __init__(
        self,
        search: SearchSpace,
        factors: Factors,
        inclusion: NDArray[np.float64],
        total: float,
        is_planned: bool = False,
    ) -> None:
        self.factors, self.total = factors, total
        # A nearly constant feature has little power, so it gets little weight.
        self.informativeness = factors.rank_variance**2 + 1e-6
        inclusion = (1 - OTHER_FACTOR_PROBABILITY) * inclusion + factors.prior * (
            OTHER_FACTOR_PROBABILITY * inclusion.sum(axis=1, keepdims=True)
        )
        inclusion = (inclusion + factors.prior * PSEUDOCOUNT / len(factors)) * self.informativeness[:, None]
        self.by_factor, self.inclusion = inclusion.astype(np.float32), inclusion.sum(axis=1) + 1e-12
        if search.named is None and not is_planned:
            self.uniform = (
                total * UNIFORM_FRACTION * 2 / _sum_over_pairs(search, self.informativeness, self.informativeness)
            )
            self.one = total * WEAK_HEREDITY_FRACTION / _sum_over_pairs(search, self.inclusion, self.informativeness)
            self.both = total * STRONG_HEREDITY_FRACTION * 2 / _sum_over_pairs(search, self.inclusion, self.inclusion)
        else:
            self.informativeness[:] = 1.0
            self.uniform, self.one, self.both = total / search.pair_count, 0.0, 0.0

    def compute_weights(self, first: NDArray[np.integer], second: NDArray[np.integer]) -> NDArray[np.float64]:
        """Return the alpha weight of each pair (`first`, `second`); the index arrays broadcast."""
        informativeness, inclusion = self.informativeness[first], self.inclusion[first]
        with_any, with_inclusion = (
            self.uniform * informativeness + self.one * inclusion,
            self.one * informativeness + self.both * inclusion,
        )
        return with_any * self.informativeness[second] + with_inclusion * self.inclusion[second]

    def compute_shape_prior(self, pairs: NDArray[np.integer]) -> NDArray[np.float32]:
        """Return the distribution (pairs, shapes) of the weight of each of `pairs` (pairs, 2)."""
        informativeness = self.informativeness[pairs.T][:, :, None].astype(np.float32)
        one, other = self.by_factor[pairs.T]
        any_one, any_other = self.factors.prior[pairs.T] * informativeness
        prior = self.uniform * informativeness[0] * informativeness[1] * self.factors.compute_shape_prior(pairs)
        prior += compute_products([self.one * one, any_other]) + compute_products(
            [self.one * any_one + self.both * one, other]
        )
        return prior / self.compute_weights(*pairs.T).astype(np.float32)[:, None]

    @property
    def median_weight(self) -> float:
        middle = np.argsort(self.inclusion)[[(len(self.inclusion) - 1) // 2]]
        return min(float(self.compute_weights(middle, middle)[0]), self.total)


def _sum_over_pairs(search: SearchSpace, f: NDArray[np.float64], g: NDArray[np.float64]) -> float:
    """Return the sum of f[a] g[b] + f[b] g[a] over the pairs (a, b) of `search`."""
    left, right, both = search.left, search.right, search.left & search.right
    crossed = f[left].sum() * g[right].sum() + g[left].sum() * f[right].sum()
    return float(crossed - f[both].sum() * g[both].sum() - f[both] @ g[both])
