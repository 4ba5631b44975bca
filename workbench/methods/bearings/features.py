"""One recording's row of the feature table."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from workbench.channels import MAINS_HZ, ROLE_UNITS, VOLTS, is_unit, vibration_channels
from workbench.methods._rows import number
from workbench.methods.bearings import shaft as shafts
from workbench.methods.bearings.impacts import (
    FRAME_TURNS,
    NARROWEST_BAND,
    View,
    bands_for,
    impacts_of,
    view_of,
)
from workbench.methods.bearings.levels import (
    BANDS,
    COMPONENTS,
    VELOCITY_BAND,
    levels_of,
    velocities_of,
)
from workbench.methods.bearings.sensors import FEWEST_SAMPLES, sensors_of
from workbench.methods.bearings.settings import PARTS, Orders, Settings
from workbench.methods.bearings.shaft import SEEN_DB, SLIP, SPEED_ERROR, Shaft
from workbench.recording import Recording
from workbench.signals.spectra import Spectrum, spectrum, whitened

__all__ = ["Analysis", "analyse", "parts_of", "unit_of"]

FAMILIES = (
    *PARTS,
    "outer_plain",
    "inner_plain",
    "hidden",
    "other",
    "other_plain",
    "lone",
)
LEVELS = tuple(f"{name}_{what}" for name in FAMILIES for what in ("db", "depth"))
LOUDNESS = ("velocity", *COMPONENTS, *BANDS, "acceleration", "kurtosis", "crest", "impacts")
NUMBERS = (
    "shaft_rpm",
    "confirmed",
    "other_rpm",
    "idle",
    "mesh_db",
    "recurring",
    "smeared",
    *LOUDNESS,
    *LEVELS,
)
WORDS = (
    *("unusable", "inconclusive", "channels", "skipped", "note", "velocity_unit", "axes"),
    *("zones", "races"),
)

FEWEST_TURNS = 20  # This many turns put the cage's line 8 bins from zero.
USUAL_HZ = 30  # With no speed to go by, impacts are sought as on a shaft of this frequency.
# A longer recording is measured in parts, to bound the memory. Each has at least these.
PART_SAMPLES, PART_TURNS = 2**20, 300
MOST_STRETCHES = 100
NEEDED_HZ = 3200  # A small defect rings a housing at a few kilohertz, and a rate of 8 kHz has this.
# A filter has cut the signal off where its floor is this far under that at the lowest frequencies.
# On the measured machines it falls by 13 dB at most.
CUT_OFF_DB = 18
MOST_HUM = 0.8  # Mains hum may hold this share of the power.
FEWEST_TEETH = 12
STILL = 0.1  # A plant's floor shakes a stopped machine by up to this many mm/s.


class Analysis(NamedTuple):
    """The features and, where the recording allowed, the spectra behind them."""

    values: dict[str, Any]
    views: dict[str, View]  # whitened under "", and with its tones in under "_plain"
    spectrum: Spectrum | None = None  # the raw signal's spectrum


def parts_of(recording: Recording, facts: Mapping[str, Any]) -> list[Recording]:
    """Cut a recording into its unbroken stretches, without scraps, and those into equal parts."""
    turn = 60 * recording.require_rate() / (_given_speed(recording, facts) or math.nan)
    stretches = vibration_channels(recording)[0].stretches()
    longest = max(map(np.ptp, stretches), default=0)
    parts: list[Recording] = []
    if 4 * longest < len(recording) / max(len(stretches), 1) or len(stretches) > MOST_STRETCHES:
        stretches = [(0, len(recording))]  # One channel is spoilt, which its screening will say.
    for first, stop in stretches or [(0, len(recording))]:
        count = max(int((stop - first) / np.fmax(PART_SAMPLES, PART_TURNS * turn)), 1)
        edges = np.linspace(first, stop, count + 1).astype(int).tolist()
        if 3 * (stop - first) >= longest:
            parts += map(recording.rows, edges, edges[1:])
    return parts


def analyse(recording: Recording, facts: Mapping[str, Any], settings: Settings) -> Analysis:
    """Measure a recording, or one of its parts.

    `unusable` says why it can have no grade, `inconclusive` why a defect might not have shown, and
    `skipped` which of its sensors could not be judged.
    """
    rate, settings = recording.require_rate(), settings.with_facts(facts)
    live, rows, good, skipped, note = sensors_of(recording, settings)
    given, orders = _given_speed(recording, facts), settings.orders
    logged = shafts.logged_speed(recording.rows(rows.start, rows.stop), given, settings.pulses)
    speed = given if logged is None else np.nanmean(logged)
    values: dict[str, Any] = dict.fromkeys(NUMBERS, math.nan) | dict.fromkeys(WORDS, "")
    values |= {"shaft_rpm": speed, "channels": ", ".join(good), "skipped": skipped, "note": note}
    values |= {
        "zones": settings.machine_class,
        "races": "known" if orders.bpfo and orders.bpfi else "",
    }
    values |= {"own_mild": settings.velocity_mild, "own_severe": settings.velocity_severe}
    if not live.channels:
        return Analysis(values | {"unusable": skipped}, {})

    # The shaft's lines are sought in finer bins, which part a two-pole motor's from the mains'.
    step = max((speed / 60 if speed > 0 else USUAL_HZ) / (4 * FRAME_TURNS), rate / len(live))
    whole = _spectrum(live, step)
    steady = live if logged is None or not good else shafts.steadied(live, logged)
    fastest = max([*orders.strikes().values(), 5])
    values |= levels_of(live, whole)
    values["unusable"] = _unusable(steady, speed / 60, fastest) if good else skipped
    if values["unusable"]:
        values |= velocities_of(whole, *speed / 60 * np.array([1 - SPEED_ERROR, 1 + SPEED_ERROR]))
        values["idle"] = 1 if speed == 0 or not _runs(whole) else math.nan
        if not good or rate < 2 * NEEDED_HZ:
            return Analysis(values, {}, whole)
        # What impacts there are can still be reported, in hertz.
        bands, orders, shaft = bands_for(rate, 0, settings), Orders(0, 0, 0, 0), Shaft(USUAL_HZ)
        steady, plain = live, view_of(live[good], bands, USUAL_HZ, whiten=False)
    else:
        bands = bands_for(rate, fastest * speed / 60, settings)
        lines = whole if steady is live else _spectrum(steady, step)
        plain, shaft = _plain_view(steady[good], lines, bands, speed / 60, orders)
        if logged is not None and not shaft.other_hz:  # A tachometer is as good as a line.
            shaft = shaft._replace(confirmed=True, sources=(shaft.hz,))
        followed = shafts.followed_speed(live, shaft) if steady is live and shaft.harmonic else None
        if followed is not None and (even := shafts.steadied(live, followed)) is not live:
            even_lines = _spectrum(even, step)
            view, found = _plain_view(even[good], even_lines, bands, followed.mean() / 60, orders)
            # Following a neighbour's beat, and not the shaft, smears the envelope's lines.
            if found.confirmed and view.depths.max() > 0.8 * plain.depths.max():
                steady, lines, plain, shaft, logged = even, even_lines, view, found, followed
        spread = (
            np.nanquantile(logged[::64], [0, 1]) / np.nanmean(logged)
            if logged is not None
            else np.ones(2)
        )
        values |= velocities_of(whole, *shaft.hz * spread)
        values |= {"shaft_rpm": 60 * shaft.hz, "mesh_db": _mesh_db(lines, shaft.hz)}
        values["inconclusive"] = _inconclusive(whole, good, shaft.hz)
        still = values["velocity_unit"] == "mm/s" and values["velocity"] < STILL
        values["idle"] = 1 if (still or not shaft.confirmed) and not _runs(whole) else math.nan
    # An inverter's tones stand still in time, so they are cut before the speed is evened out.
    signal = live[good] if steady is live else shafts.steadied(whitened(live[good]), logged)
    views = {"": view_of(signal, bands, shaft.hz, whiten=True), "_plain": plain}
    values |= impacts_of(views, orders, shaft)
    values |= {"confirmed": float(shaft.confirmed), "other_rpm": 60 * shaft.other_hz}
    return Analysis(values | {"other_hz": values["other_order"] * shaft.hz}, views, whole)


def unit_of(feature: str) -> str:
    """Return a feature's unit."""
    if feature.startswith("velocity"):
        return "mm/s"
    return "dB" if feature.endswith("_db") else {"shaft_rpm": "rpm"}.get(feature, "")


def _given_speed(recording: Recording, facts: Mapping[str, Any]) -> float:
    return abs(
        number(facts if "speed" in facts else {"speed": recording.speed or math.nan}, "speed")
    )


def _spectrum(signal: Recording, step: float) -> Spectrum:
    """Return the spectrum with bins about this far apart, in a length that transforms quickly."""
    from scipy.fft import prev_fast_len

    rate = signal.require_rate()
    length = prev_fast_len(min(max(round(rate / step), FEWEST_SAMPLES), len(signal)), real=True)
    return spectrum(signal, resolution_hz=rate / length)


def _plain_view(
    signal: Recording, whole: Spectrum, bands: list[tuple[float, float]], hz: float, orders: Orders
) -> tuple[View, Shaft]:
    """Return the plain view, and the shaft that shows in its widest band or in the spectrum."""
    view = view_of(signal, bands, hz, whiten=False)
    widest = view.lines._replace(db=view.lines.db[: len(signal.channels)])
    return view, shafts.find_shaft([whole.lines(12 * hz), widest], hz, orders[:2])


def _runs(whole: Spectrum) -> bool:
    """Whether any tone but hum shows a machine that runs."""
    lines = whole.lines(2 * VELOCITY_BAND[1])
    hz = lines.step * np.arange(lines.db.shape[1])
    return bool((lines.db * ~lines.on_multiple(hz, MAINS_HZ, spread=2)).max() >= SEEN_DB + 3)


def _mesh_db(whole: Spectrum, shaft_hz: float) -> float:
    """Return the level of the strongest tone that lies high enough to be that of gears meshing."""
    lines = whole.lines(200 * shaft_hz)
    return lines.db[:, round(FEWEST_TEETH * shaft_hz / lines.step) :].max(initial=0)


def _unusable(signal: Recording, shaft_hz: float, fastest_order: float) -> str:
    if math.isnan(shaft_hz):
        return "The shaft's speed is unknown; give it in rpm with --speed, or check its channel."
    if not shaft_hz:
        return "The shaft is stopped; record while it turns."
    if (turns := signal.duration * shaft_hz) < FEWEST_TURNS:
        return (
            f"At {60 * shaft_hz:.4g} rpm the record holds {turns:.3g} revolutions in a row, and "
            f"needs {FEWEST_TURNS}; check that the speed is in rpm, or record for "
            f"{FRAME_TURNS / shaft_hz:.3g} s."
        )
    if (rate := signal.require_rate()) < (least := 2.5 * NARROWEST_BAND * fastest_order * shaft_hz):
        least = max(least, 2.5 * NEEDED_HZ)
        return f"A rate of {rate:g} Hz is too low; record at {least:.0f} Hz or more."
    return ""


def _inconclusive(whole: Spectrum, good: list[str], shaft_hz: float) -> str:
    """Return why a defect might not have shown, or "" if it would have."""
    rows = [
        row
        for row, (name, unit) in enumerate(zip(whole.channels, whole.units, strict=True))
        if name in good and (unit in (ROLE_UNITS["vibration"], *VOLTS) or not is_unit(unit))
    ]
    if not rows:
        unit = whole.units[whole.channels.index(good[0])]
        return f"A small defect may not show in a signal in {unit}; record the acceleration."
    amplitude, hz = whole.amplitude[rows], whole.hz
    low = replace(whole, amplitude=amplitude).lines(VELOCITY_BAND[1])
    low_hz = hz[: low.db.shape[1]]
    # A two-pole motor's own harmonics lie beside the mains'.
    of_shaft = np.abs(low_hz / shaft_hz / [[1], [2]] - 1).min(axis=0) <= SLIP
    hum = np.flatnonzero(low.on_multiple(low_hz, MAINS_HZ, spread=2) & ~of_shaft)
    if (
        np.square(amplitude[:, hum]).sum(axis=1) > MOST_HUM * np.vecdot(amplitude, amplitude)
    ).all():
        return "A signal is nearly all mains hum, as a current is; check the channel and the cable."
    bottom, top = (
        np.median(amplitude[:, (hz > edge / 1.25) & (hz < edge)], axis=1)
        for edge in (250, min(NEEDED_HZ, hz[-1]))
    )
    if hz[-1] < 1.2 * NEEDED_HZ or (top < bottom * 10 ** (-CUT_OFF_DB / 20)).any():
        return (
            "The signal's band is too low to catch the ringing of a small defect; record the "
            f"acceleration up to {NEEDED_HZ} Hz, at a rate of {2.5 * NEEDED_HZ:.0f} Hz or more."
        )
    return ""
