"""Choosing the data that a notebook works on."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np
from IPython import get_ipython

from workbench.channels import ROLE_UNITS, fits
from workbench.errors import WorkbenchError
from workbench.io.dataset import Dataset
from workbench.pipeline import open_saved
from workbench.pipeline.model import load_model
from workbench.plots.frontend import headless
from workbench.widgets._output import in_the_notebooks_words, show_controls
from workbench.widgets._stale import provenance
from workbench.widgets._state import state

LISTED = 1000  # This many names of a folder are shown. Any other can still be typed.
_WIDE = {"style": {"description_width": "8em"}, "layout": {"width": "min(48em, 100%)"}}
_NARROW = {"style": {"description_width": "8em"}, "layout": {"width": "15em"}}
_ROW = {"flex_flow": "row wrap"}


class Picker:
    """Shows a chooser for the user's file or folder, and how to read it, starting at `data`.

    `opening` holds options for `Dataset.open`. The choice survives Run All and a restart. In a
    notebook with a `model` parameter, it also chooses that.
    """

    follows = ("data", "opening")  # the parameters that `open` takes as they are then

    def __init__(self, data: str = "", **opening: Any) -> None:
        self.data, self.opening = data, opening
        if headless():
            return
        self._typed = {"data": data, "opening": opening}
        self.data, self.opening = (state().chosen(*pair) for pair in self._typed.items())
        shell: Any = get_ipython()
        shell.set_custom_exc((WorkbenchError,), _one_sentence)
        provenance()  # which follows every cell from this one on
        state().find_notebook()
        self._renew = show_controls(self._form(), state().record)
        state().listen("picker", self._follow)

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
        if self._filling:
            return
        # What was chosen for the last file says nothing of this one.
        self.data = change.new.strip().strip('"')
        self.opening = state().typed("opening", self._typed["opening"])
        self._remember()

    def _new_option(self, _: object) -> None:
        if self._filling:
            return
        first, last, rate, speed = (field.value for field in self._numbers)
        # Files of one folder may each number their channels, as in X105_DE_time.
        names = [self._for_all_files(name) for name in self._channels.value]
        roles = self._roles() | {self._role.value: names}
        given = self.opening | {
            "span": [first, last or math.inf] if first or last else None,
            "rate": rate,
            "speed": speed,
            "channels": {role: names for role, names in roles.items() if names},
        }
        self.opening = {name: value for name, value in given.items() if value}
        self._remember()

    def _roles(self) -> dict[str, Any]:
        given = self.opening.get("channels", {})
        return given if isinstance(given, dict) else {"": given}

    def _for_all_files(self, name: str) -> str:
        """Return a pattern for a channel whose first number is not needed to tell it apart."""
        pattern = re.sub(r"\d{2,}", "*", name, count=1)
        return (
            pattern if sum(fits(other, pattern) for other in self._channels.options) == 1 else name
        )

    def _remember(self) -> None:
        data, opening = self.data, self.opening
        state().choose("data", data, self._typed["data"])
        state().choose("opening", opening if data else {}, self._typed["opening"])
        self._fill()

    def _follow(self, name: str) -> None:
        """Take up what was typed into the parameters cell, and note the choices in the output."""
        self._renew(state().record)
        now = state().parameters
        if name in self.follows and now.get(name, getattr(self, name)) != getattr(self, name):
            setattr(self, name, now[name])
            self._fill()

    def _fill(self) -> None:
        """Make every field show the present choice."""
        self._filling = True
        start, stop = self.opening.get("span", (0, 0))
        values = [start, stop if stop < math.inf else 0]
        values += [self.opening.get(name, 0) for name in ("rate", "speed")]
        for field, value in zip(self._numbers, values, strict=True):
            field.value = value
        self._path.value, self._listing.index = self.data, None
        self._listing.options = _names_beside(Path(self.data).expanduser())
        self._status.value, names = self._look()
        self._channels.options = names
        given = list(map(str, np.ravel(self._roles().get(self._role.value, ()))))
        self._channels.value = [n for n in names if any(fits(n, each) for each in given)]
        self._filling = False

    def _look(self) -> tuple[str, tuple[str, ...]]:
        """Return what was chosen or what is wrong with it, and the first file's channels."""
        try:
            dataset = self.open()
            if dataset is None:
                return "Chosen: the simulated machine. Run the cells below.", ()
        except (WorkbenchError, OSError) as error:
            return in_the_notebooks_words(str(error)), ()
        try:
            names = replace(dataset[0], channels={}, span=None).load().channels
        except WorkbenchError as error:
            return f"Chosen: {len(dataset)} recording(s). {in_the_notebooks_words(str(error))}", ()
        return f"Chosen: {len(dataset)} recording(s). Run the cells below.", names


def _one_sentence(shell: Any, kind: type, error: Exception, *_: object, **__: object) -> list[str]:
    """Show a user's mistake without the traceback, which could tell them nothing."""
    lines = [in_the_notebooks_words(str(error))]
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
