"""The tables of treatment effects, and their link to the evidence test."""

import math
from collections.abc import Iterator
from dataclasses import astuple
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from engine.data.dataset import Dataset
from engine.data.search_space import NO_MEMBER
from engine.methods.treatment.estimation import ArmComparison, subtract_estimates
from engine.methods.treatment.result import CURVE_COLUMNS, OVERALL, TreatmentEffects
from engine.methods.treatment.subgroups import create_subgroups
from engine.parallel import Workers
from engine.results.result import Result
from engine.results.splits import invert_transform
from engine.stats.intervals import Estimate
from engine.stats.multiple_testing import adjust_holm

MAX_OTHER_FEATURES = 20  # listed besides the prespecified and the significant ones

type Record = dict[str, Any]


def estimate_treatment_effects(result: Result, workers: Workers) -> TreatmentEffects:
    """Estimate each arm's effects in `result.dataset`, which must have a treatment."""
    dataset, treatment = result.dataset, result.dataset.features.treatment_index
    assert treatment is not None
    arms = dataset.features.levels[treatment]
    tests = _collect_tests(result, treatment)
    prespecified = [name for name in result.settings.subgroups if name != dataset.features.treatment]
    others = tests.index[tests["is_significant"] | (np.arange(len(tests)) < MAX_OTHER_FEATURES)]
    known = {*dataset.features.names, *dataset.covariates.names}  # a constant covariate is in neither
    names = [name for name in dict.fromkeys([*prespecified, *others]) if name in known]

    jobs = [(arm, name) for group in ([""], names) for arm in range(1, len(arms)) for name in group]
    rows, curve_rows = [], []
    outputs = workers.map("Estimating the treatment effects", partial(_estimate_feature, dataset), jobs)
    for (arm, name), (records, curve) in zip(jobs, outputs, strict=True):
        rows += [{"arm": arms[arm], "feature": name, **record} for record in records]
        curve_rows += [(arms[arm], name, value, *astuple(effect)) for value, effect in curve.items()]
    table = pd.DataFrame(rows)
    table["is_prespecified"] = table["feature"].isin(prespecified)
    table.insert(table.columns.get_loc("p_interaction") + 1, "q", _assign_q_values(table, tests, arms))
    curves = pd.DataFrame(curve_rows, columns=list(CURVE_COLUMNS))
    return TreatmentEffects(
        table, curves.astype({"arm": "str", "feature": "str"} | dict.fromkeys(CURVE_COLUMNS[2:], float))
    )


def _collect_tests(result: Result, treatment: int) -> pd.DataFrame:
    """Return q, the selected arm's index and the verdict for each searched feature, by name, best first."""
    names = np.array(result.dataset.features.names, object)
    if result.findings is None:
        indices = np.arange(len(names))
        searched = names[result.search.contains_pairs(np.full_like(indices, treatment), indices)]
        return pd.DataFrame({"q": math.nan, "arm": math.nan, "is_significant": False}, searched)
    pairs = result.findings.rows[result.findings.rows["member_3"] == NO_MEMBER]
    is_first = pairs["member_1"] == treatment
    columns = {
        "q": pairs["q"],
        "arm": pairs["upper_1"].where(is_first, pairs["upper_2"]),
        "is_significant": pairs["evidence"] == "confirmed",
    }
    return pd.DataFrame(columns).set_axis(names[pairs["member_2"].where(is_first, pairs["member_1"])])


def _assign_q_values(table: pd.DataFrame, tests: pd.DataFrame, arms: tuple[str, ...]) -> pd.Series:
    """Return each row's q. A pair's q is evidence for the arm that the test selected; other arms must add their own."""
    q = table["feature"].map(tests["q"]).astype(float)
    is_selected = table["feature"].map(tests["arm"]) == table["arm"].map(arms.index)
    if len(arms) == 2:
        return q
    p = table[q.notna()].groupby(["arm", "feature"])["p_interaction"].first().fillna(1.0)
    unlisted = np.ones((len(arms) - 1) * len(tests) - len(p))
    adjusted = pd.Series(adjust_holm(np.concatenate([p, unlisted]))[: len(p)], p.index, name="adjusted")
    return q.where(is_selected, np.maximum(q, table.join(adjusted, on=["arm", "feature"])["adjusted"]))


def _estimate_feature(dataset: Dataset, job: tuple[int, str]) -> tuple[list[Record], dict[float, Estimate]]:
    """Return the subgroups' rows and the curve for the arm index and the column name of `job`; "" is overall."""
    arm, name = job
    comparison = ArmComparison.from_dataset(dataset, arm)
    if not name:
        return list(_build_records(comparison, np.zeros(len(comparison.rows), np.intp), (OVERALL,))), {}
    columns = dataset.features if name in dataset.features.names else dataset.covariates
    index = columns.names.index(name)
    comparison = comparison.select_samples(~columns.missing[comparison.rows, index])
    subgroups = create_subgroups(columns, index)
    records = list(_build_records(comparison, subgroups.indices[comparison.rows], subgroups.labels))
    if not subgroups.is_continuous or not comparison.is_estimable:
        return records, {}
    values = columns.values[comparison.rows, index]
    trend, curve = {"p_interaction": comparison.compute_trend_p_value(values)}, comparison.estimate_curve(values)
    grid = invert_transform(np.array(list(curve)), columns.transforms[index])[0]
    return [record | trend for record in records], dict(zip(grid.tolist(), curve.values(), strict=True))


def _build_records(comparison: ArmComparison, levels: np.ndarray, labels: tuple[str, ...]) -> Iterator[Record]:
    effects, p = comparison.estimate_by_level(levels, len(labels))
    for level, (label, effect) in enumerate(zip(labels, effects, strict=True)):
        subgroup = comparison.select_samples(levels == level)
        arm, reference = subgroup.estimate_averages()
        difference = subtract_estimates(arm, reference)
        yield {
            "subgroup": label,
            "n": len(subgroup.rows),
            "effect": effect.value,
            "ci_lower": effect.low,
            "ci_upper": effect.high,
            "p_interaction": p,
            "n_arm": int(subgroup.is_treated.sum()),
            "n_reference": int((~subgroup.is_treated).sum()),
            "average_arm": arm.value,
            "average_reference": reference.value,
            "difference": difference.value,
            "difference_lower": difference.low,
            "difference_upper": difference.high,
        }
