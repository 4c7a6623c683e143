"""Python and R scripts that reproduce a study's model. User text appears only in quoted literals."""

import codecs
from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from gda.core.decision import Rule
from gda.core.model import Model
from gda.data.export import find_escaped_text
from gda.errors import GDAError
from gda.presentation.codegen import transform_expressions
from gda.presentation.tables.result_table import Field, ResultTable, format_escape_note
from gda.study.memory_budget import reserve_memory
from gda.study.study import Study

FITTED_ROWS_FILE = "fitted_rows.csv"
_R_UNESCAPE = """rows[] <- lapply(rows, function(v) sub("^'", "", v))  # remove the apostrophe that escapes a cell"""


def generate_python_script(study: Study) -> str:
    options, rule = study.fit.fit_options, study.model.rule
    if rule.sensitivity is not None:  # Its costs follow from the priors.
        rule = replace(rule, costs=None)
    label = {"label": list(study.data.dataset.label)}
    read_arguments = (
        _get_non_default_fields(study.data.column_options) | label | _get_non_default_fields(study.config.parse_options)
    )
    fit_arguments = {"kind": options.kind} | options.options | ({"priors": study.priors} if study.priors else {})
    lines = [
        "import gda",
        "",
        f"data = gda.read_dataset({_format_arguments([repr(study.table_source.file.name)], label | read_arguments)})",
    ]
    if study.config.fit_options.kind == "auto":
        lines.append('# The model that the search, kind="auto", chose')
    elif study.config.fit_options.select == "auto":
        lines.append('# With the number of features that select="auto" chose')
    lines.append(f"model = gda.fit({_format_arguments(['data.X', 'data.y'], fit_arguments)})")
    if rule != Rule():
        lines.append(f"model = model.with_rule(gda.Rule({_format_arguments([], _get_non_default_fields(rule))}))")
    return "\n".join([*lines, "posterior = model.posterior(data.X)", "decision = model.decide(data.X)", ""])


def generate_r_script(study: Study) -> str:
    """Return a MASS script that reads `build_training_csv`. Raises `GDAError` if MASS cannot fit the model."""
    options, model = study.fit.fit_options.canonical, study.model
    if reason := _find_mass_limitation(study):
        raise GDAError(f"MASS cannot fit this model: it has {reason}.", code="unsupported_operation")
    # Classes in order of appearance, because R's sort depends on the locale.
    class_order = pd.unique(study.data.training_set.class_indices)
    tolerance = ", tol = 1e-10" if options.kind == "lda" else ""  # The default drops low-variance directions.
    lines = [
        "library(MASS)",
        "",
        f'rows <- read.csv("{FITTED_ROWS_FILE}", encoding = "UTF-8", check.names = FALSE,',
        '                 colClasses = "character", na.strings = NULL)',
        *([_R_UNESCAPE] if _find_escaped_value(study) else []),
        "y <- factor(rows[[1]], levels = unique(rows[[1]]))",
        *_generate_r_terms(model),
        "x <- scale(do.call(cbind, x))  # MASS's test for constant columns depends on units",
        f'model <- {options.kind}(x, y, method = "{"moment" if options.unbiased else "mle"}"{tolerance})',
        f"posterior <- predict(model, x, prior = {_format_r_vector(model.priors[class_order].tolist())})$posterior",
    ]
    if model.rule.costs is None:
        lines.append('best <- max.col(posterior, "first")')
    else:
        costs = np.array(model.rule.costs)[np.ix_(class_order, class_order)]
        lines.append(f"costs <- matrix({_format_r_vector(costs.ravel().tolist())}, {len(costs)}, byrow = TRUE)")
        lines.append('best <- max.col(-posterior %*% costs, "first")')
    if model.rule.certainty:
        weighting = "" if model.rule.costs is None else " %*% diag(pmax(rowSums(costs - diag(costs)), 0))"
        lines.append(f"sure <- prop.table(posterior{weighting}, 1)[cbind(seq_along(best), best)]")
        lines.append(f"best[sure < {model.rule.certainty!r}] <- NA")
    return "\n".join([*lines, "decision <- levels(y)[best]", ""])


def build_training_csv(study: Study) -> bytes:
    """Return the label and the model's features for the training rows, as CSV."""
    dataset = study.data.dataset
    columns = [
        (" / ".join(dataset.label), dataset.y),
        *((name, dataset.X[name].array) for name in study.model.features),
    ]
    with reserve_memory(32 * len(dataset.y) * len(columns), "Writing the rows"):
        contents = ResultTable("", [Field(name, _escape_apostrophes(values)) for name, values in columns]).to_csv()
    return contents.removeprefix(codecs.BOM_UTF8)  # R can skip a BOM only by re-encoding the file.


def build_escape_note(study: Study) -> str:
    """Return a note if `build_training_csv` prefixes any text with an apostrophe, or ""."""
    if value := _find_escaped_value(study):
        return f"{format_escape_note(value)} The R code removes it."
    return format_escape_note(find_escaped_text([" / ".join(study.data.dataset.label), *study.model.features]))


def _find_escaped_value(study: Study) -> str | None:
    """Return a class or level that `build_training_csv` prefixes with an apostrophe, or None."""
    values = [*study.model.classes.tolist(), *(level for levels in study.model.codings.values() for level in levels)]
    return find_escaped_text(values) or next((value for value in values if value.startswith("'")), None)


def _escape_apostrophes(values: Any) -> Any:
    """Double a leading apostrophe, so that the formula guard is reversible: +ve and '+ve stay distinct."""
    if not isinstance(values, pd.Categorical):
        return values
    return values.rename_categories(lambda value: f"'{value}" if value.startswith("'") else value)


def _find_mass_limitation(study: Study) -> str | None:
    options, model = study.fit.fit_options.canonical, study.model
    if model.mixture is not None:
        return "one Gaussian for each class, and no mixtures"
    if options.kind not in ("lda", "qda"):
        return "no diagonal or spherical covariances"
    if options.shrinkage or options.pooling:
        return "no pooling or shrinkage"
    if options.robust:
        return "a robust fit, method = “t”, that stops early and scales the covariance differently"
    if options.kind == "qda" and model.codings:
        return "no QDA in which the classes share the covariance of the categories"
    if model.has_missing_values:
        return "no way to fit rows with missing values"
    if model.is_calibrated:
        return "no calibration of the probabilities. Turn that off under Options on Fit for the R code"
    return None


def _generate_r_terms(model: Model) -> list[str]:
    """Return R lines that set `x` to a list of the model's terms. Columns are indexed by number, for any locale."""
    column_numbers = {name: j for j, name in enumerate(model.features, 1)}
    if model.codings:
        category_columns = _format_r_vector(column_numbers[name] for name in model.codings)
        lines = [
            "x <- unname(as.list(rows[-1]))",
            f"categories <- {category_columns}",
            "x[-categories] <- lapply(x[-categories], as.numeric)",
            'x[categories] <- lapply(x[categories], function(v) outer(v, unique(v)[-1], "=="))',
        ]
    else:
        lines = ["x <- lapply(unname(rows[-1]), as.numeric)"]
    for name, transform in model.transforms.items():
        column = f"x[[{column_numbers[name]}]]"
        lines.append(f"{column} <- {transform_expressions.format_transform(transform, column, 'log')}")
    return lines


def _format_r_vector(numbers: Iterable[float]) -> str:
    return f"c({', '.join(map(repr, numbers))})"


def _get_non_default_fields(options: Any) -> dict[str, Any]:
    """Return the fields of the dataclass `options` that differ from their defaults."""
    defaults = type(options)()
    values = {field.name: getattr(options, field.name) for field in fields(options)}
    return {name: value for name, value in values.items() if value != getattr(defaults, name)}


def _format_arguments(positional: list[str], keywords: dict[str, Any]) -> str:
    arguments = [*positional, *(f"{name}={value!r}" for name, value in keywords.items())]
    one_line = ", ".join(arguments)
    return one_line if len(one_line) < 70 else "".join(f"\n    {argument}," for argument in arguments) + "\n"
