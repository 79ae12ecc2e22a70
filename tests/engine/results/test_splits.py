import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.data.dataset import Columns
from engine.data.transforms import Transform
from engine.reporting.axis_scales import compute_axis
from engine.reporting.formatting import format_number, format_percent
from engine.results.splits import format_cut_point, split_feature


def build_column(values, transform=Transform.NONE, levels=None, missing=None):
    values = np.array(values, float)[:, None]
    gaps = np.zeros(values.shape, bool) if missing is None else np.array(missing)[:, None]
    return Columns(("x",), values, gaps, {0: levels} if levels else {}, ("table",), (transform,))


def format_conditions(split):
    return split.format_condition(0), split.format_condition(1)


@pytest.mark.parametrize(
    ("features", "bounds", "expected"),
    [
        (build_column([1.1, 2.234, 3.7, 9]), (), ("x is low (≤ 2.3)", "x is high (> 2.3)")),
        (build_column([0, 0, 0, 0.1, 0.2], Transform.RELATIVE), (), ("x is absent", "x is present")),
        (build_column([0.01, 0.07, 0.0701, 0.2], Transform.RELATIVE), (), ("x is low (≤ 7%)", "x is high (> 7%)")),
        (build_column(np.log([10, 120, 121, 900]), Transform.LOG), (), ("x is low (≤ 120)", "x is high (> 120)")),
        (build_column([-2, -1.26, 1, 2], Transform.CLR), (), ("x is low (≤ −1.2 CLR)", "x is high (> −1.2 CLR)")),
        (build_column([0, 1, 1, 2]), (0, 1), ("x is 0 or 2", "x is 1")),
        (build_column([0, 0, 0, 1], levels=("f", "m")), (), ("x is f", "x is m")),
        (build_column([0, 1, 1, 2, 3], levels=tuple("ABCD")), (), ("x is not B", "x is B")),
        (build_column([1, 2, 3, 4, 5]), (2, 4), ("x is low or high (≤ 2 or > 4)", "x is mid-range (> 2 and ≤ 4)")),
    ],
)
def test_side_labels_use_original_units(features, bounds, expected):
    assert format_conditions(split_feature(features, 0, *bounds)) == expected


def test_imputed_values_do_not_move_the_cut():
    features = build_column([1, 2, 3, 4, 9, 9, 9, 9], missing=[False] * 4 + [True] * 4)
    assert split_feature(features, 0).cut == 2


NUMBERS = st.floats(-1e12, 1e12).map(lambda value: float(f"{value:.9g}")).filter(lambda x: x == 0 or abs(x) > 1e-30)


@given(st.lists(NUMBERS, min_size=2, max_size=9, unique=True), st.data())
def test_rounded_cut_gives_the_same_partition(values, data):
    distinct = np.sort(values)
    cut = data.draw(st.sampled_from(list(distinct[:-1])))
    printed = float(format_cut_point(distinct, cut).replace("−", "-").replace(",", ""))
    assert np.array_equal(distinct > printed, distinct > cut)


@given(
    st.lists(NUMBERS | st.just(0.0), min_size=2, max_size=30).filter(lambda values: len(set(values)) > 1), st.booleans()
)
def test_every_patient_is_drawn_inside_the_axis_and_on_their_side_of_the_cut(values, positive):
    features = build_column(np.abs(values) + np.arange(len(values)) % 2 if positive else values)
    split = split_feature(features, 0)
    axis = compute_axis(features, split, np.arange(len(values)))
    assert ((axis.positions >= 0) & (axis.positions <= 1)).all()
    assert all(0 <= position <= 1 for position, _ in axis.ticks)
    for cut in axis.cuts:
        high = split.is_second_side(features.values[:, 0])
        assert axis.positions[~high].max() <= cut <= axis.positions[high].min()


def test_zero_heavy_abundances_get_a_lane_for_zeros_and_a_log_scale():
    rng = np.random.default_rng(0)
    values = np.where(rng.random(300) < 0.6, 0, rng.lognormal(-7, 2, 300))
    features = build_column(values, Transform.RELATIVE)
    axis = compute_axis(features, split_feature(features, 0), np.arange(300))
    assert axis.title == "x (%, log scale)"
    assert np.array_equal(axis.positions < axis.zero_lane, values == 0)
    assert np.corrcoef(axis.positions[values > 0], np.log(values[values > 0]))[0, 1] == pytest.approx(1)


def test_uniform_values_keep_a_linear_scale():
    features = build_column(np.linspace(1, 80, 50))
    assert compute_axis(features, split_feature(features, 0), np.arange(50)).title == "x"


def test_number_formatting():
    assert [format_number(x, 2) for x in (0.004567, -12.3, 1234.5, 2.4e-9, 0.0)] == [
        "0.0046",
        "−12",
        "1,234",
        "2.4e−9",
        "0",
    ]
    assert [format_percent(x) for x in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
