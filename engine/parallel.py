"""Chunked parallel execution with progress reporting and cancellation."""

import os
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Protocol

from threadpoolctl import OpenBLASController, ThreadpoolController

from engine.errors import Cancelled

CANCEL_POLL_SECONDS = 0.05


class Progress(Protocol):
    def report(self, stage: str, fraction: float) -> None:
        """Receive the user-facing name of the `stage` and the completed `fraction` of the whole run."""

    def cancelled(self) -> bool: ...


class NullProgress:
    def report(self, stage: str, fraction: float) -> None:
        pass

    def cancelled(self) -> bool:
        return False


def raise_if_cancelled(progress: Progress | None) -> None:
    if progress and progress.cancelled():
        raise Cancelled


_pool_thread = threading.local()


def check_job_cancelled() -> None:
    """In a job, raise `Cancelled` if the run was cancelled. Does nothing outside the threads of `open_workers`."""
    raise_if_cancelled(getattr(_pool_thread, "progress", None))


@dataclass
class PruningThreshold:
    """The score below which a job may drop a result. Jobs only read it, and their consumer only raises it.

    A stale copy, as in another process, prunes less and leaves the final result unchanged.
    """

    value: float = float("-inf")


@dataclass(frozen=True)
class Workers:
    """Executors, and the interval from `start` to `stop` of the overall progress that their jobs cover."""

    executor: Executor  # for pure jobs, so it need not share memory with the caller
    thread_pool: Executor
    threads: int
    progress: Progress
    start: float = 0.0
    stop: float = 1.0
    cache: dict[Hashable, Any] = field(default_factory=dict)  # intermediate results that the stages of one run share

    def slice_progress(self, start: float, stop: float) -> Workers:
        """Return the same executors, covering the fractions `start` to `stop` of the current progress interval."""
        width = self.stop - self.start
        return replace(self, start=self.start + start * width, stop=self.start + stop * width)

    def check_cancelled(self) -> None:
        raise_if_cancelled(self.progress)

    def report(self, stage: str, fraction: float) -> None:
        self.check_cancelled()
        self.progress.report(stage, self.start + fraction * (self.stop - self.start))

    def map[Chunk, Output](
        self, stage: str, job: Callable[[Chunk], Output], chunks: Sequence[Chunk], max_concurrent: int | None = None
    ) -> Iterator[Output]:
        """Yield `job(chunk)` in order. Few results are buffered, so a consumer can reduce them incrementally.

        `job` is pure and picklable: a module-level function, with its leading arguments bound by `partial`, that
        modifies none of them and has no `Workers`. The division into `chunks` must not depend on `threads`.
        `max_concurrent` limits the running jobs, to bound their memory.
        """
        self.report(stage, 0.0)
        pending = iter(chunks)
        window = max_concurrent if max_concurrent and max_concurrent < self.threads else 2 * self.threads + 1
        running = deque(self.executor.submit(job, chunk) for chunk in islice(pending, window))
        for done in range(1, len(chunks) + 1):
            result = self._wait_for_result(running.popleft())
            self.report(stage, done / len(chunks))
            running.extend(self.executor.submit(job, chunk) for chunk in islice(pending, 1))
            yield result

    def call[Output](self, stage: str, function: Callable[[], Output]) -> Output:
        """Run any `function` on a thread of this process, so that Cancel need not wait for it."""
        self.report(stage, 0.0)
        result = self._wait_for_result(self.thread_pool.submit(function))
        self.report(stage, 1.0)
        return result

    def _wait_for_result[Output](self, future: Future[Output]) -> Output:
        while not wait([future], CANCEL_POLL_SECONDS).done:
            self.check_cancelled()
        return future.result()


def split_range(count: int, size: int) -> list[tuple[int, int]]:
    """Split `range(count)` into (start, stop) intervals of at most `size`."""
    return [(start, min(start + size, count)) for start in range(0, count, size)]


def count_available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _acquire_blas_control() -> Iterator[None]:
    """threadpoolctl silently ignores every thread but the first that set a limit, and our jobs start on many."""
    OpenBLASController.clear_controlling_thread(force=True)
    yield
    OpenBLASController.clear_controlling_thread()


class _OneBlasThread:
    """Limits BLAS to one thread: more would oversubscribe the cores and make sums depend on the thread count.

    The limit is process-wide and jobs overlap, so it is reference-counted.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reference_count = 0

    @cached_property
    def _libraries(self) -> ThreadpoolController:
        import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own, which must be loaded to be found

        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._reference_count:
                with _acquire_blas_control():
                    self._limit = self._libraries.limit(limits=1, user_api="blas")
            self._reference_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._reference_count -= 1
            if not self._reference_count:
                with _acquire_blas_control():
                    self._limit.restore_original_limits()


_one_blas_thread = _OneBlasThread()


@contextmanager
def open_workers(
    threads: int | None = None, progress: Progress | None = None, executor: Executor | None = None
) -> Iterator[Workers]:
    """Start a pool of `threads` threads. Jobs run on `executor` if one is given, which the caller shuts down."""
    count = threads or count_available_cores()
    pool = ThreadPoolExecutor(count, "featint", initializer=lambda: setattr(_pool_thread, "progress", progress))
    try:
        with _one_blas_thread:
            yield Workers(executor or pool, pool, count, progress or NullProgress())
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
