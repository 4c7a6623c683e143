"""The assumption checks and the feature tests on a small table whose categories have many levels."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.special  # noqa: F401 (imported here so that its memory is not traced)
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

from gda.diagnostics.assumptions import compute_within_class_distances
from gda.presentation.charts import assumption_checks
from gda.presentation.tables import feature_tables
from gda.study import memory_budget
from gda.study.source_files import SourceFile
from gda.study.study import Study, StudyInputs


def build_study(missing_proportion=0.0, class_count=12, category_count=6, measurement_count=2):
    rng, row_count = np.random.default_rng(0), 1800
    levels = np.char.add("level ", rng.integers(50, size=(row_count, category_count)).astype(str))
    frame = pd.DataFrame(levels).add_prefix("category ").mask(rng.random(levels.shape) < missing_proportion)
    frame = frame.join(pd.DataFrame(rng.normal(size=(row_count, measurement_count))).add_prefix("measurement "))
    frame["label"] = [f"class {index % class_count}" for index in range(row_count)]
    return Study(StudyInputs.from_file(SourceFile("table.csv", frame.to_csv(index=False).encode())))


@pytest.mark.parametrize("missing_proportion", [0, 0.02])
@pytest.mark.parametrize(
    ("compute", "max_bytes"),
    [
        (assumption_checks.check_assumptions, 35e6),
        (lambda study: feature_tables.build_importance_section(study.fit), 70e6),
    ],
    ids=["assumptions", "importance"],
)
def test_peak_memory_is_bounded(compute, max_bytes, missing_proportion):
    study = build_study(missing_proportion)
    assert len(study.model.terms) > 290
    tracemalloc.start()
    try:
        with threadpool_limits(1):  # BLAS threads are very slow on a busy machine
            compute(study)
        assert tracemalloc.get_traced_memory()[1] < max_bytes
    finally:
        tracemalloc.stop()


def test_distances_use_the_measurements_alone():
    study = build_study()
    class_indices, values = study.data.training_set.class_indices, study.data.dataset.X.filter(like="measurement")
    residuals = (values - values.groupby(class_indices).transform("mean")).to_numpy()
    precision = np.linalg.inv(
        residuals.T @ residuals / study.model.recipe.compute_divisors(study.model.class_counts).sum()
    )
    expected = np.einsum("ni,ij,nj->n", residuals, precision, residuals)
    assert_allclose(compute_within_class_distances(study.model, study.data.training_set).squared, expected, rtol=1e-8)


def test_memory_error_is_reported_and_not_cached(monkeypatch):
    study = build_study(category_count=0, measurement_count=110)
    assert study.model
    with monkeypatch.context() as patch:
        patch.setattr(memory_budget, "get_memory_limit", lambda: 0)
        assert "MB of memory" in str(assumption_checks.check_assumptions(study)[0])
    assert any("Box's M gives" in str(note) for note in assumption_checks.check_assumptions(study))
