"""Waveforms, spectra and spectrograms, still or live, thinned so that no peak is lost."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench.pages import INK, SERIES
from workbench.plots.frontend import headless
from workbench.plots.theme import styled

if TYPE_CHECKING:
    from workbench.recording import Recording
    from workbench.signals.spectra import Spectrogram, Spectrum

__all__ = ["plot_signals", "plot_spectrogram", "plot_spectrum", "thin"]

POINTS = 2400  # a minimum and a maximum for each pixel of a wide figure
MOST_PANELS = 8
# The axis stops at this share of the highest peak, below any converter's noise.
SPECTRUM_DEPTH = 1e-7
SPECTROGRAM_DEPTH_DB = 100
Range = tuple[float, float] | None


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
        "xlabel": "Order" if spectrum.angular else "Frequency (Hz)",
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
    label = "Turns" if channel.angular else "Time (s)"
    axes: dict[str, Any] = {"xlabel": label if channel.rate else "Sample"}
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
