import numpy as np
import pandas as pd

import gda
from gda.data.parse_options import ParseOptions
from gda.presentation.batch_priors import summarize_batch_priors
from gda.study.prediction_batch import PredictionBatch
from gda.study.source_files import SourceFile, TableSource

MEANS = 20.0 * np.arange(10)
MODEL = gda.Model.from_parameters(MEANS[:, None], [[[1]]], classes=list("abcdefghij"), features=["x"])


def summarize_batch(counts, extra_values=()):
    values = np.append(np.random.default_rng(0).normal(np.repeat(MEANS, counts)), extra_values)
    file = SourceFile("new.csv", pd.DataFrame({"x": values}).to_csv(index=False).encode())
    return summarize_batch_priors(PredictionBatch.from_source(MODEL, TableSource(file, ParseOptions())), MODEL)


def test_many_classes_name_only_the_largest_changes():
    text = summarize_batch([500, 300, 0, *[25] * 6, 50]).text
    assert [name for name in "abcdefghij" if f"“{name}”" in text] == ["a", "b", "c"]


def test_absent_class_keeps_a_positive_prior():
    assert summarize_batch([500, 500, *[0] * 8]).offered_priors.min() > 0


def test_unchanged_proportions_are_not_offered():
    assert summarize_batch([50] * 10).offered_priors is None


def test_rows_of_an_unknown_class_withhold_the_offer():
    summary = summarize_batch([200, *[20] * 9], [9.0, 11.0] * 30)
    assert (summary.offered_priors, summary.is_warning) == (None, True)
