"""The status bar: the current stage, the estimated time remaining, and Cancel."""

import time
from collections import deque

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QStatusBar, QWidget

from featint_gui.session import Session
from featint_gui.widgets.basic import ElidedLabel, Label, create_button, create_row, format_tooltip

PROGRESS_STEPS = 1000
ETA_WINDOW_SECONDS = 15.0  # sliding window, so that a slow start soon stops affecting the estimate
MIN_ETA_ELAPSED_SECONDS = 1.0
WARM_UP_MESSAGE = "Getting ready for this computer. The first analysis after installing takes a little longer."


class EtaEstimator:
    """Estimates the time remaining from the recent rate of progress."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, float]] = deque()

    def add_sample(self, now: float, fraction: float) -> None:
        """Record that `fraction` (0 to 1) was complete at the monotonic time `now`, in seconds."""
        if self._samples and (fraction < self._samples[-1][1] or self._samples[-1][1] == 0):
            self._samples.clear()  # a new job, or one that had not started progressing
        self._samples.append((now, fraction))
        while len(self._samples) > 2 and now - self._samples[1][0] > ETA_WINDOW_SECONDS:
            self._samples.popleft()

    def format_time_left(self, now: float) -> str:
        if len(self._samples) < 2:
            return ""
        (start_time, start_fraction), (_, last_fraction) = self._samples[0], self._samples[-1]
        if now - start_time < MIN_ETA_ELAPSED_SECONDS or last_fraction <= start_fraction:
            return ""
        seconds = (1 - last_fraction) * (now - start_time) / (last_fraction - start_fraction)
        if seconds >= 90:
            return f"about {seconds / 60:.0f} min left"
        return f"about {max(1, round(seconds)) if seconds < 20 else 5 * round(seconds / 5)} s left"


class StatusBar(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._eta = EtaEstimator()
        self._is_warming_up = False
        self._stage = ""
        self._idle_message = ""
        self.message = ElidedLabel(role="muted")
        self.time_left = Label(role="muted", tip="Estimated from the progress so far.")
        self.bar = QProgressBar(textVisible=False)
        self.bar.setFixedWidth(260)
        self.bar.setToolTip(format_tooltip("How much of the work is done."))
        self.cancel_button = create_button("Cancel", "Stop. The last results stay. (Esc)", session.cancel)
        container = QWidget()
        layout = create_row(self.message, self.time_left, self.bar, self.cancel_button, spacing=12)
        layout.setStretch(0, 1)
        layout.setContentsMargins(10, 0, 8, 0)
        container.setLayout(layout)
        container.setFixedHeight(self.cancel_button.sizeHint().height() + 2)
        self.addPermanentWidget(container, 1)
        self.setSizeGripEnabled(False)

        self._eta_timer = QTimer(self, interval=500)
        self._eta_timer.timeout.connect(self._show_time_left)
        session.progressed.connect(self._show_progress)
        session.busy_changed.connect(self._on_busy_changed)
        session.announced.connect(self.set_message)
        self._on_busy_changed()

    def set_message(self, text: str) -> None:
        self._idle_message = text
        self._update_message()

    def set_warming_up(self, is_warming_up: bool) -> None:
        self._is_warming_up = is_warming_up
        self._update_message()

    def _update_message(self) -> None:
        if self._stage:
            self.message.setText(
                f"{self._stage}…   {WARM_UP_MESSAGE if self._is_warming_up and self._session.is_running else ''}"
            )
        else:
            self.message.setText(self._idle_message)

    def _on_busy_changed(self) -> None:
        busy = self._session.is_busy
        for widget in (self.time_left, self.bar, self.cancel_button):
            widget.setVisible(busy)
        if not busy:
            self._stage = ""
            self._eta_timer.stop()
        elif not self._eta_timer.isActive():
            self._eta, self._idle_message = EtaEstimator(), ""
            self.bar.setRange(0, 0)
            self.time_left.clear()
            self._eta_timer.start()
        self._update_message()

    def _show_progress(self, stage: str, fraction: float) -> None:
        self._stage = stage
        self._eta.add_sample(time.monotonic(), fraction)
        self.bar.setRange(0, PROGRESS_STEPS if fraction > 0 else 0)
        self.bar.setValue(round(fraction * PROGRESS_STEPS))
        self._update_message()

    def _show_time_left(self) -> None:
        self.time_left.setText(self._eta.format_time_left(time.monotonic()))
