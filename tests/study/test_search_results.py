import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gda
from gda.core.decision import Rule
from gda.core.fit_options import FitOptions
from gda.study import background_tasks, study_file, tuning
from gda.study.background_tasks import BackgroundTask
from gda.study.study import Study
from gda.utils import progress


@pytest.fixture
def search_calls(monkeypatch):
    """The arguments of each call of `search_hyperparameters`."""
    calls, search = [], tuning.search_hyperparameters
    monkeypatch.setattr(tuning, "search_hyperparameters", lambda *args: calls.append(args) or search(*args))
    return calls


def test_search_is_reused_across_priors_test_files_and_candidates(open_workspace, make_frame, make_file, search_calls):
    rule = Rule.from_threshold(1, 0.3)
    workspace = open_workspace(
        make_frame().assign(plot=np.arange(60) // 6), subject="plot", priors=[0.8, 0.2], rule=rule
    )
    workspace.apply_changes(kind="auto")
    search_result = workspace.study.fit.search
    assert workspace.study.model.recipe == search_result.selected_options

    workspace.apply_changes(priors=[0.4, 0.6], test=make_file(make_frame(30, seed=5)))
    assert len(workspace.study.evaluation.predictions.row_indices) == 30
    for fit_options in (FitOptions("qda"), FitOptions()):
        workspace.apply_changes(fit_options=fit_options)
        assert (workspace.study.model.recipe, workspace.study.fit.search) == (fit_options, search_result)
    [(training_set, priors, search_rule, subjects, _)] = search_calls
    assert (len(training_set.class_indices), priors, search_rule) == (60, (0.8, 0.2), rule)
    assert subjects.tolist() == (np.arange(60) // 6).tolist()


def test_search_fits_the_calibrated_model_of_the_api(open_workspace, make_frame):
    table = make_frame()
    X, model = table.drop(columns="label"), open_workspace(table, kind="auto").study.model
    assert model.is_calibrated
    np.testing.assert_allclose(model.posterior(X), gda.fit(X, table.label, "auto").posterior(X))


def test_search_under_other_priors_offers_a_repeat(open_workspace, make_frame, make_file, search_calls):
    workspace = open_workspace(make_frame(), kind="auto", test=make_file(make_frame(30, seed=5)))
    assert not workspace.study.evaluation.notes
    workspace.apply_changes(priors=[0.9, 0.1])
    workspace.apply_remedy(workspace.study.evaluation.notes[-1].remedy)
    assert not workspace.study.evaluation.notes
    assert [call[1] for call in search_calls] == [None, (0.9, 0.1)]


def test_candidate_error_is_the_maximum_of_nested_and_unnested(open_workspace, make_frame):
    noise = make_frame(40, 6, separation=0, seed=3)
    X, y = noise.drop(columns="label"), noise.label
    workspace, nested_error = open_workspace(noise, kind="auto"), gda.validate(X, y, "auto").error
    assert workspace.study.evaluation.predictions.error == nested_error
    reopened = Study(study_file.deserialize_study(study_file.serialize_study(workspace.study.inputs)))
    assert reopened.model.recipe == workspace.study.model.recipe

    optimistic_count, search_result = 0, workspace.study.fit.search
    for fit_options in {score.final_options for score in search_result.ranked} - {
        FitOptions(calibrate=True),
        search_result.selected_options,
    }:
        workspace.apply_changes(fit_options=fit_options)
        unnested_error = gda.validate(X, y, **fit_options.options).error
        assert workspace.study.evaluation.predictions.error == unnested_error
        assert workspace.study.evaluation.headline.predictions.error == max(unnested_error, nested_error)
        optimistic_count += unnested_error < nested_error
    assert optimistic_count


def test_stop_search_restores_previous_fit_options(open_workspace, make_frame, search_calls):
    workspace = open_workspace(make_frame(), kind="qda", pooling=0.2)
    workspace.apply_changes(kind="auto")
    workspace.stop_search()
    assert (workspace.study.model.recipe, workspace.study.fit.search, search_calls) == (
        FitOptions("qda", pooling=0.2),
        None,
        [],
    )


def test_column_change_does_not_repeat_the_search_for_plain_lda(open_workspace, make_frame, search_calls):
    workspace = open_workspace(make_frame(), kind="auto")
    workspace.apply_changes(fit_options=FitOptions())
    workspace.apply_changes(features=["f0"])
    assert (workspace.study.fit.search, search_calls) == (None, [])


def raise_interrupt(fraction):
    raise KeyboardInterrupt


def test_background_task_continues_after_its_caller_is_interrupted():
    task, finish, starts = BackgroundTask(), threading.Event(), []

    def wait_until_finished():
        starts.append(1)
        return finish.wait(30)

    with pytest.raises(KeyboardInterrupt), progress.use_callback(raise_interrupt):
        task.wait_for_result(wait_until_finished)
    finish.set()
    assert (task.wait_for_result(wait_until_finished), starts) == (True, [1])


def test_background_task_is_canceled_after_idle_timeout(monkeypatch):
    task, ended = BackgroundTask(), threading.Event()

    def run_until_canceled():
        try:
            while not ended.wait(0.01):
                progress.report_fraction(0.5)
        finally:
            ended.set()

    with pytest.raises(KeyboardInterrupt), progress.use_callback(raise_interrupt):
        task.wait_for_result(run_until_canceled)
    monkeypatch.setattr(background_tasks, "IDLE_TIMEOUT_SECONDS", 0.5)
    assert ended.wait(30)
    assert task.wait_for_result(lambda: "restarted") == "restarted"


def test_background_tasks_are_time_sliced():
    started, other_done = threading.Event(), threading.Event()

    def run_long_task():
        started.set()
        for _ in range(3000):
            progress.report_fraction(0.5)
            if other_done.wait(0.01):
                return True
        return False

    with ThreadPoolExecutor() as pool:
        first = pool.submit(BackgroundTask().wait_for_result, run_long_task)
        started.wait(30)
        BackgroundTask().wait_for_result(other_done.set)
        assert first.result()
