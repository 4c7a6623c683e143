import numpy as np
import pandas as pd
import pytest

from gda.study.source_files import SourceFile
from gda.study.workspace import Workspace


@pytest.fixture
def make_frame():
    def build_frame(row_count=60, feature_count=3, classes=("no", "yes"), seed=1, separation=1.0):
        class_indices = np.arange(row_count) % len(classes)
        values = (
            np.random.default_rng(seed).normal(size=(row_count, feature_count)) + separation * class_indices[:, None]
        )
        return pd.DataFrame(values.round(6)).add_prefix("f").assign(label=np.array(list(classes))[class_indices])

    return build_frame


@pytest.fixture
def make_file():
    return lambda table, name="table.csv": SourceFile(name, table.to_csv(index=False).encode())


@pytest.fixture
def open_workspace(make_file):
    def build_workspace(table, **changes):
        workspace = Workspace()
        workspace.open_file(make_file(table))
        workspace.apply_changes(**changes)
        return workspace

    return build_workspace
