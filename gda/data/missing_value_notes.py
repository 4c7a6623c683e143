"""Notes on the missing values and invalid cells of the training rows."""

import numpy as np
import pandas as pd

from gda.core.number_parsing import is_number
from gda.core.schema import PERCENT, Feature
from gda.data.cases import Cases
from gda.errors import Note, Remedy
from gda.utils.formatting import format_count, format_names, quote_name
from gda.utils.statistical_tests import run_pearson_test

_MAX_NOTED_COLUMNS = 5
_SIGNIFICANCE_LEVEL = 0.01  # for all columns together


def count_missing_by_class(X: pd.DataFrame, y: pd.Categorical) -> pd.DataFrame:
    """Return missing-value counts: a row for each feature that has any, and a column for each class."""
    missing_mask = X.isna().to_numpy()
    columns, rows = np.nonzero(missing_mask.T)
    class_count = len(y.categories)
    counts = np.bincount(columns * class_count + y.codes[rows], minlength=X.shape[1] * class_count).reshape(
        -1, class_count
    )
    return pd.DataFrame(counts, X.columns, y.categories)[counts.any(axis=1)]


def build_missing_value_notes(cases: Cases, y: pd.Categorical) -> list[Note]:
    """Return notes on the number of incomplete rows, and on missingness that depends on the class."""
    is_incomplete = cases.missing_mask.any(axis=1)
    if not is_incomplete.any():
        return []
    counts = count_missing_by_class(cases.X, y)
    text = (
        f"{format_count(int(is_incomplete.sum()), 'row has', 'rows have')} missing values, "
        f"in {format_names(counts.index, 5)}. Each is fitted on the values that it has."
    )
    has_complete_rows_in_every_class = len(np.unique(y.codes[~is_incomplete])) == len(y.categories)
    notes = [Note(text, Remedy("Leave out those rows", {"gaps": "drop"}) if has_complete_rows_in_every_class else None)]
    class_sizes = np.bincount(y.codes, minlength=len(y.categories))
    if len(dependent_columns := _find_class_dependent_columns(counts, class_sizes)):
        proportions = counts.loc[dependent_columns[0]] / class_sizes
        notes.append(
            Note(
                f"Missing values differ between the classes in {format_names(dependent_columns, 5)}: "
                f"{quote_name(dependent_columns[0])} has no value in "
                f"{proportions.max():.0%} of {quote_name(proportions.idxmax())} and "
                f"{proportions.min():.0%} of {quote_name(proportions.idxmin())}. "
                "The model does not count a missing value as evidence for a class."
            )
        )
    return notes


def build_invalid_cell_notes(cases: Cases) -> list[Note]:
    """Return a note for each numeric column with cells that are neither numbers nor missing markers."""
    table, notes = cases.table, []
    names = [
        name for name in cases.columns if name in table.columns_with_invalid_cells and name not in cases.schema.levels
    ]
    for name in names[:_MAX_NOTED_COLUMNS]:
        column, feature = table[name], cases.schema[name]
        rows = cases.row_indices[
            (np.isnan(table.values[table.column_indices[name]]) & ~column.blank_mask)[cases.row_indices]
        ]
        cells = pd.Series(column.to_text(rows).to_pandas().str.strip().array, table.line_numbers[rows])
        cells = cells[~cells.isin(feature.missing_codes)]
        if len(cells):
            examples = ", ".join(
                f"{quote_name(cell)} on line {line:,}" for line, cell in cells.drop_duplicates()[:5].items()
            )
            count_phrase = format_count(len(cells), "cell is not a number", "cells are not numbers")
            qualifier = f" in {quote_name(feature.unit)}" if feature.unit else " like the others" * ("%" in examples)
            remedy = Remedy("Read 12% as 12", {"percent_points": True}) if _is_mixed_percent(cells, feature) else None
            notes.append(Note(f"In {quote_name(name)}, {count_phrase}{qualifier}, and so missing: {examples}.", remedy))
    if others := names[_MAX_NOTED_COLUMNS:]:
        notes.append(Note(f"Cells that are not numbers are also missing in {format_names(others)}."))
    return notes


def _is_mixed_percent(invalid_cells: pd.Series, feature: Feature) -> bool:
    """Whether only some of a column's numbers have a percent sign, so that reading 12% as 12 would parse them all."""
    has_numbers = any(map(is_number, invalid_cells[:100]))
    return has_numbers and (feature.is_proportion or (not feature.unit and invalid_cells.str.contains(PERCENT).any()))


def _find_class_dependent_columns(counts: pd.DataFrame, class_sizes: np.ndarray) -> pd.Index:
    """Return the columns whose missingness depends on the class, by descending Pearson statistic.

    The significance level is Bonferroni-corrected for the number of columns.
    """
    tables = np.stack([counts.to_numpy(), class_sizes - counts.to_numpy()], axis=1)
    statistic, _, p_values = run_pearson_test(tables, min_variance=1)
    order = np.argsort(-statistic, kind="stable")
    return counts.index[order[p_values[order] < _SIGNIFICANCE_LEVEL / len(counts)]]
