"""The decision rule of a linear model for a pair of classes, as an equation in the feature names."""

import re
from typing import NamedTuple

import numpy as np

from gda.model_selection.threshold import get_positive_class
from gda.presentation.tables.result_table import Field, ResultTable, format_text
from gda.presentation.text_format import sort_indices_naturally
from gda.study.fit_diagnostics import find_rounded_equation
from gda.study.study import Study
from gda.utils.formatting import quote_name

MAX_TERMS_PER_LINE, _MAX_INLINE_TERMS = 6, 30


class FormattedEquation(NamedTuple):
    text: str
    note: str
    weights: ResultTable | None  # None unless there are more than _MAX_INLINE_TERMS.


def get_class_pair(study: Study) -> tuple[int, int]:
    """Return the configured class indices; by default the positive and negative class, or the first two classes."""
    model = study.model
    names, selected = list(map(str, model.classes)), study.config.equation_classes
    if len(set(selected) & set(names)) == 2:
        return names.index(selected[0]), names.index(selected[1])
    if len(names) == 2:
        return get_positive_class(model), 1 - get_positive_class(model)
    a, b, *_ = sort_indices_naturally(names)
    return a, b


def format_equation(study: Study, a: int, b: int) -> FormattedEquation:
    """Return the rounded equation of class `a` against `b`. Raises `GDAError` if the model has no linear boundary."""
    model = study.model
    rounded = study.fit.memoize_call(find_rounded_equation, tuple(model.priors.tolist()), model.rule, a, b)
    upper_class, lower_class, weights = model.classes[rounded.a], model.classes[rounded.b], None
    terms = [
        f"[{name}]" if is_indicator else name
        for name, is_indicator in zip(model.terms, model.encoding.indicator_mask, strict=True)
    ]
    if len(terms) > _MAX_INLINE_TERMS:
        total = f"the weighted sum of the {len(terms):,} terms"
        weights = ResultTable(
            "Weights of the equation",
            [Field("Term", terms, format_text), Field("Weight", rounded.weights, _format_all_digits)],
        )
    else:
        products = (
            f"{'−' if w < 0 else '+'} {_format_all_digits(abs(w))} × {term}"
            for w, term in zip(rounded.weights, terms, strict=True)
        )
        total = ("\n    " if len(terms) > MAX_TERMS_PER_LINE else " ").join(products).removeprefix("+ ")
        total = re.sub("^− ", "−", total)
    conditions = {rounded.a: f"> {_format_all_digits(rounded.high)}", rounded.b: f"< {_format_all_digits(rounded.low)}"}
    otherwise = (
        f"otherwise {model.classes[b]}"
        if rounded.low == rounded.high
        else f"{model.classes[b]} if {conditions[b]}; otherwise unsure"
    )

    offset = f"{'plus' if rounded.offset < 0 else 'less'} {_format_all_digits(abs(rounded.offset))}"
    notes = [
        "With these digits it decides every complete fitted row as the model does, under its priors and rule.",
        f"The sum {offset} is the log odds of {quote_name(upper_class)} against {quote_name(lower_class)}.",
    ]
    if len(model.classes) > 2:
        notes.append("It chooses between these two alone: a third class may beat both.")
    if model.codings:
        notes.append("A term in square brackets is 1 if it is true, and 0 if not.")
    if model.transforms:
        notes.append("Logs are natural, and a power holds within the range of the fitted rows.")
    notes.append("It needs every value: a case with a missing value goes through Predict.")
    return FormattedEquation(f"{model.classes[a]} if {total} {conditions[a]}; {otherwise}", " ".join(notes), weights)


def _format_all_digits(number: float) -> str:
    """Format `number` with the fewest digits that represent it exactly."""
    digits = np.format_float_positional(number, trim="-") if abs(number) > 1e-9 else repr(float(number))
    return digits.replace("-", "−")
