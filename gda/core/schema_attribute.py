"""Carries a `FeatureSchema` and the rows' subjects in `DataFrame.attrs`, from `read_dataset` to `fit` and `validate`.

pandas copies `attrs` to every derived DataFrame, such as `X - X.median()`, so both are checked against the values.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from gda.core.schema import Feature, FeatureSchema
from gda.utils.array_types import Floats, Indices

_ATTRS_KEY = "gda"
_TOLERANCE = 0.2  # the relative change in a column's range or magnitude that is not taken for a change of scale


class _Summary(NamedTuple):
    minimum: float
    maximum: float
    mean_magnitude: float


class _SchemaAttribute(str):
    """A `str`, because pandas and Arrow write `attrs` as JSON in `to_parquet` and `Table.from_pandas`."""

    schema: FeatureSchema
    row_count: int
    summaries: dict[str, _Summary]  # of each numeric feature that has a unit or a missing rule
    subjects: tuple[Indices, Indices] | None = None  # each row's subject index and class index

    def __deepcopy__(self, memo: object) -> Self:
        return self  # immutable, and pandas copies it in every operation


def attach_schema(frame: Any, schema: FeatureSchema) -> None:
    """Store `schema` in the `attrs` of the pandas DataFrame that was parsed with it."""
    attribute = _SchemaAttribute(f"Feature schema {hash(tuple(schema.features_by_name.values())):x}")
    attribute.schema, attribute.row_count = schema, len(frame)
    names = [name for name, feature in schema.features_by_name.items() if _is_scale_dependent(feature)]
    attribute.summaries = {name: _summarize_values(_get_values(frame, name)) for name in names}
    frame.attrs[_ATTRS_KEY] = attribute


def get_attached_features(frame: Any) -> dict[str, Feature]:
    """Return the attached features by name, less the unit and missing rule of any column whose values have changed."""
    attribute = frame.attrs.get(_ATTRS_KEY)
    if not isinstance(attribute, _SchemaAttribute) or not frame.columns.is_unique:
        return {}
    features_by_name = attribute.schema.features_by_name
    features = {name: features_by_name[name] for name in frame.columns.tolist() if name in features_by_name}
    for name, feature in features.items():
        if feature.levels is not None and frame[name].dtype.kind in "fiu":  # it was recoded
            features[name] = Feature(name, feature.column_index)
        elif name in attribute.summaries and not _is_unchanged(frame, feature, attribute):
            features[name] = Feature(name, feature.column_index, decimal=feature.decimal)
    return features


def attach_subjects(frame: Any, subject_indices: Indices, class_indices: Indices) -> None:
    """Store each row's subject, (n,), beside the attached schema. `class_indices` later verify the rows' identity."""
    frame.attrs[_ATTRS_KEY].subjects = subject_indices, class_indices


def get_attached_subjects(X: Any, class_indices: Indices) -> Indices | None:
    """Return the subject of each row of X, (n,), or None unless its index and classes match the attached ones."""
    attribute = getattr(X, "attrs", {}).get(_ATTRS_KEY)
    if not isinstance(attribute, _SchemaAttribute) or attribute.subjects is None:
        return None
    row_indices = X.index.to_numpy()
    if row_indices.dtype.kind not in "iu" or row_indices.min() < 0 or row_indices.max() >= attribute.row_count:
        return None
    subject_indices, attached_classes = (values[row_indices] for values in attribute.subjects)
    is_same_rows = np.array_equal(np.unique(attached_classes, return_inverse=True)[1], class_indices)
    return subject_indices if is_same_rows else None


def _is_scale_dependent(feature: Feature) -> bool:
    return feature.levels is None and (bool(feature.unit) or feature.has_missing_rule)


def _is_unchanged(frame: Any, feature: Feature, attribute: _SchemaAttribute) -> bool:
    """Return whether the column is on its parsed scale. Row subsets and rounded or clipped values are."""
    if frame[feature.name].dtype.kind not in "fiu":
        return False
    values = _get_values(frame, feature.name)
    current, parsed = _summarize_values(values), attribute.summaries[feature.name]
    margin = _TOLERANCE * (parsed.maximum - parsed.minimum)
    is_in_range = not (current.minimum < parsed.minimum - margin or current.maximum > parsed.maximum + margin)
    is_rescaled = abs(current.mean_magnitude - parsed.mean_magnitude) > _TOLERANCE * parsed.mean_magnitude
    is_subset = len(frame) != attribute.row_count
    return is_in_range and (is_subset or not is_rescaled) and not feature.find_missing(values).any()


def _get_values(frame: Any, name: str) -> Floats:
    return frame[name].to_numpy(np.float64, na_value=np.nan)


def _summarize_values(values: Floats) -> _Summary:
    if not len(values := values[~np.isnan(values)]):
        return _Summary(np.nan, np.nan, np.nan)
    return _Summary(float(values.min()), float(values.max()), float(np.abs(values / len(values)).sum()))
