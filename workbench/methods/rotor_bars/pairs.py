"""The pairs of lines about the supply, and whether the cage or the load explains each.

A cage's asymmetry adds a field that turns backwards in the rotor. It shows at (1 - 2s)f, through
speed ripple at (1 + 2s)f, and on one side only of the fifth and seventh harmonics. A swinging
load modulates the active current, and both sides of each harmonic alike.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.methods.rotor_bars.settings import (
    HIGHEST_SLIP,
    LIGHTEST_SLIP,
    RESOLVED_BINS,
    SOUND_DB,
    USUAL_SLIP,
    on_mains,
    weakening_db,
)
from workbench.methods.rotor_bars.spectrum import (
    PAIR_OVER_NOISE,
    PEAK_OVER_NOISE,
    OrderSpectrum,
    decibels,
)

__all__ = ["Pair", "SortedPairs", "pair_at", "slip_from_speed", "sort_pairs"]

# Where a slip comes from, and what shows that the cage made a pair.
HARMONICS, SHAFT, SPEED, SHAPE = CAGE_EVIDENCE = ("harmonics", "eccentricity", "speed", "shape")
LOAD, UNEXPLAINED = "load", ""

SOUND = 10 ** (SOUND_DB / 10)  # the most power that a line of a sound cage has
CAGE_LINES = ((5, 2), (5, 3), (7, 3), (7, 4))  # (h, k) of the strong lines (h - 2ks)f
ONE_SIDED = 4.0  # 6 dB: between a swing's equal lines and the cage's 15 dB
CAGE_LINE_SHARE = 0.05  # -13 dB of the sideband; the measured broken rotor has -5 dB
MOST_PAIRS = 16
PEAK_ERROR = 0.1  # With no noise on it, a peak is placed to within this share of a bin.
SLIP_WANDER = 0.05  # how far the slip may move, as a share of itself, in a steady recording
SUSPECT_OVER_NOISE = 8.0  # Noise in two bins sums to this once in 300 tries.
# Any current wanders, with a power that falls as the offset squared. Its peaks stay under this
# many times the median of that trend, which is taken this many bins from the supply line.
LINE_OVER_WANDER, WANDER_BINS = 10.0, (3, 20)

# Of a swing, from the linearized dq equations with a stator resistance of up to 0.16 per unit:
# the lower line leads by up to 55 dB per order of offset and never by 10 dB, and the current
# moves at about the power-factor angle.
SWING_TILT_DB, SWING_TILT_LIMIT_DB = 55.0, 10.0
SWING_DIRECTIONS = (10.0, 80.0)
BALANCED = 3.2  # 5 dB; a cage's pair with a swing's direction nearly always leads by more
PHASE_MODULATION = 75.0  # This angle, in degrees, was tuned on the simulated survey.
# A swing may miss by this share of the stronger line. It was tuned on the simulated survey.
SWING_MISFIT = 0.1

POLE_PAIRS = (1, 2, 3, 4)  # These are tried when the pole count is unknown.
# A hand tachometer errs by this share, and so does a nameplate rounded to 5 rpm.
SPEED_ERROR = 0.003
ROUNDED_SPEED = 0.0004  # the slip that half an rpm makes
OVER_NAMEPLATE = 1.5  # A small motor's nameplate may miss the slip by 30 %, and loads reach 120 %.


@dataclass(frozen=True)
class Pair:
    """The lines at (1 ± 2 × slip)f. Levels are powers against the supply line's."""

    slip: float
    tolerance: float  # how far the slip may be off
    lower: float
    upper: float
    noise: float
    direction: float
    cage: tuple[float, ...]  # the one-sided lines found where a cage at this slip puts them
    echoed: bool  # whether a harmonic has the same pair about it
    foreign: bool  # whether the lower line is alone, and where hum or an alias would be

    @property
    def level(self) -> float:
        """The stronger line. Inertia decides how a fault's current is shared between the two."""
        return max(self.lower, self.upper)

    @property
    def clear(self) -> bool:
        """Whether the pair stands clear of the noise."""
        return self.lower + self.upper > PAIR_OVER_NOISE * self.noise

    @property
    def lopsided(self) -> bool:
        """Whether the lower line leads by more than a swing and the noise together can make it."""
        lower, upper, noise = np.sqrt([self.lower, self.upper, self.noise])
        return lower - noise > (upper + noise) * self._swing_tilt

    @property
    def misfit(self) -> float:
        """The amplitude, beyond the noise, that no swinging load or plain modulation can give.

        The upper line fixes what a swing's lower line would be, and this is the distance to that.
        """
        lower, upper, noise = np.sqrt([self.lower, self.upper, self.noise])
        found = lower * np.exp(2j * math.radians(self.direction))
        direction = math.radians(np.clip(self.direction, *SWING_DIRECTIONS))
        swing = np.clip(lower, upper, upper * self._swing_tilt) * np.exp(2j * direction)
        return min(abs(found - swing), abs(found - upper)) - noise

    @property
    def _swing_tilt(self) -> float:
        return 10 ** (min(SWING_TILT_DB * 2 * self.slip, SWING_TILT_LIMIT_DB) / 20)

    def is_at(self, slip: float, margin: float = 0.0) -> bool:
        """Whether the pair is where a cage would put it, at a slip known to within `margin`."""
        return abs(self.slip - slip) <= self.tolerance + margin


def find_pairs(spectrum: OrderSpectrum) -> list[Pair]:
    """Return the pairs that stand out of the noise and the current's wander, strongest first."""
    offsets, lower, upper = spectrum.sides()
    both, noise = lower + upper, spectrum.noise(1)
    near = slice(*offsets.searchsorted(np.multiply(WANDER_BINS, spectrum.bin)))
    wander = np.median((both * offsets**2)[near]) / np.maximum(offsets, spectrum.bin) ** 2
    peaks = spectrum.peaks(both, np.maximum(SUSPECT_OVER_NOISE * noise, LINE_OVER_WANDER * wander))
    kept = [
        float(offset)
        for offset in peaks[peaks <= 2 * HIGHEST_SLIP]
        if spectrum.at(1 - offset) > max(spectrum.at(1 + offset) / 10, 3 * noise)
    ]
    kept.sort(key=lambda offset: -spectrum.at(1 - offset))
    return [pair_at(spectrum, offset / 2, peaked=True) for offset in kept[:MOST_PAIRS]]


def pair_at(spectrum: OrderSpectrum, slip: float, *, peaked: bool = False) -> Pair:
    """Measure whatever lies where a cage at this slip would put its lines."""
    offset, noise = 2 * slip, spectrum.noise(1)
    reach = max(2 * spectrum.bin, 2 * SLIP_WANDER * offset) if peaked else 0
    lower, upper = (spectrum.whole(1 + side * offset, reach) for side in (-1, 1))
    peak = max(spectrum.at(1 - offset), spectrum.at(1 + offset), noise)
    smear = max(lower, upper, peak) / peak - 1  # in bins, roughly
    tolerance = (PEAK_ERROR + math.sqrt(noise / peak) + smear) * spectrum.bin
    loose = tolerance + PEAK_ERROR * spectrum.bin  # the weaker line's place is in error too
    cage = (_one_sided(spectrum, h, k * offset, k * loose) for h, k in CAGE_LINES)
    return Pair(
        slip=slip,
        tolerance=tolerance / 2,
        lower=lower,
        upper=upper,
        noise=noise,
        direction=spectrum.direction(offset),
        cage=tuple(filter(None, cage)),
        echoed=any(_two_sided(spectrum, h, offset, 2 * loose) for h in (5, 7)),
        foreign=spectrum.is_foreign(1 - offset) and upper < PEAK_OVER_NOISE * noise,
    )


def _one_sided(spectrum: OrderSpectrum, harmonic: int, offset: float, tolerance: float) -> float:
    """Return the power of a clear line this far below a harmonic with no twin above it, or 0."""
    order = spectrum.find(harmonic - offset, tolerance)
    if order is None or (peak := spectrum.at(order)) < PAIR_OVER_NOISE * spectrum.noise(order):
        return 0.0
    above = max(spectrum.line(harmonic + offset, tolerance), spectrum.at(harmonic + offset))
    return spectrum.whole(order, 2 * SLIP_WANDER * offset) if peak > ONE_SIDED * above else 0.0


def _two_sided(spectrum: OrderSpectrum, harmonic: int, offset: float, tolerance: float) -> bool:
    weaker, stronger = sorted(spectrum.line(harmonic + s * offset, tolerance) for s in (-1, 1))
    return ONE_SIDED * weaker > stronger


class Shaft(NamedTuple):
    """Lines at the supply plus and minus `order`, and the slip if that is the rotor's frequency."""

    power: float  # the stronger line's power
    order: float
    slip: float


class Slip(NamedTuple):
    """The likeliest slip and its source. Unless it is `certain`, any up to `high` is possible."""

    value: float  # NaN if nothing gives it
    source: str
    certain: bool
    from_cage: bool  # whether the cage's own lines are among the sources that agree on it
    high: float
    given: float  # the slip at the user's speed, or NaN
    shaft: Shaft | None


def slip_from_speed(speed: float, supply_hz: float, poles: int | None) -> tuple[float, int] | None:
    """Return the slip and the pole pairs, or None if no motor on this supply has that speed."""
    pairs = poles // 2 if poles else int(60 * supply_hz * (1 + SPEED_ERROR) / speed)
    slip = 1 - speed * pairs / (60 * supply_hz)
    return (max(slip, 0.0), pairs) if -SPEED_ERROR <= slip <= HIGHEST_SLIP else None


def find_slip(spectrum: OrderSpectrum, pairs: list[Pair], given: float, pole_pairs: int) -> Slip:
    """Find the slip that the most sources agree on. It is certain only if two of them do.

    A belt's lines pass for eccentricity, and a given speed may be the nameplate's. Those two can
    even agree by chance, so only a slip that the cage itself shows excuses other pairs.
    """
    highest = USUAL_SLIP if math.isnan(given) else OVER_NAMEPLATE * given + SPEED_ERROR
    shafts = _shafts(spectrum, pairs, given, pole_pairs, max(highest, USUAL_SLIP))
    claims = [(_cage_slip(spectrum), HARMONICS)]
    claims += [(shaft.slip, SHAFT) for shaft in shafts if shaft.slip <= highest]
    claims = [claim for claim in [*claims, (given, SPEED)] if not math.isnan(claim[0])]
    distinct = [p for p in pairs if p.clear and not _is_overtone(spectrum, pairs, 2 * p.slip)]
    close = ROUNDED_SPEED + spectrum.bin / 4

    def agreeing(slip: float) -> set[str]:
        sources = {source for other, source in claims if abs(other - slip) < close}
        return sources | {SHAPE for pair in distinct if pair.is_at(slip, close)}

    slip, source = max(
        claims,
        key=lambda claim: (len(agreeing(claim[0])), claim[0] <= highest),
        default=(math.nan, ""),
    )
    shaft = next((shaft for shaft in shafts if abs(shaft.slip - slip) < close), None)
    # With no lines, take what lies in their place, unless noise there could pass for a fault.
    if pole_pairs and source and not shaft and spectrum.noise(1) < SOUND / 2:
        order = (1 - slip) / pole_pairs
        shaft = Shaft(max(spectrum.at(1 - order), spectrum.at(1 + order)), order, slip)
    sources = agreeing(slip)
    return Slip(
        slip, source, len(sources) > 1, bool(sources - {SHAFT, SPEED}), highest, given, shaft
    )


def _shafts(
    spectrum: OrderSpectrum, pairs: list[Pair], given: float, pole_pairs: int, highest: float
) -> list[Shaft]:
    """Return all that may be eccentricity lines, at f ± f(1 - s) / p for p pole pairs.

    The strongest come first.
    """
    found, orders = [], spectrum.lines - 1
    # Twice the rotor's frequency gives the same slip as a motor with half the poles.
    tried = {pole_pairs, pole_pairs // math.gcd(pole_pairs, 2)} if pole_pairs else POLE_PAIRS
    for p in tried:
        for order in orders[(orders > (1 - highest) / p) & (orders < 1 / p)].tolist():
            slip = 1 - p * order
            lines = {at: spectrum.line(at, spectrum.bin / 2) for at in (1 - order, 1 + order)}
            power = max(lines.values())
            clear = any(line > PAIR_OVER_NOISE * spectrum.noise(at) for at, line in lines.items())
            # A clamp may not pass a two-pole motor's lower line, at sf.
            paired = all(lines.values()) or (p == 1 and not spectrum.is_foreign(1 + order))
            # At a high slip, the cage's own pair lies where a slow rotor's lines would.
            sidebands = abs(order / 2 - given) < abs(slip - given)
            sidebands |= not pole_pairs and p > 2 and power > SOUND
            if clear and paired and not sidebands and not _is_overtone(spectrum, pairs, order):
                found.append(Shaft(power, order, slip))
    return sorted(found, reverse=True)


def _cage_slip(spectrum: OrderSpectrum) -> float:
    """Return the slip that (5 - 4s)f and (5 - 6s)f, or (7 - 6s)f and (7 - 8s)f, agree on, or NaN.

    A sound cage is never quite even, so it may show them too, faintly.
    """
    found, lines, close = [], spectrum.lines, spectrum.bin / 2
    for harmonic, k in ((5, 2), (7, 3)):
        offsets = harmonic - lines
        for offset in offsets[(offsets > 2 * k * spectrum.bin) & (offsets < 2 * k * HIGHEST_SLIP)]:
            first = _one_sided(spectrum, harmonic, offset, close)
            second = first and _one_sided(spectrum, harmonic, offset * (k + 1) / k, close)
            if second:
                found.append((min(first, second), float(offset / (2 * k))))
    return max(found)[1] if found else math.nan


def _is_overtone(spectrum: OrderSpectrum, pairs: list[Pair], offset: float) -> bool:
    """Whether a stronger pair explains the lines: as its multiple, or about the second harmonic."""
    power = max(spectrum.at(1 - offset), spectrum.at(1 + offset))
    for pair in pairs:
        places = [2 * k * pair.slip for k in range(2, 7)]
        if spectrum.harmonics[2] > power:
            places.append(1 - 2 * pair.slip)
        if pair.level > 2 * power and any(abs(offset - at) < spectrum.bin / 2 for at in places):
            return True
    return False


class SortedPairs(NamedTuple):
    """What a spectrum says of the cage."""

    slip: Slip
    cage: Pair | None  # the sidebands, however faint; None if the slip is unknown
    evidence: str  # what shows that the cage made them, or "" if the load or the noise may have
    suspect: Pair | None  # the other pair that is nearest to an alarm, of those left unexplained
    load: Pair | None  # the strongest that the load explains


def sort_pairs(spectrum: OrderSpectrum, hz: float, given: float, pole_pairs: int) -> SortedPairs:
    """Explain each pair. `given` is the slip that the user's speed implies, or NaN."""
    pairs = find_pairs(spectrum)
    slip, margin = find_slip(spectrum, pairs, given, pole_pairs), spectrum.bin / 2
    if slip.shaft:
        pairs = [pair for pair in pairs if not pair.is_at(slip.shaft.order / 2, margin)]
    here = next(
        (pair for pair in pairs if pair.is_at(slip.value, ROUNDED_SPEED + margin / 4)), None
    )
    if slip.source and not here:
        pairs.append(here := pair_at(spectrum, slip.value))
    causes = {pair: _explain(pair, pair is here, slip, pairs, spectrum, hz) for pair in pairs}
    cage = max(
        (p for p in pairs if causes[p] in CAGE_EVIDENCE), key=lambda p: p.level, default=here
    )
    suspect = max(
        (pair for pair in pairs if pair is not cage and causes[pair] != LOAD),
        key=lambda pair: decibels(pair.level) + weakening_db(pair.slip, given, hz),
        default=None,
    )
    loads = (pair for pair in pairs if causes[pair] == LOAD)
    load = next((pair for pair in loads if not _is_overtone(spectrum, pairs, 2 * pair.slip)), None)
    return SortedPairs(slip, cage, causes[cage] if cage else "", suspect, load)


def _explain(
    pair: Pair, at_slip: bool, slip: Slip, pairs: list[Pair], spectrum: OrderSpectrum, hz: float
) -> str:
    """Return the first that fits: the evidence for the cage, `LOAD` or `UNEXPLAINED`."""
    resolved = 2 * pair.slip >= RESOLVED_BINS * spectrum.bin
    # Following the supply's phase puts an echo of any slow pair about the harmonics.
    echoed = pair.echoed and resolved and pair.slip >= LIGHTEST_SLIP
    balanced = pair.lower < BALANCED * pair.upper
    allowed = SWING_MISFIT * math.sqrt(pair.level)
    if pair.echoed or (at_slip and slip.source == HARMONICS):
        allowed = max(allowed, 2 * math.sqrt(SOUND))  # a sound cage's pair may lie under a swing's
    swing = pair.misfit <= allowed or _is_overtone(spectrum, pairs, 2 * pair.slip)
    # A field-oriented drive's frequency follows the rotor, so any speed ripple moves its phase.
    followed = not on_mains(hz) and balanced and abs(pair.direction) > PHASE_MODULATION
    unlike_swing = pair.clear and resolved and not (swing or followed or pair.foreign)
    possible = not slip.certain and slip.source in ("", SPEED) and pair.slip <= slip.high

    accounted = max(pair.cage, default=0) >= min(CAGE_LINE_SHARE * pair.level, SOUND)
    placed = len(pair.cage) > 1 or at_slip or (unlike_swing and possible)
    if pair.clear and resolved and accounted and placed:
        return HARMONICS
    if unlike_swing and at_slip:
        return slip.source
    if unlike_swing and pair.is_at(slip.given, ROUNDED_SPEED):
        return SPEED
    # A drive's controller gives a swing any shape, so there a pair must lie at the slip.
    if unlike_swing and possible and on_mains(hz) and not echoed:
        return slip.source or (SHAPE if pair.lopsided else UNEXPLAINED)
    if at_slip or pair.is_at(slip.value, spectrum.bin):  # it may add to the cage's, or cancel it
        return UNEXPLAINED
    if slip.certain and slip.from_cage:
        return LOAD if swing or (echoed and not pair.lopsided) else UNEXPLAINED
    return LOAD if swing and (echoed or (balanced and pair.slip > slip.high)) else UNEXPLAINED
