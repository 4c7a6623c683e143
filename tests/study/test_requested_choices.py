import numpy as np
import pytest

import gda
from gda.core.decision import Rule
from gda.core.fit_options import FitOptions
from gda.presentation import evaluation_summary
from gda.presentation.codegen import scripts
from gda.study import metrics, study_file
from gda.study.source_files import SourceFile
from gda.study.study import Study

REQUEST = Rule().with_sensitivity(1, 0.9)


def split_table(table):
    return table.drop(columns="label"), table.label


@pytest.mark.parametrize("changes", [{"priors": [0.98, 0.02]}, {"kind": "qda"}, {"features": ["f0"]}], ids=str)
def test_sensitivity_is_kept_after_a_change(open_workspace, make_frame, changes):
    workspace = open_workspace(make_frame(200), rule=REQUEST)
    workspace.apply_changes(**changes)
    assert 0.9 <= metrics.get_sensitivity(workspace.study) <= 0.93


def test_loaded_model_keeps_its_decisions_under_other_priors(open_workspace, make_frame, tmp_path):
    X, y = split_table(table := make_frame())
    gda.save(model := gda.fit(X, y, sensitivity={"yes": 0.9}), tmp_path / "model.json")
    workspace = open_workspace(table)
    workspace.load_model(SourceFile("model.json", (tmp_path / "model.json").read_bytes()))
    workspace.set_prediction_priors(np.array([0.98, 0.02]))
    assert (workspace.prediction_model.decide(X) == model.decide(X)).all()


def test_sensitivity_is_not_claimed_under_a_zero_prior(open_workspace, make_frame):
    study = open_workspace(make_frame(), rule=REQUEST, priors=[1, 0]).study
    assert "prior of zero" in evaluation_summary.build_scene(study).sentence


def test_test_file_does_not_move_the_threshold(open_workspace, make_frame, make_file):
    workspace = open_workspace(make_frame(), rule=REQUEST, test=make_file(make_frame(30, seed=5)))
    assert workspace.study.model.rule == gda.fit(*split_table(make_frame()), sensitivity={"yes": 0.9}).rule


def test_threshold_after_a_search_comes_from_the_chosen_model(open_workspace, make_frame):
    X, y = split_table(table := make_frame())
    workspace = open_workspace(table, kind="auto")
    workspace.apply_changes(rule=REQUEST)
    for options in (workspace.study.fit.fit_options, FitOptions("qda", calibrate=True)):
        workspace.apply_changes(fit_options=options)
        assert workspace.study.model.rule == gda.fit(X, y, sensitivity={"yes": 0.9}, **options.options).rule


def test_nested_sensitivity_matches_the_api(open_workspace, make_frame):
    study = open_workspace(make_frame(), rule=REQUEST, select="auto").study
    expected = gda.validate(*split_table(make_frame()), select="auto", sensitivity={"yes": 0.9})
    assert (metrics.get_sensitivity(study), study.evaluation.predictions.error) == (
        expected.sensitivity,
        expected.error,
    )
    assert "are nested" in evaluation_summary.describe_methods(study)


def test_roc_handle_marks_the_nested_rates_of_a_search_for_a_sensitivity(open_workspace, make_frame):
    study = open_workspace(make_frame(40, 2), rule=REQUEST, kind="auto").study
    expected = gda.validate(*split_table(make_frame(40, 2)), "auto", sensitivity={"yes": 0.9})
    [handle] = evaluation_summary.build_scene(study).panels[0].handles
    assert (handle.x, handle.y) == pytest.approx((1 - expected.specificity, expected.sensitivity))


def test_count_from_the_curve_reports_the_nested_error(open_workspace, make_frame):
    noise = make_frame(60, 20, separation=0, seed=3)
    workspace = open_workspace(noise)
    curve = metrics.get_feature_count_curve(workspace.study)
    workspace.apply_changes(select=curve.feature_counts[np.argmin(curve.errors)], is_count_tuned=True)
    reopened = Study(study_file.deserialize_study(study_file.serialize_study(workspace.study.inputs)))
    nested_error = gda.validate(*split_table(noise), select="auto").error
    assert metrics.get_headline_metrics(reopened).error.value == pytest.approx(nested_error)
    assert nested_error > min(curve.errors)


def test_python_script_reproduces_a_calibrated_rule(open_workspace, make_frame, tmp_path, monkeypatch):
    study = open_workspace(make_frame(), rule=REQUEST, select="auto", calibrate=True, priors=[0.9, 0.1]).study
    monkeypatch.chdir(tmp_path)
    (tmp_path / "table.csv").write_bytes(study.table_source.file.contents)
    exec(scripts.generate_python_script(study), namespace := {})
    assert namespace["model"].rule == study.model.rule
    np.testing.assert_allclose(namespace["posterior"], study.model.posterior(study.data.dataset.X))


def test_r_script_says_that_mass_cannot_calibrate(open_workspace, make_frame):
    with pytest.raises(gda.GDAError, match="no calibration"):
        scripts.generate_r_script(open_workspace(make_frame(), calibrate=True).study)


def test_max_features_of_the_search_can_be_cleared(open_workspace, make_frame):
    study = open_workspace(make_frame(), kind="auto", max_features=2).study
    assert study.apply_changes(kind="auto", max_features=None).config.search_max_features is None


def test_fixed_count_clears_max_features(open_workspace, make_frame):
    study = open_workspace(make_frame(), select="auto", max_features=1).study
    assert study.apply_changes(select=2).fit.effective_options.options == FitOptions(select=2).options


@pytest.mark.parametrize(("priors", "expected"), [(None, False), ([0.9, 0.1], True)])
def test_feature_count_curve_is_weighted_under_other_priors(open_workspace, make_frame, priors, expected):
    assert metrics.get_feature_count_curve(open_workspace(make_frame(), priors=priors).study).is_weighted == expected
