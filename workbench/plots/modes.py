"""Modes beside their spectra, the Hilbert spectrum, and the figures of the ensemble study.

Curves are stacked as rows of one plot, since a browser and a report pay by the plot.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import holoviews as hv
import numpy as np

from workbench.decompose import Hilbert, Modes
from workbench.pages import COLOURS, INK, SERIES
from workbench.plots.signals import thin
from workbench.plots.theme import styled

if TYPE_CHECKING:
    from workbench.decompose.study import EnsembleComparison

__all__ = ["hilbert_spectrum", "modes_and_spectra", "recovered_bursts"]

POINTS = 900  # Each row is thinned to this many points.
ROW_PIXELS, FRAME_PIXELS = 46, 90
FILL = 0.9  # A curve fills this share of its row's height.
DEPTH_DB = 40  # The Hilbert spectrum's colour scale spans this range.


class _Row(NamedTuple):
    label: str
    colour: str
    x: np.ndarray
    y: np.ndarray  # from -0.5 to 0.5


def modes_and_spectra(
    modes: Modes | Mapping[str, Modes], rate: float | Mapping[str, float], *, title: str = ""
) -> hv.Layout:
    """Draw each mode in a row, with its amplitude spectrum beside it.

    Each mode fills its row, and its spectrum is labelled with its energy ratio. Given several named
    decompositions, such as one for each wear state, modes of the same number share a scale.
    """
    named = {"": modes} if isinstance(modes, Modes) else modes
    rates = rate if isinstance(rate, Mapping) else dict.fromkeys(named, rate)
    spectra = {name: each.spectra(rates[name]) for name, each in named.items()}
    ratios = {name: each.energy_ratios() for name, each in named.items()}
    colours = {name: COLOURS.get(name, SERIES[i % len(SERIES)]) for i, name in enumerate(named)}
    waves, lines = [], []
    for k in range(max((len(each.imfs) for each in named.values()), default=0)):
        names = [name for name in named if k < len(named[name].imfs)]
        swing = 2 * max(np.abs(named[name].imfs[k]).max() for name in names)
        peak = max(spectra[name][1][k].max() for name in names)
        for name in names:
            mode, (hz, amplitudes) = named[name].imfs[k], spectra[name]
            label = f"Mode {k + 1}\n{name}".strip()
            waves.append(
                _Row(label, colours[name], np.arange(len(mode)) / rates[name], mode / swing)
            )
            share = f"{100 * ratios[name][k]:.3g} %"
            lines.append(_Row(share, colours[name], hz, amplitudes[k] / peak - 0.5))
    left = _stack(waves, "Time (s)", ylabel="", title=title or "Modes")
    right = _stack(lines, "Frequency (Hz)", ylabel="Energy ratio", title="Spectra")
    return (left + right).cols(2).opts(shared_axes=False, sizing_mode="stretch_width")


def hilbert_spectrum(
    hilbert: Hilbert, *, bins: int, band_hz: tuple[float, float] | None, title: str = ""
) -> hv.Layout:
    """Draw amplitude against time and frequency, in dB, above the marginal spectrum."""
    seconds, hz, amplitude = hilbert.spectrum(bins=bins, band_hz=band_hz)
    level = 20 * np.log10(np.maximum(amplitude / (amplitude.max() or 1), 10 ** (-DEPTH_DB / 20)))
    half_bin = (hz[1] - hz[0]) / 2
    bounds = (0, hz[0] - half_bin, seconds[0] + seconds[-1], hz[-1] + half_bin)
    image = hv.Image(level[::-1].astype(np.float32), ["seconds", "hz"], "level", bounds=bounds)
    picture = styled(
        image,
        cmap="viridis",
        clim=(-DEPTH_DB, 0),
        colorbar=True,
        clabel="dB from the peak",
        xlabel="Time (s)",
        ylabel="Frequency (Hz)",
        title=title or "Hilbert spectrum",
    )
    marginal = styled(
        hv.Curve(hilbert.marginal(bins=bins, band_hz=band_hz), "hz", "amplitude"),
        color=INK,
        line_width=1,
        height=220,
        xlabel="Frequency (Hz)",
        ylabel="Mean amplitude",
        title="Marginal spectrum",
    )
    return (picture + marginal).cols(1).opts(shared_axes=False, sizing_mode="stretch_width")


def recovered_bursts(comparison: "EnsembleComparison") -> Any:
    """Draw a made-up signal, its bursts, and the mode in which each method found them."""
    curves = comparison.bursts
    swing = 2 * curves.drop(columns=["signal", "EMD"]).abs().max(axis=None)
    rows = [
        _Row(
            name.replace(" in ", "\nin "),
            SERIES[1] if name == "its bursts" else INK,
            curves.index.to_numpy(),
            curve.to_numpy() / max(swing, 2 * curve.abs().max()),
        )
        for name, curve in curves.items()
    ]
    return _stack(rows, "Sample", ylabel="", title="The mode that holds the bursts")


def _stack(rows: Sequence[_Row], xlabel: str, **options: Any) -> Any:
    paths = []
    for place, row in enumerate(rows):
        x, y = np.array(thin(row.x, FILL * row.y - place, POINTS), np.float32)
        paths.append({xlabel: x, "row": y, "colour": row.colour})
    figure = hv.Contours(paths, [xlabel, "row"], "colour")
    look: dict[str, Any] = {
        "color": "colour",
        "line_width": 1,
        "show_legend": False,
        "shared_axes": False,
    }
    axis: dict[str, Any] = {
        "yticks": [(-place, row.label) for place, row in enumerate(rows)] or None,
        "ylim": (0.4 - max(len(rows), 1), 0.6),
        "height": FRAME_PIXELS + ROW_PIXELS * max(len(rows), 2),
        "xticks": 3,
        "padding": 0,
    }
    return styled(figure, **look | axis | options)
