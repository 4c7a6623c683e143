"""Detection of a class that training never saw: typicality against scikit-learn's `LocalOutlierFactor`.

Run `python -m benchmarks.typicality DIRECTORY`. Each CSV file there, compressed or not, has its label in the column
`class`. Each class is left out in turn, and so is one stratified fold of the other rows. The default `min_typicality`
gives the rate of false flags on those known rows, and the outlier factor's threshold is set to give the same rate.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neighbors import LocalOutlierFactor
from threadpoolctl import threadpool_limits

import gda
from benchmarks.accuracy import build_pipeline, print_row
from gda.core.calibration.typicality import DEFAULT_MIN_TYPICALITY
from gda.model_selection.splitters import assign_stratified_folds

FOLD_COUNT = 4
REPORTED_FALSE_FLAG_RATE = 0.05


def score_left_out_classes(path: Path, kind: str) -> pd.DataFrame:
    """Return both methods' scores, which are low for an outlier, of every left-out row and held-out known row."""
    X = pd.read_csv(path)
    y = X.pop("class").astype(str).to_numpy()
    classes, class_indices = np.unique(y, return_inverse=True)
    folds, frames = assign_stratified_folds(class_indices, None, FOLD_COUNT), []
    for k in range(len(classes)):
        is_unknown = class_indices == k
        is_test = is_unknown | (folds == k % FOLD_COUNT)
        model = gda.fit(X[~is_test], y[~is_test], kind, **({} if kind == "auto" else {"calibrate": True}))
        detector = build_pipeline(LocalOutlierFactor(novelty=True)).fit(X[~is_test])
        scores = {
            "typicality": model.compute_typicality(X[is_test]).max(axis=1),
            "outlier_factor": detector.score_samples(X[is_test]),
        }
        frames.append(pd.DataFrame(scores | {"is_unknown": is_unknown[is_test]}))
    return pd.concat(frames)


def compute_detection_rate(scores: pd.DataFrame, method: str, false_flag_rate: float) -> float:
    """Return the proportion of unknown rows below the highest threshold that gives at most `false_flag_rate`."""
    known_scores = np.sort(scores.loc[~scores["is_unknown"], method])
    threshold = known_scores[int(false_flag_rate * len(known_scores) + 1e-9)]
    return (scores.loc[scores["is_unknown"], method] < threshold).mean()


def measure_dataset(path: Path, kind: str) -> list[float]:
    """Return the false flag rate and both detection rates at the default limit, and both at the reported rate."""
    scores = score_left_out_classes(path, kind)
    false_flag_rate, detection_rate = (
        (scores["typicality"] < DEFAULT_MIN_TYPICALITY).groupby(scores["is_unknown"]).mean()
    )
    return [
        false_flag_rate,
        detection_rate,
        compute_detection_rate(scores, "outlier_factor", false_flag_rate),
        *(compute_detection_rate(scores, name, REPORTED_FALSE_FLAG_RATE) for name in ("typicality", "outlier_factor")),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--pattern", default="*.csv*", help="a glob that selects the tables in the directory")
    parser.add_argument("--max-search-rows", type=int, default=600, help='the largest table for kind="auto"')
    arguments = parser.parse_args()
    labels = {path: pd.read_csv(path)["class"] for path in sorted(arguments.directory.glob(arguments.pattern))}
    if not (paths := [path for path, y in labels.items() if y.nunique() > 2]):
        parser.error(f"no table with at least 3 classes in {arguments.directory} matches {arguments.pattern}")

    rate = f"{REPORTED_FALSE_FLAG_RATE:.0%}"
    print_row("Rows, %", "Model", "False flags", "Caught", "LOF", f"Caught at {rate}", f"LOF at {rate}")
    print_row("---", "---", *["---:"] * 5)
    search_paths = [path for path in paths if len(labels[path]) <= arguments.max_search_rows]
    with threadpool_limits(1):
        for kind, kind_paths in ("lda", paths), ("auto", search_paths):
            results = []
            for path in kind_paths:
                results.append(100 * np.array(measure_dataset(path, kind)))
                print_row(path.name.split(".")[0], kind, *results[-1].round(1))
            if results:
                print_row("Mean", kind, *np.mean(results, axis=0).round(1))


if __name__ == "__main__":
    main()
