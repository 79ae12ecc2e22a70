"""The fitted logarithm and energy adjustment. Neither uses the outcome."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from engine.data.transforms import Floats, Transform, apply_log, compute_log_floor
from engine.errors import InputError
from engine.messages import Message
from engine.preprocessing.feature_matrix import FeatureMatrix
from engine.text import format_count, format_list


def fit_log_floors(
    matrix: FeatureMatrix, columns: Collection[str], block_columns: Collection[str] = ()
) -> dict[str, float]:
    """Return the floor of each feature to log, and add the notes to `matrix`.

    Each of `columns` must have a logarithm. Those of `block_columns` that have none, or only two values, are skipped.
    """
    floors, negative = {}, []
    for name, values in zip(matrix.names, matrix.values, strict=True) if columns or block_columns else ():
        if name not in columns and name not in block_columns:
            continue
        if name in matrix.levels or (values < 0).any():
            if name in columns:
                raise InputError(
                    f"“{name}” has {'levels' if name in matrix.levels else 'negative values'}, so it has no logarithm.",
                    "Switch the logarithm off for this column.",
                )
            negative += [] if name in matrix.levels else [name]
        elif (values > 0).any() and (name in columns or not _is_binary(values)):
            floors[name] = float(compute_log_floor(values))
    if floors:
        text = t"Logarithm taken of {format_count(len(floors), 'column')}, with zeros as half the smallest value."
        matrix.notes.append(Message("log_transformed", text))
    if negative:
        matrix.notes.append(
            Message("not_log_transformed", t"Not logged, having negative values: {format_list(negative)}.")
        )
    return floors


def apply_log_floors(matrix: FeatureMatrix, floors: Mapping[str, float]) -> None:
    """Log, in place, the features of `matrix` that have an entry in `floors`."""
    for index, name in enumerate(matrix.names if floors else ()):
        if name in floors:
            if (matrix.values[index] < 0).any():
                raise InputError(f"“{name}” has negative values, so it has no logarithm.", "Check its units.")
            matrix.values[index] = apply_log(matrix.values[index], floors[name])
            matrix.transforms[index] |= Transform.LOG


@dataclass(frozen=True, eq=False)
class EnergyAdjustment:
    """The residual method: each intake as it would be at the mean energy intake. Logs are regressed on log energy."""

    column: str  # the energy intake
    log_floor: float  # of the energy intake
    slopes: Mapping[str, float]  # feature -> its slope on the energy intake
    means: Mapping[str, float]  # feature -> the mean energy intake of the samples that have the feature

    @classmethod
    def fit(cls, matrix: FeatureMatrix, names: Collection[str], column: str, energy: Floats) -> EnergyAdjustment:
        """Regress the numeric features among `names` on `energy`, the values of `column` for the same samples."""
        if not np.fmin.reduce(energy) < np.fmax.reduce(energy) or (energy < 0).any():
            raise InputError(
                f"“{column}” is constant or negative, so it is not an energy intake.", "Choose another column."
            )
        floor, slopes, means = float(compute_log_floor(energy)), {}, {}
        for name, values, transform in zip(matrix.names, matrix.values, matrix.transforms, strict=True):
            if name not in names or name == column or name in matrix.levels:
                continue
            predictor = apply_log(energy, floor) if Transform.LOG in transform else energy
            known = ~np.isnan(values + predictor)
            if not _is_binary(values[known]) and np.ptp(predictor[known]):
                means[name] = float(predictor[known].mean())
                centred = predictor[known] - means[name]
                slopes[name] = float(centred @ values[known] / (centred @ centred))
        text = t"{format_count(len(slopes), 'feature')} adjusted for “{column}” by the residual method."
        matrix.notes.append(Message("energy_adjusted", text))
        return cls(column, floor, slopes, means)

    def apply(self, matrix: FeatureMatrix, energy: Floats) -> None:
        """Adjust `matrix` in place. A sample with no `energy` gets missing values."""
        for index, name in enumerate(matrix.names):
            if name in self.slopes:
                predictor = apply_log(energy, self.log_floor) if Transform.LOG in matrix.transforms[index] else energy
                matrix.values[index] -= self.slopes[name] * (predictor - self.means[name])
                matrix.transforms[index] |= Transform.ENERGY_ADJUSTED


def _is_binary(values: Floats) -> bool:
    return len(np.unique(values[~np.isnan(values)])) <= 2
