"""The treatment effects as a registered method."""

from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd

from engine.data.dataset import Dataset
from engine.data.search_space import SearchSpace
from engine.methods.base import Method, ResultTable
from engine.methods.treatment import report
from engine.methods.treatment.method import estimate_treatment_effects
from engine.methods.treatment.result import EFFECT_COLUMNS, TreatmentEffects
from engine.methods.treatment.schema import TREATMENT_EFFECTS
from engine.methods.treatment.wording import TreatmentWording, format_interval, format_probability, get_effect
from engine.parallel import Workers
from engine.reporting.method_report import MethodReport, ReportContext
from engine.results import Result
from engine.settings import Settings
from engine.storage.checks import require_consistent


class TreatmentMethod(Method[TreatmentEffects]):
    name = "treatment"
    codec = TREATMENT_EFFECTS
    predecessors = ("evidence",)
    summary_key = "treatment"
    tables: ClassVar = {
        "treatment_effects": ResultTable(EFFECT_COLUMNS, lambda effects: effects.subgroups[list(EFFECT_COLUMNS)])
    }
    detail_table_names = ("treatment_subgroups", "treatment_curves")
    references = report.REFERENCES

    def is_applicable(self, dataset: Dataset, settings: Settings) -> bool:
        return dataset.features.treatment is not None

    def estimate_seconds(self, dataset: Dataset, search: SearchSpace, settings: Settings) -> float:
        return 0.05 + 1e-5 * len(dataset.samples)

    def run(self, result: Result, workers: Workers) -> Result:
        return result.with_output(self.name, estimate_treatment_effects(result, workers))

    def check_output(self, effects: TreatmentEffects, result: Result) -> None:
        features = result.dataset.features
        treatment = features.treatment_index
        require_consistent(
            treatment is not None and tuple(effects.overall["arm"]) == features.levels[treatment][1:],
            "the treatment effects and the arms",
        )

    def build_report(self, effects: TreatmentEffects, context: ReportContext) -> MethodReport:
        wording = TreatmentWording(effects, context.result)
        paragraphs = {"Treatment effects": report.describe_method(wording, context.cite)}
        return MethodReport(paragraphs, report.build_section(wording))

    def build_summary(self, effects: TreatmentEffects) -> list[dict[str, Any]]:
        table = effects.overall[["arm", "n", "effect", "ci_lower", "ci_upper", "difference"]].astype(object)
        return [dict(row) for _, row in table.where(table.notna(), None).iterrows()]

    def build_detail_tables(self, effects: TreatmentEffects) -> Mapping[str, pd.DataFrame]:
        return {"treatment_subgroups": effects.subgroups, "treatment_curves": effects.curves}

    def format_primary_result(self, effects: TreatmentEffects, result: Result) -> str:
        return TreatmentWording(effects, result).format_headline()

    def format_terminal_lines(self, effects: TreatmentEffects, result: Result) -> list[str]:
        wording = TreatmentWording(effects, result)
        lines = [*wording.describe_overall_effects(), wording.describe_modifiers()]
        for arm in wording.arms:
            rows = wording.select_drawn_rows(arm)
            rows = rows[rows["is_prespecified"] | rows["feature"].isin(wording.list_modifiers(arm))]
            for feature, subgroups in rows.groupby("feature", sort=False):
                p, q = map(format_probability, subgroups.iloc[0][["p_interaction", "q"]])
                lines.append(f"{wording.name_comparison(arm)}, by {feature}: p for interaction {p}, q {q}")
                lines += [
                    f"  {row.subgroup} (n = {row.n:,}): {format_interval(get_effect(row), wording.response.is_ratio)}"
                    for row in subgroups.itertuples()
                ]
        return ["Treatment effect", *(f"  {line}" for line in lines)]

    def mask_levels(self, effects: TreatmentEffects, replacements: Mapping[str, Mapping[str, str]]) -> TreatmentEffects:
        table = effects.subgroups
        levels = zip(table["feature"], table["subgroup"], strict=True)
        masked = [replacements.get(feature, {}).get(level, level) for feature, level in levels]
        return TreatmentEffects(table.assign(subgroup=masked), effects.curves)


METHOD = TreatmentMethod()
