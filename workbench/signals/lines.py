"""A spectrum over its local floor: its peaks, and families of lines where they are expected."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from workbench.errors import WorkbenchError

__all__ = ["NEEDED", "Family", "Lines", "find_peaks", "noise_floor"]

NEEDED = 3  # By default, this many of a family's harmonics must reach its level.
FLOOR_BINS = 64  # The median of this many bins is good to about 1 dB.
# With amplitudes raised to this power, a Hann window's peak is all but a parabola.
PEAK_POWER = 0.23
LINE_WIDTH = 0.0015  # A steady machine's speed wanders by this share, which widens each line.


def noise_floor(amplitude: np.ndarray, bins: int = FLOOR_BINS, averages: float = 0) -> np.ndarray:
    """Return the level between a spectrum's lines: the medians of blocks of `bins`, joined up.

    Given the number of `averages` behind each bin, the median is raised to the noise's RMS. The
    median of a χ² with 2n degrees of freedom is (1 - 1/9n)³ of its mean (Wilson and Hilferty).
    """
    count, bins = amplitude.shape[-1], min(bins, amplitude.shape[-1])
    blocks = amplitude[..., : count - count % bins].reshape(-1, count // bins, bins)
    medians = np.sort(blocks)[..., bins // 2] / ((1 - 1 / (9 * averages)) ** 1.5 if averages else 1)
    centres = bins * (np.arange(count // bins) + 0.5)
    floor = np.array(
        [np.interp(np.arange(count), centres, row) for row in medians], amplitude.dtype
    )
    return np.maximum(floor, np.finfo(np.float32).tiny).reshape(amplitude.shape)


def find_peaks(
    amplitude: np.ndarray, least: np.ndarray | float, reach: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Return the fractional bins and the heights of the peaks above `least`.

    A peak is the highest value within `reach` bins. A parabola through it and its neighbours puts
    a steady tone under a Hann window within a thousandth of a bin and of its amplitude.
    """
    around = sliding_window_view(np.pad(amplitude, reach), 2 * reach + 1)
    high = 1 + np.flatnonzero((amplitude > least)[1:-1])
    at = high[around[high].argmax(axis=1) == reach]
    left, centre, right = amplitude[[at - 1, at, at + 1]] ** PEAK_POWER
    shift = (left - right) / (2 * (left - 2 * centre + right))
    return at + shift, (centre - (left - right) * shift / 4) ** (1 / PEAK_POWER)


class Family(NamedTuple):
    """Harmonics of one frequency `hz` in one channel. Levels are dB over the floor."""

    hz: float
    channel: str
    db: float  # the level that enough of the harmonics reach
    harmonics_db: np.ndarray
    sidebands_db: np.ndarray | None = None  # harmonics × (below, above), if they were asked for


class Lines(NamedTuple):
    """Spectra in dB over their own floors, channels × bins, with nothing under 0."""

    db: np.ndarray
    step: float  # the hertz between bins
    channels: tuple[str, ...]

    @classmethod
    def stack(cls, parts: Sequence["Lines"]) -> "Lines":
        """Join the channels of several with the same step. Past its end, each reads 0 dB."""
        bins = max(part.db.shape[1] for part in parts)
        db = np.vstack([np.pad(part.db, [(0, 0), (0, bins - part.db.shape[1])]) for part in parts])
        return cls(db, parts[0].step, tuple(name for part in parts for name in part.channels))

    def at(self, hz: np.ndarray) -> np.ndarray:
        """Return each channel's level at these frequencies, by a parabola through three bins."""
        last = self.db.shape[1] - 2
        place = np.clip(hz / self.step, 1, last)
        nearest = np.rint(place).astype(int)
        below, middle, above = (self.db.take(nearest + side, axis=1) for side in (-1, 0, 1))
        x = place - nearest
        level = middle + x * (above - below) / 2 + x**2 * ((above + below) / 2 - middle)
        return np.where(place < last, level, 0)

    def on_multiple(self, hz: np.ndarray, bases: Sequence[float], spread: float = 1) -> np.ndarray:
        """Whether each frequency lies within `spread` line widths of a multiple of a base."""
        near = np.zeros(np.shape(hz), bool)
        for base in bases:
            near |= np.abs(hz - base * np.rint(hz / base)) < spread * (self.step + LINE_WIDTH * hz)
        return near

    def family(
        self,
        hz: float,
        within: float = 0.02,
        *,
        harmonics: int = 5,
        needed: int = NEEDED,
        sidebands: float | None = None,
        ignore: Sequence[float] = (),
        fewer_db: float = math.inf,
    ) -> Family:
        """Return the strongest family of harmonics whose first lies near `hz`.

        Parameters
        ----------
        within
            The share of `hz` by which it may be off.
        harmonics, needed
            How many are measured, and how many must reach the family's level. So by default that
            is the third strongest of five.
        sidebands
            The spacing in Hz of the lines to measure either side of each harmonic.
        ignore
            Frequencies whose multiples do not count, such as the shaft's and the mains'.
        fewer_db
            One line fewer than is `needed` will do, if it is this much stronger.
        """
        top = self.step * self.db.shape[1]
        if not (0 < hz < math.inf and 0 <= within < 1 and harmonics >= 1 and needed >= 1):
            raise WorkbenchError(
                f"No family can be sought at {hz:g} Hz within {within:g}; give a frequency up to "
                f"{top:g} Hz, a share under 1, and at least one harmonic."
            )
        needed, numbers = min(needed, harmonics), np.arange(1, harmonics + 1)
        firsts = np.arange(
            hz * (1 - within), hz * (1 + within) + 1e-9, self.step / (1.6 * harmonics)
        )
        places = np.outer(firsts, numbers)
        levels = self.at(places) * ~self.on_multiple(places, ignore)
        ranked = np.sort(levels)
        reached = np.maximum(ranked[..., -needed], ranked[..., -max(needed - 1, 1)] - fewer_db)
        row, best = np.unravel_index(reached.argmax(), reached.shape)
        found = Family(
            float(firsts[best]), self.channels[row], reached[row, best], levels[row, best]
        )
        return found._replace(sidebands_db=self.sidebands(found, sidebands)) if sidebands else found

    def sidebands(self, family: Family, spacing: float) -> np.ndarray:
        """Return the levels this many Hz below and above each of a family's harmonics."""
        harmonics = family.hz * np.arange(1, len(family.harmonics_db) + 1)
        sides = np.add.outer(harmonics, [-spacing, spacing])
        return self.at(sides)[self.channels.index(family.channel)]
