"""The effects by cohort as a registered method."""

from collections.abc import Mapping
from typing import ClassVar

import pandas as pd

from engine.data.dataset import Dataset
from engine.data.search_space import SearchSpace
from engine.methods.base import Method, ResultTable
from engine.methods.cohort import report
from engine.methods.cohort.method import estimate_cohort_effects
from engine.methods.cohort.result import COHORT_EFFECTS, EFFECT_COLUMNS, CohortEffects
from engine.parallel import Workers
from engine.reporting.method_report import MethodReport, ReportContext
from engine.results import Result
from engine.settings import Settings
from engine.storage.checks import require_consistent


class CohortMethod(Method[CohortEffects]):
    name = "cohort"
    codec = COHORT_EFFECTS
    predecessors = ("evidence",)
    tables: ClassVar = {
        "cohort_effects": ResultTable(EFFECT_COLUMNS, lambda effects: effects.table[list(EFFECT_COLUMNS)])
    }
    detail_table_names = ("cohort_weights",)
    references = report.REFERENCES

    def is_applicable(self, dataset: Dataset, settings: Settings) -> bool:
        return dataset.outcome.cohorts is not None and "evidence" in settings.methods

    def estimate_seconds(self, dataset: Dataset, search: SearchSpace, settings: Settings) -> float:
        return 0.02 * len(dataset.cohort_names)

    def run(self, result: Result, workers: Workers) -> Result:
        return result.with_output(self.name, estimate_cohort_effects(result, workers))

    def check_output(self, effects: CohortEffects, result: Result) -> None:
        dataset = result.dataset
        require_consistent(
            bool(dataset.cohort_names)
            and set(effects.table["event"]) <= {"", *dataset.outcome.levels}
            and all(len(part) == len(dataset.cohort_names) + 1 for part in effects.list_parts()),
            "the cohorts and their effects",
        )

    def build_report(self, effects: CohortEffects, context: ReportContext) -> MethodReport:
        paragraphs = {"Effects by cohort": report.describe_method(context.cite)} if len(effects.table) else {}
        return MethodReport(paragraphs, section=report.build_section(effects, context.result.dataset))

    def build_detail_tables(self, effects: CohortEffects) -> Mapping[str, pd.DataFrame]:
        return {"cohort_weights": effects.table}

    def format_terminal_lines(self, effects: CohortEffects, result: Result) -> list[str]:
        return [effects.describe_consistency()] if len(effects.table) else []

    def mask_levels(self, effects: CohortEffects, replacements: Mapping[str, Mapping[str, str]]) -> CohortEffects:
        table = effects.table
        cohorts = set(table["cohort"][~table["is_pooled"]])
        masks = next((levels for levels in replacements.values() if cohorts <= levels.keys()), {})
        names = zip(table["feature_1"], table["level"], strict=True)
        levels = [replacements.get(feature, {}).get(level, level) for feature, level in names]
        return CohortEffects(table.assign(cohort=[masks.get(name, name) for name in table["cohort"]], level=levels))


METHOD = CohortMethod()
