"""Small tables for the page tests to upload."""

import numpy as np
import pandas as pd


def make_frame(row_count=60, feature_count=3, class_count=3):
    class_indices = np.arange(row_count) % class_count
    values = np.random.default_rng(1).normal(size=(row_count, feature_count)) + class_indices[:, None]
    return pd.DataFrame(values).add_prefix("f").assign(label=[f"c{index}" for index in class_indices])


def encode_csv(table):
    return table.to_csv(index=False).encode()
