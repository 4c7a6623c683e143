"""The importance and canonical tables. A comment gives the R 4 call behind each reference value."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import f_oneway

from gda.presentation.tables import feature_tables
from gda.presentation.text_format import format_mean_and_sd
from tests.support.result_tables import build_fit, make_gaussian_table, read_table_csv


def test_raw_coefficients_constant_and_centroids_agree_with_mass():
    # m <- lda(Species ~ ., iris); centre <- colSums(m$prior * m$means)
    # -centre %*% m$scaling; m$scaling; scale(m$means, centre, FALSE) %*% m$scaling
    coefficients = [
        [2.10510645, 6.661472536],
        [0.8293776423, -0.02410214888],
        [1.5344730677, -2.16452123466],
        [-2.2012116556, 0.93192121003],
        [-2.8104603088, -2.83918785298],
    ]
    centroids = [[7.607599927, -0.2151330167], [-1.825049490, 0.7278996217], [-5.782550437, -0.5127666050]]
    tables = {table.title: read_table_csv(table) for table in feature_tables.build_canonical_tables(build_fit("iris"))}
    assert_allclose(-tables["Raw canonical coefficients"], coefficients, rtol=1e-7)  # an axis's sign is arbitrary
    assert_allclose(-tables["Class centroids"], centroids, rtol=1e-7)


def test_axis_tests_match_r():
    # e <- summary(manova(as.matrix(iris[1:4]) ~ iris$Species))$Eigenvalues[1:2]; l <- rev(cumprod(rev(1 / (1 + e))))
    # -(149 - 3.5) * log(l), which SPSS prints as 546.115 and 36.530.
    actual = read_table_csv(feature_tables.build_canonical_tables(build_fit("iris"))[0])
    expected = [[0.02343863065, 546.11529649, 8, 8.870784816e-113], [0.77797336907, 36.52966437, 3, 5.786050138e-08]]
    assert_allclose(actual[["Wilks' lambda", "χ²", "df", "p"]], expected, rtol=1e-6)


def test_axis_test_with_fewer_features_than_classes_is_the_anova_likelihood_ratio():
    table = make_gaussian_table(90, 1, class_count=3)
    f = f_oneway(*(values for _, values in table.groupby("label")["f0"])).statistic
    actual = read_table_csv(feature_tables.build_canonical_tables(build_fit(table))[0])
    assert_allclose(actual[["χ²", "df"]], [[87 * np.log1p(2 * f / 87), 2]])


@pytest.mark.parametrize(
    ("row_count", "kind", "warning"),
    [
        (50, "lda", ""),
        (48, "lda", "only 4.8 rows for each"),
        (98, "qda", "smallest class has only 4.9"),
        (8, "lda", "fewer"),
    ],
)
def test_sample_size_warning_below_five_rows_per_term(row_count, kind, warning):
    messages = feature_tables.list_sample_size_warnings(build_fit(make_gaussian_table(row_count, 10), kind=kind))
    assert [warning in message for message in messages] == ([True] if warning else [])


def test_collinear_features_are_named():
    table = make_gaussian_table(100, 4)
    assert feature_tables.list_warnings(build_fit(table)) == []
    table["f3"] = table["f1"] + 0.1 * table["f3"]
    [message] = feature_tables.list_warnings(build_fit(table))
    assert [name for name in table if f"“{name}”" in message] == ["f1", "f3"]


def test_mixture_gets_a_single_gaussian_warning():
    assert (
        "assume one Gaussian for each class"
        in feature_tables.list_warnings(build_fit(make_gaussian_table(200, 2), components=2))[0]
    )


def test_mean_is_rounded_to_the_precision_of_its_standard_deviation():
    pairs = (38.7914, 2.6634), (3700.66, 458.57), (-0.00004, 0.0123), (5, np.nan)
    assert [format_mean_and_sd(*pair) for pair in pairs] == ["38.79 ± 2.66", "3,701 ± 459", "0.0000 ± 0.0123", "5 ± –"]


def test_categorical_indicators_are_tested_as_one_feature():
    table = make_gaussian_table(200, 2)
    table["site"] = ["a", "a", *np.random.default_rng(1).choice(["b", "c"], 198)]
    fit, outcome = build_fit(table, label="label"), (table["label"] == "b").to_numpy(float)
    design = pd.get_dummies(table.drop(columns="label"), drop_first=True).assign(one=1).to_numpy(float)
    # With two classes, F to remove is the partial F in a regression of the class on the features.
    full, reduced = (np.linalg.lstsq(design[:, columns], outcome)[1][0] for columns in (slice(None), [0, 1, 4]))
    ranking = read_table_csv(feature_tables.build_importance_section(fit)[1])
    assert ranking.loc["site", "F to remove"] == pytest.approx((reduced - full) / 2 / (full / 195))
    assert ranking.loc["site", "df"] == "2, 195"
    assert feature_tables.list_warnings(fit) == []
