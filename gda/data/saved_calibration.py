"""Conversion of a `Calibration` to and from its struct in the model file."""

import numpy as np

from gda.core.calibration.calibration import Calibration
from gda.core.calibration.drift import DriftReference, SampleMoments
from gda.core.calibration.posterior_map import PosteriorMap
from gda.core.calibration.prior_estimation import ScoreHistogram
from gda.core.calibration.typicality import TypicalityMap
from gda.data.model_format import SavedCalibration, SavedDriftReference, SavedHistogram, SavedTypicalityMap
from gda.data.saved_matrix import check_condition, deserialize_matrix, serialize_matrix
from gda.utils.linalg import freeze_array


def serialize_calibration(calibration: Calibration) -> SavedCalibration:
    posterior_map = calibration.posterior_map
    saved = SavedCalibration(
        posterior_map.slope, posterior_map.scale, posterior_map.distance_weight, posterior_map.offsets.tolist()
    )
    if typicality := calibration.typicality_map:
        saved.typicality = SavedTypicalityMap(
            typicality.scales.tolist(), typicality.knots.tolist(), typicality.tails.tolist(), typicality.decay_rate
        )
    if histogram := calibration.histogram:
        deficits, classes = (
            array.astype(np.uint8).tobytes() for array in (histogram.deficits.T, histogram.class_indices)
        )
        saved.histogram = SavedHistogram(deficits, classes, histogram.counts.tolist())
    if drift := calibration.drift_reference:
        saved.drift = SavedDriftReference(*map(serialize_matrix, (drift.limits, drift.cut_points, *drift.moments)))
    return saved


def deserialize_calibration(saved: SavedCalibration, class_count: int, term_count: int) -> Calibration:
    """Raises `GDAError` if `saved` is incompatible with a model of `class_count` classes and `term_count` terms."""
    check_condition(len(saved.offsets) == class_count, "the calibration must have one offset for each class")
    return Calibration(
        PosteriorMap(saved.slope, saved.scale, saved.distance_weight, freeze_array(saved.offsets)),
        _build_typicality_map(saved.typicality, class_count) if saved.typicality else None,
        _build_histogram(saved.histogram, class_count) if saved.histogram else None,
        _build_drift_reference(saved.drift, class_count, term_count) if saved.drift else None,
    )


def _build_typicality_map(saved: SavedTypicalityMap, class_count: int) -> TypicalityMap:
    check_condition(
        len(saved.scales) == class_count and 0 < len(saved.knots) == len(saved.tails),
        "“typicality” has a list of the wrong length",
    )
    check_condition(saved.knots == sorted(saved.knots), "the knots of “typicality” must ascend")
    scales, knots, tails = map(freeze_array, (saved.scales, saved.knots, saved.tails))
    return TypicalityMap(scales, knots, tails, saved.decay_rate)


def _build_histogram(saved: SavedHistogram, class_count: int) -> ScoreHistogram:
    check_condition(
        len(saved.deficits) == class_count * len(saved.classes) == class_count * len(saved.counts)
        and {*saved.classes} == {*range(class_count)},
        "“histogram” does not match the classes",
    )
    deficits, class_indices = (
        np.frombuffer(cells, np.uint8).astype(np.intp) for cells in (saved.deficits, saved.classes)
    )
    return ScoreHistogram(deficits.reshape(-1, class_count).T, class_indices, np.array(saved.counts))


def _build_drift_reference(saved: SavedDriftReference, class_count: int, term_count: int) -> DriftReference:
    limits = deserialize_matrix(saved.limits, term_count, 2)
    cut_points = deserialize_matrix(saved.cut_points, term_count)
    counts, means, variances = (
        deserialize_matrix(text, term_count + cut_points.size, class_count)
        for text in (saved.counts, saved.means, saved.variances)
    )
    check_condition((counts >= 0).all() and (variances >= 0).all(), "“drift” has a negative count or variance")
    return DriftReference(limits, cut_points, SampleMoments(counts, means, variances))
