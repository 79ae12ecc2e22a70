"""Predicates for checking that stored values agree with each other."""

from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from engine.storage.archive import CorruptProjectError


def require_consistent(condition: object, description: str) -> None:
    if not condition:
        raise CorruptProjectError(f"{description} do not fit together")


def are_in_range(indices: ArrayLike, count: int, minimum: int = 0) -> bool:
    indices = np.asarray(indices)
    return not indices.size or bool(minimum <= indices.min() and indices.max() < count)


def are_all_known(names: Iterable[Iterable[str]], known: Mapping[str, object] | set[str]) -> bool:
    return all(name in known for name in chain(*names))
