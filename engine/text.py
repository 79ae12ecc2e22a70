"""Format counts, lists and names for notes and messages."""

from collections.abc import Iterable, Sequence


def format_count(count: int, noun: str, plural: str = "") -> str:
    """Return “1 row” or “1,200 rows”. `plural` defaults to `noun` with an s."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_list(names: Sequence[str], max_count: int = 5, total: int | None = None) -> str:
    """Quote the first `max_count` of `names`, and count the rest of `total`, which defaults to `len(names)`."""
    shown = ", ".join(f"“{name[:80]}”" for name in names[:max_count])
    remaining = (len(names) if total is None else total) - len(names[:max_count])
    return f"{shown} and {remaining:,} more" if remaining else shown


def format_number_exactly(value: float) -> str:
    """Return the shortest text that round-trips to `value`; "" for NaN."""
    return "" if value != value else repr(float(value)).removesuffix(".0")


def deduplicate_names(names: Iterable[str]) -> tuple[str, ...]:
    """Keep the first occurrence of each name, and number the duplicates: Na, Na (2)."""
    unique = list(names)
    taken = set(unique)
    if len(taken) < len(unique):
        occurrence_counts: dict[str, int] = {}
        for index, name in enumerate(unique):
            occurrence_counts[name] = occurrence_counts.get(name, 0) + 1
            if occurrence_counts[name] > 1:
                while f"{name} ({occurrence_counts[name]})" in taken:
                    occurrence_counts[name] += 1
                unique[index] = f"{name} ({occurrence_counts[name]})"
                taken.add(unique[index])
    return tuple(unique)
