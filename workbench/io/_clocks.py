"""Times of day that loggers write as plain numbers: in one run of digits, or in several columns."""

import re

import numpy as np

from workbench.io._columns import PROBED_ROWS, looks_like_time
from workbench.recording import DAY

_HOURS = re.compile(r"(?i)h|hh|hr|hours?|stunden?")
_SECONDS = re.compile(r"(?i)(.*[._ ])?secs?")
_DATES = re.compile(r"(?i)|year|month|day|jahr|monat|tag")
_FRACTIONS = re.compile(r"(?i)|[muµ]s(ec)?|(milli|micro)\w*")


def clock_in_columns(values: np.ndarray, names: list[str]) -> tuple[range, np.ndarray] | None:
    """Return the columns that hold hours, minutes, seconds and any fraction, and their seconds."""
    for at, name in enumerate(names[1:]):  # as in a timespec
        if _SECONDS.fullmatch(names[at]) and (
            part := re.search(r"(?i)(n|u|nano|micro)secs?$", name)
        ):
            return range(at, at + 2), values[at] + values[at + 1] * (
                1e-9 if part[1][0] in "nN" else 1e-6
            )
    named = [at for at, name in enumerate(names) if _HOURS.fullmatch(name)]
    for at in named or [at for at in (0, 3) if not any(names[: at + 3])]:
        if at + 4 > len(names) or not _is_clock(*values[at : at + 3, :PROBED_ROWS]):
            continue
        seconds, stop = _since_midnight(*values[at : at + 3]), at + 3
        rest = values[stop]
        finer = seconds + rest / (1e3 if rest.max() < 1e3 else 1e6)
        if stop + 1 < len(names) and _FRACTIONS.fullmatch(names[stop]) and looks_like_time(finer):
            seconds, stop = finer, stop + 1
        if seconds[-1] > seconds[0] and np.mean(np.diff(seconds) < 0) < 0.01:
            dated = at >= 3 and all(map(_DATES.fullmatch, names[at - 3 : at]))
            return range(at - 3 * dated, stop), seconds
    return None


def clock_in_digits(times: np.ndarray) -> np.ndarray | None:
    """Return the seconds of times such as 105928 or 105928002, which is 10:59:28.002.

    Such a number jumps at each minute, though time does not. Within one minute, its nine digits
    are all that shows it.
    """
    if 2e11 < times[0] < 2.1e11:  # a date with hours and minutes
        times = 100 * times
    for scale in (1, 1e3) if times[0] >= 100 else ():
        minutes, seconds = np.divmod(times / scale, 100)
        hours, minutes = np.divmod(minutes, 100)
        if _is_clock(hours % 100, minutes, seconds):
            clock = _since_midnight(hours % 100, minutes, seconds)
            steps, turns = np.diff(clock), np.diff(minutes) != 0
            smooth = turns.any() and np.median(steps[turns]) <= max(2 * np.median(steps), 1)
            if smooth or (scale > 1 and 1 <= hours[0] < 24 and not (times % 1).any()):
                return clock
    return None


def _is_clock(hours: np.ndarray, minutes: np.ndarray, seconds: np.ndarray) -> bool:
    parts = (hours, 24), (minutes, 60), (seconds, 60)
    in_range = all(((part >= 0) & (part < top)).all() for part, top in parts)
    return in_range and not ((hours % 1).any() or (minutes % 1).any())


def _since_midnight(hours: np.ndarray, minutes: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    clock = 3600 * hours + 60 * minutes + seconds
    return clock + DAY * np.cumsum(np.diff(clock, prepend=clock[0]) < -DAY / 2)
