READ_HEATMAP_SCRIPT = """() => [
  document.querySelector(".hm image").getAttribute("href"),
  [...document.querySelectorAll(".textpoint")].map((label) => label.textContent),
]"""
FULL_REDRAW_SCRIPT = """() => {
  const { chart } = document.querySelector(".gda-frame");
  Plotly.purge(chart.panels[0].plot);
  chart.panels[0].resetZoom();
  return chart.renderScene();
}"""


def test_updated_heatmap_equals_a_full_redraw(session):
    page = session.open_page("evaluate").page
    initial_heatmap = page.evaluate(READ_HEATMAP_SCRIPT)
    page.locator("input[type=range]").first.click(position={"x": 2, "y": 10})
    session.wait_until_idle()
    updated_heatmap = page.evaluate(READ_HEATMAP_SCRIPT)
    page.evaluate(FULL_REDRAW_SCRIPT)
    assert initial_heatmap != updated_heatmap == page.evaluate(READ_HEATMAP_SCRIPT)
