"""A table column: its numeric and text representations, and the inference of its type."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gda.core.number_parsing import MAX_EXACT_INTEGER, MISSING_MARKERS, find_blank_cells, normalize_code
from gda.data.column_options import MissingCodes
from gda.data.serial_numbers import build_identifier_mask, is_date_serial, is_design_variable, is_serial_number
from gda.limits import MAX_CLASSES, MAX_LEVELS
from gda.utils.array_types import Floats, Indices, Mask

type ColumnType = Literal["number", "category", "id", "date", "text", "empty"]

_MAX_SERIAL_ROWS = 50_000  # examined for the spacing of serial numbers
_MONTH_PATTERN = r"[^\W\d]{3,9}\.?"
_DATE_PATTERN = re.compile(
    rf"\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}(\b|T)|\d\d?:\d\d|"
    rf"\d\d?\.?[- ]{_MONTH_PATTERN}[- ]\d{{2,4}}$|{_MONTH_PATTERN} \d\d?, \d{{4}}|"
    r"\d\d[A-Za-z]{3}\d{4}"
)
_DATE_NAME = re.compile(r"(.* )?(date|datum|fecha|datetime|timestamp)|date .*")
_YEAR_NAME = re.compile(r"year|yr|jahr|année|año")
_ZERO_WIDTH_PATTERN = re.compile("[\u200b\u2060\ufeff]")
_ID_NAME = re.compile(
    r"|(.* )?(id|uid|uuid|identifier)|id .*|unnamed 0( \d)?|level 0|index level \d|index|idx|row ?(names?|id|number)?"
)
# Sparse, distinct integers in no order have the content of a measurement, so only the name can mark them.
_SERIAL_NAME = re.compile(
    r"(.* )?(no|nr|code|key)( number)?|number|num|ticket|seqn|"
    r"(sample|subject|patient|participant|specimen|record|serial|case|customer|respondent)( num| number)?"
)
_REMARK_NAME = re.compile(r"(.* )?(notes?|comments?|remarks?|description)")
_SPLIT_NAME = re.compile(
    r"(is |in |for |use )?(train( ?(or )?test)?|split|partition|hold ?out|(cv |k ?)?fold)( (set|flag|id))?|"
    r"(is|in|for|use) (training|test(ing)?|validation)( set)?|(training|test|validation) (set|flag)|(.* )split"
)
_SPLIT_VALUE = re.compile(r"(train(ing)?|learn(ing)?|cal(ibration)?|test(ing)?|val(id(ation)?)?|dev|hold ?out)( set)?")


def normalize_text(text: str) -> str:
    """Return `text` in Unicode NFC, with whitespace collapsed and zero-width characters removed."""
    return " ".join(_ZERO_WIDTH_PATTERN.sub("", unicodedata.normalize("NFC", text)).split())


def normalize_spelling(text: str) -> str:
    """Return a key that is equal for labels that differ only by case, character width or a final full stop."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".。")


def normalize_column_name(name: str) -> str:
    """Return `name` as lower-case words: "PatientID" gives "patient id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def sample_indices(length: int, max_count: int) -> Indices:
    """Return up to `max_count` sorted indices below `length`, unevenly spaced to avoid aliasing a periodic column."""
    return np.arange(length) if length <= max_count else np.sort(np.arange(max_count) * 2_654_435_761 % length)


class EncodedLabels(NamedTuple):
    """A lightweight categorical. Constructing a `pd.Categorical` takes about 0.3 ms."""

    codes: Indices  # -1 where the label is missing
    labels: list[str]

    @classmethod
    def from_codes(cls, codes: Indices, labels: Sequence[str]) -> EncodedLabels:
        """Merge equal `labels`, sort them and remap `codes`. An empty label becomes missing."""
        distinct_labels = sorted(set(labels) - {""})
        code_by_label = {label: code for code, label in enumerate(distinct_labels)}
        lookup = [*(code_by_label.get(label, -1) for label in labels), -1]
        dtype, is_identity = np.min_scalar_type(-len(lookup)), distinct_labels == list(labels)
        return cls(codes.astype(dtype) if is_identity else np.array(lookup, dtype).take(codes), distinct_labels)

    def select_rows(self, rows: Indices) -> EncodedLabels:
        """Return the codes at `rows`, without the labels that do not occur there."""
        codes = self.codes.take(rows)
        counts = np.bincount(codes[codes >= 0], minlength=len(self.labels))
        return EncodedLabels.from_codes(
            codes, [label if count else "" for label, count in zip(self.labels, counts, strict=True)]
        )

    def to_categorical(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, pd.Index(self.labels, dtype=str), validate=False)


@dataclass(frozen=True, eq=False)
class Column:
    header: str  # as in the file, so possibly empty or repeated; "Column 1", etc. if the file has no header
    numbers: Floats | None  # NaN where a cell is not a finite number; None in a column of text
    # The cells that `numbers` cannot reproduce, and null elsewhere. A column of text may be dictionary-encoded.
    original_text: pa.ChunkedArray | None
    missing_markers: frozenset[str] = MISSING_MARKERS  # without those that the file declares as levels

    def to_text(self, rows: Indices | None = None) -> pa.ChunkedArray:
        """Return the cells at `rows` (default: all) as strings, with 1.0 formatted as "1"."""
        original_text = (
            self.original_text if self.original_text is None or rows is None else self.original_text.take(rows)
        )
        if self.numbers is None:
            assert original_text is not None
            return original_text.cast(pa.string())
        text = self._format_numbers(
            pa.chunked_array([pa.array(self.numbers if rows is None else self.numbers[rows], from_pandas=True)])
        )
        return (text if original_text is None else pc.coalesce(original_text, text)).fill_null("")

    def _format_numbers(self, numbers: pa.ChunkedArray) -> pa.ChunkedArray:
        return (numbers.cast(pa.int64(), safe=False) if self.is_integer else numbers).cast(pa.string())

    def to_series(self, rows: Indices | None = None) -> pd.Series:
        """Return the cells at `rows` for display: as numbers if that is lossless, otherwise as text."""
        if self.numbers is None or self.original_text is not None:
            return self.to_text(rows).to_pandas()
        return pd.Series(
            self.numbers if rows is None else self.numbers[rows], dtype="Int64" if self.is_integer else float
        )

    @cached_property
    def encoded(self) -> EncodedLabels:
        """The cells as normalized labels. Only an empty cell is missing; a marker such as NA is a label."""
        if self.numbers is not None and self.original_text is None:  # format each value once; adding 0 normalizes −0
            encoded = pa.array(self.numbers + 0.0, from_pandas=True).dictionary_encode()
            distinct_cells = self._format_numbers(encoded.dictionary)
        else:
            cells: pa.ChunkedArray = self.original_text if self.numbers is None else self.to_text()
            encoded = cells.dictionary_encode().combine_chunks()
            distinct_cells = encoded.dictionary
        codes = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
        return EncodedLabels.from_codes(codes.to_numpy(), [normalize_text(cell) for cell in distinct_cells.to_pylist()])

    @cached_property
    def categorical(self) -> pd.Categorical:
        return self.encoded.to_categorical()

    @cached_property
    def levels(self) -> list[str]:
        """The distinct labels that are not missing."""
        return [label for label in self.encoded.labels if label not in self.missing_markers]

    @property
    def blank_mask(self) -> Mask:
        """Which cells are empty or contain a missing marker such as NA."""
        if self.numbers is not None and self.original_text is None:
            return np.isnan(self.numbers)
        return self._blank_text_mask

    @cached_property
    def _blank_text_mask(self) -> Mask:
        if self.numbers is not None:
            mask = np.isnan(self.numbers)
            rows = np.flatnonzero(mask)
            mask[rows] = find_blank_cells(self.to_text(rows))
            return mask
        if self.missing_markers != MISSING_MARKERS or self.has_at_most_levels(MAX_CLASSES):
            return self._match_values(self.missing_markers, matches_blank=True)
        return find_blank_cells(self.to_text())

    def match_codes(self, codes: MissingCodes) -> Mask:
        """Return a mask of the cells that equal one of `codes`."""
        if self.numbers is not None and not any(isinstance(code, str) for code in codes):
            return np.isin(self.numbers, codes)
        return self._match_values(codes, matches_blank=False)

    def _match_values(self, values: Collection[float | str], matches_blank: bool) -> Mask:
        is_match = np.array([*(normalize_code(label) in values for label in self.encoded.labels), matches_blank])
        return is_match.take(self.encoded.codes)

    def has_at_most_levels(self, max_count: int) -> bool:
        """Return whether there are at most `max_count` levels. The first rows suffice to reject a continuous column."""
        return (
            self._initial_distinct_count <= (10 * max_count + 20 if self.numbers is None else max_count + 1)
            and len(self.levels) <= max_count
        )

    @cached_property
    def _initial_distinct_count(self) -> int:
        """The number of distinct values in the first 5,000 rows."""
        if self.numbers is not None:
            return len(np.unique(self.numbers[:5000]))
        assert self.original_text is not None
        return len(self.original_text[:5000].unique())

    @cached_property
    def is_integer(self) -> bool:
        """Whether the column is numeric and all its values are integers."""
        return self.numbers is not None and not any(
            (np.abs(part - np.rint(part)) > 0).any() for part in (self.numbers[:100], self.numbers)
        )

    @cached_property
    def is_split(self) -> bool:
        """Whether the column assigns rows to training and test sets, or to folds."""
        if _SPLIT_NAME.fullmatch(normalize_column_name(self.header)):
            return (self.numbers is None or self.is_integer) and self.has_at_most_levels(10)
        has_few_levels = self.numbers is None and self.has_at_most_levels(4) and len(self.levels) > 1
        return has_few_levels and all(_SPLIT_VALUE.fullmatch(normalize_column_name(level)) for level in self.levels)

    @cached_property
    def inferred_type(self) -> ColumnType:
        name = normalize_column_name(self.header)
        if self.numbers is not None:
            if np.isnan(self.numbers[:100]).all() and np.isnan(self.numbers).all():
                return "empty"
            if self._is_numeric_date(self.numbers):
                return "date"
            is_identifier = self.is_integer and self._is_numeric_identifier(
                self.numbers[build_identifier_mask(self.numbers)]
            )
            return "id" if is_identifier else "number"
        nonblank_rows = np.flatnonzero(~self.blank_mask)
        if not len(nonblank_rows):
            return "empty"
        sampled_cells = [
            cell.strip() for cell in self.to_text(nonblank_rows[sample_indices(len(nonblank_rows), 20)]).to_pylist()
        ]
        if 2 * sum(bool(_DATE_PATTERN.match(cell)) for cell in sampled_cells) > len(sampled_cells):
            return "date"
        has_few_levels = self.has_at_most_levels(MAX_LEVELS) and len(self.levels) <= max(2, 0.6 * len(nonblank_rows))
        if _ID_NAME.fullmatch(name) and not (has_few_levels and (not name or len(self.levels) <= 3)):
            return "id"
        return "category" if has_few_levels and not _REMARK_NAME.fullmatch(name) else "text"

    def _is_numeric_date(self, values: Floats) -> bool:
        """Return whether `values` are years or date serials."""
        name = normalize_column_name(self.header)
        if _YEAR_NAME.fullmatch(name):
            return bool(self.is_integer and np.nanmin(values) >= 1500 and np.nanmax(values) <= 2200)
        if (values[:100] < 10_000).any() or np.nanmin(values) < 10_000:
            return False
        return bool(_DATE_NAME.fullmatch(name)) or is_date_serial(values[~np.isnan(values)])

    def _is_numeric_identifier(self, values: Floats) -> bool:
        """Return whether integer `values` are identifiers or a row counter, and not a measurement."""
        name, count = normalize_column_name(self.header), len(values)
        steps = np.diff(values.clip(-MAX_EXACT_INTEGER, MAX_EXACT_INTEGER))
        if _ID_NAME.fullmatch(name) and len(pd.unique(values)) > 2:
            return True
        if not count or is_design_variable(values[:_MAX_SERIAL_ROWS]):
            return False
        starts_at_origin = values[0] in (0, 1) and count > 3
        is_increment = (steps == 1) | (values[1:] == values[0])  # a counter may restart in each class
        if starts_at_origin and is_increment.all() and values.max() >= (count - 1 if count < 10 else 10):
            return True
        if count >= 8 and any(
            (signed_steps > 0).all() and (signed_steps == 1).mean() >= 0.8 for signed_steps in (steps, -steps)
        ):
            return True
        has_serial_name = bool(_SERIAL_NAME.fullmatch(name)) and self.header != "NO"  # nitric oxide
        if is_serial_number(values[:_MAX_SERIAL_ROWS].clip(-MAX_EXACT_INTEGER, MAX_EXACT_INTEGER)):
            return True
        if (name == "column 1" or has_serial_name) and count >= 30 and np.median(values) >= 100_000:  # record numbers
            return len(pd.unique(values)) >= 0.9 * count
        is_permutation = count >= 10 and values.min() in (0, 1) and values.max() == values.min() + count - 1
        is_zero_padded = self.original_text is not None and any(
            re.fullmatch(r"0\d+", cell or "") for cell in self.original_text[:50].to_pylist()
        )
        if is_zero_padded and count > 10 and (steps >= 0).all() and (steps == 1).mean() > 0.5:
            return True
        return bool(is_permutation or is_zero_padded or has_serial_name) and len(pd.unique(values)) == count
