"""Text descriptions of interaction patterns."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from engine.data.dataset import Dataset
from engine.methods.evidence.full_test import Splits
from engine.stats.additive.basis import RANK, Factors
from engine.stats.additive.cell_sums import sum_by_sides
from engine.stats.additive.model import Model
from engine.stats.additive.screen import Sets

MIN_REVERSAL_RATIO = 0.35  # of the weaker to the stronger of two opposite effects
MIN_REVERSAL_Z = 2.58  # of each of two opposite effects; above 1.96, as the cut points were chosen for their contrast
MAX_OUTLIER_RANGE = 0.5  # a cell is an outlier if the others' range is below this fraction of its distance
CELLS = {size: list(product((0, 1), repeat=size)) for size in (2, 3)}
LOW_HIGH, ENDS_MIDDLE = ("low", "high"), ("low or high", "mid-range")


class PatternDescriber:
    """Describes the features, which are in the order of `factors`, and their sides."""

    def __init__(self, dataset: Dataset, order: NDArray[np.intp], factors: Factors, baseline: Model) -> None:
        self.factors, self.baseline, self.outcome = factors, baseline, dataset.outcome
        self.names = [dataset.features.names[index] for index in order]
        self.levels = [dataset.features.levels.get(index) for index in order.tolist()]
        self.two_valued = {
            feature: (f"{factors.lower[feature, RANK]:g}", f"{np.nanmax(factors.get_values(feature)):g}")
            for feature in np.flatnonzero(~factors.categorical & ~np.isnan(factors.lower[:, RANK])).tolist()
        }
        self.treatment = self.names.index(dataset.features.treatment) if dataset.features.treatment else -1
        self.score_levels = self.outcome.family.score_levels
        self.prefixes = [f"{self.outcome.levels[level]}: " if level >= 0 else "" for level in self.score_levels]

    def get_side_labels(self, feature: int, upper: float) -> tuple[str, str]:
        """Return the labels of the low and the high side of `feature`, whose high side ends at `upper`."""
        if upper == np.inf:
            return self.two_valued.get(feature, LOW_HIGH)
        levels = self.levels[feature]
        if levels is None:
            return ENDS_MIDDLE
        level = levels[int(upper)]
        if feature == self.treatment:
            return levels[0], level
        return levels[1 - int(upper)] if len(levels) == 2 else f"not {level}", level

    def describe_patterns(self, sets: Sets, splits: Splits) -> list[str]:
        means, variances = self._compute_cell_means(sets, splits)
        describe = partial(self._describe_pairs, variances) if sets.shape[1] == 2 else self._describe_triples
        return [
            self.prefixes[class_index] + description if direction else ""
            for description, class_index, direction in zip(
                describe(sets, splits, means), splits.class_index.tolist(), splits.direction.tolist(), strict=True
            )
        ]

    def _compute_cell_means(self, sets: Sets, splits: Splits) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the covariate-adjusted outcome (sets, cells), as log-odds for classes, and its variance."""
        members, indices = np.unique(sets, return_inverse=True)
        values, indices = self.factors.get_values(members), indices.astype(np.int32)
        is_arm = (sets == self.treatment) & np.isfinite(splits.upper)
        for arm in np.unique(splits.upper[is_arm]):  # each arm gets a row of values in which the other arms are missing
            indices[is_arm & (splits.upper == arm)] = len(values)
            arms = self.factors.get_values(self.treatment)
            values = np.vstack([values, np.where(np.isin(arms, (0, arm)), arms, np.nan)])
        means, variances = np.zeros((2, len(sets), 2 ** sets.shape[1]))
        for class_index, residuals in enumerate(self.baseline.residuals):
            rows, scores = splits.class_index == class_index, residuals.scores
            sums = sum_by_sides(values, indices[rows], splits.lower[rows], splits.upper[rows], scores.residual)
            link, counts = partial(self.outcome.family.apply_link, scores=scores), sums[:, :, 0] + 2
            design_effect = len(scores.residual) / (residuals.degrees_of_freedom + len(residuals.basis))
            mean, error = sums[:, :, 1] / counts, np.sqrt(design_effect * scores.variance.mean() / counts)
            means[rows], variances[rows] = link(mean), ((link(error / 2) - link(-error / 2)) ** 2)
        return means, variances

    def _describe_pairs(
        self, variances: NDArray[np.float64], sets: Sets, splits: Splits, means: NDArray[np.float64]
    ) -> list[str]:
        effects = np.stack(
            [means[:, 2:] - means[:, :2], means[:, 1::2] - means[:, ::2]], axis=1
        )  # (sets, member, side of the other member)
        size = np.abs(effects)
        errors = np.sqrt(
            np.stack([variances[:, 2:] + variances[:, :2], variances[:, 1::2] + variances[:, ::2]], axis=1)
        )
        opposes = (effects.prod(axis=2) < 0) & (size.min(axis=2) > MIN_REVERSAL_RATIO * size.max(axis=2))
        reverses = opposes & (size > MIN_REVERSAL_Z * errors).all(axis=2)
        cell, sign, outliers = _find_outlier_cell(means, splits.direction)
        # If neither effect reverses, describe the one with the larger relative change.
        changes = (size.min(axis=2) / (size.max(axis=2) + 1e-12)).argmin(axis=1)
        changes = np.where(reverses.any(axis=1), reverses.argmax(axis=1), changes)
        changes = np.where((sets == self.treatment).any(axis=1), sets[:, 1] == self.treatment, changes)
        rows = np.arange(len(sets))
        # Of opposite effects neither is the stronger, so the side with the positive one is named.
        is_opposed = opposes[rows, changes]
        sides = np.where(is_opposed[:, None], effects[rows, changes], size[rows, changes]).argmax(axis=1)
        descriptions = []
        columns = (sets, splits.upper, splits.direction, reverses, cell, sign, outliers, changes, sides, is_opposed)
        for pair, upper, direction, is_reversed, outlier_cell, is_higher, is_outlier, member, side, is_opposite in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            names = self.names[pair[0]], self.names[pair[1]]
            side_labels = self.get_side_labels(pair[0], upper[0]), self.get_side_labels(pair[1], upper[1])
            is_trial = self.treatment in pair
            if not is_trial and all(is_reversed) and side_labels == (LOW_HIGH, LOW_HIGH):
                agree = "both are high or both are low" if direction > 0 else "one is high and the other low"
                descriptions.append(f"higher when {agree}")
            elif not is_trial and is_outlier:
                descriptions.append(_describe_cell(names, side_labels, outlier_cell, is_higher))
            else:
                other, states = names[1 - member], side_labels[1 - member]
                change = f"is {'more positive' if is_opposite else 'stronger'} when {other} is {states[side]}"
                if is_reversed[member]:
                    change = f"reverses with {other}: positive when {states[side]}, negative when {states[1 - side]}"
                descriptions.append(f"the effect of {_describe_contrast(names[member], side_labels[member])} {change}")
        return descriptions

    def _describe_triples(self, sets: Sets, splits: Splits, means: NDArray[np.float64]) -> list[str]:
        descriptions = []
        columns = (sets, splits.upper, *_find_outlier_cell(means, splits.direction))
        for triple, upper, outlier_cell, is_higher, is_outlier in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            names = [self.names[member] for member in triple]
            side_labels = [self.get_side_labels(member, bound) for member, bound in zip(triple, upper, strict=True)]
            changing = f"how {names[0]} and {names[1]} combine changes with {names[2]}"
            descriptions.append(_describe_cell(names, side_labels, outlier_cell, is_higher) if is_outlier else changing)
        return descriptions


def _find_outlier_cell(means: NDArray[np.float64], direction: NDArray[np.int8]) -> tuple[NDArray, NDArray, NDArray]:
    """Return the cell that best explains the interaction `direction`, whether it is high, and if it is an outlier."""
    cells = means.shape[1]
    lows = np.bitwise_count(np.arange(cells)[::-1].astype(np.uint8))
    signs = direction[:, None] * np.where(lows % 2, -1, 1)
    distance = signs * (means - means.mean(axis=1, keepdims=True)) * cells / (cells - 1)
    cell, rows = distance.argmax(axis=1), np.arange(len(means))
    others = means[np.arange(cells) != cell[:, None]].reshape(len(means), cells - 1)
    return cell, signs[rows, cell] > 0, np.ptp(others, axis=1) < MAX_OUTLIER_RANGE * distance[rows, cell]


def _describe_cell(names: Sequence[str], states: Sequence[tuple[str, str]], cell: int, is_higher: bool) -> str:
    sides = [state[high] for state, high in zip(states, CELLS[len(names)][cell], strict=True)]
    start = "higher when" if is_higher else "lower when"
    if sides.count(sides[0]) == len(sides) and sides[0] in LOW_HIGH:
        return f"{start} {'both' if len(names) == 2 else 'all three'} are {sides[0]}"
    middle = f", {names[1]} is {sides[1]}" if len(names) == 3 else ""
    return f"{start} {names[0]} is {sides[0]}{middle} and {names[-1]} is {sides[-1]}"


def _describe_contrast(name: str, side_labels: tuple[str, str]) -> str:
    low, high = side_labels
    if side_labels in (LOW_HIGH, ENDS_MIDDLE):
        return name
    return f"{name} ({high} against {'the rest' if low == f'not {high}' else low})"
