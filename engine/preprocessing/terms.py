"""Design matrix columns. Imputation, log transformation and scaling are fitted on the training samples only."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.dataset import Columns
from engine.data.transforms import Transform, apply_log, compute_fill_values, compute_log_floor
from engine.parallel import check_job_cancelled, split_range
from engine.stats.scaling import compute_scale, rescale_values

Floats = NDArray[np.float64]
Positions = NDArray[np.intp]

MIN_SKEWNESS = 1.0  # the skewness from which a logarithm is tried
CHUNK_CELLS = 100_000  # so that a block stays in the processor's cache
NO_LEVEL = -1  # the level of a numeric term


@dataclass(frozen=True, eq=False)
class Scaling:
    """Preprocessing parameters, each of shape (terms,). A constant term has an infinite `sd`, and so becomes zero."""

    fill: Floats
    floor: Floats  # NaN if no logarithm is taken
    mean: Floats
    sd: Floats
    low: Floats  # the range, on the scale of `mean`
    high: Floats


@dataclass(frozen=True, eq=False)
class Terms:
    """A term per numeric feature and per level, sorted by feature name, followed by the product terms."""

    columns: Columns
    sources: Positions  # per non-product term, its index in `columns`
    levels: Positions
    may_log: NDArray[np.bool_]
    products: Positions  # shape (products, 2): indices of non-product terms

    @classmethod
    def from_features(cls, columns: Columns, log_skewed: bool, pairs: Sequence[Sequence[int]] = ()) -> Terms:
        """Create the terms of `columns`, and product terms for `pairs` of feature indices.

        Three or more levels get no reference level, as the penalised fit would depend on its choice.
        """
        sources, levels = _expand_levels(columns, lambda count: range(1 if count == 2 else 0, count))
        products = sorted(
            sorted(both) for pair in pairs for both in product(*(np.flatnonzero(sources == member) for member in pair))
        )
        may_log = _is_raw(columns)[sources] & (levels == NO_LEVEL) & log_skewed
        return cls(columns, sources, levels, may_log, np.array(products, np.intp).reshape(-1, 2))

    @classmethod
    def from_covariates(cls, columns: Columns, log_skewed: bool) -> Terms:
        """Create the terms. A skewed covariate gets a linear and a log term, lest features proxy for either."""
        sources, levels = _expand_levels(columns, lambda count: range(1, count))
        numbers = sources[levels == NO_LEVEL]
        skewed = numbers[
            ~np.isnan(_log_transform_skewed(columns.values.T[numbers], _is_raw(columns)[numbers] & log_skewed))
        ]
        may_log = np.repeat([False, True], [len(sources), len(skewed)])
        sources, levels = np.append(sources, skewed), np.append(levels, np.full(len(skewed), NO_LEVEL))
        return cls(columns, sources, levels, may_log, np.empty((0, 2), np.intp))

    def __len__(self) -> int:
        return len(self.sources) + len(self.products)

    @cached_property
    def by_feature(self) -> dict[int, list[int]]:
        terms: dict[int, list[int]] = {}
        for term, source in enumerate(self.sources.tolist()):
            terms.setdefault(source, []).append(term)
        return terms

    def fit_transform(self, rows: Positions, out: NDArray[np.float32]) -> Scaling:
        """Fit the scaling on the samples `rows`, and write their standardised values to `out` (terms, rows)."""
        scaling = Scaling(*np.full((6, len(self)), np.nan))
        for start, stop in split_range(len(self.sources), max(1, CHUNK_CELLS // len(rows))):
            check_job_cancelled()
            block = np.arange(start, stop)
            values, missing = self._read_values(block, rows)
            has_missing, is_level = self._has_missing[block], self.levels[block] != NO_LEVEL
            scaling.fill[block] = 0
            scaling.fill[block[has_missing]] = compute_fill_values(
                values[has_missing], missing[has_missing], is_level[has_missing]
            )
            self._impute_and_encode(block, values, missing, scaling)
            scaling.floor[block] = _log_transform_skewed(values, self.may_log[block])
            _standardise_terms(values, slice(start, stop), scaling, out)
        if len(self.products):
            values = out[self.products].prod(axis=1, dtype=np.float64)
            _standardise_terms(values, slice(len(self.sources), None), scaling, out)
        return scaling

    def transform(self, scaling: Scaling, terms: Positions, rows: Positions) -> Floats:
        """Return the standardised values of the held-out samples `rows`, shape (terms, rows).

        Values are clipped to the training range, so that one outlier cannot dominate the cross-validation error.
        """
        is_plain = terms < len(self.sources)
        values, plain = np.empty((len(terms), len(rows))), terms[is_plain]
        read, missing = self._read_values(plain, rows)
        self._impute_and_encode(plain, read, missing, scaling)
        logged = ~np.isnan(scaling.floor[plain])
        read[logged] = apply_log(read[logged], scaling.floor[plain[logged], None])
        values[is_plain] = read
        if not is_plain.all():
            first, second = self.products[terms[~is_plain] - len(self.sources)].T
            values[~is_plain] = self.transform(scaling, first, rows) * self.transform(scaling, second, rows)
        values = np.clip(values, scaling.low[terms, None], scaling.high[terms, None])
        return (values - scaling.mean[terms, None]) / scaling.sd[terms, None]

    def to_table(self, scaling: Scaling) -> pd.DataFrame:
        """Return a row per term, with the columns of `Lasso.terms`."""
        names = [self.columns.names[source] for source in self.sources.tolist()]
        levels = [
            "" if level == NO_LEVEL else self.columns.levels[source][level]
            for source, level in zip(self.sources.tolist(), self.levels.tolist(), strict=True)
        ]
        is_logged = ~np.isnan(scaling.floor[: len(names)])
        scales = np.where(self.levels != NO_LEVEL, "level", np.where(is_logged, "log", "linear")).tolist()
        for first, second in self.products.tolist():
            names.append(f"{names[first]} × {names[second]}")
            levels.append(" × ".join(filter(None, (levels[first], levels[second]))))
            scales.append("product")
        text_columns = {"feature": names, "level": levels, "scale": scales}
        numbers = {"floor": scaling.floor, "mean": scaling.mean, "sd": scaling.sd}
        return pd.DataFrame({name: pd.array(texts, "str") for name, texts in text_columns.items()} | numbers)

    @cached_property
    def _has_missing(self) -> NDArray[np.bool_]:
        return np.asarray(self.columns.missing.any(axis=0))[self.sources]

    def _read_values(self, terms: Positions, rows: Positions) -> tuple[Floats, NDArray[np.bool_]]:
        sources, has_missing = self.sources[terms], self._has_missing[terms]
        missing = np.zeros((len(terms), len(rows)), bool)
        missing[has_missing] = self.columns.missing.T[sources[has_missing]].take(rows, axis=1)
        return self.columns.values.T[sources].take(rows, axis=1), missing

    def _impute_and_encode(
        self, terms: Positions, values: Floats, missing: NDArray[np.bool_], scaling: Scaling
    ) -> None:
        """Impute missing values, then convert categorical codes to indicators, in place."""
        if self._has_missing[terms].any():
            np.copyto(values, scaling.fill[terms, None], where=missing)
        is_level = self.levels[terms] != NO_LEVEL
        values[is_level] = values[is_level] == self.levels[terms[is_level], None]


def _expand_levels(columns: Columns, kept_levels: Callable[[int], range]) -> tuple[Positions, Positions]:
    terms = [
        (source, level)
        for source in sorted(range(len(columns)), key=columns.names.__getitem__)
        for level in (kept_levels(len(columns.levels[source])) if source in columns.levels else (NO_LEVEL,))
    ]
    sources, levels = np.array(terms, np.intp).reshape(-1, 2).T.copy()
    return sources, levels


def _is_raw(columns: Columns) -> NDArray[np.bool_]:
    return np.array([not transform & (Transform.LOG | Transform.CLR) for transform in columns.transforms], bool)


def _log_transform_skewed(values: Floats, allowed: NDArray[np.bool_]) -> Floats:
    """Log-transform in place the `allowed` rows whose skewness that reduces.

    Return each row's floor, which replaces zero: half its smallest positive value, or NaN if not transformed.
    """
    floors = np.full(len(values), np.nan)
    rows = np.flatnonzero(allowed & (values.min(axis=1) >= 0))
    skewness = _compute_skewness(values[rows])
    rows, skewness = rows[skewness > MIN_SKEWNESS], skewness[skewness > MIN_SKEWNESS]
    skewed = values[rows]
    floor = compute_log_floor(skewed, axis=1)[:, None]
    logs = apply_log(skewed, floor)
    is_less_skewed = np.abs(_compute_skewness(logs)) < skewness - 1e-6  # with two values it changes nothing
    values[rows[is_less_skewed]], floors[rows[is_less_skewed]] = logs[is_less_skewed], floor[is_less_skewed, 0]
    return floors


def _compute_skewness(values: Floats) -> Floats:
    values = rescale_values(values, axis=1)
    centred = values - values.mean(axis=1, keepdims=True)
    squares = centred * centred
    with np.errstate(all="ignore"):
        return np.asarray(np.einsum("ij,ij->i", squares, centred) / values.shape[1] / squares.mean(axis=1) ** 1.5)


def _standardise_terms(values: Floats, terms: slice, scaling: Scaling, out: NDArray[np.float32]) -> None:
    """Store the statistics of `terms` in `scaling`, and write their rows of `out`. `values` is overwritten."""
    scaling.low[terms], scaling.high[terms] = values.min(axis=1), values.max(axis=1)
    scale = compute_scale(np.array([scaling.low[terms], scaling.high[terms]]), axis=0)[0]
    if (scale != 1).any():
        values /= scale[:, None]
    mean = values.mean(axis=1)
    values -= mean[:, None]
    sd = np.sqrt(np.einsum("ij,ij->i", values, values) / values.shape[1])
    sd[sd <= 1e-14 * np.abs(mean)] = np.inf  # constant up to rounding error
    values *= 1 / sd[:, None]
    scaling.mean[terms], scaling.sd[terms], out[terms] = mean * scale, sd * scale, values
