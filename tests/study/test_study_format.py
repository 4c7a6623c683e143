"""version_1_every_key.gda was written by the release that introduced version 1. No key in it has its default value."""

import io
import json
import zipfile
from dataclasses import fields, is_dataclass
from pathlib import Path

import msgspec
import pytest

from gda.core.decision import Rule
from gda.study import session_recovery, study_file
from gda.study.config import StudyConfig
from gda.study.source_files import SourceFile
from gda.study.study import Study, StudyFiles, StudyInputs
from gda.study.study_format import LayoutV1, encode_inputs

EVERY_KEY = (Path(__file__).parent / "version_1_every_key.gda").read_bytes()
MOSTLY_DEFAULTS = (Path(__file__).parent / "version_1.gda").read_bytes()
AIM_KEYS = ("aim", "searched_for", "saved_aim")


def read_members(contents):
    with zipfile.ZipFile(io.BytesIO(contents)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def read_index(contents):
    return json.loads(read_members(contents)["gda-study.json"])


def deserialize_inputs(index):
    return session_recovery.deserialize_inputs(json.dumps([index]), {})[0]


def find_default_fields(instance, path):
    """Yield the path of every field, at any depth, that has its default value."""
    default = type(instance)()
    for field in fields(instance):
        value = getattr(instance, field.name)
        if value == getattr(default, field.name):
            yield f"{path}.{field.name}"
        elif is_dataclass(value):
            yield from find_default_fields(value, f"{path}.{field.name}")


def split_by_key(stored):
    """Yield one nested dictionary for each leaf key. `aim` is a leaf, because its keys depend on each other."""
    for key, value in stored.items():
        parts = split_by_key(value) if isinstance(value, dict) and "priors" not in value else [value]
        yield from ({key: part} for part in parts)


def add_version_3_keys(index, recipe, rule, **top_level):
    spec = index["spec"] | {"search_max_features": None, "count_aim": None}
    aims = {key: spec[key] | {"rule": spec[key]["rule"] | rule} for key in AIM_KEYS if spec[key]}
    return index | {"version": 3, "spec": spec | aims | {"recipe": spec["recipe"] | recipe} | top_level}


def build_index_with_every_key():
    recipe, rule = {"calibrate": True, "max_features": 3}, {"sensitivity": 0.9, "log_likelihood_ratio": -1.5}
    index = add_version_3_keys(read_index(EVERY_KEY), recipe, rule, min_typicality=0.05, title="Field rule")
    index["spec"] |= {"search_max_features": 2, "count_aim": index["spec"]["aim"]}
    index["spec"]["saved_test_layout"] = index["spec"]["test_layout"]
    index["files"]["saved_test"] = index["files"]["test"]
    return index


def test_every_live_setting_is_read_from_a_key():
    assert list(find_default_fields(deserialize_inputs(build_index_with_every_key()).config, "spec")) == []


def test_every_live_file_is_read_from_a_role():
    inputs = deserialize_inputs(build_index_with_every_key())
    assert [field.name for field in fields(StudyFiles) if getattr(inputs.files, field.name) is None] == []
    assert len(fields(StudyInputs)) == 2  # the files and the settings


@pytest.mark.parametrize("contents", [EVERY_KEY, MOSTLY_DEFAULTS], ids=["every key", "mostly defaults"])
def test_saving_a_version_1_file_only_adds_default_keys(contents):
    saved = study_file.serialize_study(study_file.deserialize_study(contents))
    recipe, rule = {"calibrate": False, "max_features": None}, {"sensitivity": None, "log_likelihood_ratio": None}
    top_level = {"min_typicality": None, "title": "", "saved_test_layout": msgspec.to_builtins(LayoutV1())}
    assert read_index(saved) == add_version_3_keys(read_index(contents), recipe, rule, **top_level)
    assert read_members(saved) | {"gda-study.json": b""} == read_members(contents) | {"gda-study.json": b""}


@pytest.mark.parametrize("part", [*split_by_key(build_index_with_every_key()["spec"])], ids=lambda part: str(part)[:40])
def test_each_key_round_trips_alone(part):
    inputs = deserialize_inputs(build_index_with_every_key() | {"spec": part})
    saved = json.loads(msgspec.json.encode(encode_inputs(inputs)))
    assert part in split_by_key(saved["spec"])


def test_omitted_keys_take_the_defaults_of_version_1():
    index = read_index(MOSTLY_DEFAULTS)
    stored = {key: index["spec"][key] for key in ("aim", "view")}
    stored |= {"selection": {"features": ["glu", "bmi", "age"]}, "recipe": {"unbiased": True}}
    assert deserialize_inputs(index | {"spec": stored}).config == deserialize_inputs(index).config


def test_recovery_accepts_version_1():
    assert deserialize_inputs(read_index(EVERY_KEY)).config == study_file.deserialize_study(EVERY_KEY).config


def test_version_2_accepts_false_as_the_subject():
    index = json.loads(
        session_recovery.serialize_indexes([StudyInputs(StudyFiles(SourceFile.from_example("iris")), StudyConfig())])
    )[0]
    assert deserialize_inputs(index | {"spec": {"subject": False}}).config.column_options.subject is False


def test_tuned_cut_off_of_version_1_is_noted_until_the_rule_changes():
    index = read_index(MOSTLY_DEFAULTS)
    index["spec"]["cut_off_from"] = index["files"]["test"]["name"]
    config = deserialize_inputs(index).config
    study = Study(StudyInputs(study_file.deserialize_study(MOSTLY_DEFAULTS).files, config))
    studies = study, study.apply_changes(rule=Rule.from_threshold(1, 0.3))
    assert [any("optimistic" in note.text for note in item.evaluation.notes) for item in studies] == [True, False]
