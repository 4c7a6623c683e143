"""The public functions that fit and cross-validate a model. Their shared options become a `FitOptions`."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from gda.core.decision import Rule
from gda.core.disclosure import add_disclosure
from gda.core.fit_options import AUTO_KIND, FitOptions, SelectOption, Shrinkage
from gda.core.model import Model
from gda.core.priors import Priors, check_prior_order, find_class_index, normalize_priors
from gda.core.schema_attribute import get_attached_subjects
from gda.core.training_set import TrainingSet
from gda.errors import GDAError
from gda.model_selection.cross_validation import DEFAULT_FOLD_COUNT
from gda.model_selection.splitters import Splitter
from gda.model_selection.threshold import apply_fold_thresholds
from gda.model_selection.validation import fit_or_search, predict_inner_folds, validate_model
from gda.model_selection.validation_result import Validation
from gda.utils.array_types import Floats
from gda.utils.formatting import format_names
from gda.utils.progress import display_progress

type Sensitivity = Mapping[Any, float] | None


def fit(
    X: Any,
    y: Any,
    kind: str = "lda",
    *,
    priors: Priors = None,
    unbiased: bool = False,
    pooling: float = 0.0,
    shrinkage: Shrinkage = 0.0,
    transform: str | Mapping[Any, str | None] | None = None,
    select: SelectOption = None,
    components: int = 1,
    robust: bool = False,
    refine: bool = True,
    calibrate: bool = False,
    max_features: int | None = None,
    sensitivity: Sensitivity = None,
    subjects: Any = None,
) -> Model:
    """Fit a Gaussian, or a Gaussian mixture, to each class.

    X: an array or DataFrame (n, p), with NaN for missing values. A DataFrame may have text, boolean and categorical
        columns.
    y: n class labels.
    kind: "lda", "qda", "naive_bayes", "diagonal_lda", "spherical_lda", or "auto" to search for the best options.
    priors: None for the class proportions, "equal", weights in class order, or a mapping by class name. Text classes
        that do not sort numerically, such as "10", "2" and "5", need the mapping.
    unbiased: divide each class's scatter by n_k − 1, as R's MASS does, instead of n_k.
    pooling: in [0, 1], the weight of the pooled covariance in each class's, for "qda" and "naive_bayes".
    shrinkage: in [0, 1], the shrinkage of each covariance toward its diagonal, or "auto" for Ledoit-Wolf.
    transform: "log" or "power" for every numeric column, or a mapping from column to either.
    select: the number of features to select by Wilks' lambda, "auto" to cross-validate that number, "stepwise", or
        the best "pair" or "triple".
    components: the number of Gaussians in each class.
    robust: estimate as for a t distribution, which downweights outliers. It always runs EM.
    refine: whether EM runs. If False, the components are those of k-means, and missing values are imputed once, under
        LDA.
    calibrate: correct the posteriors by out-of-fold rows, so that they hold on new data. "auto" always does.
    max_features: the most features that kind="auto" or select="auto" may keep.
    sensitivity: with two classes, {class: proportion}. `model.decide` then finds that proportion of the class under any
        priors, by a threshold on the model's out-of-fold log likelihood ratios.
    subjects: the patient or site of each row. The search and calibration hold out a subject's rows together. The
        default is the subjects that `read_dataset` found for X.

    Returns the model. Redundant columns are excluded and named in `model.notes`. Raises `GDAError` if the input is
    invalid or no model can be fitted.
    """
    fit_options = build_fit_options(
        kind, unbiased, pooling, shrinkage, transform, select, components, robust, refine, calibrate, max_features
    )
    training_set = _build_training_set(X, y, priors)
    if subjects is None:
        subjects = get_attached_subjects(X, training_set.class_indices)
    with display_progress("Fitting"):
        rule = build_rule(sensitivity, training_set, priors)
        return add_disclosure(fit_or_search(fit_options, training_set, priors, rule, subjects), training_set)


def validate(
    X: Any,
    y: Any,
    kind: str = "lda",
    *,
    folds: Any = None,
    subjects: Any = None,
    priors: Priors = None,
    sensitivity: Sensitivity = None,
    **options: Any,
) -> Validation:
    """Cross-validate the whole fitting procedure, with the options of `fit`. Priors keep their full-data values.

    folds: the number of folds, or each row's fold. The default is leave-one-out if it has a closed form and no
        sensitivity is requested, 5 folds around kind="auto" or select="auto", and otherwise 10 folds.
    subjects: the patient or site of each row. A subject's rows are held out together.

    Duplicate rows, and by default the subjects that `read_dataset` found for X, are held out together unless `folds`
    gives each row's fold or is at least the row count. Raises `GDAError`
    if the input is invalid or no row can be held out.
    """
    training_set = _build_training_set(X, y, priors)
    if subjects is None and (folds is None or (isinstance(folds, Integral) and int(folds) < len(training_set.matrix))):
        subjects = get_attached_subjects(X, training_set.class_indices)
    fit_options, rule = build_fit_options(kind, **options), build_rule(sensitivity, training_set, priors)
    if sensitivity is not None and folds is None and not fit_options.is_tuned:
        folds = DEFAULT_FOLD_COUNT
    with display_progress("Validating"):
        predictions = validate_model(fit_options, training_set, Splitter(folds, subjects), priors, rule, compact=False)
        if rule.sensitivity is not None:
            inner_predictions = predict_inner_folds(predictions, fit_options, training_set, subjects)
            predictions = apply_fold_thresholds(predictions, inner_predictions)
    return Validation(predictions, len(training_set.class_indices), predictions.notes, priors is not None)


def leave_one_out(
    X: Any, y: Any, kind: str = "lda", *, priors: Priors = None, sensitivity: Sensitivity = None, **options: Any
) -> Floats:
    """Return each row's posterior (n, K) under a fit to all the other rows, with the options of `fit`.

    Priors keep their full-data values. Without a closed form this costs n fits. Raises `GDAError` if any of the fits
    fails.
    """
    training_set = _build_training_set(X, y, priors)
    with display_progress("Validating"):
        predictions = validate_model(
            build_fit_options(kind, **options),
            training_set,
            Splitter(len(training_set.class_indices)),
            priors,
            build_rule(sensitivity, training_set, priors),
            compact=False,
        )
    if predictions.notes:
        remedies = [note.remedy for note in predictions.notes if note.remedy]
        raise GDAError(
            " ".join(["Leave-one-out needs a model without each row.", *map(str, predictions.notes)]),
            *remedies,
            code="too_few_rows",
        )
    return predictions.posterior


def _build_training_set(X: Any, y: Any, priors: Priors) -> TrainingSet:
    training_set = TrainingSet.from_arrays(X, y)
    check_prior_order(priors, training_set.classes)
    return training_set


def build_rule(sensitivity: Sensitivity, training_set: TrainingSet, priors: Priors) -> Rule:
    """Return the request for `sensitivity`, or the default rule. Raises `GDAError` if it is invalid."""
    if sensitivity is None:
        return Rule()
    classes = training_set.classes
    if not isinstance(sensitivity, Mapping) or len(sensitivity) != 1 or len(classes) != 2:
        raise GDAError(
            f"sensitivity must map one of two classes to a proportion, such as {{{classes.tolist()[-1]!r}: 0.9}}; "
            f"got {sensitivity!r} for the classes {format_names(classes)}.",
            code="invalid_parameter",
        )
    if not normalize_priors(priors, classes, training_set.class_counts).all():
        raise GDAError("sensitivity needs priors above 0 for both classes.", code="invalid_parameter")
    [(name, proportion)] = sensitivity.items()
    return Rule().with_sensitivity(find_class_index(classes, name), np.nan if proportion is None else proportion)


def build_fit_options(*args: Any, **kwargs: Any) -> FitOptions:
    """Return `FitOptions`. Raises `GDAError` also for an option that the others would leave without effect."""
    fit_options = FitOptions(*args, **kwargs)
    if fit_options.kind == AUTO_KIND and (
        conflicting_names := fit_options.options.keys() - {"kind", "calibrate", "max_features"}
    ):
        raise GDAError(
            f"kind=“auto” chooses every other option itself. Leave out {format_names(sorted(conflicting_names))}.",
            code="invalid_parameter",
        )
    if fit_options.max_features and not fit_options.is_tuned:
        raise GDAError(
            f"max_features={fit_options.max_features} needs kind=“auto” or select=“auto”. "
            f"To keep exactly that many features, give select={fit_options.max_features}.",
            code="invalid_parameter",
        )
    return fit_options
