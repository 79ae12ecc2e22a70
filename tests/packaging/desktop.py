"""A virtual screen, and a driver that controls a program on it by keyboard. Linux only."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np

WIDTH, HEIGHT = 1366, 768
TIMEOUT_SECONDS = 400  # only a failure waits this long
ANALYSING, FIRST_RESULTS = "Analysing", "First results"  # how the title begins during a run


@dataclass(frozen=True)
class Screen:
    display: str
    pixels: np.ndarray  # live: blue, green, red, unused

    def is_blank(self):
        return not self.pixels[::16, ::16, :3].any()

    def run_xdotool(self, *arguments):
        variables = os.environ | {"DISPLAY": self.display, "LC_ALL": "C.UTF-8"}
        process = subprocess.run(
            ["xdotool", *arguments], env=variables, capture_output=True, encoding="utf-8", timeout=60
        )
        return process.stdout.strip()


@contextmanager
def open_virtual_screen():
    with TemporaryDirectory() as directory:
        options = f"-displayfd 1 -screen 0 {WIDTH}x{HEIGHT}x24 -nolisten tcp -nocursor -noreset -br -r".split()
        server = subprocess.Popen(["Xvfb", *options, "-fbdir", directory], stdout=subprocess.PIPE, text=True)
        with server:
            try:
                number = int(server.stdout.readline())
                memory = np.memmap(Path(directory, "Xvfb_screen0"), np.uint8, "r")
                screen = Screen(f":{number}", memory[-WIDTH * HEIGHT * 4 :].reshape(HEIGHT, WIDTH, 4))
                screen.run_xdotool("mousemove", str(WIDTH), str(HEIGHT))  # where it raises no tooltip
                yield screen
            finally:
                server.terminate()


class Program:
    """A context manager that kills the program on exit."""

    def __init__(self, screen, command, variables, **options):
        self.screen = screen
        self._output = TemporaryFile()  # noqa: SIM115
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            command,
            env=variables | {"DISPLAY": screen.display},
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **options,
        )
        self.window = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)  # with any process that it started to compile
        self.process.wait()
        self._output.close()

    @property
    def output(self):
        return os.pread(self._output.fileno(), 1 << 20, 0).decode(errors="replace")

    @property
    def title(self):
        return self.screen.run_xdotool("getwindowname", self.window)

    def list_windows(self):
        return self.screen.run_xdotool("search", "--onlyvisible", "--pid", str(self.process.pid)).split()

    def wait_for(self, description, condition, poll_seconds=0.05):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (result := condition()):
            if self.process.poll() is not None or time.monotonic() > deadline or "Traceback" in self.output:
                titles = [self.screen.run_xdotool("getwindowname", window) for window in self.list_windows()]
                raise AssertionError(
                    f"No {description}. Status {self.process.poll()}, windows {titles}.\n{self.output}"
                )
            time.sleep(poll_seconds)
        return result

    def wait_until_shown(self):
        """Returns the seconds from launch to the first paint."""
        self.wait_for("paint", lambda: not self.screen.is_blank(), poll_seconds=0.002)
        seconds = time.perf_counter() - self.started
        self.window = self.wait_for("window", self.list_windows)[0]
        return seconds

    def wait_until_idle(self):
        """Wait until the program and its child processes have finished compiling in the background."""

        def is_idle():
            before = _get_cpu_ticks(self.process.pid)
            time.sleep(2)
            return 0 <= _get_cpu_ticks(self.process.pid) - before < 10

        self.wait_for("idle state", is_idle)

    def press_keys(self, *keys, window=None):
        """There is no window manager to give the focus."""
        self.screen.run_xdotool("windowfocus", "--sync", window or self.window, "key", *keys)

    def press_until(self, keys, description, condition):
        """Repeat `keys` until `condition` holds: a disabled action ignores its shortcut undetectably."""

        def press_and_poll():
            self.press_keys(keys)
            deadline = time.monotonic() + 15
            while not (result := condition()) and time.monotonic() < deadline:
                time.sleep(0.01)
            return result

        return self.wait_for(description, press_and_poll)

    def open_example(self, index, title):
        self.open_window("alt+f")  # a menu is a window too, and takes no keys until it is there
        self.open_window("x")
        self.press_keys(*["Down"] * index, "Return")
        self.wait_for(title, lambda: title in self.title, poll_seconds=0.02)

    def run_analysis(self):
        """Press Run. Returns the seconds to the first results and to all of them."""
        start = time.perf_counter()
        self.press_until("ctrl+r", "run", lambda: self.title.startswith((ANALYSING, FIRST_RESULTS)))
        self.wait_for("first results", lambda: not self.title.startswith(ANALYSING))
        first = time.perf_counter() - start
        self.wait_for("end of the run", lambda: not self.title.startswith((ANALYSING, FIRST_RESULTS)))
        return first, time.perf_counter() - start

    def open_window(self, keys):
        before = set(self.list_windows())
        return self.press_until(keys, f"window on {keys}", lambda: set(self.list_windows()) - before).pop()

    def save_as(self, keys, path):
        """Type only the name, as xdotool is unreliable beyond ASCII. The dialog must open in `path.parent`."""
        dialog = self.open_window(keys)
        self.press_keys("ctrl+a", window=dialog)
        self.screen.run_xdotool("type", path.name)
        self.press_keys("Return", window=dialog)
        # Files are written atomically.
        self.wait_for(
            path.name, lambda: path.exists() and self.list_windows() == [self.window] and "*" not in self.title
        )
        return path

    def quit(self):
        self.press_keys("ctrl+q")
        status = self.process.wait(TIMEOUT_SECONDS)
        assert status == 0, self.output


def _get_cpu_ticks(session):
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            ticks += int(fields[11]) + int(fields[12]) if int(fields[3]) == session else 0
    return ticks
