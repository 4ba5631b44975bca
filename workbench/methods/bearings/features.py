"""One recording's row of the feature table."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from workbench.channels import MAINS_HZ, ROLE_UNITS, VOLTS, is_unit, logged_speed, motion_unit
from workbench.errors import WorkbenchError
from workbench.methods._rows import number
from workbench.methods.bearings import shaft
from workbench.methods.bearings.sensors import FEWEST_SAMPLES, sensors_of
from workbench.methods.bearings.settings import PARTS, Orders, Settings
from workbench.methods.bearings.shaft import CERTAIN_DB, FEWEST_TURNS, SEEN_DB, SLIP, SPEED_ERROR
from workbench.recording import Recording
from workbench.signals.lines import Family, Lines
from workbench.signals.spectra import Spectrum, envelope_spectra, spectrum

__all__ = ["Analysis", "analyse", "measure", "unit_of", "velocities"]

VIEWS = ("", "_plain")  # the envelope spectrum of the whitened signal, and of the signal as it is
LEVELS = tuple(f"{name}{view}_db" for name in (*PARTS, "hidden", "lone", "other") for view in VIEWS)
VELOCITIES = ("velocity", "velocity_1x", "velocity_2x")
OVERALL = ("acceleration", "kurtosis", "crest", "impacts", "ringing", "idle")
NUMBERS = ("shaft_rpm", "shaft_db", *VELOCITIES, *OVERALL, *LEVELS)
WORDS = ("unusable", "inconclusive", "channels", "skipped", "note", "velocity_unit", "zones")

HARMONICS = np.arange(1, 6)  # a sound bearing's ball pass makes one or two, and impacts make many
# The bands of the velocity in Hz, from ISO 20816-3. The second is for shafts under 600 rpm.
VELOCITY_BAND, SLOW_VELOCITY_BAND = (10, 1000), (2, 1000)
MAIN_LOBE = 2.5  # bins either side of a line, under a Hann window
LOWEST_RATE = 8000  # Impacts ring a housing at a few kilohertz, which takes this rate in Hz.
RINGING_HZ = 1500  # lower bands are ruled by tones on the CWRU rig, and are only used whitened
NARROWEST_BAND = 6  # fault frequencies, to hold three harmonics either side of a resonance
MOST_HUM = 0.8  # Mains hum may hold this share of the power.
PAIR_DB = 6  # Two lines stand for three if they are this much stronger.
SPEED_PARTS = 8  # A logged speed is cut into this many parts, whose means are compared.
MOST_DRIFT = 0.015  # This drift in speed smears a third harmonic over some 20 bins.
# These run from above the cage's order to that of a bearing of some 25 rollers.
OTHER_ORDERS = (0.6, 15)


class Analysis(NamedTuple):
    """The features and, where the recording allowed, the spectra behind them."""

    values: dict[str, Any]
    orders: Orders
    views: dict[str, Lines]  # with a channel for each sensor in each band
    spectrum: Spectrum | None = None  # of the signal itself


def measure(recording: Recording, facts: Mapping[str, Any], settings: Settings) -> pd.DataFrame:
    """Return the recording's one row of features."""
    return pd.DataFrame([analyse(recording, facts, settings).values])


def analyse(recording: Recording, facts: Mapping[str, Any], settings: Settings) -> Analysis:
    """Measure a recording.

    `unusable` says why it can have no grade, `inconclusive` why a defect might not have shown, and
    `skipped` which of its sensors could not be judged.
    """
    rate = recording.require_rate()
    settings = settings.with_facts(facts)
    live, good, skipped, note = sensors_of(recording, settings.unit)
    speed, logged_drift = _speed(recording, facts)
    given_hz, orders = speed / 60, settings.orders
    values: dict[str, Any] = dict.fromkeys(NUMBERS, math.nan) | dict.fromkeys(WORDS, "")
    values |= {"zones": settings.machine_class, "shaft_rpm": speed, "channels": ", ".join(good)}
    values |= {"skipped": skipped, "note": note}
    values["unusable"] = _unusable(live, given_hz, orders.strikes()) if good else skipped
    if not live.channels:
        return Analysis(values, orders, {})

    step = shaft.resolution(live, 10 if values["unusable"] else given_hz)
    whole = spectrum(live, resolution_hz=min(step, rate / FEWEST_SAMPLES))
    found = Analysis(values, orders, {}, whole)
    values |= _overall(live, whole)
    if values["unusable"]:
        values |= _velocity_figures(whole, given_hz, SPEED_ERROR)
        if given_hz == 0 or not shaft.has_tone(whole.lines(VELOCITY_BAND[1]), min(10, given_hz)):
            values["idle"] = 1
        return found

    signal, fastest = live[good], max(orders.strikes().values()) * given_hz
    top = (1 + 2 * SPEED_ERROR) * HARMONICS[-1] * max(fastest, 8 * given_hz)
    for view, bands in zip(VIEWS, _bands(rate, fastest, settings), strict=True):
        spectra = envelope_spectra(signal, bands, whiten=not view, resolution_hz=step)
        names = (f"{name}, {low:.0f} to {high:.0f} Hz" for low, high in bands for name in good)
        stacked = Lines.stack([each.lines(top) for each in spectra])
        found.views[view] = stacked._replace(channels=tuple(names))
    raw, plain = whole.lines(top), found.views["_plain"]
    widest = plain._replace(db=plain.db[: len(good)])
    shaft_hz, shaft_db = shaft.find_shaft([raw, widest], given_hz, orders[:2])
    if shaft_db < SEEN_DB:
        shaft_hz = given_hz
    if logged_drift is not None:  # a tachometer is as good as clear lines
        shaft_db = max(shaft_db, CERTAIN_DB)
    if shaft_db < SEEN_DB and not shaft.has_tone(raw, shaft_hz):
        values["idle"] = 1
    values |= {"shaft_rpm": 60 * shaft_hz, "shaft_db": shaft_db}
    values |= _velocity_figures(whole, shaft_hz, 0)
    # Other tones can mislead the refinement, so the given speed stays within the search.
    within = SLIP if shaft_db >= CERTAIN_DB else SPEED_ERROR
    slowest = min(given_hz * (1 - within), shaft_hz * (1 - SLIP))
    quickest = max(given_hz * (1 + within), shaft_hz * (1 + SLIP))
    for view, lines in found.views.items():
        values |= _families(lines, view, orders, shaft_hz, (slowest, quickest))
    drift = logged_drift or shaft.drift(signal, shaft_hz, orders[:2])
    values["unusable"] = _confusion(found, shaft_hz, drift)
    values["inconclusive"] = _inconclusive(found, signal, whole, raw)
    return found


def unit_of(feature: str) -> str:
    """Return a feature's unit."""
    if feature.startswith("velocity"):
        return "mm/s"
    return "dB" if feature.endswith("_db") else {"shaft_rpm": "rpm"}.get(feature, "")


def velocities(whole: Spectrum) -> Spectrum:
    """Return the spectrum in mm/s of the channels that have a unit of motion.

    If none has, all are taken for accelerations in m/s², so that two records still compare.
    """
    if not any(map(motion_unit, whole.units)):
        whole = replace(whole, units=("m/s²",) * len(whole.units))
    return whole.to("mm/s", low=0)


def _speed(recording: Recording, facts: Mapping[str, Any]) -> tuple[float, float | None]:
    """Return the speed in rpm and, if it was logged, the share by which it changes."""
    speed, logged = abs(number(facts, "speed")), logged_speed(recording)
    if len(logged) < SPEED_PARTS:
        return speed, None
    usual = abs(float(np.median(logged)))
    if not math.isnan(speed) and abs(usual - speed) > SPEED_ERROR * speed:
        return speed, None  # it is another shaft's, or a tachometer's pulses
    parts = [part.mean() for part in np.array_split(logged, SPEED_PARTS)]
    return usual if math.isnan(speed) else speed, np.ptp(parts) / usual if usual else 0.0


def _unusable(signal: Recording, shaft_hz: float, strikes: dict[str, float]) -> str:
    if math.isnan(shaft_hz) or not strikes:
        wanted = {}
        if math.isnan(shaft_hz):
            wanted["the shaft's speed"] = "the speed in rpm with --speed"
        if not strikes:
            wanted["the bearing's type"] = (
                "the bearing's orders (bpfo, bpfi, bsf and ftf) or its geometry (balls, "
                "ball_diameter, pitch_diameter and contact_angle), as manifest columns or as in "
                "-p bpfo=3.585"
            )
        return (
            f"Bearing damage cannot be sought without {' and '.join(wanted)}; "
            f"give {', and '.join(wanted.values())}."
        )
    if not shaft_hz:
        return "The shaft is stopped; record while it turns."
    if (turns := signal.duration * shaft_hz) < FEWEST_TURNS:
        return (
            f"At {60 * shaft_hz:.4g} rpm the record holds {turns:.3g} revolutions in a row, and "
            f"needs {FEWEST_TURNS}; check that the speed is in rpm, or record for "
            f"{shaft.FRAME_TURNS / shaft_hz:.3g} s."
        )
    least = 2.5 * NARROWEST_BAND * max(*strikes.values(), 1) * shaft_hz
    if (rate := signal.require_rate()) < least:
        return (
            f"A rate of {rate:g} Hz is too low; record at {max(least, LOWEST_RATE):.0f} Hz or more."
        )
    return ""


def _inconclusive(found: Analysis, signal: Recording, whole: Spectrum, raw: Lines) -> str:
    """Return why a defect might not have shown, or "" if it would have."""
    if (rate := signal.require_rate()) < LOWEST_RATE:
        return (
            f"A rate of {rate:g} Hz is too low to catch the ringing of a small defect; record at "
            f"{LOWEST_RATE} Hz or more."
        )
    if all(
        is_unit(unit) and unit not in (ROLE_UNITS["vibration"], *VOLTS) for unit in signal.units
    ):
        unit = signal.units[0]
        return f"A small defect may not show in a signal in {unit}; record the acceleration."
    speed = found.values["shaft_rpm"]
    orders = whole.hz * 60 / speed  # a two-pole motor's own harmonics lie beside the mains'
    shaft = np.abs(np.subtract.outer(orders, [1, 2]) / [1, 2]).min(axis=1) <= SLIP
    hum = raw.on_multiple(whole.hz, MAINS_HZ) & ~shaft
    power = np.square(whole.amplitude)
    if (power[:, hum].sum(axis=1) > MOST_HUM * power.sum(axis=1)).any():
        return "A signal is nearly all mains hum, as a current is; check the channel and the cable."
    if found.values["idle"] == 1:
        return (
            f"No steady line shows the shaft turning near {speed:.0f} rpm, so it may be "
            "stopped or changing speed; check the speed and the rate, and record at a steady speed."
        )
    if not (found.orders.bpfo and found.orders.bpfi):
        return "Both races must be checked to clear a bearing; give both bpfo and bpfi."
    return ""


def _confusion(found: Analysis, shaft_hz: float, drift: float) -> str:
    """Return why one part's lines could pass for another's or the shaft's, or "" if not."""
    if drift > MOST_DRIFT:
        return (
            f"The speed changes by {drift:.1%} or more, which smears a defect's lines; record, or "
            "choose a time range, at a steady speed."
        )
    for name, order in zip(Orders._fields, found.orders[:2], strict=False):
        if order and found.views[""].on_multiple(np.array(3 * order * shaft_hz), [3 * shaft_hz]):
            return (
                f"The {name} of {order:.4g} falls on a harmonic of the shaft, which would hide or "
                "mimic a defect; check the order's decimals, or inspect the bearing."
            )
    return ""


def _bands(rate: float, fastest_hz: float, settings: Settings) -> list[list[tuple[float, float]]]:
    """Return the bands of each view: the whole, the top two quarters, then falling octaves."""
    top = rate / 2
    if settings.band_low or settings.band_high:
        low, high = settings.band_low, min(settings.band_high or top, top)
        if high - low < NARROWEST_BAND * fastest_hz:
            raise WorkbenchError(
                f"The band of {low:g} to {high:g} Hz is too narrow for this bearing's lines; give "
                f"one that is {NARROWEST_BAND * fastest_hz:.0f} Hz wide, under {top:g} Hz."
            )
        return [[(low, high)]] * 2
    parts = [(0.75 * top, top), (top / 2, 0.75 * top)]
    parts += [(top / 2 ** (n + 1), top / 2**n) for n in range(1, 7)]
    parts = [(low, high) for low, high in parts if high - low >= NARROWEST_BAND * fastest_hz]
    ringing = [band for band in parts if band[0] >= RINGING_HZ]
    return [[(top / 16, top), *parts], [(top / 16, top), *ringing]]


def _families(
    lines: Lines, view: str, orders: Orders, shaft_hz: float, speeds: tuple[float, float]
) -> dict[str, Any]:
    """Return the level of each part's lines, of those that the shaft hides, and of any others."""
    ignore = [shaft_hz, *(2 * mains for mains in MAINS_HZ)]  # a motor hums at twice those

    def search(among: Lines, low: float, high: float, **options: Any) -> Family:
        return among.family((low + high) / 2, (high - low) / (high + low), **options)

    def described(name: str, family: Family) -> dict[str, Any]:
        return {
            f"{name}{view}_db": family.db,
            f"{name}{view}_order": family.hz / shaft_hz,
            f"{name}{view}_lines": " ".join(f"{db:.1f}" for db in family.harmonics_db),
            f"{name}{view}_source": family.channel,
        }

    values: dict[str, Any] = {}
    hidden = lone = 0.0
    # Three evenly spaced tones beat in two lines, so two are enough only once tones are cut down.
    options: dict[str, Any] = {"ignore": ignore, "fewer_db": math.inf if view else PAIR_DB}
    for part, order in orders.strikes().items():
        low, high = order * np.array(speeds)
        family = search(lines, low, high, **options)
        values |= described(part, family)
        if part == "ball":
            spacings = orders.ftf * shaft_hz, shaft_hz
            caged, turning = (lines.sidebands(family, hz)[:3].mean() for hz in spacings)
            values[f"caged{view}_db"] = caged - turning
        if part != "cage":
            if (covered := search(lines, low, high).db) > family.db:
                hidden = max(hidden, covered)
            hz = np.arange(low, high, lines.step / 2)
            near = [lines.on_multiple(hz + side * lines.step, ignore) for side in (-1, 0, 1)]
            lone = max(lone, (lines.at(hz) * ~np.any(near, axis=0)).max())
    merged = lines._replace(db=lines.db.max(axis=0, keepdims=True))
    other = search(merged, *np.multiply(OTHER_ORDERS, shaft_hz), ignore=ignore)
    source = lines.channels[lines.at(other.hz * HARMONICS).sum(axis=1).argmax()]
    values |= described("other", other._replace(channel=source))
    return values | {f"hidden{view}_db": hidden, f"lone{view}_db": lone}


def _overall(signal: Recording, whole: Spectrum) -> dict[str, Any]:
    """Return the figures that need no speed, each from the channel where it is highest."""
    x = signal.samples - signal.samples.mean(axis=1, keepdims=True)
    above = VELOCITY_BAND[1]  # The housing rings above the velocity's band.
    return {
        "velocity_unit": "mm/s" if any(map(motion_unit, signal.units)) else "unknown",
        "acceleration": x.std(axis=1).max(),
        "ringing": whole.rms(above, LOWEST_RATE / 2).max() if whole.hz[-1] > above else 0.0,
        "kurtosis": _kurtosis(x),
        "crest": (np.abs(x).max(axis=1) / x.std(axis=1)).max(),
        "impacts": _kurtosis(np.diff(x)),  # differences, in which the shaft's tones are faint
    }


def _velocity_figures(whole: Spectrum, shaft_hz: float, error: float) -> dict[str, float]:
    """Return the RMS velocity overall, and at once and twice a speed that is good to this share."""
    reach, velocity = MAIN_LOBE * whole.hz[1], velocities(whole)
    slow = 0 < shaft_hz * (1 - SPEED_ERROR) < VELOCITY_BAND[0] + reach
    bands: list[tuple[float, float]] = [SLOW_VELOCITY_BAND if slow else VELOCITY_BAND]
    bands += [
        (k * shaft_hz * (1 - error) - reach, k * shaft_hz * (1 + error) + reach) for k in (1, 2)
    ]
    return {
        name: velocity.rms(low, high).max() if 0 < low < min(high, whole.hz[-1]) else math.nan
        for name, (low, high) in zip(VELOCITIES, bands, strict=True)
    }


def _kurtosis(x: np.ndarray) -> float:
    squares = np.square(x)
    return (np.square(squares).mean(axis=1) / np.square(squares.mean(axis=1))).max()
