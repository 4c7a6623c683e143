"""Formatting of names, lists and counts for messages."""

from collections.abc import Iterable


def quote_name(name: object) -> str:
    """Return `name` in quotation marks, with the middle elided if it is over 80 characters."""
    text = str(name)
    return f"“{text if len(text) <= 80 else text[:55] + '…' + text[-24:]}”"


def format_names(names: Iterable[object], max_count: int = 8) -> str:
    """Return “a”, “b” and “c”. Names after the first `max_count` are replaced by their number."""
    phrases = [quote_name(name) for name in names]
    if len(phrases) > max_count:
        phrases[max_count:] = [f"{len(phrases) - max_count:,} more"]
    return join_phrases(phrases)


def join_phrases(phrases: Iterable[str], conjunction: str = "and") -> str:
    """Return "a, b and c"."""
    phrases = list(phrases)
    return f" {conjunction} ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def format_count(count: int, noun: str, plural: str = "") -> str:
    """Return `count` with the singular or plural noun: 1 row, 2,000 rows."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
