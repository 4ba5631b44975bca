"""From one row of features to a verdict: the first of the `RULES` that applies gives it."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from workbench.methods.rotor_bars.pairs import HARMONICS, SHAFT, SHAPE, SPEED
from workbench.methods.rotor_bars.settings import (
    ADVISED_BINS,
    COMMON_SLIP,
    LIGHTEST_SLIP,
    MILD_DB,
    SOUND_DB,
    Settings,
    on_mains,
    positive,
    weakening_db,
)
from workbench.methods.rules import Case, Rule, Ruling, decide
from workbench.verdicts import CANNOT_TELL, FAULTS, HEALTHY, MILD, SEVERE, Finding

__all__ = ["ONLY_QUIET", "RULES", "SIGNAL_RULES", "Reference", "case_of", "describe", "ruling_on"]

Row = Mapping[str, Any]

RISE_DB = 6.0  # This rise over the motor's healthy level is twice the asymmetry.
SCATTER_DB = 3.0  # Recordings of one sound rotor differ by this much, as on the measured set.
CLEAR_OF_NOISE_DB = 10.0
# A current that changes by more than this ratio moves the slip, and spreads the sidebands thin.
MOST_WANDER = 1.15
SEVERE_BARS = 1.5  # An estimate that rounds to two broken bars is severe.

RECTIFIER_THD = 1 / 3  # A six-pulse bridge draws this distortion or more.
MOST_THD = 0.2  # Our own choice: a motor on the mains draws far less.
# Of the power in stray lines. It is tuned on the measured sets: the rotor-bar set has up to -36 dB,
# and one-second cuts of the aliased stator-short set have -19 dB or more.
MOST_STRAY_DB = -22.0
MOST_CLAMP_VOLTS = 30.0  # Clamps and transducers put out 10 V or less.
MAINS_VOLTS, VOLTS_ERROR = (120, 230, 277, 400, 480), 0.06
LEAST_AMPERES = 0.02  # Even a motor of a few watts draws more.

FIGURES = (
    *("slip", "sideband_db", "supply_hz", "upper_db", "stronger_db", "alarm_db", "cage_db"),
    *("noise_db", "unbalance", "thd", "eccentricity_db", "broken_bars"),
)
# The level past which the reason mentions each, and in what words. The first is our own, and
# the second is the "moderate" of mcp-server-mcsa's table. Neither is a finding,
# since a drive or a pulsing load gives a sound motor such levels.
REMARKS = {
    "thd": (
        0.05,
        "The harmonic distortion (THD) is {:.0%}; the usual causes are a distorted supply, a "
        "drive, and saturation from too high a voltage.",
    ),
    "eccentricity_db": (
        -44.0,
        "The eccentricity lines are at {:.0f} dB; the usual causes are an uneven air gap, "
        "misalignment, a bent shaft and a load that pulses once a turn.",
    ),
}
_EVIDENCE = {
    HARMONICS: "matching lines below the supply's harmonics point to the rotor's bars",
    SHAFT: "the lines of the turning shaft give the same slip",
    SPEED: "it fits the given speed and is not shaped like a load swing",
    SHAPE: "it outweighs the upper one by more than a load swing can",
}
_SOURCES = {
    HARMONICS: "found from the lines below the supply's harmonics",
    SHAFT: "found from the lines of the turning shaft",
    SPEED: "from the given speed",
    SHAPE: "found from the sidebands",
}
_AT_THE_MOTOR = "record one phase at the motor's terminals, after any drive"
_SAY_SO = "if it is the running motor's current, say so with --channel current=NAME"
_UNSEEN = "No line of a turning rotor shows, so this may be"
_AT_THE_SLIP = "At the slip of {slip_percent} the stronger sideband is at {stronger_db:.0f} dB"
_UNLIKE_THE_MAP = (
    "The recording is far from every unit of the map, so unlike any that it was fitted on; add "
    "such recordings and fit again."
)


class Reference(NamedTuple):
    """What a model knows about a recording. The defaults stand for no model."""

    healthy_db: float = -math.inf  # this motor's sideband when it was healthy
    named: bool = False  # whether the recording is named as that motor's
    at_healthy_load: bool = False  # whether it draws as much current as it did then
    unmatched: str = ""  # what to name, if the model cannot tell which motor this is
    unfamiliar: str = ""  # how its operating point differs from those that were fitted
    far: bool = False  # whether it lies far from every unit of the map
    strongest_db: float = -math.inf  # the strongest sideband that was fitted on
    label: str = ""  # the fault among whose recordings it lies on the map
    like_label: bool = False  # whether its lines are also like those labelled as faults


# Is this the current of a motor?
SIGNAL_RULES = (
    # There is no supply line; every phase is clipped, flat or dropping out; the rate is under 3.1
    # f; the current doubles or halves; or the supply drifts by 1 %.
    Rule("unusable", CANNOT_TELL, lambda c: c.unusable, "{unusable}"),
    Rule(
        "a voltage",
        CANNOT_TELL,
        lambda c: c.current_unit == "V" and c.current_rms > MOST_CLAMP_VOLTS,
        f"At {{current_rms:.0f}} V this is a voltage, and no clamp's output; {_AT_THE_MOTOR}.",
    ),
    # Lines that are no harmonics add up to -22 dB, as in vibration or aliasing.
    Rule(
        "stray lines",
        CANNOT_TELL,
        lambda c: c.stray_db > MOST_STRAY_DB,
        "Stray lines, which are not harmonics, add up to {stray_db:.0f} dB, as in a vibration or "
        f"an aliased signal; {_AT_THE_MOTOR}, through an anti-alias filter.",
    ),
    Rule(
        "a rectifier",
        CANNOT_TELL,
        lambda c: c.thd > RECTIFIER_THD,
        f"The waveform is a rectifier's or a pulse train, and not a motor's; {_AT_THE_MOTOR}.",
    ),
    Rule(
        "a vibration",
        CANNOT_TELL,
        lambda c: not c.stated_current and on_mains(c.supply_hz / 2),
        f"The strongest line is at twice the mains frequency, as in a vibration; {_SAY_SO}.",
    ),
)
RULES = (
    *SIGNAL_RULES,
    # The supply is 10 % outside a model's range, or the current or slip is by a factor of two.
    Rule("unfamiliar", CANNOT_TELL, lambda c: c.unfamiliar, "{unfamiliar}"),
    # Is there a fault that no look-alike explains?
    Rule(
        "unfamiliar fault",
        CANNOT_TELL,
        lambda c: c.broken and c.far and c.stronger_db <= c.strongest_db,
        f"{_UNLIKE_THE_MAP} Its lines alone show broken bars.",
    ),
    Rule(
        "broken bars",
        MILD,
        lambda c: c.broken,
        "The lower sideband is at {sideband_db:.0f} dB{and_upper} at a slip of {slip_percent}, and "
        "{evidence}; the alarm level is {alarm_db:.0f} dB.",
    ),
    Rule(
        "like labelled faults",
        MILD,
        lambda c: c.label and c.like_label,
        "Its pair of lines is like those of the motors that were labelled as faulty.",
    ),
    # Would a fault have shown?
    Rule("skipped channel", CANNOT_TELL, lambda c: c.skipped, "{skipped}"),
    Rule(
        "too light",
        CANNOT_TELL,
        lambda c: c.slip < LIGHTEST_SLIP,
        "At a slip of {slip_percent} the load is too light for a broken bar to show; record at "
        "half load or more.",
    ),
    # The recording is under 6 / (2sf) seconds. The reason asks for 8 / (2sf).
    Rule(
        "too short",
        CANNOT_TELL,
        lambda c: c.likely_slip < c.slip_from,
        "The record of {seconds:.3g} s is too short for a slip of {slip_percent}, which needs "
        "{needed_seconds:g} seconds; record that long. This one resolves {covered}.",
    ),
    Rule(
        "unsteady",
        CANNOT_TELL,
        lambda c: c.wander > MOST_WANDER,
        "The current changes by {current_change:.0%} during the record, which smears any "
        "sidebands; record, or choose a time range, at a steady load.",
    ),
    Rule(
        "too noisy",
        CANNOT_TELL,
        lambda c: c.noise_db >= c.clear_db or (c.stronger_db >= c.clear_db and not c.pair_clear),
        "The noise, at {noise_db:.0f} dB, could hide a broken bar's sideband of {clear_db:.0f} dB; "
        "record for longer, or on a narrower range.",
    ),
    # Is anything left unexplained?
    Rule(
        "unexplained pair",
        CANNOT_TELL,
        lambda c: c.suspect_db >= c.suspect_clear_db,
        "The lines {suspect_hz:.3g} Hz either side of the supply, at {suspect_db:.0f} dB, may come "
        "from a load swing or from broken bars at a slip of {suspect_percent}; record at another "
        "load, which moves the cage's lines and not a swing's{or_speed}.",
    ),
    Rule(
        "swing or cage",
        CANNOT_TELL,
        lambda c: c.stronger_db >= c.alarm_db,
        f"{_AT_THE_SLIP}, but a load swing or a drive's speed loop may be making it; record at "
        "another load, which moves the cage's lines and not a swing's.",
    ),
    Rule(
        "between levels",
        CANNOT_TELL,
        lambda c: c.stronger_db >= c.clear_db,
        _AT_THE_SLIP + ". Here a level from {clear_db:.0f} to {alarm_db:.0f} dB may be a sound "
        "rotor's or a broken one's; record at full load, or fit a model on this motor's "
        "recordings that are labelled healthy, and name it in the manifest's `machine` column.",
    ),
    Rule(
        "cancelled pair",
        CANNOT_TELL,
        lambda c: c.cage_db >= c.sound_db,
        _AT_THE_SLIP + ", but the cage's lines by the harmonics reach {cage_db:.0f} dB, so a "
        "drive or the load may be cancelling it; record at another load, on the mains.",
    ),
    # Does anything show a loaded motor? A model of its healthy current can.
    Rule(
        "no slip",
        CANNOT_TELL,
        lambda c: math.isnan(c.slip) and not c.at_healthy_load,
        "No sideband reaches {alarm_db:.0f} dB, but the slip is unknown; give the speed with "
        "--speed. The record covers {covered}.",
    ),
    Rule(
        "mains voltage",
        CANNOT_TELL,
        lambda c: c.like_mains and not c.at_healthy_load,
        "With an RMS of {current_rms:.0f} this may be the mains voltage; if it is the running "
        "motor's current, say so with --channel current=NAME, and give its unit in its heading.",
    ),
    Rule(
        "hum",
        CANNOT_TELL,
        lambda c: c.unproven and c.current_rms < LEAST_AMPERES,
        f"{_UNSEEN} the hum of a stopped motor; check that the motor runs, and the clamp.",
    ),
    Rule(
        "mains side",
        CANNOT_TELL,
        lambda c: c.unproven and c.thd > MOST_THD,
        f"{_UNSEEN} a drive's mains-side current; record at the motor's terminals.",
    ),
    Rule(
        "unnamed channel",
        CANNOT_TELL,
        lambda c: c.unproven and not c.stated_current,
        f"{_UNSEEN} a voltage or a tachometer; {_SAY_SO}.",
    ),
    Rule(
        "unlike the map",
        CANNOT_TELL,
        lambda c: c.far,
        f"{_UNLIKE_THE_MAP} Its lines alone read healthy.",
    ),
    # No line of a rotor shows, but it draws the current of a model's healthy recordings. That also
    # sets aside the five rules from "no slip" on.
    Rule(
        "as when healthy",
        HEALTHY,
        lambda c: c.at_healthy_load and not c.rotor_seen,
        "As in the healthy recordings, no sideband stands out at {covered}.",
    ),
    Rule(
        "sound",
        HEALTHY,
        lambda c: True,
        "No sign of broken bars: at the slip of {slip_percent}, {found_from}, the stronger "
        "sideband is at {stronger_db:.0f} dB, and a broken bar would put it above "
        "{clear_db:.0f} dB.",
    ),
)
# The rules under which nothing is amiss, but nothing shows a loaded motor either.
ONLY_QUIET = ("no slip", "mains voltage", "hum", "mains side", "unnamed channel")


def case_of(row: Row, settings: Settings, reference: Reference | None = None) -> Case:
    """Return a recording's features, the levels that they are held against, and words for them."""
    c = Case(**{**row, **(reference or Reference())._asdict()})
    c.stronger_db = max(c.sideband_db, c.upper_db)
    c.alarm_db, usual_db = settings.mild_db, -math.inf
    if c.healthy_db > -math.inf:
        audible = min(max(SOUND_DB, c.noise_db + CLEAR_OF_NOISE_DB), settings.mild_db)
        c.alarm_db = min(max(c.healthy_db + RISE_DB, audible), settings.severe_db)
        # Unless the recording is named as that motor's, it is never cleared above `mild_db`.
        usual_db = min(c.healthy_db + SCATTER_DB, math.inf if c.named else settings.mild_db)
    loaded_db = settings.mild_db + SOUND_DB - MILD_DB  # clears a loaded motor on the mains

    def clearing_db(slip: float) -> float:
        """Return the level that a broken bar would pass at this slip."""
        weakened = loaded_db - weakening_db(slip, c.given_slip, c.supply_hz)
        return min(max(weakened, usual_db), c.alarm_db)

    c.clear_db, c.suspect_clear_db = clearing_db(c.slip), clearing_db(c.suspect_slip)
    c.sound_db = max(loaded_db, usual_db)
    c.broken = c.cage_evidence and c.stronger_db >= c.alarm_db
    c.broken_bars = _bar_count(c.sideband_db, c.upper_db, positive(row, "bars") or settings.bars)
    c.likely_slip = COMMON_SLIP if math.isnan(c.slip) else c.slip
    c.unproven = not (c.rotor_seen or c.at_healthy_load)
    in_amperes = c.stated_current and (c.rotor_seen or c.current_unit == "A")
    near_mains = any(abs(c.current_rms / volts - 1) < VOLTS_ERROR for volts in MAINS_VOLTS)
    c.like_mains = near_mains and not in_amperes

    c.slip_percent, c.suspect_percent = _percent(c.likely_slip), _percent(c.suspect_slip)
    c.suspect_hz, c.current_change = 2 * c.suspect_slip * c.supply_hz, c.wander - 1
    c.needed_seconds = round(ADVISED_BINS / (2 * max(c.likely_slip, 1e-6) * c.supply_hz), 1)
    c.evidence, c.found_from = _EVIDENCE.get(c.cage_evidence), _SOURCES.get(c.slip_source)
    c.and_upper = f" and the upper at {c.upper_db:.0f} dB" if c.upper_db > c.sideband_db else ""
    c.or_speed = "; or give the measured speed with --speed" if math.isnan(c.given_slip) else ""
    c.covered = f"slips from {_percent(c.slip_from)} to {_percent(c.slip_to)}"
    if c.slip_from >= c.slip_to:
        c.covered = f"only slips above {_percent(c.slip_from)}"
    return c


def ruling_on(case: Case, settings: Settings) -> Ruling:
    """Apply the rules, and grade a fault: by its label on the map, its bar count or its level."""
    ruling = decide(RULES, case)
    sentences, verdict = [ruling.reason], ruling.verdict
    if verdict == MILD:
        level, count = case.stronger_db, case.broken_bars
        if not case.broken and math.isnan(case.slip):  # a pair with no slip to hold it against
            level, count = case.suspect_db, math.nan
        if math.isnan(count):
            severe = level >= settings.severe_db
            sentences.append(f"Severe begins at {settings.severe_db:g} dB.")
        else:
            severe = count >= SEVERE_BARS
            sentences.append(
                f"That suggests about {count:.1f} broken bars, and {SEVERE_BARS} are severe."
            )
        verdict = case.label if case.label in FAULTS else SEVERE if severe else MILD
        if case.label:
            sentences.append(f"On the map it lies among recordings labelled {case.label}.")
    if ruling.rule == "sound" and not case.rotor_seen:
        sentences.append("No line confirms that speed, so this assumes that the motor was loaded.")
    if verdict == HEALTHY and case.load_db >= case.alarm_db:
        sentences.append(
            f"The lines {case.load_hz:.3g} Hz either side of the supply, at {case.load_db:.0f} dB, "
            "are not the cage's; a swinging load makes such lines."
        )
    if case.healthy_db > -math.inf and not case.unusable:
        sentences.append(f"The model's healthy recordings read up to {case.healthy_db:.0f} dB.")
    return Ruling(verdict, " ".join(sentences), ruling.rule)


def describe(case: Case, ruling: Ruling, settings: Settings) -> dict[str, Any]:
    """Return a ruling's verdict and reason, with the case's figures, remarks and findings."""
    values = vars(case)
    sentences, findings = [ruling.reason], []
    if case.unbalance > settings.mild_unbalance:
        severe = case.unbalance >= settings.severe_unbalance
        limit = settings.severe_unbalance if severe else settings.mild_unbalance
        reason = (
            f"The currents' unbalance is {case.unbalance:.0%}, and the limit is {limit:.0%}. The "
            "usual causes are an unbalanced supply, a poor connection, shorted stator turns and "
            "unequal clamps."
        )
        findings.append(Finding("unbalance", SEVERE if severe else MILD, reason))
        sentences.append(f"The phases have an unbalance of {case.unbalance:.0%}.")
    sentences += [text.format(values[n]) for n, (most, text) in REMARKS.items() if values[n] > most]
    if case.skipped not in ruling.reason:
        sentences.append(case.skipped)
    reason = " ".join(filter(None, [*sentences, case.unmatched, case.note]))
    figures = {name: values[name] for name in FIGURES}
    return {"verdict": ruling.verdict, "reason": reason, **figures, "findings": tuple(findings)}


def _bar_count(lower_db: float, upper_db: float, bars: float) -> float:
    """Estimate the number of adjacent broken bars, or return NaN if the rotor's count N is 0.

    The sum S of the two sidebands does not depend on inertia, and near full load the equivalent
    circuit gives S = n / (N - 2n). At half load the estimate reads up to a third low.
    """
    total = 10 ** (lower_db / 20) + 10 ** (upper_db / 20)
    return (bars or math.nan) * total / (1 + 2 * total)


def _percent(share: float) -> str:
    return f"{100 * share:.2g} %"
