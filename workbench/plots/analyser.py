"""The viewer's live panels.

They are drawn once, and from then on only their data is replaced. HoloViews would take about as
long to update each of them as that takes for all four.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bokeh import models
from bokeh.document import Document
from bokeh.layouts import column
from bokeh.models.annotations.labels import LabelSet
from bokeh.plotting import figure

from workbench.pages import INK, SERIES
from workbench.plots.signals import SPECTROGRAM_DEPTH_DB, Trace, below_the_peak
from workbench.plots.theme import THEME
from workbench.signals.spectra import Spectrogram

__all__ = ["Lines", "Picture", "stack"]

HEIGHT, WATERFALL_HEIGHT = 220, 400
# A reading is worked out from the pointer's place, and from a number that comes with its curve.
_SCALED = (
    "return value ? Number((special_vars.snap_x * value).toPrecision(6)).toString() : 'unknown'"
)
_LOWERED = "return Number((special_vars.snap_y - value).toPrecision(4)).toString()"


def _panel(name: str, x_range: Any) -> Any:
    """Return an empty panel in which dragging zooms along x, and whose y follows the data."""
    tools = "xbox_zoom,xpan,xwheel_zoom,reset"
    plot = figure(name=name, x_range=x_range, tools=tools, active_drag="xbox_zoom", height=HEIGHT)
    plot.update(sizing_mode="stretch_width", toolbar_location="above", min_border_left=70)
    plot.y_range.syncable = False
    return plot


class Lines:
    """Curves with a legend and a hover, and labelled lines across them."""

    def __init__(self, name: str, readings: dict[str, str]) -> None:
        """`readings` gives each heading of the hover, and the column that scales x to it."""
        self.plot = _panel(name, models.Range1d())
        columns = ("xs", "ys", "name", "colour", "offset", *readings.values())
        self._curves = models.ColumnDataSource({key: [] for key in columns})
        self._marks = models.ColumnDataSource({"x": [], "text": [], "colour": []})
        self.plot.vspan(
            "x", line_color="colour", line_dash="dashed", line_alpha=0.5, source=self._marks
        )
        curves = self.plot.multi_line(
            "xs", "ys", color="colour", alpha=0.8, legend_field="name", source=self._curves
        )
        look: dict[str, Any] = {"y_units": "screen", "angle": np.pi / 2, "text_font_size": "11px"}
        self.plot.add_layout(
            LabelSet(
                x="x",
                y=2,
                text="text",
                text_color="colour",
                source=self._marks,
                background_fill_color="white",
                **look,
            )
        )
        tips = [(heading, f"@{key}{{custom}}") for heading, key in readings.items()]
        scripts = dict.fromkeys(readings.values(), _SCALED) | {"offset": _LOWERED}
        self._hover = models.HoverTool(
            renderers=[curves],
            mode="vline",
            tooltips=[("", "@name"), *tips, ("level", "@offset{custom}")],
            formatters={
                f"@{key}": models.CustomJSHover(code=code) for key, code in scripts.items()
            },
        )
        self.plot.add_tools(self._hover)
        self.plot.legend.update(padding=2, spacing=0, margin=2, background_fill_alpha=0.85)

    def show(
        self, traces: Sequence[Trace], ticks: dict[float, str], **readings: Sequence[float]
    ) -> None:
        """Replace the curves. With `ticks` they are a waterfall, which is named along its side."""
        self._curves.data = {
            "xs": [each.x for each in traces],
            "ys": [each.y.astype(np.float32) for each in traces],
            "name": [each.name for each in traces],
            "colour": [INK if ticks else SERIES[at] for at in range(len(traces))],
            "offset": [each.offset for each in traces],
            **readings,
        }
        self.plot.legend.visible = len(traces) > 1 and not ticks
        self.plot.height = WATERFALL_HEIGHT if ticks else HEIGHT
        self._hover.mode = "mouse" if ticks else "vline"
        if ticks or self.plot.yaxis.major_label_overrides:
            ticker = models.FixedTicker(ticks=list(ticks)) if ticks else models.BasicTicker()
            self.plot.yaxis.update(ticker=ticker, major_label_overrides=ticks)

    def mark(self, named: Sequence[tuple[float, str]], cursors: Sequence[float]) -> None:
        """Replace the lines across: the machine's own, and the cursor's."""
        self._marks.data = {
            "x": [*(place for place, _ in named), *cursors],
            "text": [*(name for _, name in named), *[""] * len(cursors)],
            "colour": [SERIES[5]] * len(named) + [SERIES[7]] * len(cursors),
        }


class Picture:
    """A spectrogram, which shares its time axis with another panel."""

    def __init__(self, time: Any) -> None:
        self.plot = _panel("spectrogram", time)
        self.plot.y_range.range_padding = 0
        self._image = models.ColumnDataSource({key: [] for key in ("image", "x", "y", "dw", "dh")})
        shades = models.LinearColorMapper(
            palette="Viridis256", low=-SPECTROGRAM_DEPTH_DB, high=0, low_color="white"
        )
        self.plot.image("image", "x", "y", "dw", "dh", color_mapper=shades, source=self._image)
        tips = [("time (s)", "$x"), ("Hz", "$y"), ("dB from the peak", "@image")]
        self.plot.add_tools(models.HoverTool(tooltips=tips))

    def show(self, found: Spectrogram, start: float) -> None:
        """Replace the picture, whose first sample lies at `start`. It is sent in whole dB."""
        level = np.nan_to_num(below_the_peak(found.amplitude[0]), nan=-127).round().astype(np.int8)
        step, seconds = found.hz[1] - found.hz[0], found.seconds[0] + found.seconds[-1]
        place = {"x": start, "y": found.hz[0] - step / 2, "dw": seconds, "dh": step * len(found.hz)}
        self._image.data = {"image": [level]} | {key: [value] for key, value in place.items()}


def stack(plots: list[Any]) -> Any:
    """Return the panels as one column in a document of its own."""
    root = column(plots, sizing_mode="stretch_width")
    Document(theme=THEME).add_root(root)
    return root
