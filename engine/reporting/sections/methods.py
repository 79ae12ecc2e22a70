"""The methods paragraph, from the settings that the result was computed with and the methods that it holds."""

from collections.abc import Iterator, Mapping, Sequence

from engine.data.cohorts import MIN_RANKED_SAMPLES
from engine.project import Project
from engine.reporting.blocks import Block, Heading, Text
from engine.reporting.formatting import join_items
from engine.reporting.method_report import MethodReport, ReportContext
from engine.reporting.sections.preprocessing import describe_preprocessing, join_quoted
from engine.results import Result
from engine.text import format_count

LIBRARIES = {"python": "Python", "numpy": "NumPy", "scipy": "SciPy", "pandas": "pandas", "numba": "Numba"}


def build_methods_section(project: Project, context: ReportContext, reports: Sequence[MethodReport]) -> Iterator[Block]:
    result, cite = context.result, context.cite
    preparation = describe_preprocessing(project.analysed_study, result.dataset, result.settings, cite)
    paragraphs = {"Data": [*preparation, *_describe_search(result)]}
    paragraphs |= {topic: list(sentences) for report in reports for topic, sentences in report.paragraphs.items()}
    paragraphs["Software"] = [_describe_software(result, project.versions, reports)]
    yield Heading("Methods")
    yield from (Text(" ".join(sentences), lead=f"{topic}.") for topic, sentences in paragraphs.items())
    if references := cite.build_list():
        yield Heading("References", 2)
        yield from references


def _describe_search(result: Result) -> Iterator[str]:
    settings, outcome = result.settings, result.dataset.outcome
    if outcome.cohort_name is not None:
        baseline = "intercept" if outcome.times is None else "baseline hazard"
        yield (
            f"The samples came from {len(result.dataset.cohort_names)} cohorts (“{outcome.cohort_name}”). In tests, "
            f"each had its own {baseline}, and continuous features were ranked within each cohort of at least "
            f"{MIN_RANKED_SAMPLES} samples, with zeros kept as zeros. Measures of performance compare samples within "
            "a cohort."
        )
    if settings.treatment:
        yield (
            f"Only interactions with the treatment “{settings.treatment}” were searched. Each arm was contrasted with "
            "the reference arm alone, and the null model always held the arms' main effects."
        )
    if settings.pairs:
        pairs = join_items([" × ".join(pair) for pair in settings.pairs], max_items=12)
        yield (
            "The search for interactions was limited to "
            f"{format_count(result.search.pair_count, 'named pair')}: {pairs}."
        )
    elif settings.involving:
        yield f"The search for interactions was limited to those that involve “{settings.involving}”."
    elif settings.between:
        sides = f"one member from {join_quoted(settings.between)} and another from {join_quoted(settings.against)}"
        yield f"The search for interactions was limited to those with {sides}."
    if result.chosen_after_look:
        yield "The search was narrowed after results for these patients had been seen, so nothing counts as confirmed."


def _describe_software(result: Result, versions: Mapping[str, str], reports: Sequence[MethodReport]) -> str:
    names = LIBRARIES | {package: name for report in reports for package, name in report.libraries.items()}
    libraries = ", ".join(f"{name} {versions[package]}" for package, name in names.items() if package in versions)
    return (
        f"The analysis used FeatInt {versions.get('featint', '')}".rstrip()
        + (f" ({libraries})" if libraries else "")
        + f", with the random seed {result.settings.seed}."
    )
