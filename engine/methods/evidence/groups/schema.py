"""The stored keys of the group tests, and their consistency."""

from engine.data.dataset import Dataset
from engine.methods.evidence.groups.result import GroupFindings
from engine.storage.checks import are_in_range, require_consistent
from engine.storage.codecs import FLAG, INTEGER, create_record_codec, reference_fields
from engine.storage.tables import create_table_codec

_findings = reference_fields(GroupFindings)
GROUP_FINDINGS = create_record_codec(
    GroupFindings,
    {
        "groups": (_findings.groups, create_table_codec(texts="name kind")),
        "rows": (
            _findings.rows,
            create_table_codec(integers="first second lead level", numbers="p q", flags="full_test", texts="evidence"),
        ),
        "members": (_findings.members, create_table_codec(integers="group feature factor", numbers="weight")),
        "weights": (_findings.weights, create_table_codec(integers="row side feature factor", numbers="weight")),
        "pairs_tested": (_findings.pairs_tested, INTEGER),
        "is_post_hoc": (_findings.is_post_hoc, FLAG),
    },
)


def check_group_findings(findings: GroupFindings, dataset: Dataset) -> None:
    """Raise CorruptProjectError unless the indices in `findings` agree with each other and with `dataset`."""
    rows, members, weights = findings.rows, findings.members, findings.weights
    weighted_sides = set(zip(weights["row"], weights["side"], strict=True))
    checks = (
        len(rows) > 0,
        are_in_range(rows[["first", "second"]], len(findings.groups)),
        are_in_range(rows["lead"], len(rows), -1),
        rows["level"].isin(dataset.outcome.family.score_levels).all(),
        set(members["group"]) == set(range(len(findings.groups))),
        weighted_sides == {(row, side) for row in rows.index[rows["full_test"]] for side in (0, 1)},
        all(are_in_range(table["feature"], len(dataset.features)) for table in (members, weights)),
    )
    require_consistent(all(checks), "the group tests")
