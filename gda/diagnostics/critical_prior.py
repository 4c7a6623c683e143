"""The prior at which the prediction for one row changes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gda.core.model import Model
from gda.core.priors import replace_prior
from gda.errors import GDAError


@dataclass(frozen=True)
class CriticalPrior:
    """Class `runner_up` is predicted if the prior of class `predicted` falls below `prior`.

    The other priors keep their ratios. Classes are indices.
    """

    predicted: int
    runner_up: int
    prior: float


def find_critical_prior(model: Model, row: Any) -> CriticalPrior:
    """Return the prior at which the prediction for `row` changes. Raises `GDAError` if `row` has several rows."""
    log_densities, *extra_rows = model.log_densities(row)
    if extra_rows:
        raise GDAError(f"row must be one row; got {1 + len(extra_rows):,}.", code="invalid_shape")
    predicted = int((log_densities + model.log_priors).argmax())
    other_scores = log_densities + model.with_priors(replace_prior(model.priors, predicted, 0)).log_priors
    prior = np.exp(-np.logaddexp(0, log_densities[predicted] - other_scores.max()))
    return CriticalPrior(predicted, int(other_scores.argmax()), float(prior))
