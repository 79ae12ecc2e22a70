"""The overview of a run: findings, leads, main effects and power."""

from typing import Any

import numpy as np

from engine.explain.evidence_status import POST_HOC_CAVEAT, get_evidence_status
from engine.explain.explanation import explain
from engine.explain.group_interactions import format_group_lines, summarize_group_tests
from engine.explain.lasso import describe_lasso, format_lasso_lines
from engine.methods.evidence.result import CONFIRMED_Q, SUGGESTIVE_Q, Findings
from engine.outcomes import Response
from engine.reporting.formatting import (
    format_approximate,
    format_number,
    format_percent,
    format_q_statement,
    join_items,
)
from engine.results.power import (
    FOLLOW_UP_P,
    POWER,
    estimate_follow_up_size,
    find_detectable_crossover,
    fit_additive_model,
    format_sample_size,
    plan_moderate_effect_study,
)
from engine.results.result import Result
from engine.stats.glm import GlmFit
from engine.text import format_count

MAX_CONFIRMED = 10
MAX_LEADS = 3
FEW_PATIENTS = 10
MAX_MAIN_EFFECTS = 200
PRINTED_MAIN_EFFECTS = 8


def overview(result: Result) -> dict[str, Any]:
    """Return a JSON-serialisable overview. Lists are truncated; the `*_count` keys are totals."""
    findings = result.findings
    parts: dict[str, Any] = {
        "headline": result.headline,
        "tested": findings is not None,
        "chosen_after_look": result.chosen_after_look,
        "warning": POST_HOC_CAVEAT if result.chosen_after_look else None,
        "can_be_checked": len(result.rows_to_check) > 0,
        "confirmed_count": 0,
        "confirmed": [],
        "leads": [],
        "leads_text": "This result holds no evidence test, so nothing in it has been told apart from chance. "
        "To learn which rows to believe, add “evidence” to the methods and run again.",
        "main_effect_count": 0,
        "main_effects": [],
        "main_effects_text": None,
        "direction_of": None,
        "detectable": None,
        "narrowing": None,
        "group_interactions": summarize_group_tests(result),
        "lasso": describe_lasso(result),
        "notes": list(result.notes),
    }
    if findings is None:
        return parts
    is_confirmed = result.is_confirmed[: len(findings.rows)]
    is_independent = (findings.rows["lead"].to_numpy() < 0) & findings.rows["full_test"].to_numpy()
    if result.dataset.patient_count < FEW_PATIENTS:
        is_independent &= findings.rows["q"].to_numpy() < 1  # so few cannot even rank the others
    leads = [
        _summarize_row(result, findings, row) for row in np.flatnonzero(is_independent & ~is_confirmed)[:MAX_LEADS]
    ]
    response = result.dataset.outcome.family.create_response()
    fit = fit_additive_model(result.dataset, findings, response)
    parts |= _summarize_main_effects(result, findings)
    return parts | {
        "confirmed_count": int(is_confirmed.sum()),
        "confirmed": [_summarize_row(result, findings, row) for row in np.flatnonzero(is_confirmed)[:MAX_CONFIRMED]],
        "leads": leads,
        "leads_text": _describe_leads(result, leads, response, fit),
        "detectable": _summarize_detectable_effect(result, findings, response, fit),
        "narrowing": _describe_narrowing(result, response, fit),
    }


def _summarize_row(result: Result, findings: Findings, row: int) -> dict[str, Any]:
    members, tested = result.members_of(row), findings.rows.iloc[row]
    status = get_evidence_status(result, members)
    p, q = float(tested["p"]), float(tested["q"])
    confirmed = status.evidence == "confirmed"
    patients = None if result.chosen_after_look else estimate_follow_up_size(p, q, result.dataset.patient_count)
    if patients and confirmed:
        follow_up = f"A check in a second cohort would need about {format_sample_size(result.dataset, patients)}."
    elif patients:
        follow_up = (
            f"If it is real, a follow-up of this alone would need about {format_sample_size(result.dataset, patients)}."
        )
    elif result.chosen_after_look:
        follow_up = "No follow-up can be sized from a search chosen after a look."
    else:
        follow_up = "No better than the best that chance gives."
    sentence: str | None
    if confirmed:
        sentence = f"Pattern: {status.pattern}. {explain(result, members).sentence}"
    else:
        sentence = f"Perhaps {status.pattern}." if status.pattern and patients else None
    return {
        "features": [result.dataset.features.names[member] for member in members],
        "members": list(members),
        "evidence": status.evidence,
        "verdict": status.title,
        "p": p,
        "q": q,
        "pattern": status.pattern,
        "sentence": sentence,
        "follow_up_patients": patients,
        "follow_up_text": follow_up,
    }


def _describe_leads(result: Result, leads: list[dict[str, Any]], response: Response, fit: GlmFit) -> str:
    if any(lead["follow_up_patients"] for lead in leads):
        return (
            f"Any of these may be chance. Follow-up sizes aim at {format_percent(POWER)} power or "
            f"more for p < {FOLLOW_UP_P}, "
            "and allow for the winner's curse: the best of many always looks stronger than it is."
        )
    size, patients = plan_moderate_effect_study(result.dataset, response, fit)
    each = "" if result.dataset.subjects is None else ", each sampled as often as here"
    is_q_void = result.chosen_after_look or (result.findings is not None and result.findings.was_cut_short)
    caveat = "Any of these may be chance" if is_q_void else "Pure noise often gives leads as good"
    return (
        f"{caveat}, so their size is no guide to a follow-up. If you have other reasons to believe in one, plan for a "
        f"moderate interaction: a {response.get_interaction_name()} of {format_number(size, 2)} needs "
        f"about {format_sample_size(result.dataset, patients)}{each}."
    )


def _summarize_main_effects(result: Result, findings: Findings) -> dict[str, Any]:
    effects = findings.main_effects
    count = int((effects["q"] <= CONFIRMED_Q).sum())
    shown = (
        effects.head(min(count, MAX_MAIN_EFFECTS)) if count else effects[effects["q"] <= SUGGESTIVE_Q].head(MAX_LEADS)
    )
    rows = [
        {"feature": row.feature, "direction": row.direction, "p": float(row.p), "q": float(row.q)}
        for row in shown.itertuples()
    ]
    total_text, covariates = format_count(len(effects), "feature"), result.dataset.covariates.names
    how = "taken one at a time" + (f" and adjusted for {join_items(covariates)}" if covariates else "")
    if count:
        text = f"{count:,} of {total_text} stand{'s' if count == 1 else ''} out from chance, {how}."
        text += " Some may merely go along with others." * (count > 1)
    else:
        text = f"None of {total_text} stands out from chance, {how}." + " The nearest, all unproven:" * bool(rows)
        if not rows and (patients := result.dataset.patient_count) < FEW_PATIENTS:
            text += f" With only {patients} patients, even a large effect would be missed."
    return {
        "main_effect_count": count,
        "main_effects": rows,
        "main_effects_text": text,
        "direction_of": result.dataset.outcome.family.describe_direction(),
    }


def _summarize_detectable_effect(result: Result, findings: Findings, response: Response, fit: GlmFit) -> dict[str, Any]:
    dataset = result.dataset
    crossover = find_detectable_crossover(dataset, response, fit, findings.detectable_p)
    search = (
        f"With {format_sample_size(dataset, dataset.patient_count)} and {format_count(findings.pairs_tested, 'pair')}"
    )
    if crossover is None:
        text = (
            f"{search}, even a very strong interaction would probably have been missed. "
            "That a pair was not confirmed says next to nothing about whether it interacts."
        )
    else:
        text = (
            f"{search}, an interaction needed a {response.get_interaction_name()} of "
            f"{format_approximate(crossover.size)} "
            f"to have an {format_percent(POWER)} chance of being confirmed. For otherwise average patients, that is a "
            f"{response.quantity} of {response.format_average(crossover.higher)} where two "
            "features are both high or both "
            f"low, against {response.format_average(crossover.lower)} where they differ. "
            "Weaker ones, and those of rare "
            "features, are not ruled out."
        )
        text += f" {response.note}" * bool(response.note)
    if result.chosen_after_look:
        text = f"Had this search been chosen beforehand: {text[0].lower()}{text[1:]}"
    if response.is_nearly_separated(fit):
        text += " Single features already all but decide this outcome, which leaves an interaction little room to show."
    return {
        "power": POWER,
        "measure": response.get_interaction_name(),
        "size": crossover and crossover.size,
        "lower": crossover and crossover.lower,
        "higher": crossover and crossover.higher,
        "text": text,
    }


def _describe_narrowing(result: Result, response: Response, fit: GlmFit) -> str:
    advice = "Fewer pairs lower the bar: one block against another, one chosen feature, or pairs named in advance."
    if result.search.pair_count > 1 and (
        crossover := find_detectable_crossover(result.dataset, response, fit, CONFIRMED_Q)
    ):
        advice += (
            f" For a single pair, a {response.get_interaction_name()} of {format_approximate(crossover.size)} would do."
        )
    return f"{advice} Choose from what you knew beforehand: choosing after a look at these results voids the q-values."


def format_overview_lines(parts: dict[str, Any]) -> list[str]:
    """Format the result of `overview` as plain text, for a terminal or the clipboard."""

    def format_row(row: dict[str, Any]) -> list[str]:
        details = [row["sentence"], row["follow_up_text"]]
        return [f"  {' × '.join(row['features'])}: {row['verdict']}", *(f"    {text}" for text in details if text)]

    groups = parts["group_interactions"]
    effects = [f"  {parts['main_effects_text']}"] + [
        f"  {row['feature']}: {row['direction']} ({format_q_statement(row['q'])})"
        for row in parts["main_effects"][:PRINTED_MAIN_EFFECTS]
    ]
    sections = {
        "Confirmed": [line for row in parts["confirmed"] for line in format_row(row)],
        "Group interactions": [f"  {line}" for line in format_group_lines(groups)] if groups else [],
        f"Features on their own, and the {parts['direction_of']}": effects if parts["tested"] else [],
        "Best leads, unproven": [line for row in parts["leads"] for line in format_row(row)]
        + ([f"  {parts['leads_text']}"] if parts["leads"] else []),
        "What this cohort could have detected": [f"  {parts['detectable']['text']}"] if parts["tested"] else [],
        "Groups of features": [f"  {line}" for line in format_lasso_lines(parts["lasso"])] if parts["lasso"] else [],
        "Notes": [f"  {note}" for note in parts["notes"]],
    }
    lines = [parts["headline"], *filter(None, [parts["warning"], None if parts["tested"] else parts["leads_text"]])]
    for heading, body in sections.items():
        lines += ["", heading, *body] if body else []
    return lines
