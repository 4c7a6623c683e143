"""Tests for a difference between classes in one feature at a time."""

from typing import NamedTuple

import numpy as np

from gda.utils.array_types import Floats, Indices, Labels, Mask
from gda.utils.statistical_tests import run_pearson_test

ANOVA, KRUSKAL_WALLIS, PEARSON, FISHER = "ANOVA", "Kruskal-Wallis", "Pearson", "Fisher's exact"
MIN_EXPECTED_COUNT = 5


class UnivariateTests(NamedTuple):
    """One test for each feature. Arrays are (p,), and NaN where a test has no such value."""

    methods: Labels
    statistics: Floats
    df1: Floats
    df2: Floats
    p_values: Floats

    def assign_columns(self, mask: Mask, tests: UnivariateTests) -> None:
        """Overwrite the tests at `mask` with `tests`."""
        for target, source in zip(self, tests, strict=True):
            target[mask] = source


def run_anova(counts: Indices, means: Floats, standard_deviations: Floats) -> UnivariateTests:
    """Run the F test of equal class means on each column, from its class moments, (K, p)."""
    from scipy.special import fdtrc

    class_counts = np.count_nonzero(counts, axis=0)
    df1, df2 = class_counts - 1, counts.sum(axis=0) - class_counts
    with np.errstate(invalid="ignore", divide="ignore"):
        between, within = _compute_sums_of_squares(counts, means, standard_deviations)
        f = between / df1 / (within / df2)
    return _build_tests(ANOVA, f, df1, df2, fdtrc(df1, df2, f))


def run_kruskal_wallis_tests(counts: Indices, means: Floats, standard_deviations: Floats) -> UnivariateTests:
    """Run the tie-corrected Kruskal-Wallis test on each column, from the class moments, (K, p), of its midranks."""
    from scipy.special import chdtrc

    between, within = _compute_sums_of_squares(counts, means, standard_deviations)
    h, df = (counts.sum(axis=0) - 1) * between / (between + within), np.count_nonzero(counts, axis=0) - 1
    return _build_tests(KRUSKAL_WALLIS, h, df, np.nan, np.where(df > 0, chdtrc(df, h), np.nan))


def run_independence_tests(tables: Indices) -> UnivariateTests:
    """Run Pearson's test on each of `tables`, (p, levels, K), ignoring empty rows and columns.

    A 2 × 2 table with an expected count below `MIN_EXPECTED_COUNT` gets Fisher's two-sided exact test instead.
    """
    statistics, df, p_values = run_pearson_test(tables)
    tests = _build_tests(PEARSON, statistics, df, np.nan, p_values)
    min_level_totals, min_class_totals = (
        totals.min(axis=1, where=totals > 0, initial=totals.max()) for totals in (tables.sum(2), tables.sum(1))
    )
    is_sparse = (df == 1) & (min_level_totals * min_class_totals < MIN_EXPECTED_COUNT * tables.sum(axis=(1, 2)))
    if is_sparse.any():
        from scipy.stats import fisher_exact

        distinct_tables, inverse = np.unique(tables[is_sparse], axis=0, return_inverse=True)
        exact_p_values = np.array(
            [fisher_exact(table[np.ix_(table.any(1), table.any(0))]).pvalue for table in distinct_tables]
        )
        tests.assign_columns(is_sparse, _build_tests(FISHER, np.nan, np.nan, np.nan, exact_p_values[inverse]))
    return tests


def _compute_sums_of_squares(counts: Indices, means: Floats, standard_deviations: Floats) -> tuple[Floats, Floats]:
    """Return each column's sums of squares between and within the classes."""
    grand_means = np.nansum(counts * means, axis=0) / counts.sum(axis=0)
    between = np.nansum(counts * (means - grand_means) ** 2, axis=0)
    return between, np.nansum((counts - 1) * standard_deviations**2, axis=0)


def _build_tests(method: str, *values: Floats | Indices | float) -> UnivariateTests:
    """Return the tests of one `method`. `values` are the other fields, which are broadcast to one shape."""
    arrays = np.array(np.broadcast_arrays(*values), dtype=np.float64)
    return UnivariateTests(np.full(arrays.shape[1], method, dtype=object), *arrays)
