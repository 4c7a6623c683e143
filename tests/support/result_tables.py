"""Fits of small tables, and the CSV downloads of their result tables."""

import io

import numpy as np
import pandas as pd

from gda.study.source_files import SourceFile
from gda.study.study import Study, StudyInputs


def build_fit(table, **changes):
    file = (
        SourceFile.from_example(table)
        if isinstance(table, str)
        else SourceFile("table.csv", table.to_csv(index=False).encode())
    )
    return Study(StudyInputs.from_file(file)).apply_changes(**changes).fit


def read_table_csv(result_table):
    return pd.read_csv(io.BytesIO(result_table.to_csv()), index_col=0)


def make_gaussian_table(row_count, feature_count, class_count=2):
    rng, class_indices = np.random.default_rng(0), np.arange(row_count) % class_count
    values = rng.normal(size=(row_count, feature_count)) + class_indices[:, None]
    return pd.DataFrame(values).add_prefix("f").assign(label=np.array(list("abc"))[class_indices])
