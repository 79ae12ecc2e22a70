"""What is shown and said about the group tests."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from engine.data.dataset import Columns
from engine.data.transforms import Transform
from engine.explain.evidence_status import EvidenceStatus, describe_verdict
from engine.explain.explanation import Explanation, build_explanation
from engine.methods.evidence.groups.contributions import GroupScore, compute_group_scores
from engine.methods.evidence.groups.result import GroupFindings
from engine.parallel import Workers, open_workers
from engine.reporting.formatting import join_items, shorten_names
from engine.results.result import Result
from engine.results.splits import split_feature
from engine.text import format_count

MAX_SUMMARIZED = 10
MAX_NAMED_MEMBERS = 3
MIN_CARRIER_Z = 2.0
DESCRIPTIVE = (
    "Descriptive, not a test: the members were ranked after their groups had been selected, and correlated members "
    "stand in for each other."
)
GROUPS_POST_HOC = (
    "The search or the groups were chosen after results for these patients had been seen, so the q-values of the "
    "group tests do not hold."
)


@dataclass(frozen=True, eq=False)
class GroupExplanation:
    """`members` has a row per listed member, by group and descending magnitude of z: group, member, weight, z."""

    explanation: Explanation  # of a data set whose two features are the groups' scores
    definitions: tuple[str, ...]  # a sentence on each score
    members: pd.DataFrame
    carriers: str  # a sentence on the members with the largest z


def explain_group_pair(result: Result, row: int, workers: Workers) -> GroupExplanation:
    """Explain the row with index `row` of `result.group_interactions`."""
    findings, dataset = result.group_findings, result.dataset
    assert findings is not None
    names, scores = findings.get_names(row), compute_group_scores(dataset, findings, row, workers)
    columns = _build_score_columns(dataset.features, names, scores)
    splits, tables, definitions, carriers = [], [], [], []
    for side, (name, score) in enumerate(zip(names, scores, strict=True)):
        if _is_single(score):
            factor = score.members.loc[score.members["weight"].abs().idxmax()]
            splits.append(split_feature(columns, side, factor["lower"], factor["upper"]))
            continue
        splits.append(split_feature(columns, side))
        table = pd.DataFrame({"group": name, "member": _name_members(dataset.features, score.members)})
        tables.append(table.join(score.members[["weight", "z"]]).dropna())
        definitions.append(_define_score(name, score.members["weight"]))
        if strongest := tables[-1].loc[tables[-1]["z"].abs() >= MIN_CARRIER_Z, "member"].tolist():
            carriers.append(f"{join_items(strongest[:MAX_NAMED_MEMBERS])} in {name}")
    splits = [replace(split, name=name) for split, name in zip(splits, shorten_names(columns.names), strict=True)]
    level = findings.rows["level"].iat[row]
    explanation = build_explanation(
        replace(dataset, features=columns, groups={}, lineages={}),
        tuple(splits),
        get_group_status(findings, row),
        dataset.outcome.levels[level] if level >= 0 else None,
    )
    notes = tuple(note.replace("Each feature is cut", "Each score is cut") for note in explanation.notes)
    return GroupExplanation(
        replace(explanation, notes=notes),
        tuple(definitions),
        pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["group", "member", "weight", "z"]),
        f"Clearest in (descriptive): {'; '.join(carriers)}." if carriers else "No single member stands out.",
    )


def get_group_status(findings: GroupFindings, row: int) -> EvidenceStatus:
    evidence, q, lead = (findings.rows[column].iat[row] for column in ("evidence", "q", "lead"))
    lead_name = " × ".join(findings.get_names(lead)) if lead >= 0 else ""
    status = describe_verdict(evidence, q, lead_name, findings.is_post_hoc)
    return replace(status, reason=GROUPS_POST_HOC) if status.evidence == "voided" else status


def format_verdict(evidence: str) -> str:
    """Return a value of the column `evidence` as a journal would print it."""
    return {"confirmed": "significant", "candidate": "not significant"}.get(evidence, evidence)


def describe_group_count(findings: GroupFindings) -> str:
    """Return the sentence that sums up the group tests."""
    count, searched = len(findings.significant_rows), format_count(findings.pairs_tested, "group interaction")
    if not count and findings.pairs_tested == 1:
        return "The one group interaction tested is not significant."
    if not count:
        return f"None of {searched} tested is significant at a 5% false discovery rate."
    if findings.is_post_hoc:
        return f"{count:,} of {searched} tested would be significant, but the analysis is post hoc."
    return f"{count:,} of {searched} tested {'is' if count == 1 else 'are'} significant at a 5% false discovery rate."


def summarize_group_tests(result: Result) -> dict[str, Any] | None:
    """Return the overview's part on the group tests, ready for JSON; None if there were none."""
    if (findings := result.group_findings) is None:
        return None
    leads = np.flatnonzero(findings.rows["evidence"].isin(["confirmed", "suggestive"]))
    with open_workers(1) as workers:
        rows = [_summarize_row(result, findings, row, workers) for row in leads[:MAX_SUMMARIZED].tolist()]
    return {
        "headline": describe_group_count(findings),
        "tested_count": findings.pairs_tested,
        "confirmed_count": int((findings.evidence == "confirmed").sum()),
        "warning": GROUPS_POST_HOC if findings.is_post_hoc else None,
        "leads": rows,
    }


def format_group_lines(summary: dict[str, Any]) -> list[str]:
    """Return the plain text of `summarize_group_tests`."""
    lines = [*filter(None, [summary["headline"], summary["warning"]])]
    for lead in summary["leads"]:
        lines += [f"{' × '.join(lead['groups'])}: {lead['verdict']}", *(f"  {text}" for text in lead["sentences"])]
    return lines


def _summarize_row(result: Result, findings: GroupFindings, row: int, workers: Workers) -> dict[str, Any]:
    status, sentences = get_group_status(findings, row), []
    if findings.rows["evidence"].iat[row] == "confirmed":
        explained = explain_group_pair(result, row, workers)
        sentences += [explained.explanation.sentence, explained.carriers]
    if look_alikes := [
        " × ".join(findings.get_names(other)) for other in findings.rows.index[findings.rows["lead"] == row]
    ]:
        sentences.append(
            f"Look-alikes, which it may stand in for: {join_items(look_alikes, max_items=MAX_NAMED_MEMBERS)}."
        )
    return {
        "groups": list(findings.get_names(row)),
        "row": row,
        "evidence": findings.evidence.iat[row],
        "verdict": status.title,
        "p": float(findings.rows["p"].iat[row]),
        "q": float(findings.rows["q"].iat[row]),
        "sentences": sentences,
    }


def _is_single(score: GroupScore) -> bool:
    return score.members["feature"].nunique() == 1


def _build_score_columns(features: Columns, names: tuple[str, str], scores: list[GroupScore]) -> Columns:
    """Return a column for each group: its score or, for a single feature, that feature as measured."""
    parts = []
    levels: dict[int, tuple[str, ...]] = {}
    for side, (name, score) in enumerate(zip(names, scores, strict=True)):
        members = score.members["feature"].to_numpy()
        missing, first = features.missing[:, members].all(axis=1), members[0]
        if not _is_single(score):
            parts.append((f"{name} score", score.values, missing, Transform.NONE))
            continue
        parts.append((features.names[first], features.values[:, first], missing, features.transforms[first]))
        levels |= {side: features.levels[first]} if first in features.levels else {}
    column_names, values, missing_masks, transforms = zip(*parts, strict=True)
    return Columns(column_names, np.array(values).T, np.array(missing_masks).T, levels, ("", ""), transforms)


def _name_members(features: Columns, members: pd.DataFrame) -> list[str]:
    return [
        features.names[feature] + (f": {features.levels[feature][int(upper)]}" if feature in features.levels else "")
        for feature, upper in zip(members["feature"], np.nan_to_num(members["upper"], posinf=0), strict=True)
    ]


def _define_score(name: str, weights: pd.Series) -> str:
    added, subtracted = int((weights > 0).sum()), int((weights < 0).sum())
    if np.ptp(weights[weights != 0].abs()) > 1e-6:
        return f"The {name} score is a weighted sum of the ranks of its {len(weights):,} members."
    if subtracted:
        return f"The {name} score adds the ranks of {added:,} of its members and subtracts those of {subtracted:,}."
    members = f"its {added:,}" if added == len(weights) else f"{added:,} of its {len(weights):,}"
    return f"The {name} score is the mean rank of {members} members."
