"""Tests on a column's values that distinguish serial numbers and date serials from measurements."""

import numpy as np

from gda.utils.array_types import Floats, Mask

# (minimum, maximum, largest span) of the encodings of a date between about 2000 and 2035.
_DATE_ENCODINGS = (
    (36_526, 49_400, 1_830),  # spreadsheet days, spanning up to five years
    (0.95e9, 2.1e9, 1.6e8),  # Unix seconds
    (0.95e12, 2.1e12, 1.6e11),  # Unix milliseconds
)
_MIN_VALUE_COUNT = 8
_MIN_ORDERED_EVIDENCE = 5.5  # negative log of the p-value, for a column in ascending or descending order
_MIN_UNORDERED_EVIDENCE = 14  # stricter, because every integer column is tested
_MAX_REVERSED_PROPORTION = 0.1  # of the steps of an ordered column, which may restart in each class
_MAX_NEGATIVE_CODES = 2


def build_identifier_mask(values: Floats) -> Mask:
    """Return which `values` could be identifiers: all but NaN and one or two negative missing codes, such as -99."""
    has_negative_codes = len(np.unique(values[values < 0])) <= _MAX_NEGATIVE_CODES
    return values >= 0 if has_negative_codes else ~np.isnan(values)


def is_date_serial(values: Floats) -> bool:
    """Return whether finite `values` are dates as YYYYMMDD, or are in a date range and in the order of the file."""
    if len(values) >= _MIN_VALUE_COUNT and values.min() >= 1900_01_01 and values.max() <= 2100_12_31:
        months, days = np.divmod(values % 10_000, 100)
        return bool(((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all() and np.ptp(values))
    if not is_in_date_range(values):
        return False
    steps = np.diff(values)
    return bool(min((steps < 0).sum(), (steps > 0).sum()) <= _MAX_REVERSED_PROPORTION * len(steps))


def is_in_date_range(values: Floats) -> bool:
    """Return whether finite `values` lie in a narrow range of a usual date encoding, as a measurement also may."""
    if len(values) < _MIN_VALUE_COUNT or not (values % 10).any():
        return False
    low, high = values.min(), values.max()
    return any(start <= low < high <= end and high - low <= span for start, end, span in _DATE_ENCODINGS)


def is_design_variable(values: Floats) -> bool:
    """Return whether every value repeats equally often, as the levels of a dose or a depth do.

    With three or more repetitions, the last may be incomplete.
    """
    counts = np.unique_counts(values).counts
    return bool(counts.min() >= 2 and np.ptp(counts) <= (counts.min() >= 3))


def is_serial_number(values: Floats) -> bool:
    """Return whether integer `values`, in file order, are spaced too regularly to be a sample of a measurement.

    The sorted values of a measurement are locally a Poisson process: they tie where they are dense, and their steps
    have a coefficient of variation of at least 1. Serial numbers avoid ties, and advance in similar steps.
    """
    if len(values) < _MIN_VALUE_COUNT or values.min() < 0:
        return False
    differences = np.diff(values)
    for steps in (differences, -differences):
        if (steps < 0).mean() <= _MAX_REVERSED_PROPORTION:
            steps = steps[steps >= 0]
            if _compute_tie_deficit(steps) > _MIN_ORDERED_EVIDENCE or _has_regular_steps(steps, values):
                return True
    return _compute_tie_deficit(np.diff(np.sort(values))) > _MIN_UNORDERED_EVIDENCE


def is_record_number(distinct_values: Floats) -> bool:
    """Return whether sorted `distinct_values` have a fixed width, and are long or uniform over all such numbers."""
    low, high = distinct_values[0], distinct_values[-1]
    start = 10 ** np.floor(np.log10(max(low, 1)))
    if low < 100 or high >= 10 * start or not (distinct_values % 10).any():
        return False
    if low >= 1_000_000 or _has_offset(distinct_values):
        return True
    count = len(distinct_values)
    deviation = np.abs((distinct_values - start) / (9 * start) - (np.arange(count) + 0.5) / count).max()
    return bool(high - low >= 7 * start and deviation < 1.2 / np.sqrt(count))  # Kolmogorov-Smirnov, at about 5%


def _has_offset(values: Floats) -> bool:
    """Return whether `values` share their leading digits, as numbers from one register do."""
    return bool(values.min() >= max(1000, 5 * float(np.ptp(values))))


def _compute_tie_deficit(steps: Floats) -> float:
    """Return the Chernoff exponent for so few zero `steps` under a Poisson process; 0 unless under half as many."""
    positive_steps = steps[steps > 0]
    if 2 * len(positive_steps) <= len(steps):
        return 0.0
    rate = 1 / steps.clip(max=5 * np.median(positive_steps)).mean()  # a jump between blocks of numbers is clipped
    expected, observed = 1 + np.expm1(-rate) / rate, 1 - len(positive_steps) / len(steps)
    if 2 * observed >= expected:
        return 0.0
    divergence = (1 - observed) * np.log((1 - observed) / (1 - expected))
    return float(len(steps) * (divergence + (observed * np.log(observed / expected) if observed else 0)))


def _has_regular_steps(steps: Floats, values: Floats) -> bool:
    """Return whether `steps` are all positive and vary less than those of a sorted measurement."""
    if not steps.all():
        return False
    variation = steps.std() / steps.mean()
    is_designed_grid = variation == 0 and not _has_offset(values)  # such as doses of 5, 10, 15
    return bool(variation < 1 - 2.7 / np.sqrt(len(steps)) and not is_designed_grid)
