"""Tables that describe the observed features by class: summaries, level counts and missing values."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from gda.diagnostics.descriptive_statistics import MIN_SKEWNESS, FeatureSummaries
from gda.diagnostics.univariate_tests import (
    ANOVA,
    FISHER,
    KRUSKAL_WALLIS,
    MIN_EXPECTED_COUNT,
    PEARSON,
    UnivariateTests,
    run_independence_tests,
)
from gda.presentation.tables.result_table import (
    MAX_CLASS_COLUMNS,
    MAX_DISPLAYED_ROWS,
    Field,
    ResultTable,
    build_matrix_fields,
    format_text,
)
from gda.presentation.text_format import (
    format_count_with_percent,
    format_mean_and_sd,
    format_p_value,
    format_significant,
    sort_indices_naturally,
)
from gda.study import fit_diagnostics
from gda.study.fit_result import FitResult
from gda.study.training_data import TrainingData
from gda.utils.array_types import Indices
from gda.utils.formatting import join_phrases

_MEAN, _MEDIAN, _COUNT = "mean ± SD", "median [Q1, Q3]", "n (%)"
_SUMMARY_NOTES = {
    _MEAN: "Mean ± SD has divisor n − 1.",
    _MEDIAN: f"Median [Q1, Q3] is for a feature whose skewness within classes is beyond ±{MIN_SKEWNESS}.",
    _COUNT: "For a 0/1 feature, n (%) counts the ones.",
}
_TEST_SYMBOLS = {ANOVA: "F", KRUSKAL_WALLIS: "H", PEARSON: "χ²"}
_TEST_NOTES = {
    ANOVA: "F is a one-way ANOVA.",
    KRUSKAL_WALLIS: "H is the Kruskal-Wallis test.",
    PEARSON: "χ² is Pearson's test without continuity correction, which is rough where counts are small.",
    FISHER: f"Fisher's exact test is for a 2 × 2 table with an expected count under {MIN_EXPECTED_COUNT}.",
}


def build_descriptive_tables(fit: FitResult) -> list[ResultTable]:
    """Return the nonempty tables of numeric features, level counts and missing values."""
    tables = [build_numeric_table(fit), build_contingency_table(fit), build_missing_values_table(fit.data)]
    return [table for table in tables if table]


def build_numeric_table(fit: FitResult) -> ResultTable | None:
    """Return each numeric feature's mean, median or count by class with its test, or None if there is none."""
    names = np.array([name for name in fit.model.features if name not in fit.model.codings], dtype=object)
    if not len(names):
        return None
    summaries = fit.memoize_call(fit_diagnostics.summarize_features, tuple(names))
    tests, kinds = summaries.tests, np.select([summaries.is_binary, summaries.is_skewed], [_COUNT, _MEDIAN], _MEAN)
    is_truncated = len(names) > MAX_DISPLAYED_ROWS
    order = np.lexsort((-tests.statistics, tests.p_values)) if is_truncated else np.arange(len(names))
    displayed = order[:MAX_DISPLAYED_ROWS]
    class_fields = [
        Field(heading, [_format_summary(summaries, k, j) for j in displayed], format_text)
        for k, heading in _format_class_headings(fit).items()
    ]
    displayed_kinds = [kind for kind in _SUMMARY_NOTES if kind in kinds[displayed]]
    title = f"{join_phrases(displayed_kinds, 'or')} by class"
    notes = [
        "As observed: untransformed, without missing values.",
        *(_SUMMARY_NOTES[kind] for kind in displayed_kinds),
        _describe_tests(tests, displayed),
        *(["The smallest p comes first."] if is_truncated else []),
    ]
    return ResultTable(
        title if title.startswith(_COUNT) else title[0].upper() + title[1:],
        [Field("Feature", names[displayed], format_text), *class_fields, *_build_test_fields(tests, displayed)],
        " ".join(notes),
        row_count=len(names),
        build_all_fields=lambda: [
            Field("Feature", names[order]),
            Field("Summary", kinds[order]),
            *_build_exact_summary_fields(fit, summaries, order),
            *_build_exact_test_fields(tests, order),
        ],
        max_columns=MAX_CLASS_COLUMNS,
    )


def build_contingency_table(fit: FitResult) -> ResultTable | None:
    """Return the count of each level by class with its feature's test, or None if no feature is categorical."""
    level_counts = fit.memoize_call(fit_diagnostics.count_levels)
    if not level_counts:
        return None
    headings, rows, test_indices = _format_class_headings(fit), [], []
    for j, (name, counts) in enumerate(level_counts.items()):
        levels, class_sizes = fit.data.dataset.X[name].array.categories, counts.sum(axis=0)
        for level in sort_indices_naturally(levels):
            rows.append(
                [f"{name}: {levels[level]}", *(_format_count(counts[level, k], class_sizes[k]) for k in headings)]
            )
        test_indices += [j] + [-1] * (len(levels) - 1)
    feature_tests = (run_independence_tests(counts[None]) for counts in level_counts.values())
    tests = UnivariateTests(*map(np.concatenate, zip(*feature_tests, strict=True)))
    indices = np.array(test_indices)

    def build_count_fields(class_names: Iterable[str]) -> list[Field]:
        return build_matrix_fields(["Category", *class_names], np.array(rows, dtype=object), format_text)

    return ResultTable(
        "Categories by class",
        [*build_count_fields(headings.values()), *_build_test_fields(tests, indices)],
        f"Cells are n (%), without missing values. {_describe_tests(tests, indices[indices >= 0])}",
        build_all_fields=lambda: [
            *build_count_fields(fit.model.classes[list(headings)]),
            *_build_exact_test_fields(tests, indices),
        ],
        max_columns=MAX_CLASS_COLUMNS,
    )


def build_missing_values_table(data: TrainingData) -> ResultTable | None:
    """Return the count of missing values by feature and class, or None if there are none."""
    missing_counts, training_set = data.dataset.gaps, data.training_set
    if not len(missing_counts):
        return None
    class_sizes = np.bincount(training_set.class_indices)
    counts = missing_counts[training_set.classes.tolist()].to_numpy()
    fields = [
        Field(str(training_set.classes[k]), counts[:, k], partial(format_count_with_percent, total=int(class_sizes[k])))
        for k in sort_indices_naturally(training_set.classes)
    ]
    return ResultTable(
        "Missing values by class",
        [Field("Feature", missing_counts.index, format_text), *fields],
        max_columns=MAX_CLASS_COLUMNS,
    )


def _format_class_headings(fit: FitResult) -> dict[int, str]:
    """Return the name and row count of each class by class index, in natural order."""
    classes, class_sizes = fit.model.classes, np.bincount(fit.data.training_set.class_indices)
    return {
        k: f"{classes[k]} (n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{class_sizes[k]:,})"
        for k in sort_indices_naturally(classes)
    }


def _format_count(count: int, total: int) -> str:
    return format_count_with_percent(count, total) if total else "–"


def _format_summary(summaries: FeatureSummaries, k: int, j: int) -> str:
    """Format the summary of feature `j` in class `k`."""
    count, mean, standard_deviation = (array[k, j] for array in summaries.moments)
    if summaries.is_binary[j] or not count:
        return _format_count(int(np.nan_to_num(summaries.one_counts[k, j])), count)
    if summaries.is_skewed[j]:
        lower, median, upper = summaries.quartiles[:, k, j]
        # Show at least 4 significant digits, and enough to resolve the interquartile range to 2.
        digits = max(4, 2 + int(np.log10(1 + abs(median) / (upper - lower)))) if upper > lower else 4
        return "{} [{}, {}]".format(*(format_significant(value, digits) for value in (median, lower, upper)))
    return format_mean_and_sd(mean, standard_deviation)


def _build_exact_summary_fields(fit: FitResult, summaries: FeatureSummaries, indices: Indices) -> list[Field]:
    """Return one numeric column for each class and statistic, for the features at `indices`."""
    parts = dict(zip(("n", "mean", "SD"), summaries.moments, strict=True))
    if summaries.is_skewed.any():
        parts |= zip(("Q1", "median", "Q3"), summaries.quartiles, strict=True)
    if summaries.is_binary.any():
        parts["ones"] = summaries.one_counts
    return [
        Field(f"{fit.model.classes[k]}: {part}", values[k, indices])
        for k in sort_indices_naturally(fit.model.classes)
        for part, values in parts.items()
    ]


def _build_test_fields(tests: UnivariateTests, indices: Indices) -> list[Field]:
    """Return the displayed columns of the tests at `indices`. The index −1 is blank."""

    def format_test(j: int) -> str:
        if tests.methods[j] == FISHER:
            return FISHER
        df = ", ".join(f"{value:.0f}" for value in (tests.df1[j], tests.df2[j]) if not np.isnan(value))
        return f"{_TEST_SYMBOLS[tests.methods[j]]}({df}) = {format_significant(tests.statistics[j])}"

    return [
        Field("Test", ["" if j < 0 or np.isnan(tests.p_values[j]) else format_test(j) for j in indices], format_text),
        Field("p", ["" if j < 0 else format_p_value(tests.p_values[j]) for j in indices], format_text),
    ]


def _build_exact_test_fields(tests: UnivariateTests, indices: Indices) -> list[Field]:
    """Return the CSV columns of the tests at `indices`. The index −1 is blank."""
    return [
        Field(name, np.where(indices < 0, np.nan, values[indices]))
        for name, values in zip(("Test", "Statistic", "df1", "df2", "p"), tests, strict=True)
    ]


def _describe_tests(tests: UnivariateTests, indices: Indices) -> str:
    notes = [note for method, note in _TEST_NOTES.items() if method in tests.methods[indices]]
    return " ".join([*notes, "Each tests one feature alone; p is unadjusted."])
