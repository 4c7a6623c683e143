from dataclasses import replace

import numpy as np
import pytest

import gda
from gda.core.calibration.calibration import Calibration
from gda.core.calibration.posterior_map import PosteriorMap
from gda.core.decision import Rule
from gda.diagnostics.case_scores import CaseScores
from gda.presentation.case_summary import (
    describe_critical_prior,
    describe_diffuse_classes,
    describe_likelihood_ratio,
    summarize_prediction,
)

# The log odds of b are 2x − 2.
PLAIN_MODEL = gda.Model.from_parameters([[0], [2]], [[[1]]], classes=["a", "b"])


def build_model(slope=1.0, offset=0.0, **changes):
    """Return a plain model whose calibrated log odds of b are `slope` × (2x − 2) + `offset`."""
    posterior_map = PosteriorMap(slope, 1e9, 0.0, np.array([0, offset]))
    return replace(PLAIN_MODEL, calibration=Calibration(posterior_map), **changes)


def summarize_case(model, x, kind="new"):
    return summarize_prediction(model, np.array([x]), kind)


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        (1.08, "Unclear, but leaning to “b”. Its probability is 0.540, against 0.460 for “a”."),
        (1.7, "Probably “b”. Its probability is 0.802"),
        (-0.5, "Very likely “a”. Its probability is 0.953"),
        (4.0, "Almost certainly “b”"),
        (np.nan, "No measurements. The priors alone give “a” 0.500"),
    ],
)
def test_wording_follows_the_probability(x, expected):
    assert " ".join(summarize_case(build_model(), x)[:2]).startswith(expected)


def test_wording_follows_calibration_and_both_numbers_are_shown():
    assert summarize_case(build_model(slope=1 / 3), 4.0)[:2] == (
        "Probably “b”.",
        "Its calibrated probability is 0.881, against 0.119 for “a”. The textbook posterior is 0.998.",
    )


@pytest.mark.parametrize(
    ("model", "kind"), [(PLAIN_MODEL, "new"), (build_model(), "training"), (build_model(), "projected")]
)
def test_no_words_of_certainty_without_held_out_evidence(model, kind):
    assert summarize_case(model, 4.0, kind).headline == "Predicted: “b”."


@pytest.mark.parametrize(("z_score", "is_novel"), [(2.57, False), (2.58, True)])
def test_case_resembles_no_class_beyond_the_normal_quantile(z_score, is_novel):
    assert (summarize_case(build_model(), 2 + z_score).headline == "This case resembles no class.") == is_novel


def test_different_calibrated_winner_is_named():
    summary = summarize_case(build_model(offset=-3), 1.5)
    assert summary.headline == "Unclear: the model picks “b”, but calibration favours “a”."


def test_unsure_calibrated_probability_withholds_words_of_certainty():
    summary = summarize_case(build_model(slope=1 / 3, rule=Rule(certainty=0.95)), 4.0)
    assert summary.headline == "Call it “b”, by the rule."
    assert "would say “unsure”" in summary.details


def test_decision_near_the_threshold_is_doubtful():
    summary = summarize_case(build_model(rule=Rule.from_threshold(1, 0.05)), -0.5)
    assert (summary.headline, summary.is_doubtful) == ("Call it “a”, but only just, by the rule.", True)


def test_extreme_critical_prior_is_not_stated():
    assert describe_critical_prior(PLAIN_MODEL, np.array([6.0])) == ""


def test_likelihood_ratio_starts_with_the_class_that_the_rule_chooses():
    scores = CaseScores(PLAIN_MODEL.with_rule(Rule.from_threshold(1, 0.1)), np.array([[0.5]]))
    assert describe_likelihood_ratio(scores) == f"The likelihood ratio of “b” to “a” is {np.exp(-1):.3f}."


def test_sentence_and_likelihood_ratio_name_the_same_runner_up():
    calibration = Calibration(PosteriorMap(1.0, 1e9, 0.0, np.array([0, 0, 0.5])))
    model = replace(gda.Model.from_parameters([[-2], [0], [2]], [[[1]]], classes=list("abc")), calibration=calibration)
    assert "for “c”" in summarize_case(model, -0.05).details
    assert "“b” to “c”" in describe_likelihood_ratio(CaseScores(model, np.array([[-0.05]])))


@pytest.mark.parametrize(("deviation", "is_named"), [(1, False), (4, True)])
def test_scattered_class_is_named(deviation, is_named):
    y = np.repeat(["a", "b"], [300, 30])
    X = np.random.default_rng(0).normal(size=(330, 4)) * np.where(y == "b", deviation, 1)[:, None]
    assert describe_diffuse_classes(gda.fit(X, y, calibrate=True)).startswith("The rows of “b” are") == is_named


def test_posterior_that_the_cut_off_reads_is_given_if_calibration_crosses_it():
    model = build_model(offset=0.02).with_rule(Rule.from_threshold(1, 0.12))
    details = summarize_case(model, 0.0).details  # The posterior of b is 1 / (1 + e²), and 0.121 once calibrated.
    assert details.endswith("The cut-off applies to the textbook posterior of “b”, which is 0.119.")
