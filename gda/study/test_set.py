"""Construction of a test set from a separate file, with checks for overlap with the training data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gda.core.model import Model
from gda.data.cases import match_model
from gda.data.column import normalize_spelling
from gda.data.column_options import ColumnOptions
from gda.data.dataset import Dataset
from gda.data.inference.class_labels import read_labels
from gda.data.inference.identifiers import build_subjects
from gda.data.table import Table
from gda.errors import GDAError, Note
from gda.study.cell_warnings import build_cell_warnings
from gda.study.training_data import TrainingData
from gda.utils.array_types import Indices
from gda.utils.formatting import format_count, format_names, quote_name


@dataclass(frozen=True, eq=False)
class EvaluationSet:
    """The rows on which a model is evaluated: the training rows for cross-validation, or those of a test file."""

    table: Table
    rows: Indices  # Indices into `table`.
    X: Any
    y: Any
    subjects: Indices | None
    notes: tuple[Note, ...]


def build_test_set(table: Table, data: TrainingData, model: Model) -> EvaluationSet:
    """Return the result of `read_test_set`, with its subjects and notes on its overlap with the training `data`.

    Raises `GDAError` as that function does, and if most rows are training rows.
    """
    dataset = data.dataset
    test_set = read_test_set(table, model, dataset.label, data.column_options)
    rows = test_set.rows
    notes = _check_row_overlap(dataset.X[list(model.features)], test_set.X) + _check_subject_overlap(table, rows, data)
    subjects = (
        build_subjects(table, dataset.subject, rows).codes if dataset.subject and dataset.subject in table else None
    )
    return replace(test_set, subjects=subjects, notes=(*test_set.notes, *notes))


def read_test_set(table: Table, model: Model, label: tuple[str, ...], column_options: ColumnOptions) -> EvaluationSet:
    """Return the labeled, usable rows of `table`, which needs only the `label` columns and the features of `model`.

    Raises `GDAError` if a column is absent or no row is usable.
    """
    labels, notes = read_labels(table, tuple(map(table.resolve_name, label)), column_options)
    if column_options.merge_case:  # Use the spelling of the training labels.
        spelling = {normalize_spelling(name): name for name in map(str, model.classes)}
        labels = labels.rename_categories(lambda name: spelling.get(normalize_spelling(name), name))
    cases = match_model(table, model)
    rows = np.flatnonzero(cases.usable & (labels.codes >= 0))
    if not len(rows):
        raise GDAError("No row of it has both a label and a measurement.", code="too_few_rows")
    if excluded_count := len(table) - len(rows):
        first_excluded = np.setdiff1d(cases.row_indices, rows)[0]
        reason = cases.reasons[first_excluded] or "there is no label"
        notes.append(
            Note(
                f"Excluded {format_count(excluded_count, 'test row')}. "
                f"On line {table.line_numbers[first_excluded]:,}, {reason}."
            )
        )
    X = cases.X.iloc[rows]
    notes += (Note(f"The test file: {note}") for note in build_cell_warnings(cases))
    # Drop the remedies, which would apply to the training table.
    plain_notes = (Note(note.text) for note in (*cases.notes, *notes))
    return EvaluationSet(table, rows, X, labels[rows], None, tuple(plain_notes))


def _check_row_overlap(training: Any, test: Any) -> list[Note]:
    """Compare the proportion of `test` rows that occur in `training` with the duplicate rate within `training`.

    Returns a note if the excess is above 0.05, and raises `GDAError` if it is above 0.5.
    """
    training_hashes, test_hashes = (pd.util.hash_pandas_object(rows, index=False) for rows in (training, test))
    is_repeated = test_hashes.isin(training_hashes)
    excess = is_repeated.mean() - training_hashes.duplicated(keep=False).mean()
    text = f"{is_repeated.sum():,} of its {format_count(len(test_hashes), 'row')} are also training rows"
    if excess > 0.5:
        raise GDAError(f"{text}, so it would not test the model. Choose a file of other rows.", code="invalid_value")
    return [Note(f"The test error is optimistic: {text}.")] if excess > 0.05 else []


def _find_identifiers(dataset: Dataset) -> list[str]:
    """Return the columns that may identify subjects. A counter from 0 or 1 restarts in each file, so it does not."""
    table = dataset.table
    names = [name for name in table.examined_columns if name not in dataset.label and table[name].inferred_type == "id"]
    names = [name for name in names if table[name].numbers is None or table.minimums[table.column_indices[name]] > 1]
    return [*filter(None, [dataset.offered_subject]), *names]


def _check_subject_overlap(table: Table, rows: Indices, data: TrainingData) -> list[Note]:
    """Return a note if the subject column, or a likely identifier column, has values in both files."""
    dataset, subject = data.dataset, data.dataset.subject
    if subject and subject not in table:
        return [Note(f"The test file has no column {quote_name(subject)}, so its subjects may not be new.")]
    for column in [subject] if subject else [name for name in _find_identifiers(dataset) if name in table]:
        training_subjects = dataset.table.to_categorical(column, dataset.row_indices).categories
        test_subjects = table.to_categorical(column, rows[~table[column].blank_mask[rows]]).categories
        if len(common_subjects := test_subjects[test_subjects.isin(training_subjects)]):
            opening = "The" if subject else "If they are the same subjects, the"
            return [
                Note(
                    f"{len(common_subjects):,} of the test file's {format_count(len(test_subjects), 'value')} of "
                    f"{quote_name(column)} are also in the training file: {format_names(common_subjects, 3)}. "
                    f"{opening} error on new subjects may be much higher."
                )
            ]
    return []
