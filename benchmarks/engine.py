"""Benchmarks of the engine against scikit-learn, as Markdown tables. Run `python -m benchmarks.engine`.

Every ratio comes from one run, after checking that the results agree. Each time is the minimum of several interleaved
runs. Both libraries get one BLAS thread for each core, unless `--threads` is given. Run it on an idle machine.
"""

import argparse
import os
import platform
import time
import tracemalloc
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sklearn
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.impute import IterativeImputer
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import gda
from gda.core.fit_options import KINDS
from gda.limits import MEGABYTE

Job = Callable[[], object]

BASELINES = {
    "lda": (LinearDiscriminantAnalysis, ("lsqr", "eigen", "svd")),
    "qda": (QuadraticDiscriminantAnalysis, ("eigen", "svd")),
}
POSTERIOR_TOLERANCE = 1e-8  # between posteriors
MIN_ROUND_SECONDS = 0.15
MAX_SOLVER_SLOWDOWN = 2  # a solver this many times as slow as another is not timed again


class Workload(NamedTuple):
    row_count: int
    feature_count: int
    class_count: int
    table_type: str = "array"
    label_type: str = "integer"

    def generate_data(self) -> tuple[Any, Any]:
        """Return X and y for overlapping classes with correlated features, in random row order."""
        rng = np.random.default_rng(0)
        n, p, K = self.row_count, self.feature_count, self.class_count
        class_indices = rng.permutation(n) % K
        X = rng.standard_normal((n, p)) @ (np.eye(p) + rng.normal(0, 0.3 / np.sqrt(p), (p, p)))
        X *= rng.uniform(0.9, 1.1, (K, p))[class_indices]
        X += rng.normal(0, 1.5 / np.sqrt(p), (K, p))[class_indices]
        y = (
            class_indices
            if self.label_type == "integer"
            else np.array([f"class {k:02}" for k in range(K)])[class_indices]
        )
        if self.table_type == "array":
            return X, y
        return pd.DataFrame(X, columns=[f"feature {j}" for j in range(p)]), pd.Series(y)

    def format_cells(self) -> list[str]:
        return [f"{self.row_count:,}", str(self.feature_count), str(self.class_count), self.table_type, self.label_type]


SHAPES = [
    (150, 4, 3),
    (1_000, 1, 2),
    (1_000, 20, 5),
    (2_000, 200, 2),
    (10_000, 2, 20),
    (10_000, 10, 3),
    (10_000, 50, 10),
    (20_000, 200, 20),
    (100_000, 5, 2),
    (100_000, 20, 20),
    (100_000, 100, 3),
    (1_000_000, 1, 2),
    (1_000_000, 10, 3),
]
WORKLOADS = [
    *(Workload(*shape) for shape in SHAPES),
    Workload(150, 4, 3, "DataFrame", "text"),
    Workload(1_000, 20, 5, "DataFrame"),
    Workload(10_000, 50, 10, "array", "text"),
    Workload(100_000, 5, 2, "DataFrame"),
    Workload(1_000_000, 10, 5, "DataFrame", "text"),
]
GROUPS: dict[str, Callable[[str, Workload], bool]] = {
    "Arrays with integer labels": lambda kind, workload: (
        (workload.table_type, workload.label_type) == ("array", "integer")
    ),
    "DataFrames or text labels": lambda kind, workload: (
        (workload.table_type, workload.label_type) != ("array", "integer")
    ),
}
LARGE_WORKLOADS = [
    Workload(1_000_000, 1, 2),
    Workload(1_000_000, 10, 5, "DataFrame", "text"),
    Workload(50_000, 200, 10),
]


class Comparison(NamedTuple):
    gda_seconds: float
    baseline_seconds: float
    solver: str

    @property
    def speedup(self) -> float:
        return self.baseline_seconds / self.gda_seconds

    def format_cells(self) -> list[str]:
        return [
            format_milliseconds(self.gda_seconds),
            f"{format_milliseconds(self.baseline_seconds)} ({self.solver})",
            f"{self.speedup:,.1f}×",
        ]


def time_job(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def measure_min_times(*jobs: Job) -> list[float]:
    """Return each job's minimum time. The jobs are interleaved, so that a load spike affects them all.

    A round has several runs, because BLAS threads spin after one library's job and would slow the other's.
    """

    def run_round(job: Job) -> float:
        times = [time_job(job)]
        while sum(times) < MIN_ROUND_SECONDS:
            times.append(time_job(job))
        return min(times)

    return [min(times) for times in zip(*([run_round(job) for job in jobs] for _ in range(2)), strict=True)]


def compare_with_fastest_solver(
    gda_job: Job, baseline_jobs: Mapping[str, Job], first_times: dict[str, float]
) -> Comparison:
    """Time `gda_job` against the `baseline_jobs` whose `first_times` are near the fastest."""
    candidate_solvers = [
        solver
        for solver, duration in first_times.items()
        if duration <= MAX_SOLVER_SLOWDOWN * min(first_times.values()) + 0.02
    ]
    gda_seconds, *baseline_times = measure_min_times(gda_job, *(baseline_jobs[solver] for solver in candidate_solvers))
    return Comparison(gda_seconds, *min(zip(baseline_times, candidate_solvers, strict=True)))


def compare_fit_and_posterior(workload: Workload, kind: str) -> tuple[Comparison, Comparison]:
    X, y = workload.generate_data()
    estimator, solvers = BASELINES[kind]
    baselines = {solver: estimator(solver=solver) for solver in solvers}
    fits = {solver: partial(baseline.fit, X, y) for solver, baseline in baselines.items()}
    fit_times = {solver: time_job(job) for solver, job in fits.items()}
    model, X_subset = gda.fit(X, y, kind), X[:2_000]
    for baseline in baselines.values():
        np.testing.assert_allclose(
            model.posterior(X_subset), baseline.predict_proba(X_subset), rtol=0, atol=POSTERIOR_TOLERANCE
        )
    fit_comparison = compare_with_fastest_solver(partial(gda.fit, X, y, kind), fits, fit_times)
    # Once fitted, all the solvers score with the same code.
    scoring_times = measure_min_times(
        partial(model.posterior, X), partial(baselines[fit_comparison.solver].predict_proba, X)
    )
    return fit_comparison, Comparison(scoring_times[0], scoring_times[1], fit_comparison.solver)


def measure_peak_bytes(job: Callable[[], Any]) -> int:
    """Return the peak memory of `job`, excluding the array that it returns."""
    tracemalloc.start()
    output = job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak - getattr(output, "nbytes", 0)


def format_milliseconds(duration: float) -> str:
    return f"{1000 * duration:,.{2 if duration < 0.01 else 0}f}"


def print_markdown_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n## {title}\n")
    for cells in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(cells)} |", flush=True)


def run_speed_benchmarks() -> None:
    comparisons = {
        (kind, workload): compare_fit_and_posterior(workload, kind) for kind in BASELINES for workload in WORKLOADS
    }
    columns = ["Kind", "Rows", "Features", "Classes", "Table", "Labels"]
    timings = ["gda, ms", "scikit-learn, ms", "Speed-up"]
    summary = []
    for index, (job, target) in enumerate([("Fit", "5×"), ("Posterior", "4×")]):
        results = {key: pair[index] for key, pair in comparisons.items()}
        rows = [
            [KINDS[kind].title, *workload.format_cells(), *comparison.format_cells()]
            for (kind, workload), comparison in results.items()
        ]
        print_markdown_table(job, columns + timings, rows)
        means = [
            geometric_mean(comparison.speedup for key, comparison in results.items() if is_in_group(*key))
            for is_in_group in GROUPS.values()
        ]
        kind, workload = min(results, key=lambda key: results[key].speedup)
        shape = f"{workload.row_count:,} × {workload.feature_count}"
        worst_case = f"{KINDS[kind].title}, {shape}, {workload.class_count} classes"
        summary.append(
            [job, target, *(f"{mean:.1f}×" for mean in means), f"{results[kind, workload].speedup:.1f}× ({worst_case})"]
        )
    print_markdown_table(
        "Speed-up over scikit-learn, as geometric means", ["Job", "Target", *GROUPS, "Worst case"], summary
    )


def compare_with_cross_val_predict(kind: str) -> list[str]:
    X, y = Workload(1_000, 10, 3).generate_data()
    estimator, solvers = BASELINES[kind]
    times = measure_min_times(*(partial(estimator(solver=solver).fit, X, y) for solver in solvers))
    solver = solvers[np.argmin(times)]
    start = time.perf_counter()
    posterior = cross_val_predict(estimator(solver=solver), X, y, cv=LeaveOneOut(), method="predict_proba")
    baseline_seconds = time.perf_counter() - start
    # scikit-learn re-estimates the priors without the row, whereas gda keeps their full-data values.
    counts = np.bincount(y)
    posterior *= counts / (counts - np.eye(len(counts))[y])
    posterior /= posterior.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(gda.leave_one_out(X, y, kind), posterior, rtol=0, atol=POSTERIOR_TOLERANCE)
    (gda_seconds,) = measure_min_times(partial(gda.leave_one_out, X, y, kind))
    return [KINDS[kind].title, *Comparison(gda_seconds, baseline_seconds, solver).format_cells()]


def compare_with_single_fit(workload: Workload) -> list[str]:
    X, y = workload.generate_data()

    def measure_cost_ratio(kind: str, pooling: float = 0.0) -> str:
        leave_one_out_seconds, fit_seconds = measure_min_times(
            lambda: gda.leave_one_out(X, y, kind, pooling=pooling),
            lambda: gda.fit(X, y, kind, pooling=pooling).posterior(X),
        )
        return f"{leave_one_out_seconds / fit_seconds:.1f}×"

    return [
        *workload.format_cells()[:3],
        *map(measure_cost_ratio, KINDS),
        measure_cost_ratio("qda", 0.5),
        measure_cost_ratio("naive_bayes", 0.5),
    ]


def compare_naive_bayes(workload: Workload) -> list[str]:
    X, y = workload.generate_data()
    run_gda, run_baseline = (
        (lambda: gda.fit(X, y, "naive_bayes").posterior(X)),
        (lambda: GaussianNB(var_smoothing=0).fit(X, y).predict_proba(X)),
    )
    np.testing.assert_allclose(run_gda(), run_baseline(), rtol=0, atol=POSTERIOR_TOLERANCE)
    return [
        f"Naive Bayes, {workload.row_count:,} × {workload.feature_count:,}",
        "1×",
        *Comparison(*measure_min_times(run_gda, run_baseline), "GaussianNB").format_cells(),
        "",
    ]


def compare_shrunk_lda() -> list[str]:
    X, y = Workload(100, 2_000, 3).generate_data()
    baseline = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    times = measure_min_times(
        lambda: gda.fit(X, y, shrinkage="auto").posterior(X), lambda: baseline.fit(X, y).predict_proba(X)
    )
    return ["Shrunk LDA, 100 × 2,000", "20×", *Comparison(*times, "lsqr").format_cells(), ""]


def compare_missing_values() -> list[str]:
    X, y = Workload(20_000, 15, 3).generate_data()
    X[np.random.default_rng(1).random(X.shape) < 0.05] = np.nan
    baseline = make_pipeline(IterativeImputer(), LinearDiscriminantAnalysis(solver="lsqr"))
    times = measure_min_times(lambda: gda.fit(X, y), lambda: baseline.fit(X, y))
    errors = f"training error {np.mean(gda.fit(X, y).predict(X) != y):.2%} and {1 - baseline.score(X, y):.2%}"
    return ["5% missing, 20,000 × 15", "3×", *Comparison(*times, "IterativeImputer").format_cells(), errors]


def compare_feature_selection() -> list[str]:
    X, y = Workload(1_000, 35, 3).generate_data()
    baseline = SequentialFeatureSelector(LinearDiscriminantAnalysis(solver="lsqr"), n_features_to_select=6)
    times = measure_min_times(lambda: gda.fit(X, y, select=6), lambda: baseline.fit(X, y))
    return [
        "Choosing 6 of 35 features, 1,000 rows",
        "100×",
        *Comparison(*times, "SequentialFeatureSelector").format_cells(),
        "",
    ]


def compare_mixtures(workload: Workload) -> list[str]:
    X, clusters = workload._replace(class_count=3 * workload.class_count).generate_data()
    X += np.random.default_rng(1).normal(
        0, 2.5 / np.sqrt(workload.feature_count), (3 * workload.class_count, workload.feature_count)
    )[clusters]
    y = clusters // 3

    def fit_baseline() -> list[GaussianMixture]:
        return [GaussianMixture(3, random_state=0).fit(X[y == k]) for k in range(workload.class_count)]

    model, times = (
        gda.fit(X, y, "qda", components=3),
        measure_min_times(lambda: gda.fit(X, y, "qda", components=3), fit_baseline),
    )
    log_likelihood = (model.scores(X) - model.log_priors)[
        np.arange(len(y)), y
    ].mean() - workload.feature_count * np.log(2 * np.pi) / 2
    baseline_log_likelihood = sum(
        mixture.score_samples(X[y == k]).sum() for k, mixture in enumerate(fit_baseline())
    ) / len(y)
    job = f"Three components a class, {workload.row_count:,} × {workload.feature_count}"
    return [
        job,
        "2×",
        *Comparison(*times, "GaussianMixture").format_cells(),
        f"log-likelihood a row {log_likelihood:.4f} and {baseline_log_likelihood:.4f}",
    ]


def run_option_benchmarks() -> None:
    rows = [
        *map(compare_naive_bayes, [Workload(200, 2_000, 3), Workload(1_000, 10, 3), Workload(100_000, 50, 5)]),
        compare_shrunk_lda(),
        compare_missing_values(),
        compare_feature_selection(),
        *map(compare_mixtures, [Workload(900, 4, 3), Workload(20_000, 12, 2)]),
    ]
    print_markdown_table(
        "Other jobs", ["Job", "Target", "gda, ms", "scikit-learn, ms", "Speed-up", "gda and scikit-learn"], rows
    )


def run_leave_one_out_benchmarks() -> None:
    print_markdown_table(
        "Leave-one-out on 1,000 rows against `cross_val_predict` (target: at least 100×)",
        ["Kind", "gda, ms", "scikit-learn, ms", "Speed-up"],
        map(compare_with_cross_val_predict, BASELINES),
    )
    print_markdown_table(
        "Cost of leave-one-out against one fit and scoring (target: at most 5×)",
        ["Rows", "Features", "Classes", *(kind.title for kind in KINDS.values()), "QDA, pooled", "Naive Bayes, pooled"],
        map(
            compare_with_single_fit,
            [Workload(1_000, 10, 3), Workload(10_000, 50, 10), Workload(100_000, 2, 20), Workload(200_000, 10, 3)],
        ),
    )


def run_memory_benchmarks() -> None:
    rows = []
    for workload in LARGE_WORKLOADS:
        X, y = workload.generate_data()
        size = 8 * workload.row_count * workload.feature_count
        for kind in BASELINES:
            peaks = (
                measure_peak_bytes(partial(gda.fit, X, y, kind)),
                measure_peak_bytes(partial(gda.fit(X, y, kind).posterior, X)),
            )
            peak_cells = [f"{peak / MEGABYTE:.1f} MB ({peak / size:.0%})" for peak in peaks]
            rows.append([KINDS[kind].title, *workload.format_cells(), f"{size / MEGABYTE:.0f} MB", *peak_cells])
    print_markdown_table(
        "Working memory beyond the output (target: at most 50% of the input)",
        ["Kind", "Rows", "Features", "Classes", "Table", "Labels", "Input", "Fit", "Posterior"],
        rows,
    )


def run_scaling_benchmarks() -> None:
    tables, rows = [Workload(n, 10, 3).generate_data() for n in (100_000, 1_000_000)], []
    for kind in BASELINES:
        jobs: dict[str, list[Job]] = {
            "fit": [partial(gda.fit, X, y, kind) for X, y in tables],
            "posterior": [partial(gda.fit(X, y, kind).posterior, X) for X, y in tables],
            "leave-one-out": [partial(gda.leave_one_out, X, y, kind) for X, y in tables],
        }
        for name, pair in jobs.items():
            growths = [large / small for small, large in (measure_min_times(*pair), map(measure_peak_bytes, pair))]
            rows.append([KINDS[kind].title, name, *(f"{growth:.1f}×" for growth in growths)])
    print_markdown_table(
        "From 100,000 to 1,000,000 rows (target: about 10× at most)", ["Kind", "Job", "Time", "Working memory"], rows
    )


SECTIONS = {
    "speed": run_speed_benchmarks,
    "features": run_option_benchmarks,
    "leave_one_out": run_leave_one_out_benchmarks,
    "memory": run_memory_benchmarks,
    "scaling": run_scaling_benchmarks,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="BLAS threads, for both libraries")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}")
    arguments = parser.parse_args()
    threads = arguments.threads
    print(
        f"# Engine\n\n{platform.system()} {platform.machine()}, {os.cpu_count()} cores, BLAS threads: {threads}. "
        f"Python {platform.python_version()}, NumPy {np.__version__}, scikit-learn {sklearn.__version__}."
    )
    with threadpool_limits(threads):
        for name in arguments.sections or SECTIONS:
            SECTIONS[name]()


if __name__ == "__main__":
    main()
