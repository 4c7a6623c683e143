"""In-memory input files, and the cached table or model that is read from each."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from hashlib import sha256

from gda.core.model import Model
from gda.data import model_file, model_format
from gda.data.examples import EXAMPLES
from gda.data.parse_options import ParseOptions
from gda.data.readers.dispatch import compress_text, estimate_read_bytes
from gda.data.table import Table, read_table
from gda.errors import GDAError, Note
from gda.study import memory_budget
from gda.study.cached_result import CachedResult, cached_step
from gda.utils.formatting import quote_name

_MAX_BUDGET_PROPORTION = 1 / 12  # Of an uncompressed text table.
_MODEL_EXPANSION = 5  # The peak memory of parsing a model file, per byte of the file.

PUBLISHED_TABLE_KEY = "published"


@dataclass(frozen=True, eq=False)
class SourceFile:
    name: str
    contents: bytes = field(repr=False)
    example: str | None = None  # The key in `EXAMPLES`, for a bundled table.
    is_absent: bool = False  # Restored from session storage or a study file without its contents.
    original_digest: str | None = None  # SHA-256 of an absent file's contents.
    is_published: bool = False  # The start file, or a file inside it.
    is_linked: bool = False  # The model file of a link.

    @staticmethod
    def from_upload(name: str, contents: bytes) -> SourceFile:
        """Return the file, as NAME.zst if it is a text table that would take much of the memory budget."""
        file = SourceFile(name, contents)
        if file.is_model or len(contents) <= _MAX_BUDGET_PROPORTION * memory_budget.get_memory_limit():
            return file
        compressed = compress_text(contents)
        return file if compressed is contents else SourceFile(f"{name}.zst", compressed)

    @staticmethod
    @cache
    def from_example(example: str) -> SourceFile:
        return SourceFile(f"{example}.csv", EXAMPLES[example].bytes, example)

    @property
    def table_key(self) -> str | None:
        """A workspace holds one table for each key: an example's name, `PUBLISHED_TABLE_KEY`, or None for an upload."""
        return PUBLISHED_TABLE_KEY if self.is_published else self.example

    @property
    def is_shared(self) -> bool:
        """Whether the file came from the start file or a link, and not from this user."""
        return self.is_published or self.is_linked

    @property
    def title(self) -> str:
        return EXAMPLES[self.example].title if self.example else self.name

    @property
    def credit(self) -> str:
        return EXAMPLES[self.example].credit if self.example else ""

    @cached_property
    def digest(self) -> str:
        return self.original_digest or sha256(self.contents).hexdigest()

    @property
    def is_model(self) -> bool:
        return f'"{model_format.FORMAT}"'.encode() in self.contents[:200] and b"{" in self.contents[:10]

    def get_contents(self) -> bytes:
        if self.is_absent:
            raise GDAError(
                f"{quote_name(self.name)} was too large to keep. Upload it again: your choices are waiting.",
                code="file_unavailable",
            )
        return self.contents


@dataclass(frozen=True)
class TableSource(CachedResult):
    """A file and the options for parsing it as a table."""

    file: SourceFile
    parse_options: ParseOptions
    every_row: bool = False  # Whether to keep rows that look like comments or footers, as prediction does.

    @property
    def title(self) -> str:
        return self.file.title

    @cached_step
    def table(self) -> Table:
        contents = self.file.get_contents()
        with memory_budget.reserve_memory(estimate_read_bytes(contents), f"Reading {quote_name(self.title)}"):
            return read_table(contents, self.parse_options, every_row=self.every_row)

    @property
    def notes(self) -> tuple[Note, ...]:
        """The table's notes; empty if it cannot be read."""
        try:
            return self.table.notes
        except GDAError:
            return ()


@dataclass(frozen=True)
class SavedModel(CachedResult):
    file: SourceFile

    @cached_step
    def model(self) -> Model:
        with memory_budget.reserve_memory(_MODEL_EXPANSION * len(self.file.contents), "Opening the model file"):
            return model_file.deserialize_model(self.file.get_contents())
