"""Applying a user's function to each window of each recording."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from pickle import PicklingError
from typing import Any

import pandas as pd

from workbench.errors import WorkbenchError
from workbench.io.dataset import Dataset, Entry
from workbench.io.tables import START
from workbench.recording import Recording
from workbench.support.running import cores, in_parallel, progress

__all__ = ["measure_windows"]

Function = Callable[[Recording], Mapping[str, float]]
Row = dict[str, Any]
# The place of a file in its dataset, where the window starts, and the window or why there is none.
Piece = tuple[int, float, Recording | str]
Job = Callable[[], Iterator[Piece]]

PATIENCE = 2.0  # seconds of work, after which it pays to start other processes
# A batch that is worth sending holds this many times fewer jobs than were done in that time.
BATCHES = 20
FILES_EACH = 4  # Whole files are shared out once there are this many for each worker.
MOST_WINDOWS = 1_000_000  # One recording may give this many windows.


def measure_windows(
    function: Function,
    dataset: Dataset,
    window: float | None = None,
    step: float | None = None,
    workers: int | None = None,
) -> list[pd.DataFrame]:
    """Return each entry's rows: one for each window, or one whose `error` says why not."""
    for name, value in {"window": window, "step": step, "workers": workers}.items():
        if value is not None and not (isinstance(value, int | float) and 0 < value < math.inf):
            raise WorkbenchError(f"{name} is {value!r}; give a positive number.")
    if step and not window:
        raise WorkbenchError("step is the time between windows; give window as well.")
    workers = workers or cores()
    files = (partial(_pieces, place, entry, window, step) for place, entry in enumerate(dataset))
    jobs: Iterator[Job] = files
    if len(dataset) < FILES_EACH * workers:  # too few to share out, so their windows are
        jobs = (partial(iter, [piece]) for pieces in files for piece in pieces())
    rows: list[list[Row]] = [[] for _ in dataset]
    with progress("Features", "file", len(dataset)) as advance:
        for place, row in chain.from_iterable(_done(function, jobs, workers)):
            advance(not rows[place])
            rows[place].append(row)
    return [pd.DataFrame(of_entry) for of_entry in rows]


def _pieces(place: int, entry: Entry, window: float | None, step: float | None) -> Iterator[Piece]:
    try:
        recording = entry.load()
        if window is None:
            yield place, 0.0, recording
            return
        size, firsts = _windows(recording, window, step or window)
    except WorkbenchError as error:
        yield place, math.nan, str(error)
        return
    for first in firsts:
        yield place, float(recording.time_at(first)), recording.rows(first, first + size)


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


def _done(function: Function, jobs: Iterator[Job], workers: int) -> Iterator[list[tuple[int, Row]]]:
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


def _rows(function: Function, jobs: list[Job]) -> list[tuple[int, Row]]:
    return [_row(function, piece) for job in jobs for piece in job()]


def _row(function: Function, piece: Piece) -> tuple[int, Row]:
    place, start, recording = piece
    if isinstance(recording, str):
        return place, {START: start, "error": recording}
    try:
        found = function(recording)
    except Exception as error:  # the user's code may raise anything
        kind = "" if isinstance(error, WorkbenchError) else f"{type(error).__name__}: "
        return place, {START: start, "error": f"{recording.origin}: {kind}{error}"}
    if not hasattr(found, "keys") or "file" in found:
        raise WorkbenchError(
            f"The function returned {type(found).__name__}; return features by name, as in "
            "{'rms': 1.2}, and call none of them `file`."
        )
    return place, {START: start, **found}
