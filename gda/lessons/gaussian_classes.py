"""The state of a lesson with two to five editable Gaussian classes."""

import dataclasses
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from msgspec import Meta, field
from msgspec.structs import replace

from gda.core.labels import build_class_array
from gda.core.model import Model
from gda.lessons.custom_names import (
    MAX_AXIS_NAME_LENGTH,
    MAX_CLASS_NAME_LENGTH,
    AxisName,
    ClassName,
    replace_name,
    resolve_names,
)
from gda.lessons.gaussian_parameters import GaussianParameters, MeanCoordinate, build_gaussian
from gda.lessons.lesson_state import PointState
from gda.lessons.prior_weights import MIN_PRIOR, resize_weights, round_weights
from gda.presentation.charts.density_traces import compute_peak_heights
from gda.presentation.charts.prior_controls import apply_prior_edit
from gda.presentation.charts.scene import Handle, SliderGroup, Viewport
from gda.presentation.style import get_class_color
from gda.presentation.tables.html_table import render_class_label
from gda.presentation.text_format import sort_indices_naturally, truncate_middle
from gda.utils.array_types import Floats
from gda.utils.formatting import join_phrases

# Center x, center y and half-width.
type SquareFrame = tuple[MeanCoordinate, MeanCoordinate, Annotated[float, Meta(ge=0.0, le=6.0)]]

CLASS_COUNTS = range(2, 6)
VIEWPORT_1D = Viewport((-6, 6), (0, 1))
VIEWPORT_2D = Viewport((-5, 5), (-5, 5))
_MAX_LISTED_NAMES = 8  # Excluded classes named in the caption.

_CANDIDATE_MEANS = [(-3.0, 2.5), (3.5, 2.5), (-2.5, -3.0), (3.0, -3.0), (-4.0, 0.0)]  # For added classes.


class DisplayNames(NamedTuple):
    """Class and axis names that a step or a table supplies. They override the custom names."""

    classes: tuple[str, ...]
    axes: tuple[str, ...]


@dataclasses.dataclass(frozen=True, eq=False)
class ImportedClasses:
    """Classes derived from a model that was fitted to a user's data."""

    display_names: DisplayNames
    gaussians: tuple[GaussianParameters, ...]  # In the order of `display_names.classes`.
    excluded_names: tuple[str, ...]  # Classes beyond the maximum of `CLASS_COUNTS`.
    table_title: str
    simplification_note: str  # How the Gaussians relate to the fitted model.
    # Per session: user data must not enter shared caches.
    result_cache: dict[Any, Any] = dataclasses.field(default_factory=dict)

    def format_caption(self, class_count: int) -> str:
        """Name the source table, and the classes that a lesson with `class_count` classes excludes."""
        excluded = [
            truncate_middle(name, 30) for name in (*self.display_names.classes[class_count:], *self.excluded_names)
        ]
        if len(excluded) > _MAX_LISTED_NAMES:
            excluded[_MAX_LISTED_NAMES - 1 :] = [f"{len(excluded) - _MAX_LISTED_NAMES + 1} more"]
        exclusion_note = f" Left out: {join_phrases(excluded)}." if excluded else ""
        return (
            f"These are the Fit page's Gaussians for {self.table_title}. No link holds "
            f"them.{exclusion_note}{self.simplification_note}"
        )


class ClassesState(PointState, frozen=True):
    """Two to five Gaussian classes and a point to score. Other class counts raise `ValueError`."""

    classes: tuple[GaussianParameters, ...] = (GaussianParameters(), GaussianParameters(x=2.0))
    frame: SquareFrame = (0.0, 0.0, 0.0)  # Ignored if the half-width is 0.
    display_names: DisplayNames | None = None
    source: ImportedClasses | None = None
    is_import_pending: bool = False  # An import has been requested, and has neither completed nor failed.
    custom_class_names: tuple[ClassName, ClassName, ClassName, ClassName, ClassName] = field(
        default=("", "", "", "", ""), name="names"
    )
    custom_axis_names: tuple[AxisName, AxisName] = field(default=("", ""), name="axes")

    explore_keys: ClassVar[tuple[str, ...]] = ("names", "axes")

    def __post_init__(self) -> None:
        if self.class_count not in CLASS_COUNTS:
            raise ValueError(f"classes must have 2 to 5 items; got {self.class_count}.")
        if self.display_names and len(self.display_names.classes) < self.class_count:
            raise ValueError(f"display_names must name all {self.class_count} classes.")

    @property
    def is_tied(self) -> bool:
        """Whether all classes use the mean of their covariances."""
        return False

    @property
    def class_count(self) -> int:
        return len(self.classes)

    @property
    def default_class_names(self) -> tuple[str, ...]:
        return tuple(f"class {k + 1}" for k in range(self.class_count))

    @property
    def default_axis_names(self) -> tuple[str, ...]:
        return ("x",) if self.feature_count == 1 else ("x₁", "x₂")

    @property
    def class_names(self) -> tuple[str, ...]:
        if self.display_names:
            return self.display_names.classes[: self.class_count]
        return resolve_names(self.custom_class_names, self.default_class_names)

    @property
    def class_numbers(self) -> dict[int, int]:
        """Map each class index to its subscript in formulas, in the order of the score table's rows."""
        return {k: number for number, k in enumerate(sort_indices_naturally(self.class_names), 1)}

    @property
    def axis_names(self) -> tuple[str, ...]:
        if self.display_names:
            return self.display_names.axes
        return resolve_names(self.custom_axis_names, self.default_axis_names)

    @property
    def allowed_class_counts(self) -> range:
        return range(2, len(self.display_names.classes) + 1) if self.display_names else CLASS_COUNTS

    @property
    def default_viewport(self) -> Viewport:
        """`frame` if it contains every mean; otherwise a viewport that covers the bounds of the means."""
        x, y, radius = self.frame
        if radius and all(
            np.abs(gaussian.mean - (x, y))[: self.feature_count].max() <= radius for gaussian in self.classes
        ):
            x_range, y_range = ((round(center - radius, 3), round(center + radius, 3)) for center in (x, y))
            return Viewport(x_range, VIEWPORT_1D.y if self.feature_count == 1 else y_range)
        return VIEWPORT_1D if self.feature_count == 1 else VIEWPORT_2D

    @property
    def priors(self) -> Floats:
        weights = np.array([gaussian.weight for gaussian in self.classes])
        return weights / weights.sum()

    @property
    def covariances(self) -> Floats:
        """Shape (K, p, p), or (1, p, p) if tied."""
        class_covariances = np.array([gaussian.compute_covariance(self.feature_count) for gaussian in self.classes])
        return class_covariances.mean(axis=0, keepdims=True) if self.is_tied else class_covariances

    def build_model(self, covariances: Floats | None = None, priors: Any = None) -> Model:
        """Build a `Model` of the classes. `covariances` and `priors` override the state's unless they are None."""
        model = Model.from_parameters(
            [gaussian.mean[: self.feature_count] for gaussian in self.classes],
            self.covariances if covariances is None else covariances,
            self.priors if priors is None else priors,
        )
        # `from_parameters` would sort the classes by name, and a class's index selects its color and controls.
        return dataclasses.replace(model, classes=build_class_array(self.class_names))

    @property
    def effective_gaussians(self) -> tuple[GaussianParameters, ...]:
        """`classes`, with the shared covariance substituted if tied."""
        if (
            not self.is_tied
            or len({(gaussian.std_along, gaussian.std_across, gaussian.tilt) for gaussian in self.classes}) == 1
        ):
            return self.classes
        return tuple(gaussian.with_covariance(self.covariances[0]) for gaussian in self.classes)

    def with_priors(self, priors: Floats) -> Self:
        weights = zip(self.classes, round_weights(priors), strict=True)
        return replace(self, classes=tuple(replace(gaussian, weight=weight) for gaussian, weight in weights))

    def with_field(self, field_name: str, value: Any) -> Self:
        """Also handle "class_count", "class_name.<k>" and "axis_name.<index>"."""
        match field_name.split("."):
            case ["class_count"]:
                return self.with_classes(self._resize_classes(min(value, self.allowed_class_counts[-1])))
            case ["class_name", k]:
                names = replace_name(self.custom_class_names, int(k), value, MAX_CLASS_NAME_LENGTH)
                return replace(self, custom_class_names=names)
            case ["axis_name", index]:
                names = replace_name(self.custom_axis_names, int(index), value, MAX_AXIS_NAME_LENGTH)
                return replace(self, custom_axis_names=names)
        return super().with_field(field_name, value)

    def with_classes(self, classes: tuple[GaussianParameters, ...], **changes: Any) -> Self:
        return replace(self, classes=classes, **changes)

    def with_imported_classes(self, source: ImportedClasses) -> Self:
        """Return a copy with the Gaussians and names of `source`, and the default viewport."""
        return self.with_classes(
            source.gaussians, source=source, display_names=source.display_names, frame=(0.0, 0.0, 0.0)
        )

    def _resize_classes(self, class_count: int) -> tuple[GaussianParameters, ...]:
        """Truncate `classes`, or append imported classes or the candidate means farthest from the existing ones."""
        classes = list(self.classes[:class_count])
        for weight in resize_weights([gaussian.weight for gaussian in self.classes], class_count)[self.class_count :]:
            means = np.array([gaussian.mean for gaussian in classes])
            x, y = max(
                _CANDIDATE_MEANS,
                key=lambda candidate: np.abs(means - candidate)[:, : self.feature_count].max(axis=1).min(),
            )
            classes.append(self.source.gaussians[len(classes)] if self.source else build_gaussian(x, y, weight=weight))
        return tuple(classes)

    def apply_edit(self, name: str, values: list[float]) -> Self:
        """Handle "prior.<k>" and "gaussian.<k or all>.<control>". If tied, a shape edit applies to every class."""
        if name.startswith("prior."):
            return self.with_priors(apply_prior_edit(self.priors, name, values[0], MIN_PRIOR, self.class_names))
        if not name.startswith("gaussian."):
            return super().apply_edit(name, values)
        _, class_token, control = name.split(".")
        k = 0 if class_token == "all" else int(class_token)
        if self.is_tied and control not in ("x", "y", "peak", "center"):
            edited_gaussian = self.effective_gaussians[k].apply_edit(control, values)
            shape = {"std_along": edited_gaussian.std_along} | (
                {"std_across": edited_gaussian.std_across, "tilt": edited_gaussian.tilt}
                if self.feature_count == 2
                else {}
            )
            return replace(self, classes=tuple(replace(gaussian, **shape) for gaussian in self.classes))
        return replace(
            self, classes=(*self.classes[:k], self.classes[k].apply_edit(control, values), *self.classes[k + 1 :])
        )

    def build_class_groups(self) -> list[SliderGroup]:
        """Build collapsed slider groups for the mean and shape of each class."""
        mean_fields, shape_fields = (
            (["x"], ["std_along"]) if self.feature_count == 1 else (["x", "y"], ["std_along", "std_across", "tilt"])
        )
        groups = []
        for k, (gaussian, name) in enumerate(zip(self.effective_gaussians, self.class_names, strict=True)):
            heading = render_class_label(k, name) + (
                f" <small>N(μ, σ²) = {gaussian.notation}</small>" if self.feature_count == 1 else ""
            )
            groups.append(
                SliderGroup(
                    heading,
                    gaussian.build_sliders(
                        k, name, mean_fields if self.is_tied else mean_fields + shape_fields, self.feature_count
                    ),
                    True,
                )
            )
        if self.is_tied:
            groups.append(
                SliderGroup(
                    "Shared by all",
                    self.effective_gaussians[0].build_sliders(None, "every class", shape_fields, self.feature_count),
                    True,
                )
            )
        return groups

    def build_handles(self, model: Model, with_shape_handles: bool = True, is_weighted: bool = True) -> list[Handle]:
        """Build a drag handle for each mean and, if `with_shape_handles`, for each standard deviation.

        With one feature the handles lie on the density curve, which is multiplied by the prior if `is_weighted`.
        """
        handles = []
        for k, (gaussian, name) in enumerate(zip(self.effective_gaussians, self.class_names, strict=True)):
            if self.feature_count == 2:
                handles.append(
                    Handle(
                        f"gaussian.{k}.center", gaussian.x, gaussian.y, "mean", f"Mean of {name}", get_class_color(k)
                    )
                )
                handles += gaussian.build_shape_handles(k, name) if with_shape_handles else []
            else:
                peak_height, style = compute_peak_heights(model, is_weighted)[k], (get_class_color(k), True, "yaxis2")
                inflection_x = gaussian.x + (
                    gaussian.std_along
                    if gaussian.x + gaussian.std_along < self.default_viewport.x[1]
                    else -gaussian.std_along
                )
                handles.append(Handle(f"gaussian.{k}.peak", gaussian.x, peak_height, "mean", f"Mean of {name}", *style))
                if with_shape_handles:
                    handles.append(
                        Handle(
                            f"gaussian.{k}.inflection",
                            inflection_x,
                            peak_height / np.e**0.5,
                            "shape",
                            f"Standard deviation of {name}",
                            *style,
                        )
                    )
        return handles
