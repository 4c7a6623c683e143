"""Encoding of features as terms: one for each numeric feature, and one-hot (dummy) indicators for each category."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from gda.core.categories import Levels, match_levels
from gda.core.feature_matrix import FeatureMatrix
from gda.core.preprocessing.transforms import Transform
from gda.utils.array_types import Floats, Indices, Mask


class Category(NamedTuple):
    levels: Levels  # the levels seen in training; any other is a missing value
    indicator_levels: Levels  # those with an indicator: all but the first, less any that other terms repeat


@dataclass(frozen=True, eq=False)
class Encoding:
    """The map from p features to q numeric terms."""

    features: tuple[str, ...]
    categories: Mapping[str, Category] = field(default_factory=dict)
    transforms: Mapping[str, Transform] = field(default_factory=dict)

    @property
    def levels(self) -> dict[str, Levels]:
        """The levels of each categorical feature."""
        return {name: category.levels for name, category in self.categories.items()}

    @cached_property
    def feature_indices(self) -> Indices:
        """The index of each term's feature, (q,)."""
        if not self.categories:
            return np.arange(len(self.features))
        widths = [
            len(self.categories[name].indicator_levels) if name in self.categories else 1 for name in self.features
        ]
        return np.arange(len(self.features)).repeat(widths)

    @cached_property
    def indicator_mask(self) -> Mask:
        """The mask (q,) of the terms that belong to categories."""
        if not self.categories:
            return np.zeros(len(self.features), dtype=bool)
        return np.array([name in self.categories for name in self.features])[self.feature_indices]

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """Names such as “height”, “log(mass)” and “site: north”."""
        if not (self.categories or self.transforms):
            return self.features
        terms: list[str] = []
        for name in self.features:
            if name in self.categories:
                terms += [f"{name}: {level}" for level in self.categories[name].indicator_levels]
            else:
                terms.append(self.transforms[name].format_formula(name) if name in self.transforms else name)
        return tuple(terms)

    def select_terms(self, term_mask: Mask) -> Encoding:
        """Return the encoding of the terms in `term_mask` (q,)."""
        kept_indices = {self.features[index]: index for index in np.unique(self.feature_indices[term_mask]).tolist()}
        categories = {
            name: Category(
                levels,
                tuple(np.array(indicator_levels, dtype=object)[term_mask[self.feature_indices == kept_indices[name]]]),
            )
            for name, (levels, indicator_levels) in self.categories.items()
            if name in kept_indices
        }
        transforms = {name: transform for name, transform in self.transforms.items() if name in kept_indices}
        return Encoding(tuple(kept_indices), categories, transforms)

    def encode_matrix(self, matrix: FeatureMatrix) -> FeatureMatrix:
        """Return the terms (n, q) of `matrix` (n, p). Each block is encoded when it is read."""
        if not (self.categories or self.transforms):
            return matrix
        tables = {
            name: _build_indicator_table(category, matrix.levels[name]) for name, category in self.categories.items()
        }
        return matrix.map_rows(partial(self._encode_rows, tables), self.terms)

    def _encode_rows(self, indicator_tables: Mapping[str, Floats], matrix: FeatureMatrix) -> Floats:
        raw = matrix.to_array()
        matrix.check_finite(0, raw)
        terms = raw[:, self.feature_indices]
        starts = dict(zip(self.features, self.feature_indices.searchsorted(np.arange(raw.shape[1])), strict=True))
        for name, transform in self.transforms.items():
            terms[:, starts[name]] = transform.transform_values(terms[:, starts[name]])
        for name, table in indicator_tables.items():
            level_indices = np.nan_to_num(terms[:, starts[name]], nan=-1).astype(np.intp)
            terms[:, starts[name] : starts[name] + table.shape[1]] = table[level_indices]
        return terms


def _build_indicator_table(category: Category, input_levels: Levels) -> Floats:
    """Return a row of indicators for each of `input_levels`, and a last row for a missing value."""
    level_indices = match_levels(input_levels, category.levels)[:, None]
    indicators = level_indices == [category.levels.index(level) for level in category.indicator_levels]
    return np.where(np.isnan(level_indices), np.nan, indicators)
