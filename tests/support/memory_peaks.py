"""Measurement of the peak memory of each job of a study, beside the reservation that the job makes."""

import io
import tracemalloc
from collections.abc import Callable
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.csv
from threadpoolctl import threadpool_limits

from gda.study import memory_budget

_arrow_pools: list[pa.MemoryPool] = []  # A pool must outlive its buffers.


class TableShape(NamedTuple):
    row_count: int
    numeric_count: int
    class_count: int
    category_count: int = 0  # Columns of 15 levels each.
    missing_proportion: float = 0.0
    duplicate_proportion: float = 0.0
    has_subjects: bool = False

    def generate_csv(self, seed: int = 0) -> bytes:
        """Return overlapping classes, in which every second numeric column is skewed."""
        rng, n = np.random.default_rng(seed), self.row_count
        class_indices = rng.permutation(n) % self.class_count
        means = np.random.default_rng(0).normal(size=(self.numeric_count, self.class_count))
        values = rng.normal(size=(self.numeric_count, n)) + means[:, class_indices] * 2 / self.numeric_count**0.5
        values[::2] = np.exp(values[::2] / 2)
        columns = {f"x{j}": column for j, column in enumerate(values.round(4))}
        columns |= {f"c{j}": _format_levels(rng.integers(15, size=n)) for j in range(self.category_count)}
        columns = {
            name: pa.array(cells, mask=rng.random(n) < self.missing_proportion) for name, cells in columns.items()
        }
        if self.has_subjects:
            columns["subject"] = _format_levels(np.arange(n) // 2)
        table = pa.table(columns | {"label": _format_levels(class_indices)})
        distinct_count = n - int(self.duplicate_proportion * n)
        pyarrow.csv.write_csv(table.take(np.arange(n) % distinct_count), file := io.BytesIO())
        return file.getvalue()


class Measurement(NamedTuple):
    peak_bytes: int
    reserved_bytes: int  # The largest reservation, or 0 without one.


def measure_job(run_job: Callable[[], object]) -> Measurement:
    """Run the job on one thread. Its peak is that of Python's and NumPy's allocations, plus that of Arrow's."""
    reservations, default_pool = [0], pa.default_memory_pool()
    _arrow_pools.append(pool := pa.proxy_memory_pool(default_pool))
    with (
        patch.object(memory_budget, "_wait_for_reservation", lambda _, size, *__: reservations.append(size)),
        threadpool_limits(1),
    ):
        pa.set_memory_pool(pool)
        tracemalloc.start()
        try:
            run_job()
            return Measurement(tracemalloc.get_traced_memory()[1] + pool.max_memory(), max(reservations))
        finally:
            tracemalloc.stop()
            pa.set_memory_pool(default_pool)


def _format_levels(indices: np.ndarray) -> np.ndarray:
    return np.char.add("level ", indices.astype(str))
