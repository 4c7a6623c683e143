import re
import subprocess
import sys
from urllib.parse import parse_qsl

import numpy as np
import pandas as pd
import pytest

from gda.lessons.practice.exercises import generate_exercise
from gda.lessons.practice.mistakes import MISTAKES
from gda.lessons.practice.questions import QUESTIONS
from gda.study.source_files import SourceFile
from gda.ui.navigation import PAGES
from tests.support.harness import ROOT

EXPLORE = {"step": "explore"}


def test_every_page_file_is_in_the_navigation():
    assert {path.stem for path in (ROOT / "pages").glob("*.py")} == set(PAGES)


@pytest.mark.parametrize(
    ("preset", "numbers"),
    [
        ("A threshold moves", ["from 1.000 to 0.307", "−1.000", "−1.609", "−1.223", "from class 1 to class 2"]),
        ("Three lines translate", ["−0.400", "−0.600", "−2.303", "−0.911", "−1.804"]),
        ("A boundary vanishes", ["−1.360 and 1.360 vanish", "−0.599", "0.787", "0.6667"]),
    ],
)
def test_presets_show_worked_example_numbers(app, preset, numbers):
    text = app("prior_shifts", query=EXPLORE).set_widget("button_group", "Examples", preset).text
    assert [number for number in numbers if number not in text] == []


@pytest.mark.parametrize("shape", ["Line", "Pair of lines", "Ellipse", "Parabola", "Hyperbola"])
def test_each_shape_has_a_preset(app, shape):
    sentence = app("lda_vs_qda", query=EXPLORE).set_widget("button_group", "Examples", shape).scenes[0]["sentence"]
    assert f" {shape.lower()}. " in sentence


@pytest.mark.parametrize("query", [{"x": "1e9"}, {"x": "nan"}, {"classes": "1_0_1_0_1_0"}, {"rung": "top"}, {"v": "9"}])
def test_invalid_link_shows_warning_and_default_state(app, query):
    damaged = app("univariate", query=query)
    assert "link is damaged" in damaged.test.warning[0].value
    assert damaged.scenes[0]["sentence"] == app("univariate", query=EXPLORE).scenes[0]["sentence"]


@pytest.mark.parametrize("page", ["univariate", "lda_vs_qda", "prior_shifts", "estimation"])
@pytest.mark.parametrize("features", [None, ["body mass (g)"]])
def test_imported_classes_are_used_and_omitted_from_link(app, page, features):
    lesson = app(page, query=EXPLORE, features=features).click_button("Use my data")
    assert "Chinstrap" in lesson.text
    if page != "estimation":
        lesson.set_widget("button_group", "Classes", 2)
        assert "Left out: Gentoo." in lesson.text
        lesson.set_widget("button_group", "Classes", 3)
        assert "Left out" not in lesson.text
    assert lesson.scenes[0]["link"] == ""
    assert list(lesson.test.query_params) == ["step"]


@pytest.mark.parametrize("page", ["univariate", "lda_vs_qda", "prior_shifts", "estimation"])
def test_typed_name_opens_from_the_link_and_stays_out_of_latex(app, page):
    lesson = app(page, query=EXPLORE).type_text("Name of class 1", "*zebra_$")
    reopened = app(page, query=dict(parse_qsl(lesson.scenes[0]["link"].removeprefix("?"))))
    assert "*zebra_$" in reopened.scenes[0]["readout"]
    assert not any("zebra" in element.value for element in reopened.test.latex)
    assert not any("*zebra_$" in element.value for element in [*reopened.test.markdown, *reopened.test.caption])


def make_csv(row_count=140, feature_count=3, class_count=7, has_category=False, first_class_scale=1.0):
    random = np.random.default_rng(0)
    class_indices = np.minimum(np.arange(row_count) % (class_count + 1), class_count - 1)
    values = (
        random.normal(size=(row_count, feature_count)) * np.where(class_indices == 0, first_class_scale, 1)[:, None]
        + class_indices[:, None]
    )
    frame = pd.DataFrame(values).add_prefix("f")
    if has_category:
        frame["site"] = random.choice(["north", "south", "east", "west"], row_count)
    return frame.assign(label=[f"kind{class_index + 8}" for class_index in class_indices]).to_csv(index=False).encode()


@pytest.mark.parametrize(
    ("contents", "changes"),
    [
        (make_csv(feature_count=1, class_count=2, has_category=True), {"kind": "qda"}),
        (make_csv(feature_count=0, class_count=3, has_category=True), {}),
        (make_csv(has_category=True), {"view": ("site", "f1")}),
        (make_csv(row_count=300, class_count=3), {"kind": "qda", "components": 2, "transform": "power"}),
        (make_csv(row_count=30, feature_count=1500, class_count=3), {}),
        (make_csv(class_count=2, first_class_scale=1e-3), {"kind": "qda"}),
    ],
    ids=["a category", "only a category", "a category in view", "mixtures", "wide", "a narrow class"],
)
def test_any_fitted_model_imports_and_reaches_maximum_likelihood(app, contents, changes):
    lesson = app("estimation", contents, EXPLORE, **changes).click_button("Use my data")
    assert "Gaussians for table.csv" in lesson.text
    assert "this is the peak" in lesson.click_button("Jump to the peak").text
    for page in ("univariate", "lda_vs_qda", "prior_shifts"):
        assert re.search(r"kind\d", lesson.open_page(page, EXPLORE).click_button("Use my data").scenes[0]["sentence"])


def test_import_request_waits_for_the_reply_of_the_tab(app, monkeypatch):
    lesson = app("lda_vs_qda", query=EXPLORE)
    monkeypatch.setattr("gda.ui.compat.get_session_id", lambda: "id")
    monkeypatch.setattr("gda.ui.session_cleanup.register_session", lambda workspace: None)
    assert "Chinstrap" not in lesson.click_button("Use my data").run_script().text
    lesson.state.tab_storage.restored_session_id = "earlier"
    assert "Chinstrap" in lesson.run_script().text


def test_import_lists_excluded_classes_and_follows_new_upload(app):
    lesson = app("lda_vs_qda", query=EXPLORE).click_button("Use my data")
    lesson.workspace.open_file(SourceFile("seven.csv", make_csv()))
    text = lesson.run_script().text
    assert "Gaussians for seven.csv" in text
    assert re.search(r"Left out: kind\d+ and kind\d+\.", text)
    assert "Chinstrap" not in text


def test_estimation_parts_share_imported_features(app):
    lesson = app("estimation", query={"part": "samples"}, kind="qda").click_button("Use my data")
    best = float(re.search(r"best possible is ([\d.]+)%", lesson.text)[1])
    curves = lesson.set_widget("button_group", "Part", "curves").scenes[0]["panels"][0]["traces"]
    assert next(element["y"][0] for element in curves if element.get("name") == "Bayes error") == pytest.approx(
        best, abs=0.05
    )


def test_peak_button_maximizes_likelihood(app):
    lesson = app("estimation", query=EXPLORE)
    assert "below its peak" in lesson.text
    assert "this is the peak" in lesson.click_button("Jump to the peak").text


def test_unknown_prior_step_links_to_predict(app):
    assert [link.proto.page for link in app("prior_shifts", query={"step": "6"}).test.get("page_link")] == ["predict"]


def test_unknown_step_in_link_shows_warning(app):
    assert "cut short" in app("costs", query={"step": "expl"}).test.warning[0].value


def test_typed_answers_survive_next_and_previous(app):
    page = (
        app("practice").type_text("Score of class 1", "−14.8/5").click_button("Next exercise").click_button("Previous")
    )
    assert page.find_widget("text_input", "Score of class 1").value == "−14.8/5"


@pytest.mark.parametrize("number", range(1, 7))
def test_exercise_is_graded_and_reveals_solution(app, number):
    exercise, page = generate_exercise(7, number), app("practice", query={"set": "7", "number": str(number)})
    for offset, expected in [(0.3, "Not yet"), (0, "Right")]:
        assert exercise.solution.strip() not in page.text
        for answer_field in exercise.answer_fields:
            answer = answer_field.answer + (offset if answer_field.answer < 0.5 else -offset)
            page.find_widget("text_input", answer_field.label).set_value(f"{answer:.2f}".replace(".", ","))
        assert expected in page.click_button("Check").text
    assert exercise.solution.strip() in page.text


@pytest.mark.parametrize("index", range(len(MISTAKES)))
def test_mistake_is_revealed_only_after_prediction(app, index):
    page = app("practice", query={"part": "mistakes", "mistake": str(index)})
    assert len(page.scenes[0]["panels"]) == 1
    guess = {"part": "mistakes", "mistake": str(index), "guess": str(MISTAKES[index].question.correct_index)}
    (scene,) = page.open_page("practice", guess).scenes
    wrong, right = scene["panels"]
    assert "Right." in scene["outcome"]
    assert wrong["traces"][:2] != right["traces"][:2]


def test_each_wrong_answer_gets_its_own_feedback(app):
    page, (*_, question) = app("practice", query={"part": "questions"}), QUESTIONS[1]
    for option, feedback in question.feedback.items():
        page.test.radio[1].set_value(option)
        assert f"**{'Right' if option == 'Only $c$' else 'Not quite'}.** {feedback}" in page.run_script().text


def test_lessons_import_no_heavy_libraries():
    lessons = ["home", *(name for name, page_info in PAGES.items() if page_info.section == "Learn")]
    script = f"""
import ast, sys
for name in {lessons}:
    tree = ast.parse(open(f"pages/{{name}}.py", encoding="utf-8").read())
    exec(ast.unparse([node for node in tree.body if isinstance(node, ast.ImportFrom)]))
print(*sorted({{"pandas", "pyarrow", "scipy", "sklearn"}} & set(sys.modules)), end="")
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == ""


def test_stale_query_does_not_revert_edits(app):
    page = app("prior_shifts", query=EXPLORE).set_widget("button_group", "Examples", "A boundary vanishes")
    page.test.query_params = EXPLORE
    page.set_widget("button_group", "Model", "lda")
    assert {"kind", "classes", "frame", "x"} <= set(page.test.query_params)
