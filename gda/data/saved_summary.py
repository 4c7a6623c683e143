"""Conversion of a `HeldOutSummary` to and from its struct in the model file."""

from collections.abc import Sized
from typing import Any

import numpy as np

from gda.core.held_out_summary import HeldOutSummary
from gda.data.model_format import SavedSummary
from gda.data.saved_matrix import check_condition
from gda.data.saved_rule import deserialize_rule, serialize_rule
from gda.utils.array_types import Floats, Labels
from gda.utils.linalg import freeze_array


def serialize_summary(summary: HeldOutSummary) -> SavedSummary:
    return SavedSummary(
        method=summary.method,
        label=list(summary.label),
        priors=summary.priors.tolist(),
        rule=serialize_rule(summary.rule),
        confusion=summary.confusion_matrix.tolist(),
        unsure=summary.unsure_counts.tolist(),
        error=summary.error.tolist(),  # JSON has no NaN, and msgspec writes null.
        sensitivity=summary.sensitivity.T.tolist(),
        precision=summary.precision.T.tolist(),
        auc=None if summary.auc is None else summary.auc.tolist(),
    )


def deserialize_summary(saved: SavedSummary, classes: Labels) -> HeldOutSummary:
    """Raises `GDAError` if `saved` is incompatible with a model with these `classes`."""
    by_class: list[Sized] = [saved.priors, saved.confusion, saved.unsure, saved.sensitivity, saved.precision]
    check_condition(
        {*map(len, by_class), *map(len, saved.confusion)} == {len(classes)}
        and (saved.auc is None or len(classes) == 2),
        "“held_out” does not match the classes",
    )
    check_condition(abs(sum(saved.priors) - 1) < 1e-9, "the priors of “held_out” must sum to 1")
    return HeldOutSummary(
        saved.method,
        tuple(saved.label),
        freeze_array(saved.priors),
        deserialize_rule(saved.rule, classes),
        np.array(saved.confusion, dtype=np.intp),
        np.array(saved.unsure, dtype=np.intp),
        _build_rates(saved.error),
        _build_rates(saved.sensitivity),
        _build_rates(saved.precision),
        None if saved.auc is None else _build_rates(saved.auc),
    )


def _build_rates(values: Any) -> Floats:
    return np.array(values, dtype=np.float64).T  # None becomes NaN.
