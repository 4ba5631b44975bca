"""What a table's headings and notes say: which columns are time, and at what rate."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from workbench.channels import plain_unit, split_unit
from workbench.io import _cells
from workbench.io._cells import is_clock, read_clock
from workbench.io._limits import Unreadable

Notes = list[list[str]]

PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "": 1.0}
PREFIXES |= {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}
_LONG_PREFIXES = {"nano": "n", "micro": "u", "mikro": "u", "milli": "m"}
_LONG_UNITS = {"min(ute)?s?": 60.0, "h|hrs?|hours?": 3600.0, "d|days?": 86_400.0}

# Ways to state a rate or a step, surest first. The short ones could name something else.
_ALONE = r"(?:^|(?<=[,;:] ))"
_STATED = (
    r"(sampl(e|ing)|scan|acquisition|update) ?(rate|freq(uency)?)|samples per second"
    r"|abtast(rate|frequenz)|fr[ée]quence d.[ée]chantillonnage",
    r"(sampl(e|ing)|scan|record(ing)?|log(ging)?|time|t|x) ?(interval|period|step|inc(rement)?)"
    rf"|sampl(e|ing) ?time|delta ?[xt]|hresolution|abtast(intervall|zeit)|{_ALONE}increment",
    rf"{_ALONE}(f ?s|s ?r(ate)?|f ?samp(le)?)",
    rf"{_ALONE}(dt|ts|interval|sampling)",
    rf"{_ALONE}(data )?rate",
)
_KEYS = "|".join(f"(?P<key{rank}>{pattern})" for rank, pattern in enumerate(_STATED))
_STATEMENT = re.compile(
    rf"\b({_KEYS}) *(in )?[\[(]?(?P<named>(?<![a-z])[a-zµμ/]+)?[\])]?[ :=]+"
    r"(?P<value>\+?\d+([.,' ]\d{3}(?!\d))*([.,]\d+)?(e[+-]?\d+)?)(?![\d:/-]|[.,]\d)"
    r" ?(?P<unit>[a-zµμ/]*)",
    re.IGNORECASE,
)
NAME_KEYS = re.compile(r"source|(trace|channel|signal) ?names?|names?|channels?|ch", re.IGNORECASE)
UNIT_KEYS = re.compile(r"(v|y|vertical)?[ _]?units?([ _]label)?|einheit", re.IGNORECASE)
_START = re.compile(r"(start|trigger)[ _]?(time|date)?|date|time", re.IGNORECASE)

CLOCK_UNIT = "clock"  # This unit marks a column of seconds that were read from dates and times.
UNKNOWN_UNIT = "?"  # This one marks a column of times that only a stated rate can put into seconds.
SAME_RATE = 2e-3  # A step that is written with three digits gives the rate to this share.
PROBED_ROWS = 1000
SURE_ROWS = 50  # No sensor rises evenly through this many rows by chance.
MOSTLY = 0.9  # This share of the steps must agree, which leaves room for gaps and restarts.

_TIME_WORD = r"time|zeit|temps|tiempo|tempo|tijd|czas|čas|zaman|時間|时间|時刻|시간|время"
TIME_NAME = re.compile(
    rf"((rel(ative)?|abs(olute)?|elapsed|date|unix|epoch) ?)?({_TIME_WORD}) ?(stamps?|stempel)?"
    r"|seconds?|secs?|x value"
)
_MAYBE_TIME = re.compile(
    rf".*({_TIME_WORD}|elapsed|stamp|clock|epoch|millis|micros).*|t|ts|tout|date|datum|ticks?"
    r"|[mun]s (today|since).*"
)
_TIME_AND_UNIT = re.compile(
    rf"(?i)(?:.*(?:{_TIME_WORD}|stamp|elapsed)|t(?=[_ ])|in(?= ))[\W_]*?(?:in )?"
    r"((?:(?<=[(\[])[\d.]+ ?)?[^\W\d_]+)\W*"
    r"|(seconds?|[mun]s)(?:[_ ](?:today|since).*)?"
)
_UNNAMED = re.compile(r"|x|x axis|unnamed: \d+")
_COUNTER = re.compile(
    r"(sample|row|record|scan|point|data|line|packet|frame)s? ?(no|nr|number|num|index|id|#)?|#"
    r"|n|no|nr|number|k|i|id|(.* )?(idx|index|count|cnt)|.*(counter|zähler)|level 0"
    r"|seq(uence)? ?(no|num|number)?"
)
_SENSOR = re.compile(r"(sensor|channel|device|node|axis) ?(id|no|nr|number)|id|sensor|node")
STATUS_NAME = re.compile(
    r"(.* )?(status|state|events?|markers?|flags?|label|class|comments?|notes?|remarks?|messages?"
    r"|alarms? ?\d*|fault|code|mode|quality|valid)( word| count)?|.+ id"
)


def seconds_in(unit: str) -> float | None:
    """Return the length of a unit of time, or None for any other unit."""
    if found := re.fullmatch(r"(\d+\.?\d*) ?(\D+)", unit):  # as in "Time [10 ms]"
        return float(found[1]) * (seconds_in(found[2]) or 0) or None
    unit = plain_unit(unit)
    for word, letter in _LONG_PREFIXES.items():
        unit = unit.replace(word, letter)
    if found := re.fullmatch(r"([pnum]?)(s|secs?|sek|se[cg][ou]nd[eio]?s?|sekunden?)", unit):
        return PREFIXES[found[1]]
    return next((size for name, size in _LONG_UNITS.items() if re.fullmatch(name, unit)), None)


def hertz_in(unit: str) -> float | None:
    """Return the size of a unit of rate, such as kHz or MSa/s, or None for any other unit."""
    found = re.fullmatch(r"([kKMG]?)(?i:hz|(s|sa|samples?)/s(ec(ond)?)?|sps)", unit)
    return PREFIXES[found[1]] if found else None


class Stated(NamedTuple):
    """A rate in Hz, where it comes from, and whether it is sure enough to refute the user's."""

    rate: float | None = None
    source: str = "the file's header"
    sure: bool = True


def stated_rate(notes: Notes, decimal: str = ".") -> Stated:
    """Return the rate, or inverse of a step, that the notes state in the surest words."""
    found = []
    for statement in _statements(notes):
        for said in _STATEMENT.finditer(statement.replace("_", " ").lstrip("#%/; ")):
            rank = next(rank for rank in range(len(_STATED)) if said[f"key{rank}"])
            value = _cells.number(said["value"], decimal)
            unit = said["unit"] or said["named"] or ("s" if rank % 2 else "Hz")
            if value and (size := hertz_in(unit)):
                found.append((rank, value * size, said[0].strip()))
            elif value and (size := seconds_in(unit)):
                found.append((rank, float(f"{1 / (value * size):.12g}"), said[0].strip()))
    if not found:
        return Stated(source="")
    rank, rate, words = min(found, key=lambda candidate: candidate[0])
    conflicting = [other for other in found if not math.isclose(other[1], rate, rel_tol=SAME_RATE)]
    for conflict in conflicting:
        if conflict[0] == rank:
            return Stated(None, f"it gives both {words!r} and {conflict[2]!r}")
    return Stated(rate, f"{words!r} in the file", rank < 2 and not conflicting)


def stated_start(notes: Notes) -> datetime | None:
    """Return the start that the notes give, in one piece or as a date and a time."""
    said = {}
    for row in notes:
        key, rest = row[0].strip("#%;: ").lower(), row[1:]
        if rest and _START.fullmatch(key) and is_clock(rest[0]):
            apart = len(rest) > 1 and ":" not in rest[0] and ":" in rest[1] and is_clock(rest[1])
            said["date" if key.endswith("date") else "time"] = " ".join(rest[: 1 + apart])
    with suppress(Unreadable):
        if said and (clock := read_clock([" ".join(said[key] for key in sorted(said))])).origin:
            return clock.origin + timedelta(seconds=clock.seconds[0])
    return None


def stated_for(notes: Notes, keys: re.Pattern[str], columns: list[int]) -> list[str]:
    """Return what a note such as `Vertical Units, V, A` says of each of these columns."""
    for row in reversed(notes):
        if len(row) > 1 and keys.fullmatch(row[0].strip("#%: ")):
            said = [re.sub(r"^\(?None\)?$", "", cell) for cell in row if cell and cell != row[0]]
            said = re.findall(r"\w+: ?([^\s,]+)", " ".join(said)) or said
            if len(said) == len(columns):
                return said
            if len(row) > max(columns) and min(columns) > 0:
                return [row[column] for column in columns]
            if len(said) == 1 and keys is UNIT_KEYS:
                return said * len(columns)
    return [""] * len(columns)


def notes_of(notes: Notes, block: int, blocks: int) -> Notes:
    """Return one block's notes, where blocks stand side by side and each repeats the keys."""
    kept = []
    for row in notes:
        starts = [at for at, cell in enumerate(row) if cell == row[0]]
        if len(starts) == blocks > 1:
            row = [cell for cell in row[slice(*[*starts, None][block : block + 2])] if cell] or [""]
        kept.append(row)
    return kept


def _statements(notes: Notes) -> Iterator[str]:
    """Yield each cell with the two after it, then each cell with the one below it."""
    for row in notes:
        yield from (" ".join(row[at : at + 3]) for at, cell in enumerate(row) if cell)
    for upper, lower in pairwise(notes):
        yield from (f"{key} {value}" for key, value in zip(upper, lower, strict=False) if value)


class Columns(NamedTuple):
    """The places of a table's columns, by kind."""

    axes: list[int]
    counters: list[int]
    channels: list[int]
    empty: list[int]


def heading(name: str, unit: str) -> tuple[str, str]:
    """Return a column's name and unit, the unit perhaps from the name, as in `time_ms`."""
    name, unit = name.strip(), unit.strip()
    bare, named = split_unit(name)
    if named and unit in ("", named):
        return bare, named
    found = _TIME_AND_UNIT.fullmatch(name)
    if not unit and found and seconds_in(found[1] or found[2]):
        return name, found[1] or found[2]
    return name, unit or {"millis": "ms", "micros": "µs"}.get(name.lower(), "")


def sort_columns(values: np.ndarray, headings: list[tuple[str, str]]) -> Columns:
    """Sort the columns by their names, their units and how their values run.

    A column of times in no known unit is marked so in its heading.
    """
    found = Columns([], [], [], [])
    for column, (name, unit) in enumerate(headings):
        key = spaced_name(name)
        x = values[column, :PROBED_ROWS]
        leading = not found.channels and not found.axes
        unnamed = bool(_UNNAMED.fullmatch(key)) and len(headings) > 1
        # A capital T is a torque or a temperature, and a unit of another kind rules time out.
        hinted = bool(_MAYBE_TIME.fullmatch(key)) and name != "T"
        timely = seconds_in(unit) and (hinted or leading or unnamed) if unit else hinted
        # A log may list its newest row first.
        running = timely and (_rises(x) or (leading and (unit or key == "t") and _rises(-x)))
        timed = unit == CLOCK_UNIT or TIME_NAME.fullmatch(key) or running
        if re.fullmatch(r"t\d|.+\.t", name) and not timed and (not unit or seconds_in(unit)):
            timed = looks_like_time(x)  # it may also be a temperature
        # Beside a time column, a ramp with no name is more likely a set point.
        anywhere = not (key or found.axes) and unnamed and len(x) >= SURE_ROWS
        if unnamed and not unit:
            timed = _is_axis(x, values[found.axes[:1], : len(x)], leading)
            if (
                not (timed or found.axes or _counts(x, 3))
                and anywhere
                and _keeps_time(values[column])
            ):
                timed, headings[column] = True, (name, UNKNOWN_UNIT)
        counting = _COUNTER.fullmatch(key) or (unnamed and (leading or found.counters or anywhere))
        counting = (counting and not unit) or unit.lower() in ("sequence", "rn", "no.", "samples")
        if np.isnan(x[0]) and np.isnan(values[column]).all():
            if may_be_channel(name) and not unnamed:
                found.empty.append(column)
        elif counting and _counts(x, 2 if key else 3):
            found.counters.append(column)
        elif timed or (key in ("date", "datum") and not unit and np.ptp(x) <= 1 < len(x)):
            found.axes.append(column)
        elif not STATUS_NAME.fullmatch(key) or unit or _has_fractions(x):
            found.channels.append(column)
    return found


def by_turns(values: np.ndarray, names: list[str]) -> str:
    """Return a column that says of which of a few sensors each row is, or ""."""
    for x, name in zip(values[:, :PROBED_ROWS], names, strict=True):
        named = _SENSOR.fullmatch(spaced_name(name)) and len(x) > SURE_ROWS
        if named and len(np.unique(x)) < len(x) / 10 and np.mean(np.diff(x) != 0) > MOSTLY:
            return name
    return ""


def may_be_channel(name: str) -> bool:
    """Whether a column that holds no numbers is worth naming, as no label or status is."""
    key = spaced_name(name)
    others = (_UNNAMED, TIME_NAME, STATUS_NAME, _COUNTER)
    return key in ("x", "i", "n", "data") or not any(kind.fullmatch(key) for kind in others)


def may_be_time(name: str) -> bool:
    """Whether a heading such as `t`, `x` or `elapsed_ms` could stand over a column of times."""
    name, unit = heading(name, "")
    key = spaced_name(name)
    return bool(_MAYBE_TIME.fullmatch(key) or _UNNAMED.fullmatch(key) or seconds_in(unit))


def spaced_name(name: str) -> str:
    """Return a name as the patterns here expect it: in lower case, with spaces between words."""
    return re.sub(r"[\s_.&/-]+", " ", name.lower()).strip()


def looks_like_time(x: np.ndarray) -> bool:
    """Whether a column rises by even steps."""
    steps = _steps(x[:PROBED_ROWS])
    usual = np.median(steps) if len(steps) > 1 else 0
    return bool(usual > 0 and np.mean(np.abs(steps - usual) < 0.3 * usual) > MOSTLY)


def _keeps_time(x: np.ndarray) -> bool:
    """Whether a column rises evenly at first, and never falls."""
    return looks_like_time(x) and not (_steps(x) < 0).any()


def _steps(x: np.ndarray) -> np.ndarray:
    return np.diff(x[np.isfinite(x)])


def _rises(x: np.ndarray) -> bool:
    steps = _steps(x)
    return bool(steps.any() and np.sum(steps < 0) <= (1 - MOSTLY) * np.sum(steps != 0))


def _counts(x: np.ndarray, fewest: int) -> bool:
    return len(x) >= fewest and bool(np.sum(_steps(x) == 1) >= MOSTLY * (len(x) - 1))


def _has_fractions(x: np.ndarray) -> bool:
    return bool(np.any(x[np.isfinite(x)] % 1))


def _is_axis(x: np.ndarray, earlier: np.ndarray, leading: bool) -> bool:
    """Whether a column with no name is time: an even first column, or a copy of an earlier axis."""
    if len(x) < 3 or not _has_fractions(x) or not _rises(x):
        return False
    if len(earlier):
        return np.allclose(np.diff(x), np.diff(earlier[0]), rtol=0.1, atol=0, equal_nan=True)
    rounded = np.abs(x - np.linspace(x[0], x[-1], len(x))).max() < (x[-1] - x[0]) / 100
    return leading and bool(looks_like_time(x) or rounded)
