"""From time stamps, which may be rounded, jittery or broken, to one rate and its gaps."""

from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from workbench.io._limits import Unreadable, check_values
from workbench.recording import Gap

HOUR = 3600
JUMP = 1.5  # A step of this many usual ones is halfway to one missing sample.
NEIGHBOURS = 32  # samples on each side that must confirm a jump
FEW_JUMPS = 10  # More jumps than this, evenly spread, come from rounding.
STRAY = 0.6  # Rounding moves a time by a little less than this share of a step.
WANDER = 0.005  # A software timer may stray from an even pace by this share of the duration.
CRYSTAL = 3e-5  # a sample clock's usual error, within which a rate is its nominal one
LOOSEST_ROUNDING = 2e-3
MOST_LATE = 0.25  # the share of the stamps that may come late and catch up
FITTED_POINTS = 2**12
BLOCK = 2**20


class Uneven(Unreadable):
    """The times follow no one rate."""


def in_order(times: np.ndarray, clock: bool) -> tuple[np.ndarray, slice]:
    """Return the times, oldest first and with blanks filled in, and the rows in that order.

    A `clock` that is put back by an hour in autumn is made to run on.
    """
    if not np.isfinite(times.sum()):
        known, rows = np.flatnonzero(np.isfinite(times)), np.arange(len(times))
        if len(known) < 2:
            raise Unreadable("has a time column that is nearly all blank; fill it in or delete it.")
        step = np.median(np.diff(times[known]) / np.diff(known))
        times = np.interp(rows, known, times[known] - step * known) + step * rows
    order = slice(None, None, -1 if np.sign(np.diff(times[:1000])).sum() < 0 else 1)
    times = times[order]
    if clock and len(times) > 2:
        steps = np.diff(times)
        back = (steps < 0) & (steps >= -HOUR) & (steps + HOUR <= 2 * max(1, np.median(steps)))
        times = times + HOUR * np.cumsum(np.r_[0, back])
    return times, order


def time_base(
    times: np.ndarray, unit: float = 1.0, signal: np.ndarray | None = None, mended: bool = False
) -> tuple[float, tuple[Gap, ...]]:
    """Return the rate in Hz and the gaps of two or more finite times, each `unit` seconds long.

    Times may be rounded, even to less than one step, or jittery. Times that go back are refused.
    Where lost samples and rounding would give the same times, the `signal` decides.
    """
    stride = 1 + len(times) // FITTED_POINTS
    steps = times[1::stride] - times[:-1:stride]
    forward = np.sort(steps[steps > 0])
    usual = forward[(len(forward) - 1) // 2] if len(forward) else times[-1] - times[0]
    odd = _where(times, lambda step: (step < 0) | (step > JUMP * usual))
    if len(backwards := odd[times[odd + 1] < times[odd]]):
        at = backwards[0]
        raise Unreadable(
            f"restarts at sample {at + 2:,}, where time goes back from {times[at] * unit:.9g} "
            f"to {times[at + 1] * unit:.9g} s; save each run as a file of its own, in time order."
        )
    if usual == 0:
        raise Uneven("has the same time on every row; export its times with more digits.")
    fitted = np.arange(0, len(times), min(stride, 1 + len(times) // (8 * len(odd) + 1)))
    if len(forward) < len(steps) / 2 and len(ticks := _where(times, lambda step: step > 0)) > 2:
        fitted = ticks + 1  # a clock that ticks once in many rows is right only as it ticks
    # Rounding and late stamps make jumps too, but the times around those stay on one line.
    jumps, unsure = odd, np.setdiff1d(odd, _lasting(times, odd)) if len(odd) else odd
    step, stray, longest = _fit(times, jumps, fitted)
    if len(unsure):
        lasting = np.setdiff1d(odd, unsure)
        smooth = _fit(times, lasting, fitted)
        in_line = smooth[1] <= STRAY * (times[unsure + 1] - times[unsure]).max()
        # Between a logger's pauses the steps are even. Those of a buffer being emptied are not.
        even = stray <= step / 4 or (stray <= STRAY * step and step > smooth[0] / 2)
        paused = even and (smooth[1] > max(STRAY * smooth[0], 2 * stray) or _breaks(signal, unsure))
        if in_line and not paused and (len(unsure) > FEW_JUMPS or smooth[1] < 2 * stray):
            jumps, (step, stray, longest) = lasting, smooth
            usual = max(usual, 2 * stray)
    # Enough gaps would explain any times, so between many the steps must be all the more even.
    allowed = STRAY * usual / (3 if len(jumps) > len(times) / 5 else 1) + WANDER * longest
    if step > 0 and stray <= allowed:
        lost = (times[jumps + 1] - times[jumps] - step) * unit
        gaps = tuple(map(Gap, (jumps + 1).tolist(), lost.tolist()))
        return _nominal(1 / (step * unit), 2 * stray / longest), gaps
    if not mended and (late := _lateness(times)).any() and np.mean(late > 0) < MOST_LATE:
        with suppress(Unreadable):
            return time_base(times - late, unit, signal, mended=True)
    raise Uneven(
        f"has no steady rate: its time steps run from {steps.min() * unit:.3g} to "
        f"{steps.max() * unit:.3g} s; export it at a fixed step, or give --resample a rate."
    )


def evened(times: np.ndarray, values: np.ndarray, least: float) -> tuple[np.ndarray, float]:
    """Return the values on straight lines between their rows, at an even rate, and that rate.

    It is `least`, or a multiple that keeps up with the rows. A long pause gives missing samples.
    """
    steps = np.diff(times)
    rate = least * np.ceil(len(steps) / steps.sum() / least)
    check_values(int(steps.sum() * rate) * len(values))
    grid = times[0] + np.arange(int(steps.sum() * rate) + 1) / rate
    paused = steps > 5 * np.quantile(steps[steps > 0], 0.9)
    missing = paused[(times.searchsorted(grid, "right") - 1).clip(0, len(steps) - 1)]
    lines = [
        np.interp(grid, times[known], x[known])
        if (known := np.isfinite(x)).any()
        else grid * np.nan
        for x in values
    ]
    return np.where(missing, np.nan, lines), float(rate)


def _lateness(times: np.ndarray) -> np.ndarray:
    """Return how late each stamp came that the next ones catch up with, as a buffer's do."""
    reach = min(2 * NEIGHBOURS, max(1, len(times) // 4))
    step = np.median(np.diff(times[::reach])) / reach
    ahead = times - step * np.arange(len(times))
    soonest = ahead.copy()
    for distance in range(1, NEIGHBOURS):
        np.minimum(soonest[:-distance], ahead[distance:], out=soonest[:-distance])
    return np.where(ahead - soonest > STRAY * step / 2, ahead - soonest, 0)


def gaps_at(times: np.ndarray, rate: float) -> tuple[Gap, ...]:
    """Return the gaps of times, in seconds, whose rate is known."""
    jumps = _where(times, lambda step: step > JUMP / rate)
    lost = times[jumps + 1] - times[jumps] - 1 / rate
    return tuple(map(Gap, (jumps + 1).tolist(), lost.tolist()))


def late_starts(starts: Mapping[int, float], rate: float, slack: float) -> tuple[Gap, ...]:
    """Return the gaps between segments, from the seconds at which their first rows were taken.

    A segment's length is known to the share `slack`. A start that is only said again is no news.
    """
    firsts = {seconds: row for row, seconds in sorted(starts.items(), reverse=True)}
    rows, seconds = np.array(sorted((row, at) for at, row in firsts.items())).reshape(-1, 2).T
    lengths = np.diff(rows) / rate
    lost = np.diff(seconds) - lengths
    if len(early := rows[1:][lost < -lengths / 2]):
        raise Unreadable(
            f"restarts at sample {early[0] + 1:,.0f}, where a segment begins before the last has "
            "ended; save each run as a file of its own."
        )
    # Segments that overlap show how far the stamps jitter.
    late = lost > np.maximum(slack * lengths, max(0.5 / rate, -2 * lost.min(initial=0)))
    return tuple(map(Gap, rows[1:][late].astype(int).tolist(), lost[late].tolist()))


def _breaks(signal: np.ndarray | None, jumps: np.ndarray) -> bool:
    """Whether a signal is far rougher at the jumps than a sine is at any of its phases."""
    if signal is None or len(jumps) <= FEW_JUMPS:
        return False
    rough = np.nan_to_num(np.abs(np.diff(signal, 3)))
    return bool(rough[np.clip(jumps - 1, 0, len(rough) - 1)].mean() > 2 * rough.mean())


def _where(times: np.ndarray, test: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return the indices of the steps that pass the test, without holding all steps at once."""
    firsts = range(0, len(times), BLOCK)
    return np.concatenate(
        [at + np.flatnonzero(test(np.diff(times[at : at + BLOCK + 1]))) for at in firsts]
    )


def _lasting(times: np.ndarray, jumps: np.ndarray) -> np.ndarray:
    """Return the jumps after which time stays ahead of its pace."""
    if not len(jumps):
        return jumps
    reach = min(2 * NEIGHBOURS, max(1, len(times) // 4))
    step = np.median(np.diff(times[::reach])) / reach
    before, after = np.full(len(jumps), -np.inf), np.full(len(jumps), np.inf)
    for distance in range(NEIGHBOURS):
        early = np.maximum(jumps - distance, 0)
        late = np.minimum(jumps + 1 + distance, len(times) - 1)
        before = np.maximum(before, times[early] - step * early)
        after = np.minimum(after, times[late] - step * late)
    return jumps[after - before > (JUMP - 1) * step]


def _fit(times: np.ndarray, jumps: np.ndarray, index: np.ndarray) -> tuple[float, float, float]:
    """Fit one step to the times at `index`, in all unbroken stretches, by least squares.

    Return it, the farthest that a time strays from its line, and the longest stretch's duration.
    """
    stretch = np.searchsorted(jumps, index)
    counts = np.maximum(np.bincount(stretch), 1)
    x, y = (
        v - (np.bincount(stretch, v) / counts)[stretch] for v in (index, times[index] - times[0])
    )
    step = float((x * y).sum() / ((x * x).sum() or 1))
    return step, float(np.abs(y - step * x).max()), 2 * step * np.abs(x).max()


def _nominal(rate: float, error: float) -> float:
    """Return the roundest rate that the times allow, given their relative `error`."""
    for digits in range(1, 7):
        rounded = float(f"{rate:.{digits}g}")
        if abs(rounded / rate - 1) <= max(min(error, LOOSEST_ROUNDING), CRYSTAL * (digits <= 3)):
            return rounded
    return float(f"{rate:.12g}")
