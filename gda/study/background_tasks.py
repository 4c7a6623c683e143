"""Background threads for long computations, so that a page rerun does not restart them."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock, Thread

from gda.study import memory_budget
from gda.utils import progress

IDLE_TIMEOUT_SECONDS = 4.0  # A task is canceled if no caller has polled it for this long.
_POLL_INTERVAL_SECONDS = 0.2
_TIME_SLICE_SECONDS = 0.25

_scheduler_lock = Lock()  # Only the holder runs, so all tasks together use one core.
_on_wait: ContextVar[Callable[[], object]] = ContextVar("on_wait", default=lambda: None)


@contextmanager
def notify_on_wait(on_wait: Callable[[], object]) -> Iterator[None]:
    """Call `on_wait` at each poll of an unfinished `BackgroundTask` within the context."""
    token = _on_wait.set(on_wait)
    try:
        yield
    finally:
        _on_wait.reset(token)


class BackgroundTask[Value]:
    """A computation on its own thread, started by the first call of `wait_for_result`."""

    def __init__(self) -> None:
        self._future: Future[Value] | None = None
        self._progress = self._last_poll_time = self._slice_start_time = 0.0

    def wait_for_result(self, compute: Callable[[], Value]) -> Value:
        """Start `compute` unless it is running, forward its progress, and return its result or raise its exception.

        If the progress callback raises, the task continues for `IDLE_TIMEOUT_SECONDS`. A canceled task is restarted.
        """
        if not memory_budget.is_enforced():  # A script has no reruns, and no other sessions to yield to.
            return compute()
        while True:
            self._last_poll_time = time.monotonic()
            if self._future is None:
                self._future, self._progress = Future(), 0.0
                Thread(target=self._run_task, args=(compute, self._future), name="gda search", daemon=True).start()
            if wait([self._future], _POLL_INTERVAL_SECONDS).done:
                future, self._future = self._future, None
                if not isinstance(future.exception(), CancelledError):
                    return future.result()
            _on_wait.get()()
            progress.report_fraction(self._progress)

    def _run_task(self, compute: Callable[[], Value], future: Future[Value]) -> None:
        try:
            with _scheduler_lock, progress.use_callback(self._record_progress):
                future.set_result(compute())
        except CancelledError:
            future.set_exception(CancelledError())  # A new exception has no traceback to keep arrays alive.
        except Exception as error:
            future.set_exception(error)

    def _record_progress(self, fraction: float) -> None:
        self._progress, now = fraction, time.monotonic()
        if now - self._last_poll_time > IDLE_TIMEOUT_SECONDS:
            raise CancelledError
        if now - self._slice_start_time > _TIME_SLICE_SECONDS:
            _scheduler_lock.release()
            time.sleep(0.002)  # Let another task acquire the lock.
            _scheduler_lock.acquire()
            self._slice_start_time = time.monotonic()
