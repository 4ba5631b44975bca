"""The look of every page: its colours, tables and HTML templates, which escape all text."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from workbench.verdicts import CANNOT_TELL, ERROR, HEALTHY, MILD, SEVERE

__all__ = ["html_table", "render", "scripts_for"]

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness. A mark
# always goes with a verdict's colour.
COLOURS = {
    HEALTHY: "#0072B2",
    MILD: "#E69F00",
    SEVERE: "#D55E00",
    CANNOT_TELL: "#8A8F98",
    ERROR: "#CC79A7",
}
MARKERS = {
    HEALTHY: "circle",
    MILD: "triangle",
    SEVERE: "square",
    CANNOT_TELL: "diamond",
    ERROR: "x",
}
SYMBOLS = {HEALTHY: "●", MILD: "▲", SEVERE: "■", CANNOT_TELL: "◆", ERROR: "✕"}

INK = "#33383F"
# For series that are not verdicts, so none of them is a verdict's colour.
SERIES = (INK, "#009E73", "#56B4E9", "#882255", "#999933", "#332288", "#44AA99", "#AA4499")

_TEMPLATES = Environment(
    loader=PackageLoader(__name__, "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def html_table(table: pd.DataFrame, rows: int = 60) -> str:
    """Return escaped HTML, with four figures to a number and only the ends of a long table."""
    numbered = pd.api.types.is_integer_dtype(table.index) and table.index.name is None
    if table.index.name and table.columns.nlevels == 1:  # or its name takes a row of its own
        table = table.rename_axis(index=None, columns=table.index.name)
    with pd.option_context("display.max_colwidth", None):
        wide = {name: "24em" for name in table.columns if name == "reason"}
        html = table.to_html(
            col_space=wide,
            index=not numbered,
            max_rows=rows,
            na_rep="",
            float_format=_number,
            border=0,
        )
    return f'<div class="table" style="overflow-x:auto">{html}</div>'


def _number(value: float) -> str:
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def scripts_for(body: str) -> Iterator[str]:
    """Yield the drawing libraries that a page uses, so that it needs no network."""
    if "Bokeh.embed" in body:
        from bokeh.resources import Resources

        yield from Resources("inline", components=["bokeh"], log_level="warn").js_raw
    if "Plotly.newPlot" in body:
        from plotly.offline import get_plotlyjs

        yield get_plotlyjs()


_TEMPLATES.globals.update(
    colours=COLOURS, symbols=SYMBOLS, now=datetime.now, scripts_for=scripts_for
)


def render(template: str, **values: Any) -> str:
    """Fill in the template of this name."""
    return _TEMPLATES.get_template(f"{template}.html").render(values)
