import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from gda.study import memory_budget
from gda.utils import progress

MB = 1_000_000


@pytest.fixture
def memory_usage(monkeypatch):
    """Mock a limit of 690 MB with 240 MB in use, which leaves 400 MB after the headroom."""
    usage = {"bytes": 240 * MB}
    monkeypatch.setattr(memory_budget, "get_memory_limit", lambda: 690 * MB)
    monkeypatch.setattr(memory_budget, "get_resident_bytes", lambda: usage["bytes"])
    monkeypatch.setattr(memory_budget, "release_callbacks", [])
    return usage


def test_oversized_reservation_raises_with_the_sizes(memory_usage):
    with pytest.raises(
        memory_budget.InsufficientMemoryError, match=r"Fitting needs about 401 MB.* 400 MB .* 690 MB.* fewer rows"
    ) as error:
        memory_budget.reserve_memory(401 * MB, "Fitting").__enter__()
    assert error.value.code == "insufficient_memory"


def test_reservation_waits_for_a_conflicting_reservation(memory_usage):
    waiting, order = threading.Event(), []

    def run_second_job():
        with progress.use_callback(lambda _: waiting.set()), memory_budget.reserve_memory(300 * MB, "Second"):
            order.append("second")

    with ThreadPoolExecutor() as pool, memory_budget.reserve_memory(300 * MB, "First"):
        pool.submit(run_second_job)
        assert waiting.wait(30)
        order.append("first")
    assert order == ["first", "second"]


def test_nested_reservations_do_not_deadlock(memory_usage):
    barrier = threading.Barrier(2)

    def run_nested_jobs(_):
        with memory_budget.reserve_memory(150 * MB, "Outer"):
            barrier.wait(30)
            with memory_budget.reserve_memory(300 * MB, "Inner"):
                return True

    with ThreadPoolExecutor() as pool:
        assert all(pool.map(run_nested_jobs, range(2), timeout=30))


def test_release_callbacks_run_before_a_reservation_fails(memory_usage):
    memory_budget.release_callbacks.append(lambda: memory_usage.update(bytes=100 * MB))
    with memory_budget.reserve_memory(500 * MB, "Fitting"):
        assert memory_usage["bytes"] == 100 * MB


def test_insufficient_memory_error_is_not_cached(memory_usage, open_workspace, make_frame):
    study = open_workspace(make_frame(60_000)).study
    memory_usage["bytes"] = 690 * MB
    with pytest.raises(memory_budget.InsufficientMemoryError):
        _ = study.evaluation.predictions
    memory_usage["bytes"] = 240 * MB
    assert len(study.evaluation.predictions.row_indices) == 60_000


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/app/web", {"app/web/memory.max": "max", "app/memory.max": "690000000"}),
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "690000000"}),
    ],
)
def test_cgroup_limit_is_read(tmp_path, groups, files):
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert memory_budget.read_cgroup_limits(tmp_path) == [690 * MB]


def test_limit_is_read_from_the_environment(monkeypatch):
    monkeypatch.setenv("GDA_MEMORY_MB", "690")
    assert memory_budget.get_memory_limit.__wrapped__() == 690 * MB
