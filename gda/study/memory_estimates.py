"""Estimates of the peak memory of each job of a study, in bytes.

The factors are measured values, rounded up. tests/study/test_memory_estimates.py compares each estimate with its peak.
"""

from dataclasses import replace

from gda.core.fit_options import FitOptions
from gda.core.gaussians import MAX_NARROW_FEATURES
from gda.core.model import Model
from gda.data.table import Table
from gda.limits import MEGABYTE
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.model_selection.search_space import DatasetDimensions
from gda.study.training_data import TrainingData
from gda.utils.chunks import BLOCK_CELLS

# Bytes per held-out row of each job on out-of-fold predictions.
CLASSIFICATION_ROW_BYTES, ROC_ROW_BYTES, CALIBRATION_ROW_BYTES = 32, 96, 176

_ROW_BYTES = 56  # Row indices, class indices and the per-row arrays derived from them.
_GROUP_ROW_BYTES = 200  # To find duplicate rows, and to encode them or the subjects as groups.
_SUBJECT_ROW_BYTES = 64  # For confidence intervals that are clustered by subject.
_MAX_MATERIALIZED_CELLS = 2**22  # A larger matrix of terms is encoded block by block.
_MAX_SAMPLE_CELLS = 2_000_000  # Of the subsample for the shape tests, or for a batch's class proportions.
_MAX_NUMBER_LENGTH = 24  # Characters of a float64 in a text file.
_MATRIX_COUNT = 6  # Per dense covariance: the scatter matrix, its factors and temporary copies.
_EM_MATRIX_COUNT = 12  # The same with missing values, when EM holds two iterations at once.
_LOW_RANK_MATRIX_COUNT = 3  # Copies of the residuals that stand for the covariance of a wide table.


def estimate_fit_bytes(data: TrainingData, options: FitOptions, width: int | None = None) -> int:
    """Return the peak of a fit to `width` encoded columns of `data`, by default all of them."""
    row_count, class_count = len(data.dataset.y), len(data.dataset.y.categories)
    width = data.encoded_column_count if width is None else width
    byte_count = (
        _estimate_copy_bytes(data, options, width)
        + _estimate_covariance_bytes(data, options, width)
        + _estimate_block_bytes(3, row_count * width)
    )
    if options.calibrate:
        scored_row_count = min(row_count, max(5_000, 200 * class_count))
        byte_count += 18 * 8 * scored_row_count * class_count + _estimate_split_bytes(data)
        byte_count += _estimate_block_bytes(2, scored_row_count * width)
    return byte_count


def estimate_validation_bytes(data: TrainingData, options: FitOptions, held_out_count: int) -> int:
    """Return the peak of the refits, and of the predictions for `held_out_count` rows."""
    cell_count = held_out_count * len(data.dataset.y.categories)
    return (
        estimate_fit_bytes(data, options)
        + (0 if options.calibrate else _estimate_split_bytes(data, held_out_count))
        + max(4 * cell_count, min(8 * cell_count, 70 * MEGABYTE))  # A large result is stored as float32.
        + _estimate_block_bytes(2, cell_count)
    )


def estimate_search_bytes(data: TrainingData) -> int:
    """Return the peak of cross-validating many candidates on a subsample of `data`."""
    dimensions = DatasetDimensions(data.training_set.class_counts, 0, 0, data.encoded_column_count)
    row_count = min(len(data.dataset.y), dimensions.max_row_count)
    row_cells = 14 * dimensions.term_count + 30 * len(dimensions.class_counts)
    return 8 * row_count * row_cells + _estimate_split_bytes(data) + _estimate_block_bytes(2, row_count * row_cells)


def estimate_selection_bytes(data: TrainingData, options: FitOptions) -> int:
    """Return the peak of comparing feature counts: a selection on all rows, then a search on a subsample."""
    return max(estimate_fit_bytes(data, replace(options, select=1, calibrate=False)), estimate_search_bytes(data))


def estimate_test_set_bytes(data: TrainingData, table: Table) -> int:
    """Return the peak of taking the features from the test file's `table`, and of comparing its rows with `data`."""
    return len(table) * (16 * len(data.dataset.features) + 2 * _ROW_BYTES) + _ROW_BYTES * len(data.dataset.y)


def estimate_held_out_file_bytes(predictions: OutOfFoldPredictions, file_size: int) -> int:
    """Return the peak of writing a file of `file_size` bytes again, with the probabilities of `predictions`."""
    cell_count = predictions.log_densities.size
    return 3 * file_size + 2 * _MAX_NUMBER_LENGTH * cell_count + _estimate_block_bytes(5, cell_count)


def estimate_metric_bytes(predictions: OutOfFoldPredictions, row_bytes: int) -> int:
    """Return the peak of a metric that takes `row_bytes` for each row of `predictions`."""
    row_bytes += 0 if predictions.subjects is None else _SUBJECT_ROW_BYTES
    return row_bytes * len(predictions.class_indices) + _estimate_block_bytes(2, predictions.log_densities.size)


def estimate_scoring_bytes(model: Model, row_count: int, has_missing_values: bool) -> int:
    """Return the peak of computing distances or typicalities block by block, and keeping a few values per row."""
    cell_count = row_count * sum(model.gaussians.means.shape)
    return 40 * row_count + _estimate_block_bytes(12 if has_missing_values else 7, cell_count)


def estimate_qq_plot_bytes(row_count: int) -> int:
    return _ROW_BYTES * row_count


def estimate_prior_estimation_bytes(model: Model, row_count: int) -> int:
    """Return the peak of `model.estimate_priors` on `row_count` rows."""
    class_count, width = model.means.shape
    row_count = min(row_count, max(_MAX_SAMPLE_CELLS // (class_count + width), 200))
    return 8 * row_count * (7 * class_count + width) + _estimate_block_bytes(7, row_count * width)


def estimate_shape_test_bytes(model: Model, row_count: int) -> int:
    cell_count = min(min(row_count, 20_000) * len(model.terms), _MAX_SAMPLE_CELLS)
    return 7 * 8 * cell_count + 16 * row_count


def estimate_summary_bytes(row_count: int, column_count: int) -> int:
    """Return the peak of ranking and summarizing columns. A block has at least one whole column."""
    return max(_estimate_block_bytes(5, row_count * column_count), 5 * 8 * row_count)


def estimate_decomposition_bytes(model: Model, row_count: int) -> int:
    """Return the peak of decomposing the pooled covariance of the model's terms."""
    width = len(model.terms)
    return 8 * 8 * width**2 if width <= row_count else _LOW_RANK_MATRIX_COUNT * 8 * width * row_count


def estimate_model_file_bytes(model: Model) -> int:
    """Return the peak of serializing `model`, in which each parameter becomes a Python float and then text."""
    covariance, width = model.gaussians.covariance, len(model.terms)
    factors = covariance.low_rank
    return 56 * (len(covariance) * width**2 if factors is None else factors.basis.size) + 2_000 * width


def _estimate_block_bytes(block_count: int, cell_count: int) -> int:
    """Return the size of `block_count` float64 blocks of an array of `cell_count` cells."""
    return block_count * 8 * min(cell_count, BLOCK_CELLS)


def _estimate_split_bytes(data: TrainingData, held_out_count: int = 0) -> int:
    """Return the peak of assigning the rows to folds, which includes duplicate detection."""
    row_count = max(len(data.dataset.y), held_out_count)
    return row_count * (_ROW_BYTES + (_GROUP_ROW_BYTES if data.may_have_groups else 0))


def _estimate_copy_bytes(data: TrainingData, options: FitOptions, width: int) -> int:
    """Return the size of a fit's copies of the matrix of terms. A plain fit of complete numeric columns makes none."""
    dataset, row_count = data.dataset, len(data.dataset.y)
    copy_count, cell_count = (
        3.0 if options.select or options.robust or options.components > 1 else 0.0,
        row_count * width,
    )
    if data.missing_proportion:
        copy_count = copy_count / 2 + 3 + 8 * data.missing_proportion + bool(options.transform)
    if copy_count:
        return int((copy_count + (2 if dataset.codings else 0)) * 8 * cell_count) + _ROW_BYTES * row_count
    numeric_count = len(dataset.features) - len(dataset.codings)
    transform_bytes = row_count * (3 * 8 * numeric_count + _ROW_BYTES) if options.transform else 0
    # The indicators are materialized in any fold that is small enough, and a fold has at least half of the rows.
    is_materialized = dataset.codings and cell_count <= 2 * _MAX_MATERIALIZED_CELLS
    return transform_bytes + (3 * 8 * min(cell_count, _MAX_MATERIALIZED_CELLS) if is_materialized else 0)


def _estimate_covariance_bytes(data: TrainingData, options: FitOptions, width: int) -> int:
    row_count = len(data.dataset.y)
    covariance_count = 1 if options.pooling_weight == 1 else len(data.dataset.y.categories) * options.components
    if width > MAX_NARROW_FEATURES and options.shape != "full":
        return _MATRIX_COUNT * covariance_count * 8 * width
    if width > max(MAX_NARROW_FEATURES, row_count):
        return _LOW_RANK_MATRIX_COUNT * (covariance_count if options.pooling_weight else 1) * 8 * width * row_count
    return (_EM_MATRIX_COUNT if data.missing_proportion else _MATRIX_COUNT) * covariance_count * 8 * width**2
