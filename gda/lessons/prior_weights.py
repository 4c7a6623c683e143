"""Unnormalized class priors: rounding, resizing and editing."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from gda.presentation.charts.prior_controls import apply_prior_edit, build_prior_sliders
from gda.presentation.charts.scene import SliderGroup
from gda.utils.array_types import Floats

type Weight = Annotated[float, Meta(ge=1e-6, le=1e3)]

MIN_PRIOR = 0.001


def round_weights(priors: Floats) -> tuple[float, ...]:
    """Round `priors` to 5 significant digits, with a minimum of 1e-6, to keep links short."""
    return tuple(max(float(f"{prior:.5g}"), 1e-6) for prior in priors)


def build_weight_sliders(
    names: Iterable[object], priors: Floats, name: str = "prior", heading: str = "Priors"
) -> SliderGroup:
    """Build prior sliders with the lower bound `MIN_PRIOR`."""
    return build_prior_sliders(names, priors, name, heading, MIN_PRIOR)


def edit_weights(weights: Sequence[float], edit_name: str, value: float, names: Sequence[str]) -> tuple[float, ...]:
    """Return `weights` after the edit `edit_name` from a slider of `build_weight_sliders`."""
    return round_weights(apply_prior_edit(np.divide(weights, sum(weights)), edit_name, value, MIN_PRIOR, names))


def resize_weights(weights: Sequence[float], class_count: int) -> tuple[float, ...]:
    """Truncate `weights` to `class_count`, or pad them with their mean."""
    average = float(f"{sum(weights) / len(weights):.5g}")
    return (*weights[:class_count], *[average] * (class_count - len(weights)))
