"""A memory budget shared by all sessions. A job reserves its estimated peak, and then runs, waits or fails."""

import gc
import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path, PurePosixPath
from threading import Condition, get_ident

import psutil

from gda.errors import GDAError, Remedy
from gda.limits import MEGABYTE
from gda.utils import progress

LIMIT_VARIABLE = "GDA_MEMORY_MB"

_HEADROOM_BYTES = 50 * MEGABYTE  # For page rendering, and for jobs below `_MIN_RESERVATION_BYTES`.
_MIN_RESERVATION_BYTES = 5 * MEGABYTE
_POLL_INTERVAL_SECONDS = 0.2

_condition = Condition()
_reservations: dict[Hashable, int] = {}  # Reserved bytes by owner.
_is_enforced = ContextVar("is_budget_enforced", default=True)

release_callbacks: list[Callable[[], object]] = [gc.collect]  # Called to free memory before a reservation fails.


class InsufficientMemoryError(GDAError):
    """A reservation failed. The same request may succeed later."""


def is_enforced() -> bool:
    return _is_enforced.get()


@contextmanager
def suspend_budget() -> Iterator[None]:
    """Grant every reservation within the context. For scripts, which share no server with other sessions."""
    with _is_enforced.set(False):
        yield


@cache
def get_memory_limit() -> int:
    """Return the limit in bytes: `LIMIT_VARIABLE` if set, else the minimum of physical memory and cgroup limits."""
    if LIMIT_VARIABLE in os.environ:
        return int(float(os.environ[LIMIT_VARIABLE]) * MEGABYTE)
    return min([psutil.virtual_memory().total, *read_cgroup_limits(Path("/"))])


def read_cgroup_limits(root: Path) -> list[int]:
    """Return the memory limits of this process's cgroup (v1 or v2) and its ancestors, read under `root`."""
    limits, cgroup_file = [], root / "proc/self/cgroup"
    for line in cgroup_file.read_text().splitlines() if cgroup_file.exists() else []:
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for directory in (PurePosixPath(group), *PurePosixPath(group).parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(
                    int((root / "sys/fs/cgroup" / controller / directory.relative_to("/") / name).read_text())
                )
    return limits


def get_resident_bytes() -> int:
    return psutil.Process().memory_info().rss


@contextmanager
def reserve_memory(size: float, description: str, *remedies: Remedy, owner: Hashable = None) -> Iterator[None]:
    """Reserve `size` bytes within the context, waiting for other reservations to end if necessary.

    description, remedies: the job's name and the remedies for the error.
    owner: the key of the reservation, by default the current thread. A job that spans threads needs its own.

    Raises `InsufficientMemoryError` if `size` is unavailable even then, or if the body raises `MemoryError`.
    """
    if size < _MIN_RESERVATION_BYTES or not is_enforced():
        yield
        return
    owner_id = owner or get_ident()
    with _condition:
        # Release the enclosing reservation while waiting, so that nested jobs cannot deadlock.
        outer_size = _reservations.pop(owner_id, None)
    try:
        _wait_for_reservation(owner_id, int(size), description, remedies)
        yield
    except MemoryError:
        raise _build_error(int(size), description, remedies) from None
    finally:
        with _condition:
            _reservations.pop(owner_id, None)
            if outer_size:
                _reservations[owner_id] = outer_size
            _condition.notify_all()


def _wait_for_reservation(owner_id: Hashable, size: int, description: str, remedies: tuple[Remedy, ...]) -> None:
    has_released = False
    while True:
        with _condition:
            if size + sum(_reservations.values()) <= _get_available_bytes():
                _reservations[owner_id] = size
                return
            if has_waited := bool(_reservations) and size < get_memory_limit():
                _condition.wait(_POLL_INTERVAL_SECONDS)
        if has_waited:
            progress.report_fraction(0)  # The progress callback raises if the page run was interrupted.
        elif has_released:
            raise _build_error(size, description, remedies)
        else:
            for release in release_callbacks:
                release()
            has_released = True


def _get_available_bytes() -> int:
    return max(get_memory_limit() - _HEADROOM_BYTES - get_resident_bytes(), 0)


def _build_error(size: int, description: str, remedies: tuple[Remedy, ...]) -> InsufficientMemoryError:
    return InsufficientMemoryError(
        f"{description} needs about {size // MEGABYTE:,} MB of memory, and {_get_available_bytes() // MEGABYTE:,} MB "
        f"of this server's {get_memory_limit() // MEGABYTE:,} MB are free. Use fewer rows, columns or classes, try "
        "again when fewer people are here, or run GDA Dashboard on your own computer.",
        *remedies,
        code="insufficient_memory",
    )
