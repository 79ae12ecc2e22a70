"""The evidence test as a registered method."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import pandas as pd

from engine.data.dataset import Dataset
from engine.data.search_space import SearchSpace
from engine.methods.base import Method, ResultTable
from engine.methods.evidence import report, run_evidence_test
from engine.methods.evidence.groups.result import TABLE_COLUMNS
from engine.methods.evidence.groups.schema import check_group_findings
from engine.methods.evidence.result import Findings
from engine.methods.evidence.schema import FINDINGS
from engine.parallel import Workers
from engine.reporting.blocks import Text
from engine.reporting.formatting import join_items
from engine.reporting.method_report import MethodReport, ReportContext
from engine.results import Result
from engine.results.interactions import build_interaction_table
from engine.settings import Settings
from engine.storage.checks import are_all_known, are_in_range, require_consistent


def _build_group_table(findings: Findings) -> pd.DataFrame:
    return findings.groups.build_table() if findings.groups else pd.DataFrame(columns=list(TABLE_COLUMNS))


class EvidenceMethod(Method[Findings]):
    name = "evidence"
    codec = FINDINGS
    detail_table_names = ("proportional_hazards",)
    tables: ClassVar = {"group_interactions": ResultTable(TABLE_COLUMNS, _build_group_table)}
    references = report.REFERENCES

    def estimate_seconds(self, dataset: Dataset, search: SearchSpace, settings: Settings) -> float:
        return (0.05 + 2e-10 * len(dataset.samples) * search.pair_count) * (1 if settings.order == 2 else 10)

    def run(self, result: Result, workers: Workers) -> Result:
        findings = run_evidence_test(result.dataset, result.search, result.settings, workers)
        _, members, table = build_interaction_table(
            result.dataset.features.names, findings, None, None, result.settings.order
        )
        return replace(result, interactions=table, members=members).with_output(self.name, findings, findings.notes)

    def check_output(self, findings: Findings, result: Result) -> None:
        if findings.groups:
            check_group_findings(findings.groups, result.dataset)
        rows = findings.rows
        require_consistent(are_in_range(rows["lead"], len(result.members), -1), "the look-alikes and their leads")
        require_consistent(
            are_in_range(rows["level"], len(result.dataset.outcome.levels), -1), "the tests and the outcome"
        )
        require_consistent(
            are_all_known([findings.main_effects["feature"].to_list()], set(result.dataset.features.names)),
            "the effects",
        )

    def build_detail_tables(self, findings: Findings) -> Mapping[str, pd.DataFrame]:
        table = findings.proportional_hazards
        return {} if table is None else {"proportional_hazards": table}

    def build_report(self, findings: Findings, context: ReportContext) -> MethodReport:
        paragraphs = {"Evidence test": report.describe_test(context.result, findings, context.cite)}
        if findings.groups:
            paragraphs["Group tests"] = report.describe_group_tests(findings.groups, context.cite)
        if context.explanations:
            paragraphs["Effect sizes"] = report.describe_effects(context.result, context.explanations, context.cite)
        if context.replication is not None:
            paragraphs["Second cohort"] = report.describe_replication(context.cite)
        if findings.groups is None:
            return MethodReport(paragraphs)
        summary = context.overview["group_interactions"]
        names = [" × ".join(findings.groups.get_names(row)) for row in findings.groups.significant_rows.tolist()]
        opening = Text(
            summary["headline"] + (f" Groups: {join_items(names)}." if names else ""), lead="Group interactions."
        )
        return MethodReport(paragraphs, [opening], report.build_group_section(findings.groups, summary))


METHOD = EvidenceMethod()
