"""Parsing and formatting for number inputs: the numbers of `number_grammar`, with fractions and range checks."""

import re
from math import inf, isfinite

from gda.core.number_grammar import GROUP_SEPARATOR_PATTERN, SIGN_PATTERN, parse_signed_number
from gda.errors import GDAError
from gda.utils.formatting import quote_name

# Characters that input methods and autocorrection substitute for those of the keyboard.
_KEYBOARD_VARIANTS = str.maketrans("—‒﹣－⁄％", "----/%")


def parse_number_input(
    text: str, minimum: float = -inf, maximum: float = inf, is_proportion: bool = False, is_integer: bool = False
) -> float:
    """Parse a typed number with either decimal mark, or a fraction.

    minimum, maximum: inclusive bounds.
    is_proportion: whether the value must be in [0, 1]. If so, `text` may be a percentage.
    is_integer: whether the value must be an integer.

    Raises `GDAError` if `text` is invalid, ambiguous or out of range.
    """
    text = text.strip()
    normalized = re.sub(r"\d", lambda digit: str(int(digit[0])), text.translate(_KEYBOARD_VARIANTS))
    numerator, slash, denominator = normalized.removesuffix("%").partition("/")
    number, divisor = _parse_decimal(numerator, text), _parse_decimal(denominator, text) if slash else 1.0
    if divisor == 0:
        raise GDAError(f"{quote_name(text)} divides by zero.", code="invalid_value")
    number /= divisor
    if normalized.endswith("%"):
        if not is_proportion:  # A feature's percentages may be on either scale.
            alternatives = f"{format_number_input(number / 100)} or {format_number_input(number)}"
            raise GDAError(
                f"{quote_name(text)} is a percentage, but this is not a proportion. Type {alternatives}.",
                code="invalid_value",
            )
        number = float(f"{number / 100:.15g}")  # Rounded, so that 0.7% equals 0.007.
    if not isfinite(number):
        raise GDAError(f"{quote_name(text)} is too large.", code="invalid_value")
    if is_proportion:
        minimum, maximum = max(minimum, 0), min(maximum, 1)
    if not minimum <= number <= maximum:
        hint = (
            f" For a percentage, type {text}%."
            if is_proportion and "%" not in normalized and 1 < number <= 100 * maximum
            else ""
        )
        raise GDAError(
            f"{quote_name(text)} is out of range: it must be {_format_range(minimum, maximum)}.{hint}",
            code="invalid_value",
        )
    if is_integer and not number.is_integer():
        raise GDAError(f"{quote_name(text)} is not a whole number.", code="invalid_value")
    return number


def format_number_input(number: float, digits: int = 12) -> str:
    """Format `number` to `digits` significant digits, in a form that `parse_number_input` accepts."""
    return f"{number:z.{digits}g}"


def _parse_decimal(operand: str, text: str) -> float:
    """Parse `operand`, the numerator or denominator of `text`. A single mark is decimal; 1,000 is ambiguous."""
    operand = re.sub(rf"^({SIGN_PATTERN})\s+", r"\1", operand.strip())
    with_point, with_comma = parse_signed_number(operand, "."), parse_signed_number(operand, ",")
    if re.search(f"{GROUP_SEPARATOR_PATTERN}|[eE]", operand):  # Then no mark is a thousands separator.
        value = with_comma if "," in operand else with_point
    elif "," in operand and with_point is not None and with_comma is not None:
        alternatives = f"{format_number_input(with_point)} or {format_number_input(with_comma)}"
        raise GDAError(f"{quote_name(text)} could mean {alternatives}. Type one of those.", code="invalid_value")
    else:
        value = with_comma if with_point is None else with_point
    if value is None:
        raise GDAError(f"{quote_name(text)} is not a number. Type one such as 0.25 or 1/4.", code="invalid_value")
    return value


def _format_range(minimum: float, maximum: float) -> str:
    minimum_text, maximum_text = (format_number_input(bound, 6).replace("-", "−") for bound in (minimum, maximum))
    if maximum == inf:
        return f"at least {minimum_text}"
    return f"at most {maximum_text}" if minimum == -inf else f"from {minimum_text} to {maximum_text}"
