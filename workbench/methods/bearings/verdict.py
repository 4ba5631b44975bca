"""From one row of features to a verdict: the first of the `RULES` that applies gives it."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from workbench.methods.bearings.features import VELOCITIES, VIEWS
from workbench.methods.bearings.settings import PARTS, USUAL_CLASS, ZONES, Settings
from workbench.methods.bearings.shaft import CERTAIN_DB, SEEN_DB
from workbench.methods.rules import Case, Rule, Ruling, decide
from workbench.verdicts import CANNOT_TELL, FAULTS, HEALTHY, MILD, SEVERE, Finding

__all__ = ["RULES", "Candidate", "Reference", "case_of", "describe"]

Row = Mapping[str, Any]

RISE_DB = 6.0  # This rise over a bearing's usual healthy level is twice the lines' amplitude.
# More for these parts, since a sound IMS bearing has lines at the cage's order and its multiples.
MORE_DB = {"outer": 0.0, "inner": 0.0, "ball": 3.0, "cage": 6.0}
CAGED_DB = 3.0  # A ball's sidebands at the cage's order outdo those at the shaft's by this much.
# A single line must be this much higher, since a sound IMS bearing has one at up to 14 dB.
LONE_DB = 10.0
# Times a bearing's healthy level. Twice is more than the width of an ISO zone, and ten times is
# more than all four zones span.
RISE, SEVERE_RISE = 2.0, 10.0
VELOCITY_FALL = 0.2  # Under this share of its healthy velocity, the machine is hardly running.
STRONG_IMPACTS = 8.0  # Noise has a kurtosis of 3, and the sound IMS bearings have up to 7.
_NO_UNIT = "The signal has no unit, so its velocity is not rated; give one, as in -p unit=g."
_UNCONFIRMED = "The shaft's own lines do not show, so this trusts the speed that was given."


@dataclass(frozen=True)
class Reference:
    """What a model knows of a recording's bearing."""

    usual: Row = field(default_factory=dict)  # its healthy features at this speed
    unmatched: str = ""  # why there are none
    # In that case, the least features of all the bearings that it might be.
    quietest: Row = field(default_factory=dict)


class Candidate(NamedTuple):
    """One family of lines in one view of the envelope spectrum. Levels are dB over the noise."""

    name: str  # a part, or "hidden", "lone" or "other"
    view: str
    db: float
    alarm_db: float
    order: float
    source: str  # the channel and the band
    harmonics: tuple[int, ...]  # those that reach the alarm level

    @property
    def over(self) -> float:
        """The dB by which it passes its alarm level."""
        return self.db - self.alarm_db


RULES = (
    Rule("unusable", CANNOT_TELL, lambda c: c.unusable, "{unusable}"),
    # Is there a defect that no look-alike explains?
    Rule(
        "cage or ball",
        CANNOT_TELL,
        lambda c: c.best.name == "cage" and 0 <= c.best.over < c.nearby_db - c.best.alarm_db,
        "Lines at the cage's order may come from the cage or from a ball that it carries; record "
        "at another speed, or inspect the bearing.",
    ),
    Rule(
        "stronger elsewhere",
        CANNOT_TELL,
        lambda c: c.best.over >= 0 and c.stray,
        "Lines lie at the order of the {part}, but stronger ones lie elsewhere; check the speed "
        "and the geometry.",
    ),
    Rule(
        "defect",
        MILD,
        lambda c: c.best.over >= 0,
        "Impacts in {channel!r} repeat at {best.order:.3f} times the shaft's speed, which points "
        "to the {part}. Harmonics {harmonics} stand about {best.db:.0f} dB over the noise, and "
        "the alarm level is {best.alarm_db:.0f} dB.",
    ),
    # Would a defect have shown?
    Rule("skipped channel", CANNOT_TELL, lambda c: c.skipped, "{skipped}"),
    Rule("inconclusive", CANNOT_TELL, lambda c: c.inconclusive, "{inconclusive}"),
    # Is anything left unexplained?
    Rule(
        "hidden lines",
        CANNOT_TELL,
        lambda c: c.hidden.over >= 0,
        "Lines near a fault order fall on harmonics of the shaft or of the mains, so may be "
        "theirs or a defect's; record for longer, or at another speed.",
    ),
    Rule(
        "other impacts",
        CANNOT_TELL,
        lambda c: c.other.over >= 0,
        "Impacts repeat at {other.order:.3f} times the shaft's speed, which names no part of "
        "this bearing; check its geometry, the speed and other parts.",
    ),
    Rule(
        "lone line",
        CANNOT_TELL,
        lambda c: c.lone.over >= 0,
        "One strong line lies at a fault order, with too few harmonics to prove impacts; record "
        "nearer to the bearing, at a steadier speed or at a higher rate.",
    ),
    Rule(
        "too quiet",
        CANNOT_TELL,
        lambda c: c.velocity_rise < VELOCITY_FALL,
        "It barely vibrates; check that the shaft turns and that the sensor is in place.",
    ),
    Rule(
        "louder",
        CANNOT_TELL,
        lambda c: c.ringing_rise >= RISE,
        "The vibration above 1 kHz is {ringing_rise:.1f} times its healthy level, though no line "
        "names a part; check the lubrication, and inspect the balls, which may leave none.",
    ),
    Rule(
        "other unit",
        CANNOT_TELL,
        lambda c: c.unmatched and not c.quietest,
        "It cannot be compared with the healthy recordings, as only one side states a unit; give "
        "both the same one, as in -p unit=g.",
    ),
    Rule(
        "louder than known",
        CANNOT_TELL,
        lambda c: c.unmatched_rise >= RISE,
        "It vibrates {unmatched_rise:.1f} times as hard as a healthy bearing that it may be.",
    ),
    Rule(
        "strong impacts",
        CANNOT_TELL,
        lambda c: c.impacts > max(STRONG_IMPACTS, RISE * c.usual.get("impacts", 0)),
        "There are strong impacts at no known order (a kurtosis of {impacts:.0f}), as from a "
        "damaged ball, dirt or a loose part; check the mounting and the bearing.",
    ),
    Rule(
        "faint lines",
        CANNOT_TELL,
        lambda c: c.faint_part and not c.usual,
        "Faint lines at the order of the {faint_part} may be early damage or the machine's own "
        "tones; compare with a model fitted on healthy recordings.",
    ),
    Rule(
        "sound",
        HEALTHY,
        lambda c: True,
        "At {shaft_rpm:.0f} rpm, no part of the bearing has lines at its alarm level.",
    ),
)


def case_of(row: Row, settings: Settings, reference: Reference) -> Case:
    """Return a recording's features, and all that the rules derive from them."""
    usual = reference.usual
    case = Case(**{**row, **vars(reference)})
    case.machine_class = row["zones"] or settings.machine_class
    case.velocity_rise, case.ringing_rise = (_rise(row, usual, n) for n in ("velocity", "ringing"))
    if row["unusable"]:
        return case
    case.unmatched_rise = max(
        0, *(_rise(row, reference.quietest, n) for n in ("velocity", "ringing"))
    )
    lines = {
        name: [_candidate(row, name, view, settings, usual) for view in VIEWS]
        for name in (*PARTS, "hidden", "lone", "other")
    }
    case.hidden, case.lone, case.other = (
        max(lines[name], key=lambda each: each.over) for name in ("hidden", "lone", "other")
    )
    case.best = best = _likeliest([each for part in PARTS for each in lines[part]], row)
    case.part, case.channel = PARTS[best.name], best.source.rpartition(", ")[0]
    case.harmonics = ", ".join(map(str, best.harmonics))
    view = VIEWS.index(best.view)
    case.nearby_db = max(lines["hidden"][view].db, lines["lone"][view].db)
    # With the speed in doubt, these lines may be part of a stronger family, such as the shaft's.
    # So may plain lines that are no stronger than a sound machine's tones.
    unconfirmed = row["shaft_db"] < CERTAIN_DB or (best.view and best.db < settings.plain_alarm_db)
    ratio = lines["other"][view].order / best.order
    case.stray = unconfirmed and abs(ratio / max(round(ratio), 1) - 1) > 0.01
    faint = (
        PARTS[part]
        for part in ("outer", "inner", "ball")
        if row[f"{part}_plain_db"] >= settings.alarm_db + MORE_DB[part]
    )
    case.faint_part = next(faint, "")
    return case


def describe(case: Case) -> dict[str, Any]:
    """Return a case's verdict, reason, figures and findings."""
    ruling = decide(RULES, case)
    names = ("shaft_rpm", "velocity_rise", "acceleration", "kurtosis", "crest", "idle")
    said = {name: getattr(case, name) for name in names} | _zone(case)
    said["channels"] = case.channels or None
    sentences = [ruling.reason]
    if ruling.rule != "unusable":
        said |= {"defect_db": case.best.db, "alarm_db": case.best.alarm_db}
        if ruling.rule == "defect":
            said |= {"part": case.part, "order": case.best.order, "harmonics": case.harmonics}
        if ruling.verdict != CANNOT_TELL and case.shaft_db < SEEN_DB:
            sentences.append(_UNCONFIRMED)
        if ruling.rule != "skipped channel":
            sentences.append(case.skipped)
        sentences.append(case.unmatched)
    rough = said.get("zone", "A") >= "C" or case.velocity_rise >= RISE
    return said | {
        "verdict": SEVERE if ruling.verdict == MILD and rough else ruling.verdict,
        "reason": " ".join(filter(None, [*sentences, _velocity_words(case, said), case.note])),
        "findings": _findings(case, ruling, said),
    }


def _rise(row: Row, usual: Row, name: str) -> float:
    return row[name] / (usual.get(name) or math.nan)


def _candidate(row: Row, name: str, view: str, settings: Settings, usual: Row) -> Candidate:
    """Gather one family's features, and find the level at which it counts."""
    key = f"{name}{view}"
    alarm = settings.plain_alarm_db if view else settings.alarm_db
    risen = usual.get(f"{key}_db", math.nan) + RISE_DB
    if name not in PARTS:  # what a machine always showed needs no explaining
        alarm = max(alarm + (LONE_DB if name == "lone" else 0), risen)
    elif view and not math.isnan(risen):  # its tones are known, so only a rise matters
        alarm = max(settings.alarm_db + MORE_DB[name], risen)
    else:
        alarm += MORE_DB[name]
    levels = map(float, str(row.get(f"{key}_lines", "")).split())
    return Candidate(
        name,
        view,
        db=row[f"{key}_db"],
        alarm_db=alarm,
        order=row.get(f"{key}_order", math.nan),
        source=row.get(f"{key}_source", ""),
        harmonics=tuple(k for k, db in enumerate(levels, 1) if db >= round(alarm, 1)),
    )


def _likeliest(families: list[Candidate], row: Row) -> Candidate:
    """Return the part's lines that pass their alarm level most, or come nearest to it."""
    alarms = [each for each in families if each.over >= 0]
    if not alarms:
        return max((each for each in families if each.db >= 0), key=lambda each: each.over)
    # The cage carries a ball through the load, which gives lines and sidebands at its order.
    # Those sidebands also settle it when a race's order is all but the ball's.
    if any(each.name == "ball" for each in alarms):
        alarms = [each for each in alarms if each.name != "cage"]

    def merit(each: Candidate) -> float:
        if each.name != "ball":
            return each.over + MORE_DB[each.name]
        caged = row[f"caged{each.view}_db"] >= CAGED_DB
        return each.over + (MORE_DB["ball"] + 1 if caged else 0)

    return max(alarms, key=merit)


def _zone(case: Case) -> dict[str, Any]:
    """Return the velocities, their ISO zone and its limits, if the signal's unit is known."""
    if case.velocity_unit != "mm/s" or math.isnan(case.velocity):
        return {}
    classes = [case.machine_class] if case.machine_class else ZONES
    zones = sorted({"ABCD"[bisect_left(ZONES[name], case.velocity)] for name in classes})
    _, zone_c, zone_d = ZONES[case.machine_class or USUAL_CLASS]
    return {name: getattr(case, name) for name in VELOCITIES} | {
        "zone": zones[0] if len(zones) == 1 else f"{zones[0]} to {zones[-1]}",
        "zone_c_from": zone_c,
        "zone_d_from": zone_d,
    }


def _velocity_words(case: Case, figures: Row) -> str:
    said = []
    if "zone" in figures:
        scope = f" for a {case.machine_class} machine" if case.machine_class else ""
        said.append(f"{case.velocity:.1f} mm/s (ISO zone {figures['zone']}{scope})")
    if case.velocity_rise >= 0:
        said.append(f"{case.velocity_rise:.1f} times its healthy level")
    if said:
        return f"The velocity is {', which is '.join(said)}."
    return _NO_UNIT if case.velocity_unit == "unknown" else ""


def _findings(case: Case, ruling: Ruling, figures: Row) -> tuple[Finding, ...]:
    """Grade how hard the machine shakes: by the ISO zones, and against its healthy self."""
    found = []
    if case.velocity > figures.get("zone_c_from", math.inf):
        severe = case.velocity > figures["zone_d_from"]
        limit, zone = (figures["zone_d_from"], "D") if severe else (figures["zone_c_from"], "C")
        scope = f"a {case.machine_class} machine" if case.machine_class else "most machines"
        reason = (
            f"The velocity is {case.velocity:.1f} mm/s, and for {scope} ISO zone {zone} begins "
            f"at {limit:g} mm/s."
        )
        if case.velocity_1x**2 > case.velocity**2 / 2:
            reason += (
                " Most of it is at the shaft's own speed, as from unbalance, misalignment, a bent "
                "shaft or a loose foot."
            )
        found.append(Finding("vibration", SEVERE if severe else MILD, reason))
    rises = {"velocity": case.velocity_rise, "vibration above 1 kHz": case.ringing_rise}
    what, rise = max(rises.items(), key=lambda pair: pair[1])
    if rise >= RISE and ruling.verdict not in FAULTS:
        reason = f"The {what} is {rise:.1f} times this machine's healthy level."
        found.append(Finding("changed", SEVERE if rise >= SEVERE_RISE else MILD, reason))
    return tuple(found)
