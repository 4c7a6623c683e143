"""The description of a live chart: figures, drag handles, sliders, text and tables.

The fields of `Handle`, `Panel` and `Sweep` are JSON keys that gda/ui/assets/chart/ reads.
"""

from collections.abc import Sequence
from html import escape
from math import log10
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from gda.errors import GDAError
from gda.presentation.number_input import format_number_input, parse_number_input
from gda.presentation.style import FigureLayout, Trace

type Span = tuple[float, float]


class Viewport(NamedTuple):
    """The visible x and y ranges."""

    x: Span
    y: Span

    def add_padding(self, proportion: float) -> Viewport:
        """Extend both ends of each range by `proportion` of its length."""
        x, y = ((low - proportion * (high - low), high + proportion * (high - low)) for low, high in self)
        return Viewport(x, y)


class Handle(Struct):
    """A draggable marker. Dragging sends the edit `name` with the pointer's [x, y]."""

    name: str
    x: float
    y: float
    role: Literal["mean", "shape", "point"]
    title: str
    color: str = "currentColor"
    is_horizontal: bool = False  # Moves along x only.
    yaxis: str = "yaxis"
    is_constrained: bool = False  # Positioned only by the scene, e.g. on a curve, never by the pointer.


class Panel(Struct):
    """One Plotly figure.

    Panels with `is_zoom_linked` zoom together, and Python rebuilds them for the new viewport. In a panel with a handle
    named "point", a drag anywhere moves that handle, and a click sends the edit "click" with
    [x, y, x per pixel, y per pixel].
    """

    description: str  # The accessible name, and the file name of an image download.
    traces: list[Trace]
    layout: FigureLayout
    handles: list[Handle] = []
    is_zoom_linked: bool = False
    height: int = 400


class Slider(NamedTuple):
    """A slider with a text input. Both send the edit `name` with their value; the slider does so during a drag."""

    name: str
    label: str  # HTML
    title: str  # The accessible name.
    value: float
    low: float
    high: float
    step: float = 0.01
    color: str = ""
    input_name: str = ""  # The edit that the text input sends, if not `name`.
    limits: Span | None = None  # The range of the text input, if not (low, high).
    is_proportion: bool = False  # The text input also accepts a percentage.

    @property
    def display_value(self) -> float:
        """`value` rounded to four significant digits, or more if needed to resolve `step`."""
        return float(f"{self.value:z.{max(4, 2 + int(log10(1 + abs(self.value) / self.step)))}g}")

    def parse_input(self, text: str) -> float:
        """Parse the input's `text`. Raises `GDAError` if it is not a number within the limits."""
        is_integer = isinstance(self.value, int) and isinstance(self.step, int)
        return parse_number_input(text, *(self.limits or (self.low, self.high)), self.is_proportion, is_integer)

    def check_value_applied(self, requested: float) -> None:
        """Raise `GDAError` if `value` differs from `requested` by more than rounding error."""
        if abs(self.value - requested) > max(self.step / 10, 1e-4 * abs(requested)):
            raise GDAError(
                f"The nearest possible value to {format_number_input(requested, 6)} is "
                f"{format_number_input(self.display_value)}.",
                code="invalid_value",
            )


class SliderGroup(NamedTuple):
    """Sliders under an optional heading. Groups with `is_collapsed` start closed, and only one is open at a time."""

    heading: str  # HTML
    sliders: Sequence[Slider]
    is_collapsed: bool = False


class Sweep(Struct):
    """A Play button that animates the edit `name` up through `values` and back, ten a second, until `key` changes."""

    name: str
    label: str
    values: list[float]  # ascending
    value: float
    key: str
    pauses: list[float] = []  # Values at which the animation pauses.


class Scene(NamedTuple):
    """One state of a chart. In `lead` and `outcome`, <button name="n" value="1"> sends the edit n with value 1."""

    panels: list[Panel]
    groups: Sequence[SliderGroup] = ()
    sentence: str = ""  # plain text
    readout: str = ""  # HTML
    sweep: Sweep | None = None
    lead: str = ""  # HTML above the controls
    outcome: str = ""  # HTML below the controls

    @property
    def sliders_by_input_name(self) -> dict[str, Slider]:
        return {slider.input_name or slider.name: slider for group in self.groups for slider in group.sliders}

    @property
    def values(self) -> dict[str, float]:
        """The displayed value of each slider and text input, by edit name."""
        return {
            name: slider.display_value
            for input_name, slider in self.sliders_by_input_name.items()
            for name in (slider.name, input_name)
        }

    @property
    def controls_html(self) -> str:
        """The controls' HTML. It omits their values, so the browser's cached copy stays valid during a drag."""
        return "".join(map(_render_slider_group, self.groups))


def encode_json(data: Any) -> bytes:
    """Encode `data` as JSON, with NumPy values as lists and numbers, and NaN as null."""
    return msgspec.json.encode(data, enc_hook=lambda value: value.tolist())


def _render_slider_group(group: SliderGroup) -> str:
    sliders = f"<div>{''.join(map(_render_slider, group.sliders))}</div>"
    if not group.heading:
        return sliders
    attribute = "name=folded" if group.is_collapsed else "open"
    return f"<details {attribute}><summary>{group.heading}</summary>{sliders}</details>"


def _render_slider(slider: Slider) -> str:
    title, (minimum, _) = escape(slider.title), slider.limits or (slider.low, slider.high)
    input_mode = "decimal" if minimum >= 0 else "text"  # A phone's decimal keypad has no minus sign.
    return (
        f'<div class="gda-slider" title="{title}"><span>{slider.label}</span>'
        f'<input type="range" name="{slider.name}" aria-label="{title}" min="{slider.low}" max="{slider.high}" '
        f'step="{slider.step}" style="color:{slider.color or "var(--st-primary-color)"}">'
        f'<input type="text" role="spinbutton" name="{slider.input_name or slider.name}" aria-label="{title}, typed" '
        f'inputmode="{input_mode}" autocomplete="off"></div>'
    )
