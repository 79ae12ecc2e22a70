import runpy
from pathlib import Path

import pytest

SOURCE = "from engine.kernels import kernel\n\n@kernel\ndef add_one(value):\n    return value + 1\n"
CORRUPTIONS = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: content[:200] + bytes(200) + content[400:],
}


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_cache_file_is_recompiled_and_repaired(tmp_path, suffix, corruption):
    (source_path := tmp_path / "example.py").write_text(SOURCE)

    def call_new_kernel():
        function = runpy.run_path(str(source_path), run_name=__name__)["add_one"]
        assert function(1) == 2
        return function.stats

    (cache_file,) = Path(call_new_kernel().cache_path).glob(f"*{suffix}")
    cache_file.write_bytes(CORRUPTIONS[corruption](cache_file.read_bytes()))
    assert not call_new_kernel().cache_hits
    assert call_new_kernel().cache_hits
