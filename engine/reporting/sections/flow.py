"""From the rows and columns of the files to the samples and features that were analysed."""

from collections.abc import Iterator

from engine.data.dataset import Dataset
from engine.reporting.blocks import Block, Heading, Row, Table, Text
from engine.text import format_count

REASON_LABELS = {
    "left out by you": "left out by the analyst",
    "ignored by you": "left out by the analyst",
    "in a class you left out": "in a class that the analyst left out",
}


def build_flow_section(dataset: Dataset, has_id_column: bool) -> Iterator[Block]:
    """Yield the sample and feature flow. `has_id_column` is true if repeated ids were also kept as a column."""
    files = dataset.flow.files
    yield Heading("Samples and features")
    if len(files) > 1 or any(file.repeated for file in files):
        header = ("File", "Samples", "Ids on several rows", "Ids that another file lacks", "Columns")
        counts = ((file.block, file.rows, file.repeated, file.unmatched, file.columns) for file in files)
        rows = tuple(Row((name, *(f"{count:,}" for count in rest))) for name, *rest in counts)
        yield Table("The files that were read.", header, "lrrrr", rows, "The column of ids is not counted.")
    samples, columns = tuple(_build_sample_rows(dataset)), tuple(_build_feature_rows(dataset, has_id_column))
    if any(row.indented for row in samples):
        yield Table("From samples read to samples analysed.", ("", "Samples"), "lr", samples)
    else:
        yield Text(
            f"No sample was left out: all {len(dataset.samples):,}{_format_patient_suffix(dataset)} were analysed."
        )
    if sum(row.indented for row in columns) > 1:
        yield Table("From columns read to features analysed.", ("", "Columns"), "lr", columns)
    else:
        yield Text(f"Every column but the outcome was analysed: {format_count(len(dataset.features), 'feature')}.")
    missing = dataset.features.missing
    if missing.any():
        yield Text(
            f"Not measured: {missing.sum():,} of the {missing.size:,} values analysed, in "
            f"{format_count(int(missing.any(axis=0).sum()), 'feature')}."
        )


def _build_sample_rows(dataset: Dataset) -> Iterator[Row]:
    flow = dataset.flow
    if len(flow.files) > 1:
        first = flow.files[0]
        yield _build_total_row(f"In “{first.block}”", first.rows)
        yield from _build_change_rows("added by the other files", flow.samples - first.rows)
    yield _build_total_row("After joining" if len(flow.files) > 1 else "Read", flow.samples)
    for reason, count in flow.samples_set_aside.items():
        yield from _build_change_rows(REASON_LABELS.get(reason, reason), -count)
    yield _build_total_row(f"Analysed{_format_patient_suffix(dataset)}", len(dataset.samples))


def _format_patient_suffix(dataset: Dataset) -> str:
    return "" if dataset.subjects is None else f" from {format_count(dataset.patient_count, 'patient')}"


def _build_feature_rows(dataset: Dataset, has_id_column: bool) -> Iterator[Row]:
    flow = dataset.flow
    read_count = sum(file.columns for file in flow.files) if flow.files else flow.columns - has_id_column
    yield _build_total_row("Read", read_count)
    yield from _build_change_rows("the ids, kept as a column because they repeat", has_id_column)
    yield from _build_change_rows(
        "in more than one file with the same values", flow.columns - has_id_column - read_count
    )
    excluded = {
        "the outcome": 1,
        "adjusted for": len(dataset.covariates),
        "taxa merged or left out in keeping to one rank": flow.merged_taxa,
    } | dict(flow.columns_set_aside)
    if flow.subject is not None:  # it takes no column if it is the start of the id
        excluded["naming the patient"] = flow.columns - sum(excluded.values()) - len(dataset.features)
    for reason, count in excluded.items():
        yield from _build_change_rows(REASON_LABELS.get(reason, reason), -count)
    yield _build_total_row("Features analysed", len(dataset.features))


def _build_total_row(label: str, count: int) -> Row:
    return Row((label, f"{count:,}"), strong=True)


def _build_change_rows(reason: str, count: int) -> list[Row]:
    return [Row((reason, f"{count:+,}".replace("-", "−")), indented=True)] if count else []
