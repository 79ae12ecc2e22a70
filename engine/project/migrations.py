"""Migrations of project.json from every older format version to the current one.

A migration edits the parsed JSON in place, before the schema decodes it. It uses stored keys and literal values only,
never the engine's classes or defaults, which may change later.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from typing import Any

from engine.storage.codecs import require_key, require_type

SETTINGS_PATHS = ("settings", "result/settings")
STUDY_PATHS = ("study", "earlier_study")
FILE_CHOICES_PATHS = tuple(f"{study}/sources/*/{key}" for study in STUDY_PATHS for key in ("chosen", "used"))

# Each value reproduces the behaviour of version 1, and may differ from the setting's default.
SETTINGS_ADDED_IN_VERSION_2: dict[str, Any] = {}
FILE_CHOICES_ADDED_IN_VERSION_2: dict[str, Any] = {}
# The phrases of version 1 whose message code some consumer tests.
VERSION_1_CODES = {
    "” had no effect": "unused_setting",
    "A module's AUC was used to select it": "module_auc_optimistic",
    "No module ": "no_modules",
    "not in every other file": "unmatched_ids",
    "below a detection limit": "below_limit",
    "above a limit": "above_limit",
    "with a spreadsheet error": "spreadsheet_error",
    "with words in place of a number": "unreadable_number",
    "with a missing code": "missing_code",
}
VERSION_1_HINT = " A lower Module AUC"


def find_objects(document: Any, *paths: str) -> Iterator[dict[str, Any]]:
    """Yield the JSON objects at `paths`, such as `study/sources/*`. Null and absent values are skipped."""
    for path in paths:
        nodes = [document]
        for key in path.split("/"):
            if key == "*":
                nodes = [item for node in nodes for item in require_type(node, list, path)]
            else:
                nodes = [node[key] for node in nodes if require_type(node, dict, path).get(key) is not None]
        yield from (require_type(node, dict, path) for node in nodes)


def add_keys(document: Any, values: Mapping[str, Any], *paths: str) -> None:
    """Add `values` to every JSON object at `paths`."""
    for node in find_objects(document, *paths):
        node.update(deepcopy(values))


def _convert_sentence(sentence: Any, file_names: Iterable[str] = ()) -> dict[str, Any]:
    """Return the stored message for a sentence of version 1, whose patient text was removed when it was saved."""
    text = require_type(sentence, str, "a note")
    source = next((name for name in file_names if text.startswith(f"{name}: ")), "")
    text, hint, rest = text.removeprefix(f"{source}: ").partition(VERSION_1_HINT)
    return {
        "code": next((code for phrase, code in VERSION_1_CODES.items() if phrase in text), "literal"),
        "template": text.replace("$", "$$") + ("${hint}" if hint else ""),
        "parameters": {"hint": hint + rest} if hint else {},
        "source": source,
    }


def _convert_notes(node: dict[str, Any], key: str, file_names: Iterable[str] = ()) -> None:
    node[key] = [_convert_sentence(note, file_names) for note in require_type(require_key(node, key, ""), list, key)]


def _migrate_sentences_to_messages(document: dict[str, Any]) -> None:
    for study in find_objects(document, *STUDY_PATHS):
        _convert_notes(
            study, "notes", [require_key(source, "path", "sources") for source in find_objects(study, "sources/*")]
        )
        for remarks in find_objects(study, "remarks"):
            for column, text in remarks.items():
                remarks[column] = [_convert_sentence(part) for part in require_type(text, str, "remarks").split("; ")]
        for problem in find_objects(study, "problem"):
            problem["cause"] = _convert_sentence(require_key(problem, "cause", "problem"))
    for result in find_objects(document, "result"):
        _convert_notes(result, "method_notes")
    for replication in find_objects(document, "replication"):
        _convert_notes(replication, "warnings")
    for node in find_objects(
        document, "replication", "result/dataset", "result/findings", "result/network", "result/lasso"
    ):
        _convert_notes(node, "notes")
    for network in find_objects(document, "result/network"):
        network["why_empty"] = _convert_sentence(require_key(network, "why_empty", "result/network"))


def _migrate_to_version_2(document: dict[str, Any]) -> None:
    _migrate_sentences_to_messages(document)
    add_keys(document, {"has_personal_ids": False}, "result/dataset")  # such ids were masked on saving
    for result in find_objects(document, "result"):
        keys = {"evidence": "findings", "forest": "scored", "modules": "network", "lasso": "lasso"}
        outputs = {method: require_key(result, key, "result") for method, key in keys.items()}
        result["outputs"] = {method: output for method, output in outputs.items() if output not in (None, False)}
    add_keys(document, {"groups": None}, "result/outputs/evidence")
    add_keys(document, {"group_tests": False}, *SETTINGS_PATHS)
    add_keys(document, {"groups": None}, "looks/*")
    add_keys(document, SETTINGS_ADDED_IN_VERSION_2, *SETTINGS_PATHS)
    add_keys(document, FILE_CHOICES_ADDED_IN_VERSION_2, *FILE_CHOICES_PATHS)
    add_keys(document, {"time": None, "start": None, "last_contact": None}, *SETTINGS_PATHS)
    add_keys(document, {"times": None, "time_name": None}, "result/dataset/outcome")
    add_keys(document, {"proportional_hazards": None}, "result/outputs/evidence")
    add_keys(document, {"treatment": None, "reference": None, "subgroups": []}, *SETTINGS_PATHS)
    add_keys(document, {"treatment": None}, "result/dataset/features", "result/dataset/covariates")
    add_keys(document, {"cohort": None, "detect_cohort": False, "adjust_network": False}, *SETTINGS_PATHS)
    add_keys(document, {"cohort": []}, *(f"{study}/sources/*" for study in STUDY_PATHS))
    add_keys(document, {"cohorts": None, "cohort_name": None}, "result/dataset/outcome")
    add_keys(document, {"blocks": {}}, *SETTINGS_PATHS)
    add_keys(document, {"column_kinds": {}}, *STUDY_PATHS)
    add_keys(document, {"preprocessor": None}, "result/dataset")
    for columns in find_objects(document, "result/dataset/features", "result/dataset/covariates"):
        units = require_type(require_key(columns, "units", "result/dataset"), list, "result/dataset")
        flags = {"relative abundance": 1, "CLR": 2, "log": 4, "energy-adjusted": 8}
        columns["transforms"] = [sum(flag for text, flag in flags.items() if text in str(unit)) for unit in units]
        columns["files"] = []


MIGRATIONS: tuple[Callable[[dict[str, Any]], None], ...] = (_migrate_to_version_2,)
VERSION = len(MIGRATIONS) + 1


def migrate_document(document: Any, version: int) -> Any:
    """Return `document`, which has format `version` (1 to VERSION), migrated in place to VERSION."""
    for migrate in MIGRATIONS[version - 1 :]:
        migrate(require_type(document, dict, "project.json"))
    return document
