"""Inference of a table's feature schema, and of the number formats in which new rows are parsed for a model."""

from collections.abc import Mapping, Sequence

import numpy as np

from gda.core.number_parsing import OTHER_MARK, NumberFormat, find_unit
from gda.core.schema import PERCENT, Feature, FeatureSchema
from gda.data.column_options import MissingCodes
from gda.data.readers.number_notes import describe_ambiguity, describe_units
from gda.data.table import Table
from gda.errors import Note
from gda.utils.formatting import format_names, quote_name

_SAMPLED_ROW_COUNT = 200
MIN_GROUPED_MAGNITUDE = 100  # Among smaller fractions, 1,234 and 1.234 are both taken for decimals.


def infer_schema(
    table: Table, names: Sequence[str], levels: Mapping[str, Sequence[str]], missing_codes: Mapping[str, MissingCodes]
) -> FeatureSchema:
    """Return the schema of the named columns as `table` has them. Those in `levels` are categorical."""
    sample = table.values[:, :_SAMPLED_ROW_COUNT]
    has_fractions = (sample > np.floor(sample)).any(axis=1).tolist()
    magnitudes = np.fmax(-table.minimums, table.maximums).tolist()
    stores_numbers = table.layout.separator is None and not table.requested_options.decimal

    def infer_feature(name: str) -> Feature:
        column = table.resolve_name(name)
        index, codes = table.column_indices[column], tuple(missing_codes.get(name, ()))
        if name in levels:
            return Feature(name, table.source_indices[index], tuple(levels[name]), missing_codes=codes)
        decimal, unit, percent_points = table.number_formats[index]
        decimal = decimal or table.layout.decimal
        if stores_numbers and decimal == "." and has_fractions[index]:  # a workbook does not show its user's mark
            decimal = None
        ranges = table.declarations.missing_ranges.get(column, ())
        is_points = percent_points and unit == PERCENT
        is_large = not has_fractions[index] or magnitudes[index] >= MIN_GROUPED_MAGNITUDE
        thousands = OTHER_MARK[decimal] if decimal and is_large else None
        return Feature(name, table.source_indices[index], None, decimal, thousands, unit, is_points, codes, ranges)

    return FeatureSchema.from_features(map(infer_feature, names))


def resolve_formats(table: Table, features: Mapping[int, Feature]) -> dict[int, NumberFormat]:
    """Return the format in which to parse each numeric feature of a model. Both mappings are by column index.

    A column that shows its decimal mark keeps it. An ambiguous one follows the training table, unless other columns
    show that this file is written in another convention.
    """
    follows_training = all(
        table_format.decimal is None or (index in features and features[index].decimal == table_format.decimal)
        for index, table_format in enumerate(table.number_formats)
    )
    formats = {}
    for index, feature in features.items():
        decimal, unit, percent_points = table.number_formats[index]
        if follows_training and index in table.ambiguous_columns:
            mark = "," if "," in table.ambiguous_columns[index].example else "."
            decimal = feature.decimal if feature.thousands else feature.decimal and mark
        if unit == feature.unit == PERCENT:
            percent_points = feature.percent_points
        elif feature.unit and _has_unit(table, index, feature.unit, unit):
            unit = feature.unit
        formats[index] = NumberFormat(decimal or table.layout.decimal, unit, percent_points)
    return formats


def _has_unit(table: Table, index: int, trained_unit: str, table_unit: str) -> bool:
    """Whether any cell is in the training unit. The table's own unit is only that of most of its cells."""
    if index not in table.original_text or (trained_unit == PERCENT and table.numeric_mask[index] and not table_unit):
        return False
    return bool(find_unit(table.get_original_text(index), trained_unit).any())


def describe_formats(table: Table, features: Mapping[int, Feature], formats: Mapping[int, NumberFormat]) -> list[Note]:
    """Return a note for each assumption behind `formats`: an ambiguous mark, or a unit that only one table has."""
    examples: dict[tuple[str | None, bool], dict[str, str]] = {}
    for index, column in table.ambiguous_columns.items():
        if index in formats:
            decimal = formats[index].decimal
            examples.setdefault((decimal, decimal == features[index].decimal), {})[table.columns[index]] = (
                column.example
            )
    notes = [describe_ambiguity(cells, *key) for key, cells in examples.items()]
    new_units = {
        table.columns[j]: number_format.unit
        for j, number_format in formats.items()
        if number_format.unit and not features[j].unit
    }
    if new_units:
        notes.append(
            Note(f"The training rows had no unit in {format_names(new_units)}. Check that the scale is the same.")
        )
        notes += describe_units(new_units, table.layout.percent_points)
    without_unit: dict[str, list[str]] = {}
    for index, feature in features.items():
        if feature.unit and not formats[index].unit:
            meaning = "proportions (0.12 is 12%)" if feature.is_proportion else f"values in {quote_name(feature.unit)}"
            without_unit.setdefault(meaning, []).append(table.columns[index])
    for meaning, names in without_unit.items():
        notes.append(
            Note(f"The numbers in {format_names(names)} have no unit. They are read as {meaning}, as in training.")
        )
    return notes
