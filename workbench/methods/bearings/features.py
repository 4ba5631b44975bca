"""One recording's row of the feature table."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from workbench.channels import (
    ROLE_UNITS,
    VOLTS,
    in_role_unit,
    is_unit,
    logged_speed,
    motion_unit,
    unread,
    vibration_channels,
)
from workbench.errors import WorkbenchError, listed
from workbench.methods._rows import number
from workbench.methods.bearings import _lines
from workbench.methods.bearings._lines import FEWEST_TURNS, HARMONICS, SLIP, SPEED_ERROR, Levels
from workbench.methods.bearings.settings import PARTS, Orders, Settings
from workbench.quality import flaws, longest_stretch, saturated_share, within_range
from workbench.recording import Recording
from workbench.spectra import Spectrum, envelope_spectra, spectrum

__all__ = [
    *("LEVELS", "VELOCITIES", "VIEWS", "WORDS", "Analysis", "analyse", "measure", "unit_of"),
    "velocity_spectrum",
]

VIEWS = ("", "_plain")  # the envelope spectrum of the whitened signal, and of the signal as it is
LEVELS = tuple(f"{name}{view}_db" for name in (*PARTS, "hidden", "lone", "other") for view in VIEWS)
VELOCITIES = ("velocity", "velocity_1x", "velocity_2x")
OVERALL = ("acceleration", "kurtosis", "crest", "impacts", "ringing", "idle")
NUMBERS = ("shaft_rpm", "shaft_db", *VELOCITIES, *OVERALL, *LEVELS)
WORDS = ("unusable", "inconclusive", "channels", "skipped", "note", "velocity_unit", "zones")

# The bands of the velocity in Hz, from ISO 20816-3. The second is for shafts under 600 rpm.
VELOCITY_BAND, SLOW_VELOCITY_BAND = (10, 1000), (2, 1000)
MAIN_LOBE = 2.5  # bins either side of a line, under a Hann window
HANN_BINS = 1.5  # that a Hann window spreads a line's power over
LOWEST_RATE = 8000  # in Hz, as impacts ring a housing at a few kilohertz
RINGING_HZ = 1500  # lower bands are ruled by tones on the CWRU rig, and are only used whitened
NARROWEST_BAND = 6  # fault frequencies, to hold three harmonics either side of a resonance
MOST_SATURATED = 0.005  # clipped impacts are too brief to show as flat tops
MOST_HUM = 0.8  # of the power
LARGEST = 1e15  # whose square still fits single precision
FEWEST_SAMPLES = 256
FEWEST_LEVELS = 16  # of the converter, below which a channel holds little but rounding
PAIR_DB = 6  # by which two lines must outdo three
SPEED_PARTS = 8  # of a logged speed, whose means are compared
MOST_DRIFT = 0.015  # which smears a third harmonic over some 20 bins
OTHER_ORDERS = (0.6, 15)  # from above the cage's to that of a bearing of some 25 rollers


class Analysis(NamedTuple):
    """The features and, where the recording allowed, the envelope spectra behind them."""

    values: dict[str, Any]
    views: dict[str, Levels]
    sources: dict[str, list[str]]  # the channel and band of each row of each view
    orders: Orders
    lines: Spectrum | None = None  # of the signal itself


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
    sensors, others = vibration_channels(recording)
    live, spoilt = _screened(sensors, settings.unit)
    good = [name for name in live.channels if name not in spoilt]
    skipped = [*spoilt.values()]
    for name in unread(recording, "vibration"):
        skipped.append(f"Channel {name} was not read; judge it with --channel vibration=NAME.")
    speed, logged_drift = _speed(recording, facts)
    values: dict[str, Any] = dict.fromkeys(NUMBERS, math.nan) | dict.fromkeys(WORDS, "")
    values |= {"zones": settings.machine_class, "shaft_rpm": speed, "channels": ", ".join(good)}
    values["skipped"] = " ".join(skipped)
    if others:
        values["note"] = f"Not judged, as not named as vibration: {listed(others, 4)}."
    given_hz, strikes = speed / 60, settings.orders.strikes()
    values["unusable"] = _unusable(live, given_hz, strikes) if good else values["skipped"]
    if not live.channels:
        return Analysis(values, {}, {}, settings.orders)

    step = _lines.resolution(live, 10 if values["unusable"] else given_hz)
    lines = spectrum(live, resolution_hz=min(step, rate / FEWEST_SAMPLES))
    found = Analysis(values, {}, {}, settings.orders, lines)
    values |= _overall(live, lines, given_hz) | _shaft_velocities(lines, given_hz, SPEED_ERROR)
    if values["unusable"]:
        raw = Levels.of([lines], VELOCITY_BAND[1], live.duration)
        if given_hz == 0 or not _lines.has_tone(raw, min(VELOCITY_BAND[0], given_hz)):
            values["idle"] = 1
        return found

    signal = live[good]
    fastest = max(strikes.values()) * given_hz
    top = (1 + 2 * SPEED_ERROR) * HARMONICS[-1] * max(fastest, 8 * given_hz)
    for view, bands in zip(VIEWS, _bands(rate, fastest, settings), strict=True):
        spectra = envelope_spectra(signal, bands, whiten=not view, resolution_hz=step)
        found.views[view] = Levels.of(spectra, top, signal.duration)
        found.sources[view] = [
            f"{name}, {low:.0f} to {high:.0f} Hz" for low, high in bands for name in signal.channels
        ]
    plain, races = found.views["_plain"], settings.orders[:2]
    widest = plain._replace(db=plain.db[: len(signal.channels)])
    raw = Levels.of([lines], top, signal.duration)
    shaft_hz, shaft_db = _lines.find_shaft([raw, widest], given_hz, races)
    if shaft_db < _lines.SEEN_DB:
        shaft_hz = given_hz
    logged = logged_drift is not None  # a tachometer is as good as firm lines
    values |= {"shaft_rpm": 60 * shaft_hz, "shaft_db": max(shaft_db, _lines.FIRM_DB * logged)}
    values |= _shaft_velocities(lines, shaft_hz, 0)
    # Other tones can mislead the refinement, so the given speed stays within the search.
    within = SLIP if values["shaft_db"] >= _lines.FIRM_DB else SPEED_ERROR
    slowest = min(given_hz * (1 - within), shaft_hz * (1 - SLIP))
    quickest = max(given_hz * (1 + within), shaft_hz * (1 + SLIP))
    values |= _families(found, shaft_hz, slowest, quickest)
    drift = logged_drift or _lines.drift(signal, shaft_hz, races)
    if values["shaft_db"] < _lines.SEEN_DB and not _lines.has_tone(raw, shaft_hz):
        values["idle"] = 1
    values["unusable"] = _confusion(found, shaft_hz, drift)
    values["inconclusive"] = _inconclusive(found, signal, lines, raw)
    return found


def unit_of(feature: str) -> str:
    """Return a feature's unit."""
    if feature.startswith("velocity"):
        return "mm/s"
    return "dB" if feature.endswith("_db") else {"shaft_rpm": "rpm"}.get(feature, "")


def _screened(sensors: Recording, unit: str) -> tuple[Recording, dict[str, str]]:
    """Return the longest unbroken stretch of the live sensors, and what spoils any sensor."""
    sensors, over_range = within_range(sensors)
    spoilt = {}
    for name, x in zip(sensors.channels, sensors.samples, strict=True):
        some = x[:: len(x) // 5000 | 1]
        if len(np.unique(some)) < min(FEWEST_LEVELS, len(some)):
            spoilt[name] = "barely moves; check that the shaft turns, and the sensor's range."
        elif len(longest_stretch(sensors[name])) < FEWEST_SAMPLES:
            spoilt[name] = "has too few samples in a row; record 100 revolutions unbroken."
        elif np.abs(x[np.isfinite(x)]).max() > LARGEST:
            spoilt[name] = "has a sample far too large to be a reading; export the file again."
    live = longest_stretch(sensors[[name for name in sensors.channels if name not in spoilt]])
    if len(live) < FEWEST_SAMPLES:  # each is whole somewhere, but never all at once
        spoilt |= dict.fromkeys(live.channels, "has too few samples in a row; record again.")
        live = live[[]]
    messages = {name: f"Channel {name!r} {why}" for name, why in spoilt.items()}
    for flaw in over_range + flaws(live):
        remedy = "Check the sensor and its range, and record again."
        messages.setdefault(flaw.channel, f"{flaw.message} {remedy}")
    for name, x in zip(live.channels, live.samples, strict=True):
        if saturated_share(x) > MOST_SATURATED + 1 / len(x):
            why = "is clipped, which makes false lines; record on a wider range."
            messages.setdefault(name, f"Channel {name!r} {why}")
    if unit and live.channels and not any(live.units):
        samples = live.samples * in_role_unit(1, unit, "vibration")
        live = replace(live, samples=samples, units=(ROLE_UNITS["vibration"],) * len(samples))
    return live, messages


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
            f"{_lines.FRAME_TURNS / shaft_hz:.3g} s."
        )
    least = 2.5 * NARROWEST_BAND * max(*strikes.values(), 1) * shaft_hz
    if (rate := signal.require_rate()) < least:
        return (
            f"A rate of {rate:g} Hz is too low; record at {max(least, LOWEST_RATE):.0f} Hz or more."
        )
    return ""


def _inconclusive(found: Analysis, signal: Recording, lines: Spectrum, raw: Levels) -> str:
    """Return why a defect might not have shown, or "" if it would have."""
    if (rate := signal.require_rate()) < LOWEST_RATE:
        return (
            f"A rate of {rate:g} Hz is too low to catch the ringing of a small defect; record at "
            f"{LOWEST_RATE} Hz or more."
        )
    for unit in set(signal.units) - {ROLE_UNITS["vibration"], *VOLTS}:
        if is_unit(unit):
            return f"A small defect may not show in a signal in {unit}; record the acceleration."
    speed = found.values["shaft_rpm"]
    orders = lines.hz * 60 / speed  # a two-pole motor's own harmonics lie beside the mains'
    shaft = np.abs(np.subtract.outer(orders, [1, 2]) / [1, 2]).min(axis=1) <= SLIP
    hum = raw.on_multiple(lines.hz, _lines.MAINS_HZ) & ~shaft
    power = np.square(lines.amplitude)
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


def _families(found: Analysis, shaft_hz: float, slowest: float, quickest: float) -> dict[str, Any]:
    """Return the level of each part's lines, of those that the shaft hides, and of any others."""

    def described(name: str, family: _lines.Family, source: str) -> dict[str, Any]:
        return {
            f"{name}_db": family.db,
            f"{name}_order": family.hz / shaft_hz,
            f"{name}_lines": " ".join(f"{db:.1f}" for db in family.lines_db),
            f"{name}_source": source,
        }

    values: dict[str, Any] = {}
    ignored = [shaft_hz, *(2 * mains for mains in _lines.MAINS_HZ)]  # a motor hums at twice those
    for view, levels in found.views.items():
        hidden, lone = [0.0], [0.0]
        pair_db = math.inf if view else PAIR_DB  # three evenly spaced tones beat in two lines
        for part, order in found.orders.strikes().items():
            low, high = order * slowest, order * quickest
            family = levels.family(low, high, ignored, pair_db)
            values |= described(f"{part}{view}", family, found.sources[view][family.row])
            if part == "ball":
                spacings = (found.orders.ftf * shaft_hz, shaft_hz)
                caged, turning = (levels.sidebands(family, hz) for hz in spacings)
                values[f"caged{view}_db"] = caged - turning
            if part != "cage":
                covered = levels.family(low, high).db
                hidden.append(covered if covered > family.db else 0)
                lone.append(levels.peak(low, high, ignored))
        merged = levels._replace(db=levels.db.max(axis=0, keepdims=True))
        other = merged.family(OTHER_ORDERS[0] * shaft_hz, OTHER_ORDERS[1] * shaft_hz, ignored)
        values |= {f"hidden{view}_db": max(hidden), f"lone{view}_db": max(lone)}
        row = int(levels.at(other.hz * HARMONICS).sum(axis=1).argmax())
        values |= described(f"other{view}", other, found.sources[view][row])
    return values


def _overall(signal: Recording, lines: Spectrum, shaft_hz: float) -> dict[str, Any]:
    """Return the figures that need no geometry, each from the channel where it is highest."""
    x = signal.samples - signal.samples.mean(axis=1, keepdims=True)
    ringing = (lines.hz > VELOCITY_BAND[1]) & (lines.hz < LOWEST_RATE / 2)
    slow = 0 < shaft_hz * (1 - SPEED_ERROR) < VELOCITY_BAND[0] + MAIN_LOBE * lines.hz[1]
    return {
        "velocity": _velocity(lines, *(SLOW_VELOCITY_BAND if slow else VELOCITY_BAND)),
        "velocity_unit": "mm/s" if any(map(motion_unit, signal.units)) else "unknown",
        "acceleration": x.std(axis=1).max(),
        "ringing": _rms(lines.amplitude[:, ringing]),  # above the band of the velocity
        "kurtosis": _kurtosis(x),
        "crest": (np.abs(x).max(axis=1) / x.std(axis=1)).max(),
        "impacts": _kurtosis(np.diff(x)),  # differences, in which the shaft's tones are faint
    }


def _shaft_velocities(lines: Spectrum, shaft_hz: float, error: float) -> dict[str, float]:
    """Return the velocity at once and twice the shaft's speed, which is good to this share."""
    reach = MAIN_LOBE * lines.hz[1]
    bands = {
        k: (k * shaft_hz * (1 - error) - reach, k * shaft_hz * (1 + error) + reach) for k in (1, 2)
    }
    return {f"velocity_{k}x": _velocity(lines, *band) for k, band in bands.items()}


def velocity_spectrum(lines: Spectrum) -> np.ndarray:
    """Return the peak velocities in mm/s, channels × bins, of the channels with a unit of motion.

    If none has one, all are taken for accelerations in m/s², so that two records still compare.
    """
    units = [motion_unit(unit) for unit in lines.units]
    if not any(units):
        units = [(2, 1.0)] * len(units)
    omega = 2 * math.pi * np.maximum(lines.hz, lines.hz[1])
    pairs = zip(lines.amplitude, units, strict=True)
    return np.array([1000 * row * unit[1] * omega ** (1 - unit[0]) for row, unit in pairs if unit])


def _velocity(lines: Spectrum, low: float, high: float) -> float:
    """Return the RMS velocity in mm/s, in as much of a band as was recorded."""
    if not 0 < low < lines.hz[-1]:
        return math.nan
    return _rms(velocity_spectrum(lines)[:, (lines.hz >= low) & (lines.hz <= high)])


def _rms(peaks: np.ndarray) -> float:
    """Return the highest RMS of any channel, from its lines' amplitudes."""
    return math.sqrt(np.square(peaks).sum(axis=1).max() / (2 * HANN_BINS))


def _kurtosis(x: np.ndarray) -> float:
    squares = np.square(x)
    return (np.square(squares).mean(axis=1) / np.square(squares.mean(axis=1))).max()
