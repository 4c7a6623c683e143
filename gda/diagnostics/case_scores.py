"""All the numbers that a prediction reports for encoded rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gda.core.decision import MAX_LOG_RATIO
from gda.core.model import Model
from gda.diagnostics.encoded_cases import clip_extreme_values
from gda.utils.array_types import Floats, Indices, Mask
from gda.utils.linalg import apply_column_softmax

_MIN_POSTERIOR_DIFFERENCE = 0.01  # A smaller effect of calibration is not reported.


@dataclass(frozen=True, eq=False)
class CaseScores:
    """The lazy results of `model` for the rows `terms` (n, q). Arrays by class are (n, K)."""

    model: Model
    terms: Floats

    @cached_property
    def posterior(self) -> Floats:
        """The posteriors from which `model` decides."""
        return self._apply_priors(self._log_densities)

    @cached_property
    def calibrated_posterior(self) -> Floats:
        """The calibrated probabilities, or `posterior` if the model has no calibration."""
        return self._apply_priors(self._calibrated_log_densities)

    @cached_property
    def is_changed_by_calibration(self) -> Mask:
        """Which rows have a calibrated probability that differs materially from its posterior."""
        return np.abs(self.calibrated_posterior - self.posterior).max(axis=1) >= _MIN_POSTERIOR_DIFFERENCE

    @cached_property
    def typicality(self) -> Floats:
        return self.model.compute_term_typicality(clip_extreme_values(self.model, self.terms))

    def find_runners_up(self, class_indices: Indices) -> Indices:
        """Return the most probable class (n,) other than each row's in `class_indices`."""
        ranking = np.argsort(-self._log_densities - self.model.log_priors, axis=1, kind="stable")
        return np.where(ranking[:, 0] == class_indices, ranking[:, 1], ranking[:, 0])

    def find_compared_classes(self) -> tuple[int, int]:
        """Return the class that the rule chooses for the first row, and the other with the top calibrated score."""
        chosen_class = int(self.model.rule.choose_classes(self.posterior)[0])
        ranking = np.argsort(-self._calibrated_log_densities[0] - self.model.log_priors, kind="stable").tolist()
        return chosen_class, next(k for k in ranking if k != chosen_class)

    def compute_likelihood_ratios(self, numerator_classes: Indices, denominator_classes: Indices) -> Floats:
        """Return each row's ratio (n,) of two class densities, which are calibrated if the model has a calibration."""
        log_densities, rows = self._calibrated_log_densities, np.arange(len(self.terms))
        log_ratios = log_densities[rows, numerator_classes] - log_densities[rows, denominator_classes]
        return np.exp(log_ratios.clip(-MAX_LOG_RATIO, MAX_LOG_RATIO))

    @cached_property
    def _log_densities(self) -> Floats:
        return self.model.term_model.log_densities(self.terms)

    @cached_property
    def _calibrated_log_densities(self) -> Floats:
        if self.model.is_calibrated or self.model.calibration is None:
            return self._log_densities
        return self.model.term_model.calibrated.log_densities(self.terms)

    def _apply_priors(self, log_densities: Floats) -> Floats:
        return apply_column_softmax((log_densities + self.model.log_priors).T).T
