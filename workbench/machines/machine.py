"""A machine stands by the worst of its points, methods, verdicts and findings."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from workbench.machines.history import Reading, order_of
from workbench.machines.standing import Standing, finding_standing, sightings, standing
from workbench.machines.trend import FEWEST_SAMPLES, Trend
from workbench.methods import Method, get_method, is_known
from workbench.verdicts import CANNOT_TELL, FAULTS, GRADES, HEALTHY, worst_of

__all__ = ["Machine", "Series", "machines_of"]

SLOWED = 0.75  # Unbalance at this share of the speed has about half the force.
# Why a better recording may not clear a fault.
NO_ORDER = "nothing says which was recorded last; add a `time` column to the manifest"
NO_MACHINE = "it may be of another machine in the group; add a `machine` column to the manifest"
OTHER_SENSORS = "it is of other channels; give each sensor its `point` in the manifest"


@dataclass(frozen=True)
class Series:
    """The readings of one point of a machine by one method, oldest first."""

    history: list[Reading]

    @property
    def method(self) -> Method | None:
        """The method, or None where the manifest names none that exists."""
        return _method_of(self.history)

    @property
    def spot(self) -> str:
        """Where on the machine it is, or "" if that is not named."""
        return self.history[-1].place.spot

    @cached_property
    def verdict(self) -> Standing:
        """The standing on the method's own fault."""
        return standing(self.history, self._guess)

    @cached_property
    def standings(self) -> list[Standing]:
        """That standing, and that of each finding which no later recording cleared, worst first."""
        names = dict.fromkeys(f["finding"] for reading in self.history for f in reading.findings)
        figures = {name: self.method.concern(name).figure for name in names if self.method}
        found = (finding_standing(self.history, *each, self._guess) for each in figures.items())
        open_findings = [each for each in found if each.is_fault]
        return sorted([self.verdict, *open_findings], key=lambda each: each.rank)

    @cached_property
    def trends(self) -> list[Trend]:
        """The trend of each indicator, the most urgent first."""
        if not self.method:
            return []
        # The fault's own indicator means something only in a recording that got a grade.
        graded = [reading for reading in self.history if reading.verdict in GRADES]
        main, others = self.method.indicator, self.method.indicators[1:]
        found = [Trend.of(main, graded), *(Trend.of(each, self.history) for each in others)]
        return sorted(filter(None, found), key=lambda trend: -trend.urgency)

    @property
    def urgency(self) -> float:
        """Where its worst indicator is heading: 0 is the edge of mild, and 1 that of severe."""
        return self.trends[0].urgency if self.trends else -math.inf

    @property
    def outlook(self) -> str:
        """When each rising indicator will reach its next limit, or why that cannot be said."""
        if not self.trends:
            return ""
        said = [trend.outlook for trend in self.trends] if self.is_ordered else []
        if any(said):
            return " ".join(filter(None, said))
        if self.is_ordered and max(len(trend.samples) for trend in self.trends) >= FEWEST_SAMPLES:
            return "No indicator has a steady rise to follow."
        return f"A trend takes {FEWEST_SAMPLES} recordings in a known order, and there are too few."

    @property
    def is_ordered(self) -> bool:
        """Whether anything says in which order its recordings were made."""
        return self._guess != NO_ORDER

    @property
    def change(self) -> str:
        """How the newest recording differs from the one before."""
        grades = [worst_of(r.verdict, r.findings) for r in sightings(self.history)]
        grades = [grade for grade in grades if grade in GRADES]
        count = max([len(grades), *(len(trend.samples) for trend in self.trends)])
        if count < 2:
            return "first recording" if count else ""
        if not self.is_ordered or any(each.guess for each in self.standings):
            return "order unknown"
        words = [f"was {grades[-2]}"] if len(set(grades[-2:])) > 1 else []
        moving = [trend for trend in self.trends if trend.change]
        if self.method and [trend.indicator for trend in moving] == [self.method.indicator]:
            words.append(moving[0].change)  # the fault's own indicator needs no name
        else:
            words += [f"{trend.indicator.name} {trend.change}" for trend in moving]
        return ", ".join(words) or "steady"

    @cached_property
    def _guess(self) -> str:
        history = self.history
        if not (all(r.run is not None for r in history) or any(r.date for r in history)):
            return NO_ORDER
        if not all("machine" in reading.entry.facts for reading in history):
            return NO_MACHINE
        sensors = [(r, _sensors_of(r)) for r in history if "channels" in r.figures]
        faulty = (names for r, names in sensors if worst_of(r.verdict, r.findings) in FAULTS)
        return "" if all(names <= sensors[-1][1] for names in faulty) else OTHER_SENSORS


@dataclass(frozen=True)
class Machine:
    """A machine and its `series`, worst first. An unnamed one goes by its only file's name."""

    name: str
    series: list[Series]

    @property
    def is_named(self) -> bool:
        """Whether the manifest or an option names it."""
        return bool(self.series[0].history[0].place.machine)

    @property
    def standing(self) -> Standing:
        """The worst of all its standings."""
        return self.series[0].standings[0]

    @property
    def faults(self) -> list[tuple[Series, Standing]]:
        """All that is wrong with it, worst first."""
        every = [(one, each) for one in self.series for each in one.standings if each.is_fault]
        return sorted(every, key=lambda pair: pair[1].rank)

    @property
    def method(self) -> str:
        """The method that decides its standing."""
        return self.standing.reading.method

    @property
    def history(self) -> list[Reading]:
        """All its readings, oldest first."""
        return _in_order(reading for one in self.series for reading in one.history)

    @property
    def leading(self) -> Series:
        """The series whose trend is the most urgent."""
        return max(self.series, key=lambda one: one.urgency)

    @property
    def urgency(self) -> float:
        """That of its most urgent series."""
        return self.leading.urgency

    @property
    def change(self) -> str:
        """How the series that decides its standing has changed."""
        return self.series[0].change

    @property
    def days_old(self) -> int | None:
        """The age of its newest recording."""
        dates = [reading.date for reading in self.history if reading.date]
        return max((datetime.now() - dates[-1]).days, 0) if dates else None


def machines_of(readings: Iterable[Reading]) -> list[Machine]:
    """Sort readings into machines and their series, the worst first.

    An unnamed file stands alone, since merging two machines would hide one's fault.
    """
    names: dict[tuple[str, str], str] = {}
    points: defaultdict[tuple[str, str], dict[tuple[str, ...], list[Reading]]] = defaultdict(dict)
    for reading in readings:
        place = reading.place
        key = place.key
        machine = key.machine, "" if key.machine else reading.entry.file
        names.setdefault(machine, place.machine or reading.entry.file)
        points[machine].setdefault((reading.method, key.point, key.channel), []).append(reading)
    machines = []
    for machine, name in names.items():
        series = [
            Series(_with_stops(part))
            for point in points[machine].values()
            for part in _specimens(point)
        ]
        series.sort(key=lambda one: (one.standings[0].rank, -one.urgency))
        machines.append(Machine(name, series))
    return sorted(machines, key=lambda m: (m.standing.rank, -m.urgency, m.name))


def _specimens(readings: list[Reading]) -> Iterator[list[Reading]]:
    """Part one point's readings by their `group`, unless one specimen has replaced another.

    A specimen is replaced by one that is first recorded after its own last recording, if the
    method's specimens wear out. Otherwise groups are a machine's several parts.
    """
    groups = defaultdict(list)
    for reading in _in_order(readings):
        groups[reading.place.key.group].append(reading)
    method = _method_of(readings)
    replaceable = method and method.consumable
    current: list[tuple[datetime, list[Reading]]] = []  # each with the time when it began
    for group in reversed(groups.values()):  # the one that began last comes first
        dates = [reading.date for reading in group if reading.date]
        ended = dates[-1] if replaceable and len(dates) == len(group) else datetime.max
        if successors := [other for began, other in current if began > ended]:
            successors[-1].extend(group)
        else:
            current.append((group[0].date or datetime.min, group))
    return (_in_order(group) for _, group in current)


def _with_stops(history: list[Reading]) -> list[Reading]:
    """Withhold `healthy` where the machine must have stood, or ran far slower than when faulty."""
    if not (method := _method_of(history)):
        return history
    last: dict[str, float] = {}
    faulty: dict[str, float] = {}  # the speeds at which the standing fault showed
    for at, reading in enumerate(history):
        reason, figures = "", reading.figures
        is_faulty = worst_of(reading.verdict, reading.findings) in FAULTS
        for indicator in method.indicators:
            value = figures.get(name := indicator.figure, math.nan)
            if indicator.stopped_below and value < indicator.stopped_below * last.get(name, 0):
                reason = f"Its {indicator.name} has all but vanished; check that the machine ran."
            elif value >= 0:
                last[name] = value
            for speed in indicator.comparable:
                if is_faulty:
                    faulty[speed] = figures.get(speed, 0)
                elif figures.get(speed, math.inf) < SLOWED * faulty.get(speed, 0):
                    reason = (
                        "It ran far slower than when the fault showed; record it as it ran then."
                    )
        if reason:
            verdict = CANNOT_TELL if reading.verdict == HEALTHY else reading.verdict
            stopped = {**figures, "idle": 1}
            history[at] = replace(reading, verdict=verdict, reason=reason, figures=stopped)
        elif reading.verdict == HEALTHY and not is_faulty:
            faulty.clear()
    return history


def _sensors_of(reading: Reading) -> set[str]:
    """Return the judged channels, without any prefix that counts the files, as in X105_DE_time."""
    return set(re.sub(r"\b[a-z]\d{3,}_", "", reading.figures["channels"].casefold()).split(", "))


def _method_of(readings: list[Reading]) -> Method | None:
    name = readings[0].method
    return get_method(name) if is_known(name) else None


def _in_order(readings: Iterable[Reading]) -> list[Reading]:
    return sorted(readings, key=lambda reading: order_of(reading.entry, reading.time))
