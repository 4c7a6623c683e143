"""Times of the slowest validations, on generated tables. Run `python -m benchmarks.validation` on an idle machine."""

from functools import partial

import numpy as np
import pandas as pd

import gda
from benchmarks.engine import print_markdown_table, time_job
from gda.utils.array_types import Indices

type Table = tuple[pd.DataFrame, Indices]

FACTOR_COUNT = 5


def generate_numbers(
    row_count: int, column_count: int, class_count: int = 3, cluster_count: int = 1, common_variance: float = 0.6
) -> Table:
    """Return `cluster_count` clusters in each class. Shared factors explain `common_variance` within a cluster."""
    rng, clusters = np.random.default_rng(0), np.arange(row_count) % (class_count * cluster_count)
    loadings = rng.normal(size=(FACTOR_COUNT, column_count))
    common = rng.normal(size=(row_count, FACTOR_COUNT)) @ (loadings / np.linalg.norm(loadings, axis=0))
    values = np.sqrt(common_variance) * common + np.sqrt(1 - common_variance) * rng.normal(size=common.shape)
    means = rng.normal(0, 0.4, (class_count * cluster_count, column_count))
    return pd.DataFrame(values + means[clusters]).add_prefix("x"), clusters % class_count


def convert_to_categories(table: Table, level_count: int) -> Table:
    X, y = table
    return X.apply(pd.qcut, q=level_count, labels=[f"level {index}" for index in range(level_count)]), y


def add_missing_values(table: Table, missing_rate: float) -> Table:
    X, y = table
    return X.mask(np.random.default_rng(1).random(X.shape) < missing_rate), y


def print_validation_times(title: str, tables: dict[str, Table], kind: str) -> None:
    rows = [[name, f"{time_job(partial(gda.validate, X, y, kind)):.1f}"] for name, (X, y) in tables.items()]
    print_markdown_table(title, ["Table", "Seconds"], rows)


def main() -> None:
    gda.validate(*generate_numbers(100, 3), calibrate=True)  # Imports the modules that load on first use.
    tables = {
        f"186 × 52, {rate:.0%} missing, {common_variance:.0%} common variance": add_missing_values(
            generate_numbers(186, 52, common_variance=common_variance), rate
        )
        for rate, common_variance in [(0.05, 0.3), (0.12, 0.6), (0.25, 0.9), (0.4, 0.6)]
    }
    for row_count, level_count in (150, 3), (300, 5), (200, 8):
        tables[f"{row_count} × 12 categories of {level_count} levels, 40% missing"] = add_missing_values(
            convert_to_categories(generate_numbers(row_count, 12), level_count), 0.4
        )
    print_validation_times("Default validation with missing values", tables, "lda")
    tables = {
        "2,500 × 36, 6 classes of 12 clusters": generate_numbers(2_500, 36, 6, 12),
        "110 × 18, 10% missing": add_missing_values(generate_numbers(110, 18), 0.1),
        "435 × 16 categories of 2 levels, 6% missing": add_missing_values(
            convert_to_categories(generate_numbers(435, 16, 2), 2), 0.06
        ),
    }
    print_validation_times("The search's nested error", tables, "auto")


if __name__ == "__main__":
    main()
