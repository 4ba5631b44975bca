"""Figures, tables and sentences as HTML that needs no kernel."""

from html import escape
from typing import Any

import holoviews as hv
import pandas as pd
from bokeh.embed import components
from bokeh.models import ContinuousAxis, NoOverlap

from workbench.pages import html_table
from workbench.plots.patches import with_patience
from workbench.plots.theme import THEME

__all__ = ["as_html", "is_plotly"]


def is_plotly(item: Any) -> bool:
    """Whether this is a Plotly figure, found out without importing Plotly."""
    return hasattr(item, "to_plotly_json")


def as_html(item: Any) -> str:
    """Return a figure, table or sentence as HTML that needs no kernel."""
    if isinstance(item, hv.core.Dimensioned):
        drawn = hv.render(item.map(lambda live: live[()], hv.DynamicMap, clone=False))
        for axis in drawn.select({"type": ContinuousAxis}):
            if not axis.major_label_overrides:  # named rows and steps keep all their names
                axis.major_label_policy = NoOverlap()  # on a phone
        script, div = components(drawn, theme=THEME)
        return f'<div class="figure">{div}{with_patience(script)}</div>'
    if is_plotly(item):
        config = {"displaylogo": False, "responsive": True}
        return item.to_html(full_html=False, include_plotlyjs=False, config=config)
    if isinstance(item, pd.Series):
        item = item.to_frame()
    if isinstance(item, pd.DataFrame):
        return html_table(item)
    if hasattr(item, "_repr_html_"):
        return item._repr_html_()
    return f"<p>{escape(str(item))}</p>"
