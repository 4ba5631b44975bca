"""The methods' features, as functions of any recording, to give to `features` or to build on.

Where a recording has several channels, each name starts with its channel's, as in `Ia:rms`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.methods import get_method
from workbench.methods.bearings.shaft import SLIP
from workbench.methods.rotor_bars.features import LINES
from workbench.methods.tool_wear.features import plain_features
from workbench.methods.tool_wear.paper import mode_features
from workbench.recording import Recording
from workbench.signals.spectra import envelope_spectrum

__all__ = ["fault_orders", "modes", "sidebands", "statistics"]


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


def fault_orders(recording: Recording, **facts: Any) -> dict[str, float]:
    """Return the impacts at the orders of the `outer` and `inner` race, `ball` and `cage`.

    Each is the depth of modulation of three harmonics, in dB against the deepest, whose own is
    `depth`. So they carry over between sensors and rigs.
    `facts` are the `speed` in rpm, and the orders or the geometry as the bearings method takes
    them. They add to the manifest's. A window should hold at least ten turns.
    """
    facts = {"speed": recording.speed, **recording.facts, **facts}
    orders = get_method("bearings").configure({}).with_facts(facts).orders.strikes()
    if not (orders and facts["speed"]):
        raise WorkbenchError("Give the speed and the bearing's orders, such as bpfo=3.585.")

    def measure(x: np.ndarray, rate: float) -> dict[str, float]:
        channel, band = Recording(x, rate, ("x",)), (rate / 32, rate / 2)
        found = envelope_spectrum(channel, band_hz=band, depth=True, resolution_hz=rate / len(x))
        levels = {}
        for part, order in orders.items():
            places = np.c_[[1, 2, 3]] * order * facts["speed"] / 60
            near = abs(found.hz - places) <= np.maximum(SLIP * places, rate / len(x))
            depths = (found.amplitude * near).max(axis=1)
            levels[part] = 10 * np.log10(depths @ depths + 1e-12)
        deepest = max(levels.values())
        return {part: level - deepest for part, level in levels.items()} | {"depth": deepest}

    return _of_each_channel(measure, recording)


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
