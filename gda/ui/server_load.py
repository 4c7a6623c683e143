"""Limits the rate of whole-page reruns when many sessions edit charts, so that the charts stay responsive."""

from threading import Lock
from time import monotonic

_ACTIVITY_WINDOW_SECONDS = 5.0
_MIN_DELAY_MS, _MAX_DELAY_MS = 250, 4000
_DELAY_PER_SESSION_MS = 30  # About twice the CPU time of a page rerun, so that reruns take at most half of a core.


class ServerLoad:
    """Counts the sessions that have edited a chart in the last `_ACTIVITY_WINDOW_SECONDS`. Thread-safe."""

    def __init__(self) -> None:
        self._edit_times: dict[int, float] = {}  # By session key.
        self._lock = Lock()

    def record_edit(self, session_key: int) -> None:
        with self._lock:
            self._edit_times[session_key] = monotonic()

    def compute_page_rerun_delay(self) -> int:
        """Return the milliseconds for which a chart must be idle before its whole page reruns."""
        with self._lock:
            start_time = monotonic() - _ACTIVITY_WINDOW_SECONDS
            self._edit_times = {key: time for key, time in self._edit_times.items() if time > start_time}
            return min(max(_DELAY_PER_SESSION_MS * len(self._edit_times), _MIN_DELAY_MS), _MAX_DELAY_MS)


SERVER_LOAD = ServerLoad()
