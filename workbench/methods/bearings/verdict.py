"""From one row of features to a verdict, its reason and its figures."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

from workbench.methods.bearings._lines import FIRM_DB, SEEN_DB
from workbench.methods.bearings.features import VELOCITIES, VIEWS
from workbench.methods.bearings.settings import PARTS, ZONES, Settings
from workbench.verdicts import CANNOT_TELL, HEALTHY, MILD, SEVERE

__all__ = ["alarm_db", "rule", "strongest"]

Row = Mapping[str, Any]

RISE_DB = 6.0  # over a bearing's usual healthy level: twice the lines' amplitude
# More for these parts, since a sound IMS bearing has lines at the cage's order and its multiples.
MORE_DB = {"outer": 0.0, "inner": 0.0, "ball": 3.0, "cage": 6.0}
CAGED_DB = 3.0  # by which a ball's sidebands at the cage's order outdo those at the shaft's
LONE_DB = 10.0  # more for a single line, which a sound IMS bearing has at up to 14 dB
VELOCITY_RISE = 2.0  # which is more than the width of a zone
VELOCITY_FALL = 0.2  # under which the machine is hardly running
STRONG_IMPACTS = 8.0  # in kurtosis; noise has 3, and the sound IMS bearings up to 7
_NO_UNIT = "With no unit, the velocity is unknown and nothing is severe; give one, as in -p unit=g."
_UNCONFIRMED = " The shaft's own lines do not show, so this trusts the speed that was given."


def alarm_db(name: str, view: str, settings: Settings, own: Row) -> float:
    """Return the level at which a family of lines counts. `own` is the bearing when healthy."""
    level = settings.plain_alarm_db if view else settings.alarm_db
    usual = own.get(f"{name}{view}_db", math.nan)
    if name not in PARTS:  # what a machine always showed needs no explaining
        return max(level + LONE_DB * (name == "lone"), usual + RISE_DB)
    if view and not math.isnan(usual):  # its tones are known, so only a rise matters
        return max(settings.alarm_db + MORE_DB[name], usual + RISE_DB)
    return level + MORE_DB[name]


def strongest(row: Row, settings: Settings, own: Row) -> tuple[str, str, float]:
    """Return the part and the view that come nearest to their alarm level, and the dB over it."""
    over = {
        (part, view): row[f"{part}{view}_db"] - alarm_db(part, view, settings, own)
        for part in PARTS
        for view in VIEWS
        if not math.isnan(row[f"{part}{view}_db"])
    }
    alarms = {key: db + MORE_DB[key[0]] for key, db in over.items() if db >= 0}
    for view in VIEWS:
        if ("ball", view) in alarms:
            # The cage carries a ball through the load, which gives lines and sidebands at its
            # order. Those sidebands also settle it when a race's order is all but the ball's.
            alarms = {key: db for key, db in alarms.items() if key[0] != "cage"}
            alarms["ball", view] += 1 if row[f"caged{view}_db"] >= CAGED_DB else -MORE_DB["ball"]
    part, view = max(alarms or over, key=(alarms or over).__getitem__)
    return part, view, over[part, view]


def rule(row: Row, settings: Settings, own: Row) -> dict[str, Any]:
    """Judge one recording. `own` has the same bearing's healthy figures, or is empty."""
    figures, words, rough = _velocity(row, settings, own)
    figures |= {name: row[name] for name in ("shaft_rpm", "kurtosis", "crest")}

    def said(verdict: str, reason: str) -> dict[str, Any]:
        return {"verdict": verdict, "reason": f"{reason} {words}".strip(), **figures}

    if row["obstacle"]:
        return said(CANNOT_TELL, row["obstacle"])
    part, view, over = strongest(row, settings, own)
    figures["defect_db"] = max(row[f"{part}{each}_db"] for each in VIEWS)
    order, limit = row[f"{part}{view}_order"], alarm_db(part, view, settings, own)
    # With the speed in doubt, these lines may be part of a stronger family, such as the shaft's.
    # So may plain lines that are no stronger than a sound machine's tones.
    faint = bool(view) and limit + over < settings.plain_alarm_db
    ratio = row[f"other{view}_order"] / order
    stray = (row["shaft_db"] < FIRM_DB or faint) and abs(ratio / max(round(ratio), 1) - 1) > 0.01
    unconfirmed = _UNCONFIRMED if row["shaft_db"] < SEEN_DB else ""
    rival = max(row[f"hidden{view}_db"], row[f"lone{view}_db"])
    if part == "cage" and 0 <= over < rival - limit:
        reason = "Lines at the cage's order may come from the cage or from a ball that it carries"
        return said(CANNOT_TELL, f"{reason}; record at another speed, or inspect the bearing.")
    if over >= 0 and not stray:
        levels = map(float, row[f"{part}{view}_lines"].split())
        shown = ", ".join(str(k) for k, db in enumerate(levels, 1) if db >= round(limit, 1))
        channel = row[f"{part}{view}_source"].rpartition(", ")[0]
        figures |= {"part": PARTS[part], "order": order, "harmonics": shown}
        reason = (
            f"Impacts in {channel!r} repeat at {order:.3f} times the shaft's speed, which points "
            f"to the {PARTS[part]}. Harmonics {shown} stand about {limit + over:.0f} dB over the "
            f"noise, and the alarm level is {limit:.0f} dB."
        )
        return said(SEVERE if rough else MILD, reason + unconfirmed)
    if over >= 0:
        reason = f"Lines lie at the order of the {PARTS[part]}, but stronger ones lie elsewhere"
        return said(CANNOT_TELL, f"{reason}; check the speed and the geometry.")
    if reason := row["doubt"] or _unexplained(row, settings, own):
        return said(CANNOT_TELL, reason)
    reason = f"At {row['shaft_rpm']:.0f} rpm, no part of the bearing has lines at its alarm level."
    if rough:
        reason += " Something else shakes the machine, so look for unbalance or misalignment."
    return said(HEALTHY, reason + unconfirmed)


def _unexplained(row: Row, settings: Settings, own: Row) -> str:
    """Return what stands in the way of `healthy`, or "" if nothing does."""
    for view in VIEWS:
        if row[f"hidden{view}_db"] >= alarm_db("hidden", view, settings, own):
            return (
                "Lines near a fault order fall on harmonics of the shaft or of the mains, so may "
                "be theirs or a defect's; record for longer, or at another speed."
            )
        if row[f"other{view}_db"] >= alarm_db("other", view, settings, own):
            return (
                f"Impacts repeat at {row[f'other{view}_order']:.3f} times the shaft's speed, which "
                "names no part of this bearing; check its geometry, the speed and other parts."
            )
        if row[f"lone{view}_db"] >= alarm_db("lone", view, settings, own):
            return (
                "One strong line lies at a fault order, with too few harmonics to prove impacts; "
                "record nearer to the bearing, at a steadier speed or at a higher rate."
            )
    if row["velocity"] < own.get("velocity", 0) * VELOCITY_FALL:
        return "It barely vibrates; check that the shaft turns and that the sensor is in place."
    if (rise := row["ringing"] / (own.get("ringing") or math.nan)) >= 10 ** (RISE_DB / 20):
        return (
            f"The vibration above 1 kHz is {rise:.1f} times its healthy level, though no line "
            "names a part; check the lubrication, and inspect the balls, which may leave none."
        )
    if row["impacts"] > max(STRONG_IMPACTS, 2 * own.get("impacts", 0)):
        return (
            f"There are strong impacts at no known order (a kurtosis of {row['impacts']:.0f}), as "
            "from a damaged ball, dirt or a loose part; check the mounting and the bearing."
        )
    for part in () if own else ("outer", "inner", "ball"):
        if row[f"{part}_plain_db"] >= settings.alarm_db + MORE_DB[part]:
            return (
                f"Faint lines at the order of the {PARTS[part]} may be early damage or the "
                "machine's own tones; compare with a model fitted on healthy recordings."
            )
    return ""


def _velocity(row: Row, settings: Settings, own: Row) -> tuple[dict[str, Any], str, bool]:
    """Return the velocity's figures, a sentence on it, and whether it makes a defect severe."""
    velocity, figures, said, rough = row["velocity"], {}, [], False
    if row["velocity_unit"] == "mm/s" and not math.isnan(velocity):
        figures = {name: row[name] for name in VELOCITIES}
        stated = row["zones"] or settings.machine_class
        edges = [ZONES[stated]] if stated else ZONES.values()
        zones = sorted({"ABCD"[bisect_left(each, velocity)] for each in edges})
        figures["zone"] = zones[0] if len(zones) == 1 else f"{zones[0]} to {zones[-1]}"
        scope = f" for a {stated} machine" if stated else ""
        said.append(f"{velocity:.2g} mm/s (ISO zone {figures['zone']}{scope})")
        rough = zones[0] >= "C"
    if own.get("velocity"):
        figures["velocity_rise"] = rise = velocity / own["velocity"]
        said.append(f"{rise:.1f} times its healthy level")
        rough = rough or rise >= VELOCITY_RISE
    if said:
        return figures, f"The velocity is {', which is '.join(said)}.", bool(rough)
    return figures, _NO_UNIT if row["velocity_unit"] == "unknown" else "", False
