"""The immutable model, fitted or built from parameters, and its scoring methods."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from gda.core.boundary import Boundary
from gda.core.calibration.calibration import Calibration
from gda.core.calibration.drift import DriftReference
from gda.core.calibration.posterior_map import GaussianScores
from gda.core.calibration.prior_estimation import PriorEstimate, estimate_batch_priors
from gda.core.calibration.typicality import DEFAULT_MIN_TYPICALITY, FRatios
from gda.core.categories import Levels
from gda.core.class_moments import ClassMoments
from gda.core.class_statistics import ClassStatistics
from gda.core.decision import Rule
from gda.core.feature_matrix import FeatureMatrix
from gda.core.fit_options import FitOptions
from gda.core.gaussians import Gaussians, InfiniteValueError
from gda.core.held_out_summary import HeldOutSummary
from gda.core.input import read_features
from gda.core.mixture import Mixture
from gda.core.model_summary import summarize_model
from gda.core.parameters import parse_parameters
from gda.core.preprocessing.encoding import Encoding
from gda.core.preprocessing.transforms import Transform
from gda.core.priors import Priors, find_class_index, normalize_priors, parse_cost_matrix
from gda.core.remedies import DO_NOT_CALIBRATE
from gda.core.schema import Feature, FeatureSchema, generate_names
from gda.core.score_table import build_score_table
from gda.core.units import check_unit
from gda.errors import GDAError, Note
from gda.utils.array_types import Floats, Indices, Labels
from gda.utils.chunks import compute_block_size, limit_blas_threads, map_row_chunks
from gda.utils.linalg import apply_column_softmax, freeze_array
from gda.utils.summary import Summarized, Summary


@dataclass(frozen=True, eq=False, repr=False)
class Model(Summarized):
    """A classifier of raw rows: a schema, an encoding, a density and a prior for each of K classes, and a rule.

    Created by `gda.fit`, `gda.load` or `from_parameters`. Means and covariances refer to the q `terms`. Methods that
    take `X` accept an array or DataFrame (n, p), and raise `GDAError` if it does not match the schema or has an
    infinite value.
    """

    classes: Labels
    encoding: Encoding
    priors: Floats
    gaussians: Gaussians  # One for each class, or for each mixture component.
    schema: FeatureSchema
    rule: Rule = field(default_factory=Rule)
    mixture: Mixture | None = None
    notes: tuple[Note, ...] = ()
    recipe: FitOptions | None = None  # The options of the fit.
    class_counts: Indices | None = None  # The training rows in each class, (K,).
    has_missing_values: bool = False  # In the training rows. Not saved in the model file.
    statistics: ClassStatistics | None = None  # Of the training rows. Not saved in the model file.
    calibration: Calibration | None = None  # From out-of-fold rows. Typicality and estimated priors always use it.
    is_calibrated: bool = False  # Whether scores, posteriors and decisions use `calibration` too.
    min_typicality: float = DEFAULT_MIN_TYPICALITY  # A row resembles no class if every typicality is below this.
    title: str = ""
    held_out: HeldOutSummary | None = None  # It has its own priors and rule, which may differ from the model's.
    disclosure: str | None = None  # How the parameters disclose training data. Empty if they do not; None if unchecked.

    @classmethod
    def from_parameters(
        cls,
        means: Any,
        covariances: Any,
        priors: Priors = "equal",
        classes: Sequence[Any] | Labels | None = None,
        features: Sequence[str] | None = None,
    ) -> Model:
        """Build a model from known parameters.

        means: (K, p).
        covariances: (K, p, p), or (1, p, p) for a shared covariance.
        priors: as for `gda.fit`, in the order of `classes`.
        classes: K names, by default 0 … K − 1. The model sorts them, with their parameters.
        features: p names, by default x1, x2, …

        Raises `GDAError` if the shapes differ or a covariance is not symmetric positive definite.
        """
        classes, names, priors, gaussians = parse_parameters(means, covariances, priors, classes, features)
        return cls(classes, Encoding(names), priors, gaussians, FeatureSchema.from_names(names, features is not None))

    def _build_summary(self) -> Summary:
        title = f"{self.title or 'Model'}: {self.recipe.description if self.recipe else 'given parameters'}"
        return summarize_model(title, self.classes, self.encoding, self.moments, self.priors, self.rule, self.notes)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the model as its file, without `statistics`, which can contain training rows."""
        from gda.data.model_file import reduce_model

        return reduce_model(self)

    def __copy__(self) -> Model:
        return self

    def __deepcopy__(self, memo: object) -> Model:
        return self

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the input columns that the model uses."""
        return self.encoding.features

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the q encoded columns: transformed features and level indicators."""
        return self.encoding.terms

    @property
    def codings(self) -> Mapping[str, Levels]:
        """The levels of each categorical feature."""
        return self.schema.levels

    @property
    def transforms(self) -> Mapping[str, Transform]:
        return self.encoding.transforms

    @property
    def missing_codes(self) -> Mapping[str, tuple[float | str, ...]]:
        """The missing codes of each numeric feature that has any."""
        return {
            feature.name: feature.missing_codes
            for feature in self.schema.features_with_missing_rule
            if feature.missing_codes
        }

    @property
    def is_linear(self) -> bool:
        """Whether the decision boundaries are linear in the terms."""
        return self.gaussians.has_shared_covariance and self.mixture is None and not self.is_calibrated

    @cached_property
    def calibrated(self) -> Model:
        """The model whose scores use its `calibration`, if it has one. A rule for a sensitivity becomes its cut-off."""
        if self.is_calibrated or self.calibration is None:
            return self
        recipe = self.recipe and replace(self.recipe, calibrate=True)
        return replace(self, is_calibrated=True, recipe=recipe, rule=self.rule.without_sensitivity, held_out=None)

    @cached_property
    def uncalibrated(self) -> Model:
        """The model with the Gaussians' own posteriors. A rule for a sensitivity becomes its cut-off."""
        if not self.is_calibrated:
            return self
        recipe = self.recipe and replace(self.recipe, calibrate=False)
        return replace(self, is_calibrated=False, recipe=recipe, rule=self.rule.without_sensitivity, held_out=None)

    @cached_property
    def moments(self) -> ClassMoments:
        return ClassMoments(self.gaussians, self.mixture, self.class_counts)

    @property
    def means(self) -> Floats:
        """The class means, (K, q). For a mixture, all moments are those of each class as a whole."""
        return self.moments.means

    @property
    def covariances(self) -> Floats:
        """The class covariances, (K, q, q)."""
        return self.moments.covariances

    @property
    def standard_deviations(self) -> Floats:
        """The class standard deviations, (K, q)."""
        return self.moments.standard_deviations

    @cached_property
    def log_priors(self) -> Floats:
        return freeze_array(np.log(self.priors, out=np.full(len(self.priors), -np.inf), where=self.priors > 0))

    def with_priors(self, priors: Priors) -> Model:
        """Return a copy with other `priors`, in any form that `gda.fit` accepts."""
        priors = normalize_priors(priors, self.classes, self.class_counts)
        return replace(self, priors=priors, rule=self.rule.apply_priors(priors))

    def with_costs(self, costs: Any) -> Model:
        """Return a copy that minimizes the expected `costs[true class][decided class]`. None is zero-one loss."""
        matrix = None if costs is None else tuple(map(tuple, parse_cost_matrix(costs, self.classes).tolist()))
        return self.with_rule(replace(self.rule.without_sensitivity, costs=matrix))

    def with_rule(self, rule: Rule) -> Model:
        """Return a copy with the decision rule `rule`. Raises `GDAError` if its costs are not (K, K)."""
        if rule.costs is not None:
            parse_cost_matrix(rule.costs, self.classes)
        return replace(self, rule=rule.apply_priors(self.priors))

    def with_min_typicality(self, min_typicality: float) -> Model:
        """Return a copy under which a row resembles no class below `min_typicality`, which must be in [0, 1)."""
        if not 0 <= min_typicality < 1:
            raise GDAError(f"min_typicality must be in [0, 1); got {min_typicality}.", code="invalid_parameter")
        return replace(self, min_typicality=float(min_typicality))

    @cached_property
    def term_model(self) -> Model:
        """The equivalent model whose input is already encoded as terms."""
        return replace(self, encoding=Encoding(self.terms), schema=FeatureSchema.from_names(self.terms))

    def project_onto_axes(self, axes: Floats, center: Floats | float = 0.0) -> Model:
        """Return the marginal model of (terms − center) @ axes, for `axes` (q, r)."""
        covariances, names = self.gaussians.covariance.project_onto_axes(axes), generate_names(axes.shape[1])
        gaussians = Gaussians.from_parameters(
            (self.gaussians.means - center) @ axes, (covariances + covariances.mT) / 2
        )
        schema = FeatureSchema.from_names(names)
        model = Model(self.classes, Encoding(names), self.priors, gaussians, schema, self.rule, self.mixture)
        if not (self.calibration and self.is_calibrated):
            return model
        # Each direction that is left out adds about 1 to a typical row's squared distance.
        posterior_map = self.calibration.posterior_map.add_distance(max(len(axes) - len(names), 0))
        return replace(model, calibration=Calibration(posterior_map), is_calibrated=True)

    def build_term_matrix(self, X: Any) -> FeatureMatrix:
        """Return the terms of X as a lazy matrix. Columns match by name in a DataFrame, and otherwise by position."""
        return self.encoding.encode_matrix(self.read_features(X))

    def read_features(self, X: Any) -> FeatureMatrix:
        """Match and parse the features of X by the schema. Raises `GDAError` if X is in other units."""
        matrix, input_schema = read_features(X, self.schema)
        if input_schema is not self.schema and (input_schema.features_by_name or self.schema.features_by_name):
            for name in self.features:
                parsed_feature = input_schema.features_by_name.get(name) if self.schema.by_name else None
                if name not in self.schema.levels and (parsed_feature or self.schema[name].is_proportion):
                    check_unit(self.schema[name], parsed_feature or Feature(name, 0), matrix, self.compute_magnitudes)
        return matrix

    def compute_magnitudes(self, name: str) -> Floats:
        """Return for each class the larger of |mean ± standard deviation| of a numeric feature, in its own units."""
        term = self.encoding.feature_indices.searchsorted(self.features.index(name))
        limits = self.means[:, term] + np.outer([-1, 1], self.standard_deviations[:, term])
        return np.abs(self.transforms[name].invert_values(limits) if name in self.transforms else limits).max(axis=0)

    def encode(self, X: Any) -> Floats:
        """Return the terms of X, (n, q), with NaN for missing values."""
        return self.build_term_matrix(X).to_array()

    def distances(self, X: Any) -> Floats:
        """Return squared Mahalanobis distances (n, K) to each class mean, or to the class's nearest component."""
        return self._compute_by_class(X, lambda block, out: np.copyto(out, self._compute_score_parts(block)[0]))

    def compute_log_normalizers(self, X: Any) -> Floats:
        """Return −½ log|Σ_k| over each row's observed terms, (n, K).

        For a mixture or a calibrated model, return the class log density plus half of `distances`.
        """
        return self._compute_by_class(X, lambda block, out: np.copyto(out, self._compute_score_parts(block)[1]))

    def scores(self, X: Any) -> Floats:
        """Return the discriminant scores g_k = log π_k + log normalizer − ½ squared distance, (n, K)."""
        log_priors = self.log_priors[:, None]

        def write_scores(block: Floats, out: Floats) -> None:
            distances, log_normalizers = self._compute_score_parts(block)
            np.multiply(distances, -0.5, out=out)
            out += log_priors + log_normalizers

        return self._compute_by_class(X, write_scores)

    def log_densities(self, X: Any) -> Floats:
        """Return the class log densities (n, K), up to an additive constant for each row."""
        return self._compute_by_class(
            X,
            lambda block, out: np.copyto(out, self._compute_relative_log_densities(block)),
            self._has_linear_scores,
        )

    def posterior(self, X: Any) -> Floats:
        """Return the posterior probability of each class, (n, K)."""
        return self._compute_by_class(
            X,
            lambda block, out: apply_column_softmax(self._compute_relative_scores(block), out),
            self._has_linear_scores,
        )

    def compute_calibrated_posterior(self, X: Any) -> Floats:
        """Return the posteriors (n, K) after calibration. Raises `GDAError` if the model has no `calibration`."""
        if self.calibration is None:
            raise GDAError(
                "This model has no held-out rows to calibrate it. Fit it with calibrate=True.",
                code="unsupported_operation",
            )
        return self.calibrated.posterior(X)

    def compute_typicality(self, X: Any) -> Floats:
        """Return the probability (n, K) that a new member of each class lies farther from it than the row does.

        It uses the row's observed numeric values, given its categories, and is 1 if there are none.
        """
        return self._compute_by_class(X, lambda block, out: np.copyto(out, self.compute_term_typicality(block).T))

    def compute_canonical_scores(self, X: Any) -> Floats:
        """Return the coordinates (n, r) on the canonical axes, which have unit variance within the model's classes.

        A missing value is replaced by its conditional mean.
        """
        moments, terms = self.moments, self.build_term_matrix(X)
        directions, center = moments.compute_canonical_directions()[0], moments.center
        scores = np.empty((len(terms), directions.shape[1]))
        for row_slice, block in terms.iter_blocks(compute_block_size(len(self.terms))):
            terms.check_finite(row_slice.start, block)
            scores[row_slice] = (moments.impute_unlabeled_rows(block) - center) @ directions
        return scores

    def get_score_table(self, X: Any) -> Any:
        """Return a DataFrame indexed by (row, class), in which score = log_prior + log_normalizer − squared_distance/2.

        It also has the posterior and the typicality. Rows keep their pandas index.
        """
        scores = self.scores(X)
        columns = {
            "log_prior": np.broadcast_to(self.log_priors, scores.shape),
            "log_normalizer": self.compute_log_normalizers(X),
            "squared_distance": self.distances(X),
            "score": scores,
            "posterior": self.posterior(X),
            "typicality": self.compute_typicality(X),
        }
        return build_score_table(X, self.schema, self.classes, columns)

    def estimate_priors(self, X: Any) -> PriorEstimate:
        """Return the class proportions of the unlabeled rows X, with intervals, and any features that have drifted.

        Raises `GDAError` if no row has a value.
        """
        counts = np.full(len(self.classes), np.inf) if self.class_counts is None else self.class_counts
        reference = (self.calibration and self.calibration.drift_reference) or DriftReference.from_parameters(
            self.means, self.standard_deviations**2, counts.astype(np.float64)
        )
        histogram = self.calibration.histogram if self.calibration else None
        terms, compute_log_densities = self.build_term_matrix(X), self.term_model.calibrated.log_densities
        return estimate_batch_priors(terms, self.encoding, compute_log_densities, histogram, reference)

    def predict(self, X: Any) -> Labels:
        """Return the class of maximum posterior for each row, (n,). Ties go to the first class."""
        return self._classify_rows(X, self.classes, lambda scores: scores.argmax(axis=0))

    def decide(self, X: Any, costs: Any = None) -> Labels:
        """Return the class that `rule` decides for each row, (n,), or None where it is unsure.

        costs: if given, minimize the expected `costs[true class][decided class]` instead of applying `rule`.
        """
        rule = self.rule if costs is None else self.with_rule(Rule()).with_costs(costs).rule
        outcomes = np.append(self.classes.astype(object), [None]) if rule.certainty else self.classes
        return self._classify_rows(X, outcomes, lambda scores: rule.decide(apply_column_softmax(scores).T))

    def boundary(self, a: Any, b: Any) -> Boundary:
        """Return the decision function g_a − g_b of the terms, which is positive for class `a`.

        Raises `GDAError` for a mixture, a calibrated model or an unknown class.
        """
        self._check_polynomial("A boundary")
        i, j = find_class_index(self.classes, a), find_class_index(self.classes, b)
        log_prior_odds = self.log_priors[i] - self.log_priors[j] if self.priors[j] else np.inf
        return Boundary(self.gaussians, i, j, float(log_prior_odds))

    def compute_score_coefficients(self, k: int) -> tuple[Floats, Floats, float]:
        """Return A (q, q), b (q,) and c of the score xᵀAx + bᵀx + c of class index `k`.

        With a shared covariance the terms common to all classes are omitted, which gives the linear discriminant δ_k.
        Raises `GDAError` for a mixture or a calibrated model.
        """
        self._check_polynomial("A score")
        linear = self.gaussians.solve_system(k, self.means[k])
        constant = self.log_priors[k] - 0.5 * linear @ self.means[k]
        if self.gaussians.has_shared_covariance:
            return np.broadcast_to(0.0, (len(linear), len(linear))), linear, float(constant)
        return -0.5 * self.gaussians.compute_precision(k), linear, float(constant + self.gaussians.log_normalizers[k])

    def _check_polynomial(self, subject: str) -> None:
        if self.mixture:
            raise GDAError(
                f"{subject} is a polynomial only when each class is one Gaussian, and these are mixtures.",
                code="unsupported_operation",
            )
        if self.is_calibrated:
            raise GDAError(
                f"{subject} is a polynomial only before calibration. Use model.uncalibrated, whose posteriors differ.",
                DO_NOT_CALIBRATE,
                code="unsupported_operation",
            )

    def compute_gaussian_scores(self, block: Floats) -> GaussianScores:
        """Return what calibration needs of the terms `block` (n, q)."""
        distances, log_normalizers = self._compute_gaussian_parts(block)
        return GaussianScores.from_parts(block, distances, log_normalizers)

    def compute_f_ratios(self, block: Floats) -> FRatios:
        """Return the ratios (K, n) of the terms `block` (n, q), each under the class's nearest Gaussian."""
        counts = None if self.class_counts is None else self.class_counts.astype(np.float64)
        if self.mixture and counts is not None:
            counts = counts[self.mixture.component_classes] * self.mixture.weights
        ratios = FRatios.from_terms(self.gaussians, block, self.encoding.indicator_mask, counts, self.recipe)
        return ratios.take_gaussians(self.mixture.find_class_minimums(ratios.standardize())) if self.mixture else ratios

    def compute_term_typicality(self, block: Floats) -> Floats:
        """As `compute_typicality`, for the terms `block` (n, q). `term_model` cannot tell indicators from numbers."""
        ratios, typicality_map = self.compute_f_ratios(block), self.calibration and self.calibration.typicality_map
        return (typicality_map.compute_tails(ratios) if typicality_map else ratios.compute_tails()).T

    @property
    def _has_linear_scores(self) -> bool:
        return self.gaussians.has_shared_covariance and not self.is_calibrated

    def _compute_score_parts(self, block: Floats) -> tuple[Floats, Floats]:
        """Return the squared distances (K, n) of `block` (n, q), and the rest of the log densities."""
        distances, log_normalizers = self._compute_gaussian_parts(block)
        if not (self.calibration and self.is_calibrated):
            return distances, log_normalizers
        scores = GaussianScores.from_parts(block, distances, log_normalizers)
        log_densities = self.calibration.posterior_map.compute_log_densities(scores) + scores.log_densities.max(axis=0)
        return distances, log_densities + 0.5 * distances

    def _compute_gaussian_parts(self, block: Floats) -> tuple[Floats, Floats]:
        """Return the squared distances (K, n) and the log normalizers of `block` (n, q), before calibration."""
        distances, log_normalizers = self.gaussians.compute_density_terms(block)
        if self.mixture is None:
            return distances, log_normalizers
        min_distances = self.mixture.compute_class_minimums(distances)
        return min_distances, self.mixture.combine_log_densities(
            log_normalizers - 0.5 * (distances - min_distances[self.mixture.component_classes])
        )

    def _compute_relative_log_densities(self, block: Floats) -> Floats:
        if self.calibration and self.is_calibrated:
            return self.calibration.posterior_map.compute_log_densities(self.compute_gaussian_scores(block))
        log_densities = self.gaussians.compute_relative_log_densities(block)
        return self.mixture.combine_log_densities(log_densities) if self.mixture else log_densities

    def _compute_relative_scores(self, block: Floats) -> Floats:
        """Return the scores (K, n) of `block` (n, q), up to an additive constant for each row."""
        scores = self._compute_relative_log_densities(block)
        scores += self.log_priors[:, None]
        return scores

    def _compute_by_class(
        self, X: Any, write_block: Callable[[Floats, Floats], object], is_linear: bool = False
    ) -> Floats:
        matrix = self.build_term_matrix(X)
        result = np.empty((len(self.classes), len(matrix)))
        self._process_blocks(matrix, lambda row_slice, block: write_block(block, result[:, row_slice]), is_linear)
        return result.T

    def _classify_rows(self, X: Any, outcomes: Labels, choose_indices: Callable[[Floats], Indices]) -> Labels:
        matrix, compute_scores = self.build_term_matrix(X), self._compute_relative_scores
        decisions = np.empty(len(matrix), dtype=outcomes.dtype)
        self._process_blocks(
            matrix,
            lambda row_slice, block: np.copyto(decisions[row_slice], outcomes[choose_indices(compute_scores(block))]),
            self._has_linear_scores,
        )
        return decisions

    def _process_blocks(
        self, matrix: FeatureMatrix, process_block: Callable[[slice, Floats], object], is_linear: bool
    ) -> None:
        block_size, n, (G, q) = self.gaussians.choose_block_size(is_linear), len(matrix), self.gaussians.means.shape
        row_cost = 2 * G + (q if is_linear else G * q) // 2  # In cells.

        def process_chunk(chunk: slice) -> None:
            for row_slice, block in matrix.iter_blocks(block_size, chunk):
                try:
                    process_block(row_slice, block)
                except InfiniteValueError:
                    matrix.check_finite(row_slice.start, block)

        with limit_blas_threads(n * row_cost):
            list(map_row_chunks(process_chunk, n, row_cost))


def check_model(model: object) -> None:
    """Raise `GDAError` unless the argument `model` of a public function is a `Model`."""
    if not isinstance(model, Model):
        raise GDAError(
            f"model must be a gda.Model, such as study.model or an estimator's model_; got {type(model).__name__}.",
            code="invalid_parameter",
        )
