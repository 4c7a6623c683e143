import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gda.core.decision import Rule
from gda.errors import GDAError
from gda.study import session_recovery, study_file
from gda.study.source_files import SourceFile
from gda.study.study import Study
from gda.study.workspace import Workspace

VERSION_1 = (Path(__file__).parent / "version_1.gda").read_bytes()


def open_study(contents, name="study.gda"):
    workspace = Workspace()
    workspace.open_file(SourceFile(name, contents))
    return workspace


def rewrite_archive(edit):
    """Return `VERSION_1` after `edit(index, members)` has modified it."""
    with zipfile.ZipFile(io.BytesIO(VERSION_1)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    index = json.loads(members[study_file.INDEX_NAME])
    edit(index, members)
    with zipfile.ZipFile(target := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in (members | {study_file.INDEX_NAME: json.dumps(index)}).items():
            archive.writestr(name, contents)
    return target.getvalue()


def test_version_1_file_with_any_name_matches_r():
    study = open_study(VERSION_1, "renamed.zip").study
    assert (study.table_source.title, study.test.title, study.config.view) == (
        "pima.csv",
        "pima_test.csv",
        ("glu", "bmi"),
    )
    assert study.priors == {"No": 0.75, "Yes": 0.25}
    assert study.rule.compute_threshold(1) == pytest.approx(0.2)
    # p <- predict(lda(type ~ glu + bmi + age, Pima.tr), Pima.te, prior = c(0.75, 0.25))$posterior[, "Yes"]
    # sum((p > 0.2) != (Pima.te$type == "Yes"))
    assert study.evaluation.predictions.error == pytest.approx(81 / 332)


def test_settings_and_files_round_trip(open_workspace, make_frame, make_file):
    workspace = open_workspace(
        make_frame(), kind="qda", shrinkage="auto", decimal=".", missing={"f0": [-9]}, select=2, folds=5
    )
    workspace.apply_changes(
        priors=[0.3, 0.7], rule=Rule.from_threshold(1, 0.2, 0.8), manual_values={"f0": 1.5, "f1": None, "f2": "a"}
    )
    workspace.apply_changes(
        test=make_file(make_frame(seed=2), "test.csv"),
        cases=make_file(make_frame(seed=3), "new.csv"),
        aliases={"f0": "g"},
    )
    before = workspace.study
    after = open_study(study_file.serialize_study(before.inputs)).study
    assert after.config == before.config
    assert (after.cases.file.name, after.cases.file.contents) == ("new.csv", before.cases.file.contents)
    np.testing.assert_array_equal(after.evaluation.predictions.posterior, before.evaluation.predictions.posterior)


def test_index_has_a_data_notice(open_workspace, make_frame):
    with zipfile.ZipFile(io.BytesIO(study_file.serialize_study(open_workspace(make_frame()).study.inputs))) as archive:
        assert "contains the data" in json.loads(archive.read("gda-study.json"))["notice"]


EDITS_BY_CAUSE = {
    "version 4": lambda index, _: index.update(version=4, spec=None),
    "version, 0, is unknown": lambda index, _: index.update(version=0),
    "subject": lambda index, _: index["spec"].update(subject=False),
    "spec.subject": lambda index, _: index.update(version=2, spec={"subject": True}),
    "has been altered": lambda _, members: members.update(table=members["table"].replace(b"86", b"68")),
    "no table": lambda index, _: index["files"].pop("table"),
    "unknown field `run`": lambda index, _: index["spec"]["recipe"].update(run="print(1)"),
    "forest": lambda index, _: index["spec"]["recipe"].update(kind="forest"),
    "must fit the classes": lambda index, _: index["spec"]["aim"].update(priors=[1.0]),
    "folds": lambda index, _: index["spec"].update(folds="ten"),
    "axes": lambda index, _: index["spec"].update(axes=[-1, 0]),
    "more than 100 MB": lambda _, members: members.update(table=bytes(101_000_000)),
}


@pytest.mark.parametrize("cause", EDITS_BY_CAUSE)
def test_damaged_or_newer_file_raises_with_the_cause(cause):
    with pytest.raises(GDAError, match=cause) as error:
        open_study(rewrite_archive(EDITS_BY_CAUSE[cause]))
    assert error.value.code == ("unsupported_version" if cause == "version 4" else "damaged_file")


@settings(max_examples=300)
@given(st.integers(0, len(VERSION_1) - 1) | st.integers(-220, 40), st.integers(0, 255), st.booleans())
def test_corrupted_or_truncated_file_raises_or_parses_unchanged(offset, byte, is_truncated):
    contents = bytearray(VERSION_1)
    contents[offset] = byte
    try:
        inputs = study_file.deserialize_study(bytes(contents[:offset] if is_truncated else contents))
    except GDAError:
        return
    assert inputs.config == study_file.deserialize_study(VERSION_1).config


def test_omitted_file_is_requested_by_name_and_keeps_its_settings(open_workspace, make_frame, make_file, monkeypatch):
    workspace = open_workspace(make_frame(), kind="qda", priors=[0.3, 0.7])
    from_session_storage = session_recovery.deserialize_inputs(
        session_recovery.serialize_indexes(workspace.all_inputs),
        session_recovery.serialize_files(workspace.all_inputs, 100),
    )[0]
    monkeypatch.setattr(study_file, "MAX_UPLOAD_BYTES", 1_000_100)
    for inputs in (
        from_session_storage,
        study_file.deserialize_study(study_file.serialize_study(workspace.study.inputs)),
    ):
        with pytest.raises(GDAError, match=r"“table\.csv”") as error:
            _ = Study(inputs).model
        assert error.value.code == "file_unavailable"
        new_workspace = Workspace()
        new_workspace.restore_inputs([inputs])
        new_workspace.open_file(make_file(make_frame()))
        assert (new_workspace.study.model.recipe.kind, new_workspace.study.model.priors.tolist()) == ("qda", [0.3, 0.7])


@pytest.mark.parametrize("indexes_json", ["", "[]", '[{"version": 9}]'])
def test_damaged_session_storage_raises(indexes_json):
    with pytest.raises(GDAError, match="bundled example") as error:
        session_recovery.deserialize_inputs(indexes_json, {})
    assert error.value.code == "damaged_file"
