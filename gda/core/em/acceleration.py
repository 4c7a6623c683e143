"""Anderson acceleration of EM: extrapolation from the latest iterations to their fixed point."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gda.core.class_statistics import ClassStatistics
from gda.core.covariance.dense import DenseCovariance, SingularCovarianceError
from gda.core.em.convergence import Estimate
from gda.core.gaussians import Gaussians
from gda.utils.array_types import Floats
from gda.utils.chunks import BLOCK_CELLS

_MIN_HISTORY_LENGTH, _MAX_HISTORY_LENGTH = 3, 9  # Iterations.
_MAX_STEP = 0.25  # In any whitened mean or covariance entry. EM is far from linear over a longer step.
_MAX_HALVINGS = 5
_RELATIVE_RIDGE = 1e-10  # Keeps the least-squares weights finite if the updates are linearly dependent.


def can_accelerate(statistics: ClassStatistics) -> bool:
    """Return whether `statistics` are dense, and small enough for a history of them to fit in `BLOCK_CELLS`."""
    return statistics.matrices.is_dense and _compute_history_length(statistics) >= _MIN_HISTORY_LENGTH


class Accelerator:
    """Proposes the start of each iteration. It changes no fixed point of EM, and depends on no column's units."""

    def __init__(self, initial: ClassStatistics, run_m_step: Callable[[ClassStatistics], Gaussians]) -> None:
        self._run_m_step = run_m_step
        length = _compute_history_length(initial)
        self._results, self._updates = deque[ClassStatistics](maxlen=length), deque[Floats](maxlen=length)

    def extrapolate_estimate(self, previous: Estimate, current: Estimate) -> Estimate:
        """Return an estimate beyond `current`, which one iteration made from `previous`, or else `current`."""
        update = _compute_whitened_difference(previous.gaussians, current.gaussians)
        self._results.append(current.statistics)
        self._updates.append(update)
        if len(self._results) < _MIN_HISTORY_LENGTH:
            return current
        weights = self._compute_step_weights()
        for halving_count in range(_MAX_HALVINGS + 1):
            with suppress(SingularCovarianceError):
                statistics, gaussians, step = self._take_step(weights / 2**halving_count, current.gaussians)
                if is_reversed := step @ update < 0:  # A fixed point behind `current` repels EM.
                    statistics, gaussians, step = self._take_step(-weights / 2**halving_count, current.gaussians)
                if np.abs(step).max() <= _MAX_STEP:
                    iteration = current.iteration + abs(step @ update) / (update @ update)
                    current = Estimate(statistics, gaussians, current.log_likelihood, iteration)
                    break
        if halving_count or is_reversed:  # The history does not describe EM near the new estimate.
            self._results.clear()
            self._updates.clear()
        return current

    def _compute_step_weights(self) -> Floats:
        """Return the weights of the results in the step from the last to their combination with the least update."""
        updates = np.array(self._updates)
        products = updates @ updates.T
        weights = np.linalg.solve(products + np.diag(_RELATIVE_RIDGE * products.diagonal()), np.ones(len(products)))
        weights /= weights.sum()
        weights[-1] -= 1
        return weights

    def _take_step(self, weights: Floats, start: Gaussians) -> tuple[ClassStatistics, Gaussians, Floats]:
        """Return the last result plus the results with `weights`, its Gaussians, and their difference from `start`.

        Raises `SingularCovarianceError` if a covariance is not positive definite.
        """
        last = self._results[-1]
        means, scatter = last.means.copy(), last.scatter.copy()
        for weight, result in zip(weights, self._results, strict=True):
            means += weight * (result.means - last.means)
            scatter += weight * (result.scatter - last.scatter)
        statistics = replace(last, means=means, matrices=DenseCovariance(scatter))
        if (statistics.matrices.diagonals < 0).any():
            raise SingularCovarianceError
        gaussians = self._run_m_step(statistics)
        return statistics, gaussians, _compute_whitened_difference(start, gaussians)


def _compute_history_length(statistics: ClassStatistics) -> int:
    """Return the number of iterations to keep. Each takes a result, an update and a temporary copy of the update."""
    return min(BLOCK_CELLS // (3 * (statistics.scatter.size + statistics.means.size)), _MAX_HISTORY_LENGTH)


def _compute_whitened_difference(start: Gaussians, end: Gaussians) -> Floats:
    """Return the change in all parameters as one vector, in coordinates where `start` has identity covariance."""
    whiteners = start.whiteners
    return np.append(
        np.matvec(whiteners, end.means - start.means), whiteners @ (end.covariances - start.covariances) @ whiteners.mT
    )
