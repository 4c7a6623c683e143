import re
from math import log

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.stats import multivariate_normal

from gda.ui.navigation import PAGES
from tests.support import harness

THREE_LINES = "lda_vs_qda?classes=1_0_1_0_1_0~1_2_1_0_1_0~1_0_1_2_1_0&x=0.8&y=0.7"
THRESHOLD = "prior_shifts?v=1"
ELLIPSE = "lda_vs_qda?classes=0.5_0_0.6_0_0.6_0~0.5_0_2_0_2_0&x=4&y=4"


def get_slider(session, title):
    return session.page.get_by_role("slider", name=title, exact=True)


@pytest.mark.parametrize("name", PAGES)
def test_deep_link_to_new_server_renders_page_and_navigation(create_session, name):
    with harness.start_server() as new_server:
        session = create_session(new_server).open_page(name)
        titles = session.page.get_by_test_id("stSidebarNavLink").locator("p").all_inner_texts()
        assert titles == [page_info.title for page_info in PAGES.values()]
        assert session.page.get_by_role("dialog").count() == 0
        chart = session.page.locator(".gda-panels").first.bounding_box()
        assert chart["y"] + chart["height"] <= harness.LAPTOP_VIEWPORT["height"]
        assert "Traceback" not in new_server.read_log()


def test_regions_update_during_mean_drag(session):
    session.open_page(THREE_LINES)
    assert session.get_painted_classes([(1.5, -1)]) == [[1]]
    session.drag_mouse((2, 0), (4, 0), release=False)
    expect(session.page.get_by_label("Mean x₁ of class 2, typed")).to_have_value(re.compile(r"^(4|4\.0\d|3\.9\d)$"))
    session.wait_until_idle()
    assert session.get_painted_classes([(1.5, -1), (2.5, -1)]) == [[0], [1]]
    session.page.mouse.up()
    session.wait_until_idle()
    x, y = session.get_value("Mean x₁ of class 2"), session.get_value("Mean x₂ of class 2")
    expect(session.readout).to_contain_text(f"−{((x - 0.8) ** 2 + (y - 0.7) ** 2) / 2:.3f}")
    assert f"~1_{x:g}_1_{y:g}_1_0~" in session.page.url


def test_ellipse_handle_sets_standard_deviation_and_tilt(session):
    session.open_page(ELLIPSE).drag_mouse((4, 0), (2, 2), panel=1)
    assert session.get_value("Standard deviation along class 2") == pytest.approx(2**0.5, abs=0.04)
    assert session.get_value("Tilt ° of class 2") == pytest.approx(45, abs=1)


def test_click_scores_the_clicked_point(session):
    session.open_page(THREE_LINES)
    session.page.mouse.click(*session.to_pixel(-3, -2))
    session.wait_until_idle()
    x, y = session.get_value("Point x₁"), session.get_value("Point x₂")
    assert (x, y) == pytest.approx((-3, -2), abs=0.05)
    expect(session.readout.locator(".winner").first).to_contain_text(f"−{-log(1 / 3) + (x * x + y * y) / 2:.3f}")


def test_touch_input_edits_mean_slider_and_number_input(create_session):
    session = create_session(is_phone=True).open_page(THREE_LINES)
    session.get_center(session.page.locator(".gda-mean").first)
    session.swipe_screen(session.to_pixel(0, 2), session.to_pixel(-2, 3))
    assert [session.get_value(f"Mean {x} of class 3") for x in ("x₁", "x₂")] == pytest.approx([-2, 3], abs=0.08)
    x, y = session.get_center(get_slider(session, "Prior of class 1"))
    session.swipe_screen((x, y), (385, y + 10))
    assert session.get_value("Prior of class 1") == 0.99
    session.page.touchscreen.tap(x, y)
    session.wait_until_idle()
    assert session.get_value("Prior of class 1") == pytest.approx(0.5, abs=0.02)
    session.type_text("Prior of class 1, typed", "0,2")
    assert session.get_value("Prior of class 2") == 0.4
    assert session.main.evaluate("main => main.scrollWidth <= main.clientWidth")


@pytest.mark.parametrize("start", [".nsewdrag", ".gda-point", ".gda-mean", "[type=range]"])
def test_touch_scrolling_does_not_edit_state(create_session, start):
    session = create_session(is_phone=True).open_page(THREE_LINES)
    url, chart = session.page.url, session.page.locator(".gda-plot").first
    chart.evaluate("chart => chart.scrollIntoView({block: 'center'})")
    x, y = session.get_center(session.page.locator(start).first)
    control = get_slider(session, "Prior of class 1")
    scrolled = control if start == "[type=range]" else chart  # The controls have a separate scroll container.
    top, initial_value = scrolled.bounding_box()["y"], control.input_value()
    session.swipe_screen((x, y), (x + 15, y - 150))
    assert scrolled.bounding_box()["y"] < top - 20
    assert (session.page.url, control.input_value()) == (url, initial_value)


def test_figures_and_controls_are_both_visible_on_phone(create_session):
    session = create_session(is_phone=True).open_page(THREE_LINES)
    for panel in session.page.locator(".gda-panel").all()[:2]:
        panel.evaluate("panel => panel.scrollIntoView()")
        figure, prior = panel.bounding_box(), get_slider(session, "Prior of class 1").bounding_box()
        assert figure["y"] + figure["height"] < prior["y"] < 844 - prior["height"]


def test_number_input_parses_formats_and_keeps_value_on_error(session):
    session.open_page(ELLIPSE)
    for text, prior in {"1/4": 0.25, "20%": 0.2, "0,125": 0.125}.items():
        session.type_text("Prior of class 1, typed", text)
        assert (session.get_value("Prior of class 1"), session.get_value("Prior of class 2")) == (prior, 1 - prior)
    for text, reason in {"20": "type 20%", "1,000": "could mean", "": "not a number", "0": "out of range"}.items():
        session.type_text("Prior of class 1, typed", text)
        expect(session.page.locator(".gda-error")).to_contain_text(reason)
        assert session.get_value("Prior of class 1") == 0.125
    session.type_text("Prior of class 1, typed", 0.3)
    session.press_key("ArrowUp")
    assert session.get_value("Prior of class 2") == 0.69
    expect(session.page.locator(".gda-error")).to_have_count(0)


def test_prior_edit_sends_only_changed_traces(session):
    received = []
    session.page.on("websocket", lambda socket: socket.on("framereceived", lambda data: received.append(len(data))))
    session.open_page("lda_vs_qda?step=explore")
    full_scene_size = max(received)
    received.clear()
    session.type_text("Prior of class 1, typed", 0.1)
    assert max(received) < full_scene_size / 2


def test_rendered_regions_match_densities_as_enclosed_region_vanishes_and_returns(session):
    points = np.random.default_rng(0).uniform(-2.5, 2.5, (300, 2))
    ratio = multivariate_normal(cov=0.36 * np.eye(2)).logpdf(points) - multivariate_normal(cov=4 * np.eye(2)).logpdf(
        points
    )
    session.open_page(ELLIPSE)
    for prior in (0.5, 0.02, 0.9):
        session.type_text("Prior of class 1, typed", prior)
        odds = ratio + log(prior / (1 - prior))
        off_boundary_mask = np.abs(odds) > 0.05
        assert session.get_painted_classes(points[off_boundary_mask], panel=1) == [
            [int(log_odds < 0)] for log_odds in odds[off_boundary_mask]
        ]


def test_zoom_persists_after_update_and_regions_fill_viewport(session):
    session.open_page(THREE_LINES)
    session.page.get_by_role("button", name="Zoom out").first.click()
    session.wait_until_idle()
    session.type_text("Prior of class 1, typed", 0.1)
    for panel in (0, 1):
        assert session.evaluate_plot("plot => plot.layout.xaxis.range", panel) == pytest.approx([-10, 10])
        assert session.get_painted_classes([(-9.5, -9.5), (9.5, -9.5), (-9.5, 9.5)], panel) == [[0], [1], [2]]
    session.page.get_by_role("button", name="Reset the view").first.click()
    session.wait_until_idle()
    assert session.evaluate_plot("plot => plot.layout.xaxis.range") == pytest.approx([-5, 5])


def test_prior_slider_updates_before_release(session):
    session.open_page(THRESHOLD)
    box = session.page.get_by_role("slider", name="Prior of class 2", exact=True).bounding_box()
    session.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    session.page.mouse.down()
    session.page.mouse.move(box["x"] + 2 * box["width"], box["y"], steps=5)
    expect(session.sentence).to_contain_text(f"from 1.000 to −{log(99) / 2 - 1:.3f}")


def test_copied_link_opens_on_new_server_and_reset_restores_default(session, create_session):
    session.open_page(THRESHOLD).click_text("A boundary vanishes")
    session.type_text("Prior of class 2, typed", 0.6)
    session.click_text("Copy link")
    link = session.page.evaluate("navigator.clipboard.readText()")
    assert len(link) < 200
    with harness.start_server() as new_server:
        other = create_session(new_server).open_page(link.removeprefix(session.server.get_url()))
        root = (8 / 3 * log(2 * 0.4 / 0.6)) ** 0.5
        expect(other.sentence).to_contain_text(f"from −1.360 and 1.360 to −{root:.3f} and {root:.3f}")
        other.click_text("Reset")
        expect(other.sentence).to_contain_text("shrank the ellipse")  # Explore's initial preset


def test_sweep_plays_and_pauses_at_current_prior(session):
    session.open_page(THRESHOLD).page.get_by_role("button", name="Play").click()
    expect(session.sentence).to_contain_text("Lowering the prior of class 2")
    session.click_text("❚❚ Pause")
    prior = session.get_value("Prior of class 2")
    assert prior != 0.8
    expect(session.sentence).to_contain_text(f"to {1 + log((1 - prior) / prior) / 2:z.3f}".replace("-", "−"))


def test_figure_download_includes_regions(session):
    session.open_page(THREE_LINES)
    assert len(re.findall(rb'class="js-fill" d="M', session.download_file("Download as SVG"))) == 3
    assert session.download_file("Download as PNG").startswith(b"\x89PNG")


def test_toolbar_appears_on_hover_and_reset_ends_pan_mode(session):
    toolbar = session.open_page(THREE_LINES).page.locator(".modebar").first
    expect(toolbar).to_have_css("opacity", "0")
    session.click_element(session.page.get_by_role("button", name="Pan").first)
    expect(toolbar).to_have_css("opacity", "1")
    session.click_text("Reset")
    session.page.mouse.click(*session.to_pixel(-3, -4))
    session.wait_until_idle()
    assert (session.get_value("Point x₁"), session.get_value("Point x₂")) == pytest.approx((-3, -4), abs=0.05)


def test_copy_link_works_in_cross_origin_iframe(session):
    host_page_url = session.server.get_url("outer.html").replace(
        str(session.server.port), str(harness.find_free_port())
    )
    source = session.server.get_url(f"{THREE_LINES}&embed=true")
    html = f'<iframe src="{source}" sandbox="allow-scripts allow-same-origin" width=1300 height=740></iframe>'
    session.page.route(host_page_url, lambda route: route.fulfill(content_type="text/html", body=html))
    session.context.grant_permissions(["local-network-access"])
    session.page.goto(host_page_url)
    session.click_element(session.page.frame_locator("iframe").get_by_role("button", name="Copy link"))
    expect(session.page.frame_locator("iframe").get_by_role("button", name="Copied")).to_be_visible()
    link = session.page.evaluate("navigator.clipboard.readText()")
    assert link.startswith(session.server.get_url("lda_vs_qda?"))
    assert "x=0.8" in link


def test_regions_persist_when_only_curves_change(session):
    session.open_page("univariate?classes=0.2_0_1_0_1_0~0.8_0_2_0_1_0").type_text("Prior of class 2, typed", 0.9)
    assert session.get_painted_classes([(0, 0.5)]) == [[1]]


def test_trace_order_is_stable_after_prior_edit(session):
    session.open_page(THREE_LINES).type_text("Prior of class 1, typed", 0.1)
    order = session.evaluate_plot(
        "plot => [...plot.querySelectorAll('.scatterlayer .trace')].map(e => e.__data__[0].trace.index)"
    )
    assert order == sorted(order)
    assert len(order) > 6


def test_slider_matches_number_input_during_sweep(session):
    session.open_page(THRESHOLD).page.get_by_role("button", name="Play").click()
    lags = session.page.get_by_label("Prior of class 2, typed").evaluate(
        """box => new Promise(done => {
            const lags = [];
            box.getRootNode().addEventListener("gda-drawn", () => {
                if (lags.push(Math.abs(box.value - box.previousSibling.value)) === 20) done(lags);
            });
        })"""
    )
    assert max(lags) < 0.006  # The slider step is 0.01.
