"""Recording a take from a source to disk, so that it survives a crash."""

import csv
import io
import os
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.csv

from workbench.capture._source import Block, Source, check_distinct, check_positive
from workbench.errors import WorkbenchError, counted
from workbench.recording import Recording
from workbench.support.files import as_text

FORMAT = "workbench capture 1"
SUFFIXES = (".csv", ".arrows")
SYNC_SECONDS = 0.5  # how often the system's cache is forced to disk, against a power cut

LAST_SECONDS = 1.0  # A device that is silent for longer than this at the end of a take has failed.


def check_target(path: Path) -> None:
    """Raise unless `path` is a new file of a kind that can be written as samples arrive."""
    if os.path.lexists(path):
        raise WorkbenchError(f"{path} exists and is never overwritten; choose another name.")
    if path.suffix.lower() not in SUFFIXES:
        raise WorkbenchError(
            f"A take cannot be written as {path.name}; end the name in .csv, "
            "or in .arrows for a smaller and faster binary file."
        )


class Writer:
    """A new CSV file or Arrow stream. Each block reaches the system before `write` returns."""

    def __init__(self, path: Path, source: Source) -> None:
        check_target(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._source = path, source
        self._text = path.suffix.lower() == ".csv"
        self._file = path.open("xb", buffering=0)
        self._size = 0
        self._closing = threading.Event()
        self._failure: OSError | None = None
        # A sync can take seconds, which the loop that reads the device cannot spare.
        self._syncing = threading.Thread(target=self._keep_synced, daemon=True)
        self._syncing.start()

    def write(self, block: Block, header: dict[str, str]) -> None:
        """Append a block of scaled samples, after `header` if it is the first."""
        if self._failure:
            raise self._failure
        time = np.arange(block.first, block.stop) / self._source.rate
        names = ["time", *(channel.name for channel in self._source.channels)]
        batch = pa.RecordBatch.from_arrays([*map(_column, [time, *block.samples])], names)
        rows = _csv_rows(batch) if self._text else batch.serialize()
        if not self._size:
            opening = self._csv_opening if self._text else self._arrow_opening
            rows = opening(batch, {"format": FORMAT, **header}) + rows.to_pybytes()
        left = memoryview(rows)
        while left:
            left = left[self._file.write(left) :]
        self._size += len(rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._syncing.join()
        with self._file:
            self._file.truncate(self._size)  # a full disk leaves part of a block
            os.fsync(self._file)
        if not self._size:
            self._path.unlink()

    def _keep_synced(self) -> None:
        try:
            while not self._closing.wait(SYNC_SECONDS):
                os.fsync(self._file)
        except OSError as error:
            self._failure = error

    def _csv_opening(self, _: pa.RecordBatch, header: dict[str, str]) -> bytes:
        text = io.StringIO()
        text.writelines(f"# {key}: {' '.join(value.split())}\n" for key, value in header.items())
        titles = ["time [s]", *(as_text(channel.title) for channel in self._source.channels)]
        csv.writer(text, lineterminator="\n").writerow(titles)
        return text.getvalue().encode()

    def _arrow_opening(self, batch: pa.RecordBatch, header: dict[str, str]) -> bytes:
        units = ["s", *(channel.unit for channel in self._source.channels)]
        columns = [
            field.with_metadata({"unit": unit})
            for field, unit in zip(batch.schema, units, strict=True)
        ]
        return pa.schema(columns, header).serialize().to_pybytes()


def _column(values: np.ndarray) -> pa.Array:
    """Unlike `pa.array`, this does not import pandas, which would stall the first block."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def _csv_rows(batch: pa.RecordBatch) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(batch, sink, pyarrow.csv.WriteOptions(include_header=False))
    return sink.getvalue()


@dataclass
class Take:
    """What a file holds so far. `periods` counts sample periods, with a sample or without."""

    path: Path
    rate: float = 0.0
    start: datetime | None = None
    samples: int = 0
    periods: int = 0
    gaps: int = 0

    @classmethod
    def of(cls, path: Path, recording: Recording) -> Self:
        """Describe a file that was recorded earlier."""
        rate = recording.require_rate()
        periods = round(recording.duration * rate)
        return cls(path, rate, recording.start, len(recording), periods, len(recording.gaps))

    @property
    def seconds(self) -> float:
        """The time covered, gaps included."""
        return self.periods / self.rate if self.samples else 0.0

    @property
    def achieved_rate(self) -> float:
        """Samples a second over the whole take, which gaps bring below `rate`."""
        return self.samples / self.seconds if self.samples else 0.0

    @property
    def losses(self) -> str:
        """The gaps, in words."""
        if not self.gaps:
            return "no gap"
        lost = (self.periods - self.samples) / self.rate
        return f"{counted(self.gaps, 'gap')} of {lost:.3g} s in all"

    def __str__(self) -> str:
        if not self.samples:
            return "Nothing was recorded."
        held = f"{self.path} holds {counted(self.samples, 'sample')} over {self.seconds:.4g} s"
        achieved = f", so {self.achieved_rate:.4g} Hz was achieved" if self.gaps else ""
        return f"{held} at {self.rate:g} Hz, with {self.losses}{achieved}."


class CutShort(WorkbenchError):
    """The device or the disk failed. `take` is what the file holds."""

    def __init__(self, cause: str, take: Take) -> None:
        super().__init__(f"{cause} {take}")
        self.take = take


Watch = Callable[[Take, Block], bool | None]


def unwatched(take: Take, block: Block) -> None:
    """Let a take run to its end."""


def record(
    source: Source,
    out: str | os.PathLike[str],
    *,
    seconds: float,
    watch: Watch = unwatched,
) -> Take:
    """Record `seconds` from `source` to a new .csv or .arrows file, as the samples arrive.

    `watch(take, block)` sees each block of readings once it is written, empty ones too, and ends
    the take by returning True. A take with no samples leaves no file.
    """
    check_positive("length in seconds", seconds)
    check_distinct(source.channels)
    take = Take(Path(out))
    writer = Writer(take.path, source)
    try:
        with writer:
            _fill(take, source, writer, seconds, watch)
    except WorkbenchError as error:
        raise CutShort(str(error), take) from error
    except OSError as error:
        cause = f"Writing failed ({error.strerror}); free some space or record to another disk."
        raise CutShort(cause, take) from error
    return take


def _fill(take: Take, source: Source, writer: Writer, seconds: float, watch: Watch) -> None:
    origin, wanted, header = 0, 0, {}
    with closing(source.stream(seconds)) as blocks:
        for block in blocks:
            if block.samples.size and not take.samples:
                origin, wanted = block.first, max(1, round(seconds * source.rate))
                take.rate = source.rate
                take.start = source.start + timedelta(seconds=origin / source.rate)
                header = {
                    "device": source.device,
                    "start": take.start.isoformat(),
                    "rate": repr(float(source.rate)),
                    "scale": " ".join(repr(float(channel.scale)) for channel in source.channels),
                }
            first = block.first - origin
            kept = Block(first, source.scaled(block.samples[:, : max(0, wanted - first)]))
            if kept.samples.size:
                writer.write(kept, header)
                take.gaps += kept.first > take.periods
                take.samples += kept.samples.shape[1]
                take.periods = kept.stop
            if watch(take, block):
                return
            if take.samples and block.stop - origin >= wanted:
                break
        else:
            return
    missing = wanted - take.periods
    if missing:
        take.gaps, take.periods = take.gaps + 1, wanted
    if missing > max(1, LAST_SECONDS * take.rate) and not block.samples.size:
        raise WorkbenchError(f"{source.device} stopped answering; check its cable and power.")
