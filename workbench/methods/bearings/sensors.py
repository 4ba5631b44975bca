"""Which of a recording's channels can be judged, and what spoils the others."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workbench.channels import ROLE_UNITS, in_role_unit, motion_unit, unread, vibration_channels
from workbench.errors import listed
from workbench.methods.bearings.settings import Settings
from workbench.recording import Recording
from workbench.signals.quality import flaws, longest_stretch, saturated_share, within_range

__all__ = ["Sensors", "sensors_of"]

# At most this share of samples may be at full scale. Clipped impacts are too brief for flat tops.
MOST_SATURATED = 0.005
LARGEST = 1e15  # The square of this still fits single precision.
FEWEST_SAMPLES = 256
FEWEST_LEVELS = 16  # A channel that uses fewer of the converter's levels holds little but rounding.
# A sensor under this share of the strongest is dead. Two points of one machine differ by far less.
FAINTEST = 0.003


class Sensors(NamedTuple):
    """A recording's vibration."""

    live: Recording  # the longest unbroken stretch of the channels that move, flawed or not
    rows: slice  # where that stretch lies in the recording
    good: list[str]  # those of them that have no flaw
    skipped: str  # why each other sensor cannot be judged
    note: str  # the other channels that were set aside


def sensors_of(recording: Recording, settings: Settings) -> Sensors:
    """Screen the vibration channels, and give them the unit or sensitivity that was set."""
    whole, optional = vibration_channels(recording)
    whole, over_range = within_range(whole)
    spoilt = {}
    for name, x in zip(whole.channels, whole.samples, strict=True):
        some = x[:: len(x) // 5000 | 1]
        if len(np.unique(some)) < min(FEWEST_LEVELS, len(some)):
            spoilt[name] = "barely moves; check that the shaft turns, and the sensor's range."
        elif len(longest_stretch(whole[name])) < FEWEST_SAMPLES:
            spoilt[name] = "has too few samples in a row; record 100 revolutions unbroken."
        elif np.abs(x[np.isfinite(x)]).max() > LARGEST:
            spoilt[name] = "has a sample far too large to be a reading; export the file again."
    moving = whole[[name for name in whole.channels if name not in spoilt]]
    first, stop = max(moving.stretches(), key=np.ptp, default=(0, 0))
    live = moving.rows(first, stop)
    if len(live) < FEWEST_SAMPLES:  # each is whole somewhere, but never all at once
        spoilt |= dict.fromkeys(live.channels, "has too few samples in a row; record again.")
        live = live[[]]
    for flaw in over_range + flaws(live):
        what = flaw.message.removeprefix(f"{flaw.channel} ").removesuffix(".")
        spoilt.setdefault(
            flaw.channel, f"{what}; check the sensor and its range, and record again."
        )
    sizes, units = np.array([x.std() for x in live.samples]), np.array(live.units)
    for name, x, size, stated in zip(live.channels, live.samples, sizes, units, strict=True):
        if saturated_share(x) > MOST_SATURATED + 1 / len(x):
            spoilt.setdefault(name, "is clipped, which makes false lines; record on a wider range.")
        if size < FAINTEST * sizes[units == stated].max():
            spoilt.setdefault(name, "is far fainter than the others; check its cable and mounting.")
    spoilt |= dict.fromkeys(
        unread(recording, "vibration"), "was not read; judge it with --channel vibration=NAME."
    )
    if live.channels and (settings.unit or settings.sensitivity):
        gains, converted = zip(*(_calibrated(unit, settings) for unit in live.units), strict=True)
        live = replace(live, samples=live.samples * np.array(gains)[:, None], units=converted)
    aside = [name for name in optional if name in spoilt]
    return Sensors(
        live[[name for name in live.channels if name not in aside]],
        slice(first, stop),
        [name for name in live.channels if name not in spoilt],
        " ".join(f"Channel {name!r} {why}" for name, why in spoilt.items() if name not in aside),
        f"Not judged, as no vibration: {listed(aside, 4)}." if aside else "",
    )


def _calibrated(unit: str, settings: Settings) -> tuple[float, str]:
    """Return the factor for a channel in this unit, and its unit then. A bare number is volts."""
    gain, volts = 1.0, in_role_unit(1, unit or "V", "voltage")
    if volts and settings.sensitivity:
        gain, unit = 1000 * volts / settings.sensitivity, settings.unit or "g"
    elif not motion_unit(unit):
        unit = settings.unit or unit
    size = in_role_unit(gain, unit, "vibration")
    return (size, ROLE_UNITS["vibration"]) if size else (gain, unit)
