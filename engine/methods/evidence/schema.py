"""The stored keys of the method's output."""

from engine.methods.evidence.groups.schema import GROUP_FINDINGS
from engine.methods.evidence.result import Findings
from engine.storage.codecs import FLAG, INTEGER, NUMBER, create_optional_codec, create_record_codec, reference_fields
from engine.storage.messages import MESSAGES
from engine.storage.tables import create_table_codec

_findings = reference_fields(Findings)
FINDINGS = create_record_codec(
    Findings,
    {
        "rows": (
            _findings.rows,
            create_table_codec(
                integers="lead direction level",
                numbers="p q cut_1 cut_2 cut_3 upper_1 upper_2 upper_3",
                flags="full_test",
                texts="evidence pattern",
            ),
        ),
        "main_effects": (_findings.main_effects, create_table_codec(texts="feature direction", numbers="p q")),
        "pairs_tested": (_findings.pairs_tested, INTEGER),
        "triples_tested": (_findings.triples_tested, INTEGER),
        "detectable_p": (_findings.detectable_p, NUMBER),
        "was_cut_short": (_findings.was_cut_short, FLAG),
        "notes": (_findings.notes, MESSAGES),
        "groups": (_findings.groups, create_optional_codec(GROUP_FINDINGS)),
        "proportional_hazards": (
            _findings.proportional_hazards,
            create_optional_codec(create_table_codec(texts="feature trend", numbers="chi_square p q", integers="df")),
        ),
    },
)
