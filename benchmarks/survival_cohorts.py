"""Simulated survival cohorts without any interaction, under conditions that make a plain Cox model report one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.stats.glm import Floats

STEP_COUNT = 60  # of the piecewise constant hazard
HORIZON = 3.0


@dataclass(frozen=True)
class Scenario:
    censored_fraction: float = 0.45
    distinct_times: int = 0  # 0 for no ties
    censoring_effect: float = 0.0  # of features 0, 1 and 5 on the log censoring time
    time_effect: Callable[[Floats], Floats] = np.zeros_like  # added to the log hazard ratios of features 0, 4 and 6
    samples_per_subject: int = 1
    sample_count: int = 400


SCENARIOS = {
    "additive": Scenario(),
    "no censoring": Scenario(censored_fraction=0.0),
    "90% censored": Scenario(censored_fraction=0.9),
    "5 distinct times": Scenario(distinct_times=5),
    "feature-dependent censoring": Scenario(censoring_effect=0.8),
    "crossing hazards": Scenario(time_effect=lambda times: np.where(times < 0.3, -0.7, 0.7)),
    "crossing hazards, dependent censoring": Scenario(
        censoring_effect=0.8, time_effect=lambda times: np.tanh(4 * (times - 0.3))
    ),
    "the same, 2,000 patients": Scenario(
        censoring_effect=0.8, time_effect=lambda times: np.tanh(4 * (times - 0.3)), sample_count=2000
    ),
    "3 samples a patient": Scenario(samples_per_subject=3, sample_count=200),
    "60 patients": Scenario(sample_count=60),
}


def simulate_cohort(scenario: Scenario, feature_count: int, seed: int, interaction: float = 0.0) -> pd.DataFrame:
    """Return skewed features that are correlated in fives, then `time`, `event` and, if repeated, `subject`.

    Features 0 to 3 have effects of their own, and feature 4 is binary. `interaction` is the log hazard ratio of the
    product of features 2 and 7.
    """
    random, count = np.random.default_rng(seed), scenario.sample_count
    shared = np.repeat(random.standard_normal((count, feature_count)), 5, axis=1)[:, :feature_count]
    values = 0.87 * random.standard_normal((count, feature_count)) + 0.5 * shared
    values[:, 4] = np.sign(values[:, 4])
    effect = 0.5 * values[:, 0] - 0.5 * values[:, 1] + 0.8 * (values[:, 2] > 0.3) + 0.25 * values[:, 3] ** 2
    effect += interaction * values[:, 2] * values[:, 7]
    grid = np.linspace(0, HORIZON, STEP_COUNT + 1)
    time_effects = np.outer(values[:, [0, 4, 6]].sum(axis=1), scenario.time_effect(grid[:-1]))
    waits = random.exponential(np.exp(effect.mean() - effect[:, None] - time_effects))
    waits[:, :-1][waits[:, :-1] > grid[1]] = np.inf
    event_times = (grid[:-1] + waits).min(axis=1)
    follow_up = random.uniform(size=count) * np.exp(scenario.censoring_effect * values[:, [0, 1, 5]] @ [0.5, -0.5, 1])
    follow_up *= np.quantile(event_times / follow_up, 1 - scenario.censored_fraction) * (1 + 1e-9)
    if scenario.distinct_times:  # events and censoring are seen only at the visits
        interval = np.quantile(np.minimum(event_times, follow_up), 0.9) / scenario.distinct_times
        follow_up = np.minimum(np.ceil(follow_up / interval), scenario.distinct_times)
        event_times = np.ceil(event_times / interval)

    subjects = np.repeat(np.arange(count), scenario.samples_per_subject)
    values = values[subjects]
    if scenario.samples_per_subject > 1:
        values += 0.3 * random.standard_normal(values.shape)
    table = pd.DataFrame(np.exp(values), columns=[f"f{index}" for index in range(feature_count)])
    table["time"] = np.minimum(event_times, follow_up)[subjects]
    table["event"] = (event_times <= follow_up)[subjects].astype(int)
    return table.assign(subject=subjects) if scenario.samples_per_subject > 1 else table
