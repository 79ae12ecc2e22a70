import sys

import pytest

from benchmarks.endurance import measure_endurance


@pytest.mark.skipif(sys.platform != "linux", reason="reads memory from /proc")
def test_random_run_cancel_reload_leaves_no_stale_or_leaked_results():
    measurements = measure_endurance(actions=40, samples=300, features=80)  # raises on a crash or a stale result
    assert measurements["whole"] > 0
    assert measurements["results_left"] == 0
