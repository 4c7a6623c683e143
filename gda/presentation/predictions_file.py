"""The prediction columns of a batch, and the file that appends them to its source. It needs no `Study`."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, count, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gda.core.decision import UNSURE
from gda.core.model import Model
from gda.data.export import find_escaped_cell, find_escaped_text, get_file_extension, iter_export_blocks
from gda.data.readers.dispatch import estimate_read_bytes
from gda.diagnostics.case_scores import CaseScores
from gda.diagnostics.encoded_cases import iter_encoded_blocks
from gda.limits import MEGABYTE
from gda.presentation.case_summary import describe_outlying_features, format_likelihood_ratio, has_custom_rule
from gda.presentation.tables.result_table import Field, build_class_field, format_escape_note, format_text
from gda.presentation.text_format import format_fixed, format_probability, sort_indices_naturally
from gda.study.memory_budget import reserve_memory
from gda.study.prediction_batch import PredictionBatch
from gda.utils.array_types import Floats, Indices

_SCORE_DECIMALS, _PROBABILITY_DECIMALS, _RATIO_DIGITS = 4, 10, 6
_FORMATTING_BYTES = 10 * MEGABYTE  # The scores and the text of one block of rows.

_NAME_SUFFIX_PATTERN = r"( \(\d+\))?\n"
_PREDICTION_COLUMNS_PATTERN = re.compile(
    rf"^Predicted{_NAME_SUFFIX_PATTERN}(Decision{_NAME_SUFFIX_PATTERN}|Least costly decision\n)?"
    rf"Remark{_NAME_SUFFIX_PATTERN}(P\(.*\)\n)+(Score of .*\n)*"
    rf"((Calibrated probability of .*\n)*(Typicality of .*\n)+"
    rf"Runner-up{_NAME_SUFFIX_PATTERN}Likelihood ratio{_NAME_SUFFIX_PATTERN})?",
    re.MULTILINE,
)


class PredictionFields(NamedTuple):
    """Groups of columns, in the order of the file. A group by class has the classes in natural order."""

    decisions: list[Field]  # Predicted, and Decision under a custom rule.
    remarks: list[Field]
    posteriors: list[Field]
    scores: list[Field]
    calibrated_posteriors: list[Field]  # Empty if the model has no calibration.
    typicalities: list[Field]
    comparison: list[Field]  # The runner-up, and the likelihood ratio of the predicted class to it.


def build_predictions_file(batch: PredictionBatch, model: Model) -> bytes:
    """Return all the blocks of `iter_predictions_file`."""
    return b"".join(iter_predictions_file(batch, model))


def iter_predictions_file(batch: PredictionBatch, model: Model) -> Iterator[bytes]:
    """Yield the source file in blocks, with the prediction columns appended in place of any earlier ones.

    model: `batch.model`, with any priors, rule and `min_typicality`.
    """
    table, contents = batch.cases.table, batch.table_source.file.contents
    source_columns = set(list_source_columns(table.columns))

    def build_columns(row_slice: slice) -> dict[str, Any]:
        return {
            _make_unique_name(field.name, source_columns): field.values
            for group in build_prediction_fields(batch, model, row_slice)
            for field in group
        }

    dropped_names = set(table.columns) - source_columns
    blocks = iter_export_blocks(contents, table, build_columns, batch.cases.row_indices, dropped_names)
    byte_count = estimate_read_bytes(contents, table.layout) + min(_FORMATTING_BYTES, 100 * len(contents))
    # No reservation spans a yield, since the consumer may resume on another thread, or never.
    with reserve_memory(byte_count, "Writing the predictions"):
        first_blocks = list(islice(blocks, 2))
    yield from chain(first_blocks, blocks)


def build_escape_note(batch: PredictionBatch) -> str:
    """Return a note if the predictions file escapes a cell, or "". Scans the table: use `batch.memoize_call`."""
    return format_escape_note(find_escaped_text(batch.model.classes.tolist()) or find_escaped_cell(batch.cases.table))


def get_file_name(batch: PredictionBatch) -> str:
    return f"predicted{get_file_extension(batch.cases.table)}"


def build_prediction_fields(batch: PredictionBatch, model: Model, row_slice: slice) -> PredictionFields:
    """Return the prediction columns for the cases in `row_slice`. They are blank for a case that is not scored."""
    classes, is_scored = model.classes, batch.cases.usable[row_slice]
    scores = CaseScores(model, model.encode(batch.cases.X[row_slice]))
    predicted = scores.posterior.argmax(axis=1)
    runners_up = scores.find_runners_up(predicted)

    def build_class_columns(template: str, values: Floats, decimals: int, formatter: Any) -> list[Field]:
        values = np.where(is_scored[:, None], values.round(decimals), np.nan)
        return [Field(template.format(classes[k]), values[:, k], formatter) for k in sort_indices_naturally(classes)]

    def build_probability_columns(template: str, values: Floats) -> list[Field]:
        return build_class_columns(template, values, _PROBABILITY_DECIMALS, format_probability)

    decisions = [build_class_field("Predicted", classes, np.where(is_scored, predicted, -1))]
    if has_custom_rule(model):
        decided, format_class = model.rule.decide(scores.posterior), decisions[0].formatter
        decided[decided == UNSURE] = len(classes)
        labels = [*classes.tolist(), _make_unique_name("unsure", classes.tolist())]
        values = pd.Categorical.from_codes(np.where(is_scored, decided, -1), labels)
        decisions.append(Field("Decision", values, lambda name: format_class(name) or format_text(name)))
    ratios = _round_significant(scores.compute_likelihood_ratios(predicted, runners_up))
    return PredictionFields(
        decisions,
        [build_remark_field(batch, model, np.arange(*row_slice.indices(len(batch))))],
        build_probability_columns("P({})", scores.posterior),
        build_class_columns("Score of {}", model.term_model.scores(scores.terms), _SCORE_DECIMALS, format_fixed),
        build_probability_columns("Calibrated probability of {}", scores.calibrated_posterior)
        if model.calibration
        else [],
        build_probability_columns("Typicality of {}", scores.typicality),
        [
            build_class_field("Runner-up", classes, np.where(is_scored, runners_up, -1)),
            Field("Likelihood ratio", np.where(is_scored, ratios, np.nan), format_likelihood_ratio),
        ],
    )


def build_remark_field(batch: PredictionBatch, model: Model, rows: Indices) -> Field:
    """Return the remark for each of the case indices `rows`, which is missing if there is none."""
    cases, is_novel = batch.cases, batch.max_typicalities[rows] < model.min_typicality
    remarks, is_usable = cases.get_remarks(rows), cases.usable[rows]
    remarks[~is_usable] = "Not scored: " + remarks[~is_usable]
    if is_novel.any():
        blocks = iter_encoded_blocks(model, cases.X.iloc[rows[is_novel]])
        reasons = [reason for _, terms in blocks for reason in describe_outlying_features(model, terms)]
        remarks[is_novel] = [
            f"Resembles no class: {reason}; {missing_remark}" if missing_remark else f"Resembles no class: {reason}"
            for reason, missing_remark in zip(reasons, remarks[is_novel], strict=True)
        ]
    has_remark, codes = remarks != "", np.full(len(rows), -1, dtype=np.int32)
    codes[has_remark], categories = pd.factorize(remarks[has_remark])
    return Field("Remark", pd.Categorical.from_codes(codes, categories), format_text)


def list_source_columns(names: Sequence[str]) -> list[str]:
    """Return `names` without the consecutive columns that an earlier prediction appended."""
    return _PREDICTION_COLUMNS_PATTERN.sub("", "".join(f"{name}\n" for name in names)).splitlines()


def _round_significant(values: Floats) -> Floats:
    """Round positive `values` to `_RATIO_DIGITS` digits. Only positive powers of 10 are exact, hence two scales."""
    decimals = _RATIO_DIGITS - 1 - np.floor(np.log10(values))
    multipliers, divisors = 10 ** decimals.clip(min=0), 10 ** (-decimals).clip(min=0)
    return np.rint(values * multipliers / divisors) * divisors / multipliers


def _make_unique_name(name: str, existing_names: Collection[object]) -> str:
    """Return `name`, with a suffix such as " (2)" if it is in `existing_names`."""
    return next(candidate for n in count(1) if (candidate := name if n == 1 else f"{name} ({n})") not in existing_names)
