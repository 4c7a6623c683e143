"""The scikit-learn classifier that wraps `gda.fit`."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from gda.api import Sensitivity, fit
from gda.core.fit_options import SelectOption, Shrinkage
from gda.core.input import convert_to_pandas
from gda.core.priors import Priors
from gda.utils.array_types import Floats, Labels


class GaussianDiscriminant(ClassifierMixin, BaseEstimator):
    """`gda.fit` for pipelines and searches, with the same options. The fitted `gda.Model` is `model_`."""

    def __init__(
        self,
        kind: str = "lda",
        *,
        priors: Priors = None,
        unbiased: bool = False,
        pooling: float = 0.0,
        shrinkage: Shrinkage = 0.0,
        transform: Any = None,
        select: SelectOption = None,
        components: int = 1,
        robust: bool = False,
        refine: bool = True,
        calibrate: bool = False,
        max_features: int | None = None,
        sensitivity: Sensitivity = None,
    ) -> None:
        self.kind = kind
        self.priors = priors
        self.unbiased = unbiased
        self.pooling = pooling
        self.shrinkage = shrinkage
        self.transform = transform
        self.select = select
        self.components = components
        self.robust = robust
        self.refine = refine
        self.calibrate = calibrate
        self.max_features = max_features
        self.sensitivity = sensitivity

    @property
    def transform(self) -> Any:
        """Raise `AttributeError`, because scikit-learn treats any object with this attribute as a transformer."""
        raise AttributeError("GaussianDiscriminant is not a transformer. Its `transform` option is in get_params().")

    @transform.setter
    def transform(self, value: Any) -> None:
        self.__dict__["transform"] = value

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self._get_param_names()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        X = convert_to_pandas(X)
        X, y = validate_data(self, X, y, skip_check_array=hasattr(X, "iloc"), ensure_all_finite="allow-nan")
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        self.model_ = fit(X, y, **self.get_params())
        self.classes_ = self.model_.classes.astype(y.dtype)
        return self

    @property
    def priors_(self) -> Floats:
        check_is_fitted(self)
        return self.model_.priors

    @property
    def means_(self) -> Floats:
        """The class means (K, p), with NaN for a column that the model does not use.

        With categories or transforms, the columns are `model_.terms` and not those of X.
        """
        check_is_fitted(self)
        return self._expand_terms(self.model_.means, np.nan)

    @property
    def coef_(self) -> Floats:
        """The weights (K, p) of the linear discriminants, or for two classes (1, p), of the second's log odds.

        With categories or transforms, the columns are `model_.terms` and not those of X.
        """
        return self._expand_terms(self._compute_linear_coefficients()[:, 1:], 0.0)

    @property
    def intercept_(self) -> Floats:
        """The constants that go with `coef_`, (K,) or (1,)."""
        return self._compute_linear_coefficients()[:, 0]

    def predict(self, X: Any) -> Labels:
        """Return the classes of maximum posterior, or those of the threshold for `sensitivity`."""
        table = self._validate_features(X)
        return self.model_.decide(table).astype(self.classes_.dtype)

    def predict_proba(self, X: Any) -> Floats:
        table = self._validate_features(X)
        return self.model_.posterior(table)

    def predict_log_proba(self, X: Any) -> Floats:
        scores = self._compute_scores(X)
        return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)

    def decision_function(self, X: Any) -> Floats:
        """Return the log posteriors (n, K), or for two classes the log odds (n,) of the second."""
        log_posterior = self.predict_log_proba(X)
        return log_posterior[:, 1] - log_posterior[:, 0] if len(self.classes_) == 2 else log_posterior

    def _compute_linear_coefficients(self) -> Floats:
        """Return a row of the constant and the weights for each function. Raises `AttributeError` if there are none."""
        check_is_fitted(self)
        model = self.model_
        if not model.is_linear:
            raise AttributeError("coef_ and intercept_ need a shared covariance, components=1 and calibrate=False.")
        if len(model.classes) == 2:
            boundary = model.boundary(*model.classes[::-1])
            return np.append(boundary.constant, boundary.linear)[None]
        coefficients = map(model.compute_score_coefficients, range(len(model.classes)))
        return np.array([np.append(constant, linear) for _, linear, constant in coefficients])

    def _expand_terms(self, values: Floats, fill_value: float) -> Floats:
        """Return `values` (m, q) by input column. With categories or transforms they stay by `model_.terms`."""
        model = self.model_
        if model.terms != model.features:
            return values
        column_indices = {name: index for index, name in enumerate(model.schema.input_names)}
        expanded = np.full((len(values), len(model.schema.input_names)), fill_value)
        expanded[:, [column_indices[name] for name in model.features]] = values
        return expanded

    def _validate_features(self, X: Any) -> Any:
        """Validate X. A DataFrame is not converted, so that it keeps its column names and text columns."""
        check_is_fitted(self)
        X = convert_to_pandas(X)
        return validate_data(self, X, reset=False, skip_check_array=hasattr(X, "iloc"), ensure_all_finite="allow-nan")

    def _compute_scores(self, X: Any) -> Floats:
        table = self._validate_features(X)
        return self.model_.log_densities(table) + self.model_.log_priors
