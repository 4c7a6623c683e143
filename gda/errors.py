"""The package's exception, and the notes and remedies that accompany results and errors."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypedDict, cast

# Stable: programs compare these. docs/api.md lists them.
type ErrorCode = Literal[
    "invalid_parameter",  # an option has a wrong type or value
    "invalid_shape",  # arrays differ in length, or have the wrong dimensions
    "invalid_value",  # a cell or a typed value cannot be used
    "invalid_label",  # the label is absent, continuous, mixed or has one class
    "invalid_feature",  # a column cannot be a feature, or no feature is left
    "unknown_column",
    "unknown_class",
    "duplicate_column",
    "unit_mismatch",
    "label_leakage",  # a feature is a copy of the label
    "too_few_rows",
    "singular_covariance",
    "unsupported_operation",  # this kind of model or table has no such result
    "limit_exceeded",  # a documented size limit
    "insufficient_memory",
    "file_unavailable",  # it cannot be opened, or has to be uploaded again
    "unsupported_format",
    "unsupported_version",
    "invalid_encoding",
    "invalid_layout",  # the separator, header, sheet or orientation does not give a table
    "damaged_file",
    "invalid_link",
]


class Change(TypedDict, total=False):
    """New option values. "without_features" and "without_classes" add to the existing exclusions."""

    # Options of `fit`
    kind: str
    pooling: float
    shrinkage: float | Literal["auto"]
    transform: str | Mapping[str, str] | None
    select: int | str | None
    components: int
    robust: bool
    calibrate: bool
    # Options of `read_dataset`
    encoding: str
    sheet: str | None
    separator: str | None
    decimal: str | None
    header: bool | None
    skip: int | None
    units_row: bool | None
    turned: bool | None
    percent_points: bool
    label: Iterable[str] | None
    features: Iterable[str] | None
    with_features: Iterable[str]
    without_features: Iterable[str]
    without_classes: Iterable[str]
    categories: Iterable[str]
    numbers_only: bool
    na_is_class: bool
    merge_case: bool
    gaps: Literal["keep", "drop"]
    missing: Iterable[tuple[str | None, Iterable[float | str]]]
    subject: str | Literal[False] | None
    # Fields of the app's study, whose types belong to a higher layer
    fit_options: Any
    column_options: Any
    rule: Any
    search_decision_config: None
    test: None
    test_parse_options: Any


@dataclass(frozen=True)
class Remedy:
    """A change of options that resolves an error or reverses an assumption. A page shows it as a button."""

    label: str
    change: Change = field(default_factory=Change)

    def is_applicable(self, options: Any) -> bool:
        """Return whether every changed option is a field of the dataclass `options`."""
        return self.change.keys() <= vars(options).keys()

    def apply_to[Options](self, options: Options) -> Options:
        """Return a copy of the dataclass `options` with the changed values."""
        return replace(cast(Any, options), **cast(dict[str, Any], self.change))


@dataclass(frozen=True)
class Note:
    """A notice of an assumption or an exclusion. `str(note)` is its text."""

    text: str
    remedy: Remedy | None = None

    def __str__(self) -> str:
        return self.text


class GDAError(ValueError):
    """Invalid input. The message names the cause, `code` classifies it, and each of `remedies` resolves it."""

    def __init__(self, message: str, *remedies: Remedy, code: ErrorCode) -> None:
        super().__init__(message)
        self.remedies = remedies
        self.code = code

    def __reduce__(self) -> tuple[Any, ...]:
        """Restore the attributes without calling `__init__`, whose arguments are not all in `args`."""
        return ValueError.__new__, (type(self), *self.args), vars(self)
