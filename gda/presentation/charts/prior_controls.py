"""The prior sliders, and the renormalization of the priors after an edit."""

from collections.abc import Iterable

import numpy as np

from gda.core.priors import replace_prior
from gda.presentation.charts.scene import Slider, SliderGroup
from gda.presentation.style import get_class_color
from gda.presentation.tables.html_table import render_class_label
from gda.presentation.text_format import sort_indices_naturally, truncate_middle
from gda.utils.array_types import Floats


def build_prior_sliders(
    classes: Iterable[object], priors: Floats, name: str = "prior", heading: str = "Priors", min_prior: float = 0.0
) -> SliderGroup:
    """Return one slider per class, in natural order.

    The slider of class k sends the edit "{name}.{k}". Its number box sends "{name}.{k}.typed", and accepts values in
    [min_prior, 1 − min_prior].
    """
    title = "Prior" if name == "prior" else f"Prior {name}"
    labels = list(classes)

    def build_slider(k: int) -> Slider:
        edit, label = f"{name}.{k}", render_class_label(k, truncate_middle(labels[k], 22))
        slider = Slider(edit, label, f"{title} of {labels[k]}", priors[k], 0.01, 0.99, color=get_class_color(k))
        return slider._replace(input_name=f"{edit}.typed", limits=(min_prior, 1 - min_prior), is_proportion=True)

    return SliderGroup(heading, [build_slider(k) for k in sort_indices_naturally(labels)])


def apply_prior_edit(
    priors: Floats, edit: str, value: float, min_prior: float = 0.0, classes: Iterable[object] | None = None
) -> Floats:
    """Return `priors` (K,) after an `edit` from `build_prior_sliders` sets one of them to `value`.

    `classes` gives the display order; None means index order. A slider rescales all other priors. A typed value
    rescales only the priors displayed below it, if possible, so that values typed from top to bottom are kept exactly.
    """
    _, index, *typed_suffix = edit.split(".")
    k, prior = int(index), float(np.clip(value, min_prior, 1 - min_prior))
    order = sort_indices_naturally(range(len(priors)) if classes is None else classes)
    adjustable_classes = order[order.index(k) :]
    adjustable_total = priors[adjustable_classes].sum()
    if not typed_suffix or len(adjustable_classes) == 1 or prior >= adjustable_total:
        return replace_prior(priors, k, prior)
    edited = np.array(priors, dtype=float)
    edited[adjustable_classes] = adjustable_total * replace_prior(
        priors[adjustable_classes], 0, float(prior / adjustable_total)
    )
    return edited
