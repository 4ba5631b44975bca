"""Saving a figure for print, with no browser.

A figure is defined once, for the screen. This redraws what Bokeh or Plotly would show in
Matplotlib, mark for mark.
"""

import math
import os
from copy import deepcopy
from pathlib import Path
from textwrap import fill
from typing import Any

import holoviews as hv
import numpy as np
from bokeh import models
from bokeh.models.annotations.geometry import Span
from bokeh.models.annotations.legends import ColorBar
from matplotlib import rc_context
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from workbench.errors import WorkbenchError
from workbench.plots._marks import Marks, factor_name, plain
from workbench.plots.html import is_plotly
from workbench.support.files import replacing

__all__ = ["as_matplotlib", "save_figure"]

FORMATS = ("pdf", "svg", "png")
COLUMN_MM = 90  # A two-column journal's column is this wide, and 190 mm spans both.
MM_PER_PIXEL = 0.17  # At one column's width, a pixel of height on the screen prints this high.
LETTERS_PER_INCH = 16  # This many letters of a legend fit an inch, with room for the axis.
_STYLE: Any = {
    "font.size": 7,
    "axes.titlesize": 8,
    "axes.titleweight": "bold",
    "axes.linewidth": 0.5,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#ECEEF1",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.fonttype": "none",
}
_SYMBOLS_3D = {"circle": "o", "square": "s", "diamond": "D", "cross": "P", "x": "X"}


def save_figure(
    figure: Any,
    path: str | os.PathLike[str],
    *,
    width: float = COLUMN_MM,
    height: float | None = None,
    dpi: int = 600,
) -> None:
    """Write a figure as PDF, SVG or PNG, by the path's ending. A file there is replaced.

    Parameters
    ----------
    figure
        Any figure that the workbench draws, one of hvplot's, or a Matplotlib figure or its axes.
    path
        The file to write.
    width, height
        In millimetres. The default width is a journal's column, and the text is 7 pt at any size.
    dpi
        For a PNG, and for any image within a PDF or SVG.
    """
    path = Path(path).expanduser()
    kind = path.suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise WorkbenchError(f"{path.name} must end in .pdf, .svg or .png.")
    page = as_matplotlib(figure, width=width, height=height)
    try:
        with rc_context(_STYLE), replacing(path) as draft:
            page.savefig(draft, format=kind, dpi=dpi)
    except OSError as error:
        raise WorkbenchError(f"{path} cannot be written ({error.strerror}).") from error


def as_matplotlib(figure: Any, *, width: float = COLUMN_MM, height: float | None = None) -> Figure:
    """Return the figure as Matplotlib's, to change before you save it. Sizes are in mm."""
    if not all(20 <= size <= 1000 for size in (width, height or width)):
        raise WorkbenchError("Give the width and height in millimetres, from 20 to 1000.")
    if isinstance(original := getattr(figure, "figure", None), Figure):
        page = deepcopy(original)  # The user's own keeps its size.
        page.set_size_inches(
            np.array([width, height or width * original.get_figheight() / original.get_figwidth()])
            / 25.4
        )
        for text in page.findobj(Text):
            text.set_fontsize(_STYLE["font.size"])
        page.set_layout_engine(original.get_layout_engine() or "tight")
        return page
    with rc_context(_STYLE):
        page = Figure((width / 25.4, 1), layout="constrained")
        if is_plotly(figure):
            pixels = _scene(figure, page)
        elif isinstance(figure, hv.core.Dimensioned):
            pixels = _panels(hv.render(figure, backend="bokeh"), page)
        else:
            raise WorkbenchError(f"A {type(figure).__name__} is no figure of the workbench.")
    usual = pixels * MM_PER_PIXEL * math.sqrt(width / COLUMN_MM)
    page.set_figheight((height or usual) / 25.4)
    for axes in page.axes:  # A label that is longer than its panel takes more lines.
        wide, high = axes.get_position().size * page.get_size_inches() * LETTERS_PER_INCH
        axes.set_xlabel(fill(axes.get_xlabel(), max(int(wide), 12)))
        axes.set_ylabel(fill(axes.get_ylabel(), max(int(high), 12)))
    return page


def _panels(drawn: Any, page: Figure) -> float:
    """Draw each of Bokeh's plots in its place, and return their height in pixels."""
    cells = drawn.children if isinstance(drawn, models.GridPlot) else [(drawn, 0, 0)]
    heights: dict[int, float] = {}
    for plot, row, *_ in cells:
        if not isinstance(plot, models.Plot):
            raise WorkbenchError("This layout cannot be saved whole; save each of its figures.")
        heights[row] = max(heights.get(row, 0), plot.height or plot.frame_height or 300)
    rows, columns = sorted(heights), sorted({cell[2] for cell in cells})
    grid = page.add_gridspec(len(rows), len(columns), height_ratios=[heights[r] for r in rows])
    for plot, row, column, *_ in cells:
        _panel(plot, page.add_subplot(grid[rows.index(row), columns.index(column)]))
    return sum(heights.values())


def _panel(plot: Any, axes: Any) -> None:
    marks = Marks(plot, axes)
    artists = {renderer: marks.draw(renderer) for renderer in plot.renderers}
    for annotation in plot.center:
        if isinstance(annotation, Span):
            marks.span(annotation)
    for name, axis, grid in zip(
        "xy", (plot.xaxis, plot.yaxis), (plot.xgrid, plot.ygrid), strict=True
    ):
        _axis(marks, name, axis[0], grid[0])
    if plot.match_aspect:
        axes.set_aspect("equal")
    for bar in plot.select({"type": ColorBar}):
        shown = axes.figure.colorbar(marks.shades(bar.color_mapper), ax=axes, aspect=30, pad=0.02)
        shown.set_label(plain(bar.title))
    items = [item for legend in plot.legend if legend.visible for item in legend.items]
    named = [pair for item in items for pair in marks.legend_entries(item, artists)]
    room = axes.figure.get_figwidth() * LETTERS_PER_INCH
    columns = max(int(room / (max((len(label) for _, label in named), default=0) + 5)), 1)
    if named:
        look = {"columnspacing": 1, "handletextpad": 0.4, "borderpad": 0, "borderaxespad": 0.3}
        axes.legend(
            *zip(*named, strict=True),
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=columns,
            **look,
        )
    above = 4 + 10.5 * math.ceil(len(named) / columns)  # points
    axes.set_title(plain(plot.title and plot.title.text), loc="left", pad=above, wrap=True)


def _axis(marks: Marks, name: str, source: Any, grid: Any) -> None:
    axes, span = marks.axes, getattr(marks.plot, f"{name}_range")
    axis = getattr(axes, f"{name}axis")
    if isinstance(source, models.LogAxis):
        axes.set(**{f"{name}scale": "log"})
    elif isinstance(source, models.DatetimeAxis):
        axis.set_major_locator(dates := AutoDateLocator(minticks=3, maxticks=6))
        axis.set_major_formatter(ConciseDateFormatter(dates))
    else:
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=3))
    if isinstance(span, models.FactorRange):
        axis.set_ticks(
            marks.places(name, span.factors), [plain(factor_name(f)) for f in span.factors]
        )
        axes.set(**{f"{name}lim": (0, len(span.factors))})
    else:
        if isinstance(source.ticker, models.FixedTicker):
            ticks, words = source.ticker.ticks, source.major_label_overrides
            axis.set_ticks(ticks, [plain(words.get(tick, f"{tick:g}")) for tick in ticks])
        ends = marks.places(name, [span.start, span.end])
        if all(map(math.isfinite, ends)):
            axes.set(**{f"{name}lim": ends})
    if isinstance(turn := source.major_label_orientation, float) and turn:
        for label in axis.get_ticklabels():
            label.set(rotation=math.degrees(turn), ha="right", rotation_mode="anchor")
    axis.set_label_text(plain(source.axis_label))
    axis.grid(grid.visible and grid.grid_line_color is not None)
    axis.set_visible(source.visible)
    axes.spines["bottom" if name == "x" else "left"].set_visible(source.visible)


def _scene(figure: Any, page: Figure) -> float:
    """Draw Plotly's points and surfaces in three dimensions, and return the height in pixels."""
    axes: Any = page.add_subplot(projection="3d", computed_zorder=False)
    for trace in figure.data:
        if trace.type == "surface":
            look = {"color": trace.colorscale[0][1], "alpha": trace.opacity, "shade": False}
            axes.plot_surface(trace.x[None, :], trace.y[:, None], trace.z, **look)
        elif trace.type == "scatter3d":
            look = {"color": trace.marker.color, "marker": _SYMBOLS_3D.get(trace.marker.symbol)}
            axes.scatter(trace.x, trace.y, trace.z, s=5, lw=0, label=plain(trace.name), **look)
        else:
            raise WorkbenchError(f"Plotly's {trace.type} cannot be saved; use its own write_image.")
    scene = figure.layout.scene
    for name in "xyz":
        axis = getattr(axes, f"{name}axis")
        axis.set_label_text(plain(scene[f"{name}axis"].title.text))
        axis.set_major_locator(MaxNLocator(3))
    if (eye := scene.camera.eye).x is not None:
        up = math.atan2(eye.z, math.hypot(eye.x, eye.y))
        axes.view_init(math.degrees(up), math.degrees(math.atan2(eye.y, eye.x)))
    axes.set_box_aspect(None, zoom=0.9)
    title = (figure.layout.title.text or "").partition("</b>")[0].removeprefix("<b>")
    page.suptitle(plain(title), x=0.02, ha="left", size=8, weight="bold")
    page.legend(loc="outside lower center", ncols=4, markerscale=2)
    return figure.layout.height or 440
