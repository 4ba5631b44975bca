"""One recording's row of the feature table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from workbench.channels import (
    MAINS_HZ,
    are_three_phases,
    logged_speed,
    names_for,
    no_clear_current,
    phase_currents,
    possible_clamps,
    sum_to_zero,
    unread,
)
from workbench.errors import WorkbenchError
from workbench.methods.rotor_bars import _stator
from workbench.methods.rotor_bars.pairs import (
    SPEED,
    SortedPairs,
    pair_at,
    slip_from_speed,
    sort_pairs,
)
from workbench.methods.rotor_bars.settings import (
    ADVISED_BINS,
    COMMON_SLIP,
    RESOLVED_BINS,
    USUAL_SLIP,
    Settings,
    on_mains,
    positive,
)
from workbench.methods.rotor_bars.spectrum import (
    RECORDED_SHARE,
    OrderSpectrum,
    Supply,
    decibels,
    follow_supply,
)
from workbench.methods.rotor_bars.verdict import ONLY_QUIET, case_of, ruling_on
from workbench.recording import GIVEN, Recording
from workbench.signals.quality import flaws, longest_stretch, within_range
from workbench.verdicts import FAULTS, WORST_FIRST

__all__ = ["LINES", "Analysis", "Currents", "analyse", "currents_of", "measure", "row", "unit_of"]

FEWEST_SAMPLES = 16
REMEDIES = {
    "clipping": "Clipping makes false lines, so record again on a wider range.",
    "repeats": "Log at the rate at which the instrument measures.",
    "flat": "Check the clamp, and that the motor is running.",
}

# The paper's 14 lines (h + 2ks)f, by name: ten about the fundamental and four below the fifth.
LINES = {
    f"({h}{2 * k:+}s)f": (h, k)
    for h, ks in ((1, (-5, -4, -3, -2, -1, 1, 2, 3, 4, 5)), (5, (-1, -2, -3, -4)))
    for k in ks
}
NUMBERS = (
    *("supply_hz", "current_rms", "seconds", "wander", "noise_db", "stray_db", "thd", "unbalance"),
    *("eccentricity_db", "given_slip", "slip", "slip_from", "slip_to", "sideband_db", "upper_db"),
    *("cage_db", "suspect_slip", "suspect_db", "load_hz", "load_db", *LINES),
)
WORDS = ("unusable", "skipped", "current_unit", "slip_source", "cage_evidence", "note")
FLAGS = ("stated_current", "rotor_seen", "pair_clear")

SUPPLY_SHARE = 0.5  # A motor's current has at least this share of its power in the fundamental.
MOST_DRIFT = 0.01  # A grid keeps its frequency closer than this share.
MOST_SURGE = 2.0  # A start draws several times the running current.
SUPPLY_MISMATCH = 0.05
FEWEST_ORDERS = 1.5


class Currents(NamedTuple):
    """The longest unbroken stretch of the usable phases."""

    phases: Recording
    flaw: str  # why they cannot be judged, if they cannot
    skipped: str  # why some of the file's other currents cannot be
    cut: str  # says so, if the stretch is well short of the record
    three: np.ndarray | None = None  # all three phases, even if one has lost its current


def currents_of(recording: Recording) -> Currents:
    """Return the part of the recording that the method can use."""
    phases = phase_currents(recording)
    found = _usable(phases)
    if missed := unread(recording, "current"):
        why = f"{', '.join(missed)} was not read; judge it with --channel current=NAME."
        found = found._replace(skipped=f"{found.skipped} Channel {why}".strip())
    # Of several unnamed channels, one that is left alone may be a voltage.
    if not names_for(recording, "current") and len(found.phases.channels) < len(
        phases.channels[:2]
    ):
        raise no_clear_current(recording)
    return found


def _usable(whole: Recording) -> Currents:
    whole, over_range = within_range(whole)
    filled = dict(zip(whole.channels, np.isfinite(whole.samples).sum(axis=1), strict=True))
    spoilt = {
        name: f"Channel {name} is mostly blank; record it again, or leave it out with --channel."
        for name, count in filled.items()
        if 2 * count < max(filled.values())
    }
    part = longest_stretch(whole[[name for name in whole.channels if name not in spoilt]])
    cut = ""
    if len(part) < 0.9 * len(whole):
        cut = (
            f"Gaps and missing or over-range samples leave {part.duration:.3g} s in a row, of "
            f"{whole.duration:.3g} s."
        )
    if len(part) < FEWEST_SAMPLES:
        return Currents(part, "There are too few samples in a row; record 10 s unbroken.", "", cut)
    for flaw in over_range + flaws(part):
        remedy = REMEDIES.get(flaw.kind, "Choose a time range without it, or record again.")
        spoilt.setdefault(flaw.channel, f"Channel {flaw.message} {remedy}")
    good = [name for name in part.channels if name not in spoilt]
    if not good:
        return Currents(part, next(iter(spoilt.values())), "", cut)
    of_one_motor = sum_to_zero(part.samples) or (not spoilt and are_three_phases(part))
    three = part.samples if of_one_motor else None
    return Currents(part[good], "", " ".join(spoilt.values()), cut, three)


@dataclass(frozen=True)
class Analysis:
    """Each stage's result, as far as the recording allowed. `unusable` forbids a grade."""

    unusable: str = ""
    note: str = ""
    values: dict[str, Any] = field(default_factory=dict)  # the features that need no spectrum
    supply: Supply | None = None
    spectrum: OrderSpectrum | None = None
    pairs: SortedPairs | None = None

    def noting(self, note: str) -> "Analysis":
        """Return the analysis with one more sentence for the end of its reason."""
        return replace(self, note=f"{self.note} {note}".strip())


class _Known(NamedTuple):
    """What the user has said of the motor."""

    speed: float | None
    poles: int
    supply_hz: float | None
    current: bool  # whether a name, a unit or an option says that the channels are currents


def analyse(recording: Recording, facts: Mapping[str, Any], settings: Settings) -> Analysis:
    """Analyse three phases that cancel together, and of other channels the one that reads worst.

    Those may hold a voltage or another motor's current, which would dilute a fault's lines.
    """
    recording.require_rate()
    speed, poles, stated_hz = (positive(facts, name) for name in ("speed", "poles", "supply"))
    if poles and poles % 2:
        raise WorkbenchError(f"poles is {poles:g}; give the number of poles, which is even.")
    currents, stated = currents_of(recording), bool(names_for(recording, "current"))
    if not speed and len(logged := logged_speed(recording)):
        speed = abs(float(np.median(logged)))
    known = _Known(speed, int(poles or 0), stated_hz, stated)
    phases = currents.phases
    if len(phases.channels) == 1 or currents.flaw or sum_to_zero(phases.samples):
        found = _analyse(currents, known)
    else:
        alone = {n: _analyse(currents._replace(phases=phases[n]), known) for n in phases.channels}
        worst = min(alone, key=lambda name: _rank(alone[name], settings))
        found = alone[worst].noting(f"This is for {worst}, the worst of the file's channels.")
    for name in possible_clamps(recording):
        other = _analyse(_usable(recording[name]), known._replace(current=False))
        if ruling_on(case_of(row(other), settings), settings).verdict in FAULTS:
            other = other.noting(f"This is for {name}, which is not named as a current.")
            found = min(found, other, key=lambda each: _rank(each, settings))
        else:
            found = found.noting(f"{name} is not named as a current, and was not cleared.")
    if currents.cut and found.supply and found.supply.cycles is None:
        broken_up = "The record is too broken up; record it again."
        found = replace(found, unusable=currents.flaw or broken_up)
    return replace(found, values=found.values | {"skipped": currents.skipped}).noting(currents.cut)


def _analyse(currents: Currents, known: _Known) -> Analysis:
    """Follow the supply, take the spectrum and sort its lines."""
    phases, flaw, three = currents.phases, currents.flaw, currents.three
    if len(phases) < FEWEST_SAMPLES or not np.ptp(phases.samples, axis=1).any():
        return Analysis(flaw or "The recording holds no alternating current; record a phase again.")
    if phases.duration < 1 / max(MAINS_HZ):
        return Analysis(
            f"The record of {phases.duration:.2g} s is too short to hold one cycle of the mains; "
            "record for 10 s, or correct the sample rate."
        )
    rate = phases.require_rate()
    supply = follow_supply(phases.samples, rate)
    if supply.share < SUPPLY_SHARE:
        return Analysis(
            "There is no supply line: no steady frequency carries most of the signal. Record one "
            "phase's current waveform at a constant speed, or pick it with --channel current=NAME."
        )
    values: dict[str, Any] = {"supply_hz": supply.hz, "wander": supply.wander}
    values |= {
        "seconds": phases.duration,
        "current_unit": phases.units[0],
        "stated_current": known.current,
    }
    found = Analysis(flaw or _unusable(supply, rate, known.supply_hz), "", values, supply)
    if RECORDED_SHARE * rate / supply.hz < FEWEST_ORDERS:
        return found
    if not flaw and phases.duration * supply.hz >= _stator.FEWEST_CYCLES:
        samples = phases.samples if three is None else three
        thd, unbalance = _stator.distortion_and_unbalance(samples, rate / supply.hz)
        values |= {"thd": thd, "unbalance": math.nan if three is None else unbalance}
    if supply.cycles is None:
        return found

    given = slip_from_speed(known.speed, supply.hz, known.poles) if known.speed else None
    if known.speed and not given:
        note = f"The speed of {known.speed:.0f} rpm does not fit this supply, and was not used."
        found = found.noting(note)
    if phases.rate_from == GIVEN and not (known.supply_hz or on_mains(supply.hz)):
        found = found.noting(
            f"The supply is at {supply.hz:.3g} Hz, which is taken for a drive's; if the motor runs "
            f"on the mains, the rate of {rate:g} Hz is wrong."
        )
    values["given_slip"], pole_pairs = given or (math.nan, known.poles // 2)
    spectrum = OrderSpectrum(supply.cycles, supply.hz, rate)
    pairs = sort_pairs(spectrum, supply.hz, values["given_slip"], pole_pairs)
    return replace(found, spectrum=spectrum, pairs=pairs)


def _rank(found: Analysis, settings: Settings) -> tuple[int, bool, float]:
    """Return a key that sorts the worst first. Among equals, one that shows nothing comes last."""
    case = case_of(row(found), settings)
    said = ruling_on(case, settings)
    level = case.stronger_db if case.pair_clear else -math.inf
    return WORST_FIRST.index(said.verdict), said.rule in ONLY_QUIET, -level


def measure(recording: Recording, facts: Mapping[str, Any], settings: Settings) -> pd.DataFrame:
    """Return the recording's one row of features."""
    positive(facts, "bars")  # raises here, where a bad count spoils only its own row
    return pd.DataFrame([row(analyse(recording, facts, settings))])


def row(found: Analysis) -> dict[str, Any]:
    """Return an analysis as numbers and words. Levels are in dB against the supply line."""
    values: dict[str, Any] = dict.fromkeys(NUMBERS, math.nan) | dict.fromkeys(WORDS, "")
    values |= dict.fromkeys(FLAGS, False) | found.values
    values |= {"unusable": found.unusable, "note": found.note}
    if not (found.spectrum and found.pairs):
        return values
    spectrum, (slip, cage, evidence, suspect, load) = found.spectrum, found.pairs
    values |= {"current_rms": spectrum.rms, "noise_db": decibels(spectrum.noise(1))}
    values |= {
        "stray_db": decibels(spectrum.stray()),
        "slip_from": RESOLVED_BINS * spectrum.bin / 2,
    }
    values["slip_to"] = max(slip.high, USUAL_SLIP)
    if slip.shaft:
        values["eccentricity_db"] = decibels(slip.shaft.power)
    if cage:
        values |= {"slip": cage.slip, "cage_evidence": evidence, "pair_clear": cage.clear}
        values["slip_source"] = evidence or slip.source
        values["rotor_seen"] = values["slip_source"] != SPEED or cage.clear
        values |= {"sideband_db": decibels(cage.lower), "upper_db": decibels(cage.upper)}
        values["cage_db"] = decibels(max(cage.cage)) if cage.cage else math.nan
    if suspect:
        values |= {"suspect_slip": suspect.slip, "suspect_db": decibels(suspect.level)}
    if load:
        values |= {"load_hz": 2 * load.slip * values["supply_hz"], "load_db": decibels(load.level)}
    # With no slip and no pair, every place holds only noise, so any one will do.
    pair = cage or (suspect if suspect and suspect.clear else pair_at(spectrum, USUAL_SLIP / 2))
    for name, (harmonic, k) in LINES.items():
        if (order := harmonic + 2 * k * pair.slip) < spectrum.top:
            power = spectrum.line(order, 2 * abs(k) * pair.tolerance) or spectrum.at(order)
            values[name] = decibels(power)
    return values | {"(1-2s)f": decibels(pair.lower), "(1+2s)f": decibels(pair.upper)}


def unit_of(feature: str) -> str:
    """Return a feature's unit."""
    if feature in LINES or feature.endswith("_db"):
        return "dB"
    return {"supply_hz": "Hz", "current_rms": "A", "seconds": "s"}.get(feature, "")


def _unusable(supply: Supply, rate: float, stated_hz: float | None) -> str:
    if stated_hz and abs(supply.hz / stated_hz - 1) > SUPPLY_MISMATCH:
        return (
            f"The supply line is at {supply.hz:.4g} Hz and not the stated {stated_hz:g} Hz; "
            f"correct the supply or the sample rate of {rate:g} Hz."
        )
    if RECORDED_SHARE * rate / supply.hz < FEWEST_ORDERS:
        needed = max(16 * supply.hz, 1000)
        return f"A rate of {rate:g} Hz is too low; check it, or record at {needed:.0f} Hz or more."
    if supply.cycles is None:
        needed = ADVISED_BINS / (2 * COMMON_SLIP * min(supply.hz, max(MAINS_HZ)))
        return f"The record is too short for any slip; a loaded motor needs {needed:.0f} seconds."
    if supply.surge > MOST_SURGE:
        return (
            "The current doubles or halves, as in a start-up, a stop or a load step; record, or "
            "choose a time range, at a steady load."
        )
    if supply.drift > MOST_DRIFT:
        return (
            f"The supply drifts by {supply.drift * supply.hz:.2g} Hz, as in a start-up or a ramp; "
            "record, or choose a time range, at a steady speed."
        )
    return ""
