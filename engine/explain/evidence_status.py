"""The evidence status of a feature set, as text."""

from dataclasses import dataclass

import pandas as pd

from engine.reporting.formatting import format_q_statement
from engine.results.result import Result, format_member_names

Q_MEANING = "q is the share of rows this strong that are expected to be chance, allowing for the whole search."
POST_HOC_CAVEAT = (
    "This search was narrowed after results for these patients had been seen, so its q-values do not hold. "
    "Treat every row as a lead until a second cohort bears it out."
)


@dataclass(frozen=True)
class EvidenceStatus:
    evidence: str  # one of VERDICTS, "untested", or "voided" for a significant set in a post hoc search
    title: str
    reason: str
    pattern: str = ""


def find_tested_row(result: Result, members: tuple[int, ...]) -> pd.Series | None:
    if result.findings is None or len(members) > min(3, result.members.shape[1]):
        return None
    row = result.find_row(members)
    return result.findings.rows.iloc[row] if row is not None and row < len(result.findings.rows) else None


def get_evidence_status(result: Result, members: tuple[int, ...]) -> EvidenceStatus:
    row = find_tested_row(result, members)
    if row is None:
        return EvidenceStatus(
            "untested", "Not tested", f"{_explain_untested(result, members)} What follows may well be chance."
        )
    lead = format_member_names(result.dataset, result.members_of(int(row["lead"]))) if row["lead"] >= 0 else ""
    pattern = row["pattern"] if isinstance(row["pattern"], str) else ""
    return describe_verdict(str(row["evidence"]), row["q"], lead, result.chosen_after_look, pattern)


def describe_verdict(evidence: str, q_value: float, lead: str, is_post_hoc: bool, pattern: str = "") -> EvidenceStatus:
    """Return the status of a tested row. `evidence` is one of VERDICTS, and `lead` names a look-alike's lead."""
    q = format_q_statement(q_value)
    if evidence == "look-alike":
        return EvidenceStatus(evidence, "Look-alike, not a finding", f"It fades once {lead} is allowed for.", pattern)
    if evidence == "candidate":
        return EvidenceStatus(evidence, f"Unproven ({q})", "It does not stand out from chance in this search.", pattern)
    if is_post_hoc:
        return EvidenceStatus("voided", "Unproven: chosen after a look", POST_HOC_CAVEAT, pattern)
    if evidence == "suggestive":
        reason = "It falls short of confirmation, and may be chance."
        return EvidenceStatus(evidence, f"Suggestive, unproven ({q})", reason, pattern)
    reason = "It stands out from chance, allowing for the whole search."
    return EvidenceStatus(evidence, f"Confirmed ({q})", reason, pattern)


def _explain_untested(result: Result, members: tuple[int, ...]) -> str:
    if len(members) > 3:
        return "Sets of four and five get no test."
    if result.findings is None:
        return "This result holds no evidence test."
    return "The evidence test lists no result for this set."
