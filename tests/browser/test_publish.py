"""A published model, and the link to a model, in a browser."""

import re
import shutil

from playwright.sync_api import expect

from gda.data.model_file import deserialize_model
from gda.data.model_link import encode_link
from gda.limits import START_FILE_VARIABLE
from tests.support import harness
from tests.support.paths import DATA_DIRECTORY

MODEL_PATH = DATA_DIRECTORY / "models" / "version-4.json"
TABLE = b"size,kind\n1.1,elm\n2.3,elm\n3.2,elm\n2.6,elm\n6.1,oak\n7.4,oak\n8.2,oak\n7.7,oak\n"
REFUSE_CLIPBOARD = """
    navigator.clipboard.writeText = () => Promise.reject(new Error("denied"));
    document.execCommand = () => false;
"""


def test_link_copied_behind_a_prefix_gives_the_same_answer_on_a_phone(cloud_session, create_session):
    author = cloud_session.open_page("predict")
    author.type_text("bill length (mm)", 44)
    values = {box.get_attribute("aria-label"): box.input_value() for box in author.main.get_by_role("textbox").all()}
    answer = author.app.locator(".st-key-gda-answer").get_by_test_id("stAlert").inner_text()
    author.click_text("Copy link")
    expect(author.main).to_contain_text("Link copied")
    link = author.get_app_frame().evaluate("navigator.clipboard.readText()")
    assert link.startswith(author.server.get_url("predict?model=1."))

    visitor = create_session(author.server, is_phone=True).open_page(link.removeprefix(author.server.get_url()))
    expect(visitor.main).to_contain_text("A shared model")
    for label, value in values.items():
        if not label.endswith("typed"):  # Those are the chart's priors.
            visitor.type_text(label, value)
    expect(visitor.app.locator(".st-key-gda-answer").get_by_test_id("stAlert")).to_have_text(answer)
    assert visitor.main.evaluate("main => main.scrollWidth <= main.clientWidth")


def test_link_is_shown_if_the_clipboard_is_refused(session):
    session.context.add_init_script(REFUSE_CLIPBOARD)
    session.open_page("predict").click_text("Copy link")
    expect(session.main).to_contain_text("Copy this link")
    expect(session.app.get_by_label("Link", exact=True)).to_have_value(re.compile(r"/predict\?model=1\."))


def test_link_opens_over_the_table_that_the_tab_has_stored(session):
    session.open_page("fit").upload_file("Your own table", "trees.csv", TABLE)
    session.open_page(f"predict?model={encode_link(deserialize_model(MODEL_PATH.read_bytes()))}")
    expect(session.main).to_contain_text("Your table “trees.csv” is kept")
    expect(session.main).to_contain_text("Iris species")
    session.navigate_to("Fit")
    session.click_text("Back to trees.csv")
    expect(session.main).to_contain_text("oak")


def test_home_leads_to_the_published_model_and_a_reload_to_its_replacement(create_session, tmp_path):
    path = shutil.copy(MODEL_PATH, tmp_path / "model.json")
    with harness.start_server(**{START_FILE_VARIABLE: str(path)}) as server:
        session = create_session(server).open_page("")
        expect(session.page).to_have_url(server.get_url("predict"))
        expect(session.main).to_contain_text("Iris species")
        session.type_text("Petal.Length", 5)
        path.write_bytes(path.read_bytes().replace(b"Iris species", b"Second edition"))
        session.reload_page()
        expect(session.main).to_contain_text("Second edition")
        session.navigate_to("Home")
        session.click_text("Open the calculator")
        expect(session.main).to_contain_text("Petal.Length")
