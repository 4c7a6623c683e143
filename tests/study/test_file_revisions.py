import pytest

from gda.data.parse_options import ParseOptions
from gda.study import session_recovery
from gda.study.config import StudyConfig
from gda.study.file_revisions import PASTED_FILE_NAME
from gda.study.workspace import Workspace

PARSE_OPTIONS = ParseOptions(decimal=".")


@pytest.fixture
def pasted_workspace(make_frame, make_file):
    workspace = Workspace()
    workspace.open_file(make_file(make_frame(), PASTED_FILE_NAME))
    workspace.apply_changes(kind="qda")
    return workspace


@pytest.fixture
def mapped_workspace(open_workspace, make_frame, make_file):
    """A workspace whose cases and test file have parse options, and whose cases have a column mapping."""
    workspace = open_workspace(
        make_frame(),
        cases=make_file(make_frame().rename(columns={"f0": "g"}), "new.csv"),
        test=make_file(make_frame(), "t.csv"),
    )
    workspace.apply_changes(aliases={"f0": "g"}, case_parse_options=PARSE_OPTIONS, test_parse_options=PARSE_OPTIONS)
    return workspace


def test_second_pasted_table_starts_with_default_settings(pasted_workspace, make_frame, make_file):
    pasted_workspace.open_file(make_file(make_frame(seed=2), PASTED_FILE_NAME))
    assert pasted_workspace.study.config == StudyConfig()


def test_same_pasted_text_keeps_its_settings(pasted_workspace, make_frame, make_file):
    pasted_workspace.open_file(make_file(make_frame(), PASTED_FILE_NAME))
    assert pasted_workspace.study.config.fit_options.kind == "qda"


def test_pasted_text_supplied_again_after_a_reload_keeps_its_settings(pasted_workspace, make_frame, make_file):
    pasted_workspace.restore_inputs(
        session_recovery.deserialize_inputs(session_recovery.serialize_indexes(pasted_workspace.all_inputs), {})
    )
    pasted_workspace.open_file(make_file(make_frame(), PASTED_FILE_NAME))
    assert pasted_workspace.study.model.recipe.kind == "qda"


def test_other_pasted_text_after_a_reload_starts_with_default_settings(pasted_workspace, make_frame, make_file):
    pasted_workspace.restore_inputs(
        session_recovery.deserialize_inputs(session_recovery.serialize_indexes(pasted_workspace.all_inputs), {})
    )
    pasted_workspace.open_file(make_file(make_frame(seed=2), PASTED_FILE_NAME))
    assert pasted_workspace.study.config == StudyConfig()


def test_revised_cases_keep_their_mapping_and_parse_options(mapped_workspace, make_frame, make_file):
    mapped_workspace.apply_changes(
        cases=make_file(make_frame(row_count=7, seed=2).rename(columns={"f0": "g"}), "new.csv")
    )
    study = mapped_workspace.study
    assert (study.config.aliases, study.config.case_parse_options, len(study.cases.table)) == (
        (("f0", "g"),),
        PARSE_OPTIONS,
        7,
    )


@pytest.mark.parametrize(("name", "column"), [("other.csv", "g"), ("new.csv", "h")])
def test_different_cases_start_with_default_settings(mapped_workspace, make_frame, make_file, name, column):
    mapped_workspace.apply_changes(cases=make_file(make_frame(seed=2).rename(columns={"f0": column}), name))
    assert (mapped_workspace.study.config.aliases, mapped_workspace.study.config.case_parse_options) == (
        (),
        ParseOptions(),
    )


@pytest.mark.parametrize(
    ("name", "feature_count", "expected"),
    [("t.csv", 3, PARSE_OPTIONS), ("other.csv", 3, ParseOptions()), ("t.csv", 4, ParseOptions())],
)
def test_only_a_revised_test_file_keeps_its_parse_options(
    mapped_workspace, make_frame, make_file, name, feature_count, expected
):
    mapped_workspace.apply_changes(test=make_file(make_frame(feature_count=feature_count, seed=2), name))
    assert mapped_workspace.study.config.test_parse_options == expected
