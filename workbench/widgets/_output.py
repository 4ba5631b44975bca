"""Showing results, in JupyterLab and in a headless run."""

import re
from typing import Any

import holoviews as hv
from IPython.display import HTML, display

from workbench.plots.frontend import headless
from workbench.plots.html import as_html, is_plotly
from workbench.widgets._stale import provenance
from workbench.widgets._state import state

_CONTROLS = {"channel": "Channels", "rate": "Rate", "speed": "Speed", "model": "Model"}
# A saved notebook keeps no controls. This line shows wherever they have not come to life.
_RERUN = (
    "<style>.jp-OutputArea:has(.workbench-live) .workbench-rerun {display: none}</style>"
    '<div class="workbench-rerun">To bring the controls back, choose Run ▸ Run All Cells.</div>'
)


def show(*items: Any) -> None:
    """Display figures, tables and sentences. Text is never read as markup; None is skipped."""
    if not headless():
        provenance().mark_cell()
        items = tuple(map(in_the_notebooks_words, items))
    for item in items:
        if not headless() if is_plotly(item) else hasattr(item, "_ipython_display_"):
            display(item)
        elif _is_dynamic(item) and not headless():
            from workbench.widgets._live import connected

            display(connected(item))
        elif item is not None:
            display(HTML(as_html(item)))


def show_controls(box: Any, metadata: dict[str, Any] | None = None) -> Any:
    """Display a widget and its stand-in, and return what renews the stand-in's metadata."""
    place = display({"text/html": _RERUN}, metadata=metadata or {}, raw=True, display_id=True)
    display(box.add_class("workbench-live"))
    return lambda metadata: place.update({"text/html": _RERUN}, metadata=metadata, raw=True)


def in_the_notebooks_words(text: Any) -> Any:
    """Name the notebook's controls and parameters where a text names the command line's options."""

    def setting(found: re.Match[str]) -> str:
        name, value = found[1], found[2]
        value = value if re.fullmatch(r"[-\d.]+", value) else f"'{value}'"
        code = (
            f"{name} = {value}"
            if name in state().parameters
            else f"settings = {{'{name}': {value}}}"
        )
        return f"{code} in the parameters cell"

    if not isinstance(text, str):
        return text
    return re.sub(
        rf"--({'|'.join(_CONTROLS)})\b( \w+=NAME|, rate=)?",
        lambda found: f"the picker's {_CONTROLS[found[1]]} box",
        re.sub(r"(?<!\S)-p (\w+)=([\w./-]*\w)", setting, text),
    )


def _is_dynamic(item: Any) -> bool:
    return isinstance(item, hv.core.Dimensioned) and bool(item.traverse(specs=[hv.DynamicMap]))
