"""How hard the machine vibrates, which needs no geometry."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.channels import motion_unit
from workbench.methods.bearings.shaft import SPEED_ERROR
from workbench.recording import Recording
from workbench.signals.spectra import Spectrum

__all__ = ["BANDS", "COMPONENTS", "VELOCITY_BAND", "levels_of", "velocities", "velocities_of"]

# The bands of the velocity in Hz, from ISO 20816-3. The second is for shafts under 600 rpm.
VELOCITY_BAND, SLOW_VELOCITY_BAND = (10, 1000), (2, 1000)
MAIN_LOBE = 2.5  # bins either side of a line, under a Hann window
# Each part of the velocity, with the shaft's harmonics that make it up.
COMPONENTS = {"velocity_1x": [1], "velocity_2x": [2], "velocity_higher": list(range(3, 11))}
# The bands in Hz, above the velocity's, in which a baseline notices a bearing that has grown loud.
BANDS = {
    "ringing": (1000, 4000),
    "ringing_4k": (4000, 8000),
    "ringing_8k": (8000, 16_000),
    "ringing_16k": (16_000, 40_000),
}


def levels_of(signal: Recording, whole: Spectrum) -> dict[str, Any]:
    """Return the figures that need no speed, each from the channel where it is highest."""
    x = signal.samples - signal.samples.mean(axis=1, keepdims=True)
    sizes = np.sqrt(np.vecdot(x, x) / len(signal))
    values = {
        "velocity_unit": "mm/s" if any(map(motion_unit, signal.units)) else "unknown",
        "acceleration": sizes.max(),
        "kurtosis": _kurtosis(x),
        "crest": (np.abs(x).max(axis=1) / sizes).max(),
        "impacts": _kurtosis(np.diff(x)),  # differences, in which the shaft's tones are faint
    }
    for name, (low, high) in BANDS.items():
        # A band that the rate cuts short is scaled up to its width, so that other rates compare.
        if (share := (min(high, whole.hz[-1]) - low) / (high - low)) > 0.1:
            values[name] = whole.rms(low, high).max() / math.sqrt(share)
    return values


def velocities(whole: Spectrum) -> Spectrum:
    """Return the spectrum in mm/s of the channels that have a unit of motion.

    If none has, all are taken for accelerations in m/s², so that two records still compare.
    """
    if not any(map(motion_unit, whole.units)):
        whole = replace(whole, units=("m/s²",) * len(whole.units))
    return whole.to("mm/s", low=0)


def velocities_of(whole: Spectrum, slowest_hz: float, fastest_hz: float) -> dict[str, Any]:
    """Return the RMS velocity overall and at the shaft's harmonics, and each axis's in words."""
    reach, velocity = MAIN_LOBE * whole.hz[1], velocities(whole)
    slow = 0 < slowest_hz * (1 - SPEED_ERROR) < VELOCITY_BAND[0] + reach
    low, high = SLOW_VELOCITY_BAND if slow else VELOCITY_BAND
    if low >= whole.hz[-1]:
        return {}
    axes = {"velocity": velocity.rms(low, high)}
    if not reach < slowest_hz < whole.hz[-1]:
        return {"velocity": axes["velocity"].max()}
    hz = whole.hz[whole.hz <= high]
    left = velocity.amplitude[:, : len(hz)] ** 2 / (2 * whole.window_bins)
    for name, harmonics in COMPONENTS.items():
        near = np.any(
            [(hz >= k * slowest_hz - reach) & (hz <= k * fastest_hz + reach) for k in harmonics],
            axis=0,
        )
        axes[name], left = np.sqrt(left @ near), left * ~near
    words = "; ".join(
        f"{name} {once:.1f}, {twice:.1f} and {higher:.1f}"
        for name, _, once, twice, higher in zip(velocity.channels, *axes.values(), strict=True)
    )
    return {name: each.max() for name, each in axes.items()} | {"axes": words}


def _kurtosis(x: np.ndarray) -> float:
    squares = np.square(x)
    return (np.vecdot(squares, squares) * x.shape[1] / np.square(squares.sum(axis=1))).max()
