"""Error and log loss of the model search against scikit-learn's LDA, logistic regression and a random forest.

Run `python -m benchmarks.accuracy DIRECTORY`. Each CSV file there, compressed or not, has its label in the last column.
All methods are scored on the same five stratified folds, on one core, and the whole search is repeated inside
each fold.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binom
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import gda
from gda.model_selection.splitters import assign_stratified_folds

FOLD_COUNT = 5
MIN_CONFIDENCE = 0.99


def build_pipeline(classifier):
    """Return a pipeline of median imputation, standardization, one-hot encoding and `classifier`."""
    numeric_pipeline = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    preprocessor = make_column_transformer(
        (numeric_pipeline, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(preprocessor, classifier)


FIT_FUNCTIONS = {
    "Search": lambda X, y: gda.fit(X, y, "auto"),
    "LDA": lambda X, y: build_pipeline(LinearDiscriminantAnalysis()).fit(X, y),
    "Logistic": lambda X, y: build_pipeline(LogisticRegression(max_iter=1000)).fit(X, y),
    "Forest": lambda X, y: build_pipeline(RandomForestClassifier(random_state=0)).fit(X, y),
}


def measure_method(fit, X: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
    """Return the error in percent, the log loss, whether confident calls fail too often, and the CPU seconds a fit."""
    folds, posterior, seconds = assign_stratified_folds(y, None, FOLD_COUNT), np.zeros((len(y), y.max() + 1)), 0.0
    for fold in range(FOLD_COUNT):
        is_test, start = folds == fold, time.process_time()
        model = fit(X[~is_test], y[~is_test])
        seconds += (time.process_time() - start) / FOLD_COUNT
        predict = model.posterior if isinstance(model, gda.Model) else model.predict_proba
        posterior[np.ix_(is_test, np.unique(y[~is_test]))] = predict(X[is_test])
    is_wrong, is_confident = posterior.argmax(axis=1) != y, posterior.max(axis=1) >= MIN_CONFIDENCE
    return {
        "error": 100 * is_wrong.mean(),
        "log_loss": -np.log(posterior[np.arange(len(y)), y].clip(min=1e-15)).mean(),
        "is_overconfident": binom.sf(is_wrong[is_confident].sum() - 1, is_confident.sum(), 1 - MIN_CONFIDENCE) < 0.01,
        "seconds": seconds,
    }


def measure_dataset(path: Path) -> pd.DataFrame:
    """Return the results of `measure_method`, with a column for each method."""
    X = pd.read_csv(path)
    y = np.unique(X.pop(X.columns[-1]).astype(str), return_inverse=True)[1]
    return pd.DataFrame({name: measure_method(fit, X, y) for name, fit in FIT_FUNCTIONS.items()}, dtype=float)


def compute_ratios(values: pd.DataFrame, reference: str, offset: float) -> pd.Series:
    """Return geometric mean ratios to `reference`. `offset` keeps a nearly perfect table from deciding them."""
    return np.exp(np.log((values + offset).div(values[reference] + offset, axis=0)).mean())


def print_row(title: str, *cells: object) -> None:
    print("|", " | ".join(map(str, (title, *cells))), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--pattern", default="*.csv*", help="a glob that selects the tables in the directory")
    arguments = parser.parse_args()
    if not (paths := sorted(arguments.directory.glob(arguments.pattern))):
        parser.error(f"no file in {arguments.directory} matches {arguments.pattern}")

    print_row("Error, %", *FIT_FUNCTIONS, "Seconds a search")
    print_row("---", *["---:"] * (len(FIT_FUNCTIONS) + 1))
    results = []
    with threadpool_limits(1):
        for path in paths:
            results.append(result := measure_dataset(path))
            print_row(path.name.split(".")[0], *result.loc["error"].round(1), round(result.loc["seconds", "Search"], 1))
    errors, log_losses, overconfident, seconds = (
        pd.DataFrame([result.loc[name] for result in results]) for name in results[0].index
    )

    print_row("Mean", *errors.mean().round(1), round(seconds["Search"].mean(), 1))
    print_row("Ratio to LDA", *compute_ratios(errors, "LDA", 1).round(2), "")
    print_row("Most points above LDA", *errors.sub(errors["LDA"], axis=0).max().round(1), "")
    print_row("Log loss, ratio to logistic", *compute_ratios(log_losses, "Logistic", 0.02).round(2), "")
    print_row("Overconfident tables", *overconfident.sum().astype(int), "")
    print_row("Seconds a fit", *seconds.mean().round(2), "")


if __name__ == "__main__":
    main()
