"""The subjects that `read_dataset` detects reach `validate` and the search without being passed."""

import numpy as np
import pandas as pd
import pytest

import gda

RANDOM = np.random.default_rng(0)
SUBJECTS = np.arange(40).repeat(4)
NOISE = (RANDOM.normal(size=(40, 12))[SUBJECTS] + 0.1 * RANDOM.normal(size=(160, 12))).round(3)
TABLE = pd.DataFrame(NOISE).add_prefix("x").assign(mouse=[f"M{index:02}" for index in SUBJECTS], label=SUBJECTS % 2)


def count_split_subjects(folds, subjects):
    return (pd.Series(folds).groupby(subjects).nunique() > 1).sum()


@pytest.mark.parametrize("rows", [np.arange(160), RANDOM.permutation(160)[:120]], ids=["all", "shuffled subset"])
@pytest.mark.parametrize("folds", [None, 5])
def test_validate_holds_out_detected_subjects_by_default(rows, folds):
    data = gda.read_dataset(TABLE)
    result = gda.validate(2 * data.X.iloc[rows], data.y[rows], "qda", folds=folds)
    assert count_split_subjects(result.folds, SUBJECTS[rows]) == 0


def test_search_holds_out_detected_subjects_by_default():
    data = gda.read_dataset(TABLE)
    expected = gda.fit(data.X.to_numpy(), data.y, "auto", subjects=SUBJECTS).recipe
    assert expected != gda.fit(data.X.to_numpy(), data.y, "auto").recipe
    assert gda.fit(data.X, data.y, "auto").recipe == expected


def test_subjects_are_ignored_once_the_index_is_reset():
    data, rows = gda.read_dataset(TABLE), RANDOM.permutation(160)
    assert gda.validate(data.X.iloc[rows].reset_index(drop=True), data.y[rows]).method == "leave-one-out"


@pytest.mark.parametrize(("subject", "folds"), [(False, None), (None, 160)])
def test_single_rows_can_still_be_held_out(subject, folds):
    data = gda.read_dataset(TABLE, subject=subject)
    assert gda.validate(data.X, data.y, folds=folds).method == "leave-one-out"
