"""The immutable result of a run."""

from engine.results.result import Result, format_member_names, get_table_names

__all__ = ["Result", "format_member_names", "get_table_names"]
