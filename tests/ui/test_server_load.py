import pytest

from gda.ui import server_load
from gda.ui.server_load import ServerLoad


def build_load(session_keys):
    load = ServerLoad()
    for session_key in session_keys:
        load.record_edit(session_key)
    return load


@pytest.mark.parametrize(("session_count", "expected_delay"), [(0, 250), (8, 250), (100, 3000), (1000, 4000)])
def test_page_rerun_delay_grows_with_the_session_count(session_count, expected_delay):
    assert build_load(range(session_count)).compute_page_rerun_delay() == expected_delay


def test_repeated_edits_of_one_session_count_once():
    assert build_load([1] * 100).compute_page_rerun_delay() == 250


def test_idle_sessions_are_not_counted(monkeypatch):
    load, later_time = build_load(range(100)), server_load.monotonic() + 6
    monkeypatch.setattr(server_load, "monotonic", lambda: later_time)
    assert load.compute_page_rerun_delay() == 250
