"""Third-party licence notices, derived from the bundled files."""

import platform
import re
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

PACKAGING_DIRECTORY = Path(__file__).resolve().parent
LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice|authors", re.IGNORECASE)
QT_PACKAGES = {"pyside6_essentials", "shiboken6"}  # their wheels hold no licence text


@dataclass(frozen=True)
class Component:
    name: str
    version: str
    licence: str
    texts: tuple[Path, ...]


def find_bundled_distributions(sources: Iterable[str]) -> list[metadata.Distribution]:
    paths = {Path(source) for source in sources}
    found = [item for item in metadata.distributions() if any(file.locate() in paths for file in item.files or ())]
    return sorted(found, key=lambda item: item.name.lower())


def write_notices(path: Path, distributions: Iterable[metadata.Distribution], binaries: Iterable[str]) -> None:
    components = [_describe_python(), *(_describe_package(item) for item in distributions if item.name != "featint")]
    binaries = sorted(set(binaries))
    if any("libicu" in binary for binary in binaries):
        components.append(
            Component("ICU", "as shipped with Qt", "Unicode", (PACKAGING_DIRECTORY / "licences" / "ICU.txt",))
        )
    if sys.platform == "linux":
        components += sorted(
            set(map(_describe_system_package, filter(_is_from_system, binaries))), key=lambda item: item.name
        )

    parts = [(PACKAGING_DIRECTORY / "licences" / "preface.txt").read_text(encoding="utf-8")]
    parts += [f"  {item.name} {item.version}: {item.licence}" for item in components]
    printed: dict[str, str] = {}
    for item in components:
        if not item.texts:
            raise SystemExit(f"No licence text was found for {item.name}. Add it to packaging/licences.")
        parts.append(f"\n\n{'=' * 100}\n{item.name} {item.version}\n{'=' * 100}")
        for file in item.texts:
            text = file.read_text(encoding="utf-8", errors="replace").strip()
            parts.append(f"\n--- {file.name} ---\n\n{f'As above, under {printed[text]}.' if text in printed else text}")
            printed.setdefault(text, item.name)
    path.write_text("\n".join(parts) + "\n", encoding="utf-8")


def _describe_python() -> Component:
    directories = (Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix))
    texts = [directory / "LICENSE.txt" for directory in directories if (directory / "LICENSE.txt").is_file()]
    return Component("Python", platform.python_version(), "PSF-2.0", tuple(texts))


def _describe_package(distribution: metadata.Distribution) -> Component:
    package_metadata = distribution.metadata
    if distribution.name.lower() in QT_PACKAGES:
        texts = (PACKAGING_DIRECTORY / "licences" / "LGPL-3.0.txt", PACKAGING_DIRECTORY / "licences" / "GPL-3.0.txt")
        return Component(f"{distribution.name} (Qt)", distribution.version, "LGPL-3.0-only", texts)
    files = (file for file in distribution.files or () if file.suffix not in {".py", ".pyc"})
    texts = tuple(Path(file.locate()) for file in files if LICENCE_FILE.search(str(file)))
    if distribution.name == "pyinstaller":
        return Component(
            "PyInstaller's loader", distribution.version, "GPL-2.0-or-later WITH Bootloader-exception", texts
        )
    classes = [
        line.rpartition(" :: ")[2] for line in package_metadata.get_all("Classifier", []) if line.startswith("License")
    ]
    licence = (
        package_metadata.get("License-Expression")
        or ", ".join(classes)
        or package_metadata.get("License", "").partition("\n")[0]
    )
    return Component(distribution.name, distribution.version, licence or "see below", texts)


def _is_from_system(binary: str) -> bool:
    path = Path(binary)
    is_python = path.name.startswith("libpython") or path.parent.name == "lib-dynload"
    return not is_python and not path.is_relative_to(sys.prefix)


def _describe_system_package(library: str) -> Component:
    """Query dpkg for the package that owns `library`. A Linux bundle is therefore built on Debian or Ubuntu.

    An interpreter may bring its own copy of a library without the licence, which the system's copy then supplies.
    """
    path = Path(library).resolve()
    is_with_python = path.is_relative_to(Path(sys.base_prefix).resolve()) and sys.base_prefix != "/usr"
    pattern = f"{path.name.partition('.so')[0]}.so.*" if is_with_python else f"{path.parent.name}/{path.name}"
    owner = _query_dpkg("--search", f"*/{pattern}").partition(": ")[0]
    name, version = _query_dpkg("--show", "--showformat=${Package} ${Version}", owner).split()
    version = "as shipped with Python" if is_with_python else version
    notice = Path("/usr/share/doc", name, "copyright")
    if not notice.is_file():
        return Component(name, version, "", ())
    cited = re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice.read_text(encoding="utf-8", errors="replace"))
    return Component(name, version, "see below", (notice, *filter(Path.is_file, map(Path, sorted(set(cited))))))


def _query_dpkg(*arguments: str) -> str:
    return subprocess.run(["dpkg-query", *arguments], capture_output=True, text=True, check=True).stdout
