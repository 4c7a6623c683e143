"""Conversion between raw rows and a model's encoded terms."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gda.core.model import Model
from gda.utils.array_types import Floats
from gda.utils.chunks import compute_block_size
from gda.utils.formatting import join_phrases

type FeatureValue = float | str | None  # A number in the original units, a category level, or None if missing.

_MAX_STANDARD_DEVIATIONS = 1e100


def iter_encoded_blocks(model: Model, X: Any) -> Iterator[tuple[slice, Floats]]:
    """Yield each block's row slice and its encoded terms, (rows, q). Blocks also bound arrays of rows × Gaussians."""
    return model.build_term_matrix(X).iter_blocks(compute_block_size(len(model.terms) + len(model.gaussians.means)))


def clip_extreme_values(model: Model, terms: Floats) -> Floats:
    """Return `terms` clipped so that squared distances stay finite."""
    bound = _MAX_STANDARD_DEVIATIONS * model.standard_deviations.min(axis=0)
    return terms.clip(-bound, bound)


def invert_transform(model: Model, feature: str, terms: Any) -> Any:
    """Return the values `terms` of a numeric `feature` in its original units."""
    return model.transforms[feature].invert_values(terms) if feature in model.transforms else terms


def decode_feature_value(model: Model, case: Floats, feature_index: int) -> FeatureValue:
    """Return one feature of the encoded row `case`, (q,). Fractional indicators give the most probable level."""
    name, terms = model.features[feature_index], case[model.encoding.feature_indices == feature_index]
    if np.isnan(terms).any():
        return None
    if name in model.encoding.categories:
        levels, indicated = model.encoding.categories[name]
        # Levels without an indicator are indistinguishable.
        reference_level = join_phrases((level for level in levels if level not in indicated), "or")
        return [reference_level, *indicated][int(np.argmax([1 - terms.sum(), *terms]))]
    return float(invert_transform(model, name, terms[0]))
