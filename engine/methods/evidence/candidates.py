"""Candidate feature sets retained after screening."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from engine.methods.evidence.classical import ClassicalTests
from engine.methods.evidence.full_test import Splits
from engine.stats.additive.screen import Sets


@dataclass(eq=False)
class CandidatePool:
    """The top-ranked sets of one size, and their current test results. Each array has a row per set."""

    sets: Sets
    log_weight: NDArray[np.float64]
    compute_shape_prior: Callable[[Sets], NDArray[np.float32]]
    full_test_count: int  # sets that get the full test at each step
    classical_tests: ClassicalTests | None = None  # for pairs
    reserved_fraction: float = 0.0  # of the error rate: withheld from `log_weight` until a first lead is confirmed
    strength: NDArray[np.float64] = field(init=False)
    log_p: NDArray[np.float64] = field(init=False)  # NaN without a full test
    q: NDArray[np.float64] = field(init=False)
    step: NDArray[np.intp] = field(init=False)  # at which the set, or its lead, entered the model; else -1
    is_lead: NDArray[np.bool_] = field(init=False)
    splits: Splits = field(init=False)

    def __post_init__(self) -> None:
        count = len(self.sets)
        self.strength, self.log_p, self.q = np.zeros(count), np.full(count, np.nan), np.ones(count)
        self.step, self.is_lead = np.full(count, -1), np.zeros(count, bool)
        self.splits = Splits(
            np.full(self.sets.shape, np.nan),
            np.full(self.sets.shape, np.inf),
            np.zeros(count, np.int8),
            np.zeros(count, np.intp),
        )

    @property
    def log_weighted_p(self) -> NDArray[np.float64]:
        """The log of p / weight of each tested, unselected set (sets,); infinite for the others."""
        return np.where((self.step < 0) & ~np.isnan(self.log_p), self.log_p - self.log_weight, np.inf)

    def store_splits(
        self, rows: NDArray[np.intp], splits: Splits, where: NDArray[np.bool_] | slice = slice(None)
    ) -> None:
        """Store the entries `where` of `splits`, which has one entry for each of `rows`."""
        for name, values in vars(splits).items():
            getattr(self.splits, name)[rows[where]] = values[where]
