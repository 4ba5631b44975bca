"""What the viewer shows, as calls of the public tools, and those same calls as text."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from workbench.channels import resolve, shaft_channels
from workbench.errors import WorkbenchError, check_choice
from workbench.methods.bearings.settings import PARTS, Orders
from workbench.methods.rotor_bars.pairs import slip_from_speed
from workbench.plots.signals import MOST_PANELS, plot_spectra
from workbench.signals.kurtogram import kurtogram
from workbench.signals.orders import order_track
from workbench.signals.spectra import envelope_spectrum, spectrogram, spectrum

__all__ = ["AXES", "PANELS", "Made", "Scene"]

AXES = ("Hz", "cpm", "orders")
PANELS = ("spectrum", "envelope")
Band = tuple[float, float] | None
# A longer view is sampled by frames that are spread over it, and hold this many samples in all.
SAMPLES = 2**18
# A spectrum's frames have the first length, and up to the second when zoomed in on a few hertz.
FRAME, LONGEST_FRAME = 2**16, 2**21
BINS = 400  # A zoomed spectrum has at least this many, if the signal is long enough.
SPECTROGRAM_FRAMES = 600
MOST_CURVES = 60
SNAP_DB = 6  # A cursor snaps to a peak that stands this far over the noise.


class Made(NamedTuple):
    """A value, and the code that gives it. A recording comes with its speed in rpm, or 0."""

    value: Any
    code: str
    speed: float = 0.0


@dataclass
class Scene:
    """Recordings and how they are looked at. Zero, "" and None leave a choice open.

    Parameters
    ----------
    channel
        The one to show of each recording. By default, all of a lone one, or else the first.
    unit, assume, low, high
        What to convert to, such as "mm/s", the unit of a file that states none, and the band to
        keep, in Hz.
    axis, db, stacked
        "Hz", "cpm" or "orders"; levels in dB; and a waterfall in place of an overlay.
    resolution_hz, window
        As `spectrum` takes them. By default, the resolution follows the zoom.
    envelope_low, envelope_high
        The band that is demodulated, in Hz. By default it is the kurtogram's.
    speed, bearing, teeth, supply
        With a speed in rpm, mark a bearing's orders (bpfo, bpfi, bsf and ftf), the mesh of this
        shaft's teeth with the next one's, or the rotor's sidebands about a supply in Hz.
    seconds
        The range of time that is analysed.
    """

    sources: Sequence[Made]
    channel: str = ""
    unit: str = ""
    assume: str = ""
    low: float = 0.0
    high: float = 0.0
    axis: str = "Hz"
    db: bool = True
    stacked: bool = False
    resolution_hz: float = 0.0
    window: str = "hann"
    envelope_low: float = 0.0
    envelope_high: float = 0.0
    speed: float = 0.0
    bearing: Sequence[float] = ()
    teeth: Sequence[float] = ()
    supply: float = 0.0
    seconds: Band = None
    # Each panel's zoom, and its cursor with any second one, in the spectra's own `hz`.
    zooms: dict[str, Band] = field(default_factory=dict)
    cursors: dict[str, list[float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("axis", self.axis, AXES)
        for name in ("bearing", "teeth"):
            if isinstance(given := getattr(self, name), str):
                raise WorkbenchError(f"{name} is {given!r}; give numbers, as in (3.585, 5.415).")
            setattr(self, name, tuple(np.ravel(given).tolist()))
        self._used: dict[Any, Any] = {}
        self._before: dict[Any, Any] = {}

    def renew(self) -> None:
        """Begin another view. What the last one worked out is kept if this one uses it too."""
        self._before, self._used = self._used, {}

    def signals(self) -> list[Made]:
        """Return each channel that is shown, whole, filtered and converted.

        Where orders are tracked, the shaft's channel comes after it. A long history is thinned.
        """
        chosen = []
        for source in self.sources:
            names, shafts = source.value.channels, shaft_channels(source.value)
            shown: Sequence[str] = [name for name in names if name not in shafts] or names
            if self.channel:
                shown = []
                with suppress(WorkbenchError):  # Another recording may have it.
                    shown = resolve(source.value, self.channel)
            if len(self.sources) > 1:
                shown = shown[:1]
            for name in shown:
                tracked = self.axis == "orders" and shafts and name not in shafts and not self.speed
                chosen.append((source, (name, shafts[0]) if tracked else name))
        if not chosen:
            check_choice("channel", self.channel, self.sources[0].value.channels)
        if self.stacked:
            step = math.ceil(len(chosen) / MOST_CURVES)
            chosen = chosen[(len(chosen) - 1) % step :: step]  # The newest is always kept.
        else:
            chosen = chosen[:MOST_PANELS]
        signals = []
        for source, names in chosen:
            made = self._call(source, "__getitem__", names)._replace(
                speed=self.speed or source.speed
            )
            if self.low or self.high:
                made = self._call(made, "filter", self.low or None, self.high or None)
            if self.unit:
                made = self._call(made, "to", self.unit, assume=self.assume or None)
            signals.append(made)
        return signals

    def parts(self) -> list[Made]:
        """Return the signals within the time zoom. One that has ended by then is left out."""
        if not self.seconds:
            return self.signals()
        signals = self.signals()
        lasting = [each for each in signals if each.value.duration > self.seconds[0]] or signals
        return [self._call(each, "between", *self.seconds) for each in lasting]

    def spectra(self, panel: str) -> list[Made]:
        """Return the spectra of one of the `PANELS`. Their code calls each signal `part`."""
        parts = self.parts()
        if panel == "envelope" and not (self.envelope_low or self.envelope_high):
            self.envelope_low, self.envelope_high = self.best_band()
        return [self._spectrum(part._replace(code="part"), panel, len(parts)) for part in parts]

    def spectrogram(self) -> Made:
        """Return the last channel's spectrogram, within the spectrum's zoom."""
        part = self._alone(self.parts()[-1]._replace(code="parts[-1]"))
        zoom = None if self.axis == "orders" else self.zooms.get("spectrum")
        many = len(part.value) > SAMPLES
        options = {
            "band_hz": zoom,
            "window": self.window,
            "averages": SPECTROGRAM_FRAMES if many else None,
        }
        return self._call(part, spectrogram, **options)

    def best_band(self) -> tuple[float, float]:
        """Return the kurtogram's band at the start of the view, wide enough for some harmonics."""
        slowest = min(self.parts()[::-1], key=lambda each: each.value.require_rate())
        part = self._alone(slowest).value.rows(0, SAMPLES)
        low, high = part.require_rate() / 32, part.require_rate() / 2
        with suppress(WorkbenchError):  # A view may be too short for a kurtogram.
            low, high = kurtogram(part, narrowest_hz=part.require_rate() / 16).band_hz
        return _rounded(low), _rounded(high)

    def marks(self, panel: str) -> list[tuple[float, str]]:
        """Return the place and the name of each of the machine's own lines."""
        speed, orders = self.parts()[-1].speed, []
        if not speed:
            return []
        for part, order in Orders(*[*self.bearing, 0, 0, 0, 0][:4]).strikes().items():
            orders += [(order, PARTS[part]), (2 * order, ""), (3 * order, "")]
        if self.teeth:
            teeth, wheel = [*self.teeth, 0][:2]
            orders += [(1, "shaft"), (teeth, "mesh"), (2 * teeth, ""), (3 * teeth, "")]
            if wheel:
                orders.append((teeth / wheel, "next shaft"))
        if (
            self.supply
            and panel == "spectrum"
            and (motor := slip_from_speed(speed, self.supply, None))
        ):
            for k in (-4, -2, 2, 4):
                orders.append(((1 + k * motor[0]) * self.supply * 60 / speed, f"(1{k:+}s)f"))
        scale = 1 if self.axis == "orders" else speed / 60
        return [(_rounded(scale * order), name) for order, name in orders]

    def peaks(self, panel: str) -> Any:
        """Return the table of the last channel's peaks within the zoom, highest first."""
        peaks = self._call(self.spectra(panel)[-1], "peaks").value
        return peaks[peaks["hz"].between(*self.zooms.get(panel) or (0, math.inf))]

    def point_at(self, panel: str, hz: float, reach: float) -> None:
        """Put the next cursor on the highest peak within reach, or clear both if there is none."""
        tables = [self._call(each, "peaks", SNAP_DB).value for each in self.spectra(panel)]
        peaks = np.vstack([table[["amplitude", "hz"]] for table in tables])
        near = sorted(peaks[np.abs(peaks[:, 1] - hz) <= reach].tolist())
        first = self.cursors[panel] if len(self.cursors.get(panel, [])) == 1 else []
        found = [_rounded(hz) for _, hz in near if _rounded(hz) not in first]
        self.cursors[panel] = [*first, found[-1]] if found else []

    def cursor_lines(self, panel: str) -> list[float]:
        """Return the cursor's harmonics or, with a second cursor, sidebands at that spacing."""
        first, *second = self.cursors.get(panel) or [math.nan]
        lines = (
            first + (second[0] - first) * np.arange(-3, 4) if second else first * np.arange(1, 11)
        )
        return [_rounded(hz) for hz in lines if hz > 0]

    def figures(self) -> list[Any]:
        """Return the four panels as figures that need no kernel, and that can be saved."""
        waves = [
            self._alone(part).value.plot() for part in self.parts()[-1 if self.stacked else 0 :]
        ]
        spectra = [
            plot_spectra([each.value for each in self.spectra(panel)], **self._drawing(panel))
            for panel in PANELS
        ]
        return [reduce(mul, waves), *spectra, self.spectrogram().value.plot()]

    def code(self) -> str:
        """Return the Python that draws the spectra and the spectrogram as they are shown."""
        lines = ["parts = [", *(f"    {part.code}," for part in self.parts()), "]"]
        for panel in PANELS:
            calls = [each.code for each in self.spectra(panel)]
            each = (call.replace("part", f"parts[{at}]", 1) for at, call in enumerate(calls))
            listed = f"{calls[0]} for part in parts" if len(set(calls)) == 1 else ", ".join(each)
            lines.append(f"spectra = [{listed}]")
            lines.append(
                f"{panel} = wb.plot_spectra({_arguments('spectra', (), self._drawing(panel))})"
            )
        return "\n".join([*lines, f"spectrogram = {self.spectrogram().code}.plot()"])

    def _drawing(self, panel: str) -> dict[str, Any]:
        marks = [*self.cursor_lines(panel), *(place for place, _ in self.marks(panel))]
        options = {"band_hz": self.zooms.get(panel), "mark_hz": marks, "db": self.db}
        options |= {"cpm": self.axis == "cpm", "stacked": self.stacked}
        linear = {} if self.db else {"logy": False}
        title = {"title": "Envelope spectrum"} if panel == "envelope" else {}
        return {name: value for name, value in options.items() if value} | linear | title

    def _spectrum(self, part: Made, panel: str, count: int) -> Made:
        channels, band = part.value.channels, (self.envelope_low, self.envelope_high or None)
        if len(channels) > 1:
            if panel == "envelope":
                part = self._call(part, "envelope", band)
            turns = self._call(part, order_track, speed=channels[1])
            return self._call(turns, spectrum, window=self.window)
        rate, zoom = part.value.require_rate(), self.zooms.get(panel)
        # A frame is as long as the zoom needs, as far as the signal allows.
        frame = min(FRAME, SAMPLES // min(count, MOST_PANELS))
        if zoom:
            width = (zoom[1] - zoom[0]) * (part.speed / 60 if self.axis == "orders" else 1)
            frame = min(max(frame, 2 ** math.ceil(math.log2(BINS * rate / width))), LONGEST_FRAME)
        step = self.resolution_hz or rate / frame
        frames = max(int(SAMPLES / count * step / rate), 1)
        options: dict[str, Any] = {}
        if rate / step <= max((b - a for a, b in part.value.stretches()), default=0):
            many = len(part.value) > (frames + 1) * rate / step
            options = {"resolution_hz": step, "averages": frames if many else None}
        if panel == "envelope":
            band = self.envelope_low, min(self.envelope_high or rate, rate / 2)
            found = self._call(part, envelope_spectrum, band_hz=band, **options)
        else:
            found = self._call(part, spectrum, window=self.window, **options)
        return self._call(found, "in_orders", part.speed) if self.axis == "orders" else found

    def _alone(self, part: Made) -> Made:
        names = part.value.channels
        return self._call(part, "__getitem__", names[0]) if len(names) > 1 else part

    def _call(self, made: Made, tool: Any, *values: Any, **options: Any) -> Made:
        """Apply a public function, or a method by its name, and write the call down."""
        options = {name: value for name, value in options.items() if value not in (None, "hann")}
        key = made.value, tool, values, *options.items()
        if key not in self._used:
            function = getattr(type(made.value), tool) if isinstance(tool, str) else tool
            known = key in self._before
            self._used[key] = (
                self._before[key] if known else function(made.value, *values, **options)
            )
        if tool == "__getitem__":
            code = f"{made.code}[{values[0]!r}]"
        elif isinstance(tool, str):
            code = f"{made.code}.{tool}({_arguments('', values, options)})"
        else:
            code = f"wb.{tool.__name__}({_arguments(made.code, values, options)})"
        return Made(self._used[key], code, made.speed)


def _arguments(first: str, values: Sequence[Any], options: dict[str, Any]) -> str:
    named = (f"{name}={value!r}" for name, value in options.items())
    return ", ".join(filter(None, [first, *map(repr, values), *named]))


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
