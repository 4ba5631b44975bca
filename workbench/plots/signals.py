"""Waveforms, spectra and spectrograms, still or live, thinned so that no peak is lost."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
from bokeh.document import Document
from bokeh.models import CustomJS, DataRange1d

from workbench._pages import INK, SERIES
from workbench.plots._frontend import headless
from workbench.plots.theme import THEME, styled
from workbench.recording import Recording
from workbench.spectra import SHORTEST_FRAME, Spectrogram, Spectrum, spectrum

__all__ = ["LivePlots", "plot_signals", "plot_spectrogram", "plot_spectrum", "thin"]

POINTS = 2400  # a minimum and a maximum for each pixel of a wide figure
MOST_PANELS = 8
SPECTRUM_DEPTH = 1e-7  # of the highest peak: below any converter's noise
SPECTROGRAM_DEPTH_DB = 100
Range = tuple[float, float] | None

LIVE_POINTS = 1000
TRACE_SECONDS = 0.2  # ten cycles of the mains
FEWEST_TRACED = 200


def thin(x: np.ndarray, y: np.ndarray, points: int = POINTS) -> tuple[np.ndarray, np.ndarray]:
    """Return about `points` of a curve: its ends, and each bin's lowest and highest sample."""
    kept = _extremes(np.asarray(y), points)
    return np.asarray(x)[kept], np.asarray(y)[kept]


def plot_signals(recording: Recording, **options: Any) -> Any:
    """Draw a panel for each of the first channels. A live notebook thins it anew on zoom."""
    names = recording.channels[:MOST_PANELS]
    options = {"height": 260 if len(names) == 1 else 200} | options
    draws = [partial(_waveform, recording[name], options) for name in names]
    return _column([_zoomable(draw, len(recording) > POINTS) for draw in draws], recording)


def plot_spectrum(
    spectrum: Spectrum,
    *,
    mark_hz: Iterable[float] = (),
    band_hz: Range = None,
    **options: Any,
) -> Any:
    """Draw the first channels' amplitudes on one logarithmic axis."""
    units = set(spectrum.units[:MOST_PANELS])
    shared = units.pop() if len(units) == 1 else None
    floor = SPECTRUM_DEPTH * (spectrum.amplitude[:MOST_PANELS].max(axis=1, keepdims=True) + 1e-30)
    amplitudes = np.maximum(spectrum.amplitude[:MOST_PANELS], floor)
    places = mark_hz.values() if isinstance(mark_hz, Mapping) else mark_hz
    marks = [hv.VLines(list(places)).opts(color=SERIES[3], line_dash="dashed", line_width=1)]
    axes: dict[str, Any] = {
        "xlabel": "Frequency (Hz)",
        "ylabel": _titled("Amplitude", shared or ""),
        "logy": True,
    }

    def draw(x_range: Range = None) -> Any:
        first, stop = np.searchsorted(spectrum.hz, x_range or band_hz or (0, np.inf))
        part = slice(max(first - 1, 1), stop + 1)
        curves = [
            _line(*thin(spectrum.hz[part], amplitude[part]), "hz", "amplitude", colour).relabel(
                name if shared is not None else _titled(name, unit)
            )
            for name, unit, amplitude, colour in zip(
                spectrum.channels, spectrum.units, amplitudes, SERIES, strict=False
            )
        ]
        legend = {"show_legend": len(curves) > 1, "title": "", "shared_axes": False}
        return styled(hv.Overlay(curves + marks), **{**axes, **legend, **options})

    return _zoomable(draw, len(spectrum.hz) > POINTS)


def plot_spectrogram(spectrogram: Spectrogram, **options: Any) -> Any:
    """Draw a panel for each of the first channels, in dB against its own highest value."""
    panels, names = [], spectrogram.channels[:MOST_PANELS]
    for name, amplitude in zip(names, spectrogram.amplitude, strict=False):
        relative = amplitude / (np.nanmax(amplitude) or 1)
        level = 20 * np.log10(np.maximum(relative, 10 ** (-SPECTROGRAM_DEPTH_DB / 20)))
        grid = (spectrogram.seconds, spectrogram.hz, level.astype(np.float32))
        image = hv.Image(grid, ["seconds", "frequency"], "level")
        look: dict[str, Any] = {
            "cmap": "viridis",
            "colorbar": True,
            "clabel": "dB from the peak",
            "height": 260,
        }
        look |= {"xlabel": "Time (s)", "ylabel": "Frequency (Hz)", "title": name}
        panels.append(styled(image, **look | options))
    return _column(panels, spectrogram)


def _waveform(channel: Recording, options: dict[str, Any], x_range: Range = None) -> Any:
    first, stop = 0, len(channel)
    if x_range:
        low, high = (channel.index_at(edge) if channel.rate else int(edge) for edge in x_range)
        first, stop = int(np.clip(low - 2, 0, stop - 1)), int(np.clip(high + 1, 1, stop))
    index = first + _extremes(channel.samples[0, first:stop], POINTS)
    x, y = channel.time_at(index) if channel.rate else index + 1, channel.samples[0, index]
    # A NaN lifts the pen, so that no line is drawn across a gap.
    breaks = np.unique(np.searchsorted(index, [g.index for g in channel.gaps if g.index < stop]))
    breaks = breaks.astype(int)
    x, y = np.insert(x, breaks, x[breaks]), np.insert(y, breaks, np.nan)
    # Axes are linked by name: each recording's panels share time, and never their values.
    along = f"{'seconds' if channel.rate else 'sample'} in {channel.origin}"
    curve = _line(x, y, along, f"{channel.channels[0]} value", INK)
    axes: dict[str, Any] = {"xlabel": "Time (s)" if channel.rate else "Sample"}
    axes["ylabel"] = _titled(*channel.channels, *channel.units)
    return styled(curve, **axes | options)


def _line(x: np.ndarray, y: np.ndarray, x_name: str, y_name: str, colour: str) -> Any:
    table = pd.DataFrame({x_name: x, y_name: np.where(np.isfinite(y), y, np.nan)})
    return table.hvplot.line(x=x_name, y=y_name, color=colour, line_width=1, hover=False)


def _extremes(y: np.ndarray, points: int) -> np.ndarray:
    if len(y) <= points:
        return np.arange(len(y))
    width = -(-len(y) // max(1, points // 2))
    whole = len(y) - len(y) % width
    kept = [np.array([0, len(y) - 1])]
    for first, bins in ((0, y[:whole].reshape(-1, width)), (whole, y[None, whole:])):
        if bins.size:
            starts = first + width * np.arange(len(bins))
            low, high = bins.argmin(axis=1), bins.argmax(axis=1)
            # argmin stops at a NaN. Keep that, to show the hole, and the bin's true extremes too.
            holed = ~np.isfinite(y[starts + low] + y[starts + high])
            finite = np.isfinite(bins[holed])
            kept += [starts + low, starts + high]
            kept.append(starts[holed] + np.where(finite, bins[holed], np.inf).argmin(axis=1))
            kept.append(starts[holed] + np.where(finite, bins[holed], -np.inf).argmax(axis=1))
    return np.unique(np.concatenate(kept))


def _zoomable(draw: Callable[..., Any], thinned: bool) -> Any:
    live = thinned and not headless()
    return hv.DynamicMap(draw, streams=[hv.streams.RangeX()]) if live else draw()


def _column(panels: list[Any], source: Recording | Spectrogram) -> Any:
    if len(panels) == 1:
        return panels[0]
    total = len(source.channels)
    title = f"The first {len(panels)} of {total} channels" if total > len(panels) else ""
    return hv.Layout(panels).cols(1).opts(title=title, sizing_mode="stretch_width")


def _titled(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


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
