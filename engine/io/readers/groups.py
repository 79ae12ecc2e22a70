"""Parse files that assign features to groups."""

from collections.abc import Container, Iterable, Sequence

from engine.data.name_patterns import is_feature_id_heading, is_id_heading, normalize_name

GROUP_HEADERS = ("group", "groups", "family", "pathway", "set", "class", "category", "cluster")
MAX_COLUMNS = 6  # allows for remarks and similar columns


def find_membership_columns(header: Sequence[str]) -> tuple[int, int] | None:
    """Return the indices of the feature and group columns if `header` names both explicitly, else None."""
    words = [normalize_name(name) for name in header]
    feature = next((index for index, word in enumerate(words) if word in ("feature", "variable")), None)
    group = next((words.index(word) for word in GROUP_HEADERS if word in words), None)
    if feature is None or group is None or len(header) > MAX_COLUMNS or any(map(is_id_heading, header)):
        return None
    return feature, group


def parse_memberships(rows: Iterable[Sequence[str]], columns: Container[str]) -> list[tuple[str, str]]:
    """Return the (feature, group) pairs in `rows`. `columns`, the known features, helps detect a header row."""
    pairs = [(feature, group) for feature, group in rows if feature and group]
    if pairs and pairs[0][0] not in columns:
        feature, group = pairs[0]
        if is_feature_id_heading(feature) or normalize_name(group) in GROUP_HEADERS:
            return pairs[1:]
    return pairs


def index_groups_by_feature(pairs: Iterable[tuple[str, str]]) -> dict[str, tuple[str, ...]]:
    groups: dict[str, dict[str, None]] = {}
    for feature, group in pairs:
        groups.setdefault(feature, {})[group] = None
    return {feature: tuple(feature_groups) for feature, feature_groups in groups.items()}
