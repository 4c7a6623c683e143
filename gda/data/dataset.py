"""`read_dataset`: build the features, labels and subjects of a table, with notes on each assumption and exclusion."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from gda.core.number_parsing import is_number
from gda.core.schema_attribute import attach_subjects
from gda.data.cases import Cases, Codings, describe_cell_error, match_cases
from gda.data.column import Column, EncodedLabels, normalize_spelling, normalize_text
from gda.data.column_options import ColumnNames, ColumnOptions, MissingCodes
from gda.data.column_summary import ColumnSummary, summarize_columns
from gda.data.inference.class_labels import build_singleton_remedy, read_labels
from gda.data.inference.features import (
    FeatureColumns,
    build_feature_notes,
    check_features,
    choose_features,
    find_feature_candidates,
)
from gda.data.inference.identifiers import (
    build_subject_note,
    build_subject_offer,
    build_subjects,
    check_subject,
    find_subject_column,
)
from gda.data.inference.label_column import (
    build_label_guess_notes,
    build_label_remedies,
    find_label_candidates,
    guess_label,
)
from gda.data.inference.label_leakage import build_separation_notes
from gda.data.inference.missing_codes import build_missing_code_notes, resolve_missing_codes
from gda.data.missing_value_notes import build_invalid_cell_notes, build_missing_value_notes, count_missing_by_class
from gda.data.parse_options import SEPARATORS, ParseOptions
from gda.data.readers.dispatch import Source
from gda.data.readers.separator import split_line
from gda.data.table import Table, read_table
from gda.errors import Change, GDAError, Note, Remedy
from gda.limits import MAX_CLASSES
from gda.utils.array_types import Indices
from gda.utils.formatting import format_count, format_names, quote_name
from gda.utils.summary import MAX_SUMMARY_ROWS, Summarized, Summary, describe_truncation

_KEEP_INCOMPLETE_ROWS = Remedy("Keep the rows with missing values", {"gaps": "keep"})


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Summarized):
    """The training data of a table. docs/data.md describes the public attributes."""

    X: pd.DataFrame  # floats, with NaN for a missing value, and categoricals of strings
    y: pd.Categorical
    label: tuple[str, ...]
    runners_up: tuple[str, ...]  # other likely labels, if the guess is uncertain
    notes: tuple[Note, ...]
    table: Table
    column_options: ColumnOptions
    row_indices: Indices  # the table index of each row of X
    unlabelled: Indices  # the table indices of the rows without a label
    codings: Codings
    missing: Mapping[str, MissingCodes]
    labels: pd.Categorical  # the class of every table row, including the excluded ones
    subject: str | None  # the column that identifies the subjects
    subjects: pd.Categorical | None  # the subject of each row of X
    offered_subject: str | None  # a column that may identify subjects, if `subject` is None
    leakage_notes: tuple[Note, ...]  # the subset of `notes` on possible bias in the held-out error
    _row_errors: pd.DataFrame | None

    def _build_summary(self) -> Summary:
        counts = self.y.value_counts().head(MAX_SUMMARY_ROWS)
        table = [[str(name), f"{count:,}", f"{count / len(self.y):.1%}"] for name, count in counts.items()]
        sentences = [
            f"Label: {format_names(self.label)}.",
            f"Features: {format_names(self.features)}.",
            *describe_truncation(len(self.y.categories), MAX_SUMMARY_ROWS, "classes"),
        ]
        title = f"Data set: {format_count(len(self.y), 'row')} and {format_count(len(self.features), 'feature')}"
        return Summary(title, sentences, [["Class", "Rows", "Proportion"], *table], self.notes)

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(self.X.columns.tolist())

    @cached_property
    def columns(self) -> tuple[ColumnSummary, ...]:
        """A summary of every table column, including the excluded ones."""
        return summarize_columns(self.table, self.column_options)

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """Missing-value counts: a row for each feature that has any, and a column for each class."""
        return count_missing_by_class(self.X, self.y)

    @property
    def numbers_only_remedy(self) -> Remedy | None:
        """The remedy that excludes text features, if some features are categorical and some are numeric."""
        return _build_numbers_only_remedy(self.table, self.column_options, self.features) if self.codings else None

    @property
    def label_choices(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*find_label_candidates(self.table), *self.label]))

    @property
    def feature_choices(self) -> tuple[str, ...]:
        return find_feature_candidates(self.table, self.label)

    @property
    def class_choices(self) -> tuple[str, ...]:
        """All classes, including the excluded ones."""
        return tuple(self.labels.categories)

    def left_out(self) -> pd.DataFrame:
        """Return the line, column, cell and reason of every table row that is not in X."""
        accounted_rows = (
            self.row_indices if self._row_errors is None else np.append(self.row_indices, self._row_errors.index)
        )
        rows = np.setdiff1d(np.arange(len(self.table)), accounted_rows, assume_unique=True)
        first, *others = (self.table[name].to_text(rows).to_pandas() for name in self.label)
        label_exclusions = {
            "line": self.table.line_numbers[rows],
            "column": " / ".join(self.label),
            "cell": first.str.cat(others, sep=" / ") if others else first,
            "reason": np.where(self.labels.codes[rows] < 0, "no label", "class left out"),
        }
        return pd.concat([self._row_errors, pd.DataFrame(label_exclusions)]).sort_values("line", ignore_index=True)


def read_dataset(
    source: Source,
    label: ColumnNames | None = None,
    features: ColumnNames | None = None,
    *,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip: int | None = None,
    units_row: bool | None = None,
    turned: bool | None = None,
    percent_points: bool = False,
    without_features: ColumnNames = (),
    without_classes: ColumnNames = (),
    na_is_class: bool = False,
    merge_case: bool = False,
    with_features: ColumnNames = (),
    categories: ColumnNames = (),
    numbers_only: bool = False,
    gaps: Literal["keep", "drop"] = "keep",
    missing: Iterable[Any] | Mapping[str, Iterable[float | str]] | None = None,
    subject: str | Literal[False] | None = None,
) -> Dataset:
    """Read a table, and select its label and features. An option that is None is inferred.

    source: a path, bytes, a binary file or a DataFrame.
    label: the column of classes, or two columns whose combinations are the classes.
    features: all the feature columns.

    docs/data.md describes the keyword options. Returns a `Dataset`, whose `notes` list each assumption and exclusion.
    Raises `GDAError` if the source is unreadable, an option is invalid, or there is no usable label or feature.

    >>> data = read_dataset(b"width;group\\n0,4;a\\n0,6;a\\n2,5;b\\n2,9;b\\n")
    >>> data.X["width"].tolist(), list(data.y)
    ([0.4, 0.6, 2.5, 2.9], ['a', 'a', 'b', 'b'])
    """
    parse_options = ParseOptions(encoding, sheet, separator, decimal, header, skip, units_row, turned, percent_points)
    option_values: tuple[Any, ...] = (label, features, without_features, without_classes, na_is_class, merge_case)
    option_values += (with_features, categories, numbers_only, gaps, missing, subject)
    return build_dataset(read_table(source, parse_options), ColumnOptions(*option_values))


def build_dataset(table: Table, column_options: ColumnOptions = ColumnOptions()) -> Dataset:  # noqa: B008 (immutable)
    """Build a `Dataset` from a parsed table. A raised `GDAError` keeps only the remedies that succeed."""
    _check_table(table)
    try:
        return _build_dataset(table, column_options)
    except GDAError as error:
        error.remedies = tuple(
            remedy for remedy in error.remedies if _is_effective_remedy(table, column_options, remedy)
        )
        raise


def _is_effective_remedy(table: Table, column_options: ColumnOptions, remedy: Remedy) -> bool:
    """Return whether `remedy` gives a dataset. One that changes parse options is untestable here, and is accepted."""
    try:
        if remedy.is_applicable(column_options):
            _build_dataset(table, column_options.apply_changes(remedy.change))
    except GDAError:
        return False
    return True


def _build_dataset(table: Table, column_options: ColumnOptions) -> Dataset:
    _check_names(table, column_options)
    label, runners_up, notes = _resolve_label(table, column_options)
    labels, label_notes = read_labels(table, label, column_options)
    notes += label_notes
    unlabelled = np.flatnonzero((labels.codes < 0) & ~table.is_overlong)
    if len(unlabelled):
        text = f"{format_count(len(unlabelled), 'row')} with no label in {format_names(label)}"
        notes.append(
            Note(f"Not fitted, but kept for prediction: {text}, from line {table.line_numbers[unlabelled[0]]:,}.")
        )
    is_excluded_class = labels.categories.isin([normalize_text(name) for name in column_options.without_classes])
    if is_excluded_class.any():
        notes.append(Note(f"Classes left out: {format_names(labels.categories[is_excluded_class])}."))
    # Overlong rows are included here so that they are listed among the row errors.
    is_included = np.append(~is_excluded_class, False).take(labels.codes) | table.is_overlong
    rows = np.flatnonzero(is_included).astype(np.int32)
    y = _select_labels(labels, rows)
    _check_classes(table, label, y, column_options, notes)

    check_subject(table, column_options, label)
    subject = find_subject_column(table, column_options, label, labels)
    features = choose_features(table, column_options, label, labels, subject)
    if not features.names:
        raise _build_no_features_error(table, label, column_options)
    check_features(table, features, label)
    missing = resolve_missing_codes(table, features.names, column_options)
    notes += build_feature_notes(table, column_options, features)
    notes += build_missing_code_notes(table, features.names, column_options)

    cases, row_errors = _build_cases(table, features, rows, missing), None
    notes += build_invalid_cell_notes(cases)
    is_excluded = table.is_overlong[rows]
    if column_options.gaps == "drop":
        is_excluded = is_excluded | cases.missing_mask.any(axis=1)
    if is_excluded.any():
        row_errors = cases.find_row_errors(is_excluded)
        rows, original_y = rows[~is_excluded], y
        y = _select_labels(labels, rows)
        notes += _build_excluded_row_notes(row_errors, original_y, y, column_options)
        del cases  # before its replacement is allocated
        cases = _build_cases(table, features, rows, missing)
    X = cases.X
    notes += build_missing_value_notes(cases, y)
    if features.categories:
        text = f"Taken as categories: {format_names(features.categories)}."
        notes += [
            Note(text, _build_numbers_only_remedy(table, column_options, features.names)),
            *_build_spelling_notes(cases.schema.levels),
        ]
    subjects, leakage_notes = None, []
    if subject.selected:
        subjects = build_subjects(table, subject.selected, rows)
        attach_subjects(X, subjects.codes, y.codes)
        leakage_notes.append(build_subject_note(subject.selected, subjects))
    elif subject.offered:
        leakage_notes.append(build_subject_offer(subject.offered))
    leakage_notes += build_separation_notes(X, y, subjects)
    all_notes = (*leakage_notes, *table.notes, *notes)
    return Dataset(
        X,
        y,
        label,
        runners_up,
        all_notes,
        table,
        column_options,
        rows,
        unlabelled,
        cases.schema.levels,
        missing,
        labels,
        subject.selected,
        subjects,
        subject.offered,
        tuple(leakage_notes),
        row_errors,
    )


def _resolve_label(table: Table, column_options: ColumnOptions) -> tuple[tuple[str, ...], tuple[str, ...], list[Note]]:
    """Return the label columns and, if the label is guessed, the runners-up and a note."""
    if not column_options.label:
        best, runners_up = guess_label(table, {*map(table.resolve_name, column_options.features or ())})
        return (best,), runners_up, build_label_guess_notes(table, best, runners_up)
    label = tuple(dict.fromkeys(map(table.resolve_name, column_options.label)))
    if len(label) > 2:
        remedy = Remedy("Use the first two", {"label": label[:2]})
        text = f"label must name two columns at most; got {format_names(label)}."
        raise GDAError(text, remedy, code="invalid_label")
    return label, (), []


def _build_cases(table: Table, features: FeatureColumns, rows: Indices, missing: Mapping[str, MissingCodes]) -> Cases:
    codings = {name: _find_levels(table[name], rows, missing.get(name, ())) for name in features.categories}
    return match_cases(table, features.names, codings, None if len(rows) == len(table) else rows, missing)


def _find_levels(column: Column, rows: Indices, codes: MissingCodes) -> tuple[str, ...]:
    """Return the non-missing levels of `column` that occur in `rows`."""
    observed_rows = rows[~(column.blank_mask | column.match_codes(codes))[rows]]
    return tuple(column.encoded.select_rows(observed_rows).labels)


def _select_labels(labels: pd.Categorical, rows: Indices) -> pd.Categorical:
    return EncodedLabels(labels.codes, labels.categories.tolist()).select_rows(rows).to_categorical()


def _build_spelling_notes(codings: Codings) -> list[Note]:
    """Return a note on levels that may be spelling variants. They are not merged: AA and Aa are two genotypes."""
    spellings = defaultdict(list)
    for name, levels in codings.items():
        for level in levels:
            spellings[name, normalize_spelling(level)].append(level)
    variants = [
        f"{format_names(group)} in {quote_name(name)}" for (name, _), group in spellings.items() if len(group) > 1
    ]
    return [Note(f"Values that are spelt almost alike are kept apart: {'; '.join(variants[:5])}.")] if variants else []


def _build_numbers_only_remedy(table: Table, column_options: ColumnOptions, features: tuple[str, ...]) -> Remedy | None:
    numeric_features = dict.fromkeys(name for name in features if table.numeric_mask[table.column_indices[name]])
    change: Change = {
        "numbers_only": True,
        "categories": (),
        "features": None if column_options.features is None else tuple(numeric_features),
        "with_features": tuple(name for name in column_options.with_features if name in numeric_features),
    }
    return Remedy("Use numbers only", change) if numeric_features else None


def _check_table(table: Table) -> None:
    if len(table.columns) == 1:
        [name], remedies = table.columns, []
        cell = table[name].to_text(np.arange(1))[0].as_py() or ""
        for title, separator in SEPARATORS.items():
            if (
                separator != table.layout.separator
                and separator in cell
                and any(map(is_number, split_line(cell, separator)))
            ):
                remedies.append(Remedy(f"Separator: {title}", {"separator": separator}))
        raise GDAError(
            f"The table has only one column, {quote_name(name)}. It needs a label and at least one feature. "
            "If it has more, check the separator.",
            *remedies[:1],
            code="invalid_layout",
        )


def _check_names(table: Table, column_options: ColumnOptions) -> None:
    """Raise `GDAError` for an unknown column in an option that would otherwise ignore it silently."""
    for field in ("with_features", "categories", "missing"):
        entries = getattr(column_options, field)
        names = [name for name, _ in entries] if field == "missing" else entries
        if missing_names := [name for name in names if name is not None and name not in table]:
            valid_entries = tuple(
                entry for entry, name in zip(entries, names, strict=True) if name not in missing_names
            )
            text = (
                f"There is no column {format_names(missing_names)}. The columns are {format_names(table.columns, 12)}."
            )
            raise GDAError(
                text,
                Remedy(f"Forget {format_names(missing_names)}", cast(Change, {field: valid_entries})),
                code="unknown_column",
            )


def _check_classes(
    table: Table, label: tuple[str, ...], labels: pd.Categorical, column_options: ColumnOptions, notes: list[Note]
) -> None:
    classes = labels.categories
    singleton_remedy = build_singleton_remedy(table, label, labels, column_options)
    if len(classes) > MAX_CLASSES:
        text = f"{format_names(label)} gives {len(classes):,} classes, and the limit is {MAX_CLASSES}."
        remedies = [*filter(None, [singleton_remedy]), *build_label_remedies(table, label)]
        raise GDAError(f"{text} Choose another label.", *remedies, code="limit_exceeded")
    if singleton_remedy:
        notes.append(
            Note(f"Most values of {format_names(label)} occur once, so they may not be classes.", singleton_remedy)
        )
    if len(classes) < 2:
        description = f"only one class, {quote_name(classes[0])}" if len(classes) else "no class in any row"
        remedies = [note.remedy for note in notes if note.remedy and note.remedy.change.keys() == {"na_is_class"}]
        raise GDAError(
            f"{format_names(label)} has {description}. At least two classes are needed"
            + (": leave fewer out." if column_options.without_classes else "."),
            *remedies,
            *build_label_remedies(table, label),
            code="invalid_label",
        )


def _build_no_features_error(table: Table, label: tuple[str, ...], column_options: ColumnOptions) -> GDAError:
    choices = tuple(
        name for name in find_feature_candidates(table, label) if name not in column_options.without_features
    )
    remedies = [Remedy(f"Use {format_names(choices, 3)}", {"features": choices})] if choices else []
    if column_options.features is not None or column_options.without_features:
        return GDAError("No feature is chosen. Choose at least one.", *remedies, code="invalid_feature")
    others = [name for name in table.columns if name not in label]
    return GDAError(
        f"There is no column of measurements to use as a feature among {format_names(others)}. "
        "If there should be, check the separator, the header and the decimal mark.",
        *remedies,
        code="invalid_feature",
    )


def _build_excluded_row_notes(
    row_errors: pd.DataFrame,
    original_labels: pd.Categorical,
    remaining_labels: pd.Categorical,
    column_options: ColumnOptions,
) -> list[Note]:
    """Return notes on the excluded rows and on the classes that lose all rows; raise if fewer than two remain."""
    displayed_errors = row_errors.drop_duplicates(["column", "cell"]).head(5).itertuples(index=False)
    examples = "; ".join(
        f"on line {line:,}, {describe_cell_error(*row_error)}" for line, *row_error in displayed_errors
    )
    remedies = [_KEEP_INCOMPLETE_ROWS] if column_options.gaps == "drop" else []
    notes = [Note(f"Left out {format_count(len(row_errors), 'row')}: {examples}.", *remedies)]
    if empty_classes := [name for name in original_labels.categories if name not in remaining_labels.categories]:
        column = row_errors["column"].mode()[0]
        text = f"No complete row is left in {format_names(empty_classes)}, mostly for {quote_name(column)}."
        if len(remaining_labels.categories) < 2:
            raise GDAError(text, *remedies, code="too_few_rows")
        notes.append(Note(text, *remedies))
    return notes
