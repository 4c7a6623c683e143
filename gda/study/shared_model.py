"""The model that a download or a link holds: the one that Predict uses, with its held-out summary."""

from dataclasses import replace

from gda.core.disclosure import add_disclosure
from gda.core.held_out_summary import HeldOutSummary
from gda.core.model import Model
from gda.errors import GDAError
from gda.metrics.held_out_summary import summarize_held_out
from gda.study.memory_budget import InsufficientMemoryError, reserve_memory
from gda.study.study import Study

_DISCLOSURE_ROW_BYTES = 64  # The check reads one column at a time.


def build_shared_model(study: Study) -> Model:
    """Return `study.prediction_model`. A fitted one gets its `disclosure` and, if possible, its held-out summary."""
    model = study.prediction_model
    if study.loaded_model:
        return model
    training_set = study.data.training_set
    with reserve_memory(_DISCLOSURE_ROW_BYTES * len(training_set.matrix), "Checking what the model discloses"):
        model = add_disclosure(model, training_set)
    try:
        summary = _summarize_study(study)
    except InsufficientMemoryError:
        raise
    except GDAError:
        summary = None
    return replace(model, held_out=summary)


def _summarize_study(study: Study) -> HeldOutSummary:
    headline = study.evaluation.headline
    method = headline.method
    if study.evaluation.is_threshold_optimistic:
        method += ", on the rows that chose the cut-off"
    return summarize_held_out(headline.predictions, method, study.data.dataset.label)
