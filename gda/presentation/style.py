"""The class palette, and builders of traces, axes and layouts as plain dicts in Plotly's schema."""

from functools import cache
from itertools import product
from typing import Any

import numpy as np

from gda.limits import MAX_CLASSES

type Trace = dict[str, Any]
type FigureLayout = dict[str, Any]

# Six colors of the colorblind-safe Okabe-Ito palette, lightened for the dark theme, and four additional ones.
_BASE_COLORS = [
    "#1f83cf", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8a6fdf", "#9a9420", "#8c8c8c", "#a6674a",
]  # fmt: skip
_MARKER_GLYPHS = {
    "circle": "●", "square": "■", "triangle-up": "▲", "diamond": "◆", "triangle-down": "▼", "cross": "✚",
    "x": "✖", "star": "★", "triangle-left": "◀", "triangle-right": "▶", "triangle-se": "◢",
}  # fmt: skip

GRAY = "rgba(128,128,128,0.85)"
_GRID_COLOR = "rgba(128,128,128,0.16)"


def get_class_color(k: int, opacity: float = 1.0) -> str:
    """Return the CSS color of the class with index `k`."""
    red, green, blue = bytes.fromhex(_BASE_COLORS[k][1:]) if k < len(_BASE_COLORS) else _build_extended_palette()[k]
    return f"rgba({red},{green},{blue},{opacity})"


@cache
def _build_extended_palette() -> list[list[int]]:
    """Extend the base colors to `MAX_CLASSES` by farthest-point sampling of the colors legible in both themes."""
    palette = [list(bytes.fromhex(hex_color[1:])) for hex_color in _BASE_COLORS]
    candidates = np.array(list(product(range(0, 256, 15), repeat=3)))
    luminance = (candidates / 255) ** 2.2 @ [0.2126, 0.7152, 0.0722]
    candidates = candidates[(luminance > 0.11) & (luminance < 0.5) & (np.ptp(candidates, axis=1) < 190)]
    min_distances = np.full(len(candidates), np.inf)
    for k in range(MAX_CLASSES):
        if k == len(palette):
            palette.append(candidates[min_distances.argmax()].tolist())
        # The channel weights approximate perceptual distance.
        min_distances = np.minimum(min_distances, (candidates - palette[k]) ** 2 @ [3, 4, 2])
    return palette


def get_class_symbol(k: int) -> str:
    """Return the Plotly marker symbol of the class with index `k`."""
    return list(_MARKER_GLYPHS)[k % len(_MARKER_GLYPHS)]


def get_class_glyph(k: int) -> str:
    """Return the Unicode character that matches `get_class_symbol(k)`."""
    return _MARKER_GLYPHS[get_class_symbol(k)]


def _round_coordinates(numbers: Any) -> list[Any]:
    """Round floats to about 5 digits of their range, to reduce the JSON size. An empty array becomes [NaN]."""
    array = np.asarray(numbers)
    if array.dtype.kind != "f":
        return array.tolist()
    finite = array[np.isfinite(array)]
    if len(finite) and (value_range := finite.max() - finite.min()) > 0:
        array = array.round(5 - int(np.log10(value_range)))
    return array.tolist() or [np.nan]


def split_xy(points: Any) -> tuple[Any, Any]:
    """Return the x and y coordinates (n,) of `points` (n, 2) or (2,)."""
    x, y = np.reshape(points, (-1, 2)).T
    return x, y


def build_line(x: Any, y: Any, color: str | None = None, width: float = 2, dash: str = "solid", **kwargs: Any) -> Trace:
    """Return a line trace. NaN breaks the line. If `color` is None, the theme's text color is used."""
    style = {"width": width, "dash": dash} | ({"color": color} if color else {})
    return _build_scatter(x, y, "lines", line=style, **kwargs)


def build_area(x: Any, y: Any, color: str, **kwargs: Any) -> Trace:
    """Return a trace of filled polygons, which NaN separates."""
    return build_line(x, y, width=0, fill="toself", fillcolor=color) | kwargs


def build_markers(x: Any, y: Any, k: int | None = None, size: float = 6, opacity: float = 1.0, **kwargs: Any) -> Trace:
    """Return a marker trace in the color and symbol of class `k`, or in the text color if `k` is None."""
    style = {} if k is None else {"color": get_class_color(k, opacity), "symbol": get_class_symbol(k)}
    return _build_scatter(x, y, "markers", marker={"size": size} | style | kwargs.pop("marker", {}), **kwargs)


def build_labels(x: Any, y: Any, text: list[str], position: str = "top center", **kwargs: Any) -> Trace:
    """Return a text trace. Escape user-supplied `text` with `escape_plot_text` first."""
    return _build_scatter(x, y, "text", text=text or [""], textposition=position, **kwargs)


def _build_scatter(x: Any, y: Any, mode: str, **kwargs: Any) -> Trace:
    visibility = {"showlegend": "name" in kwargs, "hoverinfo": "text" if "hovertext" in kwargs else "skip"}
    return (
        {"type": "scatter", "mode": mode, "x": _round_coordinates(x), "y": _round_coordinates(y)} | visibility | kwargs
    )


def build_axis(title: str, span: Any = None, **kwargs: Any) -> dict[str, Any]:
    """Return an axis whose range is `span`, or automatic if `span` is None."""
    style = {"gridcolor": _GRID_COLOR, "zeroline": False, "automargin": True, "exponentformat": "power"}
    fixed_range = {} if span is None else {"range": [float(end) for end in span]}
    return {"title": {"text": title, "standoff": 6}} | style | fixed_range | kwargs


def build_layout(xaxis: dict[str, Any], yaxis: dict[str, Any], title: str = "", **kwargs: Any) -> FigureLayout:
    """Return a figure layout. The chart component overrides its text and background colors with the theme's."""
    return {
        "xaxis": xaxis,
        "yaxis": yaxis,
        "title": {
            "text": title,
            "x": 0,
            "xref": "paper",
            "y": 1,
            "yanchor": "top",
            "pad": {"t": 8},
            "font": {"size": 15},
        },
        "font": {"size": 13, "color": "#31333f"},
        "colorway": ["#31333f"],
        "plot_bgcolor": "rgba(0,0,0,0)",
        "margin": {"l": 50, "r": 8, "t": 30, "b": 42},
        "legend": {"orientation": "h", "x": 0, "y": 0, "yref": "container", "yanchor": "bottom", "maxheight": 66}
        | {"itemclick": False, "itemdoubleclick": False, "itemsizing": "constant"},
        "hovermode": "closest",
    } | kwargs
