"""The speed of calibrated scoring against scikit-learn, as a Markdown table. Run `python -m benchmarks.calibration`."""

from functools import partial
from statistics import geometric_mean

from sklearn.calibration import CalibratedClassifierCV

import gda
from benchmarks.engine import BASELINES, Comparison, Workload, measure_min_times, print_markdown_table
from gda.core.fit_options import KINDS

SHAPES = [
    (300, 6, 2),
    (3_000, 30, 3),
    (5_000, 120, 4),
    (30_000, 8, 6),
    (40_000, 40, 2),
    (50_000, 3, 2),
    (300_000, 15, 4),
]
MAX_TRAINING_ROWS = 5_000


def compare_scoring(workload: Workload, kind: str) -> Comparison:
    X, y = workload.generate_data()
    training_rows = X[:MAX_TRAINING_ROWS], y[:MAX_TRAINING_ROWS]
    model = gda.fit(*training_rows, kind, calibrate=True)
    baseline = CalibratedClassifierCV(BASELINES[kind][0](), ensemble=False).fit(*training_rows)
    return Comparison(*measure_min_times(partial(model.posterior, X), partial(baseline.predict_proba, X)), "sigmoid")


def main() -> None:
    for kind in BASELINES:
        comparisons = {workload: compare_scoring(workload, kind) for workload in (Workload(*shape) for shape in SHAPES)}
        rows = [[*workload.format_cells()[:3], *result.format_cells()] for workload, result in comparisons.items()]
        mean = geometric_mean(result.speedup for result in comparisons.values())
        print_markdown_table(
            f"Calibrated {KINDS[kind].title}",
            ["Rows", "Features", "Classes", "gda, ms", "CalibratedClassifierCV, ms", "Speed-up"],
            [*rows, ["Geometric mean", "", "", "", "", f"{mean:.1f}×"]],
        )


if __name__ == "__main__":
    main()
