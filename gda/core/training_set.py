"""The validated features and labels that a model is fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gda.core.categories import Levels
from gda.core.feature_matrix import FeatureMatrix
from gda.core.input import read_features
from gda.core.labels import encode_labels
from gda.core.schema import FeatureSchema
from gda.errors import GDAError, Note
from gda.limits import MAX_FEATURES
from gda.utils.array_types import Indices, Labels
from gda.utils.formatting import format_count, format_names, quote_name


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """A feature matrix (n, p) and the class of each row."""

    matrix: FeatureMatrix
    classes: Labels
    class_indices: Indices  # (n,), indices into `classes`
    schema: FeatureSchema | None = None  # None if the columns are plain numbers, matched by position

    @classmethod
    def from_arrays(cls, X: Any, y: Any) -> TrainingSet:
        """Validate and encode `X` (n, p) and `y` (n,), in any form that `gda.fit` accepts.

        Raises `GDAError` if X is empty, exceeds `MAX_FEATURES` or has no usable column, if the lengths differ, or if
        `y` has fewer than two classes.
        """
        matrix, schema = read_features(X)
        if not len(matrix) or not matrix.names:
            raise GDAError(
                f"X is empty: its shape is {len(matrix), len(matrix.names)}. Give at least one row and one feature.",
                code="invalid_shape",
            )
        if len(matrix.names) > MAX_FEATURES:
            raise GDAError(
                f"X has {len(matrix.names):,} features, and the limit is {MAX_FEATURES:,}. Choose fewer.",
                code="limit_exceeded",
            )
        classes, class_indices = encode_labels(y)
        if len(class_indices) != len(matrix):
            raise GDAError(
                f"X has {format_count(len(matrix), 'row')} but y has {format_count(len(class_indices), 'label')}.",
                code="invalid_shape",
            )
        if len(classes) < 2:
            raise GDAError(
                f"There is only one class, {quote_name(classes[0])}. Classification needs at least two.",
                code="invalid_label",
            )
        if not schema.names:
            raise GDAError(
                f"{format_names(matrix.names)} has too many distinct values to be categorical. Choose other columns.",
                code="invalid_feature",
            )
        return cls(matrix.materialize_if_small(), classes, class_indices, schema)

    def take_rows(self, row_indices: Indices) -> TrainingSet:
        """Return the subset `row_indices`. `classes` is unchanged, so a fit needs a row of each class."""
        return replace(self, matrix=self.matrix.take_rows(row_indices), class_indices=self.class_indices[row_indices])

    def take_columns(self, column_indices: Indices) -> TrainingSet:
        return replace(self, matrix=self.matrix.take_columns(column_indices.tolist()))

    @property
    def class_counts(self) -> Indices:
        return np.bincount(self.class_indices, minlength=len(self.classes))

    @cached_property
    def high_cardinality_names(self) -> tuple[str, ...]:
        """The text columns that are excluded for having too many levels, such as identifiers and free text."""
        if self.schema is None or self.schema.names == self.schema.input_names:
            return ()
        used_names = set(self.schema.names)
        return tuple(name for name in self.schema.input_names if name not in used_names)

    def build_schema(self, names: tuple[str, ...], levels: Mapping[str, Levels]) -> FeatureSchema:
        """Return the schema of a model of these rows that uses the features `names`, with these `levels`."""
        return (self.schema or FeatureSchema.from_names(self.matrix.names)).select_features(names, levels)

    @property
    def notes(self) -> tuple[Note, ...]:
        if not self.high_cardinality_names:
            return ()
        names = format_names(self.high_cardinality_names)
        return (Note(f"Excluded {names}: too many distinct values for a categorical feature."),)
