"""The tables that describe each class. A comment gives the R 4 call behind each reference value."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import chi2_contingency, f_oneway, kruskal

from gda.diagnostics.descriptive_statistics import summarize_columns
from gda.presentation import model_parameters
from gda.presentation.tables import descriptive_tables
from tests.support.result_tables import build_fit, make_gaussian_table, read_table_csv


def build_numeric_table(table):
    return descriptive_tables.build_numeric_table(build_fit(table, label="label"))


def make_count_table(counts, levels=(0, 1)):
    """Return rows whose feature `x` has `counts`, (levels, classes), beside a Gaussian feature."""
    rows = [(levels[i], "abc"[k]) for (i, k), count in np.ndenumerate(counts) for _ in range(count)]
    return pd.DataFrame(rows, columns=["x", "label"]).assign(noise=np.random.default_rng(0).normal(size=len(rows)))


def test_class_means_and_anova_use_observed_untransformed_values():
    table = make_gaussian_table(90, 3, class_count=3)
    table["f0"] = table["f0"] + 10
    table.loc[::7, "f1"] = np.nan
    table.loc[table["label"] == "c", "f2"] = np.nan
    actual, groups = (
        read_table_csv(descriptive_tables.build_numeric_table(build_fit(table, transform={"f0": "log"}))),
        table.groupby("label"),
    )
    for part, expected in {"n": groups.count(), "mean": groups.mean(), "SD": groups.std()}.items():
        assert_allclose(actual[[f"{name}: {part}" for name in "abc"]], expected.T)
    tests = [f_oneway(*(v.dropna() for _, v in groups[name] if v.count())) for name in actual.index]
    assert_allclose(actual[["Statistic", "p"]], tests)
    assert actual[["df1", "df2"]].to_numpy().tolist() == [[2, 87], [2, 74], [1, 58]]


def test_contingency_table_matches_r():
    # chisq.test(table(birthwt$race, birthwt$low), correct = FALSE)
    counts = {("black", "n"): 15, ("black", "y"): 11, ("other", "n"): 42, ("other", "y"): 25}
    counts |= {("white", "n"): 73, ("white", "y"): 23}
    table = pd.DataFrame([pair for pair, count in counts.items() for _ in range(count)], columns=["race", "low"])
    [actual] = map(read_table_csv, descriptive_tables.build_descriptive_tables(build_fit(table, label="low")))
    assert_allclose(actual.iloc[0][["Statistic", "df1", "p"]].astype(float), [5.004813, 2, 0.0818877], rtol=1e-6)
    assert actual.loc["race: white", "y"] == "23 (39%)"


def test_missing_values_are_counted_by_column_and_class():
    table = make_gaussian_table(40, 3)
    table.loc[[0, 2, 4, 5], "f1"] = np.nan
    actual = descriptive_tables.build_missing_values_table(build_fit(table).data)
    assert read_table_csv(actual).to_dict("index") == {"f1": {"a": 3, "b": 1}}
    assert "3 (15%)" in actual.html


def test_binary_feature_shows_the_percent_of_observed_values():
    table = make_count_table([[30, 10], [10, 30], [5, 0]], levels=(0, 1, np.nan))
    assert "<th>x</th><td>10 (25%)</td><td>30 (75%)</td>" in build_numeric_table(table).html


@pytest.mark.parametrize("counts", [[[30, 10], [10, 30]], [[20, 19, 15], [1, 2, 6]], [[15, 15], [5, 5]]])
def test_binary_feature_gets_pearsons_test(counts):
    actual = read_table_csv(build_numeric_table(make_count_table(counts))).loc["x"]
    expected = chi2_contingency(counts, correction=False)
    assert_allclose(actual[["Statistic", "p"]].astype(float), [expected.statistic, expected.pvalue])


@pytest.mark.parametrize("levels", [(0, 1), ("no", "yes")])
def test_sparse_two_by_two_table_gets_fishers_test(levels):
    # fisher.test(matrix(c(1, 11, 8, 3), 2))
    tables = descriptive_tables.build_descriptive_tables(
        build_fit(make_count_table([[1, 8], [11, 3]], levels), label="label")
    )
    actual = read_table_csv(tables[-1]).iloc[0]
    assert (actual["Test"], actual["p"]) == ("Fisher's exact", pytest.approx(0.002759456))


@pytest.mark.parametrize("sign", [1, -1])
def test_skewed_feature_shows_median_and_quartiles(sign):
    values = sign * np.tile([1, 2, 2, 3, 3, 4, 5, 6, 40], 10)
    table = pd.DataFrame({"x": values, "label": np.repeat(["a", "b"], 45)})
    assert ("3 [2, 5]" if sign > 0 else "−3 [−5, −2]") in build_numeric_table(table).html


def test_quartiles_far_from_zero_stay_distinct():
    values = 1000 + np.tile([1, 2, 2, 3, 3, 4, 5, 6, 40], 10) / 100
    table = pd.DataFrame({"x": values, "label": np.repeat(["a", "b"], 45)})
    assert "1000.03 [1000.02, 1000.05]" in build_numeric_table(table).html


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(2, 4))
def test_skewed_summaries_match_numpy_and_scipy_with_ties_and_missing_values(seed, class_count):
    rng, class_indices = np.random.default_rng(seed), np.arange(400) % class_count
    values = np.where(rng.random((400, 1)) < 0.1, np.nan, rng.lognormal(1, 1, (400, 1)).round())
    groups = [values[(class_indices == k) & ~np.isnan(values[:, 0]), 0] for k in range(class_count)]
    actual = summarize_columns(values, class_indices, class_count)
    assert_allclose(actual.quartiles[..., 0].T, [np.quantile(group, [0.25, 0.5, 0.75]) for group in groups])
    assert_allclose([actual.tests.statistics[0], actual.tests.p_values[0]], kruskal(*groups))


def test_distant_rare_class_does_not_make_a_feature_skewed():
    class_indices = (np.arange(400) < 40).astype(int)
    values = np.random.default_rng(0).normal(size=(400, 1)) + 20 * class_indices[:, None]
    assert not summarize_columns(values, class_indices, 2).is_skewed.any()


def test_title_names_only_the_summaries_in_the_table():
    table = make_gaussian_table(200, 2)
    tables = table, table.assign(f1=np.exp(table["f1"]), f2=(table["f0"] > 0).astype(int))
    assert [build_numeric_table(table).title for table in tables] == [
        "Mean ± SD by class",
        "Mean ± SD, median [Q1, Q3] or n (%) by class",
    ]


def test_lda_overview_shows_each_class_own_standard_deviation():
    # aggregate(Petal.Length ~ Species, iris, sd)
    markup = model_parameters.build_overview_table(build_fit("iris"))
    assert "<td>1.462 ± 0.174</td><td>4.260 ± 0.470</td><td>5.552 ± 0.552</td>" in markup


def test_lda_standard_deviations_are_by_class_and_pooled_after_the_transform():
    table = make_gaussian_table(60, 2)
    fit = build_fit(table.assign(f0=np.exp(table["f0"])), transform={"f0": "log"}, unbiased=True)
    expected = table.groupby("label").std().T
    expected["Pooled"] = np.sqrt((expected**2).mean(axis=1))
    assert_allclose(read_table_csv(model_parameters.build_standard_deviation_table(fit)), expected)


def test_overview_shows_a_binary_feature_as_a_percent():
    fit = build_fit(make_count_table([[30, 10], [10, 30]]), label="label")
    assert "<th>x</th><td>25%</td><td>75%</td>" in model_parameters.build_overview_table(fit)


def test_feature_that_is_constant_in_a_class_has_zero_standard_deviation():
    table = make_gaussian_table(200, 2)
    table.loc[table["label"] == "a", "f0"] = 0.1
    assert "<td>0.1 ± 0</td>" in model_parameters.build_overview_table(build_fit(table))
