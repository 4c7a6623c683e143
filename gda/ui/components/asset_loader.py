"""Loads the JavaScript and CSS in gda/ui/assets."""

import gzip
import json
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from gda.presentation.charts.plotly_bundle import build_plotly_bundle
from gda.ui.compat import publish_bytes

ASSETS_DIRECTORY = Path(__file__).parents[1] / "assets"


@cache
def read_asset(name: str) -> str:
    return (ASSETS_DIRECTORY / name).read_text(encoding="utf-8")


@cache
def build_stylesheet() -> str:
    sheets = [*sorted(ASSETS_DIRECTORY.glob("*.css")), ASSETS_DIRECTORY.parents[1] / "presentation/tables/tables.css"]
    return f"<style>{''.join(sheet.read_text(encoding='utf-8') for sheet in sheets)}</style>"


def mount_script(name: str, key: str, **kwargs: Any) -> Any:
    """Mount assets/`name`.js as an invisible component. `kwargs` go to the component."""
    with st.container(key=f"gda-hidden-{key}"):
        return st.components.v2.component(f"gda_{name}", js=read_asset(f"{name}.js"))(key=key, **kwargs)


def load_shell(pages: list[str]) -> None:
    """Mount assets/shell.js, which loads the live chart's bundle through the browser's cache."""
    data = {"chart": publish_bytes(_build_chart_bundle(), "application/gzip"), "pages": pages}
    # Sent as bytes, because Streamlit would import pandas to search a dict for DataFrames.
    mount_script("shell", "shell", data=json.dumps(data).encode(), on_rerun_change=lambda: None)


@cache
def _build_chart_bundle() -> bytes:
    """Concatenate plotly.js and assets/chart/*.js, and gzip the result."""
    chart_code = b"\n".join(file.read_bytes() for file in sorted(ASSETS_DIRECTORY.glob("chart/*.js")))
    script = b'%s\n;(() => {\n%s\n})();\ndispatchEvent(new Event("gda-loaded"));' % (build_plotly_bundle(), chart_code)
    return gzip.compress(script, compresslevel=6, mtime=0)
