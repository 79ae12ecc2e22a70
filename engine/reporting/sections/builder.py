"""The sections of a report, in order."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from engine.errors import InputError
from engine.explain import Explanation, Replication, explain, overview
from engine.explain.summary import MAX_LEADS
from engine.methods import load_methods
from engine.parallel import Workers
from engine.project import Project
from engine.reporting.blocks import Block, Heading, Report, Text, create_bullets
from engine.reporting.formatting import format_percent, join_items
from engine.reporting.method_report import MethodReport, ReportContext
from engine.reporting.references import References
from engine.reporting.sections.candidates import (
    MAX_MAIN_EFFECTS,
    build_candidates_section,
    build_main_effects_section,
    select_candidate_rows,
)
from engine.reporting.sections.cohort import build_cohort_tables
from engine.reporting.sections.flow import build_flow_section
from engine.reporting.sections.interactions import (
    build_interaction_section,
    build_replication_section,
    build_summary_table,
)
from engine.reporting.sections.limitations import list_limitations
from engine.reporting.sections.masking import MaskedResult, mask_result
from engine.reporting.sections.methods import build_methods_section
from engine.reporting.sections.preprocessing import join_quoted
from engine.results import Result
from engine.text import format_count

STAGE = "Writing the report"


def build_report(project: Project, workers: Workers) -> Report:
    """Build the report from `project.result` and its settings, ignoring later changes to `project.settings`."""
    if project.result is None:
        raise InputError("This project has no results to report.", "Run the analysis, and save the project again.")
    masked_result = workers.slice_progress(0, 0.05).call(STAGE, partial(mask_result, project.result))
    result, replication, study = masked_result.result, project.replication, project.analysed_study
    summary = workers.slice_progress(0.05, 0.3).call(STAGE, lambda: overview(result))
    sets = [result.members_of(row) for row in result.rows_to_check]
    explanations = list(
        workers.slice_progress(0.3, 1).map(STAGE, lambda get_member_names: explain(result, get_member_names), sets)
    )

    cite = References({key: work for method in load_methods() for key, work in method.references.items()})
    context = ReportContext(result, summary, explanations, replication, cite)
    reports = [method.build_report(output, context) for method, output in result.iterate_outputs()]
    features = _collect_reported_features(result, summary, reports)

    blocks = [*_build_opening(masked_result, summary, explanations, replication)]
    blocks += [block for report in reports for block in report.opening]
    blocks += build_flow_section(result.dataset, study.repeated_id is not None)
    blocks += [Heading("The cohort"), *build_cohort_tables(study, result.dataset, features)]
    if explanations:
        blocks += build_interaction_section(masked_result, explanations)
    if replication is not None:
        blocks += build_replication_section(masked_result, replication)
    if result.findings is not None:
        blocks += build_main_effects_section(masked_result, summary)
    blocks += build_candidates_section(masked_result, summary)
    blocks += [block for report in reports for block in report.section]
    covered_codes = {code for report in reports for code in report.covered_codes}
    blocks += [Heading("Limits"), *create_bullets([*list_limitations(masked_result, replication, covered_codes)])]
    blocks += build_methods_section(project, context, reports)
    title = f"Interaction analysis: {result.dataset.outcome.name}"
    return Report(title, f"FeatInt report on {study.name}", tuple(blocks), result)


def _build_opening(
    masked_result: MaskedResult,
    summary: dict[str, Any],
    explanations: Sequence[Explanation],
    replication: Replication | None,
) -> Iterator[Block]:
    result = masked_result.result
    dataset, outcome = result.dataset, result.dataset.outcome
    question = f"The outcome is {outcome.family.describe_outcome()}."
    if (events := outcome.family.create_response().count_events()) is not None:
        total = len(dataset.samples)
        denominator = format_count(total, "patient" if dataset.subjects is None else "sample")
        question += f" The event occurs in {events:,} of {denominator} ({format_percent(events / total)})."
    if len(dataset.covariates):
        question += f" Covariates: {join_items(dataset.covariates.names)}."
    yield Text(question, "headline", lead=f"{result.headline}.")
    if summary["warning"]:
        yield Text(summary["warning"], "caution")
    if leaking := dataset.flow.restating:
        yield Text(f"The outcome can be read off {join_quoted(leaking)}, which may only restate it.", "caution")
    if replication is not None:
        yield Text(f"{replication.headline}.", lead="Second cohort.")
    if explanations:
        yield build_summary_table(masked_result, explanations, replication)
    if result.findings is None:
        yield Text("The evidence test was not run, so nothing here has been told apart from chance.", "caution")
    else:
        yield Text(summary["detectable"]["text"], lead="What this cohort could have detected.")
    if summary["main_effect_count"]:
        strongest = join_items([row["feature"] for row in summary["main_effects"][:MAX_LEADS]])
        yield Text(f"{summary['main_effects_text']} Clearest: {strongest}.", lead="Features on their own.")


def _collect_reported_features(
    result: Result, summary: dict[str, Any], reports: Sequence[MethodReport]
) -> dict[str, Sequence[str]]:
    names = result.dataset.features.names

    def get_member_names(rows: Iterable[int]) -> list[str]:
        return [names[member] for row in rows for member in result.members_of(row)]

    first_heading = "In the unproven leads" if result.chosen_after_look else "In confirmed interactions"
    effects = summary["main_effects"][:MAX_MAIN_EFFECTS] if summary["main_effect_count"] else []
    return {
        first_heading: get_member_names(result.rows_to_check),
        "Standing out on their own": [row["feature"] for row in effects],
        **{heading: features for report in reports for heading, features in report.features.items()},
        "In the best candidates": get_member_names(select_candidate_rows(result)[:MAX_LEADS]),
        **{heading: features for report in reports for heading, features in report.secondary_features.items()},
    }
