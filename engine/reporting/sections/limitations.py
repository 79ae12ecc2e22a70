"""The limitations section of the report."""

from collections.abc import Collection, Iterator

from engine.explain import Replication
from engine.messages import UNUSED_SETTING
from engine.preprocessing.outcome import QUALITY_CONTROL
from engine.reporting.formatting import join_items
from engine.reporting.sections.masking import MaskedResult
from engine.text import format_count


def list_limitations(
    masked_result: MaskedResult, replication: Replication | None, covered_codes: Collection[str]
) -> Iterator[str]:
    """Yield the limitations. Parsing and preprocessing notes are excluded, as they quote ids and cells."""
    result = masked_result.result
    dataset, findings = result.dataset, result.findings
    names = join_items(dataset.covariates.names)
    adjustment = f"Adjustment was only for {names}." if names else "No covariate was adjusted for."
    yield f"All results are associations, and do not show cause. {adjustment}"
    yield from dataset.outcome.family.list_limitations()
    if controls := list(filter(QUALITY_CONTROL.fullmatch, dataset.outcome.levels)):
        yield (
            f"The class {join_items([f'“{level}”' for level in controls])} looks like quality "
            "controls, but was analysed."
        )
    if findings is not None:
        yield "That a set was not confirmed does not show that it has no interaction."
    if findings is not None and len(result.rows_to_check):
        if replication is None:
            yield "The interactions were found in one cohort, and have not been checked in another."
        yield (
            "Whether two effects interact depends on the scale: risks that add as probabilities, for example, "
            "interact as log-odds."
        )
        look_alikes = int(findings.rows["lead"].isin(result.rows_to_check).sum())
        yield "A feature that closely follows a true member of an interaction can take its place." + (
            f" Here {format_count(look_alikes, 'further set')} stood out until a reported one was allowed for."
            if look_alikes
            else ""
        )
    if result.search.is_narrowed and not result.chosen_after_look and findings is not None:
        yield "The q-values allow for the narrowed search alone. They hold only if it was chosen before any results."
    if result.settings.order > 3:
        yield "Sets of four or more features were not tested."
    if masked_result.replacements:
        names = join_items([f"“{name}”" for name in masked_result.replacements])
        yield f"The levels of {names} could identify people, so they are shown as numbers: #1, #2 and so on."
    yield from (note for note in result.method_messages if note.code not in {*covered_codes, UNUSED_SETTING})
