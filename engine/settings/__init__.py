"""One frozen, validated model. The panel and the flags take names, defaults, ranges and help from it."""

from engine.methods.forest.settings import ForestSettings
from engine.methods.lasso.settings import LassoSettings
from engine.methods.network.settings import ModuleSettings
from engine.settings.data import DataSettings
from engine.settings.run import RunSettings, SearchSettings
from engine.settings_section import Section


class Settings(RunSettings, LassoSettings, ModuleSettings, ForestSettings, SearchSettings, DataSettings):
    """All sections in one flat model. The panel and the help list them in reverse order."""


SECTIONS: tuple[type[Section], ...] = Settings.__bases__[::-1]
