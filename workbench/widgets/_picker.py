"""Choosing the data that a notebook works on."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import ipywidgets as widgets
from IPython import get_ipython
from IPython.display import display

from workbench.channels import ROLE_UNITS
from workbench.errors import WorkbenchError
from workbench.io.dataset import Dataset
from workbench.pipeline import open_saved
from workbench.pipeline.model import load_model
from workbench.plots.frontend import headless
from workbench.widgets._state import state

LISTED = 1000  # names shown of one folder; any other can still be typed
_WIDE = {"style": {"description_width": "8em"}, "layout": {"width": "min(48em, 100%)"}}
_NARROW = {"style": {"description_width": "8em"}, "layout": {"width": "15em"}}
_ROW = {"flex_flow": "row wrap"}
_CONTROLS = {"channel": "Channels", "rate": "Rate", "speed": "Speed", "model": "Model"}


class Picker:
    """Shows a chooser for the user's file or folder, and how to read it, starting at `data`.

    `opening` holds options for `Dataset.open`. The choice survives Run All and a restart. In a
    notebook with a `model` parameter, it also chooses that.
    """

    def __init__(self, data: str = "", **opening: Any) -> None:
        self.data, self.opening = data, opening
        if headless():
            return
        self._typed = {"data": data, "opening": opening}
        self.data, self.opening = (state().chosen(*pair) for pair in self._typed.items())
        shell: Any = get_ipython()
        shell.set_custom_exc((WorkbenchError,), _one_sentence)
        display(self._form())

    def open(self) -> Dataset | None:
        """Return the chosen data, or None where the built-in simulated machine is wanted."""
        if not self.data:
            return None
        return open_saved(self.data, **self.opening)

    def _form(self) -> widgets.Widget:
        self._path = _text("File or folder", self.data, "Empty for the simulated machine")
        self._listing = widgets.Select(description="Browse", rows=6, **_WIDE)
        labels = ("From (s)", "To (s)", "Rate (Hz)", "Speed (rpm)")
        self._numbers = [widgets.FloatText(description=label, **_NARROW) for label in labels]
        self._channels = widgets.SelectMultiple(
            description="Channels", rows=3, style=_WIDE["style"]
        )
        roles = [("the only ones", ""), *((role, role) for role in ROLE_UNITS)]
        self._role = widgets.Dropdown(
            options=roles, description="Use them as", style=_WIDE["style"]
        )
        self._status = widgets.Label()
        self._filling = False
        self._fill()
        self._path.observe(self._new_path, "value")
        self._listing.observe(self._browse, "value")
        self._role.observe(lambda _: self._fill(), "value")
        for field in (*self._numbers, self._channels):
            field.observe(self._new_option, "value")
        rows = [
            self._path,
            self._listing,
            widgets.HBox([*self._numbers, widgets.Label("0 takes the file's own.")], layout=_ROW),
            widgets.HBox([self._channels, self._role], layout=_ROW),
            *([_model_field()] if "model" in state().parameters else []),
            self._status,
        ]
        return widgets.VBox(rows).add_class("workbench-picker")

    def _browse(self, change: Any) -> None:
        if change.new is not None and not self._filling:
            self._path.value = change.new

    def _new_path(self, change: Any) -> None:
        # What was chosen for the last file says nothing of this one.
        self.data = change.new.strip().strip('"')
        self.opening = state().typed("opening", self._typed["opening"])
        self._remember()

    def _new_option(self, _: object) -> None:
        if self._filling:
            return
        first, last, rate, speed = (field.value for field in self._numbers)
        roles = self.opening.get("channels", {}) | {self._role.value: list(self._channels.value)}
        given = self.opening | {
            "span": [first, last or math.inf] if first or last else None,
            "rate": rate,
            "speed": speed,
            "channels": {role: names for role, names in roles.items() if names},
        }
        self.opening = {name: value for name, value in given.items() if value}
        self._remember()

    def _remember(self) -> None:
        state().choose("data", self.data, self._typed["data"])
        state().choose("opening", self.opening if self.data else {}, self._typed["opening"])
        self._fill()

    def _fill(self) -> None:
        """Make every field show the present choice."""
        self._filling = True
        start, stop = self.opening.get("span", (0, 0))
        values = [start, stop if stop < math.inf else 0]
        values += [self.opening.get(name, 0) for name in ("rate", "speed")]
        for field, value in zip(self._numbers, values, strict=True):
            field.value = value
        self._listing.index = None
        self._listing.options = _names_beside(Path(self.data).expanduser())
        self._status.value, names = self._look()
        self._channels.options = names
        given = self.opening.get("channels", {}).get(self._role.value, ())
        self._channels.value = [
            n for n in names if n in ([given] if isinstance(given, str) else given)
        ]
        self._filling = False

    def _look(self) -> tuple[str, tuple[str, ...]]:
        """Return what was chosen or what is wrong with it, and the first file's channels."""
        try:
            dataset = self.open()
            if dataset is None:
                return "Chosen: the simulated machine. Run the cells below.", ()
        except (WorkbenchError, OSError) as error:
            return in_the_pickers_words(str(error)), ()
        try:
            names = replace(dataset[0], channels={}, span=None).load().channels
        except WorkbenchError as error:
            return f"Chosen: {len(dataset)} recording(s). {in_the_pickers_words(str(error))}", ()
        return f"Chosen: {len(dataset)} recording(s). Run the cells below.", names


def in_the_pickers_words(text: str) -> str:
    """Name the picker's controls where a message names the command line's options."""
    return re.sub(
        rf"--({'|'.join(_CONTROLS)})\b( \w+=NAME|, rate=)?",
        lambda found: f"the picker's {_CONTROLS[found[1]]} box",
        text,
    )


def _one_sentence(shell: Any, kind: type, error: Exception, *_: object, **__: object) -> list[str]:
    """Show a user's mistake without the traceback, which could tell them nothing."""
    lines = [in_the_pickers_words(str(error))]
    shell._showtraceback(kind, error, lines)
    return lines


def _text(label: str, value: str, hint: str) -> widgets.Text:
    return widgets.Text(
        value, description=label, placeholder=hint, continuous_update=False, **_WIDE
    )


def _model_field() -> widgets.Widget:
    field = _text(
        "Model", str(state().parameters["model"]), "A file from `workbench fit`, or empty"
    )
    status = widgets.Label()

    def choose(change: Any) -> None:
        path = change.new.strip().strip('"')
        state().choose("model", path)
        try:
            status.value = f"A model for {load_model(path).method}." if path else ""
        except WorkbenchError as error:
            status.value = str(error)

    field.observe(choose, "value")
    return widgets.VBox([field, status])


def _names_beside(path: Path) -> list[tuple[str, str]]:
    """Return labels and paths for the folder's contents, or for those of a file's folder."""
    folder = (path if path.is_dir() else path.parent).resolve()
    found = sorted(folder.glob("[!.]*"), key=lambda item: (not item.is_dir(), item.name))
    names = [
        (f"{item.name}/" if item.is_dir() else item.name, str(item)) for item in found[:LISTED]
    ]
    return [("../", str(folder.parent)), *names]
