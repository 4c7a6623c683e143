"""State and presets of the one-feature lesson."""

from typing import Literal, Self

from msgspec import field
from msgspec.structs import replace

from gda.core.model import Model
from gda.lessons.gaussian_classes import ClassesState
from gda.lessons.gaussian_parameters import GaussianParameters
from gda.lessons.lesson_state import Coordinate

ASSUMPTION_LEVELS = {"general": "General", "variances": "Equal variances", "priors": "Equal priors too"}


class UnivariateState(ClassesState, frozen=True):
    classes: tuple[GaussianParameters, ...] = (GaussianParameters(0.6, -1.0, 1.0), GaussianParameters(0.4, 1.5, 1.4))
    x: Coordinate = 2.5
    assumption_level: Literal["general", "variances", "priors"] = field(default="general", name="rung")

    explore_keys = (*ClassesState.explore_keys, "rung")

    @property
    def feature_count(self) -> int:
        return 1

    @property
    def is_tied(self) -> bool:
        return self.assumption_level != "general"

    @property
    def constrained_model(self) -> Model:
        """The model under `assumption_level`."""
        return self.build_model(priors="equal" if self.assumption_level == "priors" else None)

    def apply_edit(self, name: str, values: list[float]) -> Self:
        # Editing a prior drops the equal-priors assumption.
        if name.startswith("prior.") and self.assumption_level == "priors":
            return (
                replace(self, assumption_level="variances")
                .with_priors(self.constrained_model.priors)
                .apply_edit(name, values)
            )
        return super().apply_edit(name, values)


PRESETS = {
    "Unequal widths": UnivariateState(classes=(GaussianParameters(0.6, -1.0, 0.8), GaussianParameters(0.4, 1.5, 2.0))),
    "One threshold": UnivariateState(classes=(GaussianParameters(), GaussianParameters(x=2.0)), x=0.5),
    "Same mean": UnivariateState(classes=(GaussianParameters(), GaussianParameters(std_along=2.0)), x=0.5),
    "Disjoint regions": UnivariateState(
        classes=(
            GaussianParameters(1.0, -1.5, 0.6),
            GaussianParameters(2.0, 0.0, 2.5),
            GaussianParameters(1.0, 2.0, 0.6),
        )
    ),
}
