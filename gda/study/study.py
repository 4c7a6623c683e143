"""`Study`: the input files and settings for one table, and the graph of cached results computed from them."""

from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from gda.core.decision import Rule
from gda.core.fit_options import AUTO_KIND, FitOptions
from gda.core.model import Model
from gda.core.priors import Priors, normalize_priors
from gda.data.examples import DEFAULT_EXAMPLE, EXAMPLES
from gda.data.parse_options import ParseOptions
from gda.errors import Change, GDAError, Remedy
from gda.study.cached_result import CachedResult
from gda.study.config import DecisionConfig, StudyConfig
from gda.study.evaluation import CachedValidation, Evaluation
from gda.study.file_revisions import is_revision
from gda.study.fit_result import FitResult
from gda.study.source_files import SavedModel, SourceFile, TableSource
from gda.study.training_data import TrainingData
from gda.study.tuning import CachedCountSelection, CachedSearch
from gda.study.tuning_requests import update_count_request, update_search_request

_MAX_TRIED_REMEDIES = 4


@dataclass(frozen=True)
class StudyFiles:
    table: SourceFile
    test: SourceFile | None = None
    saved: SourceFile | None = None  # A model file, which every page uses instead of the fitted model.
    cases: SourceFile | None = None
    saved_test: SourceFile | None = None  # The test file of `saved`.

    @property
    def by_role(self) -> dict[str, SourceFile]:
        return {role: file for role, file in vars(self).items() if file}

    @property
    def size(self) -> int:
        return sum(len(file.contents) for file in self.by_role.values())


@dataclass(frozen=True)
class StudyInputs:
    """The complete user input for one table. Undo, the study file and session recovery store only this."""

    files: StudyFiles
    config: StudyConfig = field(default_factory=StudyConfig)

    @classmethod
    def from_file(cls, table: SourceFile) -> StudyInputs:
        """Return inputs with the default settings, which for a bundled example include its column options."""
        return cls(
            StudyFiles(table),
            StudyConfig(column_options=EXAMPLES[table.example].column_options) if table.example else StudyConfig(),
        )

    @classmethod
    def from_default_example(cls) -> StudyInputs:
        return cls.from_file(SourceFile.from_example(DEFAULT_EXAMPLE))


class Study:
    """An immutable graph of lazy results. It reuses each result of `previous` whose inputs are unchanged."""

    def __init__(self, inputs: StudyInputs, previous: Study | None = None) -> None:
        self.inputs, self.config = inputs, inputs.config
        files, config, cached = inputs.files, inputs.config, previous._results if previous else ()
        self.table_source = TableSource(files.table, config.parse_options).reuse_cached(cached)
        self.test = TableSource(files.test, config.test_parse_options).reuse_cached(cached) if files.test else None
        self.cases = (
            TableSource(files.cases, config.case_parse_options, every_row=True).reuse_cached(cached)
            if files.cases
            else None
        )
        self.saved = SavedModel(files.saved).reuse_cached(cached) if files.saved else None
        self.saved_test = (
            TableSource(files.saved_test, config.saved_test_parse_options).reuse_cached(cached)
            if files.saved_test
            else None
        )
        self.data = TrainingData(self.table_source, config.column_options).reuse_cached(cached)
        cached_search = search.reuse_cached(cached) if (search := self._build_search()) else None
        count_selection = selection.reuse_cached(cached) if (selection := self._build_count_selection()) else None
        self.fit = FitResult(self.data, config.fit_options, cached_search, count_selection).reuse_cached(cached)
        validation = CachedValidation(self.fit, config.folds, self.test).reuse_cached(cached)
        self.evaluation = Evaluation(validation, config.decision_config, config.threshold_source).reuse_cached(cached)
        self._remedies: dict[str, list[Remedy]] = {}
        sources = self.table_source, self.test, self.cases, self.saved, self.saved_test
        self._results: tuple[CachedResult | None, ...] = (
            *sources,
            *(self.data, cached_search, count_selection, self.fit, validation, self.evaluation),
        )

    @property
    def model(self) -> Model:
        """The fitted model with the effective priors and rule."""
        return self.evaluation.model

    @property
    def priors(self) -> Any:
        """The effective priors in the form that `gda.fit` accepts: None, "equal", or a mapping by class."""
        decision_config = self.data.resolve_decision_config(self.config.decision_config)
        return (
            dict(zip(decision_config.classes, decision_config.priors, strict=True))
            if isinstance(decision_config.priors, tuple)
            else decision_config.priors
        )

    @property
    def rule(self) -> Rule:
        """The rule as requested. For a sensitivity, only `model.rule` has the threshold and the costs."""
        return self.data.resolve_decision_config(self.config.decision_config).rule

    @cached_property
    def loaded_model(self) -> Model | None:
        """The model from the model file, with `config.saved_decision_config` applied; None if there is no file."""
        if self.saved is None or self.saved.file.is_absent:
            return None
        decision_config = self.config.saved_decision_config
        return (
            self.saved.model.with_priors(decision_config.priors).with_rule(decision_config.rule)
            if decision_config
            else self.saved.model
        )

    @cached_property
    def exported_model(self) -> Model:
        """`model` with its title and its `calibration`, which takes several refits."""
        model = self.fit.model_with_calibration.with_priors(self.model.priors).with_rule(self.model.rule)
        return self._apply_min_typicality(replace(model, title=self.config.title))

    @cached_property
    def prediction_model(self) -> Model:
        """The model from a model file if one is loaded, otherwise `exported_model`."""
        return self._apply_min_typicality(self.loaded_model) if self.loaded_model else self.exported_model

    def share_steps(self, other: Study) -> None:
        """Share the cached steps of each result that `other` has too, as `CachedResult.share_steps` does."""
        for result in filter(None, self._results):
            result.share_steps(other._results)

    def apply_changes(self, **changes: Any) -> Study:
        """Return a new study with `changes`, resetting the settings that they invalidate.

        The keys are `priors`, `rule`, the fields of `StudyFiles`, and any that `StudyConfig.apply_changes` accepts.
        `is_count_tuned` records that the new `select` was taken from the curve of errors by feature count.
        """
        files = {role.name: changes.pop(role.name) for role in fields(StudyFiles) if role.name in changes}
        decision_changes = {name: changes.pop(name) for name in ("priors", "rule") if name in changes}
        if "saved" in files:
            files.setdefault("saved_test", None)
        if "saved_test" in files:
            changes.setdefault("saved_test_parse_options", ParseOptions())
        if "label" in changes:
            changes.setdefault("without_classes", ())
        if "rule" in decision_changes:
            changes["threshold_source"] = None
        is_count_tuned = changes.pop("is_count_tuned", False)
        with_files = self._replace_inputs(self.config, **files) if files else self
        if "test" in files and not is_revision(with_files.test, self.test):
            changes.setdefault("test_parse_options", ParseOptions())
        if "cases" in files:
            changes.setdefault("case_source", "file" if files["cases"] else "typed")
            if not is_revision(with_files.cases, self.cases):
                changes = {"case_parse_options": ParseOptions(), "aliases": (), **changes}
        if "saved" in files:
            changes.setdefault("saved_decision_config", None)
        study = with_files._replace_inputs(self.config.apply_changes(**changes))
        if decision_changes:
            study = study._replace_inputs(
                replace(study.config, decision_config=study._update_decision_config(**decision_changes))
            )

        is_search_stale = study.fit.cached_search != self.fit.cached_search
        config = update_search_request(study.config, changes.keys(), is_search_stale)
        config = update_count_request(config, changes.keys(), is_count_tuned)
        if (study.data, config.fit_options) == (self.data, self.config.fit_options):
            return study._replace_inputs(config)
        # A new fit replaces a previously loaded model.
        return study._replace_inputs(
            replace(config, saved_decision_config=None), saved=files.get("saved"), saved_test=files.get("saved_test")
        )

    def apply_remedy(self, remedy: Remedy) -> Study:
        """Return a new study with `remedy` applied. Excluded features and classes are added to the current ones."""
        column_changes = {
            name: value for name, value in remedy.change.items() if name in vars(self.config.column_options)
        }
        column_options = self.config.column_options.apply_changes(column_changes)
        return self.apply_changes(
            **{**remedy.change, **{name: getattr(column_options, name) for name in column_changes}}
        )

    def get_effective_remedies(self, error: GDAError) -> list[Remedy]:
        """Return the remedies of `error` that produce a model or, if none does, a different error.

        If there are none of either, returns a reset to the default settings, provided that it produces a model.
        """
        if str(error) not in self._remedies:
            self._remedies[str(error)] = self._try_remedies(error)
        return self._remedies[str(error)]

    def _try_remedies(self, error: GDAError) -> list[Remedy]:
        def try_remedy(remedy: Remedy) -> str:
            try:
                fit = self.apply_remedy(remedy).fit
                # For "auto", check only the data: the search is too slow.
                _ = fit.data.subjects if fit.requested_options.is_tuned else fit.model
            except GDAError as new_error:
                return str(new_error)
            return ""

        outcomes = [(remedy, try_remedy(remedy)) for remedy in error.remedies[:_MAX_TRIED_REMEDIES]]
        resolving = [remedy for remedy, message in outcomes if not message]
        advancing = [remedy for remedy, message in outcomes if message != str(error)]
        if resolving or advancing:
            return resolving or advancing
        default_config = StudyInputs.from_file(self.table_source.file).config
        change: Change = {"column_options": default_config.column_options, "fit_options": default_config.fit_options}
        reset_remedy = Remedy("Go back to the default settings", change)
        return [] if try_remedy(reset_remedy) else [reset_remedy]

    def _build_search(self) -> CachedSearch | None:
        config = self.config
        if not (config.search_decision_config or config.fit_options.kind == AUTO_KIND):
            return None
        options = FitOptions(AUTO_KIND, max_features=config.search_max_features)
        return CachedSearch(self.data, options, config.search_decision_config or config.decision_config, config.folds)

    def _build_count_selection(self) -> CachedCountSelection | None:
        config = self.config
        if config.fit_options.kind == AUTO_KIND or not (config.count_decision_config or config.fit_options.is_tuned):
            return None
        options = replace(config.fit_options, select="auto")
        decision_config = config.count_decision_config or config.decision_config
        return CachedCountSelection(self.data, options, decision_config, config.folds)

    def _apply_min_typicality(self, model: Model) -> Model:
        min_typicality = self.config.min_typicality
        return model if min_typicality is None else model.with_min_typicality(min_typicality)

    def _replace_inputs(self, config: StudyConfig, **files: Any) -> Study:
        return Study(StudyInputs(replace(self.inputs.files, **files), config), self)

    def _update_decision_config(self, **decision_changes: Any) -> DecisionConfig:
        decision_config = self.config.decision_config
        with suppress(GDAError):  # Equal priors can be set even if the table is invalid.
            decision_config = self.data.resolve_decision_config(decision_config)
        if "priors" in decision_changes:
            decision_changes["priors"] = _order_priors(decision_changes["priors"], decision_config.classes)
        return replace(decision_config, **decision_changes)


def _order_priors(priors: Priors, classes: tuple[str, ...]) -> Any:
    if priors is None or isinstance(priors, str):
        return priors
    return tuple(normalize_priors(priors, np.array(classes, dtype=object), None).tolist())
