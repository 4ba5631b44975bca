"""One look for every figure."""

import math
from typing import Any

import holoviews as hv
from bokeh.themes import Theme

from workbench.pages import COLOURS, INK, SERIES
from workbench.plots.frontend import load_hvplot
from workbench.plots.patches import drop_widths
from workbench.verdicts import MILD, SEVERE

__all__ = ["grade_lines", "styled"]

load_hvplot()

FONT = "system-ui, sans-serif"
_TEXT = {"font": FONT, "font_style": "normal", "color": INK}


def _text(part: str, size: int) -> dict[str, str]:
    prefix = f"{part}_" if part else ""
    return {f"{prefix}text_{k}": v for k, v in {**_TEXT, "font_size": f"{size}px"}.items()}


THEME = Theme(
    json={
        "attrs": {
            "Plot": {"outline_line_color": None},
            "Toolbar": {"logo": None, "autohide": True},
            "Title": _text("", 14) | {"text_font_style": "bold"},
            "Axis": _text("axis_label", 13)
            | _text("major_label", 12)
            | {"axis_line_color": "#B8BDC4", "major_tick_line_color": "#B8BDC4"}
            | {"minor_tick_line_color": None},
            "Grid": {"grid_line_color": "#ECEEF1"},
            "Legend": _text("label", 12) | _text("title", 12) | {"border_line_color": None},
            "ColorBar": _text("title", 12) | _text("major_label", 11),
        }
    }
)
hv.renderer("bokeh").param.update(theme=THEME, webgl=False)
hv.Cycle.default_cycles["default_colors"] = list(SERIES)
hv.opts.defaults(
    *(kind(color=hv.Cycle()) for kind in (hv.opts.Curve, hv.opts.Scatter, hv.opts.Points)),
    *(kind(color=hv.Cycle()) for kind in (hv.opts.Bars, hv.opts.Area, hv.opts.Histogram)),
)
LEGEND_HEIGHT = 20  # Each row of a legend takes this many pixels.
LEGEND_COLUMNS = 4  # This many entries fit side by side on a phone.


def styled(figure: Any, *, height: int = 320, **options: Any) -> Any:
    """Give an element or overlay the page's width, a grid, and its legend above the data.

    The wheel scrolls the page until the reader picks the zoom tool. `options` are HoloViews'.
    """
    shared: dict[str, Any] = {"responsive": True, "height": height, "show_grid": True}
    shared |= {"active_tools": [], "toolbar": "above"}
    if isinstance(figure, hv.Overlay | hv.NdOverlay):
        named = len({part.label for part in figure.traverse(specs=[hv.Element])} - {""})
        rows = math.ceil(named / LEGEND_COLUMNS) or 1
        legend = {"location": "left", "margin": 2} | ({"nrows": rows} if rows > 1 else {})
        shared |= {"legend_position": "top", "legend_opts": legend}
        shared["height"] = height + LEGEND_HEIGHT * (rows + 1)
    drop_widths(figure)
    return figure.opts(**shared | options)


def grade_lines(*edges: float) -> list[Any]:
    """Return a dashed line across a figure at the value where mild begins, and then severe."""
    lines = []
    for grade, level in zip((MILD, SEVERE), edges, strict=False):
        look = {"color": COLOURS[grade], "line_dash": "dashed", "line_width": 1.5}
        # A line across has no entry in a legend, so an empty curve stands for it there.
        entry = hv.Curve([(math.nan, math.nan)], label=f"{grade} begins")
        lines += [hv.HLine(level).opts(**look), entry.opts(**look)]
    return lines
