"""Batch prediction for the Predict page, with flags for incomplete, unusable and novel rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gda.core.calibration.prior_estimation import PriorEstimate
from gda.core.decision import UNSURE, Rule
from gda.core.model import Model
from gda.data.cases import Cases, estimate_match_bytes, match_model
from gda.diagnostics.case_scores import CaseScores
from gda.diagnostics.encoded_cases import iter_encoded_blocks
from gda.errors import Note
from gda.study import memory_estimates
from gda.study.cached_result import CachedResult, cached_step
from gda.study.cell_warnings import build_cell_warnings
from gda.study.fit_result import FitResult
from gda.study.memory_budget import reserve_memory
from gda.study.source_files import SavedModel, TableSource
from gda.study.study import Study
from gda.utils import progress
from gda.utils.array_types import Floats, Indices
from gda.utils.chunks import BLOCK_CELLS, compute_block_size

# Novel rows are in excess if chance gives as many with a lower probability, and their proportion is higher.
_EXCESS_P_VALUE, _EXCESS_PROPORTION = 1e-3, 0.05


def get_model_source(study: Study) -> FitResult | SavedModel:
    """Return the loaded model file if there is one, else the fit. Results that ignore the priors are cached on it."""
    return study.saved if study.saved and study.loaded_model else study.fit


def list_case_sources(study: Study) -> list[str]:
    """Return the values of `StudyConfig.case_source` that have at least one case."""
    case_sources = ["typed", "file"] if study.cases else ["typed"]
    if study.loaded_model:
        return case_sources
    return [*case_sources, "unlabelled", "fitted"] if len(study.data.dataset.unlabelled) else [*case_sources, "fitted"]


def get_case_source(study: Study) -> str:
    return study.config.case_source if study.config.case_source in list_case_sources(study) else "typed"


class DecisionCounts(NamedTuple):
    by_class: Indices  # (K,)
    unsure: int
    changed_posteriors: int  # Cases whose calibrated probabilities differ from their posteriors.
    changed_decisions: int  # Cases that the rule would decide otherwise from their calibrated probabilities.


@dataclass(frozen=True)
class PredictionBatch(CachedResult):
    """Cases matched to a model, with the cached results that do not depend on its priors, rule or `min_typicality`."""

    model: Model
    table_source: TableSource
    cases: Cases
    is_training_data: bool

    @staticmethod
    def from_source(
        model: Model,
        table_source: TableSource,
        rows: Indices | None = None,
        aliases: Mapping[str, str] | None = None,
        is_training_data: bool = False,
    ) -> PredictionBatch:
        """Match `table_source` to `model`. `rows`, `aliases` and the errors are those of `match_model`."""
        table = table_source.table
        with reserve_memory(estimate_match_bytes(table, model, rows), "Scoring these cases"):
            return PredictionBatch(model, table_source, match_model(table, model, rows, aliases), is_training_data)

    @staticmethod
    def from_study(study: Study) -> PredictionBatch:
        if study.cases and get_case_source(study) == "file":
            return get_model_source(study).memoize_call(_build_file_batch, study.cases, study.config.aliases)
        return study.fit.memoize_call(_build_table_batch, get_case_source(study))

    def __len__(self) -> int:
        return len(self.cases.row_indices)

    @property
    def line_numbers(self) -> Indices:
        return self.cases.table.line_numbers[self.cases.row_indices]

    @cached_step
    def usable_features(self) -> Any:
        """The rows of `cases.X` that can be scored."""
        return self.cases.X if self.cases.usable.all() else self.cases.X[self.cases.usable]

    @cached_step
    def max_typicalities(self) -> Floats:
        """Each case's largest typicality, or 1 if it cannot be scored."""
        usable_rows, typicalities = np.flatnonzero(self.cases.usable), np.ones(len(self))
        block_size = compute_block_size(sum(self.model.gaussians.means.shape), BLOCK_CELLS // 4)
        block_bytes = memory_estimates.estimate_scoring_bytes(
            self.model, min(2 * block_size, len(self)), bool(self.cases.missing_mask.any())
        )
        with reserve_memory(block_bytes + usable_rows.nbytes + typicalities.nbytes, "Scoring these cases"):
            for row_slice, terms in self.model.build_term_matrix(self.usable_features).iter_blocks(block_size):
                typicalities[usable_rows[row_slice]] = CaseScores(self.model, terms).typicality.max(axis=1)
                progress.report_fraction(row_slice.stop / len(usable_rows))
        return typicalities

    def count_novel_rows(self, min_typicality: float) -> int:
        return int(np.count_nonzero(self.max_typicalities < min_typicality))

    def has_excess_novel_rows(self, min_typicality: float) -> bool:
        """Return whether far more cases resemble no class than chance explains."""
        from scipy.special import bdtrc

        novel_count, row_count = self.count_novel_rows(min_typicality), len(self.usable_features)
        return novel_count > (min_typicality + _EXCESS_PROPORTION) * row_count and bool(
            bdtrc(novel_count - 1, row_count, min_typicality) < _EXCESS_P_VALUE
        )

    def find_flagged_rows(self, min_typicality: float) -> Indices:
        """Return the indices of the cases that have a missing value, cannot be scored or resemble no class."""
        is_incomplete = self.cases.missing_mask.any(axis=1) | ~self.cases.usable
        return np.flatnonzero(is_incomplete | (self.max_typicalities < min_typicality))

    @cached_step
    def cell_warnings(self) -> list[Note]:
        """Notes on unusable cells. Empty for the training data, whose notes the Fit page shows."""
        return [] if self.is_training_data else build_cell_warnings(self.cases)

    @cached_step
    def prior_estimate(self) -> PriorEstimate:
        byte_count = memory_estimates.estimate_prior_estimation_bytes(self.model, len(self))
        with reserve_memory(byte_count, "Estimating the class proportions"):
            return self.model.estimate_priors(self.usable_features)

    def count_decisions(self, model: Model) -> DecisionCounts:
        """Count the decisions under the priors and rule of `model`, without the rows that resemble no class."""
        return self.memoize_call(_count_decisions, tuple(model.priors.tolist()), model.rule, model.min_typicality)


def _build_file_batch(
    model_source: FitResult | SavedModel, table_source: TableSource, aliases: tuple[tuple[str, str], ...]
) -> PredictionBatch:
    if isinstance(model_source, SavedModel):
        return PredictionBatch.from_source(model_source.model, table_source, None, dict(aliases))
    is_training_data = table_source.file.contents == model_source.data.table_source.file.contents
    return PredictionBatch.from_source(
        model_source.model_with_calibration, table_source, None, dict(aliases), is_training_data
    )


def _build_table_batch(fit: FitResult, case_source: str) -> PredictionBatch:
    rows = fit.data.dataset.unlabelled if case_source == "unlabelled" else None
    return PredictionBatch.from_source(
        fit.model_with_calibration, fit.data.table_source, rows, is_training_data=rows is None
    )


def _count_decisions(
    batch: PredictionBatch, priors: tuple[float, ...], rule: Rule, min_typicality: float
) -> DecisionCounts:
    model, counts = batch.model.with_priors(priors), np.zeros(1 + len(priors), dtype=np.int64)
    changed_posteriors = changed_decisions = 0
    is_typical = (batch.max_typicalities >= min_typicality)[batch.cases.usable]
    for row_slice, terms in iter_encoded_blocks(batch.model, batch.usable_features):
        scores = CaseScores(model, terms)
        decisions = rule.decide(scores.posterior)
        counts += np.bincount(decisions[is_typical[row_slice]] - UNSURE, minlength=len(counts))
        changed_posteriors += int(scores.is_changed_by_calibration.sum())
        changed_decisions += int(np.count_nonzero(rule.decide(scores.calibrated_posterior) != decisions))
        progress.report_fraction(row_slice.stop / len(batch.usable_features))
    return DecisionCounts(counts[1:], int(counts[0]), changed_posteriors, changed_decisions)
