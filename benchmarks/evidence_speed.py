"""The evidence test beside InterpretML's FAST, and at scale. Both get one core.

python -m benchmarks.evidence_speed
"""

from functools import partial

import pandas as pd
from threadpoolctl import threadpool_limits

import engine
from benchmarks.timing import measure_best_time, measure_peak_memory, print_table, simulate_table

PLANTED = {"f3", "f14"}


def run_evidence(table: pd.DataFrame, threads: int | None = 1, order: int = 2) -> None:
    rows = engine.analyze(table, "outcome", methods=["evidence"], threads=threads, order=order).interactions
    if {rows["feature_1"][0], rows["feature_2"][0]} != PLANTED:
        print("The planted pair did not come first.")


def run_simulated(samples: int, features: int, order: int) -> None:
    run_evidence(simulate_table(samples, features), None, order)


def compare_with_fast(outcome: str) -> dict[str, object]:
    from interpret.utils import measure_interactions

    table = simulate_table(500, 200, outcome)
    fast = partial(measure_interactions, table.drop(columns="outcome"), table["outcome"])
    with threadpool_limits(1):  # interleaved, so that load affects both equally
        peer, ours = map(
            min,
            zip(
                *[(measure_best_time(fast, 1), measure_best_time(partial(run_evidence, table))) for _ in range(5)],
                strict=True,
            ),
        )
    return {"500 x 200": outcome, "FeatInt, s": ours, "measure_interactions, s": peer, "Times faster": peer / ours}


def measure_scaling(samples: int, features: int, order: int) -> dict[str, object]:
    seconds, megabytes = measure_peak_memory(run_simulated, samples, features, order)
    return {"All cores": f"{samples:,} x {features:,}", "Largest set": order, "Seconds": seconds, "Peak MB": megabytes}


def main() -> None:
    print_table([compare_with_fast(outcome) for outcome in ("binary", "numeric")])
    sizes = ((500, 200, 3), (500, 2000, 2), (5000, 200, 2), (50_000, 200, 2), (1000, 20_000, 2))
    print_table([measure_scaling(*size) for size in sizes])


if __name__ == "__main__":
    main()
