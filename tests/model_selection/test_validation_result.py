import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

import gda
from tests.support.datasets import make_blobs

X, Y = make_blobs()


@pytest.mark.parametrize("y", [Y, Y % 2], ids=["three classes", "two classes"])
def test_metrics_match_scikit_learn(y):
    result = gda.validate(X, y)
    predicted, scores = result.posterior.argmax(axis=1), result.posterior if y.max() > 1 else result.posterior[:, 1]
    expected = {
        "error": metrics.zero_one_loss(y, predicted),
        "log_loss": metrics.log_loss(y, scores),
        "brier_score": metrics.brier_score_loss(y, scores),
        "auc": metrics.roc_auc_score(y, scores, multi_class="ovr"),
        "sensitivity: 1": metrics.recall_score(y == 1, predicted == 1),
        "precision: 0": metrics.precision_score(y == 0, predicted == 0),
    }
    assert result.get_metrics()["estimate"][list(expected)].to_dict() == pytest.approx(expected)


def test_error_interval_is_wilsons():
    result = gda.validate(X, Y)
    expected = binomtest(round(result.error * len(Y)), len(Y)).proportion_ci(method="wilson")
    assert result.get_metrics().loc["error", ["lower", "upper"]].tolist() == pytest.approx(list(expected))


def test_equal_priors_weight_the_error():
    result = gda.validate(X, Y, priors="equal")
    expected = 1 - metrics.balanced_accuracy_score(Y, result.posterior.argmax(axis=1))
    assert result.get_metrics().loc["weighted_error", "estimate"] == pytest.approx(expected)


def test_confusion_matrix_counts_only_held_out_rows():
    folds = np.arange(len(Y)) % 4 - 1
    result = gda.validate(X, Y, folds=folds)
    expected = metrics.confusion_matrix(Y[folds >= 0], result.posterior[folds >= 0].argmax(axis=1))
    assert result.get_confusion_matrix().to_numpy().tolist() == expected.tolist()
