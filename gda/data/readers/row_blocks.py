"""Streams of delimited text in blocks of whole rows, which can be split into cells independently."""

import re
from collections.abc import Callable, Iterable, Iterator


def skip_bytes(blocks: Iterable[bytes], byte_count: int) -> Iterator[bytes]:
    for block in blocks:
        if byte_count < len(block):
            yield block[byte_count:]
        byte_count = max(byte_count - len(block), 0)


def merge_quoted_lines(blocks: Iterable[bytes], separator: str) -> Iterator[bytes]:
    """Merge `blocks` of whole lines so that none ends inside a quoted cell."""
    return _merge_blocks(blocks, lambda block, is_quoted: _ends_in_quotes(block, separator, is_quoted))


def strip_alignment_spaces(blocks: Iterable[bytes], separator: str) -> Iterator[bytes]:
    """Remove the spaces that align columns from `blocks` of whole lines, except those inside quotation marks."""
    for block in _merge_blocks(blocks, lambda block, is_quoted: block.count(b'"') % 2 != is_quoted):
        parts = block.replace(b"\r\n", b"\n").split(b'"')
        unquoted = b"\0".join(parts[::2])  # The text has no NUL, so NUL is a safe placeholder for a quoted cell.
        if separator == " ":
            unquoted = unquoted.replace(b"\t", b" ")
            while b"  " in unquoted:
                unquoted = unquoted.replace(b"  ", b" ")
            unquoted = unquoted.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
        else:
            unquoted = re.sub(b"(?<=" + re.escape(separator.encode()) + b") +(?=\0)", b"", unquoted)
        parts[::2] = unquoted.split(b"\0")
        yield b'"'.join(parts)


def _merge_blocks(blocks: Iterable[bytes], ends_in_quotes: Callable[[bytes, bool], bool]) -> Iterator[bytes]:
    """Join each block for which `ends_in_quotes(block, starts_in_quotes)` is true to the next one."""
    pending: list[bytes] = []
    for block in blocks:
        pending.append(block)
        if not ends_in_quotes(block, len(pending) > 1):
            yield b"".join(pending)
            pending.clear()
    if pending:
        yield b"".join(pending)


def _ends_in_quotes(block: bytes, separator: str, starts_in_quotes: bool) -> bool:
    """Return whether the lines in `block` end inside a quoted cell, by scanning backward.

    A run of quotation marks of even length keeps the state. One of odd length toggles it after a separator or a line
    break. Elsewhere it closes a cell or is literal, as in 5", so the state after it is unquoted.
    """
    is_toggled, first = False, len(block)
    while (last := block.rfind(b'"', 0, first)) >= 0:
        first = last
        while first and block[first - 1] == ord('"'):
            first -= 1
        if (last - first) % 2 == 0:
            if first and chr(block[first - 1]) not in (separator, "\n"):
                return is_toggled
            is_toggled = not is_toggled
    return is_toggled != starts_in_quotes
