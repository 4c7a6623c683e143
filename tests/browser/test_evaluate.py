import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.paths import DATA_DIRECTORY

PIMA = DATA_DIRECTORY / "references" / "pima.csv"


@pytest.fixture
def pima_session(session):
    session.open_page("fit").upload_file("table", "pima.csv", PIMA.read_bytes())
    expect(session.main).to_contain_text("200 rows")
    session.navigate_to("Evaluate")
    expect(session.page.locator(".gda-handle")).to_be_visible()
    return session


def get_input_value(session, label):
    return float(session.page.get_by_label(label, exact=True).input_value())


def test_result_and_decision_rule_are_in_the_initial_viewport(pima_session):
    page = pima_session.page
    for selector in (".gda-lead", ".gda-plot", ".gda-readout", ".gda-controls", ".gda-sentence"):
        expect(page.locator(selector).first).to_be_in_viewport(ratio=0.99)
    expect(page.get_by_label("Sensitivity", exact=True)).to_be_in_viewport(ratio=0.99)


def test_threshold_follows_drag_and_typed_sensitivity_into_predict(pima_session):
    plot_box = pima_session.page.locator(".gda-plot").bounding_box()
    start = pima_session.page.locator(".gda-handle").evaluate("handle => [handle.config.x, handle.config.y]")
    pima_session.drag_mouse(start, (0.6, 1.0), release=False)
    expect(pima_session.sentence).to_contain_text("cut-off was chosen without its rows")  # before mouse-up
    assert pima_session.page.locator(".gda-plot").bounding_box() == plot_box
    pima_session.page.mouse.up()
    expect(pima_session.page.get_by_label("Cut-off", exact=True)).not_to_have_value("0.5")
    pima_session.wait_until_idle()
    assert get_input_value(pima_session, "Sensitivity") > 0.95
    assert get_input_value(pima_session, "Cut-off") < 0.2

    pima_session.type_text("Sensitivity", "75%")
    expect(pima_session.readout).to_contain_text(re.compile(r"Sensitivity\W+Yes\s*75.0%"))  # 51 of 68
    threshold = get_input_value(pima_session, "Cut-off")
    pima_session.navigate_to("Predict")
    expect(pima_session.main).to_contain_text(f"cut-off of {threshold}")


def test_search_can_be_stopped(session):
    rng, labels = np.random.default_rng(0), np.arange(6000) % 8
    table = pd.DataFrame(rng.lognormal(size=(6000, 30)) + labels[:, None] / 4).add_prefix("x").assign(label=labels)
    session.open_page("fit").upload_file("table", "slow.csv", table.round(3).to_csv(index=False).encode())
    expect(session.main).to_contain_text("6,000 rows")
    session.navigate_to("Evaluate")
    before = session.page.locator(".gda-lead").inner_text()
    session.page.get_by_role("button", name="Find the best model").click()
    session.page.get_by_role("button", name="Stop the search").click()
    session.wait_until_idle()
    expect(session.page.locator(".gda-lead")).to_have_text(before)
    expect(session.main).not_to_contain_text("Best model")


def test_reset_cost_stays_reset_after_refit(session):
    session.open_page("evaluate").click_text("Costs of errors")
    session.type_text("True Gentoo, predicted Adelie", 50)
    session.press_key("Escape")
    expect(session.sentence).to_contain_text("least expected cost")
    session.click_text("Reset the rule")
    session.select_option("Model", "QDA")
    expect(session.sentence).to_have_text("A case is given its likeliest class.")


def test_evaluate_page_has_no_horizontal_overflow_on_phone(create_session):
    session = create_session(is_phone=True).open_page("evaluate")
    session.click_text("Find the best model")
    expect(session.main).to_contain_text("Best model")
    assert session.main.evaluate("main => main.scrollWidth - main.clientWidth") == 0
