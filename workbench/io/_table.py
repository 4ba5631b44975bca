"""What every reader returns, and the one way from there to a recording and its time base."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import pairwise, permutations

import numpy as np

from workbench.io import _columns
from workbench.io._cells import from_epoch, from_serial
from workbench.io._clocks import clock_beside_date, clock_in_columns, clock_in_digits
from workbench.io._columns import CLOCK_UNIT, SAME_RATE, Columns, Stated, heading, sort_columns
from workbench.io._limits import Unreadable
from workbench.io._times import Uneven, evened, gaps_at, in_order, time_base
from workbench.recording import DAY, GIVEN, Gap, Recording

# A stated rate that is this near to the time column's has the better digits.
STATED_IS_EXACT = 1e-4
# Uneven rows that are this many seconds apart are operating points, not a waveform.
SLOW_STEP = 0.5
FEWEST_PAIRS = 16  # It takes this many pairs of rows to tell peak detection from chance.
PACKETS = 0.02  # Such a mean pace is within this share of the rate, unless packets were lost.
DATENUM = 693_960  # MATLAB counts this many more days than a spreadsheet.
LOGGING_SECONDS = (15, 120, 900, 1800, 3600)  # loggers' usual steps that have two digits
WRAPS = (16, 32, 64, 128, 256, 2**16, 2**32)  # A counter of few bits begins again at one of these.
MOST_SECONDS = 1e7  # A whole number past this counts something finer, unless it is a Unix time.
CUT_SHORT = "The file was cut short, and only its whole part was read."


@dataclass(frozen=True)
class Table:
    """Columns of equal length as a file holds them, with time, counters and status among them."""

    format: str
    values: np.ndarray  # columns × rows. With no rows, it only names what could not be read.
    names: list[str]
    units: list[str]
    stated: Stated = Stated(source="")  # noqa: RUF009
    start: datetime | None = None  # the moment at which the time column is zero
    gaps: tuple[Gap, ...] = ()
    title: str = ""  # the name of its sheet or group
    notes: _columns.Notes = field(default_factory=list)
    decimal: str = "."  # the decimal mark in the notes
    places: list[int] | None = None  # each column's place in the notes' rows
    seams: tuple[int, ...] = ()  # the rows before which the file's header comes again
    padded: tuple[bool, bool] = (False, False)  # rows of no value at the start or end are no data
    speed: float | None = None  # the rpm, where the file states one beside its samples
    remark: str = ""  # a sentence on how it was read
    cut: bool = False  # the file stops inside a row or a block
    on_grid: bool = False  # every time is a whole number of steps at the stated rate
    only_channels: bool = False  # the format keeps time apart: a first column in CLOCK_UNIT
    # `by_time_base` sets these.
    columns: Columns = field(default_factory=lambda: Columns([], [], [], []))

    @property
    def channels(self) -> list[str]:
        """The names of the columns that hold measurements."""
        return [self.names[column] for column in self.columns.channels]


def unread(names: Sequence[str]) -> Table:
    """Return a table that only names what a file holds besides its samples."""
    columns = Columns([], [], list(range(len(names))), [])
    return Table("", np.empty((len(names), 0)), list(names), [""] * len(names), columns=columns)


def by_time_base(table: Table) -> list[Table]:
    """Sort and name a table's columns, and part any blocks that have time steps of their own."""
    if not table.values.size:
        return [table]
    headings = list(zip(table.names, table.units, strict=True))
    if table.only_channels:
        axes = [0] if table.units[0] == CLOCK_UNIT else []
        found = Columns(axes, [], list(range(len(axes), len(headings))), [])
    else:
        headings = [heading(*pair) for pair in headings]
        if clock := clock_in_columns(table.values, [name for name, _ in headings]):
            table = replace(table, values=table.values.copy())
            for at in clock[0]:
                table.values[at], headings[at] = clock[1], ("", CLOCK_UNIT)
        found = sort_columns(table.values, headings)
    names, units = map(list, zip(*headings, strict=True))
    # A time column between channels opens a block, or closes one if the table ends with time too.
    between = [at for at in found.axes[1:] if at + 1 in found.channels and found.channels[0] < at]
    closing = [at for at in found.axes if at - 1 in found.channels]
    if closing == found.axes and closing[-1:] == [len(names) - 1]:
        between = [at + 1 for at in found.axes[:-1]]
    edges = [0, *between, len(names)]
    parts: list[Table] = []
    taken: set[str] = set()
    for block, (first, stop) in enumerate(pairwise(edges)):
        in_block = Columns(*([at for at in kind if first <= at < stop] for kind in found))
        notes = _columns.notes_of(table.notes, block, len(edges) - 1)
        labels = _labels(
            table, found.channels if notes == table.notes else in_block.channels, notes
        )
        for number, column in enumerate(in_block.channels, len(taken) + 1):
            name = names[column] or labels[column][0] or f"channel {number}"
            while name in taken:
                name = f"{name} #{number}"
            taken.add(name)
            names[column], units[column] = name, units[column] or labels[column][1]
        stated = _columns.stated_rate(notes, table.decimal) if between and notes else table.stated
        part = replace(table, names=names, units=units, stated=stated, columns=in_block)
        if twin := next((other for other in parts if _keeps_pace(part, other)), None):
            for joined, more in zip(twin.columns, in_block, strict=True):
                joined += more
        else:
            parts.append(part)
    return [replace(part, padded=(part.padded[0], True)) for part in parts] if parts[1:] else parts


def _labels(table: Table, channels: list[int], notes: _columns.Notes) -> dict[int, tuple[str, str]]:
    """Return the name and the unit that the notes give to each of these columns."""
    places = [table.places[column] for column in channels] if table.places else channels
    names = _columns.stated_for(notes, _columns.NAME_KEYS, places) if places else []
    units = _columns.stated_for(notes, _columns.UNIT_KEYS, places) if places else []
    return dict(zip(channels, zip(names, units, strict=True), strict=True))


def _keeps_pace(block: Table, other: Table) -> bool:
    """Whether a block's rows are another's. A clock that ticks once in many rows has no pace."""
    if not other.columns.axes:
        return True
    paces, firsts, known = [], [], set()
    for table in (other, block):
        axis = table.columns.axes[0]
        unit = 1 if table.units[axis] == CLOCK_UNIT else _columns.seconds_in(table.units[axis])
        steps = np.diff(table.values[axis][np.isfinite(table.values[axis])]) * (unit or 1)
        paces.append(steps.mean() if np.sum(steps == 0) < len(steps) / 2 else 0)
        firsts.append(table.values[axis, 0] * (unit or 1))
        known.add(table.units[axis] if table.units[axis] == CLOCK_UNIT else bool(unit))
    shifted = len(known) == 1 and abs(firsts[1] - firsts[0]) > paces[1]
    mixed = False in known and len(known) > 1
    return not paces[1] or mixed or (math.isclose(*paces, rel_tol=SAME_RATE) and not shifted)


def to_recording(
    table: Table, given: float | None, origin: str, resample: float | None
) -> Recording:
    """Return a sorted table's channels, on the time base that it shows or that the user gives.

    With a rate to `resample` to, rows at uneven times are put on an even grid at least that fine.
    """
    axes, counters, channels, empty = table.columns
    if not channels:
        raise Unreadable("has no column of measurements, only time, text or status; export them.")
    if name := _columns.by_turns(table.values, table.names):
        raise Unreadable(
            f"has rows of several sensors by turns, as {name!r} shows; save a column for each."
        )
    if any(table.padded):
        table = replace(table, values=table.values[:, _filled_rows(table, given)])
    if axes:
        table = _timed(table, given, resample)
    elif len(table.values) == 1 and not table.only_channels:
        _check_not_interleaved(table.values[0])
    rate, source, sure = table.stated
    notes = list(filter(None, [CUT_SHORT if table.cut else "", table.remark]))
    if given and rate and not math.isclose(given, rate, rel_tol=SAME_RATE):
        if sure:
            raise contradicted(rate, given)
        notes.append(
            f"The rate given, {given:g} Hz, was used in place of {rate:g} Hz from {source}."
        )
        table = replace(table, gaps=tuple(Gap(at, lost * rate / given) for at, lost in table.gaps))
    if given and given != rate:
        rate, source = given, GIVEN
    if rate and not axes:
        table = _counted(table, counters, rate)
    if not (rate or source) and channels[0] == 0 and _columns.looks_like_time(table.values[0]):
        source = (
            "if its first column is time, say so with --columns, or --encoding if it is garbled"
        )
    # A column with no name, after a channel, was taken for a clock or a counter only by its looks.
    guessed = [
        f"column {at + 1}"
        for at in (axes or counters)[:1]
        if at > channels[0] and not table.names[at]
    ]
    together = channels == list(range(channels[0], channels[-1] + 1))
    return Recording(
        table.values[slice(channels[0], channels[-1] + 1) if together else channels],
        rate,
        tuple(table.channels),
        tuple(table.units[column] for column in channels),
        table.start,
        table.gaps,
        origin,
        table.format,
        left_out=(*(table.names[column] for column in empty), *guessed),
        notes=tuple(notes),
        rate_from=source,
        speed=table.speed,
    )


def renamed(recording: Recording, columns: Sequence[str]) -> Recording:
    """Return the recording with the user's headings, if there are any, for its channels."""
    if not columns:
        return recording
    if len(columns) != len(recording.channels):
        raise Unreadable(
            f"has {len(recording.channels)} channels, but {len(columns)} columns are named; "
            "give a name for each."
        )
    pairs = [heading(name, "") for name in columns]
    units = tuple(pair[1] or unit for pair, unit in zip(pairs, recording.units, strict=True))
    return replace(recording, channels=tuple(name for name, _ in pairs), units=units)


def contradicted(stated: float, given: float) -> Unreadable:
    """Return the error for a rate that contradicts the source's own."""
    return Unreadable(
        f"has its own time base of {stated:.8g} Hz, but the rate given is {given:g} Hz; "
        "leave the rate out, or correct it."
    )


def _filled_rows(table: Table, given: float | None) -> slice | np.ndarray:
    """Return the rows without the padding at either end, or the blank ones between points."""
    axes, _, channels, _ = table.columns
    points = len(channels) > 1 and not (axes or given or table.stated.rate)
    if not np.isnan(table.values[channels[0], slice(None) if points else [0, -1]]).any():
        return slice(None)
    filled = np.logical_or.reduce([~np.isnan(table.values[column]) for column in channels])
    before, after = np.multiply([filled.argmax(), filled[::-1].argmax()], table.padded)
    return filled if points else slice(before, len(filled) - after)


def _counted(table: Table, counters: list[int], rate: float) -> Table:
    """Return a table that has no times, with a gap wherever its sample counter skips."""
    counts = table.values[counters[0]] if counters else np.zeros(1)
    if (size := counts.max() + 1) in WRAPS:
        counts = np.r_[0, np.cumsum(np.diff(counts) % size)]
    if len(restarts := table.seams or np.flatnonzero(counts[1:] < counts[:-1]) + 1):
        raise Unreadable(
            f"restarts at sample {restarts[0] + 1:,} and has no times that join the parts; "
            "save each run as a file of its own."
        )
    return replace(table, gaps=gaps_at(counts / rate, rate)) if counters else table


def _timed(table: Table, given: float | None, resample: float | None) -> Table:
    """Return the table with the rate, gaps and start that its time column shows."""
    table = _with_dates_joined(table)
    axes, _, channels, _ = table.columns
    clocks = [axis for axis in axes if table.units[axis] == CLOCK_UNIT]

    def drawbacks(axis: int) -> tuple[bool, ...]:
        """A clock's digits are coarser than those of elapsed time, but its unit is certain."""
        stands = np.mean(np.diff(table.values[axis, : _columns.PROBED_ROWS]) == 0) > 0.5
        return (
            stands and axis in clocks and not np.nansum(table.values[axis] % DAY),  # only a date
            not (axis in clocks or _columns.seconds_in(table.units[axis])),
            stands,
            axis in clocks,
        )

    axis = min(axes, key=drawbacks) if len(axes) > 1 and table.values.shape[1] > 1 else axes[0]
    values, name = table.values, table.names[axis]
    if not np.isfinite(values[axis].sum()):
        values = values[:, np.isfinite(values[axis]) | ~np.isnan(values[channels]).all(axis=0)]
    times, rows = in_order(values[axis], axis in clocks)
    values, start, stated = values[:, rows], table.start, table.stated
    if start and np.isfinite(since := values[clocks[0], 0] if clocks else 0):
        start += timedelta(seconds=since)
    unit = 1.0 if axis in clocks else _columns.seconds_in(table.units[axis])
    if epoch := from_epoch(times[0]):
        unit, start = epoch
    elif not unit and (moment := _spreadsheet_date(times, name)):
        unit, start = DAY, moment
    elif not unit and (seconds := clock_in_digits(times)) is not None:
        unit, times = 1.0, seconds
    unknown = table.units[axis] or (times[0] > MOST_SECONDS and not (times % 1).any())
    table = replace(table, values=values, start=start)
    if table.on_grid or len(times) == 1:
        return replace(table, gaps=gaps_at(times, stated.rate)) if stated.rate else table
    _check_not_peaks(times, values[channels[0]])
    # Rows that arrive in packets keep the stated pace only on average.
    pace = (len(times) - 1) / (np.ptp(times) * (unit or 1) or math.nan)
    known = given or stated.rate or math.nan
    hurried = np.median(np.diff(times[: _columns.PROBED_ROWS])) * (unit or 1) * known < 0.5
    if hurried and np.ptp(times[:2]) and math.isclose(pace, known, rel_tol=PACKETS):
        return replace(table, stated=Stated(known, GIVEN) if given else stated)
    try:
        rate, gaps = time_base(times, unit or 1, values[channels[0]])
    except Uneven:
        if resample and (unit or not unknown):
            values, rate = evened(times * (unit or 1), values, resample)
            remark = "Its rows came at uneven times, and were resampled."
            return replace(table, values=values, stated=Stated(rate, GIVEN, False), remark=remark)
        if given or np.median(np.diff(times)) * (unit or 1) < SLOW_STEP:
            raise
        return replace(table, stated=Stated(None, "its rows come at uneven times"))
    if not unit and (unit := _unit_that_gives(rate, given) or _unit_that_gives(rate, stated.rate)):
        rate, gaps = time_base(times, unit, values[channels[0]])
    source = f"the column {name!r}" if name and axis not in clocks else "the time stamps"
    if not unit and unknown:
        why = Stated(
            None, f"the unit of {source} is not known; if it looks garbled, give --encoding"
        )
        if stated.rate and not name:  # A column with no name must not cost the file its rate.
            why, given = stated, stated.rate
        return replace(table, stated=why, gaps=time_base(times, rate / given)[1] if given else ())
    if stated.rate and math.isclose(rate, stated.rate, rel_tol=STATED_IS_EXACT):
        rate = stated.rate
    sure = bool(unit) or not stated.rate
    return replace(
        table,
        stated=Stated(rate, source if unit else f"{source}, taken as seconds", sure),
        gaps=gaps,
    )


def _unit_that_gives(rate: float, known: float | None) -> float | None:
    """Return the seconds in a unit of time that turns `rate` into the `known` one, if any does."""
    if not known:
        return None
    sizes = [1, 1e-3, 1e-4, 1e-6, 1e-7, 1e-9]
    if rate == 1:  # The column may count the samples.
        sizes.append(1 / known)
    return next((s for s in sizes if math.isclose(rate / s, known, rel_tol=SAME_RATE)), None)


def _with_dates_joined(table: Table) -> Table:
    """Return the table with a column of dates and one of plain numbers joined as one clock."""
    for date, time in permutations(table.columns.axes[:2], 2):
        as_text = table.units[date] == CLOCK_UNIT
        if table.units[time]:
            continue
        if clock := clock_beside_date(table.values[date], table.values[time], as_text=as_text):
            values, units = table.values.copy(), table.units.copy()
            values[[date, time]] = clock.seconds
            units[date] = units[time] = CLOCK_UNIT
            return replace(table, values=values, units=units, start=clock.origin or table.start)
    return table


def _check_not_peaks(times: np.ndarray, x: np.ndarray) -> None:
    """Refuse rows that come in pairs at one time, with the lowest value and the highest."""
    count = min(len(times), _columns.PROBED_ROWS) // 2 * 2
    if count >= 2 * FEWEST_PAIRS and np.array_equal(times[:count:2], times[1:count:2]):
        within, between = (np.sign(np.diff(x[:count])[at::2]) for at in (0, 1))
        if np.ptp(within) < 2 and within.mean() * between.mean() < 0:
            raise Unreadable(
                "holds the lowest and highest value at each time, as peak detection saves them, "
                "and no waveform; record it again in the oscilloscope's sample mode."
            )


def _check_not_interleaved(x: np.ndarray) -> None:
    """Refuse a lone column in which every second number is a time."""
    even, odd = (_columns.looks_like_time(x[at::2]) for at in (0, 1))
    if len(x) >= _columns.SURE_ROWS and even != odd:
        raise Unreadable(
            "holds readings and times by turns; save it with a column for each, and a row for "
            "each sample."
        )


def _spreadsheet_date(times: np.ndarray, name: str) -> datetime | None:
    """Return the first moment, if these are day counts and not seconds since midnight."""
    moment = from_serial(times[0]) or from_serial(times[0] - DATENUM)
    if not moment or "dat" in name.lower():
        return moment
    seconds = DAY * (times[-1] - times[0]) / max(1, len(times) - 1)
    usual = (float(f"{seconds:.1g}"), *LOGGING_SECONDS)
    return moment if any(math.isclose(seconds, step, rel_tol=SAME_RATE) for step in usual) else None
