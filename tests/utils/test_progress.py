import io
import sys

import pytest

import gda
from gda.utils import progress
from tests.support.datasets import make_blobs
from tests.support.page_tables import make_frame


class TerminalStream(io.StringIO):
    def isatty(self):
        return True


class NotebookStream(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.fixture
def no_delay(monkeypatch):
    monkeypatch.setattr(progress, "_DISPLAY_DELAY_SECONDS", 0)


@pytest.mark.usefixtures("no_delay")
@pytest.mark.parametrize(("name", "stream_class"), [("stderr", TerminalStream), ("stdout", NotebookStream)])
def test_search_draws_a_line_and_erases_it(name, stream_class, monkeypatch):
    monkeypatch.setattr(sys, name, stream := stream_class())
    gda.fit(*make_blobs(), "auto")
    *_, last_line, blank_line, rest = stream.getvalue().split("\r")
    assert last_line.startswith("Fitting [")
    assert (blank_line, rest) == (" " * len(last_line), "")


@pytest.mark.usefixtures("no_delay")
def test_search_of_a_study_draws_progress(monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := TerminalStream())
    _ = gda.load_study(make_frame(), kind="auto").model
    assert "Fitting [" in stream.getvalue()


@pytest.mark.usefixtures("no_delay")
def test_redirected_output_stays_empty(capsys):
    gda.validate(*make_blobs(), folds=3)
    assert capsys.readouterr() == ("", "")


@pytest.mark.usefixtures("no_delay")
def test_existing_callback_replaces_the_display(monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := TerminalStream())
    with progress.use_callback((fractions := []).append):
        gda.validate(*make_blobs(), folds=3)
    assert (stream.getvalue(), fractions[-1]) == ("", 1)


def test_fast_work_draws_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := TerminalStream())
    with progress.display_progress("Fitting"):
        progress.report_fraction(0.5)
    assert not stream.getvalue()
