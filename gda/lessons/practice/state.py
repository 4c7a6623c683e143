"""State of the practice page. Typed answers are in the session state, and never in a link."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from msgspec import Meta
from msgspec.structs import replace

from gda.lessons.lesson_state import Coordinate, PointState
from gda.lessons.prior_weights import Weight, edit_weights

PARTS = {"exercises": "Exercises", "mistakes": "Four mistakes", "questions": "Five questions"}
_DISAGREEMENT_X = (-0.7, -0.7, -2.0, 1.0)  # For each mistake, an x at which the two rules disagree.


class Question(NamedTuple):
    text: str
    feedback: dict[str, str]  # Option text to feedback text.
    correct_index: int

    @property
    def answer(self) -> str:
        return list(self.feedback)[self.correct_index]


class PracticeState(PointState, frozen=True):
    part: Literal["exercises", "mistakes", "questions"] = "exercises"
    set: Annotated[int, Meta(ge=1, le=999_999)] = 1
    number: Annotated[int, Meta(ge=1, le=999_999)] = 1
    mistake: Annotated[int, Meta(ge=0, le=3)] = 0
    weights: tuple[Weight, Weight] = (0.1, 0.9)
    x: Coordinate = _DISAGREEMENT_X[0]

    def with_field(self, field_name: str, value: Any) -> Self:
        if field_name == "mistake":
            return type(self)(part=self.part, set=self.set, number=self.number, mistake=value, x=_DISAGREEMENT_X[value])
        return (
            replace(self, set=value, number=1, done=False)
            if field_name == "set"
            else super().with_field(field_name, value)
        )

    def skip_exercises(self, offset: int) -> Self:
        """Move `offset` exercises forward (backward if negative), and hide the solution."""
        return replace(self, done=False).replace_clamped(number=self.number + offset)

    def reset_to(self, initial_state: Self) -> Self:
        return self.with_field("mistake", self.mistake)

    def apply_edit(self, name: str, values: list[float]) -> Self:
        if not name.startswith("prior."):
            return super().apply_edit(name, values)
        return replace(self, weights=edit_weights(self.weights, name, values[0], self.class_names))
