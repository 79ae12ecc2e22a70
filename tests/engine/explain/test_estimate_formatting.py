from engine.reporting.formatting import format_estimate
from engine.stats.intervals import Estimate


def test_estimate_has_two_significant_digits():
    assert format_estimate(Estimate(3.5, 2.01, 5.98)) == "3.5 (2.0 to 6.0)"
    assert format_estimate(Estimate(-0.1, -9.96, 217.4)) == "−0.10 (−10 to 217)"
