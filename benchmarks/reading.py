"""Time and memory from CSV to an LDA model, against pandas and scikit-learn: python -m benchmarks.reading [rows]."""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from timeit import repeat
from typing import Any

import numpy as np
import pandas as pd
import psutil
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

import gda

FEATURES = [f"x{j}" for j in range(1, 11)]
CLASSES = np.array(["setosa", "versicolor", "virginica"])
TEST_ROWS = pd.DataFrame(np.random.default_rng(1).normal(1, size=(200, len(FEATURES))), columns=FEATURES)
REPEAT_COUNT = 3
SHAPES: list[tuple[int, int, dict[str, str]]] = [
    (10_000, 10, {}),
    (2_000_000, 2, {}),
    (300_000, 10, {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}),
    (20_000, 200, {}),
    (1_000, 2_000, {}),
    (100, 20_000, {}),
]

Job = Callable[[Path], Any]


def run_gda(path: Path) -> Any:
    data = gda.read_dataset(path, gaps="drop")  # as the baseline must
    return gda.fit(data.X, data.y).posterior(TEST_ROWS)


def run_baseline(path: Path) -> Any:
    frame = pd.read_csv(path, engine="pyarrow").dropna()  # its fastest parser
    labels = pd.factorize(frame["species"], sort=True)[0]  # scikit-learn is slow on text
    model = LinearDiscriminantAnalysis(solver="lsqr")  # its fastest solver here
    return model.fit(frame[FEATURES], labels).predict_proba(TEST_ROWS)


def validate_wide_table(path: Path) -> Any:
    data = gda.read_dataset(path)
    return gda.validate(data.X, data.y, shrinkage="auto").error


def write_wide_table(path: Path, feature_count: int) -> None:
    X = np.random.default_rng(0).normal(size=(100, feature_count)).round(4)
    pd.DataFrame(X).add_prefix("gene").assign(group=["ill", "well"] * 50).to_csv(path, index=False)


def write_table(path: Path, row_count: int, missing_rate: float = 0.0) -> None:
    rng = np.random.default_rng(0)
    class_indices = rng.integers(len(CLASSES), size=row_count)
    X = (rng.normal(size=(row_count, len(FEATURES))) + class_indices[:, None]).round(4)
    X[rng.random(X.shape) < missing_rate] = np.nan
    pd.DataFrame(X, columns=FEATURES).assign(species=CLASSES[class_indices]).to_csv(path, index=False, na_rep="NA")


def write_shape(path: Path, row_count: int, feature_count: int, **csv_options: str) -> None:
    rng = np.random.default_rng(0)
    class_indices = rng.integers(len(CLASSES), size=row_count)
    X = (rng.normal(size=(row_count, feature_count)) + class_indices[:, None] / 2).round(4)
    pd.DataFrame(X).add_prefix("x").assign(species=CLASSES[class_indices]).to_csv(path, index=False, **csv_options)


def compare_shape(path: Path, csv_options: dict[str, str]) -> tuple[float, float]:
    """Return the best seconds of gda and of the baseline, with LDA, or naive Bayes if there are few rows."""

    def fit_gda() -> None:
        data = gda.read_dataset(path)
        gda.fit(data.X, data.y, kind="lda" if len(data.y) > len(data.features) else "naive_bayes")

    def fit_baseline() -> None:
        frame = pd.read_csv(
            path, engine="pyarrow", sep=csv_options.get("sep", ","), decimal=csv_options.get("decimal", ".")
        )
        labels = pd.factorize(frame.pop("species"), sort=True)[0]
        (LinearDiscriminantAnalysis(solver="lsqr") if len(frame) > frame.shape[1] else GaussianNB()).fit(frame, labels)

    gda_seconds, baseline_seconds = (min(repeat(job, number=1, repeat=REPEAT_COUNT)) for job in (fit_gda, fit_baseline))
    return gda_seconds, baseline_seconds


def print_shapes(path: Path) -> None:
    print("\n| Shape | CSV options | gda | pandas + scikit-learn | Speed-up |\n" + "| ---: " * 5 + "|")
    for row_count, feature_count, csv_options in SHAPES:
        write_shape(path, row_count, feature_count, **csv_options)
        seconds, baseline_seconds = run_in_subprocess(compare_shape, path, csv_options)
        print(
            f"| {row_count:,} × {feature_count:,} | {csv_options or ''} | {seconds:.3f} s | {baseline_seconds:.3f} s "
            f"| {baseline_seconds / seconds:.1f}x |"
        )


def measure_job(job: Job, path: Path, warm_up_path: Path) -> tuple[float, int, Any]:
    """Return the minimum time, the peak memory that the first run adds, and the result."""
    job(warm_up_path)
    before = psutil.Process().memory_info().rss
    times, peaks = [], []
    for _ in range(REPEAT_COUNT):
        start = time.perf_counter()
        result = job(path)
        times.append(time.perf_counter() - start)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    return min(times), peaks[0] - before, result


def run_in_subprocess(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` in a new process, so that its peak memory is measured in isolation."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main(row_count: int = 1_000_000) -> None:
    print("| Rows | Cells missing | File | gda | pandas + scikit-learn | Speed-up | gda's memory | Their memory |")
    print("| ---: " * 8 + "|")
    costs = []
    with tempfile.TemporaryDirectory() as directory:
        path, warm_up_path = Path(directory, "table.csv"), Path(directory, "small.csv")
        write_table(warm_up_path, 300)
        for count, missing_rate in [(row_count // 10, 0.0), (row_count, 0.0), (row_count, 0.01)]:
            run_in_subprocess(write_table, path, count, missing_rate)
            size = path.stat().st_size
            seconds, memory, result = run_in_subprocess(measure_job, run_gda, path, warm_up_path)
            baseline_seconds, baseline_memory, baseline_result = run_in_subprocess(
                measure_job, run_baseline, path, warm_up_path
            )
            assert_allclose(result, baseline_result, atol=1e-8)
            costs.append((seconds, memory))
            print(
                f"| {count:,} | {missing_rate:.0%} | {size / 1e6:.0f} MB | {seconds:.2f} s | {baseline_seconds:.2f} s "
                f"| {baseline_seconds / seconds:.1f}x | {memory / size:.1f}x file "
                f"| {baseline_memory / size:.1f}x file |"
            )
        print_shapes(path)
        write_wide_table(warm_up_path, 200)
        run_in_subprocess(write_wide_table, path, 20_000)
        wide_seconds, wide_memory, _ = run_in_subprocess(measure_job, validate_wide_table, path, warm_up_path)
    time_growth, memory_growth = np.divide(costs[1], costs[0])
    print(f"\nTen times the rows took {time_growth:.1f}x the time and {memory_growth:.1f}x the memory.")
    print(f"100 × 20,000, from the file to the held-out error: {wide_seconds:.2f} s and {wide_memory / 1e6:.0f} MB.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
