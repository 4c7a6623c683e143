"""A published model or study: its checks, what sessions share of it, and recovery from the tab's storage."""

import gc
import weakref

import pytest

from gda import cli
from gda.limits import START_FILE_VARIABLE
from gda.study import session_recovery, study_file
from gda.study.prediction_batch import PredictionBatch
from gda.study.source_files import SourceFile
from gda.study.start_file import get_start_file
from gda.study.study import StudyInputs
from gda.study.workspace import Workspace
from tests.support.error_codes import assert_raises_code
from tests.support.paths import DATA_DIRECTORY

MODEL = (DATA_DIRECTORY / "models" / "version-4.json").read_bytes()
TABLE = b"size,kind\n1.1,a\n2.3,a\n3.2,a\n2.6,a\n6.1,b\n7.4,b\n8.2,b\n7.7,b\n"
OWN_TABLE = TABLE.replace(b"size", b"mass")


def build_study_file(contents=TABLE, name="sizes.csv"):
    return study_file.serialize_study(StudyInputs.from_file(SourceFile(name, contents)))


@pytest.fixture
def publish_file(tmp_path, monkeypatch):
    def write_start_file(name, contents):
        (tmp_path / name).write_bytes(contents)
        monkeypatch.setenv(START_FILE_VARIABLE, str(tmp_path / name))

    return write_start_file


def start_session():
    return Workspace(start_file=get_start_file())


def reload_session(old):
    """Return a new session that has received the tab's storage from `old`."""
    new, all_inputs = start_session(), old.all_inputs
    stored = session_recovery.serialize_indexes(all_inputs), session_recovery.serialize_files(all_inputs, 10**6)
    digests = set(session_recovery.get_published_files(old))
    session_recovery.restore_workspace(new, session_recovery.deserialize_inputs(*stored), digests)
    return new


def test_study_is_validated_once_for_all_sessions(publish_file):
    publish_file("study.gda", build_study_file())
    first, second = start_session(), start_session()
    assert first.study.evaluation.predictions is second.study.evaluation.predictions


def test_changes_reach_no_other_session(publish_file):
    publish_file("study.gda", build_study_file())
    first, second = start_session(), start_session()
    first.apply_changes(kind="qda", priors=[0.9, 0.1], title="Mine")
    assert first.prediction_model.priors.tolist() == [0.9, 0.1]
    for other in (second, start_session()):
        assert (other.prediction_model.priors.tolist(), other.study.config.title) == ([0.5, 0.5], "")
        assert other.prediction_model.recipe.kind == "lda"


def test_upload_is_freed_with_its_session(publish_file):
    publish_file("study.gda", build_study_file())
    workspace = start_session()
    workspace.apply_changes(cases=SourceFile("cases.csv", b"size\n4.5\n"))
    assert len(PredictionBatch.from_study(workspace.study)) == 1
    upload_ref = weakref.ref(workspace.study.inputs.files.cases)
    del workspace
    gc.collect()
    assert upload_ref() is None


def test_published_table_stays_beside_an_upload(publish_file):
    publish_file("study.gda", build_study_file())
    workspace = start_session()
    workspace.open_file(SourceFile("own.csv", OWN_TABLE))
    assert {file.name for file in workspace.tables.values()} == {"sizes.csv", "own.csv"}


def test_reload_keeps_the_changes_to_a_published_study(publish_file):
    publish_file("study.gda", build_study_file())
    workspace = start_session()
    workspace.apply_changes(kind="qda")
    assert reload_session(workspace).study.model.recipe.kind == "qda"


def test_newly_published_study_replaces_the_stored_one(publish_file):
    publish_file("study.gda", build_study_file())
    workspace = start_session()
    publish_file("study.gda", build_study_file(TABLE + b"9.5,b\n", "more sizes.csv"))
    assert [file.name for file in reload_session(workspace).tables.values() if not file.example] == ["more sizes.csv"]


def test_newly_published_model_opens_over_the_stored_table(publish_file):
    workspace = Workspace()
    workspace.open_file(SourceFile("own.csv", OWN_TABLE))
    publish_file("model.json", MODEL)
    reloaded = reload_session(workspace)
    assert (reloaded.loaded_model.title, reloaded.uploaded_file.contents) == ("Iris species", OWN_TABLE)


@pytest.mark.parametrize("is_withdrawn", [False, True])
def test_reload_keeps_an_upload_that_is_a_copy_of_the_published_table(publish_file, monkeypatch, is_withdrawn):
    publish_file("study.gda", build_study_file())
    workspace = start_session()
    workspace.open_file(SourceFile("copy.csv", TABLE))
    if is_withdrawn:
        monkeypatch.delenv(START_FILE_VARIABLE)
    names = {key: file.name for key, file in reload_session(workspace).tables.items()}
    assert names == {None: "copy.csv"} | ({} if is_withdrawn else {"published": "sizes.csv"})


@pytest.mark.parametrize("is_linked", [False, True])
def test_reload_keeps_the_origin_of_a_model_whatever_its_name(is_linked):
    workspace = Workspace()
    workspace.load_model(SourceFile("linked model.json", MODEL, is_linked=is_linked))
    assert reload_session(workspace).study.saved.file.is_shared == is_linked


def test_notice_of_a_study_says_that_its_rows_are_visible(publish_file, capsys):
    publish_file("study.gda", build_study_file())
    start_session(), start_session()
    assert capsys.readouterr().out.count("Every visitor can see its rows") == 1


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("table.csv", TABLE, "neither a model file nor a study file"),
        ("model.json", MODEL[:-40], "model file is damaged"),
        ("study.gda", build_study_file()[:-40], "study file is damaged"),
        ("study.gda", build_study_file(b"size,kind\n1.1,a\n2.3,a\n"), ""),
    ],
    ids=["table", "truncated model", "truncated study", "one class"],
)
def test_unusable_file_is_refused(publish_file, name, contents, message):
    publish_file(name, contents)
    with assert_raises_code("file_unavailable", f"Cannot publish “{name}”.*{message}"):
        get_start_file()


@pytest.fixture
def run_command(monkeypatch):
    """Return a function that runs the command, and returns the options that it passes to Streamlit."""

    def run_with_arguments(*arguments):
        calls = []
        monkeypatch.setenv(START_FILE_VARIABLE, "")
        monkeypatch.setattr("streamlit.web.cli.main", lambda arguments, prog_name: calls.append(arguments))
        monkeypatch.setattr("sys.argv", ["gda-dashboard", *arguments])
        cli.main()
        return calls[0][4:]

    return run_with_arguments


@pytest.mark.parametrize("index", [0, 2, 3])
def test_command_takes_the_file_from_among_its_options(run_command, index):
    options = ["--server.port", "8600", "--server.headless=true"]
    assert run_command(*options[:index], str(DATA_DIRECTORY / "models" / "version-4.json"), *options[index:]) == options
    assert get_start_file().title == "Iris species"


def test_command_without_a_file_publishes_nothing(run_command):
    assert run_command("--server.port", "8600") == ["--server.port", "8600"]
    assert get_start_file() is None


def test_command_stops_on_an_absent_file(run_command, tmp_path):
    with pytest.raises(SystemExit, match=r"Cannot publish “absent\.json”\. No such file"):
        run_command(str(tmp_path / "absent.json"))


def test_help_prints_only_the_usage(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["gda-dashboard", "--help"])
    cli.main()
    assert capsys.readouterr().out.endswith("streamlit run --help\n")
