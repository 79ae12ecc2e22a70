from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine.data.search_space import SearchSpace


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=3, max_size=8))
def test_overlapping_sides_count_each_pair_once(sides):
    left, right = np.array(sides).T
    search = SearchSpace(left, right)
    expected = {frozenset((i, j)) for i in np.flatnonzero(left) for j in np.flatnonzero(right) if i != j}
    assert search.pair_count == len(expected)
    for size in (2, 3):
        sets = list(combinations(range(len(sides)), size))
        assert list(search.contains_sets(np.array(sets))) == [any(pair <= set(s) for pair in expected) for s in sets]
