"""The part of the methods paragraph that tells how the table was prepared."""

from collections import Counter
from collections.abc import Iterator, Sequence

from engine.data.dataset import Dataset
from engine.data.study import Study
from engine.data.transforms import Transform
from engine.io.type_inference import ABOVE, BELOW, ERRORS, MISSING_CODE, UNREADABLE
from engine.preprocessing import ID_STEM
from engine.preprocessing.columns import POOLED
from engine.preprocessing.endpoints import find_endpoints
from engine.preprocessing.microbiome import DEFAULT_PREVALENCE
from engine.reporting.formatting import join_items
from engine.reporting.references import References
from engine.settings import Settings
from engine.text import format_count

CELL_TREATMENTS = (
    (BELOW, "Cells below a detection limit were counted as low"),
    (ABOVE, "Cells above a limit were counted as high"),
    (ERRORS, "Cells with a spreadsheet error were counted as missing"),
    (UNREADABLE, "Cells with words in place of a number were counted as missing"),
    (MISSING_CODE, "Cells with a missing code were counted as missing"),
)


def join_quoted(names: Sequence[str], max_items: int = 6) -> str:
    return join_items([f"“{name}”" for name in names], max_items=max_items)


def describe_preprocessing(study: Study, dataset: Dataset, settings: Settings, cite: References) -> Iterator[str]:
    features, flow = dataset.features, dataset.flow
    yield f"The outcome was {dataset.outcome.family.describe_outcome()}."
    if (follow_up := find_endpoints(study, settings).follow_up) and follow_up.start:
        yield f"Follow-up ran from “{follow_up.start}” to “{follow_up.time}”."
    if follow_up and follow_up.last_contact:
        yield f"Patients without “{follow_up.time}” were censored at “{follow_up.last_contact}”."
    if settings.log_outcome:
        yield f"It was the natural logarithm of “{settings.outcome}”, with any zero as half the smallest value."
    if settings.leave_out_classes:
        yield f"Samples with the outcome {join_quoted(settings.leave_out_classes)} were left out."
    cohort = format_count(dataset.patient_count, "patient")
    if dataset.subjects is not None:
        subject_key = {ID_STEM: "the start of their ids", None: "identical features"}.get(
            flow.subject, f"“{flow.subject}”"
        )
        cohort = f"{format_count(len(dataset.samples), 'sample')} from {cohort}, grouped by {subject_key}"
    yield f"The analysis covered {format_count(len(features), 'feature')} in {cohort}."
    if settings.independent:
        yield "Each row was declared to be another patient."
    if len(dataset.covariates):
        covariates = join_items(dataset.covariates.names, max_items=30)
        yield f"Adjustment was for {covariates}; samples that lacked a covariate were left out."
    yield from _describe_parsing(study, settings)
    if settings.blocks:
        yield (
            f"Columns were assigned by hand to the blocks {join_quoted(list(dict.fromkeys(settings.blocks.values())))}."
        )
    for block in dict.fromkeys(features.blocks):
        yield from _describe_taxa(dataset, settings, block, cite)
    transforms = (*features.transforms, *dataset.covariates.transforms)
    if logged := sum(Transform.LOG in transform for transform in transforms):
        yield (
            f"Natural logarithms were taken of {format_count(logged, 'column')}, with zeros as half the smallest value."
        )
    if adjusted := sum(Transform.ENERGY_ADJUSTED in transform for transform in transforms):
        energy = join_quoted(list(dict.fromkeys(settings.energy.values())))
        yield (
            f"The residual method {cite('willett')} was used to adjust {format_count(adjusted, 'feature')} for energy "
            f"intake ({energy})."
        )
    if any(POOLED in levels for levels in features.levels.values()):
        yield "Rare levels of categorical features were pooled."
    yield f"A feature was set aside if it was constant or over {settings.max_missing:.0%} empty."
    if features.missing.any():
        yield "Other gaps were filled with the feature's median or commonest level, blind to the outcome."


def _describe_parsing(study: Study, settings: Settings) -> Iterator[str]:
    if repairs := sum(len(source.repairs) for source in study.sources if source.used.repair_ids):
        yield f"Files were joined on {format_count(repairs, 'id')} that differed only in spelling."
    column_counts = Counter(remark.code for remarks in study.remarks.values() for remark in remarks)
    for remark, sentence in CELL_TREATMENTS:
        if column_count := column_counts[remark.code]:
            yield f"{sentence} (in {format_count(column_count, 'column')})."
    if settings.column_missing:
        yield f"Codes for “not measured” were declared for {join_quoted(list(settings.column_missing))}."
    for kind, plural in (("number", "numbers"), ("category", "categories")):
        if names := [name for name, declared_type in settings.types.items() if declared_type == kind]:
            yield f"The values of {join_quoted(names)} were treated as {plural}."


def _describe_taxa(dataset: Dataset, settings: Settings, block: str, cite: References) -> Iterator[str]:
    features = dataset.features
    transforms = Counter(
        transform
        for transform, feature_block in zip(features.transforms, features.blocks, strict=True)
        if feature_block == block
    )
    steps = []
    if rank := dataset.flow.ranks.get(block):
        steps.append(f"analysed at {rank} level")
    if any(Transform.CLR in transform for transform in transforms):
        steps.append(f"expressed as centred log-ratios {cite('aitchison')}, with zeros as half the smallest share")
    elif any(Transform.RELATIVE in transform for transform in transforms):
        steps.append("expressed as relative abundances")
    file = (features.files or features.blocks)[features.blocks.index(block)]
    prevalence = settings.prevalence.get(block, settings.prevalence.get(file, DEFAULT_PREVALENCE))
    is_untransformed = [
        feature_block == block and not transform
        for transform, feature_block in zip(features.transforms, features.blocks, strict=True)
    ]
    fitted = dataset.preprocessor.taxon_transforms if dataset.preprocessor else ()
    is_taxa = any(transform.block == block for transform in fitted)
    if prevalence and (
        steps or (is_taxa and not (features.values[:, is_untransformed] < 0).any())
    ):  # or none was filtered
        steps.append(f"kept if found in at least {100 * prevalence:g}% of samples")
    if steps:
        yield f"The taxa of “{block}” were {join_items(steps)}."
