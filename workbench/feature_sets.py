"""The methods' features, as functions of any recording, to give to `features` or to build on.

Where a recording has several channels, each name starts with its channel's, as in `Ia:rms`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.methods import get_method
from workbench.methods.rotor_bars.features import LINES
from workbench.methods.tool_wear.features import plain_features
from workbench.methods.tool_wear.paper import mode_features
from workbench.recording import Recording

__all__ = ["modes", "sidebands", "statistics"]


def statistics(recording: Recording) -> dict[str, float]:
    """Return each channel's `rms`, `sd`, `crest`, `kurtosis`, `centroid_hz` and `band_1` to 4.

    `crest` is the 99th percentile of the distance from the mean, over `sd`. `band_1` is the share
    of the power in the top octave, each next band is an octave lower, and the last reaches 0 Hz.
    """
    return _of_each_channel(plain_features, recording)


def modes(recording: Recording, **settings: Any) -> dict[str, float]:
    """Return the `energy` ratio and `gravity_hz` of each channel's first three J-EEMD modes.

    `settings` are the tool-wear method's `trials`, `noise` and `windows`.
    """
    chosen = get_method("tool-wear").configure(settings)
    return _of_each_channel(partial(mode_features, settings=chosen), recording)


def sidebands(recording: Recording, **facts: float) -> dict[str, float]:
    """Return a stator current's `slip`, and its 14 lines such as `(1-2s)f`, in dB.

    `facts` are the motor's `speed` in rpm and its `poles`. Without them the slip is searched for.
    """
    method = get_method("rotor-bars")
    row = method.measure(recording, facts, method.configure({})).iloc[0]
    if row["unusable"]:
        raise WorkbenchError(row["unusable"])
    return {name: float(row[name]) for name in ("slip", *LINES)}


def _of_each_channel(
    measure: Callable[[np.ndarray, float], dict[str, float]], recording: Recording
) -> dict[str, float]:
    found, several = {}, len(recording.channels) > 1
    for channel, x in zip(recording.channels, recording.samples, strict=True):
        x = x[np.isfinite(x)]
        if len(x) and x.min() < x.max():
            for name, value in measure(x, recording.require_rate()).items():
                found[f"{channel}:{name}" if several else name] = float(value)
    if not found:
        raise WorkbenchError("Every channel is flat or empty.")
    return found
