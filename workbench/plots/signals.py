"""Waveforms, spectra and spectrograms, still or live, thinned so that no peak is lost."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import holoviews as hv
import numpy as np
from bokeh.models import HoverTool

from workbench.pages import INK, SERIES
from workbench.plots.frontend import headless
from workbench.plots.theme import styled

if TYPE_CHECKING:
    from workbench.recording import Recording
    from workbench.signals.kurtogram import Kurtogram
    from workbench.signals.periods import Cepstrum
    from workbench.signals.spectra import Spectrogram, Spectrum

__all__ = [
    *("Trace", "below_the_peak", "name_of", "plot_cepstrum", "plot_kurtogram", "plot_signals"),
    *("plot_spectra", "plot_spectrogram", "spectrum_labels", "spectrum_traces", "thin"),
    *("waterfall_ticks", "waveform_trace"),
]

POINTS = 2400  # a minimum and a maximum for each pixel of a wide figure
MOST_PANELS = 8
# The axis stops at this share of the highest peak, below any converter's noise.
SPECTRUM_DEPTH = 1e-7
SPECTROGRAM_DEPTH_DB = 100
SHAPE_SAMPLES = 32  # A cepstrum's first values hold the spectrum's shape, and dwarf its peaks.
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


def plot_spectra(
    spectra: Sequence[Spectrum],
    *,
    mark_hz: Iterable[float] = (),
    band_hz: Range = None,
    db: bool = False,
    cpm: bool = False,
    stacked: bool = False,
    **options: Any,
) -> Any:
    """Draw spectra over each other, on a logarithmic axis unless `logy=False`.

    Parameters
    ----------
    mark_hz, band_hz
        Where to draw dashed lines, and what to show, in the spectra's own `hz`.
    db, cpm
        Give the level in dB of 1 unit, and the frequency in cycles a minute.
    stacked
        Draw each above the last, as a waterfall. Otherwise only the first eight channels show.
    """
    places = np.array(list(mark_hz.values() if isinstance(mark_hz, Mapping) else mark_hz), float)
    scale, look = 60 if cpm else 1, {"line_dash": "dashed", "line_width": 1}
    marks = hv.VLines(scale * places).opts(color=SERIES[3], apply_ranges=False, **look)
    xlabel, ylabel = spectrum_labels(spectra, db=db, cpm=cpm)
    axes: dict[str, Any] = {"xlabel": xlabel, "ylabel": ylabel, "logy": not (db or stacked)}
    axes |= {"title": "", "shared_axes": False} | options

    def draw(x_range: Range = None) -> Any:
        band = (x_range[0] / scale, x_range[1] / scale) if x_range else band_hz
        traces = spectrum_traces(spectra, band, db=db, stacked=stacked)
        curves = [
            _line(scale * each.x, each.y, "hz", "amplitude", each.name, axes) for each in traces
        ]
        whole: dict[str, Any] = {"show_legend": len(curves) > 1 and not stacked}
        if stacked:
            curves = [curve.opts(color=INK) for curve in curves]
            whole |= {"yticks": [*waterfall_ticks(traces).items()], "ylabel": "", "height": 420}
        return styled(hv.Overlay([*curves, marks]), **axes | whole | options)

    return _zoomable(draw, max(len(each.hz) for each in spectra) > POINTS)


class Trace(NamedTuple):
    """One thinned curve, which has been raised by `offset` in a waterfall."""

    name: str
    x: np.ndarray
    y: np.ndarray
    offset: float = 0.0


def spectrum_labels(spectra: Sequence[Spectrum], *, db: bool, cpm: bool) -> tuple[str, str]:
    """Return the titles of the two axes."""
    units = {unit for each in spectra for unit in each.units}
    unit = units.pop() if len(units) == 1 else ""
    across = "Order" if spectra[0].angular else f"Frequency ({'cpm' if cpm else 'Hz'})"
    return across, (f"dB re 1 {unit}" if unit else "dB") if db else _titled("Amplitude", unit)


def spectrum_traces(
    spectra: Sequence[Spectrum], band: Range, *, db: bool, stacked: bool
) -> list[Trace]:
    """Return each channel's curve within a band. Where bins share a pixel, the highest stands."""
    mixed = len({unit for each in spectra for unit in each.units}) > 1
    traces = []
    for each in spectra:
        first, stop = np.searchsorted(each.hz, band or (0, np.inf))
        part = slice(min(max(first - 1, 1), len(each.hz) - 2), stop + 1)
        for name, unit, amplitude in zip(each.channels, each.units, each.amplitude, strict=True):
            kept = _extremes(amplitude[part], POINTS, lows=False)
            y = np.maximum(amplitude[part][kept], SPECTRUM_DEPTH * amplitude.max() + 1e-30)
            title = name_of(each.origin, _titled(name, unit) if mixed else name)
            traces.append(Trace(title, each.hz[part][kept], 20 * np.log10(y) if db else y))
    if not stacked:
        return traces[:MOST_PANELS]
    # The tallest curve reaches over three of those above it.
    bases = [np.median(each.y) for each in traces]
    step = max(each.y.max() - min(bases) for each in traces) / min(3, len(traces))
    offsets = step * np.arange(len(traces)) - min(bases)
    return [Trace(n, x, y + up, up) for (n, x, y, _), up in zip(traces, offsets, strict=True)]


def waterfall_ticks(traces: Sequence[Trace]) -> dict[float, str]:
    """Return the heights and the names of up to a dozen of a waterfall's curves."""
    some = traces[::-1][:: math.ceil(len(traces) / 12)]
    return {float(each.offset - traces[0].offset): each.name for each in some}


def name_of(origin: str, channel: str) -> str:
    """Return a channel's name in a legend."""
    return f"{origin if len(origin) < 36 else '…' + origin[-32:]}: {channel}".removeprefix(": ")


def plot_spectrogram(spectrogram: Spectrogram, **options: Any) -> Any:
    """Draw a panel for each of the first channels, in dB against its own highest value."""
    along, across = ("Turns", "Order") if spectrogram.angular else ("Time (s)", "Frequency (Hz)")
    look: dict[str, Any] = {"cmap": "viridis", "colorbar": True, "clabel": "dB from the peak"}
    look |= {"height": 260, "tools": ["hover"], "shared_axes": False}
    panels = []
    for name, amplitude in zip(
        spectrogram.channels[:MOST_PANELS], spectrogram.amplitude, strict=False
    ):
        grid = spectrogram.seconds, spectrogram.hz, below_the_peak(amplitude)
        image = hv.Image(grid, [("seconds", along), ("frequency", across)], ("level", "Level (dB)"))
        panels.append(styled(image, **{**look, "title": name, **options}))
    return _column(panels, spectrogram)


def below_the_peak(amplitude: np.ndarray) -> np.ndarray:
    """Return a spectrogram's amplitudes in dB against the highest."""
    relative = amplitude / (np.nanmax(amplitude) or 1)
    return 20 * np.log10(np.maximum(relative, 10 ** (-SPECTROGRAM_DEPTH_DB / 20)), dtype=np.float32)


def plot_kurtogram(kurtogram: Kurtogram, **options: Any) -> Any:
    """Draw each band as a block, coloured by the kurtosis of its most impulsive channel."""
    table = kurtogram.table.groupby(["level", "low_hz", "high_hz"], as_index=False)[
        "kurtosis"
    ].max()
    rows, levels = table["level"].factorize()
    blocks = table["low_hz"], -rows - 0.5, table["high_hz"], -rows + 0.5, table["kurtosis"]
    look: dict[str, Any] = {
        "color": "kurtosis",
        "cmap": "viridis",
        "line_alpha": 0,
        "colorbar": True,
    }
    look |= {"xlabel": "Frequency (Hz)", "ylabel": "Level", "clabel": "Spectral kurtosis"}
    look |= {"yticks": [(-row, f"{level:.2g}") for row, level in enumerate(levels)], "padding": 0}
    look["title"] = "Most impulsive from {:.0f} to {:.0f} Hz".format(*kurtogram.band_hz)
    figure = hv.Rectangles(blocks, ["low_hz", "y0", "high_hz", "y1"], "kurtosis")
    return styled(figure, hover_tooltips=["low_hz", "high_hz", "kurtosis"], **look | options)


def plot_cepstrum(cepstrum: Cepstrum, **options: Any) -> Any:
    """Draw the first channels' cepstra over each other."""
    axes: dict[str, Any] = {
        "xlabel": f"Quefrency ({'turns' if cepstrum.angular else 's'})",
        "ylabel": "Amplitude",
    }
    skipped = min(SHAPE_SAMPLES, len(cepstrum.quefrency) // 2)

    def draw(x_range: Range = None) -> Any:
        first, stop = np.searchsorted(cepstrum.quefrency, x_range or (0, np.inf))
        part = slice(max(first - 1, skipped), stop + 1)
        curves = [
            _line(*thin(cepstrum.quefrency[part], row[part]), "quefrency", "cepstrum", name, axes)
            for name, row in zip(cepstrum.channels[:MOST_PANELS], cepstrum.amplitude, strict=False)
        ]
        return styled(hv.Overlay(curves), show_legend=len(curves) > 1, **axes | options)

    return _zoomable(draw, len(cepstrum.quefrency) > POINTS)


def waveform_trace(channel: Recording, x_range: Range = None) -> Trace:
    """Return a channel's samples within a range of seconds, or of samples if it has no rate."""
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
    return Trace(name_of(channel.origin, *channel.channels), x, np.where(np.isinf(y), np.nan, y))


def _waveform(channel: Recording, options: dict[str, Any], x_range: Range = None) -> Any:
    name, x, y, _ = waveform_trace(channel, x_range)
    label = "Turns" if channel.angular else "Time (s)"
    axes: dict[str, Any] = {"xlabel": label if channel.rate else "Sample", "title": ""}
    axes["ylabel"] = _titled(*channel.channels, *channel.units)
    # Axes are linked by name: each recording's panels share time, and never their values.
    along = f"{'seconds' if channel.rate else 'sample'} in {channel.origin}"
    return _line(x, y, along, f"{channel.channels[0]} value", name, axes | options)


def _line(
    x: np.ndarray, y: np.ndarray, x_name: str, y_name: str, label: str, options: dict[str, Any]
) -> Any:
    """Return a curve that brings its own size, axes and hover into any overlay."""
    curve = hv.Curve((x, y), x_name, y_name, label=label)
    tips = [(options["xlabel"], "$snap_x{0,0[.][0000]}"), (options["ylabel"], "$snap_y")]
    hover = HoverTool(tooltips=tips, mode="vline")
    known = hv.Store.options("bokeh")["Curve"].groups
    allowed = {
        k: v for k, v in options.items() if any(k in g.allowed_keywords for g in known.values())
    }
    look: dict[str, Any] = {"line_width": 1, "tools": [hover]}
    return styled(curve, **look | allowed)


def _extremes(y: np.ndarray, points: int, *, lows: bool = True) -> np.ndarray:
    if len(y) <= points:
        return np.arange(len(y))
    width = -(-len(y) // max(1, points // 2))
    whole = len(y) - len(y) % width
    kept = [np.array([0, len(y) - 1])]
    for first, bins in ((0, y[:whole].reshape(-1, width)), (whole, y[None, whole:])):
        if bins.size:
            starts = first + width * np.arange(len(bins))
            high = bins.argmax(axis=1)
            low = bins.argmin(axis=1) if lows else high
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
