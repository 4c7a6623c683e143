import pytest
from hypothesis import given
from hypothesis import strategies as st

from gda.errors import GDAError
from gda.presentation.number_input import format_number_input, parse_number_input
from tests.support.error_codes import assert_raises_code


@pytest.mark.parametrize(
    ("text", "number"),
    {
        "1/4": 0.25, "14.8/5": 2.96, " 1,5 / 2 ": 0.75, "2,5": 2.5, "0,125": 0.125, ",5": 0.5, "3.": 3, "1.000": 1,
        "−2": -2, "– 2": -2, "+2": 2, "1e−3": 0.001, "1,5E2": 150, "1 000": 1000, "1\u202f000,5": 1000.5,
        "1,000,000": 1e6, "1.000.000": 1e6, "1,234.5": 1234.5, "1.234,5": 1234.5, "-1'000": -1000, "1234,567": 1234.567,
        "1,234e3": 1234, "1 000,500": 1000.5, "1,23,456": 123456, "—2": -2, "－１２.５": -12.5,
    }.items(),
)  # fmt: skip
def test_number_formats_are_parsed(text, number):
    assert parse_number_input(text) == pytest.approx(number, rel=1e-15)


@pytest.mark.parametrize(("text", "expected"), {"20%": 0.2, "0,7 %": 0.007, "1%": 0.01, "1/3": 1 / 3, "1": 1}.items())
def test_proportion_accepts_a_percentage(text, expected):
    assert parse_number_input(text, is_proportion=True) == expected


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [
        ("1,000", {}, "could mean 1000 or 1\\."),
        ("10,250", {}, "could mean 10250 or 10.25\\."),
        ("20", {"is_proportion": True}, "from 0 to 1. For a percentage, type 20%"),
        ("120%", {"is_proportion": True}, "from 0 to 1.$"),
        ("9", {"minimum": 0.1, "maximum": 4}, "from 0.1 to 4"),
        ("-1", {"minimum": 0}, "at least 0"),
        ("5%", {}, "Type 0.05 or 5"),
        ("1/0", {}, "divides by zero"),
        ("1e999", {}, "too large"),
        ("2.5", {"is_integer": True}, "not a whole number"),
        *(
            (text, {}, "not a number")
            for text in ["", "nan", "inf", "1_0", "1 2", "1,2,3", "1/2/3", "10²", "1 1/2", "/"]
        ),
        *((text, {}, "not a number") for text in ["5-", "(5)", "$5", "1.234 567"]),
    ],
)
def test_invalid_input_is_rejected_with_the_reason(text, options, reason):
    with assert_raises_code("invalid_value", reason):
        parse_number_input(text, **options)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_formatted_number_round_trips(number):
    assert parse_number_input(format_number_input(number, 17)) == number


@given(st.text("0123456789.,/%-+e '−", max_size=9), st.booleans())
def test_arbitrary_text_is_in_range_or_rejected(text, is_proportion):
    try:
        number = parse_number_input(text, -5, 5, is_proportion)
    except GDAError:
        return
    assert (0 <= number <= 1) if is_proportion else (-5 <= number <= 5)
