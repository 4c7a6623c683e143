"""Detection of duplicate rows: copies of one observation, as opposed to observations that are equal by chance.

The columns are split into two halves. Independent rows that often agree in both halves also often agree in exactly
one, and copies do not. The one-half matches therefore estimate the number of chance ties, whatever the dependence
within each half. docs/api.md states the rule.
"""

import numpy as np
from numpy.typing import NDArray

from gda.core.feature_matrix import FeatureMatrix
from gda.utils.array_types import Floats, Indices, Mask
from gda.utils.chunks import CACHE_CELLS, compute_block_size

type Hashes = NDArray[np.uint64]

MIN_DUPLICATE_PROPORTION = 0.05  # Of some class. Fewer duplicates bias no class's error by more than this.
MAX_COUNTER_VALUES = 20  # A column with more distinct integers is a measurement.
_FRACTION_SAMPLE_ROWS = 10  # These identify most measurements, which then need not be copied and sorted.
MIN_MEASUREMENT_COUNT = 2  # The estimate of chance ties needs two halves.
_DEPENDENCE_FACTOR = 2.0  # Allowance for dependence between the halves, which makes chance ties more frequent.
_STANDARD_DEVIATIONS = 3.0  # Allowance for Poisson variation in the number of chance ties.
_ENTROPY_SAMPLE_CELLS = 2**20


def find_duplicate_groups(matrix: FeatureMatrix, class_indices: Indices) -> Indices | None:
    """Return a group index for each row, shared only by duplicates, or None if duplicates are absent or negligible.

    A pattern is a distinct combination of class and feature values. A missing value equals another missing value.
    Copies may differ in columns of a few integers, such as a visit number.
    """
    if (measurements := _select_measurements(matrix)) is not matrix:
        groups = _group_equal_rows(measurements, class_indices)
        if groups is not None:
            return groups
    return _group_equal_rows(matrix, class_indices)


def may_have_duplicates(matrix: FeatureMatrix, class_indices: Indices) -> bool:
    """Return whether enough rows tie for `find_duplicate_groups` to examine them, which takes far more memory."""
    return _has_many_ties(_hash_rows(_select_measurements(matrix)), class_indices)


def _select_measurements(matrix: FeatureMatrix) -> FeatureMatrix:
    """Return the columns that are not counters, or `matrix` itself if they are all or too few of its columns."""
    _, block = next(matrix.iter_blocks(compute_block_size(len(matrix.names), CACHE_CELLS) + 100))
    is_measurement = np.any([row > np.floor(row) for row in block[:_FRACTION_SAMPLE_ROWS]], axis=0)
    ordered = np.sort(block[:, ~is_measurement], axis=0)
    has_many_values = (ordered[1:] > ordered[:-1]).sum(axis=0) >= MAX_COUNTER_VALUES
    is_measurement[~is_measurement] = has_many_values | (ordered > np.floor(ordered)).any(axis=0)
    if MIN_MEASUREMENT_COUNT <= is_measurement.sum() < len(is_measurement):
        return matrix.take_columns(np.flatnonzero(is_measurement).tolist())
    return matrix


def _has_many_ties(row_hashes: Hashes, class_indices: Indices) -> bool:
    """Return whether the tied rows could exceed `MIN_DUPLICATE_PROPORTION` of the smallest class."""
    ordered, class_counts = np.sort(row_hashes), np.bincount(class_indices)
    max_tied_count = 2 * np.count_nonzero(ordered[1:] == ordered[:-1])
    return bool(max_tied_count > MIN_DUPLICATE_PROPORTION * class_counts[class_counts > 0].min())


def _group_equal_rows(matrix: FeatureMatrix, class_indices: Indices) -> Indices | None:
    row_hashes = _hash_rows(matrix)
    if not _has_many_ties(row_hashes, class_indices):
        return None
    _, first_rows, row_patterns, counts = np.unique(
        row_hashes + class_indices.astype(np.uint64), return_index=True, return_inverse=True, return_counts=True
    )
    classes = class_indices[first_rows]
    if _is_negligible(counts > 1, counts, classes):
        return None
    chance_ties = _estimate_chance_ties(matrix.take_rows(first_rows), row_hashes[first_rows], counts, classes)
    is_copied = counts > np.maximum(_DEPENDENCE_FACTOR * chance_ties, 1)
    if _is_negligible(is_copied, counts, classes) or not _exceeds_chance(counts > 1, chance_ties, classes):
        return None
    representatives = np.where(is_copied[row_patterns], first_rows[row_patterns], np.arange(len(matrix)))
    return np.unique(representatives, return_inverse=True)[1]


def _is_negligible(is_repeated: Mask, counts: Indices, classes: Indices) -> bool:
    """Return whether the repeated patterns hold at most `MIN_DUPLICATE_PROPORTION` of the rows of every class."""
    repeated_rows = np.bincount(classes, counts * is_repeated)
    return bool((repeated_rows <= MIN_DUPLICATE_PROPORTION * np.bincount(classes, counts)).all())


def _exceeds_chance(is_repeated: Mask, chance_ties: Floats, classes: Indices) -> bool:
    """Return whether significantly more patterns repeat than chance explains, in some class or in the whole table."""
    probabilities = 1 - chance_ties * np.exp(-chance_ties) / -np.expm1(-chance_ties)  # Poisson P(N > 1 | N > 0)
    observed, expected = (
        np.append(np.bincount(classes, values), values.sum()) for values in (is_repeated, probabilities)
    )
    expected *= _DEPENDENCE_FACTOR
    return bool((observed > expected + _STANDARD_DEVIATIONS * np.sqrt(expected + 0.5)).any())


def _estimate_chance_ties(patterns: FeatureMatrix, hashes: Hashes, counts: Indices, classes: Indices) -> Floats:
    """Return for each pattern the number of rows of its class that are expected to equal it by chance."""
    divisors = np.zeros(int(classes.max()) + 1, dtype=counts.dtype)
    np.gcd.at(divisors, classes, counts)
    counts = counts // divisors[classes]  # If a whole class is repeated, its copies are no further chances of a tie.
    class_sizes, entropies = np.bincount(classes, counts)[classes], _estimate_entropies(patterns)
    estimates = np.maximum(
        class_sizes * np.exp(-entropies.sum()),  # From independent columns.
        class_sizes
        * _count_other_matches(hashes, counts)
        / np.maximum(counts.sum() - class_sizes, 1),  # Other classes.
    )
    for columns in _choose_column_halves(entropies):
        half_hashes = _hash_rows(patterns, columns)
        first_only, second_only = (
            _count_other_matches(half + classes.astype(np.uint64), counts)
            for half in (half_hashes, hashes - half_hashes)
        )
        neither = class_sizes - counts - first_only - second_only
        estimates = np.maximum(estimates, (first_only + 0.5) * (second_only + 0.5) / (neither + 0.5))
    return estimates


def _count_other_matches(hashes: Hashes, counts: Indices) -> Floats:
    """Return for each pattern the sum of `counts` over the other patterns with the same hash."""
    inverse = np.unique(hashes, return_inverse=True)[1]
    return np.bincount(inverse, counts).astype(np.float64, copy=False)[inverse] - counts


def _estimate_entropies(patterns: FeatureMatrix) -> Floats:
    """Return each column's collision entropy: −log of the probability that two patterns agree in it."""
    step = len(patterns) * len(patterns.names) // _ENTROPY_SAMPLE_CELLS + 1
    values = patterns.take_rows(np.arange(0, len(patterns), step)).to_array()
    proportions = (np.unique(column, return_counts=True)[1] / len(column) for column in values.T)
    return np.array([-np.log(proportion @ proportion) for proportion in proportions])


def _choose_column_halves(entropies: Floats) -> list[Indices]:
    """Return two sets of columns, one contiguous and one alternating, that each hold about half of the entropy."""
    columns, halves = np.arange(len(entropies)), list[Indices]()
    for order in (columns, np.concatenate([columns[::2], columns[1::2]])):
        last = np.abs(entropies[order].cumsum() - entropies.sum() / 2).argmin()
        halves.append(order[: last + 1])
    return halves


def _hash_rows(matrix: FeatureMatrix, columns: Indices | slice = slice(None)) -> Hashes:
    """Return a 64-bit hash of each row's `columns`. It is a sum over columns, so disjoint sets of columns add."""
    multipliers = np.random.default_rng(0).integers(2**64, size=(2, len(matrix.names)), dtype=np.uint64)[:, columns] | 1
    hashes = np.empty(len(matrix), dtype=np.uint64)
    for row_slice, block in matrix.iter_blocks(compute_block_size(len(matrix.names), CACHE_CELLS)):
        values = block[:, columns] + 0.0  # Copies the block, and turns −0.0 into 0.0.
        values[np.isnan(values)] = np.nan  # NaN has many bit patterns.
        bits = values.view(np.uint64)
        bits ^= bits >> 32
        bits *= multipliers[0]
        bits ^= bits >> 32
        hashes[row_slice] = bits @ multipliers[1]
    return hashes
