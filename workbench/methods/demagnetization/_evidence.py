"""What both estimators hand to the verdict, and the physics of heat that they share."""

from typing import NamedTuple

import numpy as np

MAGNET_PER_KELVIN = 0.0011  # NdFeB loses 0.10 to 0.12 % of its flux per kelvin, reversibly
MAGNET_PER_KELVIN_ERROR = 0.0001
COPPER_PER_KELVIN = 0.0039
LEAST_SCATTER = 0.0015  # No drive repeats better than this share from one day to the next.
UNEXPLAINED = 20.0  # a misfit that chance gives to fewer than 1 row in 5,000

# The changes that may be taken for lost flux. "turns" is a motor that is wound differently.
SENSORS = ("speed", "current", "voltage", "power", "torque")
LOOK_ALIKES = ("resistance", "braking", "turns", *SENSORS)


class Evidence(NamedTuple):
    """How well a loss of flux, and each look-alike, accounts for each row. A misfit is a χ²."""

    left_out: np.ndarray  # each row's place in `rows.LEFT_OUT`
    loss: np.ndarray
    low: np.ndarray  # the ends of its 95 % interval
    high: np.ndarray
    misfit: np.ndarray  # the χ² of that loss
    null: np.ndarray  # the χ² of no change at all
    visibility: np.ndarray  # the least χ² by which a loss of 10 % or more would differ from none
    alike_size: np.ndarray  # `LOOK_ALIKES` × rows, as fractions
    alike_misfit: np.ndarray  # `LOOK_ALIKES` × rows
    magnets_warmer: np.ndarray  # kelvin above the healthy rows, or NaN with no sensor
    winding_warmer: np.ndarray


def weigh_look_alikes(seen: np.ndarray, effects: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the `alike_size` and `alike_misfit` of each of the `LOOK_ALIKES`, by least squares.

    `seen` is how far the signals are from healthy, and `effects` is what a unit of each
    look-alike would do to them. Both are signals × rows, in standard deviations. One may have
    several ways of acting, such as "voltage" and "voltage with power", of which the best counts.
    """
    sizes = np.zeros((len(LOOK_ALIKES), seen.shape[1]), "f4")
    misfits = np.full(sizes.shape, np.inf, "f4")
    for name, effect in effects.items():
        cause = name.split()[0]
        size = np.einsum("an,an->n", effect, seen) / (np.einsum("an,an->n", effect, effect) + 1e-9)
        size = np.clip(size, *_SIZES.get(cause, (-1, 3)))
        left, at = seen - size * effect, LOOK_ALIKES.index(cause)
        misfit = np.einsum("an,an->n", left, left)
        sizes[at] = np.where(misfit < misfits[at], size, sizes[at])
        misfits[at] = np.minimum(misfit, misfits[at])
    return {"alike_size": sizes, "alike_misfit": misfits}


# Only a cold winding lowers the resistance, and a motor either brakes or does not.
_SIZES = {"resistance": (-0.25, 5), "braking": (0.9, 1.1)}
