"""Small test tables with skewed, categorical and missing values, and fit options for each type of model."""

import numpy as np
import pandas as pd

MODEL_OPTIONS = {
    "lda": {},
    "qda": {"kind": "qda"},
    "naive Bayes": {"kind": "naive_bayes"},
    "spherical": {"kind": "spherical_lda"},
    "shrunk": {"kind": "qda", "pooling": 0.3, "shrinkage": "auto"},
    "power": {"transform": "power"},
    "selected": {"select": 2, "transform": {"mass": "log"}},
    "robust": {"kind": "qda", "robust": True},
    "lda mixture": {"components": 2},
    "qda mixture": {"kind": "qda", "components": 3},
}


def make_mixed_table(row_count=300, missing_rate=0.0, seed=0):
    rng = np.random.default_rng(seed)
    class_indices = np.arange(row_count) % 3
    noise = rng.normal(size=(row_count, 3)) @ np.array([[1, 0.5, 0.2], [0, 1, 0.4], [0, 0, 1]])
    X = pd.DataFrame(
        {
            "length": (20 + noise[:, 0] + class_indices).round(2),
            "site": np.array(["north", "south", "west"])[
                (class_indices + (rng.random(row_count) < 0.6) * rng.integers(3, size=row_count)) % 3
            ],
            "mass": np.exp(noise[:, 1] + (class_indices == 1)).round(3),
            "depth": (noise[:, 2] * (1 + class_indices / 2) + rng.choice([-2, 2], row_count)).round(2),
        }
    )
    return X.mask(rng.random(X.shape) < missing_rate), np.array(["ant", "bee", "cat"])[class_indices]


def make_wide_table(row_count=40, feature_count=300):
    class_indices = np.arange(row_count) % 2
    X = np.random.default_rng(0).normal(size=(row_count, feature_count))
    X[:, :20] += class_indices[:, None]
    return pd.DataFrame(X.round(3)).add_prefix("gene "), np.array(["well", "ill"])[class_indices]
