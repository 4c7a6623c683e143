"""The parameters of one class in a lesson, with their sliders and drag handles."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta

from gda.lessons.lesson_state import BoundedStruct
from gda.lessons.prior_weights import Weight
from gda.presentation.charts.plane_traces import ELLIPSE_RADIUS
from gda.presentation.charts.scene import Handle, Slider
from gda.presentation.style import get_class_color
from gda.presentation.text_format import format_significant
from gda.utils.array_types import Floats

type MeanCoordinate = Annotated[float, Meta(ge=-5.0, le=5.0)]
type StandardDeviation = Annotated[float, Meta(ge=0.1, le=4.0)]

# Field name to (label, prefix of the accessible name).
_SLIDER_LABELS_1D = {"x": ("Mean μ", "Mean of"), "std_along": ("Standard deviation σ", "Standard deviation of")}
_SLIDER_LABELS_2D = {
    "x": ("Mean x₁", "Mean x₁ of"),
    "y": ("Mean x₂", "Mean x₂ of"),
    "std_along": ("σ along", "Standard deviation along"),
    "std_across": ("σ across", "Standard deviation across"),
    "tilt": ("Tilt °", "Tilt ° of"),
}


class GaussianParameters(BoundedStruct, frozen=True, array_like=True):
    """One class: its prior weight, its mean (x, y), and standard deviations along and across `tilt` (degrees).

    With one feature, `y`, `std_across` and `tilt` are ignored. Links encode the fields by position, so their order is
    fixed.
    """

    weight: Weight = 1.0
    x: MeanCoordinate = 0.0
    std_along: StandardDeviation = 1.0
    y: MeanCoordinate = 0.0
    std_across: StandardDeviation = 1.0
    tilt: Annotated[float, Meta(ge=-90.0, le=90.0)] = 0.0

    @property
    def mean(self) -> Floats:
        return np.array([self.x, self.y])

    @property
    def principal_axes(self) -> Floats:
        """Shape (2, 2): each row is a principal direction scaled by its standard deviation."""
        cosine, sine = np.cos(np.radians(self.tilt)), np.sin(np.radians(self.tilt))
        return np.array([[cosine, sine], [-sine, cosine]]) * [[self.std_along], [self.std_across]]

    def compute_covariance(self, feature_count: int) -> Floats:
        return np.array([[self.std_along**2]]) if feature_count == 1 else self.principal_axes.T @ self.principal_axes

    def with_covariance(self, covariance: Floats) -> Self:
        """Return a copy with the standard deviations and tilt of `covariance`, (1, 1) or (2, 2)."""
        if len(covariance) == 1:
            return self.replace_clamped(std_along=np.sqrt(covariance[0, 0]))
        variances, directions = np.linalg.eigh(covariance)
        std_across, std_along = np.sqrt(variances)
        return self.replace_clamped(std_along=std_along, std_across=std_across, tilt=compute_tilt(directions[:, 1]))

    def apply_edit(self, control: str, values: list[float]) -> Self:
        """Apply a slider's [value] to the field `control`, or a drag to [x, y] of the handle `control`."""
        if len(values) == 1:
            return self.replace_clamped(**{control: values[0]})
        x, y = np.round(values, 2)
        dx, dy = x - self.x, y - self.y
        length = round(np.hypot(dx, dy) / ELLIPSE_RADIUS, 2)
        changes: dict[str, dict[str, float]] = {
            "peak": {"x": x},
            "inflection": {"std_along": abs(dx)},
            "center": {"x": x, "y": y},
            "along_axis": {"std_along": length, "tilt": round(compute_tilt([dx, dy]))},
            "across_axis": {"std_across": length, "tilt": round(compute_tilt([dy, -dx]))},
        }
        return self.replace_clamped(**changes[control])

    def build_sliders(self, k: int | None, name: str, field_names: Sequence[str], feature_count: int) -> list[Slider]:
        """Build a slider for each of `field_names` of class `k`, or of all classes if `k` is None."""
        slider_labels = _SLIDER_LABELS_1D if feature_count == 1 else _SLIDER_LABELS_2D
        return [
            self.build_slider(
                control, slider_labels[control][0], f"{slider_labels[control][1]} {name}",
                1 if control == "tilt" else 0.01,
                name=f"gaussian.{'all' if k is None else k}.{control}", color="" if k is None else get_class_color(k),
            )
            for control in field_names
        ]  # fmt: skip

    @property
    def notation(self) -> str:
        """The univariate distribution, formatted as N(μ, σ²)."""
        return f"N({format_significant(self.x, 3)}, {format_significant(self.std_along, 3)}²)"

    def build_shape_handles(self, k: int, name: str) -> list[Handle]:
        """Build drag handles at the ends of the two semi-axes of class `k`'s ellipse."""
        axis_ends = self.mean + ELLIPSE_RADIUS * self.principal_axes
        return [
            Handle(
                f"gaussian.{k}.{control}", x, y, "shape", f"Standard deviation and tilt of {name}", get_class_color(k)
            )
            for control, (x, y) in zip(("along_axis", "across_axis"), axis_ends, strict=True)
        ]


def compute_tilt(direction: Any) -> float:
    """Return the angle of the line through `direction`, (2,), in degrees in [−90, 90)."""
    return float((np.degrees(np.arctan2(direction[1], direction[0])) + 90) % 180 - 90)


def build_gaussian(
    x: float, y: float, std_along: float = 1.0, std_across: float = 1.0, tilt: float = 0.0, weight: float = 1.0
) -> GaussianParameters:
    """Build bivariate parameters from arguments in the order mean, shape, weight."""
    return GaussianParameters(weight, x, std_along, y, std_across, tilt)
