"""Process-wide settings for serving many sessions with little CPU and memory."""

import sys
from functools import cache
from importlib import import_module
from threading import Thread

from threadpoolctl import threadpool_limits

from gda.study import memory_budget
from gda.ui import compat

# A chart's response releases the GIL many times, and waits this long after each while another thread parses or fits.
_SWITCH_INTERVAL_SECONDS = 0.001


def install_upload_hooks() -> None:
    """Keep uploads in memory and count them against the memory budget, in the whole process. Idempotent."""
    compat.disable_upload_spooling()
    compat.install_upload_admission(
        lambda size: memory_budget.reserve_memory(2 * size, "Receiving this file", owner=object())
    )


@cache
def prepare_server() -> None:
    """Configure BLAS threads, the rerun queue, malloc and the GIL's switch interval, once per process."""
    import_module("numpy")  # threadpoolctl can limit only libraries that are loaded.
    # BLAS threads that wait for a busy core make scoring many times slower. threadpoolctl keeps a reference to the
    # calling thread, and a script thread references its whole session, so the call gets its own thread.
    limiter_thread = Thread(target=threadpool_limits, args=(1,))
    limiter_thread.start()
    limiter_thread.join()
    compat.install_rerun_queue()
    compat.configure_malloc_thresholds()
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
