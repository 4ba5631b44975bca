"""What repeats in a signal: the cepstrum, and the average over a shaft's turns."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.recording import Recording
from workbench.signals.quality import longest_stretch
from workbench.signals.spectra import DEPTH, spectrum

__all__ = ["Cepstrum", "cepstrum", "synchronous_average"]


@dataclass(frozen=True, eq=False)
class Cepstrum:
    """`amplitude`, channels × `quefrency`, which is in seconds, or in turns if `angular`."""

    quefrency: np.ndarray
    amplitude: np.ndarray
    channels: tuple[str, ...]
    angular: bool = False

    def plot(self, **options: Any) -> Any:
        """Draw the cepstrum, without the first values, which hold only the spectrum's shape."""
        from workbench.plots.signals import plot_cepstrum

        return plot_cepstrum(self, **options)


def cepstrum(recording: Recording, *, resolution_hz: float | None = None) -> Cepstrum:
    """Return the real cepstrum: the inverse transform of the logarithm of `spectrum`'s amplitudes.

    Harmonics or sidebands that are f apart make a peak at 1 / f. An echo of the share a makes one
    of a / 2 at its delay.
    """
    found = spectrum(recording, resolution_hz=resolution_hz)
    least = DEPTH * found.amplitude.max(axis=1, keepdims=True) + 1e-300
    bins, length = len(found.hz), round(recording.require_rate() / found.hz[1])
    amplitude = np.fft.irfft(np.log(np.maximum(found.amplitude, least)), length)[:, :bins]
    quefrency = np.arange(bins) / recording.require_rate()
    return Cepstrum(quefrency, amplitude, recording.channels, recording.angular)


def synchronous_average(recording: Recording, period: float | None = None) -> Recording:
    """Return one period, averaged over all the whole ones in the longest unbroken stretch.

    What repeats in each period stays, and the rest falls with the root of their number. For a
    recording from `order_track` the period is in turns, by default 1: give 58 / 23 for a wheel of
    58 teeth that is driven by 23. For any other, it is in seconds.
    """
    if period is None and not recording.angular:
        raise WorkbenchError("Track orders first with order_track, or give a period in seconds.")
    period, stretch = 1 if period is None else period, longest_stretch(recording)
    if not 2 / stretch.require_rate() <= period <= stretch.duration:
        raise WorkbenchError(
            f"period is {period:g}; give one of at least two samples, up to {stretch.duration:g}."
        )
    size = math.ceil(round(period * stretch.require_rate(), 6))
    if not math.isclose(size / period, stretch.require_rate()):
        stretch = stretch.resample(size / period)
    periods = stretch.samples[:, : len(stretch) // size * size]
    return replace(stretch, samples=periods.reshape(len(periods), -1, size).mean(axis=1))
