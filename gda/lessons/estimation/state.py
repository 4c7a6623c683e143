"""State of the estimation lesson. `classes` is the true distribution, from which samples are drawn."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from msgspec import Meta, field
from msgspec.structs import replace

from gda.core.fit_options import FitOptions
from gda.core.fitting import fit_model
from gda.core.model import Model
from gda.core.training_set import TrainingSet
from gda.diagnostics.learning_curves import draw_training_set, with_feature_count
from gda.lessons.gaussian_classes import ClassesState
from gda.lessons.gaussian_parameters import GaussianParameters, build_gaussian
from gda.lessons.lesson_state import Coordinate
from gda.lessons.univariate.state import UnivariateState

PARTS = {"hand": "By hand", "divisors": "n or n − 1", "samples": "Many samples", "curves": "Learning curves"}


class ManualEstimate(GaussianParameters, frozen=True, array_like=True):
    """A manually fitted Gaussian. Its fields accept values beyond the slider bounds, since the MLE can lie there."""

    x: Coordinate = 0.0
    std_along: Annotated[float, Meta(ge=1e-6, le=50.0)] = 1.0

    @classmethod
    def get_bounds(cls, field_name: str) -> tuple[float, float]:  # type: ignore[override]
        return GaussianParameters.get_bounds(field_name)


def _build_initial_guesses(class_count: int) -> tuple[ManualEstimate, ...]:
    return tuple(ManualEstimate(1.0, x, 1.8) for x in np.linspace(-3, 3, class_count).tolist())


class EstimationState(ClassesState, frozen=True):
    classes: tuple[GaussianParameters, ...] = (
        build_gaussian(-1, 0, 1.1, 0.7, 30, 0.6),
        build_gaussian(1.2, 0.3, 1.6, 0.8, -55, 0.4),
    )
    part: Literal["hand", "divisors", "samples", "curves"] = "hand"
    seed: Annotated[int, Meta(ge=0, le=999_999)] = 0
    class_size: Annotated[int, Meta(ge=4, le=200)] = field(default=12, name="size")  # Rows in each class.
    # Rows in each sample of the divisor comparison.
    variance_sample_size: Annotated[int, Meta(ge=2, le=30)] = field(default=4, name="few")
    guesses: tuple[ManualEstimate, ...] = _build_initial_guesses(2)
    # The class whose surface is plotted.
    selected_class: Annotated[int, Meta(ge=0, le=4)] = field(default=0, name="shown")
    # Index into `sampling_chart.FEATURE_COUNTS`.
    feature_count_index: Annotated[int, Meta(ge=0, le=3)] = field(default=2, name="width")
    # Rows in each class of the calibration step, whose samples have `calibration_chart.FEATURE_COUNT` features.
    calibration_class_size: Annotated[int, Meta(ge=15, le=200)] = field(default=15, name="rows")
    is_calibrated: bool = field(default=False, name="calibrated")

    explore_keys = (*ClassesState.explore_keys, "part")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.guesses) != self.class_count or self.selected_class >= self.class_count:
            raise ValueError(f"guesses and selected_class must match the {self.class_count} classes.")

    @property
    def manual_fit_state(self) -> UnivariateState:
        return UnivariateState(
            classes=self.guesses,
            x=self.x,
            display_names=self.display_names,
            frame=self.frame,
            custom_class_names=self.custom_class_names,
            custom_axis_names=self.custom_axis_names,
        )

    @property
    def training_set(self) -> TrainingSet:
        """The first feature of a seeded sample, with class sizes proportional to the priors and at least 3."""
        sizes = np.round(self.priors * self.class_size * self.class_count).clip(min=3).astype(int).tolist()
        return draw_training_set(with_feature_count(self.build_model(), 1), sizes, np.random.default_rng(self.seed))

    @property
    def fitted_model(self) -> Model:
        """The maximum-likelihood fit to `training_set`."""
        return fit_model(self.training_set, FitOptions("qda"))

    def with_mle_guesses(self) -> Self:
        fitted_model = self.fitted_model
        estimates = np.column_stack([fitted_model.priors, fitted_model.means, fitted_model.standard_deviations])
        return replace(
            self, guesses=tuple(ManualEstimate(*(float(f"{value:.7g}") for value in row)) for row in estimates)
        )

    def with_next_seed(self) -> Self:
        return replace(self, seed=(self.seed + 1) % 1_000_000)

    def reset_to(self, initial_state: Self) -> Self:
        return replace(initial_state, part=self.part)

    def with_classes(self, classes: tuple[GaussianParameters, ...], **changes: Any) -> Self:
        return replace(self, classes=classes, guesses=_build_initial_guesses(len(classes)), selected_class=0, **changes)

    def apply_edit(self, name: str, values: list[float]) -> Self:
        if name == "resample":
            return self.with_next_seed()
        if name == "peak":
            return self.with_mle_guesses()
        if name == "is_calibrated":
            return replace(self, is_calibrated=bool(values[0]))
        if self.part != "hand" or name in ("class_size", "calibration_class_size", "variance_sample_size", "guess"):
            return super().apply_edit(name, values)
        if name == "surface":
            mean, standard_deviation = np.round(values, 2)
            return self.apply_edit(f"gaussian.{self.selected_class}.x", [mean]).apply_edit(
                f"gaussian.{self.selected_class}.std_along", [standard_deviation]
            )
        manual_fit = self.manual_fit_state.apply_edit(name, values)
        selected_class = int(name.split(".")[1]) if name.startswith("gaussian.") else self.selected_class
        return replace(self, guesses=manual_fit.classes, x=manual_fit.x, selected_class=selected_class)
