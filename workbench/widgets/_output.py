"""Showing results, in JupyterLab and in a headless run."""

from typing import Any

import holoviews as hv
from IPython.display import HTML, display

from workbench.plots.frontend import headless
from workbench.plots.html import as_html, is_plotly


def show(*items: Any) -> None:
    """Display figures, tables and sentences. Text is never read as markup; None is skipped."""
    for item in items:
        if not headless() if is_plotly(item) else hasattr(item, "_ipython_display_"):
            display(item)
        elif _is_dynamic(item) and not headless():
            from workbench.widgets._live import connected

            display(connected(item))
        elif item is not None:
            display(HTML(as_html(item)))


def _is_dynamic(item: Any) -> bool:
    return isinstance(item, hv.core.Dimensioned) and bool(item.traverse(specs=[hv.DynamicMap]))
