"""Forward, stepwise and best-subset feature selection by Wilks' lambda, using the sweep operator."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from gda.core.fit_options import SUBSET_SIZES
from gda.utils.array_types import Floats, Indices

F_TO_ENTER, F_TO_REMOVE = 3.84, 2.71
MIN_TOLERANCE = 1e-8  # The proportion of its within-class scatter that a column must have left in order to enter.
MAX_EXHAUSTIVE_FEATURES = 12  # With more, all but one feature of a subset come from this many, ranked by univariate F.


class SelectedFeatures(NamedTuple):
    feature_indices: Indices  # in order of entry
    f_to_enter: Floats  # NaN for a redundant feature that was added only to reach the requested count


class FeatureSelector:
    """Selects features of `values` (n, q), which may contain NaN.

    class_indices: (n,), each row's class.
    feature_indices: (q,), each column's feature, ascending. A feature's columns enter together.
    pseudo_rows: (r, q), added to the within-class residuals but not to the degrees of freedom.
    """

    def __init__(
        self, values: Floats, class_indices: Indices, feature_indices: Indices, pseudo_rows: Floats | None = None
    ) -> None:
        self._sweep = SweepOperator(values, class_indices, feature_indices, pseudo_rows)
        self._ranking = np.argsort(-self._sweep.compute_entry_statistics()[0], kind="stable").tolist()
        self._is_wide = len(self._ranking) > len(values)
        self._forward_path: dict[int, float] = {}  # the longest forward selection so far; shorter ones are prefixes

    def select_features(self, select: int | str) -> SelectedFeatures:
        """Return at least one feature. `select` is a feature count, "stepwise", "pair" or "triple"."""
        sweep = self._sweep
        sweep.reset_features([])
        if select == "stepwise":
            count, entered = 1, _select_stepwise(sweep)
        elif isinstance(select, str):
            count = SUBSET_SIZES[select]
            entered = _select_forward(
                sweep, count, _select_best_subset(sweep, count, self._ranking[:MAX_EXHAUSTIVE_FEATURES])
            )
        else:
            if select > len(self._forward_path):
                self._forward_path = _select_forward(sweep, select, ranking=self._ranking if self._is_wide else None)
            count, entered = select, dict(list(self._forward_path.items())[:select])
        if len(entered) < count:
            remaining = [feature for feature in self._ranking if feature not in entered]
            entered |= dict.fromkeys(remaining[: count - len(entered)], np.nan)
        return SelectedFeatures(sweep.features[list(entered)], np.array(list(entered.values())))


def _select_forward(
    sweep: SweepOperator, count: int, candidates: list[int] | None = None, ranking: list[int] | None = None
) -> dict[int, float]:
    """Add up to `count` features to `sweep`, from `candidates` if given. Return each one's F to enter, in order.

    With more features than rows, some noise column always fits the residuals. So if a univariate `ranking` is given, a
    step that scores below `noise_threshold` takes the next feature of the ranking instead.
    """
    entered: dict[int, float] = {}
    while len(entered) < count:
        scores, f = sweep.compute_entry_statistics()
        best = max(candidates, key=scores.__getitem__) if candidates else int(scores.argmax())
        if scores[best] == -np.inf:
            break
        if ranking and scores[best] < sweep.noise_threshold:
            best = next(feature for feature in ranking if scores[feature] > -np.inf)
        entered[best] = f[best]
        sweep.add_feature(best)
    return entered


def _select_best_subset(sweep: SweepOperator, count: int, top_features: list[int]) -> list[int]:
    """Return the best subset made of `count` − 1 of `top_features` and any one other feature."""
    subset_scores = {}
    for start in combinations(top_features, count - 1):
        sweep.reset_features(list(start))
        subset = (*start, *_select_forward(sweep, 1))
        subset_scores[subset] = sweep.subset_score
    sweep.reset_features([])
    return list(max(subset_scores, key=subset_scores.__getitem__, default=()))


def _select_stepwise(sweep: SweepOperator) -> dict[int, float]:
    """Return each selected feature's F to enter. False positives are capped at half the degrees of freedom."""
    entered = _select_forward(sweep, 1)
    visited = set()
    while entered and frozenset(entered) not in visited:
        visited.add(frozenset(entered))
        weakest, min_f = min(sweep.compute_f_to_remove().items(), key=lambda pair: pair[1])
        if min_f < F_TO_REMOVE and len(entered) > 1:
            del entered[weakest]
            sweep.reset_features(list(entered))
            continue
        scores, f = sweep.compute_entry_statistics()
        best = int(np.where(f >= F_TO_ENTER, scores, -np.inf).argmax())
        if f[best] >= F_TO_ENTER and len(sweep.columns) < sweep.degrees_of_freedom // 2:
            entered[best] = f[best]
            sweep.add_feature(best)
    return entered


class SweepOperator:
    """The residual within-class and total scatter given the entered columns, stacked in that order.

    It stores only each feature's diagonal block and the rows of the two Cholesky factors, and no q × q matrix.
    """

    def __init__(
        self, values: Floats, class_indices: Indices, feature_indices: Indices, pseudo_rows: Floats | None
    ) -> None:
        self._residuals, self._between, self.degrees_of_freedom = _compute_scatter_factors(values, class_indices)
        if pseudo_rows is not None and len(pseudo_rows):
            self._residuals = np.vstack([self._residuals, pseudo_rows])
        self._hypothesis_df = max(len(self._between) - 1, 1)
        self.features, self._starts, self._widths = np.unique(feature_indices, return_index=True, return_counts=True)
        self._groups = []  # the features of each width, their columns (G, m) and their blocks (2, G, m, m)
        for width in np.unique(self._widths):
            features = np.flatnonzero(self._widths == width)
            columns = self._starts[features, None] + np.arange(width)
            within, between = (_compute_block_scatters(rows, columns) for rows in (self._residuals, self._between))
            self._groups.append((features, columns, np.stack([within, within + between])))
        within, between = (np.einsum("ij,ij->j", rows, rows) for rows in (self._residuals, self._between))
        self._min_pivots = MIN_TOLERANCE * (within + MIN_TOLERANCE * between)
        self._scatter_rows: dict[int, Floats] = {}
        self.reset_features([])

    def reset_features(self, features: list[int]) -> None:
        """Make `features` the only entered features."""
        self.columns: list[int] = []
        self._entered: dict[int, slice] = {}  # each feature's slice of `columns`
        self._factors = np.empty((2, 8, len(self._min_pivots)))
        self._residual_blocks = [blocks.copy() for *_, blocks in self._groups]
        for feature in features:
            self.add_feature(feature)

    @property
    def subset_score(self) -> float:
        """The score of all entered features together, as in `compute_entry_statistics`."""
        rank = len(self.columns)
        within, total = np.log(self._factors[:, range(rank), self.columns]).sum(axis=1)
        return float(self.degrees_of_freedom * 2 * (total - within) - 2 * self._hypothesis_df * rank)

    @property
    def noise_threshold(self) -> float:
        """A score that the best noise column seldom exceeds, by Laurent and Massart's tail bound on χ²."""
        log_count = np.log(len(self.features))
        return float(2 * np.sqrt(self._hypothesis_df * log_count) + 2 * log_count - self._hypothesis_df)

    def add_feature(self, feature: int) -> None:
        """Sweep the columns of `feature`, skipping those below `MIN_TOLERANCE`."""
        first = len(self.columns)
        for column in range(self._starts[feature], self._starts[feature] + self._widths[feature]):
            rank = len(self.columns)
            rows = (
                self._compute_scatter_row(column)
                - (self._factors[:, None, :rank, column] @ self._factors[:, :rank])[:, 0]
            )
            if rows[0, column] <= self._min_pivots[column]:
                continue
            rows /= np.sqrt(rows[:, column, None])
            if rank == self._factors.shape[1]:
                self._factors = np.concatenate([self._factors, np.empty_like(self._factors)], axis=1)
            self._factors[:, rank] = rows
            self.columns.append(column)
            for (_, columns, _), residual_blocks in zip(self._groups, self._residual_blocks, strict=True):
                parts = rows[:, columns]
                residual_blocks -= parts[..., :, None] * parts[..., None, :]
        self._entered[feature] = slice(first, len(self.columns))

    def compute_entry_statistics(self) -> tuple[Floats, Floats]:
        """Return each feature's score and F to enter, or −∞ and 0 if it cannot enter.

        The score is the decrease in log lambda times the degrees of freedom, less the AIC penalty, without which a
        category of many levels would win by chance. It ranks one-column features as lambda and F do.
        """
        decreases, ranks = np.zeros((2, len(self.features)))
        for (features, columns, _), residual_blocks in zip(self._groups, self._residual_blocks, strict=True):
            decreases[features], ranks[features] = _compute_log_lambda_decreases(
                residual_blocks, self._min_pivots[columns]
            )
        error_df = self.degrees_of_freedom - len(self.columns)
        can_enter = (ranks > 0) & (ranks <= error_df)
        can_enter[list(self._entered)] = False
        scores = np.where(can_enter, error_df * decreases - 2 * self._hypothesis_df * ranks, -np.inf)
        return scores, np.where(
            can_enter, compute_rao_f(decreases, ranks.clip(min=1), self._hypothesis_df, error_df)[0], 0
        )

    def compute_f_to_remove(self) -> dict[int, float]:
        """Return the F to remove of each entered feature."""
        inverses = np.linalg.inv(np.triu(self._factors[:, : len(self.columns), self.columns]))
        f = {}
        for feature, span in self._entered.items():
            within, total = np.linalg.slogdet(inverses[:, span] @ inverses[:, span].transpose(0, 2, 1))[1]
            rank = span.stop - span.start
            error_df = self.degrees_of_freedom - len(self.columns) + rank
            f[feature] = float(compute_rao_f(within - total, rank, self._hypothesis_df, error_df)[0])
        return f

    def _compute_scatter_row(self, column: int) -> Floats:
        """Return row `column` of the within-class and total scatter, (2, q)."""
        if column not in self._scatter_rows:
            within = self._residuals[:, column] @ self._residuals
            self._scatter_rows[column] = np.stack([within, within + self._between[:, column] @ self._between])
        return self._scatter_rows[column]


def _compute_scatter_factors(values: Floats, class_indices: Indices) -> tuple[Floats, Floats, int]:
    """Return factors (n, q) and (K, q) of the within- and between-class scatter, and the error degrees of freedom.

    A missing value has a residual of 0, and its column is rescaled so that its univariate F is that of its observed
    values.
    """
    classes, class_indices = np.unique(class_indices, return_inverse=True)
    error_df = len(class_indices) - len(classes)
    residuals = np.subtract(values, np.fmin.reduce(values, axis=0), dtype=np.float64)  # a constant becomes exactly 0
    missing_mask = np.isnan(residuals)
    residuals[missing_mask] = 0
    counts, means = np.empty((2, len(classes), values.shape[1]))
    for k in range(len(classes)):
        rows = np.flatnonzero(class_indices == k)
        block, is_observed = residuals[rows], ~missing_mask[rows]
        counts[k] = is_observed.sum(axis=0)
        means[k] = block.sum(axis=0) / counts[k].clip(min=1)
        block -= means[k]
        block *= is_observed
        residuals[rows] = block
    if missing_mask.any():
        residuals *= np.sqrt(error_df / (counts - 1).clip(min=0).sum(axis=0).clip(min=1))
    grand_mean = (counts * means).sum(axis=0) / counts.sum(axis=0).clip(min=1)
    return residuals, np.sqrt(counts) * (means - grand_mean), error_df


def _compute_block_scatters(rows: Floats, columns: Indices) -> Floats:
    """Return the scatter (G, m, m) of `rows` within each set of `columns` (G, m)."""
    if columns.shape[1] == 1:
        return np.einsum("ij,ij->j", rows, rows)[columns, None]
    return np.stack([rows[:, block_columns].T @ rows[:, block_columns] for block_columns in columns])


def _compute_log_lambda_decreases(blocks: Floats, min_pivots: Floats) -> tuple[Floats, Floats]:
    """Return the decrease in log lambda and the rank, both (G,), of each of `blocks` (2, G, m, m).

    The rank is 0 if a column has residual scatter only between classes: the decrease would depend on the column order.
    """
    decreases, ranks = np.zeros((2, len(min_pivots)))
    is_degenerate = np.zeros(len(min_pivots), dtype=bool)
    for min_pivot in min_pivots.T:
        is_independent = blocks[0, :, 0, 0] > min_pivot
        within, total = pivots = np.where(is_independent, blocks[:, :, 0, 0], 1)
        decreases += np.log(np.maximum(total / within, 1))
        ranks += is_independent
        is_degenerate |= ~is_independent & (blocks[1, :, 0, 0] > min_pivot)
        blocks = (
            blocks[..., 1:, 1:] - blocks[..., 1:, :1] * blocks[..., :1, 1:] * (is_independent / pivots)[..., None, None]
        )
    return decreases, np.where(is_degenerate, 0, ranks)


def compute_rao_f(
    log_inverse_lambda: Any, column_count: Any, hypothesis_df: int, error_df: int
) -> tuple[Any, Any, Any]:
    """Return Rao's F for a Wilks' lambda of exp(−`log_inverse_lambda`), and its two degrees of freedom.

    For K classes and n rows, `hypothesis_df` is K − 1 and `error_df` is n − K, less any columns already entered. The
    first two arguments may be arrays. The F distribution is exact for up to two columns or up to three classes.
    """
    df1 = column_count * hypothesis_df
    root = np.sqrt(np.maximum(df1**2 - 4, 1) / np.maximum(column_count**2 + hypothesis_df**2 - 5, 1))
    df2 = root * (error_df - (column_count - hypothesis_df + 1) / 2) - df1 / 2 + 1
    return np.expm1(log_inverse_lambda / root) * df2 / df1, df1, df2
