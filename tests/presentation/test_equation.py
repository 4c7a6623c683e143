"""The equation, evaluated from its printed text, gives the model's decisions."""

import re

import numpy as np
import pandas as pd
import pytest

from gda import GDAError
from gda.core.decision import Rule
from gda.presentation.codegen.spreadsheet_formula import build_formula
from gda.presentation.tables import equation
from gda.study.source_files import SourceFile
from gda.study.study import Study, StudyInputs
from tests.support.models import make_mixed_table, make_wide_table


def build_study(X, y, **options):
    contents = X.assign(label=y).to_csv(index=False).encode()
    return (
        Study(StudyInputs.from_file(SourceFile("table.csv", contents)))
        .apply_changes(label="label")
        .apply_changes(**options)
    )


def make_binary_table(**kwargs):
    X, y = make_mixed_table(**kwargs)
    return X[y != "cat"], y[y != "cat"]


def evaluate_equation(text, X):
    pattern = r"(\w+) if (.*?) ([<>] \S+); (?:(\w+) if ([<>] \S+); )?otherwise (\w+)"
    first, total, condition, second, band_condition, default = re.fullmatch(pattern, text.replace("−", "-")).groups()
    total = re.sub(r"\[site: (\w+)\]", r'(site == "\1")', total).replace("×", "*")
    variables = {"sums": eval(total, {"log": np.log}, dict(X.items()))}
    if second:
        default = np.where(eval(f"sums {band_condition}", variables), second, None)
    return np.where(eval(f"sums {condition}", variables), first, default).tolist()


def test_equation_threshold_matches_closed_form():
    study = build_study(pd.DataFrame({"x": [-1, 1, 1, 3]}), ["a", "a", "b", "b"], priors=[0.2, 0.8])
    assert equation.format_equation(study, 1, 0).text == "b if 2 × x > 0.6137; otherwise a"  # 2 − log 4


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"priors": [0.9, 0.1], "kind": "diagonal_lda"},
        {"rule": Rule.from_threshold(1, 0.2), "transform": {"mass": "log"}},
        {"rule": Rule.from_threshold(0, 0.4, certainty=0.8), "shrinkage": 0.3},
    ],
)
def test_rounded_equation_reproduces_every_decision(options, offset):
    X, y = make_binary_table(row_count=6000)
    X = X.assign(length=X["length"] + offset)
    study = build_study(X, y, **options)
    for pair in (0, 1), (1, 0):
        assert evaluate_equation(equation.format_equation(study, *pair).text, X) == study.model.decide(X).tolist()


def test_multiclass_pair_equation_uses_the_pair_costs():
    X, y = make_mixed_table()
    study = build_study(X, y, rule=Rule(((0, 1, 7), (1, 0, 1), (2, 1, 0))))
    ant, _, cat = study.model.posterior(X).T
    assert (
        evaluate_equation(equation.format_equation(study, 2, 0).text, X)
        == np.where(2 * cat > 7 * ant, "cat", "ant").tolist()
    )


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"kind": "qda"}, "unsupported_operation"),
        ({"components": 2}, "unsupported_operation"),
        ({"priors": [0, 1]}, "invalid_parameter"),
    ],
)
def test_model_without_linear_boundary_raises(options, code):
    with pytest.raises(GDAError) as error:
        equation.format_equation(build_study(*make_binary_table(), **options), 0, 1)
    assert error.value.code == code


def test_wide_equation_returns_weights_as_a_table():
    X, y = make_wide_table(feature_count=500)
    study = build_study(X, y)
    formatted = equation.format_equation(study, 0, 1)
    sums = X.to_numpy() @ formatted.weights.fields[1].values
    comparison, threshold = re.search(r"([<>]) (\S+);", formatted.text.replace("−", "-")).groups()
    is_first = sums > float(threshold) if comparison == ">" else sums < float(threshold)
    assert np.where(is_first, "ill", "well").tolist() == study.model.decide(X).tolist()


def test_note_gives_the_offset_of_the_log_odds():
    study = build_study(pd.DataFrame({"x": [-3, -1, -1, 1]}), list("aabb"))
    assert "The sum plus 2 is the log odds" in equation.format_equation(study, 1, 0).note  # 2x + 2


def test_negative_weight_reverses_the_comparison():
    study = build_study(pd.DataFrame({"x": [-1, 1, 1, 3]}), list("aabb"), priors=[0.2, 0.8])
    assert equation.format_equation(study, 0, 1).text == "a if 2 × x < 0.6137; otherwise b"  # 2 − log 4


def test_note_of_a_reversed_equation_names_the_class_of_high_sums_first():
    study = build_study(pd.DataFrame({"x": [-3, -1, -1, 1]}), list("aabb"))
    assert "plus 2 is the log odds of “b” against “a”" in equation.format_equation(study, 0, 1).note  # 2x + 2


@pytest.mark.parametrize("shifts", [(3, -3, -3), (-3, 3, 3), (-3, -3, -3), (-3, 3)])
@pytest.mark.parametrize("pair", [(0, 1), (1, 0)])
def test_at_most_half_of_the_weights_are_negative(shifts, pair):
    class_indices = np.arange(200) % 2
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, len(shifts))) + np.outer(class_indices, shifts))
    text = equation.format_equation(build_study(X.add_prefix("x"), np.array(["a", "b"])[class_indices]), *pair).text
    assert re.split("[<>]", text)[0].count("−") <= len(shifts) / 2


@pytest.mark.parametrize(("pair", "expected"), [((0, 1), ("<=", "a", "b")), ((1, 0), (">", "b", "a"))])
def test_spreadsheet_formula_has_the_direction_of_the_equation(pair, expected):
    study = build_study(pd.DataFrame({"x": [-1, 1, 1, 3]}), list("aabb"))
    text = build_formula(study, *pair, ".").text
    assert re.fullmatch(r'=IFERROR\(IF\(2\*.*?(<=?|>=?)2,"(.)","(.)"\),""\)', text).groups() == expected  # 2x against 2
