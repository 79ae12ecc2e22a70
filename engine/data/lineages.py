"""Taxonomic lineages, as QIIME 2, mothur, MetaPhlAn and phyloseq write them."""

import re
from collections.abc import Sequence

from engine.data.study import Lineage

RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species", "strain")
RANK_OF_PREFIX = {"d": 0, "sk": 0} | dict(zip("kpcofgst", range(len(RANKS)), strict=True))
PREFIXED = re.compile(r"(?:(sk|[dkpcofgst])__|D_([0-7])__|([dkpcofgs]):)(.*)", re.S)
# R turns the semicolons in a column name into full stops.
RANK_SEPARATOR = re.compile(r"\s*[;|]\s*|[.,]\s*(?=[dkpcofgst]?__|D_\d__)|,(?=[pcofgs]:)")
CONFIDENCE = re.compile(r"\(\d+(\.\d+)?\)$")
UNNAMED_RANK = re.compile(
    r"_*|na|nan|other|unknown.*|unassigned|unclassified.*|.*_unclassified|unidentified.*|(gut_|human_gut_)?metagenome"
    r"|uncultured([_ ](bacterium|organism))?|incertae[_ ]sedis",
    re.I,
)
LINEAGE = re.compile(
    r"([dk]__|sk__|D_0__|[dk]:\w+,p:|p__.*[;|]|(Root; ?)?(Bacteria|Archaea|Eukaryota|Fungi)(\(\d+\))?[;|])"
)
TAXON_ID = re.compile(r"(z?otu|asv|denovo)[_ .-]?\d+|[0-9a-f]{32}|[acgt]{60,}|[pcofgs]__.+", re.I)
UNCLASSIFIED = re.compile(r"(unassigned|unclassified|unknown|unmapped)([;|.].*)?", re.I)
ORGANELLE = re.compile(r"(?<![a-z])(chloroplasts?|plastids?|mitochondri(a|on|al))(?![a-z])", re.I)
# Greengenes' order of land-plant chloroplasts; it names them in tables that keep only the last rank.
PLANT_ORDER = re.compile(r"(?<![a-z])streptophyta(?![a-z])", re.I)
ORGANELLE_REASON = "chloroplast or mitochondrial reads, not counted in the sample's total"
COMMON_GENERA = frozenset(
    ["Akkermansia", "Alistipes", "Bacteroides", "Bifidobacterium", "Blautia", "Clostridium", "Corynebacterium",
     "Escherichia", "Faecalibacterium", "Fusobacterium", "Haemophilus", "Lactobacillus", "Neisseria", "Prevotella",
     "Roseburia", "Ruminococcus", "Staphylococcus", "Streptococcus", "Veillonella"]
)  # fmt: skip


def parse_lineage(text: str) -> Lineage:
    """Return the name at each rank in `text`, from the kingdom down; "" for an unnamed rank."""
    lineage: list[str] = []
    for part in RANK_SEPARATOR.split(re.sub(r"^Root; ?", "", text.strip().rstrip(";"))) if text.strip() else ():
        name = CONFIDENCE.sub("", part).strip("\"' ")
        if match := PREFIXED.fullmatch(name):
            rank = int(match[2]) if match[2] else RANK_OF_PREFIX[match[1] or match[3]]
            lineage = (lineage + [""] * rank)[:rank]
            name = match[4]
        lineage.append("" if UNNAMED_RANK.fullmatch(name) else name)
    return tuple(lineage[: len(RANKS)])


def is_taxon_name(name: str) -> bool:
    return bool(LINEAGE.match(name) or TAXON_ID.fullmatch(name))


def find_taxa(names: Sequence[str]) -> dict[str, Lineage]:
    """Return the lineage of each of `names` that is a lineage or an OTU id; empty if fewer than two are."""
    taxon_names = [name for name in names if is_taxon_name(name)]
    if len(taxon_names) < 2:
        return {}
    return {name: () for name in names if UNCLASSIFIED.fullmatch(name)} | {
        name: parse_name_lineage(name) for name in taxon_names
    }


def parse_name_lineage(name: str) -> Lineage:
    """Return the lineage that the column `name` spells out, or ()."""
    return parse_lineage(name) if LINEAGE.match(name) or PREFIXED.fullmatch(name) else ()


def is_organelle(name: str, lineage: Lineage) -> bool:
    """Whether a taxon is chloroplast or mitochondrial 16S. `name` is used if `lineage` is unknown."""
    # RDP's phylum “Cyanobacteria/Chloroplast” also holds the true cyanobacteria.
    text = re.sub(r"(?i)cyanobacteria[/_. ]chloroplast", "", ";".join(lineage) or name)
    return bool(ORGANELLE.search(text) or (PLANT_ORDER.search(text) and "Eukaryota" not in text))


def is_unclassified(name: str, lineage: Lineage) -> bool:
    """Whether a column holds the reads that were assigned to no kingdom."""
    return not any(lineage) if lineage else bool(UNCLASSIFIED.fullmatch(name))


def has_genus_names(names: Sequence[str]) -> bool:
    return len(COMMON_GENERA.intersection(re.split(r"[_ .]", name, maxsplit=1)[0] for name in names)) >= 3
