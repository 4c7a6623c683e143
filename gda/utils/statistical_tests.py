"""Hypothesis tests that several packages use."""

import numpy as np

from gda.utils.array_types import Floats, Indices

Z_95 = 1.959963984540054  # The 97.5th percentile of the standard normal distribution.


def run_pearson_test(counts: Indices, min_variance: float = 0) -> tuple[Floats, Indices, Floats]:
    """Run Pearson's chi-square test of independence on contingency tables `counts`, (..., rows, columns).

    Empty rows and columns are ignored. `min_variance` is a lower bound on each cell's binomial variance, which makes
    the test conservative where expected counts are small.

    Returns the statistic, the degrees of freedom and the p-value (NaN with no degrees of freedom), each of shape (...).
    """
    from scipy.special import chdtrc

    row_totals, column_totals = counts.sum(axis=-1, keepdims=True), counts.sum(axis=-2, keepdims=True)
    row_proportions = row_totals / row_totals.sum(axis=-2, keepdims=True).clip(min=1)
    expected = row_proportions * column_totals
    variances = np.maximum(expected * (1 - row_proportions), min_variance)
    terms = (counts - expected) ** 2 * (1 - row_proportions) / np.where(variances > 0, variances, 1)
    statistic = terms.sum(axis=(-2, -1))
    df = (np.count_nonzero(row_totals, axis=(-2, -1)) - 1) * (np.count_nonzero(column_totals, axis=(-2, -1)) - 1)
    return statistic, df, np.where(df > 0, chdtrc(df, statistic), np.nan)
