"""Times of day that loggers write as plain numbers: in one run of digits, or in several columns."""

import re
from datetime import datetime

import numpy as np

from workbench.io._cells import Clock, from_serial
from workbench.io._columns import PROBED_ROWS, looks_like_time
from workbench.recording import DAY

_HOURS = re.compile(r"(?i)h|hh|hr|hours?|stunden?")
_SECONDS = re.compile(r"(?i)(.*[._ ])?secs?")
_DATES = re.compile(r"(?i)|year|month|day|jahr|monat|tag")
_FRACTIONS = re.compile(r"(?i)|[muµ]s(ec)?|(milli|micro)\w*")


def clock_in_columns(values: np.ndarray, names: list[str]) -> tuple[range, np.ndarray] | None:
    """Return the columns that hold hours, minutes, seconds and any fraction, and their seconds."""
    for at, name in enumerate(names[1:]):  # as in a timespec
        part = re.search(r"(?i)(n|u|nano|micro)secs?$", name)
        if part and _SECONDS.fullmatch(names[at]):
            unit = 1e-9 if part[1][0] in "nN" else 1e-6
            return range(at, at + 2), values[at] + unit * values[at + 1]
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
            return range(at - 3 if dated else at, stop), seconds
    return None


def clock_in_digits(times: np.ndarray) -> np.ndarray | None:
    """Return the seconds of times such as 1059, 105928 or 105928002, which is 10:59:28.002.

    Such a number jumps at each minute or hour, though time does not, and begins again at midnight.
    With no such jump, only a date shows it, or nine digits, or six that are whole minutes.
    """
    # Most columns are elapsed time, which a sample shows: it has no minutes, or a 60th second.
    top, sample = times.max(), times[:: 1 + len(times) // PROBED_ROWS]
    scales = [s for s in (1, 1e3) if top >= 100 * s and (sample / s % 100 < 60).all()]
    if len(times) < 3 or not scales:
        return None
    whole = not (times % 1).any()
    many_digits = whole and times[0] >= 1e4
    # Up to four digits are HHMM, unless they could be the first minutes of a day.
    short = whole and top < 2400 and (times[0] >= 100 or top >= 2300)
    if short or 2e11 < times[0] < 2.1e11:  # A date may come before them.
        times = 100 * times
    dated = 2e13 < times[0] < 2.1e13
    for scale in scales:
        minutes, seconds = np.divmod(times / scale, 100)
        hours, minutes = np.divmod(minutes, 100)
        if _is_clock(hours % 100, minutes, seconds):
            clock = _since_midnight(hours % 100, minutes, seconds)
            plain = dated or (1 <= hours[0] < 24 and (scale > 1 or not seconds.any()))
            if (many_digits and plain) or _jumps(clock) < _jumps(times):
                return clock
    return None


def _jumps(times: np.ndarray) -> int:
    """Count the steps that go back, or are far longer than the usual one."""
    steps = np.diff(times)
    usual = np.quantile(steps, 0.25) or 1
    return int(np.sum((steps < 0) | (steps > 1.3 * usual)))


def clock_beside_date(dates: np.ndarray, times: np.ndarray, *, as_text: bool) -> Clock | None:
    """Join a column of whole days to one of times of day, which are digits or shares of a day.

    Dates are day counts or the digits YYYYMMDD or, if they were written `as_text`, seconds.
    """
    origin = None if as_text else from_serial(dates[0])
    if as_text:
        days = dates / DAY
    elif origin:
        days = dates - dates[0]
    else:
        distinct, which = np.unique(dates, return_inverse=True)
        try:
            found = [datetime.strptime(f"{date:08.0f}", "%Y%m%d") for date in distinct]
        except ValueError:
            return None
        origin = found[0]
        days = np.array([(date - origin).days for date in found])[which]
    if np.nansum(days % 1):
        return None
    if not as_text and 0 <= np.nanmin(times) <= np.nanmax(times) < 1:
        return Clock(DAY * (days + times), origin)
    seconds = clock_in_digits(times)
    return None if seconds is None else Clock(DAY * days + seconds % DAY, origin)


def _is_clock(hours: np.ndarray, minutes: np.ndarray, seconds: np.ndarray) -> bool:
    parts = (hours, 24), (minutes, 60), (seconds, 60)
    in_range = all(((part >= 0) & (part < top)).all() for part, top in parts)
    return in_range and not ((hours % 1).any() or (minutes % 1).any())


def _since_midnight(hours: np.ndarray, minutes: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    clock = 3600 * hours + 60 * minutes + seconds
    return clock + DAY * np.cumsum(np.diff(clock, prepend=clock[0]) < -DAY / 2)
