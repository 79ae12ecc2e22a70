"""Interpretation of a result: one interaction's explanation, the overview, and replication in a second cohort."""

from engine.explain.explanation import Explanation, explain
from engine.explain.replication import Replication, check_in_second_cohort
from engine.explain.summary import format_overview_lines, overview

__all__ = ["Explanation", "Replication", "check_in_second_cohort", "explain", "format_overview_lines", "overview"]
