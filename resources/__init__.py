"""Files shipped with the app."""

from pathlib import Path

RESOURCE_DIRECTORY = Path(__file__).parent
ICON = RESOURCE_DIRECTORY / "icons" / "featint.svg"
# The wheel and the bundle carry docs/ as resources/help.
HELP = (
    RESOURCE_DIRECTORY.parent / "docs"
    if (RESOURCE_DIRECTORY.parent / "pyproject.toml").exists()
    else RESOURCE_DIRECTORY / "help"
)
