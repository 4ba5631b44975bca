"""Amplitude spectra that never span a gap or a missing sample."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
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
LONGEST_DEFAULT_FRAME = 2**20  # A longer recording is averaged, unless a resolution is asked for.
SAMPLES_AT_ONCE = 2**20  # This bounds the memory that the transforms take.
# A spectrogram has at most this many frequencies and times.
SPECTROGRAM_ROWS, SPECTROGRAM_COLUMNS = 256, 400
# Its frames have at most this many samples, unless a resolution is asked for.
SPECTROGRAM_FRAME = 4096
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
    # The window spreads a line's power over this many bins. The default is Hann's.
    window_bins: float = 1.5
    angular: bool = False
    origin: str = ""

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

    def in_orders(self, speed: float) -> Spectrum:
        """Return the spectrum against the multiples of a steady speed in rpm."""
        if not 0 < speed < math.inf:
            raise WorkbenchError(
                f"Orders need the shaft's speed, which is {speed}; give it in rpm."
            )
        return replace(self, hz=self.hz * 60 / speed, angular=True)

    def plot(self, **options: Any) -> Any:
        """Draw the spectrum, with `plot_spectra`'s options, such as `band_hz` and `mark_hz`."""
        from workbench.plots.signals import plot_spectra

        return plot_spectra([self], **options)


@dataclass(frozen=True, eq=False)
class Spectrogram:
    """Peak amplitudes, channels × bins × columns. A column inside a gap is NaN."""

    seconds: np.ndarray
    hz: np.ndarray
    amplitude: np.ndarray
    channels: tuple[str, ...]
    units: tuple[str, ...]
    angular: bool = False

    def plot(self, **options: Any) -> Any:
        """Draw a panel for each of the first channels. `options` are HoloViews'."""
        from workbench.plots.signals import plot_spectrogram

        return plot_spectrogram(self, **options)


def spectrum(
    recording: Recording,
    *,
    resolution_hz: float | None = None,
    window: Any = "hann",
    averages: int | None = None,
) -> Spectrum:
    """Return the amplitude spectrum, with bins `resolution_hz` apart or as fine as the data allows.

    This is Welch's method: the root mean square over half-overlapping frames, each less its
    mean, of 2 |FFT(w x)| / Σw for the window w. `window` is any that SciPy's `get_window` knows.
    Given `averages`, at most that many frames are taken, spread evenly over the recording.
    """
    rate = recording.require_rate()
    stretches = _stretches(recording)
    length = _frame_length(recording, stretches, resolution_hz)
    power, count = np.zeros((len(recording.channels), length // 2 + 1)), 0
    taper = _window(window, length)
    for _, frames in _frames(recording, _starts(stretches, length, most=averages), taper):
        power += np.square(frames).sum(axis=1)
        count += frames.shape[1]
    found = _averaged(recording, power, count, rate / length)
    return replace(found, window_bins=length * np.square(taper).sum() / taper.sum() ** 2)


def _averaged(recording: Recording, power: np.ndarray, frames: int, step: float) -> Spectrum:
    hz, amplitude = np.arange(power.shape[1]) * step, np.sqrt(power / frames)
    names, units = recording.channels, recording.units
    averages = max(2 * recording.duration * step - 1, 1)  # frames that overlap by more add little
    about: dict[str, Any] = {"angular": recording.angular, "origin": recording.origin}
    return Spectrum(hz, amplitude, names, units, min(averages, frames), **about)


def envelope_spectrum(
    recording: Recording,
    *,
    band_hz: tuple[float, float] | None = None,
    whiten: bool = False,
    depth: bool = False,
    resolution_hz: float | None = None,
    averages: int | None = None,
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
    resolution_hz, averages
        About how far apart the bins are, and the most frames to average, as in `spectrum`.
    """
    top = recording.require_rate() / 2
    bands = [band_hz or (top / 16, top)]
    return envelope_spectra(
        recording, bands, whiten=whiten, depth=depth, resolution_hz=resolution_hz, averages=averages
    )[0]


def envelope_spectra(
    recording: Recording,
    bands_hz: Sequence[tuple[float, float]],
    *,
    whiten: bool = False,
    depth: bool = False,
    resolution_hz: float | None = None,
    averages: int | None = None,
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
    for starts, frames in _batches(recording, _starts(stretches, length, most=averages), length):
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


def spectrogram(
    recording: Recording,
    *,
    resolution_hz: float | None = None,
    band_hz: tuple[float, float] | None = None,
    window: Any = "hann",
    averages: int | None = None,
) -> Spectrogram:
    """Return spectra over time, within `band_hz`, with the settings of `spectrum`.

    Each cell keeps the maximum of its frames and bins, so that a short burst or a thin line shows.
    By default, a frame gives time and frequency about the same number of independent cells.
    """
    rate, stretches = recording.require_rate(), _stretches(recording)
    low, high = checked_band(band_hz or (None, None), rate / 2)
    longest = max(stop - first for first, stop in stretches)
    cells = min(math.sqrt(len(recording) * (high - low) / rate), SPECTROGRAM_ROWS)
    length = 2 ** round(
        math.log2(
            max(min(cells * rate / (high - low), longest / 2, SPECTROGRAM_FRAME), SHORTEST_FRAME)
        )
    )
    if resolution_hz is not None:
        length = _frame_length(recording, stretches, resolution_hz)
    # Frames overlap as far as it takes to fill every column.
    columns = max(2, min(SPECTROGRAM_COLUMNS, len(recording) // 4, averages or len(recording)))
    width = recording.duration / columns
    starts = _starts(stretches, length, min(length / 2, 0.9 * width * rate), averages)
    first, stop = int(low * length / rate), int(high * length / rate) + 1
    rows = np.arange(
        first, max(stop, first + 2), math.ceil((stop - first) / (SPECTROGRAM_ROWS + 1))
    )
    peaks = np.full((len(recording.channels), columns, len(rows)), np.nan)
    for some, frames in _frames(recording, starts, _window(window, length)):
        column = (recording.time_at(some + length // 2) / width).astype(int)
        filled, firsts = np.unique(column, return_index=True)
        highest = np.maximum.reduceat(frames[..., : max(stop, first + 2)], firsts, axis=1)
        peaks[:, filled] = np.fmax(peaks[:, filled], np.maximum.reduceat(highest, rows, axis=2))
    seconds, hz = (np.arange(columns) + 0.5) * width, rows + (rows[1] - rows[0] - 1) / 2
    about = recording.channels, recording.units, recording.angular
    return Spectrogram(seconds, hz * rate / length, peaks.swapaxes(1, 2), *about)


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


def _starts(
    stretches: list[tuple[int, int]], length: int, hop: float = 0, most: int | None = None
) -> np.ndarray:
    """Return the first index of each frame. By default they overlap by at least a half."""
    if most is not None and most < 1:
        raise WorkbenchError(f"averages is {most}; give 1 or more.")
    hop = hop or length / 2
    room = [(first, stop - length) for first, stop in stretches if stop - first >= length]
    starts = [np.linspace(first, last, math.ceil((last - first) / hop) + 1) for first, last in room]
    every = np.concatenate(starts).astype(int)
    count = min(most or len(every), len(every))
    return every[((np.arange(count) + 0.5) * len(every) / count).astype(int)]


def _batches(
    recording: Recording, starts: np.ndarray, length: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of frames' first indices, and the frames, each less its mean."""
    views = sliding_window_view(recording.samples, length, axis=1)
    batch = max(1, SAMPLES_AT_ONCE // (length * len(recording.channels)))
    for first in range(0, len(starts), batch):
        some = starts[first : first + batch]
        frames = views[:, some]
        frames -= frames.mean(axis=2, keepdims=True)
        yield some, frames


def _frames(
    recording: Recording, starts: np.ndarray, window: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield batches of frames' first indices and their amplitudes, channels × frames × bins."""
    length = len(window)
    for some, frames in _batches(recording, starts, length):
        frames *= window * (2 / window.sum())
        amplitude = np.abs(np.fft.rfft(frames))
        # 0 Hz and the Nyquist frequency have no mirror image to add.
        amplitude[..., [0] if length % 2 else [0, -1]] /= 2
        yield some, amplitude
