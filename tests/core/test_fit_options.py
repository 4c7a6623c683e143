"""A fitted model's description names only the options that took effect."""

import numpy as np
import pytest

import gda
from gda.core.fit_options import FitOptions


@pytest.mark.parametrize(
    ("options", "counts", "transformed", "expected"),
    [
        ({"select": 9}, (2, 2), (), "LDA"),
        ({"select": "triple"}, (2, 2), (), "LDA"),
        ({"select": 3}, (5, 3), (), "LDA with 3 chosen features"),
        ({"select": 3}, (5, 2), (), "LDA with 2 chosen features"),
        ({"select": "stepwise"}, (2, 2), (), "LDA with stepwise selection"),
        ({"transform": "power"}, (2, 2), (), "LDA"),
        ({"transform": {"a": "log", "b": "power"}}, (2, 2), ("a",), "LDA with 1 transformed column"),
        ({"components": 4}, (2, 2), (), "LDA"),
    ],
    ids=str,
)
def test_description_omits_options_without_effect(options, counts, transformed, expected):
    assert FitOptions(**options).restrict_to_fit(*counts, transformed, is_mixture=False).description == expected


def test_fit_stores_the_options_that_took_effect():
    X = np.random.default_rng(0).normal(size=(40, 2))
    assert gda.fit(X, np.arange(40) % 2, select=9).recipe.description == "LDA"


def fit_with_and_without_refinement(has_missing_values, options):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 3)), np.arange(120) % 2
    if has_missing_values:
        X[rng.random(X.shape) < 0.1] = np.nan
    return X, [gda.fit(X, y, "qda", refine=refine, **options) for refine in (True, False)]


@pytest.mark.parametrize(
    ("has_missing_values", "options", "has_effect"),
    [
        (False, {}, False),
        (True, {}, True),
        (False, {"components": 2}, True),
        (True, {"components": 2, "robust": True}, False),
    ],
    ids=str,
)
def test_description_differs_only_if_refine_has_an_effect(has_missing_values, options, has_effect):
    X, (refined, unrefined) = fit_with_and_without_refinement(has_missing_values, options)
    assert np.array_equal(refined.posterior(X), unrefined.posterior(X)) != has_effect
    assert (refined.recipe.description != unrefined.recipe.description) == has_effect


@pytest.mark.parametrize(
    ("has_missing_values", "options", "expected"),
    [
        (False, {}, "QDA"),
        (True, {}, "QDA with no EM refinement"),
        (False, {"components": 2}, "QDA with up to 2 clusters in each class and no EM refinement"),
    ],
    ids=str,
)
def test_model_file_preserves_description_of_unrefined_fit(has_missing_values, options, expected, tmp_path):
    _, (_, model) = fit_with_and_without_refinement(has_missing_values, options)
    gda.save(model, tmp_path / "model.json")
    assert gda.load(tmp_path / "model.json").recipe.description == model.recipe.description == expected
