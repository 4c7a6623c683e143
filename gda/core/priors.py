"""Parsing and validation of class priors, cost matrices and class names."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from gda.errors import GDAError
from gda.utils.array_types import Floats, Indices, Labels
from gda.utils.formatting import format_names, quote_name
from gda.utils.linalg import freeze_array

type Priors = Literal["equal"] | Sequence[float] | Floats | Mapping[Any, float] | None

# A numeral, with any comparison sign before it. A hyphen that follows a letter or a digit is not a minus sign.
_NUMERAL = re.compile(r"([<>≤≥]?)=?\s*((?:(?<!\w)[-+])?\d*\.?\d+(?:[eE][-+]?\d+)?)")
_COMPARISON_RANKS = {"<": -1, "≤": -1, "": 0, "≥": 1, ">": 1}


def find_class_index(classes: Labels, name: Any) -> int:
    """Return the index of the class that equals `name`, or else has the same text, or else denotes the same value."""
    for convert in (lambda label: label, str, _parse_label):
        labels, key = [convert(label) for label in classes.tolist()], convert(name)
        with suppress(ValueError):  # An array as `name` has no truth value.
            if labels.count(key) == 1:
                return labels.index(key)
    raise GDAError(f"There is no class {name!r}. The classes are {format_names(classes)}.", code="unknown_class")


def _parse_label(label: Any) -> float | str:
    """Return one value for all spellings of a number or a boolean, such as 2, 2.0 and "2", or True and "TRUE"."""
    text = str(label)
    try:
        return float(text)
    except ValueError:
        return text.lower() if text.lower() in ("true", "false") else text


def check_prior_order(priors: Priors, classes: Labels) -> None:
    """Raise `GDAError` if `priors` is a sequence and the numerals in the text `classes` are not in numeric order."""
    if priors is None or isinstance(priors, str) or hasattr(priors, "keys"):
        return
    names = [name for name in classes.tolist() if isinstance(name, str) and _NUMERAL.search(name)]
    natural_order = sorted(names, key=_build_natural_sort_key)
    if names != natural_order and np.ptp(normalize_priors(priors, classes, None)) > 0:
        raise GDAError(
            f"The order of priors is ambiguous: the classes are text, and sort as {format_names(classes)}, not "
            f"numerically. Give priors as a mapping by class, such as {{{natural_order[0]!r}: 0.5, …}}.",
            code="invalid_parameter",
        )


def _build_natural_sort_key(name: str) -> list[tuple[str, float, int]]:
    """Return a key that compares the numerals in `name` by value, and the text before each as text."""
    parts = _NUMERAL.split(name)
    numerals = zip(parts[:-1:3], parts[1::3], parts[2::3], strict=True)
    return [(text, float(number), _COMPARISON_RANKS[sign]) for text, sign, number in numerals]


def normalize_priors(priors: Priors, classes: Labels, class_counts: Indices | None) -> Floats:
    """Return the prior probabilities (K,) in the order of `classes`.

    priors: "equal", weights in class order, a mapping by class name, or None for the proportions of `class_counts`.
        None means "equal" if `class_counts` is None.

    Raises `GDAError` unless there is one finite, nonnegative weight for each class, and one is positive.
    """
    if priors is None and class_counts is not None:
        return freeze_array(class_counts / class_counts.sum())
    if priors is None or (isinstance(priors, str) and priors == "equal"):
        return freeze_array(np.full(len(classes), 1 / len(classes)))
    weights = _convert_to_floats(_order_by_class(priors, classes, "prior"), "priors")
    if weights.shape != classes.shape:
        raise GDAError(
            f"priors must have one value for each of the {len(classes)} classes, {format_names(classes)}; "
            f"got {weights.size}.",
            code="invalid_parameter",
        )
    if (is_invalid := ~(np.isfinite(weights) & (weights >= 0))).any():
        k = is_invalid.argmax()
        raise GDAError(
            f"The prior of {quote_name(classes[k])} is {weights[k]:g}. It must be finite and nonnegative.",
            code="invalid_parameter",
        )
    if not weights.any():
        raise GDAError("Every prior is zero. Give at least one class a positive prior.", code="invalid_parameter")
    weights = weights / 2.0 ** (np.frexp(weights.max())[1] - 1)  # Exact, and prevents overflow in the sum.
    return freeze_array(weights / weights.sum())


def replace_prior(priors: Floats, class_index: int, prior: float) -> Floats:
    """Return a copy of `priors` (K,) in which class `class_index` has `prior`, and the others keep their ratios."""
    other_priors = np.where(
        np.arange(len(priors)) == class_index, 0, priors if np.delete(priors, class_index).any() else 1.0
    )
    new_priors = other_priors * (1 - prior) / other_priors.sum()
    new_priors[class_index] = prior
    return new_priors


def parse_cost_matrix(costs: Any, classes: Labels) -> Floats:
    """Return the matrix (K, K), indexed [true class, decided class], in the order of `classes`.

    costs: nested sequences, nested mappings by class name, or a DataFrame.

    Raises `GDAError` unless there is one finite cost for each pair of classes.
    """
    if hasattr(costs, "columns"):  # A DataFrame's keys are its columns, but the true classes are its rows.
        costs = dict(costs.iterrows())
    rows = _order_by_class(costs, classes, "cost")
    if isinstance(rows, list):
        rows = [_order_by_class(row, classes, "cost") for row in rows]
    matrix = _convert_to_floats(rows, "costs")
    if matrix.shape != (len(classes), len(classes)) or not np.isfinite(matrix).all():
        raise GDAError(
            f"costs must be a {len(classes)} × {len(classes)} matrix of finite numbers, with a row for each true class "
            f"and a column for each decided class, in the order {format_names(classes)}; "
            f"got {quote_name(matrix.tolist())}.",
            code="invalid_parameter",
        )
    return matrix


def _order_by_class(values: Any, classes: Labels, parameter_name: str) -> Any:
    """Convert a mapping by class name to a list in class order. Return any other `values` unchanged."""
    if not hasattr(values, "keys"):
        return values
    values_by_index = {}
    for name, value in values.items():
        if (index := find_class_index(classes, name)) in values_by_index:
            raise GDAError(
                f"More than one {parameter_name} was given for {quote_name(classes[index])}. Give one for every class.",
                code="invalid_parameter",
            )
        values_by_index[index] = value
    if absent_classes := [name for k, name in enumerate(classes) if k not in values_by_index]:
        raise GDAError(
            f"No {parameter_name} was given for {format_names(absent_classes)}. Give one for every class.",
            code="invalid_parameter",
        )
    return [values_by_index[k] for k in range(len(classes))]


def _convert_to_floats(values: Any, parameter_name: str) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise GDAError(
            f"{parameter_name} must be numbers, in class order or by class name; got {quote_name(values)}.",
            code="invalid_parameter",
        ) from error
