"""The app with injected faults: in the Evaluate page under QDA, and in the callback of every live chart."""

import runpy

from gda.ui.components.chart import LiveChart
from gda.ui.panels import validation_settings
from tests.support.harness import APP

PRIVATE_CELL = "Jane Doe"


def raise_error(*args):
    raise ValueError(PRIVATE_CELL)


if LiveChart._apply_edit.__name__ != raise_error.__name__:
    render_controls = validation_settings.render_validation_controls
    validation_settings.render_validation_controls = lambda workspace: (
        raise_error if workspace.study.config.fit_options.kind == "qda" else render_controls
    )(workspace)
    LiveChart._apply_edit = raise_error
runpy.run_path(str(APP))
