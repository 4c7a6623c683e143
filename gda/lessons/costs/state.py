"""State of the priors and costs lesson."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from msgspec import Meta, field
from msgspec.structs import replace

from gda.core.model import Model
from gda.lessons.lesson_state import Coordinate, PointState
from gda.lessons.prior_weights import Weight, edit_weights
from gda.utils.array_types import Floats

type Cost = Annotated[float, Meta(ge=1.0, le=100.0)]

SCREENING_CLASSES, TRIAGE_CLASSES = ("healthy", "ill"), ("healthy", "mild", "serious")
ERROR_PAIRS = [(true, decided) for true in range(3) for decided in range(3) if true != decided]
_TRIAGE_MEANS = [(-1.3, -0.9), (1.3, -0.9), (0.0, 1.3)]


class CostsState(PointState, frozen=True):
    part: Literal["two", "three"] = "two"
    x: Coordinate = 1.5
    # Two classes
    prevalence: Annotated[float, Meta(ge=0.001, le=0.999)] = 0.1
    miss_cost: Cost = field(default=5.0, name="miss")
    false_alarm_cost: Cost = field(default=1.0, name="alarm")
    # Distance between the means, in standard deviations.
    separation: Annotated[float, Meta(ge=0.5, le=5.0)] = field(default=2.0, name="gap")
    # Three classes
    weights: tuple[Weight, Weight, Weight] = (0.6, 0.3, 0.1)
    costs: tuple[Cost, Cost, Cost, Cost, Cost, Cost] = (1.0, 8.0, 2.0, 1.0, 40.0, 2.0)  # One for each of `ERROR_PAIRS`.

    explore_keys = ("part",)

    @property
    def feature_count(self) -> int:
        return 1 if self.part == "two" else 2

    @property
    def class_names(self) -> tuple[str, ...]:
        return SCREENING_CLASSES if self.part == "two" else TRIAGE_CLASSES

    @property
    def model(self) -> Model:
        if self.part == "two":
            return Model.from_parameters(
                [[0], [self.separation]], [[[1]]], [1 - self.prevalence, self.prevalence], SCREENING_CLASSES
            )
        return Model.from_parameters(_TRIAGE_MEANS, [np.eye(2)], self.weights, TRIAGE_CLASSES)

    @property
    def cost_matrix(self) -> Floats:
        if self.part == "two":
            return np.array([[0, self.false_alarm_cost], [self.miss_cost, 0]])
        matrix = np.zeros((3, 3))
        matrix[tuple(np.transpose(ERROR_PAIRS))] = self.costs
        return matrix

    @property
    def cost_weighted_model(self) -> Model:
        """`model` with each prior multiplied by the mean cost of misclassifying its class."""
        model = self.model
        return model.with_priors(model.priors * self.cost_matrix.sum(axis=1))

    def with_field(self, field_name: str, value: Any) -> Self:
        return replace(self, part=value, x=1.5 if value == "two" else -2.6)

    def reset_to(self, initial_state: Self) -> Self:
        return initial_state if initial_state.part == self.part else initial_state.with_field("part", self.part)

    def apply_edit(self, name: str, values: list[float]) -> Self:
        if name.startswith("prior."):
            return replace(self, weights=edit_weights(self.weights, name, values[0], TRIAGE_CLASSES))
        if name.startswith("cost."):
            costs = list(self.costs)
            costs[int(name[-1])] = self.replace_clamped(miss_cost=values[0]).miss_cost
            return replace(self, costs=tuple(costs))
        return super().apply_edit(name, [round(values[0], 2)] if name == "separation" else values)
