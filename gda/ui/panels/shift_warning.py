"""Evaluate's warning that the test file differs from the training rows."""

from contextlib import suppress

import streamlit as st

from gda.errors import GDAError
from gda.presentation.batch_shift import build_shift_notes
from gda.study.fit_result import FitResult
from gda.study.prediction_batch import PredictionBatch, get_model_source
from gda.study.source_files import SavedModel, TableSource
from gda.study.study import Study
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import show_progress


def render_shift_warning(study: Study) -> None:
    """Warn about the test file of the loaded or fitted model. If it cannot be scored, the page reports that itself."""
    if not (test := study.saved_test if study.loaded_model else study.test):
        return
    with st.container(), suppress(GDAError):
        with show_progress("Comparing the test file with the training rows…"):
            notes = build_shift_notes(get_model_source(study).memoize_call(_build_batch, test), study.prediction_model)
        for note in notes:
            st.warning(escape_markdown(f"The test file: {note}"))


def _build_batch(model_source: FitResult | SavedModel, test: TableSource) -> PredictionBatch:
    model = model_source.model if isinstance(model_source, SavedModel) else model_source.model_with_calibration
    return PredictionBatch.from_source(model, test)
