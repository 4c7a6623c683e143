import numpy as np
import pytest

import gda
from gda.core.decision import Rule
from gda.presentation import case_explanation, case_summary
from tests.support.models import MODEL_OPTIONS, make_mixed_table


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["lda", "qda", "power", "lda mixture", "qda mixture"])
@pytest.mark.parametrize("length", [1e20, -1e300])
def test_extreme_value_is_reported_as_novel_with_a_finite_chart(name, length):
    X, y = make_mixed_table()
    model = gda.fit(X, y, **MODEL_OPTIONS[name])
    (case,) = model.encode(X[:1].assign(length=length))
    assert "“length” is" in case_summary.summarize_prediction(model, case).details
    assert np.isfinite(case_explanation.build_contributions_panel(model, case).layout["xaxis"]["range"]).all()


@pytest.mark.filterwarnings("error")
def test_zero_prior_has_an_infinite_contribution():
    model = gda.Model.from_parameters([[0], [2]], [[[1]]], priors=[0, 1])
    assert case_explanation.build_contributions_panel(model, np.array([0.0])).traces[-1]["text"] == [
        "−2.00",
        "+∞",
        "+∞",
    ]


def test_contributions_title_says_when_costs_override_the_log_odds():
    model = gda.Model.from_parameters([[0], [2], [9]], [[[1]]]).with_rule(Rule(((0, 1, 1), (50, 0, 50), (1, 1, 0))))
    titles = [
        case_explanation.build_contributions_panel(model, np.array([x])).layout["title"]["text"] for x in (0.5, 2.0)
    ]
    assert ["before costs" in title for title in titles] == [True, False]
