"""What the app does with files, for scripts: open a study, and write its report and predictions."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import msgspec

from gda.api import build_fit_options, build_rule
from gda.core.fit_options import FitOptions
from gda.core.model import Model, check_model
from gda.core.priors import check_prior_order
from gda.data.column_options import ColumnOptions
from gda.data.dataset import Dataset
from gda.data.parse_options import ParseOptions
from gda.data.readers.dispatch import Source, read_source_bytes
from gda.errors import GDAError, Note
from gda.limits import MAX_UPLOAD_BYTES, MEGABYTE
from gda.model_selection.validation_result import Validation
from gda.presentation.batch_shift import build_shift_notes
from gda.presentation.charts.fitted_plot import get_fitted_plot
from gda.presentation.predictions_file import build_predictions_file
from gda.presentation.report.html_report import render_report
from gda.study import study_file
from gda.study.memory_budget import suspend_budget
from gda.study.prediction_batch import PredictionBatch
from gda.study.shared_model import build_shared_model
from gda.study.source_files import SourceFile, TableSource
from gda.study.study import Study, StudyInputs
from gda.utils.files import FilePath, write_atomically
from gda.utils.formatting import format_names, quote_name
from gda.utils.progress import display_progress
from gda.utils.summary import Summarized, Summary

_PARSE_OPTIONS, _COLUMN_OPTIONS, _FIT_OPTIONS = (
    [field.name for field in fields(options)] for options in (ParseOptions, ColumnOptions, FitOptions)
)


@dataclass(frozen=True, eq=False, repr=False)
class LoadedStudy(Summarized):
    """The result of `load_study`. Each result is computed when it is first read, and may raise `GDAError`."""

    _study: Study
    _source_path: Path | None
    _is_study_file: bool

    @property
    def data(self) -> Dataset:
        with _run_as_script("Reading"):
            return self._study.data.dataset

    @cached_property
    def model(self) -> Model:
        """The model of the app's Model download: the study's model file, or else the fit with its held-out summary."""
        with _run_as_script("Fitting"):
            return build_shared_model(self._study)

    @cached_property
    def validation(self) -> Validation:
        """The held-out results of the Evaluate page."""
        with _run_as_script("Validating"):
            study = self._get_fitted_study()
            evaluation = study.evaluation
            return Validation(
                evaluation.predictions,
                len(evaluation.line_numbers),
                evaluation.notes,
                study.priors is not None,
                evaluation.headline.predictions if evaluation.overridden_tunings else None,
            )

    def save(self, path: FilePath) -> None:
        """Write a study file, which holds the table's rows. It may replace the study file that was loaded."""
        _check_target(path, None if self._is_study_file else self._source_path)
        if oversized_files := study_file.find_oversized_files(self._study.inputs):
            raise GDAError(
                f"A study file holds up to {MAX_UPLOAD_BYTES // MEGABYTE} MB, which leaves no room for "
                f"{format_names(file.name for file in oversized_files)}. Use Parquet, or gda.save(study.model, path).",
                code="limit_exceeded",
            )
        with _run_as_script("Saving"):
            write_atomically(path, study_file.serialize_study(self._study.inputs))

    def write_report(self, path: FilePath) -> None:
        """Write the HTML report. Raises `GDAError` if `path` is the file that was loaded."""
        _check_target(path, self._source_path)
        with _run_as_script("Writing the report"):
            study = self._get_fitted_study()
            write_atomically(path, render_report(study, get_fitted_plot(study)))

    def _get_fitted_study(self) -> Study:
        if self._study.saved and self._study.loaded_model:
            raise GDAError(
                f"This study uses the model file {quote_name(self._study.saved.file.name)}, which was not fitted to "
                "its table. Remove that file in the app, and save the study again.",
                code="unsupported_operation",
            )
        return self._study

    def _build_summary(self) -> Summary:
        """Return a summary that fits nothing."""
        study = self._study
        description = quote_name(study.saved.file.name) if study.saved else study.config.fit_options.description
        return Summary(f"Study of {quote_name(study.table_source.title)}", [f"Model: {description}."])


def load_study(source: Source, **options: Any) -> LoadedStudy:
    """Open a study file, or start a study of a table.

    source: a path, bytes, a binary file or a DataFrame.
    options: for a table, those of `read_dataset` and `fit`, a number of `folds`, and the model's `title`.
        `subject` replaces `subjects`.

    Raises `GDAError` if the source is unreadable or an option is invalid.
    """
    with _run_as_script("Reading"):
        file = _read_file(source, options)
        if file.is_model:
            raise GDAError(
                f"{quote_name(file.name)} is a model file. Open it with gda.load.", code="unsupported_format"
            )
        if not study_file.is_study_file(file):
            return LoadedStudy(_build_study(file, options), _get_path(source), False)
        if options:
            raise GDAError(
                f"A study file holds its own options. Leave out {format_names(options)}.", code="invalid_parameter"
            )
        return LoadedStudy(Study(study_file.deserialize_study(file.contents)), _get_path(source), True)


def write_predictions(
    model: Model, source: Source, target: FilePath, *, aliases: Mapping[str, str] | None = None, **options: Any
) -> tuple[Note, ...]:
    """Write the table `source` to `target`, with the columns of the Predict page's file appended.

    source: a path, bytes, a binary file or a DataFrame.
    aliases: feature name -> column name, for features that have no column of their own name.
    options: those of `read_dataset` that describe a file, such as `encoding` and `sheet`.

    Returns notes on what was assumed, on unusable cells, and on a shift from the training rows. Raises `GDAError` if
    the table does not match the model, or `target` is `source`.
    """
    check_model(model)
    _check_option_names(options, _PARSE_OPTIONS)
    _check_option_types(parse_options := ParseOptions(**options))
    _check_target(target, _get_path(source))
    with _run_as_script("Predicting"):
        table_source = TableSource(_read_file(source, options), parse_options, every_row=True)
        batch = PredictionBatch.from_source(model, table_source, aliases=aliases)
        write_atomically(target, build_predictions_file(batch, model))
        return *table_source.notes, *batch.cases.notes, *batch.cell_warnings, *build_shift_notes(batch, model)


@contextmanager
def _run_as_script(description: str) -> Iterator[None]:
    with suspend_budget(), display_progress(description):
        yield


def _build_study(file: SourceFile, options: Mapping[str, Any]) -> Study:
    """Return the study that the same choices give in the app, where the priors and the rule precede a search."""
    _check_option_names(
        options, [*_PARSE_OPTIONS, *_COLUMN_OPTIONS, *_FIT_OPTIONS, "priors", "sensitivity", "folds", "title"]
    )
    fit_options = build_fit_options(**{name: options[name] for name in _FIT_OPTIONS if name in options})
    priors, folds = options.get("priors"), options.get("folds")
    if not (folds is None or (isinstance(folds, Integral) and int(folds) >= 2)):
        raise GDAError(f"folds must be an integer of at least 2; got {quote_name(folds)}.", code="invalid_parameter")
    if not isinstance(title := options.get("title", ""), str):
        raise GDAError(f"title must be a string; got {type(title).__name__}.", code="invalid_parameter")
    read_options = {name: options[name] for name in (*_PARSE_OPTIONS, *_COLUMN_OPTIONS) if name in options}
    study = Study(StudyInputs.from_file(file)).apply_changes(folds=folds and int(folds), title=title, **read_options)
    _check_option_types(study.config.parse_options)
    _check_option_types(study.config.column_options)
    training_set = study.data.training_set
    check_prior_order(priors, training_set.classes)
    if isinstance(fit_options.transform, tuple):  # A study would ignore these.
        numeric_features = study.data.dataset.X.select_dtypes("number").columns
        if unknown_names := [name for name, _ in fit_options.transform if name not in numeric_features]:
            raise GDAError(
                f"transform names {format_names(unknown_names)}, but the numeric features are "
                f"{format_names(numeric_features)}.",
                code="unknown_column",
            )
    rule = build_rule(options.get("sensitivity"), training_set, priors)
    return study.apply_changes(priors=priors, rule=rule).apply_changes(fit_options=fit_options)


def _check_option_names(options: Iterable[str], valid_names: list[str]) -> None:
    if unknown_names := [name for name in options if name not in valid_names]:
        raise GDAError(
            f"There is no option {format_names(unknown_names)}. The options are {', '.join(sorted(valid_names))}.",
            code="invalid_parameter",
        )


def _check_option_types(options: ParseOptions | ColumnOptions) -> None:
    """Reject a value such as header=0, which a study file could hold but not deserialize."""
    try:
        msgspec.convert(vars(options), type(options))
    except msgspec.ValidationError as error:
        message = f"An option has the wrong type. {str(error).replace('$.', '')}."
        raise GDAError(message, code="invalid_parameter") from None


def _read_file(source: Source, options: Mapping[str, Any]) -> SourceFile:
    path = _get_path(source)
    return SourceFile(path.name if path else "table", read_source_bytes(source, options.get("turned")))


def _get_path(source: Source) -> Path | None:
    """Return the absolute path of a path or of an open file, which remains valid after a change of directory."""
    path = getattr(source, "name", None) if isinstance(source, io.IOBase) else source
    return Path(path).absolute() if isinstance(path, str | os.PathLike) else None


def _check_target(target: FilePath, source_path: Path | None) -> None:
    if source_path and source_path.exists() and os.path.exists(target) and source_path.samefile(target):
        raise GDAError(
            f"Writing to {quote_name(target)} would overwrite the source. Choose another path.",
            code="invalid_parameter",
        )
