from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import engine
from engine.explain import explain
from engine.reporting.figures.fonts import create_metrics
from engine.reporting.figures.layers import Axis, Box, Viewport


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(1e-6, 1e6, width=64).map(lambda x: float(f"{x:.5g}")), min_size=1), st.booleans(), st.booleans()
)
def test_a_scale_holds_its_values_and_ticks_and_a_pixel_leads_back_to_its_value(values, log, backwards):
    axis = Axis.from_values(values, is_log=log)
    x_axis = replace(axis, start=axis.end, end=axis.start) if backwards else axis
    viewport = Viewport(x_axis, Axis(0, 1), Box(10, 0, 200, 100), create_metrics())
    ticks = [value for value, _ in x_axis.locate_ticks(5)]
    assert ticks and (np.abs(viewport.to_pixels([*values, *ticks], 0)[0] - 110) <= 100 + 1e-6).all()
    assert viewport.to_data(*viewport.to_pixels(values, 0))[0] == pytest.approx(values, abs=1e-9 * max(values))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("abW _-;菌β", max_size=60), st.integers(40, 200))
def test_wrapping_keeps_every_letter_and_the_width(text, width):
    metrics = create_metrics()
    lines = metrics.wrap(text, width, max_lines=100)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert all(metrics.measure(line) <= width + 1 for line in [*lines, *metrics.wrap(text, width)])


@pytest.mark.parametrize("zero_fraction", [0, 0.3])
@pytest.mark.parametrize("power", [1, 6])
def test_the_ticks_of_a_zoomed_scatter_axis_match_the_samples(power, zero_fraction):
    random = np.random.default_rng(0)
    values = random.random(300) ** power * (random.random(300) > zero_fraction) * 50
    table = pd.DataFrame({"a": values, "b": random.random(300), "outcome": np.arange(300) % 2})
    scale = explain(engine.analyze(table, outcome="outcome", methods=["evidence"], threads=1), (0, 1)).axes[0]
    order = np.argsort(values)[np.sort(values) > 0]
    ticks = Axis(0.7, 0.75, ticks=scale.locate_ticks).locate_ticks(5)
    assert len(ticks) >= 2
    for position, label in ticks:
        assert np.interp(position, scale.positions[order], values[order]) == pytest.approx(float(label), rel=0.01)
