"""Which figures the headline and the report give under a rule, a manual choice or a batch's priors."""

import pytest
from scipy import stats

import gda
from gda.core.decision import Rule
from gda.presentation import batch_priors, evaluation_summary
from gda.presentation.report import methods
from gda.study.prediction_batch import PredictionBatch

REQUEST = Rule().with_sensitivity(1, 0.9)


def test_headline_leads_with_the_achieved_sensitivity_and_its_interval(open_workspace, make_frame, make_file):
    test_table = make_frame(100, seed=5)
    study = open_workspace(make_frame(), rule=REQUEST, test=make_file(test_table)).study
    found_count = int((study.model.decide(test_table[test_table.label == "yes"].iloc[:, :3]) == "yes").sum())
    low, high = stats.binomtest(found_count, 50).proportion_ci(method="wilson")
    lead, details = evaluation_summary.build_headline(study)
    assert lead.startswith(f"Sensitivity {found_count / 50:.1%}")
    assert details.startswith(f"(95% intervals {low:.1%} to {high:.1%} and")


@pytest.fixture
def overridden_study(open_workspace, make_frame):
    workspace = open_workspace(make_frame(40, 4, separation=0.5, seed=2), rule=REQUEST)
    workspace.apply_changes(select=2, is_count_tuned=True)
    assert workspace.study.evaluation.is_headline_separate
    return workspace.study


def test_headline_after_a_manual_choice_has_the_nested_rates(overridden_study):
    dataset = overridden_study.data.dataset
    expected = gda.validate(dataset.X, dataset.y, select="auto", sensitivity={"yes": 0.9})
    lead = evaluation_summary.build_headline(overridden_study)[0]
    assert lead == f"Sensitivity {expected.sensitivity:.1%}, specificity {expected.specificity:.1%}"


def test_matrix_is_labeled_if_the_headline_has_other_predictions(overridden_study):
    assert "own figures (optimistic)" in evaluation_summary.build_scene(overridden_study).readout


@pytest.mark.parametrize("rule", [REQUEST, Rule.from_threshold(1, 0.2)])
def test_report_has_no_table_of_derived_costs(open_workspace, make_frame, rule):
    items = evaluation_summary.build_report_items(open_workspace(make_frame(), rule=rule).study)
    assert "Costs" not in [getattr(item, "title", None) for item in items]


@pytest.mark.parametrize(("is_adopted", "expected"), [(True, "estimated from 250 rows of new.csv"), (False, "set by")])
def test_methods_name_the_origin_of_the_priors(open_workspace, make_frame, make_file, is_adopted, expected):
    cases = make_frame(400, seed=2).sort_values("label")[:250].drop(columns="label")
    workspace = open_workspace(make_frame(400), cases=make_file(cases, "new.csv"))
    summary = batch_priors.summarize_batch_priors(PredictionBatch.from_study(workspace.study), workspace.study.model)
    workspace.apply_changes(priors=summary.offered_priors if is_adopted else [0.9, 0.1], case_source="typed")
    assert f"Priors were {expected}" in methods.describe_estimation(workspace.study)
