"""The current's spectrum in orders: multiples of the supply frequency."""

import math
from typing import NamedTuple

import numpy as np

from workbench.methods.rotor_bars.settings import ADVISED_BINS, LIGHTEST_SLIP
from workbench.signals.lines import FLOOR_BINS, find_peaks, noise_floor
from workbench.signals.orders import Angle, at_even_angles, follow_line

__all__ = ["OrderSpectrum", "Supply", "decibels", "follow_supply"]

LOWEST_SUPPLY_HZ = 3.0
HIGHEST_SUPPLY_HZ = 1000.0  # An inverter's switching ripple lies above this.
HIGHEST_ORDER = 8  # This keeps both sides of the seventh harmonic.
POINTS_PER_CYCLE = 18  # With this many points, resampling leaves that order's amplitude as it is.
FEWEST_CYCLES = 16

PADDING = 4  # This many points per bin leave under 0.1 dB of scalloping.
HANN_WIDTH = 1.5  # the window's noise bandwidth, in bins
# Enough to resolve the lightest slip. Longer stretches would only let a wandering slip smear.
LONGEST_CYCLES = round(ADVISED_BINS / (2 * LIGHTEST_SLIP))
DEEPEST = 1e-10  # -100 dB, the range of a 16-bit recorder; below it lie artefacts
RECORDED_SHARE = 0.48  # An anti-alias filter takes what lies above this share of the rate.
ALIASED = np.arange(3, 26, 2)  # the harmonics that a recorder with no such filter folds down
HUM_HZ = np.array([50, 60, 100, 120])
# A four-pole motor's shaft puts its lines just within this many orders of the supply.
NEAR_SUPPLY = 0.55
STRONGER = 1.5  # What has this many times a peak's power is another line, and no part of that peak.
PEAK_OVER_NOISE = 6.0  # Noise alone passes this in one bin of 400, so no line counts alone.
PAIR_OVER_NOISE = 14.0  # Noise in two bins sums to this once in 80,000 tries.


class Supply(NamedTuple):
    """The supply line, and how steady it is."""

    hz: float
    share: float  # its share of the power up to the eighth harmonic
    drift: float = 0.0  # the range of the frequency, over its mean
    surge: float = 1.0  # the largest ratio between the amplitude and its median
    wander: float = 1.0  # the ratio between the quarters with the most and the least current
    cycles: np.ndarray | None = None  # phases × cycles × points; None if there are too few


def follow_supply(currents: np.ndarray, rate: float) -> Supply:
    """Follow the strongest line in `currents`, phases × samples, and resample them to its cycles.

    Every line of an induction motor is a multiple of the supply frequency, so on this time base a
    drifting supply smears none of them.
    """
    from scipy import fft

    strongest = np.ptp(currents, axis=1).argmax()
    x = currents[strongest]
    size = fft.next_fast_len(len(x), real=True)
    lines = fft.rfft(x - x.mean(), size)
    first = min(math.ceil(LOWEST_SUPPLY_HZ * size / rate), size // 2)
    power = np.square(np.abs(lines))
    peak = first + int(power[first : first + math.ceil(HIGHEST_SUPPLY_HZ * size / rate)].argmax())
    near = max(peak // 10, 2)
    share = (
        power[max(peak - near, 0) : peak + near + 1].sum()
        / power[first : peak * HIGHEST_ORDER + 1].sum()
    )
    del power
    if peak * len(x) / size < FEWEST_CYCLES:
        padded = np.abs(fft.rfft((x - x.mean()) * np.hanning(len(x)), 8 * size))
        return Supply((8 * first + int(padded[8 * first :].argmax())) * rate / (8 * size), share)

    # Dropping what lies far above the highest order makes every later transform short.
    fewer = fft.next_fast_len(2 * POINTS_PER_CYCLE * peak, real=True)
    if fewer < size:
        lines, count = lines[: fewer // 2 + 1].copy(), len(x) * fewer // size
        slower = np.empty((len(currents), count))
        for phase, y in enumerate(currents):
            kept = (
                lines if phase == strongest else fft.rfft(y - y.mean(), size)[: len(lines)].copy()
            )
            slower[phase] = fft.irfft(kept, fewer)[:count] * (fewer / size)
        currents = slower
        x, rate, size = currents[strongest], rate * fewer / size, fewer

    # The phase is followed up to half the nearest sideband's offset, and not as far as that line.
    angle, amplitude = follow_line(x, peak / size, LIGHTEST_SLIP)
    tenth = len(angle.speed) // 10 + 1
    middle = angle.speed[tenth:-tenth]  # a fit is loosest at its ends
    amplitude += np.finfo(float).tiny
    quarters = [part.mean() for part in np.array_split(amplitude, 4)]
    found = Supply(
        hz=float(middle.mean() * rate),
        share=float(share),
        drift=float(np.ptp(middle) / middle.mean()),
        surge=float(np.exp(np.abs(np.log(amplitude / np.median(amplitude))).max())),
        wander=float(max(quarters) / min(quarters)),
    )
    # What is no steady supply has no true angle, and is only ever drawn.
    if angle.speed.max() > 2 * angle.speed.min():
        angle = Angle(np.array([0, len(x)]), np.array([0, peak * len(x) / size]))
    tracked = at_even_angles(currents, angle, POINTS_PER_CYCLE)
    whole = tracked[:, : tracked.shape[1] - tracked.shape[1] % POINTS_PER_CYCLE]
    return found._replace(cycles=whole.reshape(len(currents), -1, POINTS_PER_CYCLE))


def decibels(power: float) -> float:
    """Return a power ratio in dB, and no less than the deepest level that is measured."""
    return 10 * math.log10(max(power, DEEPEST))


class OrderSpectrum:
    """Power against the supply line's, averaged over the phases and over long stretches.

    The supply's own harmonics are taken out of `power`, so they leak into nothing, and kept in
    `harmonics`. Orders above `top` were not recorded. `lines` holds the orders of the peaks.
    """

    def __init__(self, cycles: np.ndarray, supply_hz: float, rate: float):
        self.cycles = length = min(cycles.shape[1], LONGEST_CYCLES)
        self.bin = 1 / length
        self.top = min(RECORDED_SHARE * rate / supply_hz, HIGHEST_ORDER)
        sampling = rate / supply_hz
        aliases = np.abs(ALIASED - sampling * np.round(ALIASED / sampling))[sampling / 2 < ALIASED]
        self._foreign = np.concatenate([aliases, HUM_HZ / supply_hz])
        self._one = one = PADDING * length
        spare = cycles.shape[1] - length
        starts = np.linspace(0, spare, math.ceil(2 * spare / length) + 1).astype(int)
        window = np.hanning(length * POINTS_PER_CYCLE + 1)[:-1].reshape(length, -1)
        window /= window.sum()
        self.power = np.zeros(one * POINTS_PER_CYCLE // 2 + 1)
        self.harmonics = np.zeros(POINTS_PER_CYCLE // 2 + 1)
        sides = []
        for start in starts:
            part = cycles[:, start : start + length]
            usual = (part * window).sum(axis=1) / window.sum(axis=0)
            harmonics = np.fft.rfft(usual) / POINTS_PER_CYCLE
            rest = ((part - usual[:, None]) * window).reshape(len(part), -1)
            lines = np.fft.rfft(rest, one * POINTS_PER_CYCLE)
            self.power += (lines.real**2 + lines.imag**2).sum(axis=0)
            self.harmonics += (np.abs(harmonics) ** 2).sum(axis=0)
            carrier = np.exp(-1j * np.angle(harmonics[:, 1:2]))
            sides.append(carrier * [lines[:, one:0:-1], lines[:, one : 2 * one]])
        supply, averages = self.harmonics[1], len(starts) * len(cycles)
        self.rms = math.sqrt(2 * supply / averages)
        self._sides = np.concatenate(sides, axis=1) / math.sqrt(supply)
        self.power /= supply
        self.harmonics /= supply
        self.power[int(self.top * one) + 1 :] = 0
        self._noise = self._floor(averages)
        self.lines = self.peaks(self.power, PEAK_OVER_NOISE * self._noise)

    def noise(self, order: float) -> float:
        """Return the mean power that noise has at this order."""
        return float(self._noise[self._index(order)])

    def at(self, order: float) -> float:
        """Return the power at this order."""
        return float(self.power[self._index(order)])

    def find(self, order: float, tolerance: float) -> float | None:
        """Return the order of the strongest peak this close to the given one."""
        first, last = self.lines.searchsorted([order - tolerance, order + tolerance])
        return max(self.lines[first:last].tolist(), key=self.at, default=None)

    def line(self, order: float, tolerance: float) -> float:
        """Return the power of the strongest peak this close to the order, or 0 if there is none."""
        found = self.find(order, tolerance)
        return 0.0 if found is None else self.at(found)

    def is_foreign(self, order: float) -> bool:
        """Whether mains hum or an aliased harmonic could put a line at this order."""
        return bool(np.abs(self._foreign - order).min() < max(self.bin, 0.002))

    def whole(self, order: float, reach: float) -> float:
        """Return a line's power, with any that a wandering slip has spread as far as `reach`."""
        centre, steps = self._index(order), round(reach * self._one)
        peak, noise = self.power[centre], self._noise[centre]
        total = peak
        for side in (self.power[centre + 1 :], self.power[:centre][::-1]):
            hump = side[:steps]
            if (above := hump > STRONGER * peak).any():  # The hump ends in the dip before that.
                stronger = above.argmax()
                hump = hump[: hump[: stronger + 1].argmin()]
            total += hump[np.logical_and.accumulate(hump > max(peak / 100, 3 * noise))].sum()
        return float(max(peak, total / (PADDING * HANN_WIDTH)))

    def direction(self, offset: float) -> float:
        """Return the angle in degrees from the current's phasor to the way that a pair moves it.

        Amplitude modulation gives 0, and phase modulation ± 90.
        """
        lower, upper = self._sides[..., min(self._index(offset), self._one - 1)]
        return math.degrees(np.angle(lower @ upper)) / 2

    def stray(self) -> float:
        """Return the power that is not in the harmonics, the noise, or close to the supply line."""
        orders = np.arange(int(self.top * self._one)) / self._one
        far = np.flatnonzero(np.abs(orders - 1) > NEAR_SUPPLY)
        bins, noise = len(far) / (PADDING * HANN_WIDTH), np.median(self._noise[far])
        # The noise's own sum scatters by the root of its bins, and three times that does not count.
        return float((self.power[far].mean() - noise) * bins - 3 * noise * math.sqrt(bins))

    def about(self, harmonic: int, span: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the orders and power about a harmonic, with its own line put back for drawing."""
        index = np.arange(self._index(harmonic - span), self._index(min(harmonic + span, self.top)))
        bins = index / PADDING - harmonic * self.cycles
        hann = np.sinc(bins) + (np.sinc(bins - 1) + np.sinc(bins + 1)) / 2
        line = self.harmonics[harmonic] * hann**2 * (np.abs(bins) < 2)
        return index / self._one, self.power[index] + line

    def sides(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return offsets from the supply line, and the power that far below it and above it."""
        one = self._one
        return np.arange(one) / one, self.power[one:0:-1], self.power[one : 2 * one]

    def peaks(self, power: np.ndarray, least: np.ndarray | float) -> np.ndarray:
        """Return where `power` peaks above `least`. A sidelobe has a higher one a bin away."""
        return find_peaks(np.sqrt(power), np.sqrt(least), PADDING + 2)[0] / self._one

    def _index(self, order: float) -> int:
        return min(abs(round(order * self._one)), len(self.power) - 1)

    def _floor(self, averages: int) -> np.ndarray:
        # The noise rises towards the supply line, so one block is centred on that.
        block, last = PADDING * FLOOR_BINS, int(self.top * self._one)
        first = max(self._one - block // 2, 0) % block
        floor = noise_floor(np.sqrt(self.power[first:last]), block, averages) ** 2
        return np.pad(floor, (first, len(self.power) - last), "edge").clip(DEEPEST)
