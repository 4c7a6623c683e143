"""Short summaries of objects, as plain text and as HTML for notebooks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from gda.utils.formatting import format_count

MAX_SUMMARY_ROWS, MAX_SUMMARY_COLUMNS = 12, 6  # Of a table, without its headings.

_MAX_NOTES, _MAX_CELL_LENGTH = 3, 40


class Summary(NamedTuple):
    """A title, sentences, and a table whose first row and column are headings. All are plain text."""

    title: str
    sentences: Sequence[str]
    table: Sequence[Sequence[str]] = ()
    notes: Sequence[object] = ()

    def format_text(self) -> str:
        rows = self._truncate_cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]) for row in rows
        ]
        paragraphs = [self.title, *self.sentences], lines, self._list_notes()
        return "\n\n".join("\n".join(map(_replace_control_characters, part)) for part in paragraphs if part)

    def render_html(self) -> str:
        rows = [
            f'<tr><th style="text-align:left">{_escape_text(heading)}</th>'
            f"{_render_elements('td' if index else 'th', cells)}</tr>"
            for index, (heading, *cells) in enumerate(self._truncate_cells())
        ]
        table = f"<table><thead>{rows[0]}</thead><tbody>{''.join(rows[1:])}</tbody></table>" if rows else ""
        # The classes keep MathJax from reading a name such as $x$ as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><strong>{_escape_text(self.title)}</strong>'
            f"{_render_elements('div', self.sentences)}{table}{_render_elements('div', self._list_notes())}</div>"
        )

    def _truncate_cells(self) -> list[list[str]]:
        return [
            [cell if len(cell) <= _MAX_CELL_LENGTH else f"{cell[:_MAX_CELL_LENGTH]}…" for cell in row]
            for row in self.table
        ]

    def _list_notes(self) -> list[str]:
        notes, omitted_count = list(map(str, self.notes[:_MAX_NOTES])), len(self.notes) - _MAX_NOTES
        return [*notes, f"See .notes for {format_count(omitted_count, 'more note')}."] if omitted_count > 0 else notes


class Summarized(ABC):
    """Base class of objects that display as their `Summary`. A dataclass needs `repr=False`."""

    @abstractmethod
    def _build_summary(self) -> Summary: ...

    def __repr__(self) -> str:
        return self._build_summary().format_text()

    def _repr_html_(self) -> str:
        return self._build_summary().render_html()


def describe_truncation(count: int, max_count: int, plural_noun: str) -> list[str]:
    """Return a sentence if a table shows only the first `max_count` of `count` items."""
    return [f"The table has the first {max_count} of {count:,} {plural_noun}."] if count > max_count else []


def _render_elements(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{_escape_text(text)}</{tag}>" for text in texts)


def _escape_text(text: str) -> str:
    return escape(_replace_control_characters(text))


def _replace_control_characters(text: str) -> str:
    """Replace line breaks and terminal escape characters with spaces."""
    return text.translate(dict.fromkeys([*range(0x20), *range(0x7F, 0xA0)], " "))
