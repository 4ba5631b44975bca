"""Flaws of the measurement, as against faults of the machine."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from workbench.channels import ROLE_UNITS, names_for, role_of
from workbench.support.masks import true_runs

if TYPE_CHECKING:
    from workbench.recording import Recording

__all__ = ["Flaw", "flaws", "longest_stretch", "saturated_share", "summarize", "within_range"]

# A rounded sine's top level holds at most 1 / (√2 - 1) = 2.4 times the samples of the next one.
PILE_UP = 3
SHORTEST_CLIP = 3  # Two equal samples may straddle a sound peak, so clipping takes three.
FEWEST_LEVELS = 8  # A signal with fewer levels is a switching signal or a staircase of set points.
SHORTEST_DROPOUT = 16
# A dropout holds a value this many times longer than the channel usually does.
DROPOUT_OVER_USUAL = 8
MOST_STICKS = 3  # A channel that sticks at one value more often than this is resting there.
FEWEST_FOR_FLAT = 8
FEWEST_READINGS = 20  # Fewer readings than this, which each last a while, are the steps of a test.
ROUGH = 0.2  # the share of steps that reverse direction: 2/3 for noise, near 0 for a ramp
TIMES_LISTED = 3
_STEADY_ROLES = ("speed", "torque", "power", "temperature")


class Flaw(NamedTuple):
    """One kind of flaw on one channel, and when it first shows.

    `kind` is clipping, flat, dropout, repeats, non-finite or gap. A gap has no channel, so "".
    `seconds` is None in a recording with no rate, whose message counts samples instead.
    """

    kind: str
    channel: str
    seconds: float | None
    message: str


def flaws(recording: Recording) -> list[Flaw]:
    """Return the recording's gaps, and each channel's flaws."""

    def flaw(kind: str, channel: str, what: str, where: np.ndarray) -> Flaw:
        seconds = float(recording.time_at(where[0])) if recording.rate else None
        return Flaw(kind, channel, seconds, f"{what} {_places(recording, where)}.")

    found = []
    if recording.gaps:
        lost = sum(gap.seconds for gap in recording.gaps)
        before = np.array([gap.index - 1 for gap in recording.gaps])
        found.append(flaw("gap", "", f"Time jumps, with {lost:.4g} s missing in all,", before))
    # A drive reports its current and voltage as RMS values, which may rest as its speed does.
    drive = bool(names_for(recording, "speed"))
    for name, unit, x in zip(recording.channels, recording.units, recording.samples, strict=True):
        role = role_of(name, unit)
        rms = drive and role in ("current", "voltage") and not (x < 0).any()
        for kind, what, where in _channel_flaws(x, unit, rms or role in _STEADY_ROLES):
            found.append(flaw(kind, name, f"{name} {what}", where))
    # A drive's set points and slow readings repeat by nature, so there all that moves must repeat.
    repeated = [flaw for flaw in found if flaw.kind == "repeats"]
    if drive and repeated and len(repeated) < np.sum(np.diff(recording.samples).any(axis=1)):
        return [flaw for flaw in found if flaw not in repeated]
    return found


def saturated_share(x: np.ndarray) -> float:
    """Return the share of finite samples that lie at the fuller of their two extremes.

    Zero is no such extreme, since a rectified signal rests there.
    """
    return max((float(np.mean(x == rail)) for rail in (x.min(), x.max()) if rail), default=0.0)


def within_range(whole: Recording) -> tuple[Recording, list[Flaw]]:
    """Turn over-range samples, which a scope saves as infinite, into the clipping that they are.

    A channel that keeps half of the record in a row is left alone. Also return the others' flaws.
    """
    found, samples = [], whole.samples
    for row in np.flatnonzero(np.isinf(samples).any(axis=1)):
        over, name = np.isinf(samples[row]), whole.channels[row]
        if 2 * true_runs(~over)[1].max(initial=0) < len(whole):
            rail = np.abs(samples[row][np.isfinite(samples[row])]).max(initial=0)
            samples = samples.copy()
            samples[row] = samples[row].clip(-rail, rail)
            message = f"{name} is over range in {100 * over.mean():.3g} % of its samples."
            found.append(Flaw("clipping", name, None, message))
    return replace(whole, samples=samples), found


def longest_stretch(whole: Recording) -> Recording:
    """Return the longest stretch with no gap, and with a finite sample on every channel."""
    first, stop = max(whole.stretches(), key=lambda ends: ends[1] - ends[0], default=(0, 0))
    return whole.rows(first, stop)


def summarize(recording: Recording) -> dict[str, Any]:
    """Return format, rate, length, channels and flaws as JSON values. RMS skips missing samples."""
    roles = {name: role for role in ROLE_UNITS for name in names_for(recording, role)}
    channels = zip(recording.channels, recording.units, recording.samples, strict=True)
    return {
        "format": recording.format,
        "rate": recording.rate,
        "rate_from": recording.rate_from,
        "samples": len(recording),
        "duration": recording.duration if recording.rate else None,
        "start": recording.start.isoformat() if recording.start else None,
        "channels": [
            {"name": name, "unit": unit, "role": roles.get(name), "rms": _rms(x)}
            for name, unit, x in channels
        ],
        "flaws": [flaw._asdict() for flaw in flaws(recording)],
        "left_out": list(recording.left_out),
        "notes": list(recording.notes),
    }


def _rms(x: np.ndarray) -> float | None:
    x = x[np.isfinite(x)]
    if not len(x):
        return None
    peak = np.abs(x).max() or 1.0  # scaled, so that a corrupt 1e200 does not overflow
    return float(peak * np.sqrt(np.mean(np.square(x / peak))))


def _channel_flaws(
    x: np.ndarray, unit: str, may_rest: bool
) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield each flaw's kind, its description and the indices at which it begins."""
    finite = np.isfinite(x)
    values = x if finite.all() else x[finite]
    if len(values) < len(x):
        what = f"has {len(x) - len(values):,} of {len(x):,} samples missing or infinite,"
        yield "non-finite", what, true_runs(~finite)[0]
    if len(values) < FEWEST_FOR_FLAT:
        return
    low, high = values.min(), values.max()
    if low == high:
        if low == 0 or not may_rest:
            yield "flat", f"never moves from {_amount(low, unit)}, starting", np.array([0])
        return
    starts, lengths = true_runs(x[1:] == x[:-1])
    starts, lengths = starts[finite[starts]], lengths[finite[starts]] + 1
    held = x[starts]
    if lengths.sum() > 0.9 * len(values) and _are_repeats(held, lengths):
        what = f"repeats each reading about {np.median(lengths):.0f} times, so it was logged faster"
        yield "repeats", f"{what} than it was measured, starting", starts[:1]
        return
    rails = [
        rail
        for rail in (low, high)
        if _is_rail(values, rail, high - low, lengths[held == rail], may_rest)
    ]
    if rails:
        clipped = np.isin(x, rails)
        limits = " and ".join(_amount(rail, unit) for rail in rails)
        what = f"is clipped at {limits} in {100 * clipped.mean():.2g} % of its samples,"
        yield "clipping", what, true_runs(clipped)[0]
    stuck = _dropouts(x, starts, lengths, may_rest) & ~np.isin(held, rails)
    # A pulse train or a rectified wave rests at the same levels again and again.
    levels, counts = np.unique(held[stuck], return_counts=True)
    resting = (counts > MOST_STICKS) & ((levels != 0) | (levels == low) | (levels == high))
    stuck &= ~np.isin(held, levels[resting])
    if stuck.any():
        value, count = _amount(held[stuck][0], unit), lengths[stuck].sum()
        yield "dropout", f"sticks at {value} for {count:,} samples in all,", starts[stuck]


def _are_repeats(held: np.ndarray, lengths: np.ndarray) -> bool:
    """Whether these holds are readings that were logged many times, and no slow rounded signal.

    Such a signal moves one level at a time, and seldom turns back.
    """
    if len(held) < FEWEST_READINGS or len(np.unique(held)) < FEWEST_LEVELS:
        return False
    steps = np.diff(held)
    leaps = np.median(np.abs(steps)) > 1.5 * np.diff(np.unique(held)).min()
    rough = np.mean(steps[1:] * steps[:-1] < 0) > ROUGH
    return bool(leaps or rough) and np.median(lengths) <= 2 * np.quantile(lengths, 0.1)


def _is_rail(x: np.ndarray, rail: float, span: float, holds: np.ndarray, may_rest: bool) -> bool:
    """Whether samples pile up at this extreme as no sound signal's do. Zero is a natural floor."""
    if rail == 0 or holds.max(initial=0) < SHORTEST_CLIP:
        return False
    rest = x[x != rail]
    distance = np.abs(rest - rail)
    levels, counts = np.unique(distance[distance < span / 2], return_counts=True)
    if len(levels) < FEWEST_LEVELS / 2 or len(x) - len(rest) <= PILE_UP * counts[:3].max():
        return False
    if not may_rest and len(holds) > 1:
        return True
    # One plateau, or a drive's: a set point unless the signal is noisy right up to it.
    steps = np.diff(rest)
    return levels[0] < span / 50 and np.mean(steps[1:] * steps[:-1] < 0) > ROUGH


def _dropouts(x: np.ndarray, starts: np.ndarray, lengths: np.ndarray, may_rest: bool) -> np.ndarray:
    """Return which of the holds are far longer than usual, and begin or end with a jump."""
    long = lengths >= SHORTEST_DROPOUT
    if not long.any():
        return long
    every = np.concatenate([lengths, np.ones(len(x) - lengths.sum(), int)])
    long &= lengths > DROPOUT_OVER_USUAL * np.quantile(every, 0.9, method="lower")
    held = x[starts]
    sides = np.abs(x[np.clip([starts - 1, starts + lengths], 0, len(x) - 1)] - held)
    if may_rest:  # only a fall to zero and straight back is no operating point
        return long & (held == 0) & (sides.min(axis=0) > np.nanmedian(np.abs(x)) / 2)
    steps = np.abs(np.diff(x))
    return long & (sides.max(axis=0) > 1.5 * steps[steps > 0].min(initial=np.inf))


def _amount(value: float, unit: str) -> str:
    return f"{value:z.5g} {unit}".strip()


def _places(recording: Recording, where: np.ndarray) -> str:
    first = where[:TIMES_LISTED]
    if recording.rate:
        listed = ", ".join(f"{seconds:.6g}" for seconds in recording.time_at(first)) + " s"
    else:
        listed = "sample " + ", ".join(f"{index + 1}" for index in first)
    more = len(where) - len(first)
    return f"at {listed}" + (f" and {more:,} more places" if more else "")
