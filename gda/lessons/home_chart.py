"""The home page's interactive chart."""

from collections.abc import Set

from gda.lessons.course import Course, Step
from gda.lessons.gaussian_classes import ClassesState
from gda.lessons.gaussian_parameters import GaussianParameters, build_gaussian
from gda.lessons.lesson_state import Coordinate
from gda.lessons.prior_weights import build_weight_sliders
from gda.presentation.charts import plane_traces
from gda.presentation.charts.scene import Panel, Scene, Viewport
from gda.presentation.text_format import format_probability

_VIEWPORT = Viewport((-8, 8), (-4, 4))


class HomeState(ClassesState, frozen=True):
    classes: tuple[GaussianParameters, ...] = (
        build_gaussian(-3.2, -0.6, 1.6, 0.7, 40),
        build_gaussian(0.6, -1.3, 0.8, 0.55),
        build_gaussian(3, 1.2, 1.8, 0.9, -20),
    )
    x: Coordinate = -0.6
    y: Coordinate = 0.4


def _build_scene(state: HomeState, zoom: Viewport | None, layers: Set[str]) -> Scene:
    model = state.build_model()
    traces = [
        *plane_traces.build_model_regions(model, zoom or _VIEWPORT),
        *plane_traces.build_sample_markers(model),
        *plane_traces.build_ellipses(model),
    ]
    traces += [*plane_traces.build_mean_markers(model), plane_traces.build_point_marker(state.point)]
    handles = [*state.build_handles(model), plane_traces.build_point_handle(state.point)]
    panel = Panel(
        "Decision regions",
        traces,
        plane_traces.build_plane_layout(_VIEWPORT, state.axis_names),
        handles,
        is_zoom_linked=True,
    )
    posterior = model.posterior([state.point])[0]
    sentence = (
        f"A case at the cross is called {state.class_names[posterior.argmax()]}, with probability "
        f"{format_probability(posterior.max())}. Drag the cross or a class, or move a prior: how common a class is."
    )
    return Scene(
        [panel],
        [
            build_weight_sliders(state.class_names, state.priors),
            state.build_point_group(_VIEWPORT),
            *state.build_class_groups(),
        ],
        sentence,
    )


COURSE = Course(_build_scene, [Step("Home", HomeState())])
