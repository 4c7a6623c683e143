"""Out-of-fold predictions for the tests of the metrics."""

from gda.core.training_set import TrainingSet
from gda.model_selection.splitters import Splitter
from gda.model_selection.validation import validate_model


def score_as_test_set(model, X, y, subjects=None):
    """Return the predictions of `model` with `X` and `y` as the test set."""
    training_set, splitter = TrainingSet.from_arrays(X, y), Splitter(subjects=subjects, test_set=(X, y))
    return validate_model(model.recipe, training_set, splitter, model.priors, model.rule, model).with_model(model)
