"""The options that select the label, features, classes and rows of a table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from gda.errors import GDAError, Remedy
from gda.utils.formatting import quote_name

type ColumnNames = str | Iterable[str]
type MissingCodes = tuple[float | str, ...]  # cell values that denote a missing value

_NAME_FIELDS = ("label", "features", "without_features", "without_classes", "with_features", "categories")


@dataclass(frozen=True)
class ColumnOptions:
    """The column options of `read_dataset`. None means inferred. Names are stored as tuples, `missing` as pairs."""

    label: tuple[str, ...] | None = None
    features: tuple[str, ...] | None = None
    without_features: tuple[str, ...] = ()
    without_classes: tuple[str, ...] = ()
    na_is_class: bool = False
    merge_case: bool = False
    with_features: tuple[str, ...] = ()  # in addition to the inferred or requested features
    categories: tuple[str, ...] = ()  # numeric columns to treat as categorical
    numbers_only: bool = False  # affects inference only: a text column that is requested by name is still used
    gaps: Literal["keep", "drop"] = "keep"
    missing: tuple[tuple[str | None, MissingCodes], ...] = ()  # by column; the name None applies to all other columns
    subject: str | Literal[False] | None = None  # the column whose rows are held out together; False for none

    def __post_init__(self) -> None:
        for field in _NAME_FIELDS:
            if (names := getattr(self, field)) is not None:
                object.__setattr__(self, field, tuple(dict.fromkeys(map(str, _to_tuple(names)))))
        object.__setattr__(self, "missing", _normalize_missing_codes(self.missing))
        if not (self.subject is None or self.subject is False or isinstance(self.subject, str)):
            text = f"subject must be a column name, None or False; got {quote_name(self.subject)}."
            raise GDAError(text, Remedy("Detect the subjects", {"subject": None}), code="invalid_parameter")
        if self.gaps not in ("keep", "drop"):
            text = f"gaps must be “keep” or “drop”; got {quote_name(self.gaps)}."
            raise GDAError(
                text, Remedy("Keep the rows with missing values", {"gaps": "keep"}), code="invalid_parameter"
            )

    def apply_changes(self, change: Mapping[str, Any]) -> ColumnOptions:
        """Return a copy with a remedy's `change`, which extends the `without_*` fields and replaces the others."""
        extended_exclusions = {
            key: (*getattr(self, key), *names) for key, names in change.items() if key.startswith("without_")
        }
        return replace(self, **{**change, **extended_exclusions})

    def with_feature(self, column: str, is_included: bool = True) -> ColumnOptions:
        """Return a copy in which `column` is included in the features, or excluded from them."""
        included = tuple(name for name in self.with_features if name != column)
        excluded = tuple(name for name in self.without_features if name != column)
        if is_included:
            return replace(self, with_features=(*included, column), without_features=excluded)
        return replace(self, with_features=included, without_features=(*excluded, column))

    def with_missing(self, column: str, codes: Iterable[float | str] | None) -> ColumnOptions:
        """Return a copy with `codes` as the missing codes of `column`. None restores their detection."""
        others = tuple(pair for pair in self.missing if pair[0] != column)
        return replace(self, missing=others if codes is None else (*others, (column, tuple(codes))))


def _to_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def _normalize_missing_codes(missing: Any) -> tuple[tuple[str | None, MissingCodes], ...]:
    """Return (column, codes) pairs from pairs, a mapping, or a list of codes for all columns."""
    if missing is None or (isinstance(missing, tuple) and not missing):
        return ()
    pairs = _to_tuple(missing.items() if isinstance(missing, Mapping) else missing)
    if not isinstance(missing, Mapping) and not (pairs and all(isinstance(pair, tuple | list) for pair in pairs)):
        pairs = ((None, pairs),)
    try:
        return tuple(
            (None if name is None else str(name), tuple(map(_normalize_code, _to_tuple(codes))))
            for name, codes in pairs
        )
    except TypeError, ValueError, OverflowError:
        text = f"missing must be a list of codes, such as [-99], or a list for each column; got {quote_name(missing)}."
        raise GDAError(text, code="invalid_parameter") from None


def _normalize_code(code: Any) -> float | str:
    return code if isinstance(code, str) else float(code)
