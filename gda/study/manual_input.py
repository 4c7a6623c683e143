"""The manually entered case on the Predict page."""

import numpy as np
import pandas as pd

from gda.core.model import Model
from gda.core.schema_attribute import attach_schema
from gda.diagnostics.encoded_cases import FeatureValue, decode_feature_value
from gda.study.fit_result import FitResult
from gda.study.prediction_batch import get_model_source
from gda.study.source_files import SavedModel
from gda.study.study import Study
from gda.utils.array_types import Floats

_MAX_EXAMPLE_ROWS = 200


def has_manual_values(study: Study) -> bool:
    """Return whether the user has entered a value for any feature of the current model."""
    return not dict(study.config.manual_values).keys().isdisjoint(get_model_source(study).model.features)


def get_case_values(study: Study) -> dict[str, FeatureValue]:
    """Return the value of each feature: the entered values, with None for the rest; or an example if there are none."""
    model = get_model_source(study).model
    values = (
        dict(study.config.manual_values)
        if has_manual_values(study)
        else get_model_source(study).memoize_call(_build_example_case)
    )
    return {name: _drop_invalid_value(model, name, values.get(name)) for name in model.features}


def encode_case(model: Model, case: dict[str, FeatureValue]) -> Floats:
    """Return `case` in the model's encoded columns, as a vector."""
    numeric_features = [name for name in case if name not in model.encoding.categories]
    frame = pd.DataFrame(
        np.array([[case[name] for name in numeric_features]], dtype=np.float64), columns=numeric_features
    )
    categories = pd.DataFrame({name: pd.Categorical([case[name]], levels) for name, levels in model.codings.items()})
    frame = pd.concat([frame, categories], axis=1)[list(model.features)]
    attach_schema(frame, model.schema)  # Values are entered in the model's units.
    return model.encode(frame)[0]


def _drop_invalid_value(model: Model, feature: str, value: FeatureValue) -> FeatureValue:
    """Return `value`, or None if it is invalid for `feature`: it may have been entered for another model."""
    categories = model.encoding.categories
    is_valid = value in categories[feature].levels if feature in categories else not isinstance(value, str)
    return value if is_valid else None


def _build_example_case(model_source: FitResult | SavedModel) -> dict[str, FeatureValue]:
    """Return the leading training row with the fewest missing values; for a saved model, the first class's mean."""
    model = model_source.model
    if isinstance(model_source, FitResult):
        first_rows = model_source.data.dataset.X[:_MAX_EXAMPLE_ROWS]
        row = first_rows.iloc[first_rows.isna().sum(axis=1).argmin()][list(model.features)]
        return {
            name: None if pd.isna(value) else value if isinstance(value, str) else float(value)
            for name, value in row.items()
        }
    means = {name: decode_feature_value(model, model.means[0], j) for j, name in enumerate(model.features)}
    return {name: float(f"{value:.4g}") if isinstance(value, float) else value for name, value in means.items()}
