"""The lasso as a registered method."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import pandas as pd

from engine.data.dataset import Dataset
from engine.data.search_space import SearchSpace
from engine.errors import InputError
from engine.messages import Message
from engine.methods.base import Method, ResultTable
from engine.methods.lasso import report
from engine.methods.lasso.detail_tables import iterate_detail_tables
from engine.methods.lasso.result import COEFFICIENT_COLUMNS, UNCONVERGED, Lasso
from engine.methods.lasso.schema import LASSO
from engine.methods.lasso.settings import LassoSettings
from engine.parallel import Workers
from engine.reporting.blocks import Text
from engine.reporting.method_report import MethodReport, ReportContext
from engine.results import Result
from engine.settings import Settings
from engine.storage.checks import are_in_range, require_consistent
from engine.text import format_count


class LassoMethod(Method[Lasso]):
    name = "lasso"
    codec = LASSO
    settings_section = LassoSettings
    predecessors = ("evidence", "modules")
    summary_key = "lasso"
    tables: ClassVar = {
        "coefficients": ResultTable(COEFFICIENT_COLUMNS, Lasso.coefficients),
        "groups": ResultTable(
            ("group", "norm", "selected", "features", "frequency"), lambda lasso: lasso.groups().reset_index(drop=True)
        ),
    }
    detail_table_names = ("lasso_covariates", "lasso_scaling", "lasso_lambdas", "lasso_path", "lasso_resampling")
    references = report.REFERENCES

    def is_applicable(self, dataset: Dataset, settings: Settings) -> bool:
        from engine.methods.lasso.grouping import resolve_group_source

        required_method = {"modules": "modules", "pairs": "evidence"}.get(resolve_group_source(dataset, settings))
        if required_method and required_method not in settings.methods:
            raise InputError(
                f"Grouping by {settings.group_by} needs the {required_method} method.",
                f"Add “{required_method}” to the methods, or set “Group by” otherwise.",
            )
        return True

    def estimate_seconds(self, dataset: Dataset, search: SearchSpace, settings: Settings) -> float:
        return (0.2 + 6e-7 * dataset.features.values.size) * (1 + settings.resamples / 20)

    def run(self, result: Result, workers: Workers) -> Result:
        from engine.methods.lasso.method import fit_lasso  # opening a project must not load the solver

        return result.with_output(
            self.name, fit_lasso(result.dataset, result.settings, _get_derived_groups(result), workers)
        )

    def check_output(self, lasso: Lasso, result: Result) -> None:
        steps, groups, outputs = len(lasso.lambdas), len(lasso.group_names), len(lasso.classes) or 1
        slots = len(lasso.slot_terms)
        require_consistent(len(lasso.slot_groups) == slots and are_in_range(lasso.active, slots), "the lasso's terms")
        require_consistent(
            are_in_range(lasso.slot_terms, len(lasso.terms)) and are_in_range(lasso.slot_groups, groups), "the groups"
        )
        require_consistent(
            lasso.path.shape == (steps, len(lasso.active), outputs), "the lasso's coefficients and lambdas"
        )
        require_consistent(
            lasso.unpenalised.shape == (steps, len(lasso.unpenalised_terms), outputs), "the lasso's covariates"
        )
        require_consistent(len(lasso.converged) == steps and 0 <= lasso.chosen < steps, "the lasso's lambdas")
        if curve := lasso.curve:
            has_equal_lengths = len(curve.error) == len(curve.standard_error) == steps
            require_consistent(
                has_equal_lengths and are_in_range([curve.best, curve.one_se], steps), "the lasso's errors and lambdas"
            )
        if stability := lasso.stability:
            require_consistent(
                stability.counts.shape == (steps, groups) and stability.resamples > 0, "the lasso's resamples"
            )

    def build_report(self, lasso: Lasso, context: ReportContext) -> MethodReport:
        sentences = context.overview["lasso"]
        opening = report.join_sentences(sentences, "headline", "performance", "warning")
        feature_names = set(context.result.dataset.features.names)  # the lasso may hold products too
        return MethodReport(
            {"Groups": report.describe_method(context.result, lasso, context.cite)},
            opening=[Text(opening, lead="Groups.")],
            section=report.build_section(lasso, sentences),
            secondary_features={
                "Kept by the lasso": [name for name in lasso.selected_features() if name in feature_names]
            },
            covered_codes=(UNCONVERGED.code,),
        )

    def build_summary(self, lasso: Lasso) -> Any:
        return lasso.summary()

    def build_detail_tables(self, lasso: Lasso) -> Mapping[str, pd.DataFrame]:
        return dict(iterate_detail_tables(lasso))

    def build_comparison_tables(self, lasso: Lasso) -> Mapping[str, pd.DataFrame]:
        return {"lasso_performance": pd.DataFrame([vars(lasso.performance)])} if lasso.performance else {}

    def get_notes(self, lasso: Lasso) -> tuple[Message, ...]:
        return lasso.notes + (() if lasso.converged[lasso.chosen] else (UNCONVERGED,))

    def format_headline(self, lasso: Lasso, result: Result, cohort: str) -> str:
        selected_count, total_text = len(lasso.selected_groups()), format_count(len(lasso.group_names), "group")
        if not selected_count:
            return f"The lasso keeps none of {total_text} in {cohort}"
        return f"The lasso keeps {selected_count:,} of {total_text} in {cohort}; none has been tested"

    def mask_levels(self, lasso: Lasso, replacements: Mapping[str, Mapping[str, str]]) -> Lasso:
        def mask_level(feature: str, level: str) -> str:
            if feature in replacements:
                return replacements[feature].get(level, level)
            members = feature.split(" × ")  # a product's level is its members', joined likewise
            level_replacements = {
                code: replacement for member in members for code, replacement in replacements.get(member, {}).items()
            }
            return " × ".join(level_replacements.get(part, part) for part in level.split(" × "))

        def mask_terms(terms: pd.DataFrame) -> pd.DataFrame:
            return terms.assign(
                level=pd.array(list(map(mask_level, terms["feature"], terms["level"], strict=True)), "str")
            )

        return replace(lasso, terms=mask_terms(lasso.terms), unpenalised_terms=mask_terms(lasso.unpenalised_terms))


def _get_derived_groups(result: Result) -> Mapping[str, Sequence[int]]:
    """Return the modules or confirmed pairs as feature indices by group name, if `group_by` names them."""
    if result.settings.group_by == "modules" and result.network:
        modules = enumerate(result.network.found, 1)  # a singleton module keeps its feature's name
        return {f"Module {number}": module.members for number, module in modules if len(module.members) > 1}
    pairs = result.confirmed_pairs.tolist() if result.settings.group_by == "pairs" else []
    return {" × ".join(sorted(result.dataset.features.names[member] for member in pair)): pair for pair in pairs}


METHOD = LassoMethod()
