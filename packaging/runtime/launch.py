"""The standalone program's entry point: undo what freezing changes, then start FeatInt."""

import multiprocessing
import os
import sys

from main import main


def restore_environment() -> None:
    """Programs that FeatInt starts, such as the file manager, must not load the bundle's libraries."""
    os.environ.pop("QML2_IMPORT_PATH", None)
    os.environ.pop("QT_PLUGIN_PATH", None)  # Qt also has the path from the qt.conf that PyInstaller embeds
    if sys.platform == "linux":
        os.environ.pop("LD_LIBRARY_PATH", None)  # the loader has read it by now
        if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
            os.environ["LD_LIBRARY_PATH"] = original
    os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"  # so that another FeatInt sets these up again


if __name__ == "__main__":
    restore_environment()
    os.environ["NUMBA_CACHE_LOCATOR_CLASSES"] = "kernel_cache.BuildLocator"
    if sys.stdout is None or sys.stderr is None:  # a windowed program on Windows has no console
        sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123, SIM115
    multiprocessing.freeze_support()
    sys.exit(main())
