"""The one set of settings that a notebook's picker, controls, verdict and command share.

A control's choice is written to the notebook's parameter of that name, and to a hidden file beside
the notebook. It lasts until the user types another value for the parameter, or takes other data.
"""

import json
import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from IPython import get_ipython

from workbench.support.files import write_text
from workbench.support.parameters import declared

RECORD = "workbench_choices"  # An output has the choices under this key, for a copy to inherit.
_MADE_ON = "made on"
_SPOILT = (OSError, ValueError, TypeError, KeyError, AttributeError, StopIteration)


class State:
    """What the controls chose for each parameter, with the typed value that it replaced."""

    def __init__(self, variables: dict[str, Any], notebook: Path | None) -> None:
        self.variables, self.notebook = variables, notebook
        self._session = secrets.token_hex(8)
        self._choices: dict[str, dict[str, Any]] = {}
        self._listeners: dict[object, Callable[[str], None]] = {}
        with suppress(*_SPOILT):
            saved = (
                json.loads(self._file.read_bytes()) if self._file.exists() else self._inherited()
            )
            self._choices = {
                k: {"typed": v["typed"], "chosen": v["chosen"]} for k, v in saved.items()
            }
        self._settings = repr(variables.get("settings"))
        # Choices are for the data that they were made on, which the file notes as one more.
        self._data = self._choices.pop(_MADE_ON, {}).get(
            "chosen", self.chosen("data", variables.get("data"))
        )

    @property
    def record(self) -> dict[str, Any]:
        """The choices as an output's metadata."""
        about = {"notebook": self.notebook and self.notebook.name, "session": self._session}
        return {RECORD: about | {"choices": self._as_json()}}

    @property
    def parameters(self) -> dict[str, Any]:
        """The present value of each name that the notebook's parameters cell sets."""
        names: Any = self.variables.get("__annotations__", ())  # serves an unsaved notebook
        with suppress(OSError, ValueError, SyntaxError, KeyError):
            if self.notebook:
                names = _declared_in(self.notebook, self.notebook.stat().st_mtime_ns)
        return {name: self.variables[name] for name in names if name in self.variables}

    def chosen(self, name: str, typed: Any) -> Any:
        """Return a control's choice in place of this typed value, if it has made one."""
        choice = self._choices.get(name)
        return choice["chosen"] if choice and _same(choice["typed"], typed) else typed

    def typed(self, name: str, present: Any) -> Any:
        """Return the value that a control's choice replaced, or else the present one."""
        return self._choices[name]["typed"] if name in self._choices else present

    def is_chosen(self, name: str) -> bool:
        """Whether a control has set this parameter."""
        return name in self._choices

    def choose(self, name: str, value: Any, typed: Any = None) -> None:
        """Set a parameter. `typed` is the value in the code, where that is in no parameter."""
        is_parameter = name in self.parameters
        typed = self.typed(name, self.variables[name] if is_parameter else typed)
        self._choices.pop(name, None)
        if not _same(value, typed):
            self._choices[name] = {"typed": typed, "chosen": value}
        if is_parameter:
            self.variables[name] = value
        self._changed(name)

    def listen(self, key: object, listener: Callable[[str], None]) -> None:
        """Call `listener` with each name that changes. It replaces any earlier one of this key."""
        self._listeners[key] = listener

    def restore(self, *_: object) -> None:
        """Put the choices back where a cell has reset them, and drop those that were typed over."""
        typed_over: list[str] = []
        for name, value in self.parameters.items():
            choice = self._choices.get(name)
            if not choice or _same(value, choice["chosen"]):
                continue
            if isinstance(value, dict) and not _same(value, choice["typed"]):
                # Typing one option leaves the others that the picker chose.
                changed = {k: v for k, v in choice["chosen"].items() if choice["typed"].get(k) != v}
                retyped = {k: v for k, v in value.items() if not _same(choice["typed"].get(k), v)}
                choice.update(typed=value, chosen=value | changed | retyped)
                typed_over.append(name)
            if _same(value, choice["typed"]):
                self.variables[name] = choice["chosen"]
            else:
                del self._choices[name]
                typed_over.append(name)
        # Settings that are typed anew outrank every control that may stand for one of them.
        if (settings := repr(self.variables.get("settings"))) != self._settings:
            self._settings = settings
            typed_over += self._forget("data", "model", "opening")
        if typed_over or self.variables.get("data", self._data) != self._data:
            self._changed(*typed_over)

    def find_notebook(self) -> None:
        """Follow a notebook that was renamed or saved under another name while its kernel ran."""
        with suppress(*_SPOILT):
            newest = max(self._file.parent.glob("*.ipynb"), key=lambda p: p.stat().st_mtime)
            if newest != self.notebook and self._session.encode() in newest.read_bytes():
                self.notebook = newest
                self._changed()

    @property
    def _file(self) -> Path:
        notebook: Any = self.notebook
        return notebook.with_name(f".{notebook.stem}.controls.json")

    def _as_json(self) -> str:
        made_on = {_MADE_ON: {"typed": None, "chosen": self._data}}
        return json.dumps(self._choices | made_on, indent=1, default=str)

    def _inherited(self) -> dict[str, Any]:
        """Return the choices that the notebook was saved with, if that was under another name."""
        notebook: Any = self.notebook
        outputs = (
            o for c in json.loads(notebook.read_bytes())["cells"] for o in c.get("outputs", ())
        )
        record = next(o["metadata"][RECORD] for o in outputs if RECORD in o.get("metadata", {}))
        return json.loads(record["choices"]) if record["notebook"] != notebook.name else {}

    def _forget(self, *kept: str) -> set[str]:
        """Give every other parameter its typed value back, and return the names of those."""
        names = self._choices.keys() & self.parameters.keys() - set(kept)
        for name in names:
            self.variables[name] = self._choices.pop(name)["typed"]
        return names

    def _changed(self, *names: str) -> None:
        """Save the choices, and tell the listeners. What was tried on other data is forgotten."""
        if (data := self.variables.get("data", self._data)) != self._data:
            self._data, names = data, tuple({*names, "data", *self._forget("data", "model")})
        with suppress(*_SPOILT):  # in a read-only folder the choices last as long as the kernel
            if self._choices:
                write_text(self._file, self._as_json())
            else:
                self._file.unlink(missing_ok=True)
        for name, listener in product(names, list(self._listeners.values())):
            listener(name)


@cache
def state() -> State:
    """Return the state of the notebook that this kernel runs. A headless run never asks."""
    shell: Any = get_ipython()
    notebook = Path(Path(os.environ.get("JPY_SESSION_NAME", "")).name)  # a kernel starts beside it
    found = State(shell.user_ns, notebook.absolute() if notebook.is_file() else None)
    found.restore()
    shell.events.register("post_run_cell", found.restore)
    return found


@lru_cache(maxsize=1)
def _declared_in(notebook: Path, modified: int) -> list[str]:
    """Return a notebook's parameters. It is read again only once it has been saved again."""
    return list(declared(json.loads(notebook.read_bytes())["cells"]))


def _same(one: Any, other: Any) -> bool:
    """Whether two values are equal once saved, which turns a tuple into a list."""
    return json.loads(json.dumps(one, default=str)) == json.loads(json.dumps(other, default=str))
