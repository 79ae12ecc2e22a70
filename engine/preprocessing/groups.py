"""The groups that the user or a taxonomy gave, matched to the prepared features."""

from collections import Counter
from collections.abc import Iterable, Mapping

from engine.data.study import Study
from engine.messages import Message
from engine.preprocessing.feature_matrix import FeatureMatrix
from engine.preprocessing.microbiome import get_family
from engine.settings.data import DataSettings
from engine.text import format_count, format_list

Groups = dict[str, tuple[str, ...]]


def resolve_groups(study: Study, settings: DataSettings, matrix: FeatureMatrix) -> tuple[Groups, list[Message]]:
    """Return feature -> groups, and notes. Precedence: `settings.groups`, the groups file, the family."""
    groups: Groups = {name: (family,) for name in matrix.names if (family := get_family(matrix.lineages.get(name, ())))}
    notes = []
    for source, given in (("the file of groups", study.groups), ("“Groups”", settings.groups)):
        if not given:
            continue
        known = {*study.names, *matrix.names, *(name for names in matrix.excluded.values() for name in names)}
        matched, unknown = _match_members(given, known.union(settings.covariates))
        if unknown:
            verb = "matches" if len(unknown) == 1 else "match"
            notes.append(
                Message(
                    "unknown_group_members",
                    t"{format_count(len(unknown), 'name')} in {source} {verb} no feature: {format_list(unknown)}.",
                )
            )
        split = []
        for name in matrix.names:
            if name in matched:
                groups[name] = matched[name]
            elif parts := [matched[part] for part in matrix.origins.get(name, ()) if part in matched]:
                groups[name] = tuple(dict.fromkeys(group for member_groups in parts for group in member_groups))
                split += [name] if len(set(parts)) > 1 else []
        if split:
            notes.append(
                Message(
                    "taxa_in_several_groups",
                    t"Summed from taxa of different groups in {source}, and so in each of them: {format_list(split)}.",
                )
            )
    return {name: groups[name] for name in matrix.names if groups.get(name)}, notes


def _match_members(given: Mapping[str, str | tuple[str, ...]], known: set[str]) -> tuple[Groups, list[str]]:
    """Match the keys of `given` to `known`, ignoring case and outer spaces if unambiguous; list the rest."""
    spellings = Counter(map(_normalize_name, known))
    by_folded = {_normalize_name(name): name for name in known if spellings[_normalize_name(name)] == 1}
    matched: Groups = {}
    unknown = []
    for name, member_groups in given.items():
        if (column := name if name in known else by_folded.get(_normalize_name(name))) is None:
            unknown.append(name)
        else:
            matched[column] = _deduplicate_groups(
                (*matched.get(column, ()), *((member_groups,) if isinstance(member_groups, str) else member_groups))
            )
    return matched, unknown


def _normalize_name(name: str) -> str:
    return name.strip().casefold()


def _deduplicate_groups(groups: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, groups))))
