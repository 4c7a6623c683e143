"""The Fit page by pointer and by keyboard."""

import re

from playwright.sync_api import expect

from tests.pages.test_fit import make_clinic_table
from tests.support.page_tables import encode_csv


def upload_clinic_table(session):
    session.open_page("fit").upload_file("Your own table", "clinic.csv", encode_csv(make_clinic_table()))
    expect(session.main).to_contain_text("120 rows, 4 features")
    return session


def test_uploader_regions_and_estimates_are_in_the_initial_viewport(session):
    page = upload_clinic_table(session).page
    for element in (
        page.get_by_test_id("stFileUploaderDropzone"),
        page.locator(".gda-plot"),
        page.locator(".gda-glance"),
    ):
        expect(element).to_be_in_viewport(ratio=0.95)
    expect(page.get_by_text("Encoding", exact=True)).to_be_hidden()


def test_label_is_selectable_in_the_initial_viewport(session):
    page = upload_clinic_table(session).page
    label_menu = page.get_by_role("combobox", name=re.compile("Label$"))
    expect(label_menu).to_be_in_viewport()
    label_menu.click()
    page.get_by_role("option", name="smoker").click()
    expect(session.main).to_contain_text("3 classes of “smoker”")


def test_row_is_scored_by_click_or_keyboard(session):
    upload_clinic_table(session)
    x, y, line = session.evaluate_plot(
        "plot => plot.data.filter(t => t.hovertext).map(t => [t.x[0], t.y[0], t.hovertext[0]])[0]"
    )
    session.page.mouse.click(*session.to_pixel(x, y))
    expect(session.readout).to_contain_text(f"{line.capitalize()} (ID {int(line.split()[1]) - 1}), labelled")
    session.type_text("Line of the row to score, typed", 40)
    expect(session.readout).to_contain_text("Line 40 (ID 39), labelled “well”")
    session.press_key("Shift+Tab")
    session.press_key("ArrowRight")
    expect(session.readout).to_contain_text("Line 41 (ID 40), labelled “sick”")


def test_columns_table_supports_keyboard_and_keeps_focus(session):
    page = upload_clinic_table(session).page
    table = page.locator(".gda-columns")
    session.type_text("Missing codes of pressure", "", confirm_key="Tab")
    expect(table).not_to_contain_text("3 (2%)")
    expect(page.get_by_label("Use ward as a feature")).to_be_focused()
    for key in ("Tab", "ArrowDown"):
        session.press_key(key)
    expect(session.readout).to_contain_text("ward: ")
    for key in ("Shift+Tab", "Space"):
        session.press_key(key)
    expect(table.get_by_role("row", name=re.compile("^ward"))).to_contain_text("Excluded by choice")
    session.click_text("Undo")
    expect(page.get_by_label("Use ward as a feature")).to_be_checked()


def test_rapid_checkbox_clicks_all_apply_and_errors_are_recoverable(session):
    page = upload_clinic_table(session).page
    for name in ("dose", "pressure", "ward", "smoker"):
        page.get_by_label(f"Use {name} as a feature").click()
    expect(session.main).to_contain_text("No feature is chosen")
    session.wait_until_idle()
    page.get_by_label("Use dose as a feature").click()
    expect(session.main).to_contain_text("1 feature (“dose”)")
    session.type_text("Missing codes of dose", "98,99")
    expect(session.main).to_contain_text("could be one code or several")
    expect(page.get_by_label("Missing codes of dose")).to_have_value("")


def test_column_name_is_escaped(session):
    name = '"><img src=x onerror="document.title=1">'
    session.open_page("fit").upload_file(
        "Your own table", "odd.csv", encode_csv(make_clinic_table().rename(columns={"dose": name}))
    )
    session.page.get_by_label(f"Use {name} as a feature").click()
    expect(session.main).to_contain_text("120 rows, 3 features")
    expect(session.main.locator("img")).to_have_count(0)


def test_popovers_stay_open_and_undone_option_stays_undone(session):
    session.open_page("fit").click_text("Options")
    session.click_text("Best power")
    session.click_text("Robust: give outliers less weight")
    expect(session.main).to_contain_text("LDA with robust estimates and power transforms")
    session.press_key("Escape")
    session.click_text("Undo")
    session.click_text("View")
    session.click_text("Two features")
    session.select_option("Up", "body mass (g)")
    expect(session.page.locator(".gda-plot .ytitle")).to_have_text("body mass (g)")
    expect(session.main).to_contain_text("LDA with power transforms")
