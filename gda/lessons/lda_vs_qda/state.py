"""State and presets of the LDA and QDA lesson."""

from itertools import combinations
from typing import Annotated, Any, Literal, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from gda.core.boundary import Boundary
from gda.core.model import Model
from gda.lessons.gaussian_classes import ClassesState
from gda.lessons.gaussian_parameters import GaussianParameters, build_gaussian
from gda.lessons.lesson_state import Coordinate
from gda.utils.array_types import Floats
from gda.utils.linalg import get_diagonals

# Comparison key to (label, title of the left model, title of the right model).
COMPARISONS = {
    "full": ("Full covariances", "LDA", "QDA"),
    "diagonal": ("Diagonal", "Diagonal LDA", "Naive Bayes"),
    "spherical": ("Spherical", "Spherical LDA", "Spherical QDA"),
    "nearest": ("Nearest mean", "Mahalanobis", "Euclidean"),
}


def _constrain_covariances(covariances: Floats, structure: str) -> Floats:
    """Return `covariances`, (K, 2, 2), with the `structure` "full" (unchanged), "diagonal" or "spherical"."""
    if structure == "full":
        return covariances
    variances = get_diagonals(covariances)
    return np.eye(2) * (variances if structure == "diagonal" else variances.mean(axis=1, keepdims=True))[:, None]


class LdaVsQdaState(ClassesState, frozen=True):
    classes: tuple[GaussianParameters, ...] = (
        build_gaussian(-1.8, -0.8, 1.3, 0.6, 55),
        build_gaussian(1.8, -1.2, 0.7, 0.5, -20),
        build_gaussian(0.6, 2, 1.6, 0.7, -10),
    )
    x: Coordinate = 3.0
    y: Coordinate = -0.2
    compare: Literal["full", "diagonal", "spherical", "nearest"] = "full"
    blend: Annotated[float, Meta(ge=0.0, le=1.0)] = 0.0
    pair: Annotated[int, Meta(ge=0, le=9)] = 0
    shading: bool = False

    explore_keys = (*ClassesState.explore_keys, "compare")

    @property
    def class_pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(self.class_count), 2))

    @property
    def selected_pair(self) -> tuple[int, int]:
        return self.class_pairs[self.pair if self.pair < len(self.class_pairs) else 0]

    @property
    def models(self) -> tuple[Model, Model]:
        class_covariances = self.covariances
        pooled = class_covariances.mean(axis=0, keepdims=True)
        if self.compare == "nearest":
            return self.build_model(pooled, "equal"), self.build_model(
                _constrain_covariances(pooled, "spherical"), "equal"
            )
        blended = pooled if self.blend == 1 else (1 - self.blend) * class_covariances + self.blend * pooled
        return self.build_model(_constrain_covariances(pooled, self.compare)), self.build_model(
            _constrain_covariances(blended, self.compare)
        )

    @property
    def predictions(self) -> tuple[str, ...]:
        """The class that each of `models` predicts at `point`."""
        return tuple(model.predict([self.point])[0] for model in self.models)

    @property
    def correlations(self) -> Floats:
        """The correlation of the two features within each class, (K,)."""
        covariances = self.covariances
        return covariances[:, 0, 1] / np.sqrt(get_diagonals(covariances).prod(axis=1))

    @property
    def titles(self) -> tuple[str, str]:
        _, left, right = COMPARISONS[self.compare]
        return left, f"{right} ({self.blend:.0%} pooled)" if self.blend and self.compare != "nearest" else right

    def compute_boundary(self, model: Model) -> Boundary:
        return model.boundary(*(self.class_names[k] for k in self.selected_pair))

    def with_classes(self, classes: tuple[GaussianParameters, ...], **changes: Any) -> Self:
        """Replace the classes, and keep the selected pair if both of its classes remain."""
        updated = super().with_classes(classes, **changes)
        return replace(
            updated,
            pair=updated.class_pairs.index(self.selected_pair) if self.selected_pair in updated.class_pairs else 0,
        )


PRESETS = {
    "Three classes": LdaVsQdaState(),
    "Three lines": LdaVsQdaState(
        classes=(build_gaussian(0, 0), build_gaussian(2, 0), build_gaussian(0, 2)), x=0.8, y=0.7
    ),
    "Line": LdaVsQdaState(
        classes=(build_gaussian(-1.2, 0, 1.6, 0.6, 50), build_gaussian(1.2, 0, 1.6, 0.6, 50)), x=0.6, y=2
    ),
    "Pair of lines": LdaVsQdaState(classes=(build_gaussian(0, 0, 2, 0.7), build_gaussian(0, 0, 0.7, 2))),
    "Ellipse": LdaVsQdaState(classes=(build_gaussian(-0.8, 0, 0.9, 0.55, 30), build_gaussian(0.6, 0, 2, 1.7))),
    "Parabola": LdaVsQdaState(classes=(build_gaussian(-1.2, 0, 1, 0.6), build_gaussian(1.2, 0, 1, 1.8))),
    "Hyperbola": LdaVsQdaState(classes=(build_gaussian(-0.8, 0, 1.8, 0.6), build_gaussian(1, 0.5, 0.8, 1.6))),
    "None": LdaVsQdaState(classes=(build_gaussian(0, 0, weight=0.2), build_gaussian(0.3, 0, 1.5, 1.5, weight=0.8))),
}
