"""Order tracking: a recording against a shaft's angle, on which a changing speed smears no line."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from workbench.channels import in_role_unit, names_for, resolve
from workbench.errors import WorkbenchError
from workbench.signals.filters import MOST_SAMPLES, sample_at

if TYPE_CHECKING:
    from workbench.recording import Recording

__all__ = ["Angle", "at_even_angles", "follow_line", "order_track"]

SLOWEST = 0.05  # of the top speed; a slower shaft counts as stopped
STEADY = 1.05  # the ratio of the top speed to the least, within which one filter serves for all
EDGE_CYCLES = 4  # for which a followed line's envelope rings at each end
FEWEST_PULSES = 4
KNOTS = 8  # between two pulses, through which the angle runs straight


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
    pulses: float = 1,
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
        The tachometer's pulses in a turn. The result begins at the first.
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
        if np.shape(given) not in ((), (len(recording),)):
            raise WorkbenchError(
                f"Give one speed, or one for each of the {len(recording)} samples."
            )
        reference = np.broadcast_to(np.asarray(given, float), len(recording))

    both = replace(signals, samples=signals.samples + 0 * reference)  # missing where either is
    runs = []  # each stretch in which the shaft turns: its first sample, its end and its angle
    for first, stop in both.stretches():
        x = reference[first:stop]
        if given is None and follow:
            angles = [follow_line(x, follow / rate)[0]] if len(x) * follow > 16 * rate else []
        else:
            angles = _angles_of(x, unit, rate, pulses)
        runs += [(first, stop, angle) for angle in angles if np.ptp(angle.turns) >= 1]
    if not runs:
        raise WorkbenchError(
            f"The shaft makes no whole turn in {recording.origin}; check the speed or its channel."
        )
    per_turn = math.ceil(per_turn or 1 / min(angle.speed.min() for *_, angle in runs) - 1e-6)
    parts = [at_even_angles(signals.samples[:, a:b], angle, per_turn) for a, b, angle in runs]
    # The turns that a gap hides are unknown, so each part begins on the next whole turn but one.
    turns = np.cumsum([0, *(math.ceil(part.shape[1] / per_turn) + 1 for part in parts[:-1])])
    start = recording.rows(runs[0][0] + int(runs[0][2].samples[0]), len(recording)).start
    tracked = signals.joined(parts, turns, per_turn)
    return replace(tracked, start=start, angular=True, rate_from="order tracking")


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


def _angles_of(x: np.ndarray, unit: str, rate: float, pulses: float) -> list[Angle]:
    """Return the angle that a tachometer's pulses or a speed gives, in each run between stops.

    With no unit of speed, they are pulses if they swing widely, and more often than a speed would.
    """
    to_rpm = in_role_unit(1, unit, "speed")
    if not to_rpm and np.ptp(x) > 0.3 * np.abs(x).max():
        edges = _rising_edges(x)
        if len(edges) >= FEWEST_PULSES and len(edges) * rate / len(x) > np.abs(x).min() / 240:
            return _through_pulses(edges, pulses)
    if unit and not to_rpm:
        raise WorkbenchError(
            f"The speed's channel is in {unit}, and holds no pulses; give a speed in rpm."
        )
    speed = np.abs(x) * ((to_rpm or 1) / 60 / rate)
    turns = np.cumsum(speed) - speed / 2
    ends = np.flatnonzero(np.diff(speed > SLOWEST * speed.max(), prepend=False, append=False))
    return [Angle(np.arange(a, b, dtype=float), turns[a:b]) for a, b in ends.reshape(-1, 2)]


def _rising_edges(x: np.ndarray) -> np.ndarray:
    """Return where x rises through its middle, on its way from its low third to its high third."""
    level = (x - x.min()) / np.ptp(x)
    settled = np.flatnonzero(np.abs(level - 0.5) > 1 / 6)
    high = level[settled] > 0.5
    crossings = np.flatnonzero((level[:-1] < 0.5) & (level[1:] >= 0.5))
    at = crossings[crossings.searchsorted(settled[1:][high[1:] & ~high[:-1]]) - 1]
    return at + (0.5 - level[at]) / (level[at + 1] - level[at])


def _through_pulses(edges: np.ndarray, pulses: float) -> list[Angle]:
    """Lay cubic splines through the pulses.

    An interval of two or three times its neighbours' has missed pulses, and a longer one is a stop.
    """
    from scipy.interpolate import CubicSpline
    from scipy.ndimage import median_filter

    intervals = np.diff(edges)
    steps = np.rint(intervals / median_filter(intervals, 5, mode="mirror")).clip(1)
    counts, stops, angles = np.cumsum(np.r_[0, steps]), 1 + np.flatnonzero(steps > 3), []
    for count, edge in zip(np.split(counts, stops), np.split(edges, stops), strict=True):
        if len(edge) >= FEWEST_PULSES:
            knots = np.linspace(count[0], count[-1], KNOTS * int(np.ptp(count)) + 1)
            smooth, straight = CubicSpline(count, edge)(knots), np.interp(knots, count, edge)
            angles.append(
                Angle(smooth if (np.diff(smooth) > 0).all() else straight, knots / pulses)
            )
    return angles
