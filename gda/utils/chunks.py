"""Block sizes, and parallel processing of row chunks on a thread pool that replaces BLAS threading.

BLAS threads synchronize at every small matrix product, which on a loaded machine makes a job many times slower. Each
worker here processes one long chunk of rows. The pool has as many workers as BLAS had threads, so a user's thread limit
still applies.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import Any

CACHE_CELLS = 2**16  # Cells in a block that must stay in a core's cache, with the arrays that are derived from it.
BLOCK_CELLS = 2**19  # Cells in a block that only has to bound memory, or to amortize a library call.
BLOCK_BYTES = 2**20  # Bytes that are read from a stream at a time.

_MIN_THREADED_CELLS = 2**13  # BLAS runs smaller jobs on one thread.
_MIN_CHUNK_CELLS = 2**17  # Amortizes the cost of dispatch to a thread.
_MAX_CHUNKS = 8

_blas_limit_lock = Lock()  # The BLAS limit is process-wide, so only the thread that set it may restore it.
_worker_count = ContextVar("worker_count", default=1)


@cache
def _get_blas_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _get_thread_pool(worker_count: int, process_id: int) -> ThreadPoolExecutor:
    """Return the cached pool. `process_id` is in the cache key because a forked process needs its own."""
    return ThreadPoolExecutor(worker_count, "gda")


def limit_blas_threads(cell_count: int) -> AbstractContextManager[None]:
    """Return a context that moves the BLAS threads to `map_row_chunks`, unless `cell_count` is small."""
    return nullcontext() if cell_count < _MIN_THREADED_CELLS else _acquire_blas_limit()


@contextmanager
def _acquire_blas_limit() -> Iterator[None]:
    if not _blas_limit_lock.acquire(blocking=False):
        yield
        return
    thread_count = min((library.num_threads for library in _get_blas_controller().lib_controllers), default=1)
    try:
        with (
            _worker_count.set(thread_count),
            _get_blas_controller().limit(limits=1) if thread_count > 1 else nullcontext(),
        ):
            yield
    finally:
        _blas_limit_lock.release()


def map_row_chunks[Result](
    function: Callable[[slice], Result], row_count: int, row_width: int, min_rows: int = 1
) -> Iterator[Result]:
    """Call `function` on consecutive slices of at least `min_rows` rows, and return the results in order.

    row_width: the cost of one row, in cells.

    The chunks do not depend on the number of threads, so the results do not either.
    """
    chunk_count = min(row_count * row_width // _MIN_CHUNK_CELLS, row_count // min_rows, _MAX_CHUNKS)
    if chunk_count < 2:
        return iter([function(slice(row_count))])
    chunk_count = 1 << (chunk_count.bit_length() - 1)
    chunks = [
        slice(row_count * index // chunk_count, row_count * (index + 1) // chunk_count) for index in range(chunk_count)
    ]
    return (
        map(function, chunks)
        if _worker_count.get() == 1
        else _get_thread_pool(_worker_count.get(), os.getpid()).map(function, chunks)
    )


def compute_block_size(row_width: int, cell_count: int = BLOCK_CELLS) -> int:
    """Return the number of rows of `row_width` cells in a block of `cell_count` cells, and at least 1."""
    return max(cell_count // max(row_width, 1), 1)
