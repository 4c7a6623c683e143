"""The equation of a linear model as a spreadsheet formula on the cells of the user's own file."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gda.core.model import Model
from gda.data.cases import match_model
from gda.data.readers.dispatch import estimate_read_bytes, read_raw_table
from gda.data.table import Table
from gda.diagnostics.linear_equation import LinearEquation, build_linear_equation
from gda.errors import GDAError
from gda.presentation.codegen import transform_expressions
from gda.presentation.codegen.spreadsheet_operands import (
    MAX_ARGUMENTS,
    SourceColumn,
    build_level_index,
    build_number_operand,
    format_number,
    format_string,
)
from gda.study.fit_result import FitResult
from gda.study.memory_budget import reserve_memory
from gda.study.study import Study
from gda.utils.formatting import format_names

MAX_FORMULA_LENGTH, MAX_COLUMNS = 8_192, 16_384  # Excel's limits.
_CELL_BYTES, _ROW_BYTES = 20, 150  # Each cell as text and as a number, and the copies of one column as it is checked.
_MIN_OPERAND_LENGTH = len("+1*VALUE(TRIM(A2))")
_TOO_LONG_MESSAGE = (
    "There is no spreadsheet formula: it would be longer than Excel allows. Select fewer features, or use Predict."
)


class Formula(NamedTuple):
    text: str
    note: str


def build_formula(study: Study, a: int, b: int, locale_decimal: str) -> Formula:
    """Return the formula that decides between classes `a` and `b` for the first row of the study's table.

    `locale_decimal` is the spreadsheet's decimal mark. Raises `GDAError`, with the reason, if there is no formula.
    """
    model = study.model
    coefficients = build_linear_equation(model, a, b)
    if len(model.features) * _MIN_OPERAND_LENGTH > MAX_FORMULA_LENGTH:
        raise GDAError(_TOO_LONG_MESSAGE, code="limit_exceeded")
    total = _format_sum(model, coefficients, study.fit.memoize_call(_build_operands, locale_decimal))
    text = f'=IFERROR({_format_decision(model, coefficients, total, a, b)},"")'
    if len(text.encode("utf-16-le")) // 2 > MAX_FORMULA_LENGTH:
        raise GDAError(_TOO_LONG_MESSAGE, code="limit_exceeded")
    return Formula(
        _localize_formula(text) if locale_decimal == "," else text, _build_note(model, study.table_source.table)
    )


def _build_operands(fit: FitResult, locale_decimal: str) -> dict[str, str]:
    """Return an expression for each feature. Reads the file again, because a `Table` drops the cells' text."""
    model, table, contents = fit.model, fit.data.table_source.table, fit.data.table_source.file.contents
    references, operands = _get_references(model, table), {}
    byte_count = estimate_read_bytes(contents) + len(table) * (_CELL_BYTES * len(table.columns) + _ROW_BYTES)
    with reserve_memory(byte_count, "Writing the formula"):
        rows = np.flatnonzero(~table.is_overlong)
        raw, X, lines = (
            read_raw_table(contents, table.requested_options),
            match_model(table, model, rows).X,
            table.line_numbers[rows],
        )
        raw_columns, raw_rows = (
            dict(zip(raw.source_indices, raw.columns, strict=True)),
            raw.line_numbers.searchsorted(lines),
        )
        for name in model.features:
            feature = model.schema[name]
            cells = raw_columns[feature.column_index].take(raw_rows).cast(pa.string())
            column = SourceColumn(name, references[name], cells.fill_null("").combine_chunks(), lines)
            if feature.levels is None:
                values, transform = X[name].to_numpy(float), model.transforms.get(name)
                operands[name] = build_number_operand(column, values, feature, transform, locale_decimal)
            else:
                operands[name] = build_level_index(column, X[name].array, feature.levels)
    return operands


def _format_sum(model: Model, coefficients: LinearEquation, operands: dict[str, str]) -> str:
    products = []
    for index, (name, operand) in enumerate(operands.items()):
        weights = coefficients.weights[model.encoding.feature_indices == index].tolist()
        if category := model.encoding.categories.get(name):
            if len(category.levels) >= MAX_ARGUMENTS:
                raise GDAError(_TOO_LONG_MESSAGE, code="limit_exceeded")
            level_weights = dict(zip(category.indicator_levels, weights, strict=True))
            choices = (format_number(level_weights.get(level, 0)) for level in category.levels)
            products.append(f"+CHOOSE({operand},{','.join(choices)})")  # An index of 0 is an error.
        else:
            term = (
                transform_expressions.format_spreadsheet_transform(model.transforms[name], operand)
                if name in model.transforms
                else operand
            )
            products.append(f"{weights[0]:+.15g}*{term}")
    return "".join(products).removeprefix("+")


def _format_decision(model: Model, coefficients: LinearEquation, total: str, a: int, b: int) -> str:
    """Return the expression that compares `total` with the thresholds, in the direction of the printed equation."""
    labels = {k: format_string(str(model.classes[k])) for k in (a, b)}
    if coefficients.low == coefficients.high:
        # A tie goes to the class with the lower index.
        comparison = (">" if a == coefficients.a else "<") + ("=" if a < b else "")
        return f"IF({total}{comparison}{format_number(coefficients.high)},{labels[a]},{labels[b]})"
    middle, half_width = (coefficients.high + coefficients.low) / 2, (coefficients.high - coefficients.low) / 2
    side = f"TRUNC(MEDIAN(-1,({total}{-middle:+.15g})/{format_number(half_width)},1))"  # -1, 0 or 1, with one sum.
    return f'CHOOSE(2+{side},{labels[coefficients.b]},"unsure",{labels[coefficients.a]})'


def _localize_formula(formula: str) -> str:
    """Outside string literals, write decimal commas, and semicolons between arguments."""
    parts = formula.split('"')
    parts[::2] = (part.replace(",", ";").replace(".", ",") for part in parts[::2])
    return '"'.join(parts)


def _build_note(model: Model, table: Table) -> str:
    references = _get_references(model, table)
    cells = (
        format_names((f"{references[name]}: {name}" for name in model.features), 6).replace("“", "").replace("”", "")
    )
    sheet = "the transposed table, as Predict downloads it" if table.layout.turned else "your table"
    sentences = [
        f"Paste it into row {_get_first_row(table)} beside {sheet} ({cells}), and fill down.",
        "A row with a missing value stays blank.",
        "The function names are the English ones.",
    ]
    if table.layout.separator:
        mark = "commas" if table.layout.decimal == "," else "points"
        sentences.append(f"The spreadsheet must import the file's numbers with decimal {mark}.")
    if len(model.classes) > 2:
        sentences.append("It chooses between these two classes alone: a third may beat both.")
    if table.extra_cells:
        sentences.append(f"Ignore it in rows with more cells than columns, such as line {min(table.extra_cells):,}.")
    return " ".join(sentences)


def _get_references(model: Model, table: Table) -> dict[str, str]:
    """Return each feature's cell in the first row, such as "B2"."""
    indices = {name: model.schema[name].column_index for name in model.features}
    if max(indices.values()) >= MAX_COLUMNS:
        raise GDAError(
            f"There is no spreadsheet formula: a sheet has only {MAX_COLUMNS:,} columns. Use Predict.",
            code="limit_exceeded",
        )
    return {name: f"{_format_column(index)}{_get_first_row(table)}" for name, index in indices.items()}


def _get_first_row(table: Table) -> int:
    """Return the sheet row of the first case. A file from SPSS or R counts no line for its header; a sheet does."""
    if table.layout.turned:
        return 2
    return max(int(table.line_numbers[0]), 1 if table.layout.header is False else 2)


def _format_column(index: int) -> str:
    """Return the letters of the column at the 0-based `index`."""
    prefix, letter = divmod(index, 26)
    return (_format_column(prefix - 1) if prefix else "") + chr(ord("A") + letter)
