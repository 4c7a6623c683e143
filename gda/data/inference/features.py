"""Selection of the feature columns, with the reason for each exclusion."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gda.data.column import Column
from gda.data.column_options import ColumnOptions
from gda.data.inference.identifiers import SubjectColumn
from gda.data.serial_numbers import is_in_date_range
from gda.data.table import Table
from gda.errors import Change, GDAError, Note, Remedy
from gda.limits import MAX_FEATURES, MAX_LEVELS
from gda.utils.formatting import format_count, format_names, quote_name

_REASON_REQUESTED = "by choice"
_REASON_SUBJECT = "as the identifier of the subjects"
_REASON_NOT_NUMERIC = "since only numbers are used"
_REASON_SPLIT = "as a mark of training and test rows"
_REASON_LABEL_COPY = "as a copy of the label, or of part of it"
_REASON_CONSTANT = "as the same in every row"
_REASON_SPARSE = "as almost empty"
_REASON_DECLARED = "as the file marks it so"
_REASONS_BY_TYPE = {
    "id": "as row numbers or IDs, which can give the label away",
    "date": "as dates or times",
    "text": "as names or free text, with too many different values",
    "empty": "as empty",
}


@dataclass(frozen=True)
class FeatureColumns:
    names: tuple[str, ...]
    categories: tuple[str, ...]  # the categorical subset of `names`
    exclusion_reasons: dict[str, str]  # for every column that is neither a feature nor the label


def build_feature_notes(table: Table, column_options: ColumnOptions, features: FeatureColumns) -> list[Note]:
    """Return a note for each reason for an automatic exclusion, and one on features that may be dates."""
    groups: dict[str, list[str]] = {}
    for name, reason in features.exclusion_reasons.items():
        if reason not in (_REASON_REQUESTED, _REASON_SUBJECT):
            groups.setdefault(reason, []).append(name)
    remedies = {_REASON_NOT_NUMERIC: Remedy("Use categories too", {"numbers_only": False})}
    for reason in (_REASONS_BY_TYPE["id"], _REASONS_BY_TYPE["date"]):  # a numeric column may be misclassified
        names = [name for name in groups.get(reason, ()) if table[name].numbers is not None]
        if names := [name for name in names if name not in column_options.without_features]:
            change: Change = {"with_features": (*column_options.with_features, *names)}
            remedies[reason] = Remedy(f"Use {format_names(names, 2)} anyway", change)
    notes = [
        Note(f"Left out of the features {reason}: {format_names(names, 20)}.", remedies.get(reason))
        for reason, names in groups.items()
    ]
    unrequested = set(features.names) - {*(column_options.features or ()), *column_options.with_features}
    if dates := tuple(
        name for name in table.examined_columns if name in unrequested and _is_possible_date(table[name])
    ):
        text = f"Kept as measured, but the values could be dates written as numbers: {format_names(dates)}."
        notes.append(Note(text, Remedy(f"Leave out {format_names(dates, 2)}", {"without_features": dates})))
    return notes


def _is_possible_date(column: Column) -> bool:
    values = column.numbers
    return values is not None and not (values[:100] < 10_000).any() and is_in_date_range(values[~np.isnan(values)])


def choose_features(
    table: Table, column_options: ColumnOptions, label: tuple[str, ...], labels: pd.Categorical, subject: SubjectColumn
) -> FeatureColumns:
    """Return the requested features, or by default every column with no exclusion reason.

    `labels` has the class of every table row.
    """
    categorical, added, excluded = (
        dict.fromkeys(table.resolve_name(name) for name in names if name in table)
        for names in (column_options.categories, column_options.with_features, column_options.without_features)
    )
    exclusion_reasons = _find_exclusion_reasons(table, label, labels)
    if subject.detected:
        exclusion_reasons[subject.detected] = _REASONS_BY_TYPE["id"]
    if subject.selected:
        exclusion_reasons[subject.selected], excluded[subject.selected] = _REASON_SUBJECT, None
    if column_options.features is None:
        if column_options.numbers_only:
            exclusion_reasons = {
                table.columns[j]: _REASON_NOT_NUMERIC for j in np.flatnonzero(~table.numeric_mask)
            } | exclusion_reasons
        requested = [
            name for name in table.columns if name not in exclusion_reasons or name in added or name in categorical
        ]
        requested = [name for name in requested if name not in label]
    else:
        requested = [*map(table.resolve_name, column_options.features), *(name for name in added if name not in label)]
    names = dict.fromkeys(name for name in requested if name not in excluded)
    text_columns = {table.columns[j] for j in np.flatnonzero(~table.numeric_mask)}
    return FeatureColumns(
        tuple(names),
        tuple(name for name in names if name in text_columns or name in categorical),
        {
            name: exclusion_reasons.get(name, _REASON_REQUESTED)
            for name in table.columns
            if name not in names and name not in label
        },
    )


def find_feature_candidates(table: Table, label: tuple[str, ...]) -> tuple[str, ...]:
    """Return the columns that can be features: non-empty numeric ones, and text with 2 to `MAX_LEVELS` levels."""
    has_numbers = table.numeric_mask & (table.missing_counts < len(table))
    return tuple(
        name
        for name, has_values, is_numeric in zip(
            table.columns, has_numbers.tolist(), table.numeric_mask.tolist(), strict=True
        )
        if name not in label and (has_values if is_numeric else can_be_category(table[name]))
    )


def can_be_category(column: Column) -> bool:
    return column.has_at_most_levels(MAX_LEVELS) and len(column.levels) > 1


def check_features(table: Table, features: FeatureColumns, label: tuple[str, ...]) -> None:
    """Raise `GDAError` if there are too many features, or a column cannot be a feature or a category."""
    if len(features.names) > MAX_FEATURES:
        raise GDAError(
            f"There are {format_count(len(features.names), 'feature')}, and the limit is {MAX_FEATURES:,}. "
            "Choose fewer.",
            Remedy(f"Keep the first {MAX_FEATURES:,}", {"features": features.names[:MAX_FEATURES]}),
            code="limit_exceeded",
        )
    candidates = set(find_feature_candidates(table, label))
    if invalid_names := tuple(name for name in features.names if name not in candidates):
        reason = (
            "it is the label"
            if invalid_names[0] in label
            else f"it holds neither numbers nor 2 to {MAX_LEVELS} categories"
        )
        remedy = Remedy(f"Leave out {format_names(invalid_names)}", {"without_features": invalid_names})
        raise GDAError(f"{quote_name(invalid_names[0])} cannot be a feature: {reason}.", remedy, code="invalid_feature")
    if invalid_names := tuple(name for name in features.categories if not can_be_category(table[name])):
        valid_categories = tuple(
            name for name in features.categories if name not in invalid_names and table[name].numbers is not None
        )
        raise GDAError(
            f"{quote_name(invalid_names[0])} cannot be a category, which must have 2 to {MAX_LEVELS} different values.",
            Remedy(f"Take {format_names(invalid_names)} as numbers", {"categories": valid_categories}),
            code="invalid_feature",
        )


def _find_exclusion_reasons(table: Table, label: tuple[str, ...], labels: pd.Categorical) -> dict[str, str]:
    """Return the reason for each column that is not a feature by default."""
    value_counts = len(table) - table.missing_counts
    min_value_count = max(min(2, len(table)), value_counts.max() / 20)
    reasons = {
        table.columns[j]: _REASON_SPARSE if value_counts[j] else _REASONS_BY_TYPE["empty"]
        for j in np.flatnonzero(value_counts < min_value_count)
    }
    for name in table.examined_columns:
        if name not in label and name not in reasons and (reason := _find_exclusion_reason(table[name], labels)):
            reasons[name] = reason
    return reasons | dict.fromkeys(table.declarations.ignored_columns, _REASON_DECLARED)


def _find_exclusion_reason(column: Column, labels: pd.Categorical) -> str | None:
    if column.inferred_type in _REASONS_BY_TYPE:
        return _REASONS_BY_TYPE[column.inferred_type]
    if column.is_split:
        return _REASON_SPLIT
    if column.numbers is None and len(column.levels) < 2:
        return _REASON_CONSTANT
    return _REASON_LABEL_COPY if _is_label_copy(column, labels) else None


def _is_label_copy(column: Column, labels: pd.Categorical) -> bool:
    """Return whether the column's values rename or merge the classes or, if they are text, subdivide them."""
    class_count = len(labels.categories)
    if class_count < 2 or (column.numbers is not None and not column.has_at_most_levels(class_count)):
        return False
    is_observed = (labels.codes >= 0) & ~column.blank_mask
    level_count = len(column.encoded.labels)
    pairs = column.encoded.codes[is_observed].astype(np.intp) * class_count + labels.codes[is_observed]
    cooccurs = np.bincount(pairs, minlength=level_count * class_count).reshape(level_count, class_count) > 0
    observed_level_count, observed_class_count = cooccurs.any(axis=1).sum(), cooccurs.any(axis=0).sum()
    pair_count = cooccurs.sum()
    min_row_count = max(8, 3 * pair_count)  # fewer rows can agree by chance
    if min(observed_level_count, observed_class_count) < 2 or is_observed.sum() < min_row_count:
        return False
    return bool(pair_count == observed_class_count or (column.numbers is None and pair_count == observed_level_count))
