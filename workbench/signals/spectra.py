"""Amplitude spectra that never span a gap or a missing sample."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from workbench.errors import WorkbenchError
from workbench.signals.filters import checked_band, lowest_hz, unit_changes
from workbench.signals.lines import NEEDED, Family, Lines, find_peaks, noise_floor

if TYPE_CHECKING:
    import pandas as pd

    from workbench.recording import Recording

__all__ = [
    *("Spectrogram", "Spectrum", "envelope_spectra", "envelope_spectrum", "spectrogram"),
    *("spectrum", "whitened"),
]

SHORTEST_FRAME = 4
LONGEST_DEFAULT_FRAME = 2**20  # a longer recording is averaged, unless a resolution is asked for
SAMPLES_AT_ONCE = 2**20  # bounds the memory that the transforms take
SPECTROGRAM_FRAME = 256
SPECTROGRAM_COLUMNS = 400
WHITENING_BINS = 256  # A tone fills few of this many bins, and a resonance fills them all.
# Whitening cuts tones to this many times the median amplitude, which one bin of noise in 16
# exceeds.
TONE_LIMIT = 2
# A window that is wider than this many bins has a flat top, so its highest bin needs no refining.
FLAT_TOP_BINS = 3
COVERED = 0.9  # The default frame fits in stretches that hold this share of the samples.
STRONG_LINES = 50  # The skirts of this many lines are searched for false peaks.
# Under this share of the highest line lie only rounding errors, and no converter's noise.
DEPTH = 1e-7


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Peak amplitudes, channels × bins, in each channel's unit: A sin(2πft) reads A at f.

    In the spectrum of an `angular` recording, as `order_track` gives, `hz` holds orders.
    """

    hz: np.ndarray
    amplitude: np.ndarray
    channels: tuple[str, ...]
    units: tuple[str, ...]
    averages: float = 1  # the frames behind each bin
    window_bins: float = 1.5  # over which the window spreads a line's power; this is Hann's
    angular: bool = False

    @property
    def floor(self) -> np.ndarray:
        """The noise's RMS amplitude in each bin, from the medians of blocks of 64 bins."""
        return noise_floor(self.amplitude, averages=self.averages)

    def lines(self, top_hz: float = math.inf) -> Lines:
        """Return the levels in dB over the floor, up to this frequency."""
        part = replace(self, amplitude=self.amplitude[:, : self.hz.searchsorted(top_hz, "right")])
        db = 20 * np.log10(np.maximum(part.amplitude / part.floor, 1))
        return Lines(db, self.hz[1], self.channels)

    def family(self, hz: float, within: float = 0.02, **options: Any) -> Family:
        """Return the strongest family of harmonics near `hz`, with `Lines.family`'s options."""
        # No harmonic shows past half the rate, so fewer may have to do.
        options.setdefault("needed", sum(k * hz < self.hz[-1] for k in range(1, NEEDED + 1)))
        return self.lines().family(hz, within, **options)

    def peaks(self, over_floor_db: float = 15.0) -> pd.DataFrame:
        """Return the `channel`, `hz`, `amplitude` and `over_floor_db` of each peak, highest first.

        Frequency and amplitude are refined between the bins. Noise alone seldom reaches 15 dB.
        """
        import pandas as pd

        parts = []
        for name, amplitude, floor in zip(self.channels, self.amplitude, self.floor, strict=True):
            least = np.maximum(floor * 10 ** (over_floor_db / 20), DEPTH * amplitude.max())
            bins, heights = find_peaks(amplitude, least)
            if self.window_bins > FLAT_TOP_BINS:
                heights = amplitude[np.rint(bins).astype(int)]
            # Noise makes bumps on a strong line's skirt, which falls as the distance cubed.
            strong = np.argsort(-heights)[:STRONG_LINES, None]
            apart = np.abs(bins - bins[strong]).clip(2)
            skirts = np.where(heights[strong] > heights, heights[strong] / apart**3, 0)
            clear = (heights > skirts.max(axis=0, initial=0)) & (bins > 1.5)  # and 0 Hz's
            bins, heights = bins[clear], heights[clear]
            over = 20 * np.log10(heights / floor[np.rint(bins).astype(int)])
            found = {"hz": bins * self.hz[1], "amplitude": heights, "over_floor_db": over}
            parts.append(pd.DataFrame({"channel": name, **found}))
        return pd.concat(parts).sort_values("amplitude", ascending=False, ignore_index=True)

    def rms(self, low: float | None = None, high: float | None = None) -> np.ndarray:
        """Return each channel's RMS from `low` to `high` Hz: √(Σ amplitude² / 2 `window_bins`).

        The window weighs the middle of each frame most, so this is for steady signals.
        """
        low, high = checked_band((low, high), self.hz[-1])
        band = self.amplitude[:, (self.hz >= low) & (self.hz <= high)]
        return np.sqrt(np.square(band).sum(axis=1) / (2 * self.window_bins))

    def to(self, unit: str, *, assume: str = "", low: float | None = None) -> Spectrum:
        """Return the channels that can be turned into this unit, as `Recording.to` turns them."""
        changes, hz = unit_changes(self, unit, assume), np.maximum(self.hz, self.hz[1])
        low = lowest_hz(2 * hz[-1], 1 / hz[1]) if low is None else low
        rows = {}
        for name, amplitude, change in zip(self.channels, self.amplitude, changes, strict=True):
            if change:
                rows[name] = amplitude * change.factor * (2 * np.pi * hz) ** change.derivatives
            if change and change.derivatives < 0 and low:
                rows[name] /= 1 + (low / hz) ** 8
        amplitude, units = np.array(list(rows.values())), (unit,) * len(rows)
        return replace(self, amplitude=amplitude, channels=tuple(rows), units=units)

    def plot(
        self,
        *,
        mark_hz: Iterable[float] = (),
        band_hz: tuple[float, float] | None = None,
        **options: Any,
    ) -> Any:
        """Draw the spectrum within `band_hz`, with a dashed line at each of `mark_hz`."""
        from workbench.plots.signals import plot_spectrum

        return plot_spectrum(self, mark_hz=mark_hz, band_hz=band_hz, **options)


@dataclass(frozen=True, eq=False)
class Spectrogram:
    """Peak amplitudes, channels × bins × columns. A column inside a gap is NaN."""

    seconds: np.ndarray
    hz: np.ndarray
    amplitude: np.ndarray
    channels: tuple[str, ...]
    units: tuple[str, ...]


def spectrum(
    recording: Recording, *, resolution_hz: float | None = None, window: Any = "hann"
) -> Spectrum:
    """Return the amplitude spectrum, with bins `resolution_hz` apart or as fine as the data allows.

    This is Welch's method: the root mean square over half-overlapping frames, each less its
    mean, of 2 |FFT(w x)| / Σw for the window w. `window` is any that SciPy's `get_window` knows.
    """
    rate = recording.require_rate()
    stretches = _stretches(recording)
    length = _frame_length(recording, stretches, resolution_hz)
    power, count = np.zeros((len(recording.channels), length // 2 + 1)), 0
    taper = _window(window, length)
    for _, frames in _frames(recording, stretches, taper):
        power += np.square(frames).sum(axis=1)
        count += frames.shape[1]
    found = _averaged(recording, power, count, rate / length)
    return replace(found, window_bins=length * np.square(taper).sum() / taper.sum() ** 2)


def _averaged(recording: Recording, power: np.ndarray, frames: int, step: float) -> Spectrum:
    hz, amplitude = np.arange(power.shape[1]) * step, np.sqrt(power / frames)
    names, units = recording.channels, recording.units
    averages = max(2 * recording.duration * step - 1, 1)  # frames that overlap by more add little
    return Spectrum(hz, amplitude, names, units, min(averages, frames), angular=recording.angular)


def envelope_spectrum(
    recording: Recording,
    *,
    band_hz: tuple[float, float] | None = None,
    whiten: bool = False,
    depth: bool = False,
    resolution_hz: float | None = None,
) -> Spectrum:
    """Return the spectrum of the signal's envelope, in which repeated impacts show as lines.

    The envelope is the magnitude of the analytic signal, so A (1 + m cos 2πft) sin 2πFt reads
    A m at f. The spectrum reaches half the band's width.

    Parameters
    ----------
    band_hz
        The band that is demodulated. By default it is all but the lowest sixteenth.
    whiten
        First flatten the spectrum and cut its tones down to the noise, since any two tones beat
        and make a line of their own. The amplitudes then have no unit.
    depth
        Take the squared envelope over its mean, whose lines are depths of modulation. Impacts
        that carry all of the band's power give each of their harmonics a depth of 2.
    resolution_hz
        About how far apart the bins are. Frames of that length are averaged, as in `spectrum`.
    """
    top = recording.require_rate() / 2
    bands = [band_hz or (top / 16, top)]
    return envelope_spectra(
        recording, bands, whiten=whiten, depth=depth, resolution_hz=resolution_hz
    )[0]


def envelope_spectra(
    recording: Recording,
    bands_hz: Sequence[tuple[float, float]],
    *,
    whiten: bool = False,
    depth: bool = False,
    resolution_hz: float | None = None,
) -> list[Spectrum]:
    """Return `envelope_spectrum` for each band, with the same bins and one forward transform."""
    from scipy import fft

    rate, stretches = recording.require_rate(), _stretches(recording)
    length = fft.prev_fast_len(_frame_length(recording, stretches, resolution_hz), real=True)
    bands = []
    for low, high in bands_hz:
        if not (0 <= low <= high - SHORTEST_FRAME * rate / length and high <= rate / 2):
            raise WorkbenchError(
                f"The band is {low:g} to {high:g} Hz; give one within 0 to {rate / 2:g} Hz that is "
                f"at least {SHORTEST_FRAME * rate / length:.3g} Hz wide."
            )
        bands.append(slice(round(low * length / rate), round(high * length / rate)))
    powers: list[Any] = [0.0] * len(bands)
    count = 0
    for starts, frames in _batches(recording, stretches, length):
        lines = fft.rfft(frames.astype(np.float32)) * (2 / length)
        if whiten:
            lines = _whitened(lines)
        for at, band in enumerate(bands):
            size = fft.next_fast_len(band.stop - band.start, real=True)
            envelope = np.abs(fft.ifft(lines[..., band], size, norm="forward"))
            if depth:
                envelope *= envelope
                envelope /= envelope.mean(axis=2, keepdims=True) + np.finfo(np.float32).tiny
            envelope -= envelope.mean(axis=2, keepdims=True)
            envelope *= _window("hann", size) * (4 / size)
            powers[at] += np.square(np.abs(fft.rfft(envelope))).sum(axis=1, dtype=float)
        count += len(starts)
    recording = replace(recording, units=()) if whiten or depth else recording
    return [_averaged(recording, power, count, rate / length) for power in powers]


def whitened(recording: Recording) -> Recording:
    """Return an unbroken recording as `envelope_spectrum` whitens it: flat, and with no tones."""
    from scipy import fft

    size = fft.next_fast_len(len(recording), real=True)
    lines = fft.rfft(recording.samples - recording.samples.mean(axis=1, keepdims=True), size)
    return replace(
        recording, samples=fft.irfft(_whitened(lines), size)[:, : len(recording)], units=()
    )


def _whitened(lines: np.ndarray) -> np.ndarray:
    sizes = np.abs(lines)
    return lines / np.maximum(sizes, TONE_LIMIT * noise_floor(sizes, WHITENING_BINS))


def spectrogram(recording: Recording) -> Spectrogram:
    """Return spectra over time. Each column keeps its frames' maximum, so a short burst shows."""
    rate = recording.require_rate()
    stretches = _stretches(recording)
    longest = max(stop - first for first, stop in stretches)
    length = min(SPECTROGRAM_FRAME, max(SHORTEST_FRAME, longest // 8))
    columns = max(2, min(SPECTROGRAM_COLUMNS, len(recording) // length))
    width = recording.duration / columns
    peaks = np.full((len(recording.channels), columns, length // 2 + 1), np.nan)
    for starts, frames in _frames(recording, stretches, _window("hann", length)):
        column = (recording.time_at(starts + length // 2) / width).astype(int)
        filled, firsts = np.unique(column, return_index=True)
        peaks[:, filled] = np.fmax(peaks[:, filled], np.maximum.reduceat(frames, firsts, axis=1))
    seconds, hz = (np.arange(columns) + 0.5) * width, np.fft.rfftfreq(length, 1 / rate)
    return Spectrogram(seconds, hz, peaks.swapaxes(1, 2), recording.channels, recording.units)


def _stretches(recording: Recording) -> list[tuple[int, int]]:
    found = [ends for ends in recording.stretches() if ends[1] - ends[0] >= SHORTEST_FRAME]
    if not found:
        raise WorkbenchError(
            f"{recording.origin} has no {SHORTEST_FRAME} finite samples in a row on all its "
            "channels; choose a channel that has, or record for longer."
        )
    return found


def _frame_length(
    recording: Recording, stretches: list[tuple[int, int]], resolution_hz: float | None
) -> int:
    rate = recording.require_rate()
    longest = max(stop - first for first, stop in stretches)
    sizes = np.sort([stop - first for first, stop in stretches])[::-1]
    length = min(sizes[sizes.cumsum().searchsorted(COVERED * sizes.sum())], LONGEST_DEFAULT_FRAME)
    if resolution_hz is not None:
        if not 0 < resolution_hz <= rate / SHORTEST_FRAME:
            raise WorkbenchError(
                f"resolution_hz is {resolution_hz}; give a positive number up to "
                f"{rate / SHORTEST_FRAME:g}."
            )
        length = round(rate / resolution_hz)
        if length > longest:
            raise WorkbenchError(
                f"A resolution of {resolution_hz:g} Hz takes {1 / resolution_hz:g} s without a "
                f"break, and {recording.origin} has {longest / rate:g} s; record for longer or "
                "ask for a coarser resolution."
            )
    return int(length)


@lru_cache(maxsize=8)
def _window(name: Any, length: int) -> np.ndarray:
    if name == "hann":  # the default, which spares the slow import of scipy.signal
        return np.hanning(length + 1)[:-1]
    from scipy.signal import get_window

    try:
        return get_window(name, length)
    except ValueError as error:
        raise WorkbenchError(
            f"There is no window {name!r}; choose one such as hann, blackmanharris or flattop."
        ) from error


def _batches(
    recording: Recording, stretches: list[tuple[int, int]], length: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of frames' first indices, and the frames, each less its mean."""
    starts = np.concatenate(
        [
            np.linspace(first, stop - length, math.ceil(2 * (stop - first) / length) - 1)
            for first, stop in stretches
            if stop - first >= length
        ]
    ).astype(int)
    views = sliding_window_view(recording.samples, length, axis=1)
    batch = max(1, SAMPLES_AT_ONCE // (length * len(recording.channels)))
    for first in range(0, len(starts), batch):
        some = starts[first : first + batch]
        frames = views[:, some]
        frames -= frames.mean(axis=2, keepdims=True)
        yield some, frames


def _frames(
    recording: Recording, stretches: list[tuple[int, int]], window: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of frames' first indices and their amplitudes, channels × frames × bins."""
    length = len(window)
    for some, frames in _batches(recording, stretches, length):
        frames *= window * (2 / window.sum())
        amplitude = np.abs(np.fft.rfft(frames))
        # 0 Hz and the Nyquist frequency have no mirror image to add.
        amplitude[..., [0] if length % 2 else [0, -1]] /= 2
        yield some, amplitude
