from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import gda
from gda.core.decision import Rule
from gda.core.fit_options import FitOptions
from gda.core.preprocessing.pipeline import encode_features
from gda.core.training_set import TrainingSet
from gda.model_selection import search_space
from gda.model_selection.search import Losses, search_hyperparameters
from gda.model_selection.search_space import DatasetDimensions
from gda.model_selection.splitters import assign_stratified_folds
from gda.utils import progress
from tests.support.datasets import make_skewed_table

LDA, QDA = FitOptions("lda"), FitOptions("qda")


def make_shifted_classes(row_count, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(row_count) % 2
    return rng.normal(size=(row_count, 3)) + rng.normal(size=(row_count, 1)) + y[:, None] * [1, -1, 0.7], y


def make_ring_clusters(row_count):
    """Return eight clusters on a circle with alternating classes, which one Gaussian per class cannot separate."""
    rng, y = np.random.default_rng(0), np.arange(row_count) % 2
    angle = np.pi * (y / 4 + rng.integers(4, size=row_count) / 2)
    return 6 * np.c_[np.cos(angle), np.sin(angle)] + 0.8 * rng.normal(size=(row_count, 2)), y


@pytest.fixture(scope="module")
def linear_result():
    return search_hyperparameters(TrainingSet.from_arrays(*make_shifted_classes(600)))


def test_search_keeps_lda_on_shared_covariance_data(linear_result):
    assert linear_result.selected.options == LDA


def test_search_lda_error_matches_scikit_learn(linear_result):
    X, y = make_shifted_classes(600)
    folds = PredefinedSplit(assign_stratified_folds(y, None, 5))
    predicted = cross_val_predict(LinearDiscriminantAnalysis(priors=[0.5, 0.5]), X, y, cv=folds)
    assert linear_result.lda_score.error == linear_result.lda_score.cost == pytest.approx(np.mean(predicted != y))


def test_search_ranking_includes_qda_and_is_sorted_by_cost(linear_result):
    assert QDA in [score.options for score in linear_result.ranked]
    assert [score.cost for score in linear_result.ranked] == sorted(score.cost for score in linear_result.ranked)


def test_search_selects_only_a_transform_for_skewed_features():
    X, y = make_shifted_classes(600)
    selected = search_hyperparameters(TrainingSet.from_arrays(np.exp(2 * X), y)).selected_options
    assert (selected.kind, selected.transform, selected.components) == ("lda", "power", 1)


def test_search_selects_reproducible_mixture_with_missing_values_and_categories():
    X, y = make_ring_clusters(1600)
    rng = np.random.default_rng(1)
    noise = np.where(rng.random(1600) < 0.2, np.nan, rng.normal(size=1600))
    X = pd.DataFrame(X).assign(noise=noise, site=rng.choice(["north", "south"], 1600))
    model = gda.fit(X[:600], y[:600], "auto")
    assert np.mean(model.predict(X[600:]) != y[600:]) < 0.03
    assert_allclose(gda.fit(X[:600], y[:600], **model.recipe.options).posterior(X), model.posterior(X))


def test_search_detects_categorical_interaction():
    cells = np.random.default_rng(0).integers(3, size=(600, 3))
    X, y = pd.DataFrame(np.array(list("abc"))[cells]), cells[:, 0] == cells[:, 1]
    result = search_hyperparameters(TrainingSet.from_arrays(X, y))
    assert result.lda_score.error > 0.25
    assert result.selected.error < 0.05


def test_search_on_wide_data_selects_a_model_and_reports_lda_failure():
    y = np.arange(40) % 2
    X = np.random.default_rng(0).normal(size=(40, 300))
    X[:, :2] += 3 * y[:, None]
    result = search_hyperparameters(TrainingSet.from_arrays(X, y))
    assert result.selected.error <= 0.1
    assert result.lda_score.error is None
    assert "300 features" in result.lda_score.failure_message


def test_nested_search_error_on_noise_is_near_chance():
    X, y = np.random.default_rng(0).normal(size=(60, 200)), np.arange(60) % 2
    assert gda.validate(X, y, "auto", folds=3).error > 0.33


def test_search_with_subjects_prevents_leakage():
    rng, subjects = np.random.default_rng(0), np.arange(600) % 30
    training_set = TrainingSet.from_arrays(
        5 * rng.normal(size=(30, 3))[subjects] + 0.2 * rng.normal(size=(600, 3)), subjects % 2
    )
    assert search_hyperparameters(training_set).selected.error < 0.05
    assert search_hyperparameters(training_set, subjects=subjects).selected.error > 0.2


def test_loss_tolerance_is_capped_with_few_subjects():
    best, weights = np.full(5, 0.03), np.full(5, 0.2)
    for difference, expected in ((0.15, True), (0.02, False)):
        assert (
            Losses(best + np.eye(5)[0] * difference, weights).is_significantly_worse(Losses(best, weights), 2)
            is expected
        )


def test_search_replaces_lda_with_five_subjects():
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    subjects = (np.arange(600) // 40).clip(max=4)
    X = rng.normal(size=(600, 2)) * (1 + 4 * y[:, None])
    result = search_hyperparameters(TrainingSet.from_arrays(X, y), subjects=subjects)
    assert result.lda_score.error > 0.35
    assert result.selected.error < 0.2
    assert result.method == "leave-one-subject-out"


def test_search_selection_depends_on_priors_and_costs():
    """The rare class is concentric and narrow: its posterior is never larger under the sample priors."""
    y = np.arange(800) % 20 == 0
    training_set = TrainingSet.from_arrays(
        np.random.default_rng(0).normal(size=(800, 2)) * np.where(y, 0.3, 1)[:, None], y
    )
    assert search_hyperparameters(training_set).selected.options == LDA
    equal_priors = search_hyperparameters(training_set, "equal")
    with_costs = search_hyperparameters(training_set, rule=Rule(((0, 1), (19, 0))))
    assert equal_priors.selected.options == with_costs.selected.options != LDA
    assert equal_priors.selected.error < 0.25 < equal_priors.lda_score.error
    assert with_costs.selected.cost == pytest.approx(1.9 * equal_priors.selected.error)


def test_search_subsamples_large_data_with_a_note(monkeypatch):
    monkeypatch.setattr(search_space, "_MAX_SUBSAMPLE_ROWS", 600)
    X, y = make_shifted_classes(3000)
    result = search_hyperparameters(TrainingSet.from_arrays(X, y), subjects=np.arange(3000) // 10)
    assert result.row_count == 600
    assert "600 of the 3,000 rows" in str(result.notes[0])
    assert gda.fit(X, y, "auto").class_counts.sum() == 3000


def test_search_progress_increases_to_one():
    training_set, fractions = TrainingSet.from_arrays(*make_shifted_classes(30)), []
    with progress.use_callback(fractions.append):
        search_hyperparameters(training_set)
    assert (np.diff(fractions) > -1e-12).all()
    assert fractions[-1] == pytest.approx(1)


def test_search_is_cancelled_by_callback_exception():
    training_set = TrainingSet.from_arrays(*make_shifted_classes(30))
    with progress.use_callback(lambda fraction: 1 / 0), pytest.raises(ZeroDivisionError):
        search_hyperparameters(training_set)


def test_search_reports_class_with_one_row():
    X, y = make_shifted_classes(30)
    result = search_hyperparameters(TrainingSet.from_arrays(X, np.r_[2, y[1:]]))
    assert "1 row of “2”" in str(result.notes[0])
    assert result.lda_score.error is not None


def test_search_raises_label_leakage_with_a_remedy():
    X, y = make_shifted_classes(30)
    with pytest.raises(gda.GDAError, match="“x4”") as error:
        gda.fit(np.c_[X, y], y, "auto")
    assert error.value.code == "label_leakage"
    assert error.value.remedies


def test_search_raises_with_one_subject_per_class():
    X, y = make_shifted_classes(30)
    with pytest.raises(gda.GDAError, match="too few other subjects") as error:
        search_hyperparameters(TrainingSet.from_arrays(X, y), subjects=y)
    assert error.value.code == "too_few_rows"


@pytest.mark.parametrize(("row_count", "feature_count"), [(60, 2_000), (300, 50_000), (2_000, 1_000)])
def test_wide_data_candidates_share_one_covariance(row_count, feature_count):
    dimensions = DatasetDimensions(np.full(10, row_count // 10), feature_count, feature_count, feature_count)
    candidates = [
        *search_space.build_base_candidates(dimensions),
        *search_space.build_mixture_candidates(dimensions, LDA, 4),
        *search_space.build_mixture_candidates(dimensions, LDA, 64),
    ]
    assert [options for options in candidates if options.pooling_weight < 1 and not options.select] == [QDA]


def test_sharing_preprocessing_between_rounds_changes_no_score(monkeypatch):
    training_set = TrainingSet.from_arrays(*make_skewed_table(45))
    shared = search_hyperparameters(training_set)
    monkeypatch.setattr("gda.model_selection.search._MAX_CACHED_CELLS", 0)
    assert shared.ranked == search_hyperparameters(training_set).ranked


def test_search_encodes_each_fold_once_for_each_transform():
    with patch("gda.core.fitting.encode_features", wraps=encode_features) as encode:
        search_hyperparameters(TrainingSet.from_arrays(*make_shifted_classes(60)))
    assert encode.call_count == 2 * (10 + 1)  # Two transforms; ten folds and the fit to all rows.
