"""The transforms that a prepared column can have, and the array functions that fit and apply them."""

from enum import IntFlag

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]


class Transform(IntFlag):
    """The transforms applied to a column, in order of application. Project files store these values."""

    NONE = 0
    RELATIVE = 1
    CLR = 2
    LOG = 4
    ENERGY_ADJUSTED = 8

    @property
    def unit(self) -> str:
        """The text for display, such as “log relative abundance”; empty for a column as read."""
        words = {Transform.LOG: "log", Transform.RELATIVE: "relative abundance", Transform.CLR: "CLR"}
        scale = " ".join(word for flag, word in words.items() if flag in self)
        return ", ".join(filter(None, [scale, "energy-adjusted" * (Transform.ENERGY_ADJUSTED in self)]))


def compute_log_floor(values: Floats, axis: int | None = None) -> Floats:
    """Return half the smallest positive value along `axis`, which replaces zeros in `apply_log`."""
    return np.asarray(np.where(values > 0, values, np.inf).min(axis=axis) / 2)


def apply_log(values: Floats, floor: ArrayLike) -> Floats:
    """Return the natural logarithm of `values`, clipped below at `floor`, which broadcasts."""
    return np.asarray(np.log(np.maximum(values, floor)))


def compute_fill_values(values: Floats, missing: NDArray[np.bool_], is_categorical: NDArray[np.bool_]) -> Floats:
    """Return the imputation value of each row of `values` (columns x samples); 0 if a row is wholly `missing`.

    It is the mode where `is_categorical`, else the lower median, so that a 0/1 column gains no third value.
    """
    known_counts = values.shape[1] - np.count_nonzero(missing, axis=1)
    ordered = np.where(missing, np.inf, values)
    ordered.sort(axis=1)
    fill_values = np.where(known_counts > 0, ordered[np.arange(len(values)), (known_counts - 1) // 2], 0.0)
    for row in np.flatnonzero(is_categorical & (known_counts > 0)):
        fill_values[row] = np.bincount(values[row, ~missing[row]].astype(np.intp)).argmax()
    return fill_values
