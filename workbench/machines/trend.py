"""An indicator's course at one point: its level, its pace, and when it will reach a limit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np

from workbench.machines.history import Reading, occasions
from workbench.methods import Indicator
from workbench.recording import DAY

__all__ = ["Sample", "Trend", "time_to_reach"]

LOOK_AHEAD_DAYS = 30  # A machine is ranked by where its pace would take it in this time.
# Shares of the step from mild to severe: a change under the first is scatter, and a climb of the
# second changes the advice. They are assumed.
STEADY, CLIMBING = 0.1, 1 / 3
RECENT = 5  # A climb begins within this many of the latest samples.
# An indicator with no scale has its edges at these multiples of its first level.
MULTIPLES = (2.0, 4.0)
ONE_VISIT = timedelta(hours=1)  # Readings that are closer together than this give no pace.
# The pace is taken over this time or more, if the history is that long.
ABOUT_A_DAY = timedelta(hours=20)
# The time to a limit is foreseen from this many of the latest samples.
FEWEST_SAMPLES, MOST_SAMPLES = 4, 8
RISING = 0.8  # In a trend, the later of two samples is the higher this often.
# Wear speeds up and slows down, so a limit may come this many times sooner or later than the
# slopes so far suggest. Being late is the worse mistake.
SOONER, LATER = 3.0, 1.5


def time_to_reach(
    times: Sequence[float], values: Sequence[float], limit: float
) -> tuple[float, float] | None:
    """Return the least and the most time from the last value to a limit, or None with no trend.

    They come from the steepest and the gentler slopes between any two of the latest samples.
    """
    time, value = (np.array(each[-MOST_SAMPLES:], float) for each in (times, values))
    first, second = np.triu_indices(len(time), 1)
    slopes = (value[second] - value[first]) / (time[second] - time[first])
    if len(time) < FEWEST_SAMPLES or np.mean(slopes > 0) < RISING:
        return None
    gentle, steep = np.quantile(slopes[slopes > 0], [0.1, 0.9])
    gap = max(limit - value[-1], 0)
    return gap / steep / SOONER, gap / gentle * LATER + np.median(np.diff(time))


class Sample(NamedTuple):
    """An indicator's value in one recording, and the values at which mild and severe begin there.

    Its `level` has one scale for all indicators: 0 at the first edge, and 1 at the second.
    """

    reading: Reading
    value: float
    edges: tuple[float, ...]
    level: float


@dataclass(frozen=True)
class Trend:
    """An indicator's worst sample on each occasion, oldest first. There is at least one."""

    indicator: Indicator
    samples: list[Sample]

    @classmethod
    def of(cls, indicator: Indicator, history: Sequence[Reading]) -> "Trend | None":
        """Follow an indicator through a point's recordings, or return None if none has it."""
        name = indicator.figure
        measured = [r for r in history if name in r.figures and "idle" not in r.figures]
        for figure in indicator.comparable:
            now = measured[-1].figures.get(figure, 0) if measured else 0
            measured = [r for r in measured if abs(r.figures.get(figure, 0) - now) <= now / 10]
        groups = occasions(measured)
        if not (groups and indicator.rises):
            return None
        unit = 1.0
        if not (indicator.edges or indicator.edge_figures):
            unit = max(reading.figures[name] for reading in groups[0])
            if len(groups) < 2 or not unit:
                return None

        def sample(reading: Reading) -> Sample:
            value, edges = reading.figures[name] / unit, _edges(indicator, reading)
            step = edges[-1] - edges[0] or indicator.step
            return Sample(reading, value, edges, (value - edges[0]) / step)

        return cls(indicator, [max(map(sample, group), key=lambda s: s.level) for group in groups])

    @property
    def now(self) -> Sample:
        """The newest sample."""
        return self.samples[-1]

    @property
    def text(self) -> str:
        """The newest value, with its unit."""
        return self.indicator.text.format(self.now.value)

    @cached_property
    def pace(self) -> float:
        """The level's rise in a day, since the last sample that is about a day older, or the first.

        It is NaN with no dates, or within one visit. A shorter time than a day counts as a day.
        """
        if not (today := self.now.reading.date):
            return math.nan
        ages = [(today - s.reading.date, s) for s in self.samples if s.reading.date]
        age, earlier = ([pair for pair in ages if pair[0] >= ABOUT_A_DAY] or ages[:1])[-1]
        if age < ONE_VISIT:
            return math.nan
        return (self.now.level - earlier.level) / max(age / timedelta(days=1), 1)

    @property
    def last_step(self) -> float:
        """The level's rise since the sample before."""
        return self.now.level - self.samples[-2:][0].level

    @property
    def urgency(self) -> float:
        """The level in 30 days, if it keeps rising as it does. With no pace, a step counts once."""
        rise = self.last_step if math.isnan(self.pace) else self.pace * LOOK_AHEAD_DAYS
        return self.now.level + max(rise, 0)

    @property
    def climb(self) -> tuple[float, float]:
        """The level's rise from the lowest of the last few samples, and that rise in a day."""
        lowest = min(reversed(self.samples[-RECENT:]), key=lambda sample: sample.level)
        rise, then, today = (
            self.now.level - lowest.level,
            lowest.reading.date,
            self.now.reading.date,
        )
        if not (then and today) or today - then < ONE_VISIT:
            return rise, 0.0
        return rise, rise / max((today - then) / timedelta(days=1), 1)

    @property
    def is_climbing(self) -> bool:
        """Whether it has lately risen by more than scatter would give."""
        return self.climb[0] >= CLIMBING

    def days_to(self, level: float) -> float:
        """Return the days until it reaches a level: 0 if it has, and infinity unless it rises.

        Past its first edge any rise beyond scatter counts. Under it, only a climb does.
        """
        if self.now.level >= level:
            return 0.0
        rise, pace = self.climb
        if rise < (STEADY if self.now.level >= 0 else CLIMBING) or not pace:
            return math.inf
        return (level - self.now.level) / max(pace, self.pace)

    @property
    def outlook(self) -> str:
        """A sentence on when it will reach its next limit, or "" if it has no steady rise."""
        name, ahead = self.indicator.name, sum(self.now.value >= edge for edge in self.now.edges)
        if ahead == len(self.now.edges):
            return f"The {name} is already past {self.indicator.limits[ahead - 1]}."
        dates = [sample.reading.date for sample in self.samples if sample.reading.date]
        dated = len(set(dates)) == len(self.samples)
        times = [date.timestamp() / DAY for date in dates] if dated else range(len(self.samples))
        found = time_to_reach(times, [sample.level for sample in self.samples], ahead)
        if not found or self.climb[0] < STEADY / 2:
            return ""
        unit, size = (
            ("hours", 24) if dated and found[1] < 3 else ("days" if dated else "more recordings", 1)
        )
        low, high = math.floor(found[0] * size), math.ceil(found[1] * size)
        limit = self.indicator.limits[ahead]
        if high > 100 * max(low, 1):
            return (
                f"The {name} rises unevenly, and may reach {limit} in {low} {unit} from the last."
            )
        return f"The {name} will probably reach {limit} in {low} to {high} {unit} from the last."

    @property
    def change(self) -> str:
        """How it has moved, in words to follow its name, or "" if it is steady."""
        rise, before = self.last_step, self.samples[-2:][0]
        if not (self.indicator.edges or self.indicator.edge_figures):
            return f"at {self.text}" if self.now.level >= 0 or self.is_climbing else ""
        if len(self.now.edges) == 1 and max(self.now.level, before.level) < 0:
            return ""  # under a level that only detects, there is noise
        if abs(rise) < STEADY or rise * (self.now.value - before.value) <= 0:
            return ""
        return f"{'up' if rise > 0 else 'down'} from {self.indicator.text.format(before.value)}"


def _edges(indicator: Indicator, reading: Reading) -> tuple[float, ...]:
    edges = dict(enumerate(reading.settings[name] for name in indicator.edges))
    for position, name in enumerate(indicator.edge_figures):
        if name in reading.figures:
            edges[position] = reading.figures[name]
    return tuple(edges.values()) or MULTIPLES
