"""The kurtogram: in which band a signal is most impulsive."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError
from workbench.recording import Recording
from workbench.signals.quality import longest_stretch

__all__ = ["Kurtogram", "kurtogram"]

# The spectrum is cut into each of these numbers of bands: Antoni's tree of halves and thirds.
COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
# With this many samples in a band, the kurtosis of noise scatters by about 0.13.
FEWEST_SAMPLES = 256
ENDS = 0.02  # This share of each end is faded out and then left out, as the cut would be an impact.


@dataclass(frozen=True, eq=False)
class Kurtogram:
    """A `table` with each band's `channel`, `level`, `low_hz`, `high_hz` and `kurtosis`."""

    table: pd.DataFrame

    @property
    def band_hz(self) -> tuple[float, float]:
        """The most impulsive band, in which to take an envelope."""
        low, high = self.table[["low_hz", "high_hz"]].to_numpy()[self.table["kurtosis"].argmax()]
        return float(low), float(high)

    def plot(self, **options: Any) -> Any:
        """Draw the kurtosis of each band at each level. `options` are HoloViews'."""
        from workbench.plots.signals import plot_kurtogram

        return plot_kurtogram(self, **options)


def kurtogram(recording: Recording, *, narrowest_hz: float = 0.0) -> Kurtogram:
    """Return the spectral kurtosis in ever narrower bands of the longest unbroken stretch.

    For a band's complex envelope z, that is mean |z|⁴ / (mean |z|²)² - 2, which is 0 for noise, -1
    for a tone and large for impacts (Antoni, 2007). A band at level k is 1/2^k of the spectrum.
    To take an envelope spectrum in it, ask for bands of at least six times the impacts' rate.
    """
    from scipy import fft

    top, x = recording.require_rate() / 2, longest_stretch(recording).samples
    if x.shape[1] < 2 * FEWEST_SAMPLES:
        raise WorkbenchError(
            f"{recording.origin} has under {2 * FEWEST_SAMPLES} unbroken samples; record more."
        )
    counts = [n for n in COUNTS if n <= x.shape[1] / 2 / FEWEST_SAMPLES and top / n >= narrowest_hz]
    whole = math.lcm(*counts)
    bins = whole * fft.prev_fast_len(x.shape[1] // 2 // whole, real=True)
    x = x[:, : 2 * bins] - x[:, : 2 * bins].mean(axis=1, keepdims=True)
    x = (x / (np.abs(x).max(axis=1, keepdims=True) + 1e-300)).astype(np.float32)
    lines = fft.rfft(x * _faded(2 * bins, ENDS))[:, :bins]
    kurtoses = []
    for count in counts or [1]:
        # A band with sharp edges would ring, and so spread each impact out.
        z = fft.ifft(
            lines.reshape(len(x), count, -1) * _faded(bins // count, 0.1), overwrite_x=True
        )
        ends = math.ceil(ENDS * z.shape[2])
        power = np.square(np.abs(z[..., ends:-ends]))
        power /= power.mean(axis=2, keepdims=True) + np.finfo(np.float32).tiny
        kurtoses.append(np.vecdot(power, power) / power.shape[2] - 2)
    places = [
        (math.log2(n), k * top / n, (k + 1) * top / n) for n in counts or [1] for k in range(n)
    ]
    table = pd.DataFrame(places * len(x), columns=["level", "low_hz", "high_hz"])
    table.insert(0, "channel", np.repeat(recording.channels, len(places)))
    return Kurtogram(table.assign(kurtosis=np.hstack(kurtoses).ravel().astype(float)))


def _faded(size: int, share: float) -> np.ndarray:
    """Return a window that rises over this share of its length, and falls over as much."""
    window, rise = np.ones(size, np.float32), np.hanning(2 * math.ceil(share * size))
    window[: len(rise) // 2], window[-len(rise) // 2 :] = np.split(rise, 2)
    return window
