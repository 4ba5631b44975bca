"""Order tracking: a recording against a shaft's angle, on which a changing speed smears no line."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from workbench.channels import in_role_unit, names_for, resolve
from workbench.errors import WorkbenchError
from workbench.signals.filters import MOST_SAMPLES, sample_at
from workbench.support.masks import true_runs

if TYPE_CHECKING:
    from workbench.recording import Recording

__all__ = ["Angle", "at_even_angles", "follow_line", "order_track", "shaft_speed"]

SLOWEST = 0.05  # Under this share of its top speed, a shaft counts as stopped.
STEADY = 1.05  # One filter serves for all speeds if the highest is within this ratio of the lowest.
EDGE_CYCLES = 4  # A followed line's envelope rings for this many cycles at each end.
FEWEST_PULSES = 4
FEWEST_CYCLES = 16  # A line cannot be followed for fewer cycles than this.
# A line is present where its amplitude usually changes by less than this share from one cycle to
# the next. That of noise changes by about 0.35.
FLICKER = 0.15
# An interval is regular within this share of its neighbours', and a tachometer gives this share of
# regular ones. Noise gives about a third.
JITTER, REGULAR = 0.25, 0.7
KNOTS = 8  # Between two pulses, the angle is drawn in this many straight pieces.


@dataclass(frozen=True)
class Angle:
    """A shaft's angle in `turns` at some `samples`, which are fractional indices. Both rise."""

    samples: np.ndarray
    turns: np.ndarray

    @cached_property
    def speed(self) -> np.ndarray:
        """The turns to a sample, between each of those and the next."""
        return np.diff(self.turns) / np.diff(self.samples)


def order_track(
    recording: Recording,
    speed: str | float | np.ndarray | None = None,
    *,
    pulses: float | None = None,
    follow: float | None = None,
    per_turn: int | None = None,
) -> Recording:
    """Resample a recording at even steps of a shaft's angle, without aliasing.

    The result's time counts turns, and its `rate` is the samples to a turn. So its spectrum is in
    orders, and `filter` takes orders. A gap, a missing sample or a stop becomes a gap.

    Parameters
    ----------
    speed
        The channel that holds a tachometer's pulses or the speed, which is left out of the result.
        Or the speed in rpm, as a number or for each sample. By default it is the speed channel.
    pulses
        The tachometer's pulses in a turn, by default 1. The result begins at the first. Giving
        this also says that a channel with no unit holds pulses.
    follow
        With no such channel, the frequency in Hz of a strong line in the first channel, such as
        the supply's. It becomes order 1, and may stray by a third.
    per_turn
        The samples in a turn. By default there are enough to lose nothing at the lowest speed.
    """
    rate, given = recording.require_rate(), speed
    if speed is None and not follow:
        given = next(iter(names_for(recording, "speed")), None)
    if given is None and not follow:
        raise WorkbenchError(
            f"{recording.origin} has no speed channel; name one as in speed='Tacho', or give the "
            "frequency of a line to follow, as in follow=50."
        )
    if speed is not None and follow:
        raise WorkbenchError("Give either a speed or a line to follow, and not both.")
    if not all(value is None or 0 < value < math.inf for value in (pulses, follow, per_turn)):
        raise WorkbenchError("pulses, follow and per_turn must be positive; check them.")
    if follow and 3 * follow > rate:
        raise WorkbenchError(f"follow is {follow:g} Hz; give a line well under half the rate.")
    signals, unit, reference = recording, "rpm", recording.samples[0]
    if isinstance(given, str):
        [name] = resolve(recording, given)
        reference, unit = recording[name].samples[0], recording[name].units[0]
        signals = recording[[other for other in recording.channels if other != name] or name]
    elif given is not None:
        if hasattr(given, "channels") or np.shape(given) not in ((), (len(recording),)):
            raise WorkbenchError(
                f"Give a channel's name, one speed, or one for each of {len(recording)} samples."
            )
        reference = np.broadcast_to(np.asarray(given, float), len(recording))

    both = replace(signals, samples=signals.samples + 0 * reference)  # missing where either is
    runs = _turning(both, reference, unit, pulses, follow)
    if not runs:
        sought = "steady line" if follow else "regular pulses and no speed"
        raise WorkbenchError(
            f"{recording.origin} has no {sought} for a whole turn of the shaft; check the channel "
            "and its unit, and track orders before filtering it."
        )
    per_turn = math.ceil(per_turn or 1 / min(angle.speed.min() for *_, angle in runs) - 1e-6)
    parts = [at_even_angles(signals.samples[:, a:b], angle, per_turn) for a, b, angle in runs]
    # The turns that a gap hides are unknown, so each part begins on the next whole turn but one.
    turns = np.cumsum([0, *(math.ceil(part.shape[1] / per_turn) + 1 for part in parts[:-1])])
    start = recording.rows(runs[0][0] + int(runs[0][2].samples[0]), len(recording)).start
    tracked = signals.joined(parts, turns, per_turn)
    return replace(tracked, start=start, angular=True, rate_from="order tracking")


def shaft_speed(channel: Recording, pulses: float | None = None) -> np.ndarray:
    """Return the rpm at each sample of a tachometer's pulses or a speed, as `order_track` reads it.

    It is NaN where the shaft stands, and before the first pulse and after the last.
    """
    rpm = np.full(len(channel), np.nan)
    for first, _, angle in _turning(channel, channel.samples[0], channel.units[0], pulses, None):
        samples = np.arange(math.ceil(angle.samples[0]), int(angle.samples[-1]) + 1)
        turns = np.interp(samples, angle.samples, angle.turns)
        rpm[first + samples] = np.gradient(turns) * 60 * channel.require_rate()
    return rpm


def _turning(
    recording: Recording,
    reference: np.ndarray,
    unit: str,
    pulses: float | None,
    follow: float | None,
) -> list[tuple[int, int, Angle]]:
    """Return the first sample, the end and the angle of each stretch in which the shaft turns."""
    rate, runs = recording.require_rate(), []
    to_rpm = 60 if unit.lower() == "hz" else in_role_unit(1, unit, "speed")
    if not (to_rpm or pulses) and (unit or _is_pulsed(reference[np.isfinite(reference)], rate)):
        pulses = 1
    for first, stop in recording.stretches():
        x = reference[first:stop]
        if follow:
            angles = _from_line(x, follow / rate)
        elif pulses and not to_rpm:
            angles = _from_pulses(_regular_edges(x), pulses)
        else:
            angles = _from_speed(np.abs(x) * ((to_rpm or 1) / 60 / rate))
        runs += [(first, stop, angle) for angle in angles if np.ptp(angle.turns) >= 1]
    return runs


def at_even_angles(samples: np.ndarray, angle: Angle, per_turn: int) -> np.ndarray:
    """Return channels × time at `per_turn` even steps in each turn, from the angle's first.

    Where the speed varies, no one filter in time can remove just the orders that would alias. The
    samples are then taken finely enough for the lowest speed, and filtered again in angle.
    """
    slowest, fastest = angle.speed.min(), angle.speed.max()
    steady = fastest < STEADY * slowest or per_turn * slowest >= 1
    keep = min(per_turn * (slowest if steady else fastest), 1)
    finer = 1 if steady else math.ceil(keep / slowest / per_turn)
    count = int(np.ptp(angle.turns) * per_turn + 1e-6) * finer
    if count * len(samples) > MOST_SAMPLES:
        raise WorkbenchError("That would give too many samples; give a smaller per_turn.")
    turns = angle.turns[0] + np.arange(count) / (per_turn * finer)
    positions = np.interp(turns, angle.turns, angle.samples)
    rows = (sample_at(x, positions, keep) for x in samples)
    if finer > 1:
        rows = (sample_at(x, np.arange(0.0, count, finer), 1 / finer) for x in rows)
    return np.array(list(rows))


def follow_line(x: np.ndarray, cycles: float, fastest: float = 0.1) -> tuple[Angle, np.ndarray]:
    """Follow the strongest line within half of a frequency, which is given in cycles a sample.

    Return its angle, which is the phase of its analytic signal, and its amplitudes away from the
    ends. Changes of phase are followed up to `fastest` times the line's own frequency. Any faster
    ones stay in the signal, as sidebands.
    """
    from scipy import fft

    size = fft.next_fast_len(len(x), real=True)
    centre, covered = round(cycles * size), cycles * len(x)
    half = centre // 2
    band = fft.rfft(x - x.mean(), size)[centre - half : centre + half + 1]
    points = fft.next_fast_len(2 * half + 1, real=True)
    time = np.arange(points) / points  # in lengths of the transform
    line = fft.ifft(band * np.hanning(2 * half + 1)[: len(band)], points, norm="forward")
    line *= np.exp(-2j * np.pi * half * time) * 2 / len(x)
    inside = (time * centre >= EDGE_CYCLES) & (time * centre <= covered - EDGE_CYCLES)
    time, line = time[inside], line[inside]
    turns = centre * time + _slow_part(np.unwrap(np.angle(line)), covered * fastest) / (2 * np.pi)
    ends = np.array([0, len(x) / size])
    first, last = turns[[0, -1]] + (ends - time[[0, -1]]) * np.gradient(turns, time)[[0, -1]]
    return Angle(size * np.insert(ends, 1, time), np.r_[first, turns, last]), np.abs(line)


def _slow_part(phase: np.ndarray, cycles: float) -> np.ndarray:
    """Keep a phase's changes of up to this many cycles in its length, and none of 5/3 as many."""
    basis = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(phase)), 3)
    trend = basis @ np.linalg.solve(basis.T @ basis, basis.T @ phase)
    rest = phase - trend
    mirrored = np.fft.rfft(np.concatenate([rest, rest[::-1]]))
    gain = np.clip(2.5 - 1.5 * np.arange(len(mirrored)) / (2 * cycles), 0, 1)
    return trend + np.fft.irfft(mirrored * gain)[: len(phase)]


def _runs_of(angle: Angle, turning: np.ndarray, fewest: int = 2) -> list[Angle]:
    """Return the parts of an angle in which at least `fewest` successive points are `turning`."""
    runs = zip(*true_runs(turning), strict=True)
    parts = [slice(start, start + length) for start, length in runs if length >= fewest]
    return [Angle(angle.samples[part], angle.turns[part]) for part in parts]


def _from_line(x: np.ndarray, cycles: float) -> list[Angle]:
    """Return a line's angle wherever it stands clear of the noise."""
    if len(x) * cycles <= FEWEST_CYCLES:
        return []
    angle, amplitude = follow_line(x, cycles)
    change = _running_median(np.abs(np.diff(amplitude, append=amplitude[-1])), FEWEST_CYCLES - 1)
    present = (change < FLICKER * amplitude) & (amplitude > SLOWEST * amplitude.max())
    return _runs_of(angle, np.pad(present, 1, "edge"), min(2 * FEWEST_CYCLES, len(present)))


def _from_speed(speed: np.ndarray) -> list[Angle]:
    """Return the angle from turns a sample. A stop parts it, and so does a reading out of scale."""
    top = np.quantile(speed[speed > 0], 0.99) if speed.any() else 0
    angle = Angle(np.arange(len(speed), dtype=float), np.cumsum(speed) - speed / 2)
    return _runs_of(angle, (speed > SLOWEST * top) & (speed < 2 * top))


def _is_pulsed(x: np.ndarray, rate: float) -> bool:
    """Whether a channel with no unit swings more widely and more often than a speed in rpm could.

    A speed swings less than once in four turns, and does not jump between two levels each second.
    """
    if not len(x) or np.ptp(x) <= 0.3 * np.abs(x).max():
        return False
    count, slowest_hz = len(_rising_edges(x)), np.abs(x).min() / 60
    hz, between = count * rate / len(x), np.abs(x - x.min() - np.ptp(x) / 2) < np.ptp(x) / 6
    return count >= FEWEST_PULSES and (hz > slowest_hz / 4 or (hz > 1 and between.mean() < 0.1))


def _regular_edges(x: np.ndarray) -> np.ndarray:
    """Return the times of a tachometer's pulses, or none if they are not regular.

    A spike, or pulses that grow with the speed, can put the middle level above most of them. The
    signal is therefore clipped ever more tightly, until the pulses span its whole length.
    """
    best = np.empty(0)
    for attempt in range(3):
        if attempt:
            middle = np.median(x)
            reach = np.abs(x - middle).max() / 3
            x = x.clip(middle - reach, middle + reach)
        if not np.ptp(x) or len(edges := _rising_edges(x)) < max(FEWEST_PULSES, len(best) + 1):
            continue
        steps = _steps_between(edges)
        if np.mean(np.abs(steps - 1) < JITTER) > REGULAR:
            best = edges
            if steps.max() < 3.5 and np.ptp(edges) + 2 * np.diff(edges).max() > len(x):
                break
    return best


def _steps_between(edges: np.ndarray) -> np.ndarray:
    """Return each interval between pulses, as a multiple of the median of those around it."""
    intervals = np.diff(edges)
    return intervals / _running_median(intervals, 7)


def _running_median(x: np.ndarray, width: int) -> np.ndarray:
    """Return the median of an odd number of values about each.

    SciPy 1.15's `median_filter` corrupts memory on a short array.
    """
    return np.median(sliding_window_view(np.pad(x, width // 2, "reflect"), width), axis=1)


def _rising_edges(x: np.ndarray) -> np.ndarray:
    """Return where x rises through its middle, on its way from its low third to its high third."""
    level = (x - x.min()) / np.ptp(x)
    settled = np.flatnonzero(np.abs(level - 0.5) > 1 / 6)
    high = level[settled] > 0.5
    crossings = np.flatnonzero((level[:-1] < 0.5) & (level[1:] >= 0.5))
    at = crossings[crossings.searchsorted(settled[1:][high[1:] & ~high[:-1]]) - 1]
    return at + (0.5 - level[at]) / (level[at + 1] - level[at])


def _from_pulses(edges: np.ndarray, pulses: float) -> list[Angle]:
    """Lay cubic splines through the pulses.

    A pulse that splits a usual interval is spurious. An interval of two or three times its
    neighbours' has missed pulses, and a longer one is a stop.
    """
    from scipy.interpolate import CubicSpline

    if not len(edges):
        return []
    steps = _steps_between(edges)
    edges = np.delete(edges, 1 + np.flatnonzero(steps[:-1] + steps[1:] < 1 + JITTER))
    steps = np.rint(_steps_between(edges)).clip(1)
    counts, stops, angles = np.cumsum(np.r_[0, steps]), 1 + np.flatnonzero(steps > 3), []
    for count, edge in zip(np.split(counts, stops), np.split(edges, stops), strict=True):
        if len(edge) >= FEWEST_PULSES:
            knots = np.linspace(count[0], count[-1], KNOTS * int(np.ptp(count)) + 1)
            smooth, straight = CubicSpline(count, edge)(knots), np.interp(knots, count, edge)
            angles.append(
                Angle(smooth if (np.diff(smooth) > 0).all() else straight, knots / pulses)
            )
    return angles
