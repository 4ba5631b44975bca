"""From a machine's verdicts over time to where it stands today, and how urgent that is."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from workbench.io.dataset import Entry
from workbench.methods import NAMES, get_method
from workbench.pipeline import ModelSource
from workbench.verdicts import (
    CANNOT_TELL,
    ERROR,
    FAULTS,
    GRADES,
    HEALTHY,
    MILD,
    SEVERE,
    WORST_FIRST,
)

__all__ = ["Machine", "Standing", "machine_names", "oldest_first", "standing", "time_of"]

# A recording's `file`, `time`, `verdict`, `reason`, `figures`, and the `digest` of its content.
Row = Mapping[str, Any]

OUT_OF_DATE = timedelta(days=365)  # the longest usual interval between a plant's surveys
LOOK_AHEAD_DAYS = 30  # a machine is ranked by where its pace would take it in this time
STEADY = 0.1  # of the step from mild to severe: a smaller change is scatter
_PREVAILING = (SEVERE, MILD, ERROR, HEALTHY, CANNOT_TELL)  # among recordings of one time
NO_ORDER = "nothing says which was recorded last; add a `time` column to the manifest"
NO_IDENTITY = "a group may hold several machines; add a `machine` column to the manifest"


@dataclass(frozen=True)
class Standing:
    """A machine's verdict, and the place in its history of the recording that decides it."""

    verdict: str
    reason: str
    deciding: int
    confirmed: bool = True
    out_of_date: bool = False
    guess: str = ""  # why a better recording did not clear it

    @property
    def is_fault(self) -> bool:
        return self.verdict in FAULTS

    @property
    def alarm(self) -> bool:
        """A fault that has persisted, or a severe one at once."""
        return self.is_fault and (self.confirmed or self.verdict == SEVERE)

    @property
    def label(self) -> str:
        if self.out_of_date:
            return f"{self.verdict}, out of date"
        if self.confirmed:
            return self.verdict
        return f"{self.verdict}, {'unconfirmed' if self.alarm else 'seen once'}"

    @property
    def rank(self) -> tuple[int, bool]:
        """Lower is worse."""
        return WORST_FIRST.index(self.verdict), not (self.alarm or self.out_of_date)


@dataclass(frozen=True)
class Machine:
    """The recordings of one machine under one method, oldest first, and their verdicts.

    `model` and `settings` are those that the deciding recording is drawn with.
    """

    name: str
    method: str
    entries: list[Entry]
    history: list[dict[str, Any]]
    model: ModelSource
    settings: dict[str, Any]

    @cached_property
    def standing(self) -> Standing:
        return standing(self.history, self._guess)

    @property
    def order(self) -> tuple[Any, ...]:
        """The key that sorts the worst machine first."""
        return *self.standing.rank, -self.urgency, self.name

    @cached_property
    def trend(self) -> list[tuple[str | None, float]]:
        """The time and the indicator of each graded sighting, up to the deciding one."""
        if self.method not in NAMES:
            return []
        figure, deciding = get_method(self.method).indicator.figure, self.standing.deciding
        places = _sightings(self.history)
        places = places[: places.index(deciding) + 1] if deciding in places else places
        rows = (self.history[p] for p in places if self.history[p]["verdict"] in GRADES)
        return [(row["time"], row["figures"][figure]) for row in rows if figure in row["figures"]]

    @cached_property
    def edges(self) -> tuple[float, ...]:
        """The values of the indicator at which mild begins, and severe if it decides that."""
        return tuple(self.settings[name] for name in get_method(self.method).indicator.edges)

    @cached_property
    def urgency(self) -> float:
        """Where it is heading, on a scale common to all methods: 0 is mild's edge, 1 severe's.

        That is its level now, plus the rise that its last step implies in the next 30 days. A
        step over a shorter or unknown time counts once.
        """
        if not self.trend:
            return -float("inf")
        (before, earlier), (now, value) = self.trend[-2:][0], self.trend[-1]
        days = (
            (datetime.fromisoformat(now) - datetime.fromisoformat(before)).days
            if now and before
            else 0
        )
        rise = max(value - earlier, 0) * LOOK_AHEAD_DAYS / max(days, LOOK_AHEAD_DAYS)
        return (value + rise - self.edges[0]) / self.step

    @property
    def change(self) -> str:
        """How the newest recording differs from the one before."""
        graded = [p for p in _sightings(self.history) if self.history[p]["verdict"] in GRADES]
        if len(graded) < 2:
            return "first recording" if graded else ""
        if self.standing.guess or self._guess == NO_ORDER:
            return "order unknown"
        before, now = (self.history[place]["verdict"] for place in graded[-2:])
        words = [f"was {before}"] if before != now else []
        if len(self.trend) > 1:
            earlier, value = self.trend[-2][1], self.trend[-1][1]
            if abs(value - earlier) >= STEADY * self.step:
                words.append(f"{'up' if value > earlier else 'down'} from {self.written(earlier)}")
        return ", ".join(words) or "steady"

    @property
    def days_old(self) -> int | None:
        """The age of its newest recording."""
        times = [row["time"] for row in self.history if _is_dated(row)]
        return max((datetime.now() - datetime.fromisoformat(times[-1])).days, 0) if times else None

    def written(self, value: float) -> str:
        """Return a value of the indicator with its unit."""
        return get_method(self.method).indicator.text.format(value)

    @property
    def step(self) -> float:
        """The rise of the indicator from mild to severe."""
        return self.edges[-1] - self.edges[0] or get_method(self.method).indicator.step

    @property
    def _guess(self) -> str:
        counted = all("run" in entry.facts for entry in self.entries)
        if not (counted or any(map(_is_dated, self.history))):
            return NO_ORDER
        return "" if all("machine" in entry.facts for entry in self.entries) else NO_IDENTITY


def machine_names(entries: Iterable[Entry]) -> list[str]:
    """Return each recording's machine, in one spelling.

    An unnamed file stands alone, since merging two machines would hide one's fault.
    """
    spellings: dict[str, str] = {}
    pairs = ((e, str(e.facts.get("machine") or e.facts.get("group") or "")) for e in entries)
    return [spellings.setdefault(name.casefold(), name) or entry.file for entry, name in pairs]


def time_of(entry: Entry, start: str | datetime | None) -> str | None:
    """Return the manifest's time or else the file's own `start`, as text that sorts."""
    if not (given := entry.facts.get("time", start)):
        return None
    moment = datetime.fromisoformat(str(given))
    plain = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return plain.isoformat(" ", "seconds")


def oldest_first(entries: Sequence[Entry], rows: Sequence[Row]) -> list[int]:
    """Return the recordings' places by time, then by `run`, then as they are listed."""

    def key(place: int) -> tuple[str, float]:
        run = entries[place].facts.get("run", 0)
        return rows[place]["time"] or "", run if isinstance(run, int | float) else 0

    return sorted(range(len(rows)), key=key)


def standing(history: Sequence[Row], guess: str = "") -> Standing:
    """Return the standing after these rows, oldest first.

    A recording that could not be graded neither clears a fault nor renews a `healthy`, and a
    copy of a file does not confirm it. `guess` says why the rows may be out of order, or not
    all of one machine. Nothing then clears a fault.
    """
    seen = _sightings(history)
    graded = [place for place in seen if history[place]["verdict"] in GRADES]
    worst = max(reversed(graded), key=lambda p: GRADES.index(history[p]["verdict"]), default=None)
    if guess and worst is not None and history[worst]["verdict"] != history[graded[-1]]["verdict"]:
        found = _fault(history, [p for p in graded if p <= worst], [])
        better = f"{history[graded[-1]]['file']} reads {history[graded[-1]]['verdict']}"
        return replace(found, reason=f"{found.reason} {better}, but {guess}.", guess=guess)
    if graded and history[graded[-1]]["verdict"] != HEALTHY:
        return _fault(history, graded, seen[seen.index(graded[-1]) + 1 :])
    last = history[seen[-1]]
    old = _is_dated(last) and last["time"] < str(datetime.now() - OUT_OF_DATE)
    stale = old and last["verdict"] == HEALTHY
    reason = last["reason"] + (" That was over a year ago, so record it again." if stale else "")
    return Standing(last["verdict"], reason, seen[-1], out_of_date=stale)


def _fault(history: Sequence[Row], graded: list[int], ungraded_since: list[int]) -> Standing:
    last = history[graded[-1]]
    others = [history[place] for place in graded if history[place]["digest"] != last["digest"]]
    confirmed = bool(others) and others[-1]["verdict"] in (last["verdict"], SEVERE)
    reason = last["reason"]
    if later := len(ungraded_since):
        reason += f" {later} later recording(s) could not be graded."
    if not _is_dated(last) and any(map(_is_dated, history)):
        reason += " Its date is missing or in the future, so it counts as new."
    elif last["time"] and any(
        (r["time"], r["verdict"]) == (last["time"], HEALTHY) for r in history
    ):
        reason += " A recording of the same date reads healthy; give times of day to order them."
    return Standing(last["verdict"], reason, graded[-1], confirmed)


def _is_dated(row: Row) -> bool:
    """Whether the row has a time that is not in the future, in any time zone."""
    return bool(row["time"]) and row["time"] < str(datetime.now() + timedelta(days=1))


def _sightings(history: Sequence[Row]) -> list[int]:
    """Return the place of the worst row of each time. An undated row may be the newest."""
    newest = max((row["time"] for row in history if _is_dated(row)), default=None)
    if not newest:
        return list(range(len(history)))
    together = defaultdict(list)
    for place, row in enumerate(history):
        together[row["time"] if _is_dated(row) else newest].append(place)
    return [
        min(reversed(places), key=lambda place: _PREVAILING.index(history[place]["verdict"]))
        for _, places in sorted(together.items())
    ]
