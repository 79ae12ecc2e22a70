from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from engine.settings_section import Section, define_setting

OutcomeKind = Literal["binary", "classes", "ordinal", "numeric", "survival"]
ColumnType = Literal["number", "category"]
Rank = Literal["phylum", "class", "order", "family", "genus", "species", "as-read"]
Abundance = Literal["relative", "clr", "as-read"]


class DataSettings(Section):
    heading = "Data"

    outcome: str | None = define_setting(
        None, "Outcome", "The column to explain, such as a diagnosis or a severity score."
    )
    time: str | None = define_setting(
        None,
        "Follow-up time",
        "For survival: the column with the time, or the date, of the event or the last contact. Detected if not given.",
    )
    start: str | None = define_setting(
        None, "Start date", "For survival from dates: the column with the date of entry. Detected if not given."
    )
    last_contact: str | None = define_setting(
        None,
        "Last contact",
        "For survival: the column that ends follow-up if only events have a follow-up time. Detected if not given.",
    )
    outcome_type: OutcomeKind | None = define_setting(
        None,
        "Outcome type",
        "Two or more classes, ordered grades, a number or survival. Detected if not given.",
    )
    event: str | None = define_setting(
        None, "Event", "The outcome level that counts as a case. If no level reads so, FeatInt asks where it can."
    )
    outcome_order: tuple[str, ...] = define_setting(
        (), "Order of grades", "The outcome's levels from lowest to highest. Makes the outcome ordinal."
    )
    log_outcome: bool = define_setting(False, "Log the outcome", "Analyse the natural logarithm of a numeric outcome.")
    treatment: str | None = define_setting(
        None, "Treatment", "For a trial: the column with each patient's arm. The search is then treatment × feature."
    )
    reference: str | None = define_setting(
        None, "Reference arm", "The arm that each other arm is compared with. Guessed from a name such as placebo."
    )
    subgroups: tuple[str, ...] = define_setting(
        (), "Subgroups", "For a trial: prespecified features whose subgroups are listed however they come out."
    )
    cohort: str | None = define_setting(
        None, "Cohort", "The column that names the study, site or batch; samples are compared within each. Detected."
    )
    detect_cohort: bool = define_setting(
        True, "Detect the cohort", "Adjust for any column that is named as a study, a site or a batch.", advanced=True
    )
    covariates: tuple[str, ...] = define_setting(
        (), "Adjust for", "Columns, such as age or sex, whose effect is removed before interactions are tested."
    )
    subject: str | None = define_setting(
        None, "Subject", "The column that names the patient, if patients have several rows."
    )
    independent: bool = define_setting(
        False,
        "Rows are independent",
        "Treat each row as another patient, even if an id or a column looks like a patient's code on several rows.",
        advanced=True,
    )
    groups: dict[str, str | tuple[str, ...]] = define_setting(
        {}, "Groups", "The group of each feature, such as its family or pathway. A feature may have several."
    )

    blocks: dict[str, str] = define_setting(
        {},
        "Blocks",
        "The block of a column, of a range of columns (FIRST..LAST) or of a whole block. "
        "If not given: its file, with taxa and nutrients apart.",
    )
    ignore: tuple[str, ...] = define_setting((), "Ignore", "Columns or blocks to keep out of the analysis.")
    include: tuple[str, ...] = define_setting(
        (), "Include", "Columns to use as features although they look like names, dates, record numbers or endpoints."
    )
    types: dict[str, ColumnType] = define_setting({}, "Types", "Columns to treat as a number or as a category.")
    column_missing: dict[str, str] = define_setting(
        {}, "Missing codes", "For a column, the values that mean “not measured”, separated by semicolons: 9;99."
    )
    leave_out_samples: tuple[str, ...] = define_setting((), "Leave out samples", "The ids of samples not to analyse.")
    leave_out_classes: tuple[str, ...] = define_setting(
        (), "Leave out classes", "Outcome levels, such as QC, whose samples are not analysed."
    )
    max_missing: float = define_setting(
        0.5, "Most gaps allowed", "A feature with a larger share of gaps is set aside.", advanced=True, ge=0, le=0.95
    )

    rank: dict[str, Rank] = define_setting(
        {}, "Taxonomic rank", "For a microbiome block, the one rank to analyse. If not given: genus or species."
    )
    abundance: dict[str, Abundance] = define_setting(
        {},
        "Abundance",
        "For a microbiome block: each taxon's share of its sample (the default), the centred log-ratio, or as read.",
    )
    prevalence: dict[str, Annotated[float, Field(ge=0, le=1)]] = define_setting(
        {}, "Prevalence", "For a microbiome block, the share of samples a taxon must occur in. If not given: 0.1."
    )
    log: tuple[str, ...] = define_setting((), "Logarithm", "Columns or blocks to analyse as natural logarithms.")
    energy: dict[str, str] = define_setting(
        {}, "Adjust for energy", "For a block of nutrients, the column of total energy intake to adjust them for."
    )

    @field_validator("groups", mode="before")
    @classmethod
    def _normalise_labels(cls, groups: Any) -> Any:
        """Convert NumPy and pandas labels to Python values. A missing value means no group."""
        if not hasattr(groups, "items"):
            return groups
        labels = {feature: label.tolist() if hasattr(label, "tolist") else label for feature, label in groups.items()}
        return {
            feature: () if label is None or (label == label) is not True else label for feature, label in labels.items()
        }
