"""Detection of a feature that alone separates the classes, as one does if the label was derived from it."""

from math import lgamma, log

import numpy as np
import pandas as pd

from gda.data.column import sample_indices
from gda.errors import Note, Remedy
from gda.utils.array_types import Floats, Indices
from gda.utils.formatting import format_names

_SIGNIFICANCE_LEVEL = 0.001  # for all features together
_MAX_SCREENED_ROWS = 16  # of each of the two largest classes
_MAX_CHECKED_FEATURES = 100
_MAX_TIED_PROPORTION = 0.05  # of rows at a threshold that two classes share through rounding


def build_separation_notes(X: pd.DataFrame, y: pd.Categorical, subjects: pd.Categorical | None) -> list[Note]:
    """Return a note on the numeric features on which no two classes overlap, if chance cannot explain that."""
    units = np.arange(len(y)) if subjects is None else subjects.codes
    max_log_probability = log(_SIGNIFICANCE_LEVEL / X.shape[1])
    names = tuple(
        name
        for name in _find_separating_candidates(X, y.codes)[:_MAX_CHECKED_FEATURES]
        if _compute_log_p_value(X[name].to_numpy(), y.codes, units) < max_log_probability
    )
    if not names:
        return []
    subject = f"{format_names(names)} alone" if len(names) == 1 else f"Each of {format_names(names, 3)} alone"
    text = f"{subject} separates the classes. If the label was derived from it, the error is misleadingly low."
    return [
        Note(
            text,
            Remedy(f"Leave out {format_names(names, 3)}", {"without_features": names})
            if len(names) < X.shape[1]
            else None,
        )
    ]


def _find_separating_candidates(X: pd.DataFrame, class_indices: Indices) -> list[str]:
    """Return the numeric features on which a few rows of the two largest classes differ and do not overlap."""
    counts = np.bincount(class_indices)
    if len(counts) < 2:
        return []
    samples = []
    for code in np.argsort(counts)[-2:]:
        rows = np.flatnonzero(class_indices == code)
        samples.append(X.iloc[rows[sample_indices(len(rows), _MAX_SCREENED_ROWS)]].select_dtypes("number"))
    first, second = (sample.to_numpy(float) for sample in samples)
    is_separated = np.zeros(first.shape[1], bool)
    for lower, upper in ((first, second), (second, first)):
        highest, lowest = np.fmax.reduce(lower), np.fmin.reduce(upper)
        tie_counts = (lower == lowest).sum(axis=0) + (upper == highest).sum(axis=0)
        is_separated |= (highest <= lowest) & (tie_counts <= _MAX_SCREENED_ROWS // 2)
    return samples[0].columns[is_separated].tolist()


def _compute_log_p_value(values: Floats, class_indices: Indices, units: Indices) -> float:
    """Return a bound on the log probability that permuted labels are separated by `values`; 0 if `classes` are not.

    `units` gives each row's subject: the rows of one subject and class count as one observation.
    """
    class_count = int(class_indices.max()) + 1
    is_observed = ~np.isnan(values)
    values, class_indices, units = values[is_observed], class_indices[is_observed], units[is_observed]
    ranges = pd.Series(values).groupby(class_indices).agg(["min", "max"]).sort_values(["min", "max"]).to_numpy()
    upper_ends, lower_ends = ranges[:-1, 1], ranges[1:, 0]
    if len(ranges) < class_count or (upper_ends > lower_ends).any():
        return 0.0
    tie_count = int(np.isin(values, upper_ends[upper_ends == lower_ends]).sum())
    if tie_count > _MAX_TIED_PROPORTION * len(values):
        return 0.0
    counts = np.bincount(pd.unique(units.astype(np.int64) * class_count + class_indices) % class_count).tolist()
    log_arrangements = lgamma(sum(counts) + 1) - sum(lgamma(count + 1) for count in counts)
    return lgamma(class_count + 1) + tie_count * log(2) - log_arrangements
