"""Renders user-supplied text safely. Streamlit interprets most strings as Markdown."""

import re

import streamlit as st

# Sequences that Streamlit converts to a link, an icon or a symbol even when escaped.
_UNESCAPABLE = re.compile(r"www\.|@|:\S|--|->|<-|[<>~]=", re.IGNORECASE)
# An underscore inside a word is not markup, and a screen reader would announce its backslash.
_MARKUP = re.compile(r"[\\`*~$&#<>\[\]|]|(?<![^\W_])_|_(?![^\W_])")


def escape_markdown(text: object) -> str:
    """Return Markdown that displays `text` verbatim. A word that cannot be escaped becomes a code span."""
    words = " ".join(_escape_word(word) for word in str(text).split())
    return re.sub(r"^(\d+(?=[.)])|(?=[-+]))", r"\1\\", words)  # Escapes a leading list marker.


def _escape_word(word: str) -> str:
    if not _UNESCAPABLE.search(word):
        return _MARKUP.sub(r"\\\g<0>", word)
    fence = "`" * (1 + max(map(len, re.findall("`+", word)), default=0))
    return f"{fence} {word} {fence}"


def render_html_tables(*markup: str) -> None:
    """Render HTML tables from `gda.presentation.tables` in a wrapping row."""
    st.html(f'<div class="gda-tables">{"".join(markup)}</div>')
