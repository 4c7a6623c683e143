import inspect
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import gda
from gda.data.model_file import serialize_model
from gda.study import memory_budget
from gda.study.source_files import SourceFile
from gda.study.study import Study, StudyInputs
from gda.study.study_file import serialize_study
from tests.support.error_codes import assert_raises_code
from tests.support.page_tables import encode_csv, make_frame

FRAME = make_frame(class_count=2)
X, Y, TABLE = FRAME.drop(columns="label"), FRAME["label"], encode_csv(FRAME)


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "table.csv").write_bytes(TABLE)
    return path


def save_app_study(**changes):
    return serialize_study(Study(StudyInputs.from_file(SourceFile("table.csv", TABLE))).apply_changes(**changes).inputs)


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "qda", "pooling": 0.5, "transform": {"f0": "power"}},
        {"priors": {"c0": 9, "c1": 1}, "calibrate": True},
        {"sensitivity": {"c0": 0.95}},
        {"select": "auto", "max_features": 2},
        {"kind": "auto", "max_features": 1, "priors": "equal"},
    ],
    ids=lambda options: " ".join(options),
)
def test_saved_study_has_the_model_of_fit(options, tmp_path):
    gda.load_study(TABLE, **options).save(tmp_path / "study.gda")
    actual, expected = gda.load_study(tmp_path / "study.gda").model, gda.fit(X, Y, **options)
    assert_allclose(actual.posterior(X), expected.posterior(X), atol=1e-9)
    assert actual.decide(X).tolist() == expected.decide(X).tolist()


def test_every_option_of_read_dataset_and_fit_is_accepted():
    parameters = inspect.signature(gda.read_dataset).parameters | inspect.signature(gda.fit).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    options = {name: value for name, value in defaults.items() if name not in ("source", "X", "y", "subjects")}
    assert gda.load_study(TABLE, **options).model.features == ("f0", "f1", "f2")


def test_reading_options_select_columns_and_classes():
    data = gda.load_study(make_frame(), label="label", features=["f1"], without_classes=["c0"]).data
    assert (data.features, list(data.y.categories)) == (("f1",), ["c1", "c2"])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, lambda frame: io.BytesIO(encode_csv(frame))])
def test_table_in_memory_is_a_source(convert):
    assert_allclose(gda.load_study(convert(FRAME), folds=4).validation.posterior, gda.validate(X, Y, folds=4).posterior)


def test_categorical_column_of_a_data_frame_stays_a_category():
    assert "site" in gda.load_study(FRAME.assign(site=pd.Categorical([1, 2, 3] * 20)), label="label").model.codings


def test_transposed_data_frame_keeps_its_feature_names():
    study = gda.load_study(FRAME.T.add_prefix("case "), turned=True, label="label")
    assert study.model.features == ("f0", "f1", "f2")


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ({"lable": "label"}, "invalid_parameter", "no option “lable”.* label,"),
        ({"subjects": range(60)}, "invalid_parameter", "no option “subjects”.* subject,"),
        ({"kind": "auto", "pooling": 0.5}, "invalid_parameter", "pooling"),
        ({"folds": [0, 1] * 30}, "invalid_parameter", "folds"),
        ({"header": 0}, "invalid_parameter", "bool.*header"),
        ({"merge_case": 1}, "invalid_parameter", "bool.*merge_case"),
        ({"transform": {"f9": "log"}}, "unknown_column", "f9"),
        ({"label": "absent"}, "unknown_column", "absent"),
        ({"priors": {"c0": 1, "c9": 1}}, "unknown_class", "c9"),
    ],
)
def test_invalid_option_is_rejected(options, code, message):
    with assert_raises_code(code, message):
        gda.load_study(TABLE, **options)


def test_study_file_takes_no_options():
    with assert_raises_code("invalid_parameter", "kind"):
        gda.load_study(save_app_study(), kind="qda")


def test_model_file_is_referred_to_load():
    with assert_raises_code("unsupported_format", r"gda\.load"):
        gda.load_study(serialize_model(gda.fit(X, Y)))


def test_array_is_rejected_as_a_source():
    with assert_raises_code("invalid_parameter", "got ndarray"):
        gda.load_study(X.to_numpy())


def test_missing_codes_survive_a_study_file(tmp_path):
    gda.load_study(FRAME.assign(f0=X["f0"].mask(X.index < 3, -99)), missing=[-99, "?"], subject=False).save(
        tmp_path / "s.gda"
    )
    assert gda.load_study(tmp_path / "s.gda").data.X["f0"].isna().sum() == 3


def test_absent_file_is_named(tmp_path):
    with assert_raises_code("file_unavailable", "absent.csv"):
        gda.load_study(tmp_path / "absent.csv")


def test_released_study_file_opens():
    assert gda.load_study(Path(__file__).parent / "study/version_1.gda").model.features


def test_model_file_of_a_study_is_its_model():
    saved = SourceFile("model.json", serialize_model(gda.fit(X[["f1"]], Y)))
    assert gda.load_study(save_app_study(saved=saved)).model.features == ("f1",)


def test_unsure_rows_are_the_last_column_of_the_confusion_matrix():
    result = gda.load_study(save_app_study(rule=gda.Rule(certainty=0.8))).validation
    expected = pd.Series(gda.leave_one_out(X, Y).max(axis=1) < 0.8).groupby(Y).sum()
    assert result.get_confusion_matrix()["(unsure)"].to_dict() == expected.to_dict()


def test_sensitivity_of_a_study_is_cross_validated():
    """A threshold below all positive scores of the other folds misses the lowest one."""
    assert gda.load_study(TABLE, sensitivity={"c0": 1.0}).validation.sensitivity < 1


WRITERS = {
    "predictions": lambda source, target: gda.write_predictions(gda.fit(X, Y), source, target),
    "report": lambda source, target: gda.load_study(source).write_report(target),
    "study": lambda source, target: gda.load_study(source).save(target),
}


@pytest.mark.parametrize("name", WRITERS)
def test_source_is_not_overwritten_under_another_name(name, path):
    (link := path.with_name("link.csv")).symlink_to(path)
    with path.open("rb") as file:
        for source in (path, file):
            with assert_raises_code("invalid_parameter", "overwrite the source"):
                WRITERS[name](source, link)
    assert path.read_bytes() == TABLE


def test_study_file_can_replace_itself(tmp_path):
    (path := tmp_path / "study.gda").write_bytes(save_app_study(kind="qda"))
    gda.load_study(path).save(path)
    assert gda.load_study(path).model.recipe.kind == "qda"


def test_failed_prediction_keeps_the_target(path):
    with assert_raises_code("unknown_column", "f0"):
        gda.write_predictions(gda.fit(X, Y), FRAME.drop(columns="f0"), path)
    assert path.read_bytes() == TABLE


def test_predictions_follow_aliases_and_reading_options(path):
    model, source = gda.fit(X, Y), X.rename(columns={"f0": "größe"}).to_csv(index=False).encode("cp1252")
    gda.write_predictions(model, source, path, aliases={"f0": "größe"}, encoding="cp1252")
    assert_allclose(pd.read_csv(path)[["P(c0)", "P(c1)"]], model.posterior(X), atol=1e-9)


def test_predictions_return_notes_on_unusable_cells(path):
    notes = gda.write_predictions(gda.fit(X, Y), X.assign(f0="high"), path)
    assert any("f0" in str(note) for note in notes)


@pytest.fixture
def exhausted_budget(monkeypatch):
    monkeypatch.setattr(memory_budget, "get_memory_limit", lambda: 0)
    monkeypatch.setattr(memory_budget, "_MIN_RESERVATION_BYTES", 0)


@pytest.mark.usefixtures("exhausted_budget")
def test_memory_budget_refuses_no_script(tmp_path):
    study = gda.load_study(TABLE, select="auto")
    study.save(tmp_path / "study.gda")
    gda.load_study(tmp_path / "study.gda").write_report(tmp_path / "report.html")
    gda.write_predictions(study.model, TABLE, tmp_path / "predictions.csv")
    assert np.isfinite(study.validation.error)


@pytest.mark.usefixtures("exhausted_budget")
def test_memory_budget_holds_again_after_a_script():
    gda.load_study(TABLE)
    with assert_raises_code("insufficient_memory"), memory_budget.reserve_memory(1, "A job"):
        pass


def list_imported_modules(script):
    output = subprocess.check_output(
        [sys.executable, "-c", f"import sys, gda; {script}; print(*sys.modules)"], text=True
    )
    return set(output.split())


def test_no_public_name_imports_streamlit():
    assert "streamlit" not in list_imported_modules("[getattr(gda, name) for name in gda.__all__]")


def test_summary_of_a_model_imports_no_heavy_library():
    modules = list_imported_modules("gda.fit([0, 1, 4, 6], [0, 0, 1, 1])._repr_html_()")
    assert not modules & {"pandas", "plotly", "scipy", "sklearn", "streamlit"}


def test_saved_model_of_a_study_has_the_held_out_confusion_matrix(tmp_path):
    gda.save(gda.load_study(TABLE).model, tmp_path / "model.json")
    predicted = cross_val_predict(LinearDiscriminantAnalysis(priors=[0.5, 0.5]), X, Y, cv=LeaveOneOut())
    assert (
        gda.load(tmp_path / "model.json").held_out.confusion_matrix.tolist() == confusion_matrix(Y, predicted).tolist()
    )


def test_model_of_a_study_records_its_disclosure():
    assert "“flag”" in gda.load_study(FRAME.assign(flag=np.eye(len(Y))[7]), label="label").model.disclosure


def test_title_reaches_the_model():
    assert gda.load_study(TABLE, title="Field rule").model.title == "Field rule"


def test_title_reaches_the_report_as_text(tmp_path):
    gda.load_study(TABLE, title="<b>Field rule").write_report(tmp_path / "report.html")
    assert b"<h1>&lt;b&gt;Field rule: " in (tmp_path / "report.html").read_bytes()


def test_shifted_batch_gets_a_note(tmp_path):
    (note,) = gda.write_predictions(gda.load_study(TABLE).model, X.assign(f1=X["f1"] + 100), tmp_path / "out.csv")
    assert str(note).startswith("No class resembles 60 of 60 rows. “f1” has drifted")


def test_batch_like_the_training_rows_gets_no_note(tmp_path):
    assert gda.write_predictions(gda.load_study(TABLE).model, X, tmp_path / "out.csv") == ()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.estimate_priors("batch.csv"), "got str.*read_csv"),
        (lambda model: model.predict(gda.read_dataset(TABLE)), r"got Dataset.*data\.X"),
        (lambda model: model.predict({"f0": 1, "f1": 2, "f2": 3}), r"got dict.*DataFrame\(\[X\]\)"),
        (lambda model: gda.validate(model, X, Y), r"got Model.*recipe\.options"),
        (lambda model: gda.plot_decision_regions(model, gda.read_dataset(TABLE)), r"got Dataset.*data\.X"),
    ],
)
def test_wrong_type_of_table_is_named_with_a_remedy(call, message):
    with assert_raises_code("invalid_shape", message):
        call(gda.fit(X, Y))


def test_save_refers_a_study_to_its_model(tmp_path):
    with assert_raises_code("invalid_parameter", r"study\.model.*got LoadedStudy"):
        gda.save(gda.load_study(TABLE), tmp_path / "model.json")


def test_save_names_the_order_of_swapped_arguments(tmp_path):
    with assert_raises_code("invalid_parameter", r"gda\.save\(model, path\)"):
        gda.save(tmp_path / "model.json", gda.fit(X, Y))


def test_load_refers_a_study_file_to_load_study(tmp_path):
    gda.load_study(TABLE).save(tmp_path / "study.gda")
    with assert_raises_code("unsupported_format", r"gda\.load_study"):
        gda.load(tmp_path / "study.gda")
