"""The page breaks of the report in Chromium."""

from gda.presentation.charts.decision_plot import DecisionPlot
from gda.presentation.report.html_report import render_report
from gda.study.source_files import SourceFile
from gda.study.study import Study, StudyInputs


def test_short_tables_are_not_fragmented(browser):
    study = Study(StudyInputs.from_file(SourceFile.from_example("wine")))
    data = study.data
    plot = DecisionPlot.from_model(study.model, data.dataset.X, data.line_numbers, data.training_set.class_indices)
    with browser.new_page() as page:
        page.emulate_media(media="print")
        page.set_content(render_report(study, plot).decode())
        # Columns of the size of an A4 page fragment as pages do, and expose each fragment as a client rectangle.
        page.add_style_tag(content="body { height: 1030px; columns: 1 680px; column-fill: auto }")
        fragment_counts = page.locator(".gda-table").evaluate_all(
            "tables => tables.map(table => table.getClientRects().length)"
        )
        assert page.evaluate("document.body.scrollWidth > 5 * 680")  # The report spans several columns.
    assert set(fragment_counts) == {1}
