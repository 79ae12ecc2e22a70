"""What the group tests return."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

GROUP_KINDS = ("group", "cluster", "block", "feature")
TABLE_COLUMNS = ("group_1", "group_2", "p", "q", "evidence")
POST_HOC = "post hoc"  # the verdict of a row that would be confirmed, had its search been chosen beforehand


@dataclass(frozen=True, eq=False)
class GroupFindings:
    """`groups` has a row per group: its `name`, and its `kind`, one of GROUP_KINDS.

    `rows` has a row per pair of groups, best first, with look-alikes right under their lead:

    first, second   row indices into `groups`; the first is from the left side of the search
    p, q, full_test, evidence, lead, level    as in `Findings.rows`, but corrected over the pairs of groups

    `members` defines each group's mean score, and `weights` the two scores that show a fully tested row best:

    group           in `members`: a row index into `groups`
    row, side       in `weights`: an index into `rows`, and 0 for its first group or 1 for its second
    feature         an index into `Dataset.features`
    factor          which of the feature's `Factors`: 0 is the rank or, of a categorical feature, the first level
    weight          of that factor in the score
    """

    groups: pd.DataFrame
    rows: pd.DataFrame
    members: pd.DataFrame
    weights: pd.DataFrame
    pairs_tested: int
    is_post_hoc: bool = False  # the search or the groups were chosen after results had been seen

    @property
    def evidence(self) -> pd.Series:
        """The verdict of each row under the post hoc rule."""
        evidence = self.rows["evidence"]
        return evidence.replace({"confirmed": POST_HOC, "suggestive": "candidate"}) if self.is_post_hoc else evidence

    @property
    def significant_rows(self) -> NDArray[np.intp]:
        """The indices of the rows that are confirmed or, after a look, post hoc."""
        return np.flatnonzero(self.rows["evidence"] == "confirmed")

    def get_names(self, row: int) -> tuple[str, str]:
        names = self.groups["name"]
        return names.iat[self.rows["first"].iat[row]], names.iat[self.rows["second"].iat[row]]

    def build_table(self) -> pd.DataFrame:
        """Return the table `group_interactions`, with TABLE_COLUMNS."""
        names, rows = self.groups["name"].array, self.rows
        columns = names.take(rows["first"]), names.take(rows["second"]), rows["p"], rows["q"], self.evidence
        return pd.DataFrame(dict(zip(TABLE_COLUMNS, columns, strict=True)))
