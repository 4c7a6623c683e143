"""axe-core's checks of the page content. The sidebar, the header and the figures' SVG are not the app's markup."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from gda.ui.navigation import PAGES

AXE_CONTEXT = {"include": ["[data-testid=stMain]"], "exclude": [".main-svg"]}


def find_violations(session):
    """Return (rule, theme, HTML) for each serious or critical violation on the current page."""
    violations = []
    for theme, options in [("light", {}), ("dark", {"runOnly": ["color-contrast", "link-in-text-block"]})]:
        session.page.emulate_media(color_scheme=theme)
        expect(session.app.get_by_test_id("stApp")).to_have_css("color-scheme", theme)
        session.wait_until_idle()
        results = Axe().run(session.page, AXE_CONTEXT, {"resultTypes": ["violations"], **options})
        violations += [
            (rule["id"], theme, node["html"])
            for rule in results.response["violations"]
            for node in rule["nodes"]
            if node["impact"] in ("serious", "critical")
        ]
    return violations


def test_no_page_has_a_serious_violation_in_either_theme(session):
    session.open_page("univariate?v=2&step=4&guess=0&done=1&end=1")
    violations = {"answered step": find_violations(session)}
    for page_info in PAGES.values():
        session.navigate_to(page_info.title)
        if session.main.locator(".st-key-gda-steps").count():
            session.click_text("Explore")
        violations[page_info.title] = find_violations(session)
    assert {title: items for title, items in violations.items() if items} == {}


def test_check_detects_an_unnamed_control_and_low_contrast_in_one_theme(session):
    session.open_page("").main.get_by_role("slider").first.evaluate("slider => slider.removeAttribute('aria-label')")
    session.page.add_style_tag(content=".gda-sentence { color: black }")
    assert {violation[:2] for violation in find_violations(session)} == {("label", "light"), ("color-contrast", "dark")}
