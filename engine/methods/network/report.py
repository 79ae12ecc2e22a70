"""The report's section and methods paragraph on the network and its modules."""

from collections.abc import Iterator

from engine.data.cohort_folds import assign_cohort_folds, describe_cohort_folds
from engine.messages import remove_hint
from engine.methods.network.permutation_test import FALSE_DISCOVERY_RATE, PERMUTATION_COUNT
from engine.methods.network.result import AUC_CAVEAT, Network
from engine.reporting.blocks import Block, Heading, Picture, Row, Table, Text
from engine.reporting.formatting import join_items
from engine.reporting.references import References
from engine.results import Result
from engine.text import format_count

REFERENCES = {
    "bai": "Bai S, Lin X, Zhou H. Feature module selection algorithm based on synergetic network [in Chinese]. "
    "Jisuanji Yingyong Yanjiu. 2022;39(12):3582–3586. doi:10.19734/j.issn.1001-3695.2022.05.0247",
}
MAX_MODULES = 12


def build_section(result: Result, network: Network) -> Iterator[Block]:
    yield Heading("Network and modules")
    if links := len(network.edges):
        yield Text(
            f"The network has {format_count(links, 'link')}. Linked features tell more about the outcome together than "
            "apart. Two separate causes do so too, so a link is a candidate unless the evidence test confirmed it.",
            keep_with_next=True,
        )
        yield Picture("network", "The strongest links and the best modules. A feature's number is that of its module.")
    else:
        yield Text("The network has no link: no pair tells clearly more about the outcome together than apart.")
    if network.found:
        yield from _build_module_blocks(result, network)
    else:
        yield Text(remove_hint(network.why_empty))
    if network.validation:
        *metrics, explanation = network.validation.format_lines()
        lead = (
            "The selection on held-out patients"
            + " (optimistic, as the search was narrowed)" * result.chosen_after_look
        )
        yield Text(f"{'. '.join(metrics)}. {explanation}", lead=f"{lead}.")
    elif network.found:
        yield Text("This selection was not validated, so how it does on new patients is unknown.")


def _build_module_blocks(result: Result, network: Network) -> Iterator[Block]:
    names, panel = result.dataset.features.names, network.panel
    together = " together" * (network.found[0].auc <= result.settings.min_auc)
    yield Text(
        f"{network.describe_found()}{together} had an AUC above {result.settings.min_auc:g}. The final selection "
        f"holds {format_count(len(panel), 'feature')}: {join_items(panel, max_items=len(panel))}.",
        keep_with_next=True,
    )
    rows = []
    for rank, module in enumerate(network.found[:MAX_MODULES], 1):
        members = [names[member] for member in module.members]
        rows.append(Row((str(rank), ", ".join(members), f"{module.auc:.2f}", "yes" if members[0] in panel else "no")))
    noun, heading = ("single features", "Rank") if network.has_only_single_features else ("modules", "Module")
    caption = (
        f"{noun.capitalize()}, best first." if len(rows) == len(network.found) else f"The best {len(rows)} {noun}."
    )
    yield Table(caption, (heading, "Features", "AUC", "Selected"), "llrr", tuple(rows), AUC_CAVEAT)


def describe_method(result: Result, network: Network, cite: References) -> Iterator[str]:
    settings = result.settings
    rule = "at the first wide gap between the sorted gains"
    if settings.edge_rule == "shuffles":
        rule = (
            f"so that {PERMUTATION_COUNT} shuffled outcomes put the share of chance links at "
            f"{FALSE_DISCOVERY_RATE:.0%} or less"
        )
    yield (
        f"Following Bai and others {cite('bai')}, features were cut into at most {settings.bins} bins of equal "
        f"{settings.binning}, and pairs were linked by their interaction gain: what the two tell about the outcome "
        f"together, less what each tells alone. The threshold was set {rule}."
    )
    by_accuracy = (
        settings.panel_rule == "accuracy" and not result.dataset.outcome.family.create_class_labels().is_ordered
    )
    yield (
        "Modules were grown along the links while the cross-validated AUC of a ridge regression rose, and kept if it "
        f"exceeded {settings.min_auc:g}. A set of at most {settings.panel_size} features was selected from them by "
        f"forward search on cross-validated {'accuracy' if by_accuracy else 'squared error'}."
    )
    if settings.edge_rule == "shuffles":
        yield "A module of one feature also had to beat shuffled outcomes."
        yield "If no module exceeded that AUC alone, the selection had to as a whole."
    if validation := network.validation:
        yield (
            f"The whole search, including the imputation of missing values, was repeated within {validation.repeats} × "
            f"{validation.folds}-fold cross-validation to estimate the selection's performance."
        )
    if result.dataset.subjects is not None:
        yield "A patient's samples were kept in one fold."
    if validation:
        yield from describe_cohort_folds(result.dataset, assign_cohort_folds(result.dataset))
    if len(result.dataset.covariates) and settings.adjust_network:
        yield (
            "To adjust for the covariates, the regressions were fitted to the outcome's residuals, and outcomes were "
            "shuffled, and AUCs taken, within strata of the covariates' fitted effect and of any cohorts."
        )
    elif len(result.dataset.covariates):
        yield "This method was not adjusted for the covariates."
