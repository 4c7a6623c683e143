"""Assignment of rows to folds: stratified, grouped by subject or duplicate, predefined, or leave-one-out."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from gda.core.feature_matrix import FeatureMatrix
from gda.core.labels import is_missing
from gda.core.training_set import TrainingSet
from gda.errors import GDAError, Note
from gda.model_selection.duplicates import find_duplicate_groups
from gda.utils.array_types import Indices
from gda.utils.formatting import format_count

NO_FOLD = -1  # Fold label of a row that is never held out.


@dataclass(frozen=True, eq=False)
class Splitter:
    """A validation scheme. The default is leave-one-out where it has a closed form, otherwise stratified k-fold."""

    folds: Any = None  # A fold count, or each row's fold label.
    subjects: Any = None  # Each row's subject; those of `test_set`, if it is given.
    test_set: tuple[Any, Any] | None = None  # (X, y) of a separate test set.
    duplicate_count: int = 0  # Rows that are copies of earlier rows. If any, `subjects` are the merged groups.
    groups_are_duplicates: bool = False  # True if `subjects` are only groups of duplicates.

    @property
    def notes(self) -> tuple[Note, ...]:
        if not self.duplicate_count:
            return ()
        effect = "do not count as independent rows" if self.test_set else "are held out together with their originals"
        count = format_count(self.duplicate_count, "duplicate row")
        return (Note(f"Found {count}, more than chance explains. Duplicates {effect}."),)

    def group_duplicates(self, training_set: TrainingSet) -> Splitter:
        """Return a splitter that groups the duplicates in `training_set`, unless `folds` fixes each row's fold."""
        if not isinstance(self.folds, Integral | None) or self.is_leave_one_out(len(training_set.class_indices)):
            return self
        features = tuple(name for name in training_set.matrix.names if name not in training_set.high_cardinality_names)
        return self.group_duplicate_rows(training_set.matrix.select_columns(features), training_set.class_indices)

    def group_duplicate_rows(self, matrix: FeatureMatrix, class_indices: Indices) -> Splitter:
        """Return a splitter whose `subjects` are merged so that duplicate rows of `matrix` share one."""
        subjects, groups = encode_groups(self.subjects, len(matrix)), find_duplicate_groups(matrix, class_indices)
        if groups is None:
            return replace(self, subjects=subjects)
        duplicate_count = len(groups) - int(groups.max()) - 1
        if subjects is None:
            return replace(self, subjects=groups, duplicate_count=duplicate_count, groups_are_duplicates=True)
        merged = _merge_groups(subjects, groups)
        if merged.max() == subjects.max():  # All the duplicates are within subjects.
            return replace(self, subjects=subjects)
        return replace(self, subjects=merged, duplicate_count=duplicate_count)

    def is_leave_one_out(self, row_count: int) -> bool:
        """Return whether `folds` explicitly requests leave-one-out for `row_count` rows."""
        if self.subjects is not None or self.folds is None:
            return False
        if isinstance(self.folds, Integral):
            return int(self.folds) >= row_count
        return bool(np.array_equal(self.folds, np.arange(row_count)))

    def assign_folds(
        self, class_indices: Indices, subjects: Indices | None, default_fold_count: int
    ) -> tuple[Indices, str]:
        """Return each row's fold, (n,), and the name of the method.

        `subjects` are `self.subjects` after `encode_groups`. Raises `GDAError` if `folds` is invalid.
        """
        if self.folds is not None and not isinstance(self.folds, Integral):
            folds = _parse_fold_labels(self.folds, subjects, len(class_indices))
            return folds, f"{len(np.unique(folds[folds != NO_FOLD]))} given folds"
        fold_count = default_fold_count if self.folds is None else int(self.folds)
        folds = assign_stratified_folds(class_indices, subjects, fold_count)
        if subjects is None or self.groups_are_duplicates:
            method = (
                f"stratified {fold_count}-fold cross-validation" if fold_count < len(class_indices) else "leave-one-out"
            )
        else:
            method = (
                "leave-one-subject-out"
                if fold_count > subjects.max()
                else f"{fold_count}-fold cross-validation by subject"
            )
        return folds, f"{method} (duplicate rows held out together)" if self.duplicate_count else method


def _merge_groups(first: Indices, second: Indices) -> Indices:
    """Return each row's connected component, where rows are connected by a shared `first` or `second` group."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = int(first.max()) + 1
    node_count = offset + int(second.max()) + 1
    edges = coo_array((np.ones(len(first), dtype=bool), (first, offset + second)), shape=(node_count, node_count))
    return connected_components(edges, directed=False)[1][first].astype(np.intp)


def encode_groups(groups: Any, row_count: int, group_kind: str = "subject") -> Indices | None:
    """Return each row's group as a consecutive index from 0, (row_count,), or None if `groups` is None.

    Raises `GDAError`, worded with `group_kind`, if `groups` has the wrong shape or a missing value.
    """
    if groups is None:
        return None
    shape_error = GDAError(
        f"{group_kind}s must give one {group_kind} for each of the {format_count(row_count, 'row')}.",
        code="invalid_shape",
    )
    try:
        labels = groups.tolist() if hasattr(groups, "tolist") else list(groups)
        unique_labels = dict.fromkeys(labels)
    except TypeError as error:
        raise shape_error from error
    if len(labels) != row_count or isinstance(groups, str):
        raise shape_error
    if any(map(is_missing, unique_labels)):
        row_number = next(row_number for row_number, label in enumerate(labels, 1) if is_missing(label))
        raise GDAError(
            f"Row {row_number:,} has no {group_kind}. Fill it in or leave the row out.", code="invalid_value"
        )
    index_by_label = {label: index for index, label in enumerate(unique_labels)}
    return np.fromiter(map(index_by_label.__getitem__, labels), np.intp, row_count)


def assign_stratified_folds(
    class_indices: Indices, subjects: Indices | None, fold_count: int, seed: int = 0
) -> Indices:
    """Return each row's fold, (n,). Subjects, or single rows, are shuffled and assigned round-robin by class.

    Raises `GDAError` if `fold_count` is below 2.
    """
    if fold_count < 2:
        raise GDAError(f"folds must be at least 2; got {fold_count}.", code="invalid_parameter")
    groups = np.arange(len(class_indices)) if subjects is None else subjects
    strata = np.zeros(groups.max() + 1, dtype=class_indices.dtype)
    strata[groups] = class_indices
    order = np.random.default_rng(seed).permutation(len(strata))
    group_folds = np.empty_like(order)
    group_folds[order[strata[order].argsort(kind="stable")]] = np.arange(len(order)) % fold_count
    return group_folds[groups]


def compute_test_indices(
    folds: Indices, class_indices: Indices, subjects: Indices | None, min_class_count: int
) -> list[Indices]:
    """Return the held-out row indices of each non-empty fold.

    A row and its subject stay in training if the fold would leave its class with fewer than `min_class_count` rows.
    """
    order = np.flatnonzero(folds != NO_FOLD)
    order = order[folds[order].argsort(kind="stable")]
    class_counts, test_indices = np.bincount(class_indices), list[Indices]()
    for row_indices in np.split(order, np.flatnonzero(np.diff(folds[order])) + 1):
        is_required = (
            class_counts - np.bincount(class_indices[row_indices], minlength=len(class_counts)) < min_class_count
        )[class_indices[row_indices]]
        if subjects is not None:
            is_required = np.isin(subjects[row_indices], subjects[row_indices[is_required]])
        if not is_required.all():
            test_indices.append(row_indices[~is_required])
    return test_indices


def sample_stratified_rows(class_indices: Indices, sample_size: float) -> Indices:
    """Return about `sample_size` sorted row indices with the class proportions kept, and at least 10 per class.

    A class with fewer than 10 rows is kept whole.
    """
    if len(class_indices) <= sample_size:
        return np.arange(len(class_indices))
    rng = np.random.default_rng(0)
    class_rows = (np.flatnonzero(class_indices == k) for k in range(int(class_indices.max()) + 1))
    class_samples = (
        (rows, min(len(rows), max(round(len(rows) * sample_size / len(class_indices)), 10))) for rows in class_rows
    )
    return np.sort(np.concatenate([rng.choice(rows, count, replace=False) for rows, count in class_samples]))


def _parse_fold_labels(fold_labels: Any, subjects: Indices | None, row_count: int) -> Indices:
    folds = encode_groups(fold_labels, row_count, "fold")
    assert folds is not None
    # Integer labels are kept, and negative ones become `NO_FOLD`.
    if all(isinstance(label, Real) and label % 1 == 0 for label in set(fold_labels)):
        folds = np.asarray(fold_labels).astype(np.intp).clip(min=NO_FOLD)
    if subjects is not None:
        subject_folds = folds[np.unique(subjects, return_index=True)[1]]
        if (is_inconsistent := folds != subject_folds[subjects]).any():
            raise GDAError(
                f"The folds split the subject of row {is_inconsistent.argmax() + 1:,}. Give a subject's rows one fold.",
                code="invalid_parameter",
            )
    return folds
