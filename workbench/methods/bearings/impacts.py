"""Repeated impacts in the envelope spectra: at which order they come, and how deep they are."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.channels import MAINS_HZ
from workbench.errors import WorkbenchError
from workbench.methods.bearings.settings import Orders, Settings
from workbench.methods.bearings.shaft import HARMONICS, NOISE_DB, SEEN_DB, SLIP, SPEED_ERROR, Shaft
from workbench.recording import Recording
from workbench.signals.lines import Family, Lines
from workbench.signals.spectra import envelope_spectra

__all__ = ["View", "bands_for", "impacts_of", "view_of"]

FRAME_TURNS = 100  # Longer records are averaged, so that a level does not grow with their length.
RINGING_HZ = 1000  # Impacts ring a housing above this frequency.
# A band spans this many fault frequencies, to hold three harmonics either side of a resonance.
NARROWEST_BAND = 6
FEWER_DB = 6  # Two lines stand for three if they are this much stronger.
# These take in the races of bearings of 6 to 35 balls, and a harmonic of anything slower.
OTHER_ORDERS = (2, 20)
FASTEST_HZ = 600  # With the speed in doubt, impacts are sought up to this rate.
# Sidebands this far under their lines are a swell of a third, and of a quarter.
SWELLING_DB, STEADY_DB = 15, 18
HUM = tuple(2 * mains for mains in MAINS_HZ)  # A motor's iron hums at twice its supply's frequency.


class View(NamedTuple):
    """Spectra of the squared envelope over its mean, with a row for each sensor in each band."""

    lines: Lines
    depths: np.ndarray  # the depth of modulation in each bin

    def depth(self, hz: float, ignore: Sequence[float], spread: float = SLIP / 4) -> np.ndarray:
        """Return each row's depth at this frequency: its first five harmonics, in quadrature.

        Each takes in the bins within the share `spread` of it, less the noise in them. A harmonic
        on a multiple of what is to be ignored is left out.
        """
        step, harmonics = self.lines.step, hz * HARMONICS
        harmonics = harmonics[~self.lines.on_multiple(harmonics, ignore), None]
        reach = np.maximum(1.5 * step, harmonics * spread)
        near = np.ceil((harmonics - reach) / step) + np.arange(2 * reach.max(initial=0) / step + 1)
        near = near[(near * step < harmonics + reach) & (near < self.depths.shape[1])]
        near = near[~self.lines.on_multiple(near * step, ignore)].astype(int)
        db, depths = self.lines.db[:, near], self.depths[:, near]
        power = (depths**2 * (1 - 10 ** (-db / 10)) * (db > NOISE_DB)).sum(axis=1)
        return np.sqrt(power / 1.5)  # A Hann window spreads a line's power over 1.5 bins.

    def recurrence(self, shaft_hz: float) -> tuple[float, float]:
        """Return the depth of impacts that recur at any race's order: in all, and only for a while.

        The envelope's autocovariance at their period is half their depth squared. It compares each
        impact only with the next, so it shows those whose lines a changing speed has smeared. Five
        turns later they are out of step, while steady lines and chance are as strong as before.
        """
        bins = self.depths.shape[1]
        covariance = (
            np.fft.irfft(np.square(self.depths, dtype=np.float32) / 1.5, 2 * bins) * bins / 2
        )
        turn = 2 * bins * self.lines.step / shaft_hz
        # What has not died away since the last impact is slow change, and no recurrence.
        covariance = covariance[:, : round(7 * turn)]
        covariance -= np.minimum.accumulate(covariance, axis=1).clip(0)
        soon, later = (
            covariance[:, round(first * turn) : round(last * turn)].max(axis=1)
            for first, last in ((1 / OTHER_ORDERS[1], 1 / OTHER_ORDERS[0]), (5, 7))
        )
        return np.sqrt(2 * max(soon.max(), 0)), np.sqrt(2 * max((soon - later).max(), 0))


def bands_for(rate: float, fastest_hz: float, settings: Settings) -> list[tuple[float, float]]:
    """Return the user's band, or else nearly the whole spectrum and then its falling octaves."""
    top = rate / 2
    if settings.band_low or settings.band_high:
        low, high = settings.band_low, min(settings.band_high or top, top)
        if high - low < NARROWEST_BAND * fastest_hz:
            raise WorkbenchError(
                f"The band of {low:g} to {high:g} Hz is too narrow for this bearing's lines; give "
                f"one that is {NARROWEST_BAND * fastest_hz:.0f} Hz wide, under {top:g} Hz."
            )
        return [(low, high)]
    lows = top / 2.0 ** np.arange(1, 8)
    lowest = max(RINGING_HZ, NARROWEST_BAND * fastest_hz)
    return [(top / 16, top), *((low, 2 * low) for low in lows[lows >= lowest])]


def view_of(
    signal: Recording, bands: list[tuple[float, float]], shaft_hz: float, *, whiten: bool
) -> View:
    """Return the envelope spectra in these bands, with bins a hundredth of an order apart."""
    step = max(shaft_hz / FRAME_TURNS, signal.require_rate() / len(signal))
    spectra = envelope_spectra(signal, bands, whiten=whiten, depth=True, resolution_hz=step)
    top = (1 + SPEED_ERROR) * HARMONICS[-1] * max(OTHER_ORDERS[1] * shaft_hz, FASTEST_HZ)
    lines = Lines.stack([each.lines(top) for each in spectra])
    names = [f"{name}, {a:.0f} to {b:.0f} Hz" for a, b in bands for name in signal.channels]
    depths = np.zeros(lines.db.shape)
    for row, amplitude in zip(depths, (a for s in spectra for a in s.amplitude), strict=True):
        row[: len(amplitude)] = amplitude[: len(row)]
    return View(lines._replace(channels=tuple(names)), depths)


def impacts_of(views: dict[str, View], orders: Orders, shaft: Shaft) -> dict[str, Any]:
    """Return the features of each part's lines, and of three kinds of lines that name none.

    Those are the strongest `other` family, one that is `hidden` on the harmonics of the shaft or
    of hum, and a `lone` line. A name that ends in `_plain` is of the signal with its tones in.
    """
    ignore = [*shaft.sources, *HUM]
    known, whitened, values = orders.bpfo and orders.bpfi, views[""].lines, {}

    def search(lines: Lines, low: float, high: float, **options: Any) -> Family:
        options.setdefault("ignore", ignore)
        middle, within = (low + high) / 2 * shaft.hz, (high - low) / (high + low)
        return lines.family(middle, within, **options)

    def add(name: str, family: Family, *options: Any) -> None:
        depths = [view.depth(family.hz, *(options or [ignore])) for view in views.values()]
        view, rows = max(zip(views.values(), depths, strict=True), key=lambda pair: pair[1].max())
        spacing = orders.ftf * shaft.hz if name == "ball" else shaft.hz
        found = {"db": family.db, "depth": rows.max(), "order": family.hz / shaft.hz}
        found["sidebands"] = _sidebands(view.lines, family.hz, spacing)
        found["harmonics"] = ", ".join(map(str, 1 + np.flatnonzero(family.harmonics_db >= SEEN_DB)))
        found["source"] = view.lines.channels[rows.argmax()]
        values.update({f"{name}_{what}": value for what, value in found.items()})

    # With the speed only as given, the lines may be further from their orders.
    within = SLIP if shaft.sources == (shaft.hz,) else 2 * SLIP
    spans = {part: (k * (1 - within), k * (1 + within)) for part, k in orders.strikes().items()}
    hidden, either = [], _merged(Lines.stack([view.lines for view in views.values()]))
    for part, span in spans.items():
        if part == "cage":  # A belt or a gear swells smoothly, and only impacts give all five.
            add(part, search(whitened, *span, needed=len(HARMONICS)))
            continue
        add(part, search(whitened, *span, fewer_db=FEWER_DB))
        if part != "ball":  # Three evenly spaced tones beat in two lines, so two will not do here.
            add(f"{part}_plain", search(views["_plain"].lines, *span))
        # Vanes strike at a harmonic of the shaft too, but do not swell in each turn.
        covered = search(either, *span, ignore=())
        if part != "inner" or _sidebands(either, covered.hz, shaft.hz):
            hidden.append(covered)

    # Balls that slip a lot leave one broad line. A strong line's skirt must not pass for that.
    hz = np.arange(whitened.db.shape[1]) * whitened.step
    apart = whitened._replace(db=_merged(whitened).db * ~whitened.on_multiple(hz, ignore, spread=2))
    strongest = search(apart, *OTHER_ORDERS, harmonics=1)
    (recurring, smeared), (_, with_tones) = (view.recurrence(shaft.hz) for view in views.values())
    values |= {"recurring": recurring, "smeared": max(smeared, with_tones)}
    if known:
        lone = [search(apart, *spans[race], harmonics=1) for race in ("outer", "inner")]
        add("lone", max(lone, key=lambda each: each.db), ignore, SLIP)

    fastest = max(OTHER_ORDERS[1], 0 if shaft.confirmed else FASTEST_HZ / shaft.hz)
    searched = [""] if known else list(views)
    for name in searched:
        view, fewer_db = views[name], np.inf if name else FEWER_DB
        lines = _merged(view.lines)
        families = [
            search(lines, OTHER_ORDERS[0], fastest, fewer_db=fewer_db),
            lines.family(strongest.hz, SLIP / 4, ignore=ignore, fewer_db=fewer_db),
        ]
        family = max(families, key=lambda f: (f.db >= SEEN_DB) * view.depth(f.hz, ignore).max())
        add(f"other{name}", _fundamental(view, family, ignore))
    if not (known and shaft.certain):  # Then a race's order may be any of the shaft's harmonics.
        hidden.append(search(_merged(whitened), *OTHER_ORDERS, ignore=HUM, needed=2))
    if hidden := [each for each in hidden if whitened.on_multiple(np.array(each.hz), ignore)]:
        add("hidden", max(hidden, key=lambda each: each.db), ())
    return values


def _merged(lines: Lines) -> Lines:
    return lines._replace(db=lines.db.max(axis=0, keepdims=True))


def _sidebands(lines: Lines, hz: float, spacing: float) -> float:
    """Return 1 if the impacts swell at this frequency, 0 if not, or NaN if that is unclear.

    Impacts on a part that passes through the load do.
    """
    places = np.add.outer([0, -spacing, spacing], hz * HARMONICS[:2])
    carriers, below, above = lines.at(places).max(axis=0).mean(axis=1)
    sides = (below + above) / 2
    if spacing and sides >= max(carriers - SWELLING_DB, NOISE_DB):
        return 1
    return 0 if spacing and sides < carriers - STEADY_DB else np.nan


def _fundamental(view: View, family: Family, ignore: Sequence[float]) -> Family:
    """Return the family of which this one is every second to fifth line, or else this one."""
    lines = _merged(view.lines)
    if np.sort(family.harmonics_db[::2])[-2] < SEEN_DB <= family.db:  # It is half of the true one.
        return lines.family(2 * family.hz, SLIP / 10, ignore=ignore, fewer_db=FEWER_DB)
    depth, between = view.depth(family.hz, ignore).max(), [*ignore, family.hz]
    for times in HARMONICS[:0:-1]:
        lower = lines.family(family.hz / times, 0, ignore=between)
        if lower.db >= SEEN_DB and view.depth(lower.hz, between).max() > 0.75 * depth:
            return lines.family(lower.hz, 0, ignore=ignore)
    return family
