"""The cached fit of a study, before the user's priors and rule are applied."""

from dataclasses import dataclass, replace

from gda.core.fit_options import AUTO_KIND, FitOptions
from gda.core.model import Model
from gda.errors import Note
from gda.model_selection.calibration import add_calibration
from gda.model_selection.search import SearchResult
from gda.study import memory_budget, memory_estimates
from gda.study.cached_result import CachedResult, cached_step
from gda.study.training_data import TrainingData
from gda.study.tuning import (
    CachedCountSelection,
    CachedSearch,
    CachedTuning,
    adapt_options,
    fit_within_budget,
    is_default,
)
from gda.utils.formatting import format_count


@dataclass(frozen=True)
class FitResult(CachedResult):
    """The model fitted to `data`, with `requested_options` or with those that the search selects."""

    data: TrainingData
    requested_options: FitOptions
    cached_search: CachedSearch | None
    count_selection: CachedCountSelection | None = None

    @property
    def search(self) -> SearchResult | None:
        return self.cached_search.search if self.cached_search else None

    @property
    def is_selected_by_search(self) -> bool:
        """Whether the search, or a user who had seen its results, chose this model. False for plain LDA."""
        return self.cached_search is not None and not is_default(self.requested_options)

    @property
    def tunings(self) -> list[CachedTuning]:
        """The cross-validated choices that led to this model, whether the user followed them or only saw them."""
        search = self.cached_search if self.is_selected_by_search else None
        return [tuning for tuning in (search, self.count_selection) if tuning]

    @property
    def applied_tuning(self) -> CachedTuning | None:
        """The one of `tunings` that chose exactly this model, if any."""
        if self.requested_options.select == "auto":
            return self.count_selection
        search = self.cached_search if self.is_selected_by_search else None
        return search if search and self.fit_options == search.selected_options else None

    @cached_step
    def fit_options(self) -> FitOptions:
        """The options to fit with, in which nothing is left to tune."""
        if tuning := self._requested_tuning:
            return tuning.selected_options
        return adapt_options(self.requested_options, self.data)

    @property
    def _requested_tuning(self) -> CachedTuning | None:
        if not self.requested_options.is_tuned:
            return None
        return self.cached_search if self.requested_options.kind == AUTO_KIND else self.count_selection

    @property
    def effective_options(self) -> FitOptions:
        """The options that took effect in the model."""
        assert self.model.recipe
        return self.model.recipe

    @cached_step
    def model(self) -> Model:
        """The fitted model, with the class proportions as priors."""
        if tuning := self._requested_tuning:
            return tuning.best_model
        model = fit_within_budget(self.data, self.fit_options)
        if self.fit_options.shrinkage == self.requested_options.shrinkage:
            return model
        dataset = self.data.dataset
        text = (
            f"{format_count(len(dataset.y), 'row')} are too few for the covariance of {len(dataset.features):,} "
            "features, so it is shrunk automatically (Ledoit-Wolf)."
        )
        return replace(model, notes=(Note(text), *model.notes))

    @cached_step
    def model_with_calibration(self) -> Model:
        """`model` with the same posteriors, and with its `calibration` unless no row can be held out."""
        if self.model.calibration:
            return self.model
        byte_count = memory_estimates.estimate_fit_bytes(self.data, replace(self.fit_options, calibrate=True))
        with memory_budget.reserve_memory(byte_count, "Calibrating the probabilities"):
            return add_calibration(self.model, self.fit_options, self.data.training_set, self.data.subjects)
