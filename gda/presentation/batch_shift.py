"""The warning that a file's rows differ from the training rows, as when a column is in another unit."""

from gda.core.model import Model
from gda.errors import Note
from gda.presentation.batch_priors import summarize_batch_priors
from gda.study.prediction_batch import PredictionBatch
from gda.utils.formatting import format_count, format_names


def build_shift_notes(batch: PredictionBatch, model: Model) -> list[Note]:
    """Return one note that counts an excess of novel rows and names the drifted features, if there is either."""
    sentences = []
    if batch.has_excess_novel_rows(model.min_typicality):
        rows = format_count(len(batch.usable_features), "row")
        sentences.append(f"No class resembles {batch.count_novel_rows(model.min_typicality):,} of {rows}.")
    if summarize_batch_priors(batch, model).is_warning and (names := batch.prior_estimate.drifted_features):
        sentences.append(f"{format_names(names)} {'has' if len(names) == 1 else 'have'} drifted from training.")
    return [Note(f"{' '.join(sentences)} Look for another unit, instrument or class.")] if sentences else []
