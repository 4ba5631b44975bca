"""Any recording as rows of numbers: a log's readings, or a waveform's levels in bands."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from workbench.channels import names_for, plain_unit, shaft_channels
from workbench.errors import WorkbenchError
from workbench.io.tables import START
from workbench.recording import WAVEFORM_HZ, Recording
from workbench.signals.orders import shaft_speed
from workbench.signals.spectra import spectrum

__all__ = ["Settings", "measure"]

FEWEST_SAMPLES = 64
FEWEST_BINS = 3  # The narrowest band has as many bins as a line under a Hann window.
FRAME_SECONDS = 1.0  # With frames of one length, longer recordings have the same bands.
OFFSET_SHARE = 0.1  # An offset whose power is under this share of the signal's is a sensor's drift.


@dataclass(frozen=True)
class Settings:
    """How recordings are cut into rows, and how often a healthy one may raise an alarm."""

    window: float = 0.0  # seconds of a waveform in each row, or 0 for all of it
    smoothing: int = 0  # successive rows that are averaged, or 0 for ten in a log and else one
    false_alarms: float = 0.01

    def __post_init__(self) -> None:
        if not (
            0 <= self.window < math.inf and self.smoothing >= 0 and 0 < self.false_alarms <= 0.5
        ):
            raise WorkbenchError(
                "Give a positive window and smoothing, and false_alarms as a share, such as 0.01."
            )


def measure(recording: Recording, facts: Mapping[str, Any], settings: Any) -> pd.DataFrame:
    """Return a log's own rows, or a row of levels in dB for each window of a waveform."""
    rows = _rows(recording, settings)
    if any(recording.units):
        stated = sorted(zip(recording.channels, map(plain_unit, recording.units), strict=True))
        rows["units"] = ", ".join(dict.fromkeys(unit for _, unit in stated if unit))
    return rows if "time" in facts or not recording.start else rows.assign(time=recording.start)


def _rows(recording: Recording, settings: Any) -> pd.DataFrame:
    if (recording.rate or 0) < WAVEFORM_HZ:
        index = np.arange(len(recording))
        speeds = dict.fromkeys(names_for(recording, "speed")[:1], "speed")
        rows = pd.DataFrame(recording.samples.T, columns=recording.channels).rename(columns=speeds)
        rows.insert(0, START, recording.time_at(index) if recording.rate else np.nan)
        return rows
    size = round(settings.window * recording.require_rate()) or len(recording)
    if not FEWEST_SAMPLES <= size <= len(recording):
        raise WorkbenchError(
            f"{recording.origin} has no window of {size} samples, or they are under "
            f"{FEWEST_SAMPLES}; record for longer, or change the window."
        )
    return pd.DataFrame(
        {START: float(recording.time_at(first))} | _levels(recording.rows(first, first + size))
        for first in range(0, len(recording) - size + 1, size)
    )


def _levels(part: Recording) -> dict[str, float]:
    """Return each channel's power in half octaves, its offset and its kurtosis, all in dB."""
    from scipy.fft import prev_fast_len

    shafts, levels = shaft_channels(part), {}
    names = [name for name in part.channels if name not in shafts]
    if names and shafts and np.isfinite(rpm := shaft_speed(part[shafts[0]])).any():
        levels["speed"] = float(np.nanmean(rpm))
    signals, rate = part[names or part.channels], part.require_rate()
    longest = max((stop - first for first, stop in signals.stretches()), default=FEWEST_SAMPLES)
    found = spectrum(
        signals, resolution_hz=rate / prev_fast_len(min(longest, round(FRAME_SECONDS * rate)))
    )
    edges = [rate / 2]
    while (lower := edges[-1] / 2**0.5) * (2**0.5 - 1) >= FEWEST_BINS * found.hz[1]:
        edges.append(lower)
    bands = {
        f"{low:.4g} to {high:.4g} Hz": found.rms(max(low, found.hz[1]), high) ** 2
        for low, high in pairwise([0, *edges[::-1]])
    }
    offset = np.nanmean(signals.samples, axis=1)
    squares = np.square(signals.samples - offset[:, None])
    power = np.nanmean(squares, axis=1) + 1e-100
    bands["offset"] = offset**2 + OFFSET_SHARE * power
    bands["kurtosis"] = np.nanmean(np.square(squares / power[:, None]), axis=1)
    for row, channel in enumerate(signals.channels):
        prefix = f"{channel}: " if len(signals.channels) > 1 else ""
        levels |= {
            f"{prefix}{band} (dB)": 10 * math.log10(each[row] + 1e-100)
            for band, each in bands.items()
        }
    return levels
