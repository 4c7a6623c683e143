"""Detection of a repeated identifier from a column's content, and each row's subject."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from gda.data.column import Column, EncodedLabels, sample_indices
from gda.data.column_options import ColumnOptions
from gda.data.serial_numbers import build_identifier_mask, is_record_number, is_serial_number
from gda.data.table import Table
from gda.errors import GDAError, Note, Remedy
from gda.limits import MAX_LEVELS
from gda.utils.array_types import Floats, Indices
from gda.utils.formatting import format_count, quote_name

HOLD_OUT_ROWS = Remedy("Hold out single rows", {"subject": False})

_MIN_OFFERED_GROUPS = 4
_MIN_GROUPS = 15  # with fewer groups, a column could as well be a category
_MIN_NESTED_GROUPS, _MIN_GROUPS_PER_CLASS = 6, 3  # suffice instead if every group lies in one class
_MAX_SMALL_GROUP_SIZE = 10  # mean rows in a group
_WEAK_CORRELATION, _MODERATE_CORRELATION, _STRONG_CORRELATION, _NEAR_PERFECT_CORRELATION = 0.2, 0.3, 0.6, 0.9
_MIN_Z_SCORE, _MIN_PAIR_COUNT = 4, 10  # for a correlation to be significant
_MAX_DISTINCT_PROPORTION = 0.9
_MIN_CONSECUTIVE_DENSITY = 0.95  # the proportion of the integers in a column's range that occur
_MAX_SIZE_VARIATION = 0.7  # coefficient of variation of the group sizes; those of a count vary more
_MIN_CLASS_CHANGE_RATE = 0.2  # between groups with adjacent values
_MAX_SAMPLED_ROWS, _MAX_SAMPLED_COLUMNS = 1000, 20
_MAX_EXHAUSTIVE_ROWS = 5000  # in a longer table, a non-integer column is tested only if adjacent rows often tie


class SubjectColumn(NamedTuple):
    """The result of subject detection. Each field is a column name or None."""

    selected: str | None = None  # its rows are held out together
    detected: str | None = None  # an identifier by content; no feature by default, even if it is not selected
    offered: str | None = None  # a possible subject column that is not selected


@np.errstate(all="ignore")  # differences and squares of extreme values overflow
def find_subject_column(
    table: Table, column_options: ColumnOptions, label: tuple[str, ...], labels: pd.Categorical
) -> SubjectColumn:
    """Apply `column_options.subject`, and detect a repeated identifier. `labels` has the class of every table row."""
    best: _Grouping | None = None
    for grouping in _find_groupings(table, label, labels.codes):
        if grouping.is_candidate and (best is None or grouping.score > best.score + 0.1):  # a near tie keeps the first
            best = grouping
    candidate = best.name if best else None
    detected = candidate if best and best.is_identifier else None
    if column_options.subject is not None:
        is_valid = column_options.subject and column_options.subject in table
        return SubjectColumn(table.resolve_name(str(column_options.subject)) if is_valid else None, detected)
    requested = (*(column_options.features or ()), *column_options.with_features, *column_options.categories)
    if detected and detected not in {table.resolve_name(name) for name in requested if name in table}:
        return SubjectColumn(detected, detected)
    return SubjectColumn(None, detected, candidate)


def check_subject(table: Table, column_options: ColumnOptions, label: tuple[str, ...]) -> None:
    """Raise `GDAError` if `column_options.subject` names no column, or a column of `label`."""
    if not (name := column_options.subject):
        return
    remedy = Remedy("Detect the subjects", {"subject": None})
    if name not in table:
        raise GDAError(f"There is no column {quote_name(name)} to name the subjects.", remedy, code="unknown_column")
    if table.resolve_name(name) in label:
        raise GDAError(
            f"{quote_name(name)} cannot be both the label and the subject column.", remedy, code="invalid_parameter"
        )


def build_subjects(table: Table, name: str, rows: Indices) -> pd.Categorical:
    """Return the subject of each of `rows`. A row with no value in column `name` is its own subject, "(line 7)"."""
    codes, names = table[name].encoded
    codes, is_blank = codes[rows].astype(np.intp), table[name].blank_mask[rows]
    codes[is_blank] = len(names) + np.arange(is_blank.sum())
    line_names = [f"(line {line})" for line in table.line_numbers[rows[is_blank]].tolist()]
    return EncodedLabels(codes, [*names, *line_names]).select_rows(np.arange(len(rows))).to_categorical()


def build_subject_note(name: str, subjects: pd.Categorical) -> Note:
    count = format_count(len(subjects.categories), "subject")
    text = f"{quote_name(name)} identifies {count}, so it is not a feature, and a subject's rows are held out together."
    return Note(text, HOLD_OUT_ROWS)


def build_subject_offer(name: str) -> Note:
    text = f"{quote_name(name)} repeats. If it identifies subjects, holding out single rows underestimates the error."
    return Note(text, Remedy(f"Hold out each {quote_name(name)}", {"subject": name}))


@dataclass(frozen=True, eq=False)
class _Covariates:
    """The numeric columns on which rows are compared."""

    table: Table
    indices: Indices  # of the columns in the table
    class_indices: Indices  # the class of every table row; -1 if it has none

    @cached_property
    def _statistics(self) -> tuple[Floats, Floats, Floats]:
        """The winsorizing bounds (2, p), class means (K, p) and pooled standard deviations (p,) of sampled rows."""
        rows = np.flatnonzero(self.class_indices >= 0)
        rows = rows[sample_indices(len(rows), _MAX_SAMPLED_ROWS)]
        sample = pd.DataFrame(self.table.values[np.ix_(self.indices, rows)].T)
        bounds = sample.quantile([0.02, 0.98]).to_numpy()
        sample = pd.DataFrame(sample.to_numpy().clip(*bounds))
        means = sample.groupby(self.class_indices[rows]).mean().reindex(range(self.class_indices.max() + 1)).to_numpy()
        deviations = (sample - means[self.class_indices[rows]]).std().to_numpy()
        return bounds, means, np.where(deviations > 1e-9 * (bounds[1] - bounds[0]), deviations, np.nan)

    def compute_residuals(self, rows: Indices, excluded_name: str) -> Floats:
        """Return (len(rows), p) standardized residuals from the class means, with 0 for a missing value."""
        bounds, means, deviations = self._statistics
        values = self.table.values[np.ix_(self.indices, rows)].T.clip(*bounds)
        residuals = (values - means[self.class_indices[rows]]) / deviations
        residuals[~np.isfinite(residuals)] = 0
        return residuals[:, self.indices != self.table.column_indices[excluded_name]]


@dataclass(frozen=True, eq=False)
class _Grouping:
    """The partition of a table's labelled rows by one column's values."""

    table: Table
    name: str
    rows: Indices  # the table indices of the rows that have a label and a value
    groups: Indices  # each row's group; for numbers, in ascending order of value
    class_indices: Indices  # each row's class
    covariates: _Covariates

    @property
    def column(self) -> Column:
        return self.table[self.name]

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.groups)

    @property
    def score(self) -> float:
        """The sort key of candidates. Codes score higher than a measurement that is constant within each subject."""
        identifier_score = (
            2 + (self.column.inferred_type == "id" or self._has_assigned_values) if self.is_identifier else 0
        )
        return identifier_score + 0.5 * self.is_nested + self.correlation

    @cached_property
    def is_identifier(self) -> bool:
        """Whether the evidence suffices to hold out by this column by default."""
        if self.column.inferred_type == "id":
            return self._is_correlated or (not self._is_counter and (self.is_nested or self._is_contiguous))
        return self._has_many_groups and (
            self._is_strongly_dependent
            or (self._is_dependent and self._has_assigned_values)
            or (self._is_designed and self._has_code_names and self._has_assigned_values)
        )

    @property
    def is_candidate(self) -> bool:
        """Whether the column is an identifier, or has enough of the evidence to be offered as one."""
        if self.is_identifier or self.column.inferred_type == "id":
            return self.is_identifier or not self._is_counter
        has_many_groups = len(self.sizes) >= _MIN_GROUPS
        if self.column.numbers is None:
            hints = (self._is_correlated, self._is_designed, self._has_code_names)
            is_unusual_category = sum(hints) >= 2 or (self._is_correlated and has_many_groups)
            return self.is_nested or self._is_strongly_correlated or is_unusual_category
        is_grouped = self._is_contiguous or self.is_nested or self._is_strongly_correlated
        return self.column.is_integer and self._is_dependent and (self._is_balanced or (has_many_groups and is_grouped))

    @property
    def _has_many_groups(self) -> bool:
        return len(self.sizes) >= (_MIN_NESTED_GROUPS if self._subdivides_classes else _MIN_GROUPS)

    @property
    def _subdivides_classes(self) -> bool:
        return self.is_nested and len(self.sizes) >= _MIN_GROUPS_PER_CLASS * len(np.unique(self._group_classes))

    @property
    def _is_strongly_correlated(self) -> bool:
        return self.correlation >= _STRONG_CORRELATION

    @property
    def _is_correlated(self) -> bool:
        return self.correlation >= _WEAK_CORRELATION

    @property
    def _is_dependent(self) -> bool:
        """Whether the rows of a group are alike, or share their class."""
        return self._is_correlated or (self.is_nested and (self._is_balanced or not self._is_thresholded))

    @property
    def _is_strongly_dependent(self) -> bool:
        """Whether the dependence alone identifies subjects, whatever the values are."""
        if len(self.sizes) < _MIN_GROUPS:
            return False
        if self.column.numbers is None:
            return self._subdivides_classes or (self._has_small_groups and self._is_strongly_correlated)
        is_subdivision = self._subdivides_classes and (self._is_strongly_correlated or not self._is_thresholded)
        is_replicated = self._has_small_groups and self.correlation >= _NEAR_PERFECT_CORRELATION
        has_repeats = len(self.rows) >= 2 * len(self.sizes)
        return (is_subdivision or is_replicated) and has_repeats and not self._has_duplicate_rows

    @cached_property
    def _has_assigned_values(self) -> bool:
        """Whether the values look like codes or serial numbers, and not like a category or a measurement."""
        if self.column.numbers is None:
            is_unlike_category = self._has_small_groups or self.is_nested or self._is_strongly_correlated
            return len(self.sizes) > MAX_LEVELS or (self._has_code_names and is_unlike_category)
        if not self.column.is_integer:
            return False
        values = np.unique(self._values)
        is_consecutive = len(values) >= _MIN_CONSECUTIVE_DENSITY * float(np.ptp(values) + 1)
        has_similar_sizes = self.sizes.std() <= _MAX_SIZE_VARIATION * self.sizes.mean()
        is_numbering = is_consecutive and values[0] % 100 <= 1 and has_similar_sizes  # 1, 2, 3 or 101, 102, 103
        # Two subjects with an equal measurement would share a group, and break each of these patterns.
        is_unsorted = len(np.unique(np.sign(np.diff(self.groups)))) == 3
        has_no_collisions = self.is_nested or self._is_balanced or (self._is_contiguous and is_unsorted)
        return bool(
            is_record_number(values)
            or (is_numbering and self.correlation >= _MODERATE_CORRELATION)
            or (has_no_collisions and (is_consecutive or is_serial_number(values)))
        )

    @property
    def _is_thresholded(self) -> bool:
        """Whether the class changes at only a few values, as if it were derived from this column."""
        min_change_count = max(_MIN_CLASS_CHANGE_RATE * len(self.sizes), 2 * len(np.unique(self._group_classes)))
        change_count = int(np.count_nonzero(np.diff(self._group_classes)))
        return self.column.numbers is not None and change_count < min_change_count

    @property
    def _has_small_groups(self) -> bool:
        return len(self.rows) <= _MAX_SMALL_GROUP_SIZE * len(self.sizes)

    @property
    def _is_designed(self) -> bool:
        return self._is_balanced or self._is_contiguous

    @property
    def _has_duplicate_rows(self) -> bool:
        """Whether a group's rows are copies. Every feature groups those, and validation already handles them."""
        anchors, same, _ = self._sampled_residuals
        return not anchors.size or bool((anchors == same).mean() >= (1 if self.column.is_integer else 0.5))

    @cached_property
    def _values(self) -> Floats:
        assert self.column.numbers is not None
        return self.column.numbers[self.rows]

    @cached_property
    def _group_classes(self) -> Indices:
        """The class of each group's last row."""
        group_classes = np.empty(len(self.sizes), np.intp)
        group_classes[self.groups] = self.class_indices
        return group_classes

    @property
    def _is_balanced(self) -> bool:
        """Whether nearly all groups have the same size, as by design, and none is a union of two such groups."""
        size = np.median(self.sizes)
        return bool(size >= 2 and (self.sizes == size).mean() >= 0.75 and self.sizes.max() < 2 * size)

    @property
    def _is_contiguous(self) -> bool:
        """Whether each group's rows are adjacent in the file."""
        return bool(np.count_nonzero(np.diff(self.groups)) < len(self.sizes))

    @property
    def _is_counter(self) -> bool:
        """Whether the values count rows and restart, so that a repeated value need not be a repeated subject."""
        return (
            self.column.numbers is not None
            and not self._is_contiguous
            and bool((np.diff(self._values) == 1).mean() > 0.5)
        )

    @property
    def _has_code_names(self) -> bool:
        """Whether the values are text with a digit, as "P017", or nested consecutive integers from 101, 201, etc."""
        if self.column.numbers is not None:
            first, count = self._values.min(), len(self.sizes)
            return bool(self.is_nested and first > 100 and first % 100 <= 1 and self._values.max() < first + count)
        cells = self.column.to_text(self.rows[sample_indices(len(self.rows), 200)]).to_pylist()
        return sum(any(map(str.isdigit, cell)) for cell in cells) >= 0.9 * len(cells)

    @cached_property
    def is_nested(self) -> bool:
        """Whether groups lie within classes, where random groups would mix them."""
        group_classes = self._group_classes
        mismatch_count = np.count_nonzero(group_classes[self.groups] != self.class_indices)
        impurity = 1 - ((np.bincount(self.class_indices) / len(self.class_indices)) ** 2).sum()
        expected_count = impurity * (len(self.groups) - len(self.sizes))
        has_subgroups = len(self.sizes) > len(np.unique(group_classes))
        return bool(has_subgroups and expected_count >= 4 and mismatch_count <= 0.02 * expected_count)

    @cached_property
    def correlation(self) -> float:
        """The intraclass correlation of the covariates, beyond class and trend; 0 if it is not significant.

        Each sampled row is compared with another row of its group, and with a row of the adjacent group. Adjacent
        values of a measurement have similar rows, so the two distances differ only for an identifier.
        """
        anchors, same, adjacent = self._sampled_residuals
        within, between = (((anchors - other) ** 2).sum(axis=1) for other in (same, adjacent))
        differences = (between - within)[within > 0]  # duplicate rows are no evidence about this column
        count = len(differences)
        if count < _MIN_PAIR_COUNT or differences.mean() <= _MIN_Z_SCORE * differences.std() / np.sqrt(count):
            return 0.0
        variance = (anchors**2).sum(axis=1).mean()
        return float(min(differences.mean() / max(2 * variance, between.mean()), 1))

    @cached_property
    def _sampled_residuals(self) -> list[Floats]:
        """The (n, p) residuals of sampled rows, of other rows of their groups, and of rows of adjacent groups."""
        if not len(self.covariates.indices):
            return [np.empty((0, 0))] * 3
        rng, sizes = np.random.default_rng(0), self.sizes
        order = np.argsort(self.groups.astype(np.min_scalar_type(len(sizes))), kind="stable")  # radix sort if narrow
        starts = np.cumsum(sizes) - sizes
        indices = np.flatnonzero(np.repeat(sizes > 1, sizes))
        indices = indices[sample_indices(len(indices), _MAX_SAMPLED_ROWS)]
        groups = self.groups[order[indices]]
        same = starts[groups] + (indices - starts[groups] + rng.integers(1, sizes[groups])) % sizes[groups]
        adjacent = np.where(groups + 1 < len(sizes), groups + 1, groups - 1)
        triples = order[np.concatenate([indices, same, starts[adjacent] + rng.integers(sizes[adjacent])])]
        return np.split(self.covariates.compute_residuals(self.rows[triples], self.name), 3)


def _has_adjacent_ties(values: Floats) -> bool:
    first_values = values[:_MAX_SAMPLED_ROWS]
    return bool((first_values[1:] == first_values[:-1]).mean() > 0.25)


def _find_groupings(table: Table, label: tuple[str, ...], class_indices: Indices) -> Iterator[_Grouping]:
    """Yield a grouping for each column in which enough values repeat."""
    names = [name for name in table.examined_columns if name not in label]
    indices = np.array([table.column_indices[name] for name in names if table[name].inferred_type == "number"], np.intp)
    covariates = _Covariates(table, indices[sample_indices(len(indices), _MAX_SAMPLED_COLUMNS)], class_indices)
    for name in names:
        column = table[name]
        if (
            column.inferred_type in ("date", "empty")
            or column.is_split
            or column.has_at_most_levels(_MIN_OFFERED_GROUPS - 1)
        ):
            continue
        if column.numbers is None:
            rows = np.flatnonzero((class_indices >= 0) & ~column.blank_mask)
            groups, values = pd.factorize(column.to_text(rows).to_pandas())
        elif column.is_integer or len(table) <= _MAX_EXHAUSTIVE_ROWS or _has_adjacent_ties(column.numbers):
            rows = np.flatnonzero((class_indices >= 0) & build_identifier_mask(column.numbers))
            if np.count_nonzero(np.diff(np.sort(column.numbers[rows]))) > _MAX_DISTINCT_PROPORTION * len(rows):
                continue  # sorting is much faster than factorizing so many values
            groups, values = pd.factorize(column.numbers[rows], sort=True)
        else:
            continue
        if (
            _MIN_OFFERED_GROUPS <= len(values) <= _MAX_DISTINCT_PROPORTION * len(rows)
            and 2 * len(rows) >= (class_indices >= 0).sum()
        ):
            yield _Grouping(table, name, rows, groups, class_indices[rows], covariates)
