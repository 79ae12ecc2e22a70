"""What the report builder and a method exchange."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from engine.explain import Explanation, Replication
from engine.reporting.blocks import Block
from engine.reporting.references import References
from engine.results import Result


@dataclass(frozen=True, eq=False)
class ReportContext:
    result: Result  # with identifying levels masked
    overview: Mapping[str, Any]
    explanations: Sequence[Explanation]  # of `result.rows_to_check`
    replication: Replication | None
    cite: References


@dataclass(frozen=True, eq=False)
class MethodReport:
    paragraphs: Mapping[str, Iterable[str]]  # sentences by topic; generators, so that citations number in text order
    opening: Iterable[Block] = ()  # for the first page
    section: Iterable[Block] = ()
    features: Mapping[str, Sequence[str]] = field(default_factory=dict)  # for the cohort table, by heading
    secondary_features: Mapping[str, Sequence[str]] = field(default_factory=dict)  # listed after the candidates
    covered_codes: Collection[str] = ()  # of notes that `section` states, and the limitations therefore omit
    libraries: Mapping[str, str] = field(default_factory=dict)  # display names of further packages used
