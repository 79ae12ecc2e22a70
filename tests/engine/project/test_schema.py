"""stored-keys.txt pins the file format. After an intended change, extend the latest migration and run this file:

python -m tests.engine.project.test_schema
"""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from engine.project import migrations
from engine.project.schema import PROJECT
from engine.settings import Settings
from engine.settings.reading import FileChoices
from engine.storage.archive import CorruptProjectError
from engine.storage.codecs import TEXT, create_record_codec, reference_fields

STORED_KEYS = Path(__file__).with_name("stored-keys.txt")


@dataclass
class Sample:
    renamed_attribute: str


def test_stored_keys_match_the_pinned_list():
    assert sorted(PROJECT.paths) == STORED_KEYS.read_text(encoding="utf-8").splitlines()


def test_stored_key_is_independent_of_the_attribute_name():
    codec = create_record_codec(Sample, {"key": (reference_fields(Sample).renamed_attribute, TEXT)})
    assert codec.encode(Sample("a"), None, "") == {"key": "a"}
    assert codec.decode({"key": "a"}, None, "") == Sample("a")


def test_schema_that_omits_a_field_is_rejected():
    with pytest.raises(TypeError, match="renamed_attribute"):
        create_record_codec(Sample, {})


@pytest.mark.parametrize(
    ("model", "paths"), [(Settings, migrations.SETTINGS_PATHS), (FileChoices, migrations.FILE_CHOICES_PATHS)]
)
def test_migrations_supply_every_added_setting(model, paths):
    with zipfile.ZipFile(Path(__file__).with_name("version-1.featint")) as archive:
        document = migrations.migrate_document(json.loads(archive.read("project.json")), 1)
    sections = list(migrations.find_objects(document, *paths))
    assert len(sections) >= len(paths)
    for section in sections:
        assert section.keys() == model.model_fields.keys(), "Add the setting to engine/project/migrations.py."


def test_migrations_run_in_order_from_the_stored_version(monkeypatch):
    chain = [lambda document, version=version: document["applied"].append(version) for version in (2, 3, 4)]
    monkeypatch.setattr(migrations, "MIGRATIONS", chain)
    applied = [migrations.migrate_document({"applied": []}, version)["applied"] for version in (1, 3, 4)]
    assert applied == [[2, 3, 4], [4], []]


@pytest.mark.parametrize("document", [[], {"result": 3}, {"settings": []}, {"study": {"sources": {}}}])
def test_migration_rejects_a_malformed_document(document):
    with pytest.raises(CorruptProjectError):
        migrations.migrate_document(document, 1)


if __name__ == "__main__":
    STORED_KEYS.write_text("\n".join(sorted(PROJECT.paths)) + "\n", encoding="utf-8")
