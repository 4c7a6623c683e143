"""Formatting of numbers and user-supplied names for sentences, tables and plots."""

import math
import re
from collections.abc import Iterable
from html import escape

_NUMBER_PATTERN = re.compile(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)")


def format_fixed(value: float, digits: int = 3) -> str:
    """Format `value` with `digits` decimals and a Unicode minus; in scientific notation from 1e7."""
    if math.isnan(value):
        return "–"
    text = f"{value:z.{digits}f}" if abs(value) < 1e7 else f"{value:.{digits}e}"
    return text.replace("inf", "∞").replace("-", "−")


def format_significant(value: float, digits: int = 4) -> str:
    """Format `value` with `digits` significant digits, but keep all integer digits below 1e15."""
    if math.isnan(value):
        return "–"
    text = f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:z.{digits}g}"
    return text.replace("inf", "∞").replace("-", "−")


def format_mean_and_sd(mean: float, standard_deviation: float) -> str:
    """Format both values to the third significant digit of `standard_deviation`: 38.79 ± 2.66."""
    if not 1e-5 < standard_deviation < 1e7:
        return f"{format_significant(mean)} ± {format_significant(standard_deviation, 3)}"
    decimals = max(2 - math.floor(math.log10(standard_deviation)), 0)
    return f"{mean:z,.{decimals}f} ± {standard_deviation:,.{decimals}f}".replace("-", "−")


def format_probability(value: float) -> str:
    """Format `value` with three decimals, as a bound if it would round to 0 or 1."""
    return "<0.001" if 0 <= value < 0.0005 else ">0.999" if value >= 0.9995 else format_fixed(value)


def format_p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else format_fixed(value)


def format_p_statement(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {format_fixed(value)}"


def format_percent(proportion: float, digits: int = 1) -> str:
    """Format `proportion` as a percentage, as a bound if rounding alone would make it 0% or 100%."""
    step = 10.0**-digits
    if 0 < 100 * proportion < step / 2:
        return f"<{step:.{digits}f}%"
    if 0 < 100 * (1 - proportion) < step / 2:
        return f">{100 - step:.{digits}f}%"
    return "–" if math.isnan(proportion) else f"{format_fixed(100 * proportion, digits)}%"


def format_count_with_percent(count: int, total: int) -> str:
    return f"{count:,} ({format_percent(count / total, 0)})"


def format_coordinates(values: Iterable[float], digits: int = 2) -> str:
    """Format a point as "0.50" or "(0.80, 0.70)"."""
    parts = [format_fixed(value, digits) for value in values]
    return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"


def sort_indices_naturally(names: Iterable[object]) -> list[int]:
    """Return the indices that sort `names` case-insensitively, with numbers by value: "site 2" before "site 10"."""

    def build_sort_key(name: object) -> list[str | float]:
        parts = _NUMBER_PATTERN.split(str(name).casefold())
        return [float(part) if index % 2 else part for index, part in enumerate(parts)]

    keys = [build_sort_key(name) for name in names]
    return sorted(range(len(keys)), key=keys.__getitem__)


def truncate_middle(name: object, max_length: int) -> str:
    """Shorten `name` to `max_length` characters. Both ends are kept, because related names usually differ there."""
    text, tail_length = str(name), max_length // 2
    return text if len(text) <= max_length else f"{text[: max_length - tail_length - 1]}…{text[-tail_length:]}"


def escape_plot_text(name: object, max_length: int = 40) -> str:
    """Truncate `name`, and escape the HTML tags, %{templates} and $TeX$ that Plotly would interpret."""
    return escape(truncate_middle(name, max_length), quote=False).replace("%", "&#37;").replace("$", "&#36;")
