"""Parse the label columns into the class of each row."""

from collections import defaultdict

import numpy as np
import pandas as pd

from gda.core.number_parsing import normalize_code
from gda.data.column import EncodedLabels, normalize_spelling
from gda.data.column_options import ColumnOptions
from gda.data.inference.label_column import build_label_remedies, find_singletons, is_continuous
from gda.data.inference.missing_codes import get_declared_codes, resolve_missing_codes
from gda.data.table import Table
from gda.errors import Change, GDAError, Note, Remedy
from gda.limits import MAX_CLASSES
from gda.utils.formatting import format_count, format_names, quote_name


def read_labels(
    table: Table, names: tuple[str, ...], column_options: ColumnOptions
) -> tuple[pd.Categorical, list[Note]]:
    """Return each row's class from the columns `names`, and notes. The class is missing if any of its cells is.

    Raises `GDAError` if a column is continuous or has too many levels.
    """
    notes: list[Note] = []
    labels, *others = (_read_label_column(table, name, column_options, notes) for name in names)
    for other in others:
        pairs = [f"{a} / {b}" for a in labels.labels for b in other.labels]
        codes = labels.codes.astype(np.int32) * len(other.labels) + other.codes
        labels = EncodedLabels.from_codes(np.where((labels.codes < 0) | (other.codes < 0), -1, codes), pairs)
    return labels.to_categorical(), notes


def build_singleton_remedy(
    table: Table, names: tuple[str, ...], labels: pd.Categorical, column_options: ColumnOptions
) -> Remedy | None:
    """Return a remedy that declares missing the labels that name single unclassified cases, if there are such."""
    singletons = find_singletons(EncodedLabels(labels.codes, labels.categories.tolist())) if len(names) == 1 else []
    if not singletons:
        return None
    codes = (*get_declared_codes(table, column_options).get(names[0], ()), *map(normalize_code, singletons))
    change: Change = {"label": names, "missing": column_options.with_missing(names[0], codes).missing}
    return Remedy(f"Treat the {len(singletons):,} values that occur once as unlabelled", change)


def _read_label_column(table: Table, name: str, column_options: ColumnOptions, notes: list[Note]) -> EncodedLabels:
    column = table[name]
    if is_continuous(column):
        raise GDAError(
            f"{quote_name(name)} is a continuous measurement, with too many different numbers to be classes. "
            "The label must be a column that names each row's class.",
            *build_label_remedies(table, (name,)),
            code="invalid_label",
        )
    if not column.has_at_most_levels(10 * MAX_CLASSES):
        raise GDAError(
            f"{quote_name(name)} has too many different values to be the label: the limit is {MAX_CLASSES} classes.",
            *build_label_remedies(table, (name,)),
            code="limit_exceeded",
        )
    codes, labels = column.encoded
    if table.extra_cells:  # the cells of an overlong row may be shifted, so its label is unreliable
        valid_codes = set(codes[~table.is_overlong].tolist())
        labels = [label if code in valid_codes else "" for code, label in enumerate(labels)]
    counts = dict(zip(labels, np.bincount(codes[codes >= 0], minlength=len(labels)).tolist(), strict=True))

    declared_codes = get_declared_codes(table, column_options).get(name, ())
    labels = ["" if normalize_code(label) in declared_codes else label for label in labels]
    # Codes declared for all columns apply to the features only, since 0 may be a class. So may a detected 9.
    detected_codes = () if declared_codes else resolve_missing_codes(table, [name], ColumnOptions()).get(name, ())
    markers = column.missing_markers
    missing = [
        label for label in labels if label in markers or (label != "9" and normalize_code(label) in detected_codes)
    ]
    if missing and not column_options.na_is_class:
        rows = format_count(sum(counts[label] for label in missing), "row")
        text = f"{format_names(missing)} in {quote_name(name)} counts as missing, which leaves {rows} without a class."
        notes.append(Note(text, Remedy(f"Treat {format_names(missing)} as a class", {"na_is_class": True})))
        labels = ["" if label in missing else label for label in labels]

    spellings = defaultdict(list)
    for label in filter(None, labels):
        spellings[normalize_spelling(label)].append(label)
    if variants := "; ".join([format_names(group) for group in spellings.values() if len(group) > 1][:5]):
        if column_options.merge_case:
            labels = [label and max(spellings[normalize_spelling(label)], key=counts.__getitem__) for label in labels]
            text, remedy = "are merged", Remedy("Keep them apart", {"merge_case": False})
        else:
            text, remedy = "are kept apart", Remedy("Merge them", {"merge_case": True})
        notes.append(
            Note(f"Labels in {quote_name(name)} that differ only by case or a full stop {text}: {variants}.", remedy)
        )
    return EncodedLabels.from_codes(codes, labels)
