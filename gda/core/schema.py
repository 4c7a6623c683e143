"""The feature schema: each feature's levels, number format, unit and missing codes, by which new rows are parsed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from gda.core.categories import Levels
from gda.utils.array_types import Floats, Mask

PERCENT = "%"


class Feature(NamedTuple):
    """The source column of one feature. It is categorical if it has `levels`, and numeric otherwise."""

    name: str
    column_index: int  # in the source file, from 0
    levels: Levels | None = None
    decimal: str | None = None  # "." or ","; None if the table did not show it
    thousands: str | None = None  # the other mark; None if the values are too small to be written with one
    unit: str = ""  # as written in the cells, such as "kg", "$" or "%"
    percent_points: bool = False  # 12% is 12, and not 0.12
    missing_codes: tuple[float | str, ...] = ()
    missing_ranges: tuple[tuple[float, float], ...] = ()  # inclusive bounds
    accepts_level_indices: bool = False  # 0 and 1 stand for the two levels, as in a version 1 model file

    @property
    def is_proportion(self) -> bool:
        """Whether the cells are percentages that are parsed to proportions."""
        return self.unit == PERCENT and not self.percent_points

    @property
    def has_missing_rule(self) -> bool:
        return bool(self.missing_codes or self.missing_ranges)

    def find_missing(self, values: Floats) -> Mask:
        """Return a mask of the `values` that are a missing code or lie in a missing range."""
        missing_mask = np.isin(values, [code for code in self.missing_codes if not isinstance(code, str)])
        for lower, upper in self.missing_ranges:
            missing_mask |= (values >= lower) & (values <= upper)
        return missing_mask


@dataclass(frozen=True)
class FeatureSchema:
    """The features of a table or a model. `schema[name]` is a `Feature`."""

    input_names: tuple[str, ...]  # every column that the fit was given
    names: tuple[str, ...]  # the columns that the model uses
    by_name: bool = False  # whether a DataFrame's columns are matched by name instead of by position
    features_by_name: Mapping[str, Feature] = field(default_factory=dict)  # any other feature is a plain number

    @classmethod
    def from_names(cls, names: tuple[str, ...], by_name: bool = False) -> FeatureSchema:
        return cls(names, names, by_name)

    @classmethod
    def from_features(cls, features: Iterable[Feature]) -> FeatureSchema:
        features_by_name = {feature.name: feature for feature in features}
        return cls(tuple(features_by_name), tuple(features_by_name), True, features_by_name)

    def __getitem__(self, name: str) -> Feature:
        return self.features_by_name.get(name) or Feature(name, self._input_indices[name])

    @cached_property
    def _input_indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.input_names)}

    @cached_property
    def levels(self) -> dict[str, Levels]:
        """The levels of each categorical feature."""
        return {name: feature.levels for name, feature in self.features_by_name.items() if feature.levels is not None}

    @cached_property
    def features_with_missing_rule(self) -> tuple[Feature, ...]:
        """The numeric features that have missing codes or ranges."""
        return tuple(
            feature for feature in self.features_by_name.values() if feature.has_missing_rule and feature.levels is None
        )

    def select_features(self, names: tuple[str, ...], levels: Mapping[str, Levels]) -> FeatureSchema:
        """Return the schema of a model that uses only `names`, and only these `levels` of its categorical features."""
        if names == self.names and levels == self.levels:
            return self
        features_by_name = {name: self.features_by_name[name] for name in names if name in self.features_by_name}
        features_by_name |= {
            name: self[name]._replace(levels=observed_levels) for name, observed_levels in levels.items()
        }
        return replace(self, names=names, features_by_name=features_by_name)


@lru_cache(maxsize=8)
def generate_names(column_count: int) -> tuple[str, ...]:
    """Return x1, x2, … for columns that have no names."""
    return tuple(f"x{number}" for number in range(1, column_count + 1))
