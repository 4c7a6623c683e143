"""The pages of an app with a start file."""

import pytest
from streamlit.testing.v1 import AppTest

from gda.limits import START_FILE_VARIABLE
from gda.study import study_file
from gda.study.source_files import SourceFile
from gda.study.study import StudyInputs
from tests.support.harness import APP

TABLE = b"size,kind\n1.1,elm\n2.3,elm\n3.2,elm\n2.6,elm\n6.1,oak\n7.4,oak\n8.2,oak\n7.7,oak\n"


@pytest.mark.parametrize("name", ["fit", "evaluate", "predict"])
def test_data_page_shows_the_published_study(tmp_path, monkeypatch, name):
    path = tmp_path / "trees.gda"
    path.write_bytes(study_file.serialize_study(StudyInputs.from_file(SourceFile("trees.csv", TABLE))))
    monkeypatch.setenv(START_FILE_VARIABLE, str(path))
    page = AppTest.from_file(APP, default_timeout=120).switch_page(f"pages/{name}.py").run()
    assert any("trees.csv" in element.value for element in page.markdown)


def test_unusable_start_file_stops_the_app_without_a_traceback_or_a_directory(tmp_path, monkeypatch):
    monkeypatch.setenv(START_FILE_VARIABLE, str(tmp_path / "absent.json"))
    page = AppTest.from_file(APP, default_timeout=120).run()
    assert page.error[0].value.startswith("This app cannot start. Cannot publish “absent.json”. No such file")
    assert tmp_path.name not in page.error[0].value
    assert not page.exception
    assert not page.title
