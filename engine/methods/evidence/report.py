"""The report's methods paragraphs on the evidence test, the effect sizes and the second cohort."""

from collections.abc import Iterator, Sequence
from typing import Any

from engine.explain import Explanation
from engine.explain.group_interactions import format_verdict
from engine.methods.evidence.classical import MAX_PLANNED_PAIRS, compute_planned_fraction
from engine.methods.evidence.groups.result import GroupFindings
from engine.methods.evidence.result import CONFIRMED_Q, SUGGESTIVE_Q, Findings
from engine.reporting.blocks import Block, Heading, Picture, Row, Table, Text
from engine.reporting.formatting import format_number, format_q_value, join_items
from engine.reporting.references import References
from engine.results import Result
from engine.text import format_count

GROUP_NOUNS = {
    "group": ("predefined group",),
    "cluster": ("cluster of correlated features", "clusters of correlated features"),
    "block": ("whole block",),
    "feature": ("single feature",),
}
MIN_GROUP_ROWS = 6
REFERENCES = {
    "harmonic mean": "Wilson DJ. The harmonic mean p-value for combining dependent tests. Proc Natl Acad Sci USA. "
    "2019;116(4):1195–1200. doi:10.1073/pnas.1814092116",
    "knol": "Knol MJ, VanderWeele TJ. Recommendations for presenting analyses of effect modification and interaction. "
    "Int J Epidemiol. 2012;41(2):514–520. doi:10.1093/ije/dyr218",
}


def describe_test(result: Result, findings: Findings, cite: References) -> Iterator[str]:
    dataset, family = result.dataset, result.dataset.outcome.family
    searched = format_count(findings.pairs_tested, "pair")
    if findings.triples_tested:
        searched += f" and {format_count(findings.triples_tested, 'triple')}"
    terms = "the covariates and features" if len(dataset.covariates) else "features"
    yield (
        f"The search covered {searched}. The null model was an additive {family.null_model_name} on {terms} "
        "with main effects, chosen stepwise, each through its own curve."
    )
    screened = (
        "" if findings.rows["full_test"].all() else "All sets were screened, and the leading ones tested in full. "
    )
    yield (
        f"{screened}Products of the members' ranks, quadratic terms and steps at quantiles (or, for categories, "
        "levels) were given score tests, adjusted for that model and for the members' main effects, with "
        f"{family.tail_method_name}. "
        f"A set's p-values were combined by their weighted harmonic mean {cite('harmonic mean')}."
    )
    if compute_planned_fraction(findings.pairs_tested):
        yield (
            "As few pairs were searched, that mean also held the test of the product term, or of all products with a "
            "categorical member's levels. For a continuous outcome whose residuals passed checks of normality and "
            "constant variance, this was the F test."
        )
    elif any(len(levels) > 2 for levels in dataset.features.levels.values()):
        yield "For a member with several categories, that mean also held a joint test over all its levels."
    yield from filter(None, [family.describe_extra_null_models()])
    if findings.triples_tested:
        yield "A triple was also adjusted for its three pairs."
    if dataset.subjects is not None:
        yield "Scores were summed by patient to allow for repeated samples."
    if dataset.features.missing.any():
        yield "Each set was tested in the samples in which all its members were measured."
    weighting = (
        ""
        if result.settings.pairs or findings.pairs_tested <= MAX_PLANNED_PAIRS
        else ", which gives more weight to pairs whose members matter on their own"
    )
    yield (
        "Sets were admitted one at a time, each joining the model before the next was tested. The q-values correct "
        f"for the whole search by a stricter, weighted variant of the Benjamini–Hochberg rule {cite('benjamini')}"
        f"{weighting}."
    )
    if findings.was_cut_short:
        yield "Selection stopped at its limit while sets were still significant; the rest count as unconfirmed."
    if not result.chosen_after_look:
        yield f"A set was called confirmed at q ≤ {CONFIRMED_Q}, and suggestive at q ≤ {SUGGESTIVE_Q}."
    adjusted = ", adjusted for the covariates only," if len(dataset.covariates) else ""
    yield f"Single features were tested likewise{adjusted} and corrected by the ordinary Benjamini–Hochberg rule."


def build_group_section(findings: GroupFindings, summary: dict[str, Any]) -> Iterator[Block]:
    """`summary` is from `summarize_group_tests`."""
    yield Heading("Group interactions")
    yield Text(summary["headline"])
    if summary["warning"]:
        yield Text(summary["warning"], "caution")
    for lead in summary["leads"]:
        yield Text(" ".join([f"{lead['verdict']}.", *lead["sentences"]]), lead=f"{' × '.join(lead['groups'])}.")
    if findings.pairs_tested > MIN_GROUP_ROWS:
        yield Picture("group_interactions", "The p-value of each group interaction, before correction.")
    table = findings.build_table()[findings.rows["full_test"]].head(max(MIN_GROUP_ROWS, len(summary["leads"])))
    yield Table(
        "The leading group interactions.",
        ("Groups", "p", "q", "Evidence"),
        "lrrl",
        tuple(
            Row(
                (f"{first} × {second}", format_number(p, 2), format_q_value(q), format_verdict(evidence)),
                evidence == "confirmed",
                evidence == "look-alike",
            )
            for first, second, p, q, evidence in table.itertuples(index=False)
        ),
        "The q-values correct for the group interactions alone, not for the pairs of features.",
    )


def describe_group_tests(findings: GroupFindings, cite: References) -> Iterator[str]:
    kinds = findings.groups["kind"].value_counts()
    sources = [format_count(kinds[kind], *nouns) for kind, nouns in GROUP_NOUNS.items() if kind in kinds]
    yield (
        f"As a separate family, {format_count(findings.pairs_tested, 'group interaction')} "
        f"{'was' if findings.pairs_tested == 1 else 'were'} tested among {join_items(sources)}."
    )
    yield (
        "Each group was represented by scores fixed without regard to the outcome: the mean of its members' ranks, "
        "means of subsets, sums with mixed signs, and leading principal components. Members that two groups shared "
        "were left out of the larger one. Products of two groups' scores were given score tests against the additive "
        "model, extended by the groups' own effects, and their p-values were combined by a weighted harmonic mean "
        f"{cite('harmonic mean')}."
    )
    if "feature" in kinds:
        yield "A single feature was also tested against each large group or block by a variance-component score test."
    if not findings.rows["full_test"].all():
        yield "All pairs of groups were screened, and the leading ones tested in full."
    yield "Pairs of groups were admitted one at a time, and q-values correct for all of them by the same rule."
    if findings.is_post_hoc:
        yield "The group tests were post hoc, so none counts as significant."


def describe_effects(result: Result, explanations: Sequence[Explanation], cite: References) -> Iterator[str]:
    dataset = result.dataset
    yield (
        "For display, the members of an interaction were cut in two where the test showed it best, and the four "
        f"cells were tabulated with each feature's effect on each side of the other {cite('knol')}."
    )
    adjusted = ", adjusted for the covariates unless noted" if len(dataset.covariates) else ""
    yield from explanations[0].response.describe_estimation(cite, adjusted, dataset.subjects is not None)
    if dataset.subjects is not None:
        yield f"The intervals of effects use a sandwich variance clustered by patient {cite('mancl')}."
    yield "All intervals are 95%, and make no allowance for selection."


def describe_replication(cite: References) -> Iterator[str]:
    yield (
        "The second cohort was prepared as the first. Each interaction was tested there at the first cohort's cut "
        f"points, one-sided in its direction, with Holm's correction {cite('holm')}; it counted as replicated at "
        f"q ≤ {CONFIRMED_Q}."
    )
