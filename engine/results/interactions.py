"""The interactions table, merged from the evidence test's rows and the forest's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.data.search_space import MAX_ROWS, NO_MEMBER
from engine.methods.evidence.result import Findings
from engine.methods.forest.scoring import Scores

Members = NDArray[np.int32]

SCORE_COLUMNS = ("score", "observed", "expected", "sd")
RESERVED_FOREST_ROWS = 100_000  # in a full list, so that sorting by score still finds the best scores
MAX_TESTED_ORDER = 3
UNTESTED = "untested"  # in place of a pattern


def get_tested_members(findings: Findings | None, order: int) -> Members:
    members = np.full((len(findings.rows) if findings else 0, max(order, MAX_TESTED_ORDER)), NO_MEMBER, np.int32)
    if findings:
        members[:, :MAX_TESTED_ORDER] = findings.rows[["member_1", "member_2", "member_3"]]
    return members


def merge_rows(
    findings: Findings | None, scores: Scores | None, order: int
) -> tuple[Findings | None, Members, NDArray[np.integer]]:
    """Return the possibly truncated findings, the members (rows, width), and each row's index in `scores`, or -1.

    Tested sets come first, by evidence, then the others by score.
    """
    tested = get_tested_members(findings, order)
    if scores is None:
        return findings, tested, np.full(len(tested), -1)
    retained_count = len(tested)
    others = _find_remaining_rows(scores, retained_count)
    if retained_count + len(others) > MAX_ROWS and findings and retained_count > MAX_ROWS - RESERVED_FOREST_ROWS:
        retained_count = MAX_ROWS - RESERVED_FOREST_ROWS
        findings, others = (
            replace(findings, rows=findings.rows.iloc[:retained_count]),
            _find_remaining_rows(scores, retained_count),
        )
    others = others[np.argsort(-scores.score[others], kind="stable")[: MAX_ROWS - retained_count]]
    padding = ((0, 0), (0, tested.shape[1] - order))
    members = np.concatenate(
        [tested[:retained_count], np.pad(scores.members[others], padding, constant_values=NO_MEMBER)]
    )
    return findings, members, np.concatenate([scores.requested_rows[:retained_count], others])


def _find_remaining_rows(scores: Scores, tested: int) -> NDArray[np.intp]:
    """The rows of `scores` that are not among the first `tested` sets by evidence."""
    is_other = np.ones(len(scores.score) + 1, bool)  # the sentinel at index -1 absorbs sets without a score
    is_other[scores.requested_rows[:tested]] = False
    return np.flatnonzero(is_other[:-1])


def build_score_table(
    names: Sequence[str], members: Members, scores: Scores | None, rows: NDArray[np.integer]
) -> pd.DataFrame:
    columns = {f"feature_{k}": _take_labels(names, member) for k, member in enumerate(members.T, 1)}
    for name in SCORE_COLUMNS:
        columns[name] = np.append(getattr(scores, name) if scores else [], np.nan)[rows]
    return pd.DataFrame(columns, copy=False)


def build_interaction_table(
    names: Sequence[str],
    findings: Findings | None,
    scores: Scores | None,
    signs: NDArray[np.int8] | None,
    order: int,
) -> tuple[Findings | None, Members, pd.DataFrame]:
    findings, members, score_rows = merge_rows(findings, scores, order)
    table = build_score_table(names, members, scores, score_rows)
    if signs is None:
        table["sign"] = _take_labels([""], np.zeros(len(table), int))
    else:
        table["sign"] = _take_labels("-0+", np.sign(np.append(signs, 0)[members].sum(axis=1)) + 1)

    others = members[len(findings.rows) if findings else 0 :]
    is_untested = (others[:, MAX_TESTED_ORDER:] != NO_MEMBER).any(axis=1) | (findings is None)
    no_evidence = np.where(is_untested, np.nan, 1.0)  # the others are too weak for the evidence test's own list
    verdicts = pd.DataFrame(
        {
            "p": no_evidence,
            "q": no_evidence,
            "evidence": _take_labels(["candidate"], np.zeros(len(others), int)),
            "pattern": _take_labels(["", UNTESTED], is_untested.astype(int)),
        }
    )
    if findings:
        tested = findings.rows[verdicts.columns].astype(verdicts.dtypes)
        verdicts = pd.concat([tested, verdicts], ignore_index=True)
    return findings, members, pd.concat([table, verdicts], axis="columns")


def _take_labels(labels: Sequence[str], positions: NDArray[np.integer]) -> pd.api.extensions.ExtensionArray:
    """Return `labels[positions]` without creating a Python string per row; -1 gives a missing value."""
    return pd.array(list(labels), dtype="str").take(positions, allow_fill=True)
