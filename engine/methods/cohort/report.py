"""The report's section on the cohorts, and its methods paragraph."""

from collections.abc import Iterator

from engine.data.dataset import Dataset
from engine.methods.cohort.result import CohortEffects
from engine.reporting.blocks import Block, Heading, Picture, Text
from engine.reporting.figures.builders.cohorts import build_cohort_figure, describe_contrast
from engine.reporting.references import References

MAX_FIGURES, MAX_FIGURE_ROWS = 6, 36
REFERENCES = {
    "i squared": "Higgins JPT, Thompson SG. Quantifying heterogeneity in a meta-analysis. Stat Med. "
    "2002;21(11):1539–1558. doi:10.1002/sim.1186"
}


def build_section(effects: CohortEffects, dataset: Dataset) -> Iterator[Block]:
    yield Heading("Effects by cohort")
    yield Text(effects.describe_consistency())
    parts = effects.list_parts()
    if len(parts) > MAX_FIGURES:
        yield Text(f"The first {MAX_FIGURES} are drawn. The exported table cohort_effects has all.")
    for part in parts[:MAX_FIGURES]:
        caption = f"{describe_contrast(part, dataset)}. The diamond is the random-effects estimate."
        if len(part) > MAX_FIGURE_ROWS:
            part = part.loc[part["weight"].nlargest(MAX_FIGURE_ROWS, keep="last").index].sort_index()
            caption += f" Only the {MAX_FIGURE_ROWS - 1} cohorts with most weight are drawn."
        figure = build_cohort_figure(part, dataset)
        yield Picture("figure", f"{figure.title}. {caption}", figure=figure)


def describe_method(cite: References) -> Iterator[str]:
    yield (
        "Each significant feature and pair was refitted in each cohort, adjusted for any covariates, in the samples "
        "in which it was measured: a continuous feature per standard deviation of its rank within the cohort, and a "
        "pair as the product of its members at their cut points."
    )
    yield (
        "The estimates were pooled by a random-effects model, fitted by restricted maximum likelihood, with Wald "
        f"intervals and I² {cite('i squared')}. They were selected for significance, so they tend to be too large."
    )
