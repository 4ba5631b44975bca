"""Applying a user's function to each window of each recording."""

import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from numbers import Real
from pickle import PicklingError
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from workbench.channels import NOT_SENSORS
from workbench.errors import WorkbenchError
from workbench.io.dataset import Dataset, Entry
from workbench.io.tables import START
from workbench.recording import Recording
from workbench.support.running import cores, in_parallel, progress

__all__ = ["SAMPLES", "Cutting", "measure_windows"]

Function = Callable[[Recording], Mapping[str, Any]]
Row = dict[str, Any]
# The place of a file in its dataset, where the window starts, and the window or why there is none.
Piece = tuple[int, float, Recording | str]
Job = Callable[[], Iterator[Piece]]
Result = tuple[int, tuple[str, ...], Row]  # the file's place, its channels, and a window's row

SAMPLES = "samples"  # the column that keeps a window's samples
PATIENCE = 2.0  # After this many seconds of work, it pays to start other processes.
# A batch that is worth sending holds this many times fewer jobs than were done in that time.
BATCHES = 20
FILES_EACH = 4  # Whole files are shared out once there are this many for each worker.
MOST_WINDOWS = 1_000_000  # One recording may give this many windows.


class Cutting(NamedTuple):
    """The options of `features` for a function."""

    window: float | None = None
    step: float | None = None
    workers: int | None = None
    snr_db: float | None = None
    seed: int = 0


def measure_windows(function: Function, dataset: Dataset, cutting: Cutting) -> list[pd.DataFrame]:
    """Return each entry's rows: one for each window, or one whose `error` says why not."""
    for name in ("window", "step", "workers"):
        value = getattr(cutting, name)
        if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise WorkbenchError(f"{name} is {value!r}; give a positive number.")
    if cutting.step and not cutting.window:
        raise WorkbenchError("step is the time between windows; give window as well.")
    workers = cutting.workers or cores()
    files = (partial(_pieces, place, entry, cutting) for place, entry in enumerate(dataset))
    jobs: Iterator[Job] = files
    if len(dataset) < FILES_EACH * workers:  # too few to share out, so their windows are
        jobs = (partial(iter, [piece]) for pieces in files for piece in pieces())
    rows: list[list[Row]] = [[] for _ in dataset]
    channels: list[tuple[str, ...]] = [()] * len(dataset)
    with progress("Features", "file", len(dataset)) as advance:
        for place, channels[place], row in chain.from_iterable(_done(function, jobs, workers)):
            advance(not rows[place])
            rows[place].append(row)
    tables = [pd.DataFrame(of_entry) for of_entry in rows]
    for table, names in zip(tables, _common_names(dataset, channels), strict=True):
        for channel, common in names.items():
            word = rf"(?<![^\W_]){re.escape(channel)}(?![^\W_])"
            table.columns = [common.join(re.split(word, str(name))) for name in table]
    return tables


def _common_names(dataset: Dataset, channels: Sequence[Sequence[str]]) -> list[dict[str, str]]:
    """Return for each file the channels that other files name differently, with one name for all.

    Channels match if the user chose them in the same order. Otherwise they match if their names
    differ only in case or, as `X105_DE_time` and `X118_DE_time` do, in their first number.
    """
    keys: list[dict[str, Any]] = []
    for entry, names in zip(dataset, channels, strict=True):
        shapes = {name: re.sub(r"\d+", "*", name, count=1).casefold() for name in names}
        counts = Counter(shapes.values())
        by_name = {n: shape if counts[shape] == 1 else n.casefold() for n, shape in shapes.items()}
        keys.append({name: at for at, name in enumerate(names)} if entry.channels else by_name)
    spellings = defaultdict(list)
    for name, key in chain.from_iterable(of_file.items() for of_file in keys):
        spellings[key].append(name)
    common = {}
    for key, (first, *others) in spellings.items():
        if set(others) - {first}:
            alike = all(name.casefold() == first.casefold() for name in others)
            common[key] = first if alike else re.sub(r"\d+", "*", first, count=1)
    return [{name: common[key] for name, key in each.items() if key in common} for each in keys]


def _pieces(place: int, entry: Entry, cutting: Cutting) -> Iterator[Piece]:
    try:
        recording = _prepared(entry, cutting, place)
        if cutting.window is None:
            yield place, 0.0, recording
            return
        size, firsts = _windows(recording, cutting.window, cutting.step or cutting.window)
    except WorkbenchError as error:
        yield place, math.nan, str(error)
        return
    for first in firsts:
        yield place, float(recording.time_at(first)), recording.rows(first, first + size)


def _prepared(entry: Entry, cutting: Cutting, place: int) -> Recording:
    """Return the channels that were chosen, with any noise that was asked for."""
    if entry.channels.keys() - {"", *NOT_SENSORS}:
        entry = replace(entry, channels={"": sum(entry.channels.values(), ()), **entry.channels})
    recording = entry.load()
    if cutting.snr_db is None:
        return recording
    samples = recording.samples
    level = np.nanstd(samples, axis=1, keepdims=True) * 10 ** (-cutting.snr_db / 20)
    noise = np.random.default_rng([cutting.seed, place]).standard_normal(samples.shape)
    return replace(recording, samples=samples + level * noise)


def _windows(recording: Recording, window: float, step: float) -> tuple[int, list[int]]:
    """Return the samples in a window, and where each one starts. None spans a gap."""
    rate = recording.require_rate()
    size, stride = round(window * rate), max(round(step * rate), 1)
    if size < 2 or len(recording) // stride > MOST_WINDOWS:
        raise WorkbenchError(
            f"{recording.origin} would have too many windows, or too short; give them in seconds."
        )
    starts = [0, *(gap.index for gap in recording.gaps)]
    stretches = zip(starts, [*starts[1:], len(recording)], strict=True)
    firsts = [first for start, stop in stretches for first in range(start, stop - size + 1, stride)]
    if not firsts:
        raise WorkbenchError(
            f"{recording.origin} has no unbroken {window:g} s in its {recording.duration:g} s; "
            "choose a shorter window, in seconds."
        )
    return size, firsts


def _done(function: Function, jobs: Iterator[Job], workers: int) -> Iterator[list[Result]]:
    """Work in this process while that is quick, and then hand the rest to one on each core."""
    started, count = time.perf_counter(), 0
    while workers == 1 or time.perf_counter() - started < PATIENCE:
        if not (job := next(jobs, None)):
            return
        yield _rows(function, [job])
        count += 1
    batches = iter(lambda: list(islice(jobs, count // BATCHES + 1)), [])
    try:
        yield from in_parallel(partial(_rows, function), batches, workers, processes=True)
    except PicklingError as error:
        raise WorkbenchError(
            "The function uses something that cannot be sent to another process; add workers=1."
        ) from error


def _rows(function: Function, jobs: list[Job]) -> list[Result]:
    return [_row(function, piece) for job in jobs for piece in job()]


def _row(function: Function, piece: Piece) -> Result:
    place, start, recording = piece
    if isinstance(recording, str):
        return place, (), {START: start, "error": recording}
    try:
        found = function(recording)
    except Exception as error:  # the user's code may raise anything
        kind = "" if isinstance(error, WorkbenchError) else f"{type(error).__name__}: "
        found = {"error": f"{recording.origin}: {kind}{error}"}
    if not hasattr(found, "keys") or "file" in found:
        raise WorkbenchError(
            f"The function returned {type(found).__name__}; return features by name, as in "
            "{'rms': 1.2}, and call none of them `file`."
        )
    row = {START: start}
    for name, value in found.items():
        if name == SAMPLES or not isinstance(value, np.ndarray | list | tuple | pd.Series):
            row[name] = value
        elif len(values := np.ravel(value)) == 1:
            row[name] = values[0]
        else:
            row |= {f"{name}_{number}": each for number, each in enumerate(values)}
    return place, recording.channels, row
