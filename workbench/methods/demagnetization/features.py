"""From a drive's log to a row of values for each window."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from workbench.channels import ROLE_UNITS, axis_of, drive_signal, drive_temperatures
from workbench.errors import WorkbenchError
from workbench.methods.demagnetization.circuit import Signals
from workbench.methods.demagnetization.settings import Settings
from workbench.recording import Recording

__all__ = ["HEAT", "MAGNETS", "PARTS", "SIGNALS", "WINDING", "heading", "measure"]

SIGNALS = ("current", "voltage", "speed", "power", "torque")
PARTS = ("i_d", "i_q", "u_d", "u_q")
_ROLES = {"i": "current", "u": "voltage"}  # The first letter of a d or q part gives its role.
MAGNETS, WINDING = "magnet_temperature", "winding_temperature"
HEAT = ("temperature", MAGNETS, WINDING)
UNITS = ROLE_UNITS | {"seconds": "s"}
UNITS |= dict.fromkeys(HEAT, ROLE_UNITS["temperature"])
# A sensor that reads beyond these, in °C, or exactly 0, is unplugged.
_COLDEST, _HOTTEST = -50, 250
# These signals are magnitudes. The others keep the sign of their mean.
_MAGNITUDES = ("current", "voltage")
_QUARTERS = 4  # A window's steadiness is the range of its quarters' levels.
_NOISE_SAMPLES = 8  # It takes this many samples to tell a window's noise from a step.


def measure(recording: Recording, facts: Mapping[str, Any], settings: Settings) -> pd.DataFrame:
    """Return the RMS of each signal in each window, √(mean x²), and the mean temperature.

    Where the log has d and q parts, the row also has those, signed, and their `dq_speed`.
    `temperature` is the sensor that says most of the magnets. One whose name says where it sits is
    also under `magnet_temperature` or `winding_temperature`.

    Windows also have their start in `seconds`, and `speed_change` and `load_change`: how far the
    level moves within the window, beyond its noise, as a fraction. With no rate, each row of the
    recording is already one operating point's RMS values. A signal that is not known to be in
    its usual unit has its own in a column such as `torque_unit`.
    """
    found = _signals(recording)
    sensors = drive_temperatures(recording)
    found |= {
        n: sensors[k] for n, k in ((MAGNETS, "magnets"), (WINDING, "winding")) if k in sensors
    }
    signals = {name: channels.samples for name, channels in found.items()}
    if "speed" not in signals and "speed" in facts:
        signals["speed"] = np.full((1, len(recording)), float(facts["speed"]))
    for name in signals.keys() & set(HEAT):
        plausible = (signals[name] > _COLDEST) & (signals[name] < _HOTTEST) & (signals[name] != 0)
        signals[name] = np.where(plausible, signals[name], np.nan)
    parts = _parts(found, signals)
    if recording.rate is None:
        if any(_alternates(found[name]) for name in _MAGNITUDES if name in found):
            recording.require_rate()
        table = pd.DataFrame({name: _level(name, x[..., None]) for name, x in signals.items()})
        table = table.assign(**parts)
    else:
        table = _windows(recording, signals, parts, settings.window)
    units = {name: channels.units[0] for name, channels in found.items()}
    units = {name: unit for name, unit in units.items() if name not in (MAGNETS, WINDING)}
    return table.assign(**{f"{n}_unit": unit for n, unit in units.items() if unit != UNITS[n]})


def heading(table: pd.DataFrame, name: str) -> str:
    """Return a signal's name with the unit that it was logged in, if that is known."""
    role = _ROLES[name[0]] if name in PARTS else name
    stated = table.get(f"{role}_unit", pd.Series([UNITS[role]]))
    units = stated.astype(object).fillna(UNITS[role]).unique()
    return (name if name in PARTS else name.capitalize()) + (
        f" ({units[0]})" if len(units) == 1 and units[0] else ""
    )


def _parts(found: dict[str, Recording], signals: Signals) -> dict[str, np.ndarray]:
    """Return the samples of each d and q part that the log has, and of the speed beside them."""
    parts = {
        f"{letter}_{axis}": samples
        for letter, role in _ROLES.items()
        if role in found
        for name, samples in zip(found[role].channels, found[role].samples, strict=True)
        if (axis := axis_of(name))
    }
    return parts | {"dq_speed": signals["speed"][0]} if parts and "speed" in signals else {}


def _typical(windows: np.ndarray) -> np.ndarray:
    """Average signals × windows × samples over the half of each window nearest to its median.

    That passes over outliers as a median would. But every signal is taken at the same samples, so
    the voltage equations hold for the means as they do for each sample, however the load moves.
    """
    whole = np.isfinite(windows).all(axis=0)
    middle = np.maximum(whole.sum(axis=1, keepdims=True), 1) // 2
    values = np.where(whole, windows, np.nan)
    apart = abs(values - np.take_along_axis(np.sort(values), middle[None], axis=2))
    with np.errstate(invalid="ignore"):
        distance = (apart / (np.nansum(apart, axis=2, keepdims=True) + 1e-30)).sum(axis=0)
        near = distance <= np.take_along_axis(np.sort(distance), middle, axis=1)
        return np.where(near, values, 0).sum(axis=2) / near.sum(axis=1)


def _windows(
    recording: Recording, signals: Signals, parts: Signals, seconds: float
) -> pd.DataFrame:
    size = max(round(recording.require_rate() * seconds), 1)
    edges = np.array([0, *(gap.index for gap in recording.gaps), len(recording)])
    longest = int(np.diff(edges).max())
    if longest < size / 2:
        raise WorkbenchError(
            f"{recording.origin} has no unbroken stretch of half a {seconds:g} s window; "
            "record for longer, or shorten the window setting."
        )
    size = min(size, longest)
    starts = np.concatenate([np.arange(a, b - size + 1, size) for a, b in pairwise(edges)])
    samples = starts[:, None] + np.arange(size)
    windows = {name: x[:, samples] for name, x in signals.items()}
    table = pd.DataFrame({name: _level(name, x) for name, x in windows.items()})
    if parts:
        table[list(parts)] = _typical(np.array([x[samples] for x in parts.values()])).T
    table["seconds"] = recording.time_at(starts)
    load = next(name for name in ("torque", "current", "power", "voltage") if name in windows)
    for column, name in (("speed_change", "speed"), ("load_change", load)):
        if name in windows and size > 1:
            table[column] = _change_within(name, windows[name])
        elif name in windows:
            table[column] = _change_between(table[name], table["seconds"]) * seconds
    return table


def _signals(recording: Recording) -> dict[str, Recording]:
    found = {}
    unclear: list[str] = []
    for role in (*SIGNALS, "temperature"):
        try:
            if (signal := drive_signal(recording, role)) is not None:
                found[role] = signal
        except WorkbenchError as error:
            unclear.append(str(error).replace(recording.origin, "It") if unclear else str(error))
    if unclear:
        raise WorkbenchError(" ".join(unclear))
    if len(found.keys() - {"speed", "temperature"}) < 2:
        raise WorkbenchError(
            f"{recording.origin} needs two of the motor's own current, voltage, power and torque "
            f"among its channels ({', '.join(recording.channels)}); "
            "name them with --channel ROLE=NAME."
        )
    return found


def _alternates(signal: Recording) -> bool:
    """Whether a channel changes sign, as a waveform does. A d or q part may do so and be steady."""
    channels = zip(signal.channels, signal.samples, strict=True)
    return any((x < 0).any() and (x > 0).any() for name, x in channels if not axis_of(name))


def _level(name: str, windows: np.ndarray) -> np.ndarray:
    """Reduce channels × windows × samples to one value a window, passing over lost samples."""
    known = np.isfinite(windows)
    values = windows if known.all() else np.where(known, windows, 0)
    with np.errstate(invalid="ignore", over="ignore"):
        count = known.sum(axis=2)
        mean = (values.sum(axis=2) / count).mean(axis=0)
        rms = np.sqrt((np.einsum("cws,cws->cw", values, values) / count).mean(axis=0))
    if name in HEAT:
        return mean
    return rms if name in _MAGNITUDES else np.copysign(rms, mean)


def _change_within(name: str, windows: np.ndarray) -> np.ndarray:
    size = windows.shape[2]
    parts = np.array_split(windows, min(_QUARTERS, size), axis=2)
    levels = np.array([_level(name, part) for part in parts])
    with np.errstate(invalid="ignore", divide="ignore"):
        scale = abs(levels).mean(axis=0)
        # The mean size of white noise's second difference is 1.95 standard deviations.
        series = windows[0] if size >= _NOISE_SAMPLES else windows[0].ravel()
        rough = np.nan_to_num(abs(np.diff(series, 2, append=series[..., -1:]))) / 1.95
        noise = rough.mean(axis=1) if size >= _NOISE_SAMPLES else np.median(rough)
        moved = np.ptp(levels, axis=0) - 4 * noise / np.sqrt(size / len(parts))
        return np.nan_to_num(np.maximum(moved, 0) / scale)


def _change_between(level: pd.Series, seconds: pd.Series) -> pd.Series:
    """Return the change per second of rows that lie on a slope, between both their neighbours."""
    before = level.diff() / seconds.diff()
    after = before.shift(-1)
    slope = np.minimum(before.abs(), after.abs()).where(before * after > 0, 0)
    return (slope / level.abs()).fillna(0)
