import pytest

from engine.io.sources import read_study
from engine.settings.reading import FileChoices


@pytest.fixture
def read_files(tmp_path):
    """`read_files(text, **choices)`, or `read_files({name: text or bytes})` for several files."""

    def read_files(files, **choices):
        files = files if isinstance(files, dict) else {"table.csv": files}
        for name, content in files.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_study([tmp_path / name for name in files], FileChoices(**choices))

    return read_files
