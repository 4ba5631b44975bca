"""The recorder's parts: its two forms, the live view of each sensor, and the list of takes."""

import json
import math
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd
from traitlets import TraitError

from workbench.capture import SOURCES, Channel, Simulator, Source, open_source
from workbench.capture.folder import read_facts
from workbench.capture.monitor import Monitor
from workbench.capture.plan import Plan
from workbench.errors import WorkbenchError, check_choice
from workbench.io.manifest import NUMBER_COLUMNS
from workbench.methods import NAMES, get_method
from workbench.pages import COLOURS, SERIES, html_table
from workbench.plots.html import as_html
from workbench.plots.live import LivePlots
from workbench.plots.patches import Canvas
from workbench.support.files import write_text
from workbench.verdicts import GRADES, SEVERE

CLIPPING = 0.99  # An input clips from this share of its full scale.
PATIENCE = 3.0  # seconds after which a frame is sent although the last was not drawn

VIRTUAL_DRIVE = "virtual drive"
# For each source that has an address, what to type there.
_ADDRESSES = {
    "replay": "the file to play",
    "modbus": "tcp://HOST:PORT or a serial port",
    "audio": "empty for the default input",
    "scope": "tcp://HOST:PORT or a VISA name",
}
# For each source that takes a profile, the shipped ones that suit it.
_PROFILES = {
    "modbus": ("drive",),
    "audio": ("sensors",),
    "scope": ("sensors", "rigol", "keysight", "tektronix"),
}
ALL_TAKES = "all takes"


def field(kind: type, label: str, width: int, **options: object) -> widgets.Widget:
    """Return a labelled control, `width` em wide or as wide as the page allows."""
    layout = {"width": f"min({width}em, 100%)"}
    return kind(description=label, layout=layout, style={"description_width": "auto"}, **options)


def row(*parts: widgets.Widget) -> widgets.HBox:
    """Return controls side by side, wrapping on a narrow page."""
    return widgets.HBox(parts, layout={"flex_flow": "row wrap", "grid_gap": "0 1em"})


class Memory:
    """Keeps what was typed into controls in a file, so that it outlasts a connection or a kernel.

    A control that now starts from another value, set in the notebook or a profile, keeps that one.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._typed: dict[str, list] = {}  # by name, the value at the start and the value typed
        with suppress(OSError, ValueError, TypeError):
            self._typed = dict(json.loads(path.read_bytes()))

    def keep(self, *controls: widgets.Widget, under: str = "") -> None:
        """Restore each control, and save it whenever it changes."""
        for control in controls:
            self._keep(f"{under} {control.description}".strip(), control, control.value)

    def _keep(self, name: str, control: widgets.Widget, start: Any) -> None:
        def save(_: object = None) -> None:
            self._typed[name] = [start, control.value]
            with suppress(OSError):  # pressing Record reports a folder that cannot be written
                write_text(self._path, json.dumps(self._typed))

        if name in self._typed:
            with suppress(TraitError, ValueError, TypeError):
                then, typed = self._typed[name]
                control.value = typed if then == start else start
            save()
        control.observe(save, "value")


class Sensor(widgets.HBox):
    """One channel's name, scale and unit, and a meter of its peak.

    The meter ends at the input's full scale or, where none is known, at twice the highest peak.
    """

    def __init__(self, number: int, channel: Channel, full_scale: float | None) -> None:
        self.title = field(widgets.Text, f"Channel {number}", 15, value=channel.name)
        self.scale = field(widgets.FloatText, "Scale", 10, value=channel.scale)
        self.unit = field(widgets.Text, "Unit", 8, value=channel.unit)
        self._meter = field(widgets.FloatProgress, "", 10, max=1)
        self._level = widgets.Label().add_class("workbench-level")
        self._full_scale, self._highest = full_scale, 0.0
        super().__init__([row(self.title, self.scale, self.unit, self._meter, self._level)])

    def channel(self) -> Channel:
        """Return the channel as the user has described it."""
        return Channel(self.title.value.strip(), self.unit.value.strip(), self.scale.value)

    def measure(self, values: np.ndarray, channel: Channel) -> None:
        """Show the level of values that are in `channel`'s unit."""
        values = values[np.isfinite(values)]
        if not values.size:
            return
        peak = float(np.abs(values).max()) / abs(channel.scale)
        self._highest = max(self._highest, peak)
        self._meter.value = peak / (self._full_scale or 2 * self._highest or 1)
        clips = peak >= CLIPPING * (self._full_scale or math.inf)
        self._meter.style.bar_color = COLOURS[SEVERE] if clips else SERIES[1]
        level = f"{np.sqrt(np.mean(values**2)):.4g} {channel.unit} RMS"
        self._level.value = f"{level}, clipping: lower the gain" if clips else level


class SignalView(widgets.VBox):
    """Shows what a monitor has seen last, each time that `refresh` is called."""

    def __init__(self) -> None:
        self._sensors = widgets.VBox()
        self._shown = field(widgets.Dropdown, "Show channel", 12)
        self._plots = LivePlots()
        self._receipt, self._sent = self._plots.receipt, -math.inf
        figures = [Canvas(self._plots.trace), Canvas(self._plots.spectrum)]
        columns = {"grid_template_columns": "repeat(auto-fit, minmax(20em, 1fr))"}
        super().__init__([self._sensors, self._shown, widgets.GridBox(figures, layout=columns)])
        self.layout.display = "none"

    def attach(self, monitor: Monitor, kind: str, memory: Memory) -> None:
        """List the channels of a newly opened source, as they were last described."""
        source = monitor.source
        numbered = list(enumerate(source.channels, 1))
        self._sensors.children = [Sensor(*pair, source.full_scale) for pair in numbered]
        for sensor, channel in zip(self._sensors.children, source.channels, strict=True):
            memory.keep(sensor.title, sensor.scale, sensor.unit, under=f"{kind} {channel.name}")
        self._shown.options = [number for number, _ in numbered]
        self._shown.index = 0
        self.layout.display = None

    def channels(self) -> tuple[Channel, ...]:
        """Return the channels as the user has described them."""
        return tuple(sensor.channel() for sensor in self._sensors.children)

    def refresh(self, monitor: Monitor) -> None:
        """Redraw the meters and both figures, once the browser has drawn the last frame.

        Frames sent any faster would queue up on a slow computer, and delay the buttons' effects.
        """
        receipt, now = self._plots.receipt, time.monotonic()
        if receipt == self._receipt and now < self._sent + PATIENCE:
            return
        with suppress(WorkbenchError):  # half-typed; pressing Record reports it
            monitor.describe(self.channels())
        if (recent := monitor.recent()) is None:
            return
        self._receipt, self._sent = receipt, now
        parts = (self._sensors.children, recent.samples, monitor.source.channels)
        for sensor, values, channel in zip(*parts, strict=True):
            sensor.measure(values, channel)
        self._plots.show(recent[recent.channels[self._shown.index]])


class SourceForm(widgets.VBox):
    """The method, and the source with the settings that apply to it."""

    def __init__(self, method: str, source: str, address: str, profile: str, state: str) -> None:
        names = [*SOURCES, VIRTUAL_DRIVE]
        check_choice("method", method, NAMES)
        check_choice("source", source, names)
        check_choice("state", state, GRADES)
        self.method = field(widgets.Dropdown, "Method", 15, options=NAMES, value=method)
        self.source = field(widgets.Dropdown, "Source", 13, options=names, value=source)
        self._state = field(widgets.Dropdown, "Machine", 12, options=GRADES, value=state)
        self._address = field(widgets.Text, "Address", 22, value=address)
        self._profile = field(widgets.Combobox, "Profile", 20, value=profile)
        self._rate = field(widgets.FloatText, "Rate (Hz, 0 for its own)", 17)
        self._needs = widgets.HTML().add_class("jp-RenderedHTMLCommon")
        self.drive: Any = None
        settings = (self._state, self._address, self._profile, self._rate)
        self.controls = (self.method, self.source, *settings)
        super().__init__([row(*self.controls), self._needs])
        for control in (self.method, self.source):
            control.observe(self._adapt, "value")
        self._adapt()

    @property
    def simulated(self) -> bool:
        return self.source.value not in _ADDRESSES

    def connect(self, cleanup: ExitStack, seed: int, done: int) -> Source:
        """Open the source, of which so many takes are `done`. `cleanup` closes any server."""
        name, rate, state = self.source.value, self._rate.value or None, self._state.value
        self.drive = None
        if name == VIRTUAL_DRIVE:
            from workbench.capture.drive import PROFILE, VirtualDrive

            self.drive = cleanup.enter_context(VirtualDrive(state=state, seed=seed + done))
            return open_source("modbus", self.drive.address, profile=PROFILE, rate=rate)
        if self.simulated:
            source = Simulator(self.method.value, rate, state=state, seed=seed)
            source.takes = count(done)
            return source
        profile = self._profile.value.strip() if name in _PROFILES else ""
        return open_source(name, self._address.value.strip(), profile=profile or None, rate=rate)

    def lock(self, locked: bool) -> None:
        """Keep the form true to the source that is open."""
        for control in self.controls:
            control.disabled = locked

    def _adapt(self, _: object = None) -> None:
        name = self.source.value
        if name == VIRTUAL_DRIVE:
            self.method.value = "demagnetization"
        self._address.placeholder = _ADDRESSES.get(name, "")
        ours = _PROFILES.get(name, ("",))
        self._profile.options = [*ours, *sorted(map(str, Path().glob("*.toml")))]
        self._profile.placeholder = f"a TOML file, or {ours[0]}"
        applies = {
            self._state: self.simulated,
            self._address: not self.simulated,
            self._profile: name in _PROFILES,
        }
        for control, shown in applies.items():
            control.layout.display = None if shown else "none"
        self._needs.value = as_html(get_method(self.method.value).needs)


class TakeForm(widgets.VBox):
    """Where takes go, what the manifest says of them, and what the plan still lacks."""

    def __init__(self, folder: str, seconds: float, model: str, plan: Plan | None) -> None:
        self.folder = field(widgets.Text, "Folder", 15, value=folder, continuous_update=False)
        self.label = field(widgets.Combobox, "Label", 13, options=GRADES, continuous_update=False)
        self._group = field(widgets.Text, "Specimen", 12, placeholder="motor A")
        self._more = field(widgets.Text, "More columns", 20, placeholder="speed=1460, poles=4")
        self.seconds = field(widgets.FloatText, "Seconds", 10, value=seconds)
        self.takes = field(widgets.BoundedIntText, "Takes", 9, value=1, min=1, max=1000)
        self.model = field(widgets.Text, "Model", 18, value=model, placeholder="from workbench fit")
        self._plan = plan
        self._point = field(widgets.Dropdown, "Planned point", 24, options=self._points())
        self._table = widgets.HTML().add_class("jp-RenderedHTMLCommon")
        first = [self.folder, self.label, self._group, self._more]
        second = [self.seconds, self.takes, self.model]
        if plan:
            second.append(self._point)
        self.controls = (*first, *second)
        super().__init__([row(*first), row(*second)])
        self.plan_view = widgets.Accordion([self._table] if plan else [])

    def point(self) -> dict[str, float]:
        """Return the chosen operating point, which is empty outside the plan."""
        return self._plan.points[self._point.index - 1] if self._plan and self._point.index else {}

    def facts(self) -> dict[str, Any]:
        """Return the manifest's cells for a take, apart from those of the planned point."""
        facts: dict[str, Any] = {
            "label": self.label.value.strip(),
            "group": self._group.value.strip(),
        }
        for cell in filter(str.strip, self._more.value.split(",")):
            name, equals, text = (part.strip() for part in cell.partition("="))
            if not (name and equals):
                raise WorkbenchError(
                    f"{cell.strip()!r} in More columns is no column; write it as in poles=4, "
                    "with a point for decimals."
                )
            facts |= _cell(name, text)
        if both := facts.keys() & self.point().keys():
            raise WorkbenchError(
                f"The planned point sets {min(both)}; take it out of More columns."
            )
        return {name: value for name, value in facts.items() if value != ""}

    def show_plan(self, manifest: pd.DataFrame, *, advance: bool = False) -> None:
        """Count what the manifest lacks. `advance` leaves a finished point for the next."""
        if self._plan is None:
            return
        label = self.label.value.strip()
        left = self._plan.left(manifest, label)
        self._table.value = as_html(self._plan.table(manifest, label))
        total, kind = (
            len(left) * self._plan.repeats,
            f"labelled {label!r}" if label else "with no label",
        )
        self.plan_view.titles = [f"Plan: {sum(left)} of {total} takes {kind} still to record"]
        if advance and self._point.index and not left[self._point.index - 1]:
            self._point.index = next((index for index, due in enumerate(left, 1) if due), 0)

    def _points(self) -> list[str]:
        points = self._plan.points if self._plan else []
        names = (", ".join(f"{k} {value:g}" for k, value in point.items()) for point in points)
        return ["none", *names]


def _cell(name: str, text: str) -> dict[str, Any]:
    """Return a typed column as a number where nothing is lost by that, and else as it was typed."""
    for column, value in read_facts({name: text}, "More columns").items():
        if column in NUMBER_COLUMNS or str(value) == text:
            return {column: value}
    return {name: text}


class TakeList(widgets.VBox):
    """Every take of the folder, newest first, and the choice of which to judge again."""

    def __init__(self, *buttons: widgets.Button) -> None:
        self.chosen = field(widgets.Dropdown, "Which", 22, options=[ALL_TAKES])
        self._table = widgets.HTML(layout={"max_height": "24em", "overflow": "auto"})
        self._table.add_class("jp-RenderedHTMLCommon").add_class("workbench-takes")
        super().__init__([row(self.chosen, *buttons), self._table])

    def show(self, folder: Path, rows: Mapping[str, Mapping[str, str]]) -> None:
        """List the takes, given each one's cells under its file's name."""
        names, chosen = list(reversed(list(rows))), self.chosen.value
        table = pd.DataFrame([{"take": name, **rows[name]} for name in names])
        self._table.value = as_html(f"In {folder}:") + html_table(table, rows=len(table) or 1)
        self.chosen.options = [ALL_TAKES, *names]
        self.chosen.value = chosen if chosen in rows else ALL_TAKES
        self.layout.display = None if rows else "none"
