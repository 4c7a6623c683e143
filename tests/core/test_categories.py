"""Text, boolean and categorical columns as features."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import gda
from tests.support.datasets import make_blobs, make_skewed_table

TABLE, y = make_skewed_table(missing_rate=0)
DUMMIES = pd.get_dummies(TABLE, drop_first=True).astype(float)


def test_lda_equals_scikit_learn_on_indicators():
    model = gda.fit(TABLE, y)
    assert model.terms == ("a", "b", "c", "site: south", "site: west", "smoker: True")
    assert_allclose(
        model.posterior(TABLE), LinearDiscriminantAnalysis().fit(DUMMIES, y).predict_proba(DUMMIES), atol=1e-9
    )


@pytest.mark.parametrize("p", [3, 200])
def test_qda_shares_the_indicators_and_the_regression_on_them(p):
    x = make_blobs((50, 50, 50), p)[0] + DUMMIES[["site_west"]].to_numpy()
    model = gda.fit(pd.DataFrame(x).assign(site=TABLE["site"]), y, "qda", shrinkage=0.2)
    z = DUMMIES[["site_south", "site_west"]].to_numpy()
    dz, dx = (v - np.array([v[y == k].mean(axis=0) for k in range(3)])[y] for v in (z, x))
    slopes, psi = np.linalg.lstsq(dz, dx)[0], dz.T @ dz / len(y)
    conditional_covariance = np.cov((dx - dz @ slopes)[y == 1].T, bias=True)
    joint_covariance = np.block(
        [[conditional_covariance + slopes.T @ psi @ slopes, slopes.T @ psi], [psi @ slopes, psi]]
    )
    assert_allclose(
        model.covariances[1],
        0.8 * joint_covariance + 0.2 * block_diag(*joint_covariance.diagonal()[:p], psi),
        atol=1e-10,
    )


def test_unseen_level_is_a_missing_value():
    expected = gda.fit(TABLE.drop(columns="site"), y).posterior(TABLE)
    for value in ("east", None, np.nan):
        assert_allclose(gda.fit(TABLE, y).posterior(TABLE.assign(site=value)), expected, atol=1e-9)


def test_levels_match_across_representations():
    site_codes = TABLE["site"].map({"north": 1, "south": 2, "west": 10})
    as_text = TABLE.assign(
        site=site_codes.map("{:02}".format).astype("category"), smoker=TABLE["smoker"].astype(str).str.upper()
    )
    model, expected = gda.fit(as_text, y), gda.fit(TABLE, y).posterior(TABLE)
    for table in (
        TABLE.assign(site=site_codes),
        TABLE.assign(site=site_codes * 1.0),
        as_text.to_numpy(),
        as_text.values.tolist(),
    ):
        assert_allclose(model.posterior(table), expected, atol=1e-9)


@pytest.mark.parametrize("kind", ["lda", "qda", "naive_bayes"])
@pytest.mark.parametrize(
    "extra",
    [[f"case {row}" for row in range(len(y))], "same", np.array(list("xyz"))[y], TABLE["site"] == "west"],
    ids=["IDs", "constant", "the label", "nested"],
)
def test_redundant_text_column_is_excluded_with_note(kind, extra):
    model = gda.fit(TABLE.assign(extra=extra), y, kind)
    assert model.features == tuple(TABLE.columns)
    assert "“extra”" in str(*model.notes)
    assert_allclose(model.posterior(TABLE), gda.fit(TABLE, y, kind).posterior(TABLE), atol=1e-9)


def test_qda_fits_categories_alone():
    assert gda.validate(TABLE[["site", "smoker"]], y, "qda").error < 0.6


def test_refined_mixture_of_categories_alone_raises():
    with pytest.raises(gda.GDAError, match="components=2") as error:
        gda.fit(TABLE[["site", "smoker"]], y, components=2)
    assert error.value.code == "invalid_parameter"
