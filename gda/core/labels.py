"""Label encoding: class labels of any type become sorted classes and a uint8 class index for each row."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gda.errors import GDAError
from gda.limits import MAX_CLASSES
from gda.utils.array_types import Indices, Labels
from gda.utils.chunks import CACHE_CELLS
from gda.utils.formatting import quote_name

_NESTED_LABELS_MESSAGE = "y must hold one class label for each row, such as a word or a number, and not a list."


def build_class_array(labels: Any) -> Labels:
    """Return a read-only array of `labels`, in which text remains `str`."""
    names = [label.item() if isinstance(label, np.generic) else label for label in labels]
    is_numeric = all(isinstance(name, int | float) for name in names)
    classes = np.array(names) if is_numeric else np.fromiter(names, dtype=object)  # Does not unpack tuples.
    classes.flags.writeable = False
    return classes


def encode_labels(y: Any) -> tuple[Labels, Indices]:
    """Encode the n labels `y`.

    Returns the classes (K,), sorted as by `numpy.unique`, and the class indices (n,). Raises `GDAError` if `y` is not
    flat, has a missing label, mixes text and numbers, or has more than `MAX_CLASSES` classes.
    """
    labels = _flatten_labels(y)
    discovery_indices: dict[Any, int] = {}
    class_indices = np.empty(len(labels), dtype=np.uint8)
    for start in range(0, len(labels), CACHE_CELLS):
        indices, unique_labels = _factorize_labels(labels[start : start + CACHE_CELLS])
        for index, label in enumerate(unique_labels):
            if is_missing(label):
                row = start + np.argmax(indices == index) + 1
                raise GDAError(
                    f"Row {row:,} has no class label. Add the label, or exclude the row.", code="invalid_label"
                )
        block_indices = [discovery_indices.setdefault(label, len(discovery_indices)) for label in unique_labels]
        if len(discovery_indices) > MAX_CLASSES:
            raise _build_class_limit_error(list(discovery_indices))
        class_indices[start : start + CACHE_CELLS] = np.array(block_indices, dtype=np.uint8).take(indices)
    sorted_indices = {label: index for index, label in enumerate(sort_labels(discovery_indices))}
    translation_table = bytes(sorted_indices[label] for label in discovery_indices).ljust(256)
    class_indices = np.frombuffer(class_indices.tobytes().translate(translation_table), dtype=np.uint8)
    return build_class_array(sorted_indices), class_indices


def sort_labels(labels: Iterable[Any]) -> list[Any]:
    """Return `labels` sorted. Raises `GDAError` if they are not mutually comparable."""
    try:
        return sorted(labels)
    except TypeError as error:
        raise GDAError(
            "The class labels mix text and numbers. Convert them all to text.", code="invalid_label"
        ) from error


def _flatten_labels(y: Any) -> Any:
    if hasattr(y, "factorize") and not isinstance(y.dtype, np.dtype):
        return getattr(y, "array", y)  # A pandas extension array, which is slow to convert.
    try:
        labels = np.asarray(y)
    except ValueError as error:
        raise GDAError(_NESTED_LABELS_MESSAGE, code="invalid_shape") from error
    if labels.dtype.kind == "U" and not isinstance(y, np.ndarray):
        labels = np.asarray(y, dtype=object)  # Otherwise NaN would become the class "nan".
    if labels.ndim == 0 or labels.size != len(labels):
        raise GDAError(
            f"y must hold one class label for each row, but its shape is {labels.shape}.", code="invalid_shape"
        )
    return labels.reshape(-1)


def _factorize_labels(labels: Any) -> tuple[Indices, list[Any]]:
    """Return each label's index among the unique labels, and the unique labels."""
    if hasattr(labels, "factorize"):
        indices, unique_labels = labels.factorize(use_na_sentinel=False)
        return indices, unique_labels.tolist()
    if labels.dtype == object:
        values = labels.tolist()
        try:
            label_indices = {label: index for index, label in enumerate(set(values))}
        except TypeError as error:
            raise GDAError(_NESTED_LABELS_MESSAGE, code="invalid_shape") from error
        return np.fromiter(map(label_indices.__getitem__, values), np.intp, len(values)), list(label_indices)
    if labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < len(labels):  # bincount is faster.
        integers = labels.astype(np.intp, copy=False)
        is_present = np.bincount(integers) > 0
        indices = integers if is_present.all() else (is_present.cumsum() - 1).take(integers)
        return indices, np.flatnonzero(is_present).tolist()
    unique_labels = np.unique(labels[:: len(labels) // 512 + 1])  # A subsample usually has every class.
    indices = unique_labels.searchsorted(labels)
    if (is_unseen := unique_labels.take(indices, mode="clip") != labels).any():
        unique_labels = np.union1d(unique_labels, labels[is_unseen])
        indices = unique_labels.searchsorted(labels)
    return indices, unique_labels.tolist()


def is_missing(label: Any) -> bool:
    """Return whether `label` is None, NaN or a pandas missing value."""
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas.NA is neither equal nor unequal to itself
        return True


def _build_class_limit_error(labels: list[Any]) -> GDAError:
    if non_integers := [label for label in labels if isinstance(label, float) and not label.is_integer()]:
        return GDAError(
            f"The labels look like a continuous measurement, such as {quote_name(non_integers[0])}. "
            "Use a categorical column, or bin this one into a few groups.",
            code="invalid_label",
        )
    return GDAError(
        f"The labels have more than {MAX_CLASSES} classes, which is the limit. Merge or exclude some.",
        code="limit_exceeded",
    )
