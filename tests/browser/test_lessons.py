import re
from itertools import combinations

import pytest
from playwright.sync_api import expect

from tests.support import harness


def get_heading(session):
    return session.page.locator(".gda-lead h2")


def test_guided_steps_support_prediction_task_and_keyboard_navigation(session):
    session.open_page("").click_text("Learn how it works")
    expect(get_heading(session)).to_have_text("Density")
    session.press_key("ArrowRight")
    session.click_text("Left")
    slider = session.page.get_by_role("slider", name="Prior of salmon")
    slider_box = slider.bounding_box()
    slider.click(position={"x": 0.85 * slider_box["width"], "y": slider_box["height"] / 2})
    expect(session.main).to_contain_text("Done, and as you predicted")
    assert slider.bounding_box() == slider_box
    session.press_key("ArrowLeft")  # The focused slider consumes arrow keys.
    expect(get_heading(session)).to_have_text("Prior")
    session.press_key("PageDown")
    expect(get_heading(session)).to_have_text("Posterior")
    assert session.page.url.endswith("?step=3")
    session.navigate_back()
    expect(session.main).to_contain_text("Done, and as you predicted")
    session.click_text("Reset")
    expect(session.main).not_to_contain_text("Done")
    session.press_key("PageUp")
    expect(get_heading(session)).to_have_text("Density")
    session.click_text("Explore")
    session.click_text("Next lesson")
    expect(get_heading(session)).to_have_text("Covariance")


def test_key_press_before_step_buttons_load_advances_the_step(session):
    page, pending_routes = session.open_page("").page, []
    page.route("**/static/js/Button.*", lambda route: pending_routes.append(route))
    session.click_text("Learn how it works")
    expect(get_heading(session)).to_have_text("Density")
    page.keyboard.press("ArrowRight")
    assert pending_routes
    for route in pending_routes:
        route.continue_()
    expect(get_heading(session)).to_have_text("Prior")


def test_browser_back_keeps_lesson_states_separate(session):
    session.open_page("lda_vs_qda?step=explore").click_text("Ellipse")
    ellipse_url = session.page.url
    session.navigate_to("One feature")
    session.click_text("Explore")
    session.click_text("Disjoint regions")
    url, sentence = session.page.url, session.sentence.inner_text()
    session.navigate_to("LDA and QDA")
    expect(session.page).to_have_url(ellipse_url)
    session.navigate_back()
    expect(session.page).to_have_url(url)
    expect(session.sentence).to_have_text(sentence)


def test_popover_option_stays_reset(session):
    session.open_page("univariate?step=explore").click_text("More")
    session.click_element(session.page.get_by_test_id("stPopoverBody").get_by_text("4", exact=True))
    priors = session.page.get_by_role("slider", name="Prior of")
    expect(priors).to_have_count(4)
    session.press_key("Escape")
    session.click_text("Reset")
    session.type_text("Prior of class 1, typed", 0.3)
    session.click_text("Same mean")
    expect(priors).to_have_count(2)
    session.click_text("More")
    expect(session.page.get_by_test_id("stPopoverBody").get_by_role("radio", name="2")).to_be_checked()
    expect(priors).to_have_count(2)


def test_reset_keeps_the_three_class_costs_part(session):
    session.open_page("costs?step=explore").click_text("Healthy, mild or serious")
    session.type_text("Prior of mild, typed", "20%")
    session.click_text("Reset")
    assert session.get_value("Prior of mild") == 0.3


def test_practice_keeps_set_and_answers_and_reset_hides_solution(session):
    session.open_page("practice").type_text("Set", 42, confirm_key=None)
    session.click_text("Next exercise")
    expect(session.page).to_have_url(re.compile("set=42"))
    session.open_page("practice?set=42").type_text("Score of class 1", "14.8/5", confirm_key=None)
    session.click_text("Next exercise")
    session.click_text("Previous")
    expect(session.page.get_by_label("Score of class 1")).to_have_value("14.8/5")
    session.click_text("Show the solution")
    expect(session.main).to_contain_text("The larger score wins")
    session.click_text("Reset")
    expect(session.main).not_to_contain_text("The larger score wins")
    session.click_text("Five questions")
    session.click_text("It does only when the priors are equal")
    session.page.get_by_role("link", name="See it in").click()
    expect(get_heading(session)).to_have_text("Score")
    session.navigate_to("Practice")
    expect(session.page).to_have_url(re.compile("set=42"))


def test_mistake_fits_1024_by_768_and_reset_hides_it(create_session):
    session = create_session(viewport={"width": 1024, "height": 768}).open_page("practice?part=mistakes")
    session.click_text("It moves too far")
    expect(session.page.locator(".gda-panel")).to_have_count(2)
    for element in [*session.page.locator(".gda-panel").all(), session.sentence]:
        expect(element).to_be_in_viewport(ratio=1)
    session.click_text("Reset")
    expect(session.page.locator(".gda-panel")).to_have_count(1)


def test_step_shows_text_slider_and_posterior_on_phone(create_session):
    session = create_session(is_phone=True).open_page("prior_shifts")
    session.swipe_screen((200, 600), (200, 200))
    session.click_text("Next")
    expect(get_heading(session)).to_have_text("A threshold")
    expect(get_heading(session)).to_be_in_viewport()
    expect(session.page.get_by_role("slider", name="Prior of class 2")).to_be_in_viewport()
    posterior = session.readout.get_by_text("Posterior").bounding_box()
    assert posterior["x"] + posterior["width"] <= 390


def test_sweep_pauses_at_vanishing_boundary_with_current_formula(session):
    session.open_page("prior_shifts?step=4&after=0.34_0.66")
    session.click_element(session.page.get_by_role("button", name="Play"))
    expect(session.sentence).to_contain_text("vanishes, at a prior of 0.667")
    expect(session.readout.locator("mark").last).to_contain_text("0.000")


@pytest.mark.parametrize("link", ["prior_shifts?v=1", "univariate?classes=1_0_1_0_1_0~1_0_1.1_0_1_0", "lda_vs_qda?v=1"])
def test_labels_overlap_neither_each_other_nor_the_plot_area(session, link):
    boxes = session.open_page(link).evaluate_plot(
        """plot => [...plot.querySelectorAll(".textpoint text, .legendtext, .gtitle, .nsewdrag[data-subplot=xy]")]
            .map(node => node.getBoundingClientRect().toJSON()).filter(box => box.width)"""
    )
    assert len(boxes) >= 4
    for a, b in combinations(boxes, 2):
        horizontal_overlap = min(a["right"], b["right"]) - max(a["left"], b["left"])
        assert (
            min(horizontal_overlap, min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])) < 3
        )  # a text's box has a margin


def test_long_slider_labels_are_separated_and_truncated_with_an_ellipsis(session):
    session.open_page(f"univariate?v=2&step=explore&names={'W' * 20}_{'M' * 20}___&end=1")
    labels = session.main.locator(".gda-slider > span").filter(visible=True)
    first, second = (label.bounding_box() for label in labels.all()[:2])
    assert second["y"] - first["y"] - first["height"] >= 4
    expect(labels.first).to_have_css("-webkit-line-clamp", "2")


@pytest.mark.parametrize("is_storage_blocked", [False, True])
def test_use_my_data_imports_the_example_if_the_tab_has_no_table(session, is_storage_blocked):
    session.open_page("lda_vs_qda?step=explore")
    if is_storage_blocked:
        session.page.evaluate("Object.defineProperty(window, 'sessionStorage', { value: null }), 0")
    session.click_text("Use my data")
    expect(session.main).to_contain_text("Palmer penguins")


def test_use_my_data_imports_the_uploaded_table_after_a_reload(session):
    session.open_page("fit").upload_file("Your own table", "mine.csv", harness.generate_csv(60, 2, 2))
    expect(session.main).to_contain_text("group 1")
    frames = []
    session.page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
    session.open_page("lda_vs_qda?step=explore").click_text("Use my data")
    expect(session.main).to_contain_text("mine.csv")
    assert not any(b"Gentoo" in frame or b"Palmer" in frame for frame in frames)
    expect(session.readout).to_contain_text("group 1")
    expect(session.main.locator(".gda-frame")).to_have_css("opacity", "1")
    session.click_text("Reset")
    expect(session.main).to_contain_text("the lesson's own classes again")
