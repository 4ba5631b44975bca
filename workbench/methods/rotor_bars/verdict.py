"""From one row of features to a verdict: the first of the `RULES` that applies gives it."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from workbench.methods.rotor_bars._pairs import HARMONICS, SHAFT, SHAPE, SPEED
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
from workbench.verdicts import CANNOT_TELL, HEALTHY, MILD, SEVERE

__all__ = [
    *("ONLY_QUIET", "RULES", "Levels", "Verdict", "broken_bars", "covered", "grade", "level_db"),
    *("levels_for", "obstacle", "remarks", "rule"),
]

Row = Mapping[str, Any]

RISE_DB = 6.0  # over the motor's own healthy level: twice the asymmetry
SCATTER_DB = 3.0  # between recordings of one sound rotor, as on the measured set
CLEAR_OF_NOISE_DB = 10.0
MOST_WANDER = 1.15  # a larger change of current moves the slip, and spreads the sidebands thin
SEVERE_BARS = 1.5  # an estimate that rounds to two

RECTIFIER_THD = 1 / 3  # a six-pulse bridge draws this or more
MOST_THD = 0.2  # the loosest limit of IEEE 519
# Of the power in stray lines. It is tuned on the measured sets: the rotor-bar set has up to -36 dB,
# and one-second cuts of the aliased stator-short set have -19 dB or more.
MOST_STRAY_DB = -22.0
MOST_CLAMP_VOLTS = 30.0  # clamps and transducers put out 10 V or less
MAINS_VOLTS, VOLTS_ERROR = (120, 230, 277, 400, 480), 0.06
LEAST_AMPERES = 0.02  # a motor of a few watts draws more

# The level past which each is mentioned, and what is then said. They come from NEMA MG 1, from
# the strictest limit of IEEE 519, and from the "moderate" of mcp-server-mcsa's table.
REMARKS = {
    "unbalance": (
        0.10,
        "The phases have an unbalance of {:.0%}; the usual causes are an unbalanced supply, a "
        "poor connection, shorted stator turns and unequal clamps.",
    ),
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
_TIES = {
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


class Levels(NamedTuple):
    """The sideband levels that a recording is held against, in dB."""

    alarm: float
    sound: float  # under which a loaded motor on the mains is cleared
    own: float  # under which this motor is as it was when healthy; -inf if that is unknown

    def clearing(self, row: Row, slip: float) -> float:
        """Return the level that a broken bar would pass at this slip."""
        weakening = weakening_db(slip, row["given_slip"], row["supply_hz"])
        return min(max(self.sound - weakening, self.own), self.alarm)


class Verdict(NamedTuple):
    """A verdict, its reason, and the name of the rule that gave it."""

    verdict: str
    reason: str
    rule: str = ""


def levels_for(
    row: Row, settings: Settings, own_db: float | None = None, named: bool = False
) -> Levels:
    """Return the levels, given `own_db`: the motor's sideband when it was healthy.

    Unless the recording is `named` as that motor's, it is never cleared above `mild_db`.
    """
    sound = settings.mild_db + SOUND_DB - MILD_DB
    if own_db is None:
        return Levels(settings.mild_db, sound, -math.inf)
    audible = min(max(SOUND_DB, row["noise_db"] + CLEAR_OF_NOISE_DB), settings.mild_db)
    alarm = min(max(own_db + RISE_DB, audible), settings.severe_db)
    return Levels(alarm, sound, min(own_db + SCATTER_DB, math.inf if named else settings.mild_db))


def _wrong_signal(row: Row, _: Levels | None = None) -> str:
    remedy = "record one phase at the motor's terminals, after any drive"
    if row["current_unit"] == "V" and row["current_rms"] > MOST_CLAMP_VOLTS:
        return f"At {row['current_rms']:.0f} V this is a voltage, and no clamp's output; {remedy}."
    if row["stray_db"] > MOST_STRAY_DB:
        return (
            f"Stray lines, which are not harmonics, add up to {row['stray_db']:.0f} dB, "
            f"as in a vibration or an aliased signal; {remedy}, through an anti-alias filter."
        )
    if row["thd"] > RECTIFIER_THD:
        return f"The waveform is a rectifier's or a pulse train, and not a motor's; {remedy}."
    if not row["stated_current"] and on_mains(row["supply_hz"] / 2):
        return (
            "The strongest line is at twice the mains frequency, as in a motor's vibration; if "
            "this is its current, say so with --channel current=NAME."
        )
    return ""


def _broken_bars(row: Row, levels: Levels) -> str:
    if not (row["tie"] and level_db(row) >= levels.alarm):
        return ""
    upper = (
        f" and the upper at {row['upper_db']:.0f} dB" if row["sideband_db"] < levels.alarm else ""
    )
    return (
        f"The lower sideband is at {row['sideband_db']:.0f} dB{upper} at a slip of "
        f"{_percent(row['slip'])}, and {_TIES[row['tie']]}; the alarm level is "
        f"{levels.alarm:.0f} dB."
    )


def _too_light(row: Row, _: Levels) -> str:
    if not row["slip"] < LIGHTEST_SLIP:
        return ""
    return (
        f"At a slip of {_percent(row['slip'])} the load is too light for a broken bar to show; "
        "record at half load or more."
    )


def _too_short(row: Row, _: Levels) -> str:
    slip = COMMON_SLIP if math.isnan(row["slip"]) else row["slip"]
    if slip >= row["slip_from"]:
        return ""
    needed = f"{ADVISED_BINS / (2 * slip * row['supply_hz']):.1f}".removesuffix(".0")
    return (
        f"The record of {row['seconds']:.3g} s is too short for a slip of {_percent(slip)}, which "
        f"needs {needed} seconds; record that long. This one resolves {covered(row)}."
    )


def _unsteady(row: Row, _: Levels) -> str:
    if row["wander"] <= MOST_WANDER:
        return ""
    return (
        f"The current changes by {row['wander'] - 1:.0%} during the record, which smears any "
        "sidebands; record, or choose a time range, at a steady load."
    )


def _too_noisy(row: Row, levels: Levels) -> str:
    limit = levels.clearing(row, row["slip"])
    if row["noise_db"] < limit and (row["own_lines"] or not level_db(row) >= limit):
        return ""
    return (
        f"The noise, at {row['noise_db']:.0f} dB, could hide a broken bar's sideband of "
        f"{limit:.0f} dB; record for longer, or on a narrower range."
    )


def _unexplained_pair(row: Row, levels: Levels) -> str:
    if not row["suspect_db"] >= levels.clearing(row, row["suspect_slip"]):
        return ""
    return (
        f"The lines {2 * row['suspect_slip'] * row['supply_hz']:.3g} Hz either side of the supply, "
        f"at {row['suspect_db']:.0f} dB, may come from a load swing or from broken bars at a slip "
        f"of {_percent(row['suspect_slip'])}; give the measured speed with --speed, or record at "
        "a heavier load, which moves the cage's lines and not a swing's."
    )


def _no_slip(row: Row, levels: Levels) -> str:
    if not math.isnan(row["slip"]):
        return ""
    return (
        f"No sideband reaches {levels.alarm:.0f} dB, but the slip is unknown; give the speed with "
        f"--speed. The record covers {covered(row)}."
    )


def _undecided(row: Row, levels: Levels) -> str:
    limit, level = levels.clearing(row, row["slip"]), level_db(row)
    where = f"At the slip of {_percent(row['slip'])} the stronger sideband is at {level:.0f} dB"
    if level >= levels.alarm:
        return (
            f"{where}, but a load swing or a drive's speed loop may be making it; record at "
            "another load, which moves the cage's lines and not a swing's."
        )
    if level >= limit:
        return (
            f"{where}. Here a level from {limit:.0f} to {levels.alarm:.0f} dB may be a sound "
            "rotor's or a broken one's; record at full load, or fit a model on this motor's "
            "recordings that are labelled healthy, and name it in the manifest's `machine` column."
        )
    if row["cage_db"] >= max(levels.sound, levels.own):
        return (
            f"{where}, but the cage's lines by the harmonics reach {row['cage_db']:.0f} dB, so a "
            "drive or the load may be cancelling it; record at another load, on the mains."
        )
    return ""


def _no_motor(row: Row, _: Levels) -> str:
    size, seen, stated = row["current_rms"], row["rotor_seen"], row["stated_current"]
    ask = "if it is the running motor's current, say so with --channel current=NAME"
    unseen = "No line of a turning rotor shows, so this may be"
    if not stated and any(abs(size / volts - 1) < VOLTS_ERROR for volts in MAINS_VOLTS):
        return f"With an RMS of {size:.0f} this may be the mains voltage; {ask}."
    if not seen and size < LEAST_AMPERES:
        return f"{unseen} the hum of a stopped motor; check that the motor runs, and the clamp."
    if not seen and row["thd"] > MOST_THD:
        return f"{unseen} a drive's mains-side current; record at the motor's terminals."
    return "" if seen or stated else f"{unseen} a voltage or a tachometer; {ask}."


def _sound(row: Row, levels: Levels) -> str:
    reason = (
        f"No sign of broken bars: at the slip of {_percent(row['slip'])}, "
        f"{_SOURCES[row['slip_source']]}, the stronger sideband is at {level_db(row):.0f} dB, "
        f"and a broken bar would put it above {levels.clearing(row, row['slip']):.0f} dB."
    )
    if not row["rotor_seen"]:
        reason += " No line confirms that speed, so this assumes that the motor was loaded."
    if row["load_db"] >= levels.alarm:
        reason += (
            f" The lines {row['load_hz']:.3g} Hz either side of the supply, at "
            f"{row['load_db']:.0f} dB, are not the cage's; a swinging load makes such lines."
        )
    return reason


# Each rule's name, its verdict, and its test, which gives the reason or "" if it does not apply.
RULES: tuple[tuple[str, str, Callable[[Row, Levels], str]], ...] = (
    # Is this a running motor's current?
    ("spoilt", CANNOT_TELL, lambda row, _: row["obstacle"]),
    ("wrong signal", CANNOT_TELL, _wrong_signal),
    # Is there a fault that no look-alike explains?
    ("broken bars", MILD, _broken_bars),
    # Would a fault have shown?
    ("too light", CANNOT_TELL, _too_light),
    ("too short", CANNOT_TELL, _too_short),
    ("unsteady", CANNOT_TELL, _unsteady),
    ("too noisy", CANNOT_TELL, _too_noisy),
    # Is anything left unexplained?
    ("unexplained pair", CANNOT_TELL, _unexplained_pair),
    ("undecided", CANNOT_TELL, _undecided),
    ("no slip", CANNOT_TELL, _no_slip),
    ("no motor", CANNOT_TELL, _no_motor),
    ("sound", HEALTHY, _sound),
)
ONLY_QUIET = ("no slip", "no motor")  # nothing is amiss, but nothing shows a loaded motor either


def rule(row: Row, settings: Settings, levels: Levels | None = None) -> Verdict:
    """Judge one recording, by default against the levels for a motor with no history."""
    levels = levels or levels_for(row, settings)
    name, verdict, reason = next(
        (name, verdict, reason) for name, verdict, test in RULES if (reason := test(row, levels))
    )
    if verdict == MILD:
        verdict = grade(row, settings)
        if math.isnan(count := broken_bars(row, settings)):
            reason += f" Severe begins at {settings.severe_db:g} dB."
        else:
            reason += f" That suggests about {count:.1f} broken bars, and {SEVERE_BARS} are severe."
    return Verdict(verdict, reason, name)


def obstacle(row: Row) -> str:
    """Return why the recording is no usable current of a motor, or "" if it is one."""
    return row["obstacle"] or _wrong_signal(row)


def remarks(row: Row) -> list[str]:
    """Return a sentence for each other figure that passes its level. None changes the grade."""
    return [text.format(row[name]) for name, (most, text) in REMARKS.items() if row[name] > most]


def level_db(row: Row) -> float:
    """Return the stronger of the cage's two sidebands."""
    return max(row["sideband_db"], row["upper_db"])


def broken_bars(row: Row, settings: Settings) -> float:
    """Estimate the number of adjacent broken bars, where the rotor's bar count N is known.

    The sum S of the two sidebands does not depend on inertia, and near full load the equivalent
    circuit gives S = n / (N - 2n). At half load the estimate reads up to a third low.
    """
    total = 10 ** (row["sideband_db"] / 20) + 10 ** (row["upper_db"] / 20)
    return (positive(row, "bars") or settings.bars or math.nan) * total / (1 + 2 * total)


def grade(row: Row, settings: Settings) -> str:
    """Grade a fault by its bar count where that can be estimated, and otherwise by its level."""
    count = broken_bars(row, settings)
    severe = level_db(row) >= settings.severe_db if math.isnan(count) else count >= SEVERE_BARS
    return SEVERE if severe else MILD


def covered(row: Row) -> str:
    """Say which slips were searched."""
    if row["slip_from"] >= row["slip_to"]:
        return f"only slips above {_percent(row['slip_from'])}"
    return f"slips from {_percent(row['slip_from'])} to {_percent(row['slip_to'])}"


def _percent(share: float) -> str:
    return f"{100 * share:.2g} %"
