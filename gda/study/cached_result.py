"""Lazy, thread-safe caching of results. A result's dataclass fields are all of its inputs, and so its cache key."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from inspect import getmembers
from threading import Lock
from typing import Any, Self

from gda.core.model import Model
from gda.errors import GDAError
from gda.study.memory_budget import InsufficientMemoryError

_MAX_MEMOIZED_VALUES = 12  # Per function and result.


class _CacheEntry:
    """A value or a `GDAError`, computed once under a lock: a page rerun can overlap the previous run."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._outcome: list[Any] = []

    def get_or_compute[Value](self, compute: Callable[[], Value]) -> Value:
        with self._lock:
            if not self._outcome:
                try:
                    self._outcome.append(compute())
                except InsufficientMemoryError:
                    raise  # Not cached, because memory may be available later.
                except GDAError as error:
                    self._outcome.append(_copy_without_traceback(error))
        [outcome] = self._outcome
        if isinstance(outcome, GDAError):
            raise _copy_without_traceback(outcome)
        return outcome


def _copy_without_traceback(error: GDAError) -> GDAError:
    """Return a copy of `error` without the traceback, which would keep the failed step's arrays alive."""
    return GDAError(str(error), *error.remedies, code=error.code)


class cached_step[Value]:
    """Like `functools.cached_property`, but also caches a `GDAError`, and blocks concurrent computations."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, result: Any, owner: type | None = None) -> Value:
        if result is None:
            return self  # type: ignore[return-value]
        return self.get_entry(result).get_or_compute(lambda: self._compute(result))

    def get_entry(self, result: Any, default: _CacheEntry | None = None) -> _CacheEntry:
        """Return this step's entry on `result`. If it has none, it gets `default` or an empty one."""
        return vars(result).setdefault(f"step {self._compute.__name__}", default or _CacheEntry())


@dataclass(frozen=True)
class CachedResult:
    """Base class of results that are cheap to construct. Each `cached_step` is computed when it is first read."""

    def memoize_call[Value](self, function: Callable[..., Value], *args: Hashable) -> Value:
        """Return `function(self, *args)`, cached on this result. `function` is in the key, so it cannot be a lambda."""
        entries: dict[Hashable, _CacheEntry] = vars(self).setdefault("memoized calls", {}).setdefault(function, {})
        entry = entries.setdefault(args, _CacheEntry())
        # Keep only one entry if the key refers to a model, to bound memory.
        max_entries = 1 if any(isinstance(arg, CachedResult | Model) for arg in args) else _MAX_MEMOIZED_VALUES
        for evicted_key in [key for key in list(entries)[:-max_entries] if key != args]:
            entries.pop(evicted_key, None)
        return entry.get_or_compute(lambda: function(self, *args))

    def share_steps(self, candidates: tuple[CachedResult | None, ...]) -> None:
        """Compute each step once for this result and an equal one of `candidates`.

        Memoized calls are not shared, since their arguments may hold one session's uploads.
        """
        other = self.reuse_cached(candidates)
        for _, step in getmembers(type(self), lambda member: isinstance(member, cached_step)):
            step.get_entry(self, step.get_entry(other))

    def reuse_cached(self, candidates: tuple[CachedResult | None, ...]) -> Self:
        """Return the first of `candidates` that equals this result, with its cached values; or else this result."""
        return next(
            (candidate for candidate in candidates if isinstance(candidate, type(self)) and candidate == self), self
        )
