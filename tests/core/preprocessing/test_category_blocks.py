"""A category's indicators count as one block, so no result depends on the reference level."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import gda
from gda.core.fitting import compute_term_statistics
from gda.core.training_set import TrainingSet
from gda.diagnostics.feature_importance import select_top_features
from gda.diagnostics.projection import Projection
from tests.support.datasets import KINDS, compute_class_proportions, make_blobs

STRUCTURES = ["independent", "identifying", "shared level", "nested", "coded", "joint", "only categories", "wide"]


def build_table(structure="independent", seed=0, missing_rate=0.0):
    """Return 90 rows of three classes, with categories “site” and “soil” related as `structure` says."""
    rng = np.random.default_rng(seed)
    X, y = make_blobs((24, 36, 30), {"wide": 110}.get(structure, 2), seed)
    site, soil = (rng.integers(3, size=len(y)) + (y == 1)) % 4, rng.integers(3, size=len(y))
    if structure in ("identifying", "coded", "wide"):
        site = np.where(y == 2, 4, site)
    if structure == "shared level":
        soil = np.where(site == 0, 3, soil)
    if structure == "nested":
        soil = 2 * site + soil % 2
    if structure == "joint":  # class 2 has level 4 in exactly one of the two columns
        site, soil = np.where((y == 2) & (soil == 0), 4, site), np.where((y == 2) & (soil != 0), 4, soil)
    table = pd.DataFrame(X + 0.5 * (site == 1)[:, None]).add_prefix("x")
    if structure == "coded":
        table["code"] = site**2
    if structure == "only categories":
        table = table[[]]
    table = table.assign(site=np.array(list("ABCDE"))[site], soil=np.array(list("ABCDEFGH"))[soil])
    return table.mask(rng.random(table.shape) < missing_rate), y


def rename_levels(table, seed=0):
    rng = np.random.default_rng(seed)
    levels = list("ABCDEFGH")
    names = {column: dict(zip(levels, rng.permutation(levels).tolist(), strict=True)) for column in ("site", "soil")}
    return table.assign(**{column: table[column].map(mapping) for column, mapping in names.items()})


def compute_residuals(table, y):
    terms = pd.get_dummies(table, drop_first=True).astype(float)
    return (terms - terms.groupby(y).transform("mean")).to_numpy()


def compute_posterior(table, y, options):
    """Return the posteriors of the rows, and of rows with new combinations of levels; None if the fit fails."""
    try:
        model = gda.fit(table, y, **options)
    except gda.GDAError:
        return None
    return model.posterior(pd.concat([table, table.assign(soil=np.roll(table["soil"], 1))]))


OPTIONS = st.fixed_dictionaries(
    {"kind": st.sampled_from(KINDS)},
    optional={
        "shrinkage": st.sampled_from([0.4, "auto"]),
        "pooling": st.just(0.3),
        "unbiased": st.just(True),
        "components": st.just(3),
        "refine": st.just(False),
        "robust": st.just(True),
        "select": st.sampled_from([2, "stepwise", "pair"]),
    },
)
TABLES = st.builds(build_table, st.sampled_from(STRUCTURES), st.integers(0, 99), st.sampled_from([0, 0, 0.08]))


@settings(max_examples=80, derandomize=True, deadline=None)
@given(TABLES, OPTIONS, st.integers(0, 99))
def test_posterior_is_invariant_to_level_names(data, options, seed):
    table, y = data
    expected, actual = (compute_posterior(variant, y, options) for variant in (table, rename_levels(table, seed)))
    assert (actual is None) == (expected is None)
    if expected is not None:
        assert_allclose(actual, expected, atol=1e-6)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(TABLES, OPTIONS, st.permutations(range(3)))
def test_posterior_is_invariant_to_class_names(data, options, order):
    table, y = data
    expected, actual = (compute_posterior(table, labels, options) for labels in (y, np.array(order)[y]))
    assert (actual is None) == (expected is None)
    if expected is not None:
        assert_allclose(actual[:, order], expected, atol=1e-6)


@pytest.mark.parametrize("p", [2, 120])
@pytest.mark.parametrize("kind", ["naive_bayes", "diagonal_lda", "spherical_lda"])
def test_diagonal_model_keeps_the_pooled_block(kind, p):
    table, y = build_table()
    X = np.random.default_rng(0).normal(size=(len(y), p))
    table = pd.DataFrame(X).join(table[["site", "soil"]])
    residuals = compute_residuals(table, y)
    pooled = residuals.T @ residuals / len(y)
    variances = {
        "naive_bayes": X[y == 1].var(axis=0),
        "diagonal_lda": pooled.diagonal()[:p],
        "spherical_lda": np.full(p, pooled.diagonal()[:p].mean()),
    }
    expected = block_diag(*variances[kind], pooled[p:-2, p:-2], pooled[-2:, -2:])
    assert_allclose(gda.fit(table, y, kind).covariances[1], expected, atol=1e-12)


def test_automatic_shrinkage_equals_scikit_learn_on_whitened_blocks():
    table, y = build_table()
    residuals = compute_residuals(table.assign(x1=table["x0"] + table["x1"]), y)
    pooled = residuals.T @ residuals / len(y)
    target = block_diag(*pooled.diagonal()[:2], pooled[2:5, 2:5], pooled[5:, 5:])
    intensity = ledoit_wolf_shrinkage(residuals @ np.linalg.inv(np.linalg.cholesky(target)).T)
    model = gda.fit(table.assign(x1=table["x0"] + table["x1"]), y, shrinkage="auto")
    assert 0 < intensity < 1
    assert_allclose(model.covariances[0], (1 - intensity) * pooled + intensity * target, atol=1e-12)


@pytest.mark.parametrize("level", ["0", "Z"])
@pytest.mark.parametrize("structure", ["identifying", "wide"])
@pytest.mark.parametrize("options", [*({"kind": kind} for kind in KINDS), {"select": 1}, {"components": 2}], ids=str)
def test_identifying_level_decides_its_class(options, structure, level):
    table, y = build_table(structure)
    table = table.replace({"site": {"E": level}})
    model = gda.fit(table, y, **options, shrinkage=0.5 if structure == "wide" else 0)
    new_rows = table.assign(**dict.fromkeys(table.filter(like="x"), 0.0))
    assert model.posterior(new_rows.assign(site=level))[:, 2].min() > 0.9
    assert model.posterior(new_rows.assign(site="B"))[:, 2].max() < 0.1


def test_identifying_level_has_the_variance_of_the_pseudo_rows():
    table, y = build_table()
    model = gda.fit(table[["x0"]].assign(feathers=y == 2), y)
    pseudo_scatter = 3 * (0.5 * 0.5**2 + 0.5 * 0.5**2)  # in each class, half a row at 0 and half a row at 1
    assert model.covariances[0, 1, 1] == pytest.approx(pseudo_scatter / len(y))


def test_identifying_level_is_reported_with_a_remedy():
    (note,) = gda.fit(*build_table("identifying")).notes
    assert "share no level of “site”" in note.text
    assert note.remedy.change == {"without_features": ["site"]}


@pytest.mark.parametrize("structure", ["identifying", "wide"])
def test_wide_and_dense_shrinkage_give_the_pseudo_rows_closed_form(structure):
    table, y = build_table(structure)
    table = table.drop(columns="soil")
    residuals = compute_residuals(table, y)
    scatter, pseudo_scatter = residuals.T @ residuals, 1.5 * (np.eye(4) - 1 / 5)
    scatter[-4:, -4:] += np.outer(pseudo_scatter[3], pseudo_scatter[3]) / pseudo_scatter[3, 3]
    target = block_diag(*scatter.diagonal()[:-4], scatter[-4:, -4:])
    assert_allclose(gda.fit(table, y, shrinkage=0.3).covariances[0], (0.7 * scatter + 0.3 * target) / 90, atol=1e-12)


def test_selection_skips_a_copy_of_the_label():
    table, y = build_table()
    table = table.assign(copy=np.array(list("xyz"))[y])
    assert gda.fit(table, y, select=1).features == gda.fit(table.drop(columns="copy"), y, select=1).features


def test_copy_of_the_label_alone_raises():
    y = build_table()[1]
    with pytest.raises(gda.GDAError, match="“copy: y”") as error:
        gda.fit(pd.DataFrame({"copy": np.array(list("xyz"))[y]}), y)
    assert error.value.code == "label_leakage"


@pytest.mark.parametrize("structure", ["shared level", "nested"])
def test_lda_on_dependent_categories_equals_scikit_learn(structure):
    table, y = build_table(structure)
    terms = pd.get_dummies(table, drop_first=True).astype(float)
    expected = LinearDiscriminantAnalysis().fit(terms, y).predict_proba(terms)
    assert_allclose(gda.fit(table, y).posterior(table), expected, atol=1e-9)


def test_numeric_code_of_a_category_is_excluded():
    assert gda.fit(*build_table("coded")).features == ("x0", "x1", "site", "soil")


@pytest.mark.parametrize("kind", ["lda", "diagonal_lda", "spherical_lda"])
@pytest.mark.parametrize("structure", ["identifying", "shared level", "joint"])
def test_leave_one_out_equals_refitting(kind, structure):
    table, y = build_table(structure)
    table.loc[0, "soil"] = "H"  # a level of one row
    models = (
        gda.fit(table.drop(index=i), np.delete(y, i), kind, priors=compute_class_proportions(y)) for i in range(12)
    )
    expected = [model.posterior(table.iloc[[i]])[0] for i, model in enumerate(models)]
    assert_allclose(gda.leave_one_out(table, y, kind)[:12], expected, atol=1e-9)


@pytest.mark.parametrize("options", [{"kind": "naive_bayes"}, {"kind": "qda", "shrinkage": "auto"}], ids=str)
def test_wide_model_with_categories_survives_saving(options, tmp_path):
    table, y = build_table("wide", missing_rate=0.02)
    model = gda.fit(table, y, **options)
    gda.save(model, tmp_path / "model.json")
    assert_allclose(gda.load(tmp_path / "model.json").log_densities(table), model.log_densities(table), atol=1e-7)


def test_wide_diagonal_model_allocates_no_square_matrix():
    table, y = build_table("identifying")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(len(y), 4000))).join(table)
    tracemalloc.start()
    try:
        gda.fit(table, y, "naive_bayes").posterior(table)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 8 * 4000**2 / 3


@pytest.mark.parametrize("missing_rate", [0, 0.08])
@pytest.mark.parametrize("structure", ["identifying", "shared level"])
def test_class_statistics_are_invertible_despite_singular_indicators(structure, missing_rate):
    table, y = build_table(structure, missing_rate=missing_rate)
    assert (
        np.linalg.cond(compute_term_statistics(gda.fit(table, y), TrainingSet.from_arrays(table, y)).within_scatter)
        < 1e4
    )


@pytest.mark.parametrize("seed", range(4))
def test_feature_ranking_is_invariant_to_level_names(seed):
    table, y = build_table(seed=seed)
    assert select_top_features(gda.fit(rename_levels(table, seed), y), 4) == select_top_features(gda.fit(table, y), 4)


def test_two_class_projection_is_invariant_to_level_names_up_to_sign():
    table, y = build_table()
    points = []
    for variant in (table, rename_levels(table)):
        model = gda.fit(variant, y == 1)
        points.append(np.abs(Projection.from_canonical_axes(model).project_rows(model.encode(variant))))
    assert_allclose(*points, atol=0.02)
