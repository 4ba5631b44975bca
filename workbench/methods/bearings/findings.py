"""What a recording shows besides its bearing: how hard the machine shakes, and why it may."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

from workbench.methods.bearings.levels import COMPONENTS
from workbench.methods.bearings.settings import USUAL_CLASS, ZONES, Settings
from workbench.methods.rules import Case
from workbench.verdicts import FAULTS, MILD, SEVERE, Finding

__all__ = ["RISE", "findings_of", "is_rough", "velocity_words", "zone"]

Row = Mapping[str, Any]

# Times a bearing's healthy level. Twice is more than the width of an ISO zone, and ten times is
# more than all four zones span.
RISE, SEVERE_RISE = 2.0, 10.0
CAUSES = {
    "velocity_1x": "the shaft's own speed, as from unbalance, misalignment, a bent shaft or a "
    "loose foot",
    "velocity_2x": "twice the shaft's speed, as from misalignment, a loose foot, a cracked shaft "
    "or a two-pole motor's hum",
    "velocity_higher": "3 to 10 times the shaft's speed, as from looseness, rubbing, or vanes and "
    "blades",
}
_NO_UNIT = (
    "The signal has no unit of motion, so its velocity is not rated; give one, as in -p unit=g."
)


def zone(case: Case, settings: Settings) -> dict[str, Any]:
    """Return the velocities, their ISO zone and its limits, if the signal's unit is known."""
    if case.velocity_unit != "mm/s" or math.isnan(case.velocity):
        return {}
    case.machine_class = case.zones or settings.machine_class
    classes = [case.machine_class] if case.machine_class else ZONES
    zones = sorted({"ABCD"[bisect_left(ZONES[name], case.velocity)] for name in classes})
    given = (case.own_mild or settings.velocity_mild, case.own_severe or settings.velocity_severe)
    case.limits_given = all(given)
    mild, severe = given if case.limits_given else ZONES[case.machine_class or USUAL_CLASS][1:]
    return {name: getattr(case, name) for name in ("velocity", *COMPONENTS)} | {
        "axes": case.axes or None,
        "zone": zones[0] if len(zones) == 1 else f"{zones[0]} to {zones[-1]}",
        "zone_c_from": mild,
        "zone_d_from": severe,
    }


def is_rough(case: Case, figures: Row) -> bool:
    """Whether the machine shakes so hard that a defect of its bearing is severe."""
    if "zone" in figures and case.limits_given:
        return case.velocity > figures["zone_c_from"] or case.velocity_rise >= RISE
    return figures.get("zone", "A") >= "C" or case.velocity_rise >= RISE


def velocity_words(case: Case, figures: Row) -> str:
    """Return a sentence on the velocity, its zone and its rise."""
    said = []
    if "zone" in figures:
        scope = f" for a {case.machine_class} machine" if case.machine_class else ""
        rated = "" if case.limits_given else f" (ISO zone {figures['zone']}{scope})"
        said.append(f"{case.velocity:.1f} mm/s{rated}")
    if case.velocity_rise >= 0:
        said.append(f"{case.velocity_rise:.1f} times its healthy level")
    if said:
        return f"The velocity is {', which is '.join(said)}."
    return _NO_UNIT if case.velocity_unit == "unknown" else ""


def findings_of(case: Case, verdict: str, figures: Row) -> tuple[Finding, ...]:
    """Grade how hard the machine shakes: by the ISO zones, and against its healthy self."""
    found = []
    if case.velocity > figures.get("zone_c_from", math.inf):
        severe = case.velocity > figures["zone_d_from"]
        found.append(
            Finding("vibration", SEVERE if severe else MILD, _shaking(case, figures, severe))
        )
    for what, rise in (
        ("vibration above 1 kHz", case.ringing_rise),
        ("velocity", case.velocity_rise),
    ):
        largest = not (case.ringing_rise > rise or case.velocity_rise > rise)
        if largest and rise >= RISE and verdict not in FAULTS:
            reason = f"The {what} is {rise:.1f} times this machine's healthy level."
            return (*found, Finding("changed", SEVERE if rise >= SEVERE_RISE else MILD, reason))
    return tuple(found)


def _shaking(case: Case, figures: Row, severe: bool) -> str:
    """Say which limit the velocity has passed, at which harmonics, and their usual causes."""
    limit, letter = (figures["zone_d_from"], "D") if severe else (figures["zone_c_from"], "C")
    scope = f"a {case.machine_class} machine" if case.machine_class else "most machines"
    passed = "your limit is" if case.limits_given else f"for {scope} ISO zone {letter} begins at"
    sentences = [f"The velocity is {case.velocity:.1f} mm/s, and {passed} {limit:g} mm/s."]
    for name, cause in CAUSES.items():
        if getattr(case, name) >= case.velocity / 2:
            sentences.append(f"Much of it is at {cause}.")
    if case.axes:
        sentences.append(f"At 1×, 2× and 3 to 10× it is, in mm/s: {case.axes}.")
    return " ".join(sentences)
