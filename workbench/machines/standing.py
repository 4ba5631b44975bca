"""From one point's verdicts over time to where it stands today."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from workbench.errors import counted
from workbench.machines.history import Reading, occasions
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

__all__ = ["Standing", "finding_standing", "sightings", "standing"]

OUT_OF_DATE = timedelta(days=365)  # the longest usual interval between a plant's surveys
# Among recordings of one occasion, the first of these prevails.
_PREVAILING = (SEVERE, MILD, ERROR, HEALTHY, CANNOT_TELL)


@dataclass(frozen=True)
class Standing:
    """How a point stands on a method's own fault or on one `finding`, by which `reading`."""

    verdict: str
    reason: str
    reading: Reading
    finding: str = ""
    confirmed: bool = True
    out_of_date: bool = False
    guess: str = ""  # why a better recording did not clear it

    @property
    def is_fault(self) -> bool:
        """Whether it is mild or severe."""
        return self.verdict in FAULTS

    @property
    def alarm(self) -> bool:
        """A fault that has persisted, or a severe one at once."""
        return self.is_fault and (self.confirmed or self.verdict == SEVERE)

    @property
    def label(self) -> str:
        """The verdict, and how sure or fresh it is."""
        if self.out_of_date:
            return f"{self.verdict}, out of date"
        if self.confirmed:
            return self.verdict
        return f"{self.verdict}, {'unconfirmed' if self.alarm else 'seen once'}"

    @property
    def rank(self) -> tuple[int, bool]:
        """Lower is worse."""
        return WORST_FIRST.index(self.verdict), not (self.alarm or self.out_of_date)


def sightings(history: Sequence[Reading]) -> list[Reading]:
    """Return the worst reading of each occasion, oldest first."""
    return [
        min(reversed(together), key=lambda reading: _PREVAILING.index(reading.verdict))
        for together in occasions(history)
    ]


def standing(history: Sequence[Reading], guess: str = "") -> Standing:
    """Return the standing after these readings of one point, oldest first.

    A recording that could not be graded neither clears a fault nor renews a `healthy`, and a
    copy of a file does not confirm it. `guess` says why the readings may be out of order, or not
    all of one point. Nothing then clears a fault.
    """
    seen = sightings(history)
    graded = [at for at, reading in enumerate(seen) if reading.verdict in GRADES]
    worst = max(reversed(graded), key=lambda at: GRADES.index(seen[at].verdict), default=None)
    if guess and worst is not None and seen[worst].verdict != (last := seen[graded[-1]]).verdict:
        found = _fault(seen[: worst + 1], history)
        better = f"{last.entry.file} reads {last.verdict}, but {guess}."
        return replace(found, reason=f"{found.reason} {better}", guess=guess)
    if graded and seen[graded[-1]].verdict != HEALTHY:
        found = _fault(seen[: graded[-1] + 1], history)
        if later := len(seen) - graded[-1] - 1:
            unsettled = f"{counted(later, 'later recording')} could not settle it."
            return replace(found, reason=f"{found.reason} {unsettled}")
        return found
    last = seen[-1]
    stale = last.verdict == HEALTHY and bool(last.date and last.date < datetime.now() - OUT_OF_DATE)
    reason = last.reason + (" That was over a year ago." if stale else "")
    return Standing(last.verdict, reason, last, out_of_date=stale)


def finding_standing(history: Sequence[Reading], name: str, figure: str, guess: str) -> Standing:
    """Return the standing on one finding, which is a measurement and so needs no confirming.

    A later recording clears it by having the `figure` while the machine runs or, if no figure is
    named, by having a grade.
    """

    def on_finding(reading: Reading) -> Reading:
        for found in reading.findings:
            if found["finding"] == name:
                return replace(reading, verdict=found["grade"], reason=found["reason"])
        measured = figure in reading.figures if figure else reading.verdict in GRADES
        cleared = measured and "idle" not in reading.figures
        return replace(reading, verdict=HEALTHY if cleared else CANNOT_TELL)

    found = standing([on_finding(reading) for reading in history], guess)
    return replace(found, finding=name, confirmed=True)


def _fault(seen: list[Reading], history: Sequence[Reading]) -> Standing:
    """Return the standing on the fault that the last of these sightings shows."""
    last = seen[-1]
    others = [r.verdict for r in seen if r.verdict in GRADES and r.digest != last.digest]
    reason = last.reason
    if not last.date and any(reading.date for reading in history):
        reason += " Its date is missing or in the future, so it counts as new."
    elif last.date and any((r.date, r.verdict) == (last.date, HEALTHY) for r in history):
        reason += " A recording of the same date reads healthy; the manifest can give times of day."
    return Standing(last.verdict, reason, last, confirmed=others[-1:] in ([last.verdict], [SEVERE]))
