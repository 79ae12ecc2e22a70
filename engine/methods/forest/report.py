"""The report's methods paragraph on the forest score."""

from collections.abc import Iterator

from engine.methods.forest.boosting import count_trees_per_stage
from engine.methods.forest.candidate_splits import CANDIDATE_SET_COUNT
from engine.methods.forest.interaction_grower import SUBSAMPLE_FRACTION
from engine.methods.forest.method import get_leaf_size
from engine.reporting.references import References
from engine.results import Result
from engine.text import format_count

REFERENCES = {
    "breiman": "Breiman L. Random forests. Mach Learn. 2001;45(1):5–32. doi:10.1023/A:1010933404324",
    "friedman": "Friedman JH. Greedy function approximation: a gradient boosting machine. Ann Stat. "
    "2001;29(5):1189–1232. doi:10.1214/aos/1013203451",
    "hornung": "Hornung R, Boulesteix AL. Interaction forests: identifying and exploiting interpretable quantitative "
    "and qualitative interaction effects. Comput Stat Data Anal. 2022;171:107460. doi:10.1016/j.csda.2022.107460",
    "score": "Method and system for calculating interaction between feature quantities. Japanese patent JP7629832B2.",
}


def describe_method(result: Result, cite: References) -> Iterator[str]:
    settings = result.settings
    yield from _describe_trees(result, cite)
    sets = "pair" if settings.order == 2 else f"set of up to {settings.order} features"
    yield (
        f"A {sets} was scored by the number of branches on which its members meet, less the number expected if each "
        "tree's features were shuffled among its nodes"
        + (", divided by the standard deviation of that number" if settings.scaled else "")
        + f" {cite('score')}."
    )
    if settings.shuffles:
        yield f"The mean and variance under shuffling were estimated from {settings.shuffles:,} shuffles."
    else:
        spread = ", except that the variance for sets larger than pairs was estimated" * (settings.order > 2)
        yield f"The mean and variance under shuffling were computed exactly{spread}."
    yield f"The score served only to rank, with a threshold of {settings.threshold:g} for display."


def _describe_trees(result: Result, cite: References) -> Iterator[str]:
    settings, dataset = result.settings, result.dataset
    tree_count, leaf_size = settings.trees, f"with a leaf size of at least {get_leaf_size(dataset, settings):,}"
    inputs = "the features and covariates" if len(dataset.covariates) else "the features"
    if settings.model == "interaction":
        sets = "pairs" if settings.order == 2 else "sets of each size"
        yield (
            f"An interaction forest of {format_count(tree_count, 'tree')}, adapted from {cite('hornung')}, was grown "
            f"on the residuals of an additive model of {inputs}, {leaf_size}."
        )
        yield (
            f"A screen retained up to {CANDIDATE_SET_COUNT} {sets}. Each tree drew {SUBSAMPLE_FRACTION:.0%} of the "
            "patients and about a quarter of these candidates, and split on the members of the candidate with the "
            "strongest interaction, if its score statistic exceeded a bound that allows for the size of the search. "
            "A few trees had no such bound, so that weak candidates were ranked too."
        )
        return
    if settings.model == "boosting":
        stage_size = count_trees_per_stage(dataset.outcome.family.create_tree_target())
        tree_count = max(1, tree_count // stage_size) * stage_size
        model = f"A gradient-boosting model {cite('friedman')}"
    else:
        model = f"A random forest {cite('breiman')}"
    yield f"{model} of {format_count(tree_count, 'tree')} was grown on {inputs}, {leaf_size}."
