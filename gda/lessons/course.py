"""A lesson's guided steps, and the encoding of a step and its state as a URL query."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import lru_cache

from msgspec.structs import replace

from gda.errors import GDAError
from gda.lessons import prompts
from gda.lessons.lesson_state import LessonState
from gda.presentation.charts.scene import Scene, SliderGroup, Viewport

MAX_SHARED_SCENES = 128  # About 20 MB.


@dataclass(frozen=True)
class Task[State: LessonState]:
    """A multiple-choice prediction, followed by an action. All text is HTML.

    `answer` and the finding are shown only for states that meet all `conditions`, and must be true of all of those.
    """

    question: str
    options: Sequence[str]
    answer: str  # One of `options`.
    conditions: Mapping[str, Callable[[State], object]]  # Instruction to predicate, evaluated in order.
    format_finding: Callable[[State], str]

    def find_pending_instruction(self, state: State) -> str | None:
        """Return the instruction of the first condition that `state` does not meet, or None if it meets all."""
        return next((instruction for instruction, is_met in self.conditions.items() if not is_met(state)), None)

    def is_complete(self, state: State) -> bool:
        return self.find_pending_instruction(state) is None


@dataclass(frozen=True)
class Step[State: LessonState]:
    """One step of a lesson. A step without a `task` is the Explore step, which shows every control of the scene."""

    title: str
    initial_state: State
    layers: Set[str] = frozenset()  # The optional scene elements to draw.
    text: str = ""  # HTML
    task: Task[State] | None = None
    sliders: Mapping[str, str] = field(default_factory=dict)  # Slider name to label.
    handles: Sequence[str] = ()
    buttons: Mapping[str, tuple[str, int]] = field(default_factory=dict)  # Label to (edit name, value).
    has_sweep: bool = False
    answer_layers: Set[str] = frozenset()  # Layers that reveal the task's answer.

    def get_layers(self, state: State) -> Set[str]:
        """Return `layers`, with `answer_layers` once the prediction is made or skipped, or the task is done."""
        is_revealed = state.guess >= 0 or state.done or (self.task and self.task.is_complete(state))
        return self.layers | self.answer_layers if is_revealed else self.layers

    def apply_edit(self, state: State, name: str, values: list[float]) -> State:
        """Apply a chart edit to `state`, and set `done` if it completes the task. `done` is never cleared."""
        state = state.apply_edit(name, values)
        return replace(state, done=True) if self.task and not state.done and self.task.is_complete(state) else state

    def restrict_scene(self, scene: Scene, state: State) -> Scene:
        """Return `scene` with this step's text and only its controls; unchanged for the Explore step."""
        if self.task is None:
            return scene
        names, task = state.class_names, self.task
        sliders_by_name = {slider.name: slider for group in scene.groups for slider in group.sliders}
        sliders = [
            sliders_by_name[name]._replace(label=prompts.colorize_class_names(label, names), title=label)
            for name, label in self.sliders.items()
            if name in sliders_by_name
        ]
        instruction = task.find_pending_instruction(state)
        question = prompts.format_question(
            task.question,
            task.options,
            state.guess,
            is_closed=state.done or instruction is None,
            is_skippable=bool(self.answer_layers),
        )
        lead = f"<h2>{self.title}</h2><p>{self.text}</p>{question}"
        outcome = prompts.format_buttons(self.buttons, state)
        if instruction is None:
            outcome += prompts.format_task_result(
                task.format_finding(state), task.answer, dict(enumerate(task.options)).get(state.guess)
            )
        elif state != self.initial_state:
            outcome += prompts.format_hint(instruction, state.done)
        return scene._replace(
            panels=[
                replace(panel, handles=[handle for handle in panel.handles if handle.name in self.handles])
                for panel in scene.panels
            ],
            groups=[SliderGroup("", sliders)] if sliders else [],
            sweep=scene.sweep if self.has_sweep else None,
            lead=prompts.colorize_class_names(lead, names),
            outcome=prompts.colorize_class_names(outcome, names),
        )


@dataclass(frozen=True, eq=False)
class Course[State: LessonState]:
    """A lesson's scene builder and steps. The last step is the Explore step."""

    scene_builder: Callable[[State, Viewport | None, Set[str]], Scene]
    steps: Sequence[Step[State]]

    @property
    def step_ids(self) -> list[str]:
        """The value of the `step` query parameter for each step."""
        return [*map(str, range(1, len(self.steps))), "explore"]

    def build_scene(self, step_index: int, state: State, zoom: Viewport | None) -> Scene:
        """Build the scene of `state` at `step_index`. `zoom` replaces the default viewport unless it is None.

        The result may be shared between sessions, so do not mutate it. A private state bypasses the shared cache, as
        does a `zoom`, whose values are unbounded and never repeat.
        """
        if state.is_private or zoom:
            return self._build_scene(step_index, state, zoom)
        return _get_shared_scene(self, step_index, state)

    def _build_scene(self, step_index: int, state: State, zoom: Viewport | None = None) -> Scene:
        step = self.steps[step_index]
        return step.restrict_scene(self.scene_builder(state, zoom, step.get_layers(state)), state)

    def encode_query(self, step_index: int, state: State) -> dict[str, str]:
        """Return the query parameters that open `state` at `step_index`."""
        if len(self.steps) == 1:
            return state.encode_query()
        return state.encode_query(self.steps[step_index].initial_state, step=self.step_ids[step_index])

    def decode_query(self, query: Mapping[str, str]) -> tuple[int, State]:
        """Return the step index and state in `query`. A query with state fields but no `step` opens the Explore step.

        Raises `GDAError` if the step is unknown or the query is invalid.
        """
        last_index, default_state = len(self.steps) - 1, type(self.steps[-1].initial_state)()
        if last_index and "step" in query:
            if query["step"] not in self.step_ids:
                raise GDAError(
                    "This link is damaged or was cut short: there is no such step. The first is shown.",
                    code="invalid_link",
                )
            step_index = self.step_ids.index(query["step"])
            if step_index < last_index:
                query = {key: value for key, value in query.items() if key not in default_state.explore_keys}
            return step_index, self.steps[step_index].initial_state.with_query(query)
        if any(name == "v" or name in default_state.get_link_keys() for name in query):
            return last_index, default_state.with_query(query)
        return 0, self.steps[0].initial_state


_get_shared_scene = lru_cache(MAX_SHARED_SCENES)(Course._build_scene)
