"""The component weights of a Gaussian mixture for each class."""

from typing import NamedTuple

import numpy as np

from gda.utils.array_types import Floats, Indices

_MIN_LOG_RATIO = -100.0  # A smaller term is lost in a sum with 1, and `exp` is many times slower if it underflows.


class Mixture(NamedTuple):
    component_classes: Indices  # (G,): the class of each component, ascending
    weights: Floats  # (G,): sum to 1 within each class

    @classmethod
    def from_counts(cls, component_classes: Indices, counts: Floats) -> Mixture:
        """Build from each component's class and expected row count, both (G,)."""
        return cls(component_classes, counts / np.bincount(component_classes, counts)[component_classes])

    @property
    def class_slices(self) -> list[slice]:
        """The slice of components of each class."""
        stops = np.bincount(self.component_classes).cumsum().tolist()
        return [slice(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]

    def combine_log_densities(self, log_densities: Floats) -> Floats:
        """Return the classes' log densities (K, n) by log-sum-exp. Overwrites `log_densities` (G, n)."""
        log_densities += np.log(self.weights)[:, None]
        sums = np.empty((self.component_classes[-1] + 1, log_densities.shape[1]))
        for k, span in enumerate(self.class_slices):
            class_densities = log_densities[span]
            maximums = class_densities.max(axis=0)
            class_densities -= maximums
            np.maximum(class_densities, _MIN_LOG_RATIO, out=class_densities)
            sums[k] = maximums + np.log(np.exp(class_densities, out=class_densities).sum(axis=0))
        return sums

    def compute_class_minimums(self, values: Floats) -> Floats:
        """Return the minimum (K, n) of `values` (G, n) over each class's components."""
        return np.array([values[span].min(axis=0) for span in self.class_slices])

    def find_class_minimums(self, values: Floats) -> Indices:
        """Return the index (K, n) of each class's component with the least of `values` (G, n)."""
        return np.array([span.start + values[span].argmin(axis=0) for span in self.class_slices])

    def average_components(self, values: Floats) -> Floats:
        """Return the weighted mean (K, …) of `values` (G, …) over each class's components."""
        return np.array([np.tensordot(self.weights[span], values[span], 1) for span in self.class_slices])
