"""The stopping rules of EM: by parameter change for one Gaussian per class, and by log-likelihood for mixtures."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from gda.core.class_statistics import ClassStatistics
from gda.core.covariance.dense import SingularCovarianceError
from gda.core.gaussians import Gaussians
from gda.core.preprocessing.category_blocks import CategoryBlocks
from gda.utils.array_types import Floats

MIN_COMPONENT_VARIANCE_RATIO = 1e-3  # Of the initial variance. Below it, a component is collapsing onto tied values.

_MIN_VARIANCE_RATIO = 1e-200  # Of the initial variance. Down-weighting outliers cannot explain a smaller ratio.
_PARAMETER_TOLERANCE = 1e-6  # In standard deviations, per thousand rows.
_MAX_PARAMETER_TOLERANCE = 1e-4
_MAX_DRIFT = 0.5  # In the units of `_compute_parameter_change`, and in a log normalizer.
_LIKELIHOOD_TOLERANCE = 3e-4  # Change in log-likelihood per row.
_MAX_MIXTURE_ITERATIONS = 100
_ROBUST_BURN_IN_ITERATIONS = 10  # Variances may fall by any factor while outliers lose their weight.


class ConvergenceError(ArithmeticError):
    """The estimates keep drifting: the observed values do not determine the estimates."""


class Estimate(NamedTuple):
    """The result of one iteration."""

    statistics: ClassStatistics  # from the E-step
    gaussians: Gaussians  # from the M-step on `statistics`
    log_likelihood: float  # of the previous iteration's Gaussians; meaningful only for a mixture
    iteration: float = 0  # iterations so far, including those that extrapolation replaced


class StoppingRule(Protocol):
    def find_result(self, iteration: int, previous: Estimate, current: Estimate | None) -> Estimate | None:
        """Return the estimate to stop at, or None to continue. `current` is None if its covariance is singular."""


@dataclass
class ParameterChangeRule:
    """Stop when the largest parameter change is below a tolerance, or after `max_iterations`.

    Raises `ConvergenceError` if the estimates move by over `_MAX_DRIFT` after `burn_in_iterations`, and
    `SingularCovarianceError` if a covariance is singular or a robust fit does not converge, which means that it is
    collapsing onto tied values. Both limits count the iterations that extrapolation replaced.
    """

    blocks: CategoryBlocks
    row_count: int
    is_robust: bool
    max_iterations: int
    burn_in_iterations: int
    _reference: Gaussians | None = None  # the first estimate after `burn_in_iterations`
    _min_variances: Floats = field(init=False)

    def find_result(self, iteration: int, previous: Estimate, current: Estimate | None) -> Estimate | None:
        if current is None:
            raise SingularCovarianceError
        if iteration == 0:
            self._min_variances = _MIN_VARIANCE_RATIO * self.blocks.average_blocks(previous.gaussians.variances)
        tolerance = min(_PARAMETER_TOLERANCE * max(self.row_count / 1000, 1), _MAX_PARAMETER_TOLERANCE)
        change = _compute_parameter_change(previous.gaussians, current.gaussians, self.blocks)
        if change < tolerance:
            return current
        if current.iteration >= self.burn_in_iterations:
            self._check_drift(current.gaussians)
        is_collapsed = (self.blocks.average_blocks(current.gaussians.variances) < self._min_variances).any()
        if not is_collapsed and current.iteration < self.max_iterations:
            return None
        if self.is_robust and change > 100 * tolerance:
            raise SingularCovarianceError
        return current

    def _check_drift(self, gaussians: Gaussians) -> None:
        """Raise `ConvergenceError` if `gaussians` are far from those of the first call."""
        self._reference = reference = self._reference or gaussians
        log_normalizer_change = float(np.abs(gaussians.log_normalizers - reference.log_normalizers).max())
        if max(_compute_parameter_change(reference, gaussians, self.blocks), log_normalizer_change) > _MAX_DRIFT:
            raise ConvergenceError


@dataclass
class LikelihoodRule:
    """Stop when the log-likelihood converges, or at the last estimate before a component collapses."""

    blocks: CategoryBlocks
    row_count: int
    is_robust: bool
    _min_variances: Floats = field(init=False)

    def find_result(self, iteration: int, previous: Estimate, current: Estimate | None) -> Estimate | None:
        average = self.blocks.average_blocks
        if iteration <= (_ROBUST_BURN_IN_ITERATIONS if self.is_robust else 0):
            self._min_variances = MIN_COMPONENT_VARIANCE_RATIO * average(previous.gaussians.variances)
        if current is None or (iteration and (average(current.gaussians.variances) < self._min_variances).any()):
            return previous
        is_converged = abs(current.log_likelihood - previous.log_likelihood) < _LIKELIHOOD_TOLERANCE * self.row_count
        return current if is_converged or iteration + 1 == _MAX_MIXTURE_ITERATIONS else None


def _compute_parameter_change(previous: Gaussians, current: Gaussians, blocks: CategoryBlocks) -> float:
    """Return the largest relative change in a mean, a variance or a log-determinant.

    The log-determinant keeps changing while a covariance approaches singularity, so that never passes for convergence.
    """
    variances = blocks.average_blocks(current.variances)
    changes = (
        np.sqrt((blocks.average_blocks(np.square(current.means - previous.means)) / variances).max()),
        np.abs(variances / blocks.average_blocks(previous.variances) - 1).max(),
        np.abs(current.log_normalizers - previous.log_normalizers).max() / current.means.shape[1],
    )
    return float(max(changes))
