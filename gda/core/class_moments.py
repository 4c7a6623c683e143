"""The moments of a model's classes and of their population, and the canonical directions that follow from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gda.core.canonical_axes import compute_axes_from_means
from gda.core.covariance.dense import check_dense_size
from gda.core.gaussians import Gaussians
from gda.core.mixture import Mixture
from gda.utils.array_types import Floats, Indices
from gda.utils.linalg import apply_column_softmax


@dataclass(frozen=True, eq=False)
class ClassMoments:
    """K classes of G Gaussians in q terms. For a mixture, a class's moments are those of the class as a whole."""

    gaussians: Gaussians
    mixture: Mixture | None
    class_counts: Indices | None

    @property
    def means(self) -> Floats:
        """(K, q)"""
        return self.mixture.average_components(self.gaussians.means) if self.mixture else self.gaussians.means

    @property
    def covariances(self) -> Floats:
        """(K, q, q)"""
        covariances = self.gaussians.broadcast_stack(self.gaussians.covariances)
        if self.mixture is None:
            return covariances
        check_dense_size(len(covariances), self.gaussians.means.shape[1])
        offsets = self._component_offsets
        return self.mixture.average_components(covariances + offsets[:, :, None] * offsets[:, None, :])

    @property
    def standard_deviations(self) -> Floats:
        """(K, q)"""
        variances = self.gaussians.broadcast_stack(self.gaussians.variances)
        if self.mixture:
            variances = self.mixture.average_components(variances + self._component_offsets**2)
        return np.sqrt(variances)

    @property
    def component_classes(self) -> Indices:
        """The class index of each Gaussian, (G,)."""
        return self.mixture.component_classes if self.mixture else np.arange(len(self.gaussians.means))

    @property
    def proportions(self) -> Floats:
        """The training class proportions, (K,). They weight all that is pooled, so that it ignores the priors."""
        counts = np.ones(len(self.means)) if self.class_counts is None else self.class_counts
        return counts / counts.sum()

    @property
    def center(self) -> Floats:
        """The mean over all classes, (q,)."""
        return self.proportions @ self.means

    @property
    def pooled_standard_deviations(self) -> Floats:
        """(q,)"""
        return np.sqrt(self.proportions @ self.standard_deviations**2)

    def apply_within_covariance(self, vectors: Floats) -> Floats:
        """Return `vectors`, (n, q), times the average class covariance."""
        between_factor = self._between_component_factor
        product = vectors @ between_factor.T @ between_factor
        for g, weight in enumerate(self._covariance_weights):
            product += weight * self.gaussians.multiply_vectors(g, vectors)
        return product

    def compute_canonical_directions(self) -> tuple[Floats, Floats]:
        """Return the axes, (q, r), under the average class covariance, and their proportions of trace, (r,)."""
        gaussians, weights = self.gaussians, self._covariance_weights
        if gaussians.is_wide:
            # With one covariance the axes lie in the span of Σ⁻¹(μ − center). With several, the mean Σ⁻¹ is used.
            offsets, standard_deviations = self.means - self.center, self.pooled_standard_deviations[:, None]
            span = sum(weight * gaussians.solve_system(g, offsets[1:]) for g, weight in enumerate(weights))
            basis = np.linalg.qr(np.transpose(span) * standard_deviations)[0] / standard_deviations
            within = self.apply_within_covariance(basis.T) @ basis
            axes = compute_axes_from_means(offsets @ basis, self.proportions, within)
            return basis @ axes.coefficients, axes.proportion_of_trace
        between_factor = self._between_component_factor
        within = np.tensordot(weights, gaussians.covariances, 1) + between_factor.T @ between_factor
        axes = compute_axes_from_means(self.means, self.proportions, within)
        return axes.coefficients, axes.proportion_of_trace

    def impute_unlabeled_rows(self, rows: Floats) -> Floats:
        """Return the terms `rows`, (n, q), with missing values replaced by their conditional means over all classes."""
        incomplete_indices = np.flatnonzero(np.isnan(rows).any(axis=1))
        if not len(incomplete_indices):
            return rows
        incomplete_rows = rows[incomplete_indices]
        log_densities = self.gaussians.compute_relative_log_densities(incomplete_rows)
        responsibilities = apply_column_softmax(log_densities + np.log(self._component_proportions)[:, None]).T
        responsibilities[responsibilities < 1e-3 * responsibilities.max(axis=1, keepdims=True)] = 0
        responsibilities /= responsibilities.sum(axis=1, keepdims=True)
        expected = np.zeros(incomplete_rows.shape)
        for g in np.flatnonzero(responsibilities.any(axis=0)).tolist():
            row_indices = np.flatnonzero(responsibilities[:, g])
            conditional_means = self.gaussians.impute_conditional_means(g, incomplete_rows[row_indices])
            expected[row_indices] += responsibilities[row_indices, g, None] * conditional_means
        imputed = rows.copy()
        imputed[incomplete_indices] = np.where(np.isnan(incomplete_rows), expected, incomplete_rows)
        return imputed

    @property
    def _component_offsets(self) -> Floats:
        """Each Gaussian's mean minus that of its class, (G, q)."""
        return self.gaussians.means - self.means[self.component_classes]

    @cached_property
    def _component_proportions(self) -> Floats:
        """Each Gaussian's proportion of the training rows, (G,)."""
        proportions = self.proportions[self.component_classes]
        return proportions * self.mixture.weights if self.mixture else proportions

    @property
    def _covariance_weights(self) -> Floats:
        return np.ones(1) if self.gaussians.has_shared_covariance else self._component_proportions

    @property
    def _between_component_factor(self) -> Floats:
        """A factor, (G, q), of the covariance of mixture component means around their class means."""
        return np.sqrt(self._component_proportions)[:, None] * self._component_offsets
