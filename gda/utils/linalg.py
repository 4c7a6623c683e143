"""Linear algebra routines that NumPy lacks, or that are faster than its general ones."""

from typing import Any

import numpy as np

from gda.utils.array_types import Floats, Mask

# A column is collinear with others if they leave less than this proportion of its variance unexplained.
COLLINEARITY_TOLERANCE = 1e-10
_MAX_EXPONENT = 700


def freeze_array(values: Any) -> Floats:
    """Return a read-only, C-contiguous float64 copy of `values`."""
    array = np.array(values, dtype=np.float64, order="C")
    array.flags.writeable = False
    return array


def get_diagonals(matrices: Floats) -> Floats:
    """Return the diagonals (..., p) of `matrices` (..., p, p)."""
    return matrices.diagonal(axis1=-2, axis2=-1)


def standardize_covariances(covariances: Floats) -> tuple[Floats, Floats]:
    """Return the standard deviations (..., p) and the correlations (..., p, p), which are unit-free."""
    standard_deviations = np.sqrt(get_diagonals(covariances))
    scales = 1 / np.where(standard_deviations > 0, standard_deviations, np.inf)
    correlations = covariances * scales[..., :, None]
    correlations *= scales[..., None, :]
    return standard_deviations, correlations


def try_cholesky(correlations: Floats) -> Floats | None:
    """Return the lower Cholesky factors of `correlations` (..., p, p), or None if any is numerically singular."""
    try:
        factor = np.linalg.cholesky(correlations)
    except np.linalg.LinAlgError:
        return None
    return factor if get_diagonals(factor).min() ** 2 > COLLINEARITY_TOLERANCE else None


def invert_lower_triangular(lower: Floats) -> Floats:
    """Invert `lower` (K, p, p) by block recursion, in a sixth of the operations of a general inverse."""
    size = lower.shape[-1]
    if size <= 16:
        return np.linalg.inv(lower)
    top, bottom = slice(size // 2), slice(size // 2, size)
    inverse = np.zeros_like(lower)
    inverse[:, top, top] = invert_lower_triangular(lower[:, top, top])
    inverse[:, bottom, bottom] = invert_lower_triangular(lower[:, bottom, bottom])
    inverse[:, bottom, top] = -inverse[:, bottom, bottom] @ lower[:, bottom, top] @ inverse[:, top, top]
    return inverse


def find_independent_columns(correlations: Floats) -> Mask:
    """Return a mask (p,) of the columns that are not linear combinations of earlier columns."""
    size = len(correlations)
    is_independent = np.zeros(size, dtype=bool)
    factor, rank = np.empty((size, size)), 0
    for column in range(size):
        residual = correlations[column, column:] - factor[:rank, column] @ factor[:rank, column:]
        if residual[0] > COLLINEARITY_TOLERANCE:
            factor[rank, column:] = residual / np.sqrt(residual[0])
            is_independent[column] = True
            rank += 1
    return is_independent


def solve_quadratic(a: Any, b: Any, c: Any, discriminant: Any = None) -> Floats:
    """Return the roots (..., 2) of a·x² + b·x + c = 0, with NaN for each that is not real and finite."""
    with np.errstate(all="ignore"):
        root = np.sqrt(b * b - 4 * a * c if discriminant is None else discriminant)
        q = -0.5 * (b + np.copysign(root, b))  # Avoids cancellation, and is valid for a = 0.
        roots = np.stack([q / a, c / q], axis=-1)
    return np.where(np.isfinite(roots), roots, np.nan)


def compute_column_medians(values: Floats) -> Floats:
    """Return the medians (p,) of `values` (n, p), without the call overhead of `numpy.median`."""
    sorted_values = np.sort(values, axis=0)
    return (sorted_values[len(values) // 2] + sorted_values[(len(values) - 1) // 2]) / 2


def multiply_matrices(left: Floats, right: Floats) -> Floats:
    """Return `left @ right`, several times faster than a general product if `left` has one column or few rows."""
    if len(right) == 1:
        return left * right
    if len(left) <= 3:
        return (left[:, None, :] @ right)[:, 0]
    return left @ right


def compute_squared_norms(vectors: Floats) -> Floats:
    """Return the squared norms (K, n) of the column vectors `vectors` (K, p, n)."""
    return np.einsum("kpn,kpn->kn", vectors, vectors)


def apply_column_softmax(scores: Floats, out: Floats | None = None) -> Floats:
    """Apply softmax to each column of `scores` (K, n), in place or into `out`. Always overwrites `scores`."""
    first, others = scores[0], scores[1:]
    if first.min(initial=0) > others.max(initial=0) - _MAX_EXPONENT:
        others -= first  # Saves one exponential for each column.
        np.exp(others, out=others)
        first.fill(1)
    else:
        scores -= scores.max(axis=0)
        np.exp(scores, out=scores)
    return np.divide(scores, np.add.reduce(scores), out=scores if out is None else out)
