"""Report sections on univariable associations and on the top non-significant feature sets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.reporting.blocks import Block, Heading, Picture, Row, Table, Text, capitalise_first
from engine.reporting.formatting import format_number, format_q_value
from engine.reporting.sections.masking import MaskedResult
from engine.results import Result, format_member_names

MAX_CANDIDATES = 10
MAX_NAMED_PAIRS = 100
MAX_CANDIDATE_P = 0.5
MAX_MAIN_EFFECTS = 10


def build_main_effects_section(masked_result: MaskedResult, summary: dict[str, Any]) -> Iterator[Block]:
    """Yield the univariable section. `summary` is the overview of a result with an evidence test."""
    yield Heading("Features on their own")
    effects, count = summary["main_effects"][:MAX_MAIN_EFFECTS], summary["main_effect_count"]
    yield Text(summary["main_effects_text"], keep_with_next=bool(effects))
    if effects:
        rows = (
            Row(
                (
                    row["feature"],
                    masked_result.redact_phrase(row["direction"], [row["feature"]]),
                    format_number(row["p"], 2),
                    format_q_value(row["q"]),
                )
            )
            for row in effects
        )
        title = "The nearest, all unproven" if not count else "Features that stand out on their own"
        caption = title + (f": the clearest {len(effects)} of {count:,}." if count > len(effects) else ".")
        yield Table(caption, ("Feature", capitalise_first(summary["direction_of"]), "p", "q"), "llrr", tuple(rows))


def select_candidate_rows(result: Result) -> NDArray[np.intp]:
    """Return the indices of the top rows that are neither reported interactions nor look-alikes of another."""
    is_candidate = (result.interactions["evidence"] != "look-alike").to_numpy(copy=True)
    is_candidate[result.rows_to_check] = False
    if result.search.named is not None:  # prespecified pairs are reported whatever their p-value
        return np.flatnonzero(is_candidate)[:MAX_NAMED_PAIRS]
    rows = np.flatnonzero(is_candidate)[:MAX_CANDIDATES]
    is_reportable = ~(result.interactions["p"].to_numpy()[rows] > MAX_CANDIDATE_P)
    return rows[is_reportable] if is_reportable.any() else rows


def build_candidates_section(masked_result: MaskedResult, summary: dict[str, Any]) -> Iterator[Block]:
    result = masked_result.result
    rows = select_candidate_rows(result)
    if not len(rows):
        return
    yield Heading("Top candidates: not findings")
    status = "tested" if result.findings is None else "confirmed"
    reason = "A search of pure noise also has its best rows."
    if result.findings is not None and result.findings.was_cut_short:
        reason = "The test had reached the most interactions that it can tell apart, so some may be real."
    yield Text(f"None of these was {status}. {reason}", "caution", keep_with_next=True)
    yield _build_candidate_table(masked_result, rows)
    for lead in summary["leads"]:
        if lead["follow_up_patients"]:
            yield Text(lead["follow_up_text"], lead=f"{' × '.join(lead['features'])}.")
    if summary["leads"]:
        yield Text(summary["leads_text"])
    if result.scored:
        yield Picture(
            "scores",
            "The highest forest scores of unconfirmed sets: how much more often their features share a branch of a "
            "tree than shuffling predicts. The score is no test"
            + ("." if result.settings.model == "interaction" else ": features that each matter alone also score high."),
        )


def _build_candidate_table(masked_result: MaskedResult, rows: NDArray[np.intp]) -> Table:
    result = masked_result.result
    table = result.interactions.iloc[rows]
    columns = {"Features": [format_member_names(result.dataset, result.members_of(row)) for row in rows]}
    notes = []
    if result.findings is not None:
        notes.append("p makes no allowance for the size of the search. The order follows p as the test weights it.")
        columns["Verdict"] = ["suggestive" if verdict == "suggestive" else "unproven" for verdict in table["evidence"]]
        columns["p"] = [format_number(p, 2) for p in table["p"]]
        if not (result.chosen_after_look or result.findings.was_cut_short):
            columns["q"] = [format_q_value(q) for q in table["q"]]
    if result.scored:
        columns["Forest score"] = [format_number(score) for score in table["score"]]
        notes += ["A dash: the forest gives no score."] * bool(table["score"].isna().any())
    return Table(
        f"The best unconfirmed sets, by {'forest score' if result.findings is None else 'evidence'}.",
        tuple(columns),
        "".join("l" if title in ("Features", "Verdict") else "r" for title in columns),
        tuple(map(Row, zip(*columns.values(), strict=True))),
        " ".join(notes),
    )
