"""The DataFrame of each row's scores by class. pandas is imported only when one is built."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gda.core.input import is_one_row
from gda.core.schema import FeatureSchema
from gda.utils.array_types import Floats, Labels


def build_score_table(X: Any, schema: FeatureSchema, classes: Labels, columns: Mapping[str, Floats]) -> Any:
    """Return `columns`, each (n, K), as a DataFrame indexed by the pandas index of X, or by position, and by class."""
    import pandas as pd

    row_count = len(next(iter(columns.values())))
    row_index = pd.RangeIndex(row_count)
    if isinstance(X, pd.Series) and is_one_row(X, schema):
        row_index = row_index if X.name is None else pd.Index([X.name])
    elif isinstance(X, pd.DataFrame | pd.Series):
        row_index = X.index
    levels = [row_index.get_level_values(level).repeat(len(classes)) for level in range(row_index.nlevels)]
    row_names = ["row"] if row_index.names == [None] else row_index.names
    index = pd.MultiIndex.from_arrays([*levels, np.tile(classes, row_count)], names=[*row_names, "class"])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)
