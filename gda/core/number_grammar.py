"""The grammar of signs, thousands separators and decimal marks, for table cells and for typed numbers.

Every pattern is valid in both Python's `re` and Arrow's RE2. The lessons import this module, so it must import neither
pyarrow nor pandas.
"""

import re

MINUS_PATTERN = "[-−–‐‑]"
SIGN_PATTERN = f"(?:[+]|{MINUS_PATTERN})"
GROUP_SEPARATOR_PATTERN = "[ \u00a0\u2009\u202f'’]"  # The thousands separators that cannot be decimal marks.


def _build_unsigned_pattern(decimal_mark: str, thousands_mark: str) -> str:
    """Return the pattern of an unsigned number, such as 1234.5, 1,234.5, 1,23,456, .5 or 1e-3."""
    western_groups = f"[1-9][0-9]{{0,2}}(?:(?:{thousands_mark}|{GROUP_SEPARATOR_PATTERN})[0-9]{{3}})+"
    indian_groups = f"[1-9][0-9]?(?:{thousands_mark}[0-9]{{2}})+{thousands_mark}[0-9]{{3}}"
    mantissa = f"(?:{western_groups}|{indian_groups}|[0-9]+)(?:{decimal_mark}[0-9]*)?|{decimal_mark}[0-9]+"
    return f"(?:{mantissa})(?:[eE]{SIGN_PATTERN}?[0-9]+)?"


# Both are keyed by decimal mark. The (pattern, replacement) steps rewrite a valid number in the syntax of `float`.
UNSIGNED_PATTERNS = {".": _build_unsigned_pattern(r"\.", ","), ",": _build_unsigned_pattern(",", r"\.")}
NORMALIZATION_STEPS = {
    ".": ((MINUS_PATTERN, "-"), ("[^-0-9eE.]", "")),
    ",": ((MINUS_PATTERN, "-"), ("[^-0-9eE,]", ""), (",", ".")),
}


def parse_signed_number(text: str, decimal_mark: str) -> float | None:
    """Return the value of `text`, or None if it is not a number with `decimal_mark`, which is "." or ","."""
    if not re.fullmatch(f"{SIGN_PATTERN}?{UNSIGNED_PATTERNS[decimal_mark]}", text):
        return None
    for pattern, replacement in NORMALIZATION_STEPS[decimal_mark]:
        text = re.sub(pattern, replacement, text)
    return float(text)
