"""The colors, order and truncation of class names, and the score and result tables."""

import re
from itertools import combinations

import numpy as np

import gda
from gda.core.decision import Rule
from gda.limits import MAX_CLASSES
from gda.presentation.style import get_class_color
from gda.presentation.tables.html_table import render_score_table
from gda.presentation.tables.result_table import Field, ResultTable, build_class_table, build_matrix_fields
from gda.presentation.text_format import escape_plot_text, sort_indices_naturally


def test_class_colors_are_distinct():
    colors = [np.array(re.findall(r"\d+", get_class_color(k))[:3], dtype=float) for k in range(MAX_CLASSES)]
    assert min(np.linalg.norm(a - b) for a, b in combinations(colors[:26], 2)) > 45
    assert min(np.linalg.norm(a - b) for a, b in combinations(colors, 2)) > 20


def test_numbers_in_names_sort_by_value():
    names = ["-2", "-1", "0.25", "0.5", "2", "10", "a", "B", "site-2", "Site-10"]
    shuffled = sorted(names)
    assert [shuffled[k] for k in sort_indices_naturally(shuffled)] == names


def test_truncation_preserves_distinct_suffixes():
    first, second = (escape_plot_text(f"Adenocarcinoma of the lung, left lower lobe, stage {end}", 20) for end in "12")
    assert first != second
    assert len(first) == 20


NUMBERED_MODEL = gda.Model.from_parameters([[0], [1]], [[[1]]], classes=["10", "2"])


def test_score_table_lists_classes_in_natural_order():
    scores = render_score_table(NUMBERED_MODEL, np.array([0.0]), "", show_linear_scores=False)
    assert re.findall(r"&nbsp;(\d+)", scores) == ["2", "10"]
    assert re.search(r"class=winner>.*?&nbsp;(\d+)", scores)[1] == "10"


def test_score_table_log_odds_follow_the_displayed_order():
    assert "g₁ − g₂ = −0.500" in render_score_table(NUMBERED_MODEL, np.array([0.0]), "")


def test_score_table_can_omit_linear_scores():
    scores = render_score_table(NUMBERED_MODEL, np.array([0.0]), "", show_linear_scores=False)
    assert "Log odds" not in scores
    assert "−log σ" in scores
    assert "δ" not in scores


def test_class_table_lists_classes_in_natural_order():
    model = NUMBERED_MODEL
    assert build_class_table("", model.classes, [Field("Mean", model.means[:, 0])]).to_csv().split()[1:] == [
        b'"2",1',
        b'"10",0',
    ]


def test_result_table_truncates_at_max_columns():
    fields = build_matrix_fields([f"c{j}" for j in range(40)], np.eye(40))
    assert "24 of 40 columns" in ResultTable("", fields).html
    assert "c39" in ResultTable("", fields, max_columns=40).html


def test_score_table_badge_reflects_the_decision_rule():
    model = gda.Model.from_parameters([[0], [1]], [[[1]]])
    assert "wins" in render_score_table(model, np.array([0.0]), "")
    overridden = render_score_table(model.with_rule(Rule.from_threshold(1, 0.1)), np.array([0.0]), "")
    assert "wins" not in overridden
    assert "likeliest" in overridden
