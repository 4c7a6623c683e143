"""Notes that report the assumed decimal mark and units."""

from collections.abc import Mapping

from gda.core.number_parsing import CURRENCIES
from gda.core.schema import PERCENT
from gda.errors import Note, Remedy
from gda.utils.formatting import format_names, quote_name


def describe_ambiguity(example_cells: Mapping[str, str], decimal: str | None, as_trained: bool = False) -> Note:
    """Return a note on how cells such as 1,234 were parsed. `example_cells` has one cell per column, by name."""
    cell = next(iter(example_cells.values()))
    other_mark, other_name = (".", "point") if decimal == "," else (",", "comma")
    text = (
        f"Numbers such as {quote_name(cell)} in {format_names(example_cells)} are ambiguous. The mark is read as "
        f"{'a thousands mark' if other_mark in cell else 'a decimal mark'}{', as in training' if as_trained else ''}."
    )
    return Note(text, Remedy(f"Use a decimal {other_name}", {"decimal": other_mark}))


def describe_units(units: Mapping[str, str], percent_points: bool) -> list[Note]:
    """Return notes on how `units`, keyed by column name, were parsed."""
    notes = []
    if words := {name: unit for name, unit in units.items() if unit not in PERCENT + CURRENCIES}:
        text = f"{format_names(dict.fromkeys(words.values()))} for the numbers in {format_names(words)}"
        notes.append(Note(f"Read as a unit: {text}."))
    if names := [name for name, unit in units.items() if unit == PERCENT]:
        current, alternative = ("12", "0.12") if percent_points else ("0.12", "12")
        remedy = Remedy(f"Read 12% as {alternative}", {"percent_points": not percent_points})
        notes.append(Note(f"In {format_names(names)}, 12% is read as {current}.", remedy))
    if names := [name for name, unit in units.items() if unit in CURRENCIES]:
        notes.append(Note(f"Currency signs in {format_names(names)} are read as units."))
    return notes
