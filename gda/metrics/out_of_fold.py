"""The result of validation: log densities of rows under models that were fitted without them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gda.core.fit_options import FitOptions
from gda.core.model import Model
from gda.errors import Note
from gda.utils.array_types import Floats, Indices, Labels
from gda.utils.chunks import CACHE_CELLS, compute_block_size
from gda.utils.linalg import apply_column_softmax


@dataclass(frozen=True, eq=False)
class OutOfFoldPredictions:
    """Predictions for m held-out rows. Log densities are stored, so other priors and rules need no refit."""

    method: str  # For display, such as "leave-one-out".
    model: Model  # Fitted to all training rows; supplies the priors and the rule.
    row_indices: Indices  # (m,), ascending
    class_indices: Indices  # (m,): the true classes
    log_densities: Floats  # (K, m), up to a constant for each row
    folds: Indices  # (m,)
    subjects: Indices | None = None  # (m,): groups of dependent rows, which are subjects, duplicates or both
    notes: tuple[Note, ...] = ()
    fold_options: Mapping[int, FitOptions] = field(default_factory=dict)  # What a nested search chose, by fold.
    # (m,): the log likelihood ratio that each row's fold tuned. For decisions it replaces that of the rule.
    thresholds: Floats | None = None

    @property
    def classes(self) -> Labels:
        return self.model.classes

    def with_model(self, model: Model) -> OutOfFoldPredictions:
        """Return the same log densities with the priors and the rule of `model`."""
        return replace(self, model=model)

    def iter_posterior_blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Yield each block's row slice and its posteriors, (rows, K)."""
        block_size, log_priors = compute_block_size(len(self.classes), CACHE_CELLS), self.model.log_priors[:, None]
        for start in range(0, len(self.row_indices), block_size):
            row_slice = slice(start, min(start + block_size, len(self.row_indices)))
            yield row_slice, apply_column_softmax(self.log_densities[:, row_slice] + log_priors).T

    @cached_property
    def posterior(self) -> Floats:
        """Posterior probabilities, (m, K)."""
        posterior = np.empty(self.log_densities.shape).T
        for row_slice, block in self.iter_posterior_blocks():
            posterior[row_slice] = block
        return posterior

    @cached_property
    def decisions(self) -> Indices:
        """The class index that the rule decides, or `UNSURE`, (m,)."""
        return self._apply_decision_function(self.model.rule.decide)

    @cached_property
    def best_classes(self) -> Indices:
        """The class index that the rule decides, ignoring its `certainty`, (m,)."""
        rule = self.model.rule
        return self._apply_decision_function(rule.choose_classes) if rule.certainty else self.decisions

    @cached_property
    def error(self) -> float:
        """The misclassification rate of `best_classes`."""
        return float(np.mean(self.best_classes != self.class_indices))

    def _apply_decision_function(self, decide: Callable[[Floats], Indices]) -> Indices:
        rule, log_densities = self.model.rule, self.log_densities
        if self.thresholds is not None and rule.log_likelihood_ratio is not None:
            log_densities = log_densities.astype(np.float64)
            log_densities[rule.positive] += rule.log_likelihood_ratio - self.thresholds
        decisions = np.empty(len(self.row_indices), dtype=np.intp)
        for row_slice, posterior in replace(self, log_densities=log_densities).iter_posterior_blocks():
            decisions[row_slice] = decide(posterior)
        return decisions
