"""The forest score as a registered method."""

from dataclasses import replace
from functools import partial

from engine.data.dataset import Dataset
from engine.data.search_space import SearchSpace
from engine.messages import Message
from engine.methods.base import Method
from engine.methods.forest import report
from engine.methods.forest.method import score_dataset
from engine.methods.forest.settings import ForestSettings
from engine.parallel import Workers
from engine.reporting.method_report import MethodReport, ReportContext
from engine.results import Result, format_member_names
from engine.results.interactions import build_interaction_table
from engine.settings import Settings
from engine.storage.checks import require_consistent
from engine.storage.codecs import FLAG
from engine.text import format_count

PRINTED_SCORES = 5
SUBJECTS_NOTE = Message(
    "forest_ignores_subjects",
    "The forest score treats a subject's samples as separate rows; it ranks and does not test.",
)


class ForestMethod(Method[bool]):
    """The scores are columns of `Result.interactions`, so the output only records that the method ran."""

    name = "forest"
    codec = FLAG
    settings_section = ForestSettings
    predecessors = ("evidence",)
    references = report.REFERENCES

    def estimate_seconds(self, dataset: Dataset, search: SearchSpace, settings: Settings) -> float:
        sample_count, feature_count = dataset.features.values.shape
        if settings.model == "interaction":
            return (0.05 + 3e-11 * sample_count * search.pair_count) * (1 if settings.order == 2 else 20)
        tree_seconds = sample_count * feature_count**0.5 * 1e-8
        return float(settings.trees * (tree_seconds + 1e-3 * (settings.order - 2)))

    def run(self, result: Result, workers: Workers) -> Result:
        dataset, settings = result.dataset, result.settings
        scores, signs = score_dataset(dataset, result.search, settings, result.members, workers)
        merge = partial(build_interaction_table, dataset.features.names, result.findings, scores, signs, settings.order)
        findings, members, table = workers.slice_progress(1, 1).call("Listing the results", merge)
        if findings:  # the merge may have truncated its rows
            result = result.with_output("evidence", findings)
        notes = scores.notes + (() if dataset.subjects is None or settings.model == "interaction" else (SUBJECTS_NOTE,))
        return replace(result, interactions=table, members=members).with_output(self.name, True, notes)

    def check_output(self, has_run: bool, result: Result) -> None:
        require_consistent(has_run, "the forest scores and the methods")

    def build_report(self, has_run: bool, context: ReportContext) -> MethodReport:
        return MethodReport({"Forest score": report.describe_method(context.result, context.cite)})

    def format_headline(self, has_run: bool, result: Result, cohort: str) -> str:
        return f"{format_count(len(result.interactions), 'candidate')} scored in {cohort}; none has been tested"

    def format_terminal_lines(self, has_run: bool, result: Result) -> list[str]:
        threshold, scores = result.settings.threshold, result.interactions["score"]
        return [
            "Highest forest scores, which rank and do not test",
            *(
                f"  {format_member_names(result.dataset, result.members_of(row))}: {score:,.1f}"
                for row, score in scores.dropna().nlargest(PRINTED_SCORES).items()
            ),
            f"  At or above the threshold of {threshold:g}: "
            f"{result.get_threshold_mask(threshold).sum():,} of {len(scores):,}.",
        ]


METHOD = ForestMethod()
