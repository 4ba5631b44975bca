"""Judged recordings, and the order in which they were made."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from workbench.io.dataset import Entry
from workbench.pipeline import ModelSource
from workbench.places import Place

__all__ = ["Reading", "occasions", "order_of", "time_of"]


@dataclass(frozen=True)
class Reading:
    """One recording, what a method said of it, and the model and settings that it said it with."""

    entry: Entry
    method: str
    verdict: str
    reason: str
    figures: Mapping[str, Any] = field(default_factory=dict)
    findings: Sequence[Mapping[str, str]] = ()
    time: str | None = None  # from `time_of`
    digest: object = None  # equal for copies of one recording
    model: ModelSource = None
    settings: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def place(self) -> Place:
        """Where it was recorded."""
        return Place.of(self.entry.row)

    @property
    def date(self) -> datetime | None:
        """Its time, unless it has none or that lies in the future in every time zone."""
        moment = datetime.fromisoformat(self.time) if self.time else None
        return moment if moment and moment < datetime.now() + timedelta(days=1) else None

    @property
    def run(self) -> float | None:
        """Its number in the manifest's `run` column."""
        return _run_of(self.entry)


def time_of(entry: Entry, start: str | datetime | None) -> str | None:
    """Return the manifest's time or else the file's own `start`, as text that sorts."""
    if not (given := entry.facts.get("time", start)):
        return None
    moment = datetime.fromisoformat(str(given))
    plain = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return plain.isoformat(" ", "seconds")


def order_of(entry: Entry, time: str | None) -> tuple[str, float]:
    """Return the key that sorts one point's recordings oldest first: by time, then by `run`."""
    return time or "", _run_of(entry) or 0


def occasions(history: Sequence[Reading]) -> list[list[Reading]]:
    """Group a point's sorted recordings, so that those of one group are in no known order.

    They share a time or, where none has one, a `run`. An undated recording among dated ones may be
    the newest, so it joins that.
    """
    newest = max(filter(None, (reading.date for reading in history)), default=None)
    counted = all(reading.run is not None for reading in history)
    together: defaultdict[Any, list[Reading]] = defaultdict(list)
    for position, reading in enumerate(history):
        together[reading.date or newest or (reading.run if counted else position)].append(reading)
    return [together[key] for key in sorted(together)]


def _run_of(entry: Entry) -> float | None:
    run = entry.facts.get("run")
    return run if isinstance(run, int | float) else None
