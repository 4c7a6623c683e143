"""Base classes of lesson states: immutable structs with bounded fields, and their encoding as URL queries."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, Self
from urllib.parse import unquote

import msgspec
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from gda.errors import GDAError
from gda.presentation.charts.scene import Slider, SliderGroup, Viewport
from gda.utils.array_types import Floats

type Coordinate = Annotated[float, Meta(ge=-50.0, le=50.0)]

_SEPARATORS = "_~"  # For nesting depths 1 and 2. Neither is percent-encoded in a URL.
# Percent-encodes the separators within a text value.
_TEXT_ESCAPES = {ord(character): f"%{ord(character):X}" for character in f"%{_SEPARATORS}"}
_UNLINKED_FIELDS = ("source", "is_import_pending", "display_names")  # The import, and the names that a step supplies.
_INVALID_LINK_MESSAGE = "This link is damaged or has a value out of range, so the defaults are shown."
_TRUNCATED_LINK_MESSAGE = "This link was cut short, so the defaults are shown. Copy the whole of it and try again."


class BoundedStruct(Struct, frozen=True):
    """A struct whose numeric fields declare their bounds with `Meta(ge=..., le=...)`."""

    @classmethod
    @cache
    def get_bounds(cls, field_name: str) -> tuple[float, float]:
        field_type: Any = next(f.type for f in msgspec.inspect.type_info(cls).fields if f.name == field_name)  # type: ignore[attr-defined]
        return field_type.ge, field_type.le

    def replace_clamped(self, **numbers: float) -> Self:
        """Return a copy with the fields in `numbers` set, clamped to their bounds and rounded to at most 3 decimals."""
        changes = {}
        for field_name, number in numbers.items():
            low, high = self.get_bounds(field_name)
            changes[field_name] = min(
                max(round(number) if isinstance(low, int) else round(float(number), 3), low), high
            )
        return replace(self, **changes)

    def build_slider(self, field_name: str, label: str, title: str = "", step: float = 0.01, **kwargs: Any) -> Slider:
        """Build a slider over the bounds of `field_name`. `kwargs` are further fields of `Slider`."""
        name = kwargs.pop("name", field_name)
        return Slider(
            name, label, title or label, getattr(self, field_name), *self.get_bounds(field_name), step, **kwargs
        )


class LessonState(BoundedStruct, frozen=True):
    guess: Annotated[int, Meta(ge=-1, le=9)] = -1  # Index of the predicted option, or −1 if there is none.
    done: bool = False  # Whether the task has been completed, or the exercise's solution is shown.

    explore_keys: ClassVar[
        tuple[str, ...]
    ] = ()  # Query keys that a guided step ignores: its text assumes their values.

    @property
    def class_names(self) -> tuple[str, ...]:
        return ("class 1", "class 2")

    def apply_edit(self, name: str, values: list[float]) -> Self:
        """Apply a chart edit. By default `name` is the field to set; an unknown `name` raises `LookupError`."""
        if name in _UNLINKED_FIELDS or name not in self.__struct_fields__:
            raise LookupError(name)
        return self.replace_clamped(**{name: values[0]})

    def with_field(self, field_name: str, value: Any) -> Self:
        """Return the state after a page widget sets `field_name` to `value`."""
        return replace(self, **{field_name: value})

    def reset_to(self, initial_state: Self) -> Self:
        """Return the state after Reset on a step that starts at `initial_state`."""
        return initial_state

    @property
    def is_private(self) -> bool:
        """Whether the state derives from a user's data, which must not enter the URL."""
        return getattr(self, "source", None) is not None

    def encode_query(self, initial_state: Self | None = None, **step_parameters: str) -> dict[str, str]:
        """Return `step_parameters` and the fields that differ from `initial_state` (by default, from the defaults).

        Fields are enclosed by `v=2` and `end=1`, so that truncation is detectable. A private state encodes no field.
        """
        if self.is_private:
            return step_parameters
        base_values = (initial_state or type(self)())._get_link_values()
        changes = {
            name: _encode_value(value) for name, value in self._get_link_values().items() if value != base_values[name]
        }
        return (
            step_parameters if step_parameters and not changes else {"v": "2", **step_parameters, **changes, "end": "1"}
        )

    def with_query(self, query: Mapping[str, str]) -> Self:
        """Return a copy with the fields in `query`. Unknown parameters, such as trackers, are ignored.

        Raises `GDAError` if the query is truncated, has an unknown version, or has an invalid value.
        """
        version, current_values = query.get("v", "1"), self._get_link_values()
        if not version or (version == "2" and not query.get("end")):
            raise GDAError(_TRUNCATED_LINK_MESSAGE, code="invalid_link")
        query_values = {
            name: _decode_value(query[name], _get_nesting_depth(value))
            for name, value in current_values.items()
            if name in query
        }
        if any(
            len(row) < len(current_values[name][0])
            for name in query_values
            if _get_nesting_depth(current_values[name]) == 2
            for row in query_values[name]
        ):
            raise GDAError(_TRUNCATED_LINK_MESSAGE, code="invalid_link")
        if version not in ("1", "2"):
            raise GDAError(_INVALID_LINK_MESSAGE, code="invalid_link")
        try:
            validated = msgspec.convert(current_values | query_values, type(self), strict=False)
            return replace(
                self,
                **{name: getattr(validated, name) for key, name in self.get_link_keys().items() if key in query_values},
            )
        except ValueError as error:
            raise GDAError(_INVALID_LINK_MESSAGE, code="invalid_link") from error

    def _get_link_values(self) -> dict[str, Any]:
        return msgspec.to_builtins(
            {key: getattr(self, name) for key, name in self.get_link_keys().items() if name not in _UNLINKED_FIELDS}
        )

    @classmethod
    def get_link_keys(cls) -> dict[str, str]:
        """Map each query key to its field. A renamed field keeps its released key through `field(name=...)`."""
        return dict(zip(cls.__struct_encode_fields__, cls.__struct_fields__, strict=True))


class PointState(LessonState, frozen=True):
    """A state with a point (x, y) to score."""

    x: Coordinate = 0.5
    y: Coordinate = 0.0

    @property
    def feature_count(self) -> int:
        return 2

    @property
    def point(self) -> Floats:
        return np.array([self.x, self.y][: self.feature_count])

    def apply_edit(self, name: str, values: list[float]) -> Self:
        if name in ("point", "click"):
            return self.replace_clamped(
                **{axis: round(value, 2) for axis, value in zip("xy"[: self.feature_count], values, strict=False)}
            )
        return super().apply_edit(name, values)

    def build_point_group(self, viewport: Viewport) -> SliderGroup:
        labels = ["x"] if self.feature_count == 1 else ["x₁", "x₂"]
        sliders = [
            self.build_slider(axis, label, f"Point {label}")._replace(
                low=span[0], high=span[1], limits=self.get_bounds(axis)
            )
            for axis, label, span in zip("xy", labels, viewport, strict=False)
        ]
        return SliderGroup("Point to score", sliders, is_collapsed=True)


def _get_nesting_depth(value: Any) -> int:
    return 1 + _get_nesting_depth(value[0]) if isinstance(value, list | tuple) else 0


def _encode_value(value: Any) -> str:
    if depth := _get_nesting_depth(value):
        return _SEPARATORS[depth - 1].join(map(_encode_value, value))
    return value.translate(_TEXT_ESCAPES) if isinstance(value, str) else f"{float(value):z}".removesuffix(".0")


def _decode_value(text: str, depth: int) -> Any:
    return [_decode_value(part, depth - 1) for part in text.split(_SEPARATORS[depth - 1])] if depth else unquote(text)
