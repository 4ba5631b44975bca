"""The shaft's speed: what the recording logs of it, and what the shaft's own lines show."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from workbench.channels import MAINS_HZ, shaft_channels
from workbench.recording import Recording
from workbench.signals.lines import LINE_WIDTH, Lines, find_peaks
from workbench.signals.orders import order_track, shaft_speed
from workbench.signals.quality import longest_stretch

__all__ = ["Shaft", "find_shaft", "followed_speed", "logged_speed", "steadied"]

SPEED_ERROR = 0.08  # A small motor slips by this share, so a synchronous speed is this far off.
SLIP = 0.02  # Balls that skid move a line off its order by up to this share.
HARMONICS = np.arange(1, 6)
SEEN_DB = 10  # One bin of noise in a thousand stands this far over the floor.
STRONG_DB = 20  # A line of ten times the floor is no chance, and seldom a stray one.
CERTAIN_DB = 30  # No line of a cage reaches this level on the measured rigs.
NOISE_DB = 6  # One in sixteen stands this far, so a harmonic counts only by what it has more.
# A mistaken speed is usually out by a ratio of poles, pulleys or supply frequencies in this range.
OTHER_SPEEDS = (0.3, 2.2)
BLOCK_TURNS = 6  # A line's phase is taken over this many turns, which shuts out the next harmonic.
# A line whose amplitude scatters by more than this share is noise, or two lines that beat.
MOST_SCATTER = 0.3


class Shaft(NamedTuple):
    """The shaft's frequency, and whether its lines confirm it or show another."""

    hz: float
    confirmed: bool = False
    sources: tuple[float, ...] = ()  # the frequency whose multiples are its lines, if that is known
    other_hz: float = 0.0  # the frequency that they show instead, if there is one
    certain: bool = False  # its first line is strong, and no other speed's lines are stronger
    harmonic: int = 0  # the one that shows the shaft's angle best, if any does


def logged_speed(recording: Recording, given: float, pulses: float) -> np.ndarray | None:
    """Return the rpm at each sample from a speed channel or a tachometer, if the shaft turns.

    If the `given` speed lies far outside its range, the channel is of another shaft or has several
    pulses to a turn. It is then scaled to that speed.
    """
    for name in shaft_channels(recording):
        rpm = shaft_speed(recording[name], pulses or None)
        if len(turning := rpm[np.isfinite(rpm)]):
            low, high = turning.min() / 1.4, turning.max() * 1.4
            return rpm * (given / turning.mean() if given < low or given > high else 1)
    return None


def steadied(recording: Recording, rpm: Any) -> Recording:
    """Return the recording as it would be if the shaft had turned steadily at its mean speed."""
    mean_hz, rate = np.nanmean(rpm) / 60, recording.require_rate()
    if np.nanstd(rpm) / 60 < LINE_WIDTH / 3 * mean_hz and np.isfinite(rpm).mean() > 0.9:
        return recording
    per_turn = math.ceil(rate / max(np.nanmin(rpm) / 60, mean_hz / 2))
    turns = longest_stretch(order_track(recording, rpm, per_turn=per_turn))
    return replace(turns, rate=per_turn * mean_hz, angular=False)


def followed_speed(recording: Recording, shaft: Shaft) -> np.ndarray | None:
    """Return the rpm at each sample from the phase of the shaft's line, if that shows a change.

    Noise and neighbouring lines move a line's amplitude as much as its phase, and a change of
    speed moves only the phase. So what is kept of the phase is what stands clear of the amplitude.
    """
    from scipy.fft import dct, idct

    rate = recording.require_rate()
    size, cycles = round(BLOCK_TURNS * rate / shaft.hz), shaft.harmonic * shaft.hz / rate
    blocks = sliding_window_view(recording.samples, size, axis=1)[:, :: size // 2]
    starts = np.arange(blocks.shape[1]) * (size // 2)
    wave = np.hanning(size) * np.exp(-2j * np.pi * cycles * np.arange(size))
    wave -= np.hanning(size) * wave.sum() / np.hanning(size).sum()  # so that no offset counts
    lines = (blocks @ wave.real + 1j * (blocks @ wave.imag)) * np.exp(-2j * np.pi * cycles * starts)
    logs = np.log(np.abs(lines) + 1e-300)
    steadiest = logs.std(axis=1).argmin()
    phase = np.unwrap(np.angle(lines[steadiest]))
    trend = np.polyval(np.polyfit(starts, phase, 1), starts)
    changes = dct(phase - trend)
    changes[np.abs(changes) < 2 * np.abs(dct(logs[steadiest])[1:]).max()] = 0
    if logs[steadiest].std() > MOST_SCATTER or not changes.any():
        return None
    faster = np.diff(trend + idct(changes)) / (size // 2) / (2 * np.pi * cycles)
    middles = starts[1:] + size / 4
    return 60 * shaft.hz * (1 + np.interp(np.arange(len(recording)), middles, faster))


def find_shaft(spectra: Sequence[Lines], given_hz: float, orders: Sequence[float]) -> Shaft:
    """Return the shaft whose harmonics are strongest near the given frequency.

    A line at once or twice it confirms the speed, unless the harmonics of quite another speed are
    twice as strong. Hum does not count, nor does a harmonic near one of the fault `orders`.
    """
    found = [
        (lines.step, *find_peaks(10 ** (lines.db.max(axis=0) / 20), 10 ** (SEEN_DB / 20)))
        for lines in spectra
    ]
    hz = np.concatenate([step * bins for step, bins, _ in found])
    excess = 20 * np.log10(np.concatenate([heights for *_, heights in found])) - NOISE_DB
    widths = np.concatenate([step * (0.5 + LINE_WIDTH * bins) for step, bins, _ in found])
    hum = (
        spectra[0]._replace(step=spectra[0].step / 6).on_multiple(hz, MAINS_HZ)
    )  # as peaks are finer
    # Any line may be any harmonic, so each stands for five speeds. The given one comes first.
    speeds = np.append(given_hz, hz[~hum, None] / HARMONICS)
    speeds = speeds[(speeds > OTHER_SPEEDS[0] * given_hz) & (speeds < OTHER_SPEEDS[1] * given_hz)]
    off = np.abs(speeds / given_hz - 1)
    misses = np.abs(np.outer(speeds, HARMONICS)[..., None] - hz) / widths
    matches = np.where(misses < 1, excess * (1 - misses**2 / 10), 0)  # the nearest fit wins a tie
    levels, with_hum = (matches * ~hum).max(axis=2, initial=0), matches.max(axis=2, initial=0)
    for order in orders:
        if order > 2.5 and abs(order / round(order) - 1) < SPEED_ERROR:
            levels[off <= SPEED_ERROR] *= round(order) != HARMONICS
    scores, strong = levels @ (1 / HARMONICS), levels >= STRONG_DB - NOISE_DB
    best = (scores * (off <= SPEED_ERROR) * (1 - off / SPEED_ERROR / 2)).argmax()
    # A two-pole motor's lines may be too close to the mains' to be told from them.
    on_mains = hum & (np.abs(hz / given_hz - 1) < SPEED_ERROR)
    # Hum counts for a speed whose first line is its own.
    whole = with_hum @ (1 / HARMONICS) * (levels[:, 0] > 0)
    given_score = max(
        whole[best] or scores[best],
        2 * excess[on_mains].max(initial=0),
        STRONG_DB - NOISE_DB,
    )

    # The lines of a speed are among those of its half or third, which outdo them only if real.
    fraction = np.abs(speeds[best] / speeds % 1 - 0.5) > 0.5 - SLIP
    margins = whole * (off > SPEED_ERROR) / given_score / np.where(fraction, 1, 2)
    if margins.max() > 1 and not strong[best, :2].all():
        return Shaft(given_hz, other_hz=speeds[margins.argmax()])
    seen = bool(levels[best, :2].any() or on_mains.any())
    if scores[best] < SEEN_DB or not seen:  # too faint to improve on the given speed
        close = levels[off < 1.5 * SLIP, :2].any() or on_mains.any()
        sources = tuple(hz[on_mains][:1])
        far = sources and abs(sources[0] / given_hz - 1) > SLIP
        return Shaft(sources[0] if far else given_hz, bool(close), sources)
    certain = levels[best, 0] >= CERTAIN_DB - NOISE_DB and given_score >= scores.max()
    # A higher harmonic gives the speed more exactly.
    each = hz[matches[best].argmax(axis=1)] / HARMONICS
    refined = np.average(each, weights=np.square(with_hum[best] * HARMONICS))
    clearest = np.append(0, ((levels + 10 * np.log10(HARMONICS)) * strong)[best, :3]).argmax()
    return Shaft(refined, True, (refined,), certain=certain, harmonic=int(clearest))
