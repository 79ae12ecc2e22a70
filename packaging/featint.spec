# PyInstaller's specification for Linux, Windows and macOS. build.py runs it, in an environment made from the lock file.
import shutil
import sys
from importlib import metadata
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

sys.path.append(SPECPATH)
import contents
import elf
import identity
import notices

from resources import ICON

PACKAGING_DIRECTORY, WORK_DIRECTORY = Path(SPECPATH), Path(workpath)
VERSION = metadata.version("featint")
OWN_PACKAGES = ("engine", "featint_gui")  # collected in full, as some modules are imported by name

own_modules = [name for package in OWN_PACKAGES for name in collect_submodules(package, on_error="raise")]
analysis = Analysis(
    [str(PACKAGING_DIRECTORY / "runtime" / "launch.py")],
    hookspath=[str(PACKAGING_DIRECTORY / "hooks")],
    hooksconfig={"matplotlib": {"backends": ["Agg", "pdf", "svg"]}},
    hiddenimports=own_modules + contents.HIDDEN_MODULES,
    excludes=contents.EXCLUDED_MODULES,
    datas=[
        *collect_data_files("resources"),
        *copy_metadata("featint", recursive=True),  # projects and reports state the libraries' versions
    ],
)
files = [entry for entry in analysis.binaries + analysis.datas if contents.is_included(entry[0])]
if sys.platform == "linux":
    files = elf.filter_linked_libraries(files)

code = [source for _, source, _ in analysis.pure + analysis.scripts]
distributions = notices.find_bundled_distributions(
    code + [source for name, source, _ in files if ".dist-info" not in name]
)
binaries = [source for _, source, kind in files if kind in ("BINARY", "EXTENSION")]
NOTICES, BUILD_ID = WORK_DIRECTORY / "THIRD-PARTY-NOTICES.txt", WORK_DIRECTORY / "build-id.txt"
notices.write_notices(NOTICES, distributions, binaries)
engine_code = sorted(Path(source) for name, source, _ in analysis.pure if name.partition(".")[0] == "engine")
BUILD_ID.write_text(identity.compute_build_id(engine_code, distributions), encoding="ascii")
files.append((BUILD_ID.name, str(BUILD_ID), "DATA"))

modules = PYZ(analysis.pure)


def create_executable(name, **options):
    utf8 = [("X utf8", None, "OPTION")]  # whatever the locale, as Qt does
    return EXE(modules, analysis.scripts, utf8, name=name, exclude_binaries=True, upx=False, **options)


def collect_bundle(*parts):
    """Return the bundle directory. User-facing files are beside the executable, and the rest in _internal."""
    directory = Path(COLLECT(*parts, files, name="FeatInt", upx=False).name)
    shutil.copy(NOTICES, directory)
    return directory


if sys.platform == "win32":
    exe_options = {
        "icon": identity.write_icon(ICON, WORK_DIRECTORY / "featint.ico"),
        "version": identity.create_version_resource(VERSION),
    }
    # A windowed program cannot print, and featint.exe would be the same name as FeatInt.exe.
    collect_bundle(
        create_executable("FeatInt", console=False, **exe_options),
        create_executable("featint-cli", console=True, **exe_options),
    )
elif sys.platform == "darwin":
    program = create_executable("FeatInt", console=False, argv_emulation=True)  # Finder sends files as events
    BUNDLE(
        COLLECT(program, files, [(NOTICES.name, str(NOTICES), "DATA")], name="FeatInt", upx=False),
        name="FeatInt.app",
        icon=identity.write_icon(ICON, WORK_DIRECTORY / "featint.icns"),
        version=VERSION,
        bundle_identifier="app.featint.FeatInt",
        info_plist={
            "CFBundleDocumentTypes": [
                {
                    "CFBundleTypeName": "FeatInt project",
                    "CFBundleTypeExtensions": ["featint"],
                    "CFBundleTypeRole": "Editor",
                },
                {"LSItemContentTypes": ["public.data"], "CFBundleTypeRole": "Viewer", "LSHandlerRank": "None"},
            ],
        },
    )
else:
    directory = collect_bundle(create_executable("featint"))
    elf.strip_symbols(directory / "_internal")
    shutil.copy(ICON, directory)
    for extra in (PACKAGING_DIRECTORY / "linux").iterdir():
        shutil.copy(extra, directory)
    readme = directory / "README.txt"
    readme.write_text(readme.read_text().format(version=VERSION, glibc=elf.get_minimum_glibc(directory)))
