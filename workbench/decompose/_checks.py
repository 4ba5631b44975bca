"""Checking what callers pass, and taking the unit out of their signals."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench.errors import WorkbenchError
from workbench.recording import Recording

Signal = ArrayLike | Recording


def as_channels(signal: Signal) -> np.ndarray:
    """Return finite float64 samples as channels × samples. They may be the caller's own."""
    if isinstance(signal, Recording) and signal.gaps:
        raise WorkbenchError(f"{signal.origin} has gaps; take each of its segments() in turn.")
    given: Any = signal.samples if isinstance(signal, Recording) else signal
    try:
        if np.iscomplexobj(given):
            raise TypeError("it is complex")
        samples = np.atleast_2d(np.asarray(given, dtype=float))
    except (TypeError, ValueError) as error:
        raise WorkbenchError(f"The signal must be an array of real numbers ({error}).") from None
    if samples.ndim > 2 or not samples.size:
        raise WorkbenchError(
            f"The signal has shape {np.shape(given)}; give one row of samples for each channel."
        )
    if np.ma.is_masked(given):
        samples = np.where(given.mask, np.nan, samples)
    if not np.isfinite(samples).all():
        row, index = np.argwhere(~np.isfinite(samples))[0]
        raise WorkbenchError(
            f"The sample at {_position(signal, samples, row, index)} is {samples[row, index]}; "
            "fill it in, or cut the signal there."
        )
    return samples


def as_signal(signal: Signal) -> np.ndarray:
    """Return the finite float64 samples of one channel, given as a row or as a column."""
    samples = as_channels(signal)
    if min(samples.shape) > 1:
        raise WorkbenchError(f"The signal has shape {samples.shape}; give one channel at a time.")
    return samples.ravel()


def standardized(samples: np.ndarray) -> tuple[np.ndarray, float]:
    """Return a copy with mean 0 and standard deviation 1, and the deviation. A constant gives 0."""
    low, high = samples.min(), samples.max()
    if low == high:
        return np.zeros(len(samples)), 0.0
    peak = max(-low, high)
    scaled = samples - (low / 2 + high / 2)
    scaled /= peak  # so that no square overflows or vanishes
    scaled -= scaled.mean()
    deviation = np.sqrt(np.einsum("i,i", scaled, scaled) / len(scaled))
    scaled /= deviation
    return scaled, float(deviation * peak)


def check_whole(name: str, value: object, least: int) -> None:
    """Raise unless `value` is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise WorkbenchError(f"{name} is {value!r}; give a whole number of {least} or more.")


def _position(signal: Signal, samples: np.ndarray, row: int, index: int) -> str:
    if isinstance(signal, Recording):
        time = f" ({index / signal.rate:g} s)" if signal.rate else ""
        return f"index {index}{time} of {signal.channels[row]} in {signal.origin}"
    return f"index {row + index}" if min(samples.shape) == 1 else f"index {index} of row {row}"
