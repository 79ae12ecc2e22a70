"""Text descriptions of the lasso's output."""

from typing import Any

import numpy as np
import pandas as pd

from engine.messages import Message, add_hint, join_messages
from engine.methods.lasso.result import UNCONVERGED, Lasso
from engine.preprocessing.microbiome import get_family
from engine.reporting.formatting import format_number, format_percent, join_items
from engine.results.result import Result
from engine.text import format_count

MAX_GROUPS = 8
MAX_MEMBERS = 4
CAUTION = (
    "Being kept is not a test: a kept feature may stand in for a correlated one or be there by chance, and "
    "coefficients are shrunk towards zero."
)
SUPERVISED_GROUPS_WARNING = (
    "These groups were found in the same patients, so they look better than they are, and so does a lambda chosen "
    "with them. No error estimate, cross-validation curve or selection frequency is given."
)
STABILITY = (
    "The halves come from the same patients, so a chance association recurs too: trust only a group that is kept "
    "nearly every time."
)
SOURCES = {
    "taxonomy": "Groups follow the taxonomy.",
    "blocks": "Each table is a group.",
    "correlation": "Groups are clusters of correlated features, each named after a member.",
    "none": "Each feature is a group of its own.",
    "modules": "Groups are the modules of the network.",
    "pairs": "Groups are the confirmed pairs, each with its product.",
}
NONE_FOUND = {
    "correlation": "No features are correlated enough to be clustered",
    "modules": "No module of several features was found",
    "pairs": "No pair was confirmed",
}


def describe_lasso(result: Result, step: int | None = None, max_groups: int = MAX_GROUPS) -> dict[str, Any] | None:
    """Return JSON-serialisable sentences for path index `step` (default: the chosen one); None without a lasso.

    At most `max_groups` selected groups are listed.
    """
    if (lasso := result.lasso) is None:
        return None
    step = lasso.chosen if step is None else step
    selected, total_text = lasso.selected_groups(step), format_count(len(lasso.group_names), "group")
    features = format_count(len(lasso.selected_features(step)), "feature")
    warnings = [SUPERVISED_GROUPS_WARNING] * lasso.has_seen_outcome + [UNCONVERGED] * (not lasso.converged[step])
    return {
        "headline": f"The lasso keeps {len(selected):,} of {total_text}, with {features}."
        if len(selected)
        else f"The lasso keeps none of {total_text}.",
        "why_empty": None if len(selected) else _explain_empty_model(lasso, step),
        "selected_count": len(selected),
        "selected": _describe_selected_groups(lasso, step, selected[:max_groups]) if max_groups else [],
        "direction": f"How the {result.dataset.outcome.family.describe_direction()} goes with the features of each:"
        if len(selected)
        else None,
        "groups": _describe_group_source(result, lasso),
        "lambda": describe_lambda(lasso),
        "performance": _describe_performance(result, lasso) if step == lasso.chosen else None,
        "unit": _describe_unit(result, lasso),
        "warning": join_messages("lasso_warning", warnings) or None,
        "caution": CAUTION if len(selected) else None,
        "stability": f"From {lasso.stability.resamples:,} random halves. {STABILITY}" if lasso.stability else None,
    }


def format_lasso_lines(parts: dict[str, Any]) -> list[str]:
    """Format the result of `describe_lasso` as plain text."""
    rows = [f"  {row['group']}: {row['text']}" for row in parts["selected"]]
    rows += [f"  and {more:,} more" for more in [parts["selected_count"] - len(rows)] if more]
    closing = [parts["performance"], f"{parts['groups']} {parts['lambda']}", parts["caution"], parts["stability"]]
    return list(
        filter(None, [parts["headline"], parts["warning"], parts["why_empty"], parts["direction"], *rows, *closing])
    )


def format_term_name(feature: str, level: str, outcome_class: str) -> str:
    """Return the label of a row of `Lasso.coefficients`."""
    return feature + (f" = {level}" if level else "") + (f" (for {outcome_class})" if outcome_class else "")


def _describe_group_source(result: Result, lasso: Lasso) -> str:
    if lasso.group_source == "given":
        groups, lineages = result.dataset.groups, result.dataset.lineages
        is_family = {feature_groups == (get_family(lineages.get(name, ())),) for name, feature_groups in groups.items()}
        kinds = ["those that you gave"] * (False in is_family) + ["the families of taxa"] * (True in is_family)
        return f"Groups are {' and '.join(kinds)}."
    if lasso.group_source in NONE_FOUND and not lasso.has_joined_features:
        return f"{NONE_FOUND[lasso.group_source]}, so each feature is a group of its own."
    return SOURCES[lasso.group_source]


def _describe_selected_groups(lasso: Lasso, step: int, groups: np.ndarray) -> list[dict[str, Any]]:
    rows = lasso.coefficients(step, groups)
    rows, described = rows[rows["coefficient"] != 0], []
    for group in groups.tolist():
        name = lasso.group_names[group]
        terms = rows[rows["group"] == name]
        text = _describe_directions(terms)
        if stability := lasso.stability:
            text += f"; kept in {format_percent(stability.counts[step, group] / stability.resamples)} of resamples"
        is_single_term = [format_term_name(*term) for term in terms[["feature", "level", "class"]].values] == [name]
        described.append({"group": name, "text": text, "is_single_term": is_single_term})
    return described


def _describe_directions(rows: pd.DataFrame) -> str:
    sides = {"rises with": rows[rows["coefficient"] > 0], "falls with": rows[rows["coefficient"] < 0]}
    return "; ".join(
        f"{side} "
        + join_items(
            [format_term_name(*term) for term in terms[["feature", "level", "class"]].values], max_items=MAX_MEMBERS
        )
        for side, terms in sides.items()
        if len(terms)
    )


def _explain_empty_model(lasso: Lasso, step: int) -> str:
    entries = np.flatnonzero(lasso.path.any(axis=(1, 2)))
    if not len(entries):
        return "Beyond the covariates, nothing of the outcome is left that a feature could explain."
    if step != lasso.chosen or lasso.rule == "given":
        return (
            f"Lambda {format_number(lasso.lambdas[step])} is so strict that no group gets in. "
            f"The first enters at about {format_number(lasso.lambdas[entries[0]])}."
        )
    if lasso.curve is None and not lasso.has_seen_outcome:
        cause = Message(
            "too_few_patients_for_lambda", "There are too few patients to choose lambda by cross-validation."
        )
        return add_hint(cause, "Give a lambda to get a model.")
    text = "On patients left out of the fit, no set of groups predicted the outcome clearly better than none at all."
    if lasso.curve and (count := len(lasso.selected_groups(lasso.curve.best))):
        text += (
            f" The lowest error came with {format_count(count, 'group')}, at lambda "
            f"{format_number(lasso.lambdas[lasso.curve.best])}, but the gain is within the margin of error."
        )
    return (
        f"{text} That does not show that no feature matters: weak effects need more patients, and features that act "
        "only in combination are for the evidence test to find."
    )


def describe_lambda(lasso: Lasso) -> str:
    reason = {
        "given": "was set by you",
        "best": "has the lowest cross-validated error",
        "one-se": "is the strictest that clearly helps and is within one standard error of the best",
    }[lasso.rule]
    if lasso.rule != "given" and not len(lasso.active):
        reason = "is arbitrary, as none lets a group in"
    elif lasso.rule != "given" and not lasso.chosen:
        reason = "is the least that keeps no group"
    elif lasso.rule != "given" and lasso.has_seen_outcome:
        reason = "comes from a cross-validation that is optimistic for these groups"
    return f"Lambda {format_number(lasso.lam, 6)} {reason}; alpha is {lasso.alpha:g}."


def _describe_performance(result: Result, lasso: Lasso) -> str | None:
    if (performance := lasso.performance) is None:
        return None
    value, low, high, baseline = (
        f"{round(estimate, 2) + 0.0:.2f}".replace("-", "−")
        for estimate in (performance.value, performance.low, performance.high, performance.baseline)
    )
    against = f"the covariates alone reach {baseline}" if len(result.dataset.covariates) else f"chance is {baseline}"
    measure = performance.measure if "'s " in performance.measure else f"the {performance.measure}"
    return (
        f"On patients who had no part in the fit or in choosing lambda, {measure} is {value} "
        f"(95% interval {low} to {high}); {against}."
    )


def _describe_unit(result: Result, lasso: Lasso) -> str:
    text = f"A coefficient is the change in {lasso.response} for one standard deviation (SD) more of a feature"
    if logged := int((lasso.terms["scale"] == "log").sum()):
        text += f" or, for the {format_count(logged, 'skewed one')}, of its logarithm"
    covariates = result.dataset.covariates.names
    return text + (f", adjusted for {join_items(covariates)}." if covariates else ".")
