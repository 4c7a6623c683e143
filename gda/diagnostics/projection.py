"""Projection of a model onto one or two axes, for plotting. A wide model needs no p × p matrix."""

from dataclasses import dataclass

import numpy as np

from gda.core.model import Model
from gda.core.preprocessing.category_blocks import find_category_columns
from gda.core.preprocessing.transforms import Transform
from gda.utils.array_types import Floats

_POWER_ITERATION_COUNT = 40


@dataclass(frozen=True)
class Axis:
    """A plot axis in the original units. The levels of a categorical feature are at positions 0, 1, 2, …."""

    name: str
    transform: Transform | None = None
    levels: tuple[str, ...] = ()

    @property
    def term_count(self) -> int:
        return len(self.levels) - 1 if self.levels else 1

    def encode_positions(self, positions: Floats) -> Floats:
        """Convert `positions`, (n,), to encoded terms, (n, term_count)."""
        if self.levels:
            nearest = np.rint(positions).clip(0, self.term_count)
            return (nearest[:, None] == np.arange(1, len(self.levels))).astype(np.float64)
        return (self.transform.transform_values(positions) if self.transform else positions)[:, None]

    def decode_terms(self, terms: Floats) -> Floats:
        """Invert `encode_positions`. Fractional indicators give the most probable level."""
        if self.levels:
            return np.column_stack([1 - terms.sum(axis=1), terms]).argmax(axis=1).astype(np.float64)
        return self.transform.invert_values(terms[:, 0]) if self.transform else terms[:, 0]


@dataclass(frozen=True, eq=False)
class Projection:
    """A linear map onto one or two axes. An encoded row x maps to `(x - center) @ directions`."""

    axes: tuple[Axis, ...]
    center: Floats  # (q,)
    directions: Floats  # (q, r): one column for each term of the axes
    canonical_numbers: tuple[int, ...] = ()  # 1-based numbers of the canonical axes among `axes`.

    @classmethod
    def from_features(cls, model: Model, names: tuple[str, ...]) -> Projection:
        axes = tuple(Axis(name, model.transforms.get(name), _list_axis_levels(model, name)) for name in names)
        terms = np.concatenate(
            [np.flatnonzero(model.encoding.feature_indices == model.features.index(name)) for name in names]
        )
        directions = np.arange(len(model.terms))[:, None] == terms
        return cls(axes, np.zeros(len(directions)), directions.astype(np.float64))

    @classmethod
    def from_canonical_axes(cls, model: Model, axis_indices: tuple[int, ...] = (0, 1)) -> Projection:
        """Project onto two canonical axes. If only one exists, the second is the residual principal axis."""
        center = model.moments.center
        directions, proportion_of_trace = model.moments.compute_canonical_directions()
        if len(proportion_of_trace) == 1:
            plane_directions = np.column_stack([directions, _compute_residual_principal_axis(model, directions[:, 0])])
            return cls((Axis("Canonical axis"), Axis("Widest remaining direction")), center, plane_directions, (1,))
        axes = tuple(
            Axis(f"Canonical axis {i + 1} ({proportion_of_trace[i]:.0%} of the separation)") for i in axis_indices
        )
        return cls(axes, center, directions[:, list(axis_indices)], tuple(i + 1 for i in axis_indices))

    @classmethod
    def from_model(cls, model: Model) -> Projection:
        """Project onto the model's features if it has at most two, and otherwise onto its canonical axes."""
        return cls.from_features(model, model.features) if len(model.features) <= 2 else cls.from_canonical_axes(model)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(axis.name for axis in self.axes)

    def project_model(self, model: Model) -> Model:
        """Return the model of the Gaussians' marginals on the axes. It takes `encode_points(points)` as input."""
        return model.project_onto_axes(self.directions, self.center)

    def project_rows(self, rows: Floats) -> Floats:
        """Return the plot coordinates, (n, axes), of encoded `rows`, (n, q), which have no missing values."""
        return self.decode_terms((rows - self.center) @ self.directions)

    def decode_terms(self, terms: Floats) -> Floats:
        axis_terms = np.split(terms, [self.axes[0].term_count], axis=1)
        return np.column_stack(
            [axis.decode_terms(columns) for axis, columns in zip(self.axes, axis_terms, strict=False)]
        )

    def encode_points(self, points: Floats) -> Floats:
        return np.hstack(
            [axis.encode_positions(positions) for axis, positions in zip(self.axes, points.T, strict=False)]
        )


def count_canonical_axes(model: Model) -> int:
    return min(len(model.classes) - 1, len(model.terms))


def _list_axis_levels(model: Model, name: str) -> tuple[str, ...]:
    """Return the distinguishable levels of feature `name`. Levels without an indicator are merged at index 0."""
    if (category := model.encoding.categories.get(name)) is None:
        return ()
    reference_level = " / ".join(str(level) for level in category.levels if level not in category.indicator_levels)
    return reference_level, *map(str, category.indicator_levels)


def _compute_residual_principal_axis(model: Model, axis: Floats) -> Floats:
    """Return the first principal component of the standardized terms after regressing out `axis`.

    Uses power iteration. A category is standardized as one block, so the result does not depend on its reference level.
    """
    standard_deviations = model.moments.pooled_standard_deviations
    loadings = model.moments.apply_within_covariance(axis[None])[0]
    precisions = [
        (columns, np.linalg.inv(model.gaussians.covariance.select_columns(columns).dense.matrices.mean(axis=0)))
        for columns in find_category_columns(model.encoding)
    ]

    def remove_axis(direction: Floats) -> Floats:
        return direction - axis * (direction @ loadings)

    eigenvector = np.random.default_rng(0).standard_normal(len(axis)) / standard_deviations
    for _ in range(_POWER_ITERATION_COUNT):
        product = model.moments.apply_within_covariance(remove_axis(eigenvector)[None])[0]
        eigenvector = product / standard_deviations**2
        for columns, precision in precisions:
            eigenvector[columns] = precision @ product[columns]
        eigenvector /= (eigenvector * standard_deviations)[np.abs(eigenvector * standard_deviations).argmax()]
    direction = remove_axis(eigenvector)
    return direction / np.sqrt(model.moments.apply_within_covariance(direction[None])[0] @ direction)
