"""Log and Box-Cox power transforms, which make skewed columns more nearly Gaussian within each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gda.errors import GDAError, Remedy
from gda.utils.array_types import Floats, Indices, Mask
from gda.utils.chunks import CACHE_CELLS, compute_block_size
from gda.utils.formatting import quote_name
from gda.utils.linalg import COLLINEARITY_TOLERANCE

POWERS = (1.0, 0.5, 0.25, 0.0, -0.5, -1.0, 2.0)  # Round values, for readability. 0 denotes the log.
MIN_LIKELIHOOD_RATIO = 3.84  # Twice the gain in log-likelihood that a power needs: the 5% critical value of χ²(1).
SHIFT_PROPORTION = 0.25  # A shifted minimum, as a proportion of the geometric mean of the values less the minimum.
MAX_ROWS = 5_000  # The power is chosen on a subsample of this size.
MIN_POSITIVE_FLOAT, MAX_FLOAT = float(np.finfo(np.float64).tiny), float(np.finfo(np.float64).max)


@dataclass(frozen=True)
class Transform:
    """x ↦ (x + shift) ^ power: the log if `power` is 0, and negated if it is negative, so that it is increasing.

    Outside [`low`, `high`] it is extrapolated linearly. The default is the plain log, which maps x ≤ 0 to NaN. Raises
    `GDAError` unless it is finite on that range.
    """

    power: float = 0.0
    shift: float = 0.0
    low: float = MIN_POSITIVE_FLOAT
    high: float = MAX_FLOAT

    def __post_init__(self) -> None:
        with np.errstate(all="ignore"):
            bounds = np.array([self.low, self.high])
            is_valid = (
                self.low < self.high and self.low + self.shift > 0 and np.isfinite(self._apply_power(bounds)).all()
            )
        if not is_valid:
            raise GDAError(
                f"A transform needs low < high, low + shift > 0 and finite values; got {self}.",
                code="invalid_parameter",
            )

    def is_out_of_domain(self, values: Any) -> Mask:
        """Return the mask of the `values` that become missing: x ≤ 0 under the plain log. False for NaN."""
        return (np.asarray(values, dtype=np.float64) <= 0) & self.is_plain_log

    @property
    def is_plain_log(self) -> bool:
        return self.low == MIN_POSITIVE_FLOAT

    def transform_values(self, values: Any) -> Floats:
        """Return the transform of `values`, of any shape. NaN stays NaN, and overflow is clipped."""
        values = np.asarray(values, dtype=np.float64)
        clipped = values.clip(self.low, self.high)
        if self.is_plain_log:
            return np.where(self.is_out_of_domain(values), np.nan, self._apply_power(clipped))
        with np.errstate(over="ignore"):
            return (self._apply_power(clipped) + (values - clipped) * self._compute_derivative(clipped)).clip(
                -MAX_FLOAT, MAX_FLOAT
            )

    def invert_values(self, values: Any) -> Floats:
        """Return the inverse of `transform_values`."""
        values = np.asarray(values, dtype=np.float64)
        clipped = values.clip(*self._apply_power(np.array([self.low, self.high])))
        with np.errstate(over="ignore"):
            raw = (np.abs(clipped) ** (1 / self.power) if self.power else np.exp(clipped)) - self.shift
            raw = raw.clip(self.low, self.high)
            if self.is_plain_log:
                return raw
            return (raw + (values - clipped) / self._compute_derivative(raw)).clip(-MAX_FLOAT, MAX_FLOAT)

    def format_formula(self, name: str) -> str:
        """Return the formula for column `name`, valid within the training range."""
        inner = f"{name} + {self.shift:.6g}" if self.shift else name
        if not self.power:
            return f"log({inner})"
        forms = {0.5: "√({})", -0.5: "−1/√({})", -1.0: "−1/({})", 2.0: "({})²"}
        if self.power in forms:
            return forms[self.power].format(inner)
        return f"{'−' if self.power < 0 else ''}({inner})^{self.power:g}"

    def _apply_power(self, values: Floats) -> Floats:
        shifted = values + self.shift
        return np.sign(self.power) * shifted**self.power if self.power else np.log(shifted)

    def _compute_derivative(self, values: Floats) -> Floats:
        return ((abs(self.power) or 1.0) * (values + self.shift) ** (self.power - 1)).clip(
            MIN_POSITIVE_FLOAT, MAX_FLOAT
        )


def fit_transforms(
    values: Floats, class_indices: Indices, methods: Sequence[str | None], names: Sequence[str]
) -> list[Transform | None]:
    """Return a transform for each column of `values` (n, p), or None where it stays unchanged.

    class_indices: (n,), each row's class.
    methods, names: each column's method ("log", "power" or None) and name.

    Raises `GDAError` if a "log" column has a value of 0 or less.
    """
    transforms: list[Transform | None] = [None] * len(methods)
    lows, highs = (extreme.reduce(values, axis=0).astype(np.float64) for extreme in (np.fmin, np.fmax))
    for column, method in enumerate(methods):
        if method == "log":
            if lows[column] <= 0:
                raise _build_log_domain_error(column, lows[column], methods, names)
            transforms[column] = Transform()

    power_columns = np.flatnonzero(np.array([method == "power" for method in methods], dtype=bool) & (lows < highs))
    if len(values) > MAX_ROWS:
        rows = np.random.default_rng(0).choice(len(values), MAX_ROWS, replace=False)
        values, class_indices = values[rows], class_indices[rows]
    membership = (np.unique(class_indices)[:, None] == class_indices).astype(np.float64)
    width = compute_block_size(len(values), CACHE_CELLS)
    for start in range(0, len(power_columns), width):
        columns = power_columns[start : start + width]
        powers, shifts = _choose_powers(
            values[:, columns].astype(np.float64), membership, lows[columns], highs[columns]
        )
        for index in np.flatnonzero(powers != 1):
            column = int(columns[index])
            transforms[column] = Transform(*map(float, (powers[index], shifts[index], lows[column], highs[column])))
    return transforms


def _build_log_domain_error(column: int, low: float, methods: Sequence[str | None], names: Sequence[str]) -> GDAError:
    other_methods = {
        name: method for name, method in zip(names, methods, strict=True) if method and name != names[column]
    }
    return GDAError(
        f"{quote_name(names[column])} has a minimum of {low:g}, and only positive values have a log. "
        "Use the “power” transform, which shifts such a column first.",
        Remedy(f"Use a power of {quote_name(names[column])}", {"transform": {**other_methods, names[column]: "power"}}),
        code="invalid_value",
    )


def _choose_powers(values: Floats, membership: Floats, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
    """Return each column's maximum-likelihood power, given class means and one variance, and its shift."""
    is_observed = ~np.isnan(values)
    counts = membership @ is_observed
    with np.errstate(all="ignore"):
        is_above_minimum = values > lows
        geometric_means = np.exp(
            np.log(np.where(is_above_minimum, values - lows, 1)).sum(axis=0) / is_above_minimum.sum(axis=0)
        )
        shifts = np.where(lows > 0, 0, SHIFT_PROPORTION * geometric_means - lows)

        # Divided by its geometric mean, a column is dimensionless and every power has the same Jacobian.
        logs = np.log(values + shifts)
        logs = np.where(is_observed, logs - np.nansum(logs, axis=0) / counts.sum(axis=0), 0)
        scatters = np.empty((len(POWERS), len(lows)))
        for index, power in enumerate(POWERS):
            transformed = (np.exp(power * logs) - 1) / power if power else logs
            total = np.einsum("ij,ij->j", transformed, transformed)
            within_scatter = total - ((membership @ transformed) ** 2 / counts.clip(min=1)).sum(axis=0)
            squares = (np.array([lows, highs]) + shifts) ** (2 * power)
            is_usable = (within_scatter > COLLINEARITY_TOLERANCE * total) & (
                (squares > MIN_POSITIVE_FLOAT) & (squares < MAX_FLOAT)
            ).all(axis=0)
            scatters[index] = np.where(is_usable, within_scatter, np.inf)
        likelihood_ratios = counts.sum(axis=0) * np.log(scatters[0] / scatters.min(axis=0))
    is_multivalued = (is_above_minimum & (values < highs)).any(axis=0)  # a two-valued column is unaffected
    is_significant = is_multivalued & (likelihood_ratios > MIN_LIKELIHOOD_RATIO) & (lows + shifts > 0)
    return np.where(is_significant, np.array(POWERS)[scatters.argmin(axis=0)], 1.0), shifts
