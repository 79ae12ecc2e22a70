"""Fitted models. Each maps `values` (columns, samples) to a predictor (samples, outputs), sample by sample."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.methods.prediction.links import Link
from engine.methods.prediction.terms import Kind, RankTable, Terms, evaluate_terms
from engine.stats.glm import Floats


@dataclass(frozen=True, eq=False)
class Formula:
    """A linear model in products of two terms. The second term of a main effect is the constant."""

    terms: Terms  # (products, 2)
    coefficients: Floats  # (products, outputs)
    intercepts: Floats  # (outputs,)

    @property
    def columns(self) -> list[int]:
        return list(dict.fromkeys(self.terms["column"][self.terms["kind"] != Kind.CONSTANT].tolist()))

    def predict(self, values: Floats) -> Floats:
        return evaluate_products(self.terms, values).T @ self.coefficients + self.intercepts

    def rescale(self, slopes: Floats, intercepts: Floats) -> Formula:
        """Return the formula of `intercepts + slopes * predictor`; both are (outputs,)."""
        return Formula(self.terms, self.coefficients * slopes, self.intercepts * slopes + intercepts)


def evaluate_products(terms: Terms, values: Floats) -> Floats:
    """Return the values (products, samples) of `terms` (products, 2)."""
    return evaluate_terms(terms[:, 0], values) * evaluate_terms(terms[:, 1], values)


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all regression trees in preorder."""

    feature: NDArray[np.int32]  # a row of the bins; negative for a leaf
    cut: NDArray[np.uint8]  # bins up to this one go left
    value: NDArray[np.float32]

    def predict(self, bins: NDArray[np.uint8]) -> Floats:
        """Return the mean (samples,) over the trees for `bins` (features, samples)."""
        from engine.methods.prediction.tree_traversal import average_trees  # loads numba

        arrays = (np.require(array, requirements=["C", "W"]) for array in (bins.T, self.feature, self.cut, self.value))
        return average_trees(*arrays)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The full model: a linear model in ranks and interactions, plus a weighted forest for each output."""

    table: RankTable
    rank_coefficients: Floats  # (rows of `table`, outputs)
    interactions: Formula  # also holds the intercepts
    forests: tuple[Forest, ...]
    forest_weights: Floats  # (outputs,)
    bin_count: int

    def compute_importance(self, column_count: int) -> Floats:
        """Return each column's approximate share (columns,) in the variation of the predictor."""
        linear = np.bincount(self.table.columns, np.square(self.rank_coefficients).sum(axis=1), column_count)
        for terms in self.interactions.terms.T:
            weights = np.square(self.interactions.coefficients).sum(axis=1) * (terms["kind"] != Kind.CONSTANT)
            linear += np.bincount(terms["column"], weights, column_count)
        splits = np.concatenate([forest.feature[forest.feature >= 0] for forest in self.forests])
        split_counts = np.bincount(self.table.columns[splits], minlength=column_count)
        importance = linear / (linear.sum() or 1) + split_counts / (len(splits) or 1)
        return importance / (importance.sum() or 1)

    def predict(self, values: Floats, link: Link) -> Floats:
        ranks = self.table.transform(values)
        bins = self.table.assign_bins(ranks, self.bin_count)
        means = np.column_stack([forest.predict(bins) for forest in self.forests])
        linear = ranks.T @ self.rank_coefficients + self.interactions.predict(values)
        return linear + self.forest_weights * link.convert_forest_mean(means)
