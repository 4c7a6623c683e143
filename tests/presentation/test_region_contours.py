import numpy as np
import pytest

import gda
from gda.presentation.charts.plane_traces import build_model_regions
from gda.presentation.charts.scene import Viewport
from tests.support.polygons import find_covered_points


def assert_regions_match_predictions(traces, model, viewport, rng):
    points = rng.uniform(*np.transpose(viewport), (3000, 2))
    is_covered = np.array([find_covered_points(trace, points) for trace in traces if trace.get("meta") == "region"]).T
    is_agreeing = (is_covered == (model.predict(points)[:, None] == model.classes)).all(axis=1)
    assert is_agreeing.mean() > 0.998


@pytest.mark.parametrize("seed", range(25))
def test_drawn_regions_agree_with_predict_at_random_points(seed):
    rng = np.random.default_rng(seed)
    class_count = 2 + seed % 4
    factors = rng.normal(size=(class_count if seed % 3 else 1, 2, 2))
    priors = rng.dirichlet(np.ones(class_count)) * (np.arange(class_count) != seed % 7)
    model = gda.Model.from_parameters(
        rng.uniform(-3, 3, (class_count, 2)), factors @ factors.mT + 0.05 * np.eye(2), priors
    )
    viewport = Viewport((-5, 5), (-5, 5))
    assert_regions_match_predictions(build_model_regions(model, viewport), model, viewport, rng)
