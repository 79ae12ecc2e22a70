"""The report's section and methods paragraph on the lasso."""

from collections.abc import Iterator
from typing import Any

from engine.data.cohort_folds import assign_cohort_folds, describe_cohort_folds
from engine.explain.lasso import format_term_name
from engine.messages import remove_hint
from engine.methods.lasso.result import MIN_GAIN_Z, Lasso
from engine.reporting.blocks import Block, Heading, Picture, Row, Table, Text
from engine.reporting.formatting import format_number, format_percent
from engine.reporting.references import References
from engine.results import Result
from engine.text import format_count

REFERENCES = {
    "simon": "Simon N, Friedman J, Hastie T, Tibshirani R. A sparse-group lasso. J Comput Graph Stat. "
    "2013;22(2):231–245. doi:10.1080/10618600.2012.681250",
}
GROUPS = {
    "given": "those supplied with the data or, for a taxon with none, its family",
    "taxonomy": "taken from the taxonomy",
    "blocks": "the blocks of the data",
    "correlation": "clusters of correlated features, formed once on all samples and blind to the outcome",
    "none": "single features",
    "modules": "the modules, which had been chosen on the same outcome",
    "pairs": "the confirmed pairs, each with its product, which had been chosen on the same outcome",
}


MAX_GROUPS = 12
FEATURES_PER_GROUP = 4


def build_section(lasso: Lasso, sentences: dict[str, Any]) -> Iterator[Block]:
    """Yield the report blocks. `sentences` is the result of `describe_lasso`."""
    yield Heading("Groups")
    yield Text(join_sentences(sentences, "why_empty", "performance", "caution"), lead=sentences["headline"])
    if sentences["warning"]:
        yield Text(remove_hint(sentences["warning"]), "caution")
    if sentences["selected_count"]:
        yield Picture(
            "groups",
            "The groups that the lasso keeps, by the size of their coefficients. Where a group has several features, "
            "a label counts those kept.",
        )
        yield _build_group_table(lasso, join_sentences(sentences, "unit", "stability"))


def join_sentences(sentences: dict[str, Any], *keys: str) -> str:
    return " ".join(remove_hint(sentences[key]) for key in keys if sentences.get(key))


def _build_group_table(lasso: Lasso, note: str) -> Table:
    selected = lasso.selected_groups()
    groups, rows = lasso.groups(), []
    for group in selected[:MAX_GROUPS]:
        group_row, coefficients = groups.loc[group], lasso.coefficients(groups=selected[selected == group])
        nonzero = coefficients[coefficients["coefficient"] != 0]
        nonzero = nonzero.loc[nonzero["coefficient"].abs().sort_values(ascending=False, kind="stable").index]
        terms = [_format_term(term) for term in nonzero.head(FEATURES_PER_GROUP).to_dict("records")]
        terms += [f"and {len(nonzero) - len(terms):,} more"] * (len(nonzero) > len(terms))
        frequency_cells = [format_percent(group_row["frequency"])] if lasso.stability else []
        counts = f"{group_row['selected']:,} of {group_row['features']:,}"
        rows.append(
            Row((group_row["group"], counts, format_number(group_row["norm"], 2), *frequency_cells, "\n".join(terms)))
        )
    header = ("Group", "Features kept", "Norm", *["Kept in resamples"] * bool(lasso.stability), "Coefficients")
    return Table(
        "The groups kept, largest first." if len(rows) == len(selected) else f"The {len(rows)} largest groups.",
        header,
        "l" + "c" * (len(header) - 2) + "l",
        tuple(rows),
        note,
    )


def _format_term(term: dict[str, Any]) -> str:
    name = format_term_name(term["feature"] + " (log)" * ("logarithm" in term["unit"]), term["level"], term["class"])
    return f"{'+' * (term['coefficient'] > 0)}{format_number(term['coefficient'], 2)}  {name}"


def describe_method(result: Result, lasso: Lasso, cite: References) -> Iterator[str]:
    dataset = result.dataset
    covariates = ", and with the covariates unpenalised" if len(dataset.covariates) else ""
    yield (
        f"A sparse group lasso {cite('simon')} with alpha {lasso.alpha:g} was fitted to the standardised features, "
        f"with {dataset.outcome.family.lasso_loss_name}{covariates}."
    )
    if logged := int((lasso.terms["scale"] == "log").sum()):
        yield f"Before standardising, logarithms were taken of {format_count(logged, 'skewed feature')}."
    if (lasso.unpenalised_terms["scale"] == "log").any():
        yield "A skewed covariate entered both as it is and as its logarithm."
    source = GROUPS[lasso.group_source]
    if lasso.group_source == "given" and not dataset.lineages:
        source = "those supplied with the data"
    yield f"The groups were {source}" + ("." if lasso.group_source == "none" else "; any other feature stood alone.")
    if len(lasso.slot_terms) > len(lasso.terms):
        yield "A feature in several groups had a coefficient in each, and their sum was its effect."
    yield from _describe_lambda(result, lasso)
    if lasso.performance:
        fallback = "; where the rule kept no feature, the fold took the lambda of lowest error" * (
            lasso.rule == "one-se"
        )
        yield (
            "Performance was estimated by nested cross-validation, in which lambda was chosen anew for each "
            f"fold{fallback}."
        )
    if lasso.stability:
        halves = format_count(lasso.stability.resamples, "random half", "random halves")
        yield f"Selection frequencies come from {halves} of the patients."
    if not lasso.converged[lasso.chosen]:
        yield "The fit did not converge."


def _describe_lambda(result: Result, lasso: Lasso) -> Iterator[str]:
    if lasso.rule == "given":
        yield f"Lambda was set to {lasso.lam:g} by the analyst."
        return
    if lasso.curve is None and not lasso.has_seen_outcome:
        yield "No lambda could be chosen, so no feature was selected."
        return
    rule = "the one of lowest error"
    if lasso.rule == "one-se":
        rule = (
            "the largest whose error was within one standard error of the lowest and below that of the model with no "
            f"feature by at least {MIN_GAIN_Z:g} standard errors of the difference (a one-sided t-test). Unless the "
            "lowest error met that second condition, no feature was kept"
        )
    folds = f"{lasso.curve.folds}-fold " if lasso.curve else ""
    yield f"Lambda ({format_number(lasso.lam)}) was chosen by {folds}cross-validation, as {rule}."
    kept_together = ", and a patient's samples were kept in one fold" if result.dataset.subjects is not None else ""
    yield f"Imputation, log transformation and scaling were refitted in each fold{kept_together}."
    yield from describe_cohort_folds(result.dataset, assign_cohort_folds(result.dataset, nesting=2))
    yield "Held-out values were limited to the range of the training folds."
