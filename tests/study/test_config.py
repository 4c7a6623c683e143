import io
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import gda
from gda.core.decision import Rule
from gda.data import model_file
from gda.data.examples import EXAMPLES
from gda.errors import GDAError
from gda.study.source_files import SourceFile

COST_RULE = Rule(((0, 1), (9, 0)))


def join_notes(notes):
    return " ".join(map(str, notes))


def test_unknown_field_raises_type_error(open_workspace, make_frame):
    with pytest.raises(TypeError, match="shrinkgae"):
        open_workspace(make_frame()).apply_changes(shrinkgae=0.5)


def test_priors_and_costs_do_not_apply_to_a_new_table(open_workspace, make_frame, make_file):
    workspace = open_workspace(make_frame(), priors=[0.9, 0.1], rule=COST_RULE, kind="qda")
    workspace.open_file(make_file(make_frame(seed=2), "loans.csv"))
    model = workspace.study.model
    assert (model.priors.tolist(), model.rule, model.recipe.kind) == ([0.5, 0.5], Rule(), "lda")
    workspace.undo_change()
    assert (workspace.study.priors, workspace.study.rule) == ({"no": 0.9, "yes": 0.1}, COST_RULE)


def test_priors_and_costs_do_not_apply_to_another_label_with_the_same_classes(open_workspace, make_frame):
    workspace = open_workspace(
        make_frame().assign(smoker=["no"] * 15 + ["yes"] * 45), label="label", priors=[0.9, 0.1], rule=COST_RULE
    )
    workspace.apply_changes(label="smoker")
    assert (workspace.study.model.priors.tolist(), workspace.study.model.rule) == ([0.25, 0.75], Rule())
    workspace.apply_changes(label="label")
    assert (workspace.study.model.priors.tolist(), workspace.study.model.rule) == ([0.9, 0.1], COST_RULE)


def test_revised_table_keeps_settings(open_workspace, make_frame, make_file):
    workspace = open_workspace(make_frame(), kind="qda", priors=[0.9, 0.1])
    workspace.open_file(make_file(make_frame(90)))
    assert (workspace.study.model.recipe.kind, workspace.study.model.class_counts.sum()) == ("qda", 90)


def test_table_with_other_columns_resets_settings(open_workspace, make_frame, make_file):
    workspace = open_workspace(make_frame(), kind="qda", priors=[0.9, 0.1])
    workspace.open_file(make_file(make_frame().rename(columns={"f0": "income"})))
    assert (workspace.study.model.recipe.kind, workspace.study.priors) == ("lda", None)


def test_switching_tables_preserves_the_inputs_of_each(open_workspace, make_frame, make_file):
    workspace = open_workspace(make_frame(), priors=[0.9, 0.1], test=make_file(make_frame(seed=2), "test.csv"))
    before = workspace.study.inputs
    workspace.open_file(SourceFile.from_example("iris"))
    assert (workspace.study.test, workspace.study.priors) == (None, None)
    workspace.apply_changes(kind="qda")
    workspace.open_file(workspace.uploaded_file)
    assert workspace.study.inputs == before
    workspace.open_file(SourceFile.from_example("iris"))
    assert workspace.study.model.recipe.kind == "qda"


def test_feature_is_restored_after_use_as_label(open_workspace, make_frame):
    workspace = open_workspace(make_frame().assign(dose=np.arange(60) // 20), label="label", features=["f0", "dose"])
    workspace.apply_changes(label="dose")
    assert workspace.study.model.features == ("f0",)
    workspace.apply_changes(label="label")
    assert workspace.study.model.features == ("f0", "dose")


def test_transform_is_ignored_while_its_column_is_excluded(open_workspace, make_frame):
    workspace = open_workspace(make_frame().eval("f0 = f0 + 9"), transform={"f0": "log"}, without_features=["f0"])
    assert not workspace.study.model.transforms
    workspace.apply_changes(without_features=[])
    assert list(workspace.study.model.transforms) == ["f0"]


def test_excluded_column_can_define_subject_folds(open_workspace, make_frame):
    workspace = open_workspace(make_frame().assign(plot=np.arange(60) // 10 * 1.5), without_features=["plot"])
    assert workspace.study.evaluation.predictions.method == "leave-one-out"
    workspace.apply_changes(subject="plot")
    folds = workspace.study.evaluation.predictions.folds.reshape(6, 10)
    assert (folds == folds[:, :1]).all()
    assert len(np.unique(folds)) == 6


def test_subject_column_is_removed_from_features_with_a_note(open_workspace, make_frame):
    study = open_workspace(make_frame().assign(plot=np.arange(60) // 10 * 1.5), subject="plot").study
    assert "plot" not in study.model.features
    assert "“plot” identifies 6 subjects, so it is not a feature" in join_notes(study.data.notes)


def test_feature_edit_keeps_notes_on_excluded_columns(open_workspace, make_frame):
    workspace = open_workspace(make_frame().assign(ID=[f"S{row}" for row in range(60)]))
    assert "“ID”" in join_notes(workspace.study.data.notes)
    workspace.apply_changes(features=["f0", "f1"])
    assert "“ID”" in join_notes(workspace.study.data.notes)


@pytest.mark.parametrize("subject", ["Patient", None])
def test_test_file_subject_overlap_is_noted(open_workspace, make_frame, make_file, subject):
    def build_patients(first, seed):
        return make_frame(seed=seed).assign(Patient=[f"P{first + row // 6}" for row in range(60)])

    workspace = open_workspace(
        build_patients(0, 1), subject=subject, features=["f0", "f1"], test=make_file(build_patients(6, 2))
    )
    assert "4 of the test file's 10 values of “Patient” are also" in join_notes(workspace.study.evaluation.notes)
    workspace.apply_changes(test=make_file(build_patients(10, 2)))
    assert "Patient" not in join_notes(workspace.study.evaluation.notes)


def test_test_file_needs_only_model_features(open_workspace, make_frame, make_file):
    workspace = open_workspace(
        make_frame().assign(twice=lambda table: 2 * table.f0), test=make_file(make_frame(40, seed=2))
    )
    assert "twice" in workspace.study.data.dataset.features
    assert len(workspace.study.evaluation.predictions.row_indices) == 40


def test_training_file_as_test_file_raises_with_a_remedy(open_workspace, make_frame, make_file):
    workspace = open_workspace(make_frame(), test=make_file(make_frame()[::-1]))
    with pytest.raises(GDAError, match="60 of its 60 rows are also training rows") as error:
        _ = workspace.study.evaluation.predictions
    assert error.value.code == "invalid_value"
    workspace.apply_remedy(error.value.remedies[-1])
    assert workspace.study.evaluation.predictions.method == "leave-one-out"


def test_loaded_model_has_separate_priors_until_a_new_fit_replaces_it(open_workspace, make_frame, make_file):
    other = make_frame(classes=("a", "b"))
    saved = SourceFile("old.json", model_file.serialize_model(gda.fit(other.drop(columns="label"), other.label)))
    workspace = open_workspace(make_frame())
    for start_new_fit in (
        lambda: workspace.apply_changes(kind="qda"),
        lambda: workspace.open_file(make_file(make_frame(), "next.csv")),
    ):
        workspace.open_file(saved)
        workspace.set_prediction_priors([0.2, 0.8])
        assert (workspace.study.saved.file.name, workspace.prediction_model.classes.tolist()) == (
            "old.json",
            ["a", "b"],
        )
        assert (workspace.prediction_model.priors.tolist(), workspace.study.priors) == ([0.2, 0.8], None)
        start_new_fit()
        assert workspace.prediction_model.classes.tolist() == ["no", "yes"]


def test_damaged_model_file_leaves_study_unchanged(open_workspace, make_frame):
    workspace = open_workspace(make_frame())
    before = workspace.study
    with pytest.raises(GDAError, match="damaged"):
        workspace.open_file(SourceFile("model.json", model_file.serialize_model(before.model)[:-40]))
    assert workspace.study is before


def test_prior_and_rule_changes_reuse_cached_table_fit_and_validation(open_workspace, make_frame, monkeypatch):
    workspace = open_workspace(make_frame())
    before = workspace.study.evaluation.predictions.error
    for step in (
        "source_files.read_table",
        "training_data.build_dataset",
        "tuning.fit_or_search",
        "evaluation.validate_model",
    ):
        monkeypatch.delattr(f"gda.study.{step}")
    workspace.apply_changes(priors=[0.99, 0.01], rule=COST_RULE)
    assert workspace.study.evaluation.predictions.error > before


def test_drag_is_one_undo_step(open_workspace, make_frame, monkeypatch):
    workspace, now = open_workspace(make_frame(), kind="qda"), [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    for now[0], prior in [(0.0, 0.6), (0.1, 0.7), (0.2, 0.75), (9.0, 0.9)]:
        workspace.apply_changes(priors=[prior, 1 - prior])
    workspace.undo_change()
    assert workspace.study.priors["no"] == 0.75
    workspace.undo_change()
    assert (workspace.study.priors, workspace.study.config.fit_options.kind) == (None, "qda")


def test_undo_history_releases_old_uploads(open_workspace, make_frame):
    workspace, uploads = open_workspace(make_frame()), weakref.WeakSet()
    for index in range(8):
        uploads.add(upload := SourceFile(f"{index}.csv", bytes(10_000_000)))
        workspace.open_file(upload)
    assert sorted(file.name for file in uploads) == ["5.csv", "6.csv", "7.csv"]


def test_memoized_value_is_cached_until_its_inputs_change(open_workspace, make_frame):
    calls = []

    def count_rows(data, offset):
        calls.append(offset)
        return len(data.dataset.y) + offset

    workspace = open_workspace(make_frame(classes="abc"))
    assert workspace.study.data.memoize_call(count_rows, 1) == 61
    workspace.apply_changes(kind="qda")
    assert (
        workspace.study.data.memoize_call(count_rows, 2),
        workspace.study.data.memoize_call(count_rows, 1),
        calls,
    ) == (62, 61, [1, 2])
    workspace.apply_changes(without_classes=["c"])
    assert workspace.study.data.memoize_call(count_rows, 1) == 41


@pytest.mark.parametrize("kind", ["lda", "qda"])
@pytest.mark.parametrize("features", [18, 19, 60])
def test_wide_table_gets_automatic_shrinkage_and_a_note(open_workspace, make_frame, kind, features):
    study = open_workspace(make_frame(20, features), kind=kind).study
    assert study.model.recipe.shrinkage == "auto"
    assert "shrunk automatically" in join_notes(study.model.notes)
    assert len(study.evaluation.predictions.row_indices) == 20


def test_table_with_enough_rows_has_no_shrinkage(open_workspace, make_frame):
    study = open_workspace(make_frame(20, 17)).study
    assert (study.model.recipe.shrinkage, len(study.evaluation.predictions.row_indices)) == (0, 20)


@pytest.mark.parametrize("example", EXAMPLES)
def test_example_defaults_to_its_numeric_features(open_workspace, make_frame, example):
    workspace = open_workspace(make_frame())
    workspace.open_file(SourceFile.from_example(example))
    assert len(workspace.study.model.features) == {"penguins": 4, "iris": 4, "wine": 13, "breast_cancer": 30}[example]
    assert not workspace.study.model.codings


def test_exported_folds_reproduce_the_posteriors(open_workspace, make_frame):
    table = make_frame()
    table.loc[7, "label"] = None
    study = open_workspace(table, folds=4).study
    folds = pd.read_csv(io.BytesIO(study.evaluation.export_predictions()))
    pd.testing.assert_frame_equal(folds[table.columns], table)
    assert folds["Held-out fold"].isna().tolist() == [row == 7 for row in range(60)]
    labeled, posterior = folds.dropna(), np.empty((59, 2))
    for fold in (1, 2, 3, 4):
        is_held_out, X = (labeled["Held-out fold"] == fold).to_numpy(), labeled[["f0", "f1", "f2"]]
        posterior[is_held_out] = gda.fit(
            X[~is_held_out], labeled.label[~is_held_out], priors=study.model.priors
        ).posterior(X[is_held_out])
    np.testing.assert_allclose(study.evaluation.predictions.posterior, posterior, atol=1e-9)


def test_concurrent_change_callback_runs_when_a_stale_thread_reads_the_study(open_workspace, make_frame, monkeypatch):
    workspace, callback_calls = open_workspace(make_frame()), []
    monkeypatch.setattr(workspace, "_on_concurrent_change", lambda: callback_calls.append(1))
    with ThreadPoolExecutor() as newer_run:
        newer_run.submit(workspace.apply_changes, kind="qda").result()
    assert not callback_calls
    assert (workspace.study.config.fit_options.kind, callback_calls) == ("qda", [1])
