"""Filtering, converting, demodulating and resampling a recording.

Each works on every unbroken stretch of every channel by itself, so nothing crosses a gap or a
missing sample. A stretch is first continued past its ends by linear prediction. A speed or a
tachometer that lies beside other channels is not filtered, so that orders can still be tracked.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.channels import role_of, shaft_channels, unit_change
from workbench.errors import WorkbenchError, check_rate
from workbench.signals._ends import extended

if TYPE_CHECKING:
    from workbench.recording import Recording
    from workbench.signals.spectra import Spectrum

__all__ = [
    "checked_band",
    "convert",
    "envelope",
    "filtered",
    "lowest_hz",
    "resample",
    "sample_at",
    "unit_changes",
]

# A fourth-order response dies to 1e-6 in this many periods of the filter's slowest edge.
RING_PERIODS = 6
ORDER = 4  # Filters are Butterworth's of this order, unless another is given.
LOWEST_HZ = 2.0  # ISO 20816's widest band begins here. Under it, integration only amplifies drift.
FLAT = 0.9  # Resampling changes no amplitude up to this share of the new half rate.
# With this many points to a cycle at the top of the band, a cubic spline errs by -56 dB.
OVERSAMPLING = 6
MOST_SAMPLES = 2**30
# This many samples are done at a time, so that the work stays in the processor's cache.
CHUNK = 4096
# A cubic B-spline's polynomial in a cell, from its coefficients at these four knots.
_NEIGHBOURS = np.arange(-1, 3)[:, None]
_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


def filtered(
    recording: Recording, low: float | None = None, high: float | None = None, *, order: int = ORDER
) -> Recording:
    """Keep the band from `low` to `high` Hz, with no shift in time. None leaves an end open.

    The gain is that of a Butterworth filter run forwards and backwards, 1 / (1 + Ω^(2 order)),
    so it is 1/2 at each edge. Away from the ends, that equals SciPy's `sosfiltfilt`.
    """
    from scipy.signal import butter, sosfiltfilt

    rate = recording.require_rate()
    low, high = checked_band((low, high), rate / 2)
    if order < 1:
        raise WorkbenchError(f"order is {order}; give 1 or more.")
    edges: float | tuple[float, float]
    if high < rate / 2:
        edges, kind = ((low, high), "bandpass") if low else (high, "lowpass")
    elif low:
        edges, kind = low, "highpass"
    else:
        return recording
    sections = butter(order, edges, kind, fs=rate, output="sos")
    pad = _ringing(low, high, rate, order)

    def run(x: np.ndarray) -> np.ndarray:
        more = min(pad, 2 * len(x))
        return sosfiltfilt(sections, extended(x, more), padtype=None)[more:-more]

    return _each_stretch(recording, run)


def envelope(recording: Recording, band_hz: tuple[float, float] | None = None) -> Recording:
    """Return the magnitude of the analytic signal, in each channel's own unit.

    A (1 + m cos 2πft) sin 2πFt gives A (1 + m cos 2πft). The signal is first filtered to
    `band_hz` as `filtered` does it, or else only loses its mean.
    """
    gain, pad = _band(recording, (None, None) if band_hz is None else band_hz)
    return _each_stretch(recording, lambda x: _through(x, gain, pad, analytic=True))


def convert(
    recording: Recording, unit: str, *, assume: str = "", low: float | None = None
) -> Recording:
    """Return the recording in another unit. Channels of another kind stay as they are.

    Between acceleration, velocity and displacement, each line is multiplied or divided by 2πif.

    Parameters
    ----------
    unit
        Such as "g", "mm/s", "µm", "mA" or "rad/s".
    assume
        The unit of channels that state none.
    low
        Integration drops what lies under this many Hz, as `filtered` would. The default is 2 Hz,
        or a 500th of a rate under 1 kHz, but at least two cycles of the recording. A stretch that
        is shorter than one such cycle becomes NaN.
    """
    changes = unit_changes(recording, unit, assume)
    samples = recording.samples.copy()
    for row, change in enumerate(changes):
        if change:
            samples[row] = change.factor * samples[row] + change.offset
        if change and change.derivatives:
            channel = replace(recording[recording.channels[row]], samples=samples[row])
            samples[row] = _differentiated(channel, change.derivatives, low).samples
    units = [
        unit if change else present
        for change, present in zip(changes, recording.units, strict=True)
    ]
    return replace(recording, samples=samples, units=tuple(units))


def unit_changes(source: Recording | Spectrum, unit: str, assume: str) -> list[Any]:
    """Return each channel's `unit_change`, or raise if none has one.

    The unit to `assume` is not for a channel that is named as a speed.
    """
    present = [
        stated or (assume if role_of(name) != "speed" or len(source.units) == 1 else "")
        for name, stated in zip(source.channels, source.units, strict=True)
    ]
    changes = [unit_change(each, str(unit)) for each in present]
    if not any(changes):
        stated = ", ".join(sorted({each or "no unit" for each in present}))
        raise WorkbenchError(
            f"No channel can be turned into {unit!r}, as they have {stated}; "
            'name a unit of the same kind, or give the present one as in assume="g".'
        )
    if source.angular and any(change and change.derivatives for change in changes):
        raise WorkbenchError(
            f"Time here counts turns, so {unit} cannot be worked out; convert before order_track."
        )
    return changes


def lowest_hz(rate: float, seconds: float) -> float:
    """Return the frequency under which integration drops a signal, unless another is given."""
    return max(min(LOWEST_HZ, rate / 500), 2 / seconds)


def resample(recording: Recording, rate: float) -> Recording:
    """Return the recording at another rate in Hz, in any ratio to its own.

    Nothing aliases. Lines up to 0.45 of a lower rate keep their amplitudes, and those from half
    of it on are removed. Each stretch between gaps begins when it did.
    """
    check_rate(rate)
    ratio = rate / recording.require_rate()
    if recording.samples.size * ratio > MOST_SAMPLES:
        raise WorkbenchError(
            f"A rate of {rate:g} Hz would give too many samples; give a lower one."
        )
    pad, parts = _resampling_pad(ratio), []
    for part in recording.segments():
        positions = np.arange(math.ceil(round(len(part) * ratio, 6))) / ratio
        samples = np.full((len(part.channels), len(positions)), np.nan)
        for row, name in enumerate(part.channels):
            for first, stop in part[name].stretches():
                within = slice(*positions.searchsorted([first, stop]))
                x = extended(part.samples[row, first:stop], min(pad, stop - first))
                offset = (len(x) - (stop - first)) // 2 - first
                samples[row, within] = sample_at(x, positions[within] + offset, ratio)
        parts.append(samples)
    begins = recording.time_at(np.array([0, *(gap.index for gap in recording.gaps)]))
    return replace(recording.joined(parts, begins, rate), rate_from="resampling")


def sample_at(x: np.ndarray, positions: np.ndarray, keep: float = 1.0) -> np.ndarray:
    """Return x between its samples, at these fractional indices.

    Only the lowest share `keep` of its band is kept, of which the top tenth fades out. A Fourier
    transform does that and oversamples the rest, and a cubic spline fills in between.
    """
    from scipy import fft

    pad = min(_resampling_pad(keep), len(x))
    size = fft.next_fast_len(len(x) + 2 * pad, real=True)
    padded = np.pad(x, (pad, size - len(x) - pad), "reflect", reflect_type="odd")
    mean = x.mean()
    for end in (padded[:pad], padded[len(x) + pad :][::-1]):  # so that the two ends meet smoothly
        end[:] = mean + (end - mean) * np.sin(np.linspace(0, np.pi / 2, len(end))) ** 2
    top = min(keep, 1) * size / 2
    lines = fft.rfft(padded)[: math.ceil(top)].copy()
    del padded
    bins, fine = np.arange(len(lines)), fft.next_fast_len(int(top * OVERSAMPLING) + 4, real=True)
    if keep < 1:
        fading = slice(int(FLAT * top), None)
        lines[fading] *= (
            np.sin(np.pi / 2 * np.minimum((1 - bins[fading] / top) / (1 - FLAT), 1)) ** 2
        )
    # Dividing by the cubic B-spline's own spectrum gives the coefficients of the spline.
    lines *= fine / size * 3 / (2 + np.cos(2 * np.pi / fine * bins))
    knots = fft.irfft(lines, fine)
    found = (positions + pad) * (fine / size)
    for first in range(0, len(found), CHUNK):
        place = found[first : first + CHUNK]
        cell = place.astype(int)
        t = place - cell
        constant, linear, square, cubic = _SPLINE @ knots.take(cell + _NEIGHBOURS, mode="clip")
        place[:] = constant + t * (linear + t * (square + t * cubic))
    return found


def checked_band(band_hz: Any, top: float) -> tuple[float, float]:
    """Return a band's two edges, with None as 0 or `top`, which is half the rate."""
    try:
        low, high = band_hz
        low, high = float(low or 0), min(top if high is None else float(high), top)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 0 <= low < high:
        raise WorkbenchError(
            f"The band is {band_hz}; give a low and a high frequency, of which the first is under "
            f"{top:g} Hz, which is half the rate."
        )
    return low, high


def _resampling_pad(ratio: float) -> int:
    """Return the samples for which the fading edge of a resampled band rings."""
    return math.ceil(2 * RING_PERIODS / (1 - FLAT) / min(ratio, 1))


def _band(recording: Recording, band_hz: Any) -> tuple[Callable[[np.ndarray], np.ndarray], int]:
    """Return a band's gain at frequencies in cycles a sample, and for how many samples it rings."""
    rate = recording.require_rate()
    low, high = checked_band(band_hz, rate / 2)
    first, last = np.tan(np.pi * np.array([low, high]) / rate)

    def gain(cycles: np.ndarray) -> np.ndarray:
        # The bilinear transform warps frequency in this way.
        w = np.tan(np.pi * np.clip(cycles, 1e-300, 0.5 - 1e-12))
        with np.errstate(over="ignore"):
            return 1 / (1 + np.square((w - first * last / w) / (last - first)) ** ORDER)

    return gain, _ringing(low, high, rate, ORDER)


def _ringing(low: float, high: float, rate: float, order: int) -> int:
    """Return the samples for which a Butterworth filter of this band rings."""
    slowest = min(width for width in (low, high - low, rate / 2 - high, rate / 64) if width)
    return math.ceil(RING_PERIODS * max(order / 4, 1) * rate / slowest)


def _differentiated(channel: Recording, times: int, low: float | None) -> Recording:
    """Differentiate a channel so many times, or integrate it if that is negative."""
    rate = channel.require_rate()
    if low is None and times < 0:
        longest = max((stop - first for first, stop in channel.stretches()), default=0)
        low = lowest_hz(rate, max(longest, 5) / rate)
    if not low and times < 0:
        raise WorkbenchError("Integration has no limit at 0 Hz; give a positive low.")
    band, pad = _band(channel, (low, None))

    def gain(cycles: np.ndarray) -> np.ndarray:
        return band(cycles) * (2j * np.pi * rate * np.maximum(cycles, 1e-30)) ** times

    shortest = rate / low if low else 0
    return _each_stretch(channel, lambda x: _through(x, gain, pad), shortest)


def _through(
    x: np.ndarray, gain: Callable[[np.ndarray], np.ndarray], pad: int, *, analytic: bool = False
) -> np.ndarray:
    """Return a stretch less its mean, with its spectrum times a gain, or the envelope of that."""
    from scipy import fft

    pad = min(pad, 2 * len(x))
    size = fft.next_fast_len(len(x) + 2 * pad, real=True)
    lines = fft.rfft(extended(x - x.mean(), pad), size)
    lines = lines * gain(np.arange(len(lines)) / size)
    whole = 2 * np.abs(fft.ifft(lines, size)) if analytic else fft.irfft(lines, size)
    return whole[pad : pad + len(x)]


def _each_stretch(
    recording: Recording, change: Callable[[np.ndarray], np.ndarray], shortest: float = 0
) -> Recording:
    """Change each stretch of at least `shortest` samples, and blank the others."""
    samples, shafts = np.full(recording.samples.shape, np.nan), shaft_channels(recording)
    for row, name in enumerate(recording.channels):
        if name in shafts and len(shafts) < len(samples):
            samples[row] = recording.samples[row]
            continue
        for first, stop in recording[name].stretches():
            if stop - first >= shortest:
                samples[row, first:stop] = change(recording.samples[row, first:stop])
    return replace(recording, samples=samples)
