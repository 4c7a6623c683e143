"""The live decision-region chart of a fitted model, with prior sliders and the scores of a selected row."""

from collections.abc import Callable
from dataclasses import dataclass

from gda.core.model import Model
from gda.presentation.charts.decision_plot import DecisionPlot, Focus
from gda.presentation.charts.prior_controls import apply_prior_edit
from gda.presentation.charts.scene import Scene, Viewport
from gda.ui.components.chart import LiveChart
from gda.ui.session_state import get_session_state
from gda.utils.array_types import Floats


@dataclass
class DecisionChart:
    name: str
    decision_plot: DecisionPlot
    get_model: Callable[[], Model]
    set_priors: Callable[[Floats], None]

    def render_chart(self, scene_builder: Callable[[DecisionPlot, Model, Focus, Viewport | None], Scene]) -> None:
        LiveChart(
            f"{self.name}_chart",
            build_scene=lambda viewport: scene_builder(
                self.decision_plot, self.get_model(), self.get_focus(), viewport
            ),
            on_edit=self._apply_edit,
            get_zoom_key=lambda: repr(self.decision_plot.default_viewport),
        ).render_chart()

    def get_focus(self) -> Focus:
        stored = get_session_state().chart_focus.get(self.name)
        if stored and stored[0] is self.decision_plot:
            return stored[1]
        self.set_focus(focus := self.get_initial_focus())
        return focus

    def get_initial_focus(self) -> Focus:
        return self.decision_plot.get_initial_focus()

    def set_focus(self, focus: Focus) -> None:
        get_session_state().chart_focus[self.name] = self.decision_plot, focus

    def _apply_edit(self, name: str, values: list[float]) -> None:
        if name.startswith("prior."):
            model = self.get_model()
            self.set_priors(apply_prior_edit(model.priors, name, values[0], classes=model.classes))
        else:
            self.set_focus(self.decision_plot.update_focus(self.get_focus(), name, values))
