import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
SHARED_DIRECTORY = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

try:
    import PySide6.QtWidgets  # noqa: F401
except ImportError as error:
    if os.environ.get("CI"):
        raise
    collect_ignore = ["featint_gui"]
    QT_SKIP_MESSAGE = f"The window's tests were left out, as Qt does not load ({error}). See docs/architecture.md."
else:
    pytest_plugins = ["pytestqt.plugin"]
    QT_SKIP_MESSAGE = None


def pytest_configure(config):
    config.addinivalue_line("markers", "prediction: runs the prediction method under the default `methods`")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Skip the prediction method under the default `methods` in unmarked tests, to save time. Covers their fixtures."""
    from engine.methods import REGISTRY
    from engine.methods.prediction.registration import PredictionMethod

    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("prediction"):
            patch.setattr(
                PredictionMethod, "is_applicable", lambda self, dataset, settings: settings.methods != tuple(REGISTRY)
            )
        return (yield)


def pytest_terminal_summary(terminalreporter):
    if QT_SKIP_MESSAGE:
        terminalreporter.write_line(QT_SKIP_MESSAGE, yellow=True)


@pytest.fixture(scope="session")
def shared():
    """The directory of public data sets, a sibling of the project."""
    if not SHARED_DIRECTORY.is_dir():
        pytest.skip("needs the public data sets in ../shared")
    return SHARED_DIRECTORY


@pytest.fixture
def workers():
    from engine.parallel import open_workers

    with open_workers() as pool:
        yield pool
