"""Classify columns by name."""

import re
import unicodedata
from functools import lru_cache

PERSON = (
    "subject|subj|patient|(pat|pt)(?= ?[in])|participant|person|individual|donor|host|mouse|animal|volunteer|child"
    "|infant|proband|paciente"
)
ENTITY = f"{PERSON}|sample|specimen|record|case|study|row|chart|hospital|lab|accession|serial|family|household"
ID_SUFFIX = "id|ids|identifier|no|nr|num|number|code|name|key"
SAMPLE_ID = re.compile(
    rf"(({ENTITY}) ?)+({ID_SUFFIX})?|samples|(.* )?(id|identifier)|id .*|usubjid|[psu]id|eid|seqn|mrn|geo accession"
    r"|.*(患者|被験者|症例|検体|样本|病例|受试者).*(id|番号|编号|号)|患者|被験者|検体|样本|.*(番号|编号)|(住院|门诊|病案)号"
    r"|(medical record|nhs|insurance|registration|screening|randomi[sz]ation|enroll?ment|tube) (no|nr|num|number)"
    r"|(fall|studien|patienten|probanden|proben|labor) ?(nummer|nr)"
)
SUBJECT_ID = re.compile(
    rf"(.* )?({PERSON}) ?({ID_SUFFIX})|({PERSON})s?|(record|study|case|family|household|twin|pair) ?id|id"
    r"|usubjid|pid|mrn|seqn|.*(患者|被験者|受试者)(id|番号|编号)?"
)
FEATURE_ID = re.compile(
    r"(otu|asv|feature|gene|probe( ?set)?|taxon|metabolite|compound|analyte|protein|peak|variable|nutrient|pathway)s?"
    r"( ?(id|ids|name|symbol))?|clade name|id ref|taxa|taxonomy|biochemical|genus|species"
)
CAMEL_CASE_BOUNDARY, WORD = re.compile(r"(?<=[a-z])(?=[A-Z])"), re.compile(r"[^\W_]+")
NOT_AN_ID = re.compile(r"case|family|hospital|lab|study|child|household|chart")


@lru_cache(maxsize=1 << 16)
def normalize_name(name: str) -> str:
    """Return `name` as lower-case words: “SampleID”, “#sample-id” and “SAMPLE_ID” all give “sample id”."""
    spaced = CAMEL_CASE_BOUNDARY.sub(" ", unicodedata.normalize("NFKC", name))
    return " ".join(WORD.findall(spaced.casefold()))


def mask_digits(cell: str) -> str:
    """Replace each run of digits with 9, so that ids of one series, such as S1 and S208, are equal."""
    return re.sub(r"\d+", "9", cell)


def is_id_heading(name: str) -> bool:
    words = normalize_name(name)
    return bool(SAMPLE_ID.fullmatch(words)) and not NOT_AN_ID.fullmatch(words) and not FEATURE_ID.fullmatch(words)


def is_subject_heading(name: str) -> bool:
    return bool(SUBJECT_ID.fullmatch(normalize_name(name)))


def is_feature_id_heading(name: str) -> bool:
    """Whether `name`, as the first header cell, marks the rows as features. In German, “Probe” means sample."""
    words = normalize_name(name)
    return bool(FEATURE_ID.fullmatch(words)) and words not in ("probe", "probe id", "probe name")
