"""The stored options of the figure dialog."""

import json
from dataclasses import asdict, dataclass, replace

from engine.errors import InputError
from engine.reporting.figures.export import check_page, fit_page
from engine.reporting.figures.page import DPI, FORMATS, IMAGE_FORMATS, ONE_COLUMN, TEXT_POINTS, PageSize
from engine.reporting.figures.spec import FigureSpec
from featint_gui.preferences import get_preferences


@dataclass(frozen=True)
class FigureOptions:
    """The field names are the keys in the stored preferences."""

    format: str = "PDF"
    width: float = ONE_COLUMN
    height: float | None = None  # None for the figure's preferred height
    dpi: int = DPI
    text_points: float = TEXT_POINTS
    with_numbers: bool = True

    def check(self) -> None:
        height = self.width if self.height is None else self.height
        PageSize(self.width, height, self.dpi, self.text_points).check_ranges(self.format in IMAGE_FORMATS)

    def build_page(self, spec: FigureSpec) -> PageSize:
        """Measures text with Matplotlib's fonts, so call it off the event loop."""
        if self.height is None:
            size = fit_page(spec, self.width, self.dpi, self.text_points)
        else:
            size = PageSize(self.width, self.height, self.dpi, self.text_points)
        check_page(spec, size, self.format in IMAGE_FORMATS)
        return size

    def store(self) -> None:
        get_preferences().setValue("figure", json.dumps(asdict(self)))

    @classmethod
    def load(cls) -> FigureOptions:
        try:
            options = cls(**json.loads(str(get_preferences().value("figure", "{}"))))
            replace(options, format="PNG").check()  # with its dpi
            if options.format not in FORMATS:
                return cls()
        except InputError, ValueError, TypeError:
            return cls()
        return options
