"""The summaries that a model, a data set and a validation result display."""

import numpy as np
import pandas as pd
import pytest

import gda
from tests.support.datasets import make_blobs

NAME = "<b>$x$\x1b[0m"
TABLE = pd.DataFrame({"<i>width": [0.0, 1, 2, 5, 6, 7, 8], "label": [NAME] * 3 + ["b"] * 4})
BUILDERS = {
    "model": lambda table: gda.fit(table.drop(columns="label"), table["label"], "diagonal_lda"),
    "data set": lambda table: gda.read_dataset(table, "label"),
    "validation": lambda table: gda.validate(table.drop(columns="label"), table["label"], "diagonal_lda"),
}


def split_lines(result):
    return [line.split() for line in repr(result).splitlines()]


@pytest.mark.parametrize("name", BUILDERS)
def test_html_keeps_names_as_text(name):
    html = BUILDERS[name](TABLE)._repr_html_()
    assert "&lt;b&gt;$x$" in html
    assert "<b>" not in html
    assert "<i>" not in html


@pytest.mark.parametrize("name", BUILDERS)
def test_text_has_no_terminal_escape(name):
    assert "\x1b" not in repr(BUILDERS[name](TABLE))


@pytest.mark.parametrize("name", BUILDERS)
def test_summary_of_a_large_table_is_short(name):
    X, y = make_blobs((4,) * 40, p=60)
    assert len(split_lines(BUILDERS[name](pd.DataFrame(X).assign(label=y)))) < 30


def test_model_summary_has_counts_priors_and_means():
    assert split_lines(BUILDERS["model"](TABLE))[-3:] == [
        ["Rows", "3", "4"],
        ["Prior", "0.429", "0.571"],
        ["Mean", "of", "<i>width", "1", "6.5"],
    ]


def test_model_summary_says_what_its_table_omits():
    assert "first 12 of 20 terms" in repr(gda.Model.from_parameters(np.eye(20)[:2], np.eye(20)[None]))


def test_model_summary_names_a_custom_rule():
    assert "expected cost" in repr(BUILDERS["model"](TABLE).with_costs([[0, 5], [1, 0]]))


def test_data_set_summary_has_class_counts():
    assert ["b", "4", "57.1%"] in split_lines(BUILDERS["data set"](TABLE))


def test_validation_summary_has_the_error_and_its_wilson_interval():
    assert "0.0% (95% interval 0.0% to 35.4%; 0 of 7 rows)" in repr(BUILDERS["validation"](TABLE))
