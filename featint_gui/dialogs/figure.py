"""The export dialog of all figures."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QLocale, QPoint, QRect, QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QDoubleSpinBox, QFormLayout, QSizePolicy, QWidget

from engine.errors import InputError, translate_write_errors
from engine.parallel import raise_if_cancelled
from engine.reporting.figures.export import get_table_path, render_image, write_figure
from engine.reporting.figures.page import FORMATS, IMAGE_FORMATS, MM_PER_INCH, ONE_COLUMN, TWO_COLUMNS, PageSize
from engine.reporting.figures.spec import FigureSpec
from engine.reporting.figures.text import to_single_line
from engine.reporting.formatting import join_items, shorten_names
from featint_gui.dialogs import standard as dialogs
from featint_gui.dialogs.figure_options import FigureOptions
from featint_gui.export_actions import check_not_source
from featint_gui.session.tasks import JobThread, Task
from featint_gui.theme import theme
from featint_gui.widgets.basic import (
    Label,
    create_button,
    create_column,
    create_row,
    format_tooltip,
    resize_within_screen,
)

PRESETS = {"One column": ONE_COLUMN, "Two columns": TWO_COLUMNS, "Other": None}
PREVIEW_PIXELS = 1400  # on its longer side
PREVIEW_DELAY_MILLISECONDS = 60
MAX_FILE_NAME_LENGTH = 50  # characters; a Japanese one takes three of the 255 bytes that a name may have


class FigureDialog(QDialog):
    saved = Signal(str)  # a status message with the path

    def __init__(self, figures: Sequence[FigureSpec], parent: QWidget, sources: Sequence[Path] = ()) -> None:
        """`sources` are the files of the open study, which are never replaced."""
        super().__init__(parent)
        self.setWindowTitle("Save a figure")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._figures, self._sources = figures, sources
        self._is_invalid = False
        self._timer = QTimer(self, singleShot=True, interval=PREVIEW_DELAY_MILLISECONDS)
        self._drawing, self._saving = Task(self), Task(self)
        self.preview, self.size_label, self.error_label = (
            Preview(),
            Label(role="muted", wrap=True),
            Label("", "warning", wrap=True),
        )
        self.save = create_button("Save…", "Choose where to save the figure.", self._choose_path, "primary")
        self.save.setDefault(True)
        side = QWidget()
        buttons = create_row(None, create_button("Cancel", "Close without saving.", self.reject), self.save)
        side.setLayout(
            create_column(self._build_form(FigureOptions.load()), self.size_label, self.error_label, None, buttons)
        )
        side.setFixedWidth(22 * self.fontMetrics().height() - 30)
        self.setLayout(create_row(self.preview, side, spacing=16, margin=12))
        resize_within_screen(self, 940, 580)

        self._timer.timeout.connect(self._draw_preview)
        self._drawing.delivered.connect(self._show_size)
        self._drawing.failed.connect(self._on_preview_failed)
        self._drawing.succeeded.connect(self.preview.show_image)
        self._saving.succeeded.connect(self._on_saved)
        self._saving.running_changed.connect(self._update_save_button)
        self._saving.failed.connect(self._show_error)
        for task in (self._drawing, self._saving):
            self.finished.connect(task.cancel)
        self.finished.connect(self._timer.stop)
        self._apply_options()

    @property
    def figure(self) -> FigureSpec:
        return self._figures[self.figure_selector.currentIndex()]

    @property
    def options(self) -> FigureOptions:
        return FigureOptions(
            self.format.currentText(),
            self.width_box.value(),
            None if self.auto_height.isChecked() else self.height_box.value(),
            int(self.dpi.value()),
            self.text_size.value(),
            self.with_numbers.isChecked(),
        )

    def _build_form(self, last: FigureOptions) -> QFormLayout:
        self.figure_selector, self.format, self.preset = QComboBox(), QComboBox(), QComboBox()
        self.figure_selector.addItems([to_single_line(chart.title) for chart in self._figures])
        self.figure_selector.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.figure_selector.view().setMinimumWidth(min(self.figure_selector.view().sizeHintForColumn(0) + 20, 700))
        self.format.addItems(list(FORMATS))
        self.format.setCurrentText(last.format)
        self.preset.addItems(list(PRESETS))
        self.width_box, self.height_box = _NumberBox(last.width, "mm", 5), _NumberBox(last.height or 0, "mm", 5)
        self.text_size, self.dpi = (
            _NumberBox(last.text_points, "pt", 1),
            _NumberBox(last.dpi, "dpi", 150, is_integer=True),
        )
        self.auto_height, self.with_numbers = (
            QCheckBox("Height to suit the chart"),
            QCheckBox("With its numbers, as CSV"),
        )
        self.auto_height.setChecked(last.height is None)
        self.with_numbers.setChecked(last.with_numbers)
        form = QFormLayout()
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for label, control, tip in (
            ("&Chart", self.figure_selector, "Which chart to save."),
            ("&Format", self.format, "PDF and SVG are sharp at any size and can be edited. PNG and TIFF are images."),
            ("&Size", self.preset, "The usual widths of a figure in a journal."),
            ("&Width", self.width_box, "The width in print."),
            ("", self.auto_height, "Clear this to choose the height yourself."),
            ("&Height", self.height_box, "The height in print. A taller bar chart has more bars."),
            ("&Text", self.text_size, "The size of the text in print. Lines and marks grow with it."),
            ("&Resolution", self.dpi, "Of PNG and TIFF. Most journals ask for 600 dpi for charts."),
            ("", self.with_numbers, "A table beside the figure. It may have a row for each sample, but has no ids."),
        ):
            control.setToolTip(format_tooltip(tip))
            form.addRow(label, control)
        form.setRowVisible(self.figure_selector, len(self._figures) > 1)
        self.preset.activated.connect(self._apply_preset)
        for box in (self.width_box, self.height_box, self.text_size, self.dpi):
            box.valueChanged.connect(self._apply_options)
        for changed in (
            self.figure_selector.currentIndexChanged,
            self.format.currentIndexChanged,
            self.auto_height.toggled,
        ):
            changed.connect(self._apply_options)
        return form

    def _apply_preset(self) -> None:
        if width := PRESETS[self.preset.currentText()]:
            self.width_box.setValue(width)
        else:
            self.width_box.setFocus(Qt.FocusReason.TabFocusReason)

    def _apply_options(self) -> None:
        options = self.options
        is_image = options.format in IMAGE_FORMATS
        self.preset.setCurrentText(next(name for name, width in PRESETS.items() if width in (options.width, None)))
        self.height_box.setEnabled(options.height is not None)
        self.dpi.setEnabled(is_image)
        self.size_label.clear()
        self.error_label.hide()
        self._drawing.cancel()
        self._timer.stop()
        try:
            options.check()
        except InputError as error:
            self._on_preview_failed(error)
        else:
            self._is_invalid = False
            self._update_save_button()
            self._timer.start()

    def _draw_preview(self) -> None:
        spec, options = self.figure, self.options

        def render_preview(progress: JobThread) -> QImage:
            progress.emit_partial_result(size := options.build_page(spec))
            raise_if_cancelled(progress)
            return render_qimage(
                spec, replace(size, dpi=int(PREVIEW_PIXELS * MM_PER_INCH / max(size.width, size.height)))
            )

        self._drawing.start(render_preview)

    def _show_size(self, size: PageSize) -> None:
        if self.options.height is None:
            with QSignalBlocker(self.height_box):
                self.height_box.setValue(size.height)
        resolution = (
            "{:,} × {:,} pixels".format(*size.pixels) if self.options.format in IMAGE_FORMATS else "sharp at any size"
        )
        self.size_label.setText(f"{size.width:g} × {size.height:g} mm, {resolution}.")

    def _on_preview_failed(self, error: Exception) -> None:
        self._is_invalid = True
        self._update_save_button()
        self._show_error(error)

    def _choose_path(self) -> None:
        options, chart = self.options, self.figure
        suffixes = FORMATS[options.format]
        name = shorten_names([to_single_line(chart.title)], MAX_FILE_NAME_LENGTH)[0] + suffixes[0]
        name_filter = f"{options.format} (*{' *'.join(suffixes)})"
        if (path := dialogs.ask_save_path(self, "Save the figure", name, name_filter)) is None:
            return
        has_suffix = any(path.suffix.lower() in known for known in FORMATS.values())  # "Figure 1.2" has none
        figure = path if has_suffix else path.with_name(path.name + suffixes[0])

        def start_saving() -> None:
            options.store()
            self._saving.start(lambda progress: _save_figure(chart, figure, options, progress))

        # The file dialog confirmed the replacement of `path` only.
        outputs = [figure, *[get_table_path(figure)] * options.with_numbers]
        try:
            for file in outputs:
                check_not_source(file, self._sources)
        except InputError as error:
            self._show_error(error)
            return
        if existing := [file for file in outputs if file != path and file.exists()]:
            names = join_items([f"“{file.name}”" for file in existing])
            dialogs.ask_question(self, f"This would replace {names}.", {}, {"Replace": start_saving})
        else:
            start_saving()

    def _update_save_button(self) -> None:
        self.save.setText("Saving…" if self._saving.is_running else "Save…")
        self.save.setEnabled(not self._saving.is_running and not self._is_invalid)

    def _show_error(self, error: Exception) -> None:
        self.error_label.setText(str(error) if isinstance(error, InputError) else "The figure could not be made.")
        self.error_label.show()
        if not isinstance(error, InputError):
            raise error

    def _on_saved(self, message: str) -> None:
        self.saved.emit(message)
        self.accept()


def render_qimage(spec: FigureSpec, size: PageSize) -> QImage:
    pixels = render_image(spec, size).tobytes()
    image = QImage(pixels, *size.pixels, 3 * size.pixels[0], QImage.Format.Format_RGB888).copy()
    image.setDotsPerMeterX(round(size.dpi * 1000 / MM_PER_INCH))
    image.setDotsPerMeterY(image.dotsPerMeterX())
    return image


def _save_figure(spec: FigureSpec, path: Path, options: FigureOptions, progress: JobThread) -> str:
    with translate_write_errors(path):
        table_path = write_figure(spec, path, options.build_page(spec), options.with_numbers, progress)
    return f"Saved {path}" + (f" and {table_path.name}" if table_path else "")


class Preview(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image: QImage | None = None
        self.setMinimumSize(240, 240)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setAccessibleName("Preview")
        self.setToolTip(format_tooltip("The figure as it will be saved, scaled to fit."))

    def show_image(self, image: QImage) -> None:
        self.image = image
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.image is None:
            return
        ratio, aspect_mode = self.devicePixelRatio(), Qt.AspectRatioMode.KeepAspectRatio
        area = self.rect().adjusted(1, 1, -1, -1)
        scaled = self.image.scaled(area.size() * ratio, aspect_mode, Qt.TransformationMode.SmoothTransformation)
        page = QRect(QPoint(), scaled.size() / ratio)
        page.moveCenter(area.center())
        with QPainter(self) as painter:
            painter.fillRect(page.adjusted(-1, -1, 1, 1), QColor(theme.colors.border))
            painter.drawImage(page, scaled)


class _NumberBox(QDoubleSpinBox):
    """Accepts out-of-range values, so that they get an error message instead of being clamped.

    A comma is read as a decimal separator.
    """

    def __init__(self, value: float, unit: str, step: float, is_integer: bool = False) -> None:
        super().__init__(decimals=0 if is_integer else 1, maximum=1e6, singleStep=step, suffix=f" {unit}")
        self.setLocale(QLocale.c())
        self.setValue(value)

    def textFromValue(self, value: float) -> str:
        return f"{value:.10g}"

    def validate(self, text: str, position: int) -> Any:
        return super().validate(text.replace(",", "." if self.decimals() else ""), position)
