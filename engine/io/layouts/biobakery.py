"""Conventions of MetaPhlAn's and HUMAnN's output."""

import re

import numpy as np

from engine.data.lineages import is_taxon_name
from engine.data.name_patterns import normalize_name
from engine.io.layout import Layout
from engine.io.raw_table import RawTable
from engine.messages import Message
from engine.text import format_count

METAPHLAN_PROFILE = "MetaPhlAn profile"
HUMANN_REMAINDERS = ("UNMAPPED", "UNINTEGRATED", "UNGROUPED", "READS_UNMAPPED")
STRATUM = re.compile(r"([^|]+)\|(g__[^|]+|s__[^|]+|unclassified)")
PROFILE_SUFFIX = re.compile(r"([._](taxonomic_)?profiled?|[._]metaphlan.*)?(\.(txt|tsv))?(\.gz|\.zip)?$", re.I)


def is_humann_heading(name: str) -> bool:
    return normalize_name(name) in ("pathway", "gene family")


def remove_strata(raw: RawTable, layout: Layout) -> None:
    """Remove HUMAnN's per-species rows from `layout` in place, if the totals that they add up to are there."""
    if raw.format != "HUMAnN table" and not (layout.names[0].startswith("#") and is_humann_heading(layout.names[0])):
        return
    names = layout.body.get_column(0)
    totals = {name for name in names if not is_taxon_name(name)}
    is_stratum = np.array([(match := STRATUM.fullmatch(name)) is not None and match[1] in totals for name in names])
    raw.format, raw.orientation = "HUMAnN table", "columns"
    raw.ignored |= {name: "reads without a function" for name in names if name.split("|")[0] in HUMANN_REMAINDERS}
    if is_stratum.any():
        layout.body = layout.body.take(np.flatnonzero(~is_stratum))
        count = format_count(int(is_stratum.sum()), "row")
        layout.notes.append(Message("strata_removed", t"Only the totals are read, not the {count} by species."))


def read_single_profile(raw: RawTable, layout: Layout, file_name: str) -> None:
    """Reduce one sample's MetaPhlAn profile in place to its relative abundances, named after `file_name`."""
    words = list(map(normalize_name, layout.names[:4]))
    if words[0] == "clade name" and "relative abundance" in words:
        raw.format, raw.orientation = METAPHLAN_PROFILE, "columns"
        layout.body = layout.body.take(columns=[0, words.index("relative abundance")])
        layout.names = ["clade_name", PROFILE_SUFFIX.sub("", file_name, count=1)]


def find_database_version(raw: RawTable) -> str:
    """Return the MetaPhlAn database that the first line of `raw` names, or ""."""
    match = re.fullmatch(r"#(mpa_\w+)", raw.grid.take([0], [0]).get_row(0)[0])
    return match[1] if match else ""


def describe_metaphlan_table(raw: RawTable, layout: Layout) -> None:
    """Add notes on the database version, and on the share of each sample that the species leave out."""
    if not (version := find_database_version(raw)):
        return
    layout.notes.append(Message("metaphlan_database", t"Profiled with the MetaPhlAn database {version}."))
    clades = layout.body.get_column(0)
    samples = [column for column, name in enumerate(layout.names) if column and "tax" not in name.casefold()]
    values = np.nan_to_num(layout.body.take(columns=samples).get_numbers())
    totals = values[["|" not in clade for clade in clades]].sum(axis=0)
    species = values[[clade.rpartition("|")[2].startswith("s__") for clade in clades]].sum(axis=0)
    remainders = 1 - species[totals > 0] / totals[totals > 0]
    if species.any() and len(remainders) and remainders.max() >= 0.005:
        median, maximum = np.median(remainders), remainders.max()
        template = t"The species leave out a median of {median:.0%} of a sample, and at most {maximum:.0%}."
        layout.notes.append(Message("unclassified_share", template))
