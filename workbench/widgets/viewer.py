"""`wb.view`: recordings in linked panels, as on a spectrum analyser."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd
from IPython import get_ipython

from workbench.channels import shaft_channels
from workbench.errors import WorkbenchError, check_choice
from workbench.io.dataset import Dataset, Entry
from workbench.methods.bearings import Settings
from workbench.pages import html_table
from workbench.pipeline import pop_opening
from workbench.plots.analyser import Lines, Picture, stack
from workbench.plots.frontend import headless
from workbench.plots.patches import Canvas
from workbench.plots.scene import AXES, PANELS, Made, Scene
from workbench.plots.signals import (
    MOST_PANELS,
    spectrum_labels,
    spectrum_traces,
    waterfall_ticks,
    waveform_trace,
)
from workbench.signals.orders import shaft_speed
from workbench.widgets._live import on_reload
from workbench.widgets._output import show, show_controls
from workbench.widgets._stale import provenance

__all__ = ["Viewer", "view"]

REACH = 0.008  # A click snaps to a peak within this share of the panel's width.
PEAKS = 8
TITLES = {"spectrum": "Spectrum", "envelope": "Envelope spectrum"}
# Each control's label, and what it offers if it is a list.
CONTROLS: dict[str, tuple[str, Any]] = {
    "channel": ("Channel", None),
    "assume": ("If no unit", ["", "g", "m/s²", "mm/s", "in/s", "µm"]),
    "unit": ("Show as", ["", "g", "m/s²", "mm/s", "in/s", "µm", "mil"]),
    "low": ("Keep from (Hz)", None),
    "high": ("Keep to (Hz)", None),
    "db": ("Level", [("linear", False), ("dB", True)]),
    "axis": ("Axis", AXES),
    "stacked": ("Several as", [("overlay", False), ("waterfall", True)]),
    "resolution_hz": ("Step (Hz)", None),
    "window": ("Window", ["hann", "flattop", "blackmanharris", "boxcar"]),
    "envelope_low": ("Envelope from", None),
    "envelope_high": ("Envelope to", None),
    "speed": ("Speed (rpm)", None),
    "bearing": ("Bearing orders", None),
    "teeth": ("Gear teeth", None),
    "supply": ("Motor's supply", None),
}


def view(*recordings: Any, **options: Any) -> "Viewer":
    """Show recordings' waveforms, spectra, envelope spectra and a spectrogram, linked.

    `recordings` are whatever `Dataset.open` takes, and `options` are its own, such as `rate`, or
    the starting values of the controls, as `Scene` lists them. Make it the last line of a cell,
    or pass it to `display`. Drag in a panel to zoom, and click on a peak for a cursor.
    """
    speed, opening = options.pop("speed", None), pop_opening(options)
    for name in options:
        check_choice("option", name, [*CONTROLS, "seconds"])
    entries = Dataset.open(
        [entry for each in recordings for entry in Dataset.open(each, **opening)]
    )
    options.setdefault("stacked", len(entries) > MOST_PANELS)
    options.setdefault(
        "bearing", tuple(filter(None, Settings().with_facts(entries[-1].facts).orders))
    )
    sources = [_source(entry, at) for at, entry in enumerate(entries)]
    return Viewer(Scene(sources, speed=speed or 0.0, **options))


class Viewer:
    """The panels and their controls. `scene` is what they show, and has `code` and `figures`."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        scene.spectra("spectrum")  # so that a mistake is raised here

    def _ipython_display_(self) -> None:
        if headless():
            show(*self.scene.figures())
            return
        provenance().mark_cell()
        self._status = widgets.Label().add_class("workbench-status")
        self._peaks = [widgets.HTML().add_class("jp-RenderedHTMLCommon") for _ in PANELS]
        self._code = widgets.HTML().add_class("workbench-code")
        self._controls = {name: self._control(name) for name in CONTROLS}
        button = widgets.Button(description="Kurtogram's band", tooltip="Demodulate where it rings")
        button.on_click(lambda _: self._change(envelope_low=0.0, envelope_high=0.0))
        out = widgets.Button(description="Zoom out", tooltip="Show all times and frequencies")
        out.on_click(lambda _: self._change(seconds=None, zooms={}))
        self._box = widgets.VBox()
        self._build()
        on_reload(self._box, self._build)
        wrapped = {"flex_flow": "row wrap"}
        rows = [widgets.HBox([*self._controls.values(), button, out], layout=wrapped), self._status]
        rows += [self._box, widgets.HBox(self._peaks, layout=wrapped), self._code]
        show_controls(widgets.VBox(rows).add_class("workbench-viewer"))

    def _control(self, name: str) -> widgets.Widget:
        (label, choices), value = CONTROLS[name], getattr(self.scene, name)
        look = {
            "description": label,
            "style": {"description_width": "7.5em"},
            "layout": {"width": "16em"},
        }
        read: Callable[[Any], Any] = lambda typed: typed  # noqa: E731
        if name == "channel":
            choices = ["", *dict.fromkeys(n for s in self.scene.sources for n in s.value.channels)]
        if choices:
            extra = [value] if isinstance(value, str) and value not in choices else []
            control = widgets.Dropdown(options=[*choices, *extra], value=value, **look)
        elif name in ("bearing", "teeth"):
            hint, read = {"bearing": "3.585 5.415", "teeth": "23 58"}[name], _numbers
            text = " ".join(f"{number:.5g}" for number in value)
            control = widgets.Text(text, placeholder=hint, continuous_update=False, **look)
        else:
            control = widgets.FloatText(value, **look)

        def changed(change: Any) -> None:
            if (new := read(change.new)) != getattr(self.scene, name):
                if name == "axis" and "orders" in (change.old, new):
                    self.scene.zooms, self.scene.cursors = {}, {}
                self._change(**{name: new})

        control.observe(changed, "value")
        return control

    def _build(self) -> None:
        """Make the panels anew, as a reloaded page needs."""
        self._wave = Lines("waveform", {"time (s)": "to_seconds"})
        self._spectra = {name: Lines(name, {"Hz": "to_hz", "order": "to_order"}) for name in PANELS}
        self._picture = Picture(self._wave.plot.x_range)
        self._drawn: dict[str, Any] = {}
        plots = [self._wave.plot, self._picture.plot, *(s.plot for s in self._spectra.values())]
        for plot in plots:
            plot.on_event("rangesupdate", partial(self._zoomed, plot))
            if plot.name in PANELS:
                plot.on_event("tap", partial(self._tapped, plot.name))
        root = stack(plots)
        self._draw()
        self._report()
        self._canvas = Canvas(root)
        self._box.children = [self._canvas]

    def _zoomed(self, plot: Any, event: Any) -> None:
        axis, scale = plot.x_range, self._scale if plot.name in PANELS else 1
        low, high = max(event.x0, 0) / scale, min(event.x1, axis.reset_end) / scale
        whole = high <= low or (low == 0 and event.x1 >= axis.reset_end)
        digits = 3 - math.floor(math.log10(1 if whole else high - low))
        zoom = None if whole else (round(low, digits), round(high, digits))
        if plot.name in PANELS:
            self._change(zooms=self.scene.zooms | {plot.name: zoom})
        else:
            self._change(seconds=zoom)

    def _tapped(self, name: str, event: Any) -> None:
        axis = self._spectra[name].plot.x_range
        low, high = self.scene.zooms.get(name) or (0, axis.reset_end / self._scale)
        self.scene.point_at(name, event.x / self._scale, REACH * (high - low))
        self._change()

    def _change(self, **values: Any) -> None:
        vars(self.scene).update(values)
        with self._canvas.together():
            self._draw()
        self._report()

    @property
    def _scale(self) -> int:
        return 60 if self.scene.axis == "cpm" else 1

    def _draw(self) -> None:
        """Bring each panel up to date. One that cannot be drawn is emptied, and says why."""
        self.scene.renew()
        self._problems: list[str] = []
        with self._explaining(self._wave.plot):
            self._draw_waveforms()
        with self._explaining(self._picture.plot):
            found = self.scene.spectrogram()
            if self._is_new("spectrogram", found.value):
                self._picture.show(found.value, (self.scene.seconds or [0])[0])
                name = found.value.channels[0]
                _name(
                    self._picture.plot, f"Spectrogram of {name}{_sampled(found)}", "Time (s)", "Hz"
                )
        for name, table in zip(PANELS, self._peaks, strict=True):
            with self._explaining(self._spectra[name].plot):
                table.value = self._draw_spectra(name)

    def _report(self) -> None:
        code = "" if self._problems else escape(self.scene.code())
        self._code.value = f'<pre style="line-height:1.3;white-space:pre-wrap">{code}</pre>'
        self._status.value = " ".join(dict.fromkeys(self._problems))
        for name in ("envelope_low", "envelope_high"):
            self._controls[name].value = getattr(self.scene, name)

    @contextmanager
    def _explaining(self, plot: Any) -> Iterator[None]:
        try:
            yield
            plot.visible = True
        except Exception as error:  # A callback's error would reach only the log.
            known = isinstance(error, WorkbenchError)
            self._problems.append(str(error) if known else f"The redraw failed with {error!r}.")
            self._drawn.pop(plot.name, None)
            plot.visible = plot.name == "waveform" and bool(self.scene.seconds)  # to zoom out in

    def _is_new(self, name: str, *inputs: Any) -> bool:
        """Whether a panel was last drawn from anything else."""
        new, self._drawn[name] = self._drawn.get(name) != inputs, inputs
        return new

    def _draw_waveforms(self) -> None:
        scene = self.scene
        signals = [each.value for each in scene.signals()[-1 if scene.stacked else 0 :]]
        if self._is_new("waveform", scene.seconds, *signals):
            traces = [waveform_trace(each[each.channels[0]], scene.seconds) for each in signals]
            self._wave.show(traces, {}, to_seconds=[1] * len(traces))
            units = ", ".join(dict.fromkeys(each.units[0] for each in signals))
            _name(
                self._wave.plot,
                f"Waveform of {traces[0].name}" if len(traces) == 1 else "Waveforms",
                "",
                units,
            )
            _span(self._wave.plot, scene.seconds, max(each.duration for each in signals))

    def _draw_spectra(self, name: str) -> str:
        """Draw one of the spectra with its marks, and return its table of peaks."""
        scene, panel, scale = self.scene, self._spectra[name], self._scale
        made, zoom = scene.spectra(name), scene.zooms.get(name)
        spectra, speeds = (
            [each.value for each in made],
            np.array([each.speed for each in made]) / 60,
        )
        in_orders = scene.axis == "orders"
        if self._is_new(name, zoom, scale, scene.db, scene.stacked, *speeds, *spectra):
            traces = spectrum_traces(spectra, zoom, db=scene.db, stacked=scene.stacked)
            to_hz = speeds if in_orders else np.full(len(made), 1 / scale)
            panel.show(
                [each._replace(x=scale * each.x) for each in traces],
                waterfall_ticks(traces) if scene.stacked else {},
                to_hz=to_hz.tolist(),
                to_order=np.divide(to_hz, speeds, out=0 * speeds, where=speeds > 0).tolist(),
            )
            _span(
                panel.plot,
                zoom and (scale * zoom[0], scale * zoom[1]),
                scale * max(each.hz[-1] for each in spectra),
            )
        panel.mark(
            [(scale * place, text) for place, text in scene.marks(name)],
            [scale * place for place in scene.cursor_lines(name)],
        )
        unit = "orders" if in_orders else scene.axis
        title = (
            f"{TITLES[name]} in steps of {scale * spectra[-1].hz[1]:.3g} {unit}{_sampled(made[-1])}"
        )
        if cursors := scene.cursors.get(name):
            title += f". Cursor at {scale * cursors[0]:.5g} {unit}"
            if speeds[-1] and not in_orders:
                title += f" (order {cursors[0] / speeds[-1]:.3f})"
            if cursors[1:]:
                title += f", with sidebands {scale * np.ptp(cursors):.4g} {unit} apart"
        across, up = spectrum_labels(spectra, db=scene.db, cpm=scale > 1)
        _name(panel.plot, title, across, "" if scene.stacked else up)

        peaks = scene.peaks(name).head(PEAKS)
        hz = peaks["hz"] * (speeds[-1] if in_orders else 1)
        columns = {"Hz": hz, "order": hz / (speeds[-1] or np.nan), "amplitude": peaks["amplitude"]}
        table = pd.DataFrame(columns | {"dB over noise": peaks["over_floor_db"].round()})
        return f"<b>Peaks of the {TITLES[name].lower()}</b>{html_table(table.dropna(axis=1))}"


def _name(plot: Any, title: str, across: str, up: str) -> None:
    plot.title.text, plot.xaxis.axis_label, plot.yaxis.axis_label = title, across, up


def _span(plot: Any, zoom: tuple[float, float] | None, whole: float) -> None:
    start, end = zoom or (0, whole)
    plot.x_range.update(start=start, end=end, reset_start=0, reset_end=whole)


def _sampled(made: Made) -> str:
    frames = re.search(r"averages=(\d+)", made.code)
    return f", from {frames[1]} frames spread over the view" if frames else ""


def _numbers(text: str) -> tuple[float, ...]:
    """Return the numbers in a text, whose decimals may follow commas if spaces part them."""
    decimal = "." not in text and " " in text.strip()
    return tuple(
        map(float, re.findall(r"\d*\.?\d+", re.sub(r",(?=\d)", ".", text) if decimal else text))
    )


def _source(entry: Entry, place: int) -> Made:
    """Load a recording, with its speed and the code that gives it: its path, or its variable."""
    recording = entry.load()
    speed = entry.facts.get("speed") or recording.speed or 0.0
    if not speed and (shafts := shaft_channels(recording)):
        rpm = shaft_speed(recording[shafts[0]].rows(0, 2**20))
        speed = round(float(np.nanmean(rpm)), 1) if np.isfinite(rpm).any() else 0.0
    code, origin = f"recordings[{place}]", entry.file
    if isinstance(entry.source, Path):
        given = {
            "rate": entry.facts.get("rate"),
            "columns": entry.columns,
            "encoding": entry.encoding,
            "resample": entry.resample,
        }
        named = "".join(f", {key}={value!r}" for key, value in given.items() if value)
        code = f"wb.read({str(entry.source)!r}{named})"
    for name, value in getattr(get_ipython(), "user_ns", {}).items():
        if value is entry.source and not name.startswith("_") and code.startswith("rec"):
            code = origin = name
    cut = f".between{tuple(entry.span)}".replace("inf", "1e99") if entry.span else ""
    return Made(replace(recording, origin=origin), code + cut, float(speed))
