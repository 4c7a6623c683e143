"""The role, inferred type and missing values of each column of a table."""

from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np

from gda.data.column import ColumnType, EncodedLabels
from gda.data.column_options import ColumnOptions, MissingCodes
from gda.data.inference.class_labels import read_labels
from gda.data.inference.features import choose_features, find_feature_candidates
from gda.data.inference.identifiers import find_subject_column
from gda.data.inference.label_column import guess_label
from gda.data.inference.missing_codes import get_declared_codes, resolve_missing_codes
from gda.data.table import Table
from gda.errors import GDAError


class ColumnSummary(NamedTuple):
    name: str
    role: Literal["label", "feature", "left out"]
    type: ColumnType
    gaps: int  # the number of missing values in all table rows, including missing codes
    missing: MissingCodes
    exclusion_reason: str  # such as "as dates or times"; empty unless the column is excluded
    can_be_feature: bool


def summarize_columns(table: Table, column_options: ColumnOptions) -> tuple[ColumnSummary, ...]:
    """Return a summary of every column, even if `build_dataset` rejects `column_options`."""
    resolved_names = {
        field: tuple(table.resolve_name(name) for name in names if name in table)
        for field in ("label", "features")
        if (names := getattr(column_options, field)) is not None
    }
    column_options = column_options.apply_changes(resolved_names)
    label, labels = column_options.label or (), EncodedLabels(np.full(len(table), -1), []).to_categorical()
    with suppress(GDAError):
        label = label or (guess_label(table, column_options.features or ())[0],)
        labels = read_labels(table, label, column_options)[0]
    subject = find_subject_column(table, column_options, label, labels)
    features = choose_features(table, column_options, label, labels, subject)
    missing = resolve_missing_codes(table, [name for name in table.columns if name not in label], column_options)
    missing |= {
        name: codes for name, codes in get_declared_codes(table, column_options).items() if name and name in label
    }
    feature_candidates = set(find_feature_candidates(table, ()))
    types: dict[str, ColumnType] = {name: table[name].inferred_type for name in table.examined_columns}
    types |= {name: "id" for name in (subject.detected, subject.selected) if name in features.exclusion_reasons}
    types |= dict.fromkeys((*features.categories, *label), "category")
    missing_counts = dict(zip(table.columns, table.missing_counts.tolist(), strict=True))
    for name, codes in missing.items():
        missing_counts[name] = int((table[name].blank_mask | table[name].match_codes(codes)).sum())
    return tuple(
        ColumnSummary(
            name,
            "label" if name in label else "left out" if name in features.exclusion_reasons else "feature",
            types.get(name, "number"),
            missing_counts[name],
            missing.get(name, ()),
            features.exclusion_reasons.get(name, ""),
            name in feature_candidates,
        )
        for name in table.columns
    )
