"""The recorder's figures of a stream's last moments."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
from bokeh.document import Document
from bokeh.models import CustomJS, DataRange1d

from workbench.pages import INK
from workbench.plots.signals import SPECTRUM_DEPTH, thin
from workbench.plots.theme import THEME, styled
from workbench.recording import Recording
from workbench.signals.spectra import SHORTEST_FRAME, spectrum

__all__ = ["LivePlots"]

LIVE_POINTS = 1000
TRACE_SECONDS = 0.2  # ten cycles of the mains
FEWEST_TRACED = 200


class LivePlots:
    """Two Bokeh figures. `show` replaces only their data, which costs far less than a redraw."""

    def __init__(self) -> None:
        self.trace = _figure(xlabel="Time before now (s)")
        self.spectrum = _figure(xlabel="Frequency (Hz)", logy=True)
        receipt = "requestAnimationFrame(() => { cb_obj.tags = [Date.now()] })"
        self._data = self.trace.renderers[0].data_source
        self._data.js_on_change("data", CustomJS(code=receipt))

    @property
    def receipt(self) -> list:
        """A value that changes each time that the browser has drawn a trace."""
        return list(self._data.tags)

    def show(self, channel: Recording) -> None:
        """Draw one channel's last moments. No line and no spectrum crosses a gap."""
        count = max(round(TRACE_SECONDS * channel.require_rate()), FEWEST_TRACED)
        last = channel.rows(max(0, len(channel) - count), len(channel))
        index, values = thin(np.arange(len(last)), last.samples[0], LIVE_POINTS)
        seconds = last.time_at(index) - last.time_at(len(last) - 1)
        breaks = np.searchsorted(index, [gap.index for gap in last.gaps]).astype(int)
        unit = f" ({channel.units[0]})" if channel.units[0] else ""
        seconds, values = np.insert(seconds, breaks, np.nan), np.insert(values, breaks, np.nan)
        _draw(self.trace, seconds, values, channel.channels[0] + unit)
        longest = max(channel.segments(), key=len)
        if len(longest) >= SHORTEST_FRAME and np.isfinite(longest.samples).all():
            found = spectrum(longest)
            hz, amplitude = thin(found.hz[1:], found.amplitude[0, 1:], LIVE_POINTS)
            floor = SPECTRUM_DEPTH * (amplitude.max() or 1)
            _draw(self.spectrum, hz, np.maximum(amplitude, floor), "Amplitude" + unit)
        else:
            _draw(self.spectrum, np.empty(0), np.empty(0), "")


def _figure(**options: Any) -> Any:
    line = pd.DataFrame({"x": [0.0, 1.0], "y": [1.0, 2.0]}).hvplot.line(
        x="x", y="y", color=INK, line_width=1, hover=False
    )
    figure = hv.render(styled(line, height=230, ylabel="", shared_axes=False, **options))
    # Unlike HoloViews' fixed ranges, these follow the data until the reader zooms.
    figure.x_range = DataRange1d(range_padding=0, syncable=False)
    figure.y_range = DataRange1d(syncable=False)
    _draw(figure, np.empty(0), np.empty(0), "")
    Document(theme=THEME).add_root(figure)
    return figure


def _draw(figure: Any, x: np.ndarray, y: np.ndarray, title: str) -> None:
    figure.renderers[0].data_source.data = {"x": x.astype("f4"), "y": y.astype("f4")}
    figure.yaxis.axis_label = title
