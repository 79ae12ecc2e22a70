"""The scores through which a group may act: weighted sums of its members' ranks, chosen blind to the outcome."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.stats.additive.basis import Factors

Matrix = NDArray[np.float32]

MEAN, SUBSET, SIGNED = range(3)  # kinds of weights: all one; zero or one; of either sign
SUBSET_COUNT, SIGNED_COUNT = 126, 128
COMPONENT_PRIORS = (0.06, 0.02, 0.02)  # of the leading principal components, within the kind SIGNED
MAX_EXACT_RANK = 128  # the principal components of a larger group come from a random sketch of this size


@dataclass(frozen=True, eq=False)
class GroupTerms:
    """The standardised rank of each member, or an indicator of each level. A single feature has all its factors."""

    features: NDArray[np.intp]  # (terms,): indices into `Factors`
    factor_indices: NDArray[np.intp]  # (terms,)
    signs: Matrix  # (terms,): the weights of the mean score
    values: Matrix  # (terms, samples)
    single_priors: Matrix | None  # (terms,); None unless the group is a single feature
    is_categorical: bool = False  # of a single feature

    @classmethod
    def build(cls, factors: Factors, members: NDArray[np.intp], align_signs: bool) -> GroupTerms:
        """With `align_signs`, a member that is inversely related to the others is subtracted in the mean score."""
        is_used = factors.prior[members] > 0
        is_used[:, 0] = True
        if len(members) > 1:
            is_used[~factors.categorical[members], 1:] = False
        rows, factor_indices = np.nonzero(is_used)
        features = members[rows]
        values = compute_terms(factors, features, factor_indices)
        signs = np.ones(len(values), np.float32)
        if len(members) == 1:
            signs[1:] = 0
            priors = factors.prior[features, factor_indices] + np.float32(1e-9)
            return cls(features, factor_indices, signs, values, priors, bool(factors.categorical[members[0]]))
        if align_signs:
            loadings = compute_principal_axes(values, 1)[0][0]
            signs[loadings * loadings.sum() < 0] = -1
        # In this order the sampled weights depend neither on the members' names nor on their columns.
        order = np.argsort(-signs * (values @ (signs @ values)), kind="stable")
        return cls(features[order], factor_indices[order], signs[order], values[order], None)

    @property
    def is_single(self) -> bool:
        return self.single_priors is not None

    @cached_property
    def principal_axes(self) -> tuple[Matrix, Matrix]:
        return compute_principal_axes(self.values, MAX_EXACT_RANK // 2)

    @cached_property
    def dictionary(self) -> tuple[Matrix, NDArray[np.intp], Matrix]:
        """The weights (scores, terms), the kind of each score, and its prior within its kind. The mean is first."""
        if self.single_priors is not None:
            return np.eye(len(self.signs), dtype=np.float32), np.full(len(self.signs), MEAN), self.single_priors
        subsets, signed = _sample_weights(len(self.signs))
        axes = self.principal_axes[0][: len(COMPONENT_PRIORS)]
        axis_priors = COMPONENT_PRIORS[: len(axes)]
        priors: list[ArrayLike] = [
            [1.0],
            np.full(len(subsets), 1 / len(subsets)),
            np.full(len(signed), (1 - sum(axis_priors)) / len(signed)),
            axis_priors,
        ]
        return (
            np.vstack([self.signs, subsets * self.signs, signed, axes]),
            np.repeat([MEAN, SUBSET, SIGNED], [1, len(subsets), len(signed) + len(axes)]),
            np.concatenate(priors, dtype=np.float32),
        )

    def compute_scores(self, weights: Matrix) -> Matrix:
        """Return the standardised scores (..., samples) for `weights` (..., terms); zero where members cancel."""
        scores = weights @ self.values
        return scores / compute_deviations(scores, weights)[..., None]


def compute_deviations(scores: Matrix, weights: Matrix) -> Matrix:
    """Return the standard deviation of each of `scores` (..., samples); infinite if it is mere rounding error."""
    variances = np.vecdot(scores, scores) / scores.shape[-1]
    return np.sqrt(np.where(variances > 1e-6 * np.vecdot(weights, weights), variances, np.float32(np.inf)))


def compute_terms(factors: Factors, features: NDArray[np.intp], factor_indices: NDArray[np.intp]) -> Matrix:
    """Return one factor (terms, samples) of each of `features` (terms,)."""
    values = factors.rank[features]
    if len(rows := np.flatnonzero(factors.categorical[features] | (factor_indices > 0))):
        values[rows] = factors.evaluate_features(features[rows])[np.arange(len(rows)), factor_indices[rows]]
    return values


def compute_principal_axes(values: Matrix, count: int) -> tuple[Matrix, Matrix]:
    """Return at most `count` leading unit axes (axes, terms) of `values` (terms, samples), and their variances."""
    basis = None
    if len(values) > MAX_EXACT_RANK:
        sketch = np.random.default_rng(0).standard_normal((len(values), MAX_EXACT_RANK), np.float32)
        basis = np.linalg.qr(values @ (values.T @ sketch))[0].T
        values = basis @ values
    variances, axes = np.linalg.eigh(values @ values.T / values.shape[1])
    kept = np.flatnonzero(variances >= 1e-4 * variances[-1])[::-1][:count]
    return axes.T[kept] if basis is None else axes.T[kept] @ basis, np.maximum(variances[kept], 1e-9)


@cache
def _sample_weights(term_count: int) -> tuple[Matrix, Matrix]:
    """Return proper subsets as 0 and 1, and mixed signs as -1 and 1: all of them, or a fixed random sample."""
    random = np.random.default_rng(term_count)

    def sample_bits(width: int, count: int, excluded_count: int) -> NDArray[np.integer]:
        if width < 16:
            codes = 1 + random.permutation(2**width - excluded_count)[:count]
            return codes[:, None] >> np.arange(width) & 1
        return random.integers(0, 2, (count, width))

    signed = np.pad(1 - 2 * sample_bits(term_count - 1, SIGNED_COUNT, 1), ((0, 0), (1, 0)), constant_values=1)
    return sample_bits(term_count, SUBSET_COUNT, 2).astype(np.float32), signed.astype(np.float32)
