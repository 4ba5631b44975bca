"""The shaft's own lines: its true speed, whether it turns, and whether it holds its speed."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from workbench.channels import MAINS_HZ
from workbench.recording import Recording
from workbench.signals.lines import LINE_WIDTH, Lines
from workbench.signals.spectra import spectrum

__all__ = ["drift", "find_shaft", "has_tone", "resolution"]

FRAME_TURNS = 100  # longer records are averaged, so that a level does not grow with their length
FEWEST_TURNS = 20  # This many turns put the cage's line 8 bins from zero.
SPEED_ERROR = 0.05  # a motor's slip, by which a nameplate or a synchronous speed may be off
SLIP = 0.02  # Balls that skid move a line off its order by up to this share.
HARMONICS = np.arange(1, 9)
# Of those eight together. Noise alone reaches the first in about one short record of 30, and stray
# tones seldom reach the second.
SEEN_DB, CERTAIN_DB = 13, 20
SHARP_DB = 3  # A harmonic counts if it stands this far over its shoulders.
# In the choice between speeds, a harmonic that may be the mains' counts this much.
HUM_WEIGHT = 1 / 3


def resolution(recording: Recording, shaft_hz: float) -> float:
    """Return the bins' spacing in Hz: a hundredth of an order, if the record is long enough."""
    return max(shaft_hz / FRAME_TURNS, 1 / recording.duration)


def find_shaft(
    spectra: Sequence[Lines], given_hz: float, orders: Sequence[float]
) -> tuple[float, float]:
    """Return the shaft's likeliest frequency near the given one, and its sharp lines' sum in dB.

    A harmonic that may belong to one of these fault orders does not count, and nor does hum.
    """
    shafts = given_hz * (1 + np.arange(-1.1 * SPEED_ERROR, 1.1 * SPEED_ERROR, LINE_WIDTH / 4))
    hz = np.outer(shafts, HARMONICS)
    levels = np.vstack([lines.at(hz) for lines in spectra])
    for order in orders:
        if order > 2 and abs(order / round(order) - 1) < SPEED_ERROR:
            levels *= HARMONICS % round(order) > 0
    scores = (levels**2 / HARMONICS).sum(axis=0)
    total = scores.sum(axis=1)
    reach = 1 + int(spectra[0].step / 4 / (shafts[1] - shafts[0]))  # a quarter of a bin
    around = sliding_window_view(np.pad(total, reach), 2 * reach + 1).max(axis=1)
    peaks = 1 + np.flatnonzero((total == around)[1:-1])
    if not len(peaks):
        return given_hz, 0.0
    no_hum = ~spectra[0].on_multiple(hz, MAINS_HZ)
    no_hum[:, 0] = True  # a two-pole motor turns at all but the mains' frequency
    best = peaks[(scores * np.where(no_hum, 1, HUM_WEIGHT)).sum(axis=1)[peaks].argmax()]
    sharp = np.vstack([_sharpness(lines, hz[best]) for lines in spectra]) > SHARP_DB
    power = 10 ** (levels[:, best] * (sharp & no_hum[best]) / 10)
    return shafts[best], 10 * math.log10(power.sum(axis=1).max())


def has_tone(lines: Lines, shaft_hz: float) -> bool:
    """Whether any sharp line but hum shows a machine that runs at a steady speed."""
    hz = np.arange(shaft_hz / 2, lines.step * lines.db.shape[1], lines.step)
    return (_sharpness(lines, hz) * ~lines.on_multiple(hz, MAINS_HZ)).max(initial=0) >= SEEN_DB


def drift(recording: Recording, shaft_hz: float, orders: Sequence[float]) -> float:
    """Return by what share the speed differs between up to four parts of the record."""
    count = min(4, int(recording.duration * shaft_hz / FEWEST_TURNS))
    size, found = len(recording) // max(count, 1), []
    for part in (recording.rows(n * size, (n + 1) * size) for n in range(count)):
        whole = spectrum(part, resolution_hz=resolution(part, shaft_hz))
        found.append(find_shaft([whole.lines(2 * HARMONICS[-1] * shaft_hz)], shaft_hz, orders))
    known = [hz for hz, db in found if db >= SEEN_DB]
    error = recording.require_rate() / size / 4  # a quarter of a bin
    return max(np.ptp(known) - error, 0) / shaft_hz if known else 0.0


def _sharpness(lines: Lines, hz: np.ndarray) -> np.ndarray:
    """Return how far each line stands over its shoulders. A changing speed smears it."""
    reach = 2 * lines.step + hz * SLIP / 2
    return lines.at(hz) - np.maximum(lines.at(hz - reach), lines.at(hz + reach))
