"""From one row of features to a verdict: the first of the `RULES` that applies gives it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from workbench.methods.bearings import findings
from workbench.methods.bearings.features import FAMILIES
from workbench.methods.bearings.findings import RISE
from workbench.methods.bearings.levels import BANDS
from workbench.methods.bearings.settings import PARTS, Settings
from workbench.methods.bearings.shaft import SLIP, SPEED_ERROR, STRONG_DB
from workbench.methods.rules import Case, Rule, decide
from workbench.verdicts import CANNOT_TELL, FAULTS, HEALTHY, MILD, SEVERE

__all__ = ["RULES", "Impacts", "Reference", "case_of", "describe"]

Row = Mapping[str, Any]

RISE_DB = 6.0  # This rise over a bearing's usual healthy level is twice the lines' amplitude.
# Lines stop `healthy` from this share of the alarm depth. Those that only tones make stop it from
# the second, since that is all that shows of CWRU's faintest faults.
FAINT, FAINT_TONES = 0.8, 1 / 3
# Lines that may have another cause count from this many times the alarm depth. In the trial that
# set the alarm depth, this lost no further fault.
AMBIGUOUS_FACTOR = 1.6
RACE_ORDERS = 2.2  # Six balls, the fewest in use, pass a point this often in a turn.
INNER_ORDERS = 3.9  # Seven balls pass a point of the inner race more often than this.
VELOCITY_FALL = 0.2  # Under this share of its healthy velocity, the machine is hardly running.
STRONG_IMPACTS = 10.0  # Noise has a kurtosis of 3, and the measured sound bearings have up to 9.
_NO_GEOMETRY = (
    "Give the bearing's geometry or both races' orders, bpfo and bpfi, to have parts named."
)


@dataclass(frozen=True)
class Reference:
    """What a model knows of a recording's bearing."""

    usual: Row = field(default_factory=dict)  # its healthy features at this speed
    unmatched: str = ""  # why there are none
    # In that case, the least features of all the bearings that it might be.
    quietest: Row = field(default_factory=dict)


class Impacts(NamedTuple):
    """One family of lines in the envelope spectrum."""

    name: str  # one of `FAMILIES`
    db: float  # Their level over the noise says whether they are there.
    depth: float  # Their depth of modulation says whether they matter.
    order: float
    sidebands: float  # 1 if they have them, 0 if they lack them, or NaN if that is unclear
    harmonics: str  # the numbers of those that stand clear of the noise
    source: str  # the channel and the band
    present: bool  # they pass `alarm_db`, and are not what this machine showed when healthy
    deep: bool  # they pass all the levels that make them count as a defect

    @property
    def part(self) -> str:
        """The part at whose order they were sought, or ""."""
        return PARTS.get(self.name.removesuffix("_plain"), "")

    @property
    def near_whole(self) -> bool:
        """Whether they could be a harmonic of the shaft whose speed wanders."""
        return abs(math.remainder(self.order, 1)) < SLIP * self.order

    @property
    def like_other_race(self) -> bool:
        """Whether they swell once a turn though on the outer race, or do not on the inner one."""
        if self.part == "outer race":  # Under this order, it is unbalance that makes them swell.
            return self.sidebands == 1 and self.order >= INNER_ORDERS
        return self.part == "inner race" and self.sidebands == 0

    @property
    def electrical(self) -> bool:
        """Whether they could be twice the supply's frequency: the poles, and the motor's slip."""
        return self.order < 8.7 and self.order % 2 < SPEED_ERROR * self.order


RULES = (
    # Every sensor is clipped, drops out or has under 16 levels; no speed is known; there are under
    # 20 revolutions in a row; or the rate is under 15 times the highest fault frequency.
    Rule("unusable", CANNOT_TELL, lambda c: c.unusable, "{unusable}{impacts_in_hz}"),
    # The harmonics of another speed are twice as strong as those of the given one.
    Rule(
        "other speed",
        CANNOT_TELL,
        lambda c: c.other_rpm,
        "The lines suit a shaft at {other_rpm:.0f} rpm, and not at {shaft_rpm:.0f}; check that the "
        "speed is this shaft's, and that the rate is right.{impacts_in_hz}",
    ),
    # An outer race leaves no mark of the shaft's speed, so its order alone may have to confirm it.
    # No line lies at once or twice the speed, no channel logs it, and no outer race is deep.
    Rule(
        "speed unconfirmed",
        CANNOT_TELL,
        lambda c: (
            not (c.confirmed or (c.best.deep and c.best.part == "outer race" and not c.stray))
        ),
        "No line shows the shaft turning near {shaft_rpm:.0f} rpm, so it may be stopped or at "
        "another speed; check that the speed is in rpm and, if the speed changes, log it or a "
        "tachometer.{impacts_in_hz}",
    ),
    # Is there a defect that no look-alike explains?
    # Deep lines may be those of gears (cage), vanes (inner race) or an inverter (a race), or are a
    # ball's with no sidebands of the cage.
    Rule(
        "look alike",
        CANNOT_TELL,
        lambda c: c.best.deep and c.look_alike,
        "Impacts at {best.order:.3f} times the shaft's speed may come from the {best.part}, or "
        "from {look_alike}; record at another speed or load, or inspect the bearing.",
    ),
    Rule(
        "defect of either race",
        MILD,
        lambda c: c.best.deep and not c.stray and c.best.like_other_race,
        "Impacts in {channel!r} repeat at {best.order:.3f} times the shaft's speed, with a depth "
        "of {best.depth:.2f}. That is the order of the {best.part}, but their sidebands suit the "
        "other race; check the geometry.",
    ),
    Rule(
        "defect",
        MILD,
        lambda c: c.best.deep and not c.stray,
        "Impacts in {channel!r} repeat at {best.order:.3f} times the shaft's speed, which points "
        "to the {best.part}. Their depth is {best.depth:.2f}, and the alarm level is "
        "{alarm_depth:g}.",
    ),
    # With no geometry, lines at an order from 2.2 to 20 are deep, and are not at twice a motor's
    # supply frequency.
    Rule(
        "defect of an unknown bearing",
        MILD,
        lambda c: (
            c.other.deep and not (c.races or c.other.electrical) and c.other.order >= RACE_ORDERS
        ),
        "Impacts repeat at {other.order:.3f} times the shaft's speed. That is no multiple of it, "
        "so they are likely to come from a bearing's {likely_part}. Their depth is "
        "{other.depth:.2f}, and the alarm level is {alarm_depth:g}.",
    ),
    # Would a defect have shown?
    # Another sensor is spoilt, is 300 times fainter than the rest, or was not read.
    Rule("skipped channel", CANNOT_TELL, lambda c: c.skipped, "{skipped}"),
    # No signal is an acceleration; all are mains hum; or one ends, or has fallen by 18 dB, before
    # 3.2 kHz.
    Rule("inconclusive", CANNOT_TELL, lambda c: c.inconclusive, "{inconclusive}"),
    # Is anything left unexplained?
    Rule(
        "other impacts",
        CANNOT_TELL,
        lambda c: c.unexplained.deep,
        "Impacts repeat at {unexplained.order:.3f} times the shaft's speed, with a depth of "
        "{unexplained.depth:.2f}, and no part of this bearing is proved to make them; check its "
        "geometry, and the other bearings, gears and belts.",
    ),
    # The velocity has fallen to a fifth of a model's, or is under 0.1 mm/s with no tone but hum.
    Rule(
        "too quiet",
        CANNOT_TELL,
        lambda c: c.velocity_rise < VELOCITY_FALL or c.idle == 1,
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
    # It has no baseline, and is twice as strong as one that might be its own.
    Rule(
        "louder than known",
        CANNOT_TELL,
        lambda c: c.unmatched_rise >= RISE,
        "It vibrates {unmatched_rise:.1f} times as hard as a healthy bearing that it may be.",
    ),
    # The differenced signal has a kurtosis over 10. Or the envelope's autocovariance shows impacts
    # at 3.2 times the alarm depth, or at 1.6 times it with their lines smeared.
    Rule(
        "strong impacts",
        CANNOT_TELL,
        lambda c: (
            c.impacts > max(STRONG_IMPACTS, RISE * c.usual.get("impacts", 0))
            or c.smeared >= max(AMBIGUOUS_FACTOR * c.alarm_depth, RISE * c.usual.get("smeared", 0))
            or c.recurring
            >= max(2 * AMBIGUOUS_FACTOR * c.alarm_depth, RISE * c.usual.get("recurring", 0))
        ),
        "There are strong impacts at no known order (a kurtosis of {impacts:.0f}), as from a "
        "damaged ball, dirt, a loose part or a defect at a changing speed; check the mounting and "
        "the bearing, and log the speed.",
    ),
    # A part's lines are present, with 0.8 of the alarm depth, or a third of it if only tones make
    # them.
    Rule(
        "faint lines",
        CANNOT_TELL,
        lambda c: c.faint is not None,
        "Faint lines at {faint.order:.3f} times the shaft's speed, with a depth of "
        "{faint.depth:.2f}, may be early damage or the machine's own; compare with a model fitted "
        "on healthy recordings.",
    ),
    Rule(
        "sound",
        HEALTHY,
        lambda c: True,
        "At {shaft_rpm:.0f} rpm, no part of the bearing makes impacts that reach the alarm level.",
    ),
)


def case_of(row: Row, settings: Settings, reference: Reference) -> Case:
    """Return a recording's features, and all that the rules derive from them."""
    usual = reference.usual
    case = Case(**{**row, **vars(reference)}, alarm_depth=settings.alarm_depth, faint=None)
    case.velocity_rise = _rise(row, usual, "velocity")
    case.ringing_rise = _rise(row, usual, *BANDS)
    case.unmatched_rise = _rise(row, reference.quietest, "velocity", *BANDS)
    found = {name: _impacts(row, name, settings, usual) for name in FAMILIES}
    case.other = other = found["other"]
    case.impacts_in_hz = ""
    if other.deep:
        case.impacts_in_hz = (
            f" Impacts repeat at {row['other_hz']:.1f} Hz, with a depth of {other.depth:.2f}, as "
            "those of a damaged bearing do."
        )
    # With no geometry, lines at any order that a race may have stand in for a race's.
    suspects = [each for each in found.values() if each.part]
    if not case.races:
        suspects += [each for each in (other, found["other_plain"]) if not each.order < RACE_ORDERS]
        suspects = [each if each.part else each._replace(deep=False) for each in suspects]
    case.best = best = _likeliest(suspects)
    # These lines go when the tones are cut down.
    case.tones = [f"{n}_plain" for n in ("outer", "inner", "other") if not found[n].present]
    for each in suspects:
        share = FAINT_TONES if each.name in case.tones else FAINT
        if each.present and each.depth >= share * settings.alarm_depth:
            case.faint = each
    case.channel = best.source.rpartition(", ")[0]
    case.unexplained = max(
        (other, found["hidden"], found["lone"], best),
        key=lambda each: each.deep,
    )
    case.stray = other.deep and best.deep and _is_stray(best, other, suspects)
    case.look_alike = _look_alike(best, case)
    inner = other.sidebands == 1 and other.order >= INNER_ORDERS
    case.likely_part = PARTS["inner" if inner else "outer"]
    return case


def describe(case: Case, settings: Settings) -> dict[str, Any]:
    """Return a case's verdict, reason, figures and findings."""
    ruling, best = decide(RULES, case), case.best
    names = ("shaft_rpm", "velocity_rise", "acceleration", "kurtosis", "crest", "idle")
    said = {name: getattr(case, name) for name in names} | findings.zone(case, settings)
    said["channels"] = case.channels or None
    sentences = [ruling.reason]
    if ruling.rule in ("unusable", "other speed", "speed unconfirmed"):
        said["impact_hz"] = case.other_hz if case.other.deep else math.nan
    else:
        if ruling.rule == "defect":
            said["part"] = best.part
        elif ruling.rule == "defect of an unknown bearing":
            said["likely_part"], best = case.likely_part, case.other
        if ruling.verdict in FAULTS:
            said |= {"order": best.order, "harmonics": best.harmonics}
        said |= {"depth": best.depth, "alarm_depth": case.alarm_depth}
        said |= {"defect_db": best.db, "alarm_db": settings.alarm_db}
        sentences.append("" if case.races else _NO_GEOMETRY)
    if case.skipped not in ruling.reason:
        sentences.append(case.skipped)
    sentences += [case.unmatched, findings.velocity_words(case, said), case.note]
    verdict = SEVERE if ruling.verdict == MILD and findings.is_rough(case, said) else ruling.verdict
    return said | {
        "verdict": verdict,
        "reason": " ".join(filter(None, sentences)),
        "findings": findings.findings_of(case, verdict, said),
    }


def _rise(row: Row, usual: Row, *names: str) -> float:
    """Return the largest ratio of these features to their usual values, or NaN if none has one."""
    ratios = [row[name] / usual[name] for name in names if usual.get(name, 0) > 0 < row[name]]
    return max(ratios, default=math.nan)


def _impacts(row: Row, name: str, settings: Settings, usual: Row) -> Impacts:
    """Gather one family's features, and compare them with the alarm levels and the baseline."""
    db, depth = row[f"{name}_db"], row[f"{name}_depth"]
    order = row.get(f"{name}_order", math.nan)
    risen = db >= usual.get(f"{name}_db", math.nan) + RISE_DB
    # A depth cannot double for ever, so twice the alarm depth is never a machine's own.
    most_depth = min(1.5 * usual.get(f"{name}_depth", math.inf), 2 * settings.alarm_depth)
    in_baseline = f"{name}_db" in usual and not risen and depth < most_depth
    present = db >= settings.alarm_db and not in_baseline
    # Tones that beat make plain lines too, and at an unknown order any part of the machine may.
    # They are no tones if their first line stays once the tones are cut down.
    stays = abs(row.get("lone_order", math.nan) / order - 1) < SLIP / 2
    stays = stays and row["lone_db"] >= settings.alarm_db
    ambiguous = "plain" in name and not (stays or db >= settings.plain_alarm_db)
    ambiguous |= name.startswith("other")
    times = AMBIGUOUS_FACTOR if ambiguous else 1
    harmonics, source = (str(row.get(f"{name}_{what}", "")) for what in ("harmonics", "source"))
    halved = harmonics == "2, 4"  # These are the lines of something twice as fast.
    deep = present and depth >= settings.alarm_depth * times and not halved
    sidebands = row.get(f"{name}_sidebands", math.nan)
    return Impacts(name, db, depth, order, sidebands, harmonics, source, present, deep)


def _likeliest(suspects: list[Impacts]) -> Impacts:
    """Return the deepest impacts that count, or else those that come nearest to counting."""
    # The cage carries a damaged ball through the load, which gives lines at the cage's order.
    # Those sidebands also settle it when a race's order is all but the ball's.
    deepest = max((each.depth for each in suspects if each.deep and each.name != "cage"), default=0)
    for each in suspects:
        if each.name == "ball" and each.deep and each.sidebands == 1 and each.depth > 0.9 * deepest:
            return each
    known = [each for each in suspects if each.depth >= 0 and (each.deep or each.name != "cage")]
    return max(known or suspects, key=lambda e: (e.deep, e.present, e.depth, "plain" not in e.name))


def _is_stray(best: Impacts, other: Impacts, suspects: list[Impacts]) -> bool:
    """Whether a part's lines are only harmonics or sidebands of impacts at no part's order.

    A wrong geometry or speed has that effect.
    """
    orders = [each.order for each in suspects if each.part]
    if best.part == "cage" or any(abs(other.order / order - 1) < SLIP for order in orders):
        return False
    ratio = max(best.order / other.order, other.order / best.order)
    if abs(math.remainder(ratio, 1)) > SLIP / 4 * ratio:
        return other.db >= best.db
    return other.order < best.order or other.depth > best.depth


def _look_alike(best: Impacts, case: Case) -> str:
    """Return what else could make these impacts, or "" if nothing usual could."""
    if best.part == "cage" and case.mesh_db >= STRONG_DB:
        return "a gear on a slower shaft"
    if best.part == "ball" and best.sidebands != 1:
        return "the supply or another part, as they do not swell with the cage's turns"
    if best.name in case.tones and best.electrical:
        return "an inverter's tones"
    if best.part == "inner race" and best.near_whole and best.sidebands != 1:
        return "vanes or blades"
    return ""
