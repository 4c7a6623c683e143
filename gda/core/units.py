"""Checks that the units of new rows are those of the training rows."""

from collections.abc import Callable

import numpy as np

from gda.core.feature_matrix import FeatureMatrix
from gda.core.schema import PERCENT, Feature
from gda.errors import GDAError, Remedy
from gda.utils.array_types import Floats
from gda.utils.formatting import quote_name

MAX_MAGNITUDE_RATIO = 10  # the geometric midpoint of the two possible scales, 1 and 100


def check_unit(
    model_feature: Feature, parsed_feature: Feature, matrix: FeatureMatrix, compute_magnitudes: Callable[[str], Floats]
) -> None:
    """Raise `GDAError` if a column of `matrix`, parsed as `parsed_feature`, is not in the unit of `model_feature`.

    12% may be stored as 0.12 or 12, and a number without a percent sign does not show which. So if only one of the two
    tables has percent signs, the values must agree with `compute_magnitudes(name)`, the feature's magnitude in each
    class (K,).
    """
    if (
        model_feature.unit
        and parsed_feature.unit
        and _normalize_unit(model_feature.unit) != _normalize_unit(parsed_feature.unit)
    ):
        raise GDAError(
            f"{quote_name(model_feature.name)} is in {quote_name(parsed_feature.unit)}, but the model was fitted to "
            f"values in {quote_name(model_feature.unit)}. Convert the column.",
            code="unit_mismatch",
        )
    if model_feature.unit == parsed_feature.unit == PERCENT:
        if model_feature.percent_points != parsed_feature.percent_points:
            raise _build_scale_error(parsed_feature, model_feature.percent_points, "")
    elif PERCENT in (model_feature.unit, parsed_feature.unit):
        expects_points = model_feature.percent_points if model_feature.unit else parsed_feature.is_proportion
        values = np.abs(matrix.select_columns((model_feature.name,)).to_array())
        if value := _find_misscaled_value(values[values > 0], compute_magnitudes(model_feature.name), expects_points):
            raise _build_scale_error(parsed_feature, expects_points, f" It has a value of {value:g}.")


def _normalize_unit(unit: str) -> str:
    """Fold the case, except that of a leading m or M, which is milli or mega."""
    return unit[0] + unit[1:].casefold() if unit[0] in "mM" else unit.casefold()


def _find_misscaled_value(values: Floats, magnitudes: Floats, expects_points: bool) -> float | None:
    """Return one of the positive `values` if it shows that they are on the other percent scale."""
    if not len(values):
        return None
    median, maximum = float(np.quantile(values, 0.5, method="lower")), float(values.max())
    if expects_points:
        return median if median < magnitudes.min() / MAX_MAGNITUDE_RATIO else None
    upper_bound = MAX_MAGNITUDE_RATIO * float(magnitudes.max())
    return maximum if median > upper_bound or maximum > max(upper_bound, 1) else None


def _build_scale_error(parsed_feature: Feature, expects_points: bool, evidence: str) -> GDAError:
    actual, expected = ("0.12", "12") if expects_points else ("12", "0.12")
    message = (
        f"The scale of {quote_name(parsed_feature.name)} does not match the model: 12% is {actual} in this table, "
        f"and {expected} in the training rows.{evidence}"
    )
    if parsed_feature.unit == PERCENT:
        remedy = Remedy(f"Read 12% as {expected}", {"percent_points": expects_points})
        return GDAError(message, remedy, code="unit_mismatch")
    advice = f"{'Multiply' if expects_points else 'Divide'} it by 100, or write it with percent signs."
    return GDAError(f"{message} {advice}", code="unit_mismatch")
