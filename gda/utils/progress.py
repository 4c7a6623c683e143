"""Progress reporting through a context-local callback. The callback cancels the computation by raising."""

import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TextIO

type ProgressCallback = Callable[[float], object]  # Receives the completed fraction, in [0, 1].

_DISPLAY_DELAY_SECONDS, _REDRAW_INTERVAL_SECONDS = 1.0, 0.2
_BAR_LENGTH = 20  # Characters.

_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)


@contextmanager
def use_callback(callback: ProgressCallback | None) -> Iterator[None]:
    """Send progress reports inside the context to `callback`."""
    with _callback.set(callback):
        yield


def report_fraction(fraction: float) -> None:
    if callback := _callback.get():
        callback(fraction)


@contextmanager
def map_to_range(start: float, stop: float) -> Iterator[None]:
    """Map progress inside the context from [0, 1] to [`start`, `stop`] of the enclosing range."""
    outer_callback = _callback.get()
    with use_callback(outer_callback and (lambda fraction: outer_callback(start + fraction * (stop - start)))):
        yield
    report_fraction(stop)


def run_each[Item](function: Callable[[Item], object], items: Collection[Item]) -> None:
    """Call `function` on each of `items`, with an equal part of the progress range for each."""
    for index, item in enumerate(items):
        with map_to_range(index / len(items), (index + 1) / len(items)):
            function(item)


@contextmanager
def display_progress(description: str) -> Iterator[None]:
    """Draw slow work's progress on one line of a terminal or a notebook, and erase it afterwards.

    Draws nothing if the output is not interactive, or if a callback is already set.
    """
    if _callback.get() or not (stream := _find_interactive_stream()):
        yield
        return
    start_time, line = time.monotonic(), ""
    next_draw_time = start_time + _DISPLAY_DELAY_SECONDS

    def draw_line(fraction: float) -> None:
        nonlocal line, next_draw_time
        if (now := time.monotonic()) >= next_draw_time:
            bar = ("#" * int(fraction * _BAR_LENGTH)).ljust(_BAR_LENGTH)
            line = f"{description} [{bar}] {fraction:4.0%} {now - start_time:.0f} s"
            next_draw_time = now + _REDRAW_INTERVAL_SECONDS
            print(f"\r{line}", end="", file=stream, flush=True)

    try:
        with use_callback(draw_line):
            yield
    finally:
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=stream, flush=True)


def _find_interactive_stream() -> TextIO | None:
    if type(sys.stdout).__module__.startswith("ipykernel"):  # A notebook would show stderr as a warning.
        return sys.stdout
    return sys.stderr if hasattr(sys.stderr, "isatty") and sys.stderr.isatty() else None
