"""Transcoding of text files to UTF-8."""

import io
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from gda.data.parse_options import ENCODINGS
from gda.errors import GDAError, Remedy
from gda.utils.chunks import BLOCK_BYTES

_EXCERPT_LENGTH = 32
_BYTE_ORDER_MARKS = re.compile(rb"^(?:\xef\xbb\xbf)*")
_NON_ASCII = re.compile(r"[^\0-\x7f]")


class _NulCharacterError(UnicodeError):
    """The decoded text contains NUL, so the file is binary or the encoding is wrong."""


class Utf8Text:
    """The text of a file as UTF-8, with LF or CRLF line endings and no byte order mark. It is read in blocks.

    The constructor reads all of `file`, and raises `GDAError` if it is not text in `encoding`.
    """

    def __init__(self, file: BinaryIO, encoding: str) -> None:
        self._file, self._encoding = file, encoding
        file.seek(0)
        self._is_transcoded = encoding not in ("utf-8", "utf-8-sig") or b"\n" not in file.read(BLOCK_BYTES)
        name = next((name for name, codec in ENCODINGS.items() if codec == encoding), encoding)
        try:
            self._scan_blocks()
        except LookupError:
            raise _build_error(f"There is no text encoding called {encoding}.", file) from None
        except _NulCharacterError:
            text = f"The file holds NUL characters, so it is not text in the encoding {name}."
            raise _build_error(text, file) from None
        except UnicodeError:
            raise _build_error(f"The file is not text in the encoding {name}.", file) from None

    def iter_blocks(self, min_size: int = BLOCK_BYTES) -> Iterator[bytes]:
        """Yield blocks of whole lines, from the start. All but the last have about `min_size` bytes or more."""
        if self._is_transcoded:
            yield from map(str.encode, _read_chunks(self._file, self._encoding, min_size))
            return
        self._file.seek(0)
        block = _BYTE_ORDER_MARKS.sub(b"", self._file.read(min_size), count=1)
        while block:
            yield block + self._file.readline()
            block = self._file.read(min_size)

    def _scan_blocks(self) -> None:
        """Set `size` and `line_count`, and switch to transcoding at the first block that needs it."""
        self.size, self.line_count = 0, 0
        for block in self.iter_blocks(BLOCK_BYTES // 4):
            characters = np.frombuffer(block, np.uint8)
            is_line_feed = characters == ord("\n")  # `bytes.count` is several times slower.
            has_lone_cr = b"\r" in block and (
                block.endswith(b"\r") or ((characters[:-1] == ord("\r")) > is_line_feed[1:]).any()
            )
            if not self._is_transcoded and (has_lone_cr or b"\0" in block or not _is_utf8(block)):
                self._is_transcoded = True
                return self._scan_blocks()
            self.size += len(block)
            self.line_count += int(np.count_nonzero(is_line_feed)) + (not is_line_feed[-1])
        return None


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(pa.array([data]).cast(pa.string()))  # Arrow validates faster than `decode`.
    except pa.ArrowInvalid:
        return False


def _read_chunks(file: BinaryIO, encoding: str, min_length: int = 1 << 18) -> Generator[str]:
    """Yield whole lines of `file` from its start. Raises UnicodeError if it is not text in `encoding`."""
    file.seek(0)
    reader = io.TextIOWrapper(file, encoding)
    try:
        chunk = reader.read(min_length).lstrip("\ufeff")
        while chunk:
            if "\0" in chunk or "\0" in (chunk := chunk + reader.readline()):
                raise _NulCharacterError
            yield chunk
            chunk = reader.read(min_length)
    finally:
        reader.detach()  # Leave `file` open for the caller.


def _build_error(cause: str, file: BinaryIO) -> GDAError:
    """Return an error with one remedy for each encoding that decodes `file`, labeled with an excerpt of the result."""
    return GDAError(
        f"{cause} Choose the encoding that it was saved in, or save it again as CSV UTF-8, an Excel or ODS workbook, "
        "or Parquet.",
        *(
            Remedy(f"{name}: “{excerpt}”", {"encoding": codec})
            for name, codec in ENCODINGS.items()
            if (excerpt := _read_excerpt(file, codec)) is not None
        ),
        code="invalid_encoding",
    )


def _read_excerpt(file: BinaryIO, encoding: str) -> str | None:
    """Return part of a line, with non-ASCII characters if any; or None if `file` is not text in `encoding`."""
    try:
        with closing(_read_chunks(file, encoding)) as chunks:
            text = next(chunks, "")
            for chunk in chunks:  # to the end, since any byte may be invalid
                text = chunk if text.isascii() and not chunk.isascii() else text
    except UnicodeError:
        return None
    # The more distinct non-ASCII characters, the more encodings the line tells apart.
    line = max(text.lstrip().split("\n"), key=lambda line: len(set(_NON_ASCII.findall(line))))
    start = max(0, match.start() - _EXCERPT_LENGTH // 4) if (match := _NON_ASCII.search(line)) else 0
    excerpt = " ".join(line[start : start + _EXCERPT_LENGTH].split())
    excerpt = "".join(character if character.isprintable() else "\ufffd" for character in excerpt)
    return "…" * (start > 0) + excerpt + "…" * (len(line) > start + _EXCERPT_LENGTH)
