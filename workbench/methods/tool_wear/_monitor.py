"""Following one tool's wear while it cuts."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError, check_choice
from workbench.methods.tool_wear._estimates import Trend
from workbench.methods.tool_wear.features import FEWEST_SAMPLES, MOST_SAMPLES, measure
from workbench.methods.tool_wear.model import WearModel
from workbench.methods.tool_wear.settings import Settings
from workbench.methods.tool_wear.verdict import describe, states
from workbench.recording import Recording
from workbench.verdicts import CANNOT_TELL

if TYPE_CHECKING:
    from workbench.capture import Source
    from workbench.pipeline.model import Model

MOST_SPANS_BEHIND = 3


class Update(NamedTuple):
    """The tool's state after one span, which ended `seconds` into the stream.

    `skipped` is the seconds of the stream so far that were lost or never analysed.
    """

    seconds: float
    verdict: str
    reason: str
    figures: dict[str, float]
    features: dict[str, float]
    alarm: bool
    skipped: float


class Monitor:
    """Judges each span of `seconds` as `diagnose` would judge it as the tool's next cut.

    `facts` are the manifest's cells for this tool: its conditions, and its `cutting_time` so far,
    which is 0 for a new one. That time runs on while the tool cuts. The alarm fires, and stays on,
    once `persistence` spans in a row are each past the limit.
    """

    def __init__(
        self,
        model: "Model",
        *,
        seconds: float = 1.0,
        persistence: int = 3,
        limit_mm: float | None = None,
        **facts: Any,
    ) -> None:
        if not isinstance(model.estimator, WearModel):
            raise WorkbenchError(f"The model is for {model.method}; give one for tool-wear.")
        if not 0 < seconds < np.inf or persistence < 1:
            raise WorkbenchError(
                f"seconds is {seconds} and persistence is {persistence}; give positive values."
            )
        self.model, self.seconds, self.persistence = model.estimator, seconds, persistence
        for name in facts:
            check_choice("fact of a tool", name, ["cutting_time", *self.model.conditions.names])
        self.settings = Settings(**model.settings)
        if limit_mm is not None:
            self.settings = replace(self.settings, limit_mm=limit_mm)
        self.facts = {"cutting_time": np.nan} | facts
        self.alarm, self.skipped = False, 0.0
        self._elapsed, self._past_limit, self._cutting = 0.0, 0, False
        self._pending: list[np.ndarray] = []
        self._layout: Recording | None = None
        self._first: list[dict[str, Any]] = []  # the row of the tool's first intact span
        self._trend = Trend()

    def feed(self, block: Recording) -> list[Update]:
        """Take the next samples, or a whole file, and return an update for each span completed."""
        size = self._span_of(block)
        updates = []
        for stretch, lost in zip(
            block.segments(), [0, *(g.seconds for g in block.gaps)], strict=True
        ):
            if lost:
                self.skip(lost)
            rest = stretch.samples
            while rest.shape[1] >= (wanted := size - self._held):
                span = np.hstack([*self._pending, rest[:, :wanted]])
                self._pending, rest = [], rest[:, wanted:]
                updates.append(self._judge(replace(stretch, samples=span)))
            if rest.size:
                self._pending.append(rest.copy())  # a device may reuse its buffer
        return updates

    def skip(self, seconds: float) -> None:
        """Note that this much of the stream was lost, and with it the unfinished span."""
        if self._layout is not None:
            seconds += self._held / self._layout.require_rate()
        self._pending = []
        self.skipped += seconds
        self._elapsed += seconds
        self.facts["cutting_time"] += self._cutting * seconds / 60

    def watch(self, source: "Source") -> Iterator[Update]:
        """Yield updates from an open capture source, dropping blocks rather than falling behind."""
        names, units = zip(*((c.name, c.unit) for c in source.channels), strict=True)
        due, began = 0, np.inf
        with closing(source.stream(self.seconds)) as blocks:
            for block in blocks:
                # The block that came most promptly fixes when the stream began.
                implied = time.monotonic() - block.stop / source.rate
                began = min(began, implied)
                late = implied - began > MOST_SPANS_BEHIND * self.seconds
                if (lost := (block.stop if late else block.first) - due) > 0:
                    self.skip(lost / source.rate)
                due = max(due, block.stop)
                if block.samples.size and not late:
                    samples = source.scaled(block.samples)
                    yield from self.feed(Recording(samples, source.rate, names, units))

    @property
    def _held(self) -> int:
        return sum(part.shape[1] for part in self._pending)

    def _span_of(self, block: Recording) -> int:
        rate = block.require_rate()
        if self._layout is None:
            self._layout = replace(block, samples=np.empty((len(block.channels), 0)), gaps=())
        before = self._layout
        same = (block.channels, block.units) == (before.channels, before.units)
        if not same or not np.isclose(rate, before.require_rate(), rtol=1e-3):
            raise WorkbenchError("The channels or the rate changed; start a new Monitor for them.")
        size = round(self.seconds * before.require_rate())
        if not FEWEST_SAMPLES <= size <= MOST_SAMPLES:
            raise WorkbenchError(
                f"A span of {self.seconds:g} s holds {size:,} samples; give seconds from "
                f"{FEWEST_SAMPLES / rate:.3g} to {MOST_SAMPLES / rate:.3g}."
            )
        return size

    def _judge(self, span: Recording) -> Update:
        self._elapsed += span.duration
        minutes = self.facts["cutting_time"] + span.duration / 60
        measured = measure(span, {}, self.settings).iloc[0].to_dict()
        row = self.facts | measured | {"file": "", "group": "tool", "cutting_time": minutes}
        table = pd.DataFrame([*self._first, row])
        table["time"] = table.index  # the order, where the cutting time is unknown
        found = self.model.estimate(table, self.settings.limit_mm, self._trend).tail(1)
        judged = describe(found, table.tail(1), self.model, self.settings)
        entry = judged.iloc[0].dropna().to_dict()
        verdict, reason = entry.pop("verdict"), entry.pop("reason")
        self._cutting = not found["corrupt"].item()
        if self._cutting:
            self.facts["cutting_time"] = minutes
            self._first = self._first or [row]
        if verdict != CANNOT_TELL:
            edges = states(self.model.grades, self.settings)[1]
            limit = edges[-1] if self.model.grades else self.settings.limit_mm
            self._past_limit = self._past_limit + 1 if found["alone"].item() >= limit else 0
            self.alarm |= self._past_limit >= self.persistence
        features = {name: value for name, value in measured.items() if ":" in name}
        return Update(self._elapsed, verdict, reason, entry, features, self.alarm, self.skipped)
