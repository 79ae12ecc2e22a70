"""The report's section on the treatment, and its methods paragraph."""

from collections.abc import Iterator

from engine.methods.treatment.wording import TreatmentWording
from engine.reporting.blocks import Block, Heading, Picture, Text
from engine.reporting.figures.builders.treatment import build_curve_figure, build_subgroup_figures
from engine.reporting.references import References

MAX_FIGURE_ROWS = 36  # that fit on a page
MAX_CURVES = 4  # for each arm
REFERENCES = {
    "subgroups": "Wang R, Lagakos SW, Ware JH, Hunter DJ, Drazen JM. Statistics in medicine: reporting of subgroup "
    "analyses in clinical trials. N Engl J Med. 2007;357(21):2189–2194. doi:10.1056/NEJMsr077003",
    "newcombe difference": "Newcombe RG. Interval estimation for the difference between independent proportions: "
    "comparison of eleven methods. Stat Med. 1998;17(8):873–890.",
}


def build_section(wording: TreatmentWording) -> Iterator[Block]:
    yield Heading("Treatment effect")
    yield from map(Text, wording.describe_overall_effects())
    yield Text(wording.describe_modifiers(), lead="Subgroups.")
    legend = wording.describe_columns()
    for arm in wording.arms:
        for figure in build_subgroup_figures(wording, arm, MAX_FIGURE_ROWS):
            yield Picture("figure", f"{figure.title}. {legend}", figure=figure)
            legend = "The columns are as in the first forest plot."
        names = dict.fromkeys([*wording.list_modifiers(arm), *wording.result.settings.subgroups])
        for curve in list(filter(None, (build_curve_figure(wording, arm, name) for name in names)))[:MAX_CURVES]:
            caption = f"{curve.title}, with a pointwise 95% CI. The dashed line is the overall effect."
            yield Picture("figure", caption, figure=curve)


def describe_method(wording: TreatmentWording, cite: References) -> Iterator[str]:
    result, name = wording.result, wording.response.effect_name
    adjusted = ", adjusted for the covariates" if len(result.dataset.covariates) else ""
    yield (
        f"Each arm of “{wording.treatment}” was compared with the reference arm “{wording.reference}”, in the samples "
        "of those two arms alone. Samples without an arm were excluded."
    )
    yield from wording.response.describe_estimation(cite, adjusted, result.dataset.subjects is not None)
    if result.dataset.subjects is not None:
        yield f"Intervals and p-values use a sandwich variance clustered by patient {cite('mancl')}."
    named = ", ".join(f"“{feature}”" for feature in result.settings.subgroups)
    yield f"The prespecified subgroups were those of {named}." if named else "No subgroup was prespecified."
    yield (
        f"For each feature, one model with its subgroups and their products with the arm gave each subgroup's {name} "
        f"and a Wald test of interaction {cite('subgroups')}, in the samples in which the feature was measured. "
        "A continuous feature was cut at tertiles for display, tested for a linear trend, and drawn as a restricted "
        "cubic spline with knots at its 10th, 50th and 90th percentiles."
    )
    if wording.response.is_ratio:
        yield f"Absolute differences are unadjusted, with square-and-add intervals {cite('newcombe difference')}."
    if result.findings is not None and len(wording.arms) > 1:
        yield (
            "A feature's q-value was assigned to the arm in which the evidence test found its interaction strongest; "
            "another arm got the larger of that and its own Holm-adjusted p-value over all arms and features."
        )
    yield "The effects are causal only if the arms were randomised."
